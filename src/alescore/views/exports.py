"""Tables for a manuscript or a spreadsheet, in which users' text stays text."""

import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alescore.core.errors import AlescoreError, need
from alescore.core.files import PathLike, write_atomically
from alescore.core.flags import FLAGS, in_order
from alescore.core.text import as_number, printable
from alescore.estimands.contrasts import Endpoints
from alescore.results.records import Record
from alescore.views.rows import METRIC_NAMES, Rows, checked_metric, ranked
from alescore.views.wording import MEANINGS, OFF_THE_CURVE, p_text

_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ they would be read as its argument
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "→": r"$\to$",
    "†": r"\dag{}",
    "\u2212": "$-$",
}


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula. A leading apostrophe stops it."""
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
    """The byte-order mark is what makes Excel read accents."""
    return csv_text(frame).encode("utf-8-sig")


class _Layout:
    """Features down the side; across the top the groups, or without groups the models."""

    def __init__(self, record: Record, what: str | Sequence[Endpoints], model: str | None) -> None:
        """`what` is a metric, or contrasts."""
        self.rows = rows = Rows(record, model)
        leading = [
            name for name, role in rows.roles.items() if role == "debiased" and len(rows.groups) > 1
        ]
        models = leading or rows.record.models if model is None else rows.models_named(model)
        self.tested = not isinstance(what, str)
        if isinstance(what, str):
            frame = rows.of(checked_metric(rows, what))
            name = METRIC_NAMES[what]
            frame = frame.assign(line=frame["label"])
        else:
            frame = rows.contrasts(what)
            name = "Differences"
            frame = frame.assign(line=frame["feature"] + frame["at"])
        self.frame = frame = frame[frame["model"].isin(models)]
        self.lacks_features = what == "slope" and (rows.estimates["kind"] == "nominal").any()
        self.across = "group" if len(rows.groups) > 1 else "model"
        self.columns = list(frame[self.across].unique())
        self.by_model = self.across == "group" and len(models) > 1
        self.lines = [
            (
                [part["label"].iloc[0], series][: 1 + self.by_model],
                part.set_index(self.across).reindex(self.columns),
            )
            for line in (frame["line"].unique() if self.tested else ranked(frame))
            for series, part in frame[frame["line"] == line].groupby(
                "model" if self.by_model else "line", sort=False
            )
        ]
        self.stub = ["Feature", "Model"] if self.by_model else ["Feature"]
        intervals = (f", with {rows.level} intervals") if (rows.has_intervals) else ""
        which = (f", model {models[0]}") if (self.across == "group" and not self.by_model) else ""
        self.caption = f"{name} in {rows.units}{which}{intervals}."

    def _cell(self, row: Any, with_place: bool) -> str:
        if pd.isna(row.estimate):
            return "absent" if pd.isna(row.where) else str(row.where)
        text = self.rows.number(row.estimate)
        if np.isfinite(row.low):
            text += f" ({self.rows.number(row.low)}, {self.rows.number(row.high)})"
        if self.tested and np.isfinite(row.p_value):
            text += ", p < .001" if row.p_value < 0.001 else f", p = {p_text(row.p_value)}"
        return (
            text.replace("-", "\u2212").replace("+", "")
            + (("†") if (row.flags) else "")
            + f" at {row.end}" * with_place
            + f"; {row.off}".replace("-", "\u2212").replace("+", "") * bool(row.off)
        )

    def texts(self) -> list[list[str]]:
        """Where the columns of a row are read at different places, each cell names its own."""
        placed = (self.frame["metric"] != "aabsa").any()
        table = [[*self.stub, *["From → to"] * int(placed), *self.columns]]
        for stub, part in self.lines:
            known = part.dropna(subset="estimate")
            varies = known["where"].nunique() > 1
            starts = "; ".join(f"from {start}" for start in known["start"].unique())
            place = [starts if varies else "".join(known["where"].unique())] * int(placed)
            table.append(
                [
                    *stub,
                    *place,
                    *(self._cell(row, varies and pd.notna(row.end)) for row in part.itertuples()),
                ]
            )
        return table

    def note(self) -> str:
        known = self.frame.dropna(subset="estimate")
        flags = in_order(set().union(*known["flag_set"]))
        said = [MEANINGS[metric] for metric in known["metric"].unique() if metric in MEANINGS]
        said += (
            (["Features whose levels have no order have none."]) if (self.lacks_features) else []
        )
        said += ([OFF_THE_CURVE]) if (known["off"].any()) else []
        said += ["Effects are associations or changes in a model's prediction, not causes."]
        # A flag's later sentences are advice for the analyst, not for the table's reader.
        meanings = [f"{flag}: {FLAGS[flag].split('. ')[0].rstrip('.')}." for flag in flags]
        return " ".join([*said, *((["† Flagged."]) if (flags) else []), *meanings])

    def numbers(self) -> pd.DataFrame:
        fields = {
            "estimate": "",
            "low": " low",
            "high": " high",
            "where": " from → to",
            "flags": " flags",
        }
        if self.tested:
            fields["p_value"] = " p"
        if self.frame["off"].any():
            fields["off"] = " off the curve"
        if not self.rows.has_intervals:
            del fields["low"], fields["high"]
        header = [
            *self.stub,
            *(column + suffix for column in self.columns for suffix in fields.values()),
        ]
        body = [
            [*stub, *part[list(fields)].to_numpy(dtype=object).ravel()] for stub, part in self.lines
        ]
        return pd.DataFrame(body, columns=header)


def _markdown(layout: _Layout) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", printable(text))

    header, *body = ("| " + " | ".join(map(escaped, row)) + " |" for row in layout.texts())
    rule = "|" + " --- |" * len(layout.texts()[0])
    return "\n".join(
        [escaped(layout.caption), "", header, rule, *body, "", escaped(layout.note()), ""]
    )


def _latex(layout: _Layout) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(char, char) for char in printable(text))

    table = layout.texts()
    header, *body = (" & ".join(map(escaped, row)) + r" \\" for row in table)
    columns = "l" * (len(table[0]) - len(layout.columns)) + "r" * len(layout.columns)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escaped(layout.caption)}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\par\smallskip\footnotesize {escaped(layout.note())}",
        r"\end{table}",
        "",
    ]
    return "\n".join(lines)


def _excel(layout: _Layout) -> bytes:
    book = need("openpyxl", "Writing .xlsx").Workbook()
    sheet = book.active
    frame = layout.numbers()
    lines = [
        list(frame.columns),
        *frame.to_numpy(dtype=object).tolist(),
        [],
        [layout.caption],
        [layout.note()],
    ]
    for i, line in enumerate(lines, 1):
        for j, value in enumerate(line, 1):
            if isinstance(value, str):
                sheet.cell(i, j, printable(value)).data_type = "s"  # never a formula
            elif pd.notna(value):
                sheet.cell(i, j, float(value)).number_format = "0.00"
    sheet.column_dimensions["A"].width = 32
    sheet.freeze_panes = "B2"
    book.save(file := io.BytesIO())
    return file.getvalue()


def export(
    record: Record, path: PathLike, what: str | Sequence[Endpoints], model: str | None
) -> Path:
    writers: dict[str, Callable[[_Layout], str | bytes]] = {
        ".md": _markdown,
        ".tex": _latex,
        ".xlsx": _excel,
        ".csv": lambda layout: csv_file(layout.numbers()),
    }
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise AlescoreError(
            f"A table's file must end in {', '.join(writers)}; got {Path(path).name!r}."
        )
    return write_atomically(path, writers[suffix](_Layout(record, what, model)))
