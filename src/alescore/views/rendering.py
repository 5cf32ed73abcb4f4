"""The chart renderer, in a process of its own.

It reserves gigabytes of address space, and under a limit such as `ulimit -v` it aborts whatever
process it is in.
"""

import functools
import json
import subprocess
import sys
from pathlib import Path

import altair as alt

from alescore.core.errors import AlescoreError
from alescore.core.files import PathLike, write_atomically
from alescore.views.charts.style import Chart

_BUNDLE = "vl_convert.javascript_bundle(vl_version=version).encode()"
_PICTURES = {
    ".svg": "vl_convert.vegalite_to_svg(given, vl_version=version).encode()",
    ".pdf": "vl_convert.vegalite_to_pdf(given, vl_version=version)",
    ".png": "vl_convert.vegalite_to_png(given, vl_version=version, scale=2)",
}


def _rendered(call: str, given: str = "") -> bytes:
    version = "_".join(alt.SCHEMA_VERSION.split(".")[:2])
    program = (
        "import sys, vl_convert; version, given = sys.argv[1], sys.stdin.read(); "
        f"sys.stdout.buffer.write({call})"
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", program, version], input=given.encode(), capture_output=True
    )
    if done.returncode:
        raise AlescoreError(
            "The chart renderer could not run, perhaps under a limit on virtual memory (ulimit -v). "
            "Save the result, and draw it elsewhere with `alescore report`."
        )
    return done.stdout


@functools.cache
def vega_bundle() -> str:
    return _rendered(_BUNDLE).decode()


def save_picture(chart: Chart, path: PathLike) -> Path:
    return write_atomically(
        path, _rendered(_PICTURES[Path(path).suffix.lower()], json.dumps(chart.to_dict()))
    )
