"""The kinds of result, and the public functions that open and compare them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from alescore.api.comparing import Comparing
from alescore.api.contrast import Contrast
from alescore.api.result import Result
from alescore.base.errors import AlescoreError
from alescore.base.files import PathLike
from alescore.data.checks.audit import Audit
from alescore.results import saving
from alescore.results.comparing import compared
from alescore.results.estimands.contrasts import Endpoints
from alescore.results.estimands.scales import Measure
from alescore.results.frames import effects, extras
from alescore.results.frames.contrasts import predictions
from alescore.results.frames.rows import published
from alescore.results.frames.validation import gap, monotonicity
from alescore.results.records import by_series

# The columns that a fixed model's tables have only where they say something.
_OF_INTERVALS = (
    "noise_floor",
    "p_flat",
    "p_flat_adjusted",
    "p_nonlinear",
    "clear",
    "std_error",
    "conf_low",
    "conf_high",
    "centered_low",
    "centered_high",
    "missing_std_error",
    "band_low",
    "band_high",
)


class _Analysis(Comparing, Result):
    """What a study and an explanation share."""

    def estimates(self) -> pd.DataFrame:
        """Return each metric with its interval, degrees of freedom and imputations' share of variance."""
        return published(self._record, effects.estimates(self._record))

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
        measure : {"difference", "ratio", "odds-ratio"}
            How the risk, or the mean, at b is set against that at a.
        """
        return Contrast(self._record, (Endpoints.checked(self._record, feature, a, b, measure),))

    def predictions(self, feature: str, values: object = None) -> pd.DataFrame:
        """Return the risk, or the mean, at some values of a feature, with the others as they are.

        Parameters
        ----------
        feature : str
            The feature's name.
        values : list, optional
            Numbers or levels. By default they are all its edges or levels.
        """
        return published(self._record, predictions(self._record, feature, values))

    def coefficients(self) -> pd.DataFrame:
        """Return the linear models' coefficients. They need `comparators="coefficient"`."""
        return self._shown(extras.coefficients(self._record))

    def problems(self) -> pd.DataFrame:
        """Return the groups that were skipped and the fits that failed, with the reasons."""
        return published(self._record, effects.problems(self._record))

    def special(self) -> pd.DataFrame:
        """Return each `special` code's effect: the mean change when a row that has a value gets the code."""
        return self._shown(effects.special(self._record))

    def comparators(self) -> pd.DataFrame:
        """Return the familiar measures, each in its own unit; a missing one has its reason in `note`."""
        return self._shown(extras.comparators(self._record))

    def side_by_side(self) -> pd.DataFrame:
        """Return a row for each feature: the four metrics, then the comparators."""
        return self._shown(extras.side_by_side(self._record))

    def agreement(self) -> pd.DataFrame:
        """Return how each metric agrees with each comparator, in rank of size and in sign."""
        return self._shown(extras.measure_agreement(self._record))

    def interactions(self) -> pd.DataFrame:
        """Return pairs of the leading features, strongest interaction first."""
        return self._shown(extras.interactions(self._record))

    def surfaces(self) -> pd.DataFrame:
        """Return those pairs' second-order effects."""
        return self._shown(extras.surfaces(self._record))

    def sensitivity(self) -> pd.DataFrame:
        """Return each numeric feature's metrics under other `bins` and `trim`."""
        return self._shown(extras.sensitivity(self._record))


class _OneModel(Result):
    @property
    def _unused_keys(self) -> list[str]:
        """Return the key columns that would hold one value throughout."""
        unused = [] if self._record.by else ["group"]
        return [*unused, "model"] if len(self._record.models) == 1 else unused

    def _shown(self, frame: pd.DataFrame) -> pd.DataFrame:
        spare = [*self._unused_keys, "overlap"]
        if self.settings.get("conf_level") is None:
            spare += _OF_INTERVALS
        return super()._shown(frame).drop(columns=spare, errors="ignore")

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

    def gap(self, a: object, b: object) -> pd.DataFrame:
        """Return why the mean prediction of segment b differs from that of a, by feature.

        Parameters
        ----------
        a, b : value or tuple
            Two segments: a value of each `by` column.
        """
        return self._shown(gap(self._record, a, b))

    def monotonicity(self) -> pd.DataFrame:
        """Return, for each feature in `monotone`, the share of the rows that move against it."""
        return self._shown(monotonicity(self._record))

    def folds(self) -> pd.DataFrame:
        """Return, for the result of `cross_validate`, each model's metrics on its held-out rows."""
        return self._shown(effects.folds(self._record))


class Interaction(_OneModel):
    """Two features together. Made by `alescore.interaction`."""

    @property
    def strength(self) -> float:
        """Return the mean absolute value of the surface over the rows."""
        return self._record.cells[0].surfaces[0].strength

    def surface(self) -> pd.DataFrame:
        """Return a row for each pair of points. `n_rows` counts the cell that ends there; 0 is empty."""
        return self._shown(extras.surfaces(self._record))


class Regions(_OneModel):
    """One feature's curve in the parts of the rows where it differs. Made by `alescore.regions`."""

    def table(self) -> pd.DataFrame:
        """Return each region's rule, share and metrics. The first row is everyone."""
        return published(self._record, effects.regions(self._record))


class Study(_Analysis):
    """Effects for each group and model, with intervals. Made by `alescore.study`."""

    @property
    def audit(self) -> Audit | None:
        """Return what the audit found before fitting."""
        return self._record.audit

    def folds(self) -> pd.DataFrame:
        """Return the metrics in each training set. Their spread is far less than the standard error."""
        return self._shown(effects.folds(self._record))

    def performance(self) -> pd.DataFrame:
        """Return how well each model predicts its held-out rows."""
        return self._shown(effects.performance(self._record))

    def calibration(self) -> pd.DataFrame:
        """Return the observed against the held-out predicted values, by decile."""
        return self._shown(effects.calibration(self._record))


class Comparison(Result):
    """Results made apart, side by side. Made by `alescore.compare`."""

    def estimates(self) -> pd.DataFrame:
        """Return each metric, with its interval where it has one, at that result's `conf_level`."""
        return self._shown(effects.estimates(self._record))

    def side_by_side(self, metric: str = "mua") -> pd.DataFrame:
        """Return a row for each group and feature, and a column for each result's model.

        Parameters
        ----------
        metric : {"mua", "aua", "uas", "aabsa"}
            The number in the cells.
        """
        return extras.by_model(by_series(self._record), metric)

    def agreement(self) -> pd.DataFrame:
        """Return how each pair of models agrees, in rank of size and in sign."""
        return self._shown(extras.model_agreement(by_series(self._record)))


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
