"""How a search for formulas runs: its time, its threads, its cluster and its checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evolute import _checkpoint, _options

if TYPE_CHECKING:
    from evolute._dask import Cluster
    from evolute._symbolic import SymbolicEstimator

_DEFAULT_SECONDS = 10.0


@contextmanager
def running(estimator: "SymbolicEstimator") -> Iterator[dict[str, Any]]:
    """Those parameters in the engine's terms, for the length of one fit of all the targets."""
    checkpoint = _checkpoint.of(estimator.checkpoint, estimator.checkpoint_every, estimator.resume)
    seconds = _options.time(estimator.max_time)
    # A resumed run that is given no limit keeps those of its checkpoint.
    resumes = checkpoint is not None and estimator.resume and Path(checkpoint[0]).exists()
    if seconds is None and estimator.generations is None and not resumes:
        seconds = _DEFAULT_SECONDS
    n_jobs = _options.jobs(estimator.n_jobs)
    cluster = None if estimator.client is None else connect(estimator.client)
    with _checkpoint.terminable(checkpoint):
        yield {"seconds": seconds, "n_jobs": n_jobs, "checkpoint": checkpoint, "cluster": cluster}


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
