"""The work of two one-thread Dask workers beside that of one, and what their messages cost.

Work is the generations of all islands together. The cluster is local, and the table is made here.
"""

import argparse
import logging
import statistics
import sys
import time
from typing import Any

import numpy as np
from distributed import Client, LocalCluster

import evolute
from device_search import table
from evolute import _dask, _running

ROWS = 5000


class Metered(_dask.Cluster):
    """Notes the size of every message."""

    table = 0
    sizes: list[int]

    def open(self, setup: bytes) -> None:
        Metered.table, Metered.sizes = len(setup), []
        super().open(setup)

    def replies(self, patience: float) -> list[bytes]:
        replies = super().replies(patience)
        Metered.sizes += map(len, replies)
        return replies


def search(**options: Any) -> tuple[Any, float]:
    """The model, and the CPU time of this process, which holds the search and the scheduler."""
    start = time.process_time()
    model = evolute.SymbolicRegressor(n_jobs=1, device="cpu", verbose=False, **options)
    return model.fit(*table(ROWS, np.random.default_rng(0))), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", type=float, default=30.0, help="seconds for each search")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2], help="0 is no cluster")
    parser.add_argument("--legs", type=int, default=100, help="for timing the messages")
    options = parser.parse_args()
    _running.connect = Metered
    new = table(ROWS, np.random.default_rng(1))
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    works = []
    for workers in options.workers:
        with LocalCluster(n_workers=workers, threads_per_worker=1, **quiet) as cluster:
            client = Client(cluster) if workers else None
            tried = []
            for seed in options.seeds:
                model, _ = search(max_time=options.time, random_state=seed, client=client)
                tried.append(model.training_["generations"] * max(workers, 1))
                r2, sizes = model.score(*new), Metered.sizes if workers else [0]
                if r2 < 0.9:
                    sys.exit(f"the formula is poor: R2 {r2} on new rows")
                print(
                    f"{workers} workers, seed {seed}: {tried[-1]} generations, new R2 {r2:.4f};",
                    end="",
                )
                print(
                    f" replies {statistics.median(sizes) / 1e3:.0f} kB, most {max(sizes) / 1e3:.0f}"
                )
            works += [statistics.median(tried)] if tried else []
            if client and options.legs and workers == options.workers[-1]:
                legs = {"generations": 20, "islands": options.legs, "repeatable": True}
                _, seconds = search(random_state=0, client=client, **legs)
                print(f"the table of {ROWS} rows and 11 columns: {Metered.table / 1e3:.0f} kB")
                print(
                    f"a leg with a reply of {statistics.median(Metered.sizes) / 1e3:.0f} kB:",
                    end="",
                )
                print(f" {1e3 * seconds / options.legs:.1f} ms in the search and the scheduler")
            if client:
                client.close()
    for workers, work in zip(options.workers[1:], works[1:], strict=False):
        print(f"{workers} workers do {work / works[0]:.2f}x the work of {options.workers[0]}")


if __name__ == "__main__":
    main()
