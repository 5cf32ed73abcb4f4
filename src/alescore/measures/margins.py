"""Marginal effects: the slope of the prediction, or its change from the reference level."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from alescore.ale.steps import Layout, level_of
from alescore.ale.tally import Tally
from alescore.base.arrays import Floats, Frame, Ints
from alescore.base.checking import by_name
from alescore.base.errors import AlescoreError, warn
from alescore.base.text import as_number, as_text, find
from alescore.data.table import Table
from alescore.effects.inputs import ModelInputs
from alescore.effects.subject import Subject
from alescore.effects.sums import outcome_of, sum_effects
from alescore.engines.base import Replacement
from alescore.engines.traits import coded_levels, is_smooth, read_as_levels
from alescore.grid.placing import place_feature, similarity_in, tally_of
from alescore.grid.ruler import obstacle

_TINY_STEP = 1e-5  # both in standard deviations
_FINITE_STEP = 0.1


class Slope(NamedTuple):
    """A central difference over `step` to each side, kept inside the observed range."""

    feature: str
    step: float
    low: float
    high: float


class Margin(NamedTuple):
    feature: str
    level: str | None
    estimate: float
    step: float


def slope_of(name: str, rows: Tally, smooth: bool, step: float | None = None) -> Slope:
    if step is None:
        step = rows.deviation() * (_TINY_STEP if smooth else _FINITE_STEP)
        if not smooth and rows.whole():
            step = max(1.0, float(round(step)))
    return Slope(name, step, rows.values[0], rows.values[-1])


def _slope_sums(subject: Subject, slope: Slope, rows: Ints) -> tuple[Floats, Floats]:
    own = subject.table.values(slope.feature, rows)
    below = np.maximum(own - slope.step, np.where(own < slope.low, -np.inf, slope.low))
    above = np.minimum(own + slope.step, np.where(own > slope.high, np.inf, slope.high))
    present = ~np.isnan(own)
    picks = np.where(present, np.arange(2 * len(rows)).reshape(2, -1), -1)
    column = subject.table.position(slope.feature)
    (moved,) = subject.ask(rows, [Replacement(column, np.concatenate([below, above]), picks)]).moved
    return np.where(present, (moved[1] - moved[0]) / (above - below), 0.0)[None], present.astype(
        float
    )


def at_every_point(subject: Subject, layout: Layout, rows: Ints) -> Floats:
    """Return predictions with the feature set to each of its points: points x rows."""
    picks = np.repeat(np.arange(len(layout.values))[:, None], len(rows), axis=1)
    column = subject.table.position(layout.axis.feature)
    return subject.ask(rows, [Replacement(column, layout.values, picks)]).moved[0]


def _level_sums(subject: Subject, layout: Layout, rows: Ints) -> tuple[Floats, Floats]:
    moved = at_every_point(subject, layout, rows)
    present = level_of(layout.values, subject.table.values(layout.axis.feature, rows)) >= 0
    return np.delete(moved - moved[layout.reference], layout.reference, axis=0), present.astype(
        float
    )


def mean_margins(subject: Subject, terms: Sequence[Slope | Layout]) -> Iterator[Margin]:
    """Yield each term's mean marginal effect, over the subject's rows that have the feature."""
    for term in terms:

        def sum_batch(rows: Ints, term: Slope | Layout = term) -> Floats:
            if isinstance(term, Slope):
                effects, weights = _slope_sums(subject, term, rows)
            else:
                effects, weights = _level_sums(subject, term, rows)
            weights = weights if subject.weights is None else weights * subject.weights[rows]
            return np.append(effects @ weights, weights.sum())

        *totals, weight = np.sum(list(subject.each_batch(sum_batch)), axis=0)
        means = np.array(totals) / (weight or np.nan)
        if isinstance(term, Slope):
            yield Margin(term.feature, None, float(means[0]), term.step)
        else:
            for point, mean in zip(np.delete(term.kept, term.reference), means, strict=True):
                yield Margin(term.axis.feature, term.axis.levels[point], float(mean), np.nan)


def typical_row(subject: Subject) -> dict[str, float]:
    """Return each column's mean, or its mode if it holds levels or the model reads it as levels."""
    table = subject.table
    row = {}
    discrete = read_as_levels(subject.model, table.inputs.names) | set(subject.options.categories)
    for name in table.names:
        rows = tally_of(table, name, subject.weights, subject.rows)
        if not len(rows):
            row[name] = np.nan
        elif table.column(name).levels is not None or name in discrete:
            row[name] = rows.values[np.argmax(rows.weights)]
        else:
            row[name] = rows.mean()
    return row


def margins_at(
    subject: Subject, terms: Sequence[Slope | Layout], row: Mapping[str, float]
) -> Iterator[Margin]:
    """Marginal effects at one row. It heads a small table in which every level has a row."""
    table = subject.table
    count = 1 + max((len(table.column(name).levels or ()) for name in table.names), default=0)
    edits: dict[int, tuple[Ints, Floats]] = {}
    for j, name in enumerate(table.names):
        levels = table.column(name).levels
        below = (
            np.full(count - 1, row[name])
            if not levels
            else np.resize(np.arange(len(levels)), count - 1)
        )
        edits[j] = np.arange(count), np.concatenate([[row[name]], below], dtype=float)
    small = table.take(np.zeros(count, dtype=int), edits)
    at_row = dataclasses.replace(subject, table=small, rows=np.zeros(1, dtype=int), weights=None)
    for term in terms:
        if isinstance(term, Slope):
            yield from mean_margins(at_row, [term])
            continue
        moved = at_every_point(at_row, term, at_row.rows)[:, 0]
        for point, change in zip(term.kept, moved - moved[term.reference], strict=True):
            if point != term.axis.reference:
                yield Margin(term.axis.feature, term.axis.levels[point], float(change), np.nan)


def given_row(
    table: Table, typical: Mapping[str, float], row: Frame, columns: Sequence[str]
) -> dict[str, float]:
    """Return the typical row, with the caller's values put in."""
    if isinstance(row, pd.DataFrame) and len(row) == 1:
        row = row.astype(object).iloc[0]
    if isinstance(row, pd.Series):
        row = row.to_dict()
    elif not isinstance(row, Mapping):
        if np.size(row) != len(columns):
            raise AlescoreError(
                f"`row` must be a dict, or one value for each of {len(columns)} columns."
            )
        row = dict(zip(columns, np.ravel(np.array(row, dtype=object)), strict=True))
    values = dict(typical)
    for name, value in by_name("row", row).items():
        if name in columns and name not in table.names:
            continue
        if (levels := table.column(name).levels) is not None:
            values[name] = find(value, levels, f"level of {name!r}:")
        elif np.isfinite(number := as_number(as_text(value))):
            values[name] = number
        else:
            raise AlescoreError(f"`row` must give {name!r} a number; got {value!r}.")
    return values


def _terms(
    subject: Subject, features: Sequence[str], steps: Mapping[str, object], *, chosen: bool
) -> Iterator[Slope | Layout | str]:
    """Yield how each feature is varied, or only its name if it does not vary."""
    table = subject.table
    smooth = is_smooth(subject.model.raw)
    options = subject.options.with_levels(coded_levels(subject.model, table))
    for name in features:
        column = table.column(name)
        rows = tally_of(table, name, subject.weights)
        if not chosen and (problem := obstacle(column, rows, options)):
            warn(f"{name!r} has no marginal effect: {problem}.")
            continue
        _, (placed,) = place_feature(column, [rows], options, similarity_in(table, subject.weights))
        layout = placed.layout(table)
        step = None if name not in steps else as_number(as_text(steps[name]))
        if step is not None and not 0 < step < np.inf:
            raise AlescoreError(
                f"`step` of {name!r} must be a positive number; got {steps[name]!r}."
            )
        yield (
            slope_of(name, rows, smooth, step) if layout and layout.axis.numeric else layout or name
        )


def margin_table(
    subject: Subject, given: ModelInputs, row: object, steps: Mapping[str, object]
) -> pd.DataFrame:
    """Return the marginal effects: averaged over the rows, at the means, and at `row` if there is one."""
    features = subject.options.features
    outcome = outcome_of(subject, sum_effects(subject, [])[subject.output])
    typical = typical_row(subject)
    at_rows = {"mem": typical} | (
        {} if row is None else {"mer": given_row(given.table, typical, row, given.whole.names)}
    )
    wanted = given.chosen(steps)
    found: list[dict[str, object]] = []
    for term in _terms(subject, wanted, steps, chosen=features is not None):
        if isinstance(term, str):
            found += [{"feature": term, "metric": metric} for metric in ("ame", *at_rows)]
            continue
        start = None if isinstance(term, Slope) else term.axis.levels[term.axis.reference]
        by_metric = {"ame": mean_margins(subject, [term])}
        by_metric |= {metric: margins_at(subject, [term], at) for metric, at in at_rows.items()}
        for metric, margins in by_metric.items():
            found += [m._asdict() | {"metric": metric, "reference": start} for m in margins]
    columns = ["feature", "level", "metric", "estimate", "step", "reference"]
    return pd.DataFrame(found, columns=columns).assign(outcome=outcome.text)
