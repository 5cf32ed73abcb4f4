"""The effects in fitted models: on all the rows or by segment, with or without intervals."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from alescore.ale.curves import Curves
from alescore.ale.step_map import StepMap
from alescore.checks.audit import Audit
from alescore.core.arrays import Floats
from alescore.core.checking import by_name, names
from alescore.core.errors import AlescoreError, listing, warn
from alescore.effects import partitions
from alescore.effects.moments import errors_of
from alescore.effects.pairs import pair_options, surface_of
from alescore.effects.segments import Tallied, tallied, used_by
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, added, apart_effects, curves_of, layouts_of, outcome_of
from alescore.engines.model import Model
from alescore.explanations.laying import Laid, Segment, lay
from alescore.explanations.request import Opened, Request, opened
from alescore.grid.placing import Placement
from alescore.inference.curve import CurveEstimate
from alescore.inference.influence import IDS_OF_A_GROUP, CovarianceRoot, delta_method_estimate
from alescore.measures import comparators
from alescore.measures.comparators import HeldOut
from alescore.measures.extras import check_extras, paired_features, surfaces_among, variants_of
from alescore.measures.margins import margin_table
from alescore.results.provenance import settings_text, versions
from alescore.results.records import Cell, Effect, Record
from alescore.results.summary import sizes_in

_COEFFICIENT_STEP = 1e-4  # of a standard error
_COEFFICIENT_IDS = 1 << 56


def _coefficient_errors(
    subject: Subject, placed: Placement, point: Curves, nearby: Sequence[Sums]
) -> Floats:
    """Return the curve's errors from the model's own coefficients, as coefficients x changes."""
    errors = np.zeros((len(nearby), 2 * placed.axis.size + point.apart.size))
    for row, sums in zip(errors, nearby, strict=True):
        moved = curves_of(placed, subject, sums)
        row[: placed.axis.size] = moved.effect[0] - point.effect[0]
        row[2 * placed.axis.size :] = moved.apart[0] - point.apart[0]
    return np.nan_to_num(errors) / _COEFFICIENT_STEP


def _curves(
    opened: Opened, placed: Placement, found: Tallied, nearby: Sequence[Tallied | None], number: int
) -> dict[tuple[int, int], CurveEstimate]:
    """Return a segment's curves by model and output, for the models that use the feature.

    `nearby` holds, for each model that has a covariance, the sums of its copies with moved coefficients.
    """
    name = placed.axis.feature
    having = {
        (m, output): sums
        for m, subject in enumerate(opened.subjects)
        for output, sums in enumerate(found.sums[m])
        if name in subject.table.names
    }
    points = {key: curves_of(placed, opened.subjects[key[0]], sums) for key, sums in having.items()}
    if name not in found.moments or (layout := placed.layout(opened.given.table)) is None:
        return {key: CurveEstimate.exact(point) for key, point in points.items()}

    n_rows = placed.coverage.n_rows
    step_map = StepMap.of(layout)
    step_sums = [sums.steps[name] for sums in having.values()]
    roots = {}
    for (m, output), rows in zip(
        having, errors_of(step_map, found.moments[name], step_sums, n_rows), strict=True
    ):
        if placed.coverage.apart:
            code_errors = np.nan_to_num(apart_effects(placed, having[m, output])[1])
            rows = block_diag(rows, np.diag(code_errors))
        ids = number * IDS_OF_A_GROUP + np.arange(len(rows))
        if copies := nearby[m]:
            own = [sums[output] for sums in copies.sums]
            more = _coefficient_errors(opened.subjects[m], placed, points[m, output], own)
            # The same coefficients serve every segment, so these errors move together in all.
            ids = np.append(ids, _COEFFICIENT_IDS + m * IDS_OF_A_GROUP + np.arange(len(more)))
            rows = np.vstack([rows, more])
        roots[m, output] = CovarianceRoot(ids, rows)

    df = max(n_rows - step_map.n_cells, 1)
    size = max(float(np.abs(root.rows).max()) for root in roots.values())
    return {
        key: delta_method_estimate(points[key], root, df=df, design_df=math.inf, size=size)
        for key, root in roots.items()
    }


def _effect(placed: Placement, curve: CurveEstimate | None) -> Effect:
    if curve is not None:
        return Effect(placed.axis, curve, placed.coverage)
    absent = Curves.absent(placed.axis.size, len(placed.coverage.apart))
    return Effect(
        placed.axis, CurveEstimate.exact(absent), replace(placed.coverage, flags=("absent",))
    )


def _with_extras(
    cell: Cell, subject: Subject, placements: Sequence[Placement], held_out: HeldOut | None
) -> Cell:
    options = subject.options
    if not options.has_extras:
        return cell
    layouts = layouts_of(subject, placements)
    dependence = comparators.partial_dependence(subject, layouts, options.comparators)
    return replace(
        cell,
        effects=tuple(replace(e, dependence=dependence.get(e.axis.feature)) for e in cell.effects),
        measures=comparators.measure(
            subject, layouts, options.comparators, options.row, held_out, cell.outcome
        ),
        surfaces=surfaces_among(subject, paired_features(options, cell.inputs, sizes_in(cell))),
        variants=tuple(variants_of(subject, placements)),
    )


def cell_of(
    name: str, subject: Subject, sums: Sums, effects: Iterable[Effect], n_rows: int
) -> Cell:
    outcome = outcome_of(subject, sums)
    return Cell(
        model=name,
        outcome=outcome,
        convention=subject.options.convention,
        engine=subject.engine.name,
        engine_reason=subject.engine_reason,
        material=outcome.material(sums.high - sums.low),
        effects=tuple(effects),
        n_rows=n_rows,
        inputs=subject.table.names,
        role="fixed",
        tested=False,
    )


def _cells(
    opened: Opened,
    segments: Sequence[Segment],
    totals: Sequence[Tallied],
    nearby: Sequence[Sequence[Tallied] | None],
    held: Callable[[Subject], HeldOut | None],
) -> Iterator[Cell]:
    # A function is known by all that it returned, not by what it gave in one segment.
    overall = [
        added([replace(s, steps={}, apart={}) for s in own] for own in model)
        for model in zip(*(t.sums for t in totals), strict=True)
    ]
    for number, (segment, found) in enumerate(zip(segments, totals, strict=True)):
        copies = [by_segment[number] if by_segment else None for by_segment in nearby]
        curves = [_curves(opened, placed, found, copies, number) for placed in segment.placements]
        n_rows = opened.survey.size(segment.rows) if opened.survey else len(segment.rows)
        for m, (name, subject) in enumerate(zip(opened.names, opened.subjects, strict=True)):
            for output, sums in enumerate(overall[m]):
                about = subject.about(output).on(segment.rows)
                effects = map(_effect, segment.placements, (own.get((m, output)) for own in curves))
                cell = replace(
                    cell_of(name, about, sums, effects, n_rows),
                    group=segment.group,
                    tested=copies[m] is not None,
                    simultaneous=copies[m] is not None,
                )
                yield _with_extras(cell, about, used_by(subject, segment.placements), held(about))


def record_of(
    opened: Opened, laid: Laid, cells: Sequence[Cell], more: Mapping[str, object]
) -> Record:
    options = opened.options
    given = opened.given
    survey = opened.survey
    classes = names(label for cell in cells for label in cell.outcome.classes)
    settings = options.as_settings() | {
        "pos_label": classes[0] if len(classes) == 1 else options.pos_label,
        "weighted": given.weights is not None,
    }
    return Record(
        kind="explanation",
        cells=tuple(cells),
        grid=laid.grid,
        settings=settings_text({**settings, **more, **(survey.settings if survey else {})}),
        versions=versions(),
        data_hash=survey.digest if survey else given.table.digest(given.weights),
        naming=opened.naming,
        by=given.keys.names,
        notes=(*opened.notes, *laid.notes, *(survey.notes if survey else ())),
        problems=tuple(laid.skipped),
        audit=Audit((), tuple(laid.findings), ()),
    )


def _sums(
    opened: Opened, subjects: Sequence[Subject], segments: Sequence[Segment], *, errors: bool
) -> tuple[list[Segment], list[Tallied]]:
    """Return the segments, with exact counts if the table is partitioned, and the sums over each."""
    if not opened.survey:
        return list(segments), [
            tallied(subjects, s.placements, s.rows, errors=errors) for s in segments
        ]
    asked = [(segment.rows, segment.placements) for segment in segments]
    found = partitions.sum_partitions(opened.survey, subjects, asked, errors=errors)
    counted = [s._replace(placements=exact) for s, (_, exact) in zip(segments, found, strict=True)]
    return counted, [total for total, _ in found]


def _explained(
    request: Request, holdout: object, conf_level: float | None, time: Mapping[str, float]
) -> tuple[Record, Opened]:
    if request.options.has_extras:
        request.in_memory("Comparators, interactions and sensitivity")
    if conf_level is not None and request.options.convention == "paper":
        raise AlescoreError("`conf_level` cannot go with convention='paper'. Leave one out.")
    if holdout is not None and request.by is not None:
        raise AlescoreError(
            "`holdout` cannot go with `by`. Explain each segment apart, with its own held-out rows."
        )
    ready = opened(request)
    errors = conf_level is not None
    check_extras(ready.options, ready.given.table)
    laid = lay(ready, time)
    segments, totals = _sums(ready, ready.subjects, laid.segments, errors=errors)
    nearby: list[list[Tallied] | None] = [None] * len(ready.subjects)
    for m, subject in enumerate(ready.subjects):
        model = subject.model
        if errors and model.interface.nearby:
            copies = [
                subject.with_nearby_model(Model.of(moved, model.pos_label))
                for moved in model.interface.nearby(_COEFFICIENT_STEP)
            ]
            if copies:
                own = [s._replace(placements=used_by(subject, s.placements)) for s in laid.segments]
                nearby[m] = _sums(ready, copies, own, errors=False)[1]
    held = partial(HeldOut.of, holdout=holdout, feature_names=request.feature_names)
    cells = [
        replace(cell, conf_level=conf_level or cell.conf_level)
        for cell in _cells(ready, segments, totals, nearby, held)
    ]
    if len({cell.outcome.scale for cell in cells}) > 1:
        raise AlescoreError(
            "The models' outputs are on different scales. Explain each apart, and use `compare`."
        )
    if len(cells) == len(segments) * len(ready.subjects):
        cells = _with_one_outcome(cells)
    return record_of(
        ready, laid, cells, {"conf_level": conf_level, "time": time, "by": ready.given.keys.names}
    ), ready


def _with_one_outcome(cells: Sequence[Cell]) -> list[Cell]:
    """A function does not know its class's name, and a booster knows it only by number."""
    named = list(dict.fromkeys(cell.outcome for cell in cells if cell.outcome.classes))
    if len({outcome.classes for outcome in named} - {("1",)}) > 1:
        raise AlescoreError(
            f"The models explain different classes: {listing(o.text for o in named)}. "
            "Name one in `pos_label`."
        )
    outcome = min(named, key=lambda outcome: outcome.classes == ("1",), default=cells[0].outcome)
    return [replace(cell, outcome=outcome) for cell in cells]


def explanation(
    request: Request, holdout: object, conf_level: float | None, time: Mapping[str, float]
) -> Record:
    return _explained(request, holdout, conf_level, time)[0]


def pair_record(request: Request, a: Hashable, b: Hashable) -> Record:
    if len(pair := names([a, b])) < 2:
        raise AlescoreError(f"An interaction needs two different features; got {a!r} twice.")
    options = replace(request.options, features=pair, engine="generic")
    record, ready = _explained(
        replace(request.alone("Interactions"), options=options), None, None, {}
    )
    (subject,) = ready.subjects
    cells = tuple(
        replace(
            cell,
            surfaces=(surface_of(subject.about(i), pair[0], pair[1], pair_options(subject, pair)),),
        )
        for i, cell in enumerate(record.cells)
    )
    return replace(record, kind="interaction", cells=cells)


def margins_of(request: Request, row: object, step: object) -> pd.DataFrame:
    ready = opened(request.alone("Marginal effects"))
    steps = by_name("step", step)
    for finding in (f for f in ready.given.features.findings if f.check == "linked"):
        warn(finding.text)  # a plain table has no flags
    (subject,) = ready.subjects
    outputs = range(len(subject.responses()) if request.options.pos_label == "all" else 1)
    return pd.concat(
        [margin_table(subject.about(k), ready.given, row, steps) for k in outputs],
        ignore_index=True,
    )
