"""Constraints hold in any units, and a strict inequality is strict."""

import pickle

import numpy as np
import pytest

from evolute import Optimizer, minimize

BOX = {"x": (0, 10), "y": (0, 10)}


@pytest.mark.parametrize("algorithm", ["auto", "cma-es", "l-shade"])
@pytest.mark.parametrize("scale", [1e-30, 1e-12, 1, 1e25])
def test_an_equality_holds_in_any_units(algorithm, scale):
    constraint = f"{scale}*x*y == {3.3 * scale}"
    result = minimize("x + y", BOX, algorithm, 20_000, seed=0, constraints=constraint)
    assert result.success and result.x.prod() == pytest.approx(3.3, rel=2e-8)
    assert algorithm == "cma-es" or result.fun == pytest.approx(2 * 3.3**0.5, rel=1e-6)


@pytest.mark.parametrize("kind", ["eq", "ineq"])
@pytest.mark.parametrize(
    ("bounds", "product"),
    [([(1e-7, 1e-4)] * 2, 4e-12), ([(0, 1e4)] * 2, 4), ([(1e8, 1e12)] * 2, 2.1e20)],
)
def test_a_function_holds_for_variables_of_any_size(kind, bounds, product):
    constraint = {"type": kind, "fun": lambda x: x[0] * x[1] - product}
    result = minimize(np.sum, bounds, max_evaluations=4000, seed=0, constraints=constraint)
    assert result.success and result.x.prod() == pytest.approx(product, rel=2e-8, abs=0)
    assert result.fun == pytest.approx(2 * product**0.5, rel=1e-6, abs=0)


def test_constraints_of_unlike_scales_hold_together():
    constraints = ["1e-20*x*y == 4e-20", "1e15*z*z == 4.41e15", "1e-9*x >= 2.5e-9"]
    bounds = BOX | {"z": (0, 10)}
    result = minimize("x + y + z", bounds, max_evaluations=5000, seed=0, constraints=constraints)
    assert result.success and result.x == pytest.approx([2.5, 1.6, 2.1], rel=1e-6)


def test_a_tiny_equality_that_cannot_hold_is_no_success():
    result = minimize("x", BOX, max_evaluations=3000, seed=0, constraints="1e-15*x*y == 1e-12")
    assert not result.success and result.violation == pytest.approx(9e-13, rel=1e-6, abs=0)


def test_a_tolerance_that_is_given_is_in_the_constraint_s_units():
    options = {"max_evaluations": 20_000, "seed": 0, "constraints": "x == 5", "tolerance": 0.5}
    assert minimize("x + y", BOX, "cma-es", **options).fun == pytest.approx(4.5)


def test_told_equalities_keep_their_scales_through_a_pickle():
    optimizer = Optimizer([(1e-7, 1e-4)] * 2, max_evaluations=600, seed=0)
    while not optimizer.done:
        points = optimizer.ask()
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell(points, points.sum(axis=1), equalities=points.prod(axis=1) - 4e-12)
    assert optimizer.result.success and optimizer.result.x == pytest.approx([2e-6] * 2, rel=1e-4)


@pytest.mark.parametrize(
    ("algorithm", "constraints", "best"),
    [
        ("auto", "x > 3", 4),
        ("l-shade", "3 < x", 4),
        ("auto", "3 >= 6 - x", 3),
        ("auto", ["3 < x < 7", "y == x/2"], 4),
        ("cma-es", ["3 < x < 7", "y == x/2"], 4),
    ],
)
def test_a_strict_inequality_excludes_equal_sides(algorithm, constraints, best):
    options = {"integer": "x", "constraints": constraints, "seed": 0}
    result = minimize("x + y", BOX, algorithm, 20_000, **options)
    # Without a descent, one seed in ten ends short of the equality's last digits.
    assert result.x[0] == best and (result.success or algorithm == "cma-es")


def test_a_strict_inequality_of_real_numbers_is_approached_or_flagged():
    options = {"max_evaluations": 3000, "seed": 0}
    assert 3 < minimize("x", {"x": (0, 9)}, constraints="x > 3", **options).fun < 3 + 1e-12
    result = minimize("x", {"x": (0, 9)}, constraints="x > 9", **options)
    assert not result.success and "strict" in result.message


def test_e_is_euler_s_number_as_a_base():
    result = minimize("e**x - 2*x", {"x": (-3, 3)}, max_evaluations=500, seed=0)
    assert result.x == pytest.approx([np.log(2)])
