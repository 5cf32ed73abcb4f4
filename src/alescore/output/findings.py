"""The answer in plain sentences. Each is made of the cells of one display table."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from alescore.base.flags import FLAGS, in_order
from alescore.base.text import counted
from alescore.output.display import DisplayRow
from alescore.output.presentation import Presentation, is_ratio
from alescore.output.tables.groups import prevalence_notes
from alescore.output.tables.validation import has_directions, monotonicity_table
from alescore.output.wording import among_text, joined
from alescore.results.estimands.metrics import METRICS
from alescore.results.frames.effects import quality_flags

_MOST = 4
_WITHOUT_AN_EFFECT = {
    "unclear": "No clear effect: {}. That does not show that there is none.",
    "absent": "No effect: {}.",
    "untested": "Without an interval, nothing is called clear: {}.",
}
_WITHHELD = {
    "linked": "other columns are tied to each, so that it cannot change alone",
    "collinear": "other features determine each",
    "out-of-bounds": "the effect or its interval passes the outcome's whole range",
    "small-group": "this group has too few rows",
    "small-cells": "too few rows hold its values",
    "constant": "it has one value here",
    "absent": "it has no value here",
}


class Sentence(NamedTuple):
    text: str
    flags: tuple[str, ...] = ()

    @property
    def flagged(self) -> str:
        """Return the text, followed by its flags."""
        return f"{self.text} It is flagged {joined(self.flags)}." if self.flags else self.text


def _unit(row: DisplayRow) -> str:
    outcome = row["outcome"]
    return "points" if outcome.scale == "probability" else str(outcome.unit)


def _size(text: str) -> str:
    return text.lstrip("+-")


def _effect_text(shown: Presentation, row: DisplayRow) -> str:
    """Return the effect that a finding quotes in words, with its interval."""
    interval = row["interval_text"]
    if row["null"]:
        text = f"{row['estimate_text']} times as high at {row['end']} as at {row['start']}"
    else:
        rises = row["estimate"] > 0
        size = f"{_size(row['estimate_text'])} {_unit(row)}"
        text = f"{size} {'higher' if rises else 'lower'} at {row['end']} than at {row['start']}"
        if row["low"] * row["high"] > 0:
            interval = " to ".join(
                [_size(row["low_text"]), _size(row["high_text"])][:: 1 if rises else -1]
            )
    text += f" ({shown.level} interval {interval})" if interval else ""
    return text + among_text(row["overlap"])


def _has_effect(row: DisplayRow) -> bool:
    return row["finding"]["verdict"] in ("clear", "present")


def _effect(shown: Presentation, row: DisplayRow, name: str) -> Sentence:
    finding = row["finding"]
    if not _has_effect(row):
        return Sentence(f"{name}: acts off its curve, {row['off']} {_unit(row)}.")
    text = "it matters, but its size is uncertain"
    if math.isfinite(finding["estimate"]):
        text = _effect_text(shown, finding)
    off = f" Off the curve, {row['off']}." if finding["acts_apart"] else ""
    flags = in_order(finding["flag_set"] - {"limited-overlap"})
    return Sentence(f"{name}: {text}.{off}", tuple(flags))


def of_effects(shown: Presentation, rows: Sequence[DisplayRow]) -> Iterator[Sentence]:
    """Yield the findings of one model in one group, from those rows of the effects' table."""
    acting = [row for row in rows if _has_effect(row) or row["finding"]["acts_apart"]]
    others = defaultdict(list)
    for row in rows:
        if not (_has_effect(row) or row["finding"]["acts_apart"]):
            others[row["finding"]["verdict"]].append(row)
    for row in acting[:_MOST]:
        yield _effect(shown, row, row["label"])
    lesser = [
        row["label"] if _has_effect(row) else f"{row['label']} (only where it is missing)"
        for row in acting[_MOST:]
    ]
    if lesser:
        what = "an effect" if acting[_MOST]["finding"]["verdict"] == "present" else "a clear effect"
        yield Sentence(f"Less important, but with {what}: {joined(lesser, len(lesser))}.")

    for verdict, text in _WITHOUT_AN_EFFECT.items():
        if others[verdict]:
            yield Sentence(text.format(joined((row["label"] for row in others[verdict]), 5)))
    withheld = defaultdict(list)
    for row in others["unusable"]:
        reasons = (reason for flag, reason in _WITHHELD.items() if flag in row["flag_set"])
        withheld[next(reasons, "it is not defined here")].append(row["label"])
    for reason, labels in withheld.items():
        yield Sentence(f"No usable estimate for {joined(labels)}: {reason}.")


def of_regions(shown: Presentation, rows: Sequence[DisplayRow]) -> Iterator[Sentence]:
    for position, row in enumerate(rows):
        name = (
            f"Where {row['group']} ({row['share_text']} of the rows)"
            if position
            else f"{row['label']}, for everyone"
        )
        yield _effect(shown, row, name) if _has_effect(row) else Sentence(f"{name}: no effect.")
    if len(rows) == 1:
        yield Sentence("No split on another feature changes this effect much.")


def _course(shown: Presentation, row: DisplayRow) -> str:
    """Return a phrase such as "grew from +5.0 points in 2009 to +12.0 in 2019"."""
    unit = "" if row.get("null") or is_ratio(row["metric"]) else f" {_unit(row)}"
    first = f"{row['first_text']}{unit} in {row['first_group']}"
    last = f"{row['last_text']} in {row['last_group']}"
    if row["test"] == "homogeneity":
        return f"ranges from {first} to {last}"
    if shown.over is None:
        return f"is {first} and {last}"
    start, end, change = (row[name] - row["null"] for name in ("first", "last", "estimate"))
    verb = "grew" if abs(end) > abs(start) else "shrank"
    if start * end < 0 or (end - start) * change < 0:
        verb = "went"
    return f"{verb} from {first} to {last}"


def of_tests(shown: Presentation, rows: Sequence[DisplayRow]) -> Iterator[Sentence]:
    """Yield the findings of one model's tests across groups, from those rows of their table."""
    tested = [row for row in rows if math.isfinite(row["p_adjusted"])]
    if not tested:
        return
    kind = (
        rows[0]["test"]
        if shown.over is not None and rows[0]["test"] != "homogeneity"
        else "difference"
    )
    yield from map(Sentence, prevalence_notes(shown))
    clear = [row for row in tested if row["clear"]]
    for row in clear[:_MOST]:
        what = f"effect from {row['start']} to {row['end']}"
        if row["sloped"]:
            what = "overall slope"
        elif row["end"] is None:
            what = METRICS[row["metric"]].label
        size = ""
        if row.get("interval_text"):
            size = (
                f" ({kind} {row['estimate_text']}{row.get('per', '')}, "
                f"{shown.level} interval {row['interval_text']})"
            )
        yield Sentence(
            f"{row['label']}: the {what} {_course(shown, row)}{size}.",
            tuple(in_order(row["flag_set"])),
        )
    share = f"{len(clear) or 'none'} of {counted(len(tested), 'test')}"
    text = f"A clear {kind} shows in {share}, allowing for their number."
    others = [
        f"{row['label']} ({row['within']})" if row["within"] else row["label"]
        for row in clear[_MOST:]
    ]
    if others:
        text += f" Beside those above, it shows in {joined(others, len(others))}."
    elif kind == "trend" and not clear:
        text += " A trend can miss a rise and a fall, which the test of homogeneity looks for."
    yield Sentence(text)
    if clear and shown.record.kind == "explanation":
        yield Sentence("The model is the same throughout: what differs is the rows.")


def of_gap(shown: Presentation, rows: Sequence[DisplayRow]) -> Iterator[Sentence]:
    """Yield how far one model's mean prediction differs, and the features behind most of that."""
    *features, _, total = rows
    yield Sentence(
        f"The mean of {shown.outcome.text} is {total['mean_a_text']} in {total['a']} and "
        f"{total['mean_b_text']} in {total['b']}, a gap of {total['estimate_text']} {_unit(total)}."
    )
    for row in features:
        if row["part"] in shown.record.by:
            yield Sentence(
                f"The model uses {row['label']} itself, which makes {row['estimate_text']} {_unit(row)} "
                "of that gap."
            )
    features = [row for row in features if row["part"] not in shown.record.by]
    large = [
        row for row in features[:3] if abs(row["estimate"]) > max(abs(total["estimate"]) / 10, 1e-9)
    ]
    if large:
        parts = joined(f"{row['label']} ({row['estimate_text']})" for row in large)
        yield Sentence(
            f"The largest {'parts come' if len(large) > 1 else 'part comes'} from {parts}."
        )


def cautions(shown: Presentation) -> Iterator[str]:
    """Yield what would void the findings: a fault in the data, a poor model or a failed check."""
    record = shown.record
    for finding in record.audit._findings if record.audit else ():
        if finding.leads or (finding.overruled and finding.warns):
            yield finding.diagnosis
    poor = defaultdict(list)
    for cell in record.cells:
        for flag in quality_flags(cell) if cell.role == "learner" else ():
            poor[cell.model, flag].append(str(cell.group))
    for (model, flag), groups in poor.items():
        where = f" in {shown.by} {joined(groups)}" if shown.groups else ""
        yield f"Model {model}{where}: {FLAGS[flag]}"
    for row in monotonicity_table(shown).rows if has_directions(shown) else ():
        if not row["holds"]:
            where = f" in {shown.by} {row['group']}" if row["group"] else ""
            size = f", by up to {row['largest_text']} {_unit(row)}" if row["largest_text"] else ""
            yield (
                f"Model {row['model']} is not {row['direction']} in {row['label']} for "
                f"{row['share_against_text']} of the rows{where}{size}."
            )


def lead(shown: Presentation) -> str:
    """Return the sentences that say what kind of numbers follow."""
    what = "the outcome" if "debiased" in shown.roles.values() else "a model's prediction"
    text = (
        f"The numbers show how {what} differs with each feature, among rows that are alike in the "
        "other features. They are associations, not causes."
    )
    if obstacle := shown.settings.get("not_debiased"):
        text += (
            " They describe the fitted models, and their intervals need not cover the true effect. "
            f"The debiased estimate could not be made, because {obstacle}."
        )
    if shown.outcome.counts and shown.outcome.scale != "rate":
        text += (
            " The model predicts a count, so ratios lead. If it had an offset, its differences "
            "need `exposure`."
        )
    return text
