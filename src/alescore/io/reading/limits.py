"""The sizes past which a file is refused, before it is parsed."""

from alescore.base.errors import AlescoreError

MAX_BYTES = 2 * 1024**3
MAX_COLUMNS = 20_000


def check_size(unpacked: int) -> None:
    if unpacked > MAX_BYTES:
        raise AlescoreError(
            "it is over the limit of 2 GiB of text. Convert it to Parquet, or split it."
        )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise AlescoreError(
            f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save only those that "
            "you need, with a row for each observation."
        )
