"""Putting the page together, with its tables in the form that its script reads."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from altair.utils.schemapi import debug_mode

from alescore.base.checking import names
from alescore.base.files import PathLike, write_atomically
from alescore.base.flags import FLAGS, in_order
from alescore.output import findings
from alescore.output.charts.style import json_value
from alescore.output.display import DisplayRow, DisplayTable
from alescore.output.methods import REFERENCES, methods
from alescore.output.rendering import vega_bundle
from alescore.output.report.content import Content
from alescore.output.selection import selections
from alescore.output.wording import OFF_THE_CURVE
from alescore.results.estimands.metrics import METRICS
from alescore.results.frames.registry import Choice, report_tables
from alescore.results.records import SHRINKS, Record

_DIGITS = {"x": 9, "x2": 9, "position": 9}  # significant ones; other numbers have six

_SCRIPTS = ("dom.js", "choice.js", "tables.js", "charts.js", "page.js")


def packed(rows: Sequence[DisplayRow], fields: Iterable[str]) -> list[object]:
    """Return each field's name and values. Text is a position in a list of its distinct values."""
    columns: list[object] = []
    for name in names(fields):
        values = [json_value(row.get(name)) for row in rows]
        if any(isinstance(value, str) for value in values):
            codes, texts = pd.factorize(np.array(values, dtype=object))
            columns.append([name, codes.tolist(), texts.tolist()])
        else:
            digits = _DIGITS.get(name, 6)
            columns.append(
                [name, [float(f"{v:.{digits}g}") if isinstance(v, float) else v for v in values]]
            )
    return columns


def packed_table(table: DisplayTable, more: Iterable[str] = ()) -> dict[str, object]:
    """Return a display table, with `more` fields of its rows for the charts."""
    columns = table.shown
    fields = [name for column in columns for name in (column.text, *column.fields.values())]
    return {
        "title": table.title,
        "unit": table.unit,
        "notes": table.notes,
        "follows": table.follows,
        "columns": [
            {
                "heading": c.heading,
                "text": c.text,
                "numeric": c.numeric,
                "leads": c.leads,
                "fields": list(c.fields.items()),
            }
            for c in columns
        ],
        "rows": packed(table.rows, [*fields, *table.follows, "feature", "unit", *more]),
    }


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def write_page(record: Record, path: PathLike, choice: Choice) -> Path:
    """Write the page. With several outcomes, a menu chooses among them."""
    bundle = vega_bundle()
    with debug_mode(False):  # checking every part against the schema is most of Altair's time
        contents = [Content.of(selection) for selection in selections(record, choice)]
        shown = contents[0].shown
        payload = {
            "outcomes": [content.payload() for content in contents],
            "by": shown.by,
            "intervals": shown.intervals,
            "regions": record.kind == "regions",
        }
    own_script = "\n".join(['"use strict";{', *map(_asset, _SCRIPTS), "}"])
    scripts = [bundle.result().decode().replace("</script", r"<\/script"), own_script]
    hashes = (
        base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts
    )
    tables = [table for content in contents for table in content.tables.values()]
    audit = [finding.text for finding in record.audit._findings] if record.audit else []
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    html = environment.from_string(_asset("report.html")).render(
        record=shown.record,
        shown=shown,
        outcomes=[content.shown.outcome.phrase for content in contents],
        metrics=[METRICS[name] for name in shown.metrics],
        has={name for content in contents for name in content.names},
        lead=findings.lead(shown),
        opening=contents[0].opening,
        has_cautions=any(
            one["table"] == "cautions" for content in contents for one in content.sentences
        ),
        clear=findings.meaning_of_clear(shown),
        declared={table.name: table.title for table in report_tables()},
        references=REFERENCES,
        shrinks=SHRINKS in record.notes,
        off_the_curve=OFF_THE_CURVE
        if any(row["off"] for row in contents[0].tables["ranked"].rows)
        else "",
        methods=methods(shown, shown.outcome if len(contents) == 1 else record.outcome),
        flags={flag: FLAGS[flag] for flag in in_order(f for table in tables for f in table.flags)},
        notes=names([*record.notes, *audit]),
        style=_asset("report.css"),
        scripts=scripts,
        script_hashes=" ".join(f"'sha256-{digest}'" for digest in hashes),
        # Inside a script element only "<" can end the text, so it is written as an escape.
        payload=json.dumps(payload, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
    return write_atomically(path, html)
