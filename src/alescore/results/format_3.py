"""Reading format 3, so that its results show the numbers that release 0.3 showed.

That release kept a spline between the edges, took a risk to be the curve moved to the mean outcome, and
tested curves otherwise. Each of those is worked out here once, and put where format 4 keeps it.
"""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from alescore.ale.curves import Curves
from alescore.ale.nodes import Nodes
from alescore.base.arrays import Floats
from alescore.base.grid import Axis
from alescore.inference.curve import CurveEstimate
from alescore.inference.estimate import Scheme
from alescore.inference.testing import p_nonlinear, rank_contrasts
from alescore.results.plain import converted, unpacked
from alescore.results.records import Composition, pooled_curve

Plain = dict[str, Any]


def _array(packed: object) -> Floats:
    return np.array(unpacked(np.ndarray, packed), dtype=float)


def _spline_at(knots: Floats, heights: Floats, values: Floats) -> Floats:
    """Return natural splines with these heights above the first knot, as curves x values."""
    basis = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    inside = values.clip(knots[0], knots[-1])
    return np.asarray(heights @ (basis(inside) + (values - inside)[:, None] * basis(inside, 1)).T)


def _curves(old: Plain, axis: Axis, *, in_focus: bool) -> Curves:
    arrays: Plain = {
        n: _array(old[n]) for n in ("effect", "mass", "centring", "level", "spread", "apart")
    }
    effect = arrays["effect"]
    curves = Curves(**arrays, base=effect, top=effect, bend=effect[:, :0], margins=effect[:, :0])
    risks = effect + curves.baseline[:, None]
    starts = np.full(axis.size, axis.reference)
    if axis.chained and len(effect):
        present = np.flatnonzero(np.isfinite(effect).any(axis=0))
        starts[present[1:]] = present[:-1]
    curves = replace(curves, base=risks[:, starts], top=risks)

    edges = np.array(axis.edges)
    knots = np.array(old["knots"])
    if len(knots):
        # Four points fix each cubic piece of the spline.
        joints = np.setdiff1d(knots[(edges[0] < knots) & (knots < edges[-1])], edges)
        pieces = pairwise(np.union1d(edges, joints))
        nodes = np.union1d(joints, [np.linspace(low, high, 4)[1:-1] for low, high in pieces])
        chords = np.array([np.interp(nodes, edges, unit) for unit in np.eye(len(edges))])
        heights = _array(old["spline"])
        bend = _spline_at(knots, heights, nodes) - _spline_at(knots, heights, edges) @ chords
        curves = replace(
            curves, bend=bend, nodes=Nodes(tuple(nodes.tolist()), tuple(joints.tolist()))
        )
        risks = np.hstack([risks, risks @ chords + bend])
    return replace(curves, margins=risks) if in_focus else curves


def _curve(old: Plain | None, axis: Axis, *, in_focus: bool = False) -> CurveEstimate | None:
    if old is None:
        return None
    point, replicates = (
        _curves(old[part], axis, in_focus=in_focus) for part in ("point", "replicates")
    )
    return CurveEstimate(point, replicates, converted(Scheme, old["scheme"]))


def _p_flat(axis: Axis, curve: CurveEstimate) -> float:
    """Return Bonferroni's p-value of the linear and quadratic contrasts, or of each centred level."""
    usable = curve.complete & (curve.mass > 0)
    if usable.sum() < 2 or not len(curve.scheme):
        return np.nan
    if axis.kind == "nominal":
        contrasts = curve.tested(lambda curves: curves.centred[:, usable])
    else:
        weights = rank_contrasts(curve.mass[usable], 2)
        contrasts = curve.tested(lambda curves: curves.effect[:, usable] @ weights)
    return min(1.0, float(contrasts.p_value.min()) * len(contrasts.value))


def _minor_levels(old: Plain, cell: Plain, axis: Axis, curve: CurveEstimate) -> list[int]:
    """Return the levels at which MUA was not read, which included those whose interval passed 100 points."""
    minor = list(old["coverage"]["minor"])
    if not (
        axis.kind == "nominal"
        and cell["simultaneous"]
        and cell["outcome"]["scale"] == "probability"
    ):
        return minor
    points = curve.of(lambda curves: curves.effect)
    candidates = np.isfinite(points.value) & ~np.isin(np.arange(axis.size), minor)
    impossible = candidates & (np.abs(points.value) + points.margin(cell["conf_level"]) > 1)
    return (
        minor + np.flatnonzero(impossible).tolist()
        if (candidates & ~impossible).sum() > 1
        else minor
    )


def _effect(old: Plain, cell: Plain, focus: list[str]) -> Plain:
    axis = converted(Axis, old["axis"])
    curve = _curve(old["curve"], axis, in_focus=axis.feature in focus)
    assert curve is not None
    tested = _curve(old["unsmoothed"], axis) or curve
    bends = p_nonlinear(axis, tested) if len(old["curve"]["point"]["knots"]) > 2 else np.nan
    return old | {
        "curve": curve,
        "own": _curve(old["own"], axis, in_focus=curve.point.has_margins),
        "paired": _curve(old["paired"], axis, in_focus=curve.point.has_margins),
        "coverage": old["coverage"] | {"minor": _minor_levels(old, cell, axis, curve)},
        "saved_tests": (_p_flat(axis, tested), bends),
        "monotonicity": old["monotonicity"]
        and old["monotonicity"] | {"largest_against": np.nan, "tolerance": 0.0},
    }


def _compositions(effects: list[Plain], weights: Floats) -> list[Composition]:
    """Return one feature's composition in each segment, from the segments' own curves."""
    name = effects[0]["axis"]["feature"]
    chained = effects[0]["axis"]["chained"]
    missing = [effect["coverage"]["apart"][0]["share"] for effect in effects]
    if any(e["axis"] != effects[0]["axis"] or not e["composition"] for e in effects):
        none = np.zeros(1)
        return [Composition(name, chained, none, none, none, np.nan, share) for share in missing]

    points = [effect["curve"].point for effect in effects]
    curves = np.vstack([point.effect for point in points])
    present = np.isfinite(curves).any(axis=0)
    steps = np.zeros_like(curves)
    steps[:, present] = curves[:, present]
    if chained:
        steps[:, present] = np.diff(curves[:, present], axis=1, prepend=curves[:, present][:, :1])
    behind = np.array([_array(effect["composition"]["steps"]) for effect in effects])
    if effects[0]["axis"]["kind"] == "numeric":  # after an empty bin, a step was interpolated
        behind[:, 2:] *= behind[:, 1:-1] > 0
    behind = np.where(np.isnan(steps), 0, behind + 1e-200)
    masses = np.nan_to_num(np.vstack([point.mass for point in points]))
    drafts = [
        Composition(name, chained, weight, step, mass, 0.0, share)
        for weight, step, mass, share in zip(
            behind, np.nan_to_num(steps), masses, missing, strict=True
        )
    ]

    # A code's effect was measured from the rows that have a value.
    codes = (
        np.vstack([point.apart for point in points])
        + (masses @ pooled_curve(drafts, weights))[:, None]
    )
    known = np.isfinite(codes) * weights[:, None]
    at_codes = np.nansum(codes * known, axis=0) / known.sum(axis=0).clip(min=1e-300)
    compositions = []
    for effect, draft in zip(effects, drafts, strict=True):
        old = effect["composition"]
        coded = np.array([one["share"] for one in effect["coverage"]["apart"]]) * known.any(axis=0)
        shares = draft.shares * (1 - old["below"] - old["above"] - coded.sum())
        shares[0] += old["below"]
        shares[-1] += old["above"]
        compositions.append(
            replace(draft, shares=shares, beyond=old["beyond"] + float(coded @ at_codes))
        )
    return compositions


def _cells(cells: list[Plain], focus: list[str]) -> list[Plain]:
    cells = [
        cell | {"effects": [_effect(e, cell, focus) for e in cell["effects"]]} for cell in cells
    ]
    by_model: dict[str, list[Plain]] = {}
    for cell in cells:
        if any(effect["composition"] for effect in cell["effects"]):
            by_model.setdefault(json.dumps([cell["model"], cell["outcome"]]), []).append(cell)
    for segments in by_model.values():
        weights = np.array([cell["weight"] or 1.0 for cell in segments])
        by_feature = zip(*(cell["effects"] for cell in segments), strict=True)
        compositions = [_compositions(list(effects), weights) for effects in by_feature]
        for cell, own in zip(segments, zip(*compositions, strict=True), strict=True):
            cell["composition"] = own
    return cells


def from_version_3(old: Plain) -> Plain:
    """Return a result of format 3 as format 4 holds it."""
    focus = json.loads(old["settings"]).get("focus") or []
    return old | {
        "cells": _cells(old["cells"], focus),
        "subgroups": _cells(old["subgroups"], focus),
    }
