"""The public functions for a model that is already fitted."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from alescore.api.hints import ByColumn, Levels, Names
from alescore.api.results import Explanation, Interaction, Regions
from alescore.base.arrays import Estimator, Frame
from alescore.base.checking import each, fraction, is_several, one_of, whole_number
from alescore.base.design import Design
from alescore.base.errors import AlescoreError
from alescore.base.grid import Axis, Grid
from alescore.base.options import (
    DEFAULT_BATCH_SIZE,
    MIN_CELL,
    Comparator,
    Convention,
    Derivation,
    EngineChoice,
    Options,
    Scale,
)
from alescore.base.text import as_number, as_text
from alescore.effects.inputs import RowRoles
from alescore.estimators.run.explanation import explanation, margins_of, pair_record
from alescore.estimators.run.regions import regions_record
from alescore.samples.models import Request


def _tolerance(value: object, monotone: object) -> float:
    tolerance = as_number(as_text(value))
    if not tolerance >= 0:
        raise AlescoreError(f"`tolerance` must be a number from 0 up; got {value!r}.")
    if tolerance and not monotone:
        raise AlescoreError("`tolerance` is for `monotone`. State a direction, or leave it out.")
    return tolerance


def _direction(feature: str, direction: object) -> str:
    return one_of(f"monotone[{feature!r}]", direction, ("increasing", "decreasing"))


def explain(
    model: Estimator,
    X: Frame,
    *,
    features: Names | None = None,
    pos_label: object = None,
    scale: Scale = "response",
    bins: int | Literal["fine"] = 10,
    grid: Grid | ByColumn[ArrayLike | Axis] | None = None,
    trim: float = 0.0,
    at: ByColumn[object] | None = None,
    categories: ByColumn[Levels] | None = None,
    reference: ByColumn[object] | None = None,
    sample_weight: ArrayLike | None = None,
    convention: Convention = "rows",
    engine: EngineChoice = "auto",
    n_jobs: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    feature_names: Names | None = None,
    comparators: Iterable[Comparator] | Comparator | Literal["all"] = (),
    holdout: tuple[Frame, ...] | None = None,
    row: ByColumn[object] | None = None,
    interactions: int | Names = 0,
    sensitivity: bool = False,
    labels: ByColumn[str] | None = None,
    families: Mapping[str, Names] | None = None,
    one_hot: Mapping[str, Names] | None = None,
    derived: ByColumn[Derivation] | None = None,
    special: ByColumn[Iterable[object]] | None = None,
    extra_edges: ByColumn[Iterable[float]] | None = None,
    by: Hashable | Names | ArrayLike | None = None,
    conf_level: float | None = None,
    time: ByColumn[float] | None = None,
    cluster: Hashable | Names | ArrayLike | None = None,
    exposure: str | ArrayLike | None = None,
    monotone: ByColumn[Literal["increasing", "decreasing"]] | None = None,
    tolerance: float = 0.0,
    target: Any = None,
    min_cell: int = MIN_CELL,
) -> Explanation:
    """Measure how each feature moves a fitted model's prediction.

    Parameters
    ----------
    model : estimator or function
        Anything with `predict_proba`, a regressor, a pipeline, a booster, a statsmodels result or
        a function of the rows. A dict of them, by name, puts rival models on one grid. The result
        of `cross_validate` has each of its models explained on its own held-out rows.
    X : array or table
        NumPy, pandas, Polars, Arrow or Dask. It is never changed.
    features : list, optional
        Which to explain; by default all.
    pos_label : label, list or "all", optional
        The class to explain; by default the second of two, in sorted order. A list is explained
        together, and "all" one class at a time.
    scale : {"response", "log-odds"}
        Explain the prediction as it is, or its log-odds.
    bins : int or "fine"
        Quantile bins for a numeric feature, or the paper's fine grid.
    grid : Grid or dict, optional
        An earlier result's `grid`, or `{feature: edges}`. What it fixes wins over other options.
    trim : float
        The share to leave out of each tail.
    at : dict, optional
        `{feature: value}`: where UAS is read. By default the mean, or the last level.
    categories : dict, optional
        `{feature: "nominal", "similarity" or [every level, in order]}`.
    reference : dict, optional
        `{feature: value}`: where the curve is 0. By default the lowest value, or the first or most
        frequent level.
    sample_weight : array, optional
        The rows' weights. With a Dask table, a column's name.
    convention : {"rows", "paper"}
        Weight a curve's points by their rows, or equally as the paper does.
    engine : {"auto", "generic"}
        "generic" always calls the model itself.
    n_jobs : int, optional
        Threads, as in joblib. They never change a number.
    batch_size : int
        Rows explained at a time, which sets the working memory.
    feature_names : list, optional
        Names for an array's columns.
    comparators : list or "all"
        Any of coefficient, ame, mem, permutation, impurity, shap and partial_dependence.
    holdout : tuple, optional
        `(X, y)` or `(X, y, weights)`, for permutation importance.
    row : dict, optional
        `{feature: value}`: add marginal effects there. Others stay at their mean or mode.
    interactions : int or list
        Rank the pairs among this many features that interact most, or among those listed.
    sensitivity : bool
        Also measure on other bins and trims.
    labels : dict, optional
        `{feature: text}`, for outputs.
    families : dict, optional
        `{name: [features]}`. They are shown, and can be ranked, together.
    one_hot : dict, optional
        `{name: [columns]}`: 0/1 columns that are one nominal feature's levels.
    derived : dict, optional
        `{column: "age ** 2"}`, or a function of the rows. It is recomputed under every replacement.
    special : dict, optional
        `{feature: [codes]}`: values that stay off the curve, and get an effect of their own.
    extra_edges : dict, optional
        `{feature: [values]}`: added to its edges, so that a contrast between them is exact.
    by : str, list or array, optional
        Segments, explained apart on one grid: columns of `X`, or a value for each row.
    conf_level : float, optional
        Add intervals for the sampling of the rows. They say nothing of a refitted model.
    time : dict, optional
        `{label: number}`: each segment's place on the axis of a trend.
    cluster : str or array, optional
        The rows that are not independent, such as one customer's. It turns intervals on.
    exposure : str or array, optional
        Each row's time at risk, for a model of counts that was fitted with its logarithm as an
        offset. Effects are then on the rate, and rows are weighted by their exposure.
    monotone : dict, optional
        `{feature: "increasing" or "decreasing"}`: directions that `monotonicity()` checks in every row.
    tolerance : float
        The largest move against such a direction that still passes, in the outcome's units. For a
        probability, 0.01 is one point.
    target : str or array, optional
        The outcome's name, for titles and units; or its values, for `performance` and `calibration`.
    min_cell : int
        The result shows no level, group or outlying value that fewer rows hold.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> import numpy as np
    >>> X = np.column_stack([np.linspace(0, 10, 101), np.arange(101) % 2])
    >>> ex = explain(lambda X: 0.1 + 0.05 * X[:, 0] - 0.08 * X[:, 1], X)
    >>> ex.importance()[["feature", "kind", "mua", "reference", "mua_at"]]
      feature     kind   mua reference mua_at
    0      x0  numeric  0.50         0     10
    1      x1   binary -0.08         0      1
    """
    options = Options.checked(
        features=features,
        pos_label=pos_label,
        scale=scale,
        bins=bins,
        grid=grid,
        trim=trim,
        at=at,
        categories=categories,
        reference=reference,
        convention=convention,
        engine=engine,
        batch_size=batch_size,
        comparators=comparators,
        row=row,
        interactions=interactions,
        sensitivity=sensitivity,
        labels=labels,
        families=families,
        one_hot=one_hot,
        derived=derived,
        special=special,
        extra_edges=extra_edges,
        min_cell=min_cell,
    )
    name = getattr(target, "name", None) if is_several(target) else target
    request = Request(
        model=model,
        data=X,
        options=options,
        roles=RowRoles(sample_weight=sample_weight, exposure=exposure, cluster=cluster, by=by),
        monotone=each(_direction)("monotone", monotone),
        tolerance=_tolerance(tolerance, monotone),
        target=None if name is None else str(name),
        observed=pd.Series(np.ravel(target)).infer_objects() if is_several(target) else None,
        feature_names=feature_names,
        n_jobs=n_jobs,
    )
    level = None if conf_level is None else fraction("conf_level", conf_level)
    return Explanation(explanation(request, holdout, level, Design.checked(time=time).time))


def interaction(
    model: Estimator,
    X: Frame,
    a: Hashable,
    b: Hashable,
    *,
    pos_label: object = None,
    scale: Scale = "response",
    bins: int | Literal["fine"] = 10,
    grid: Grid | ByColumn[ArrayLike | Axis] | None = None,
    trim: float = 0.0,
    categories: ByColumn[Levels] | None = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    feature_names: Names | None = None,
    labels: ByColumn[str] | None = None,
    one_hot: Mapping[str, Names] | None = None,
    derived: ByColumn[Derivation] | None = None,
    special: ByColumn[Iterable[object]] | None = None,
    min_cell: int = MIN_CELL,
) -> Interaction:
    """Measure what two features do together, beyond their own effects (second-order ALE).

    Parameters
    ----------
    model, X
        As in `explain`.
    a, b : str
        The two features. At most one may have more than two levels.
    pos_label, scale, bins, grid, trim, categories, sample_weight, n_jobs, batch_size
        As in `explain`.
    feature_names, labels, one_hot, derived, special, min_cell
        As in `explain`.

    Returns
    -------
    Interaction

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(500, 2))
    >>> round(interaction(lambda X: X[:, 0] + X[:, 1] ** 2, X, "x0", "x1").strength, 12)
    0.0
    """
    options = Options.checked(
        pos_label=pos_label,
        scale=scale,
        bins=bins,
        grid=grid,
        trim=trim,
        categories=categories,
        batch_size=batch_size,
        labels=labels,
        one_hot=one_hot,
        derived=derived,
        special=special,
        min_cell=min_cell,
    )
    request = Request(
        model=model,
        data=X,
        options=options,
        roles=RowRoles(sample_weight=sample_weight),
        feature_names=feature_names,
        n_jobs=n_jobs,
    )
    return Interaction(pair_record(request, a, b))


def marginal_effects(
    model: Estimator,
    X: Frame,
    *,
    row: ByColumn[object] | ArrayLike | None = None,
    features: Names | None = None,
    pos_label: object = None,
    scale: Scale = "response",
    categories: ByColumn[Levels] | None = None,
    reference: ByColumn[object] | None = None,
    sample_weight: ArrayLike | None = None,
    step: ByColumn[float] | None = None,
    engine: EngineChoice = "auto",
    n_jobs: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    feature_names: Names | None = None,
    one_hot: Mapping[str, Names] | None = None,
    derived: ByColumn[Derivation] | None = None,
    special: ByColumn[Iterable[object]] | None = None,
) -> pd.DataFrame:
    """Marginal effects for any model: on average (ame), at the means (mem) and at `row` (mer).

    A numeric feature's is per unit; a level's is the change from the reference.

    Parameters
    ----------
    model, X
        As in `explain`.
    row : dict or row, optional
        Where to read `mer`. What it leaves out stays at its mean or mode.
    step : dict, optional
        `{feature: half-width}` of the central difference. By default it is tiny for a smooth
        model, and a tenth of the standard deviation for any other.
    features, pos_label, scale, categories, reference, sample_weight, engine, n_jobs
        As in `explain`.
    batch_size, feature_names, one_hot, derived, special
        As in `explain`.

    Returns
    -------
    DataFrame
        With `feature`, `level`, `metric`, `estimate`, `step`, `reference` and `outcome`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [20, 30, 40, 50]})
    >>> marginal_effects(lambda X: X["age"] / 100, X)[["feature", "metric", "estimate", "step"]]
      feature metric  estimate  step
    0     age    ame      0.01   1.0
    1     age    mem      0.01   1.0
    """
    options = Options.checked(
        features=features,
        pos_label=pos_label,
        scale=scale,
        categories=categories,
        reference=reference,
        engine=engine,
        batch_size=batch_size,
        one_hot=one_hot,
        derived=derived,
        special=special,
        min_cell=1,
    )
    return margins_of(
        Request(
            model=model,
            data=X,
            options=options,
            roles=RowRoles(sample_weight=sample_weight),
            feature_names=feature_names,
            n_jobs=n_jobs,
        ),
        row,
        step,
    )


def regions(
    model: Estimator,
    X: Frame,
    feature: Hashable,
    *,
    pos_label: object = None,
    scale: Scale = "response",
    bins: int | Literal["fine"] = 10,
    grid: Grid | ByColumn[ArrayLike | Axis] | None = None,
    trim: float = 0.0,
    categories: ByColumn[Levels] | None = None,
    reference: ByColumn[object] | None = None,
    sample_weight: ArrayLike | None = None,
    engine: EngineChoice = "auto",
    n_jobs: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    feature_names: Names | None = None,
    labels: ByColumn[str] | None = None,
    one_hot: Mapping[str, Names] | None = None,
    derived: ByColumn[Derivation] | None = None,
    special: ByColumn[Iterable[object]] | None = None,
    random_state: int = 0,
    min_cell: int = MIN_CELL,
) -> Regions:
    """Find where a feature's effect differs: splits on the other features, two deep.

    Splits are chosen on one half of the rows, and confirmed and reported on the other.

    Parameters
    ----------
    model, X
        As in `explain`.
    feature : str
        The one whose effect is split.
    random_state : int
        The seed of the two halves.
    pos_label, scale, bins, grid, trim, categories, reference, sample_weight, engine, n_jobs
        As in `explain`.
    batch_size, feature_names, labels, one_hot, derived, special, min_cell
        As in `explain`.

    Returns
    -------
    Regions

    Examples
    --------
    >>> X = pd.DataFrame({"age": [i % 61 + 20 for i in range(1000)], "urban": [0, 1] * 500})
    >>> regions(lambda X: X.age * X.urban / 100, X, "age").table()[["rule", "mua"]].round(1)
            rule  mua
    0   everyone  0.3
    1  urban = 0  0.0
    2  urban = 1  0.6
    """
    options = Options.checked(
        pos_label=pos_label,
        scale=scale,
        bins=bins,
        grid=grid,
        trim=trim,
        categories=categories,
        reference=reference,
        engine=engine,
        batch_size=batch_size,
        labels=labels,
        one_hot=one_hot,
        derived=derived,
        special=special,
        min_cell=min_cell,
    )
    seed = whole_number("random_state", random_state, 0)
    request = Request(
        model=model,
        data=X,
        options=options,
        roles=RowRoles(sample_weight=sample_weight),
        feature_names=feature_names,
        n_jobs=n_jobs,
    )
    return Regions(regions_record(request, feature, seed))
