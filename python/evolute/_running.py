"""Where a search for formulas runs: its islands, its cluster and its checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any

from evolute import _checkpoint

if TYPE_CHECKING:
    from evolute._dask import Cluster
    from evolute._symbolic import SymbolicEstimator


@contextmanager
def running(estimator: "SymbolicEstimator") -> Iterator[dict[str, Any]]:
    """Those parameters in the engine's terms, for the length of one fit."""
    checkpoint = _checkpoint.of(estimator.checkpoint, estimator.checkpoint_every, estimator.resume)
    islands: Any = estimator.islands
    if islands is not None and not (isinstance(islands, Integral) and 0 < int(islands) < 2**32):
        raise ValueError(f"islands must be a whole number above 0, not {islands!r}")
    cluster = None if estimator.client is None else connect(estimator.client)
    with _checkpoint.terminable(checkpoint):
        yield {
            "checkpoint": checkpoint,
            "islands": islands,
            "repeatable": bool(estimator.repeatable),
            "cluster": cluster,
        }


def connect(client: Any) -> "Cluster":
    """`client` is a Dask `Client`, or a scheduler's address."""
    try:
        from evolute._dask import Cluster
    except ImportError as error:
        message = f"a cluster needs Dask, which the extra `evolute[dask]` installs ({error})"
        raise ImportError(message) from error
    return Cluster(client)


def address(client: Any) -> Any:
    """What a pickle keeps of a client: its scheduler's address, while it has one."""
    if not hasattr(client, "scheduler"):
        return client
    return client.scheduler.address if client.scheduler else None


def device_for_predicting(estimator: "SymbolicEstimator") -> str:
    """The devices of a search may be several, or on other machines."""
    device = estimator.device
    return "auto" if estimator.client is not None or device == "all" or "," in device else device
