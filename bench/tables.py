"""Real regression tables, judged by R2 on held-out rows."""

from pathlib import Path

import numpy as np

from formula import Array
from problem import Answer, Problem, Verdict, r2, random_stream

TRAINING_SHARE = 0.75
MAX_TRAINING_ROWS = 10_000


def read(path: Path) -> tuple[Array, Array]:
    """The inputs and the target, which is the last column."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def problem(path: Path, seed: int) -> Problem:
    x, y = read(path)
    order = random_stream(path.stem, seed).permutation(len(y))
    train, test = np.split(order, [int(TRAINING_SHARE * len(y))])
    train = train[:MAX_TRAINING_ROWS]

    def judge(answer: Answer) -> Verdict:
        assert answer.model, "held-out rows must not choose the model"
        score = r2(y[test], answer.model(x[test]))
        return Verdict(answer.model, score if np.isfinite(score) else None)

    return Problem(x[train], y[train], judge)
