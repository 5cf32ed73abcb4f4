"""Which features move the outcome, in which direction, by how much, and has that changed?

Only the names in `__all__` are public. They load on first use, so the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from alescore.base.errors import AlescoreError, AlescoreWarning
from alescore.base.version import __version__

if TYPE_CHECKING:
    from alescore.api.contrast import Contrast
    from alescore.api.explaining import explain, interaction, marginal_effects, regions
    from alescore.api.result import Result
    from alescore.api.results import (
        Comparison,
        Explanation,
        Interaction,
        Regions,
        Study,
        compare,
        load,
    )
    from alescore.api.studying import study
    from alescore.api.tables import audit, prepare, read_table
    from alescore.base.grid import Axis, Grid
    from alescore.data.checks.audit import Audit

__all__ = [
    "AlescoreError",
    "AlescoreWarning",
    "Audit",
    "Axis",
    "Comparison",
    "Contrast",
    "Explanation",
    "Grid",
    "Interaction",
    "Regions",
    "Result",
    "Study",
    "__version__",
    "audit",
    "compare",
    "explain",
    "interaction",
    "load",
    "marginal_effects",
    "prepare",
    "read_table",
    "regions",
    "study",
]

_MODULES = {
    "api.contrast": "Contrast",
    "api.explaining": "explain interaction marginal_effects regions",
    "api.result": "Result",
    "api.results": "Comparison Explanation Interaction Regions Study compare load",
    "api.studying": "study",
    "api.tables": "audit prepare read_table",
    "base.grid": "Axis Grid",
    "data.checks.audit": "Audit",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'alescore' has no attribute {name!r}")
    return getattr(importlib.import_module(f"alescore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
