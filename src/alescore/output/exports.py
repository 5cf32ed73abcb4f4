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
_WORD_LINE = 98  # characters that fit across a page, in 9 points
_WORD_CELL = 18
_ROWS_ON_A_PAGE = 30
_LAST_OF_LATIN_1 = 0xFF
PAGE_INCHES = 6.5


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


def new_document() -> Any:
    """Return an empty Word document, in a paper's plain style."""
    docx = need("docx", "Writing .docx", "python-docx")
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    section = document.sections[0]
    section.left_margin = section.right_margin = docx.shared.Inches(1)
    for name in ("Title", "Heading 1", "Heading 2", "Caption"):
        document.styles[name].font.color.rgb = docx.shared.RGBColor(0, 0, 0)
    document.styles["Normal"].font.name = "Times New Roman"
    document.styles["Title"].font.size = docx.shared.Pt(18)
    return document


def _column_widths(table: DisplayTable) -> list[float]:
    """Return each column's share of the width. A column of numbers is as wide as its longest."""
    headings, *rows = table.texts
    widths = []
    for j, column in enumerate(table.shown):
        longest = max(len(row[j]) for row in ([headings, *rows] if j == 0 else rows))
        words = [len(word) for line in (headings, *rows) for word in line[j].split()]
        widths.append(3.5 + max(longest if column.numeric else min(longest, _WORD_CELL), *words))
    return [float(width) for width in widths]


def add_word_table(document: Any, table: DisplayTable, number: str = "") -> None:
    """Add a table with its caption and notes. A wide one is set smaller, so that no interval breaks."""
    docx = need("docx", "Writing .docx", "python-docx")
    caption = document.add_paragraph(
        printable(f"{number} {table.caption}".lstrip()), style="Caption"
    )
    caption.paragraph_format.keep_with_next = True
    lines = table.texts
    widths = _column_widths(table)
    points = float(np.clip(9 * _WORD_LINE / sum(widths), 5.5, 9))
    grid = document.add_table(len(lines), len(widths), style="Light Shading")
    grid.autofit = False
    look = grid._tbl.tblPr.find(
        docx.oxml.ns.qn("w:tblLook")
    )  # rules above and below, and no shading
    look.attrib.update({docx.oxml.ns.qn("w:noHBand"): "1", docx.oxml.ns.qn("w:val"): "0620"})
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = docx.shared.Inches(PAGE_INCHES * width / sum(widths))
    grid.rows[0]._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:tblHeader"))
    for i, (row, line) in enumerate(zip(grid.rows, lines, strict=True)):
        row._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:cantSplit"))
        for cell, text, column, place in zip(
            row.cells, line, table.shown, grid.columns, strict=True
        ):
            cell.width = place.width
            paragraph = cell.paragraphs[0]
            paragraph.paragraph_format.keep_with_next = len(lines) <= _ROWS_ON_A_PAGE or i == 0
            unbroken = (
                printable(text).replace(" ", "\u00a0") if column.numeric and i else printable(text)
            )
            run = paragraph.add_run(unbroken)
            run.font.size = docx.shared.Pt(round(2 * points) / 2)
            run.bold = i == 0
            if column.numeric:
                paragraph.alignment = docx.enum.text.WD_ALIGN_PARAGRAPH.RIGHT
    document.add_paragraph().add_run(printable(" ".join(table.notes))).font.size = docx.shared.Pt(8)


def _word(tables: Sequence[DisplayTable]) -> bytes:
    document = new_document()
    for table in tables:
        add_word_table(document, table)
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


def _latex_text(text: str) -> str:
    """Return users' text escaped. Letters beyond ASCII stay as they are, for an engine that reads them."""
    from pylatexenc.latexencode import unicode_to_latex

    def escaped(character: str) -> str:
        if character.isalpha() and ord(character) > _LAST_OF_LATIN_1:
            return character
        return str(unicode_to_latex(character, unknown_char_warning=False))

    encoded = "".join(map(escaped, printable(text)))
    # After \\ a bracket or a star would be read as its argument.
    return re.sub(r"[\[\]*]", r"{\g<0>}", encoded.replace("|", r"\textbar{}"))


def _latex_cell(lines: Sequence[str], side: str) -> str:
    text = r" \\ ".join(map(_latex_text, lines))
    return (
        rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
        if len(lines) > 1
        else text
    )


def _latex_table(table: DisplayTable) -> list[str]:
    """Return a table's lines. One that is longer than a page runs on over the next ones."""
    cells = [[[text] for text in row] for row in table.texts]
    if _width(cells) > _LATEX_LINE:
        cells = [[_in_lines(text) for text in row] for row in table.texts]
    sides = "".join("r" if column.numeric else "l" for column in table.shown)
    header, *body = (" & ".join(map(_latex_cell, row, sides)) + r" \\" for row in cells)
    caption = rf"\caption{{{_latex_text(table.caption)}}}"
    notes = rf"\par\smallskip\raggedright {_latex_text(' '.join(table.notes))}"
    is_wide = _width(cells) > _LATEX_LINE

    if sum(max(map(len, row)) for row in cells) > _ROWS_ON_A_PAGE:
        size = r"{\tiny\setlength{\tabcolsep}{2pt}" if is_wide else r"{\footnotesize"
        head = [
            rf"\begin{{longtable}}{{{sides}}}",
            caption + r" \\",
            r"\toprule",
            header,
            r"\midrule",
        ]
        head += [r"\endfirsthead", r"\toprule", header, r"\midrule", r"\endhead"]
        return [size, *head, *body, r"\bottomrule", r"\end{longtable}", notes + r"\par}", ""]
    tabular = [
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
    ]
    tabular.append(r"\end{tabular}")
    if is_wide:
        tabular = [r"\resizebox{\linewidth}{!}{%", *tabular, "}"]
    return [
        r"\begin{table}",
        r"\centering",
        caption,
        r"\footnotesize",
        *tabular,
        notes,
        r"\end{table}",
        "",
    ]


def _latex(tables: Sequence[DisplayTable]) -> str:
    """Return the tables as LaTeX, after a comment that names their packages and their engine."""
    text = "\n".join(line for table in tables for line in _latex_table(table))
    if text.isascii():
        needs = r"\usepackage{booktabs,graphicx,longtable}"
        return f"% Needs {needs}, and pdflatex or any later engine.\n{text}"
    needs = r"\usepackage{booktabs,graphicx,longtable,fontspec}"
    return f"% Needs {needs}, xelatex or lualatex, and a font with these letters.\n{text}"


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
