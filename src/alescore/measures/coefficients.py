"""A linear model's coefficients, read from its linear predictor so that any encoding is undone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from alescore.ale.steps import Layout
from alescore.base.arrays import Floats, Ints
from alescore.effects.subject import Subject
from alescore.engines.base import Replacement
from alescore.engines.traits import linear_link, read_as_levels
from alescore.grid.placing import tally_of
from alescore.measures import margins
from alescore.results.records import Measure

_ROWS = 200
_STEP = 0.01  # of a standard deviation
_UNITS = {"logit": "log-odds", "identity": "units", "log": "log rate"}
_NAMES = ("coefficient", "coefficient_sd")


@dataclass(frozen=True)
class _Reader:
    """A model with its link, and rows on which its linear predictor can be recovered."""

    subject: Subject
    link: str
    rows: Ints
    note: str

    def steps(self, predictions: Floats, start: int) -> Floats | None:
        """Return the linear predictor's rises from one row of predictions, if all rows agree."""
        with np.errstate(divide="ignore", invalid="ignore"):
            predictor = predictions if self.link == "identity" else np.log(predictions)
            if self.link == "logit":
                predictor = predictor - np.log1p(-predictions)
            steps = np.delete(predictor - predictor[start], start, axis=0)
            tolerance = 1e-3 * np.abs(steps).max(axis=1) + 1e-9 * max(np.abs(predictor).max(), 1)
            if not (np.ptp(steps, axis=1) <= tolerance).all():
                return None
        return np.asarray(np.median(steps, axis=1))

    def of_number(self, feature: str, column: str) -> list[Measure]:
        """Return the coefficient of a feature's own column, or of one that is derived from it."""
        table = self.subject.table
        known = tally_of(table, column, self.subject.weights, self.subject.rows)
        deviation = known.deviation()
        own = np.nan_to_num(table.values(column, self.rows), nan=known.mean())
        values = np.concatenate([own, own + _STEP * deviation])
        asked = Replacement(table.position(column), values, np.arange(len(values)).reshape(2, -1))
        if (steps := self.steps(self.subject.ask(self.rows, [asked]).moved[0], 0)) is None:
            return []
        per_deviation = float(steps[0]) / _STEP
        term = partial(
            Measure, feature=feature, level=None if column == feature else column, note=self.note
        )
        return [
            term(
                "coefficient", value=per_deviation / deviation, unit=f"{_UNITS[self.link]} per unit"
            ),
            term("coefficient_sd", value=per_deviation, unit=f"{_UNITS[self.link]} per SD"),
        ]

    def of_levels(self, layout: Layout) -> list[Measure]:
        """Return each level's coefficient against the reference."""
        axis = layout.axis
        subject = self.subject
        steps = self.steps(margins.at_every_point(subject, layout, self.rows), layout.reference)
        if steps is None:
            return []
        known = tally_of(subject.table, axis.feature, subject.weights, subject.rows)
        unit = _UNITS[self.link]
        measures = []
        for point, step in zip(
            np.delete(np.arange(len(layout.kept)), layout.reference), steps, strict=True
        ):
            share = known.weights[known.values == layout.values[point]].sum() / known.weights.sum()
            term = partial(
                Measure, feature=axis.feature, level=axis.levels[layout.kept[point]], note=self.note
            )
            measures.append(
                term("coefficient", value=step, unit=unit, against=axis.levels[axis.reference])
            )
            measures.append(
                term(
                    "coefficient_sd",
                    value=step * np.sqrt(share * (1 - share)),
                    unit=f"{unit} per SD",
                )
            )
        return measures

    def of_feature(self, layout: Layout) -> list[Measure]:
        name = layout.axis.feature
        table = self.subject.table
        if not layout.axis.numeric:
            return self.of_levels(layout)
        if name in read_as_levels(self.subject.model, table.inputs.names):
            return []
        owners = table.owners
        columns = (
            []
            if owners is None
            else np.array(table.inputs.names)[owners == table.position(name)].tolist()
        )
        if len(columns) < 2 or any(table.inputs.column(column).levels for column in columns):
            return self.of_number(name, name)
        # A number and its square each have a coefficient, with the other held.
        unlinked = replace(self, subject=replace(self.subject, table=table.inputs))
        return [measure for column in columns for measure in unlinked.of_number(name, column)]


def coefficients_among(subject: Subject, layouts: Sequence[Layout]) -> Iterator[Measure]:
    """Yield each feature's coefficients, or missing ones with the reason."""
    link, penalised = linear_link(subject.model)
    rows = subject.rows[:_ROWS]
    if subject.options.scale == "log-odds":
        subject = subject.using(scale="response")
    if link == "logit":
        # Far from one half, a probability has too few digits to give its log-odds back.
        distance = np.abs(subject.predictions() - 0.5)
        nearest = np.argsort(distance)[:_ROWS]
        rows = subject.rows[nearest[distance[nearest] <= 0.4999]]

    note = "penalised: shrunk towards 0" if penalised else ""
    for layout in layouts:
        measures = (
            _Reader(subject, link, rows, note).of_feature(layout) if link and len(rows) else []
        )
        reason = (
            "it has no single term in the model"
            if link
            else "not a linear, Poisson or two-class logistic regression"
        )
        yield from measures or (
            Measure(name, layout.axis.feature, np.nan, note=reason) for name in _NAMES
        )
