"""`evolute.minimize` and `evolute.Optimizer`."""

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from evolute import Optimizer, minimize

BOX = [(-5, 5)] * 3
SAMPLES = sorted(Path(__file__).parents[1].glob("optimizers/*.pickle"))


def sphere(x):
    return ((x - 1.5) ** 2).sum(axis=-1)


def test_every_kind_of_objective_gives_the_same_search():
    def spoiling(x):
        assert threading.current_thread() is threading.main_thread()
        x -= 1.5
        return (x**2).sum(keepdims=True)

    options = {"bounds": BOX, "algorithm": "cma-es", "max_evaluations": 703, "seed": 0}
    with ThreadPoolExecutor(2) as executor:
        results = [
            minimize(spoiling, **options),
            minimize(sphere, vectorized=True, **options),
            minimize(sphere, executor=executor, **options),
            minimize("sum((x - 1.5)**2)", **options),
            minimize(
                "(x0 - 1.5)**2 + (x1 - 1.5)**2 + (x[2] - 1.5)**2",
                callback=lambda _: None,
                **options,
            ),
        ]
    for result in results:
        assert result.x.tolist() == results[0].x.tolist() == pytest.approx([1.5] * 3, abs=1e-3)
        assert (result.nfev, result["stop"], result.success) == (703, "evaluations", True)
    assert pickle.loads(pickle.dumps(results[0])).fun == sphere(results[0].x)


def test_named_integer_and_log_variables():
    bounds = {"n": (0, 99), "rate": (1e-9, 1), "w[2]": (-3, 3), "v": [(0, 1), (2, None)]}
    formula = "-(n - 6.8)**2 - (log10(rate) + 7)**2 - sum((w - v)**2) - (v[1] - 2.5)**2 + v[0]"
    options = {"integer": ["n"], "log": "rate", "x0": {"v": [0, 9]}, "maximize": True}
    result = minimize(formula, bounds, seed=0, **options)
    assert result.x == pytest.approx([7, 1e-7, 1, 2.5, 1, 2.5], rel=1e-5)
    assert result.variables["n"] == 7 and result.fun == pytest.approx(0.96)


def test_a_start_without_bounds_and_a_target():
    result = minimize(sphere, x0=[300, -200], step=5, target=1e-9, seed=0)
    assert result.fun <= 1e-9 and result.stop == "target" and result.nfev < 500


@pytest.mark.parametrize(
    "constraints",
    [
        ["x[0] + x[1] == 1", "x[2] >= 2"],
        [{"type": "eq", "fun": lambda x, s: x[0] + x[1] - s, "args": [1]}, "x[2] >= 2"],
        [{"type": "ineq", "fun": lambda x: [x[2] - 2, 1 - x[0] - x[1]]}],
        NonlinearConstraint(lambda x: [x[0] + x[1], x[2]], [1, 2], [1, np.inf]),
        LinearConstraint([[1, 1, 0], [0, 0, 1]], [1, 2], [1, 4]),
    ],
)
@pytest.mark.parametrize("objective", [sphere, "sum((x - 1.5)**2)"])
def test_constraints_in_every_form(objective, constraints):
    bounds = Bounds([-5] * 3, 5)
    result = minimize(objective, bounds, constraints=constraints, max_evaluations=1000, seed=0)
    assert result.success and result.x == pytest.approx([0.5, 0.5, 2], abs=1e-5)


def test_scipy_s_scalar_bounds_serve_every_variable_of_the_start():
    bounds = Bounds(-5, 1, keep_feasible=True)
    assert minimize(sphere, bounds, x0=[0, 0, 0], max_evaluations=300).x.tolist() == [1, 1, 1]


def test_a_front_of_zdt1():
    def zdt1(x):
        g = 1 + 9 * x[:, 1:].mean(axis=1)
        return np.column_stack([x[:, 0], g - np.sqrt(x[:, 0] * g)])

    result = minimize(zdt1, [(0, 1)] * 10, vectorized=True, n_objectives=2, generations=150, seed=0)
    first, second = result.pareto_fun.T
    assert np.array_equal(zdt1(result.pareto_x), result.pareto_fun)
    assert np.abs(second - (1 - np.sqrt(first))).max() < 0.02
    assert np.diff([0, *first, 1]).max() < 0.03


def failing(x):
    if x[0] > 2:
        raise KeyError("too far")
    return sphere(x)


@pytest.mark.parametrize("threads", [False, True])
def test_an_error_is_passed_on_with_the_best_so_far_or_skipped(threads):
    with ThreadPoolExecutor(2) as executor:
        options = {"max_evaluations": 2000, "seed": 0, "executor": executor if threads else None}
        with pytest.raises(KeyError, match="too far") as caught:
            minimize(failing, BOX, **options)
        with pytest.warns(UserWarning, match="skipped .* KeyError"):
            skipped = minimize(failing, BOX, on_error="skip", **options)
    assert caught.value.result.fun == sphere(caught.value.result.x)
    assert skipped.fun < 1e-10 and skipped.nfev == 2000


def test_an_objective_that_is_finite_nowhere_is_no_success():
    result = minimize(lambda x: np.nan, BOX, max_evaluations=300)
    assert not result.success and np.isnan(result.fun) and "not finite" in result.message
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        assert not minimize(lambda x: 1 / 0, BOX, max_evaluations=30, on_error="skip").success


def test_time_and_ctrl_c_end_a_generation_with_the_best_so_far():
    seen = []

    def slow(x):
        time.sleep(0.01)
        return sphere(x)

    def interrupted(x):
        if len(seen) == 5:
            raise KeyboardInterrupt
        seen.append(sphere(x))
        return seen[-1]

    timed = minimize(slow, BOX, "swarm", max_time=0.1, population=1000)
    assert timed.stop == "time" and 0 < timed.nfev <= 11
    with pytest.warns(UserWarning, match="interrupted"):
        result = minimize(interrupted, BOX, "swarm")
    assert (result.fun, result.nfev, result.stop) == (min(seen), 5, "interrupted")


def test_a_callback_ends_the_search_and_a_report_is_written(tmp_path):
    result = minimize(
        sphere, BOX, callback=lambda best: best.nit == 3, report=tmp_path / "page.html"
    )
    assert (result.nit, result.stop) == (3, "interrupted")
    assert "<svg" in (tmp_path / "page.html").read_text()


def test_a_report_that_cannot_be_written_costs_no_search(tmp_path):
    for options in [{"report": tmp_path}, dict.fromkeys(["report", "checkpoint"], tmp_path / "a")]:
        with pytest.raises(OSError, match="cannot save the report"):
            minimize(pytest.fail, BOX, **options)
    page = tmp_path / "page"
    with pytest.raises(OSError) as caught:
        minimize(sphere, BOX, generations=1, callback=lambda _: page.mkdir(), report=page)
    assert caught.value.result.nit == 1


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        (lambda x: x, {}, r"has the shape \(6, 3\), not \(6,\)"),
        (lambda x: x, {"on_error": "skip"}, "has the shape"),
        (lambda x: x.sum(), {"vectorized": True}, r"has the shape \(\)"),
        (lambda x: x.sum(axis=0), {"vectorized": True}, r"has the shape \(3,\)"),
        (lambda x: None, {}, "real numbers, not None"),
        (lambda x: 1j, {}, "real numbers"),
        ("y", {}, "unknown name `y`"),
        (sphere, {"bounds": [(0, 1), (2, 1)]}, r"`x\[1\]` has reversed bounds"),
        (sphere, {"bounds": [(0, np.nan)]}, "NaN"),
        (sphere, {"bounds": (0, 1)}, "must be a .low, high. pair"),
        (sphere, {"bounds": []}, "no variables"),
        (sphere, {"x0": [1, 2]}, "x0 has the shape"),
        (sphere, {"integer": ["n"]}, "unknown variable 'n'"),
        (sphere, {"algorithm": "annealing"}, "unknown algorithm"),
        (sphere, {"max_evaluations": -1}, "max_evaluations"),
        (sphere, {"max_time": np.nan}, "max_time"),
        (sphere, {"constraints": [sphere]}, "a constraint is"),
        (sphere, {"constraints": LinearConstraint([1, 1, 1], 0, 1, True)}, "keep_feasible"),
        (sphere, {"constraints": NonlinearConstraint(sphere, np.nan, 1)}, "bound is NaN"),
        (sphere, {"device": "opencl"}, "only formulas"),
    ],
)
def test_bad_input_names_its_cause(objective, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        minimize(objective, **({"bounds": BOX} | options))


def finish(optimizer):
    while not optimizer.done:
        points = optimizer.ask()[::-1]
        optimizer.tell(points, sphere(points))
    return optimizer.result


def test_an_optimizer_goes_on_from_a_pickle():
    optimizer = Optimizer(BOX, max_evaluations=3000, constraints="x[0] <= 1", seed=0)
    points = optimizer.ask()
    copy = pickle.loads(pickle.dumps(optimizer))
    assert np.array_equal(copy.ask(), points)
    assert finish(copy).x.tolist() == finish(optimizer).x.tolist() == pytest.approx([1, 1.5, 1.5])
    assert copy.ask().shape == (0, 3)


def test_the_stored_sample_opens():
    assert SAMPLES
    for sample in SAMPLES:
        for optimizer in pickle.loads(sample.read_bytes()):
            before = optimizer.result
            after = finish(optimizer)
            assert 0 < before.nfev < after.nfev == 3000 and after.fun < 0.26


def test_a_wrong_tell_or_a_damaged_pickle_is_refused():
    optimizer = Optimizer(BOX, "swarm")
    with pytest.raises(ValueError, match="each must have 3 values"):
        optimizer.tell(np.zeros((1, 2)), [0])
    points = optimizer.ask()
    with pytest.raises(ValueError, match="must be from -5 to 5"):
        optimizer.tell(points + 9, sphere(points))
    with pytest.raises(ValueError, match="has the shape"):
        optimizer.tell(points, sphere(points)[1:])
    optimizer.tell(points, sphere(points), inequalities=points[:, 0])
    with pytest.raises(ValueError, match="after 1 and 0 before"):
        optimizer.tell(points := optimizer.ask(), sphere(points))
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(optimizer).replace(b"portfolio", b"portfoliO"))
