"""Features that give the target away. Beside one, every other effect is about 0."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from alescore.base.arrays import Bools, Floats, Ints
from alescore.base.errors import listing
from alescore.data.checks.findings import Finding
from alescore.data.table import Table

_LEAK_AUC = 0.99
_LEAK_CORRELATION = 0.995
_LEAST_ROWS = 20
_ROWS_FOR_A_LEVEL = 5
_MOST_ROWS = 50_000
_AMOUNT_VALUES = 10
_BY_CHANCE = 1e-6
_UNEXPLAINED = 1e-7  # of the variance
_ROWS_FOR_A_FORMULA = 2_000


class AuditedGroup(NamedTuple):
    """One group's rows, with their target as two classes, as a number, as both or as neither."""

    name: str
    rows: Ints
    positive: Bools | None = None
    score: Floats | None = None


def _auc(values: Floats, positive: Bools) -> float:
    """Return the share of pairs in which the positive row has the higher value. Ties count half."""
    positives = np.sort(values[positive])
    negatives = np.sort(values[~positive])
    below = sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right"))
    return (
        float(below / 2 / (len(positives) * len(negatives)))
        if 0 < len(positives) < len(values)
        else 0.5
    )


def _separates_classes(values: Floats, positive: Bools, *, numeric: bool) -> str | None:
    """Return the evidence if the feature, or merely having it, tells the classes apart."""
    present = ~np.isnan(values)
    areas = [_auc(present * 1.0, positive)]
    values = values[present]
    positive = positive[present]
    if len(values) >= _LEAST_ROWS and numeric:
        areas.append(_auc(values, positive))
    elif len(values) >= _LEAST_ROWS:
        level = np.unique(values, return_inverse=True)[1]
        if len(values) >= _ROWS_FOR_A_LEVEL * (level.max() + 1):
            level_means = np.bincount(level, positive) / np.bincount(level)
            areas.append(_auc(level_means[level], positive))
    best = 0.5 + np.nan_to_num(np.abs(np.array(areas) - 0.5)).max()
    return f"its AUC is {best:.3f}" if best >= _LEAK_AUC else None


def _exists_only_after_the_event(values: Floats, positive: Bools) -> str | None:
    """Return the evidence if an amount is 0 or missing in all the rows of one class."""
    has_amount = np.nan_to_num(values) != 0
    if has_amount.sum() < _LEAST_ROWS or len(np.unique(values[has_amount])) < _AMOUNT_VALUES:
        return None
    for in_class in (positive, ~positive):
        # The rare class can be missing from any subset by chance, and a rare amount harms little.
        unlikely = in_class.mean() ** has_amount.sum() < _BY_CHANCE
        if unlikely and in_class[has_amount].mean() >= 0.998 and has_amount[in_class].mean() >= 0.2:
            return "it has an amount only in the rows of one class"
    return None


def _copies_a_number(values: Floats, score: Floats) -> str | None:
    """Return the evidence if the feature is a rescaled, rounded or banded copy of the target."""
    both = pd.DataFrame({"feature": values, "target": score}).dropna()
    if len(both) < _LEAST_ROWS or (both.nunique() < 2).any():
        return None
    correlation = abs(both.rank().corr().iloc[0, 1])
    if correlation >= _LEAK_CORRELATION:
        return f"their rank correlation is {correlation:.3f}"
    bands = (
        both.groupby("feature")["target"].agg(["min", "max", "size"]).sort_values(["min", "max"])
    )
    gaps = bands["min"].to_numpy()[1:] - bands["max"].to_numpy()[:-1]
    # A strong effect can part the levels too, but it leaves a wide gap between them.
    adjoining = gaps.min() > 0 and np.median(gaps) < 0.05 * np.ptp(both["target"])
    if adjoining and (bands["size"] >= _LEAST_ROWS).sum() > 1:
        return "its values are bands of the target"
    return None


def _evidence(table: Table, name: str, sample: AuditedGroup, *, numeric: bool) -> str | None:
    thinned = slice(None, None, len(sample.rows) // _MOST_ROWS + 1)
    values = table.values(name, sample.rows[thinned])
    if sample.score is not None and (found := _copies_a_number(values, sample.score[thinned])):
        return found
    if sample.positive is None:
        return None
    positive = sample.positive[thinned]
    return _separates_classes(values, positive, numeric=numeric) or (
        _exists_only_after_the_event(values, positive) if numeric else None
    )


def _can_prove_a_leak_alone(sample: AuditedGroup) -> bool:
    if sample.positive is None:
        return True
    return bool(np.bincount(sample.positive, minlength=2).min() >= _LEAST_ROWS)


def leak_findings(
    table: Table, name: str, samples: Sequence[AuditedGroup], *, numeric: bool, named: bool
) -> list[Finding]:
    """Return the finding if a feature gives the target away. If the caller `named` it, it stays.

    A leak in one group alone is the worse kind, since it fakes a change in every other feature.
    """
    if all(sample.positive is None and sample.score is None for sample in samples):
        return []
    judged = [sample for sample in samples if _can_prove_a_leak_alone(sample)] or samples
    evidence = {s.name: _evidence(table, name, s, numeric=numeric) for s in judged}
    leaking = {group: found for group, found in evidence.items() if found}
    needed = 1 if _can_prove_a_leak_alone(judged[0]) else len(judged)
    if len(leaking) < needed:
        return []
    where = f" in {listing(leaking, 6)}" if len(leaking) < len(judged) else ""
    remedy = "If it is made from the target, or known only after it, leave it out with `exclude`."
    if not named:
        remedy += " To use it anyway, name it in `features`."
    message = f"alone gives away the target{where}: {next(iter(leaking.values()))}. {remedy}"
    return [Finding(name, "leak", message, overruled=named)]


def _exact_terms(features: Floats, target: Floats) -> Bools | None:
    """Return which columns a target is an exact weighted sum of, if it is one."""
    known = np.isfinite(target)
    usable = (
        np.isfinite(features[known]).mean(axis=0) > 0.5 if known.any() else np.zeros(0, dtype=bool)
    )
    rows = known & np.isfinite(features[:, usable]).all(axis=1) if usable.any() else known & False
    if rows.sum() < _LEAST_ROWS + 2 * usable.sum() or not np.ptp(target[rows]):
        return None
    centred = features[rows][:, usable] - features[rows][:, usable].mean(axis=0)
    outcome = target[rows] - target[rows].mean()
    slopes = np.linalg.lstsq(centred, outcome)[0]
    if np.var(outcome - centred @ slopes) > _UNEXPLAINED * np.var(outcome):
        return None
    usable[usable] = np.abs(slopes) * centred.std(axis=0) > 1e-3 * outcome.std()
    return np.asarray(usable)


def formula_findings(
    table: Table, numbers: Sequence[str], samples: Sequence[AuditedGroup], *, named: Collection[str]
) -> list[Finding]:
    """Return the finding if a numeric target is a sum, a difference, a product or a ratio of features."""
    sample = max(samples, key=lambda one: len(one.rows))
    if sample.score is None or not 1 < len(numbers) < _ROWS_FOR_A_FORMULA / 4:
        return []
    thinned = slice(None, None, len(sample.rows) // _ROWS_FOR_A_FORMULA + 1)
    features = np.column_stack([table.values(name, sample.rows[thinned]) for name in numbers])
    target = sample.score[thinned]
    with np.errstate(divide="ignore", invalid="ignore"):
        forms = [(features, target), (np.log(features), np.log(target))]
    for form in forms:
        if (terms := _exact_terms(*form)) is not None and terms.sum() > 1:
            first, *others = compress(numbers, terms)
            message = (
                f"with {listing(others, 6)} gives away the target, which is an exact formula of them. Leave "
                "out those that it is made from, with `exclude`. To use them anyway, name them in `features`."
            )
            return [Finding(first, "leak", message, overruled=first in named)]
    return []
