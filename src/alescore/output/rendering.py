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

from alescore.base.errors import AlescoreError
from alescore.base.files import PathLike, write_atomically

# It draws with the newest Vega-Lite of the major version that Altair writes, which is Altair's own.
_PROGRAM = """
import importlib.metadata, sys, vl_convert
major = importlib.metadata.version("altair").partition(".")[0]
versions = [known for known in vl_convert.get_vegalite_versions() if known.partition(".")[0] == major]
if not versions:
    sys.exit(f"vl-convert-python is too old for Altair {{major}}. Upgrade it")
version = versions[-1]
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
    command = [sys.executable, "-P", "-c", _PROGRAM.format(call)]
    done = subprocess.run(command, input=given.encode(), capture_output=True)
    if done.returncode < 0:
        raise AlescoreError(
            "The chart renderer was aborted, as it is under a limit on virtual memory (ulimit -v). "
            "Save the result, and draw it elsewhere with `alescore report`."
        )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise AlescoreError(f"The chart renderer failed: {reason[:300]}.")
    return done.stdout


@functools.cache
def vega_bundle() -> Future[bytes]:
    """Return the page's chart library. Making it takes a second, so ask early and wait late."""
    thread = ThreadPoolExecutor(1)
    bundle = thread.submit(_rendered, _BUNDLE)
    thread.shutdown(wait=False)
    return bundle


def picture_of(chart: Any, suffix: str) -> bytes:
    return _rendered(_PICTURES[suffix], json.dumps(chart.to_dict()))


def save_picture(chart: Any, path: PathLike) -> Path:
    return write_atomically(path, picture_of(chart, Path(path).suffix.lower()))
