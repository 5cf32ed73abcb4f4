"""A result as ranked tables, for a terminal or a notebook."""

import io
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from alescore.core.checking import names
from alescore.core.flags import FLAGS, Flags, in_order
from alescore.core.text import as_text, printable, short_number
from alescore.results.records import SHRINKS, Record
from alescore.views import findings
from alescore.views.rows import Across, Rows, ranked
from alescore.views.wording import MEANINGS, OFF_THE_CURVE, p_text

_WORDS = {"Feature", "From → to", "Flags", "Pair", "Off the curve", "Region", "Within"}
_MOST_GROUPS = 12
_MOST_MODELS = 6
_MOST_CAUTIONS = 5
PIPED_WIDTH = 200


class Sheet(NamedTuple):
    title: str
    sentences: Sequence[str]
    cells: pd.DataFrame  # of text
    flags: Flags = frozenset()


def _flags_in(frame: pd.DataFrame) -> Flags:
    return frozenset().union(*frame["flag_set"])


def _ranked_sheet(rows: Rows) -> Sheet:
    """Return the leading model in the leading group, with the other models' MUA beside it."""
    group = rows.leading_group
    (model, *others) = rows.record.models
    frame = rows.estimates[rows.estimates["group"].isin([group, ""])]
    model = model if (frame["model"] == model).any() else frame["model"].iloc[0]
    order = ranked(frame[(frame["metric"] == "mua") & (frame["model"] == model)])
    of = {
        key: part.set_index("label", drop=False).reindex(order)
        for key, part in frame.groupby(["model", "metric"])
    }
    mua = of[model, "mua"]
    columns = {
        "Feature": mua["label"],
        "Effect": mua["estimate"].map(rows.number),
        f"{rows.level} interval": list(map(rows.span, mua["low"], mua["high"])),
        "From → to": mua["where"].where(mua["estimate"].notna(), ""),
        "Adjusted p": mua["p_flat"].map(p_text),
    }
    # A name of the user's may be that of one of our columns.
    columns |= {
        f"{name} ": of[name, "mua"]["estimate"].map(rows.number)
        for name in others[:_MOST_MODELS]
        if (name, "mua") in of
    }
    for metric in () if others else ("aua", "uas", "aabsa"):
        columns[metric.upper()] = [
            rows.number(v, signed=metric != "aabsa") for v in of[model, metric]["estimate"]
        ]
    cell = next(
        c for c in rows.record.cells if c.model == model and str(c.group or "") in (group, "")
    )
    facts = [
        f"model {model}",
        *(([f"{rows.by} {group}"]) if (group) else []),
        f"{cell.n_rows:,} rows",
    ]
    if scores := cell.scores:
        facts += [
            f"held-out R² {scores.r_squared:.2f}"
            if scores.numeric
            else f"held-out AUC {scores.auc:.2f}"
        ]
    said = [sentence.text for sentence in findings.effects(rows, mua.reset_index(drop=True))]
    cells = pd.DataFrame(columns | {"Off the curve": mua["off"], "Flags": mua["flags"]})
    return Sheet(f"The largest effects: {', '.join(facts)}", said, cells, _flags_in(mua))


def _across_sheet(rows: Rows, across: Across) -> Sheet:
    """Return the statistic that is tested, in each group."""
    model = rows.record.models[0]
    trend = across.kind == "trend"
    tests = rows.tested(across.frame[across.frame["model"] == model])
    values = rows.at_common_places.set_index(["model", "feature", "metric", "group"])[
        "estimate"
    ].to_dict()
    headed = {
        (
            rows.within(g.parts) * trend,
            g.parts[rows.over].text if trend and rows.over is not None else g.text,
        ): g.text
        for g in rows.record.groups
    }
    headings = names(heading for _, heading in headed)
    shown = [
        headings[i]
        for i in np.unique(np.linspace(0, len(headings) - 1, _MOST_GROUPS).round().astype(int))
    ]
    columns = {
        "Feature": tests["label"],
        "Within": tests["within"],
        "From → to": tests["where"].where(tests["estimate"].notna(), ""),
    }
    for heading in shown:
        keys = (
            (model, row.feature, row.metric, headed.get((row.within, heading)))
            for row in tests.itertuples()
        )
        columns[f"{heading} "] = [rows.number(values.get(key, np.nan)) for key in keys]
    if across.kind != "difference":
        columns[across.kind.capitalize()] = [
            rows.number(value, fine=True) for value in tests["estimate"]
        ]
    columns |= {
        "Adjusted p": tests["p_adjusted"].astype(float).map(p_text),
        "Flags": tests["flags"],
    }
    some = (f"; {len(shown)} of {len(headings)} are shown") if (len(shown) < len(headings)) else ""
    said = [sentence.text for sentence in findings.changes(rows, model)]
    return Sheet(
        f"{across.name}: model {model}{some}", said, pd.DataFrame(columns), _flags_in(tests)
    )


def _regions_sheet(rows: Rows) -> Sheet:
    mua = rows.of("mua")
    columns = {
        "Region": mua["group"],
        "Share": [f"{cell.share:.0%}" for cell in rows.record.cells],
        "Effect": mua["estimate"].map(rows.number),
        "From → to": mua["where"],
        "Flags": mua["flags"],
    }
    return Sheet(
        "Where the effect differs",
        [s.text for s in findings.regions(rows)],
        pd.DataFrame(columns),
        _flags_in(mua),
    )


def _sheets(rows: Rows) -> list[Sheet]:
    sheets = [_regions_sheet(rows) if rows.record.kind == "regions" else _ranked_sheet(rows)]
    sheets += [_across_sheet(rows, rows.across)] if rows.across else []
    for cell in (
        c
        for c in rows.record.cells
        if c.surfaces and str(c.group or "") in (rows.leading_group, "")
    ):
        pairs = sorted(cell.surfaces, key=lambda surface: -surface.strength)[:5]
        columns = {
            "Pair": [f"{rows.label(s.a.feature)} with {rows.label(s.b.feature)}" for s in pairs],
            "Strength": [
                rows.number(s.strength * rows.outcome.factor, signed=False) for s in pairs
            ],
        }
        sheets.append(
            Sheet(f"The strongest interactions: model {cell.model}", (), pd.DataFrame(columns))
        )
    return [s._replace(cells=s.cells.loc[:, (s.cells != "").any()]) for s in sheets]


def _heading(rows: Rows) -> str:
    return f"Effects on {rows.outcome.text}" + (
        (f", in {rows.outcome.unit}") if (rows.outcome.scale != "log-odds") else ""
    )


def _cautions(rows: Rows) -> list[str]:
    said = [f"Caution: {sentence.text}" for sentence in findings.cautions(rows)]
    if len(said) > _MOST_CAUTIONS:
        said[_MOST_CAUTIONS:] = [f"The notes have {len(said) - _MOST_CAUTIONS} more cautions."]
    return said


def _footer(rows: Rows, sheets: list[Sheet]) -> list[str]:
    roles = set(rows.roles.values())
    shown = sheets[0].cells
    lines = [
        "Effect is MUA: the largest difference from the feature's lowest value or reference level."
        + (
            (" p tests that the curve is flat, allowing for the number of features.")
            if ("Adjusted p" in shown)
            else ""
        )
    ]
    if "AUA" in shown:
        lines.append(
            "AUA is the average row's difference, UAS that at the mean or last level, "
            "and AABSA overall importance."
        )
    elif len(rows.roles) > 1:
        trees = "debiased" in roles and any(cell.engine == "trees" for cell in rows.record.cells)
        lines.append(
            "A model's column is its own MUA." + ((" Trees shrink effects.") if (trees) else "")
        )
    if rows.across and rows.tested(rows.across.frame)["sloped"].any():
        lines.append(MEANINGS["slope"])
    lines += ([OFF_THE_CURVE]) if ("Off the curve" in shown) else []
    lines += ([SHRINKS]) if (SHRINKS in rows.record.notes) else []
    if rows.has_intervals and not any(cell.tested for cell in rows.record.cells):
        lines.append("Intervals cover the sampling of these rows, not a refitted model.")
    if len(rows.groups) > 1 and not rows.across and rows.record.kind != "regions":
        lines.append(
            f"This is the last of {len(rows.groups)} groups; importance() and the report have all."
        )
    if any(cell.measures for cell in rows.record.cells):
        lines.append("The comparators are in side_by_side() and the report.")
    return lines + [
        f"{flag}: {FLAGS[flag]}" for flag in in_order(f for sheet in sheets for f in sheet.flags)
    ]


def rich_table(title: str, cells: pd.DataFrame, words: set[str]) -> Table:
    """Cells go in as Text, so that a name such as [bold] is never markup."""
    table = Table(
        title=Text(printable(title), "bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
        min_width=len(title),
    )
    for name in cells:
        wordy = name in words
        least = None if wordy else int(cells[name].str.len().max())
        table.add_column(
            Text(printable(name.rstrip())),
            justify="left" if wordy else "right",
            overflow="fold",
            min_width=least,
        )
    for row in cells.itertuples(index=False):
        table.add_row(*(Text(printable(value)) for value in row))
    return table


def terminal(record: Record) -> Group:
    rows = Rows(record)
    sheets = _sheets(rows)
    parts: list[Text | Table] = [
        Text(printable(_heading(rows)), "bold"),
        *(Text(printable(caution), "yellow") for caution in _cautions(rows)),
        Text(findings.lead(rows) + "\n"),
    ]
    for sheet in sheets:
        parts += [
            Text(printable(sheet.title), "bold"),
            *(Text(f"- {printable(s)}") for s in sheet.sentences),
        ]
        parts.append(rich_table("", sheet.cells, _WORDS))
    return Group(*parts, *(Text(printable(line), "dim") for line in _footer(rows, sheets)))


def text(record: Record) -> str:
    file = io.StringIO()
    Console(file=file, width=PIPED_WIDTH, color_system=None, force_jupyter=False).print(
        terminal(record)
    )
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def html(record: Record) -> str:
    rows = Rows(record)
    sheets = _sheets(rows)
    opening = "<br>".join(map(escape, [*_cautions(rows), findings.lead(rows)]))
    parts = [f"<p><b>{escape(_heading(rows))}</b><br>{opening}</p>"]
    for sheet in sheets:
        items = "".join(f"<li>{escape(sentence)}</li>" for sentence in sheet.sentences)
        parts.append(
            f"<p><b>{escape(sheet.title)}</b></p><ul>{items}</ul>{sheet.cells.to_html(index=False, border=0)}"
        )
    parts.append(f"<p><small>{'<br>'.join(map(escape, _footer(rows, sheets)))}</small></p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def frame_table(frame: pd.DataFrame, title: str) -> Table:
    """Return any of a result's tables, without the columns that say nothing."""
    if "label" in frame and frame["label"].equals(frame["feature"].astype(frame["label"].dtype)):
        frame = frame.drop(columns="label")
    if "imputed_share" in frame and not frame["imputed_share"].any():
        frame = frame.drop(columns="imputed_share")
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
