"""The chart renderer, in a process of its own.

It reserves gigabytes of address space, and under a limit such as `ulimit -v` it aborts whatever
process it is in.
"""

import functools
import json
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from alescore.core.errors import AlescoreError
from alescore.core.files import PathLike, write_atomically

_PROGRAM = """
import importlib.util, pathlib, sys, vl_convert
# Altair keeps one folder for its major version of Vega-Lite. Importing it would take far longer.
folder = pathlib.Path(importlib.util.find_spec("altair").origin).parent / "vegalite"
major = max(path.name[1:] for path in folder.glob("v[0-9]"))
version = [known for known in vl_convert.get_vegalite_versions() if known[0] == major][-1]
given = sys.stdin.read()
sys.stdout.buffer.write(vl_convert.{})
"""
_BUNDLE = "javascript_bundle(vl_version=version).encode()"
_PICTURES = {
    ".svg": "vegalite_to_svg(given, vl_version=version).encode()",
    ".pdf": "vegalite_to_pdf(given, vl_version=version)",
    ".png": "vegalite_to_png(given, vl_version=version, scale=2)",
}


def _rendered(call: str, given: str = "") -> bytes:
    done = subprocess.run(
        [sys.executable, "-P", "-c", _PROGRAM.format(call)],
        input=given.encode(),
        capture_output=True,
    )
    if done.returncode:
        raise AlescoreError(
            "The chart renderer could not run, perhaps under a limit on virtual memory (ulimit -v). "
            "Save the result, and draw it elsewhere with `alescore report`."
        )
    return done.stdout


@functools.cache
def vega_bundle() -> Future[bytes]:
    """Return the page's chart library. Making it takes a second, so ask early and wait late."""
    thread = ThreadPoolExecutor(1)
    bundle = thread.submit(_rendered, _BUNDLE)
    thread.shutdown(wait=False)
    return bundle


def save_picture(chart: Any, path: PathLike) -> Path:
    return write_atomically(
        path, _rendered(_PICTURES[Path(path).suffix.lower()], json.dumps(chart.to_dict()))
    )
