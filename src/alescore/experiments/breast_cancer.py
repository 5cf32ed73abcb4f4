"""The paper's first experiment: its Figures 2 and 3, on scikit-learn's breast cancer data."""

import warnings
from importlib import resources

import altair as alt
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import alescore
from alescore.base.arrays import Estimator
from alescore.base.options import Comparator
from alescore.experiments.outputs import Outputs
from alescore.output.charts.style import Chart

METRICS = ["aua", "uas", "mua", "aabsa"]
# What the authors' notebook prints for the logistic model's first fold.
NOTEBOOK = pd.DataFrame(
    [
        [1.7301, 0.2691, 0.2628, 0.6610, 0.2179],
        [0.1602, 0.0348, 0.0331, 0.1444, 0.0206],
        [-0.2005, -0.2316, -0.2239, -0.5463, 0.1830],
        [0.0121, 0.1640, 0.2112, 0.4290, 0.1457],
    ],
    pd.Index(["mean radius", "mean texture", "mean perimeter", "mean area"], name="feature"),
    ["coefficient", *METRICS],
)


def figure3() -> pd.DataFrame:
    """Return the forest's bar heights, read off the authors' picture."""
    with (resources.files(__package__) / "figure3.csv").open() as file:
        return pd.read_csv(file, index_col="feature")


def paper_folds(model: Estimator) -> list[pd.DataFrame]:
    """Five unshuffled stratified folds, each explained on its own fine grid, as in the notebook."""
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    folds = []
    for train, test in StratifiedKFold(5).split(X, y):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # nor did the authors' fit converge
            fitted = clone(model).fit(X.iloc[train], y.iloc[train])
        explained = alescore.explain(
            fitted,
            X.iloc[train],
            bins="fine",
            convention="paper",
            comparators=["coefficient", "impurity", "permutation"],
            holdout=(X.iloc[test], y.iloc[test]),
        )
        folds.append(
            explained.side_by_side().set_index("feature").select_dtypes("float").dropna(axis=1)
        )
    return folds


def _diagnosed() -> pd.DataFrame:
    data = load_breast_cancer(as_frame=True).frame
    return data.assign(diagnosis=data.pop("target").map({0: "malignant", 1: "benign"}))


def demo() -> alescore.Study:
    """Return one measure of each kind: the other 25 are near copies, which 569 rows cannot tell apart."""
    features = [
        f"mean {name}"
        for name in ("radius", "texture", "smoothness", "symmetry", "fractal dimension")
    ]
    return alescore.study(_diagnosed(), "diagnosis", features=features, pos_label="benign")


def study() -> alescore.Study:
    """Return the paper's two models, on alescore's own grid and convention."""
    data = _diagnosed()
    comparators: list[Comparator] = [
        "coefficient",
        "ame",
        "permutation",
        "impurity",
        "partial_dependence",
    ]
    return alescore.study(
        data,
        "diagnosis",
        pos_label="benign",
        models=["logistic", "forest"],
        debias=False,
        folds=10,
        trim=0,
        comparators=comparators,
        n_jobs=-1,
        progress=True,
    )


def _correlations(logistic: pd.DataFrame, forest: pd.DataFrame) -> pd.DataFrame:
    """Signed metrics go against coefficients as they are, and against importances by size."""
    pairs = {"logistic": ["coefficient", "coefficient_sd"], "forest": ["impurity", "permutation"]}
    rows = []
    for (model, measures), table in zip(pairs.items(), (logistic, forest), strict=True):
        for measure in measures:
            for metric in METRICS:
                ours = table[metric].abs() if model == "forest" else table[metric]
                theirs = (
                    table[measure].abs()
                    if (model, metric) == ("logistic", "aabsa")
                    else table[measure]
                )
                rows.append(
                    (model, measure, metric, ours.corr(theirs), ours.rank().corr(theirs.rank()))
                )
    return pd.DataFrame(rows, columns=["model", "measure", "metric", "pearson", "spearman"])


def _beside(ours: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    long = [
        t[published.columns].reset_index().melt("feature", var_name="measure", value_name=name)
        for t, name in ((ours, "alescore"), (published, "published"))
    ]
    return (
        long[0]
        .merge(long[1], how="left")
        .assign(difference=lambda t: t["alescore"] - t["published"])
    )


def _figure(table: pd.DataFrame, title: str) -> Chart:
    """Return one of the paper's figures: a strip of bars for each measure."""
    metric = table["measure"].isin(METRICS)
    shown = table.assign(
        alescore=table["alescore"].mask(metric, table["alescore"] * 100),
        published=table["published"].mask(metric, table["published"] * 100),
        measure=table["measure"].mask(metric, table["measure"].str.upper() + ", points"),
    )
    base = alt.Chart(shown).encode(x=alt.X("feature:N", title=None, axis=alt.Axis(labelAngle=-50)))
    bars = base.mark_bar(color="#56B4E9").encode(y=alt.Y("alescore:Q", title=None))
    ticks = base.mark_tick(color="black", thickness=1.5).encode(y="published:Q")
    row = alt.Row("measure:N", title=None, sort=list(shown["measure"].unique()))
    subtitle = "Percentage points of P(benign). Bars are alescore's." + (
        " Ticks are the published values." if table["published"].notna().any() else ""
    )
    chart = (
        alt.layer(bars, ticks)
        .properties(width=600, height=90)
        .facet(row=row)
        .resolve_scale(y="independent")
    )
    return chart.properties(title=alt.Title(title, subtitle=subtitle))


def run() -> Outputs:
    """Repeat the paper's first experiment, and then run it with our own grid and intervals."""
    logistic_folds = paper_folds(LogisticRegression())
    forest_folds = paper_folds(RandomForestClassifier(random_state=0))
    logistic, forest = (
        pd.concat(f).groupby("feature").mean() for f in (logistic_folds, forest_folds)
    )
    tables = {
        "figure2": _beside(logistic, NOTEBOOK.iloc[:0]),
        "figure2_first_fold": _beside(logistic_folds[0].loc[NOTEBOOK.index], NOTEBOOK),
        "figure3": _beside(forest, figure3()),
        "correlations": _correlations(logistic, forest),
    }
    defaults = study()
    gap = tables["figure3"]["difference"].abs()
    first = tables["figure2_first_fold"]
    summary = [
        f"Figure 3: all {len(gap)} bars are within {gap.max():.4f} of the published ones.",
        "Figure 2, first fold: the metrics are within "
        f"{first[first['measure'] != 'coefficient']['difference'].abs().max():.3f} of the notebook's. "
        "That fit does not converge, so rounding decides where it stops.",
        *tables["correlations"].round(2).to_string(index=False).splitlines(),
    ]
    figures = {
        "figure2": _figure(tables["figure2"], "Figure 2: logistic regression"),
        "figure3": _figure(tables["figure3"], "Figure 3: random forest"),
        "defaults": defaults.plot(),
    }
    return Outputs(summary, defaults, tables | {"defaults": defaults.estimates()}, figures)
