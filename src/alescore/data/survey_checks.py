"""The audit's checks for parts of a survey's design that nobody has named."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from alescore.ale.tally import tally
from alescore.core.errors import listing
from alescore.data.audit import Sample
from alescore.data.checks import Finding
from alescore.data.table import Table

_PLAUSIBLE = re.compile(
    r"(^|_)pv_?#|^(?:[ab]s[ms]|asr)[a-z]{3}#$", re.I
)  # PISA's; TIMSS's and PIRLS's
_IMPUTATION = re.compile(r"[._]?(imp|imputation|mi_m|mi)_?", re.I)
_LEAST_REPLICATES = 10


def _series(columns: Iterable[str]) -> dict[str, list[str]]:
    """Names that differ only in their last number, which # stands for."""
    found: dict[str, list[str]] = {}
    for name in columns:
        found.setdefault(re.sub(r"\d+(?=\D*$)", "#", name), []).append(name)
    return {stem: members for stem, members in found.items() if len(members) > 1}


def plausible_values(columns: Iterable[str]) -> list[list[str]]:
    return [members for stem, members in _series(columns).items() if _PLAUSIBLE.search(stem)]


def _like_weights(table: Table, members: Sequence[str], stem: str) -> bool:
    if len(members) < _LEAST_REPLICATES or any(
        table.column(name).levels is not None for name in members
    ):
        return False
    columns = np.array([table.values(name, slice(2000)) for name in members])
    return (
        bool(re.search(r"w|rep|brr|jk|boot", stem, re.I))
        and not (columns < 0).any()
        and bool((columns % 1 > 0).any() or np.nanmax(columns, initial=0) > 100)
    )


def _is_mean(table: Table, target: str, members: Sequence[str]) -> bool:
    if any(table.column(name).levels is not None for name in (target, *members)):
        return False
    mean = np.mean([table.values(name) for name in members], axis=0)
    return bool(np.allclose(table.values(target), mean, rtol=1e-4, equal_nan=True))


def _copies(table: Table, name: str, samples: Sequence[Sample]) -> bool:
    """Its values split the rows evenly, and many other columns repeat in each part."""
    rows = np.concatenate([sample.rows for sample in samples])
    parts = tally(table.values(name, rows[:100_000]))
    if not 1 < len(parts) <= 200 or (not _IMPUTATION.fullmatch(name) and np.ptp(parts.counts)):
        return False
    last, other = (rows[table.values(name, rows) == value] for value in parts.values[-2:])
    pairs = (
        [tally(table.values(n, own)) for own in (last, other)] for n in table.names if n != name
    )
    same = [
        np.array_equal(a.values, b.values) and np.array_equal(a.counts, b.counts)
        for a, b in pairs
        if len(a) > 1
    ]
    return 2 * sum(same) > len(same) or (any(same) and bool(_IMPUTATION.fullmatch(name)))


def survey_findings(
    table: Table,
    features: Sequence[str],
    declared: Collection[str],
    targets: Sequence[str],
    samples: Sequence[Sample],
) -> Iterator[Finding]:
    for stem, members in _series(name for name in table.names if name not in declared).items():
        if _like_weights(table, members, stem):
            message = (
                f"and {len(members) - 1} more look like replicate weights. If so, pass "
                f"replicate_weights={stem.replace('#', '*')!r} with its `replicate_method`."
            )
            yield Finding(members[0], "replicate-weights", message)
    for members in plausible_values(table.names):
        remedy = "List them all as the `target`, so that their variance counts."
        if len(targets) == 1 and (targets[0] in members or _is_mean(table, targets[0], members)):
            what = "one" if targets[0] in members else "the mean"
            yield Finding(
                targets[0],
                "one-plausible-value",
                f"is {what} of the plausible values {listing(members, 3)}. {remedy}",
            )
        elif set(members) & set(features):
            yield Finding(
                members[0],
                "plausible-values",
                f"and {len(members) - 1} more look like plausible values. {remedy}",
            )
    for name in (n for n in table.names if n in features or _IMPUTATION.fullmatch(n)):
        if name not in declared and _copies(table, name, samples):
            message = (
                "seems to number copies of the same rows. If they are imputations, pass it "
                "as `imputation`."
            )
            yield Finding(name, "imputations", message)
