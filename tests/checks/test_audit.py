import numpy as np
import pytest
from helpers import learner_study

import alescore


def found(data, *args, **options):
    findings = alescore.audit(data, *args, **options).findings()
    return set(zip(findings.column, findings.check, strict=True))


def test_ordinary_data_has_no_findings(waves):
    assert found(waves.drop(columns="school"), "y", by="year") == set()


def test_kinds_ranges_and_missing_shares(people):
    people.loc[:59, "income"] = np.nan
    columns = alescore.audit(people).columns().set_index("column")
    assert columns.kind.tolist() == ["numeric", "numeric", "binary", "ordinal", "nominal", "binary"]
    assert columns.loc["age", ["low", "high"]].tolist() == [18, 79]
    assert columns.missing["income"] == 0.1


@pytest.mark.parametrize(
    ("make", "check"),
    [
        (lambda d: d.age.mask(d.index < 3, -99), "missing-code"),
        (lambda d: d.age.mask(d.index < 3, -9), "missing-code"),
        (lambda d: d.age.mask(d.index < 3, 999).mask(d.index == 5, 998), "missing-code"),
        (lambda d: d.age.mask(d.index < 200, 88888), "missing-code"),
        (lambda d: d.age.mask(d.index < 1, 5822), "outlier"),
        (lambda d: d.urban.mask(d.index < 2, 666), "missing-code"),
        (lambda d: d.urban.mask(d.index < 2, 101), "outlier"),
        (lambda d: 1 - d.age / 100 - d.urban - d.income, "collinear"),
        (lambda d: d.index + 1000, "id"),
        (lambda d: [f"p{i}" for i in d.index], "id"),
        (lambda d: [f"{i % 28 + 1:02}/03/2020" for i in d.index], "date"),
        (lambda d: [f"a remark {i}" for i in d.index], "text"),
        (lambda d: d.index % 4 + 1, "codes"),
        (lambda d: np.where(d.index < 3, "rare", np.where(d.index % 2, "a", "b")), "rare-levels"),
        (lambda d: np.exp(d.income), "function"),
        (lambda d: d.income + np.sin(d.index) / 5, "duplicate"),
        (lambda d: d.religion.str.upper(), "function"),
        (lambda d: d.y * 10 + d.income / 100, "leak"),
        (lambda d: d.y.map({0: "lost", 1: "won"}), "leak"),
        (lambda d: (d.index % 50 + d.y * 0.0).where(d.y == 1), "leak"),
    ],
)
def test_each_check_finds_its_fault(people, make, check):
    data = people.assign(new=make(people))
    if check == "missing-code":  # the column is otherwise a copy of one of these
        data = data.drop(columns=["age", "urban"])
    assert ("new", check) in found(data, "y")


def test_a_group_of_one_class_neither_hides_a_leak_nor_makes_one(waves):
    data = waves.assign(y=waves.y * (waves.year > 2009))
    data["asked"] = data.income.where(data.y == 1)
    assert [name for name, check in found(data, "y", by="year") if check == "leak"] == ["asked"]


def test_honest_extremes_are_not_codes_or_ids(people):
    incomes = np.random.default_rng(0).permutation(np.arange(10_000, 90_000))[:600]
    assert found(people.assign(age=people.age + 20, salary=incomes), "y") == set()


def test_what_changes_between_groups(waves):
    late = waves.year == 2012
    data = waves.assign(
        age=waves.age.mask(late, waves.age * 12),
        urban=waves.urban.mask(late),
        religion=waves.religion.mask(late, waves.religion.str[:3]),
    )
    assert {
        ("age", "scale-differs"),
        ("urban", "absent-in-groups"),
        ("religion", "levels-differ"),
    } <= found(data, by="year")


@pytest.mark.filterwarnings("ignore::alescore.AlescoreWarning")
def test_a_leak_in_one_group_opens_the_report_and_can_be_excluded(waves, tmp_path):
    data = waves.drop(columns="school").assign(late=waves.y * (waves.year == 2012))
    options = {"by": "year", "models": ["logistic"], "folds": 3}
    result = learner_study(data, "y", features=data.columns.drop(["y", "year"]), **options)
    page = result.report(tmp_path / "r.html").read_text(encoding="utf-8")
    assert "gives away the target in &#39;2012&#39;" in page.partition("</section>")[0]
    without = learner_study(data, "y", exclude="late", **options)
    assert set(result.importance().feature) - set(without.importance().feature) == {"late"}
