"""What people put under a table: footnotes, totals and averages."""

import re

import pandas as pd

from alescore.core.text import counted
from alescore.data.reading.request import Request

_TOTAL = re.compile(r"(grand )?(totals?|sum|soma)( geral)?\s*(:|\(.*\))?", re.I)
_STATISTIC = re.compile(
    r"(overall |grand )?(average|avg\.?|mean|median|m[eé]dia|sd|std\.?|min|max)\s*(:|\(.*\))?", re.I
)
_FOOTNOTE = re.compile(r"(notes?|sources?|notas?|fontes?)\b.*|[*†¹²³].+|\S+( \S+){3,}", re.I | re.S)
_LEAST_SUMMED = 5
_ROUNDING = 0.006


def _numbers(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.apply(pd.to_numeric, errors="coerce").dropna(axis=1, how="all").astype(float)


def _agreeing(row: pd.Series, statistics: pd.DataFrame) -> pd.Series:
    """Return, for each statistic, how many of the row's numbers equal it, up to their rounding."""
    row = row.dropna()
    slack = _ROUNDING * row.abs().clip(upper=100) + 1e-9 * row.abs()
    return (statistics[row.index] - row).abs().le(slack).loc[:, row != 0].sum(axis=1)


def _is_labelled(raw: pd.DataFrame, position: int) -> str | None:
    """What the row is, if its first word and its numbers say so."""
    cells = raw.iloc[position].dropna()
    if (
        not len(cells)
        or not isinstance(word := cells.iloc[0], str)
        or (raw[cells.index[0]] == word).sum() > 1
    ):
        return None
    if _TOTAL.fullmatch(word.strip()):
        return "a total"
    if _STATISTIC.fullmatch(word.strip()):
        numbers = _numbers(raw.iloc[: position + 1].replace(",", ".", regex=True))
        above = [
            numbers.iloc[: position - k].agg(["mean", "median", "std", "min", "max"])
            for k in range(4)
        ]
        return (
            "a summary"
            if numbers.shape[1] and _agreeing(numbers.iloc[-1], pd.concat(above)).any()
            else None
        )
    alone = len(cells) == 1 and raw.shape[1] > 1 and cells.index[0] == raw.columns[0]
    return "a footnote" if alone and _FOOTNOTE.fullmatch(word.strip()) else None


def without_labelled_rows(raw: pd.DataFrame, request: Request) -> pd.DataFrame:
    end = len(raw)
    while end > 1 and (what := _is_labelled(raw, end - 1)):
        end -= 1
        word = str(raw.iloc[end].dropna().iloc[0])[:40]
        request.note(
            f"left out the last row, {word!r}, as {what}", "rename it in the file to keep it"
        )
    return raw.iloc[:end].infer_objects() if end < len(raw) else raw


def without_sums(frame: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Last rows with no text, whose every number is the sum or the mean of its column."""
    numbers = frame.select_dtypes("number")
    text = frame.select_dtypes(exclude="number")
    for count in (2, 1):
        above = numbers.iloc[:-count]
        last = numbers.iloc[-count:]
        if len(above) < _LEAST_SUMMED or numbers.empty or text.iloc[-count:].notna().any(axis=None):
            continue
        statistics = pd.DataFrame([above.sum(), above.mean()], dtype=float)
        found = [
            (_agreeing(row.astype(float), statistics), (row.dropna() != 0).sum())
            for _, row in last.iterrows()
        ]
        # One number can be a sum by chance, and a row of typical values can be the mean.
        least = 1 if text.shape[1] or last.isna().any(axis=None) else 2
        sure = any(hits.iloc[0] == filled >= least for hits, filled in found)
        if sure and all(hits.max() == filled > 0 for hits, filled in found):
            request.note(
                f"left out the last {counted(count, 'row')}, which sums up the others",
                "give it a label to keep it",
            )
            return frame.iloc[:-count]
    return frame
