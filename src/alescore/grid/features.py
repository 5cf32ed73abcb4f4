"""From a table's columns to its features: the links that were declared, and those that are found."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from alescore.ale.tally import tally
from alescore.base.arrays import Ints
from alescore.base.checking import names
from alescore.base.errors import listing
from alescore.base.threads import one_native_thread
from alescore.data.checks.findings import Finding
from alescore.data.table import Table
from alescore.grid.coincidences import Level, coincidences
from alescore.grid.functions import functions
from alescore.grid.linked import linked
from alescore.grid.links import Links

_SAMPLE_ROWS = 2_000
_MANY_LEVELS = 20


@dataclass(frozen=True)
class Features:
    table: Table
    findings: tuple[Finding, ...]
    linked: frozenset[str]  # to another column, in a way that nobody declared
    determined: frozenset[str] = frozenset()  # those of them that cannot move alone in any row
    # Each column that adds nothing to one other, or to one other and a dummy, with those.
    redundant: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    nested: frozenset[str] = (
        frozenset()
    )  # each of whose levels lies within one value of another feature


def _sets(pairs: Iterable[tuple[str, str]]) -> list[list[str]]:
    sets: list[list[str]] = []
    for pair in pairs:
        touching = [one for one in sets if set(one) & set(pair)]
        sets = [one for one in sets if one not in touching]
        sets.append(list(names([*(name for one in touching for name in one), *pair])))
    return sets


def _inapplicable_finding(table: Table, level: Level, parent: Level) -> Finding:
    what = "missing" if np.isnan(level.value) else f"{level.text(table)!r} exactly"
    message = (
        f"is {what} where {parent.column!r} is {parent.text(table)!r}, so those rows are left "
        f"out of its curve. A step of {parent.column!r} from or to that level makes rows that cannot "
        "exist: to measure it, merge the two columns into one, or leave this one out."
    )
    return Finding(level.column, "not-applicable", message)


def _is_finer(table: Table, fine: str, coarse: str, rows: Ints) -> bool:
    """Tell whether a column's levels split another's values, and are not just other names for them."""
    if table.column(fine).levels is None:
        return False
    n_fine, n_coarse = (len(tally(table.values(name, rows))) for name in (fine, coarse))
    measures_them = table.column(coarse).levels is None and n_fine >= _MANY_LEVELS
    return n_fine > n_coarse or measures_them


def features_of(
    source: Table,
    links: Links,
    columns: Sequence[str],
    rows: Ints | None = None,
    *,
    adjusters: Collection[str] = (),
) -> Features:
    """Return the features of a model that takes these `columns`, judged on these `rows`.

    `adjusters` are those that may give up their own curves, to adjust a coarser feature that they lie within.
    """
    table = linked(source, links, columns)
    rows = np.arange(table.n_rows) if rows is None else rows
    shuffled = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLE_ROWS), replace=False)
    with one_native_thread():
        inapplicable, exclusive = coincidences(table, rows, shuffled)
    findings = [_inapplicable_finding(table, *pair) for pair in inapplicable.items()]
    tied = {parent.column for parent in inapplicable.values()}
    off = {}
    for level in (level for level in inapplicable if not np.isnan(level.value)):
        off[level.column] = (level.text(table),)
    if inapplicable:
        not_asked = frozenset(level.column for level in inapplicable if np.isnan(level.value))
        table = linked(source, replace(links, inapplicable=off, not_asked=not_asked), columns)
    for first, *others in (sets := _sets(exclusive)):
        message = (
            f"is never 1 together with {listing(others)}, so moving it alone makes rows in two "
            "levels at once. Name them as one feature in `one_hot`."
        )
        findings.append(Finding(first, "linked", message))
        tied |= {first, *others}
    determined: set[str] = set()
    redundant = {}
    nested: dict[str, Finding] = {}
    with one_native_thread():
        ties = functions(table, shuffled)
    for tie in ties:
        name = table.names[tie.column]
        parents = tuple(table.names[parent] for parent in tie.parents)
        if (
            len(parents) == 1
            and parents[0] in adjusters
            and _is_finer(table, parents[0], name, rows)
        ):
            message = f"lies within {name!r}, so it only adjusts that effect, as shrunk deviations from it."
            nested.setdefault(parents[0], Finding(parents[0], "nested", message))
            tied |= {name, *parents}
            continue
        if tie.redundant:
            redundant[name] = parents
        if not any({name, *parents} <= set(one) for one in sets):
            named = " and ".join(map(repr, parents)) if len(parents) < 3 else listing(parents, 6)
            message = (
                f"is a function of {named}, so moving one alone makes rows "
                "that cannot exist. Say how in `derived`, or leave one out with `exclude`."
            )
            findings.append(Finding(name, "linked" if len(parents) < 3 else "collinear", message))
            determined |= {name, *parents}
    return Features(
        table=table,
        findings=(*findings, *nested.values()),
        linked=frozenset(tied | determined),
        determined=frozenset(determined),
        redundant=redundant,
        nested=frozenset(nested),
    )
