"""The formats that know their own types: Parquet, Stata, SPSS and SAS."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from alescore.core.errors import AlescoreError, listing, need
from alescore.core.text import as_text, fold
from alescore.data.reading import limits
from alescore.data.reading.request import Request, tidy

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}
_EXACT = 2**53  # a float holds every whole number up to here


def read_parquet(path: Path, request: Request) -> tuple[pd.DataFrame, list[str]]:
    parquet = need("pyarrow.parquet", "Reading Parquet")
    types = need("pyarrow", "Reading Parquet").types
    limits.check_width(len(parquet.ParquetDataset(path).schema))
    table = parquet.read_table(path)
    frame = table.to_pandas()
    frame = frame.reset_index(
        [n for n in frame.index.names if n is not None and n not in frame]
    ).reset_index(drop=True)
    for column in (column for column in table.schema if column.name in frame):
        name = column.name
        if types.is_nested(column.type):
            if request.columns and request.wants(name):
                raise AlescoreError(
                    f"column {name!r} holds lists or records. Unpack it into plain columns."
                )
            request.note(f"left out {name!r}, which holds lists or records", "no option")
            frame = frame.drop(columns=name)
        elif (
            types.is_integer(column.type)
            and table[name].null_count
            and frame[name].abs().max() >= _EXACT
        ):
            frame[name] = pd.array(
                table[name].to_pylist(),
                "UInt64" if types.is_unsigned_integer(column.type) else "Int64",
            )
    return frame, [tidy(str(name)) for name in frame.columns]


def _levels(codes: Sequence[Any], labels: Mapping[Any, str]) -> dict[Any, str]:
    """Different codes stay different levels, also where they share a label or have none."""
    texts = {
        code: tidy(labels.get(code, "")) or as_text(code)
        for code in dict.fromkeys([*codes, *labels])
    }
    counts = Counter(texts.values())
    return {
        code: texts[code] if counts[texts[code]] == 1 else f"{texts[code]} ({as_text(code)})"
        for code in codes
    }


def _labelled(
    name: str, codes: pd.Series, labels: Mapping[Any, str], ordinal: bool, request: Request
) -> pd.Series:
    if pd.api.types.infer_dtype(codes) in ("integer", "floating", "mixed-integer-float"):
        codes = pd.to_numeric(codes)  # with a missing value, whole numbers arrive as objects
    codes = codes.mask(codes.map(as_text).str.strip().isin(["", *request.codes_for(name)]))
    present = sorted(codes.dropna().unique())
    if not (named := [code for code in present if code in labels]):
        return codes
    if codes.dtype.kind in "iuf":
        # Labels on a few values ("89 or older"), or on negative codes, leave a number a number.
        values = [code for code in present if code >= 0 or code not in labels]
        if values and 2 * len(set(values) & set(named)) <= len(values):
            shown = listing(f"{as_text(code)} = {labels[code]}" for code in named)
            request.note(f"kept {name!r} as numbers, although it labels {shown}", "--na-values")
            if values[0] >= 0 and present[0] < 0:
                negative = (float(code) for code in present if code < 0)
                request.missing_codes.setdefault(tidy(name), set()).update(negative)
            return codes
        # Whatever its labels, code 1 is the event.
        ordinal = ordinal or present == [0, 1]
    levels = _levels(present, labels)
    request.codes.setdefault(fold(name), []).append({level: code for code, level in levels.items()})
    return codes.map(levels).astype(pd.CategoricalDtype(list(levels.values()), ordinal))


def read_labelled(path: Path, request: Request) -> tuple[pd.DataFrame, list[str]]:
    """Declared missing values are missing, value labels become levels, and variable labels are kept."""
    pyreadstat = need("pyreadstat", "Reading Stata, SPSS and SAS files")
    read = partial(
        getattr(pyreadstat, READERS[path.suffix.lower()]), str(path), encoding=request.encoding
    )
    try:
        limits.check_width(read(metadataonly=True)[1].number_columns)
        frame, meta = read()
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise AlescoreError(f"it is damaged, or not what its ending says: {error}.") from error
    for name, labels in meta.variable_value_labels.items():
        if request.wants(name):
            frame[name] = _labelled(
                name, frame[name], labels, meta.variable_measure.get(name) == "ordinal", request
            )
    request.labels.update(
        {tidy(name): tidy(text) for name, text in meta.column_names_to_labels.items() if text}
    )
    return frame, [tidy(name) for name in frame.columns]
