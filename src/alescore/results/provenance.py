"""What a result records about how it was made, and how its features are named."""

import json
import platform
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from alescore.base.errors import AlescoreError, unknown
from alescore.base.options import Options
from alescore.base.version import __version__
from alescore.results.records import Naming

_LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "sklearn",
    "xgboost",
    "lightgbm",
    "catboost",
    "statsmodels",
    "shap",
)


def versions() -> tuple[tuple[str, str], ...]:
    loaded = [(name, sys.modules[name].__version__) for name in _LIBRARIES if sys.modules.get(name)]
    return ("alescore", __version__), ("python", platform.python_version()), *loaded


def plain_settings(settings: Mapping[str, object]) -> dict[str, Any]:
    """Return the settings as JSON holds them, so that a loaded result has the same ones."""
    return dict(json.loads(json.dumps(settings, default=str), parse_constant=str))


def naming_of(options: Options, columns: Sequence[str], usual: Mapping[str, str]) -> Naming:
    """Return the labels and families of a result.

    `usual` are a file's own labels, which serve where they tell the columns apart.
    """
    shown = options.labels
    family_of: dict[str, str] = {}
    for family, members in options.families.items():
        for name in members:
            if family_of.setdefault(name, family) != family:
                raise AlescoreError(f"{name!r} is in two `families`. Put it in one.")
    for name in (*shown, *family_of):
        if name not in columns:
            raise unknown("column, for `labels` or `families`, named", name, columns)
    displayed = [shown.get(name, name) for name in columns]
    if repeated := [label for label in shown.values() if displayed.count(label) > 1]:
        raise AlescoreError(f"Two features would be labelled {repeated[0]!r}. Change one label.")
    taken = Counter([*displayed, *usual.values()])
    shown = {n: text for n, text in usual.items() if n in columns and taken[text] == 1} | dict(
        shown
    )
    return Naming(tuple(shown.items()), tuple(family_of.items()))
