"""A model with the rows that it is explained on. Batches and threads live here, above the engine."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from alescore.base.arrays import Floats, Ints
from alescore.base.checking import worker_count
from alescore.base.errors import AlescoreError
from alescore.base.options import Options
from alescore.base.outcome import log_odds
from alescore.base.threads import in_threads
from alescore.data.table import Edits, Table
from alescore.engines.base import Answer, Engine, Replacement
from alescore.engines.choice import choose_engine
from alescore.engines.model import Model

T = TypeVar("T")
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Subject:
    model: Model
    engine: Engine
    engine_reason: str
    table: Table
    options: Options
    rows: Ints
    weights: Floats | None  # of all the table's rows
    n_jobs: int | None = None
    output: int = 0  # the one that `ask`, `predict` and `predictions` speak of
    unit: float = 1.0  # for scale="sd": the target's standard deviation
    rate: bool = False  # its predictions are for one unit of exposure

    @classmethod
    def of(
        cls,
        model: Model,
        table: Table,
        options: Options,
        weights: Floats | None,
        n_jobs: object = None,
    ) -> "Subject":
        if options.scale == "log-odds" and model.outputs is None and not model.interface.function:
            raise AlescoreError("A regressor has no log-odds. Use scale='response'.")
        if options.scale == "log-odds" and model.interface.score:
            raise AlescoreError("The model gives a score, not a probability. Use scale='response'.")
        engine, reason = choose_engine(model, table, options.engine)
        rows = np.arange(table.n_rows)
        return cls(model, engine, reason, table, options, rows, weights, worker_count(n_jobs))

    def with_nearby_model(self, model: Model) -> "Subject":
        """Return the subject with a model that differs only in its coefficients.

        The engine was checked against the first model, so it is not checked again.
        """
        model = dataclasses.replace(model, respellings=self.model.respellings)
        requested = "generic" if self.engine.name == "generic" else "auto"
        engine, _ = choose_engine(model, self.table, requested, check=False)
        return dataclasses.replace(self, model=model, engine=engine)

    def on(self, rows: Ints) -> "Subject":
        return dataclasses.replace(self, rows=rows)

    def about(self, output: int) -> "Subject":
        return dataclasses.replace(self, output=output)

    def using(self, **options: Any) -> "Subject":
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **options))

    def weights_of(self, rows: Ints) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def scaled(self, predictions: Floats) -> Floats:
        if self.options.scale != "log-odds":
            return predictions / self.unit if self.options.scale == "sd" else predictions
        if predictions.min() < -_ROUNDING or predictions.max() > 1 + _ROUNDING:
            raise AlescoreError(
                "The model returned values outside 0 to 1, which have no log-odds. "
                "Use scale='response'."
            )
        return log_odds(predictions)

    def ask_all(self, rows: Ints, replacements: Sequence[Replacement]) -> Answer:
        """Return the predictions of every output, as they are and under each replacement."""
        base, moved = self.engine.ask(self.table, rows, replacements)
        return Answer(self.scaled(base), [self.scaled(one) for one in moved])

    def ask(self, rows: Ints, replacements: Sequence[Replacement]) -> Answer:
        """Return the same for the one output that the subject is about."""
        base, moved = self.engine.ask(self.table, rows, replacements)
        return Answer(self.scaled(base[self.output]), [self.scaled(m[self.output]) for m in moved])

    def predict(self, rows: Ints, edits: Edits) -> Floats:
        """Return the model's own predictions, for rows in which several features are edited at once."""
        return self.scaled(self.model.predict(self.table.frame(rows, edits))[self.output])

    def batches(self) -> list[Ints]:
        return np.array_split(self.rows, math.ceil(len(self.rows) / self.options.batch_size))

    @property
    def n_threads(self) -> int | None:
        """Return the threads to work on. The linear engine's array operations are too short to gain."""
        return 1 if self.engine.name == "linear" else self.n_jobs

    def each_batch(self, work: Callable[[Ints], T]) -> Iterator[T]:
        """Return the results in the rows' order. Batches never depend on the workers, so neither do sums."""
        return in_threads(work, self.batches(), self.n_threads)

    def responses(self) -> Floats:
        """Return the predictions as the model gives them, as outputs x rows."""
        return np.hstack(
            list(self.each_batch(lambda rows: self.engine.ask(self.table, rows, []).base))
        )

    def predictions(self) -> Floats:
        return self.scaled(self.responses()[self.output])
