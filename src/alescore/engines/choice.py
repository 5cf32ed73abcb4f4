"""Choosing the fastest engine that reproduces the model's own predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError, warn
from alescore.base.threads import one_native_thread
from alescore.data.table import Table
from alescore.engines.base import Answer, Engine, Replacement, refuse_infinite
from alescore.engines.composing import Checkable, Place, engine_of
from alescore.engines.encoding import Encoding, Source, Unsupported
from alescore.engines.fast import FastEngine, Refused
from alescore.engines.generic import GenericEngine
from alescore.engines.libraries import final_step
from alescore.engines.model import Model

_PROBE_ROWS = 256


def choose_engine(
    model: Model, table: Table, requested: str, *, check: bool = True
) -> tuple[Engine, str]:
    """Return the engine, and the reason for it. With `check`, it must reproduce the predictions."""
    generic = GenericEngine(model)
    if check and model.interface.function:
        model.refuse_labels(table.frame(np.unique(_spread_rows(table))))
    if requested == "generic":
        return generic, "it was asked for"
    if table.owners is None:
        return generic, "a derived column may follow several features"
    if model.interface.score and model.outputs is not None:
        return generic, "the model gives raw scores for its classes"
    table = table.inputs
    try:
        bare = Encoding((), tuple(map(Source, range(len(table.names)))))
        engine = _Guarded(engine_of(Place(model, bare), model.raw, model.outputs), generic)
        error = 0.0
        if check:
            with one_native_thread():
                error = _worst_error(engine, table)
    except Unsupported as reason:
        return generic, str(reason)
    except Exception as failure:
        # If the model cannot predict these rows either, that is the error to show.
        generic.ask(table, _spread_rows(table), [])
        problem = f"its internals could not be read ({type(failure).__name__}: {failure})"
    else:
        if error <= engine.fast.tolerance:
            return (
                engine,
                f"{type(final_step(model.raw)).__name__} was read, and checked against its predictions",
            )
        problem = f"the {engine.name} engine differed from its predictions by {error:.1e}"
    warn(
        f"The slower generic engine is used for {model.name}: {problem}. "
        "The numbers are not affected."
    )
    return generic, problem


@dataclass(frozen=True)
class _Guarded:
    fast: Checkable
    generic: GenericEngine

    @property
    def name(self) -> str:
        return self.fast.name

    def ask(self, table: Table, rows: Ints, replacements: Sequence[Replacement]) -> Answer:
        try:
            answer = self.fast.ask(table, rows, replacements)
        except Refused:
            return self.generic.ask(table, rows, replacements)
        if self.generic.model.outputs is None:  # a probability cannot overflow
            refuse_infinite(answer, rows)
        return answer


def thresholds_of(engine: Engine, table: Table, feature: str, values: Floats) -> Floats | None:
    """Return the values at which a model of trees splits a feature, in order; None for any other model."""
    if not isinstance(engine, _Guarded):
        return None
    by_leaf = [leaf.thresholds(table, feature, values) for leaf in engine.fast.leaves]
    cuts = [own for own in by_leaf if own is not None]
    return np.unique(np.concatenate(cuts)) if len(cuts) == len(by_leaf) else None


def _spread_rows(table: Table) -> Ints:
    return np.linspace(0, table.n_rows - 1, _PROBE_ROWS).astype(int)


def _worst_error(engine: "_Guarded", table: Table) -> float:
    """Probe the whole model; behind a pipeline, probe the estimator's thresholds as well."""
    error = _probe(engine, table)
    model = engine.generic.model
    fast = engine.fast
    if not isinstance(fast, FastEngine) or not fast.encoding.steps or fast.name == "linear":
        return error
    encoded = fast.encoding.transform(model.deliver(table.frame(_spread_rows(table))))
    if sparse.issparse(encoded):  # a dense copy would not mean the same to XGBoost
        return error
    inner = Model.of(fast.estimator, model.pos_label)
    bare = replace(fast, model=inner, encoding=Encoding.of(inner.raw, len(fast.encoding.sources)))
    return max(error, _probe(_Guarded(bare, GenericEngine(inner)), Table.of(encoded)))


def _probe_values(leaves: Sequence[FastEngine], table: Table, column: int, rows: Ints) -> Floats:
    """Return observed values, every level, and (where no step intervenes) the model's edge cases."""
    name = table.names[column]
    values = table.values(name, rows)
    if (levels := table.column(name).levels) is not None:
        return np.concatenate([values, np.arange(len(levels))])
    if not (bare := [leaf.scorer.edge_cases(column) for leaf in leaves if not leaf.encoding.steps]):
        return values
    cases = np.concatenate(bare)
    cases = cases if len(leaves) == 1 else cases[~np.isnan(cases)]  # another member may refuse NaN
    if table.container.column(column).dtype.kind in "iu":
        cases = np.floor(cases[np.isfinite(cases)])
        cases = np.concatenate([cases, cases + 1])
    return np.concatenate([values[: len(cases) // 4 or None], cases])


def _probe(engine: "_Guarded", table: Table) -> float:
    """Return the largest relative error on scrambled rows, each also with one feature replaced.

    Random rows are a weak check, since a rounding slip shows only on a threshold.
    """
    random = np.random.default_rng(0)
    rows = _spread_rows(table)
    width = len(table.names)
    everywhere = np.arange(len(rows))
    pools = [_probe_values(engine.fast.leaves, table, column, rows) for column in range(width)]
    drawn = [pool[random.integers(len(pool), size=len(rows))] for pool in pools]
    scrambled = {column: (everywhere, values) for column, values in enumerate(drawn)}
    probes = Table.of(table.frame(rows, scrambled))
    turn = everywhere * max(width // len(rows), 1) % width
    replacements = [
        Replacement(
            column, np.roll(probes.values(name), 1), np.where(turn == column, everywhere, -1)[None]
        )
        for column, name in enumerate(probes.names)
    ]
    try:
        expected = GenericEngine(engine.generic.model, row_by_row=True).ask(
            probes, everywhere, replacements
        )
    except AlescoreError as refusal:
        raise Unsupported(
            "the model refused the rows that would check a faster engine"
        ) from refusal
    actual = engine.ask(probes, everywhere, replacements)
    wanted, got = (
        np.hstack([answer.base[:, None], *answer.moved]) for answer in (expected, actual)
    )
    return float(np.abs(got - wanted).max() / max(1.0, np.abs(wanted).max()))
