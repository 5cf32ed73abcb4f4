"""Running a study's jobs through joblib, and keeping the finished ones for a resumed run."""

import contextlib
import functools
import itertools
import os
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import msgspec
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from alescore.core.files import PathLike, write_atomically
from alescore.effects.subject import thread_pools
from alescore.results.plain import converted, to_plain
from alescore.studies.fits import Fit, Job, Task, run
from alescore.studies.listening import routed
from alescore.views import progress as progress_view

Fits = dict[Job, Fit | Exception]
WORTH_WORKERS = 5.0  # seconds of work; workers take about half as long to start
_SMALL_TABLE = 100_000  # cells
_LAYOUT = "2"  # of a fit's file; it starts the folder's name


@dataclass(frozen=True)
class Checkpoint:
    """A folder of finished fits. It is named after the data and settings, so it fits no other run."""

    folder: Path | None

    @classmethod
    def under(cls, root: PathLike, fingerprint: str) -> "Checkpoint":
        return cls(Path(root) / f"{_LAYOUT}-{fingerprint}")

    @property
    def notes(self) -> list[str]:
        """Release 0.1 named its folders by 20 hexadecimal digits alone."""
        older = self.folder is not None and any(
            self.folder.parent.glob("[0-9a-f]" * 20 + "/*.json")
        )
        return (
            (["The checkpoint holds fits of an earlier release, which are fitted again."])
            if (older)
            else []
        )

    def _path(self, job: Job) -> Path | None:
        return (
            self.folder and self.folder / f"{job.task}-{job.learner}-{job.plan}-{job.number}.json"
        )

    def load(self, job: Job) -> Fit | None:
        if path := self._path(job):
            with contextlib.suppress(OSError, ValueError, msgspec.MsgspecError):
                return converted(Fit, msgspec.json.decode(path.read_bytes()))
        return None

    def save(self, job: Job, fit: Fit) -> None:
        if path := self._path(job):
            write_atomically(path, msgspec.json.encode(to_plain(fit)))


def _same(task: Task) -> Task:
    return task


class _Sent(Protocol):
    def result(self) -> Task: ...


def _shared(tasks: Sequence[Task]) -> Sequence[Task | _Sent]:
    """On a Dask cluster, send each group once.

    As a task's result, not scattered data: the scheduler can then replace a copy that dies with
    its worker.
    """
    client = getattr(get_active_backend()[0], "client", None)
    if client is None:
        return tasks
    return [client.submit(functools.partial(_same, task), pure=False) for task in tasks]


@functools.cache
def _end_with(parent: int) -> None:
    """A worker process would otherwise go on fitting, or wait for ever, after its parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()


def _run_shared(task: Task | _Sent, job: Job, parent: int) -> tuple[Job, Fit | Exception]:
    """With one worker thread left, joblib runs jobs itself, and nobody has fetched the task."""
    _end_with(parent)
    return run(task if isinstance(task, Task) else task.result(), job)


class Scheduler:
    def __init__(
        self, tasks: Sequence[Task], checkpoint: Checkpoint, n_jobs: int | None, progress: bool
    ) -> None:
        self._tasks = _shared(tasks)
        self._checkpoint = checkpoint
        self._n_jobs = n_jobs
        self._progress = progress

    def _quick_ones(self, pending: list[Job]) -> Iterator[tuple[Job, Fit | Exception]]:
        """Take jobs off the list and run them here, for as long as starting workers would not pay."""
        task = self._tasks[0]
        backend = type(get_active_backend()[0]).__name__
        if (
            not isinstance(task, Task)
            or backend != "LokyBackend"
            or task.table.n_rows * len(task.table.names) > _SMALL_TABLE
        ):
            return
        left = 0.0
        for learner in range(len(task.learners)):
            own = [job for job in pending if job.learner == learner]
            times = []
            for job in own[:2]:  # the first also loads the libraries
                start = time.perf_counter()
                yield _run_shared(self._tasks[job.task], job, -1)
                times.append(time.perf_counter() - start)
                pending.remove(job)
            left += min(times, default=0) * len(own[2:])
        while pending and left < WORTH_WORKERS:
            yield _run_shared(self._tasks[pending[0].task], pending.pop(0), -1)

    def _in_workers(self, pending: list[Job]) -> Iterator[tuple[Job, Fit | Exception]]:
        if pending:
            # One job at a time, so that each is kept as soon as it is done.
            workers = Parallel(self._n_jobs, return_as="generator_unordered", batch_size=1)
            yield from workers(
                delayed(_run_shared)(self._tasks[job.task], job, os.getpid()) for job in pending
            )

    def run(self, jobs: Sequence[Job]) -> Fits:
        done: Fits = {job: kept for job in jobs if (kept := self._checkpoint.load(job))}
        pending = [job for job in jobs if job not in done]
        # Held from here too, so that threads cannot restore one another's settings out of turn.
        with (
            routed(),
            thread_pools().limit(limits=1),
            progress_view.bar(self._progress, len(done), len(jobs)) as advance,
        ):
            for job, fit in itertools.chain(self._quick_ones(pending), self._in_workers(pending)):
                done[job] = fit
                if isinstance(fit, Fit):
                    self._checkpoint.save(job, fit)
                advance()
        return {job: done[job] for job in jobs}
