"""Which files alescore may replace: those that it wrote, and that nobody has changed since."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec

from alescore.base.errors import AlescoreError, warn
from alescore.base.files import sha256, write_atomically

LEDGER = ".alescore-written"  # in each folder: by file name, the digest and the run of its last two versions


def _entries(folder: Path) -> dict[str, list[str]]:
    try:
        return msgspec.json.decode((folder / LEDGER).read_bytes(), type=dict[str, list[str]])
    except (OSError, msgspec.MsgspecError):
        return {}


def run_that_wrote(path: Path) -> str | None:
    """Return the run that wrote this very file, or None if it is not alescore's."""
    entry = _entries(path.parent).get(path.name, [])
    runs = dict(reversed(list(zip(entry[::2], entry[1::2], strict=False))))
    return runs.get(sha256(path)) if runs and path.is_file() else None


def write(path: Path, writer: Callable[[Path], object], run: str = "", *, overwrite: bool) -> Path:
    """Have an output written, and put it in its place. Return where it is.

    A file that someone has saved there since the first check is kept, and the output goes beside it. The
    ledger is written before the file, so that a kill between the two leaves nothing that it does not know.
    """
    with tempfile.TemporaryDirectory() as folder:
        writer(draft := Path(folder, path.name))
        while not overwrite and path.exists() and run_that_wrote(path) is None:
            kept, path = path, path.with_stem(f"{path.stem}-new")
            warn(
                f"{kept} was saved by someone else during this run, and is kept. The output is {path}."
            )
        earlier = run_that_wrote(path)
        entry = [sha256(draft), run, *([] if earlier is None else [sha256(path), earlier])]
        write_atomically(
            path.parent / LEDGER, msgspec.json.encode(_entries(path.parent) | {path.name: entry})
        )
        return write_atomically(path, draft.read_bytes())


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
