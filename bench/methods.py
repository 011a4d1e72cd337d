"""The methods that the search benchmark compares, and one judged run of any of them.

Peers are imported on use: loading them takes longer than many of Evolute's runs.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

import binary
import peers
import published_laws
import pysr_client
from formula import Array
from problem import Answer, Formula, Problem
from results import Case, Run, Settings

TABLES_ONLY = ["linear", "boosting"]
PEERS = ["operon", "pysr"]
METHODS = ["evolute", *PEERS, *TABLES_ONLY]
# PySR is installed apart, and runs only when it is named.
DEFAULT_METHODS = [method for method in METHODS if method != "pysr"]

Method = Callable[[Problem, int, Settings], Answer]


def run(case: Case, make: Callable[[int], Problem], settings: Settings, evolute: Path) -> Run:
    problem = make(case.seed)
    method = _load(settings, case.suite, evolute)
    start = time.perf_counter()
    try:
        answer = method(problem, case.seed, settings)
    except Exception as error:
        # A method that fails has lost this run. The other runs still count.
        solved = False if problem.law else None
        seconds = time.perf_counter() - start
        return Run(case, settings, seconds, solved=solved, law=problem.law, error=repr(error))
    seconds = time.perf_counter() - start

    verdict = problem.judge(answer)
    formula = verdict.model if isinstance(verdict.model, Formula) else None
    return Run(
        case,
        settings,
        seconds,
        verdict.score,
        verdict.solved,
        formula=formula.text if formula else None,
        size=formula.size if formula else None,
        law=problem.law,
        front=[asdict(member) for member in answer.front] if case.suite == "measured" else [],
        details=answer.details,
        coverage=verdict.coverage,
    )


def _load(settings: Settings, suite: str, evolute: Path) -> Method:
    if settings.method == "evolute":
        return partial(_evolute, evolute)
    if settings.method in PEERS:
        return partial(peers.fit, _peer_search(settings, suite))
    import baselines

    return baselines.fit


def _peer_search(settings: Settings, suite: str) -> peers.Search:
    import rescaling

    is_published = suite in published_laws.SUITES
    search: peers.Search
    if settings.method == "operon":
        import operon

        search = operon.search_for_law if is_published else operon.search
    else:
        search = pysr_client.worker(settings.threads).search
    return partial(rescaling.search, search) if is_published else search


def _evolute(path: Path, problem: Problem, seed: int, settings: Settings) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        binary.write_table(table, problem.x, problem.y)
        budget = ["--time", settings.time, "--threads", settings.threads]
        command = [path, "fit", table, *budget, "--seed", seed, *settings.options.split()]
        command += problem.flags
        command += [] if "--device" in command else ["--device", "cpu"]
        command += ["--without", settings.without] if settings.without else []
        model = Path(folder, "model.json")
        fit = binary.run([*command, "--out", model], timeout=30 + 3 * settings.time)
        intervals = None if problem.new_rows is None else _intervals(path, model, problem.new_rows)
    return Answer(
        Formula(fit["formula"], fit["size"]),
        [Formula(member["formula"], member["size"]) for member in fit["front"]],
        {key: fit.get(key) for key in ("generations", "seconds", "stop")},
        intervals,
    )


def _intervals(path: Path, model: Path, x: Array) -> tuple[Array, Array]:
    table = model.with_name("new.csv")
    binary.write_table(table, x, np.zeros(len(x)))
    predicted = binary.run([path, "predict", model, table, "--interval", 0.95])
    # An end that is not finite comes as null, and covers nothing.
    return np.array(predicted["lower"], dtype=float), np.array(predicted["upper"], dtype=float)
