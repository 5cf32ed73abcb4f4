"""Reading the saved formats before the current one. Each step gives the plain values of the next."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from alescore.ale.curves import Curves, mean_present
from alescore.ale.scores import Scores
from alescore.base.arrays import Floats
from alescore.base.outcome import Outcome
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.results.facts import Facts
from alescore.results.format_3 import from_version_3
from alescore.results.plain import to_plain, unpacked
from alescore.results.records import AVERAGE, Measure

Plain = dict[str, Any]


def _array(values: object) -> Floats:
    return np.array(values, dtype=float)


def _number(value: float | None) -> float:
    return math.nan if value is None else value


def _group(old: Plain | None) -> Plain | None:
    if old is None:
        return None
    number = old["position"] if old["kind"] == "number" else None
    number = int(number) if number is not None and number.is_integer() else number
    return {"parts": [old | {"number": number, "frequency": None}]}


def _outcome(old: Plain, settings: Plain) -> Outcome:
    event = old["event"]
    target = settings.get("target")
    if target is not None and settings["top_fraction"]:
        return Outcome(old["scale"], target, top_fraction=settings["top_fraction"])
    prefix = "class " if target is None else f"{target} = "
    if event is None or not event.startswith(prefix):
        return Outcome(old["scale"], event)
    return Outcome(old["scale"], target, (event.removeprefix(prefix),))


def _effect(old: Plain, scheme: Scheme) -> Plain:
    """Return an effect of format 1 as format 2 holds it."""
    parts: Plain = {name: _array(values) for name, values in old["curves"].items()}
    unknown = parts["effect"] * np.nan
    none = unknown[:, :0]
    fits = Curves(
        **parts,
        level=unknown[:, :1],
        base=unknown,
        top=unknown,
        apart=none,
        bend=none,
        margins=none,
    )
    return {
        "axis": old["axis"],
        "own": None,
        "paired": None,
        "curve": to_plain(
            CurveEstimate.of_fits(fits, scheme) if len(scheme) else CurveEstimate.exact(fits)
        ),
        "coverage": old["coverage"]
        | {"support": _array(old["coverage"]["support"]), "apart": [], "few_clusters": []},
        "dependence": None if old["dependence"] is None else _array(old["dependence"]),
    }


def _measure(old: Plain, scheme: Scheme) -> Measure:
    values = _array(old["values"])
    unit, found, against = old["unit"].partition(" against ")
    step = old["note"].removeprefix("finite step of ")
    stepped = step != old["note"]
    return Measure(
        name=old["name"],
        feature=old["feature"],
        value=float(mean_present(values)),
        unit=unit,
        against=against if found else None,
        level=old["level"],
        note="" if stepped else old["note"],
        step=float(step) if stepped else None,
        replicates=values[: len(scheme)],
    )


def _with_arrays(old: Plain) -> Plain:
    return {k: _array(v) if isinstance(v, list) else _number(v) for k, v in old.items()}


def _cell(old: Plain, settings: Plain) -> Plain:
    """Return a cell of format 1 as format 2 holds it."""
    while "results" in settings:  # a comparison, perhaps of comparisons
        results = settings["results"]
        within = (
            name for name in results if old["model"].endswith(name) or f"{name}: " in old["model"]
        )
        settings = results[old["source"] if old["source"] in results else next(within)]
    folds = len(old["effects"][0]["curves"]["effect"])
    scheme = Scheme.of_folds(folds, folds) if folds > 1 else Scheme.none()
    averaged = old["engine"] == "none" and old["model"].endswith(AVERAGE)
    return old | {
        "role": "average" if averaged else "learner" if folds > 1 else "fixed",
        "outcome": to_plain(_outcome(old["outcome"], settings)),
        "group": _group(old["group"]),
        "effects": [_effect(effect, scheme) for effect in old["effects"]],
        "scores": old["scores"] and Scores(**_with_arrays(old["scores"])),
        "scheme": scheme,
        "cutoff": None,
        "share": None,
        "measures": [_measure(measure, scheme) for measure in old["measures"]],
        "surfaces": [_with_arrays(surface) for surface in old["surfaces"]],
        "variants": [_with_arrays(variant) for variant in old["variants"]],
    }


def _audit(old: Plain) -> Plain:
    profiles = [{name: _number(value) for name, value in p.items()} for p in old["_profiles"]]
    return {"profiles": profiles, "findings": old["_findings"], "left_out": old["left_out"]}


def _from_version_1(old: Plain) -> Plain:
    """Format 1 held each fold's curve, and its keys were text."""
    return old | {
        "settings": json.dumps(old["settings"]),
        "cells": [_cell(cell, old["settings"]) for cell in old["cells"]],
        "by": [] if old["by"] is None else [old["by"]],
        "problems": [problem | {"group": _group(problem["group"])} for problem in old["problems"]],
        "audit": old["audit"] and _audit(old["audit"]),
    }


def _named_metrics(packed: object) -> list[tuple[str, float]]:
    values = unpacked(np.ndarray, packed).tolist()
    return list(zip(("aua", "uas", "mua", "aabsa"), values, strict=True))


def _curve_of_version_2(old: Plain | None) -> Plain | None:
    if old is None:
        return None
    curve = dict(old)
    for part in ("point", "replicates"):
        n_curves = old[part]["effect"]["shape"][0]
        unknown_level = np.full((n_curves, 1), np.nan)
        curve[part] = old[part] | {
            "level": unknown_level,
            "spline": np.empty((n_curves, 0)),
            "knots": [],
        }
    return curve


def _effect_of_version_2(old: Plain) -> Plain:
    coverage = old["coverage"]
    n_rows = (
        unpacked(np.ndarray, coverage["support"]).sum()
        + coverage["n_missing"]
        + coverage["n_outside"]
    )
    apart = [one | {"share": float(one["n_rows"] / max(n_rows, 1))} for one in coverage["apart"]]
    return (
        old
        | {part: _curve_of_version_2(old[part]) for part in ("curve", "own", "paired")}
        | {"coverage": coverage | {"apart": apart, "minor": [], "events": []}}
        | dict.fromkeys(["unsmoothed", "composition", "monotonicity", "family_weights"])
    )


def _cell_of_version_2(old: Plain) -> Plain:
    return (
        old
        | {
            "outcome": old["outcome"] | {"counts": False},
            "effects": [_effect_of_version_2(effect) for effect in old["effects"]],
            "variants": [
                one | {"metrics": _named_metrics(one["metrics"])} for one in old["variants"]
            ],
            "tested": True,
            "simultaneous": False,
            "subgroup": [],
        }
        | dict.fromkeys(["adjustment", "n_events", "r_squared", "mean_prediction", "weight"])
    )


def _from_version_2(old: Plain) -> Plain:
    """Format 2 had no levels or splines, and pointwise intervals and p-values for every model."""
    if audit := old["audit"]:
        # It acted on nothing, but for the columns that it left out.
        findings = [
            f | {"overruled": f["column"] not in audit["left_out"]} for f in audit["findings"]
        ]
        audit = audit | {"findings": findings}
    return old | {
        "cells": list(map(_cell_of_version_2, old["cells"])),
        "audit": audit,
        "subgroups": [],
    }


def _earlier_method(cell: Plain, facts: Facts) -> str:
    """Return the sentences on one model. Earlier releases did not save them."""
    if cell["role"] == "debiased" and facts.penalised:
        kind = (
            "Cox regression"
            if facts.follow_up
            else "regression with doubly robust steps between levels"
        )
        return (
            f"We report the debiased estimate, which is the curve of one penalised {kind}. Its "
            f"{facts.level} intervals come from the rows' influences."
        )
    if cell["role"] == "debiased":
        smoothing = " Each numeric curve was then smoothed, and its intervals allow for that."
        return (
            "We report the debiased estimate, which is the curve of one weighted least-squares fit of the "
            "outcome on natural cubic splines, indicators of levels and missing values, products of pairs, "
            "and what each learner predicted for held-out rows beyond its own main effects. Its variance "
            "comes from each row's influence." + smoothing * facts.smooth
        )
    if cell["role"] == "average":
        return "The model called average is the mean of the learners' curves."
    if cell["role"] == "fixed":
        covered = " and the covariance of the coefficients" * cell.get("simultaneous", False)
        intervals = f"The {facts.level} intervals cover only the sampling of these rows{covered}."
        return intervals if facts.conf_level else ""
    if facts.has_survey_design or facts.follow_up:
        return ""
    if cell["model"] in facts.unpenalised:
        variance = "CR3" if facts.cluster else "HC3"
        return f"We fitted {{models}} on all the rows, with a sandwich ({variance}) variance."
    return (
        f"We fitted {{models}} on the training sets of {facts.split_text}, and took {facts.level} "
        f"intervals from the jackknife over the folds, with {facts.degrees_text}."
    )


def _from_version_4(old: Plain) -> Plain:
    """Return the result with typed facts, which were once text among the settings."""
    settings = json.loads(old["settings"], parse_constant=str)
    facts = Facts.of(settings | {"results": list(settings.get("results", ()))})
    methods = {cell["model"]: _earlier_method(cell, facts) for cell in old["cells"]}
    if n_rows := settings.get("learners_rows"):
        for name in methods.keys() & facts.models.keys():
            methods[name] += f" Its training sets were sampled down to {n_rows:,} rows."
    return old | {"settings": settings, "facts": replace(facts, methods=methods)}


def migrated(saved: Plain, version: int) -> Plain:
    """Return a saved result of any version in the current format."""
    for step in [_from_version_1, _from_version_2, from_version_3, _from_version_4][version - 1 :]:
        saved = step(saved)
    return saved
