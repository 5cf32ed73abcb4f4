"""Do a default study's intervals cover the true effect? Seeded simulations, of about an hour in all.

    python benchmarks/truth.py [--worlds NAME ...] [--runs N]
    python benchmarks/truth.py --tests [CASE ...] [--runs N]
    python benchmarks/truth.py --focus [--runs N]

The truth is the ALE curve of the world's own E[y | x] on 400,000 complete rows. A study gets no option
but its design and that curve's grid, which is the deciles of the 2.5% to 97.5% range. The worlds with
real covariates need the public files in the folder that ALESCORE_REAL_DATA names.
"""

import argparse
import re
import warnings
from functools import partial

import intervals
import numpy as np
import one_feature
import pandas as pd
from common import table_row
from joblib import Parallel, delayed
from scipy.special import expit
from worlds import WORLDS, correlated, margin, shaped, shapes

import alescore
from alescore.core.text import short_number

SMALL_GROUP = "beside 80 rows"
KEYS = ["feature", "metric", "place"]


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", alescore.AlescoreWarning)
        return function(*args, **options)


def study(data, **options):
    return quietly(alescore.study, data, "y", **options)


def contrasts_of(axis):
    """From end to end; and for a number, about the quartiles and from the 40th to the 60th percentile."""
    if not axis.numeric:
        start = axis.levels[axis.reference]
        return [("wide", start, level) for level in axis.levels if level != start]
    last = axis.size - 1
    spans = {"wide": (0, last), "quartiles": (round(0.22 * last), round(0.72 * last))}
    spans["narrow"] = round(0.4 * last), round(0.6 * last)
    return [(name, axis.edges[a], axis.edges[b]) for name, (a, b) in spans.items() if a < b]


def readings(result, grid):
    """Every number that is judged. `low` and `high` are the values of the feature that it rests on."""
    estimates = result.estimates().query("metric != 'slope'").assign(place="")
    # An estimated MUA claims the curve's height at its own place.
    peaks = result.importance()
    estimates.loc[estimates.metric == "mua", "place"] = peaks.mua_at.to_numpy()
    parts = [estimates]
    for axis in grid.values():
        for name, start, end in contrasts_of(axis):
            found = result.contrast(axis.feature, start, end).estimates()
            ends = {"low": start, "high": end} if axis.numeric else {}
            parts.append(found.assign(metric=name, place=str(end), **ends))
        if axis.numeric:
            estimates.loc[estimates.eval("feature == @axis.feature & metric == 'uas'"), "high"] = (
                axis.at
            )
    points = result.curves().rename(columns={"uncentered": "estimate", "value": "high"})
    points["place"] = points.level.fillna(points.high.map(short_number))
    if "std_error" in points:
        points = points[points.std_error > 1e-12]
    return pd.concat([*parts, points.assign(metric="point")], ignore_index=True)


def true_readings(world):
    everyone = world.draw(np.random.default_rng(10**6), 400_000)
    everyone = everyone.drop(columns=world.design, errors="ignore")
    truth = quietly(alescore.explain, world.mean, everyone, trim=0.025)
    true = readings(truth, truth.grid).set_index(KEYS).estimate
    # UAS lies between two edges, where the true curve is no chord.
    for axis in (axis for axis in truth.grid.values() if axis.numeric):
        exact = {axis.feature: sorted({*axis.edges, axis.at})}
        options = {"features": [axis.feature], "grid": exact, "at": {axis.feature: axis.at}}
        found = quietly(alescore.explain, world.mean, everyone, **options)
        true[axis.feature, "uas", ""] = found.importance().uas.item()
    return truth.grid, true


def named_in_answer(result):
    """The features that the printed answer says have an effect, in its sentences before the table."""
    sentences = re.findall(r"^- (?!No )(.*)", repr(result).split("\u2500")[0], re.M)
    named = [
        re.sub(r"^Less important, but with a clear effect: |: .*|\.$", "", s) for s in sentences
    ]
    return {name for text in named for name in re.split(r", | and ", text)}


def one_run(name, grid, seed):
    world = WORLDS[name.removesuffix(f", {SMALL_GROUP}")]
    data, options = world.data(seed), world.options
    if name.endswith(SMALL_GROUP):
        data = pd.concat([world.data(seed + 10**5, 80).assign(group=0), data.assign(group=1)])
        options = options | {"by": "group"}
    result = study(data, grid=grid, random_state=seed, **options)
    found = readings(result, grid)
    found["named"] = found.feature.isin(named_in_answer(result))
    return found[found.group != 0].assign(run=seed)


def near_a_step(found, world, grid):
    """Whether a number ends within one knot of a true step, which a spline must round off."""
    near = pd.Series(False, found.index)
    reach = 1 / np.clip(round(np.sqrt(world.rows) / 4), 4, 24)
    for feature, step in world.steps.items():
        edges = grid[feature].edges
        rank = np.interp(found[["low", "high"]], edges, np.linspace(0, 1, len(edges)))
        distance = np.abs(rank - np.interp(step, edges, np.linspace(0, 1, len(edges))))
        near |= (found.feature == feature) & (distance < reach).any(axis=1)
    return near


def simulated(name, runs, jobs):
    world = WORLDS[name.removesuffix(f", {SMALL_GROUP}")]
    grid, true = true_readings(world)
    runs = Parallel(jobs)(delayed(one_run)(name, grid, seed) for seed in range(runs))
    found = pd.concat(runs, ignore_index=True)
    keys = found[KEYS].replace({"metric": {"mua": "point"}})
    found["truth"] = true.reindex(pd.MultiIndex.from_frame(keys)).to_numpy()
    found["null"] = found.feature.map(true.xs("aabsa", level="metric").droplevel(1) < 1e-9)
    found["covers"] = (found.conf_low - 1e-9 <= found.truth) & (
        found.truth <= found.conf_high + 1e-9
    )
    found["near_step"] = near_a_step(found, world, grid)
    return found.dropna(subset=["std_error", "truth"])


def summary(found):
    def share(rows):
        return f"{100 * rows.covers.mean():.0f}" if len(rows) else ""

    ours = found[found.model == "debiased"]
    main = ours[~ours.metric.isin(["mua", "aabsa"])]
    by_kind = {kind: share(main[main.metric == kind]) for kind in main.metric.unique()}
    named = ours[ours.null].groupby("run").named.any()
    quartiles = main[main.metric == "quartiles"]
    first_learner = found[found.model.isin(["logistic", "linear"]) & (found.metric == "point")]
    return {
        "all": share(main),
        **{k: by_kind.get(k, "") for k in ("wide", "quartiles", "narrow", "aua", "uas", "point")},
        "worst_feature": f"{100 * main[~main.near_step].groupby('feature').covers.mean().min():.0f}",
        "near_a_step": share(main[main.near_step]),
        "MUA": share(ours[ours.metric == "mua"]),
        "null_MUA": share(ours[(ours.metric == "mua") & ours.null]),
        "AABSA": share(ours[ours.metric == "aabsa"]),
        "null_AABSA": share(ours[(ours.metric == "aabsa") & ours.null]),
        "names_a_null": f"{100 * named.mean():.0f}" if len(named) else "",
        "quartiles'_SE": f"{100 * quartiles.std_error.mean():.1f}",
        "logistic's_points": share(first_learner),
    }


def two_groups(sizes, seed, *, shift=0.0, lift=0.0):
    """One relationship in both, unless `lift` raises x0's slope in the second; `shift` moves x1 there."""
    random, parts = np.random.default_rng(seed), []
    for group, n in enumerate(sizes):
        rows = correlated(random, n) if shift or lift else shapes(random, n)
        rows["x1"] -= shift * group
        mean = (
            expit(2 * margin(rows) - 1 + lift * group * rows.x0) if shift or lift else shaped(rows)
        )
        parts.append(
            rows.assign(group=group, noise=random.normal(size=n), y=random.random(n) < mean)
        )
    return pd.concat(parts)


def rates(table, label):
    return table.assign(test=label, hit=table.p_value < 0.05).dropna(subset="p_value")


def claims_a_change(result):
    hit = "shows in none of" not in repr(result)
    return pd.DataFrame({"model": ["debiased"], "test": "answer names a false change", "hit": hit})


def one_test(case, seed):
    if case == "balanced":
        options = {"features": intervals.FEATURES, "by": "year", **intervals.RULER}
        result = study(intervals.simulate(case, 1000, seed), **options)
        flat = result.importance().query("feature in @intervals.NULL")
        change = result.change(0, 1)
        moving = change.query("feature == 'moving'")
        found = [
            rates(flat.rename(columns={"p_flat": "p_value"}), "false p_flat"),
            rates(result.trend().query("feature != 'moving'"), "false trend"),
            rates(change.query("feature != 'moving'"), "false change"),
            rates(result.homogeneity().query("feature != 'moving'"), "false homogeneity"),
            *(rates(moving[moving.metric == m], f"power of {m}") for m in ("slope", "mua")),
        ]
    elif case == "600 and 10,000":
        result = study(two_groups((600, 10_000), seed), by="group")
        across_step = result.contrast("x2", 0.0, 0.6).change(0, 1)
        found = [
            rates(result.change(0, 1), "false change"),
            rates(across_step, "false change across the step"),
            claims_a_change(result),
        ]
    elif case == "shifted population":
        data = two_groups((2000, 2000), seed, shift=1.0)
        parts = study(data, by="group", population="pooled").decompose(0, 1)
        found = [
            rates(parts.query("part == 'relationship'"), "false relationship"),
            rates(parts.query("part == 'population' and feature == 'noise'"), "false population"),
            rates(parts.query("part == 'total' and feature != 'noise'"), "significant total"),
        ]
    else:
        data = two_groups((2000, 2000), seed, lift=-0.7)
        parts = study(data, by="group", population="pooled").decompose(0, 1)
        real = parts.query("part == 'relationship' and feature == 'x0' and metric == 'slope'")
        found = [rates(real, "power of relationship")]
    return pd.concat(found)[["model", "test", "hit"]]


CASES = ["balanced", "600 and 10,000", "shifted population", "changed relationship"]


def judge_one_feature(n_runs, jobs):
    for case in [*one_feature.COVERAGE, *one_feature.NULLS]:
        run = partial(one_feature.null_run, case)
        if case in one_feature.COVERAGE:
            truth = one_feature.truth_of(one_feature.COVERAGE[case])
            run = partial(one_feature.coverage_run, case, *truth)
        runs = pd.concat(Parallel(jobs)(delayed(run)(seed) for seed in range(n_runs)))
        for test, share in runs.groupby("test", sort=False).hit.mean().items():
            table_row(case=case, runs=n_runs, test=test, percent=f"{100 * share:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", default=[*WORLDS, f"shapes, {SMALL_GROUP}"])
    parser.add_argument("--tests", nargs="*", help=f"false alarms and power, in {CASES}")
    parser.add_argument(
        "--focus", action="store_true", help="levels, ratios, ranks and their tests"
    )
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    if args.focus:
        judge_one_feature(args.runs, args.jobs)
        return
    if args.tests is None:
        for name in args.worlds:
            table_row(world=name, runs=args.runs, **summary(simulated(name, args.runs, args.jobs)))
        return
    for case in args.tests or CASES:
        runs = Parallel(args.jobs)(delayed(one_test)(case, seed) for seed in range(args.runs))
        ours = pd.concat(runs).query("model == 'debiased'")
        for test, share in ours.groupby("test", sort=False).hit.mean().items():
            table_row(case=case, runs=args.runs, test=test, percent=f"{100 * share:.1f}")


if __name__ == "__main__":
    main()
