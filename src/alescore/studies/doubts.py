"""What a study has to say about its groups and fits, in sentences."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from alescore.core.errors import listing
from alescore.core.flags import FLAGS
from alescore.core.keys import Group
from alescore.results.records import Cell, Problem
from alescore.results.tables import quality_flags
from alescore.studies.fits import FOLDS, Fit, Job, Task
from alescore.studies.members import Grouping

_SHARE_MISSED = 0.2  # of the top fraction itself


def error_text(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _where(found: Sequence[Group | None]) -> str:
    texts = [group.text for group in found if group]
    return f" in {listing(texts, 6)}" if texts else ""


def of_skipped_groups(grouping: Grouping) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for problem in grouping.skipped:
        by_reason.setdefault(problem.reason, []).append(str(problem.group))
    return [f"Skipped {listing(texts)}, where {reason}." for reason, texts in by_reason.items()]


def of_tied_scores(grouping: Grouping) -> list[str]:
    """Rows tied at the threshold all fall below it, so the top can be far smaller than its name."""
    if (wanted := grouping.members[0].target.outcomes[0].top_fraction) is None:
        return []
    shares = {m.group: np.average(m.labels, weights=m.weights) for m in grouping.members}
    short = [group for group, share in shares.items() if share < wanted * (1 - _SHARE_MISSED)]
    if not short:
        return []
    return [
        f"Scores are tied at the threshold{_where(short)}, so the top {wanted * 100:g}% holds as "
        f"little as {min(shares.values()):.0%} of the rows. For a score with few values, make a "
        "two-class target at a threshold of your choice."
    ]


def failures(tasks: Sequence[Task], fits: Mapping[Job, Fit | Exception]) -> list[Problem]:
    models = [learner.name for learner in tasks[0].learners]
    return [
        Problem(
            tasks[job.task].members.group,
            error_text(fit),
            models[job.learner],
            job.number if job.plan == FOLDS else None,
        )
        for job, fit in fits.items()
        if isinstance(fit, Exception)
    ]


def of_fits(tasks: Sequence[Task], fits: Mapping[Job, Fit | Exception]) -> list[str]:
    said = Counter(
        (tasks[0].learners[job.learner].name, text)
        for job, fit in fits.items()
        if isinstance(fit, Fit)
        for text in fit.warnings
    )
    doubts = [
        f"Model {model!r}, in {count} fits: {text}" for (model, text), count in said.most_common(5)
    ]
    if failed := failures(tasks, fits):
        first = failed[0]
        doubts.append(
            f"{len(failed)} of {len(fits)} fits failed, and what depends on them has no interval. "
            f"The first, of {first.model!r}{_where([first.group])}, said {first.reason}"
        )
    return doubts


def of_quality(cells: Sequence[Cell]) -> list[str]:
    found: dict[tuple[str, str], list[Group | None]] = {}
    for cell in (cell for cell in cells if cell.role == "learner"):
        for flag in quality_flags(cell):
            found.setdefault((cell.model, flag), []).append(cell.group)
    return [
        f"Model {model!r}{_where(where)} is flagged {flag}. {FLAGS[flag]}"
        for (model, flag), where in found.items()
    ]
