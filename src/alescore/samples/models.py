"""Fitted models and a caller's rows, made ready to be asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from alescore.base.arrays import Estimator, Frame, Ints
from alescore.base.checking import by_name, names
from alescore.base.errors import AlescoreError, warn
from alescore.base.options import Options
from alescore.data.annotations import Annotations
from alescore.data.checks.findings import Finding
from alescore.data.checks.values import with_codes_off_the_curve
from alescore.effects import partitions
from alescore.effects.inputs import ModelInputs, RowRoles
from alescore.effects.moments import CLUSTER_SLOTS
from alescore.effects.subject import Subject
from alescore.engines.levels import as_fitted, level_orders
from alescore.engines.model import Model
from alescore.engines.traits import coded_levels
from alescore.results.provenance import naming_of
from alescore.results.records import Naming

_COUNTED = (
    "The model was fitted on rows that stand for different numbers of cases, and each row counts "
    "once here. Pass those numbers as `sample_weight`."
)


@dataclass(frozen=True)
class Request:
    """The arguments of a public function for fitted models."""

    model: Estimator  # or several, by name
    data: Frame
    options: Options
    roles: RowRoles
    feature_names: object = None
    n_jobs: object = None
    monotone: Mapping[str, str] = field(default_factory=dict)
    tolerance: float = 0.0  # of a move against those directions
    target: str | None = None  # the name of what the models predict
    observed: pd.Series | None = None  # its values

    def in_memory(self, what: str) -> "Request":
        if partitions.is_partitioned(self.data):
            raise AlescoreError(
                f"{what} need the rows in memory, not in a Dask table. Pass a sample."
            )
        return self

    def of_one_model(self, what: str) -> "Request":
        if isinstance(self.model, Mapping):
            raise AlescoreError(f"{what} take one model, not a dict of them.")
        return self.in_memory(what)


@dataclass(frozen=True)
class FittedModels:
    """The caller's models, each with its columns and its engine.

    Attributes
    ----------
    scan : PartitionScan, optional
        The first pass over a Dask table. `given` then holds its sample.
    folds : pairs
        For the result of `cross_validate`, each fold's model with its held-out rows.
    """

    names: tuple[str, ...]  # of the models
    subjects: tuple[Subject, ...]
    given: ModelInputs
    scan: partitions.PartitionScan | None
    notes: list[str]
    naming: Naming
    findings: list[Finding]
    folds: tuple[tuple[Subject, Ints], ...] = ()

    @property
    def options(self) -> Options:
        return self.subjects[0].options


def _notes_on(model: Model, *, weighted: bool) -> list[str]:
    cautions = [
        *model.interface.cautions,
        *([_COUNTED] if model.interface.counted and not weighted else []),
    ]
    for caution in cautions:
        warn(caution)
    return [*cautions, *model.interface.notes]


def _cross_validated(model: Estimator) -> tuple[list[Estimator], list[Ints]] | None:
    """Return the models and held-out rows of `cross_validate`'s result, or None for anything else."""
    if not (isinstance(model, Mapping) and "fit_time" in model):
        return None
    if "estimator" not in model or "indices" not in model:
        raise AlescoreError(
            "These folds lack their models or their indices. Call `cross_validate` with "
            "return_estimator=True and return_indices=True."
        )
    held_out = [np.asarray(rows) for rows in model["indices"]["test"]]
    positions = [np.flatnonzero(rows) if rows.dtype == bool else rows for rows in held_out]
    return list(model["estimator"]), positions


def _read_rows(
    request: Request, models: Sequence[Model], options: Options, held_out: Sequence[Ints]
) -> tuple[ModelInputs, partitions.PartitionScan | None]:
    """Return the rows as the models take them, and for a partitioned table its scan."""
    if partitions.is_partitioned(request.data):
        scan = partitions.scan_partitions(models, request.data, request.roles, options)
        return scan.given, scan
    rows = np.unique(np.concatenate(held_out)) if held_out else None
    given = ModelInputs.of(
        models,
        request.data,
        request.roles,
        feature_names=request.feature_names,
        options=options,
        rows=rows,
    )
    if given.cluster is None and rows is not None and len(rows) < sum(map(len, held_out)):
        # Repeated folds hold a row out several times, and it is still one row.
        given = replace(given, cluster=np.arange(given.whole.n_rows) % CLUSTER_SLOTS)
    return given, None


def fitted_models(request: Request) -> FittedModels:
    """Return the models with their columns and engines, after the audit has mended the options."""
    options = request.options
    if options.scale == "sd":
        raise AlescoreError("scale='sd' needs the target's values, which only a study has.")
    held_out: list[Ints] = []
    if folds := _cross_validated(request.model):
        request.in_memory("The folds of `cross_validate`")
        if options.has_extras:
            raise AlescoreError(
                "The result of `cross_validate` cannot go with `comparators`, `row`, `interactions` or "
                "`sensitivity`. Explain one fold's model for those."
            )
        raw = {f"fold {number}": model for number, model in enumerate(folds[0])}
        held_out = folds[1]
    else:
        raw = (
            by_name("model", request.model)
            if isinstance(request.model, Mapping)
            else {"": request.model}
        )
    if not raw:
        raise AlescoreError("`model` is an empty dict. Name at least one.")
    models = [Model.of(one, options.pos_label) for one in raw.values()]
    rate = request.roles.exposure is not None
    if rate:
        models = [model.per_unit_of_exposure() for model in models]

    annotations = Annotations.of(request.data)
    given, scan = _read_rows(request, models, options, held_out)
    inputs = names(name for own in given.inputs for name in own)
    options, findings = with_codes_off_the_curve(given.whole, inputs, options, annotations.codes)
    if findings:
        given, scan = (
            _read_rows(request, models, options, held_out)
            if scan
            else (replace(given, options=options), None)
        )
    for finding in findings:
        warn(finding.text)

    tables = [given.table_of(i) for i in range(len(models))]
    models = [as_fitted(model, table.inputs) for model, table in zip(models, tables, strict=True)]
    notes = []
    for name, model, table in zip(raw, models, tables, strict=True):
        options = replace(options, categories=level_orders(model) | dict(options.categories))
        options = options.with_levels(coded_levels(model, table))
        said = _notes_on(model, weighted=given.weights is not None)
        notes += [f"{name}: {note}" if name else note for note in said]
    subjects = [
        replace(Subject.of(model, table, options, given.weights, request.n_jobs), rate=rate)
        for model, table in zip(models, tables, strict=True)
    ]
    kept = np.arange(given.whole.n_rows) if given.kept is None else given.kept
    model_names = tuple(raw) if isinstance(request.model, Mapping) else (models[0].name,)
    if held_out:
        model_names = (f"{models[0].name} (cross-validated)",)
    return FittedModels(
        names=model_names,
        subjects=tuple(subjects[:1] if held_out else subjects),
        given=given,
        scan=scan,
        notes=notes,
        naming=naming_of(options, given.columns, annotations.labels),
        findings=findings,
        folds=tuple(
            (one, np.flatnonzero(np.isin(kept, rows)))
            for one, rows in zip(subjects, held_out, strict=False)
        ),
    )
