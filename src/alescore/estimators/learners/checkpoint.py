"""A folder of finished fits, from which an interrupted study resumes."""

import hashlib
import pickle
import site
import sys
import types
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import msgspec

from alescore.base.files import write_atomically
from alescore.estimators.learners.fits import Fit, Job
from alescore.results.plain import converted, to_plain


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
