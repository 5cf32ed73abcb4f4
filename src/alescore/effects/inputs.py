"""A caller's data, cut to a fitted model's inputs and to the rows that have weight."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from alescore.base.arrays import Floats, Frame, Ints
from alescore.base.checking import is_several, names, several
from alescore.base.errors import AlescoreError, listing, warn
from alescore.base.options import Options
from alescore.base.text import counted
from alescore.data.containers import ArrayContainer
from alescore.data.design import checked_amounts, combinations_of
from alescore.data.table import Table
from alescore.effects.moments import CLUSTER_SLOTS
from alescore.engines.model import Model
from alescore.grid.features import Features, features_of
from alescore.grid.linked import with_inputs
from alescore.grid.links import Links


def is_names(by: object, columns: Collection[str]) -> bool:
    """Tell whether an argument names columns, and holds no value for each row. A typo is still a name."""
    return not is_several(by) or (
        len(given := several(by)) <= len(columns) and set(map(str, given)) <= set(columns)
    )


def by_label(values: Any, data: Frame, what: str) -> Any:
    """Return the values in the table's order. A Series with its labels is matched by them."""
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


def _key_columns(whole: Table, data: Frame, given: object, argument: str) -> Table:
    """Return the columns that `by` or `cluster` names, or the values that it holds."""
    if is_names(given, whole.names):
        return whole.select(names(given))
    if np.ndim(given) > 1:  # type: ignore[arg-type]
        raise AlescoreError(
            f"For several `{argument}` columns, put them in the table and pass their names."
        )
    keys = pd.Series(by_label(given, data, f"`{argument}`"))
    if len(keys) != whole.n_rows:
        raise AlescoreError(
            f"`{argument}` must name columns, or give a value for each of {whole.n_rows:,} rows; "
            f"got {len(keys):,}."
        )
    return Table.of(keys.to_frame("segment" if keys.name is None else keys.name))


def refuse_missing_clusters(n_rows: int) -> None:
    if n_rows:
        raise AlescoreError(
            f"`cluster` is missing in {counted(n_rows, 'row')}. Give each a value of its own."
        )


@dataclass(frozen=True, kw_only=True)
class RowRoles:
    """What the caller says of the rows. Each is a column's name, or a value for each row."""

    sample_weight: object = None
    exposure: object = None
    cluster: object = None
    by: object = None

    def spare_columns(self, models: Sequence[Model], columns: Sequence[str]) -> list[str]:
        """Return the columns of exposure and clusters, which go to no model that does not name them."""
        if isinstance(self.exposure, str) and any(
            model.names_column(self.exposure) for model in models
        ):
            raise AlescoreError(
                f"The model takes {self.exposure!r} as an input, so its prediction is no rate. Leave out "
                "`exposure`, or pass a function that divides the prediction by it."
            )
        named = [self.exposure] if isinstance(self.exposure, str) else []
        if is_names(self.cluster, columns):
            named += names(self.cluster)
        return [name for name in named if not any(model.names_column(name) for model in models)]

    def weights(self, whole: Table, data: Frame) -> Floats | None:
        """Return each row's weight times its exposure."""
        if isinstance(self.sample_weight, str):
            raise AlescoreError("Here `sample_weight` is an array, with a weight for each row.")
        weights = None
        for argument in ("sample_weight", "exposure"):
            if (given := getattr(self, argument)) is not None:
                values = (
                    whole.numbers(given, f"`{argument}`")
                    if isinstance(given, str)
                    else by_label(given, data, f"`{argument}`")
                )
                amounts = checked_amounts(argument, values, whole.n_rows)
                weights = amounts if weights is None else weights * amounts
        return weights

    def cluster_slots(self, whole: Table, data: Frame) -> Ints | None:
        """Return each row's cluster, with many pooled at random into `CLUSTER_SLOTS`."""
        if self.cluster is None:
            return None
        keys = _key_columns(whole, data, self.cluster, "cluster")
        cluster = combinations_of(keys, keys.names)
        refuse_missing_clusters(int((cluster < 0).sum()))
        return np.asarray(
            np.random.default_rng(0).permutation(cluster.max() + 1)[cluster] % CLUSTER_SLOTS
        )


@dataclass(frozen=True)
class ModelInputs:
    whole: Table
    inputs: tuple[tuple[str, ...], ...]  # of each model, in its order
    weights: Floats | None
    options: Options
    keys: Table  # the columns that make the segments
    unread: tuple[str, ...] = ()  # columns of a Dask table that `whole` leaves out
    cluster: Ints | None = None
    kept: Ints | None = None  # the caller's rows that are used, if not all

    @classmethod
    def of(
        cls,
        models: Sequence[Model],
        data: Frame,
        roles: RowRoles,
        *,
        feature_names: object,
        options: Options,
        rows: Ints | None = None,
    ) -> "ModelInputs":
        """Return the caller's table as the models take it. With `rows`, only those are used."""
        whole = Table.of(data, feature_names)
        keys = whole.select(()) if roles.by is None else _key_columns(whole, data, roles.by, "by")
        weights = roles.weights(whole, data)
        cluster = roles.cluster_slots(whole, data)
        spare = roles.spare_columns(models, whole.names)
        whole = whole.select([name for name in whole.names if name not in spare])
        inputs = inputs_of(models, whole, keys.names, feature_names)

        if rows is not None and rows.max() >= whole.n_rows:
            raise AlescoreError(
                "The folds' indices pass the table's end. Pass the table that `cross_validate` got."
            )
        kept = np.arange(whole.n_rows) if rows is None else rows
        if weights is not None:
            kept = kept[weights[kept] > 0]
        if len(kept) == whole.n_rows:
            return cls(whole, inputs, weights, options, keys, cluster=cluster)
        return cls(
            whole=whole.take(kept),
            inputs=inputs,
            weights=None if weights is None else weights[kept],
            options=options,
            keys=keys.take(kept) if keys.names else keys,
            cluster=None if cluster is None else cluster[kept],
            kept=kept,
        )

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
