"""The Word document: the methods, and the findings as paragraphs with numbered tables and figures."""

import io
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import altair as alt

from alescore.base.errors import AlescoreError
from alescore.base.files import PathLike, write_atomically
from alescore.base.text import joined, printable
from alescore.output import findings
from alescore.output.answer import Section, sections_of
from alescore.output.charts.kinds import KINDS
from alescore.output.display import DisplayTable
from alescore.output.exports import PAGE_INCHES, add_word_table, new_document
from alescore.output.methods import REFERENCES, methods
from alescore.output.rendering import picture_of
from alescore.output.selection import Selection, selections
from alescore.output.tables.manuscript import LAYOUTS, frame_table, manuscript_table
from alescore.output.wording import flag_meanings
from alescore.results.frames.registry import Choice, frame_if_any, report_tables
from alescore.results.records import Record

_PIXELS_IN_AN_INCH = 210
_TALLEST_INCHES = 7.5
_EMU_IN_AN_INCH = 914_400
# By section: its heading, and its charts.
_SECTIONS = {
    "focus": ("The exposure", ("dose",)),
    "hazards": ("Hazard ratios", ()),
    "subgroups": ("Subgroups", ("forest",)),
    "effects": ("The features' effects", ("importance", "curves")),
    "regions": ("Where the effect differs", ("curves",)),
    "performance": ("How well it predicts", ("calibration",)),
    "gap": ("Why the mean differs", ("gap",)),
    "change": ("What changed", ("change",)),
    "trend": ("What changed", ("history",)),
    "homogeneity": ("Differences between the groups", ("history",)),
    "interactions": ("Interactions", ("interaction",)),
}


class _Manuscript:
    """A document that numbers its tables and figures as they are added."""

    def __init__(self) -> None:
        self.document = new_document()
        self._tables = (f"Table {number}" for number in itertools.count(1))
        self._figures = (f"Figure {number}" for number in itertools.count(1))

    def heading(self, text: str, level: int) -> None:
        self.document.add_heading(printable(text), level)

    def paragraph(self, text: str) -> None:
        self.document.add_paragraph(printable(text))

    def _figure(self, chart: alt.TopLevelMixin, number: str) -> None:
        """Add a chart, with its title moved into the caption."""
        title = chart.to_dict(validate=False)["title"]
        caption = ": ".join(
            filter(None, (" ".join(title.get(part, ())) for part in ("text", "subtitle")))
        )
        chart.title = alt.Undefined
        picture = self.document.add_picture(io.BytesIO(picture_of(chart, ".png")))
        width, height = (size / _EMU_IN_AN_INCH for size in (picture.width, picture.height))
        scale = min(72 / _PIXELS_IN_AN_INCH * 1.2, PAGE_INCHES / width, _TALLEST_INCHES / height)
        picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
        self.document.paragraphs[-1].paragraph_format.keep_with_next = True
        self.document.add_paragraph(printable(f"{number}. {caption}."), style="Caption")

    def section(self, text: str, table: DisplayTable, charts: list[alt.TopLevelMixin]) -> None:
        """Add a paragraph that cites its table and its figures, and then those."""
        numbers = [next(self._tables), *(next(self._figures) for _ in charts)]
        self.paragraph(f"{text} See {joined(numbers)}.".lstrip())
        self.document.paragraphs[-1].paragraph_format.keep_with_next = not text
        add_word_table(self.document, table, f"{numbers[0]}.")
        for chart, number in zip(charts, numbers[1:], strict=True):
            self._figure(chart, number)


def _charts(selection: Selection, section: Section) -> Iterator[alt.TopLevelMixin]:
    """Yield a section's charts. Those of one group at a time show all the groups together."""
    shown = selection.shown
    whole = shown.overall or shown
    for kind in _SECTIONS.get(section.name, ("", ()))[1]:
        chosen = Selection(shown, group=selection.group if kind in ("gap", "change") else None)
        if kind in ("importance", "curves"):
            chosen = Selection(whole)
        if kind in ("dose", "forest"):
            chosen = Selection(whole, measure=selection.measure, features=tuple(shown.focus[:1]))
        if shown.focus and section.name == "effects":
            continue  # the dose-response curve has shown it
        try:
            yield KINDS[kind](chosen)
        except AlescoreError:  # the table says why there is nothing to draw
            continue


def _add_results(manuscript: _Manuscript, selection: Selection) -> None:
    shown = selection.shown
    manuscript.heading(f"Results: {shown.outcome.phrase}", 1)
    cautions = [caution.text for caution in findings.leading_cautions(shown)]
    manuscript.paragraph(
        " ".join([findings.lead(shown), findings.meaning_of_clear(shown), *cautions])
    )
    for declared in report_tables():
        name = declared.name
        if (frame := frame_if_any(shown.whole, name)) is not None:
            manuscript.heading(declared.title, 2)
            whole = replace(
                selection,
                contrasts=(),
                group=selection.group if "group" in declared.uses else None,
                measure=None,
            )
            table = (
                manuscript_table(whole, name)
                if name in LAYOUTS
                else frame_table(shown.whole, name, frame)
            )
            manuscript.section("", table, [])
    for section in sections_of(selection):
        manuscript.heading(_SECTIONS.get(section.name, (section.table.title,))[0], 2)
        notes = [*section.table.notes, *flag_meanings(section.table.flags)]
        text = " ".join(sentence.flagged for sentence in section.sentences)
        manuscript.section(
            text, replace(section.table, notes=notes), list(_charts(selection, section))
        )
    if selection.contrasts:
        manuscript.heading("Contrasts", 2)
        manuscript.section("", manuscript_table(replace(selection, group=None), "effects"), [])


def write_document(record: Record, path: PathLike, choice: Choice) -> Path:
    chosen = selections(record, choice, manuscript=True)
    shown = chosen[0].shown
    manuscript = _Manuscript()
    manuscript.heading(
        findings.heading(shown) if len(chosen) == 1 else f"Effects on {record.outcome.phrase}", 0
    )
    manuscript.heading("Methods", 1)
    for paragraph in methods(shown, shown.outcome if len(chosen) == 1 else record.outcome).split(
        "\n\n"
    ):
        manuscript.paragraph(paragraph)
    for selection in chosen:
        _add_results(manuscript, selection)
    manuscript.heading("References", 1)
    for reference in REFERENCES:
        manuscript.paragraph(reference)
    manuscript.document.save(file := io.BytesIO())
    return write_atomically(path, file.getvalue())
