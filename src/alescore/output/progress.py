"""A study's progress and notes, on standard error."""

from rich import progress
from rich.console import Console
from rich.text import Text

from alescore.base.text import printable


class TerminalProgress:
    """A bar for the fits, with the notes above it. Call `close` when the study ends."""

    def __init__(self) -> None:
        self._display = progress.Progress(
            "Fitting",
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True),
            speed_estimate_period=600,
        )

    def note(self, text: str) -> None:
        line = Text.assemble(("Note: ", "dim"), printable(text))
        self._display.console.print(line, soft_wrap=True)

    def fitted(self, done: int, total: int) -> None:
        if not total:
            return
        if not self._display.tasks:
            self._display.start()
            self._display.add_task("", total=total, completed=done)
        self._display.update(self._display.task_ids[0], total=total, completed=done)

    def close(self) -> None:
        self._display.stop()
