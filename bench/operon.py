"""Operon's search, with its trees rewritten as formulas so that they are judged in float64."""

import time
from typing import Any

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

import postfix
from formula import Array, column_names
from problem import Answer, Formula
from results import Settings

SYMBOLS = "add,sub,mul,div,sqrt,square,exp,log,sin,cos,constant,variable"
# High enough that only the clock stops a run.
UNLIMITED = 2**31 - 1


def search(
    x: Array, y: Array, seed: int, settings: Settings, population: int = 1000, steps: int = 1
) -> Answer:
    """Each child's constants get so many `steps` of Levenberg-Marquardt."""
    if settings.time != int(settings.time):
        raise ValueError("Operon takes its time limit in whole seconds")
    model = SymbolicRegressor(
        allowed_symbols=SYMBOLS,
        objectives=["r2", "length"],
        population_size=population,
        optimizer_iterations=steps,
        generations=UNLIMITED,
        max_evaluations=UNLIMITED,
        max_time=int(settings.time),
        n_threads=settings.threads,
        random_state=seed,
    )
    start = time.process_time()
    model.fit(x.astype(np.float32), y.astype(np.float32))
    details = {
        "cpu_seconds": time.process_time() - start,
        "generations": model.stats_["generations"],
    }

    columns = dict(zip(model.variables_, column_names(x.shape[1]), strict=True))
    members = {_formula(member["tree"], columns) for member in model.pareto_front_}
    front = sorted(members, key=lambda member: (member.size, member.text))
    return Answer(None, front, details)


def search_for_law(x: Array, y: Array, seed: int, settings: Settings) -> Answer:
    """In a few seconds, fewer formulas that are fitted better recover more published laws."""
    return search(x, y, seed, settings, population=300, steps=5)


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
