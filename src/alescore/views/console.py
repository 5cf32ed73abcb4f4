"""A result as ranked tables, for a terminal or a notebook."""

import io
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from alescore.core.flags import FLAGS, Flags
from alescore.core.text import as_text, printable, short_number
from alescore.results.records import Cell, Record
from alescore.results.tables import quality_flags
from alescore.views.rows import Rows, ranked

_WORDS = {"Feature", "From → to", "Flags", "Pair", "Off the curve"}
PIPED_WIDTH = 200


class Sheet(NamedTuple):
    title: str
    cells: pd.DataFrame  # of text
    flags: Flags = frozenset()


def p_text(p: float) -> str:
    return "" if np.isnan(p) else "<.001" if p < 0.001 else f"{p:.3f}".removeprefix("0")


def _ranked_sheet(rows: Rows, cell: Cell) -> Sheet:
    group, frame = cell.group.text if cell.group else "", rows.estimates
    frame = frame[(frame["model"] == cell.model) & (frame["group"] == group)]
    order = ranked(frame[frame["metric"] == "aabsa"])
    of = {metric: part.set_index("label").loc[order] for metric, part in frame.groupby("metric")}
    mua, size = of["mua"], of["aabsa"]
    columns = {
        "Feature": order,
        "MUA": mua["estimate"].map(rows.number),
        f"{rows.level} interval": list(map(rows.span, mua["low"], mua["high"])),
        "From → to": mua["where"].where(mua["estimate"].notna(), ""),
        "AUA": of["aua"]["estimate"].map(rows.number),
        "UAS": of["uas"]["estimate"].map(rows.number),
        "AABSA": [rows.number(value, signed=False) for value in size["estimate"]],
        "Noise": [rows.number(value, signed=False) for value in size["floor"]],
        "p flat": size["p_flat"].astype(float).map(p_text),
        "Off the curve": mua["off"],
        "Flags": mua["flags"],
    }
    facts = [f"{rows.by} {group}"] * bool(group) + [f"{cell.n_rows:,} rows"]
    if cell.scores:
        facts += [f"held-out AUC {cell.scores.auc:.2f}", *quality_flags(cell)]
    return Sheet(
        f"{cell.model}: {', '.join(facts)}",
        pd.DataFrame(columns),
        frozenset().union(*mua["flag_set"]),
    )


def _across_sheets(rows: Rows) -> Iterator[Sheet]:
    if rows.across is None or rows.record.kind != "study":
        return
    name, frame = rows.across.name, rows.across.frame
    for model, part in frame[frame["metric"] == "mua"].groupby("model", sort=False):
        part = part.sort_values("p_value", kind="stable")
        columns = {
            "Feature": part["label"],
            "MUA": [rows.number(value, fine=True) for value in part["estimate"]],
            f"{rows.level} interval": [
                rows.span(a, b, fine=True) for a, b in zip(part["low"], part["high"], strict=True)
            ],
            "From → to": part["where"].where(part["estimate"].notna(), ""),
            "Adjusted p": part["p_adjusted"].astype(float).map(p_text),
            "Flags": part["flags"],
        }
        yield Sheet(f"{model}: {name}", pd.DataFrame(columns), frozenset().union(*part["flag_set"]))


def _sheets(rows: Rows) -> list[Sheet]:
    """The last group in full, and what changed across the groups."""
    last = rows.record.groups[-1:]
    cells = [cell for cell in rows.record.cells if cell.group in (*last, None)]
    sheets = [*(_ranked_sheet(rows, cell) for cell in cells), *_across_sheets(rows)]
    for cell in (cell for cell in cells if cell.surfaces):
        pairs = sorted(cell.surfaces, key=lambda surface: -surface.strength)[:5]
        columns = {
            "Pair": [f"{rows.label(s.a.feature)} with {rows.label(s.b.feature)}" for s in pairs],
            "Strength": [
                rows.number(s.strength * rows.outcome.factor, signed=False) for s in pairs
            ],
        }
        sheets.append(Sheet(f"{cell.model}: strongest interactions", pd.DataFrame(columns)))
    return [s._replace(cells=s.cells.loc[:, (s.cells != "").any()]) for s in sheets]


def _heading(rows: Rows) -> str:
    return f"Effects on {rows.outcome.text}, in {rows.outcome.unit}"


def _footer(rows: Rows, sheets: list[Sheet]) -> list[str]:
    used = {flag for sheet in sheets for flag in sheet.flags}
    lines = [
        "MUA is the largest change in the prediction; AABSA, the ranking, is overall importance."
    ]
    if len(rows.groups) > 1:
        lines.append(
            f"Ranked tables show the last of {len(rows.groups)} groups; importance() and the report have all."
        )
    if any(cell.measures for cell in rows.record.cells):
        lines.append("The comparators are in side_by_side() and the report.")
    return lines + [f"{flag}: {meaning}" for flag, meaning in FLAGS.items() if flag in used]


def rich_table(title: str, cells: pd.DataFrame, words: set[str]) -> Table:
    """Cells go in as Text, so that a name such as [bold] is never markup."""
    table = Table(
        title=Text(printable(title), "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False,
        collapse_padding=True, min_width=len(title),
    )  # fmt: skip
    for name in cells:
        wordy = name in words
        least = None if wordy else int(cells[name].str.len().max())
        table.add_column(
            Text(name), justify="left" if wordy else "right", overflow="fold", min_width=least
        )
    for row in cells.itertuples(index=False):
        table.add_row(*(Text(printable(value)) for value in row))
    return table


def terminal(record: Record) -> Group:
    rows = Rows(record)
    sheets = _sheets(rows)
    return Group(
        Text(printable(_heading(rows)) + "\n", "bold"),
        *(rich_table(sheet.title, sheet.cells, _WORDS) for sheet in sheets),
        *(Text(line, "dim") for line in _footer(rows, sheets)),
    )


def text(record: Record) -> str:
    file = io.StringIO()
    Console(file=file, width=PIPED_WIDTH, color_system=None, force_jupyter=False).print(
        terminal(record)
    )
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def html(record: Record) -> str:
    rows = Rows(record)
    sheets = _sheets(rows)
    parts = [f"<p><b>{escape(_heading(rows))}</b></p>"]
    parts += [
        f"<p>{escape(title)}</p>{cells.to_html(index=False, border=0)}"
        for title, cells, _ in sheets
    ]
    parts.append(f"<p><small>{'<br>'.join(map(escape, _footer(rows, sheets)))}</small></p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def frame_table(frame: pd.DataFrame, title: str) -> Table:
    """Any of a result's tables, without the columns that say nothing."""
    if "label" in frame and frame["label"].equals(frame["feature"].astype(frame["label"].dtype)):
        frame = frame.drop(columns="label")
    cells = (
        frame.drop(columns="outcome", errors="ignore")
        .astype(object)
        .map(
            lambda value: (
                ""
                if pd.isna(value)
                else short_number(value)
                if isinstance(value, float)
                else as_text(value)
            )
        )
    )
    words = {name for name, dtype in frame.dtypes.items() if dtype.kind not in "iuf"}
    return rich_table(title if len(cells) else "No rows.", cells.loc[:, (cells != "").any()], words)
