"""Where a command writes: its --out folder, and never over one of its inputs."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from alescore.core.errors import AlescoreError, listing
from alescore.core.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from alescore.api.result import Result
_MARKER = ".alescore-run"
_TABLES = (
    "importance",
    "estimates",
    "curves",
    "performance",
    "trend",
    "comparators",
    "interactions",
    "sensitivity",
    "special",
)
FILES = ("result.json", "report.html", "study.toml", *(f"{name}.csv" for name in _TABLES))


def protect(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    """Refuse an output that is an input by any path or link, or that lies in a folder of inputs."""
    for source, output in product(
        [path for path in inputs if path and path.exists()], list(outputs)
    ):
        same = output.exists() and (
            output.samefile(source)
            or (source.is_dir() and source.resolve() in output.resolve().parents)
        )
        if same:
            raise AlescoreError(
                f"Writing {output} would replace the input {source}. Choose another path."
            )


class Folder:
    """An --out folder. A marker names the run that wrote it, and only that run may write again."""

    def __init__(
        self, path: Path, run: object, *, overwrite: bool, files: tuple[str, ...] = FILES
    ) -> None:
        self.path = path
        self._files = files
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

    def fill(self, result: Result, config: str | None = None) -> None:
        """With all but the report, which needs a renderer that may not run."""
        from alescore.present.exports import csv_file

        self.claim()
        written = {result.save(self.path / "result.json").name}
        shutil.rmtree(self.checkpoint, ignore_errors=True)  # it holds predictions for single rows
        if config is not None:
            written.add(write_atomically(self.path / "study.toml", config).name)
        for name in _TABLES:
            if (frame := _table_if_any(result, name)) is not None:
                written.add(write_atomically(self.path / f"{name}.csv", csv_file(frame)).name)
        for stale in set(self._files) - written - {"study.toml"}:
            (self.path / stale).unlink(missing_ok=True)


def _table_if_any(result: Result, name: str) -> pd.DataFrame | None:
    try:
        frame = getattr(result, name)() if hasattr(result, name) else None
    except AlescoreError:  # groups without an order have no trend
        return None
    return None if frame is None or frame.empty else frame
