"""Choices, batches, late values and histories, as experiments need them."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from evolute import Choice, Optimizer, minimize

SPACE = {"kind": Choice(["a", "b", None]), "x": (0, 1)}


def loss(point):
    kind, x = point
    return (x - 0.3) ** 2 + {"a": 1, "b": 2, None: 0}[kind]


def bowl(x):
    return ((x - 0.3) ** 2).sum(axis=-1)


def test_a_function_gets_the_choices_themselves():
    result = minimize(loss, SPACE, max_evaluations=40, seed=0, x0={"kind": "b"})
    assert result.variables == {"kind": None, "x": pytest.approx(0.3, abs=1e-4)}
    assert loss(result.x) == result.fun
    waves = Choice([np.sin, np.cos])
    result = minimize(lambda v: v[0](v[1]), [waves, Choice([3, 0.5])], seed=0)
    assert list(result.x) == [np.cos, 3] and (result.nfev, result.stop) == (4, "converged")


def test_a_front_has_choices_too():
    result = minimize(lambda v: [loss(v), v[1]], SPACE, n_objectives=2, max_evaluations=40, seed=0)
    assert len(result.pareto_x) >= 8
    assert [loss(x) for x in result.pareto_x] == list(result.pareto_fun[:, 0])


def test_batches_are_told_late_in_part_and_rounded(rng):
    optimizer = Optimizer([(-1, 1)] * 3, max_evaluations=64, seed=0)
    late = optimizer.ask(4)
    while optimizer.result.nfev < 60:
        points = optimizer.ask(6).round(2)
        assert len(points) == 6
        for x in rng.permutation(points):
            optimizer.tell(x, bowl(x))
        optimizer = pickle.loads(pickle.dumps(optimizer))
    assert len(optimizer.ask(6)) == 0 and np.array_equal(optimizer.ask(), late)
    optimizer.tell(late, bowl(late))
    assert optimizer.done and optimizer.result.fun == bowl(optimizer.result.x) < 1e-3


def test_earlier_experiments_are_told_by_name():
    earlier = pd.DataFrame({"x": [0.1, 0.5, 0.9], "kind": ["a", "b", "a"]})
    optimizer = Optimizer(SPACE, seed=0)
    optimizer.tell(earlier, [3, 1, 2])
    assert optimizer.result.variables == {"kind": "b", "x": 0.5}


@pytest.mark.parametrize(
    ("point", "cause"),
    [
        (["c", 0.5], r"`kind` is 'c', which is not among its choices"),
        (["a", 1.5], r"in point 2 `x` is 1.5, and must be from 0 to 1"),
        (["a"], "points"),
    ],
)
def test_a_point_that_does_not_fit_is_refused_with_nothing_told(point, cause):
    optimizer = Optimizer(SPACE, seed=0)
    with pytest.raises(ValueError, match=cause):
        optimizer.tell([["a", 0.5], point], [1, 2])
    assert optimizer.result.nfev == 0


def test_an_executor_is_kept_busy_by_the_models():
    together = threading.Barrier(3, timeout=60)
    calls = []

    def objective(x):
        calls.append(x)
        if 12 < len(calls) <= 15:
            together.wait()
        return bowl(x)

    with ThreadPoolExecutor(3) as executor:
        result = minimize(objective, [(-1, 1)] * 2, max_evaluations=30, executor=executor, seed=0)
    assert result.nfev == 30 and result.fun < 1e-3


@pytest.mark.parametrize("threads", [0, 3])
def test_a_history_keeps_every_evaluation_before_a_crash(tmp_path, threads):
    path, calls = tmp_path / "runs.csv", []

    def objective(point):
        calls.append(tuple(point))
        if len(calls) == 3:
            raise RuntimeError("the power failed")
        return loss(point)

    limit = {"type": "ineq", "fun": lambda point: point[1] - 0.4}
    with ThreadPoolExecutor(3) as executor:
        options = {"max_evaluations": 40, "history": path, "constraints": limit}
        options["executor"] = executor if threads else None
        with pytest.raises(RuntimeError, match="power"):
            minimize(objective, SPACE, **options)
        assert len(pd.read_csv(path)) == len(calls) - 1
        with pytest.warns(UserWarning, match="went on from"):
            result = minimize(objective, SPACE, **options)
    kept = pd.read_csv(path, keep_default_na=False)
    assert list(kept)[:4] == ["kind", "x", "value", "inequality_1"]
    assert len(kept) == result.nfev == 40 == len(calls) - 1
    assert result.variables == {"kind": None, "x": pytest.approx(0.4, abs=1e-3)}


def test_an_optimizer_goes_on_from_its_history(tmp_path):
    first = Optimizer(SPACE, history=tmp_path / "runs.csv")
    points = first.ask(5)
    first.tell(points[1:], [loss(point) for point in points[1:]])
    with pytest.warns(UserWarning, match="the 4 evaluations"):
        second = Optimizer(SPACE, history=tmp_path / "runs.csv")
    assert second.result.variables == first.result.variables
    with pytest.raises(TypeError, match="history"):
        pickle.dumps(second)


@pytest.mark.parametrize("algorithm", ["auto", "bayesian", "cma-es"])
def test_rounded_experiments_go_on_from_day_to_day(tmp_path, algorithm):
    path = tmp_path / "runs.csv"
    for _ in range(8):
        optimizer = Optimizer([(0, 1)] * 2, algorithm, history=path)
        points = optimizer.ask(4).round(3)
        optimizer.tell(points, bowl(points))
    kept = pd.read_csv(path)
    assert len(kept) == 32 and len(kept.drop_duplicates()) >= 24
    assert algorithm == "cma-es" or kept["value"].min() < 1e-4


def test_names_are_never_read_by_position():
    optimizer = Optimizer({"heat": (0, 99), "time": (0, 99)})
    frame = pd.DataFrame({"time": [30], "heat": [80], "loss": [1.0]})
    for value, point in [(3, frame.iloc[0]), (2, {"time": 30, "heat": 80}), ([1], frame)]:
        optimizer.tell(point, value)
        assert optimizer.result.variables == {"heat": 80, "time": 30}
    with pytest.raises(ValueError, match="have the names"):
        optimizer.tell(frame.rename(columns={"heat": "Heat"}), [0])


def test_numbers_beside_labels_stay_the_choices_themselves():
    space = [Choice([32, 16]), Choice(["a", "bb"])]
    assert list(minimize(lambda v: len(range(v[0])) + len(v[1]), space).x) == [16, "a"]


def test_a_noisy_result_is_a_mean_with_workers_and_after_a_rerun(tmp_path, rng):
    options = {"bounds": [(0, 1)] * 2, "noisy": True, "history": tmp_path / "runs.csv"}
    for budget, workers in [(30, 4), (60, 1), (60, 1)]:
        result = minimize(
            lambda x: bowl(x) + 0.02 * rng.normal(),
            max_evaluations=budget,
            workers=workers,
            **options,
        )
        kept = pd.read_csv(options["history"], float_precision="round_trip")
        assert len(kept) == budget and result.fun not in set(kept["value"])


@pytest.mark.parametrize("seed", range(3))
def test_many_workers_leave_room_to_meet_an_equality(seed):
    options = {"max_evaluations": 40, "workers": 8, "seed": seed}
    result = minimize(bowl, [(0, 1)] * 2, constraints="x[0] + x[1] == 1", **options)
    assert result.success and result.fun == pytest.approx(0.08, abs=1e-4)


def test_a_history_without_the_constraints_values_is_refused_at_once(tmp_path):
    options = {"bounds": [(0, 1)] * 2, "max_evaluations": 10, "history": tmp_path / "runs.csv"}
    minimize(bowl, **options)
    with pytest.raises(ValueError, match="no values of the constraints"):
        minimize(bowl, constraints={"type": "ineq", "fun": np.sum}, **options)
