"""The answer: its sections in order, each a table with the sentences that are made of it.

The terminal, a notebook and the Word document all tell it in this order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from alescore.output import findings
from alescore.output.display import DisplayColumn, DisplayTable
from alescore.output.findings import Sentence
from alescore.output.presentation import Presentation
from alescore.output.selection import Selection
from alescore.output.tables.effects import effects_table, regions_table
from alescore.output.tables.extras import pairs_table, performance_table, results_table
from alescore.output.tables.focus import focus_table, subgroups_table
from alescore.output.tables.groups import further_tests, headline_of, leading_tests
from alescore.output.tables.validation import (
    gap_table,
    has_directions,
    has_means,
    monotonicity_table,
)
from alescore.output.wording import model_text
from alescore.results.estimands.metrics import METRICS, universal_metrics

_MOST_MODELS = 6
_MOST_PAIRS = 5


class Section(NamedTuple):
    """`name` is that of the table, as `export` knows it."""

    name: str
    table: DisplayTable
    sentences: Sequence[Sentence] = ()


def _with_neighbours(
    shown: Presentation, table: DisplayTable, model: str, group: str
) -> DisplayTable:
    """Return the table with the other models' effects beside it, or for one model its other metrics."""
    beside: dict[str, dict[str, str]] = {name: {} for name in shown.models[1 : _MOST_MODELS + 1]}
    for row in shown.readable(shown.frame("rivals")) if beside else ():
        if row["model"] in beside and row["group"] in (group, ""):
            beside[row["model"]][row["feature"]] = row["estimate_text"]
    for name in () if beside else universal_metrics():
        if name not in (shown.metrics[0], "aabsa"):
            rows = effects_table(shown).select(group=group, model=model, metric=name).rows
            beside[METRICS[name].label] = {row["feature"]: row["estimate_text"] for row in rows}

    rows = [dict(row) for row in table.rows]
    columns = []
    for i, (heading, texts) in enumerate(beside.items()):
        for row in rows:
            row[f"beside{i}"] = texts.get(row["feature"], "")
        columns.append(DisplayColumn(heading, f"beside{i}", numeric=True))
    return replace(table, rows=rows, columns=[*table.columns[:-2], *columns, *table.columns[-2:]])


def _effects_section(shown: Presentation) -> Section:
    """Return the sentences and the table of the leading model's effects."""
    group = shown.leading_group
    cell = next(cell for cell in shown.record.cells if str(cell.group or "") in (group, ""))
    table = effects_table(shown).select(metric=shown.metrics[0], model=cell.model, group=group)
    facts = [
        f"{shown.by} {group}" if cell.group else shown.together,
        model_text(cell.model),
        cell.adjustment,
        f"{cell.n_rows:,} rows",
    ]
    if scores := cell.scores:
        score = f"R² {scores.r_squared:.2f}" if scores.numeric else f"AUC {scores.auc:.2f}"
        facts.append(score if cell.role == "fixed" else f"held-out {score}")
    heading = (
        "Accumulated local effects, not margins" if shown.focus else "The most important features"
    )
    title = f"{heading}: {', '.join(filter(None, facts))}"
    sentences = list(findings.of_effects(shown, table.rows))
    return Section(
        "effects",
        replace(_with_neighbours(shown, table, cell.model, group), title=title),
        sentences,
    )


def _across_groups(selection: Selection) -> Iterator[Section]:
    shown = selection.shown
    model = shown.models[0]
    if has_means(shown):
        table = gap_table(selection).select(model=model)
        yield Section("gap", table, list(findings.of_gap(shown, table.rows)))
    if tests := leading_tests(selection):
        table = headline_of(shown, tests).select(model=model)
        further = further_tests(selection)
        uneven = headline_of(shown, further).select(model=model).rows if further else []
        if table.rows:
            yield Section(
                table.rows[0]["test"], table, list(findings.of_tests(shown, table.rows, uneven))
            )


def sections_of(selection: Selection) -> Iterator[Section]:
    """Yield the parts of the answer that this result has: all the rows first, and then what changed."""
    shown = selection.shown
    whole = shown.overall or shown
    if shown.record.kind == "regions":
        table = regions_table(shown).select(metric=shown.metrics[0])
        yield Section("regions", table, list(findings.of_regions(shown, table.rows)))
        return
    if shown.record.kind == "comparison":
        yield Section("results", results_table(shown))
    if shown.focus:
        contrasts = tuple(one for one in selection.contrasts if one.feature in shown.focus)
        focus = Selection(whole, measure=selection.measure, contrasts=contrasts)
        table = focus_table(focus)
        yield Section("focus", table, list(findings.of_focus(whole, table.rows)))
        if shown.facts.follow_up and not (focus.measure or contrasts):
            ratios = focus_table(replace(focus, measure="hazard-ratio"))
            yield Section("hazards", ratios, list(findings.of_hazards(whole, ratios.rows)))
        if shown.record.subgroups and table.rows:
            table = subgroups_table(focus)
            yield Section("subgroups", table, list(findings.of_subgroups(table.rows)))
    yield _effects_section(whole)
    yield from _across_groups(Selection(shown, group=selection.group))
    if shown.record.kind == "explanation" and (scores := performance_table(shown)).rows:
        columns = [DisplayColumn(shown.by, "group"), *scores.columns]
        yield Section("performance", replace(scores, columns=columns))
    if has_directions(shown):
        yield Section("monotonicity", monotonicity_table(shown).select(model=shown.models[0]))
    pairs = pairs_table(shown).select(group=shown.leading_group)
    if pairs.rows:
        strongest = sorted(pairs.rows, key=lambda row: -row["strength"])[:_MOST_PAIRS]
        title = f"{pairs.title}; {shown.by} {shown.leading_group}" if shown.groups else pairs.title
        yield Section("interactions", replace(pairs, rows=strongest, title=title))
