"""The kinds of result, and the public functions that open and compare them."""

from collections.abc import Mapping
from typing import Any, Unpack

import pandas as pd

from alescore.api.contrast import Contrast
from alescore.api.result import Result
from alescore.api.tabling import Choices, Comparing
from alescore.base.errors import AlescoreError
from alescore.base.files import PathLike
from alescore.data.checks.audit import Audit
from alescore.results import saving
from alescore.results.comparing import compared
from alescore.results.estimands.contrasts import Endpoints
from alescore.results.estimands.scales import Measure
from alescore.results.frames import extras
from alescore.results.frames.registry import INFERENCE, TABLES
from alescore.results.records import by_series


class _Analysis(Comparing, Result):
    """What a study and an explanation share."""

    def estimates(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return each metric with its interval, degrees of freedom and imputations' share of variance."""
        return self._frame("estimates", choices)

    def contrast(
        self, feature: str, a: object, b: object, *, measure: Measure = "difference"
    ) -> Contrast:
        """Return the effect of moving a feature from a to b.

        Parameters
        ----------
        feature : str
            The feature's name.
        a, b : number, level or list
            The two ends. Several levels are pooled by their shares of the rows.
        measure : {"difference", "ratio", "odds-ratio", "hazard-ratio"}
            How the risk, or the mean, at b is set against that at a.
        """
        return Contrast(self._record, (Endpoints.checked(self._record, feature, a, b, measure),))

    def predictions(
        self, feature: str, values: object = None, **choices: Unpack[Choices]
    ) -> pd.DataFrame:
        """Return the risk, or the mean, at some values of a feature, with the others as they are.

        Parameters
        ----------
        feature : str
            The feature's name.
        values : list, optional
            Numbers or levels. By default they are all its edges or levels.
        """
        return self._frame("predictions", choices, features=[feature], values=values)

    def coefficients(
        self, *, measure: str | None = None, **choices: Unpack[Choices]
    ) -> pd.DataFrame:
        """Return the linear models' coefficients. They need `comparators="coefficient"`.

        Parameters
        ----------
        measure : {"odds-ratio", "ratio"}, optional
            Exponentiate them: of `logit` to odds ratios, and of `poisson` to rate ratios.
        """
        return self._frame("coefficients", choices, measure=measure)

    def performance(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return how well each model predicts: in a study its held-out rows, and else the given labels."""
        return self._scores("performance", choices)

    def calibration(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the observed against the predicted values, by decile."""
        return self._scores("calibration", choices)

    def _scores(self, name: str, choices: Choices) -> pd.DataFrame:
        if self._record.kind != "study" and not any(cell.scores for cell in self._record.cells):
            raise AlescoreError(
                f"`{name}` needs the outcome. Pass its values to `explain`, as `target`."
            )
        return self._frame(name, choices)

    def problems(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the groups that were skipped and the fits that failed, with the reasons."""
        return self._frame("problems", choices)

    def special(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return each `special` code's effect: the mean change when a row that has a value gets the code."""
        return self._frame("special", choices)

    def comparators(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the familiar measures, each in its own unit; a missing one has its reason in `note`."""
        return self._frame("comparators", choices)

    def side_by_side(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return a row for each feature: the four metrics, then the comparators."""
        return self._frame("side-by-side", choices)

    def agreement(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return how each metric agrees with each comparator, in rank of size and in sign."""
        return self._frame("agreement", choices)

    def interactions(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return pairs of the leading features, strongest interaction first."""
        return self._frame("interactions", choices)

    def surfaces(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return those pairs' second-order effects."""
        return self._frame("surfaces", choices)

    def sensitivity(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return each numeric feature's metrics under other `bins` and `trim`."""
        return self._frame("sensitivity", choices)


class _OneModel(Result):
    def _frame(self, name: str, choices: Choices, **arguments: object) -> pd.DataFrame:
        """Return a table without those of its optional columns that would say nothing."""
        frame = super()._frame(name, choices, **arguments)
        needed = ["group"] if self._record.by else []
        needed += ["model"] if len(self._record.models) > 1 else []
        needed += INFERENCE if self._record.facts.conf_level else ()
        spare = [column for column in TABLES[name].optional if column not in needed]
        return frame.drop(columns=spare, errors="ignore")

    @property
    def engine(self) -> str:
        """Return which engine asked the model: trees, linear or generic."""
        return self._record.cells[0].engine

    @property
    def engine_reason(self) -> str:
        """Return why it was that engine."""
        return self._record.cells[0].engine_reason


class Explanation(_OneModel, _Analysis):
    """The effects in fitted models. Made by `alescore.explain`."""

    def gap(self, a: object, b: object, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return why the mean prediction of segment b differs from that of a, by feature.

        Parameters
        ----------
        a, b : value or tuple
            Two segments: a value of each `by` column.
        """
        return self._frame("gap", choices, group=(a, b))

    def drift(self, a: object, b: object, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the population stability index of each model's score, and of each feature.

        Parameters
        ----------
        a, b : value or tuple
            Two segments: a value of each `by` column.
        """
        return self._frame("drift", choices, group=(a, b))

    def monotonicity(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return, for each feature in `monotone`, the share of the rows that move against it."""
        return self._frame("monotonicity", choices)

    def folds(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return, for the result of `cross_validate`, each model's metrics on its held-out rows."""
        return self._frame("folds", choices)


class Interaction(_OneModel):
    """Two features together. Made by `alescore.interaction`."""

    @property
    def strength(self) -> float:
        """Return the mean absolute value of the surface over the rows."""
        return self._record.cells[0].surfaces[0].strength

    def surface(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return a row for each pair of points. `n_rows` counts the cell that ends there; 0 is empty."""
        return self._frame("surfaces", choices)


class Regions(_OneModel):
    """One feature's curve in the parts of the rows where it differs. Made by `alescore.regions`.

    `table()` has each region's rule, share and metrics. Its first row is everyone.
    """

    @property
    def _usual_table(self) -> str:
        return "regions"


class Study(_Analysis):
    """Effects for each group and model, with intervals. Made by `alescore.study`."""

    @property
    def audit(self) -> Audit | None:
        """Return what the audit found before fitting."""
        return self._record.audit

    def folds(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the metrics in each training set. Their spread is far less than the standard error."""
        return self._frame("folds", choices)

    def describe(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return Table 1: the features by the focus's levels or quartiles, or else by group or outcome."""
        return self._frame("describe", choices)

    def flow(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return the rows and events that are left after each step, from the file to the curve."""
        return self._frame("flow", choices)


class Comparison(Result):
    """Results made apart, side by side. Made by `alescore.compare`."""

    def estimates(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return each metric, with its interval where it has one, at that result's `conf_level`."""
        return self._frame("estimates", choices)

    def side_by_side(self, metric: str = "mua") -> pd.DataFrame:
        """Return a row for each group and feature, and a column for each result's model.

        Parameters
        ----------
        metric : {"mua", "aua", "uas", "aabsa"}
            The number in the cells.
        """
        return extras.by_model(by_series(self._record), metric)

    def agreement(self, **choices: Unpack[Choices]) -> pd.DataFrame:
        """Return how each pair of models agrees, in rank of size and in sign."""
        return self._frame("agreement", choices)


_KINDS = {
    "explanation": Explanation,
    "study": Study,
    "interaction": Interaction,
    "comparison": Comparison,
    "regions": Regions,
}


def load(path: PathLike) -> Any:
    """Open a saved result. Loading never runs code from the file.

    Parameters
    ----------
    path : path
        A file that `save` wrote in any release, or an `--out` folder.

    Returns
    -------
    Result
        Of the class that was saved.

    Examples
    --------
    >>> import alescore, numpy, tempfile
    >>> ex = alescore.explain(lambda X: X[:, 0] / 2, numpy.linspace(0, 1, 50)[:, None])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     load(ex.save(f"{folder}/result.json")).importance()["mua"].round(3).tolist()
    [0.5]
    """
    record = saving.read(path)
    return _KINDS[record.kind](record)


def compare(results: Mapping[Any, Result]) -> Comparison:
    """Put results side by side, and flag where their grids, classes or scales differ.

    Parameters
    ----------
    results : dict
        `{name: result}`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import numpy as np
    >>> from alescore import explain
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> both = {"half": explain(lambda X: X[:, 0] / 2, X), "fifth": explain(lambda X: X[:, 0] / 5, X)}
    >>> compare(both).side_by_side().loc["x0"].round(3).to_dict()
    {'half': 0.5, 'fifth': 0.2}
    """
    named = {str(name): r for name, r in results.items()} if isinstance(results, Mapping) else {}
    if not named or not all(isinstance(result, Result) for result in named.values()):
        raise AlescoreError("`compare` takes a dict of results by name, such as {'2019': ex1}.")
    records = {name: result._record for name, result in named.items()}
    return Comparison(compared(records, {name: r.settings for name, r in named.items()}))
