"""A caller's data, cut to a fitted model's inputs and to the rows that have weight."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from alescore.core.arrays import Floats, Frame
from alescore.core.checking import is_several, names, several
from alescore.core.errors import AlescoreError, listing, warn
from alescore.data.containers import ArrayContainer
from alescore.data.table import Table
from alescore.effects.subject import checked_weights
from alescore.engines.model import Model
from alescore.grid.features import Features, features_of
from alescore.grid.linked import with_inputs
from alescore.grid.links import Links
from alescore.spec.options import Options


def is_names(by: object, columns: Collection[str]) -> bool:
    """And not one value for each row. A mistyped name is still a name."""
    return not is_several(by) or (
        len(given := several(by)) <= len(columns) and set(map(str, given)) <= set(columns)
    )


def by_label(values: Any, data: Frame, what: str) -> Any:
    """Return a Series that has the table's labels in another order is matched to it by them."""
    if not (isinstance(values, pd.Series) and isinstance(data, pd.DataFrame)):
        return values
    ours = data.index
    theirs = values.index
    if ours.equals(theirs) or len(ours) != len(theirs) or len(ours.symmetric_difference(theirs)):
        return values
    if not (ours.is_unique and theirs.is_unique):
        raise AlescoreError(
            f"{what} has the table's labels in another order, and some repeat, so its rows cannot be "
            "matched. Pass it in the table's order, as an array."
        )
    warn(
        f"{what} has the table's labels in another order, and is matched by label. To go "
        "by position, pass an array."
    )
    return values.loc[ours]


def inputs_of(
    models: Sequence[Model], whole: Table, by: Sequence[str], feature_names: object
) -> tuple[tuple[str, ...], ...]:
    """Return each model's columns. One that knows only their number does not get `by`, unless it needs it."""
    found = []
    rest = [name for name in whole.names if name not in by]
    for model in models:
        # An array goes by position, unless its names are the model's, or some are and one is mistyped.
        known = [name in whole.names for name in model.interface.inputs or ()]
        named = not isinstance(whole.container, ArrayContainer) or (
            all(known) if feature_names is None else any(known)
        )
        spare = model.interface.width == len(rest) and not (named and known)
        found.append(model.inputs_of(whole.select(rest) if spare else whole, named=named))
    return tuple(found)


def _segment_keys(whole: Table, data: Frame, by: object) -> Table:
    if is_names(by, whole.names):
        return whole.select(names(by))
    if np.ndim(by) > 1:  # type: ignore[arg-type]
        raise AlescoreError("For several `by` columns, put them in the table and pass their names.")
    keys = pd.Series(by_label(by, data, "`by`"))
    if len(keys) != whole.n_rows:
        raise AlescoreError(
            f"`by` must name columns, or give a value for each of {whole.n_rows:,} rows; got {len(keys):,}."
        )
    return Table.of(keys.to_frame("segment" if keys.name is None else keys.name))


@dataclass(frozen=True)
class ModelInputs:
    whole: Table
    inputs: tuple[tuple[str, ...], ...]  # of each model, in its order
    weights: Floats | None
    options: Options
    keys: Table  # the columns that make the segments
    unread: tuple[str, ...] = ()  # columns of a Dask table that `whole` leaves out

    @classmethod
    def of(
        cls,
        models: Sequence[Model],
        data: Frame,
        sample_weight: object,
        feature_names: object,
        options: Options,
        by: object = None,
    ) -> "ModelInputs":
        whole = Table.of(data, feature_names)
        keys = whole.select(()) if by is None else _segment_keys(whole, data, by)
        inputs = inputs_of(models, whole, keys.names, feature_names)
        if isinstance(sample_weight, str):
            raise AlescoreError("Here `sample_weight` is an array, with a weight for each row.")
        weights = checked_weights(by_label(sample_weight, data, "`sample_weight`"), whole.n_rows)
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            whole = whole.take(rows)
            keys = keys.take(rows) if keys.names else keys
            weights = weights[rows]
        return cls(whole, inputs, weights, options, keys)

    @cached_property
    def links(self) -> Links:
        self.options.check_names(self.columns)
        return Links.declared(self.whole, self.options)

    @cached_property
    def features(self) -> Features:
        return features_of(
            self.whole, self.links, names(name for own in self.inputs for name in own)
        )

    @property
    def table(self) -> Table:
        return self.features.table

    def table_of(self, model: int) -> Table:
        return self.table if len(self.inputs) == 1 else with_inputs(self.table, self.inputs[model])

    @property
    def columns(self) -> tuple[str, ...]:
        """Return every name that an option may use."""
        return names([*self.whole.names, *self.unread, *self.options.one_hot])

    def chosen(self, more: Iterable[str] = ()) -> list[str]:
        """Return the features to explain, in the caller's order. `more` must be features too."""
        table = self.table
        wanted = self.options.features
        for name in (*names(wanted), *more):
            if name not in table.names and self.links.roots(name) != (name,):
                raise AlescoreError(
                    f"{name!r} has no row of its own: it follows {listing(self.links.roots(name))}."
                )
            if name in self.columns and name not in table.names:
                raise AlescoreError(f"The model does not use {name!r}. Leave it out of `features`.")
            table.position(name)
        order = names(
            self.links.roots(name)[0] for name in self.whole.names if name not in self.links.derived
        )
        return [
            n
            for n in order
            if n in table.names
            and (n not in self.keys.names if wanted is None else n in names(wanted))
        ]
