"""What a command writes and prints."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from alescore.cli.flags import Showing
from alescore.cli.folder import FILES, Folder, protect
from alescore.cli.selecting import chosen_chart, chosen_table, contrasts_of, plots_of
from alescore.core.errors import AlescoreError
from alescore.core.text import printable
from alescore.present.rendering import save_picture, vega_bundle

if TYPE_CHECKING:
    import pandas as pd

    from alescore.api.result import Result
SAID: set[str] = set()  # a result's notes repeat its warnings


def say(kind: str, message: object) -> None:
    SAID.add(str(message))
    print(f"{kind}: {printable(str(message))}", file=sys.stderr)


def check_outputs(
    showing: Showing, inputs: Sequence[Path | None], *, config: Path | None = None
) -> None:
    """Before any work. A study.toml may be repeated into its own folder."""
    named = [*[path for _, path in plots_of(showing)], *filter(None, [showing.export])]
    protect([*inputs, config], named)
    if showing.out:
        vega_bundle()
    protect(inputs, [showing.out / name for name in FILES] if showing.out else [])


def folder_of(showing: Showing, run: object) -> Folder | None:
    return None if showing.out is None else Folder(showing.out, run, overwrite=showing.overwrite)


def print_rich(renderable: object) -> None:
    from rich.console import Console

    from alescore.present.console import PIPED_WIDTH

    Console(width=None if sys.stdout.isatty() else PIPED_WIDTH).print(renderable)


def print_frame(frame: pd.DataFrame, form: str, title: str = "") -> None:
    from alescore.present import console, exports
    from alescore.present.display import plain_table

    if form == "table":
        print_rich(console.titled(plain_table(frame, title)))
    elif form == "csv":
        sys.stdout.write(exports.csv_text(frame))
    else:
        print(frame.to_json(orient="records", double_precision=15, date_format="iso"))


def _print_chosen(result: Result, showing: Showing) -> None:
    """For the eye, effects and their intervals are in points; for a program, probabilities."""
    frame, what = chosen_table(result, showing)
    unit = ""
    if result.scale == "probability":
        unit = "; a probability of 0.01 is one point"
        if showing.format == "table" and {"metric", "estimate"} <= set(frame):
            unit = ", in percentage points"
            frame[["estimate", "std_error", "conf_low", "conf_high"]] *= 100
    elif result.scale == "sd":
        unit = ", in standard deviations"
    print_frame(frame, showing.format, f"{what}{result.outcome}{unit}")


def _write(result: Result, showing: Showing, report: Path | None) -> Path | None:
    """Return the report's path, if it could be drawn."""
    contrasts = contrasts_of(result, showing)
    if showing.export is not None and contrasts:
        contrasts.export(showing.export)
    elif showing.export is not None:
        result.export(showing.export, metric=showing.metric)
    try:
        report = report and result.report(report, contrasts=contrasts)
    except AlescoreError as error:
        say("Warning", f"There is no report. {error}")
        report = None
    for kind, path in plots_of(showing):
        save_picture(chosen_chart(result, showing, kind), path)
    return report


def show(
    result: Result, showing: Showing, folder: Folder | None = None, config: str | None = None
) -> None:
    """Files first: neither a mistake in what to print nor a closed pipe may lose any work."""
    if folder is not None:
        folder.fill(result, config)
    page = folder.path if folder else showing.out
    report = _write(result, showing, page and page / "report.html")
    selected = (
        showing.table
        or showing.change
        or showing.contrast
        or showing.decompose
        or showing.difference
    )
    if showing.format == "table" and not selected:
        print_rich(result)
    else:
        _print_chosen(result, showing)
    if report is not None:
        sys.stdout.flush()
        say("Report", report)
