"""`SymbolicRegressor` as scikit-learn's users meet it."""

import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import by_numpy
from estimators import holding
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from evolute import SymbolicRegressor


def quick(**options):
    return SymbolicRegressor(**{"generations": 10, "random_state": 0} | options)


@pytest.fixture
def x(rng):
    return rng.uniform(1, 3, (60, 3))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_formulas_use_the_names_of_columns(frame, x):
    table = frame({"flow rate (m3/s)": x[:, 0], "lambda": x[:, 1], "y": x[:, 2]})
    y = x[:, 0] / x[:, 1] * x[:, 2]
    model = quick(generations=None).fit(table, y)
    assert model.aliases_ == {"flow_rate_m3_s": "flow rate (m3/s)", "lambda_": "lambda"}
    assert list(model.feature_names_in_) == list(table.columns)
    printed = by_numpy(model.formula_, dict(zip([*model.aliases_, "y"], x.T, strict=True)))
    np.testing.assert_allclose(printed, y, rtol=1e-12)
    np.testing.assert_allclose(model.predict(table), y, rtol=1e-12)
    assert model.stop_ == "exact"


@pytest.mark.parametrize("kind", ["tree", "linear-gp"])
def test_each_member_predicts_with_its_text_and_has_its_loss(kind, x, rng):
    y, weights = np.sin(x[:, 0]) * x[:, 1] + rng.normal(0, 0.1, 60), rng.uniform(1, 2, 60)
    model = quick(model=kind).fit(x, y, sample_weight=weights)
    columns = {f"x{index}": column for index, column in enumerate(x.T)}
    assert len(model.front_) > 2
    assert [each.formula for each in model.front_ if each.recommended] == [model.formula_]
    assert list(pd.DataFrame(model.front_)["size"]) == [each.size for each in model.front_]
    for member in model.front_:
        predicted = model.predict(x, size=member.size)
        np.testing.assert_allclose(predicted, by_numpy(member.formula, columns), atol=1e-9)
        assert member.loss == pytest.approx(np.average((predicted - y) ** 2, weights=weights))


def test_rows_of_no_weight_are_ignored(x):
    y = 2 * x[:, 0]
    y[:10] = 100
    assert quick().fit(x, y, sample_weight=np.arange(60) >= 10).formula_ == "2*x0"


def test_several_targets(x, tmp_path):
    y = pd.DataFrame({"double": 2 * x[:, 0], "square": x[:, 1] ** 2})
    model = quick().fit(x, y)
    assert model.formula_ == ["2*x0", "x1**2"]
    np.testing.assert_allclose(model.predict(x), y)
    with pytest.raises(ValueError, match="each of estimators_"):
        model.save(tmp_path / "model.json")
    assert "square" in model.estimators_[1].latex()
    np.testing.assert_allclose(model.estimators_[1].predict(x), y["square"])
    assert quick().fit(x, y[["double"]]).predict(x).shape == (60, 1)


def test_the_time_is_for_all_targets_together(x, rng):
    start = time.monotonic()
    model = SymbolicRegressor(max_time=1).fit(x, rng.normal(size=(60, 30)))
    assert time.monotonic() - start < 25
    assert set(model.stop_) == {"time"}


def test_a_run_is_repeated_from_its_training_on_any_number_of_threads(x, rng):
    y = np.exp(x[:, 0]) + rng.normal(0, 0.3, 60)
    timed = SymbolicRegressor(max_time=0.2, n_jobs=1).fit(x, y)
    seed, generations = timed.training_["seed"], timed.training_["generations"]
    again = quick(generations=generations, random_state=seed, n_jobs=3).fit(x, y)
    assert again.front_ == timed.front_


@pytest.mark.parametrize("source", [np.int64, np.random.RandomState, np.random.default_rng])
def test_random_state(source, x):
    def seed(value):
        return quick(random_state=source(value)).fit(x, x[:, 0]).training_["seed"]

    assert seed(1) == seed(1) != seed(2)


def test_a_warm_start_keeps_what_a_cold_one_does_not_find(x, tmp_path):
    law = "sin(x0*x1 + exp(x2))/log(x0 + x2**x1)"
    model = holding(tmp_path, law).set_params(generations=1, random_state=0, operators=None)
    y = model.predict(x)
    assert clone(model).fit(x, y).score(x, y) < 0.9
    assert model.set_params(warm_start=True).fit(x, y).score(x, y) > 1 - 1e-9
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.fit(x[:, :2], y)


def test_pipelines_and_cross_validation_in_other_processes(x):
    pipeline = make_pipeline(FunctionTransformer(np.log), quick(n_jobs=1))
    scores = cross_val_score(pipeline, x, x[:, 0] * x[:, 1], cv=2, n_jobs=2, error_score="raise")
    assert min(scores) > 0.99


LAYOUTS = {
    "rows": lambda x: x,
    "columns": np.asfortranarray,
    "float32": lambda x: x.astype(np.float32),
    "integers": lambda x: (9 * x).astype(int),
    "big-endian": lambda x: x.astype(">f8"),
    "slice": lambda x: np.pad(np.repeat(x, 2, axis=1), 1, constant_values=np.nan)[1:-1:3, 1:-1:2],
    "reversed": lambda x: x[::-1, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], (7, 3)),
    "misaligned": lambda x: np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape),
    "one row": lambda x: x[5:6],
    "lists": lambda x: x.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_predict_reads_any_layout(layout, rng, tmp_path):
    given = LAYOUTS[layout](rng.uniform(1, 3, (10_001, 3)))
    a, b, c = np.array(given, dtype=float).T
    predicted = holding(tmp_path, "x0 - x1/x2").predict(given)
    np.testing.assert_array_equal(predicted, a - b / c, strict=True)


def test_a_device_fits_and_predicts(device, x):
    model = quick(device=device).fit(x, x[:, 0] * x[:, 1])
    assert model.training_["device"].startswith(device)
    np.testing.assert_allclose(model.predict(x), x[:, 0] * x[:, 1])


def test_rows_outside_the_domain_are_counted(tmp_path):
    with pytest.warns(RuntimeWarning, match="not finite on 2 of 3 rows"):
        predicted = holding(tmp_path, "log(x0)", columns=["x0"]).predict([[1], [0], [-1]])
    np.testing.assert_array_equal(predicted, [0, -np.inf, np.nan])


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_refused_even_in_unused_columns(value, word, x):
    model, bad = quick().fit(x, x[:, 0]), x.copy()
    bad[41, 2] = value
    with pytest.raises(ValueError, match=f"`x2` contains {word} at index 41"):
        model.predict(bad)
    for arguments in [(bad, x[:, 0]), (x, bad[:, 2]), (x, x[:, 0], bad[:, 2])]:
        with pytest.raises(ValueError, match=word):
            model.fit(*arguments)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (x[:0], y[:0]), "0 sample"),
        (lambda x, y: (x[:, 0], y), "Expected 2D array"),
        (lambda x, y: (x, y[1:]), "inconsistent numbers of samples"),
        (lambda x, y: (x, np.ones((60, 2, 2))), "dim 3"),
        (lambda x, y: (np.full((60, 2), "text"), y), "could not convert string"),
        (lambda x, y: (pl.DataFrame({"a": [*map(str, y[1:]), "ND"]}), y), "also `ND`"),
        (lambda x, y: (pd.DataFrame(x, columns=["a", "b", "a"]), y), "two columns|unique|uplicate"),
        (lambda x, y: (x, ["high"] * 60), "could not convert string"),
        (lambda x, y: (x, y, -y), "Negative values"),
        (lambda x, y: (x, y, y[1:]), "X has 60 rows"),
        (lambda x, y: (x, 1e200 * y), "change its unit"),
    ],
)
def test_bad_data_leaves_the_last_fit_as_it_was(change, message, x):
    table = pd.DataFrame(x[:, :2], columns=["p", "q"])
    model = quick().fit(table, x[:, 1])
    with pytest.raises(ValueError, match=message):
        model.fit(*change(x, x[:, 0]))
    np.testing.assert_array_equal(model.predict(table), x[:, 1])
    assert list(model.feature_names_in_) == ["p", "q"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_time": 0}, ValueError, "max_time"),
        ({"max_time": np.nan}, ValueError, "max_time"),
        ({"max_time": 1e300}, ValueError, "max_time"),
        ({"max_time": "10"}, TypeError, "max_time"),
        ({"generations": -1}, ValueError, "generations"),
        ({"generations": 2.5}, TypeError, "generations"),
        ({"max_size": 501}, ValueError, "from 1 to 500"),
        ({"max_size": None}, TypeError, "max_size must be"),
        ({"model": "forest"}, ValueError, "tree or linear-gp"),
        ({"operators": ["sin", "zeta"]}, ValueError, "unknown operator `zeta`"),
        ({"operators": [np.sin]}, TypeError, "an operator"),
        ({"device": "tpu"}, ValueError, "unknown device"),
        ({"device": "cuda:99"}, RuntimeError, "(?i)cuda|NVIDIA"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"random_state": -1}, ValueError, "random_state"),
        ({"random_state": "seed"}, ValueError, "cannot be used to seed"),
    ],
)
def test_bad_options(options, error, message, x):
    model = quick(**options)
    with pytest.raises(error, match=message):
        model.fit(x, x[:, 0])
    with pytest.raises(NotFittedError):
        model.predict(x)


def test_predict_needs_the_columns_of_the_fit_and_a_size_on_the_front(x, tmp_path):
    model = holding(tmp_path, "a + b", columns=["a", "b", "c"])
    for columns, message in [("abd", "unseen at fit time"), ("bac", "same order")]:
        with pytest.raises(ValueError, match=message):
            model.predict(pd.DataFrame(x, columns=list(columns)))
    with pytest.raises(ValueError, match="its smallest has size 3"):
        model.predict(pd.DataFrame(x, columns=list("abc")), size=2)
