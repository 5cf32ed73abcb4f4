"""Choosing the fastest engine that reproduces the model's own predictions."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from alescore.core.arrays import Floats, Ints
from alescore.core.errors import AlescoreError, warn
from alescore.data.table import Table
from alescore.engines.base import Engine, Replacement
from alescore.engines.encoding import Encoding, Unsupported
from alescore.engines.fast import FastEngine, Scorer
from alescore.engines.generic import GenericEngine
from alescore.engines.libraries import final_step
from alescore.engines.linear import read_linear
from alescore.engines.links import Outputs
from alescore.engines.model import Model
from alescore.engines.trees.scorer import read_trees

_PROBE_ROWS = 256


def choose_engine(model: Model, table: Table, requested: str) -> tuple[Engine, str]:
    """The engine, and the reason for it."""
    generic = GenericEngine(model)
    if requested == "generic":
        return generic, "it was asked for"
    if table.owners is None:
        return generic, "a derived column may follow several features"
    if model.interface.score and model.outputs is not None:
        return generic, "the model gives raw scores for its classes"
    final, table = final_step(model.raw), table.inputs
    try:
        encoding = Encoding.of(model.raw, len(table.names))
        engine = FastEngine(model, encoding, _read(final, model.outputs, len(encoding.sources)))
        error = _worst_error(engine, table)
    except Unsupported as reason:
        return generic, str(reason)
    except Exception as failure:
        # If the model cannot predict these rows either, that is the error to show.
        generic.ask(table, _spread_rows(table), [])
        problem = f"its internals could not be read ({type(failure).__name__}: {failure})"
    else:
        if error <= engine.scorer.tolerance:
            return engine, f"{type(final).__name__} was read, and checked against its predictions"
        problem = f"the {engine.name} engine differed from its predictions by {error:.1e}"
    warn(
        f"The slower generic engine is used for {model.name}: {problem}. "
        "The numbers are not affected."
    )
    return generic, problem


def _read(estimator: Any, explained: Outputs, width: int) -> Scorer:
    scorer: Scorer | None = read_linear(estimator, explained) or read_trees(
        estimator, explained, width
    )
    if scorer is None:
        raise Unsupported(f"no faster engine knows {type(estimator).__name__}")
    return scorer


def _spread_rows(table: Table) -> Ints:
    return np.linspace(0, table.n_rows - 1, _PROBE_ROWS).astype(int)


def _worst_error(engine: FastEngine, table: Table) -> float:
    """Probe the whole model; behind a pipeline, probe the estimator's thresholds as well."""
    error = _probe(engine, table)
    if not engine.encoding.steps or engine.name == "linear":
        return error
    encoded = engine.encoding.transform(engine.model.deliver(table.frame(_spread_rows(table))))
    if sparse.issparse(encoded):  # a dense copy would not mean the same to XGBoost
        return error
    inner = Model.of(final_step(engine.model.raw), engine.model.pos_label)
    bare = Encoding.of(inner.raw, len(engine.encoding.sources))
    return max(
        error, _probe(dataclasses.replace(engine, model=inner, encoding=bare), Table.of(encoded))
    )


def _probe_values(engine: FastEngine, table: Table, column: int, rows: Ints) -> Floats:
    """Observed values, every level, and (where no step intervenes) the model's edge cases."""
    name = table.names[column]
    values = table.values(name, rows)
    if (levels := table.column(name).levels) is not None:
        return np.concatenate([values, np.arange(len(levels))])
    if engine.encoding.steps:
        return values
    cases = engine.scorer.edge_cases(column)
    if table.container.column(column).dtype.kind in "iu":
        cases = np.floor(cases[np.isfinite(cases)])
        cases = np.concatenate([cases, cases + 1])
    return np.concatenate([values[: len(cases) // 4 or None], cases])


def _probe(engine: FastEngine, table: Table) -> float:
    """The largest relative error on scrambled rows, each also with one feature replaced.

    Random rows are a weak check, since a rounding slip shows only on a threshold.
    """
    random = np.random.default_rng(0)
    rows, width = _spread_rows(table), len(table.names)
    everywhere = np.arange(len(rows))
    pools = [_probe_values(engine, table, column, rows) for column in range(width)]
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
        expected = GenericEngine(engine.model, row_by_row=True).ask(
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
