"""Compressed files, which are read as the one file that they hold."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from alescore.base.errors import AlescoreError, listing
from alescore.io.reading import limits

_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_NO_TABLES = (".md", ".pdf", ".doc", ".docx", ".do", ".sps", ".sas", ".html")

# A file that a library can open: where it lies, or its unpacked bytes.
Stored = Path | io.BytesIO


def _member(archive: zipfile.ZipFile, wanted: str | None) -> zipfile.ZipInfo:
    """Return the member that is wanted, or else the only one that can be a table."""
    members = [
        one
        for one in archive.infolist()
        if not (one.is_dir() or one.filename.startswith("__MACOSX"))
    ]
    tables = [one for one in members if one.filename.strip() == wanted]
    tables = tables or [one for one in members if not one.filename.lower().endswith(_NO_TABLES)]
    if len(tables) != 1:
        held = listing(one.filename.strip() for one in tables or members) or "nothing"
        raise AlescoreError(f"it holds {held}. Name the table with --sheet, or unpack it.")
    if tables[0].flag_bits & 1:
        raise AlescoreError("it needs a password. Unpack it.")
    return tables[0]


def unpacked(path: Path, sheet: str | None) -> tuple[str, Stored, str | None]:
    """Return the ending that tells a file's format, its contents, and `sheet` unless that named a member."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            member = _member(archive, sheet)
            limits.check_size(member.file_size)
            name = member.filename.strip()
            try:
                contents = io.BytesIO(archive.read(member))
            except NotImplementedError as error:
                raise AlescoreError(
                    f"{name} is compressed in a way that Python cannot read. Unpack it."
                ) from error
        return Path(name).suffix.lower(), contents, None if sheet == name else sheet
    if suffix in _OPENERS:
        with _OPENERS[suffix](path) as file:
            data = file.read(limits.MAX_BYTES + 1)
        limits.check_size(len(data))
        return Path(path.stem).suffix.lower(), io.BytesIO(data), sheet
    path.stat()  # a missing file gets the same message whatever its format
    return suffix, path, sheet


def bytes_of(stored: Stored) -> bytes:
    if isinstance(stored, io.BytesIO):
        return stored.getvalue()
    limits.check_size(stored.stat().st_size)
    return stored.read_bytes()
