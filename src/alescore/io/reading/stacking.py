"""Several files' tables as one."""

import contextlib
import graphlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from alescore.base.errors import AlescoreError, listing
from alescore.base.text import as_text, fold
from alescore.io.reading.request import Request


def _with_source(frames: list[pd.DataFrame], files: list[Path], source: str) -> list[pd.DataFrame]:
    stems = [
        re.sub(r"(\.\w{1,7})?(\.gz|\.bz2|\.xz|\.zip)?$", "", path.name, count=1) for path in files
    ]
    stems = stems if len(set(stems)) == len(stems) else [str(path) for path in files]
    if any(source in frame for frame in frames):
        raise AlescoreError(f"The data already has a column {source!r}. Choose another `source`.")
    values = [int(stem) for stem in stems] if all(map(str.isdecimal, stems)) else stems
    return [
        pd.concat([f, pd.Series(v, f.index, name=source)], axis=1)
        for f, v in zip(frames, values, strict=True)
    ]


def _check_types(name: str, frames: list[pd.DataFrame], files: list[Path]) -> None:
    numeric = {
        f[name].dtype.kind in "iuf": path
        for f, path in zip(frames, files, strict=True)
        if name in f and f[name].notna().any()
    }
    if len(numeric) > 1:
        raise AlescoreError(
            f"Column {name!r} holds numbers in {numeric[True]} but not in {numeric[False]}. "
            f"Recode one, or read both as levels with --text '{name}'."
        )


def _by_code(name: str, request: Request) -> list[str] | None:
    """Return labelled levels in the order of their codes, if each has one code in every file."""
    pairs = list(
        dict.fromkeys(pair for codes in request.codes.get(fold(name), ()) for pair in codes.items())
    )
    levels = Counter(level for level, _ in pairs)
    codes = Counter(code for _, code in pairs)
    if odd := [
        f"{as_text(code)} = {level}"
        for level, code in pairs
        if levels[level] > 1 or codes[code] > 1
    ]:
        request.note(
            f"the files label {name!r} differently: {listing(odd, 6)}", "recode them to agree"
        )
    if not pairs or max(levels.values()) > 1 or len({isinstance(code, str) for code in codes}) > 1:
        return None
    return [level for level, _ in sorted(pairs, key=lambda pair: pair[1])]


def _agreed(orders: Sequence[Sequence[str]]) -> list[str] | None:
    """Return the one order of levels that agrees with each file's."""
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for order in orders:
        for i, level in enumerate(order):
            sorter.add(level, *order[:i][-1:])
    with contextlib.suppress(graphlib.CycleError):
        merged = list(sorter.static_order())
        # It is the only such order if some file puts each level straight before the next.
        if set(pairwise(merged)) <= {pair for order in orders for pair in pairwise(order)}:
            return merged
    return None


def _in_order(name: str, column: pd.Series, dtypes: Iterable[Any], request: Request) -> pd.Series:
    by_code = _by_code(name, request)
    if not (
        orders := [list(dtype.categories) for dtype in dtypes if getattr(dtype, "ordered", False)]
    ):
        return column
    if (levels := by_code or _agreed(orders)) and column.dropna().isin(levels).all():
        return column.astype(object).astype(pd.CategoricalDtype(levels, ordered=True))
    request.note(f"the files do not settle the order of {name!r}, so it has none", "--categories")
    return column.astype(object)


def stacked(
    frames: list[pd.DataFrame], files: list[Path], source: str | None, request: Request
) -> pd.DataFrame:
    """Return several files' frames as one, with each column read in one way throughout."""
    frames = frames if source is None else _with_source(frames, files, source)
    if len(frames) == 1:
        return frames[0]
    spelling = {fold(name): name for frame in reversed(frames) for name in frame}
    if all(len(set(map(fold, frame))) == frame.shape[1] for frame in frames):
        frames = [frame.rename(columns=lambda name: spelling[fold(name)]) for frame in frames]
    order = list(dict.fromkeys(name for frame in frames for name in frame))
    if some := [name for name in order if not all(name in frame for frame in frames)]:
        request.note(f"only some files have {listing(some)}", "rename columns that are the same")
    for name in order:
        _check_types(name, frames, files)
    frames = [frame.dropna(axis=1, how="all") for frame in frames]
    # Where a file lacks a column of long IDs, floats would merge them.
    frames = [
        f.astype(
            {
                n: "Int64"
                for n in some
                if n in f and f[n].dtype == "int64" and f[n].abs().max() >= 2**53
            }
        )
        for f in frames
    ]
    whole = pd.concat(frames, ignore_index=True).reindex(columns=order)
    return pd.DataFrame(
        {
            name: _in_order(
                name, whole[name], (f[name].dtype for f in frames if name in f), request
            )
            for name in order
        },
        copy=False,
    )
