"""The saved format: one JSON file, with a version and a checksum.

A file saved by any release must open in every later one. It holds the fields of a `Record`, which a test
pins, and `migration.py` reads the formats before it.
"""

import hashlib
import json
from pathlib import Path

import msgspec

from alescore.base.errors import AlescoreError
from alescore.base.files import PathLike, write_atomically
from alescore.results.migration import migrated
from alescore.results.plain import converted, to_plain
from alescore.results.records import Record

FORMAT = "alescore-result"
FORMAT_VERSION = 5


def _checksum(payload: object) -> str:
    return hashlib.sha256(json.dumps(payload, sort_keys=True).encode()).hexdigest()


def write(record: Record, path: PathLike) -> Path:
    payload = to_plain(record)
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "checksum": _checksum(payload),
        "result": payload,
    }
    return write_atomically(path, json.dumps(document, separators=(",", ":"), allow_nan=False))


def read(path: PathLike) -> Record:
    """Return the record in a file of any format version, or refuse a damaged one."""
    if Path(path).is_dir():  # as written by --out
        path = Path(path) / "result.json"
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise AlescoreError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise _damaged(path, "it is not complete JSON") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise AlescoreError(f"{path} is not an alescore result. Pass a file written by `save`.")
    version = document.get("format_version")
    payload = document.get("result")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise AlescoreError(
            f"{path} was saved by a newer alescore (format {version}; this one reads up to "
            f"{FORMAT_VERSION}). Upgrade alescore to open it."
        )
    if not isinstance(version, int) or document.get("checksum") != _checksum(payload):
        raise _damaged(path, "its contents do not match its checksum")
    try:
        saved = migrated(document["result"], version)
        if audit := saved["audit"]:  # its fields are private in Python
            saved["audit"] = audit | {f"_{name}": audit[name] for name in ("profiles", "findings")}
        return converted(Record, saved)
    except (AttributeError, LookupError, TypeError, ValueError, msgspec.MsgspecError) as error:
        raise _damaged(path, f"{type(error).__name__}: {error}") from error


def _damaged(path: PathLike, why: str) -> AlescoreError:
    return AlescoreError(
        f"{path} is damaged, or is not an alescore result: {why}. "
        "Restore it from a copy, or run the analysis again."
    )
