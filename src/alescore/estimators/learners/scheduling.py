"""Running a study's jobs through joblib, and keeping the finished fits so that a study can resume."""

import contextlib
import functools
import hashlib
import multiprocessing
import os
import pickle
import site
import sys
import threading
import time
import types
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cloudpickle
import msgspec
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from alescore.base.captured_warnings import routed
from alescore.base.files import write_atomically
from alescore.base.progress import Progress
from alescore.base.threads import one_native_thread
from alescore.estimators.learners.fits import Fit, Job, Task, run
from alescore.results.plain import converted, to_plain

Fits = dict[Job, Fit | Exception]
_JOBS_WORTH_PROCESSES = 100  # processes take seconds to start, and threads share the interpreter


def _own_modules() -> list[types.ModuleType]:
    """Return the user's own modules. Unlike a library, they have no version that says what their code is."""
    installed = (
        sys.prefix,
        sys.base_prefix,
        site.getusersitepackages(),
        str(Path(__file__).parents[2]),
    )
    return [
        module
        for name, module in sys.modules.copy().items()
        if isinstance(module, types.ModuleType)
        and name == module.__name__
        and not str(vars(module).get("__file__") or sys.prefix).startswith(installed)
    ]


def fingerprint(*parts: object) -> str | None:
    """Return a digest of a study's settings, data and models, or None if they cannot be pickled.

    The user's functions are pickled with their code and with every global value that they read.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _own_modules() if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return hashlib.sha256(cloudpickle.dumps(parts)).hexdigest()[:20]
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
        return None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@dataclass(frozen=True)
class Checkpoint:
    """The fits of one analysis. The folder is named after its fingerprint, so it fits no other."""

    folder: Path

    def _path(self, job: Job) -> Path:
        return self.folder / f"{job.task}-{job.learner}-{job.plan}-{job.number}.json"

    def load(self, job: Job) -> Fit | None:
        """Return the job's fit, or None if it is not there whole."""
        try:
            return converted(Fit, msgspec.json.decode(self._path(job).read_bytes()))
        except (OSError, ValueError, msgspec.MsgspecError):
            return None

    def save(self, job: Job, fit: Fit) -> None:
        write_atomically(self._path(job), msgspec.json.encode(to_plain(fit)))


def _same(task: Task) -> Task:
    return task


class _Sent(Protocol):
    def result(self) -> Task: ...


def _shared(tasks: Sequence[Task]) -> Sequence[Task | _Sent]:
    """Return the tasks, or on a Dask cluster handles to them, so that each group is sent once.

    As a task's result, not scattered data: the scheduler can then replace a copy that dies with
    its worker.
    """
    client = getattr(get_active_backend()[0], "client", None)
    if client is None:
        return tasks
    return [client.submit(functools.partial(_same, task), pure=False) for task in tasks]


def _end_with(parent: int) -> None:
    """Make a worker process that is starting end when its parent ends, or has ended already.

    It would otherwise go on fitting, or wait for ever, after its parent is killed.
    """

    def watch() -> None:
        with contextlib.suppress(OSError):
            while True:
                os.kill(parent, 0)  # signal 0 only asks whether the process exists
                time.sleep(0.5)
        os._exit(1)

    # A cluster's worker is not ours to end, and Windows has no signal 0.
    started_by = multiprocessing.parent_process()
    if started_by and started_by.pid == parent and os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _run_shared(task: Task | _Sent, job: Job) -> tuple[Job, Fit | Exception]:
    """Run a job whose task may be a handle.

    With one worker thread left, joblib runs jobs itself, and nobody has fetched the task.
    """
    return run(task if isinstance(task, Task) else task.result(), job)


@dataclass(frozen=True)
class Execution:
    """How the work is done. None of it changes a number."""

    n_jobs: int | None = None
    checkpoint: Path | None = None
    progress: Progress | None = None


class Scheduler:
    """It runs the jobs of some tasks, and keeps each fit as soon as it is done."""

    def __init__(self, tasks: Sequence[Task], execution: Execution) -> None:
        self._tasks = _shared(tasks)
        self._execution = execution
        self._checkpoint = execution.checkpoint and Checkpoint(execution.checkpoint)

    def _in_workers(self, jobs: Sequence[Job]) -> Iterable[tuple[Job, Fit | Exception]]:
        streams = get_active_backend()[0].supports_return_generator
        workers = Parallel(
            self._execution.n_jobs,
            prefer="threads" if len(jobs) <= _JOBS_WORTH_PROCESSES else None,
            return_as="generator_unordered" if streams else "list",
            batch_size=1,
            initializer=_end_with,
            initargs=(os.getpid(),),
        )
        calls = (delayed(_run_shared)(self._tasks[job.task], job) for job in jobs)
        yield from workers(calls)

    def run(self, jobs: Sequence[Job]) -> Fits:
        """Return each job's fit, or the exception with which it failed."""
        progress = self._execution.progress
        done: Fits = {}
        if self._checkpoint:
            done = {job: kept for job in jobs if (kept := self._checkpoint.load(job))}
        if progress and done:
            progress.note(f"Resuming: {len(done)} of {len(jobs)} fits were already done.")
        if progress:
            progress.fitted(len(done), len(jobs))

        # Held from here too, so that threads cannot restore one another's settings out of turn.
        with routed(), one_native_thread():
            for job, fit in self._in_workers([job for job in jobs if job not in done]):
                done[job] = fit
                if self._checkpoint and isinstance(fit, Fit):
                    self._checkpoint.save(job, fit)
                if progress:
                    progress.fitted(len(done), len(jobs))
        return {job: done[job] for job in jobs}
