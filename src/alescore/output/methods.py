"""The methods paragraph. Each sentence follows from what the run did."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from alescore.base.checking import names
from alescore.base.outcome import Outcome
from alescore.base.text import counted, joined
from alescore.output.presentation import Presentation
from alescore.output.tables.effects import axes_of, effects_table
from alescore.output.wording import NOT_CAUSES, plain_number
from alescore.results.facts import Facts

REFERENCES = (
    "Apley and Zhu (2020). Journal of the Royal Statistical Society, Series B. doi:10.1111/rssb.12377",
    "Silva Filho, Adeodato and Brito (2021). Interpreting Classification Models Using Feature Importance "
    "Based on Marginal Local Effects. BRACIS 2021. doi:10.1007/978-3-030-91702-9_32",
)
_MOST_NAMED = 20
_COMPARATORS = {
    "coefficient": "regression coefficients",
    "ame": "average marginal effects",
    "mem": "marginal effects at the means",
    "mer": "marginal effects at a chosen row",
    "permutation": "permutation importance on held-out rows",
    "impurity": "impurity importance",
    "shap": "mean absolute SHAP values",
}


def _measuring(outcome: Outcome, facts: Facts) -> Iterator[str]:
    """Yield the sentences on the curves, the grid and the metrics."""
    grid = (
        "the paper's fine grid"
        if facts.bins == "fine"
        else f"up to {facts.bins} quantile bins (more in a long tail)"
    )
    grid += " for numeric features"
    if facts.trim:
        grid += f", after trimming {facts.trim * 100:g}% from each tail"
    if facts.grid or facts.held_grid:
        grid += ", except where the grid was given"
    yield (
        f"We measured accumulated local effects (Apley and Zhu, 2020) on {outcome.phrase}, using {grid}, "
        "and summarised each curve by the four metrics of Silva Filho, Adeodato and Brito (2021): AUA, "
        "UAS, MUA and AABSA."
    )
    if facts.convention == "paper":
        yield "Metrics follow that paper's own convention, with equal mass on every edge."
    if deviation := facts.target_deviation:
        size = plain_number(deviation)
        yield f"Effects are in weighted standard deviations of the outcome, each of {size}."
    yield from outcome.method
    for name, columns in facts.one_hot.items():
        yield f"The columns {joined(columns)} were one feature, {name}."
    for name, rule in facts.derived.items():
        yield f"{name} was recomputed as {rule} under every replacement."
    for name, codes in facts.special.items():
        yield f"The codes {joined(codes)} of {name} were kept off its curve."


def _listed(shown: Presentation, features: Iterable[str]) -> str:
    return joined(map(shown.label, features), _MOST_NAMED)


def _groups(shown: Presentation) -> str:
    """Return a clause that names the groups, if there are any."""
    if not shown.groups or shown.record.kind == "regions":
        return ""
    return f", separately for each {shown.by} ({joined(shown.groups, _MOST_NAMED)})"


def _focus(shown: Presentation, facts: Facts) -> Iterator[str]:
    """Yield the sentences on the adjusters, levels and subgroups of a focused study."""
    if not shown.focus:
        return
    level = "the centred curve there plus the mean outcome"
    if facts.penalised:
        level = "its predictive margin: the mean prediction with every row set to that value"
    yield (
        f"The focus was {_listed(shown, shown.focus)}. The outcome's level at a value is {level}. Any "
        "ratio of risks, rates or odds is that of two levels, with a delta-method interval on the log scale."
    )
    if facts.follow_up:
        yield "A hazard ratio is the exponential of the mean difference in the log hazard."
    sets = [
        f"{name}, for {_listed(shown, adjusters) or 'nothing'}"
        for name, adjusters in facts.adjust.items()
    ]
    if sets:
        yield f"On the same rows, grid and folds we adjusted: {'; '.join(sets)}."
    kinds = {axis.kind for axis in axes_of(shown).values() if axis.size > 2}
    if kinds - {"nominal"}:
        yield "The test for trend is that of the curve's slope in rank."
    if "numeric" in kinds:
        yield (
            "The test of non-linearity is that of its quadratic and cubic contrasts beyond a straight "
            "line. Each test is on the scale of its table."
        )
    if facts.subgroups:
        yield (
            f"Subgroups of {_listed(shown, facts.subgroups)} were fitted apart as domains, on "
            "the whole sample's grid, and compared by a Wald test on the scale of the contrast."
        )


def _sample(shown: Presentation, facts: Facts) -> Iterator[str]:
    record = shown.record
    yield from facts.preparation
    yield from (f"{count:,} rows {why} and were left out." for why, count in facts.dropped.items())
    if skipped := [str(p.group) for p in record.problems if p.model is None]:
        yield f"{joined(skipped)} could not be fitted."
    if left := [*facts.exclude, *(record.audit.left_out if record.audit else ())]:
        yield f"{joined(left)} {'were' if len(left) > 1 else 'was'} not used."
    if facts.max_rows:
        yield f"Each group was sampled down to at most {facts.max_rows:,} rows."
    if facts.sample_weight:
        yield f"Rows were weighted by {facts.sample_weight}."


def _absent_features(shown: Presentation) -> Iterator[str]:
    """Yield a sentence for each feature that some group lacks altogether."""
    lacking = defaultdict(list)
    for cell in (
        cell for cell in shown.record.cells if cell.group and cell.model == shown.models[0]
    ):
        for name in names(shown.facts.features):
            if name not in cell.inputs:
                lacking[name].append(str(cell.group))
    for name, groups in lacking.items():
        where = f"{shown.by} {joined(groups)}"
        yield f"{shown.label(name)} was left out of the fits of {where}, where it has no value."


def _fitting(shown: Presentation, facts: Facts) -> Iterator[str]:
    """Yield the sentences on the rows, the groups and the learners."""
    record = shown.record
    total = sum(cell.n_rows for cell in record.cells if cell.model == record.models[0])
    models = "; ".join(f"{name}, {text}" for name, text in facts.models.items())
    if facts.follow_up:
        models = "cox, a Cox regression with straight terms"
    if facts.debias:
        models = f"the debiased estimate, which is described below; {models}"
    inputs = names(facts.features)
    features = f"{counted(len(inputs), 'feature')} ({_listed(shown, inputs)})"
    yield f"On {total:,} rows and {features}{_groups(shown)}, we fitted: {models}."
    unpenalised = facts.unpenalised
    if encoded := [name for name in facts.encoded if name not in unpenalised]:
        yield (
            f"For {joined(encoded)}, levels were one-hot encoded, and any missing number was "
            "replaced by the training set's median, with an indicator."
        )
    if isinstance(lacking := facts.filled, dict) and lacking:
        counts = (f"{shown.label(name)} ({count:,})" for name, count in lacking.items())
        yield f"We kept the rows that lacked {joined(counts, _MOST_NAMED)}."
    yield from _absent_features(shown)
    filling = ["the debiased estimate"] if facts.debias else []
    if facts.filled and (filling := [*filling, *unpenalised]):
        yield (
            f"For {joined(filling)}, a missing feature was replaced by its linear prediction from the "
            "row's other features, with an indicator. This assumes that, given those features, being "
            "missing says nothing of the value."
        )
    if frozen := facts.frozen:
        yield f"{joined(frozen)} came fitted and was never refitted, so its scores may not be held out."
    if facts.models and (facts.has_survey_design or set(facts.models) <= set(unpenalised)):
        yield f"Held-out scores come from {facts.split_text}."
    if facts.top_fraction:
        cells = (c for c in record.cells if c.model == record.models[0] and c.cutoff is not None)
        cutoffs = joined(
            plain_number(c.cutoff or 0) + (f" in {c.group}" if c.group else "") for c in cells
        )
        named = f" ({cutoffs})" if cutoffs else ""
        yield f"The top fraction's cut-off{named} was found anew in each training set."


def _has_intervals(shown: Presentation, model: str) -> bool:
    cells = (cell for cell in shown.record.cells if cell.model == model)
    return any(len(effect.curve.scheme) for cell in cells for effect in cell.effects)


def _survey(shown: Presentation, facts: Facts) -> Iterator[str]:
    """Yield the sentences on a survey's design."""
    if not facts.has_survey_design:
        return
    if replicates := facts.replicate_weights:
        scale = joined((f"{c:g}" for c in dict.fromkeys(facts.replicate_scale)), 3)
        if not scale and (multiplier := facts.replicate_multiplier):
            scale = f"{multiplier:.4g}"
        how = ", ".join(
            filter(None, [facts.replicate_method, (f"multiplier {scale}" if scale else "")])
        )
        design = f"the survey's {len(replicates)} replicate weights ({how})"
    elif zones := facts.jackknife_zones:
        design = f"two jackknife replicates for each of {facts.n_strata:,} zones ({zones[0]})"
    else:
        units = f"primary units ({joined(facts.cluster)})" if facts.cluster else "rows"
        design = (
            f"the stratified jackknife over {facts.n_units:,} {units} in "
            f"{facts.n_strata:,} strata ({joined(facts.strata) or 'the whole sample'}) "
            "that had rows in the analysis"
        )
        if facts.fpc:
            design += f", with a finite population correction ({facts.fpc})"
        design += (
            ", measuring any stratum with one unit from the mean of all"
            if facts.lonely == "center"
            else ""
        )
    yield (
        f"Estimates come from the whole sample, and {shown.level} intervals from {design}, with "
        f"{facts.degrees_text}."
    )
    if bare := [name for name in facts.models if not _has_intervals(shown, name)]:
        yield f"We give no intervals for {joined(bare)}, which served only the debiased estimate."
    if shown.groups:
        yield "Groups were treated as domains."
    yield from facts.pooling


def _estimators(shown: Presentation, facts: Facts) -> Iterator[str]:
    """Yield what the models' estimators say of their methods. Those that say the same say it once."""
    models = defaultdict(list)
    for model in shown.models:
        if method := facts.methods.get(model):
            models[method].append(model)
    for method, alike in models.items():
        yield method.replace("{models}", joined(alike))


def _hazards(shown: Presentation, facts: Facts) -> Iterator[str]:
    """Yield the sentences on a time to an event."""
    if not facts.follow_up:
        return
    yield f"Follow-up ({shown.label(facts.follow_up)}) was cut at {facts.horizon:g}."
    flagged = names(
        effect.axis.feature
        for cell in shown.record.cells
        for effect in cell.effects
        if "not-proportional" in effect.coverage.flags
    )
    yield "We assume that censoring depends only on the features, and that hazards are proportional."
    verdict = f"rejected proportional hazards for {_listed(shown, flagged)}, in at least one model"
    verdict = verdict if flagged else "gave no evidence against proportional hazards"
    yield f"A test of the Schoenfeld residuals, at the 1% level, {verdict}."


def _combining(shown: Presentation, facts: Facts) -> Iterator[str]:
    """Yield the sentences on imputations, and on a common population."""
    if (copies := facts.n_copies) > 1:
        rows = effects_table(shown).select(metric="mua").rows
        share = pd.Series([row["imputed_share"] for row in rows], dtype=float).median()
        yield (
            f"The {copies} {'imputations' if facts.imputation else 'plausible values'} "
            "were analysed apart on one "
            "grid, and combined by Rubin's rules with Barnard and Rubin's degrees of "
            "freedom. They added a median of "
            f"{share:.0%} of the variance of MUA."
        )
    if (population := facts.population) is not None:
        whose = (
            "with equal weight from each group"
            if population == "pooled"
            else f"of group {joined(names(population))}"
        )
        yield f"Every group's model was explained on one fixed sample of rows {whose}."


def _testing(shown: Presentation) -> Iterator[str]:
    """Yield the sentences on the tests, and on how they allow for their number."""
    if not shown.focus and shown.record.kind != "regions":
        families = (
            ", and families by that of their features' sum" if shown.record.naming.families else ""
        )
        yield f"Features were ranked by their mean absolute centred effect over all rows{families}."
    if any(cell.simultaneous for cell in shown.record.cells):
        yield (
            "The interval of MUA comes from a band that holds for the whole curve, and the lower end of "
            "AABSA's allows for what noise alone would give."
        )
    if shown.has_intervals and any(cell.tested for cell in shown.record.cells):
        test = (
            "its orthogonal polynomials in rank, of which the straight line had 70% of the level, or for "
            "unordered levels by Wald's test"
        )
        if any(effect.saved_tests for cell in shown.record.cells for effect in cell.effects):
            test = "its linear and quadratic contrasts in rank, or for unordered levels by the largest t"
        yield (
            f"A curve was tested against a flat one by {test}. Those p-values were adjusted over features "
            "by Benjamini and Hochberg's method, and an effect was called clear where its adjusted p-value "
            f"was under {1 - (shown.facts.conf_level or 0.95):.3g}."
        )
    if len(shown.groups) > 1 and shown.has_intervals and shown.record.kind != "regions":
        what = "Least-squares trends" if len(shown.groups) > 2 else "Changes"
        slope = (
            ", or for a debiased curve of three or more ordered values by its slope in rank"
            if "debiased" in shown.roles.values()
            else ""
        )
        if shown.over is None:
            what = "Differences between groups"
        yield (
            f"Groups share one grid, except where flagged. {what} were tested at one place on each "
            f"curve{slope}, with Benjamini-Hochberg adjustment over features."
        )
        if len(shown.groups) > 2:
            yield "Whether the groups differ at all was tested by Wald's test, adjusted likewise."
    if unshared := shown.facts.unshared:
        yield (
            f"Groups were compared in further fits without {_listed(shown, unshared)}, which not all of them "
            "have in the same form."
        )
    if shown.overall:
        yield (
            "The effect in all the groups together is the mean of their curves, weighted by their rows, "
            "with the covariance that shared units imply."
        )
    if measured := [
        _COMPARATORS[n]
        for n in names(m.name for c in shown.record.cells for m in c.measures)
        if n in _COMPARATORS
    ]:
        yield f"For comparison we computed {joined(measured)}."


def _fixed(shown: Presentation, facts: Facts) -> Iterator[str]:
    """Yield the sentences on a model that came fitted."""
    record = shown.record
    cells = (
        record.cells[:1]
        if record.kind == "regions"
        else [c for c in record.cells if c.model == record.models[0]]
    )
    rows = f"{sum(cell.n_rows for cell in cells):,} {'weighted rows' if facts.weighted else 'rows'}"
    yield (
        f"We explained {joined(shown.models)}, already fitted, on {rows}{_groups(shown)}. The features were "
        f"{_listed(shown, record.features)}."
    )
    if folds := facts.validation_folds:
        yield f"Each of {folds} cross-validated models was explained on its own held-out rows."
    if facts.clustered:
        yield "The rows of a cluster were not taken to be independent."
    yield from _estimators(shown, facts)
    if record.kind == "regions":
        yield (
            "Regions were chosen on a random half of the rows, and confirmed and measured on the "
            "other half."
        )


def methods(shown: Presentation, outcome: Outcome) -> str:
    """Return the methods, with an empty line between paragraphs. `outcome` stands for all the outcomes."""
    record = shown.record
    facts = record.facts
    paragraphs: list[list[str]]
    if record.kind == "comparison":
        apart = "Each was computed apart, and its own report has its methods."
        paragraphs = [[f"This report sets {joined(facts.results)} side by side. {apart}"]]
    elif record.kind == "study":
        paragraphs = [
            [*_sample(shown, facts), *_fitting(shown, facts)],
            [
                *_measuring(outcome, facts),
                *_survey(shown, facts),
                *_estimators(shown, facts),
                *_hazards(shown, facts),
                *_combining(shown, facts),
            ],
            [*_focus(shown, facts), *_testing(shown)],
        ]
    else:
        paragraphs = [[*_measuring(outcome, facts), *_fixed(shown, facts), *_testing(shown)]]

    versions = dict(record.versions)
    # A library is recorded if it was loaded, so a booster's is named only if some model has trees.
    used = ["alescore", "sklearn"]
    if any(cell.engine == "trees" and cell.role == "fixed" for cell in record.cells):
        used += ["xgboost", "lightgbm", "catboost"]
    software = joined(
        f"{name.replace('sklearn', 'scikit-learn')} {versions[name]}"
        for name in used
        if name in versions
    )
    paragraphs[-1].append(f"{NOT_CAUSES} We used {software}.")
    return "\n\n".join(" ".join(sentences) for sentences in paragraphs)
