"""Fitted models against their labels and each other, and the drift of their rows between segments."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from alescore.ale.scores import class_scores, number_scores
from alescore.ale.tally import tally
from alescore.base.arrays import Floats, Ints
from alescore.base.errors import AlescoreError, listing
from alescore.base.outcome import Outcome
from alescore.base.text import as_text, find
from alescore.results.records import Cell, StoredTable
from alescore.samples.models import FittedModels
from alescore.samples.sample import Sample

_DECILES = np.arange(1, 10) / 10
_ROWS_FOR_DECILES = 20_000


def _observed(labels: pd.Series, outcome: Outcome) -> Floats:
    """Return the labels as what the model predicts: 0 and 1 for a class. A missing one is NaN."""
    if not outcome.is_class:
        if labels.dtype.kind not in "biuf":
            raise AlescoreError("The model predicts a number, so `target` must hold numbers.")
        return np.asarray(labels.to_numpy(float, na_value=np.nan))
    codes, values = pd.factorize(labels)
    texts = [as_text(value) for value in values]
    try:
        events = [find(one, texts, "class") for one in outcome.classes or ("1",)]
    except AlescoreError:
        raise AlescoreError(
            f"The model explains {outcome.text}, and `target` holds {listing(texts, 6)}. Give the labels as "
            "the model was fitted to them."
        ) from None
    return np.where(codes < 0, np.nan, np.isin(codes, events))


def _with_scores(cell: Cell, predicted: Floats, observed: Floats, weights: Floats) -> Cell:
    known = ~np.isnan(observed) & (weights > 0)
    if not known.any():
        return cell
    scores = class_scores if cell.outcome.is_class else number_scores
    return replace(cell, scores=scores(predicted[known], observed[known], weights[known]))


def _bins(values: Floats, *, numeric: bool) -> Ints:
    """Return each row's decile or level, counted from 1, and 0 where it is missing."""
    rows = tally(values[:: len(values) // _ROWS_FOR_DECILES + 1] if numeric else values)
    edges = (
        np.unique(rows.quantiles(_DECILES))
        if numeric and len(rows) > len(_DECILES)
        else rows.values
    )
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))


def _shares(
    models: FittedModels, segments: Sequence[Sample], scores: dict[str, Floats], weights: Floats
) -> Iterator[tuple[str, str, str, float]]:
    """Yield each segment's share of each bin, of the scores and then the features. No bin is named."""
    table = models.given.table
    binned = [
        ("score", f"score of {model}" if len(scores) > 1 else "score", _bins(score, numeric=True))
        for model, score in scores.items()
    ]
    for axis in (placed.axis for placed in segments[0].placements):
        binned.append(
            ("feature", axis.feature, _bins(table.values(axis.feature), numeric=axis.numeric))
        )
    for kind, name, bins in binned:
        for segment in segments:
            totals = np.bincount(bins[segment.rows], weights[segment.rows], bins.max() + 1)
            yield from ((kind, name, str(segment.group), share) for share in totals / totals.sum())


def validated(
    models: FittedModels,
    segments: Sequence[Sample],
    cells: Sequence[Cell],
    labels: pd.Series | None,
) -> tuple[list[Cell], list[StoredTable]]:
    """Return the cells with their scores against any labels, and the tables of drift and disagreement."""
    n_rows = models.given.table.n_rows
    if labels is not None and (models.scan or models.folds or models.subjects[0].rate):
        raise AlescoreError(
            "Labels in `target` cannot go with Dask, `exposure` or a cross-validation."
        )
    if labels is not None and len(labels) != n_rows:
        raise AlescoreError(f"`target` has {len(labels):,} values, and the table {n_rows:,} rows.")
    if models.scan or (labels is None and len(segments) < 2 and len(models.names) < 2):
        return list(cells), []

    weights = np.ones(n_rows) if models.given.weights is None else models.given.weights
    predicted = {
        name: subject.responses()
        for name, subject in zip(models.names, models.subjects, strict=True)
    }
    scored = list(cells)
    rows_of = {segment.group: segment.rows for segment in segments}
    for number, cell in enumerate(cells if labels is not None else ()):
        outcomes = list(
            dict.fromkeys(other.outcome for other in cells if other.model == cell.model)
        )
        rows = rows_of[cell.group]
        score = predicted[cell.model][outcomes.index(cell.outcome)]
        scored[number] = _with_scores(
            cell, score[rows], _observed(labels, cell.outcome)[rows], weights[rows]
        )

    tables = []
    if len(segments) > 1:
        scores = {name: outputs[0] for name, outputs in predicted.items()}
        shares = pd.DataFrame(
            _shares(models, segments, scores, weights),
            columns=["kind", "feature", "group", "share"],
        )
        tables.append(StoredTable.of("shares", shares))
    distances = [
        (
            segment.group,
            first,
            second,
            np.average(gaps[segment.rows], weights=weights[segment.rows]),
        )
        for first, second in combinations(predicted, 2)
        for gaps in [np.abs(predicted[first] - predicted[second]).mean(axis=0)]
        for segment in segments
    ]
    if distances:
        columns = ["group", "model", "rival", "mean_absolute_difference"]
        tables.append(StoredTable.of("disagreement", pd.DataFrame(distances, columns=columns)))
    return scored, tables
