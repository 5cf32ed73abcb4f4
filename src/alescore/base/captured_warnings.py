"""Catching each fit's warnings, also when fits share a process on several threads.

`warnings.catch_warnings` swaps global state, so threads that each enter it steal one another's.
"""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any

_own = threading.local()
_lock = threading.Lock()
_open = contextlib.ExitStack()
_listeners: list[None] = []


def _install() -> None:
    _open.enter_context(warnings.catch_warnings())
    warnings.simplefilter("always")
    show = warnings.showwarning

    def route(message: Warning | str, *where: Any, **more: Any) -> None:
        if (heard := getattr(_own, "heard", None)) is None:
            show(message, *where, **more)
        else:
            heard.append(" ".join(str(message).split())[:300])

    warnings.showwarning = route


@contextlib.contextmanager
def routed() -> Iterator[None]:
    """While any thread is inside, a warning goes to the thread that gave it."""
    with _lock:
        if not _listeners:
            _install()
        _listeners.append(None)
    try:
        yield
    finally:
        with _lock:
            _listeners.pop()
            if not _listeners:
                _open.close()


@contextlib.contextmanager
def captured_warnings() -> Iterator[list[str]]:
    """Yield the list that receives this thread's warnings."""
    with routed():
        _own.heard = []
        try:
            yield _own.heard
        finally:
            _own.heard = None
