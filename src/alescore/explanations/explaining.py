"""The effects in fitted models: on all the rows or by segment, with or without intervals."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from alescore.ale.curves import Curves
from alescore.ale.ledger import Ledger
from alescore.core.checking import by_name, names
from alescore.core.errors import AlescoreError, listing, warn
from alescore.effects import partitions
from alescore.effects.moments import errors_of
from alescore.effects.pairs import pair_options, surface_of
from alescore.effects.segments import Tallied, tallied, used_by
from alescore.effects.subject import Subject
from alescore.effects.sums import Sums, added, apart_effects, curves_of, layouts_of, outcome_of
from alescore.explanations.laying import Laid, Segment, lay
from alescore.explanations.request import Opened, Request, opened
from alescore.grid.placing import Placement
from alescore.inference.curve import CurveEstimate
from alescore.inference.influence import Errors, curve_with
from alescore.measures import comparators
from alescore.measures.comparators import HeldOut
from alescore.measures.extras import check_extras, paired_features, surfaces_among, variants_of
from alescore.measures.margins import margin_table
from alescore.results.provenance import settings_text, versions
from alescore.results.records import Cell, Effect, Record
from alescore.results.summary import sizes_in

_SEGMENT_IDS = 1 << 32  # segments share no rows, so their replicates share no IDs


def _curves(
    opened: Opened, placed: Placement, found: Tallied, number: int
) -> dict[tuple[int, int], CurveEstimate]:
    """By model and output, for the models that use the feature."""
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
    n_rows, ledger = placed.coverage.n_rows, Ledger.of(layout)
    roots = errors_of(
        ledger, found.moments[name], [sums.steps[name] for sums in having.values()], n_rows
    )
    if placed.coverage.apart:
        roots = [
            block_diag(root, np.diag(np.nan_to_num(apart_effects(placed, sums)[1])))
            for root, sums in zip(roots, having.values(), strict=True)
        ]
    ids, df = number * _SEGMENT_IDS + np.arange(len(roots[0])), max(n_rows - len(ledger.touches), 1)
    scale = max(float(np.abs(root).max()) for root in roots)
    return {
        key: curve_with(point, Errors(ids, root), df, math.inf, scale)
        for (key, point), root in zip(points.items(), roots, strict=True)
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
        name,
        outcome,
        subject.options.convention,
        subject.engine.name,
        subject.engine_reason,
        outcome.material(sums.high - sums.low),
        tuple(effects),
        n_rows,
        inputs=subject.table.names,
        role="fixed",
    )


def _cells(
    opened: Opened,
    segments: Sequence[Segment],
    totals: Sequence[Tallied],
    held: Callable[[Subject], HeldOut | None],
) -> Iterator[Cell]:
    # A function is known by all that it returned, not by what it gave in one segment.
    overall = [
        added([replace(s, steps={}, apart={}) for s in own] for own in model)
        for model in zip(*(t.sums for t in totals), strict=True)
    ]
    for number, (segment, found) in enumerate(zip(segments, totals, strict=True)):
        curves = [_curves(opened, placed, found, number) for placed in segment.placements]
        n_rows = opened.survey.size(segment.rows) if opened.survey else len(segment.rows)
        for m, (name, subject) in enumerate(zip(opened.names, opened.subjects, strict=True)):
            for output, sums in enumerate(overall[m]):
                about = subject.about(output).on(segment.rows)
                effects = map(_effect, segment.placements, (own.get((m, output)) for own in curves))
                cell = replace(cell_of(name, about, sums, effects, n_rows), group=segment.group)
                yield _with_extras(cell, about, used_by(subject, segment.placements), held(about))


def record_of(
    opened: Opened, laid: Laid, cells: Sequence[Cell], more: Mapping[str, object]
) -> Record:
    options, given, survey = opened.options, opened.given, opened.survey
    classes = names(label for cell in cells for label in cell.outcome.classes)
    settings = options.as_settings() | {
        "pos_label": classes[0] if len(classes) == 1 else options.pos_label,
        "weighted": given.weights is not None,
    }
    return Record(
        "explanation",
        tuple(cells),
        laid.grid,
        settings_text({**settings, **more, **(survey.settings if survey else {})}),
        versions(),
        survey.digest if survey else given.table.digest(given.weights),
        opened.naming,
        given.keys.names,
        notes=(*opened.notes, *laid.notes, *(survey.notes if survey else ())),
        problems=tuple(laid.skipped),
    )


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
    ready, errors = opened(request), conf_level is not None
    check_extras(ready.options, ready.given.table)
    laid = lay(ready, time)
    segments = laid.segments
    if ready.survey:
        found = partitions.sum_partitions(
            ready.survey, ready.subjects, [(s.rows, s.placements) for s in segments], errors=errors
        )
        totals = [total for total, _ in found]
        segments = [
            s._replace(placements=exact) for s, (_, exact) in zip(segments, found, strict=True)
        ]
    else:
        totals = [tallied(ready.subjects, s.placements, s.rows, errors=errors) for s in segments]
    held = partial(HeldOut.of, holdout=holdout, feature_names=request.feature_names)
    cells = [
        replace(cell, conf_level=conf_level or cell.conf_level)
        for cell in _cells(ready, segments, totals, held)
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
    ready, steps = opened(request.alone("Marginal effects")), by_name("step", step)
    for finding in (f for f in ready.given.features.findings if f.check == "linked"):
        warn(finding.text)  # a plain table has no flags
    (subject,) = ready.subjects
    outputs = range(len(subject.responses()) if request.options.pos_label == "all" else 1)
    return pd.concat(
        [margin_table(subject.about(k), ready.given, row, steps) for k in outputs],
        ignore_index=True,
    )
