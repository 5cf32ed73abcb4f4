"""A result's answer, for a terminal or a notebook."""

import io
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import NamedTuple

import pandas as pd
from rich import box
from rich.console import Console
from rich.console import Group as RichGroup
from rich.table import Table as RichTable
from rich.text import Text

from alescore.base.checking import names
from alescore.base.flags import FLAGS, in_order
from alescore.base.text import printable
from alescore.output import findings
from alescore.output.display import DisplayColumn, DisplayTable
from alescore.output.findings import Sentence
from alescore.output.presentation import Presentation, is_ratio
from alescore.output.selection import Selection
from alescore.output.tables.effects import effects_table, regions_table
from alescore.output.tables.extras import pairs_table, results_table
from alescore.output.tables.focus import focus_table, forest_contrasts, subgroups_table
from alescore.output.tables.groups import HEADLINE, leading_tests
from alescore.output.tables.validation import (
    gap_table,
    has_directions,
    has_means,
    monotonicity_table,
)
from alescore.output.wording import OFF_THE_CURVE, WIDENED
from alescore.results.estimands.metrics import METRICS, universal_metrics
from alescore.results.records import SHRINKS, Record

_MOST_MODELS = 6
_MOST_CAUTIONS = 5
_MOST_PAIRS = 5
PIPED_WIDTH = 200

_COLUMN_MEANINGS = {
    "Importance": "Importance is how far a feature moves the average row, either way. It sets the order.",
    "Adjusted p": (
        "Adjusted p allows for the number of features. For an effect, it tests whether the curve "
        "is flat, and the effect is called clear where it is under the intervals' level."
    ),
    "AUA": "AUA is the average row's difference, and UAS that at the mean or last level.",
    "Off the curve": OFF_THE_CURVE,
}


class Section(NamedTuple):
    table: DisplayTable
    sentences: Sequence[Sentence] = ()


def _rival_texts(shown: Presentation, model: str, rival: str, group: str) -> dict[str, str]:
    """Return a rival's leading metric for each feature, read where that of `model` is."""
    metric = METRICS[shown.metrics[0]]
    in_group = [s for s in shown.summaries if str(s.cell.group or "") in (group, "")]
    leading = {s.axis.feature: s for s in in_group if s.cell.model == model}
    texts = {}
    for summary in (s for s in in_group if s.cell.model == rival):
        leader = leading.get(summary.axis.feature)
        site = (
            leader.site if leader and leader.site and leader.axis == summary.axis else summary.site
        )
        found = summary.estimate(metric, site).interval(summary.cell.conf_level)
        numbers = shown.numbers(
            summary.cell.outcome,
            found.estimate,
            found.conf_low,
            found.conf_high,
            metric=metric.name,
        )
        texts[summary.axis.feature] = numbers["estimate_text"]
    return texts


def _with_neighbours(
    shown: Presentation, table: DisplayTable, model: str, group: str
) -> DisplayTable:
    """Return the table with the other models' effects beside it, or for one model its other metrics."""
    rivals = [name for name in shown.models if name != model][:_MOST_MODELS]
    beside = {rival: _rival_texts(shown, model, rival, group) for rival in rivals}
    for name in () if rivals else universal_metrics():
        if name not in (shown.metrics[0], "aabsa"):
            own = effects_table(shown).select(group=group, model=model, metric=name).rows
            beside[METRICS[name].label] = {row["feature"]: row["estimate_text"] for row in own}
    rows = [dict(row) for row in table.rows]
    columns = []
    for i, (heading, texts) in enumerate(beside.items()):
        for row in rows:
            row[f"beside{i}"] = texts.get(row["feature"], "")
        columns.append(DisplayColumn(heading, f"beside{i}", numeric=True))
    return replace(table, rows=rows, columns=[*table.columns[:-2], *columns, *table.columns[-2:]])


def _effects_section(shown: Presentation) -> Section:
    """Return the sentences and the table of the leading model's effects."""
    group = shown.leading_group
    cell = next(cell for cell in shown.record.cells if str(cell.group or "") in (group, ""))
    table = effects_table(shown).select(metric=shown.metrics[0], model=cell.model, group=group)
    facts: list[str | None] = [
        f"model {cell.model}",
        f"{shown.by} {group}" if cell.group else None,
        cell.adjustment,
        f"{cell.n_rows:,} rows",
    ]
    if scores := cell.scores:
        facts.append(
            f"held-out R² {scores.r_squared:.2f}"
            if scores.numeric
            else f"held-out AUC {scores.auc:.2f}"
        )
    heading = (
        "Accumulated local effects, not margins" if shown.focus else "The most important features"
    )
    title = f"{heading}: {', '.join(filter(None, facts))}"
    return Section(
        replace(_with_neighbours(shown, table, cell.model, group), title=title),
        list(findings.of_effects(shown, table.rows)),
    )


def _captioned(table: DisplayTable) -> Section:
    return Section(replace(table, title=table.caption.removesuffix(".")))


def _sections(shown: Presentation, measure: str | None = None) -> list[Section]:
    """Return the parts of the printed answer that this result has, in order."""
    model = shown.models[0]
    selection = Selection(shown, measure=measure)
    if shown.record.kind == "regions":
        table = regions_table(shown).select(metric=shown.metrics[0])
        return [Section(table, list(findings.of_regions(shown, table.rows)))]
    sections = [_effects_section(shown)]
    if shown.record.kind == "comparison":
        sections.insert(0, Section(results_table(shown)))
    if shown.focus:
        sections.insert(0, _captioned(focus_table(selection)))
    if shown.record.subgroups and forest_contrasts(selection):
        sections.insert(1, _captioned(subgroups_table(selection)))
    if has_means(shown):
        table = gap_table(selection).select(model=model)
        sections.append(Section(table, list(findings.of_gap(shown, table.rows))))
    if tests := leading_tests(shown):
        table = tests.select(metric=HEADLINE, model=model)
        table = replace(table, title=f"{table.title}: model {model}")
        sections.append(Section(table, list(findings.of_tests(shown, table.rows))))
    if has_directions(shown):
        sections.append(Section(monotonicity_table(shown).select(model=model)))
    pairs = pairs_table(shown).select(group=shown.leading_group)
    if pairs.rows:
        strongest = sorted(pairs.rows, key=lambda row: -row["strength"])[:_MOST_PAIRS]
        sections.append(Section(replace(pairs, rows=strongest)))
    return sections


def _heading(shown: Presentation) -> str:
    heading = f"Effects on {shown.outcome.text}"
    if is_ratio(shown.metrics[0]):
        return f"{heading}, as ratios"
    return heading if shown.outcome.scale == "log-odds" else f"{heading}, in {shown.outcome.unit}"


def _cautions(shown: Presentation) -> list[str]:
    said = [f"Caution: {text}" for text in findings.cautions(shown)]
    if len(said) > _MOST_CAUTIONS:
        said[_MOST_CAUTIONS:] = [f"The report has {len(said) - _MOST_CAUTIONS} more cautions."]
    return said


def _footer(shown: Presentation, sections: Sequence[Section]) -> list[str]:
    """Return the lines that explain the columns and flags of these sections."""
    record = shown.record
    tables = [section.table for section in sections]
    headings = {column.heading for table in tables for column in table.shown}
    leading = METRICS[shown.metrics[0]]
    lines = [f"Effect is {leading.label}. {leading.meaning}"]
    if any(cell.simultaneous for cell in record.cells) and shown.has_intervals:
        lines[0] += f" {WIDENED}"
    lines += [meaning for heading, meaning in _COLUMN_MEANINGS.items() if heading in headings]
    if len(shown.models) > 1:
        lines.append("A model's column is its effect between the same two values.")
        has_trees = any(cell.engine == "trees" for cell in record.cells)
        if has_trees and "debiased" in shown.roles.values():
            lines[-1] += " Trees shrink effects."
    if any(row.get("sloped") for table in tables for row in table.rows):
        lines.append(METRICS["slope"].meaning)
    if SHRINKS in record.notes:
        lines.append(SHRINKS)
    if shown.has_intervals and not any(cell.tested for cell in record.cells):
        lines.append("Intervals cover the sampling of these rows, not a refitted model.")
    if len(shown.groups) > 1 and record.kind == "comparison":
        lines.append(
            f"This is the last of {len(shown.groups)} groups; importance() and the report have all."
        )
    if any(cell.measures for cell in record.cells):
        lines.append("The comparators are in side_by_side() and the report.")
    flags = in_order(flag for table in tables for flag in table.flags)
    return [*lines, *(f"{flag}: {FLAGS[flag]}" for flag in flags)]


def rich_table(table: DisplayTable) -> RichTable:
    """Return the table for a terminal. Cells go in as Text, so that [bold] is never markup."""
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    headings, *rows = table.texts
    for j, column in enumerate(table.shown):
        drawn.add_column(
            Text(printable(headings[j])),
            justify="right" if column.numeric else "left",
            overflow="fold",
            min_width=max(len(row[j]) for row in rows) if column.numeric else None,
        )
    for row in rows:
        drawn.add_row(*(Text(printable(cell)) for cell in row))
    return drawn


def titled(table: DisplayTable) -> RichGroup:
    """Return a table with its caption above it, and its notes below."""
    caption = table.caption.removesuffix(".") if table.rows else "No rows."
    notes = (Text(printable(note), "dim") for note in table.notes)
    return RichGroup(Text(printable(caption), "bold"), rich_table(table), *notes)


def terminal(record: Record, measure: str | None = None) -> RichGroup:
    """Return the answer. `measure` is the scale of the tables of a focus."""
    parts: list[Text | RichTable] = []
    footer = []
    for shown in Presentation.each_outcome(record):
        sections = _sections(shown, measure)
        opening = [Text(printable(caution), "yellow") for caution in _cautions(shown)]
        opening.append(Text(findings.lead(shown) + "\n"))
        parts += [Text(printable(_heading(shown)), "bold"), *([] if parts else opening)]
        for table, sentences in sections:
            parts.append(Text(printable(table.title), "bold"))
            parts += [Text(f"- {printable(sentence.flagged)}") for sentence in sentences]
            parts.append(rich_table(table))
        footer += _footer(shown, sections)
    return RichGroup(*parts, *(Text(printable(line), "dim") for line in names(footer)))


def text(record: Record) -> str:
    file = io.StringIO()
    Console(file=file, width=PIPED_WIDTH, color_system=None, force_jupyter=False).print(
        terminal(record)
    )
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def html(record: Record) -> str:
    parts = []
    for shown in Presentation.each_outcome(record):
        sections = _sections(shown)
        opening = "<br>".join(map(escape, [*_cautions(shown), findings.lead(shown)]))
        parts.append(f"<p><b>{escape(_heading(shown))}</b><br>{opening}</p>")
        for table, sentences in sections:
            headings, *rows = table.texts
            items = "".join(f"<li>{escape(sentence.flagged)}</li>" for sentence in sentences)
            cells = pd.DataFrame(rows, columns=headings).to_html(index=False, border=0)
            parts.append(f"<p><b>{escape(table.title)}</b></p><ul>{items}</ul>{cells}")
        parts.append(f"<p><small>{'<br>'.join(map(escape, _footer(shown, sections)))}</small></p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
