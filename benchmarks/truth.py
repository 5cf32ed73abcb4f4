"""Do a default study's intervals cover the true effect? Seeded simulations, of about an hour in all.

    python benchmarks/truth.py [--worlds NAME ...] [--runs N] [--rows N]
    python benchmarks/truth.py --tests [CASE ...] [--runs N]
    python benchmarks/truth.py --focus [--runs N]

The truth is the ALE curve of the world's own E[y | x] on 400,000 complete rows. A study gets no option
but its design and that curve's grid, which is the deciles of the 2.5% to 97.5% range. The worlds with
real covariates need the public files in the folder that ALESCORE_REAL_DATA names.
"""

import argparse
import warnings
from functools import partial

import intervals
import numpy as np
import one_feature
import pandas as pd
import worlds
from common import table_row
from hard_worlds import HARD_WORLDS
from joblib import Parallel, delayed
from scipy import stats
from scipy.special import expit
from spline_peer import SplineRegression
from worlds import correlated, margin, shaped, shapes

import alescore
from alescore.base.text import short_number

WORLDS = worlds.WORLDS | HARD_WORLDS
SMALL_GROUP = "beside 80 rows"
KEYS = ["feature", "metric", "place"]
SPANS = {"wide": (0, 1), "quartiles": (0.25, 0.75), "short": (0.45, 0.55)}


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*args, **options)


def study(data, **options):
    return quietly(alescore.study, data, "y", **options)


def contrasts_of(axis, values):
    """Each level against the reference; and of a number, the spans between these quantiles."""
    if not axis.numeric:
        start = axis.levels[axis.reference]
        return [("levels", start, level) for level in axis.levels if level != start]
    ends = {
        name: np.quantile(values, shares, method="lower").clip(axis.edges[0], axis.edges[-1])
        for name, shares in SPANS.items()
    }
    return [(name, float(a), float(b)) for name, (a, b) in ends.items() if a < b]


def contrast_readings(result, contrasts):
    parts = []
    for feature, name, start, end in contrasts:
        ends = {} if name == "levels" else {"low": start, "high": end}
        found = result.contrast(feature, start, end).estimates()
        parts.append(found.assign(metric=name, place=str(end), **ends))
    return pd.concat(parts)


def curve_readings(result, grid):
    """The metrics and the points. `low` and `high` are the values of the feature that a number rests on."""
    estimates = result.estimates().query("metric not in ('slope', 'ratio')").assign(place="")
    # An estimated MUA claims the curve's height at its own place.
    estimates.loc[estimates.metric == "mua", "place"] = result.importance().mua_at.to_numpy()
    at = {axis.feature: axis.at for axis in grid.values() if axis.numeric}
    estimates["high"] = estimates.feature.map(at).where(estimates.metric == "uas")
    points = result.curves().rename(columns={"uncentered": "estimate", "value": "high"})
    points["place"] = points.level.fillna(points.high.map(short_number))
    if "std_error" in points:
        points = points[points.std_error > 1e-12]
    return pd.concat([estimates, points.assign(metric="point")])


def true_readings(world):
    """Return the grid, the contrasts, every true number, and the true effect where both levels occur."""
    everyone = world.draw(np.random.default_rng(10**6), 400_000)
    everyone = everyone.drop(columns=world.design, errors="ignore")
    truth = quietly(alescore.explain, world.mean, everyone, trim=0.025)
    grid = truth.grid
    contrasts = [(n, *one) for n, axis in grid.items() for one in contrasts_of(axis, everyone[n])]
    true = curve_readings(truth, grid).set_index(KEYS).estimate

    # The contrasts and UAS lie between the edges, so they are read on a grid that has their ends.
    ends = {name: [axis.at] for name, axis in grid.items() if axis.numeric}
    for feature, name, start, end in contrasts:
        if name != "levels":
            ends[feature] += [start, end]
    edges = {name: sorted({*grid[name].edges, *own}) for name, own in ends.items()}
    at = {name: own[0] for name, own in ends.items()}
    exact = quietly(alescore.explain, world.mean, everyone, grid=dict(grid) | edges, at=at)
    for feature, uas in exact.importance().set_index("feature").uas.items():
        true[feature, "uas", ""] = uas
    true = pd.concat([true, contrast_readings(exact, contrasts).set_index(KEYS).estimate])

    in_overlap = np.nan
    if world.propensity:
        chance = world.propensity(everyone)
        both = everyone[(chance > 0.04 * chance.mean()) & (1 - chance > 0.04 * (1 - chance.mean()))]
        in_overlap = np.mean(world.mean(both.assign(t=1)) - world.mean(both.assign(t=0)))
    return grid, contrasts, true, in_overlap


def peer_readings(data, world, grid, contrasts):
    peer = quietly(SplineRegression, data, world.options)
    adjusted = stats.false_discovery_control([peer.p_flat(name) for name in grid])
    clear = dict(zip(grid, adjusted < 0.05, strict=True))
    rows = []
    for feature, name, start, end in contrasts:
        estimate, error = peer.contrast(grid[feature], start, end)
        rows.append((feature, name, str(end), estimate, error, clear[feature]))
    rows = pd.DataFrame(rows, columns=[*KEYS, "estimate", "std_error", "clear"])
    margin = 1.96 * rows.std_error
    return rows.assign(
        model="peer", conf_low=rows.estimate - margin, conf_high=rows.estimate + margin
    )


def one_run(name, grid, contrasts, seed, options, n_rows):
    world = WORLDS[name.removesuffix(f", {SMALL_GROUP}")]
    data = everyone = world.data(seed, n_rows)
    options = options | world.options
    if name.endswith(SMALL_GROUP):
        everyone = pd.concat([world.data(seed + 10**5, 80).assign(group=0), data.assign(group=1)])
        options |= {"by": "group"}
    result = study(everyone, grid=grid, random_state=seed, **options)
    # Only the default estimate is judged, and leaving the learners out saves half of the time.
    result = type(result)(result._record.keeping(lambda cell: cell.model == "debiased"))
    found = pd.concat([curve_readings(result, grid), contrast_readings(result, contrasts)])
    features = result.importance().query("group != 0").set_index("feature")
    found = found[found.group != 0].join(features[["clear", "p_flat"]], on="feature")
    found["limited"] = found.feature.map(features.overlap.between(0, 1, "neither"))
    if not world.hide:
        found = pd.concat([found, peer_readings(data, world, grid, contrasts)])
    return found.assign(run=seed)


def simulated(name, runs, jobs, options, n_rows):
    world = WORLDS[name.removesuffix(f", {SMALL_GROUP}")]
    grid, contrasts, true, in_overlap = true_readings(world)
    runs = Parallel(jobs)(
        delayed(one_run)(name, grid, contrasts, seed, options, n_rows) for seed in range(runs)
    )
    found = pd.concat(runs, ignore_index=True)
    keys = found[KEYS].replace({"metric": {"mua": "point"}})
    found["truth"] = true.reindex(pd.MultiIndex.from_frame(keys)).to_numpy()
    if world.propensity:
        # A study that says its effect holds where both levels occur is judged on those rows.
        limited = found.limited.eq(True) & (found.feature == world.interest)
        found.loc[limited, "truth"] = np.where(
            found.metric[limited] == "levels", in_overlap, np.nan
        )
    found["null"] = found.feature.map(true.xs("aabsa", level="metric").droplevel(1) < 1e-9)
    found["covers"] = found.truth.between(found.conf_low - 1e-9, found.conf_high + 1e-9)
    step = found.feature.map(world.steps)
    found["across_a_step"] = (found.metric == "short") & (found.low <= step) & (step <= found.high)
    found["of_interest"] = found.feature == world.interest
    return found.dropna(subset=["std_error", "truth"])


def summary(found, world):
    def percent(hits):
        return f"{100 * hits.mean():.0f}" if len(hits) else ""

    ours = found[found.model == "debiased"]
    peer = found[found.model == "peer"]
    main = ours[~ours.metric.isin(["mua", "aabsa"])]
    by_feature = main[~main.across_a_step].groupby("feature").covers.mean()
    verdicts, peer_verdicts = (one.drop_duplicates(["run", "feature"]) for one in (ours, peer))
    cells = {
        "all": percent(main.covers),
        "worst_feature": f"{100 * by_feature.min():.0f}",
        "of_interest": percent(main.covers[main.of_interest]),
        "short": percent(main.covers[main.metric == "short"]),
        "MUA": percent(ours.covers[ours.metric == "mua"]),
        "AABSA": percent(ours.covers[ours.metric == "aabsa"]),
        "false_p": percent(verdicts.p_flat[verdicts.null] < 0.05),
        "peer": percent(peer.covers[peer.of_interest | (world.interest is None)]),
    }
    paired = ours.merge(peer, on=["run", *KEYS], suffixes=("", "_peer"))
    ratios = paired.eval("(conf_high - conf_low) / (conf_high_peer - conf_low_peer)")
    for kind in (*SPANS, "levels"):
        own = ratios[paired.metric == kind]
        cells[f"width_{kind}"] = f"{own.median():.2f}" if world.peer_is_right and len(own) else ""
    for name, own in (("found", verdicts), ("peer_found", peer_verdicts)):
        cells[name] = percent(own.clear[~own.null]) if world.peer_is_right else ""
    return cells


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
    elif case == "under a design":
        world = WORLDS["survey"]
        waves = [world.data(2 * seed + wave).assign(wave=wave) for wave in (0, 1)]
        data = pd.concat([waves[0], waves[1].eval("school = school + 120")])
        data["noise"] = np.random.default_rng(seed).normal(size=len(data))
        result = study(data, by="wave", **world.options)
        flat = result.importance().query("feature == 'noise'").rename(columns={"p_flat": "p_value"})
        found = [
            rates(flat, "false p_flat"),
            rates(result.change(0, 1), "false change"),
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


CASES = [
    "balanced",
    "600 and 10,000",
    "under a design",
    "shifted population",
    "changed relationship",
]


def judge_one_feature(n_runs, jobs):
    for case in [*one_feature.COVERAGE, *one_feature.NULLS]:
        run = partial(one_feature.null_run, case)
        if case in one_feature.COVERAGE:
            truth = one_feature.truth_of(one_feature.COVERAGE[case])
            run = partial(one_feature.coverage_run, case, *truth)
        runs = pd.concat(Parallel(jobs)(delayed(run)(seed) for seed in range(n_runs)))
        shares = runs.groupby("test", sort=False).hit.mean()
        table_row(case=case, **{test: f"{100 * share:.0f}" for test, share in shares.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", default=[*WORLDS, f"shapes, {SMALL_GROUP}"])
    parser.add_argument("--tests", nargs="*", help=f"false alarms and power, in {CASES}")
    parser.add_argument(
        "--focus", action="store_true", help="levels, ratios, ranks and their tests"
    )
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, help="of each study, in place of its world's own")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--no-booster", action="store_true", help="so that no remainder can enter")
    args = parser.parse_args()
    options = {"models": "logistic", "folds": 2} if args.no_booster else {}
    if args.focus:
        judge_one_feature(args.runs, args.jobs)
        return
    if args.tests is None:
        for name in args.worlds:
            found = simulated(name, args.runs, args.jobs, options, args.rows)
            table_row(world=name, **summary(found, WORLDS[name.removesuffix(f", {SMALL_GROUP}")]))
        return
    for case in args.tests or CASES:
        runs = Parallel(args.jobs)(delayed(one_test)(case, seed) for seed in range(args.runs))
        ours = pd.concat(runs).query("model == 'debiased'")
        for test, share in ours.groupby("test", sort=False).hit.mean().items():
            table_row(case=case, runs=args.runs, test=test, percent=f"{100 * share:.1f}")


if __name__ == "__main__":
    main()
