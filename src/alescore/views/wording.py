"""Numbers, lists and names as text, the same in every view."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

_LONGEST_NAME = 40
_START = "its lowest value or reference level"
_MOVES = "It also changes when only the feature's distribution does."
MEANINGS = {
    "mua": f"MUA is the largest difference that a feature makes from {_START}.",
    "slope": "The slope is the rise of a straight line through a feature's curve, from its lowest rank "
    "to its highest. It need not be the difference between the two end values.",
    "aua": f"AUA is how far a feature moves the average row from {_START}. {_MOVES}",
    "uas": f"UAS is the difference from {_START} to one value, by default its mean.",
    "aabsa": "AABSA is how far a curve lies from its own mean, in either direction. Noise alone "
    f"makes it positive. {_MOVES}",
}
OFF_THE_CURVE = (
    'An effect "if missing", or of a code, is the mean difference from the rows\' own values.'
)


def plain_number(value: float, *, signed: bool = False) -> str:
    """Three significant digits, every digit of a whole part, and no exponent where it can be spared.

    >>> plain_number(690787.2), plain_number(0.012345, signed=True), plain_number(-1e-14)
    ('690,787', '+0.0123', '0')
    """
    if not np.isfinite(value) or abs(value) < 1e-12:
        return ("0") if (np.isfinite(value)) else ""
    decimals = max(2 - math.floor(math.log10(abs(value))), 0)
    return f"{value:{'+' * signed},.{decimals}f}"


def p_text(p: float) -> str:
    return "" if np.isnan(p) else "<.001" if p < 0.001 else f"{p:.3f}".removeprefix("0")


def joined(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    items = [*items[:most], *(([f"{len(items) - most} more"]) if (len(items) > most) else [])]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def short_names(labels: Sequence[str]) -> dict[str, str]:
    """Names that fit an axis and still differ: a long one loses the words that most long ones have."""
    long = {
        label: re.findall(r"[^\W_]+|[\W_]+", label)
        for label in labels
        if len(label) > _LONGEST_NAME
    }
    counts = Counter(word for words in long.values() for word in set(words))
    short = {label: label for label in labels}
    for label, words in long.items():
        own = [
            i for i, word in enumerate(words) if word.isalnum() and 2 * counts[word] <= len(long)
        ]
        text = (
            (("…") if (own[0]) else "")
            + "".join(words[own[0] : own[-1] + 1])
            + (("…") if (own[-1] + 1 < len(words)) else "")
            if own
            else label
        )
        half = _LONGEST_NAME // 2
        text = text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[-half:]}"
        short[label] = label[: _LONGEST_NAME - len(text)] + text if text.startswith("…") else text
    taken = Counter(short.values())
    return {
        label: text if taken[text] == 1 else f"{text} ({i})"
        for i, (label, text) in enumerate(short.items(), 1)
    }
