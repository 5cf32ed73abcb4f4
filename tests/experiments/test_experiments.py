import runpy
from pathlib import Path

import inep
import joblib
import numpy as np
import pandas as pd
import pytest

import alescore
from alescore.cli.app import main
from alescore.experiments import enem, robustness, schools

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent.parent / "examples/enem/build_table.py"))


def build(folder, students, census, **options):
    files = [
        [inep.write(frame, folder / name, sep)]
        for frame, name, sep in ((students, "s.csv", ","), (census, "it's.csv", ";"))
    ]
    EXAMPLE["build"](*files, folder / "out.csv", **options)
    return pd.read_csv(folder / "out.csv")


def test_the_recodes_and_filters_on_a_school_worked_by_hand(tmp_path):
    students = inep.students(7, 1).assign(
        TP_ENSINO=[1, 1, 1, 2, 1, 1, 1],
        NU_IDADE=[17, 19, None, 18, 20, 18, 18],
        TP_SEXO=list("MFFMMMM"),
        TP_COR_RACA=[1, 6, 3, 1, 1, 1, 1],
        Q001=list("HGCAAAA"),
        Q002=list("EEDAAAA"),
        Q005=[2, 4, None, 9, 4, 9, 9],
        Q006=list("CQBAAAA"),
        **{name: [400, 500, 600, 9, 9, 0, None] for name in inep.SCORES},
    )
    census = inep.census(1).assign(
        QT_DESKTOP_ALUNO=3,
        QT_COMP_PORTATIL_ALUNO=4,
        QT_TABLET_ALUNO=88888,
        QT_MAT_MED=90,
        QT_TUR_MED=3,
        IN_BANDA_LARGA=None,
    )
    expected = {
        "N_STUDENTS": 3,
        "NU_NOTA_GERAL": 500,
        "NU_IDADE": (17 + 19 + 19) / 3,
        "TP_SEXO": 1 / 3,
        "TP_COR_RACA_1": 1 / 3,
        "EDU_PAI": 2,
        "EDU_MAE": 8 / 3,
        "RENDA_PERCAPITA": (1558.5 / 2 + 10390 / 4 + 519.5 / 4) / 3,
        "QT_COMP_ALUNO": 7,
        "QT_MATRICULAS": 30,
        "IN_BANDA_LARGA": 0,
    }
    assert build(tmp_path, students, census, min_students=3).iloc[0][
        list(expected)
    ].to_dict() == pytest.approx(expected)
    with pytest.raises(EXAMPLE["InputError"], match="No school has 10 students"):
        build(tmp_path, students, census)


def test_todays_layout_has_no_school_code(tmp_path):
    old = inep.students(2000, 20)
    new = old.drop(columns=["CO_ESCOLA", "NU_IDADE"]).assign(TP_FAIXA_ETARIA=old.NU_IDADE - 15)
    with pytest.raises(EXAMPLE["InputError"], match=r"no school code.*--unit municipality"):
        build(tmp_path, new, inep.census(20))
    by_band, by_age = (
        build(tmp_path, frame, inep.census(20), unit="municipality") for frame in (new, old)
    )
    pd.testing.assert_frame_equal(by_band, by_age)
    assert len(by_band) == 4


@pytest.fixture
def quick(monkeypatch):
    study, models = alescore.study, {"logistic": "logistic", "boosting": "boosting"}
    small = {"folds": 2, "n_jobs": 1, "models": models}
    monkeypatch.setattr(alescore, "study", lambda *a, **k: study(*a, **k | small), raising=False)


def test_from_microdata_to_the_papers_figures(tmp_path, quick):
    years = [
        build(tmp_path, inep.students(5000, 150, year), inep.census(150, year))
        for year in (2018, 2019)
    ]
    table = pd.concat(years)
    table.drop(columns=table.filter(like="IN_").columns[2:]).to_csv(
        tmp_path / "table.csv", index=False
    )
    assert (
        main(
            [
                "reproduce",
                "enem",
                "--data",
                str(tmp_path / "table.csv"),
                "--out",
                str(tmp_path / "out"),
            ]
        )
        == 0
    )
    assert {f"figure{n}.png" for n in (4, 5, 6)} <= {
        path.name for path in (tmp_path / "out").iterdir()
    }
    found = pd.read_csv(tmp_path / "out/importance.csv").query("model == 'average'")
    assert (
        found.nlargest(2, "mua")[["feature", "family"]].to_numpy().tolist()
        == [["RENDA_PERCAPITA", "student"]] * 2
    )


@pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")
def test_ineps_own_file(real_data, quick):
    made = enem.run(
        alescore.read_table(real_data / "enem_escola_2005_2015_RN.csv.gz"), all_schools=True
    )
    assert sorted(set(made.tables["importance"].group)) == list(range(2009, 2016))


def test_the_planted_trends_are_found_and_the_steady_effects_are_steady(monkeypatch):
    monkeypatch.setattr(schools, "_POPULATION", 5000)
    result = schools.study(models=["logistic"], progress=False)
    found = schools.trends(result)
    planted, steady = found[found.planted != 0], found[found.planted == 0]
    assert (planted.found == planted.planted).all()
    assert (len(planted), len(steady)) == (6, 26)
    assert (steady.found != 0).sum() <= 2
    recovered = result.estimates().merge(schools.truth(result.grid)).query("metric == 'mua'")
    assert (
        (recovered.conf_low <= recovered.truth) & (recovered.truth <= recovered.conf_high)
    ).mean() > 0.88
    moves = recovered.groupby("feature").truth.agg(np.ptp)
    assert moves[steady.feature].max() < 0.005 < 0.1 < moves[planted.feature].min()


@pytest.fixture
def logit_alone(monkeypatch):
    """And without SHAP, which takes ten seconds to compile and has a test of its own."""
    monkeypatch.setattr(robustness, "MODELS", {"logit": robustness.MODELS["logit"]})
    monkeypatch.delitem(robustness.MEASURES, "shap")


def test_an_unrelated_cause_moves_the_coefficient_but_not_the_metrics(logit_alone):
    (ratios,) = robustness.omitted_cause(np.random.default_rng(0))
    # Leaving out a normal term of deviation s divides a logit by about sqrt(1 + 0.346 s^2).
    assert ratios["Coefficient"] == pytest.approx(np.sqrt(1 + 0.346 * 2.5**2), rel=0.1)
    assert [ratios[name] for name in ("MUA", "AABSA", "AME")] == pytest.approx([1] * 3, abs=0.1)


def test_robustness_writes_its_tables_and_figures(tmp_path, monkeypatch, logit_alone):
    monkeypatch.setattr(robustness, "REPEATS", 1)
    monkeypatch.setattr(robustness, "CORRELATIONS", (0.0, 0.5))
    with joblib.parallel_config(backend="sequential"):
        assert main(["reproduce", "robustness", "--out", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("*.svg"))) == 4
    assert (pd.read_csv(tmp_path / "correlated_neighbour.csv").MUA < 0.1).all()
    sizes = pd.read_csv(tmp_path / "equal_accuracy.csv").query("answer == 'size'")
    np.testing.assert_allclose(sizes[list(robustness.MEASURES.values())], 1, atol=0.15)
