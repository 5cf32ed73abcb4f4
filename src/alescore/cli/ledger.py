"""Which files alescore may replace: those that it wrote, and that nobody has changed since."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from alescore.base.errors import AlescoreError
from alescore.base.files import sha256, write_atomically

LEDGER = ".alescore-written"  # in each folder: by file name, its digest and the run that wrote it


def _entries(folder: Path) -> dict[str, list[str]]:
    try:
        return msgspec.json.decode((folder / LEDGER).read_bytes(), type=dict[str, list[str]])
    except (OSError, msgspec.MsgspecError):
        return {}


def run_that_wrote(path: Path) -> str | None:
    """Return the run that wrote this very file, or None if it is not alescore's."""
    match _entries(path.parent).get(path.name):
        case [digest, run] if path.is_file() and digest == sha256(path):
            return run
    return None


def record(path: Path, run: str = "") -> Path:
    """Note that a file was just written, and return its path."""
    entries = _entries(path.parent) | {path.name: [sha256(path), run]}
    write_atomically(path.parent / LEDGER, msgspec.json.encode(entries))
    return path


def check_writable(path: Path) -> None:
    """Refuse a path at which no file can be made."""
    if path.is_dir():
        raise AlescoreError(f"Cannot write {path}: it is a folder. Name a file.")
    nearest = next(parent for parent in path.absolute().parents if parent.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise AlescoreError(
            f"Cannot write {path}: {nearest} is not a folder that you can write to. Choose another path."
        )


def check_replaceable(path: Path) -> None:
    """Refuse to replace a file that alescore did not write."""
    if path.exists() and run_that_wrote(path) is None:
        raise AlescoreError(
            f"{path} exists, and alescore did not write it or it has been edited since. "
            "Choose another path, or pass --overwrite."
        )


def protect(inputs: Iterable[Path | None], outputs: Sequence[Path]) -> None:
    """Refuse an output that is an input by any path or link, or that lies in a folder of inputs."""
    for source in (path for path in inputs if path and path.exists()):
        for output in (path for path in outputs if path.exists()):
            inside = source.is_dir() and source.resolve() in output.resolve().parents
            if inside or output.samefile(source):
                raise AlescoreError(
                    f"Writing {output} would replace the input {source}. Choose another path."
                )
