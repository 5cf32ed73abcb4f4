"""The tables that a run computed from its rows, and stored."""

import numpy as np
import pandas as pd

from alescore.base.errors import AlescoreError
from alescore.results.frames.registry import pair_of_groups, registered
from alescore.results.frames.rows import table
from alescore.results.records import Record

_LEAST_SHARE = 1e-4  # in place of an empty bin's, whose logarithm the index needs
_OF_A_STUDY = "Only a study has it, from alescore 0.4 on. Run the study again."


def _stored(record: Record, name: str, remedy: str) -> pd.DataFrame:
    """Return a stored table, with its groups as the record's own."""
    stored = next((one for one in record.tables if one.name == name), None)
    if stored is None:
        raise AlescoreError(f"This result has no table {name!r}. {remedy}")
    frame = stored.frame()
    if "group" in frame:
        groups = {group.text: group for group in record.groups}
        frame["group"] = pd.Series([groups.get(text) for text in frame["group"]], dtype=object)
    return frame


@registered("flow", "The rows at each step", in_folder=True, in_report=True)
def flow(record: Record) -> pd.DataFrame:
    return _stored(record, "flow", _OF_A_STUDY)


@registered("describe", "The sample", in_folder=True, in_report=True)
def describe(record: Record) -> pd.DataFrame:
    """Return Table 1. The rows without a feature have each column's size."""
    frame = _stored(record, "describe", _OF_A_STUDY)
    return table(record, frame.to_dict("records"), " ".join(frame.columns)).drop(columns="outcome")


@registered("drift", "Population stability", uses=("group",), in_report=True)
def drift(record: Record, group: object) -> pd.DataFrame:
    """Return the population stability index of each model's score, and of each feature."""
    shares = _stored(record, "shares", "It needs `explain` with `by`, on a table in memory.")
    ends = pair_of_groups(record, group)
    rows = []
    for (kind, name), bins in shares.groupby(["kind", "feature"], sort=False):
        a, b = (
            bins["share"][bins["group"] == end].to_numpy().clip(min=_LEAST_SHARE) for end in ends
        )
        rows.append({"feature": name, "psi": (b - a) @ np.log(b / a), "kind": kind})
    frame = table(record, rows, "feature psi kind").drop(columns="outcome")
    return frame.assign(a=ends[0].text, b=ends[1].text)


@registered(
    "disagreement", "How far the models' predictions differ", in_folder=True, in_report=True
)
def disagreement(record: Record) -> pd.DataFrame:
    """Return, for each pair of rivals, the mean absolute difference of their predictions."""
    return _stored(
        record, "disagreement", "It needs `explain` with several models, on a table in memory."
    )
