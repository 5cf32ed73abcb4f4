"""Calls on the samples of format 3. Release 0.3.0 wrote their numbers to released-numbers-v3.csv."""

from pathlib import Path

import pandas as pd

import alescore

SAVED = Path(__file__).parent.parent / "saved"
NUMBERS = ["estimate", "std_error", "conf_low", "conf_high", "p_flat", "p_nonlinear"]


def numbers_of_format_3():
    study, focus, checks = (
        alescore.load(SAVED / f"{name}-v3.json") for name in ("study", "focus", "checks")
    )
    frames = {
        "importance": study.importance(),
        "estimates": study.estimates().query("model == 'debiased'"),
        "between edges": study.contrast("age", 31.5, 62).estimates(),
        "focus": focus.importance(),
        "risks": focus.predictions("age", [33.3, 60]).drop(columns=["conf_low", "conf_high"]),
        "difference": focus.contrast("age", 40, 61.5).estimates(),
        "ratio": focus.contrast("age", 40, 60, measure="ratio").estimates(),
        "subgroups": focus.contrast("age", 40, 60).subgroups(),
        "gap": checks.gap(2009, 2010),
    }
    stacked = pd.concat(frames, names=["call", None]).reindex(columns=NUMBERS)
    return stacked.reset_index(level="call").reset_index(drop=True)
