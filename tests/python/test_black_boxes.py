"""The estimators of networks and neighbours, and neuroevolution."""

import doctest
import pickle
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import neighbors
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

import evolute
from evolute import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    MLPClassifier,
    MLPRegressor,
    NearestNeighbors,
    Policy,
)

ROOT = Path(__file__).resolve().parents[2]
ESTIMATORS = [
    MLPRegressor(16, epochs=60),
    MLPClassifier(16, epochs=60),
    KNeighborsRegressor(),
    KNeighborsClassifier(),
    NearestNeighbors(),
]


@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_check_estimator(estimator, monkeypatch):
    # Without this the check under array API dispatch skips itself.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    for each, check in estimator_checks_generator(estimator):
        check(each)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("thing", [*map(type, ESTIMATORS), Policy, evolute.evolve])
def test_the_example_in_the_docstring(thing):
    names = {thing.__name__: thing, "np": np}
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, "", "", 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_agree_with_scikit_learn(rng, metric, weights):
    X, new, targets = rng.normal(size=(200, 4)), rng.normal(size=(50, 4)), rng.normal(size=(200, 2))
    labels = rng.choice(["2", "10", "1"], 200)
    for name, y, method in [
        ("Regressor", targets, "predict"),
        ("Classifier", labels, "predict_proba"),
    ]:
        ours, theirs = (
            getattr(module, f"KNeighbors{name}")(metric=metric, weights=weights).fit(X, y)
            for module in (evolute, neighbors)
        )
        np.testing.assert_allclose(
            getattr(ours, method)(new), getattr(theirs, method)(new), atol=1e-9
        )
    for searcher in (ours, NearestNeighbors(metric=metric).fit(X)):
        for queries in (new, None):
            np.testing.assert_allclose(searcher.kneighbors(queries), theirs.kneighbors(queries))


def test_bad_points_and_queries():
    index = NearestNeighbors(2, metric="cosine").fit([[1, 0], [0, 1], [1, 1]])
    for call, message in [
        (lambda: index.kneighbors([[1, 2]], 4), "4 neighbours were asked for, but there are 3"),
        (lambda: index.kneighbors([[1, 2, 3]]), "3 features"),
        (lambda: index.kneighbors([[1, 2], [np.nan, 1]]), "row 1 of the queries has NaN"),
        (lambda: index.fit([[1, 1, 1], [0, 0, 0]]), "row 1 of the points is a zero vector"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert index.kneighbors([[1, 0]], return_distance=False).tolist() == [[0, 2]]


def test_black_boxes_take_more_classes_than_a_formula():
    X = np.arange(120.0).reshape(-1, 1)
    assert KNeighborsClassifier(1).fit(X, np.arange(120) // 2).predict([[101]]) == [50]


def test_divergence_warns(rng):
    X = rng.normal(size=(50, 2))
    with pytest.warns(UserWarning, match="diverged"):
        model = MLPRegressor(learning_rate=1e9).fit(X, X[:, 0])
    assert model.stop_ == "diverged"
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(
    "model", [MLPClassifier(8, "tanh"), KNeighborsClassifier("auto", scale=True)]
)
def test_a_saved_model_loads_with_its_parameters(tmp_path, rng, model):
    X = rng.normal(size=(60, 2))
    model.fit(X, X[:, 0] > 0).save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.fit(X, X[:, 0] > 0).training_["method"] == model.training_["method"]
    with pytest.raises(ValueError, match=f"use {type(model).__name__}.load"):
        MLPRegressor.load(tmp_path / "model")
    model.report(X, X[:, 0] > 0, tmp_path / "page")
    assert f"evolute.{type(model).__name__}(" in (tmp_path / "page").read_text()


def test_pickles_of_version_1_open():
    sample = ROOT / "tests" / "pickles" / "black-boxes-1.pickle"
    X, *pairs = pickle.loads(sample.read_bytes())
    assert [type(each) for each, _ in pairs] == [*map(type, ESTIMATORS), Policy]
    for each, expected in pairs:
        names = ("predict_proba", "predict", "kneighbors", "__call__")
        method = next(getattr(each, name) for name in names if hasattr(each, name))
        np.testing.assert_allclose(method(X), expected, rtol=1e-12)


@pytest.mark.parametrize("rows", [1, 5000])
def test_a_population_runs_as_numpy_does(rng, rows):
    weights, inputs = rng.normal(size=(7, 122)), rng.normal(size=(7, rows, 3))
    first, bias, second, last = np.split(weights, [60, 80, 120], axis=1)
    hidden = np.tanh(inputs @ first.reshape(7, 3, 20) + bias[:, None])
    population = Policy((3, 20, 2), weights)
    expected = hidden @ second.reshape(7, 20, 2) + last[:, None]
    np.testing.assert_allclose(population(inputs), expected, atol=1e-12)
    np.testing.assert_array_equal(population[4](inputs[4]), population(inputs)[4])
    with pytest.raises(ValueError, match=r"the shape \(7, ..., 3\)"):
        population(inputs[:6])


def test_a_warning_of_evolve_points_at_the_users_line():
    calls = []

    def reward(population):
        calls.append(population)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return population.weights.sum(axis=1)

    with pytest.warns(UserWarning, match="interrupted") as caught:
        evolute.evolve(reward, (2, 1), seed=0)
    assert {each.filename for each in caught} == {__file__}


def example(name, words, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_cartpole_is_solved_from_five_seeds(monkeypatch, capsys):
    means = re.findall(r"([\d.]+) over 100", example("cartpole.py", [], monkeypatch, capsys))
    assert [float(mean) >= 475 for mean in means] == [True] * 5


def test_the_examples_on_real_data(tmp_path, monkeypatch, capsys):
    digits = example("digits.py", ["--out", tmp_path / "digits.png"], monkeypatch, capsys)
    tumours = example("tumours.py", ["--generations", 2], monkeypatch, capsys)
    scores = re.findall(r"(?::|accuracy) (0\.\d+)", digits + tumours)
    assert [float(score) > 0.9 for score in scores] == [True] * 5


def test_neighbours_of_repeated_inputs_keep_their_places(rng):
    X = rng.integers(0, 3, (60, 2)).astype(float)
    model = pickle.loads(pickle.dumps(evolute.KNeighborsRegressor(3).fit(X, rng.normal(size=60))))
    for distances, indices in (model.kneighbors(X), model.kneighbors()):
        assert np.linalg.norm(X[indices] - X[:, None], axis=2) == pytest.approx(distances)
