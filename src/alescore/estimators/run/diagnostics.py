"""What a study has to say about its groups and fits, in sentences."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from alescore.base.errors import error_text, listing
from alescore.base.flags import FLAGS
from alescore.base.keys import Group
from alescore.base.options import STUDY_TRIM, Options
from alescore.estimators.debiased import Shapes
from alescore.estimators.learners.cross_fitting import CrossFitting
from alescore.estimators.learners.fits import Fit, Job, Task
from alescore.estimators.learners.presets import UNPENALISED
from alescore.inference.replication import Jackknife, WholeSample
from alescore.results.frames.effects import quality_flags
from alescore.results.records import SHRINKS, Cell, Problem
from alescore.samples.design import FOLDS
from alescore.samples.grouping import Grouping

_MANY_FITS = 200
_SHARE_MISSED = 0.2  # of the top fraction itself


def _where(found: Sequence[Group | None]) -> str:
    texts = [group.text for group in found if group]
    return f" in {listing(texts, 6)}" if texts else ""


def of_skipped_groups(grouping: Grouping) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for problem in grouping.skipped:
        by_reason.setdefault(problem.reason, []).append(str(problem.group))
    return [f"Skipped {listing(texts)}, where {reason}." for reason, texts in by_reason.items()]


def of_tied_scores(grouping: Grouping) -> list[str]:
    """Return rows tied at the threshold all fall below it, so the top can be far smaller than its name."""
    if (wanted := grouping.samples[0].target.outcomes[0].top_fraction) is None:
        return []
    shares = {m.group: np.average(m.labels, weights=m.weights) for m in grouping.samples}
    short = [group for group, share in shares.items() if share < wanted * (1 - _SHARE_MISSED)]
    if not short:
        return []
    return [
        f"Scores are tied at the threshold{_where(short)}, so the top {wanted * 100:g}% holds as "
        f"little as {min(shares.values()):.0%} of the rows. For a score with few values, make a "
        "two-class target at a threshold of your choice."
    ]


def of_overlap(tasks: Sequence[Task]) -> list[str]:
    poor = list(
        dict.fromkeys(
            t.sample.group for t in tasks if t.sample.common and t.sample.common.poor_overlap
        )
    )
    if not poor:
        return []
    return [f"The rows{_where(poor)} barely overlap the common ones, and are flagged poor-overlap."]


def of_pooling(tasks: Sequence[Task]) -> list[str]:
    """Return which learners' replicates stand for several units each."""
    plans = [
        [task.plans[plan] for task in tasks for plan in [task.estimating[i]]]
        for i in range(len(tasks[0].learners))
    ]
    return [
        f"For model {learner.name!r}, units and strata are pooled into at most "
        f"{max(len(p.scheme) for p in own):,} replicates."
        for learner, own in zip(tasks[0].learners, plans, strict=True)
        if any(isinstance(plan, Jackknife) and plan.pooled for plan in own)
    ]


def of_work(tasks: Sequence[Task], jobs: Sequence[Job]) -> list[str]:
    """Return a caution if the study needs many slow fits.

    A design or imputations can multiply the fits far beyond the folds.
    """
    slow = [one.preset not in (*UNPENALISED, "logistic") for one in tasks[0].learners]
    more = Counter(job.learner for job in jobs if job.plan != FOLDS or tasks[job.task].sample.copy)
    many = [i for i, count in more.items() if count >= _MANY_FITS * (1 if slow[i] else 5)]
    said = (
        f"This study needs {len(jobs):,} fits, because "
        f"{listing(tasks[0].learners[i].name for i in many)} must be "
        "refitted for each replicate. progress=True shows the time left, and "
        "`checkpoint` (--out) lets it resume."
    )
    return [said] if many else []


def of_shrinking(cells: Sequence[Cell]) -> list[str]:
    return (
        [SHRINKS]
        if any(cell.engine == "trees" for cell in cells) and cells[0].role != "debiased"
        else []
    )


def failures(tasks: Sequence[Task], fits: Mapping[Job, Fit | Exception]) -> list[Problem]:
    models = [learner.name for learner in tasks[0].learners]
    return [
        Problem(
            tasks[job.task].sample.group,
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
    cautions = [
        f"Model {model!r}, in {count} fits: {text}" for (model, text), count in said.most_common(5)
    ]
    if failed := failures(tasks, fits):
        first = failed[0]
        cautions.append(
            f"{len(failed)} of {len(fits)} fits failed, and what depends on them has no interval. "
            f"The first, of {first.model!r}{_where([first.group])}, said {first.reason}"
        )
    return cautions


def of_quality(cells: Sequence[Cell]) -> list[str]:
    found: dict[tuple[str, str], list[Group | None]] = {}
    for cell in (cell for cell in cells if cell.role == "learner"):
        for flag in quality_flags(cell):
            found.setdefault((cell.model, flag), []).append(cell.group)
    return [
        f"Model {model!r}{_where(where)} is flagged {flag}. {FLAGS[flag]}"
        for (model, flag), where in found.items()
    ]


def of_trimming(options: Options) -> list[str]:
    if options.trim != STUDY_TRIM:
        return []
    return [
        f"Curves leave out {options.trim * 100:g}% of each tail, where a flexible fit is mostly noise. "
        "Pass `trim` for another share."
    ]


def of_shapes(tasks: Sequence[Task], shapes: Sequence[Shapes | None]) -> list[str]:
    """Return a note on the groups that have no debiased fit."""
    by_group = {task.sample.group: own for task, own in zip(tasks, shapes, strict=False)}
    lacking = [group for group, own in by_group.items() if own is None]
    return [f"There are too few rows{_where(lacking)} for a debiased estimate."] if lacking else []


def of_unrefitted(tasks: Sequence[Task]) -> list[str]:
    if not (tasks[0].learners and isinstance(tasks[0].plans[tasks[0].paired], WholeSample)):
        return []
    return [
        "The learners serve the debiased estimate, and have no intervals of their own. Name them in "
        "`models` to refit them for each replicate."
    ]


def of_sampled_learners(cross_fitting: CrossFitting) -> list[str]:
    return [
        f"Model {learner.name!r} was fitted on a sample of the rows, and the debiased estimate on all. "
        "Name it in `models` to give it every row."
        for position, learner in enumerate(cross_fitting.learners)
        if cross_fitting.sampled_rows(position)
    ]
