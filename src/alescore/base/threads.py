"""Doing parts of one piece of work on threads, so that the number of threads changes no result."""

import functools
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar, cast

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Part = TypeVar("Part")


def _thread_pools() -> ThreadpoolController:
    """Return BLAS and OpenMP. Finding them is slow, so it is done again only when modules are added."""
    return _found_pools(len(sys.modules))


@functools.lru_cache(1)
def _found_pools(n_modules: int) -> ThreadpoolController:
    return ThreadpoolController()


def in_threads(work: Callable[[Part], T], parts: Sequence[Part], n_jobs: int | None) -> Iterator[T]:
    """Yield each part's result in order. Only a few are held at once, however many parts there are."""
    workers = 1 if n_jobs == 1 else min(effective_n_jobs(n_jobs), len(parts))
    if workers < 2:
        yield from map(work, parts)
        return
    libraries = _thread_pools()

    def on_one_thread(part: Part) -> T:
        with libraries.limit(limits=1, user_api="openmp"):  # OpenMP's limit is per thread
            return work(part)

    with libraries.limit(limits=1, user_api="blas"), ThreadPoolExecutor(workers) as threads:
        running: deque[Future[T]] = deque()
        for part in parts:
            running.append(threads.submit(on_one_thread, part))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def one_native_thread() -> AbstractContextManager[object]:
    """Hold BLAS and OpenMP to one thread.

    After even a small task their threads spin for a while, and so take cores from the work that follows.
    """
    return cast(AbstractContextManager[object], _thread_pools().limit(limits=1))
