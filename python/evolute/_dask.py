"""Carries a search's messages over Dask, which does all scheduling, transport and retries.

The table reaches each worker, present or to come, in a worker plugin. Each leg of an island is then
a task with no dependencies, which Dask runs again elsewhere if its worker dies.
"""

import asyncio
import concurrent.futures
import itertools
import logging
import threading
import time
import uuid
import weakref
from contextlib import suppress
from typing import Any

from distributed import Client, SchedulerPlugin, WorkerPlugin, get_worker
from distributed.utils import silence_logging_cmgr

import evolute
from evolute._native.cluster import Worker

_CONNECT_SECONDS = 5
_CENSUS_SECONDS = 0.5


class Cluster:
    """The engine's view of a cluster. It calls `open`, then the others, then `close`."""

    def __init__(self, client: Any) -> None:
        if isinstance(client, str):
            client = _connect(client)
            weakref.finalize(self, _disconnect, client)
        elif not isinstance(client, Client) or client.asynchronous:
            raise TypeError(
                f"client must be a synchronous Dask Client or an address, not {client!r}"
            )
        self._client = client
        self._check_connection()
        _check_versions(client)

    def open(self, setup: bytes) -> None:
        self._name = f"{_prefix(self._client.id)}{uuid.uuid4().hex}"
        self._legs: dict[concurrent.futures.Future[bytes], Any] = {}
        self._client.register_plugin(_Steward())
        self._client.register_plugin(_Search(setup), self._name)
        self._workers = list(self._client.nthreads())
        self._census = time.monotonic(), self._in_background(self._client.nthreads)
        if not self._workers:
            logging.getLogger("evolute").warning("the cluster has no worker yet: the search waits")

    def workers(self) -> int:
        self._check_connection()
        asked, census = self._census
        if census.done() and time.monotonic() > asked + _CENSUS_SECONDS:
            self._census = time.monotonic(), self._in_background(self._client.nthreads)
        if census.done() and not census.exception():
            self._workers = list(census.result())
        return len(self._workers)

    def submit(self, leg: bytes) -> None:
        key = f"evolute-{uuid.uuid4().hex}"
        # A leg uses all of a worker's threads. Given a list, Dask takes the least busy worker,
        # where it might otherwise take any that has a thread free.
        among = {"workers": self._workers, "allow_other_workers": True} if self._workers else {}
        task = self._client.submit(_run, self._name, leg, key=key, **among)
        self._legs[self._in_background(task.result)] = task

    def replies(self, patience: float) -> list[bytes]:
        done, _ = concurrent.futures.wait(self._legs, patience, concurrent.futures.FIRST_COMPLETED)
        self._check_connection()
        for reply in done:
            del self._legs[reply]
        try:
            return [reply.result() for reply in done]
        except concurrent.futures.CancelledError as error:
            raise RuntimeError(f"the scheduler has dropped the search's tasks: {error}") from error

    def close(self) -> None:
        for reply, task in self._legs.items():
            reply.cancel()
            task.release()
        self._legs.clear()
        # If this fails, the steward does it when the client has gone.
        with suppress(Exception):
            self._check_connection()
            gone = self._in_background(self._client.unregister_worker_plugin, self._name)
            gone.result(_CONNECT_SECONDS)

    def _in_background(self, method: Any, *arguments: Any) -> concurrent.futures.Future[Any]:
        """On the client's own event loop its methods do not block, and so cannot hold up Ctrl-C."""

        async def call() -> Any:
            return await method(*arguments)

        return asyncio.run_coroutine_threadsafe(call(), self._client.loop.asyncio_loop)

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the connection to the Dask scheduler is lost or closed")


def _connect(address: str) -> Any:
    if not address.strip():
        raise ValueError("the scheduler's address is empty: give one such as tcp://HOST:8786")
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        message = f"cannot reach a Dask scheduler at {address}: {error}"
        raise ConnectionError(message) from error


def _disconnect(client: Any) -> None:
    # A client that has lost its scheduler logs a traceback as it closes, which buries our message.
    with silence_logging_cmgr(logging.CRITICAL):
        client.close(_CONNECT_SECONDS)


def _check_versions(client: Any) -> None:
    # A local function travels by value, and so runs where Evolute is missing.
    def version() -> str | None:
        try:
            return str(__import__("evolute").__version__)
        except ImportError:
            return None

    _check_version("the scheduler", client.run_on_scheduler(version), evolute.__version__)
    for address, theirs in client.run(version, on_error="ignore").items():
        _check_version(f"the worker {address}", theirs, evolute.__version__)


def _check_version(place: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        has = f"Evolute {theirs}" if theirs else "no Evolute"
        raise RuntimeError(f"{place} has {has}, and the search has {ours}: install the same on all")


def _prefix(client: str) -> str:
    return f"evolute-{client}-"


class _Steward(SchedulerPlugin):
    """Numbers the workers of each machine, and frees the tables of a client that was killed."""

    name = "evolute"
    idempotent = True

    async def start(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._ranks: dict[str, tuple[str, int]] = {}
        scheduler.handlers["evolute_rank"] = self._rank

    def _rank(self, worker: str) -> int:
        if worker not in self._ranks:
            host, taken = self._scheduler.workers[worker].host, set(self._ranks.values())
            rank = next(rank for rank in itertools.count() if (host, rank) not in taken)
            self._ranks[worker] = host, rank
        return self._ranks[worker][1]

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        self._ranks.pop(worker, None)

    def remove_client(self, scheduler: Any, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith(_prefix(client)):
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


class _Search(WorkerPlugin):
    """One search on one worker. It is prepared by the first leg, off the worker's event loop."""

    def __init__(self, setup: bytes) -> None:
        self._setup, self._version = setup, evolute.__version__
        self._engine: Worker | None = None

    async def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._rank = await worker.scheduler.evolute_rank(worker=worker.address)

    def run(self, worker: Any, leg: bytes) -> bytes:
        _check_version(f"the worker {worker.address}", evolute.__version__, self._version)
        with self._lock:
            if self._engine is None:
                self._engine = Worker(self._setup, self._rank, worker.state.nthreads)
                self._setup = b""
        return self._engine.run(leg)


def _run(search: str, leg: bytes) -> bytes:
    worker = get_worker()
    # A leg that was waiting can outlast its search, and then nobody wants the reply.
    plugin = worker.plugins.get(search)
    return plugin.run(worker, leg) if isinstance(plugin, _Search) else b""
