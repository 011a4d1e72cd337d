"""Exact nearest neighbours beside faiss on the CPU, or beside PyTorch on a CUDA card.

Each contender runs in a process of its own, so no idle threads of one spin while another is timed.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

from summary import markdown

Rows = NDArray[np.float32]
Indices = NDArray[np.int64]
Timed = tuple[float, Indices]
T = TypeVar("T")

CHECKED_QUERIES = 50
# faiss runs as it comes, and then on products that stay in the cache, even in few dimensions.
FAISS_SETTINGS = [{}, {"query_bs": 512, "database_bs": 512, "threshold": 0}]
# Queries in one of PyTorch's distance matrices.
TORCH_BLOCKS = [1000, 10_000]


@dataclass(frozen=True)
class Case:
    points: int
    queries: int
    dimensions: int
    k: int
    threads: int
    device: str
    repeats: int

    def draw(self) -> tuple[Rows, Rows]:
        shape = (self.points + self.queries, self.dimensions)
        rows = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        return rows[: self.points], rows[self.points :]

    def fastest(self, search: Callable[[], Indices]) -> Timed:
        seconds = []
        for _ in range(self.repeats):
            start = time.perf_counter()
            indices = search()
            seconds.append(time.perf_counter() - start)
        return min(seconds), indices


def apart(work: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def estimator(case: Case) -> Any:
    from evolute import NearestNeighbors

    return NearestNeighbors(n_neighbors=case.k, device=case.device, n_jobs=case.threads)


def with_evolute(case: Case) -> Timed:
    points, queries = case.draw()
    index = estimator(case).fit(points)
    return case.fastest(lambda: index.kneighbors(queries)[1])


def with_faiss(case: Case, blas_core: str | None) -> Timed:
    if blas_core:
        os.environ["OPENBLAS_CORETYPE"] = blas_core
    faiss = import_module("faiss")
    faiss.omp_set_num_threads(case.threads)
    points, queries = case.draw()
    index = faiss.IndexFlatL2(case.dimensions)
    index.add(points)
    runs = []
    for settings in FAISS_SETTINGS:
        for name, value in settings.items():
            setattr(faiss.cvar, f"distance_compute_blas_{name}", value)
        runs.append(case.fastest(lambda: index.search(queries, case.k)[1]))
    return min(runs, key=lambda run: run[0])


def with_torch(case: Case) -> Timed:
    """The points are on the card already. Queries and results are copied, as Evolute's are."""
    torch = import_module("torch")
    points, queries = case.draw()
    resident = torch.from_numpy(points).to(case.device)

    def search(block: int) -> Indices:
        parts = torch.from_numpy(queries).to(case.device).split(block)
        found = [torch.cdist(part, resident).topk(case.k, largest=False) for part in parts]
        torch.cat([each.values for each in found]).cpu()
        return np.asarray(torch.cat([each.indices for each in found]).cpu())

    runs = [case.fastest(partial(search, block)) for block in TORCH_BLOCKS]
    return min(runs, key=lambda run: run[0])


def with_peer(case: Case) -> Timed:
    if case.device.startswith("cuda"):
        return apart(with_torch, case)
    # The OpenBLAS in faiss's wheel is old, and takes a new processor for one with narrower vectors.
    # So it is also told what NumPy's has found.
    cores = {None} | {pool.get("architecture") for pool in threadpool_info()}
    return min((apart(with_faiss, case, core) for core in cores), key=lambda run: run[0])


def check(case: Case, ours: Indices, theirs: Indices) -> None:
    points, queries = case.draw()
    wide = points.astype(np.float64)
    for query in np.linspace(0, case.queries - 1, CHECKED_QUERIES, dtype=int):
        distances = np.sqrt(((wide - queries[query]) ** 2).sum(axis=1))
        if not np.array_equal(ours[query], np.argsort(distances, kind="stable")[: case.k]):
            sys.exit(f"query {query} in {case.dimensions} dimensions differs from a brute force")
    # The peer works in float32, so it swaps some near ties.
    if np.mean(ours == theirs) < 0.99:
        sys.exit(f"Evolute and its peer disagree in {case.dimensions} dimensions")


def memory(case: Case) -> float:
    """The peak memory of the data, `fit` and `kneighbors` together, over the size of the points."""

    def peak() -> int:
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

    few = replace(case, points=1000, queries=10).draw()
    estimator(case).fit(few[0]).kneighbors(few[1])
    before = peak()
    points, queries = case.draw()
    estimator(case).fit(points).kneighbors(queries)
    return (peak() - before) / points.nbytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="with cuda, PyTorch must be installed")
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--dimensions", type=int, nargs="+", default=[8, 48, 128])
    parser.add_argument("-k", type=int, default=10)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3, help="the fastest is kept")
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--memory-points", type=int, default=1_000_000)
    o = parser.parse_args()
    cases = [
        Case(o.points, o.queries, d, o.k, o.threads, o.device, o.repeats) for d in o.dimensions
    ]

    # A child's peak starts at its parent's, so this comes while the parent is small.
    if o.only != "speed":
        table = [["Dimensions", f"Peak memory over the data, {o.memory_points:,} points"]]
        for case in cases:
            ratio = apart(memory, replace(case, points=o.memory_points))
            table.append([str(case.dimensions), f"{ratio:.2f}"])
        print(markdown(table))
    if o.only != "memory":
        peer = "PyTorch" if o.device.startswith("cuda") else "faiss"
        table = [["Dimensions", f"{peer}, ms", "Evolute, ms", "Ratio"]]
        for case in cases:
            (theirs, expected), (ours, found) = with_peer(case), apart(with_evolute, case)
            check(case, found, expected)
            times = [f"{1000 * theirs:.1f}", f"{1000 * ours:.1f}", f"{theirs / ours:.2f}x"]
            table.append([str(case.dimensions), *times])
        print(markdown(table))


if __name__ == "__main__":
    main()
