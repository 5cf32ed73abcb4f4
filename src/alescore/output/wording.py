"""Numbers, lists and names as text, the same in every output."""

import math
import re
import textwrap
from collections.abc import Iterable

from alescore.base.flags import FLAGS, in_order
from alescore.base.text import printable
from alescore.results.records import DEBIASED

_LINE = 44  # characters of a name on a chart
_NEGLIGIBLE = 1e-9
# Vega's parser takes a text that is exactly one of these for a name. A space after it is not seen.
_VEGA_KEYWORD = re.compile(
    r"if|constructor|__\w+__|valueOf|to(Locale)?String|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
)
MINUS = "\u2212"
OFF_THE_CURVE = (
    "The effect of being missing, or of a code, is the mean difference from the rows' own values."
)
WIDENED = "Its interval is widened, since its place was chosen from the data."
NOT_CAUSES = "Effects are associations or changes in a model's prediction, not causes."


def decimals_for(size: float, digits: int) -> int:
    """Return the decimals that show so many significant digits of a number."""
    if not abs(size) > _NEGLIGIBLE or math.isinf(size):
        return 0
    return max(digits - 1 - math.floor(math.log10(abs(size))), 0)


def plain_number(value: float) -> str:
    """Return a number with three significant digits, and every digit of its whole part.

    >>> plain_number(690787.2), plain_number(0.012345), plain_number(-1e-14)
    ('690,787', '0.0123', '0')
    """
    return f"{value:z,.{decimals_for(value, 3)}f}" if math.isfinite(value) else ""


def p_text(p: float) -> str:
    """Return a p-value as journals print it."""
    if math.isnan(p):
        return ""
    return "<.001" if p < 0.001 else f"{p:.3f}".removeprefix("0")


def p_clause(p: float) -> str:
    """Return "p = .012", or "p < .001"."""
    return "p < .001" if p < 0.001 else f"p = {p_text(p)}"


def share_text(share: float) -> str:
    """Return a share as a percentage, which is never 0 unless the share is."""
    if math.isnan(share):
        return ""
    return f"{share:.{max(decimals_for(100 * share, 1), 1)}%}"


def model_text(name: str) -> str:
    """Return how a caption or a sentence names a model."""
    if name == DEBIASED:
        return "debiased estimate"
    return name if name.lower().startswith("model") else f"model {name}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def wrapped(name: str, width: int = _LINE) -> list[str]:
    """Return a name as lines for a chart. No word of it is lost."""
    lines = textwrap.wrap(printable(name), width) or [""]
    return [f"{line} " if _VEGA_KEYWORD.fullmatch(line) else line for line in lines]


def flag_meanings(flags: Iterable[str]) -> list[str]:
    """Return each flag's first sentence. The later ones are advice for the analyst."""
    return [f"{flag}: {FLAGS[flag].split('. ')[0].rstrip('.')}." for flag in in_order(flags)]


def among_text(overlap: float) -> str:
    """Return the clause that says among what share of the rows an effect holds, if not among all."""
    return f", in the {overlap:.0%} of rows where both occur" if 0 < overlap < 1 else ""
