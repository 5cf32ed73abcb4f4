"""What a command writes and prints."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from alescore.base.errors import AlescoreError
from alescore.base.text import printable
from alescore.cli import ledger
from alescore.cli.flags import Showing
from alescore.cli.folder import FILES, Folder
from alescore.cli.selecting import (
    check_selection,
    chosen_chart,
    chosen_frame,
    chosen_tables,
    contrasts_of,
    plots_of,
    table_name,
)
from alescore.output.rendering import save_picture, vega_bundle

if TYPE_CHECKING:
    import pandas as pd

    from alescore.api.result import Result
SAID: set[str] = set()  # a result's notes repeat its warnings


def say(kind: str, message: object) -> None:
    SAID.add(str(message))
    print(f"{kind}: {printable(str(message))}", file=sys.stderr)


def check_outputs(
    showing: Showing,
    inputs: Sequence[Path | None],
    *,
    config: Path | None = None,
    more: Sequence[Path] = (),
) -> None:
    """Refuse, before any work, an output that could not be written or would destroy a file.

    A `config` may be repeated into its own folder. `more` are outputs that no flag names.
    """
    from alescore.output.exports import check_export_path

    check_selection(showing)
    named = [*(path for _, path in plots_of(showing)), *more]
    if showing.export is not None:
        check_export_path(showing.export)
        named.append(showing.export)
    in_folder = [showing.out / name for name in FILES] if showing.out else []
    ledger.protect([*inputs, config], named)
    ledger.protect(inputs, in_folder)
    for path, count in Counter(path.resolve() for path in [*named, *in_folder]).items():
        if count > 1:
            raise AlescoreError(f"Two outputs would be written to {path}. Give each its own path.")
    for path in named:
        ledger.check_writable(path)
        if not showing.overwrite:
            ledger.check_replaceable(path)
    if showing.out:
        vega_bundle()


def folder_of(showing: Showing, run: object) -> contextlib.AbstractContextManager[Folder | None]:
    """Return the --out folder, if there is one. `run` is all that decides its contents."""
    if showing.out is None:
        return contextlib.nullcontext()
    return Folder(showing.out, run, overwrite=showing.overwrite)


def print_rich(renderable: object) -> None:
    from rich.console import Console

    from alescore.output.console import PIPED_WIDTH

    Console(width=None if sys.stdout.isatty() else PIPED_WIDTH).print(renderable)


def print_frame(frame: pd.DataFrame, form: str, title: str = "") -> None:
    from alescore.output import console, exports
    from alescore.output.display import plain_table

    if form == "table":
        print_rich(console.titled(plain_table(frame, title)))
    elif form == "csv":
        sys.stdout.write(exports.csv_text(frame))
    else:
        print(frame.to_json(orient="records", double_precision=15, date_format="iso"))


def _print(result: Result, showing: Showing) -> None:
    """Print the answer or the chosen table: for the eye as it is exported, and else as its frame."""
    from alescore.output import console

    if showing.format != "table":
        print_frame(chosen_frame(result, showing), showing.format)
    elif table_name(showing) or showing.contrast:
        for table in chosen_tables(result, showing, manuscript=False):
            print_rich(console.titled(table))
    else:
        print_rich(console.terminal(result._record, showing.measure))


def _write_report(result: Result, showing: Showing, folder: Folder | None) -> Path | None:
    """Return the report's path, if one is asked for and could be drawn."""
    page = folder.path if folder else showing.out
    if page is None:
        return None
    contrasts = contrasts_of(result, showing)
    try:
        report = result.report(page / "report.html", contrasts=contrasts)
    except AlescoreError as error:
        say("Warning", f"There is no report. {error}")
        if folder and ledger.run_that_wrote(page / "report.html") is not None:
            (page / "report.html").unlink()  # it would pass for this run's
        return None
    if folder:
        return folder.record(report)
    return ledger.record(report, ledger.run_that_wrote(page / "result.json") or "")


def show(
    result: Result, showing: Showing, folder: Folder | None = None, config: str | None = None
) -> None:
    """Write the files, and then print: neither a mistake in what to print nor a closed pipe may lose work."""
    from alescore.output.exports import write_tables

    if folder is not None:
        folder.fill(result, config)
    if showing.export is not None:
        ledger.record(write_tables(chosen_tables(result, showing, manuscript=True), showing.export))
    report = _write_report(result, showing, folder)
    for kind, path in plots_of(showing):
        ledger.record(save_picture(chosen_chart(result, showing, kind), path))
    _print(result, showing)
    if report is not None:
        sys.stdout.flush()
        say("Report", report)
