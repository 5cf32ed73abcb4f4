"""The program: its commands, and its exit status."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

import alescore
from alescore.base.errors import AlescoreError
from alescore.cli.commands import demo, explain, inspect, report, reproduce, study
from alescore.cli.output import WARNINGS, say, say_warnings

app = App(
    name="alescore",
    help="Which features move the outcome, in which direction, by how many percentage points, "
    "and has that changed?",
    version=alescore.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    demo.demo,
    study.study,
    explain.explain,
    inspect.inspect,
    report.report,
    reproduce.reproduce,
)
for _order, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input, and 3 for a failed check."""
    # Collecting the libraries' objects at exit would be a sixth of a small study's time.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it would be cp1252
        sys.stdout.reconfigure(encoding="utf-8")
    with warnings.catch_warnings():
        warnings.simplefilter("always", alescore.AlescoreWarning)
        warnings.showwarning = lambda message, *_: WARNINGS.append(str(message))
        try:
            command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
            try:
                command(*bound.args, **bound.kwargs)
            finally:
                say_warnings()
            sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as head, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (AlescoreError, CycloptsError, OSError) as error:
            say("Error", error)
            return 2
        except explain.CheckFailed as failure:
            say("Failed", failure)
            return 3
        except KeyboardInterrupt:
            say("Interrupted", "a study with --out resumes when you run it again.")
            return 130
    return 0
