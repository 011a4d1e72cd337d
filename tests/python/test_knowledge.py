"""What the user knows, told to the estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from sklearn.base import clone

import evolute


@pytest.fixture
def frame(rng):
    t, band = rng.uniform(0, 5, 200), rng.choice(["g", "r"], 200)
    flux = np.where(band == "g", 2.0, 3.5) * np.exp(-((t / 2.2) ** 2)) + rng.normal(0, 0.01, 200)
    return pd.DataFrame({"band": band, "note": "seen", "t": t, "flux": flux})


def test_a_template_with_groups_of_text(frame, tmp_path):
    X, y = frame.drop(columns="flux"), frame["flux"]
    model = evolute.SymbolicRegressor(
        define="gauss(a) = exp(-a**2)",
        template="A[band]*gauss(t/width)",
        units={"t": "day", "flux": "Jy"},
        falling=["t"],
        loss="huber(0.05)",
    ).fit(X, y)
    found = {each.name: (abs(each.value), each.unit) for each in model.constants_}
    assert found == {
        "A[g]": (pytest.approx(2.0, rel=0.01), "Jy"),
        "A[r]": (pytest.approx(3.5, rel=0.01), "Jy"),
        "width": (pytest.approx(2.2, rel=0.01), "day"),
    }
    assert model.trends_ == {("falling", "t"): True}
    assert model.sympy().has(sympy.exp)
    predicted = model.predict(X)
    assert predicted == pytest.approx(y, abs=0.05)
    lower, upper = model.predict_interval(X, 0.9)
    assert 0.85 < np.mean((lower < y) & (y < upper)) < 0.95
    assert np.array_equal(model.predict(pl.DataFrame(X.to_dict("list"))), predicted)
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).predict_interval(X, 0.9), (lower, upper)
    )
    for method in (model.predict, model.predict_interval):
        with pytest.warns(RuntimeWarning, match="training saw no label 'i'"):
            assert np.isnan(method(X.assign(band="i"))).all()

    model.report(X, y, tmp_path / "r.html")
    model.save(tmp_path / "m.json")
    loaded = evolute.SymbolicRegressor.load(tmp_path / "m.json")
    assert np.array_equal(loaded.predict(X), predicted)
    assert clone(loaded).fit(X, y).predict(X) == pytest.approx(predicted, abs=1e-4)


def test_an_array_s_ignored_column_serves_the_loss(rng):
    X = rng.uniform(1, 3, (100, 3))
    options = {"ignore": "x1", "require": ["x2"], "costs": {"*": 2}, "generations": 10}
    loss = "abs(prediction - target)/x1"
    model = evolute.SymbolicRegressor(loss=loss, **options).fit(X, X[:, 0] * X[:, 2])
    assert (model.formula_, model.front_[-1].size, model.front_[-1].cost) == ("x0*x2", 3, 4)
    assert model.predict(X) == pytest.approx(X[:, 0] * X[:, 2])
    assert "<th>loss</th>" in model._repr_html_()


def test_an_array_keeps_its_order_of_columns_through_a_file(rng, tmp_path):
    X = np.column_stack([rng.choice([1.0, 2.0], 50), rng.normal(size=50), rng.uniform(1, 3, 50)])
    y = X[:, 0] ** 3 * X[:, 2]
    evolute.SymbolicRegressor(template="a[x0]*x2").fit(X, y).save(tmp_path / "m.json")
    assert evolute.SymbolicRegressor.load(tmp_path / "m.json").predict(X) == pytest.approx(y)


def test_a_hole_is_listed(frame):
    model = evolute.SymbolicRegressor(generations=30, template="f(t)/2", random_state=0)
    assert model.fit(frame[["t"]], frame["t"] ** 3).holes_ == ["f(t) = 2*t**3"]


def test_faults_are_value_errors_and_type_errors(frame):
    X, y = frame[["t"]], frame["flux"]
    with pytest.raises(ValueError, match="unknown unit `fortnight`"):
        evolute.SymbolicRegressor(units={"t": "fortnight"}).fit(X, y)
    with pytest.raises(TypeError, match="loss must be an instance of str"):
        evolute.SymbolicRegressor(loss=abs).fit(X, y)
