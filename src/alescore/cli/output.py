"""What a command prints, and what it writes into --out."""

import hashlib
import json
import math
import shutil
import sys
from pathlib import Path
from typing import Any

from alescore.cli.flags import Showing
from alescore.cli.settings import column, items, pair
from alescore.core.errors import AlescoreError, listing
from alescore.core.files import write_atomically
from alescore.core.text import as_number, printable

_MARKER = ".alescore-run"
_TABLES = (
    "importance", "estimates", "curves", "performance", "trend", "comparators", "interactions",
    "sensitivity",
)  # fmt: skip
FILES = ("result.json", "report.html", "study.toml", *(f"{name}.csv" for name in _TABLES))


class Folder:
    """An --out folder. A marker names the run that wrote it, and only that run may write again."""

    def __init__(
        self, path: Path, run: Any, *, overwrite: bool, files: tuple[str, ...] = FILES
    ) -> None:
        self.path, self._files = path, files
        self._stamp = hashlib.sha256(
            json.dumps(run, sort_keys=True, default=str).encode()
        ).hexdigest()
        if path.exists() and not path.is_dir():
            raise AlescoreError(f"--out must be a folder, and {path} is a file.")
        marker = path / _MARKER
        ours = marker.exists() and marker.read_text(errors="replace") == self._stamp
        if not (ours or overwrite) and (
            taken := [name for name in files if (path / name).exists()]
        ):
            raise AlescoreError(
                f"{path} holds {listing(taken, 3)} from a run with other data or settings. "
                "Choose another --out, or pass --overwrite."
            )

    @property
    def checkpoint(self) -> Path:
        return self.path / f".fits-{self._stamp[:12]}"

    def claim(self) -> None:
        write_atomically(self.path / _MARKER, self._stamp)

    def fill(self, result: Any, config: str | None = None) -> None:
        from alescore.views.exports import csv_text

        self.claim()
        written = {result.save(self.path / "result.json").name}
        if config is not None:
            written.add(write_atomically(self.path / "study.toml", config).name)
        for name in _TABLES:
            if (frame := _table_if_any(result, name)) is not None:
                # The byte-order mark is what makes Excel read accents.
                written.add(
                    write_atomically(self.path / f"{name}.csv", "\ufeff" + csv_text(frame)).name
                )
        written.add(result.report(self.path / "report.html").name)
        for stale in set(self._files) - written - {"study.toml"}:
            (self.path / stale).unlink(missing_ok=True)
        shutil.rmtree(self.checkpoint, ignore_errors=True)  # it holds predictions for single rows


def _table_if_any(result: Any, name: str) -> Any:
    try:
        frame = getattr(result, name)() if hasattr(result, name) else None
    except AlescoreError:  # groups without an order have no trend
        return None
    return None if frame is None or frame.empty else frame


def _two(flag: str, text: str) -> list[str]:
    if len(ends := items(text)) != 2:
        raise AlescoreError(
            f"--{flag} takes two values, A,B; got {text!r}. Put one that holds a comma in double quotes."
        )
    return ends


def _method(source: Any, name: str) -> Any:
    if not hasattr(source, name):
        raise AlescoreError(f"This {type(source).__name__.lower()} has no {name}.")
    return getattr(source, name)


def _contrast(result: Any, text: str) -> Any:
    feature, ends = pair("contrast", text)
    features = list(result.importance()["feature"].unique())
    return _method(result, "contrast")(column(feature, features), *_two("contrast", ends))


def _chosen_table(result: Any, showing: Showing) -> Any:
    source = result if showing.contrast is None else _contrast(result, showing.contrast)
    if showing.change is not None:
        return _method(source, "change")(*_two("change", showing.change))
    if showing.table == "change":
        raise AlescoreError("Name the two groups with --change A,B.")
    name = showing.table or ("importance" if source is result else "estimates")
    frame = _method(source, name.replace("-", "_"))()
    return frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame


def print_rich(renderable: Any) -> None:
    from rich.console import Console

    from alescore.views.console import PIPED_WIDTH

    Console(width=None if sys.stdout.isatty() else PIPED_WIDTH).print(renderable)


def print_frame(frame: Any, form: str, title: str = "") -> None:
    from alescore.views import console, exports

    if form == "table":
        print_rich(console.frame_table(frame, title))
    elif form == "csv":
        sys.stdout.write(exports.csv_text(frame))
    else:
        print(frame.to_json(orient="records", double_precision=15, date_format="iso"))


def _print_chosen(result: Any, showing: Showing) -> None:
    """For the eye, effects and their intervals are in points; for a program, probabilities."""
    frame, unit = _chosen_table(result, showing), ""
    if result.scale == "probability":
        unit = "; a probability of 0.01 is one point"
        if showing.format == "table" and {"metric", "estimate"} <= set(frame):
            unit = ", in percentage points"
            frame[["estimate", "std_error", "conf_low", "conf_high"]] *= 100
    what = "Trend per unit: " * (showing.table == "trend")
    if showing.change is not None:
        what = "Change from {} to {}: ".format(*_two("change", showing.change))
    print_frame(frame, showing.format, f"{what}{result.outcome}{unit}")


def _write_plot(result: Any, showing: Showing, entry: str) -> None:
    kind, path = pair("plot", entry)
    if Path(path).suffix.lower() not in (".svg", ".pdf", ".png"):
        raise AlescoreError(f"A chart's file must end in .svg, .pdf or .png; got {path!r}.")
    if kind == "contrast":
        chart = _contrast(result, showing.contrast or "").plot()
    else:
        ends = (
            tuple(_two("change", showing.change)) if kind == "change" and showing.change else None
        )
        chart = result.plot(kind, metric=showing.metric, group=ends)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    chart.save(path, scale_factor=2 if path.lower().endswith(".png") else 1)


def show(
    result: Any, showing: Showing, folder: Folder | None = None, config: str | None = None
) -> None:
    """Files first, so that a mistake in what to print loses no work."""
    if folder is not None:
        folder.fill(result, config)
    if showing.format == "table" and not (showing.table or showing.change or showing.contrast):
        print_rich(result)
    else:
        _print_chosen(result, showing)
    if showing.export is not None:
        result.export(showing.export, metric=showing.metric)
    for entry in showing.plot or ():
        _write_plot(result, showing, entry)
    if folder is not None:
        sys.stdout.flush()
        print(f"Report: {folder.path / 'report.html'}", file=sys.stderr)


SAID: set[str] = set()  # a result's notes repeat its warnings


def say(kind: str, message: object) -> None:
    SAID.add(str(message))
    print(f"{kind}: {printable(str(message))}", file=sys.stderr)


def folder_of(showing: Showing, run: object) -> Folder | None:
    return None if showing.out is None else Folder(showing.out, run, overwrite=showing.overwrite)


def contrast_edges(showing: Showing, data: Any, arguments: dict[str, Any]) -> dict[str, list[Any]]:
    """`extra_edges`, with the ends of any contrast of a numeric feature, which makes it exact."""
    edges = {name: list(values) for name, values in arguments.get("extra_edges", {}).items()}
    for text in [showing.contrast] if showing.contrast else []:
        feature, ends = pair("contrast", text)
        feature = column(feature, [*data.columns, *arguments.get("one_hot", ())])
        numbers = [as_number(end) for end in items(ends)]
        numeric = feature in data and data[feature].dtype.kind in "iuf"
        if (
            numeric
            and feature not in arguments.get("categories", ())
            and all(map(math.isfinite, numbers))
        ):
            edges[feature] = list(dict.fromkeys([*edges.get(feature, ()), *numbers]))
    return edges
