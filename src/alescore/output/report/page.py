"""Putting the page together."""

import base64
import hashlib
import json
from importlib import resources
from pathlib import Path

import jinja2
from altair.utils.schemapi import debug_mode

from alescore.base.checking import names
from alescore.base.files import PathLike, write_atomically
from alescore.base.flags import FLAGS, in_order
from alescore.output import findings
from alescore.output.methods import REFERENCES, methods
from alescore.output.rendering import vega_bundle
from alescore.output.report.content import Content
from alescore.output.selection import selections
from alescore.output.wording import OFF_THE_CURVE
from alescore.results.estimands.metrics import METRICS
from alescore.results.frames.registry import Choice, report_tables
from alescore.results.records import SHRINKS, Record

_SCRIPTS = ("dom.js", "choice.js", "tables.js", "charts.js", "page.js")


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
