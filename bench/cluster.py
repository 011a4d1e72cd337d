"""The work of two one-thread Dask workers beside that of one, and what their messages cost.

Work is the generations of all islands together. The cluster is local, and the table is made here.
"""

import argparse
import logging
import statistics
import sys
import time
from typing import Any, ClassVar

import numpy as np
from distributed import Client, LocalCluster

import evolute
from device_search import table
from evolute import _dask, _running

ROWS = 5000


class Metered(_dask.Cluster):
    """Notes the size of each reply, and the time until its island has left again."""

    table = 0
    sizes: ClassVar[list[int]] = []
    turns: ClassVar[list[float]] = []

    def open(self, setup: bytes) -> None:
        Metered.table, Metered.sizes, Metered.turns = len(setup), [], []
        self.back: float | None = None
        super().open(setup)

    def replies(self, patience: float) -> list[bytes]:
        replies = super().replies(patience)
        Metered.sizes += map(len, replies)
        self.back = time.thread_time() if len(replies) == 1 else None
        return replies

    def submit(self, leg: bytes) -> None:
        super().submit(leg)
        if self.back is not None:
            Metered.turns.append(time.thread_time() - self.back)
        self.back = None


def search(**options: Any) -> Any:
    model = evolute.SymbolicRegressor(n_jobs=1, device="cpu", verbose=False, **options)
    return model.fit(*table(ROWS, np.random.default_rng(0)))


def dask_seconds(client: Client, size: int, count: int = 200) -> float:
    """What a task with a message of this size each way costs the client and the scheduler.

    Both are in this process.
    """
    message, start = np.random.default_rng(0).bytes(size), time.process_time()
    for _ in range(count):
        if client.submit(bytes, message, pure=False).result() != message:
            sys.exit("a message came back altered")
    return (time.process_time() - start) / count


def work(client: Client | None, workers: int, seconds: float, seed: int) -> int:
    model = search(max_time=seconds, random_state=seed, client=client)
    generations: int = model.training_["generations"] * max(workers, 1)
    r2 = model.score(*table(ROWS, np.random.default_rng(1)))
    print(f"{workers} workers, seed {seed}: {generations} generations, R2 {r2:.4f} on new rows")
    if r2 < 0.9:
        sys.exit("the formula is poor")
    return generations


def costs(client: Client) -> None:
    size = int(statistics.median(Metered.sizes))
    print(f"  the table, {ROWS} rows of 11 columns: {Metered.table / 1e3:.0f} kB")
    print(f"  an island: {size / 1e3:.0f} kB, at most {max(Metered.sizes) / 1e3:.0f} kB")
    print(
        f"  a work unit takes the search {1e3 * statistics.median(Metered.turns):.1f} ms,", end=" "
    )
    print(f"and Dask {1e3 * dask_seconds(client, size):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", type=float, default=30.0, help="seconds for each search")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2], help="0 is no cluster")
    options = parser.parse_args()
    _running.connect = Metered
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    works = []
    for workers in options.workers:
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, **quiet) as cluster,
            Client(cluster) as client,
        ):
            on = client if workers else None
            runs = [work(on, workers, options.time, seed) for seed in options.seeds]
            works.append(statistics.median(runs))
            if workers:
                costs(client)
    for workers, done in zip(options.workers[1:], works[1:], strict=True):
        print(f"{workers} workers do {done / works[0]:.2f}x the work of {options.workers[0]}")


if __name__ == "__main__":
    main()
