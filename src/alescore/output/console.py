"""A result's answer, for a terminal or a notebook."""

import io
from collections.abc import Sequence
from html import escape

import pandas as pd
from rich import box
from rich.console import Console
from rich.console import Group as RichGroup
from rich.table import Table as RichTable
from rich.text import Text

from alescore.base.checking import names
from alescore.base.text import printable
from alescore.output import findings
from alescore.output.answer import Section, sections_of
from alescore.output.display import DisplayTable
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.wording import flag_meanings
from alescore.results.estimands.metrics import METRICS
from alescore.results.records import SHRINKS, Record

_MOST_CAUTIONS = 5
PIPED_WIDTH = 200


def _cautions(shown: Presentation) -> list[str]:
    cautions = [f"Caution: {one.text}{one.remedy}" for one in findings.leading_cautions(shown)]
    if len(cautions) > _MOST_CAUTIONS:
        cautions[_MOST_CAUTIONS:] = [
            f"The report has {len(cautions) - _MOST_CAUTIONS} more cautions."
        ]
    return cautions


def cautions_of(record: Record) -> list[str]:
    """Return the cautions that open the answer."""
    return [printable(text) for text in _cautions(Presentation.each_outcome(record)[0])]


def _footer(shown: Presentation, sections: Sequence[Section]) -> list[str]:
    """Return the few lines without which the tables would be misread."""
    record = shown.record
    leading = METRICS[shown.metrics[0]]
    lines = [
        f"Effect is {leading.label}. {leading.meaning} {findings.meaning_of_clear(shown)}".rstrip()
    ]
    if len(shown.models) > 1:
        lines.append("A model's column is its effect between the same two values.")
    if any(row.get("sloped") for section in sections for row in section.table.rows):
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
    return [*lines, *flag_meanings(flag for section in sections for flag in section.table.flags)]


def _title(section: Section) -> str:
    """Return a section's title, with its unit where that is not the answer's own."""
    table = section.table
    return (
        table.caption.removesuffix(".")
        if section.name in ("focus", "hazards", "subgroups")
        else table.title
    )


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
        sections = list(sections_of(Selection(shown, measure=measure)))
        opening = [Text(printable(caution), "yellow") for caution in _cautions(shown)]
        opening.append(Text(findings.lead(shown) + "\n"))
        parts += [Text(printable(findings.heading(shown)), "bold"), *([] if parts else opening)]
        for section in sections:
            _, table, sentences = section
            parts.append(Text(printable(_title(section)), "bold"))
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
        sections = list(sections_of(Selection(shown)))
        opening = "<br>".join(map(escape, [*_cautions(shown), findings.lead(shown)]))
        parts.append(f"<p><b>{escape(findings.heading(shown))}</b><br>{opening}</p>")
        for section in sections:
            _, table, sentences = section
            headings, *rows = table.texts
            items = "".join(f"<li>{escape(sentence.flagged)}</li>" for sentence in sentences)
            cells = pd.DataFrame(rows, columns=headings).to_html(index=False, border=0)
            parts.append(f"<p><b>{escape(_title(section))}</b></p><ul>{items}</ul>{cells}")
        parts.append(f"<p><small>{'<br>'.join(map(escape, _footer(shown, sections)))}</small></p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
