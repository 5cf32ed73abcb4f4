"""interpret's explainable boosting machines: a sum of tables, each over one feature or a few."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alescore.base.arrays import Estimator, Floats, Frame, Ints
from alescore.base.text import as_text
from alescore.engines.base import Answer
from alescore.engines.libraries import class_name
from alescore.engines.links import Link, Outputs


@dataclass(frozen=True)
class AdditiveScorer:
    model: Estimator
    link: Link
    name = "additive"
    tolerance = 1e-10

    def matrix(self, encoded: Frame) -> Floats | None:
        """Return numbers as they are, and levels as their bins. An unknown level is in the last bin."""
        frame = pd.DataFrame(encoded)
        columns = []
        for (_, values), bins in zip(frame.items(), self.model.bins_, strict=True):
            if bins and isinstance(bins[0], dict):
                codes, levels = pd.factorize(values)
                known = [
                    bins[0].get(str(level), bins[0].get(as_text(level), -1)) for level in levels
                ]
                columns.append(np.array([*known, 0], dtype=float)[codes])
            else:
                columns.append(values.to_numpy(dtype=float, na_value=np.nan))
        return np.column_stack(columns)

    def _bins(self, matrix: Floats, column: int, order: int) -> Ints:
        cuts = self.model.bins_[column][:order][-1]
        values = matrix[:, column]
        if isinstance(cuts, dict):
            return values.astype(int)
        return np.where(np.isnan(values), 0, 1 + np.searchsorted(cuts, values, "right"))

    def score(
        self, matrix: Floats, n_rows: int, owner: Ints, features: Ints, picks: Sequence[Ints]
    ) -> Answer:
        """Return the scores, in which a replacement changes only its own feature's terms."""
        bins_of = functools.cache(partial(self._bins, matrix))
        margin = np.zeros(n_rows) + np.ravel(self.model.intercept_)[:, None]
        changes = [np.zeros((len(margin), *pick.shape)) for pick in picks]
        donors = [np.where(pick < 0, np.arange(n_rows), n_rows + pick) for pick in picks]
        for columns, scores in zip(self.model.term_features_, self.model.term_scores_, strict=True):
            scores = np.moveaxis(scores, -1, 0) if scores.ndim > len(columns) else scores[None]
            bins = [bins_of(column, len(columns)) for column in columns]
            own = scores[:, *(part[:n_rows] for part in bins)]
            margin += own
            for i in np.flatnonzero(np.isin(features, owner[list(columns)])):
                at = (
                    part[donors[i]] if owner[c] == features[i] else part[None, :n_rows]
                    for c, part in zip(columns, bins, strict=True)
                )
                changes[i] += scores[:, *at] - own[:, None]
        return Answer(
            self.link(margin), [self.link(change + margin[:, None]) for change in changes]
        )

    def thresholds(self, column: int) -> Floats:
        by_order = [cuts for cuts in self.model.bins_[column] if not isinstance(cuts, dict)]
        return np.concatenate([np.empty(0), *by_order])

    def edge_cases(self, column: int) -> Floats:
        cuts = self.model.bins_[column][:1]
        return np.empty(0) if not cuts or isinstance(cuts[0], dict) else np.asarray(cuts[0][:20])


def read_additive(estimator: Estimator, explained: Outputs, margins: bool) -> AdditiveScorer | None:
    if not class_name(estimator).startswith("interpret.ExplainableBoosting"):
        return None
    kind = {"logit": "logistic", "mlogit": "softmax", "identity": "identity", "log": "exp"}.get(
        estimator.link_
    )
    return (
        None
        if kind is None
        else AdditiveScorer(estimator, Link() if margins else Link(kind, explained))
    )
