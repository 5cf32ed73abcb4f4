"""The report's sentences, made from the numbers. They speak of predictions, never of causes."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alescore.core.flags import FLAGS, in_order
from alescore.core.text import counted
from alescore.results.records import AVERAGE
from alescore.results.tables import quality_flags
from alescore.views.rows import Rows, ranked

_MOST_FINDINGS = 5
_SIGNIFICANT = 0.05


class Sentence(NamedTuple):
    text: str
    flags: tuple[str, ...] = ()


def _joined(items: Sequence[str], most: int = 8) -> str:
    items = [*items[:most], *[f"{len(items) - most} more"] * (len(items) > most)]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _others(rows: Rows, frame: pd.DataFrame, row: Any, *, fine: bool = False) -> str:
    same = frame[(frame["feature"] == row.feature) & ~frame["model"].isin([row.model, AVERAGE])]
    said = [
        f"{other.model} gives {rows.number(other.estimate, fine=fine)}"
        + f" ({other.where})" * (other.where != row.where)
        for other in same.dropna(subset="estimate").itertuples()
    ]
    return f" For comparison, {_joined(said)}." if said else ""


def _size_interval(rows: Rows, row: Any) -> str:
    """For a sentence that has already said "higher" or "lower"."""
    if not np.isfinite(row.low):
        return ""
    low, high = (rows.number(abs(end), signed=False) for end in (row.low, row.high))
    if row.low < 0 < row.high:
        return f" ({rows.level} interval {low} lower to {high} higher)"
    return f" ({rows.level} interval {' to '.join([low, high] if row.low >= 0 else [high, low])})"


def _effects(rows: Rows, model: str, group: str) -> Iterator[Sentence]:
    mua, size = (
        frame[frame["group"].isin([group, ""])] for frame in (rows.of("mua"), rows.of("aabsa"))
    )
    order = ranked(size[size["model"] == model])
    own = (
        mua[mua["model"] == model]
        .set_index("label", drop=False)
        .loc[order]
        .dropna(subset="estimate")
    )
    flat = (own["p_flat"].astype(float) >= _SIGNIFICANT) | (own["estimate"] == 0)
    beyond = own["flag_set"].map(lambda flags: "out-of-bounds" in flags).astype(bool)
    sound = ~(beyond & ((own["estimate"].abs() > 100) | (own["low"] * own["high"] < 0)))
    for row in own[~flat & sound].head(_MOST_FINDINGS).itertuples():
        size_text = rows.number(abs(row.estimate), signed=False)
        yield Sentence(
            f"{row.label}: the prediction is {size_text} {rows.outcome.unit} "
            f"{'higher' if row.estimate > 0 else 'lower'} at {row.end} than at {row.start}"
            f"{_size_interval(rows, row)}.{_others(rows, mua, row)}",
            tuple(in_order(row.flag_set)),
        )
    if not sound.all():
        said = f"{_joined(list(own[~sound]['label']))}: no usable estimate."
        yield Sentence(said, ("out-of-bounds",))
    if flat.any():
        yield Sentence(
            f"No effect can be told from noise (p flat of .05 or more) for "
            f"{_joined(list(own[flat]['label']))}. That does not show that there is none."
        )


def _changes(rows: Rows, model: str) -> Iterator[Sentence]:
    if rows.across is None or rows.record.kind != "study":
        return
    kind, when, frame = rows.across
    frame = frame[frame["metric"] == "mua"]
    own = (
        frame[frame["model"] == model]
        .dropna(subset="p_adjusted")
        .sort_values("p_value", kind="stable")
    )
    clear = own[own["p_adjusted"] < _SIGNIFICANT]
    for row in clear.head(_MOST_FINDINGS).itertuples():
        yield Sentence(
            f"{row.label}: the prediction at {row.end} minus that at {row.start} changed by "
            f"{rows.number(row.estimate, fine=True)} {rows.outcome.unit} {when}"
            f" ({rows.level} interval {rows.span(row.low, row.high, fine=True)})."
            f"{_others(rows, frame, row, fine=True)}",
            tuple(in_order(row.flag_set)),
        )
    if len(own):
        yield Sentence(
            f"Of the {counted(len(own), 'feature')} that could be tested, {len(clear) or 'none'} "
            f"{'has' if len(clear) < 2 else 'have'} a clear {kind} in MUA, after allowing for "
            "testing them all."
        )


def _cautions(rows: Rows) -> Iterator[Sentence]:
    """What would void the findings: a fault in the data, or a poor model in any group."""
    record = rows.record
    for finding in record.audit._findings if record.audit else ():
        if finding.check in ("leak", "missing-code", "collinear", "linked"):
            yield Sentence(finding.text)
    poor: dict[tuple[str, str], list[str]] = {}
    for cell in (cell for cell in record.cells if cell.role == "learner"):
        for flag in quality_flags(cell):
            poor.setdefault((cell.model, flag), []).extend([cell.group.text] if cell.group else [])
    for (model, flag), groups in poor.items():
        where = f" in {rows.by} {_joined(groups)}" * bool(groups)
        yield Sentence(f"Model {model} is flagged {flag}{where}. {FLAGS[flag]}")


def findings(rows: Rows) -> dict[str, list[Sentence]]:
    """By heading. They quote the first model, and set the others beside it."""
    record, group = rows.record, rows.groups[-1] if rows.groups else ""
    model = record.models[0]
    where = f", {rows.by} {group}" * bool(group)
    sections = {
        "Check these first": list(_cautions(rows)),
        f"Most important overall, by AABSA (model {model}{where})": list(
            _effects(rows, model, group)
        ),
        f"Across {rows.by} (model {model})": list(_changes(rows, model)),
    }
    return {heading: sentences for heading, sentences in sections.items() if sentences}


def _measuring(rows: Rows, settings: dict[str, Any]) -> str:
    bins = (
        "the paper's fine grid"
        if settings["bins"] == "fine"
        else f"up to {settings['bins']} quantile bins"
    )
    trimmed = f", after trimming {settings['trim'] * 100:g}% from each tail" * bool(
        settings["trim"]
    )
    given = ", except where the grid was given" * bool(settings["grid"] or settings["held_grid"])
    paper = " Metrics follow that paper's own convention, with equal mass on every edge." * (
        settings["convention"] == "paper"
    )
    return (
        f"We measured accumulated local effects (Apley and Zhu, 2020) on {rows.outcome.text}, "
        f"using {bins} for numeric features{trimmed}{given}, and summarised each curve by the four "
        f"metrics of Silva Filho, Adeodato and Brito (2021): AUA, UAS, MUA and AABSA.{paper}"
    )


def _fitting(rows: Rows, settings: dict[str, Any]) -> Iterator[str]:
    record, folds = rows.record, settings["folds"]
    total = sum(cell.n_rows for cell in record.cells if cell.model == record.models[0])
    groups = f", separately in each of {len(rows.groups)} values of {rows.by}" * bool(rows.groups)
    models = "; ".join(f"{name}, {text}" for name, text in settings["models"].items())
    yield from settings["preparation"]
    yield f"On {total:,} rows and {len(settings['features'])} features{groups}, we fitted: {models}."
    if encoded := settings["encoded"]:
        yield (
            f"For {_joined(encoded)}, levels were one-hot encoded, and any missing number was "
            "replaced by the training set's median, with an indicator."
        )
    if settings["top_fraction"]:
        yield "The threshold of the top fraction was found anew in each training set."
    if settings["max_rows"]:
        yield f"Each group was sampled down to at most {settings['max_rows']:,} rows."
    if settings["sample_weight"]:
        yield f"Rows were weighted by {settings['sample_weight']}."
    clusters = f", keeping each {_joined(settings['cluster'])} in one fold" * bool(
        settings["cluster"]
    )
    if alone := settings.get("unclustered"):
        clusters += f" (the {alone:,} rows without one each counted as their own)"
    yield (
        f"Each model was fitted and explained on {folds} training sets of a shuffled, unstratified "
        f"{folds}-fold split (seed {settings['random_state']}){clusters}. Estimates come from "
        f"the mean curve, and {rows.level} intervals from the delete-a-group jackknife over the folds, "
        f"with Student's t on {folds - 1} degrees of freedom."
    )
    if len(rows.groups) > 1:
        yield (
            "Groups share one grid, except where flagged. Changes and least-squares trends were "
            "taken in each fold, with Benjamini-Hochberg adjustment over features."
        )


def methods(rows: Rows) -> str:
    record, settings = rows.record, json.loads(rows.record.settings)
    if record.kind == "comparison":
        said = [
            f"This report sets {_joined(list(settings['results']))} side by side. "
            "Each was computed apart; its own report has its methods."
        ]
    elif record.kind == "study":
        said = [_measuring(rows, settings), *_fitting(rows, settings)]
    else:
        cell = record.cells[0]
        weighted = "weighted " * settings["weighted"]
        said = [
            _measuring(rows, settings),
            f"The model, {cell.model}, was explained on {cell.n_rows:,} {weighted}rows, without intervals.",
        ]
    versions = dict(record.versions)
    software = f"alescore {versions['alescore']}" + (
        f" and scikit-learn {versions['sklearn']}" if "sklearn" in versions else ""
    )
    return " ".join(
        [*said, f"Effects describe the models' predictions and are not causal. We used {software}."]
    )
