"""From rows to the frames that users get."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from alescore.base.flags import flag_text
from alescore.base.keys import Group
from alescore.inference.estimate import Estimate
from alescore.results.estimands.metrics import universal_metrics
from alescore.results.estimands.summary import Summary
from alescore.results.records import Cell, Record

Row = dict[str, object]
INTERVAL = "estimate std_error conf_low conf_high"


def cell_keys(cell: Cell) -> Row:
    return {
        "result": cell.source,
        "group": cell.group,
        "model": cell.model,
        "outcome": cell.outcome,
        "conf_level": cell.conf_level,
        "adjustment": cell.adjustment,
    }


def table(record: Record, rows: Iterable[Row], columns: str) -> pd.DataFrame:
    """Return rows as a frame with these columns, then the features' labels and what is explained.

    Groups, outcomes and flags are still typed values here; see `published`.
    """
    names = columns.split()
    if record.kind == "comparison":
        names = ["result", *names, *(["conf_level"] if "conf_low" in names else [])]
    if record.adjustments and "model" in names:
        names.insert(names.index("model") + 1, "adjustment")
    frame = pd.DataFrame(list(rows), columns=[*names, "outcome"])
    if "feature" in names:
        labels = dict(record.naming.labels)
        families = dict(record.naming.families)
        frame.insert(len(names), "label", [labels.get(name, name) for name in frame["feature"]])
        frame.insert(len(names) + 1, "family", [families.get(name) for name in frame["feature"]])
    return frame


def published(record: Record, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table as users get it: a group is its own value, and outcomes and flags are text."""
    forms: dict[str, Callable[[Any], object]] = {
        "group": lambda group: group and group.value,
        "outcome": lambda outcome: outcome.text,
        "flags": flag_text,
    }
    frame = frame.copy()
    # A trend has a value of each `by` column but the one that it runs over.
    keyed = frame.pop("within") if "within" in frame else frame.get("group")
    for i, name in enumerate(record.by if len(record.by) > 1 and keyed is not None else ()):
        parts = [key.parts[i] if isinstance(key, Group) else key and key[i] for key in keyed]
        if any(parts):
            frame[f"by_{name}"] = [part and part.value for part in parts]
    for name in frame.columns.intersection(forms) if len(frame) else ():
        known = {key: forms[name](key) for key in set(frame[name])}
        frame[name] = [known[key] for key in frame[name]]
    return frame


def effect_keys(summary: Summary) -> Row:
    """Return the columns that tell one effect from all others."""
    return cell_keys(summary.cell) | {"feature": summary.axis.feature}


def estimate_columns(summary: Summary, estimate: Estimate) -> Row:
    """Return an estimate's columns, which are the same in every table."""
    known = np.isfinite(estimate.variance)
    return estimate.interval(summary.cell.conf_level)._asdict() | {
        "p_value": float(estimate.p_value),
        "df": float(estimate.degrees) if known else np.nan,
        "imputed_share": float(estimate.imputed_share) if known else np.nan,
    }


def metric_columns() -> str:
    return " ".join(universal_metrics())


def is_clear(cell: Cell, p_adjusted: float) -> bool:
    """Return the one verdict: whether an adjusted p-value is under 1 less the intervals' level."""
    return bool(p_adjusted < 1 - cell.conf_level)
