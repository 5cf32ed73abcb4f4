"""Withholding the curves that are known to mean nothing."""

from dataclasses import replace

import numpy as np

from alescore.ale.curves import Curves
from alescore.inference.curve import CurveEstimate
from alescore.results.estimands.summary import Summary
from alescore.results.records import Cell, Effect


def _is_impossible(summary: Summary, outcome_range: float) -> bool:
    """Tell whether MUA clearly passes the outcome's whole range, or its error is half that range."""
    if summary.place is None:
        return False
    mua = summary.estimates["mua"]
    error = np.nan_to_num(mua.std_error)
    return bool(abs(mua.value) - 2 * error > 1.25 * outcome_range or error > outcome_range / 2)


def _withheld(effect: Effect) -> Effect:
    absent = CurveEstimate.exact(Curves.absent(effect.axis.size, len(effect.coverage.apart)))
    coverage = effect.coverage.flagged("out-of-bounds")
    return Effect(effect.axis, absent, coverage, own=absent if effect.own else None)


def without_impossible_effects(cell: Cell, outcome_range: float) -> Cell:
    """Return the cell without the curves that a regression has sent out of bounds.

    That happens where other features all but determine one. Other models' predictions stay within
    the outcome's range, so their curves are what those models really do.
    """
    if (
        cell.outcome.is_log_odds
        or not (cell.role == "debiased" or cell.linear)
        or not outcome_range
    ):
        return cell
    effects = (
        _withheld(effect) if _is_impossible(Summary(cell, effect), outcome_range) else effect
        for effect in cell.effects
    )
    return replace(cell, effects=tuple(effects))
