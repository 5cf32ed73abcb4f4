"""One feature in focus: its table, its dose-response curve, and its contrasts within subgroups."""

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from alescore.base.checking import names
from alescore.base.errors import AlescoreError, unknown
from alescore.base.text import as_number, as_text
from alescore.results.estimands.contrasts import (
    Endpoints,
    check_levels,
    check_measure,
    level_reading,
    places_of,
    usual_contrasts,
    usual_reference,
)
from alescore.results.estimands.scales import Measure
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.frames.across import reading_row
from alescore.results.frames.contrasts import contrast_estimates, contrast_subgroups
from alescore.results.frames.registry import registered
from alescore.results.frames.rows import INTERVAL, Row, table
from alescore.results.records import Record

_LEAST_DOSE_STEPS = 10  # a wider bin of a smooth curve is read at points inside it too
_USES = ("features", "measure", "contrasts")
_COLUMNS = (
    f"group model feature start end is_reference n_rows n_events person_time metric {INTERVAL} p_value "
    "mean mean_low mean_high p_flat p_trend p_nonlinear overlap flags"
)


def focused_features(
    record: Record, features: Sequence[str], contrasts: Sequence[Endpoints]
) -> list[str]:
    """Return the features of the contrasts, or else those that are chosen or in focus."""
    focus = names(contrast.feature for contrast in contrasts) or features or record.facts.focus
    if not focus and len(record.features) > 1:
        raise AlescoreError("Name the feature in `features`, or run the study with a `focus`.")
    for name in focus:
        if name not in record.features:
            raise unknown("feature", name, record.features)
    return list(focus or record.features)


def measure_of(record: Record, measure: str | None, contrasts: Sequence[Endpoints]) -> Measure:
    """Return the contrasts' scale. A count leads with ratios, which no offset changes."""
    if contrasts:
        return contrasts[0].measure
    return check_measure(
        record, measure or ("ratio" if record.outcomes[0].counts else "difference")
    )


def _nested(record: Record, feature: str) -> list[list[Summary]]:
    """Return, for each group, model and outcome, a feature's effect under each set of adjusters."""
    nested: dict[Hashable, list[Summary]] = {}
    for summary in summaries(record):
        if summary.axis.feature == feature:
            cell = summary.cell
            nested.setdefault((cell.group, cell.model, cell.outcome), []).append(summary)
    return list(nested.values())


def _rows(summary: Summary, contrasts: Sequence[Endpoints]) -> Iterator[Row]:
    """Yield each contrast, with the counts and the risk or mean at its end, and the curve's tests."""
    coverage = summary.effect.coverage
    tests = summary.tests_on(contrasts[0].measure)._asdict() if contrasts else {}
    for contrast in contrasts:
        row = (
            reading_row(summary, contrast.reading(summary), contrast.metric, contrast.text) | tests
        )
        row["start"], row["end"] = contrast.ends
        row["is_reference"] = contrast.start == contrast.end
        row["mean"], _, row["mean_low"], row["mean_high"] = level_reading(summary, contrast.end)[0]
        if not summary.axis.numeric:
            places = [int(place) for place in places_of(summary, contrast.end)]
            row["n_rows"] = coverage.support[places].sum()
            row["n_events"] = np.take(coverage.events, places).sum() if coverage.events else np.nan
            if coverage.person_time:
                row["person_time"] = np.take(coverage.person_time, places).sum()
        yield row


def _with_references(contrasts: Sequence[Endpoints], *, numeric: bool) -> list[Endpoints]:
    """Return the contrasts, with that of each start against itself before them, or for a number in order."""
    ordered = []
    for start, from_start in groupby(contrasts, key=lambda contrast: contrast.start):
        block = list(from_start)
        block.insert(0, Endpoints(block[0].feature, start, start, block[0].measure))
        ordered += (
            sorted(block, key=lambda contrast: as_number(contrast.end[0])) if numeric else block
        )
    return ordered


@registered("focus", "The feature in focus", uses=_USES)
def focus(
    record: Record, features: Sequence[str], measure: str | None, contrasts: Sequence[Endpoints]
) -> pd.DataFrame:
    """Return a row for each level, or each usual value, under each set of adjusters."""
    scale = measure_of(record, measure, contrasts)
    rows = []
    for feature in focused_features(record, features, contrasts):
        named = [contrast for contrast in contrasts if contrast.feature == feature]
        for nested in _nested(record, feature):
            chosen = named or usual_contrasts(record, nested[-1], scale)
            chosen = _with_references(chosen, numeric=nested[-1].axis.numeric)
            rows += [row for summary in nested for row in _rows(summary, chosen)]
    return table(record, rows, _COLUMNS)


def _dose_values(summary: Summary, start: Sequence[str]) -> list[str]:
    axis = summary.axis
    if not axis.numeric:
        return [
            level
            for level, n in zip(axis.levels, summary.effect.coverage.support, strict=True)
            if n
        ]
    values = {*axis.edges, as_number(start[0])}
    widest = np.ptp(axis.edges) / _LEAST_DOSE_STEPS
    for low, high in pairwise(axis.edges) if summary.curve.point.nodes else ():
        values.update(np.linspace(low, high, 1 + math.ceil((high - low) / widest))[1:-1].tolist())
    return [as_text(value) for value in sorted(values)]


@registered("dose", "The dose-response curve", uses=_USES)
def dose(
    record: Record, features: Sequence[str], measure: str | None, contrasts: Sequence[Endpoints]
) -> pd.DataFrame:
    """Return the rows of `focus` at every level, or at many values, with the last set of adjusters."""
    check_levels(record)
    scale = measure_of(record, measure, contrasts)
    rows: list[Row] = []
    for feature in focused_features(record, features, contrasts):
        for *_, summary in _nested(record, feature):
            if summary.place is not None:
                start = contrasts[0].start if contrasts else (usual_reference(record, summary),)
                values = _dose_values(summary, start)
                rows += _rows(
                    summary, [Endpoints(feature, start, (value,), scale) for value in values]
                )
    return table(record, rows, _COLUMNS)


def forest_contrasts(
    record: Record, features: Sequence[str], measure: str | None, contrasts: Sequence[Endpoints]
) -> list[Endpoints]:
    """Return the named contrasts; or against the reference each level, or the farthest usual value."""
    if contrasts:
        return list(contrasts)
    chosen = []
    for feature in focused_features(record, features, contrasts):
        curves = [nested[-1] for nested in _nested(record, feature) if nested[-1].place is not None]
        for summary in curves[:1]:
            usual = usual_contrasts(
                record, summary, measure_of(record, measure, ()), to_the_ends=False
            )
            if summary.axis.numeric:
                usual.sort(key=lambda one: abs(as_number(one.end[0]) - as_number(one.start[0])))
                usual = usual[-1:]
            chosen += usual
    return chosen


@registered("subgroups", "The contrasts within subgroups", uses=_USES)
def subgroups(
    record: Record, features: Sequence[str], measure: str | None, contrasts: Sequence[Endpoints]
) -> pd.DataFrame:
    return contrast_subgroups(record, forest_contrasts(record, features, measure, contrasts))


@registered("forest", "The contrasts in all the rows, and within subgroups", uses=_USES)
def forest(
    record: Record, features: Sequence[str], measure: str | None, contrasts: Sequence[Endpoints]
) -> pd.DataFrame:
    """Return, for each contrast, a row for all the rows and then those of `subgroups`."""
    record = record.fully_adjusted
    cells = {(cell.group, cell.model, cell.outcome): cell for cell in record.cells}
    rows = []
    for contrast in forest_contrasts(record, features, measure, contrasts):
        for row in contrast_estimates(record, [contrast]).to_dict("records"):
            cell = cells[row["group"], row["model"], row["outcome"]]
            counts = {
                "n_rows": cell.n_rows,
                "n_events": np.nan if cell.n_events is None else cell.n_events,
            }
            rows.append(
                row
                | counts
                | {"person_time": cell.person_time or np.nan, "modifier": "", "level": "All"}
            )
        if record.subgroups:
            rows += contrast_subgroups(record, [contrast]).to_dict("records")
    columns = (
        f"group model feature modifier level n_rows n_events person_time metric {INTERVAL} p_value"
    )
    return table(record, rows, f"{columns} p_interaction p_joint start end at overlap flags")
