"""How the benchmark scales a table for a peer, and judges what the peer finds."""

import sys

import numpy as np
import pytest
from conftest import ROOT

sys.path.append(str(ROOT / "bench"))
import peers
import published_laws
import rescaling
from problem import Answer, Formula, Problem
from published_laws import Law, Variable
from results import Settings

SETTINGS = Settings("peer", 1, 1)
COULOMB = Law(
    "coulomb",
    "8.99e9 * x0 * cos(x2) / x1**2",
    [
        Variable("loguniform", 1e-60, 1e-58, "+-"),
        Variable("loguniform", 1e3, 1e6),
        Variable("uniform", 0, 6),
    ],
)


def peer_that_finds(shape):
    """It fits a factor and an offset to `shape` in float32, as Operon does."""

    def search(x, y, _seed, _settings):
        x, y = x.astype(np.float32), y.astype(np.float32)
        factor, offset = np.polyfit(Formula(shape, 0)(x), y, 1)
        return Answer(None, [Formula(f"{offset} + {factor} * ({shape})", 99)])

    return search


@pytest.mark.parametrize("variant", ["", "noise"])
@pytest.mark.parametrize(
    ("shape", "is_law"),
    [
        ("(0.3 * x0) * cos(1.0001 * x2) / square(x1 * 1.7)", True),
        ("(0.3 * x0) * cos(1.0001 * x2) / (x1 * 1.7)", False),
        ("x0 * cos(x2) / square(x1)" + " * (x2 / x2)" * 5, False),
    ],
)
def test_a_peer_is_judged_on_its_form_in_the_tables_own_units(variant, shape, is_law):
    problem = published_laws.problem(COULOMB, 0, variant)
    answer = rescaling.search(peer_that_finds(shape), problem.x, problem.y, 0, SETTINGS)
    assert problem.judge(answer).solved == is_law


def test_only_columns_far_from_one_are_scaled(rng):
    x = rng.uniform(1, 2, (50, 3)) * [1e-9, 5, 1e200]

    def search(scaled, y, _seed, _settings):
        assert np.median(scaled[:, [0, 2]], axis=0) == pytest.approx(1)
        assert np.array_equal(scaled[:, 1], x[:, 1])
        assert np.mean(y**2) == pytest.approx(1)
        return Answer(None, [Formula("log(-x0)", 3), Formula("1.01 * x2", 3)])

    best = rescaling.search(search, x, x[:, 2], 0, SETTINGS).front[0]
    assert best(x) == pytest.approx(x[:, 2], rel=1e-12)


@pytest.mark.parametrize(
    ("formula", "size"),
    [
        ("0.1 + 2 * ((3 * x0) * (x1 / -4))", 3),
        ("sin(2 * x0 + 1) - 5", 4),
        ("2 / x0", 3),
        ("2 * 3", 1),
    ],
)
def test_scaling_adds_nothing_to_a_size(formula, size):
    assert rescaling.size_without_scaling(formula) == size


def test_without_a_law_rows_that_the_peer_has_not_seen_pick_the_formula(rng):
    x = rng.uniform(1, 2, (50, 2))
    front = [Formula("x0", 1), Formula("x1", 1)]
    seen = []

    def search(x, _y, _seed, _settings):
        seen.append(len(x))
        return Answer(None, front)

    assert peers.fit(search, Problem(x, x[:, 1], None), 0, SETTINGS).model == front[1]
    assert peers.fit(search, Problem(x, x[:, 1], None, law="x1"), 0, SETTINGS).model is None
    assert seen == [40, 50]
