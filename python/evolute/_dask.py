"""Carries a search's messages over Dask.

The table reaches each worker, present or to come, in a worker plugin. Each work unit, which is a
stretch of one island's search, is then a task with no dependencies. It uses all of a worker's
threads, so it is pinned to a worker that has no other. If that worker goes or stays silent, the
unit is sent to another, and the first reply counts. Once the search has begun, no call waits for
the scheduler or for any one worker.
"""

import asyncio
import concurrent.futures
import itertools
import logging
import statistics
import threading
import time
import uuid
import weakref
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker
from distributed.utils import silence_logging_cmgr

import evolute
from evolute._native.cluster import Worker

_CONNECT_SECONDS = 5
_CENSUS_SECONDS = 0.5
# How long to wait for an answer from all the workers, of which one may be frozen.
_BROADCAST_SECONDS = 0.5
# A unit is overdue after this many seconds, and this many times as long as a unit usually takes.
_OVERDUE_SECONDS = 5
_OVERDUE_FACTOR = 4
# A unit that so many workers have died over is probably what kills them.
_MOST_LOSSES = 20


@dataclass(eq=False)
class _WorkUnit:
    message: bytes
    losses: int = 0
    answered: bool = False


@dataclass
class _Attempt:
    """A unit on one worker. It keeps that worker busy even after another has answered."""

    unit: _WorkUnit
    task: Any
    reply: Future[bytes | None]
    sent: float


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
        self._check_versions()
        self._ask_scheduler(client.register_plugin, _Steward())
        # The keys of the tasks that each worker had at the last census.
        self._tasks: dict[str, list[Any]] = self._ask_scheduler(client.processing)

    def open(self, setup: bytes) -> None:
        self._name = f"{_prefix(self._client.id)}{uuid.uuid4().hex}"
        self._units: list[_WorkUnit] = []
        self._attempts: dict[str, _Attempt] = {}
        self._durations: deque[float] = deque(maxlen=25)
        self._demand: Any = None
        self._opening = self._start(self._client.register_plugin, _Search(setup), self._name)
        self._census = time.monotonic(), self._start(self._client.processing)
        if not self._tasks:
            logging.getLogger("evolute").warning("the cluster has no worker yet: the search waits")

    def workers(self) -> int:
        return len(self._tasks) - sum(each.unit.answered for each in self._attempts.values())

    def submit(self, unit: bytes) -> None:
        self._units.append(_WorkUnit(unit))

    def replies(self, patience: float) -> list[bytes]:
        self._check_connection()
        self._check_opening()
        self._take_census()
        self._assign()
        if self._attempts:
            awaited = [each.reply for each in self._attempts.values()]
            concurrent.futures.wait(awaited, patience, concurrent.futures.FIRST_COMPLETED)
        else:
            time.sleep(patience)
        self._check_connection()
        done = [worker for worker, each in self._attempts.items() if each.reply.done()]
        replies = [self._receive(self._attempts.pop(worker)) for worker in done]
        return [reply for reply in replies if reply is not None]

    def close(self) -> None:
        for attempt in self._attempts.values():
            attempt.reply.cancel()
            attempt.task.release()
        self._attempts.clear()
        self._demand = None
        # A worker that has still not taken the table will not confirm its removal either.
        patience = _BROADCAST_SECONDS / 10 if self._opening.cancel() else _BROADCAST_SECONDS
        self._census[1].cancel()
        # If this fails, the steward does it when the client has gone.
        with suppress(Exception):
            self._check_connection()
            gone = self._start(self._client.unregister_worker_plugin, self._name)
            concurrent.futures.wait([gone], patience)
            gone.cancel()

    def _take_census(self) -> None:
        """Learns which workers there are, and takes the units back from those that have gone."""
        asked, census = self._census
        if not census.done():
            return
        if not census.exception():
            self._tasks = census.result()
        for worker in self._attempts.keys() - self._tasks.keys():
            attempt = self._attempts.pop(worker)
            attempt.reply.cancel()
            attempt.task.release()
            self._lose(attempt.unit)
        if time.monotonic() > asked + _CENSUS_SECONDS:
            self._census = time.monotonic(), self._start(self._client.processing)

    def _assign(self) -> None:
        """Gives each idle worker a unit that is nowhere or overdue, the oldest first."""
        if self._tasks or not self._units:
            self._demand = None
        elif self._demand is None:
            # A task that waits is how a cluster that adapts learns that a worker is wanted.
            self._demand = self._client.submit(int, key=self._key())
        idle = sorted(self._tasks.keys() - self._attempts.keys(), key=self._load)
        sent: dict[_WorkUnit, list[float]] = {}
        for attempt in self._attempts.values():
            sent.setdefault(attempt.unit, []).append(attempt.sent)
        usual = statistics.median(self._durations) if self._durations else 0
        allowed, now = max(_OVERDUE_SECONDS, _OVERDUE_FACTOR * usual), time.monotonic()
        # Each copy doubles the wait for the next, in case the unit itself is slow.
        wanting = [
            unit
            for unit in self._units
            if unit not in sent or now - max(sent[unit]) > allowed * 2 ** (len(sent[unit]) - 1)
        ]
        for worker, unit in zip(idle, wanting, strict=False):
            key = self._key()
            task = self._client.submit(_run, self._name, unit.message, key=key, workers=[worker])
            self._attempts[worker] = _Attempt(unit, task, self._start(task.result), now)

    def _receive(self, attempt: _Attempt) -> bytes | None:
        """The reply, if it is the first to its unit."""
        unit = attempt.unit
        try:
            reply = attempt.reply.result()
        except (KilledWorker, concurrent.futures.CancelledError):
            self._lose(unit)
            return None
        if reply is None or unit.answered:
            return None
        unit.answered = True
        self._units.remove(unit)
        self._durations.append(time.monotonic() - attempt.sent)
        return reply

    def _lose(self, unit: _WorkUnit) -> None:
        unit.losses += 1
        if unit.losses >= _MOST_LOSSES and not unit.answered:
            raise RuntimeError(
                f"{unit.losses} workers in turn were lost over one task: their logs may say why, "
                "such as too little memory for the table"
            )

    def _load(self, worker: str) -> tuple[int, str]:
        """How many tasks others have given it. The address settles ties, so few get the table."""
        return sum(not str(key).startswith(self._name) for key in self._tasks[worker]), worker

    def _key(self) -> str:
        return f"{self._name}-{uuid.uuid4().hex}"

    def _start(self, method: Any, *arguments: Any, **options: Any) -> Future[Any]:
        """On the client's own event loop its methods do not block, and so cannot hold up Ctrl-C."""

        async def call() -> Any:
            return await method(*arguments, **options)

        return asyncio.run_coroutine_threadsafe(call(), self._client.loop.asyncio_loop)

    def _ask_scheduler(self, method: Any, *arguments: Any) -> Any:
        answer = self._start(method, *arguments)
        try:
            return answer.result(_CONNECT_SECONDS)
        except TimeoutError:
            answer.cancel()
            message = f"the Dask scheduler has not answered in {_CONNECT_SECONDS} seconds"
            raise ConnectionError(message) from None

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the connection to the Dask scheduler is lost or closed")

    def _check_opening(self) -> None:
        """A worker that was lost while it got the table is no concern of the others."""
        if self._opening.done():
            with suppress(OSError):
                self._opening.result()

    def _check_versions(self) -> None:
        """If a worker is slow to answer, each checks its own version at its first work unit."""

        # A local function travels by value, and so runs where Evolute is missing.
        def version() -> str | None:
            try:
                return str(__import__("evolute").__version__)
            except ImportError:
                return None

        ours = evolute.__version__
        versions = self._start(self._client.run, version, on_error="ignore")
        try:
            theirs = self._ask_scheduler(self._client.run_on_scheduler, version)
            _check_version("the scheduler", theirs, ours)
            with suppress(TimeoutError):
                for address, theirs in versions.result(_BROADCAST_SECONDS).items():
                    _check_version(f"the worker {address}", theirs, ours)
        finally:
            versions.cancel()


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
    """One search on one worker. It is prepared by the first unit, off the worker's event loop."""

    def __init__(self, setup: bytes) -> None:
        self._setup, self._version = setup, evolute.__version__
        self._engine: Worker | None = None
        self.is_ready = False

    async def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._rank = await worker.scheduler.evolute_rank(worker=worker.address)
        self.is_ready = True

    def run(self, worker: Any, unit: bytes) -> bytes:
        _check_version(f"the worker {worker.address}", evolute.__version__, self._version)
        with self._lock:
            if self._engine is None:
                self._engine = Worker(self._setup, self._rank, worker.state.nthreads)
                self._setup = b""
        return self._engine.run(unit)


def _run(search: str, unit: bytes) -> bytes | None:
    """None if the worker lacks the table, which is still on its way or belongs to a past search."""
    worker, end = get_worker(), time.monotonic() + _BROADCAST_SECONDS
    while time.monotonic() < end:
        plugin = worker.plugins.get(search)
        if isinstance(plugin, _Search) and plugin.is_ready:
            return plugin.run(worker, unit)
        time.sleep(0.01)
    return None
