"""Choosing the classes to explain, by label and never by position."""

import numpy as np

from alescore.core.errors import AlescoreError, listing
from alescore.core.text import as_number, find


def chosen_classes(classes: tuple[str, ...], label: object) -> tuple[tuple[int, ...], ...]:
    """For each outcome, its classes' positions. By default, the second of two in sorted order."""
    if len(classes) < 2:
        raise AlescoreError(f"There is only one class, {listing(classes)}; two are needed.")
    if label is not None:
        return ((find(label, classes, "class"),),)
    if len(classes) > 2:
        raise AlescoreError(
            f"There are {len(classes)} classes: {listing(classes)}. "
            "Name the one to explain with `pos_label` (--positive)."
        )
    first, second = map(as_number, classes)
    return ((int(classes[0] < classes[1] if np.isnan(first + second) else first < second),),)
