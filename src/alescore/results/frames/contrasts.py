"""The tables of named values: predictions, contrasts, and contrasts within subgroups."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from alescore.base.checking import several
from alescore.base.errors import AlescoreError, unknown
from alescore.base.text import as_number, as_text
from alescore.inference import testing
from alescore.inference.estimate import combined, jointly
from alescore.results.estimands.contrasts import (
    Endpoints,
    check_levels,
    checked_value,
    e_value,
    level_reading,
)
from alescore.results.estimands.scales import Measure
from alescore.results.estimands.summary import Summary, summaries
from alescore.results.frames.across import READINGS, reading_row
from alescore.results.frames.registry import (
    registered,
)
from alescore.results.frames.rows import INTERVAL, Row, effect_keys, table
from alescore.results.records import Record


@registered("predictions", "Risks or means", uses=("features", "values"))
def predictions(
    record: Record, features: Sequence[str] = (), values: object = None
) -> pd.DataFrame:
    """Return the risk, or the mean, at each value; by default at each edge or level."""
    check_levels(record)
    rows = []
    for feature in features or record.features:
        if feature not in record.features:
            raise unknown("feature", feature, record.features)
        chosen = [checked_value(record, feature, value) for value in several(values)]
        for summary in summaries(record):
            axis = summary.axis
            if axis.feature != feature:
                continue
            for texts in chosen or [(as_text(point),) for point in (*axis.edges, *axis.levels)]:
                interval, reading = level_reading(summary, texts)
                place = (
                    {"value": as_number(texts[0])}
                    if axis.numeric
                    else {"level": " or ".join(texts)}
                )
                row = effect_keys(summary) | place | interval._asdict()
                rows.append(row | {"flags": reading.flags, "overlap": reading.overlap})
    return table(record, rows, f"group model feature value level {INTERVAL} flags overlap")


def _contrast_row(summary: Summary, contrast: Endpoints) -> Row:
    reading = contrast.reading(summary)
    row = reading_row(summary, reading, contrast.metric, contrast.text)
    row["start"], row["end"] = contrast.ends
    if contrast.measure != "difference" and summary.cell.outcome.scale in ("probability", "rate"):
        # An E-value is one of a risk ratio, which the same two levels give for an odds ratio too.
        risk = (
            replace(contrast, measure="ratio")
            .reading(summary)
            .estimate.interval(summary.cell.conf_level)
        )
        nearer_end = float(np.clip(1, risk.conf_low, risk.conf_high))
        row |= {"e_value": e_value(risk.estimate), "e_value_interval": e_value(nearer_end)}
    return row


def contrast_estimates(record: Record, contrasts: Sequence[Endpoints]) -> pd.DataFrame:
    """Return each contrast in each cell."""
    rows = (
        _contrast_row(summary, contrast)
        for contrast in contrasts
        for summary in summaries(record)
        if summary.axis.feature == contrast.feature
    )
    has_ratio = any(contrast.measure != "difference" for contrast in contrasts)
    return table(record, rows, f"{READINGS} {'e_value e_value_interval' * has_ratio} start end")


def _joint_interaction(subgroups: Sequence[Summary], measure: Measure) -> float:
    """Return one p-value that all the contrasts between a feature's levels are alike in the subgroups."""
    axis = subgroups[0].axis
    by_level = []
    for level in () if axis.numeric else np.delete(axis.levels, axis.reference).tolist():
        contrast = Endpoints(axis.feature, (axis.levels[axis.reference],), (level,), measure)
        estimates = [contrast.reading(one).estimate for one in subgroups if one.comparable]
        known = [one for one in estimates if np.isfinite(one.value) and one.variance > 0]
        by_level += [combined([known[0], other], np.array([-1.0, 1.0])) for other in known[1:]]
    return testing.p_all_zero(jointly(by_level), len(by_level)) if by_level else np.nan


def contrast_subgroups(record: Record, contrasts: Sequence[Endpoints]) -> pd.DataFrame:
    """Return each contrast in each subgroup, with the test that a modifier's subgroups are alike."""
    if not record.subgroups:
        raise AlescoreError(
            "This result has no subgroups. Run a study with `focus` and `subgroups`."
        )
    by_modifier: dict[Hashable, list[Summary]] = {}
    for summary in summaries(replace(record, cells=record.subgroups)):
        cell = summary.cell
        key = cell.group, cell.model, cell.outcome, summary.axis.feature, cell.subgroup[0]
        by_modifier.setdefault(key, []).append(summary)

    rows = []
    for contrast, levels in product(contrasts, by_modifier.values()):
        if levels[0].axis.feature != contrast.feature:
            continue
        readings = [contrast.reading(summary) for summary in levels]
        comparable = [
            reading.estimate
            for summary, reading in zip(levels, readings, strict=True)
            if summary.comparable and np.isfinite(reading.estimate.value)
        ]
        p_interaction = testing.homogeneity(comparable).p_value if comparable else np.nan
        p_joint = _joint_interaction(levels, contrast.measure)
        for summary, reading in zip(levels, readings, strict=True):
            cell = summary.cell
            modifier, level = cell.subgroup
            counts = {
                "n_rows": cell.n_rows,
                "person_time": cell.person_time or np.nan,
                "n_events": np.nan if cell.n_events is None else cell.n_events,
            }
            row = reading_row(summary, reading, contrast.metric, contrast.text) | counts
            rows.append(
                row
                | {
                    "start": contrast.ends[0],
                    "end": contrast.ends[1],
                    "modifier": modifier,
                    "level": level,
                    "p_interaction": p_interaction,
                    "p_joint": p_joint,
                }
            )
    columns = (
        "group model feature modifier level n_rows n_events "
        f"metric {INTERVAL} p_value p_interaction at flags p_joint overlap start end person_time"
    )
    return table(record, rows, columns)
