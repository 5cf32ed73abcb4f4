"""Writing a file so that a crash never leaves half of it."""

import hashlib
import os
import shutil
import uuid
from pathlib import Path

from alescore.base.errors import AlescoreError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: str | bytes) -> Path:
    """Write a file whole or not at all. One that is replaced keeps its permissions, and a link stays."""
    target = Path(path).resolve() if Path(path).is_symlink() else Path(path)
    partial = target.parent / f".{uuid.uuid4().hex}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                if target.is_file():
                    shutil.copymode(target, partial)
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise AlescoreError(
            f"Cannot write {target}: {error.strerror}. Choose another path."
        ) from error
    return Path(path)


def sha256(path: Path) -> str:
    """Return the digest of a file's contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
