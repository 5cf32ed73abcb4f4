"""A folder of finished fits, from which an interrupted study resumes."""

import hashlib
import io
import pickle
import sys
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from alescore.base.errors import AlescoreError
from alescore.base.files import write_atomically
from alescore.estimators.learners.fits import Fit, Job
from alescore.results.plain import converted, to_plain


class _CodePickler(pickle.Pickler):
    """It writes a function as its code, so that an edited function is a different one."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, types.CodeType):
            return tuple, ((value.co_code, value.co_consts, value.co_names),)
        if isinstance(value, types.FunctionType) and not _is_installed(value):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            named = [value.__globals__.get(name) for name in value.__code__.co_names]
            constants = [one for one in named if isinstance(one, int | float | str)]
            return tuple, ((value.__code__, value.__defaults__, cells, constants),)
        if isinstance(value, types.ModuleType):
            return str, (value.__name__,)
        return NotImplemented


def _is_installed(function: types.FunctionType) -> bool:
    """Tell whether a function is a library's, which its version identifies."""
    return function.__code__.co_filename.startswith((sys.prefix, sys.base_prefix, "<frozen"))


def fingerprint(*parts: object) -> str:
    """Return a digest of a study's settings, data and models, which is the same in every process."""
    pickler = _CodePickler(file := io.BytesIO())
    pickler.fast = True  # no memo, which would depend on what objects happen to be shared
    try:
        pickler.dump(parts)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError) as error:
        raise AlescoreError(f"`checkpoint` needs models that can be pickled: {error}") from error
    return hashlib.sha256(file.getvalue()).hexdigest()[:20]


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
