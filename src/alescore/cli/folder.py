"""A command's --out folder, which one run at a time owns."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from alescore.base.errors import AlescoreError, listing
from alescore.base.files import write_atomically
from alescore.cli import ledger

if TYPE_CHECKING:
    from alescore.api.result import Result


def folder_files() -> list[str]:
    """Return the names of the files that a run may write."""
    from alescore.api.tabling import TABLES

    tables = [f"{name}.csv" for name, table in TABLES.items() if table.in_folder]
    return ["result.json", "report.html", "study.toml", *tables]


class Folder:
    """An --out folder, which is locked inside a `with` block.

    A run replaces only the files that the same run wrote before, unless it may `overwrite`.
    """

    def __init__(
        self, path: Path, run: object, *, overwrite: bool, files: Sequence[str] = ()
    ) -> None:
        self.path = path
        self._files = [path / name for name in files or folder_files()]
        self._overwrite = overwrite
        description = json.dumps(run, sort_keys=True, default=str)
        self._run = hashlib.sha256(description.encode()).hexdigest()

    def __enter__(self) -> Self:
        import filelock

        if self.path.exists() and not self.path.is_dir():
            raise AlescoreError(f"--out must be a folder, and {self.path} is a file.")
        ledger.check_writable(self.path / "result.json")
        self._lock = filelock.FileLock(self.path / ".alescore-lock")
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise AlescoreError(
                f"Another run is writing to {self.path}. Wait for it, or choose another --out."
            ) from error
        taken = [
            file.name
            for file in self._files
            if file.exists() and ledger.run_that_wrote(file) != self._run
        ]
        if taken and not self._overwrite:
            self._lock.release()
            raise AlescoreError(
                f"{self.path} holds {listing(taken, 3)}, edited by hand or from a run with other data or "
                "settings. Choose another --out, or pass --overwrite."
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @property
    def checkpoint(self) -> Path:
        return self.path / f".fits-{self._run[:12]}"

    def write(self, name: str, writer: Callable[[Path], object]) -> Path:
        """Have one of this run's files written."""
        return ledger.write(self.path / name, writer, self._run, overwrite=self._overwrite)

    def fill(self, result: Result, config: str | None = None) -> None:
        """Write all but the report, which needs a renderer that may not run."""
        from alescore.output.exports import csv_file

        written = {self.write("result.json", result.save)}
        contents: dict[str, str | bytes] = {} if config is None else {"study.toml": config}
        contents |= {
            f"{name}.csv": csv_file(frame) for name, frame in result._folder_tables().items()
        }
        for name, content in contents.items():
            written.add(self.write(name, partial(write_atomically, content=content)))
        for file in set(self._files) - written:
            if file.suffix == ".csv" and ledger.run_that_wrote(file) is not None:
                file.unlink()  # an earlier run's table would pass for this one's

        # They hold predictions for single rows, also where an interrupted run had other settings.
        for checkpoint in self.path.glob(".fits-" + "[0-9a-f]" * 12):
            shutil.rmtree(checkpoint, ignore_errors=True)
