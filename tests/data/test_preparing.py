import numpy as np
import pandas as pd
import pytest
from helpers import learner_study
from hypothesis import given
from hypothesis import strategies as st

import alescore
from alescore import AlescoreError, AlescoreWarning, prepare
from alescore.cli.app import main


@pytest.fixture
def students():
    return pd.DataFrame(
        {
            "year": [1, 1, 1, 1, 1, 2, 2, 2],
            "school": ["a", "a", "a", "b", None, "a", "a", "b"],
            "network": ["state", "state", "state", "private", "state", "state", "state", "private"],
            "race": ["x", "y", None, "z", "x", "z", "z", "x"],
            "age": [17, 18, 22, 19, 18, None, 16, 17],
            "maths": [1.0, 2, 3, 4, 5, 6, 7, 8],
            "essay": [3.0, 4, None, 6, 7, 8, 9, 10],
            "weight": [1, 3, 1, 1, 1, 1, 1, 1],
        },
        index=[9] * 8,
    )


def test_rows_are_kept_by_value_and_by_range_and_the_input_is_unchanged(students, capsys):
    before = students.copy()
    kept = prepare(students, keep={"network": ["STATE"], "age": {"min": 17, "max": 18}, "year": 1})
    assert kept.maths.tolist() == [1, 2, 5]
    assert "We kept the 6 of 8 rows where 'network' is 'state'." in capsys.readouterr().err
    pd.testing.assert_frame_equal(students, before)
    assert not students.attrs


def test_a_range_includes_its_ends_in_single_precision():
    data = pd.DataFrame({"x": np.array([0.1, 0.3, 0.7], dtype="float32")})
    assert len(prepare(data, keep={"x": {"min": 0.1, "max": 0.3}})) == 2


def test_a_mean_needs_all_its_parts_and_replaces_them(students):
    made = prepare(students, mean_of={"score": ["maths", "essay"]}, keep={"maths": {"max": 4}})
    np.testing.assert_array_equal(made.score, [2, 3, np.nan, 5])
    assert not {"maths", "essay"} & set(made)


def test_students_become_schools(students):
    schools = prepare(students, unit="school", by="year", min_rows=2).drop(columns="weight")
    assert schools.to_dict("list") == {
        "year": [1, 2],
        "school": ["a", "a"],
        "network": ["state", "state"],
        "race_x": [0.5, 0],
        "race_y": [0.5, 0],
        "race_z": [0, 1],
        "age": [19, 16],
        "maths": [2, 6.5],
        "essay": [3.5, 8.5],
        "n_rows": [3, 2],
    }


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=30))
def test_weights_act_as_repeated_rows(rows):
    data = (
        pd.DataFrame(rows, columns=["unit", "x", "w"])
        .eval("w = w + 1")
        .assign(z=lambda d: d.index / 2)
    )
    repeated = data.loc[data.index.repeat(data.w)].drop(columns="w")
    weighted, plain = prepare(data, unit="unit", sample_weight="w"), prepare(repeated, unit="unit")
    np.testing.assert_allclose(weighted[["x", "z", "w"]], plain[["x", "z", "n_rows"]])
    weighted, plain = prepare(data, clip=0.2, sample_weight="w"), prepare(repeated, clip=0.2)
    np.testing.assert_array_equal(weighted.z.repeat(data.w), plain.z)


def test_near_constant_columns_go_unless_they_are_left():
    data = pd.DataFrame(
        {"at": [0] * 9 + [1], "under": [0] * 8 + [1, 2], "text": list("aaaaaaaaab")}
    )
    made = prepare(data.assign(y=data["at"], empty=np.nan), near_constant=0.9, leave="y")
    assert list(made) == ["under", "y"]


def test_tails_are_clipped_in_each_group_but_not_the_target_or_a_rare_indicator():
    x = np.arange(1, 101)
    data = pd.DataFrame(
        {"year": np.repeat([1, 2], 100), "x": [*x, *(10 * x)], "rare": [1] + [0] * 199}
    )
    made = prepare(data.assign(y=data.x), clip=0.05, by="year", leave=["y"])
    assert made.x.tolist() == [*x.clip(6, 95), *(10 * x).clip(60, 950)]
    assert made.y.equals(data.x)
    assert made.rare.sum() == 1


@given(st.lists(st.integers(0, 6), min_size=1, max_size=40), st.sampled_from([0.025, 0.1, 0.25]))
def test_clipping_treats_both_tails_alike_and_never_leaves_a_constant(values, share):
    x = pd.Series(values) + 0.5
    made = prepare(pd.DataFrame({"x": x, "mirror": -x}), clip=share)
    np.testing.assert_array_equal(made.x, -made.mirror)
    assert max((made.x > x).mean(), (made.x < x).mean()) <= share
    assert min(made.x.nunique(), 2) == min(x.nunique(), 2)


def test_codes_become_shares_in_their_declared_order_and_are_not_clipped():
    data = pd.DataFrame(
        {"unit": [1, 1, 1, 1], "code": [1, 2, 2, 3], "size": ["small"] * 3 + ["big"]}
    )
    declared = {"code": [3, 2, 1], "size": ["small", "big"]}
    made = prepare(data, unit="unit", categories=declared, keep={"code": {"max": 3}})
    assert list(made.iloc[0].items())[1:-1] == [
        ("code_3", 0.25),
        ("code_2", 0.5),
        ("code_1", 0.25),
        ("size_big", 0.25),
    ]
    codes = pd.DataFrame({"code": [1, 2, 3, 4, 5]})
    assert prepare(codes, clip=0.2, categories={"code": "nominal"}).equals(codes)


@pytest.mark.parametrize(
    "step", [{"unit": "school"}, {"clip": 0.1}, {"mean_of": {"mean": ["maths", "essay"]}}]
)
def test_a_missing_code_is_made_missing_before_a_step_hides_it(step):
    data = pd.DataFrame({"school": np.arange(40) // 10, "maths": np.linspace(0, 10, 40)})
    data["essay"] = data.maths.where(data.index != 3, -99)
    with pytest.warns(AlescoreWarning, match="We took -99 in 'essay' for a code"):
        mended = prepare(data, **step)
    pd.testing.assert_frame_equal(mended, prepare(data.replace(-99, np.nan), **step))


@pytest.mark.filterwarnings("ignore:Model .* is flagged")
def test_a_level_that_one_year_never_offered_is_pointed_out_up_to_the_report(waves, tmp_path):
    data = waves.assign(
        religion=waves.religion.replace("None", "Other").where(waves.year == 2009, waves.religion)
    )
    with pytest.warns(AlescoreWarning, match="only some groups have: 'None'"):
        schools = prepare(data, unit="school", by="year")
    result = learner_study(
        schools, "y", features=["age"], top_fraction=0.5, models="logistic", folds=2
    )
    result.report(tmp_path / "report.html")
    assert "Elsewhere their share is 0" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_ids_have_no_mean_but_one_that_describes_the_unit_stays():
    rows = np.arange(600)
    data = pd.DataFrame({"school": rows // 10, "pupil": rows + 5000, "town_id": rows // 10 * 7})
    assert list(prepare(data, unit="school")) == ["school", "town_id", "n_rows"]
    dated = data.assign(day=pd.to_datetime(rows, unit="D"))
    with pytest.raises(AlescoreError, match="'day' varies within a unit"):
        prepare(dated, unit="school", leave="day")


def test_long_ids_stay_apart_and_true_counts_as_one():
    data = pd.DataFrame({"id": [2**53, 2**53 + 1], "a": [True, True], "b": [True, False]})
    made = prepare(data, keep={"id": 2**53 + 1}, mean_of={"m": ["a", "b"]})
    assert made.to_dict("list") == {"id": [2**53 + 1], "m": [0.5]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": {"network": ["stat"]}}, "Did you mean 'state'"),
        ({"keep": {"age": "__import__('os').getcwd()"}}, "There is no value"),
        ({"keep": {"age > 17": True}}, "There is no column"),
        ({"keep": {"age": {"from": 1}}}, "'min', 'max' or both"),
        ({"keep": {"race": {"min": 1}}}, "needs numbers"),
        ({"keep": {"age": {"min": 99}}}, "No row is left"),
        ({"mean_of": {"age": ["maths"]}}, "a new name"),
        ({"mean_of": {"m": ["maths", "race"]}}, "needs numbers"),
        ({"unit": "school", "min_rows": 9}, "the largest has 5"),
        ({"min_rows": 2}, "needs `unit`"),
        ({"unit": "school", "sample_weight": "age"}, "must be present"),
        ({"unit": "school", "cluster": "age"}, "'age' varies within a unit"),
        ({"unit": "school", "categories": {"race": ["x", "y", "Z"]}}, "leaves out 'z'"),
        ({"categories": {"races": "nominal"}}, "Did you mean 'race'"),
        ({"clip": 2.5}, "below 0.5"),
        ({"leave": "Age"}, "Did you mean 'age'"),
    ],
)
def test_bad_steps_are_refused(students, options, message):
    with pytest.raises(AlescoreError, match=message):
        prepare(students, **options)


def test_a_share_never_overwrites_a_column(students):
    with pytest.raises(AlescoreError, match="'race_x'"):
        prepare(students.assign(race_x=1), unit="school")


@pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")
@pytest.mark.parametrize(
    "features", ["", 'features = ["AGE", "urban", "religion", "roof", "code"]']
)
def test_study_toml_prepares_as_python_does_and_repeats(waves, tmp_path, monkeypatch, features):
    monkeypatch.chdir(tmp_path)
    data = waves.drop(columns="degree").assign(roof=1, code=waves.index % 3 + 1)
    data.to_csv("students.csv", index=False)
    (tmp_path / "study.toml").write_text(f"""
        files = ["students.csv"]
        target = "score"
        by = "Year"
        top_fraction = 0.25
        models = ["logistic"]
        folds = 3
        {features}
        families = {{school = ["roof", "urban"]}}
        categories = {{code = "nominal"}}
        [prepare]
        mean_of = {{score = ["Income", "y"]}}
        keep = {{age = {{min = 20}}, year = [2009, 2012]}}
        unit = "SCHOOL"
        min_rows = 7
        near_constant = 0.9
        clip = 0.05
    """)
    assert main(["study", "--config", "study.toml", "--out", "a", "--jobs", "1"]) == 0
    assert main(["study", "--config", "a/study.toml", "--out", "b", "--jobs", "1"]) == 0
    schools = prepare(
        data,
        categories={"code": "nominal"},
        mean_of={"score": ["income", "y"]},
        keep={"age": {"min": 20}, "year": [2009, 2012]},
        unit="school",
        min_rows=7,
        near_constant=0.9,
        clip=0.05,
        by="year",
    )
    expected = alescore.study(
        schools,
        "score",
        by="year",
        exclude=["school", "n_rows"],
        top_fraction=0.25,
        models=["logistic"],
        folds=3,
    ).importance()
    assert {"religion_None", "code_3"} < set(expected.feature)
    for folder in "ab":
        found = alescore.load(folder).importance()
        assert found.feature.tolist() == expected.feature.tolist()
        np.testing.assert_allclose(found.mua, expected.mua, atol=1e-9)
    assert "units with under 7 rows" in (tmp_path / "a/report.html").read_text(encoding="utf-8")


@pytest.fixture
def run_toml(tmp_path, monkeypatch):
    """Runs a study of simulated students as schools, and gives the exit status."""
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 1500
    pd.DataFrame(
        {
            "school": rng.integers(0, 150, n),
            "computer": rng.choice(["no", "yes"], n),
            "computer_n": rng.choice(["few", "many"], n),
            "race": rng.choice(list("xyz"), n),
            "room": rng.integers(1, 4, n),
            "maths": rng.normal(size=n),
            "essay": rng.integers(1, 4, n),
            "passed": rng.choice(["failed", "passed", "waived"], n),
        }
    ).to_csv("students.csv", index=False)

    def run(settings, steps=""):
        (tmp_path / "study.toml").write_text(
            'files = ["students.csv"]\ntop_fraction = 0.5\nmodels = ["logistic"]\nfolds = 2\n'
            f'{settings}\n[prepare]\nunit = "school"\n{steps}'
        )
        return main(["study", "--config", "study.toml", "--out", "out", "--jobs", "1"])

    return run


@pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")
@pytest.mark.parametrize(
    ("settings", "steps", "expected"),
    [
        (
            'target = "maths"\nexclude = ["computer", "race", "passed", "essay"]',
            "",
            {"computer_n_many", "room"},
        ),
        (
            'target = "maths"\nfeatures = ["computer", "race"]\nexclude = ["race_x", "room"]\n'
            'sample_weight = "n_rows"',
            "",
            {"computer_yes", "race_y", "race_z"},
        ),
        (
            'target = "Maths"\ncategories = {essay = "nominal"}\nexclude = ["race", "passed"]',
            'mean_of = {Maths = ["maths", "essay"]}',
            {"computer_yes", "computer_n_many", "room"},
        ),
        (
            'target = "Maths"\nfeatures = ["room"]',
            'mean_of = {Maths = ["maths", "essay"]}',
            {"room"},
        ),
        (
            'target = "passed"\npos_label = "FAILED"\nexclude = ["race", "computer", "computer_n"]',
            "",
            {"room", "maths", "essay"},
        ),
    ],
)
def test_a_name_in_study_toml_stands_for_what_it_becomes(run_toml, settings, steps, expected):
    assert run_toml(settings, steps) == 0
    assert set(alescore.load("out").importance().feature) == expected


@pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")
def test_shares_keep_their_label_and_family_and_a_target_becomes_its_class_share(run_toml, capsys):
    named = 'features = ["race"]\nlabels = {race = "Origin"}\nfamilies = {home = ["race"]}'
    assert run_toml(f'target = "computer"\npos_label = "no"\n{named}') == 0
    shown = capsys.readouterr().out
    assert "Origin: y" in shown
    assert "% of computer_no" in shown
    assert set(alescore.load("out").importance().family) == {"home"}


@pytest.mark.parametrize(
    ("settings", "steps", "message"),
    [
        ('target = "passed"', "", "`pos_label`"),
        ('target = "maths"\ncluster = ["room"]', "", "'room' varies within a unit"),
        ('target = "maths"', "keep = {room = 1, ROOM = 2}", "name the same column"),
        ('target = "maths"\nfeatures = ["race"]\nexclude = ["race_w"]', "", "no column 'race_w'"),
        (
            'target = "passed"\npos_label = "waived"',
            'keep = {passed = ["failed", "passed"]}',
            "no column 'passed_waived'",
        ),
    ],
)
def test_study_toml_refuses_what_a_unit_cannot_mean(run_toml, capsys, settings, steps, message):
    assert run_toml(settings, steps) == 2
    assert message in " ".join(capsys.readouterr().err.split())
