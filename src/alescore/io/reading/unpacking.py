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
_DOCUMENTATION = (".txt", ".md", ".pdf", ".doc", ".docx", ".do", ".sps", ".sas", ".html")

# A file that a library can open: where it lies, or its unpacked bytes.
Stored = Path | io.BytesIO


def _member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not (member.is_dir() or member.filename.startswith("__MACOSX"))
    ]
    tables = [
        one for one in members if not one.filename.lower().endswith(_DOCUMENTATION)
    ] or members
    if len(tables) != 1:
        held = listing(one.filename for one in tables) or "nothing"
        raise AlescoreError(f"it holds {held}. Unpack the one table.")
    if tables[0].flag_bits & 1:
        raise AlescoreError("it needs a password. Unpack it.")
    return tables[0]


def unpacked(path: Path) -> tuple[str, Stored]:
    """Return the ending that tells a file's format, and its contents."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            member = _member(archive)
            limits.check_size(member.file_size)
            return Path(member.filename).suffix.lower(), io.BytesIO(archive.read(member))
    if suffix in _OPENERS:
        with _OPENERS[suffix](path) as file:
            data = file.read(limits.MAX_BYTES + 1)
        limits.check_size(len(data))
        return Path(path.stem).suffix.lower(), io.BytesIO(data)
    path.stat()  # a missing file gets the same message whatever its format
    return suffix, path


def bytes_of(stored: Stored) -> bytes:
    if isinstance(stored, io.BytesIO):
        return stored.getvalue()
    limits.check_size(stored.stat().st_size)
    return stored.read_bytes()
