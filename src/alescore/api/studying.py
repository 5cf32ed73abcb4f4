"""The public function that fits models and measures their effects with intervals."""

import contextlib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from alescore.api.hints import ByColumn, Levels, Names
from alescore.api.results import Study
from alescore.base.arrays import Estimator, Frame
from alescore.base.checking import worker_count
from alescore.base.design import Design, Lonely, Missing, Preset, ReplicateMethod, TargetType
from alescore.base.files import PathLike
from alescore.base.grid import Axis, Grid
from alescore.base.options import (
    DEFAULT_BATCH_SIZE,
    MIN_CELL,
    STUDY_TRIM,
    Comparator,
    Convention,
    Derivation,
    EngineChoice,
    Options,
    Scale,
)
from alescore.estimators.learners.scheduling import Execution
from alescore.estimators.run.study import study_record


def study(
    data: Frame,
    target: Hashable | Names,
    *,
    features: Names | Literal["common"] | None = None,
    exclude: Names = (),
    by: Hashable | Names | None = None,
    focus: Hashable | Names | None = None,
    adjust: Mapping[str, Names] | Names | None = None,
    subgroups: ByColumn[Iterable[float] | None] | Names | None = None,
    exposure: Hashable | None = None,
    follow_up: Hashable | None = None,
    horizon: float | None = None,
    models: Iterable[Preset] | Mapping[str, Preset | Estimator] | Preset | None = None,
    folds: int = 5,
    cluster: Hashable | Names | None = None,
    sample_weight: Hashable | None = None,
    top_fraction: float | None = None,
    max_rows: int | None = None,
    conf_level: float = 0.95,
    random_state: int = 0,
    pos_label: object = None,
    scale: Scale = "response",
    bins: int | Literal["fine"] = 10,
    grid: Grid | ByColumn[ArrayLike | Axis] | None = None,
    trim: float = STUDY_TRIM,
    at: ByColumn[object] | None = None,
    categories: ByColumn[Levels] | None = None,
    reference: ByColumn[object] | None = None,
    convention: Convention = "rows",
    engine: EngineChoice = "auto",
    n_jobs: int | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    comparators: Iterable[Comparator] | Comparator | Literal["all"] = (),
    row: ByColumn[object] | None = None,
    interactions: int | Names = 0,
    sensitivity: bool = False,
    labels: ByColumn[str] | None = None,
    families: Mapping[str, Names] | None = None,
    one_hot: Mapping[str, Names] | None = None,
    derived: ByColumn[Derivation] | None = None,
    special: ByColumn[Iterable[object]] | None = None,
    extra_edges: ByColumn[Iterable[float]] | None = None,
    debias: bool | None = None,
    smooth: bool = True,
    missing: Missing = "predict",
    target_type: TargetType | None = None,
    strata: Hashable | Names | None = None,
    lonely: Lonely = "refuse",
    replicate_weights: Names | None = None,
    replicate_method: ReplicateMethod | None = None,
    replicate_scale: float | Iterable[float] | None = None,
    jackknife_zones: Names | None = None,
    fpc: Hashable | None = None,
    imputation: Hashable | None = None,
    population: object = None,
    time: ByColumn[float] | None = None,
    min_cell: int = MIN_CELL,
    checkpoint: PathLike | None = None,
    progress: bool = False,
) -> Study:
    """Estimate how the outcome differs with each feature, with intervals, in each group.

    The answer leads with the model "debiased", whose intervals cover the true association. The
    learners that it is built from follow it in every table.

    Parameters
    ----------
    data : table
        pandas, Polars or Arrow. It is never changed.
    target : str or list
        The outcome's column: classes or a number. Several columns are plausible values.
    features : list or "common", optional
        The models' inputs; by default every other column. "common": those that every group has.
    exclude : list
        Columns that are not features.
    by : str or list, optional
        The columns of groups, such as years, which are fitted apart and measured on one grid.
    focus : str or list, optional
        The features to report. The others only adjust.
    adjust : dict or list, optional
        `{name: [adjusters]}`: a study of the focus for each set, on the same rows. The last leads.
        A list gives the sets "Crude" and "Adjusted".
    subgroups : dict or list, optional
        `{modifier: None or [cut points]}`: the focus within each of its levels, or bands.
    exposure : str, optional
        The column of each row's time at risk. The target is a count, and is explained as a rate.
    follow_up : str, optional
        The column of each row's time. The target says whether the event ended it.
    horizon : float, optional
        With `follow_up`: the time at which follow-up is cut, and risks are read.
    models : list or dict, optional
        Presets (logistic, logit, linear, poisson, forest, adaboost, boosting, xgboost, lightgbm,
        catboost), or `{name: preset or estimator}`. The default is boosting beside logistic; for a
        number, beside linear; and for a rate, beside poisson.
    folds : int
        The training sets of each learner.
    cluster : str or list, optional
        The column, or the columns together, whose rows are not independent. With `strata`, the
        survey's primary units. By default a repeating ID, copies of rows, or blocks of a time series
        are looked for. An empty list says that the rows are independent.
    sample_weight : str, optional
        The column of weights. They are scaled to mean 1 in each group.
    top_fraction : float, optional
        For a numeric target: explain being in this top share of the group.
    max_rows : int, optional
        Sample each group down to this many rows.
    conf_level : float
        The level of the intervals.
    random_state : int
        The seed of folds, samples, and estimators that have none.
    debias : bool, optional
        Whether to make the debiased estimate. By default it is made wherever it can be. True refuses
        a study that cannot have it, and False leaves it out.
    smooth : bool
        Smooth the debiased curves of numeric features.
    missing : {"predict", "complete"}
        Fill a missing feature with its prediction from the others, or keep only the complete rows.
    target_type : {"class", "number"}, optional
        How to read a target that holds a few different numbers.
    strata : str or list, optional
        The survey's strata. Intervals then come from its design, and not from the folds.
    lonely : {"refuse", "center"}
        For a stratum with one unit: refuse, or measure it from the mean of all units.
    replicate_weights : list or str, optional
        Their columns, or a pattern such as "W_FSTR*".
    replicate_method : {"fay", "brr", "sdr", "jk1", "jk2", "bootstrap"}, optional
        How they were made. PISA's is "fay".
    replicate_scale : float or list, optional
        Any other multiplier of the replicates' squared deviations, or one for each.
    jackknife_zones : pair of str, optional
        The columns of the zone and of its half, such as ("JKZONE", "JKREP") in TIMSS and PIRLS.
    fpc : str, optional
        The column of each stratum's number of units in the population, or of its sampling fraction.
    imputation : str, optional
        The column that numbers the stacked imputations.
    population : "pooled" or a group, optional
        Explain every group's model on the same rows, so that only the relationship can differ.
    time : dict, optional
        `{label: number}`: each group's place on the axis of a trend.
    scale : {"response", "log-odds", "sd"}
        Explain the prediction as it is, a class's log-odds, or a number in standard deviations.
    trim : float
        The share to leave out of each tail.
    pos_label, bins, grid, at, categories, reference, convention, engine
        As in `explain`.
    batch_size, comparators, row, interactions, sensitivity, labels, families
        As in `explain`.
    one_hot, derived, special, extra_edges, min_cell
        As in `explain`.
    n_jobs : int, optional
        Fits at a time, as in joblib. They never change a number.
    checkpoint : path, optional
        A folder of finished fits, from which a call resumes. It holds single rows' predictions.
    progress : bool
        Show a bar and notes on standard error.

    Returns
    -------
    Study

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> data = load_breast_cancer(as_frame=True).frame
    >>> st = study(data, "target", features=["mean radius", "mean texture"])
    >>> found = st.estimates().query("model == 'debiased' and metric == 'mua'")
    >>> found[["feature", "estimate", "std_error"]].round(1)
            feature  estimate  std_error
    2   mean radius      -0.8        0.0
    7  mean texture      -0.3        0.0
    """
    design = Design.checked(
        target=target,
        exclude=exclude,
        by=by,
        focus=focus,
        adjust=adjust,
        subgroups=subgroups,
        exposure=exposure,
        follow_up=follow_up,
        horizon=horizon,
        models=models,
        folds=folds,
        cluster=cluster,
        sample_weight=sample_weight,
        top_fraction=top_fraction,
        max_rows=max_rows,
        conf_level=conf_level,
        random_state=random_state,
        debias=debias,
        smooth=smooth,
        missing=missing,
        target_type=target_type,
        strata=strata,
        lonely=lonely,
        replicate_weights=replicate_weights,
        replicate_method=replicate_method,
        replicate_scale=replicate_scale,
        jackknife_zones=jackknife_zones,
        fpc=fpc,
        imputation=imputation,
        population=population,
        time=time,
    )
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
    execution = Execution(worker_count(n_jobs), None if checkpoint is None else Path(checkpoint))
    if not progress:
        return Study(study_record(data, design, options, execution))

    from alescore.output.progress import TerminalProgress

    with contextlib.closing(TerminalProgress()) as terminal:
        return Study(study_record(data, design, options, replace(execution, progress=terminal)))
