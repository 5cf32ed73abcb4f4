"""The methods paragraph. Each sentence follows from what the run did."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from alescore.base.checking import names
from alescore.base.outcome import Outcome
from alescore.base.text import counted
from alescore.output.presentation import Presentation
from alescore.output.tables.effects import effects_table
from alescore.output.wording import joined, plain_number

Settings = Mapping[str, Any]  # those of release 0.1 lack the later options

_MOST_NAMED = 60
_COMPARATORS = {
    "coefficient": "regression coefficients",
    "ame": "average marginal effects",
    "mem": "marginal effects at the means",
    "mer": "marginal effects at a chosen row",
    "permutation": "permutation importance on held-out rows",
    "impurity": "impurity importance",
    "shap": "mean absolute SHAP values",
}


def _measuring(outcome: Outcome, settings: Settings) -> Iterator[str]:
    """Yield the sentences on the curves, the grid and the metrics."""
    grid = (
        "the paper's fine grid"
        if settings["bins"] == "fine"
        else f"up to {settings['bins']} quantile bins (more in a long tail)"
    )
    grid += " for numeric features"
    if settings["trim"]:
        grid += f", after trimming {settings['trim'] * 100:g}% from each tail"
    if settings["grid"] or settings["held_grid"]:
        grid += ", except where the grid was given"
    yield (
        f"We measured accumulated local effects (Apley and Zhu, 2020) on {outcome.text}, using {grid}, "
        "and summarised each curve by the four metrics of Silva Filho, Adeodato and Brito (2021): AUA, "
        "UAS, MUA and AABSA."
    )
    if settings["convention"] == "paper":
        yield "Metrics follow that paper's own convention, with equal mass on every edge."
    if deviation := settings.get("target_deviation"):
        size = plain_number(deviation)
        yield f"Effects are in weighted standard deviations of the outcome, each of {size}."
    if outcome.scale == "rate":
        yield "The outcome was a rate for one unit of exposure, and rows were weighted by their exposure."
    for name, columns in settings.get("one_hot", {}).items():
        yield f"The columns {joined(columns)} were one feature, {name}."
    for name, rule in settings.get("derived", {}).items():
        yield f"{name} was recomputed as {rule} under every replacement."
    for name, codes in settings.get("special", {}).items():
        yield f"The codes {joined(codes)} of {name} were kept off its curve."


def _listed(shown: Presentation, features: Iterable[str]) -> str:
    return joined(map(shown.label, features), _MOST_NAMED)


def _groups(shown: Presentation) -> str:
    """Return a clause that names the groups, if there are any."""
    if not shown.groups or shown.record.kind == "regions":
        return ""
    return f", separately for each {shown.by} ({joined(shown.groups, _MOST_NAMED)})"


def _focus(shown: Presentation, settings: Settings) -> Iterator[str]:
    """Yield the sentences on the adjusters, levels and subgroups of a focused study."""
    if not shown.focus:
        return
    level = "the centred curve there plus the mean outcome"
    if settings.get("penalised"):
        level = "its predictive margin: the mean prediction with every row set to that value"
    yield (
        f"The focus was {_listed(shown, shown.focus)}. The outcome's level at a value is {level}. Any "
        "ratio is that of two levels, with a delta-method interval on the log scale."
    )
    sets = [
        f"{name}, for {_listed(shown, adjusters) or 'nothing'}"
        for name, adjusters in settings["adjust"].items()
    ]
    if sets:
        yield f"On the same rows, grid and folds we adjusted: {'; '.join(sets)}."
    kinds = {summary.axis.kind for summary in shown.summaries if summary.axis.size > 2}
    if kinds - {"nominal"}:
        yield "The test for trend is that of the curve's slope in rank."
    if "numeric" in kinds:
        yield (
            "The test of non-linearity is that of its quadratic and cubic contrasts beyond a straight "
            "line. Each test is on the scale of its table."
        )
    if settings["subgroups"]:
        yield (
            f"Subgroups of {_listed(shown, settings['subgroups'])} were fitted apart as domains, on "
            "the whole sample's grid, and compared by a Wald test on the scale of the contrast."
        )


def _sample(shown: Presentation, settings: Settings) -> Iterator[str]:
    record = shown.record
    yield from settings["preparation"]
    yield from (
        f"{count:,} rows {why} and were left out."
        for why, count in settings.get("dropped", {}).items()
    )
    if skipped := [str(p.group) for p in record.problems if p.model is None]:
        yield f"{joined(skipped)} could not be fitted."
    if left := [*settings.get("exclude", ()), *(record.audit.left_out if record.audit else ())]:
        yield f"{joined(left)} {'were' if len(left) > 1 else 'was'} not used."
    if settings["max_rows"]:
        yield f"Each group was sampled down to at most {settings['max_rows']:,} rows."
    if settings["sample_weight"]:
        yield f"Rows were weighted by {settings['sample_weight']}."


def _fitting(shown: Presentation, settings: Settings) -> Iterator[str]:
    """Yield the sentences on the rows, the groups and the learners."""
    record = shown.record
    total = sum(cell.n_rows for cell in record.cells if cell.model == record.models[0])
    models = "; ".join(f"{name}, {text}" for name, text in settings["models"].items())
    features = (
        f"{counted(len(settings['features']), 'feature')} ({_listed(shown, settings['features'])})"
    )
    yield f"On {total:,} rows and {features}{_groups(shown)}, we fitted: {models}."
    unpenalised = settings.get("unpenalised", [])
    if encoded := [name for name in settings["encoded"] if name not in unpenalised]:
        yield (
            f"For {joined(encoded)}, levels were one-hot encoded, and any missing number was "
            "replaced by the training set's median, with an indicator."
        )
    if isinstance(lacking := settings.get("filled"), dict) and lacking:
        counts = (f"{shown.label(name)} ({count:,})" for name, count in lacking.items())
        yield f"We kept the rows that lacked {joined(counts, _MOST_NAMED)}."
    filling = ["the debiased estimate"] if settings.get("debias") else []
    if settings.get("filled") and (filling := [*filling, *unpenalised]):
        yield (
            f"For {joined(filling)}, a missing feature was replaced by its linear prediction from the "
            "row's other features, with an indicator. This assumes that, given those features, being "
            "missing says nothing of the value."
        )
    if frozen := settings.get("frozen"):
        yield f"{joined(frozen)} came fitted and was never refitted, so its scores may not be held out."
    if "average" in shown.roles.values():
        yield "The model called average is the mean of those models' curves."
    if settings["top_fraction"]:
        cells = (c for c in record.cells if c.model == record.models[0] and c.cutoff is not None)
        cutoffs = joined(
            plain_number(c.cutoff or 0) + (f" in {c.group}" if c.group else "") for c in cells
        )
        named = f" ({cutoffs})" if cutoffs else ""
        yield f"The top fraction's cut-off{named} was found anew in each training set."


def _degrees(settings: Settings) -> str:
    low, high = settings.get("degrees_of_freedom", [settings["folds"] - 1] * 2)
    span = f"{low:g} to {high:g}" if high > low else f"{low:g}"
    return f"Student's t on {span} degrees of freedom"


def _uncertainty(shown: Presentation, settings: Settings) -> Iterator[str]:
    """Yield the sentences on the design, and on where the intervals come from."""
    clusters = (
        f", keeping each {joined(settings['cluster'])} in one fold" if settings["cluster"] else ""
    )
    if alone := settings.get("unclustered"):
        clusters += f" (the {alone:,} rows without one each counted as their own)"
    split = (
        f"a shuffled, unstratified {settings['folds']}-fold split (seed "
        f"{settings['random_state']}){clusters}"
    )
    if replicates := settings.get("replicate_weights"):
        scale = joined((f"{c:g}" for c in dict.fromkeys(settings["replicate_scale"])), 3)
        if not scale and (multiplier := settings.get("replicate_multiplier")):
            scale = f"{multiplier:.4g}"
        how = ", ".join(
            filter(None, [settings["replicate_method"], (f"multiplier {scale}" if scale else "")])
        )
        design = f"the survey's {len(replicates)} replicate weights ({how})"
    elif zones := settings.get("jackknife_zones"):
        design = f"two jackknife replicates for each of {settings['n_strata']:,} zones ({zones[0]})"
    elif settings.get("strata") or settings.get("fpc"):
        units = f"primary units ({joined(settings['cluster'])})" if settings["cluster"] else "rows"
        design = (
            f"the stratified jackknife over {settings['n_units']:,} {units} in "
            f"{settings['n_strata']:,} strata ({joined(settings['strata']) or 'the whole sample'}) "
            "that had rows in the analysis"
        )
        if settings.get("fpc"):
            design += f", with a finite population correction ({settings['fpc']})"
        design += (
            ", measuring any stratum with one unit from the mean of all"
            if settings["lonely"] == "center"
            else ""
        )
    else:
        unpenalised = settings.get("unpenalised", [])
        if refitted := [name for name in settings["models"] if name not in unpenalised]:
            whose = "Those learners' own" if settings.get("debias") else "The"
            yield (
                f"We fitted and explained {joined(refitted)} on the training sets of {split}. {whose} "
                f"estimates come from the mean curve, and their {shown.level} intervals from the "
                f"delete-a-group jackknife over the folds, with {_degrees(settings)}."
            )
        if unpenalised:
            variance = "cluster-robust (CR3)" if settings["cluster"] else "sandwich (HC3)"
            yield f"We fitted {joined(unpenalised)} on all the rows, with a {variance} variance."
            if not refitted:
                yield f"Held-out scores come from {split}."
        return
    yield (
        f"Estimates come from the whole sample, and {shown.level} intervals from {design}, with "
        f"{_degrees(settings)}."
    )
    if settings.get("debias"):
        yield "For the debiased estimate, each replicate reweights the influences, and nothing is refitted."
    if shown.groups:
        yield "Groups were treated as domains."
    yield from settings["pooling"]
    yield f"Held-out scores come from {split}."


def _earlier_debiased(settings: Settings) -> Iterator[str]:
    """Yield the sentences on the debiased estimate of a result that release 0.2 or 0.3 saved."""
    yield (
        "We report the debiased estimate, which is the curve of one weighted least-squares fit of the "
        f"outcome on natural cubic splines (up to {settings['spline_df']} degrees of freedom), indicators "
        "of levels and missing values, products of pairs, and what each learner predicted for held-out "
        "rows beyond its own main effects. Its variance comes from each row's influence."
    )
    if settings.get("smooth"):
        yield "Each numeric curve was then smoothed, and its intervals allow for that."


def _debiased(shown: Presentation, settings: Settings) -> Iterator[str]:
    """Yield the sentences on the debiased estimate."""
    cells = [cell for cell in shown.record.cells if cell.role == "debiased"]
    link = next((cell.link for cell in cells if cell.link), "identity")
    kinds = {effect.axis.numeric for cell in cells for effect in cell.effects}
    splines = "penalised natural cubic splines" if settings["smooth"] else "natural cubic splines"
    yield (
        f"We report the debiased estimate, which is the curve of one regression with the {link} link, on "
        f"{splines}, indicators of levels and missing values, and penalised products of pairs. Steps, free "
        "products, and what a learner predicted for held-out rows beyond its own main effects entered by "
        "their score statistics. Penalties were chosen by the Fellner-Schall update."
    )
    if False in kinds:
        yield (
            "Steps between levels were made doubly robust by a targeted correction with a propensity score, "
            "and taken among the rows in which both levels occur where over a tenth of the rows lacked that."
        )
    yield (
        "The variance is the sandwich of the rows' influences, corrected for leverage"
        + (f" and totalled by {joined(settings['cluster'])}" if settings["cluster"] else "")
        + ", plus what the penalties may have hidden."
    )


def _combining(shown: Presentation, settings: Settings) -> Iterator[str]:
    """Yield the sentences on the debiased estimate, and on the models' average."""
    if settings.get("debias"):
        yield from (
            _debiased(shown, settings) if settings.get("penalised") else _earlier_debiased(settings)
        )
    if (copies := settings.get("n_copies", 1)) > 1:
        rows = effects_table(shown).select(metric="mua").rows
        share = pd.Series([row["imputed_share"] for row in rows], dtype=float).median()
        yield (
            f"The {copies} {'imputations' if settings['imputation'] else 'plausible values'} "
            "were analysed apart on one "
            "grid, and combined by Rubin's rules with Barnard and Rubin's degrees of "
            "freedom. They added a median of "
            f"{share:.0%} of the variance of MUA."
        )
    if (population := settings.get("population")) is not None:
        whose = (
            "with equal weight from each group"
            if population == "pooled"
            else f"of group {joined(names(population))}"
        )
        yield f"Every group's model was explained on one fixed sample of rows {whose}."
        if settings["debias"]:
            yield "The debiased fit was reweighted to that sample."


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
        if any(summary.effect.saved_tests for summary in shown.summaries):
            test = "its linear and quadratic contrasts in rank, or for unordered levels by the largest t"
        yield (
            f"A curve was tested against a flat one by {test}. Those p-values were adjusted over features "
            "by Benjamini and Hochberg's method, and an effect was called clear where its adjusted p-value "
            "was under the intervals' level."
        )
    if len(shown.groups) > 1 and shown.has_intervals and shown.record.kind != "regions":
        what = "Least-squares trends" if len(shown.groups) > 2 else "Changes"
        slope = (
            ", or for the debiased estimate by its slope in rank"
            if "debiased" in shown.roles.values()
            else ""
        )
        if shown.over is None:
            what = "Differences between groups"
        yield (
            f"Groups share one grid, except where flagged. {what} were tested at one place on each "
            f"curve{slope}, with Benjamini-Hochberg adjustment over features."
        )
    if measured := [
        _COMPARATORS[n]
        for n in names(m.name for c in shown.record.cells for m in c.measures)
        if n in _COMPARATORS
    ]:
        yield f"For comparison we computed {joined(measured)}."


def _fixed(shown: Presentation, settings: Settings) -> Iterator[str]:
    """Yield the sentences on a model that came fitted."""
    record = shown.record
    cells = (
        record.cells[:1]
        if record.kind == "regions"
        else [c for c in record.cells if c.model == record.models[0]]
    )
    rows = f"{sum(cell.n_rows for cell in cells):,} {'weighted rows' if settings['weighted'] else 'rows'}"
    yield (
        f"We explained {joined(shown.models)}, already fitted, on {rows}{_groups(shown)}. The features were "
        f"{_listed(shown, record.features)}."
    )
    if folds := settings.get("validation_folds"):
        yield f"Each of {folds} cross-validated models was explained on its own held-out rows."
    if settings.get("clustered"):
        yield "The rows of a cluster were not taken to be independent."
    if any(cell.simultaneous for cell in record.cells):
        yield (
            f"The {shown.level} intervals of a statsmodels result cover the sampling of these rows, and "
            "the covariance of its coefficients."
        )
    elif shown.has_intervals:
        yield (
            f"The {shown.level} intervals cover only the sampling of these rows. They say nothing "
            "of a refitted model."
        )
    if record.kind == "regions":
        yield (
            "Regions were chosen on a random half of the rows, and confirmed and measured on the "
            "other half."
        )


def methods(shown: Presentation, outcome: Outcome) -> str:
    """Return the paragraph. `outcome` stands for all the result's outcomes."""
    record = shown.record
    settings = shown.settings
    if record.kind == "comparison":
        said = [
            f"This report sets {joined(settings['results'])} side by side. Each was computed apart, and "
            "its own report has its methods."
        ]
    else:
        parts = (
            (_sample, _fitting, _combining, _uncertainty, _focus)
            if record.kind == "study"
            else (_fixed,)
        )
        said = [
            *_measuring(outcome, settings),
            *(text for part in parts for text in part(shown, settings)),
        ]
        said += _testing(shown)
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
    return " ".join(
        [
            *said,
            f"Effects are associations or changes in predictions, not causes. We used {software}.",
        ]
    )
