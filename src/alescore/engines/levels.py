"""The levels that a fitted model knows, set against those of the data.

Most models take a level that they never saw for "none of the others", without a word. If the data
spells every level differently, a large effect is then exactly 0.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from alescore.base.arrays import Estimator, Ints
from alescore.base.errors import AlescoreError, listing
from alescore.base.options import MAX_LEVELS
from alescore.base.text import as_number, as_text, counted
from alescore.data.table import Table
from alescore.engines.encoding import Source, leading_steps, through
from alescore.engines.libraries import base_name, final_step, interface_of, is_pipeline, library
from alescore.engines.model import Model
from alescore.engines.respelling import Respelling
from alescore.engines.traits import (
    booster_of,
    fitted_members,
    lightgbm_ranges,
    native_levels,
    read_as_levels,
)
from alescore.io.reading.request import MISSING, tidy

_MOST_UNSEEN = 0.1  # of the rows; past this, the cause is a spelling and not some rare levels
ENCODERS = ("sklearn.OneHotEncoder", "sklearn.OrdinalEncoder", "sklearn.TargetEncoder")
_PROBE_ROWS = 64

_LEAST_IMPORTANCE = 5  # percent; a smaller one may come from a split that parts no known levels


class Known(NamedTuple):
    """One input's levels, as the model holds them."""

    position: int
    levels: Sequence[object]
    as_category: bool = False  # the model needs a category dtype, with the levels in this order
    ordered: bool = False


def _in_steps(
    steps: Iterable[Estimator], sources: list[Source], found: list[Known]
) -> list[Source]:
    """Add to `found` the levels of the encoders that see an input's own values, and return the sources."""
    for step in steps:
        kind = base_name(step)
        if kind in ENCODERS:
            pairs = zip(sources, step.categories_, strict=True)
            found += [Known(one.feature, levels) for one, levels in pairs if not one.altered]
        if is_pipeline(step):
            sources = _in_steps((inner for _, inner in step.steps), sources, found)
        elif kind == "sklearn.ColumnTransformer":
            columns = step._transformer_to_input_indices
            sources = [
                source
                for name, inner, _ in step.transformers_
                if inner != "drop" and len(columns[name])
                for source in _in_steps([inner], [sources[j] for j in columns[name]], found)
            ]
        elif step not in (None, "passthrough") and getattr(step, "func", True) is not None:
            sources = through(step, sources, lenient=True)
            if kind != "sklearn.SimpleImputer":
                sources = [source._replace(altered=True) for source in sources]
    return sources


def _texts(table: Table, position: int) -> tuple[tuple[str, ...], Ints]:
    """Return a column's distinct values as text, and how many rows hold each."""
    name = table.names[position]
    values = table.values(name)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return table.column(name).texts(distinct), counts


def _matched(texts: Iterable[str], levels: Sequence[object]) -> dict[str, object]:
    """Return the model's level for each text that names one: as it is, without spaces, or as a number."""
    by_text = {as_text(level): level for level in levels if not pd.isna(level)}
    alike: dict[object, list[object]] = defaultdict(list)

    def key(text: str) -> object:
        number = as_number(text)
        return number if math.isfinite(number) else tidy(text)

    for text, level in by_text.items():
        alike[key(text)].append(level)
    close = {text: alike[key(text)][0] for text in texts if len(alike[key(text)]) == 1}
    return close | {text: by_text[text] for text in texts if text in by_text}


def _xgboost_labels(encoding: Mapping[str, Any], texts: Sequence[str]) -> list[object]:
    """Return one feature's labels, with the help of the data's.

    XGBoost counts a label's characters and stores that many bytes, so accents cut off the last labels.
    """
    if "offsets" not in encoding:
        return list(encoding["values"])
    stored = bytes(byte % 256 for byte in encoding["values"])
    spans = list(pairwise(encoding["offsets"]))
    by_bytes: list[object] = [stored[a:b].decode(errors="replace") for a, b in spans]
    characters = stored.decode(errors="ignore")
    whole = [characters[a:b] for a, b in spans if b <= len(characters)]
    left = sorted(set(texts) - set(whole))
    in_sorted_order = whole == sorted(whole)
    for a, b in spans[len(whole) :]:
        start = characters[a:]
        fitting = [text for text in left if len(text) == b - a and text.startswith(start)]
        if len(fitting) > 1 and not in_sorted_order:
            return by_bytes
        whole.append(fitting[0] if fitting else start.ljust(b - a, chr(ord("0") + len(whole) % 64)))
        left = [text for text in left if text != whole[-1]]
    return max(by_bytes, list[object](whole), key=lambda labels: len(_matched(texts, labels)))


def _in_xgboost(model: Estimator, table: Table, sources: Sequence[Source]) -> Iterator[Known]:
    if not (native := native_levels(model)):
        return
    trees = msgspec.json.decode(booster_of(model).save_raw("json"))["learner"]["gradient_booster"]
    encodings = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc")
    for j in native if encodings else ():
        if not sources[j].altered:
            position = sources[j].feature
            labels = _xgboost_labels(encodings[j], _texts(table, position)[0])
            yield Known(position, labels, as_category=True)


def _in_lightgbm(model: Estimator, table: Table, sources: Sequence[Source]) -> Iterator[Known]:
    """Yield LightGBM's lists of levels. It keeps them in the columns' order, but not their columns."""
    lists = booster_of(model).pandas_categorical or []
    if not lists or any(source.altered for source in sources):
        return
    ranges = lightgbm_ranges(model)
    columns = [table.column(table.names[source.feature]) for source in sources]
    held = [_texts(table, source.feature) for source in sources]

    def fit(levels: Sequence[object], j: int) -> float:
        seen = [float(code) for code in ranges[j].strip("[]").split(":") if code != "none"]
        if not all(code.is_integer() and -1 <= code < len(levels) for code in seen):
            return -math.inf
        texts, counts = held[j]
        known = _matched(texts, levels)
        share = counts[[text in known for text in texts]].sum() / max(counts.sum(), 1)
        return float(share + 2 * (columns[j].levels is not None))

    # For each number of lists placed so far, the best total fit and its columns.
    best: dict[int, tuple[float, tuple[int, ...]]] = {0: (0.0, ())}
    for j in range(len(sources)):
        for placed, (total, chosen) in list(best.items()):
            if placed < len(lists):
                longer = (total + fit(lists[placed], j), (*chosen, j))
                best[placed + 1] = max(best.get(placed + 1, longer), longer)
    for levels, j in zip(lists, best[len(lists)][1], strict=True):
        yield Known(sources[j].feature, levels, as_category=True, ordered=ranges[j][0] == "[")


def _known(model: Estimator, table: Table, sources: list[Source]) -> list[Known]:
    """Return the levels that an estimator's encoders, boosters and members know."""
    found: list[Known] = []
    # After a step that mixes columns the count is lost, but what was found until then holds.
    with contextlib.suppress(IndexError, ValueError):
        sources = _in_steps(leading_steps(model), sources, found)
        final = final_step(model)
        if library(final) == "xgboost":
            found += _in_xgboost(final, table, sources)
        elif library(final) == "lightgbm":
            found += _in_lightgbm(final, table, sources)
        elif getattr(final, "is_categorical_", None) is not None:
            _in_steps([final._preprocessor], sources, found)
        for member in fitted_members(final):
            found += _known(member, table, sources)
    return found


def known_levels(model: Model, table: Table) -> list[Known]:
    """Return the levels of each input of which the model keeps a list. `table` holds its inputs."""
    if model.interface.formula is None:
        found = _known(model.raw, table, [Source(j) for j in range(len(table.names))])
        return list({known.position: known for known in found}.values())
    fitted = getattr(model.raw.model.data, "frame", None)
    if not isinstance(fitted, pd.DataFrame):
        return []
    coded = read_as_levels(model, table.names)
    return [
        Known(j, fitted[name].dropna().unique().tolist())
        for j, name in enumerate(table.names)
        if name in fitted and (name in coded or fitted[name].dtype.kind == "O")
    ]


def _refusal(model: Model, name: str, unseen: Sequence[str], what: str) -> AlescoreError:
    return AlescoreError(
        f"{name!r} holds levels that {model.name} never saw, such as {listing(unseen, 3)}, {what}. "
        "Their effects would be those of an unknown level. Spell them as in fitting, or make them "
        "missing (--na-values); to explain the model on them anyway, pass its `predict` as a function."
    )


def _check_catboost(model: Model, table: Table) -> None:
    """Refuse a feature that matters to CatBoost, if all its levels are predicted as an unknown one is.

    CatBoost keeps only hashes of its levels, so they cannot be listed.
    """
    importances = np.atleast_1d(model.raw.feature_importances_)
    rows = np.linspace(0, table.n_rows - 1, _PROBE_ROWS).astype(int)
    for j in native_levels(model.raw):
        name = table.names[j]
        texts = _texts(table, j)[0][:MAX_LEVELS]
        if (
            len(importances) != len(table.names)
            or not importances[j] > _LEAST_IMPORTANCE
            or not texts
        ):
            continue
        values = np.repeat(table.column(name).stored(texts), len(rows))
        edits = {j: (np.arange(len(values)), values)}
        by_level = model.predict(table.frame(np.resize(rows, len(values)), edits))[0]
        made_up = pd.DataFrame(model.deliver(table.frame(rows)))
        made_up.isetitem(j, np.full(len(rows), "no level of the data", dtype=object))
        if (by_level.reshape(-1, len(rows)) == model.predict(made_up)[0]).all():
            raise _refusal(model, name, texts, "in every row")


def as_fitted(model: Model, table: Table) -> Model:
    """Return the model, set to get each input as it was fitted on it. `table` holds its inputs.

    It refuses a column in which many rows hold a level that the model never saw.
    """
    if library(model.raw) == "catboost":
        _check_catboost(model, table)
    respellings = []
    cautions = []
    for known in known_levels(model, table):
        name = table.names[known.position]
        texts, counts = _texts(table, known.position)
        spelling = _matched(texts, known.levels)
        unseen = {text: n for text, n in zip(texts, counts, strict=True) if text not in spelling}
        n_unseen = int(sum(unseen.values()))
        if n_unseen > _MOST_UNSEEN * table.n_rows:
            what = (
                f"in {n_unseen / table.n_rows:.0%} of the rows. It knows {listing(known.levels, 5)}"
            )
            raise _refusal(model, name, sorted(unseen, key=unseen.__getitem__, reverse=True), what)
        if n_unseen:
            cautions.append(
                f"{name!r} holds a level that the model never saw in {counted(n_unseen, 'row')}. The "
                "effect of such a level is that of an unknown one."
            )
        column = pd.Series(table.container.column(known.position))
        dtype = None
        if known.as_category:
            dtype = pd.CategoricalDtype(known.levels, ordered=known.ordered)
            own = column.dtype
            is_right = isinstance(own, pd.CategoricalDtype) and list(own.categories) == known.levels
        else:
            # A number equals the same number of another type, and never its text.
            is_right = all(
                spelling.get(as_text(one), one) == one for one in column.dropna().unique()
            )
        if not is_right:
            respellings.append(Respelling(known.position, name, spelling, dtype))
    interface = replace(model.interface, cautions=(*model.interface.cautions, *cautions))
    return replace(model, interface=interface, respellings=tuple(respellings))


def level_orders(model: Model) -> dict[str, tuple[str, ...]]:
    """Return the order of the levels that a model was fitted on as ordered, where the data has none."""
    orders = {}
    for one in model.respellings:
        if one.dtype is not None and one.dtype.ordered:
            position = {
                text: one.dtype.categories.get_loc(own) for text, own in one.spelling.items()
            }
            orders[one.name] = tuple(sorted(position, key=position.__getitem__))
    return orders


def text_inputs(estimators: Iterable[Estimator], data: pd.DataFrame) -> dict[str, set[str]]:
    """Return the columns in which some model has levels that are text, with those that it lists."""
    whole = Table.of(data)
    found: dict[str, set[str]] = {}
    for estimator in estimators:
        model = Model(estimator, interface_of(estimator))
        if not (model.interface.inputs or model.interface.formula):
            continue
        table = whole.select(model.inputs_of(whole, named=True))
        for known in known_levels(model, table):
            if texts := {level for level in known.levels if isinstance(level, str)}:
                found.setdefault(table.names[known.position], set()).update(texts)
        for j in native_levels(estimator) if library(estimator) == "catboost" else ():
            found.setdefault(table.names[j], set()).update(MISSING)
    return {name: own for name, own in found.items() if data[name].dtype != "category"}
