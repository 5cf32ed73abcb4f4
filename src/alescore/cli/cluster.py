"""Connecting to a Dask cluster that is already running."""

import contextlib
from collections.abc import Iterator

from alescore.base.errors import AlescoreError, need

_PATIENCE = 5  # seconds


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Send the block's work to a Dask scheduler, if there is an address."""
    if address is None:
        yield
        return
    import joblib

    distributed = need("distributed", "--scheduler", "dask[dataframe,distributed]")
    try:
        client = distributed.Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise AlescoreError(
            f"Cannot reach a Dask scheduler at {address}. Check the address, such as "
            "tcp://127.0.0.1:8786, and that `dask scheduler` is running there."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError as error:
            raise AlescoreError(
                f"The scheduler has no workers. Start one: dask worker {address}"
            ) from error
        with joblib.parallel_config(backend="dask"):
            yield
