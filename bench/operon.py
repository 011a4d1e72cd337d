"""Operon's search, with its trees rewritten as formulas so that they are judged in float64."""

import time
from typing import Any

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

import postfix
from formula import column_names
from problem import Answer, Formula, Problem, r2
from results import Settings

SYMBOLS = "add,sub,mul,div,sqrt,square,exp,log,sin,cos,constant,variable"
# High enough that only the clock stops a run.
UNLIMITED = 2**31 - 1


def fit(problem: Problem, seed: int, settings: Settings) -> Answer:
    """Where a law is known the whole front counts. Elsewhere a fifth of the rows picks from it."""
    if settings.time != int(settings.time):
        raise ValueError("Operon takes its time limit in whole seconds")
    held_out = 0 if problem.law else len(problem.y) // 5
    search = SymbolicRegressor(
        allowed_symbols=SYMBOLS,
        objectives=["r2", "length"],
        optimizer_iterations=1,
        generations=UNLIMITED,
        max_evaluations=UNLIMITED,
        max_time=int(settings.time),
        n_threads=settings.threads,
        random_state=seed,
    )
    start = time.process_time()
    search.fit(problem.x[held_out:].astype(np.float32), problem.y[held_out:].astype(np.float32))
    details = {
        "cpu_seconds": time.process_time() - start,
        "generations": search.stats_["generations"],
    }

    columns = dict(zip(search.variables_, column_names(problem.x.shape[1]), strict=True))
    members = {_formula(member["tree"], columns) for member in search.pareto_front_}
    front = sorted(members, key=lambda member: (member.size, member.text))
    if not held_out:
        return Answer(None, front, details)
    x, y = problem.x[:held_out], problem.y[:held_out]
    return Answer(max(front, key=lambda member: r2(y, member(x))), front, details)


def _formula(tree: Any, columns: dict[int, str]) -> Formula:
    """A variable's weight, unless it is 1, counts as a constant and a product."""
    tokens = []
    for node in tree.Nodes:
        if node.IsVariable:
            name = columns[node.HashValue]
            tokens += [name] if node.Value == 1 else [name, repr(node.Value), "*"]
        else:
            tokens.append(repr(node.Value) if node.IsConstant else node.Name)
    return Formula(postfix.to_text(tokens), len(tokens))
