"""PySR's search. It needs older libraries than the benchmarks, so `pysr_worker.py` runs it."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

from formula import Array
from problem import Answer, Formula
from results import Settings

ENVIRONMENT = Path(__file__).resolve().parents[1] / ".pysr"
INSTALL = "micromamba create -y -p ./.pysr -f bench/pysr.yml"
# As seconds or as iterations, enough that the other limit stops a search.
UNLIMITED = 10**6
# Julia compiles each part of PySR when it first runs, so an untimed search comes first.
WARM_UP_ITERATIONS = 3


def require() -> None:
    if not ENVIRONMENT.is_dir() or not shutil.which("micromamba"):
        sys.exit(f"PySR needs micromamba, and this, in the repository's root: {INSTALL}")


class Worker:
    """A process in which PySR is compiled. It ends when this process does."""

    def __init__(self, threads: int) -> None:
        script = Path(__file__).with_name("pysr_worker.py")
        # Without -P, `tables.py` here would hide the package that pandas knows by that name.
        command = ["micromamba", "run", "-p", ENVIRONMENT, "python", "-P", script, threads]
        self._process = subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | {"JULIA_NUM_THREADS": str(threads), "PYTHONWARNINGS": "ignore"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        x = np.random.default_rng(0).uniform(1, 2, (200, 3))
        y = np.sin(3 * x[:, 0]) / x[:, 1] + np.exp(x[:, 2])
        self._front(x, y, seed=0, seconds=UNLIMITED, iterations=WARM_UP_ITERATIONS)

    def search(self, x: Array, y: Array, seed: int, settings: Settings) -> Answer:
        return Answer(
            None, self._front(x, y, seed=seed, seconds=settings.time, iterations=UNLIMITED)
        )

    def _front(self, x: Array, y: Array, **options: float) -> list[Formula]:
        assert self._process.stdin and self._process.stdout
        request = {"x": x.tolist(), "y": y.tolist(), **options}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"PySR's process ended with status {self._process.wait()}")
        reply = json.loads(line)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return [Formula(text, size) for text, size in reply["front"]]


@cache
def worker(threads: int) -> Worker:
    return Worker(threads)
