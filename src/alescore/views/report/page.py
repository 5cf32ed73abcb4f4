"""Putting the page together."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from alescore.core.checking import names
from alescore.core.files import PathLike, write_atomically
from alescore.core.flags import FLAGS, in_order
from alescore.estimands.contrasts import Endpoints
from alescore.results.records import SHRINKS, Record
from alescore.tables import effects
from alescore.views import findings
from alescore.views.charts.view import COMMON_MUA
from alescore.views.methods import methods
from alescore.views.rendering import vega_bundle
from alescore.views.report.figures import figures
from alescore.views.report.sheets import sheets
from alescore.views.rows import METRIC_NAMES, VERDICTS, Rows
from alescore.views.wording import MEANINGS, OFF_THE_CURVE

_SCRIPTS = ("dom.js", "choice.js", "tables.js", "charts.js", "page.js")
_MENU = {
    "mua": "Largest effect (MUA)",
    "slope": "Overall slope",
    "aua": "Average effect (AUA)",
    "uas": "Effect at one value (UAS)",
    "aabsa": "Overall importance (AABSA)",
}


def _in_ranked_order(rows: Rows) -> pd.DataFrame:
    """As `ranked` orders one model's rows in one group."""
    frame = rows.estimates
    keys = pd.DataFrame(
        {
            "absent": frame["estimate"].isna(),
            "verdict": frame["verdict"].map(VERDICTS.index),
            "size": -frame["estimate"].abs(),
        }
    )
    return frame.loc[keys.sort_values(list(keys), kind="stable").index]


def _sentences(rows: Rows) -> list[dict[str, object]]:
    """Return each with the model and group that it speaks of."""
    if rows.record.kind == "regions":
        return [{"list": "effects", **sentence._asdict()} for sentence in findings.regions(rows)]
    said = [
        {"list": "effects", "model": model, "group": group, **sentence._asdict()}
        for (model, group), own in rows.of("mua").groupby(["model", "group"], sort=False)
        for sentence in findings.effects(rows, own)
    ]
    return said + [
        {"list": "changes", "model": model, **sentence._asdict()}
        for model in rows.record.models
        for sentence in findings.changes(rows, model)
    ]


def _measure_notes(record: Record) -> list[str]:
    units: dict[str, dict[str, None]] = {}
    for measure in (m for cell in record.cells for m in cell.measures if np.isfinite(m.value)):
        said = [measure.unit, measure.note if measure.step is None else "finite step"]
        units.setdefault(measure.name, {}).update(dict.fromkeys(filter(None, said)))
    return [f"{name}: {'; '.join(said)}" for name, said in units.items()]


def _flags_used(rows: Rows) -> list[str]:
    frames = [
        rows.estimates,
        rows.in_units(effects.performance(rows.record)),
        *([rows.across.frame] if rows.across else []),
    ]
    return in_order(flag for frame in frames for flags in set(frame["flag_set"]) for flag in flags)


def _asset(name: str) -> str:
    return (resources.files("alescore.views.report") / "assets" / name).read_text(encoding="utf-8")


def report(record: Record, path: PathLike, contrasts: Sequence[Endpoints] = ()) -> Path:
    bundle = vega_bundle()
    rows = Rows(record)
    estimates = _in_ranked_order(rows)
    metrics = {
        metric: text for metric, text in _MENU.items() if (estimates["metric"] == metric).any()
    }
    payload: dict[str, Any] = figures(rows, estimates, contrasts) | {
        "tables": sheets(rows, estimates, contrasts),
        "sentences": _sentences(rows),
        "metrics": {m: {"name": METRIC_NAMES[m], "meaning": MEANINGS[m]} for m in metrics},
        "common": COMMON_MUA,
        "flags": FLAGS,
        "by": rows.by,
        "regions": record.kind == "regions",
    }
    own = "\n".join(['"use strict";{', *map(_asset, _SCRIPTS), "}"])
    scripts = [bundle.result().decode().replace("</script", r"<\/script"), own]
    hashes = (
        base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts
    )
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        _asset("report.html")
    )
    html = page.render(
        record=rows.record,
        rows=rows,
        lead=findings.lead(rows),
        cautions=list(findings.cautions(rows)),
        shrinks=SHRINKS in record.notes,
        metrics=metrics,
        off_the_curve=OFF_THE_CURVE * bool(estimates["off"].any()),
        methods=methods(rows),
        flags={flag: FLAGS[flag] for flag in _flags_used(rows)},
        has={*payload["tables"], *payload["fixed"], *payload["data"]},
        measure_notes=_measure_notes(record),
        notes=names(
            [*record.notes, *(f.text for f in (record.audit._findings if record.audit else ()))]
        ),
        style=_asset("report.css"),
        scripts=scripts,
        script_hashes=" ".join(f"'sha256-{digest}'" for digest in hashes),
        # Inside a script element only "<" can end the text, so it is written as an escape.
        payload=json.dumps(payload, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
    return write_atomically(path, html)
