"""The audit's checks for parts of a survey's design that nobody has named."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from alescore.ale.tally import tally
from alescore.base.checking import names
from alescore.base.design import Design
from alescore.base.errors import AlescoreError, listing
from alescore.data.checks.findings import Finding
from alescore.data.checks.kinds import named_like_time
from alescore.data.table import Table


class SurveyColumns(NamedTuple):
    """The patterns of one public survey's design columns, by the option that takes them."""

    sample_weight: str
    strata: str = ""
    cluster: str = ""
    jackknife_zones: str = ""


_SURVEYS = {
    "NHANES": SurveyColumns(r"WT(MEC|INT|SAF|S[A-Z]|DR)(\d+YR|PRP|D1|2D)", "SDMVSTRA", "SDMVPSU"),
    "the General Social Survey": SurveyColumns("wtss(all|ps|nr|nrps)?", "vstrat", "vpsu"),
    "PISA": SurveyColumns("W_FSTUWT|W_FSCHWT|W_SCHGRNRABWT|SENWT(_STU)?|SENWGT_STU|stu_wgt"),
    "TIMSS or PIRLS": SurveyColumns(
        r"(TOT|HOU|SEN|MAT|SCI|TCH|SCH)WGT|WGT(ADJ|FAC)\d", jackknife_zones="JKZONE|JKREP"
    ),
    "BRFSS": SurveyColumns(r"X?_(LLCPWT\d?|FINALWT)", "X?_STSTR", "X?_PSU"),
    "NHIS": SurveyColumns("WTFA(_A|_C|_SA|_SC)?|SAMPWEIGHT", "PSTRAT|STRAT_P", "PPSU|PSU_P"),
    "the European Social Survey": SurveyColumns("anweight|pspwght|dweight", "stratum", "psu"),
    "the DHS": SurveyColumns("[hm]?v005", "[hm]?v022", "[hm]?v021"),
    "the ACS or the CPS": SurveyColumns(
        "PWGTP|WGTP|PERWT|HHWT|ASECWTH?|WTFINL|HWTFINL|EARNWT|PWSSWGT|PWCMPWGT|MARSUPWT|fnlwgt",
        "STRATA",
        "CLUSTER",
    ),
}
# Their strata and units have names too common to prove anything without their weight.
_PLAIN_NAMES = ("the ACS or the CPS", "the European Social Survey", "the DHS")
_REPLICATE_METHODS = {
    "W_FSTR": "fay",
    "W_FSTURWT": "fay",
    "PWGTP": "sdr",
    "WGTP": "sdr",
    "REPWT": "sdr",
}
# PISA's names, and then those of TIMSS and PIRLS.
_PLAUSIBLE = re.compile(r"(^|_)pv_?#|^(?:[ab]s[ms]|asr)[a-z]{3}#$", re.I)
_IMPUTATION = re.compile(r"[._]?(imp|imputation|mi_m|mi)_?", re.I)

_MOST_COPIES = 200
_DRAWS_CORRELATION = 0.9
_LEAST_REPLICATES = 10


def _series(columns: Iterable[str]) -> dict[str, list[str]]:
    """Return the names that differ only in their last number, for which # stands in the key."""
    found: dict[str, list[str]] = {}
    for name in columns:
        found.setdefault(re.sub(r"\d+(?=\D*$)", "#", name), []).append(name)
    return {stem: members for stem, members in found.items() if len(members) > 1}


def plausible_values(columns: Iterable[str]) -> list[list[str]]:
    """Return each set of plausible values among these names."""
    return [members for stem, members in _series(columns).items() if _PLAUSIBLE.search(stem)]


def named_like_design(name: str) -> bool:
    """Tell whether a name is that of a public survey's design column, or of an imputation's number."""
    patterns = [pattern for survey in _SURVEYS.values() for pattern in survey if pattern]
    patterns += [rf"{stem}P?\d+" for stem in _REPLICATE_METHODS]
    return bool(_IMPUTATION.fullmatch(name) or re.fullmatch("|".join(patterns), name, re.I))


def _are_replicate_weights(table: Table, stem: str, members: Sequence[str]) -> bool:
    if len(members) < _LEAST_REPLICATES or not re.search(
        r"w[_#]|wg?t|w_|rep|brr|jk|boot", stem, re.I
    ):
        return False
    if any(table.column(name).levels is not None for name in members):
        return False
    columns = np.nan_to_num([table.values(name, slice(2000)) for name in members])
    # Unlike ten measurements, ten replicates have about the same total, and it is that of weights.
    totals = columns.sum(axis=1)
    alike = np.median(np.abs(totals - np.median(totals))) < 0.1 * np.median(totals)
    return bool(
        alike and (columns < 0).mean() < 0.01 and ((columns % 1).any() or columns.max() > 100)
    )


def _can_be_weights(table: Table, name: str) -> bool:
    values = tally(table.values(name)).values
    return table.column(name).levels is None and len(values) > 1 and values[0] >= 0


def _unused_design(survey: str, columns: dict[str, list[str]], design: Design) -> Iterator[Finding]:
    """Yield the finding if a survey's design columns are in the table and not in the design."""
    passed = {"sample_weight": design.sample_weight is not None}
    passed |= dict.fromkeys(["strata", "cluster", "jackknife_zones"], design.surveyed)
    unused = {option: own for option, own in columns.items() if own and not passed[option]}
    if not unused:
        return
    keywords = []
    flags = []
    for option, own in unused.items():
        given = tuple(sorted(own, reverse=True)) if option == "jackknife_zones" else own[0]
        keywords.append(f"{option}={given!r}")
        flag = "weights" if option == "sample_weight" else option.replace("_", "-")
        flags.append(f"--{flag} {given if isinstance(given, str) else ','.join(given)}")
    first = next(iter(unused.values()))[0]
    message = (
        f"is part of the design of {survey}, and without that design the estimates and intervals "
        f"are not those of the population. Pass {', '.join(keywords)} ({' '.join(flags)})."
    )
    if len(unused.get("sample_weight", ())) > 1:
        message += (
            f" The survey's manual says which of {listing(unused['sample_weight'], 6)} to use."
        )
    waived = all(set(own) & set(design.exclude) for own in unused.values())
    if not waived:
        message += " To go without, name those columns in `exclude`."
    yield Finding(first, "survey-design", message, overruled=waived)


def design_findings(
    table: Table, design: Design, named: Collection[str]
) -> tuple[list[Finding], list[str]]:
    """Return the findings on design columns that no option names, and the columns to leave out.

    `named` are the caller's `features`, if any.
    """
    free = [name for name in table.names if name not in design.columns and name not in named]
    findings: list[Finding] = []
    left_out: list[str] = []
    for survey, patterns in _SURVEYS.items():
        columns = {
            option: [name for name in free if pattern and re.fullmatch(pattern, name, re.I)]
            for option, pattern in patterns._asdict().items()
        }
        columns["sample_weight"] = [
            name for name in columns["sample_weight"] if _can_be_weights(table, name)
        ]
        # The weight to suggest is one that every wave has.
        columns["sample_weight"].sort(key=lambda name: np.isnan(table.values(name)).sum())
        weighted = any(re.fullmatch(patterns.sample_weight, name, re.I) for name in table.names)
        if survey in _PLAIN_NAMES and not weighted:
            continue
        own = [name for names in columns.values() for name in names]
        left_out += own
        unused = list(_unused_design(survey, columns, design))
        if own and not unused and not named:
            message = f"and any other design column of {survey} are no features, and are left out."
            unused.append(Finding(own[0], "spare-weights", message))
        findings += unused

    for stem, members in _series(free).items():
        if _are_replicate_weights(table, stem, members):
            left_out += members
            if not design.surveyed:
                known = (
                    m for start, m in _REPLICATE_METHODS.items() if stem.upper().startswith(start)
                )
                method = next(known, None)
                how = f"replicate_method={method!r}" if method else "its `replicate_method`"
                message = (
                    f"and {len(members) - 1} more look like replicate weights, without which the "
                    f"intervals are not the survey's. Pass replicate_weights={stem.replace('#', '*')!r} "
                    f"with {how}. To go without, name one of them in `exclude`."
                )
                waived = bool(set(members) & set(design.exclude))
                findings.append(Finding(members[0], "replicate-weights", message, overruled=waived))
    return findings, left_out


def _is_mean(table: Table, target: str, members: Sequence[str]) -> bool:
    if any(table.column(name).levels is not None for name in (target, *members)):
        return False
    mean = np.mean([table.values(name) for name in members], axis=0)
    return bool(np.allclose(table.values(target), mean, rtol=1e-4, equal_nan=True))


def plausible_value_findings(
    table: Table, targets: Sequence[str], named: Collection[str]
) -> tuple[list[Finding], list[str]]:
    """Return the findings on plausible values that are not the target, and those to leave out."""
    findings = []
    left_out = []
    remedy = "To explain them, list them all as the `target`, so that their variance counts."
    for members in plausible_values(table.names):
        others = [name for name in members if name not in targets]
        left_out += [name for name in others if name not in named]
        if len(targets) == 1 and (targets[0] in members or _is_mean(table, targets[0], members)):
            what = "one" if targets[0] in members else "the mean"
            message = f"is {what} of the plausible values {listing(members, 3)}. {remedy}"
            findings.append(Finding(targets[0], "one-plausible-value", message))
        elif others and not named:
            message = f"and {len(others) - 1} more are plausible values, and are left out. {remedy}"
            findings.append(Finding(others[0], "plausible-values", message))
    return findings, left_out


def _numbers_copies(table: Table, name: str) -> bool:
    """Tell whether a column's values split the rows evenly, with the others repeating in each part."""
    values = table.values(name)
    if len(tally(values[: 10 * _MOST_COPIES])) > _MOST_COPIES:
        return False
    parts = tally(values)
    named_so = bool(_IMPUTATION.fullmatch(name))
    if (
        not 1 < len(parts) <= _MOST_COPIES
        or parts.counts[-1] < 20
        or (np.ptp(parts.counts) and not named_so)
    ):
        return False
    repeated = []
    for other in table.names:
        last, before = (tally(table.values(other)[values == value]) for value in parts.values[-2:])
        # A balanced design repeats its factors too, but never values that each few rows hold.
        if other != name and len(last) > 1:
            same = np.array_equal(last.values, before.values)
            repeated.append(
                (same and np.array_equal(last.counts, before.counts), np.ptp(last.counts))
            )
    uneven = any(same and spread for same, spread in repeated)
    n_same = sum(same for same, _ in repeated)
    return bool(n_same) if named_so else uneven and 3 * n_same > 2 * len(repeated)


def imputation_findings(
    table: Table, design: Design, named: Collection[str], features: Sequence[str]
) -> Iterator[Finding]:
    """Yield a finding for a column that numbers stacked imputations, which no option names."""
    if design.imputation is not None:
        return
    suspects = names([*features, *filter(_IMPUTATION.fullmatch, table.names)])
    table = table.select(names([*design.target, *suspects]))
    for name in suspects:
        if (
            name not in design.columns
            and not named_like_time(name)
            and _numbers_copies(table, name)
        ):
            message = (
                "seems to number copies of the same rows, which would make every interval too narrow. "
                f"If they are imputations, pass imputation={name!r} (--imputation). If they are repeated "
                "measurements, name the column of their unit in `cluster`."
            )
            waived = name in named or design.cluster is not None
            yield Finding(name, "imputations", message, overruled=waived)


def check_draws(table: Table, targets: Sequence[str]) -> None:
    """Refuse several targets that do not look like draws of one score, as plausible values are."""
    if len(targets) < 2 or any(table.column(name).levels is not None for name in targets):
        return
    scores = pd.DataFrame({name: table.values(name) for name in targets}).dropna()
    if len(scores) < 2 or not np.isfinite(scores).all(axis=None) or not scores.std().all():
        return
    # Draws are exchangeable: beyond chance, they differ neither in their means nor in their spreads.
    standard = (scores - scores.to_numpy().mean()) / scores.to_numpy().std()
    gaps = pd.concat(
        [part.sub(part.mean(axis=1), axis=0) for part in (standard, standard**2)], axis=1
    )
    differ = (gaps.mean().abs() > np.maximum(5 * gaps.sem(), 0.05)).any()
    is_numbered = [list(targets)] == list(_series(targets).values())
    if differ or not (is_numbered or scores.corr().min(axis=None) >= _DRAWS_CORRELATION):
        raise AlescoreError(
            f"The targets {listing(targets, 6)} do not look like plausible values, which are numbered draws "
            "of one score. Run a study for each, or average them with `mean_of` in `prepare`."
        )
