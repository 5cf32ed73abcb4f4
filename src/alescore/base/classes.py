"""Choosing the classes to explain, by label and never by position."""

import numpy as np

from alescore.base.checking import several
from alescore.base.errors import AlescoreError, listing
from alescore.base.text import as_number, find, fold


def chosen_classes(
    classes: tuple[str, ...], label: object, *, ordered: bool = False
) -> tuple[tuple[int, ...], ...]:
    """Return, for each outcome, the positions of its classes.

    The default is the second of two: as they come if they are `ordered`, and else in sorted order.
    """
    if len(classes) < 2:
        raise AlescoreError(f"There is only one class, {listing(classes)}; two are needed.")
    if isinstance(label, str) and label == "all" and "all" not in classes:
        return tuple((k,) for k in range(len(classes)))
    if label is not None:
        chosen = tuple(dict.fromkeys(find(one, classes, "class") for one in several(label)))
        if len(chosen) == len(classes):
            raise AlescoreError(
                "`pos_label` lists every class, whose probabilities sum to 1. For each class in "
                "turn, pass 'all'."
            )
        return (chosen,)
    if len(classes) > 2:
        raise AlescoreError(
            f"There are {len(classes)} classes: {listing(classes)}. "
            "Name the one to explain with `pos_label` (--positive), list several, or pass 'all'."
        )
    first, second = map(as_number, classes)
    if np.isnan(first + second):
        ascending = ordered or fold(classes[0]) <= fold(classes[1])
    else:
        ascending = first < second
    return ((int(ascending),),)
