"""The answer in plain sentences. They speak of predictions and associations, never of causes."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alescore.core.flags import FLAGS, in_order
from alescore.core.text import counted
from alescore.tables.effects import quality_flags
from alescore.views.rows import SIGNIFICANT, Rows, ranked
from alescore.views.wording import joined

_MOST = 4
_WITHHELD = {
    "linked": "other columns are tied to each, so that it cannot change alone",
    "collinear": "other features determine each",
    "out-of-bounds": "the effect or its interval passes the outcome's whole range",
    "small-group": "this group has too few rows",
}


class Sentence(NamedTuple):
    text: str
    flags: tuple[str, ...] = ()


def _unit(rows: Rows) -> str:
    return "points" if rows.outcome.scale == "probability" else rows.outcome.unit


def _size_interval(rows: Rows, row: Any) -> str:
    """For a sentence that has already said "higher" or "lower"."""
    if not np.isfinite(row.low):
        return ""
    low, high = (rows.number(abs(end), signed=False) for end in (row.low, row.high))
    if row.low < 0 < row.high:
        return f" ({rows.level} interval {low} lower to {high} higher)"
    return f" ({rows.level} interval {' to '.join([low, high] if row.low >= 0 else [high, low])})"


def _rise(rows: Rows, row: Any, name: str) -> Sentence:
    return Sentence(
        f"{name}: {rows.number(abs(row.estimate), signed=False)} {_unit(rows)} "
        f"{'higher' if row.estimate > 0 else 'lower'} at {row.end} than at {row.start}"
        f"{_size_interval(rows, row)}." + ((f" Off the curve, {row.off}.") if (row.off) else ""),
        tuple(in_order(row.flag_set)),
    )


def effects(rows: Rows, own: pd.DataFrame) -> Iterator[Sentence]:
    """Yield the findings of one model's MUA in one group."""
    own = own.set_index("label", drop=False).loc[ranked(own)]
    for row in own[own["verdict"] == "clear"].head(_MOST).itertuples():
        yield _rise(rows, row, row.label)
    if len(others := own[own["verdict"] == "clear"]["label"][_MOST:]):
        yield Sentence(f"Smaller effects are also clear for {joined(others, len(others))}.")
    if len(unclear := own[own["verdict"] == "unclear"]):
        named = joined(
            (
                row.label + ((f" (but {row.off})") if (row.off) else "")
                for row in unclear.itertuples()
            ),
            5,
        )
        if unclear["p_flat"].notna().any():
            yield Sentence(f"No clear effect: {named}. That does not show that there is none.")
        else:
            yield Sentence(f"No {'clear ' if rows.has_intervals else ''}effect: {named}.")
    unusable = own[own["verdict"] == "unusable"]
    for flag, reason in _WITHHELD.items():
        flagged = unusable["flag_set"].map(lambda flags, flag=flag: flag in flags).astype(bool)
        if flagged.any():
            yield Sentence(
                f"No usable estimate for {joined(unusable[flagged]['label'])}: {reason}."
            )
        unusable = unusable[~flagged]


def regions(rows: Rows) -> Iterator[Sentence]:
    everyone, *others = rows.of("mua").itertuples()
    shares = {str(cell.group): cell.share or 0 for cell in rows.record.cells}
    yield _rise(rows, everyone, f"{everyone.label}, for everyone")
    for row in others:
        name = f"Where {row.group} ({shares[row.group]:.0%} of the rows)"
        yield (
            _rise(rows, row, name) if abs(row.estimate) > 1e-9 else Sentence(f"{name}: no effect.")
        )
    if not others:
        yield Sentence("No split on another feature changes this effect much.")


def _course(rows: Rows, row: Any) -> str:
    """Such as "grew from +5.0 points in 2009 to +12.0 in 2019"."""
    frame = rows.at_common_places
    kind = rows.across.kind if rows.across else ""
    own = frame[
        (frame["model"] == row.model)
        & (frame["feature"] == row.feature)
        & (frame["metric"] == row.metric)
    ]
    own = (own[own["within"] == row.within] if kind == "trend" else own).dropna(subset="estimate")
    first, *_, last = (own.sort_values("estimate") if kind == "difference" else own).itertuples()
    verb = "grew" if abs(last.estimate) > abs(first.estimate) else "shrank"
    if first.estimate * last.estimate < 0 or (last.estimate - first.estimate) * row.estimate < 0:
        verb = "went"
    return (
        f"{'ranges' if kind == 'difference' else verb} from {rows.number(first.estimate)} {_unit(rows)} in "
        f"{first.group} to {rows.number(last.estimate)} in {last.group}"
    )


def changes(rows: Rows, model: str) -> Iterator[Sentence]:
    if rows.across is None:
        return
    kind, _, frame = rows.across
    own = rows.tested(frame[frame["model"] == model]).dropna(subset="p_adjusted")
    clear = own[own["p_adjusted"] < SIGNIFICANT]
    for row in clear.head(_MOST).itertuples():
        size = (
            f"{kind} {rows.number(row.estimate, fine=True)}, {rows.level} interval "
            f"{rows.span(row.low, row.high, fine=True)}"
        )
        what = "overall slope" if row.sloped else f"effect from {row.start} to {row.end}"
        yield Sentence(
            f"{row.label}: the {what} {_course(rows, row)}"
            + ((f" ({size})") if (kind != "difference") else "")
            + ".",
            tuple(in_order(row.flag_set)),
        )
    if len(own):
        others = [
            row.label + ((f" ({row.within})") if (row.within) else "")
            for row in clear[_MOST:].itertuples()
        ]
        yield Sentence(
            f"A clear {kind} shows in {len(clear) or 'none'} of "
            f"{counted(len(own), 'test')}{' of overall slopes and steps' * bool(own['sloped'].any())}, "
            "allowing for their number."
            + ((f" The others are {joined(others, len(others))}.") if (others) else "")
        )
    if len(clear) and rows.record.kind == "explanation":
        yield Sentence("The model is the same throughout: what differs is the rows.")


def cautions(rows: Rows) -> Iterator[Sentence]:
    """What would void the findings: a fault in the data, or a poor model in any group."""
    record = rows.record
    for finding in record.audit._findings if record.audit else ():
        if finding.leads or (finding.overruled and finding.warns):
            yield Sentence(finding.diagnosis)
    poor: dict[tuple[str, str], list[str]] = {}
    for cell in (cell for cell in record.cells if cell.role == "learner"):
        for flag in quality_flags(cell):
            poor.setdefault((cell.model, flag), []).extend([cell.group.text] if cell.group else [])
    for (model, flag), groups in poor.items():
        yield Sentence(
            f"Model {model}{f' in {rows.by} {joined(groups)}' * bool(groups)}: {FLAGS[flag]}"
        )


def lead(rows: Rows) -> str:
    what = "the outcome" if "debiased" in rows.roles.values() else "a model's prediction"
    obstacle = json.loads(rows.record.settings).get("not_debiased")
    opening = ""
    if obstacle:
        opening = (
            "These numbers describe the fitted models, and their intervals need not cover the true "
            f"effect. The debiased estimate could not be made, because {obstacle}. "
        )
    return opening + (
        f"How {what} differs with each feature, among rows that are alike in the other features. "
        "These are associations, not causes."
    )
