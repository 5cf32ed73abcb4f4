"""R's files. Each column is read by its class, so that one odd object costs nothing else."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from alescore.base.errors import AlescoreError, error_text, listing, need
from alescore.base.text import find
from alescore.io.reading import limits
from alescore.io.reading.formats import Stored, bytes_of
from alescore.io.reading.labelled import labelled_column
from alescore.io.reading.request import Request, tidy

RObject = Any  # of the rdata package, which is an extra
# These classes leave the stored values as they are.
_PLAIN = {
    "AsIs",
    "ts",
    "mts",
    "Surv",
    "difftime",
    "labelled",
    "matrix",
    "array",
    "numeric",
    "integer",
}
_PLAIN |= {"double", "character", "logical", "glue", "pseries", "table"}
_MISSING_INTEGER64 = np.iinfo(np.int64).min


class _NotUnderstood(Exception):
    """A column holds something that no table of ours can. The argument says what."""


def _resolved(one: RObject) -> RObject:
    return one.referenced_object or one


def _pairs(chain: RObject | None) -> dict[str, RObject]:
    """Return the named items of one of R's pair lists, such as attributes or a workspace."""
    items = {}
    while chain is not None and chain.info.type.name == "LIST":
        if chain.tag is not None:
            items[_resolved(chain.tag).value.value.decode(errors="replace")] = _resolved(
                chain.value[0]
            )
        chain = chain.value[1]
    return items


def _parsed(stored: Stored) -> RObject:
    """Return the file's object. Two of R's compact vectors are expanded here, where rdata gets them wrong."""
    parser = need("rdata", "Reading R's files").parser
    usual = parser.DEFAULT_ALTREP_MAP

    def integer_sequence(state: RObject) -> tuple[Any, Any]:
        count, start, step = map(int, state.value)
        return usual[b"compact_intseq"](state)[0], start + step * np.arange(count)

    def numbers_as_text(state: RObject) -> tuple[Any, Any]:
        numbers = np.ma.masked_invalid(state.value[0].value)
        filled = copy.deepcopy(state)
        filled.value[0].value = numbers.filled(0)
        info, texts = usual[b"deferred_string"](filled)
        for position in np.flatnonzero(np.ma.getmaskarray(numbers)):
            texts[position].value = None
        return info, texts

    own = {b"compact_intseq": integer_sequence, b"deferred_string": numbers_as_text}
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return parser.parse_data(
                bytes_of(stored), altrep_constructor_dict={**usual, **own}
            ).object
    except (NotImplementedError, KeyError) as error:
        raise AlescoreError(
            f"it is not an R data file, or holds an object that cannot be read ({error_text(error)}). "
            "Save the data frame alone, with saveRDS."
        ) from error
    except (AssertionError, TypeError) as error:
        raise AlescoreError(
            f"it is damaged, or not an R data file ({error_text(error)})."
        ) from error


class _Columns:
    """The reader of one file's vectors."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._conversion = need("rdata", "Reading R's files").conversion

    def stored(self, vector: RObject | None) -> Any:
        """Return a vector's values, whatever its class. R's NA is NaN, or for text None."""
        if vector is None or vector.info.type.name == "NILVALUE":
            return np.empty(0, dtype=object)
        kind = vector.info.type.name
        if kind == "STR":
            encoding = self._request.encoding or "utf-8"
            texts = [
                self._conversion.convert_char(one, default_encoding=encoding)
                for one in vector.value
            ]
            return np.array(texts, dtype=object)
        if kind not in ("LGL", "INT", "REAL"):
            raise _NotUnderstood("lists" if kind == "VEC" else "neither numbers nor text")
        if np.ma.is_masked(vector.value):
            return np.ma.filled(vector.value.astype(object if kind == "LGL" else float), np.nan)
        return np.asarray(vector.value)

    def attribute(self, vector: RObject, name: str) -> list[Any]:
        return list(self.stored(_pairs(vector.attributes).get(name)))

    def _factor(self, vector: RObject, *, ordered: bool) -> pd.Categorical:
        levels = ["<NA>" if level is None else level for level in self.attribute(vector, "levels")]
        codes = np.nan_to_num(self.stored(vector)).astype(int) - 1
        return pd.Categorical(
            np.array([*levels, None], dtype=object)[codes], dict.fromkeys(levels), ordered
        )

    def _moments(self, vector: RObject, unit: str) -> pd.Series:
        """Return dates, or times as the clocks of their own zone showed them."""
        counts = self.stored(vector).astype(float)
        moments = pd.to_datetime(
            pd.Series(np.where(np.isfinite(counts), counts, np.nan)), unit=unit
        )
        if unit == "D":
            return moments
        zone = next(iter(self.attribute(vector, "tzone")), "") or "tzlocal()"
        return moments.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)

    def _calendar_times(self, vector: RObject) -> pd.Series:
        parts = dict(zip(self.attribute(vector, "names"), vector.value, strict=True))
        year, month, day, hour, minute, second = (
            self.stored(parts[name]) for name in ("year", "mon", "mday", "hour", "min", "sec")
        )
        fields = {
            "year": year + 1900,
            "month": month + 1,
            "day": day,
            "hour": hour,
            "minute": minute,
        }
        known = pd.DataFrame(fields | {"second": second}).dropna()
        return pd.to_datetime(known).reindex(range(len(year)))

    def _labelled(self, name: str, vector: RObject) -> pd.Series:
        """Return haven's column with its labels as levels, and its declared missing values missing."""
        codes = pd.Series(self.stored(vector))
        codes = codes.mask(codes.isin(self.attribute(vector, "na_values")))
        if ends := self.attribute(vector, "na_range"):
            codes = codes.mask(codes.between(*ends))
        labels = _pairs(vector.attributes).get("labels")
        if labels is None:
            return codes
        texts = dict(zip(self.stored(labels), self.attribute(labels, "names"), strict=True))
        return labelled_column(name, codes, texts, False, self._request)

    def _of_matrix(self, name: str, vector: RObject) -> list[tuple[str, Any]]:
        """Return a matrix's columns, under the names that R prints."""
        n_rows, *widths = self.attribute(vector, "dim")
        columns = self.stored(vector).reshape(-1, n_rows)
        if len(columns) == 1:
            return [(name, columns[0])]
        if len(widths) > 1:
            raise _NotUnderstood("an array")
        names = _pairs(vector.attributes).get("dimnames")
        parts = list(self.stored(names.value[1] if names else None)) or range(1, len(columns) + 1)
        return [(f"{name}.{part}", column) for part, column in zip(parts, columns, strict=True)]

    def read(self, name: str, vector: RObject) -> list[tuple[str, Any]]:
        """Return the column that a vector holds, or for a matrix its several."""
        classes = set(self.attribute(vector, "class"))
        if "factor" in classes:
            return [(name, self._factor(vector, ordered="ordered" in classes))]
        if classes & {"Date", "POSIXct"}:
            return [(name, self._moments(vector, "D" if "Date" in classes else "s"))]
        if "POSIXlt" in classes:
            return [(name, self._calendar_times(vector))]
        if "integer64" in classes:
            whole = self.stored(vector).astype(np.float64).view(np.int64)
            return [(name, pd.arrays.IntegerArray(whole, whole == _MISSING_INTEGER64))]
        if "haven_labelled" in classes:
            return [(name, self._labelled(name, vector))]
        if classes - _PLAIN:
            raise _NotUnderstood(f"objects of the class {min(classes - _PLAIN)}")
        return (
            self._of_matrix(name, vector)
            if self.attribute(vector, "dim")
            else [(name, self.stored(vector))]
        )

    def of_frame(self, frame: RObject) -> Iterator[tuple[str, Any]]:
        """Yield a data frame's columns. One that is not understood is left out, unless it is asked for."""
        for name, vector in zip(self.attribute(frame, "names"), frame.value, strict=True):
            try:
                yield from self.read(name or "", vector)
            except _NotUnderstood as holds:
                if self._request.columns and self._request.wants(tidy(name)):
                    raise AlescoreError(
                        f"column {name!r} holds {holds}. Make it a plain column in R."
                    ) from None
                self._request.note(f"left out {name!r}, which holds {holds}", "no option")
                continue
            label = _pairs(vector.attributes).get("label")
            if label is not None and label.info.type.name == "STR" and len(label.value) == 1:
                self._request.labels[tidy(name)] = tidy(self.stored(label)[0] or "")


def read_r(stored: Stored, request: Request) -> tuple[pd.DataFrame, list[str]]:
    """Return a data frame of an .rds or .rda file, and its columns' names. Of several, `sheet` names one."""
    held = _parsed(stored)
    columns = _Columns(request)
    objects = _pairs(held) or {"": held}
    if held.info.type.name == "VEC" and "data.frame" not in columns.attribute(held, "class"):
        objects = dict(zip(columns.attribute(held, "names"), held.value, strict=False))
    frames = {
        name: one
        for name, one in objects.items()
        if "data.frame" in columns.attribute(one, "class")
    }
    if not frames:
        raise AlescoreError("it holds no data frame. Save one with saveRDS.")
    if request.sheet is None and len(frames) > 1:
        raise AlescoreError(f"it holds the data frames {listing(frames)}. Name one with --sheet.")
    position = 0 if request.sheet is None else find(request.sheet, list(frames), "data frame")
    chosen = list(frames.values())[position]

    limits.check_width(len(chosen.value))
    read = list(columns.of_frame(chosen))
    if not read:
        raise AlescoreError("its data frame has no plain column.")
    frame = pd.concat([pd.Series(values, name=name) for name, values in read], axis=1)
    return frame, [name for name, _ in read]
