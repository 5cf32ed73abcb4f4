"""What a command writes and prints."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from alescore.base.errors import AlescoreError
from alescore.base.text import printable
from alescore.cli import ledger
from alescore.cli.flags import Showing
from alescore.cli.folder import Folder, folder_files
from alescore.cli.selecting import (
    check_selection,
    chosen_chart,
    chosen_frame,
    chosen_pair,
    chosen_tables,
    contrasts_of,
    plots_of,
    table_name,
)
from alescore.output.rendering import save_picture, vega_bundle

if TYPE_CHECKING:
    import pandas as pd

    from alescore.api.result import Result
WARNINGS: list[str] = []  # held back until it is known which of them the answer itself gives


def say(kind: str, message: object) -> None:
    print(f"{kind}: {printable(str(message))}", file=sys.stderr)


def say_warnings(but_for: str = "") -> None:
    """Print each warning that is held, once, unless this text has it."""
    for warning in dict.fromkeys(WARNINGS):
        if printable(warning) not in but_for:
            say("Warning", warning)
    WARNINGS.clear()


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
    if showing.report is not None:
        if showing.report.suffix.lower() not in (".html", ".docx"):
            raise AlescoreError(
                f"--report must end in .html or .docx; got {showing.report.name!r}."
            )
        named.append(showing.report)
    in_folder = [showing.out / name for name in folder_files()] if showing.out else []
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


def _chooses_rows_to_print(showing: Showing) -> bool:
    """Tell whether rows are chosen with no file to write, so that the choice is for the screen."""
    chosen = (
        showing.metric or showing.only or showing.only_model or showing.only_group or showing.over
    )
    return bool(chosen) and not (showing.export or showing.plot)


def _report(result: Result, showing: Showing, path: Path) -> Path:
    return result.report(
        path,
        contrasts=contrasts_of(result, showing),
        group=chosen_pair(result, showing),
        measure=showing.measure if result.settings.get("focus") else None,
    )


def _print(result: Result, showing: Showing) -> None:
    """Print the answer or the chosen table: for the eye as it is exported, and else as its frame."""
    from alescore.output import console

    prints_a_table = table_name(showing) or showing.contrast or _chooses_rows_to_print(showing)
    prints_the_answer = showing.format == "table" and not prints_a_table
    say_warnings(but_for=" ".join(console.cautions_of(result._record)) if prints_the_answer else "")
    if showing.format != "table":
        print_frame(chosen_frame(result, showing), showing.format)
    elif prints_a_table:
        for table in chosen_tables(result, showing, manuscript=False):
            print_rich(console.titled(table))
    else:
        print_rich(console.terminal(result._record, showing.measure))


def _write_report(result: Result, showing: Showing, folder: Folder | None) -> Path | None:
    """Return the report's path, if one is asked for and could be drawn."""
    page = folder.path if folder else showing.out
    if page is None:
        return None
    contrasts_of(result, showing)  # a mistake in these is an error, and not a report that failed
    path = page / "report.html"
    writer = partial(_report, result, showing)
    try:
        if folder:
            return folder.write(path.name, writer)
        run = ledger.run_that_wrote(page / "result.json") or ""
        return ledger.write(path, writer, run, overwrite=showing.overwrite)
    except AlescoreError as error:
        say("Warning", f"There is no report. {error}")
        if folder and ledger.run_that_wrote(path) is not None:
            path.unlink()  # it would pass for this run's
        return None


def show(
    result: Result, showing: Showing, folder: Folder | None = None, config: str | None = None
) -> None:
    """Write the files, and then print: neither a mistake in what to print nor a closed pipe may lose work."""
    from alescore.output.exports import write_tables

    write = partial(ledger.write, overwrite=showing.overwrite)
    if folder is not None:
        folder.fill(result, config)
    if showing.export is not None:
        write(
            showing.export, partial(write_tables, chosen_tables(result, showing, manuscript=True))
        )
    report = _write_report(result, showing, folder)
    if showing.report is not None:
        write(showing.report, partial(_report, result, showing))
    for kind, path in plots_of(showing):
        write(path, partial(save_picture, chosen_chart(result, showing, kind)))
    _print(result, showing)
    if report is not None:
        sys.stdout.flush()
        say("Report", report)
