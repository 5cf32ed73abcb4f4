"""The answer in plain sentences. Each is made of the cells of one display table."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from alescore.base.flags import FLAGS, in_order
from alescore.base.text import as_number, counted, joined
from alescore.output.display import DisplayRow
from alescore.output.presentation import Presentation, is_ratio
from alescore.output.tables.curves import curves_table
from alescore.output.tables.effects import axes_of, key_of
from alescore.output.tables.groups import prevalence_notes
from alescore.output.tables.validation import has_directions, monotonicity_table
from alescore.output.wording import MINUS, among_text, capitalised, model_text, p_clause
from alescore.results.estimands.metrics import METRICS

_MOST = 4
_MOST_LEVELS = 5
_WITHOUT_AN_EFFECT = {
    "unclear": "No clear effect: {}. That does not show that there is none.",
    "absent": "No effect: {}.",
    "untested": "Without an interval, nothing is called clear: {}.",
}
_WITHHELD = {
    "collinear": "other features determine each",
    "out-of-bounds": "the effect or its interval passes the outcome's whole range",
    "nested": "its levels lie within those of another feature, so it only adjusts",
    "linked": "other columns are tied to each, so that it cannot change alone",
    "small-group": "this group has too few rows",
    "own-grid": "the groups share too little of its range",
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


def _amount(row: DisplayRow, text: str) -> str:
    """Return a number with the outcome's unit, if it has one."""
    outcome = row["outcome"]
    return f"{text} {outcome.short_unit}".rstrip()


def _size(text: str) -> str:
    return text.lstrip(f"+-{MINUS}")


def _compared(shown: Presentation, row: DisplayRow) -> tuple[str, str]:
    """Return an effect as words such as "5.0 points higher", and its interval in brackets."""
    interval = row["interval_text"]
    if row["null"]:
        words = f"{row['estimate_text']} times as high"
    else:
        rises = row["estimate"] > 0
        words = f"{_amount(row, _size(row['estimate_text']))} {'higher' if rises else 'lower'}"
        if row["low"] * row["high"] > 0:
            ends = [_size(row["low_text"]), _size(row["high_text"])]
            interval = " to ".join(ends if rises else reversed(ends))
        elif interval:
            interval = f"for the difference {interval}"
    return words, f" ({shown.level} interval {interval})" if interval else ""


def _at(value: str) -> str:
    """Return a value after its preposition: "at 40", but "for women"."""
    return f"{'at' if math.isfinite(as_number(value)) else 'for'} {value}"


def _effect_text(shown: Presentation, row: DisplayRow) -> str:
    """Return the effect that a finding quotes in words, with its interval."""
    words, interval = _compared(shown, row)
    text = f"{words} {_at(row['end'])} {'as' if row['null'] else 'than'} {_at(row['start'])}"
    return text + interval + among_text(row["overlap"])


def _other_levels(shown: Presentation, row: DisplayRow) -> str:
    """Return a sentence on a nominal feature's other levels, against the same reference."""
    finding = row["finding"]
    axis = axes_of(shown)[key_of(row)]
    if (
        row["kind"] != "nominal"
        or finding["null"]
        or finding["start"] != axis.levels[axis.reference]
    ):
        return ""
    points = (
        curves_table(shown)
        .select(feature=row["feature"], model=row["model"], group=row["group"])
        .rows
    )
    levels = [
        p
        for p in points
        if p["role"] == "point" and p["value"] not in (finding["start"], finding["end"])
    ]
    levels.sort(key=lambda point: -abs(point["estimate"]))
    texts = joined((f"{point['cell_text']} for {point['value']}" for point in levels), _MOST_LEVELS)
    return f" Against {finding['start']}, the difference is {texts}." if levels else ""


def _has_effect(row: DisplayRow) -> bool:
    return row["finding"]["verdict"] in ("clear", "present")


def _effect(shown: Presentation, row: DisplayRow, name: str) -> Sentence:
    finding = row["finding"]
    if not _has_effect(row):
        return Sentence(f"{name} acts only off its curve, {_amount(row, row['off'])}.")
    text = f"{name} matters, but the size of its effect is uncertain."
    if math.isfinite(finding["estimate"]):
        effect = _effect_text(shown, finding)
        text = f"{name}: {row['outcome'].phrase} is {effect}.{_other_levels(shown, row)}"
    off = f" Off the curve, {row['off']}." if finding["acts_apart"] else ""
    return Sentence(text + off, tuple(in_order(finding["flag_set"] - {"limited-overlap"})))


def of_effects(shown: Presentation, rows: Sequence[DisplayRow]) -> Iterator[Sentence]:
    """Yield the findings of one model in one group, from those rows of the effects' table."""
    acting = []
    others = defaultdict(list)
    for row in rows:
        if _has_effect(row) or row["finding"]["acts_apart"]:
            acting.append(row)
        else:
            others[row["finding"]["verdict"]].append(row)

    for row in acting[:_MOST]:
        yield _effect(shown, row, row["label"])
    informative = [row["label"] for row in acting if row["finding"]["informative_missing"]]
    if informative:
        yield Sentence(
            f"Whether {joined(informative)} is missing itself predicts the outcome. If it is missing because "
            "of the outcome, the effects here are biased, and need multiple imputation (`imputation`)."
        )
    lesser = [
        row["label"] if _has_effect(row) else f"{row['label']} (only where it is missing)"
        for row in acting[_MOST:]
    ]
    if lesser:
        what = "an effect" if acting[_MOST]["finding"]["verdict"] == "present" else "a clear effect"
        yield Sentence(f"Less important, but with {what}: {joined(lesser)}.")
    for verdict, text in _WITHOUT_AN_EFFECT.items():
        if others[verdict]:
            yield Sentence(text.format(joined((row["label"] for row in others[verdict]), 5)))
    withheld = defaultdict(list)
    for row in others["unusable"]:
        reasons = (reason for flag, reason in _WITHHELD.items() if flag in row["flag_set"])
        withheld[next(reasons, "it is not defined here")].append(row["label"])
    for reason, labels in withheld.items():
        yield Sentence(f"No usable estimate for {joined(labels)}: {reason}.")


def of_focus(shown: Presentation, lines: Sequence[DisplayRow]) -> Iterator[Sentence]:
    """Yield, for each feature in focus, its risks or means and their contrasts with the reference."""
    percent = shown.outcome.percent
    known = [line for line in lines if line.get("level_estimate_text")]
    for label, of_feature in groupby(known, key=lambda line: line["label"]):
        values = list(of_feature)
        reference = next((line for line in values if line["adjusted"]["is_reference"]), None)
        others = [
            line for line in values if line is not reference and line["adjusted"]["estimate_text"]
        ]
        if reference is None or not others:
            continue
        if len(others) > _MOST_LEVELS - 2 and axes_of(shown)[key_of(reference["adjusted"])].numeric:
            others = [others[0], others[-1]]
        parts = []
        for line in others:
            words, interval = _compared(shown, line["adjusted"])
            if line["adjusted"]["metric"] in ("odds-ratio", "hazard-ratio"):
                words = f"{line['adjusted']['metric'].replace('-', ' ')} {line['adjusted']['estimate_text']}"
            parts.append(
                f"{capitalised(_at(line['value']))} it is {line['level_estimate_text']}{percent}, "
                f"{words}{interval}."
            )
        start = f"{reference['level_estimate_text']}{percent} where {label} is {reference['value']}"
        start += among_text(others[0]["adjusted"]["overlap"]).replace("both", "its levels all")
        yield Sentence(
            f"{capitalised(shown.outcome.phrase)} is {start}. {' '.join(parts[:_MOST_LEVELS])}"
        )


def of_hazards(shown: Presentation, lines: Sequence[DisplayRow]) -> Iterator[Sentence]:
    """Yield the hazard ratios of the feature in focus."""
    rows = [
        line["adjusted"]
        for line in lines
        if "adjusted" in line and not line["adjusted"]["is_reference"]
    ]
    parts = [
        f"{row['estimate_text']} {_at(row['end'])} against {row['start']}{_compared(shown, row)[1]}"
        for row in rows
        if row["estimate_text"]
    ]
    if parts:
        yield Sentence(f"The hazard ratio is {joined(parts, _MOST_LEVELS)}.")


def of_subgroups(rows: Sequence[DisplayRow]) -> Iterator[Sentence]:
    """Yield each modifier's test of interaction: for an exposure with several levels, the joint one."""
    tests = [row for row in rows if row["p_joint_text"]] or [
        row for row in rows if row["p_interaction_text"]
    ]
    parts = [
        f"{p_clause(row['p_joint' if row['p_joint_text'] else 'p_interaction'])} for {row['modifier']}"
        for row in tests
    ]
    if parts:
        yield Sentence(
            f"The test that the effect is the same in each subgroup gives {joined(parts)}."
        )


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
    size = row["first_text"] if is_ratio(row["metric"]) else _amount(row, row["first_text"])
    first = f"{size} in {row['first_group']}"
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


def _comparison(shown: Presentation, row: DisplayRow, kind: str) -> Sentence:
    """Return how one feature's effect differs between the groups."""
    what = f"effect from {row['start']} to {row['end']}"
    if row["sloped"]:
        what = "overall slope"
    elif row["end"] is None:
        what = METRICS[row["metric"]].label
    size = ""
    if row.get("estimate_text"):
        interval = (
            f", {shown.level} interval {row['interval_text']}" if row["interval_text"] else ""
        )
        size = f" ({kind} {row['estimate_text']}{row.get('per', '')}{interval})"
    return Sentence(
        f"{row['label']}: the {what} {_course(shown, row)}{size}.", tuple(in_order(row["flag_set"]))
    )


def _described_differences(
    shown: Presentation, rows: Sequence[DisplayRow], kind: str
) -> Iterator[Sentence]:
    """Yield a fitted model's largest differences between segments. It is described, and not tested."""
    spans = [(abs(row["last"] - row["first"]), row) for row in rows if "first" in row]
    least = 1e-6 * max((abs(row["first"]) for _, row in spans), default=0)
    spans = sorted((pair for pair in spans if pair[0] > least), key=lambda pair: -pair[0])
    for _, row in spans[: _MOST - 1]:
        yield _comparison(shown, row, kind)
    if spans:
        yield Sentence("The model is the same throughout: what differs is the rows.")
    else:
        yield Sentence(f"Each effect is the same in every {shown.by}.")


def of_tests(
    shown: Presentation, rows: Sequence[DisplayRow], further: Sequence[DisplayRow] = ()
) -> Iterator[Sentence]:
    """Yield one model's findings across groups, from its headline tests and any `further` ones."""
    kind = (
        rows[0]["test"]
        if shown.over is not None and rows[0]["test"] != "homogeneity"
        else "difference"
    )
    if not any(cell.tested for cell in shown.record.cells):
        yield from _described_differences(shown, rows, kind)
        return
    tested = [row for row in rows if math.isfinite(row["p_adjusted"])]
    if not tested:
        return
    yield from map(Sentence, prevalence_notes(shown))

    clear = [row for row in tested if row["clear"]]
    for row in clear[:_MOST]:
        yield _comparison(shown, row, kind)
    share = f"{len(clear) or 'none'} of {counted(len(tested), 'test')}"
    text = f"A clear {kind} shows in {share}, allowing for their number."
    others = [
        f"{row['label']} ({row['within']})" if row["within"] else row["label"]
        for row in clear[_MOST:]
    ]
    yield Sentence(f"{text} Beside those above, it shows in {joined(others)}." if others else text)

    trending = {row["feature"] for row in clear}
    uneven = [row for row in further if row["clear"] and row["feature"] not in trending]
    if uneven:
        labels = joined(row["label"] for row in uneven)
        yield Sentence(
            f"Without a clear trend, the effect of {labels} clearly differs by {shown.by}."
        )
    for row in uneven[: _MOST - 1]:
        yield _comparison(shown, row, "difference")


def of_gap(shown: Presentation, rows: Sequence[DisplayRow]) -> Iterator[Sentence]:
    """Yield how far one model's mean prediction differs, and the features behind most of that."""
    *features, _, total = rows
    yield Sentence(
        f"As predicted, {shown.outcome.phrase} is {total['mean_a_text']} in {total['a']} and "
        f"{total['mean_b_text']} in {total['b']}, a gap of {_amount(total, total['estimate_text'])}."
    )
    for row in features:
        if row["part"] in shown.record.by:
            size = _amount(row, row["estimate_text"])
            yield Sentence(f"The model uses {row['label']} itself, which makes {size} of that gap.")
    features = [row for row in features if row["part"] not in shown.record.by]
    large = [
        row for row in features[:3] if abs(row["estimate"]) > max(abs(total["estimate"]) / 10, 1e-9)
    ]
    if large:
        parts = joined(f"{row['label']} ({row['estimate_text']})" for row in large)
        yield Sentence(
            f"The largest {'parts come' if len(large) > 1 else 'part comes'} from {parts}."
        )


class Caution(NamedTuple):
    """What would void the findings: of every model, or of one. `remedy` is for the analyst alone."""

    text: str
    model: str = ""
    remedy: str = ""


def cautions(shown: Presentation) -> Iterator[Caution]:
    """Yield each fault in the data, poor model and failed check."""
    record = shown.record
    for finding in record.audit._findings if record.audit else ():
        if finding.leads or (finding.overruled and finding.warns):
            yield Caution(finding.diagnosis, remedy=finding.text.removeprefix(finding.diagnosis))
    poor = defaultdict(list)
    for row in shown.readable(shown.frame("performance")):
        for flag in in_order(row["flag_set"]) if shown.roles[row["model"]] != "average" else ():
            poor[row["model"], flag].append(row["group"])
    for (model, flag), groups in poor.items():
        where = f" in {shown.by} {joined(groups)}" if shown.groups else ""
        yield Caution(f"{capitalised(model_text(model))}{where}: {FLAGS[flag]}", model)
    for row in monotonicity_table(shown).rows if has_directions(shown) else ():
        if not row["holds"]:
            where = f" in {shown.by} {row['group']}" if row["group"] else ""
            size = f", by up to {_amount(row, row['largest_text'])}" if row["largest_text"] else ""
            text = (
                f"{capitalised(model_text(row['model']))} is not {row['direction']} in {row['label']} for "
                f"{row['share_against_text']} of the rows{where}{size}."
            )
            yield Caution(text, row["model"])


def leading_cautions(shown: Presentation) -> list[Caution]:
    """Return the cautions that the answer gives. In a study, those of the other models are only notes."""
    is_study = shown.record.kind == "study"
    return [one for one in cautions(shown) if not is_study or one.model in ("", shown.models[0])]


def heading(shown: Presentation) -> str:
    text = f"Effects on {shown.outcome.phrase}"
    if shown.facts.taken_as_number:
        text += ", which is taken as a number"
    if is_ratio(shown.metrics[0]):
        return f"{text}, as ratios"
    return (
        f"{text}, in {shown.outcome.unit}" if shown.outcome.scale in ("probability", "sd") else text
    )


def lead(shown: Presentation) -> str:
    """Return the sentences that say what kind of numbers follow."""
    what = "the outcome" if "debiased" in shown.roles.values() else "a model's prediction"
    text = (
        f"The numbers show how {what} differs with each feature, among rows that are alike in the "
        "other features. They are associations, not causes."
    )
    if obstacle := shown.facts.not_debiased:
        text += (
            " They describe the fitted models, and their intervals need not cover the true effect. "
            f"The debiased estimate could not be made, because {obstacle}."
        )
    if shown.outcome.counts and not shown.outcome.is_rate:
        text += (
            " The model predicts a count, so ratios lead. If it had an offset, its differences "
            "need `exposure`."
        )
    return text


def meaning_of_clear(shown: Presentation) -> str:
    """Return the sentence that says what a clear effect is, if the result tests any."""
    cell = shown.record.cells[0]
    if not (shown.has_intervals and cell.tested):
        return ""
    return (
        f"An effect or a change is called clear where its p-value is under {1 - cell.conf_level:.2g}, "
        "after allowing for the number of features."
    )
