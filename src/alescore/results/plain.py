"""Typed values to and from what JSON can hold. Only the declared types are ever built."""

import base64
import dataclasses
import math
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from alescore.base.arrays import Array
from alescore.base.checking import T

_DTYPES = {"f": "<f8", "i": "<i8"}


def _packed(array: Array) -> dict[str, object]:
    dtype = _DTYPES[array.dtype.kind]
    data = base64.b64encode(array.astype(dtype).tobytes()).decode()
    return {"dtype": dtype, "shape": list(array.shape), "base64": data}


def unpacked(kind: type, value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return value
    if value["dtype"] not in _DTYPES.values():
        raise ValueError(f"an array has the type {value['dtype']!r:.20}")
    return np.frombuffer(base64.b64decode(value["base64"]), value["dtype"]).reshape(value["shape"])


def to_plain(value: object) -> Any:
    """JSON has no NaN or infinity, so they are written as text."""
    if dataclasses.is_dataclass(value):
        return {f.name.lstrip("_"): to_plain(getattr(value, f.name)) for f in fields(value)}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return _packed(value)
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def converted(kind: type[T], value: object) -> T:
    """Return a `kind` that is built from plain values, or from an object with the same fields."""
    return msgspec.convert(value, kind, strict=False, from_attributes=True, dec_hook=unpacked)
