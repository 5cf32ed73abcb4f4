"""Do the intervals cover the true effect? Seeded simulations; all of them take about an hour on one core.

    python benchmarks/truth.py [--worlds NAME ...] [--runs N] [--models forest boosting logit]
    python benchmarks/truth.py --tests [--runs N]

The truth is the ALE curve of the world's own E[y | x] on 400,000 rows. Every run shares one grid:
the deciles of the 2.5% to 97.5% range. A contrast runs from end to end.
"""

import argparse
import warnings

import intervals
import numpy as np
import pandas as pd
from common import table_row
from joblib import Parallel, delayed
from scipy.special import expit
from worlds import WORLDS, correlated, margin, shaped, shapes

import alescore

FOLDS = 5


def study(data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", alescore.AlescoreWarning)
        return alescore.study(data, "y", debias=True, folds=FOLDS, **options)


def readings(result, grid):
    """Contrasts, UAS and AUA; then MUA and each point, under the names of their places."""
    parts = [result.estimates().query("metric in ('uas', 'aua')").assign(place="")]
    for axis in grid.values():
        ends = (axis.edges or axis.levels)[-1:] if axis.kind != "nominal" else axis.levels[1:]
        for end in ends:
            contrast = result.contrast(axis.feature, (axis.edges or axis.levels)[0], end)
            parts.append(contrast.estimates().assign(place=str(end)))
    curves = result.curves().rename(columns={"uncentered": "estimate"})
    curves["place"] = curves.level.fillna(curves.value.astype(str))
    curves["model"] = curves.get("model", "truth")
    peaks = curves.loc[curves.estimate.abs().groupby([curves.model, curves.feature]).idxmax()]
    moving = curves[curves.get("std_error", 1) != 0] if "std_error" in curves else curves
    return pd.concat(
        [*parts, moving.assign(metric="point"), peaks.assign(metric="mua")], ignore_index=True
    )


def one_run(name, grid, models, seed):
    world = WORLDS[name]
    result = study(world.data(seed), grid=grid, models=models, random_state=seed, **world.options)
    return readings(result, grid).assign(run=seed)


def simulated(name, models, runs, jobs):
    world = WORLDS[name]
    everyone = world.draw(np.random.default_rng(10**6), 400_000).drop(
        columns=world.design, errors="ignore"
    )
    truth = alescore.explain(world.mean, everyone, trim=0.025)
    found = pd.concat(
        Parallel(jobs)(delayed(one_run)(name, truth.grid, models, seed) for seed in range(runs))
    )
    true = (
        readings(truth, truth.grid)
        .query("metric != 'mua'")
        .set_index(["feature", "metric", "place"])
        .estimate
    )
    # An estimated MUA claims the curve's height at its own place.
    keys = pd.MultiIndex.from_arrays(
        [found.feature, found.metric.replace("mua", "point"), found.place]
    )
    found["truth"] = true.reindex(keys).to_numpy()
    found["covers"] = (found.conf_low <= found.truth) & (found.truth <= found.conf_high)
    found["in_band"] = (found.band_low <= found.truth) & (found.truth <= found.band_high)
    return found.dropna(subset=["std_error", "truth"])


def summary(found):
    main, points = (
        found[found.metric.isin(["contrast", "uas", "aua"])],
        found[found.metric == "point"],
    )
    peaks = found[found.metric == "mua"]
    each = main.assign(error=main.estimate - main.truth).groupby(["feature", "metric", "place"])
    ratio = each.std_error.agg(lambda se: np.sqrt((se**2).mean())) / each.estimate.std()
    errors = (
        each.error.agg(["mean", lambda e: np.sqrt((e**2).mean())])
        .xs("contrast", level="metric")
        .abs()
    )
    return {
        "coverage": f"{main.covers.mean():.1%}",
        "worst_feature": f"{main.groupby('feature').covers.mean().min():.0%}",
        "points": f"{points.covers.mean():.0%}",
        "MUA": f"{peaks[peaks.truth != 0].covers.mean():.0%}",
        "MUA_of_noise": f"{peaks[peaks.truth == 0].covers.mean():.0%}".replace("nan%", ""),
        "band": f"{points.groupby(['run', 'feature']).in_band.all().mean():.0%}",
        "SE/spread": f"{ratio.median():.2f}",
        "bias": f"{100 * errors.iloc[:, 0].mean():.1f}",
        "error": f"{100 * errors.iloc[:, 1].mean():.1f}",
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


def one_test(case, models, seed):
    def rates(table, label):
        return table.assign(test=label, hit=table.p_value < 0.05).dropna(subset="p_value")

    if case == "balanced":
        options = {"features": intervals.FEATURES, "by": "year", **intervals.RULER}
        result = study(intervals.simulate(case, 1000, seed), models=models, **options)
        change, trend = result.change(0, 1), result.trend()
        flat = (
            result.importance()
            .query("feature in @intervals.NULL")
            .rename(columns={"p_flat": "p_value"})
        )
        found = [
            rates(flat, "false p_flat"),
            rates(trend.query("feature != 'moving'"), "false trend"),
        ]
        found += [rates(change.query("feature != 'moving'"), "false change")]
        found += [rates(result.homogeneity().query("feature != 'moving'"), "false homogeneity")]
        moving = change.query("feature == 'moving'")
        found += [rates(moving[moving.metric == m], f"power of {m}") for m in ("slope", "mua")]
    elif case == "600 and 10,000":
        found = [
            rates(
                study(two_groups((600, 10_000), seed), by="group", models=models).change(0, 1),
                "false change",
            )
        ]
    else:
        data = two_groups(
            (2000, 2000),
            seed,
            **({"shift": 1.0} if case == "shifted population" else {"lift": -0.7}),
        )
        parts = study(data, by="group", models=models, population="pooled").decompose(0, 1)
        if case == "shifted population":
            found = [rates(parts.query("part == 'relationship'"), "false relationship")]
            null = parts.query("part == 'population' and feature == 'noise'")
            found += [rates(null, "false population")]
            found += [
                rates(parts.query("part == 'total' and feature != 'noise'"), "significant total")
            ]
        else:
            real = parts.query(
                "part == 'relationship' and feature == 'x0' and metric in ('slope', 'mua')"
            )
            found = [rates(real.groupby("model").tail(1), "power of relationship")]
    return pd.concat(found)[["model", "test", "hit"]]


CASES = ["balanced", "600 and 10,000", "shifted population", "changed relationship"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", default=list(WORLDS))
    parser.add_argument("--tests", nargs="*", help=f"false alarms and power, in {CASES}")
    parser.add_argument("--models", nargs="+", default=["forest", "boosting", "logit"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    for case in () if args.tests is None else args.tests or CASES:
        runs = Parallel(args.jobs)(
            delayed(one_test)(case, args.models, s) for s in range(args.runs)
        )
        for test, rates in pd.concat(runs).groupby("test", sort=False):
            shares = rates.groupby("model").hit.mean().reindex(["debiased", *args.models])
            table_row(
                case=case,
                runs=args.runs,
                test=test,
                **shares.map("{:.1%}".format, "ignore").fillna(""),
            )
    for name in args.worlds if args.tests is None else ():
        found = simulated(name, args.models, args.runs, args.jobs)
        for model in ("debiased", *args.models):
            table_row(
                world=name,
                rows=WORLDS[name].rows,
                runs=args.runs,
                model=model,
                **summary(found[found.model == model]),
            )


if __name__ == "__main__":
    main()
