"""How the walks are compiled.

Numba's cache misses edits in other files, so a compiled function calls only those of its own file.
"""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core.event import Event, Listener, register


class _Announcer(Listener):  # type: ignore[misc]
    said = False

    def on_start(self, event: Event) -> None:
        if not self.said and event.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            print(
                "Note: compiling the tree engine, which takes a few seconds, once.", file=sys.stderr
            )

    def on_end(self, event: Event) -> None:
        pass


register("numba:compile", _Announcer())


def compiled(function: Callable[..., object]) -> Any:
    options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder is writable
        return numba.njit(function, **options)
