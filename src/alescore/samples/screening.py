"""From the caller's table and options to rows and features that are safe to fit.

The audit's findings take effect here. `checks/findings.py` says which are mended and which refused.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alescore.ale.tally import tally
from alescore.base.arrays import Array, Bools, Floats, Frame
from alescore.base.checking import names
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing
from alescore.base.options import MAX_FEATURES, Options
from alescore.base.text import counted
from alescore.data.annotations import Annotations
from alescore.data.checks import events, surveys
from alescore.data.checks.audit import Audit, audit_table
from alescore.data.checks.dependence import dependence_in
from alescore.data.checks.findings import Finding
from alescore.data.checks.leaks import AuditedGroup
from alescore.data.checks.values import (
    missing_codes,
    mistyped_values,
    target_code_finding,
    with_codes_off_the_curve,
)
from alescore.data.containers import container_of, to_pandas
from alescore.data.design import COUNT_PREFIX
from alescore.data.grouping import groups_of
from alescore.data.table import Table
from alescore.grid.features import Features, features_of
from alescore.grid.linked import linked, present_features
from alescore.grid.links import Links
from alescore.samples.copies import rows_of_whole_copies
from alescore.samples.focus import with_focus
from alescore.samples.follow_up import check_follow_up
from alescore.samples.grouping import Grouping, split
from alescore.samples.replicates import resolved
from alescore.samples.sample import Sample

_ABSURD_GAP = 100
_ABSURD_TARGET_GAP = 8
_OF_VALUES = ("missing-code", "code-or-value", "mistyped")
_BOOKKEEPING = (COUNT_PREFIX, "_mi_")  # the columns that `prepare` and Stata add


@dataclass(frozen=True)
class Screened:
    """A study's table and options after every mend. Without a target, there is no `grouping`."""

    table: Table
    design: Design
    options: Options
    grouping: Grouping | None
    features: Features
    audit: Audit


def _with_column(frame: pd.DataFrame, name: str, values: Array) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[name] = values
    return frame


def _with_whole_copies(frame: pd.DataFrame, design: Design) -> pd.DataFrame:
    if design.imputation is None:
        return frame
    if (rows := rows_of_whole_copies(Table.of(frame), design.imputation)) is None:
        return frame
    numbers = frame[design.imputation].array[rows[1]]
    return _with_column(frame.iloc[rows[0]].reset_index(drop=True), design.imputation, numbers)


def _mistyped_target(name: str, values: Floats) -> list[Finding]:
    """Return the finding if a value lies so far out that it alone would decide every effect."""
    rows = np.flatnonzero(np.isin(values, mistyped_values(tally(values), _ABSURD_TARGET_GAP)))
    message = (
        f"is the target, and in row {' and '.join(map(str, rows + 1))} it is over "
        f"{_ABSURD_TARGET_GAP} times its range from the other values. Mend that. If it is real, pass "
        f"special={{{name!r}: []}} (--special '{name}=')."
    )
    return [Finding(name, "target-mistyped", message)] if len(rows) else []


def _without_target_codes(
    frame: pd.DataFrame, design: Design, options: Options, annotations: Annotations
) -> tuple[pd.DataFrame, list[Finding]]:
    """Return the frame with the target's codes made missing, and findings on those not declared."""
    table = Table.of(frame)
    findings = []
    for name in design.target:
        column = table.column(name)
        codes = column.stored(options.special.get(name, ()))
        if name not in options.special:
            found = missing_codes(table, name, annotations.codes.get(name, ()))
            if len(codes := found.values):
                findings.append(target_code_finding(column, found))
        if len(codes):
            frame = _with_column(frame, name, frame[name].mask(np.isin(table.values(name), codes)))
        elif name not in options.special and column.levels is None and design.top_fraction is None:
            findings += _mistyped_target(name, table.values(name))
    return frame, findings


def _without_stray_values(
    frame: pd.DataFrame, table: Table, candidates: Sequence[str], options: Options
) -> tuple[pd.DataFrame, list[Finding]]:
    """Return the frame without absurd values, and without codes that too few rows hold to be shown."""
    findings = []
    for name in candidates:
        if table.column(name).levels is not None or name in (*options.special, *options.categories):
            continue
        values = table.values(name)
        codes = missing_codes(table, name)
        strays = mistyped_values(tally(values[~np.isin(values, codes.values)]), _ABSURD_GAP)
        rows = np.isin(values, np.append(strays, codes.values[codes.counts < options.min_cell]))
        if rows.any():
            frame = _with_column(frame, name, frame[name].mask(rows))
            message = (
                f"has a value in {counted(int(rows.sum()), 'row')} that looks like a code or a slip, and is "
                f"taken as missing. If it is real, pass special={{{name!r}: []}} (--special '{name}=')."
            )
            findings.append(Finding(name, "mistyped", message))
    return frame, findings


def _candidate_columns(
    table: Table, links: Links, design: Design, *, named: Sequence[str], barred: Collection[str]
) -> list[str]:
    """Return the models' columns. A feature brings its one-hot columns, and those derived from it."""

    def columns_of(features: Iterable[str]) -> list[str]:
        columns: list[str] = []
        for name in features:
            columns += links.sets.get(name) or [table.names[table.position(name)]]
        return columns

    chosen = columns_of(named) or [
        name
        for name in table.names
        if name not in design.columns and name not in barred and not name.startswith(_BOOKKEEPING)
    ]
    excluded = columns_of(design.exclude)
    chosen = [name for name in chosen if name not in excluded]
    roots = {links.roots(name)[0] for name in chosen if name not in links.derived}
    for name in links.derived:
        if set(links.roots(name)) <= roots:
            if name not in excluded and name not in design.columns:
                chosen.append(name)
        elif name in chosen:
            raise AlescoreError(
                f"{name!r} follows {listing(links.roots(name))}, which must be among the `features` too."
            )
    if len(chosen) > MAX_FEATURES and design.target:
        raise AlescoreError(
            f"A study takes at most {MAX_FEATURES:,} features; got {len(chosen):,}. "
            "Name those that you need in `features`."
        )
    for name in set(design.target) & set(chosen):
        raise AlescoreError(f"The target {name!r} is among the `features`. Take it out.")
    return list(names(chosen))


def _audited_features(
    table: Table,
    candidates: Sequence[str],
    options: Options,
    samples: Sequence[AuditedGroup],
    focus: Sequence[str],
) -> tuple[Features, Audit]:
    """Return the features that are left after the audit has acted, with its findings."""
    links = Links.declared(table, options)
    every = linked(table, links, candidates)
    audit = audit_table(
        every,
        samples,
        named=every.names if options.named_features else (),
        levelled=options.categories,
        min_cell=options.min_cell,
    )
    used = [name for name in every.names if name not in audit.left_out]
    if options.features == "common":
        for sample in samples:
            used = present_features(every.select(used), sample.rows)
    rows = np.concatenate([sample.rows for sample in samples])

    def features_among(names: Collection[str]) -> Features:
        columns = [name for name in candidates if set(links.roots(name)) <= set(names)]
        if not columns:
            return Features(table.select(()), (), frozenset())
        return features_of(table, links, columns, rows, adjusters=set(names) - set(focus))

    features = features_among(used)
    # A spline of the parent already holds its square or its logarithm, so nothing is lost.
    redundant: dict[str, Finding] = {}
    if not options.named_features:
        for name, parents in features.redundant.items():
            lacks_parent = np.any([features.table.unknown(parent) for parent in parents], axis=0)
            says_more = (lacks_parent & ~features.table.unknown(name))[rows].any()
            if not (says_more or redundant.keys() & parents or name in options.categories):
                sources = " and ".join(map(repr, parents))
                message = f"is a function of {sources}, whose effect includes it, and is left out."
                redundant[name] = Finding(name, "function", message)
    if redundant:
        features = features_among([name for name in used if name not in redundant])
    findings = [f for f in audit._findings if f.column not in redundant or f.check == "leak"]
    return features, replace(
        audit,
        _findings=(*findings, *redundant.values(), *features.findings),
        left_out=(*audit.left_out, *redundant),
    )


def _incomplete_rows(features: Table, samples: Sequence[Sample]) -> Bools:
    """Return the rows that lack a feature which their group has."""
    incomplete = np.zeros(features.n_rows, dtype=bool)
    for name in features.names:
        unknown = features.unknown(name)
        for one in samples:
            if not unknown[one.rows].all():
                incomplete[one.rows] |= unknown[one.rows]
    return incomplete


def screen(data: Frame, design: Design, options: Options) -> Screened:
    """Return the study as the audit has mended it. Its refusals are findings, and are not raised."""
    annotations = Annotations.of(data)
    frame = data if isinstance(data, pd.DataFrame) else to_pandas(container_of(data))
    table = Table.of(frame)
    options.check_names([*table.names, *options.one_hot])
    options = with_focus(table, design, options)
    check_follow_up(design, options)
    design = resolved(design, table)
    frame = _with_whole_copies(frame.set_axis(table.names, axis=1), design)
    frame, findings = _without_target_codes(frame, design, options, annotations)
    table = Table.of(frame)

    # Which columns are features, and which of their values are codes.
    named = options.named_features
    of_design, design_columns = surveys.design_findings(table, design, named)
    of_siblings, siblings = surveys.plausible_value_findings(table, design.target, named)
    barred = [*design_columns, *siblings]
    links = Links.declared(table, options)
    candidates = _candidate_columns(table, links, design, named=named, barred=barred)
    frame, of_mistakes = _without_stray_values(frame, table, candidates, options)
    table = Table.of(frame) if of_mistakes else table
    options, of_codes = with_codes_off_the_curve(table, candidates, options, annotations.codes)
    of_copies = surveys.imputation_findings(table, design, named, candidates)
    findings += [*of_design, *of_siblings, *of_codes, *of_mistakes, *of_copies]

    # Which rows are used.
    grouping = None
    incomplete = None
    if design.target:
        grouping = split(table, design, options)
        samples = grouping.for_audit
        if not named:
            candidates = [name for name in candidates if name != grouping.copies.identifier]
    else:
        samples = [
            AuditedGroup(str(group), rows) for group, rows in groups_of(table, design.by, {})
        ]
    features, audit = _audited_features(table, candidates, options, samples, design.focus)
    if grouping and design.missing == "complete":
        incomplete = _incomplete_rows(features.table, grouping.samples)
        grouping = split(table, design, options, incomplete)
        features, audit = _audited_features(
            table, candidates, options, grouping.for_audit, design.focus
        )

    if grouping and design.follow_up is None:
        largest = max(grouping.for_audit, key=lambda sample: len(sample.rows))
        findings += events.follow_up_findings(
            features.table, design.target[0], largest, named=named
        )
        findings += events.matched_set_findings(
            table, [n for n in table.names if n not in design.target], largest
        )

    # Which of them are not independent.
    if grouping and features.table.names and design.cluster is None and not design.surveyed:
        used = {*design.columns, *features.table.columns_read, *barred}
        dependence = dependence_in(
            table,
            features.table,
            target=design.target[0],
            spare=[n for n in table.names if n not in used and not n.startswith(_BOOKKEEPING)],
            samples=grouping.for_audit,
            expanded=annotations.expanded,
        )
        if dependence:
            findings.append(dependence.finding)
        if dependence and (cluster := dependence.cluster):
            if dependence.values is not None:
                cluster += "_" if cluster in table.names else ""
                table = Table.of(_with_column(frame, cluster, dependence.values))
            design = replace(design, cluster=(cluster,))
            grouping = split(table, design, options, incomplete)

    # An identifier may end in 999 too, and the cluster needs no word about being left out.
    findings = [f for f in findings if f.check not in _OF_VALUES or f.column not in audit.left_out]
    findings += [
        finding
        for finding in audit._findings
        if finding.column not in set(design.clusters) - set(features.table.names)
    ]
    special = {name: codes for name, codes in options.special.items() if name not in audit.left_out}
    left_out = [name for name in audit.left_out if name not in design.clusters]
    return Screened(
        table=table,
        design=design,
        options=replace(options, special=special),
        grouping=grouping,
        features=features,
        audit=replace(
            audit, _findings=tuple(findings), left_out=(*left_out, *([] if named else barred))
        ),
    )
