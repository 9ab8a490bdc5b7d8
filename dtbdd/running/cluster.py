"""An executor on a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from dtbdd.errors import UsageError, require

CONNECT_SECONDS = 10


class ClusterExecutor(Executor):
    """Dask's own executor, but one that owns its client and closes it at `shutdown`."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)

    def submit(self, function: Callable, /, *args: Any, **kwargs: Any) -> Future:
        return self._executor.submit(function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        # Waiting could take for ever on a cluster that has lost its workers.
        self._client.close()


def cluster_executor(address: str) -> Executor:
    """Connect to the Dask scheduler at `address`. Use the result in a `with` block. Workers need dtbdd installed."""
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster of its own.
        raise UsageError(f"the cluster must be a scheduler's address such as tcp://host:8786, not {address!r}")
    distributed = require("distributed", "a search on a cluster", "dtbdd[dask]")
    try:
        return ClusterExecutor(distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise UsageError(f"cannot connect to a Dask scheduler at {address!r}: {cause}") from error
