"""Every flag, in the order shown, with what it tells a reader."""

from collections.abc import Iterable

FLAGS = {
    "constant": "The feature has one value in these rows, so it has no effect to estimate.",
    "absent": "The feature has no value in these rows.",
    "small-cells": "All but one of the feature's values are held by under min_cell rows, so showing "
    "its effect could disclose them.",
    "linked": "Another column is tied to this one, so moving it alone makes rows that cannot exist. "
    "The notes name the columns and the remedy.",
    "nested": "Each of its levels lies within one value of another feature, so it only adjusts that "
    "one's effect, and has no curve of its own.",
    "out-of-bounds": "The curve, or this interval, passes the outcome's whole range. "
    "Look for linked columns, for too few rows, or for a long tail to trim.",
    "small-group": "This group has too few rows for a debiased curve like the others', so it "
    "stays out of changes and trends.",
    "limited-overlap": "In over a tenth of the rows, the other features all but rule out one of the "
    "levels. The effect holds among the rest, whose share is given.",
    "extrapolated": "The other features all but decide the level, so rows that are alike hardly ever "
    "differ in it. The effect rests on the form of the regression.",
    "not-proportional": "The feature's hazard ratio changes over the follow-up, so one ratio is an average, "
    "and the risks are approximate. Try an earlier horizon.",
    "mostly-missing": "Over half of the rows lack this feature, and its curve describes the rest.",
    "interpolated": "An end of the contrast lies inside a wide bin, where the curve is only a chord. "
    "Add it with extra_edges.",
    "no-ratio": "The risk or the mean at one end is not clear of 0, so a ratio cannot be formed. Use the "
    "difference.",
    "models-disagree": "The models' own intervals do not overlap, so their average's interval "
    "overstates what is known.",
    "non-monotone": "The curve both rises and falls, so a sign is a poor summary. Read the curve.",
    "tail": "A very wide end bin carries much of MUA. Look for stray values, or try trim.",
    "thin": "The bin or level at one end of the comparison has under 20 rows, or comes from "
    "few clusters.",
    "unstable-sign": "The folds disagree on the sign of MUA.",
    "missing-fold": "Some fold or replicate lacks this number (a rare value, or a failed fit): no interval.",
    "separation": "A level or a threshold predicts the target perfectly, so a logistic effect is "
    "limited only by its penalty.",
    "narrow-range": "The grid leaves out over 10% of this group's rows.",
    "own-grid": "The groups share too little range or too few levels, so this one has its own "
    "grid, and there is no change or trend.",
    "different-levels": "Over 10% of some group's rows are at levels that another group lacks, so "
    "a study withholds the comparison.",
    "different-features": "The groups' models had different inputs, which can fake a change, so "
    "a study withholds the comparison.",
    "unequal-size": "One group is over twice the size of another, and a flexible model finds "
    "larger effects in more rows.",
    "collinear": "Other features determine this one, so the debiased fit cannot tell its effect "
    "from theirs. Leave one out, or declare the link.",
    "different-population": "The groups' features differ much, which moves an effect even where "
    "the relationship is the same; population='pooled' tells the two apart.",
    "poor-overlap": "This group's rows barely overlap the common ones, so its curve there is an "
    "extrapolation.",
    "different-grid": "The results measure this feature on different grids.",
    "different-class": "The results explain different classes.",
    "different-scale": "The results are on different scales, or follow different conventions.",
    "chance": "The model predicts held-out rows no better than chance, so its effects may be noise.",
    "miscalibrated": "Predicted probabilities are far from observed shares, so effects are on a "
    "distorted scale.",
}

Flags = frozenset[str]


def in_order(flags: Iterable[str]) -> list[str]:
    return sorted(set(flags), key=list(FLAGS).index)


def flag_text(flags: Iterable[str]) -> str:
    return ", ".join(in_order(flags))
