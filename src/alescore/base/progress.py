"""The callback through which a study says how far it has come."""

from typing import Protocol


class Progress(Protocol):
    def note(self, text: str) -> None:
        """Take in a decision that the study has made."""

    def fitted(self, done: int, total: int) -> None:
        """Take in that so many of a batch of fits are done."""
