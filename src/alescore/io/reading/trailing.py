"""What people put under a table: footnotes, totals and averages."""

import re

import pandas as pd

from alescore.base.errors import AlescoreError
from alescore.base.text import counted
from alescore.io.reading.request import Request

_TOTAL = re.compile(r"(grand )?(totals?|sum|soma)( geral)?\s*(:|\(.*\))?", re.I)
_STATISTIC = re.compile(
    r"(overall |grand )?(average|avg\.?|mean|median|m[eé]dia|sd|std\.?|min|max)\s*(:|\(.*\))?", re.I
)
_FOOTNOTE = re.compile(r"(notes?|sources?|notas?|fontes?)\b.*|[*†¹²³].+|\S+( \S+){3,}", re.I | re.S)
_LEAST_SUMMED = 5

_LAST_ROWS = 20  # among which a row of totals is looked for
_ROUNDING = 0.006


def _numbers(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.apply(pd.to_numeric, errors="coerce").dropna(axis=1, how="all").astype(float)


def _agreeing(row: pd.Series, statistics: pd.DataFrame) -> pd.Series:
    """Return, for each statistic, how many of the row's numbers equal it, up to their rounding."""
    row = row.dropna()
    slack = _ROUNDING * row.abs().clip(upper=100) + 1e-9 * row.abs()
    return (statistics[row.index] - row).abs().le(slack).loc[:, row != 0].sum(axis=1)


def _label(raw: pd.DataFrame, position: int) -> str:
    """Return a row's first cell if it is text that no other row has there, and else ""."""
    cells = raw.iloc[position].dropna()
    if not len(cells) or not isinstance(word := cells.iloc[0], str):
        return ""
    named = any(pattern.fullmatch(word.strip()) for pattern in (_TOTAL, _STATISTIC, _FOOTNOTE))
    return word.strip() if named and (raw[cells.index[0]] == word).sum() == 1 else ""


def _summarises(raw: pd.DataFrame, position: int) -> bool:
    """Tell whether a row's numbers prove it to be a total or a statistic of the rows above."""
    numbers = _numbers(raw.iloc[: position + 1].replace(",", ".", regex=True))
    row = numbers.iloc[-1]
    n_numbers = int((row.dropna() != 0).sum())
    total = bool(_TOTAL.fullmatch(_label(raw, position)))
    # Other summaries may stand between it and the data.
    for above in (numbers.iloc[: position - k] for k in range(min(4, position))):
        if not n_numbers:
            break
        if total:  # a rate's total is no sum, so one sum is proof
            hits = _agreeing(row, above.agg(["sum", "mean"]))
            if hits["sum"] or hits["mean"] == n_numbers:
                return True
            continue
        hits = _agreeing(row, above.agg(["mean", "median", "std", "min", "max"]))
        # A pupil named Max may well be the oldest, and then another row is just like his.
        has_twin = len(above) == position and (above == row)[row.dropna().index].all(axis=1).any()
        only_numbers = raw.iloc[position].count() == row.count() + 1
        if has_twin:
            return False
        if only_numbers and hits.max() == n_numbers:
            return True
    return False


def _what_ends(raw: pd.DataFrame, position: int) -> str | None:
    """Return what a last row is, if its label and its numbers say that it is no data."""
    label = _label(raw, position)
    alone = raw.iloc[position].count() == 1 and raw.shape[1] > 1
    if _TOTAL.fullmatch(label):
        if alone or _summarises(raw, position):
            return "a total"
        raise AlescoreError(
            f"its last row is labelled {label!r}, but its numbers are not the sums of those above. If "
            "it is data, rename it; if not, delete it or leave it out with --skip-rows."
        )
    if _STATISTIC.fullmatch(label):
        return "a summary" if _summarises(raw, position) else None
    in_first_column = pd.notna(raw.iloc[position, 0])
    return "a footnote" if alone and in_first_column and _FOOTNOTE.fullmatch(label) else None


def _refuse_total(rows_below: int, what: str) -> AlescoreError:
    return AlescoreError(
        f"{what} sums up the rows above it, and has {counted(rows_below, 'row')} under it. Delete it and "
        "any row under it that is no data, or leave them out with --skip-rows."
    )


def without_labelled_rows(raw: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Return the rows without the totals, summaries and footnotes that end them."""
    end = len(raw)
    while end > 1 and (what := _what_ends(raw, end - 1)):
        end -= 1
        word = str(raw.iloc[end].dropna().iloc[0])[:40]
        request.note(
            f"left out the last row, {word!r}, as {what}", "rename it in the file to keep it"
        )
    for position in range(max(end - _LAST_ROWS, _LEAST_SUMMED), end - 1):
        if _TOTAL.fullmatch(label := _label(raw, position)) and _summarises(raw, position):
            raise _refuse_total(end - 1 - position, f"the row {label!r}")
    return raw.iloc[:end].infer_objects() if end < len(raw) else raw


def without_sums(frame: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Return the rows without last ones that have no text, and hold their columns' sums or means."""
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
    last = numbers.iloc[-_LAST_ROWS:].astype(float)
    # Each row against the sum of all the rows above it.
    above = numbers.sum().astype(float) - last.fillna(0)[::-1].cumsum()[::-1]
    is_sum = ((last - above).abs() <= 1e-9 * last.abs()) & (last != 0)
    for below in range(1, min(len(last), len(frame) - _LAST_ROWS)):
        if is_sum.iloc[-1 - below].sum() == max(last.iloc[-1 - below].count(), 2):
            raise _refuse_total(below, "a row without a label")
    return frame
