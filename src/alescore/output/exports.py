"""Writing display tables for a manuscript or a spreadsheet, in which users' text stays text."""

import io
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alescore.base.errors import AlescoreError, need
from alescore.base.files import PathLike, write_atomically
from alescore.base.text import as_number, printable
from alescore.output.display import DisplayColumn, DisplayTable
from alescore.output.wording import decimals_for

_WIDEST_COLUMN = 48  # characters, in a workbook
_LATEX_LINE = 90  # characters that fit across a page
_LATEX_CELL = 18


def _inert(value: object) -> object:
    """Return text that a spreadsheet would run as a formula with an apostrophe before it."""
    risky = (
        isinstance(value, str)
        and value.lstrip(" ")[:1] in tuple("=+-@\t\r")
        and not np.isfinite(as_number(value))
    )
    return f"'{value}" if risky else value


def csv_text(frame: pd.DataFrame) -> str:
    safe = frame.rename(columns=_inert)
    for j in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
        safe.isetitem(j, safe.iloc[:, j].astype(object).map(_inert))
    return str(safe.to_csv(index=False, lineterminator="\n"))


def csv_file(frame: pd.DataFrame) -> bytes:
    """Return a CSV file with the byte-order mark that makes Excel read accents."""
    return csv_text(frame).encode("utf-8-sig")


def _data_columns(table: DisplayTable) -> list[tuple[str, str, str]]:
    """Return a spreadsheet's columns: each one's heading, field, and field of decimals."""
    return [
        (heading, name, column.decimals)
        for column in table.shown
        for heading, name in column.fields.items()
    ]


def _csv(tables: Sequence[DisplayTable]) -> bytes:
    frames = []
    for table in tables:
        headings, fields, _ = zip(*_data_columns(table), strict=True)
        cells = [[*map(row.get, fields), row.get("unit") or table.unit] for row in table.data_rows]
        frame = pd.DataFrame(cells, columns=[*headings, "unit"])
        frames.append(frame if table.shown_unit else frame.iloc[:, :-1])
    return csv_file(pd.concat(frames))


def _excel(tables: Sequence[DisplayTable]) -> bytes:
    """Return a workbook of the tables, in which no text can become a formula."""
    book = need("openpyxl", "Writing .xlsx").Workbook()
    for number, table in enumerate(tables):
        sheet = book.create_sheet() if number else book.active
        columns = _data_columns(table)
        lines: list[list[Any]] = [
            [heading for heading, _, _ in columns],
            *([row.get(name) for _, name, _ in columns] for row in table.data_rows),
            [],
            *([text] for text in (table.caption, *table.notes)),
        ]
        for i, line in enumerate(lines):
            for j, value in enumerate(line):
                if isinstance(value, str):
                    sheet.cell(i + 1, j + 1, printable(value)).data_type = "s"  # never a formula
                elif pd.notna(value):
                    _, name, own = columns[j]
                    decimals = table.data_rows[i - 1].get(
                        own, decimals_for(value, 3) if value % 1 else 0
                    )
                    places = 3 if "p_" in name else decimals
                    sheet.cell(i + 1, j + 1, float(value)).number_format = f"{0:.{places}f}"
        for column in sheet.iter_cols(max_row=len(table.data_rows) + 1):
            longest = max((len(cell.value) for cell in column if cell.data_type == "s"), default=0)
            sheet.column_dimensions[column[0].column_letter].width = np.clip(
                longest + 2, 10, _WIDEST_COLUMN
            )
        sheet.freeze_panes = "B2"
    book.save(file := io.BytesIO())
    return file.getvalue()


def _word(tables: Sequence[DisplayTable]) -> bytes:
    """Return a Word document of the tables, each with its caption and notes."""
    docx = need("docx", "Writing .docx", "python-docx")
    document = docx.Document()
    for table in tables:
        document.add_paragraph().add_run(printable(table.caption)).bold = True
        lines = table.texts
        grid = document.add_table(len(lines), len(lines[0]), style="Light Shading")
        grid.rows[0]._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:tblHeader"))
        for row, line in zip(grid.rows, lines, strict=True):
            for cell, text, column in zip(row.cells, line, table.shown, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph.add_run(printable(text)).font.size = docx.shared.Pt(9)
                if column.numeric:
                    paragraph.alignment = docx.enum.text.WD_ALIGN_PARAGRAPH.RIGHT
        document.add_paragraph().add_run(
            printable(" ".join(table.notes))
        ).font.size = docx.shared.Pt(9)
    document.core_properties.author = document.core_properties.comments = ""
    document.save(file := io.BytesIO())
    return file.getvalue()


def _markdown(tables: Sequence[DisplayTable]) -> str:
    """Return the tables as Markdown, with users' text escaped."""

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", printable(text))

    lines = []
    for table in tables:
        header, *body = ("| " + " | ".join(map(escaped, row)) + " |" for row in table.texts)
        rule = "|" + "".join(" ---: |" if column.numeric else " --- |" for column in table.shown)
        lines += [
            escaped(table.caption),
            "",
            header,
            rule,
            *body,
            "",
            escaped(" ".join(table.notes)),
            "",
        ]
    return "\n".join(lines)


def _in_lines(text: str) -> list[str]:
    """Return a cell of a wide table in short lines. An interval goes under its estimate."""
    if parts := re.fullmatch(r"(\S+) (\(\S+, \S+\)†?)(?:, (.*))?", text):
        return [parts[1], parts[2], *textwrap.wrap(parts[3] or "", _LATEX_CELL)]
    return textwrap.wrap(text, _LATEX_CELL, break_long_words=False) or [""]


def _width(cells: Sequence[Sequence[Sequence[str]]]) -> int:
    """Return a table's width in characters. Each cell is a list of its lines."""
    columns = zip(*cells, strict=True)
    return sum(3 + max(len(line) for cell in column for line in cell) for column in columns)


def _latex(tables: Sequence[DisplayTable]) -> str:
    """Return the tables as LaTeX, with users' text escaped."""
    from pylatexenc.latexencode import unicode_to_latex

    def escaped(text: str) -> str:
        encoded = unicode_to_latex(printable(text), unknown_char_warning=False)
        # After \\ a bracket or a star would be read as its argument.
        return re.sub(r"[\[\]*]", r"{\g<0>}", encoded.replace("|", r"\textbar{}"))

    def alignments(table: DisplayTable) -> list[str]:
        return ["r" if column.numeric else "l" for column in table.shown]

    def stacked(cell: Sequence[str], side: str) -> str:
        text = r" \\ ".join(map(escaped, cell))
        return (
            rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
            if len(cell) > 1
            else text
        )

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        cells = [[[text] for text in row] for row in table.texts]
        if _width(cells) > _LATEX_LINE:
            cells = [[_in_lines(text) for text in row] for row in table.texts]
        header, *body = (" & ".join(map(stacked, row, alignments(table))) + r" \\" for row in cells)
        alignment = "".join(alignments(table))
        tabular = [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
        ]
        if _width(cells) > _LATEX_LINE:
            tabular = [r"\resizebox{\linewidth}{!}{%", *tabular, "}"]
        lines += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escaped(table.caption)}}}",
            r"\footnotesize",
            *tabular,
            rf"\par\smallskip\raggedright {escaped(' '.join(table.notes))}",
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)


_WRITERS: dict[str, Callable[[Sequence[DisplayTable]], str | bytes]] = {
    ".docx": _word,
    ".md": _markdown,
    ".tex": _latex,
    ".xlsx": _excel,
    ".csv": _csv,
}


def check_export_path(path: PathLike) -> None:
    """Refuse an ending that no writer has, or whose library is not installed."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise AlescoreError(
            f"A table's file must end in {', '.join(_WRITERS)}; got {Path(path).name!r}."
        )
    _WRITERS[suffix]([DisplayTable(title="", columns=[DisplayColumn("a", "a")], rows=[{"a": "a"}])])


def write_tables(tables: Sequence[DisplayTable], path: PathLike) -> Path:
    check_export_path(path)
    return write_atomically(path, _WRITERS[Path(path).suffix.lower()](tables))
