"""Progress and notes, on standard error."""

import contextlib
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console
from rich.text import Text

from alescore.core.text import printable


def tell(*notes: str, kind: str = "Note", style: str = "dim") -> None:
    for note in notes:
        line = Text.assemble((f"{kind}: ", style), printable(note))
        Console(stderr=True).print(line, soft_wrap=True)


@contextlib.contextmanager
def bar(shown: bool, done: int, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function that counts one more finished fit."""
    if not shown:
        yield lambda: None
        return
    if done:
        tell(f"Resuming: {done} of {total} fits were already done.")
    columns = (
        "Fitting",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), speed_estimate_period=600
    ) as display:
        task = display.add_task("", total=total, completed=done)
        yield lambda: display.advance(task)
