"""Fitted models and a caller's rows, made ready to be asked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from alescore.checks.findings import Finding
from alescore.checks.values import with_codes_off_the_curve
from alescore.core.arrays import Estimator, Frame
from alescore.core.checking import by_name, names
from alescore.core.errors import AlescoreError, warn
from alescore.data.annotations import Annotations
from alescore.effects import partitions
from alescore.effects.inputs import ModelInputs
from alescore.effects.subject import Subject
from alescore.engines.model import Model
from alescore.engines.traits import coded_levels
from alescore.results.provenance import naming_of
from alescore.results.records import Naming
from alescore.spec.options import Options

_COUNTED = (
    "The model was fitted on rows that stand for different numbers of cases, and each row counts "
    "once here. Pass those numbers as `sample_weight`."
)


@dataclass(frozen=True)
class Request:
    model: Estimator  # or several, by name
    data: Frame
    sample_weight: object
    feature_names: object
    n_jobs: object
    options: Options
    by: object = None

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
    names: tuple[str, ...]  # of the models
    subjects: tuple[Subject, ...]
    given: ModelInputs
    scan: partitions.PartitionScan | None
    notes: list[str]
    naming: Naming
    findings: list[Finding]

    @property
    def options(self) -> Options:
        return self.subjects[0].options


def _notes_on(model: Model, *, weighted: bool) -> list[str]:
    cautions = [
        *model.interface.cautions,
        *(([_COUNTED]) if (model.interface.counted and not weighted) else []),
    ]
    for caution in cautions:
        warn(caution)
    return [*cautions, *model.interface.notes]


def fitted_models(request: Request) -> FittedModels:
    """Return the models with their columns and engines, after the audit has mended the options."""
    options = request.options
    several_models = isinstance(request.model, Mapping)
    scan = None
    if options.scale == "sd":
        raise AlescoreError("scale='sd' needs the target's values, which only a study has.")
    raw = by_name("model", request.model) if several_models else {"": request.model}
    if not (models := [Model.of(one, options.pos_label) for one in raw.values()]):
        raise AlescoreError("`model` is an empty dict. Name at least one.")
    annotations = Annotations.of(request.data)
    if partitions.is_partitioned(request.data):
        scan = partitions.scan_partitions(
            models, request.data, request.sample_weight, request.by, options
        )
        given = scan.given
    else:
        given = ModelInputs.of(
            models, request.data, request.sample_weight, request.feature_names, options, request.by
        )
    inputs = names(name for own in given.inputs for name in own)
    options, findings = with_codes_off_the_curve(given.whole, inputs, options, annotations.codes)
    if findings and scan:
        scan = partitions.scan_partitions(
            models, request.data, request.sample_weight, request.by, options
        )
    if findings:
        given = scan.given if scan else replace(given, options=options)
    for finding in findings:
        warn(finding.text)
    tables = [given.table_of(i) for i in range(len(models))]
    options = options.with_levels(
        name for pair in zip(models, tables, strict=True) for name in coded_levels(*pair)
    )
    notes = [
        f"{name}: {note}" if name else note
        for name, model in zip(raw, models, strict=True)
        for note in _notes_on(model, weighted=request.sample_weight is not None)
    ]
    subjects = tuple(
        Subject.of(m, table, options, given.weights, request.n_jobs)
        for m, table in zip(models, tables, strict=True)
    )
    return FittedModels(
        names=tuple(raw) if several_models else (models[0].name,),
        subjects=subjects,
        given=given,
        scan=scan,
        notes=notes,
        naming=naming_of(options, given.columns, annotations.labels),
        findings=findings,
    )
