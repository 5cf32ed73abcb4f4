"""The engine for any model: build the changed rows and predict them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError
from alescore.data.table import Table
from alescore.engines.base import Answer, Replacement, refuse_infinite
from alescore.engines.model import Model

# A call holds this many times the batch's rows at most: few calls, each small enough for the cache.
_BATCHES_PER_CALL = 2
_LEAST_CALL = 10_000
_ROUNDING = 1e-4  # single precision differs this much, at most, with the size of a call


class _Job(NamedTuple):
    column: int | None  # None for the unchanged rows
    positions: Ints  # within the batch
    values: Floats
    slot: tuple[int, int] = (0, 0)  # which replacement, and which of its picks


@dataclass(frozen=True)
class GenericEngine:
    model: Model
    row_by_row: bool = False  # known to predict each row on its own
    name = "generic"

    def ask(self, table: Table, rows: Ints, replacements: Sequence[Replacement]) -> Answer:
        answers = self._answers(table, rows, _changes(table, rows, replacements))
        _, base = next(answers)
        moved = [np.repeat(base[:, None], len(r.picks), axis=1) for r in replacements]
        spared = sum(replacement.picks.size for replacement in replacements)
        for job, predictions in answers:
            moved[job.slot[0]][:, job.slot[1], job.positions] = predictions
            spared -= len(job.positions)
        refuse_infinite(Answer(base, moved), rows)
        # The check spends two of the rows that needed no replacement, so it adds none to the bound.
        if not self.row_by_row and len(rows) > 2 and (spared >= 2 or not replacements):
            self._check_row_by_row(table, rows, base)
        return Answer(base, moved)

    def _answers(
        self, table: Table, rows: Ints, jobs: Iterator[_Job]
    ) -> Iterator[tuple[_Job, Floats]]:
        """Yield the unchanged rows' predictions, and then each job's."""
        limit = max(_BATCHES_PER_CALL * len(rows), _LEAST_CALL)
        call = [_Job(None, np.arange(len(rows)), np.empty(0))]
        size = len(rows)
        for job in jobs:
            if size + len(job.positions) > limit:
                yield from zip(call, self._predict(table, rows, call), strict=True)
                call = []
                size = 0
            call.append(job)
            size += len(job.positions)
        yield from zip(call, self._predict(table, rows, call), strict=True)

    def _check_row_by_row(self, table: Table, rows: Ints, base: Floats) -> None:
        two = [0, len(rows) // 2]
        try:
            apart = self.model.predict(table.frame(rows[two]))
        except AlescoreError:  # a model may well need more rows than two
            return
        if np.abs(apart - base[:, two]).max() > _ROUNDING * np.abs(base).max():
            raise AlescoreError(
                "The model's prediction for a row depends on the other rows sent with it, or is "
                "random, so its effects would be wrong. Fix any mean, scale or rank at its fitted "
                "value: in a formula, write center(x) and not x - x.mean()."
            )

    def _predict(self, table: Table, rows: Ints, jobs: list[_Job]) -> list[Floats]:
        ends = np.cumsum([len(job.positions) for job in jobs])
        spans = [
            np.arange(end - len(job.positions), end) for job, end in zip(jobs, ends, strict=True)
        ]
        edits = {}
        for column in {job.column for job in jobs if job.column is not None}:
            own = [i for i, job in enumerate(jobs) if job.column == column]
            edits[column] = (
                np.concatenate([spans[i] for i in own]),
                np.concatenate([jobs[i].values for i in own]),
            )
        stacked = rows[np.concatenate([job.positions for job in jobs])]
        return np.split(self.model.predict(table.frame(stacked, edits)), ends[:-1], axis=1)


def _changes(table: Table, rows: Ints, replacements: Sequence[Replacement]) -> Iterator[_Job]:
    """Yield only the rows whose value a replacement really changes."""
    for i, (column, values, picks) in enumerate(replacements):
        own = table.values(table.names[column], rows)
        for j, pick in enumerate(picks):
            new = values[pick]
            positions = np.flatnonzero((pick >= 0) & (new != own))
            if len(positions):
                yield _Job(column, positions, new[positions], (i, j))
