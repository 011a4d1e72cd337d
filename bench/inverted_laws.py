"""The Feynman laws solved for an input, as when a table's last column is not a law's left side."""

import ast
from collections import Counter

import numpy as np

from formula import column_names, evaluate, size_of
from laws import REQUIRED_SHARE, TEST_ROWS, TRAINING_ROWS, Law
from problem import Answer, Formula, Problem, Verdict, random_stream

# New points come from the same ranges, where an imitation can be close, so this is strict.
TOLERANCE = 1e-9
# The nodes that undoing a square or a `tanh` may add.
ADDED_SIZE = 8


def unknown_of(law: Law) -> int | None:
    """The deepest input in a sum or a function that `law` reads once, and is monotonic in."""
    depths: list[tuple[int, str]] = []

    def visit(node: ast.AST, depth: int, is_inside: bool) -> None:
        if isinstance(node, ast.Name):
            depths.append((depth if is_inside else 0, node.id))
        is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
        is_function = isinstance(node, ast.Call) and ast.unparse(node.func) != "sqrt"
        for child in ast.iter_child_nodes(node):
            visit(child, depth + 1, is_inside or is_sum or is_function)

    visit(ast.parse(law.formula), 0, False)
    uses = Counter(name for _, name in depths)
    columns = column_names(len(law.low))
    x = np.random.default_rng(0).uniform(law.low, law.high, (TEST_ROWS, len(columns)))
    for depth, name in sorted(depths, reverse=True):
        if depth > 0 and uses[name] == 1 and name in columns:
            moved = x.copy()
            moved[:, columns.index(name)] *= 1 + 1e-6
            rises = evaluate(law.formula, moved) > evaluate(law.formula, x)
            if rises.all() or not rises.any():
                return columns.index(name)
    return None


def problem(law: Law, unknown: int, seed: int) -> Problem:
    """The law's value takes the `unknown`'s column, and the unknown is the target."""
    shape = (TRAINING_ROWS + TEST_ROWS, len(law.low))
    x = random_stream(law.name, seed).uniform(law.low, law.high, shape)
    y = x[:, unknown].copy()
    x[:, unknown] = evaluate(law.formula, x)
    new, truth = x[TRAINING_ROWS:], y[TRAINING_ROWS:]
    largest = 1.5 * size_of(law.formula) + ADDED_SIZE

    def share(formula: Formula) -> float:
        return float(np.mean(np.abs(formula(new) - truth) <= TOLERANCE * np.abs(truth)))

    def is_law(formula: Formula) -> bool:
        return formula.size <= largest and share(formula) >= REQUIRED_SHARE

    def judge(answer: Answer) -> Verdict:
        best = max(answer.formulas(), key=lambda formula: (is_law(formula), share(formula)))
        return Verdict(best, share(best), is_law(best))

    return Problem(x[:TRAINING_ROWS], y[:TRAINING_ROWS], judge, f"{law.formula} for x{unknown}")
