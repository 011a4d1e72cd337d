"""Real regression tables, judged by R2 on held-out rows."""

from pathlib import Path

import numpy as np

from formula import Array
from problem import Answer, Problem, Verdict, r2, random_stream

TRAINING_SHARE = 0.75
MAX_TRAINING_ROWS = 10_000
SRBENCH_SEEDS = [
    *(23654, 15795, 860, 5390, 16850, 29910, 4426, 21962, 14423, 28020),
    *(29802, 21575, 11964, 11284, 22118, 6265, 11363, 27495, 16023, 8322),
    *(1685, 32052, 769, 26967, 30187, 32157, 23333, 2433, 5311, 5051),
]


def read(path: Path) -> tuple[Array, Array]:
    """The inputs and the target, which is the last column."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def split(path: Path, seed: int) -> tuple[Array, Array, Array, Array]:
    """The training inputs and target, and then the held-out ones."""
    x, y = read(path)
    order = random_stream(path.stem, seed).permutation(len(y))
    train, test = np.split(order, [int(TRAINING_SHARE * len(y))])
    train = train[:MAX_TRAINING_ROWS]
    return x[train], y[train], x[test], y[test]


def problem(path: Path, seed: int) -> Problem:
    return _held_out(*split(path, seed))


def srbench_problem(path: Path, seed: int) -> Problem:
    """The table as SRBench 2025 gives it to a method. `seed` counts its 30 splits from 0."""
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    table = np.column_stack(read(path))
    train, test = train_test_split(
        table, train_size=TRAINING_SHARE, random_state=SRBENCH_SEEDS[seed]
    )
    train, test = map(StandardScaler().fit(train).transform, (train, test))
    return _held_out(train[:, :-1], train[:, -1], test[:, :-1], test[:, -1])


def _held_out(x: Array, y: Array, test_x: Array, test_y: Array) -> Problem:
    def judge(answer: Answer) -> Verdict:
        assert answer.model, "held-out rows must not choose the model"
        score = r2(test_y, answer.model(test_x))
        return Verdict(answer.model, score if np.isfinite(score) else None)

    return Problem(x, y, judge)
