"""The symbolic estimators' signatures, which are written out, against the table of options."""

import inspect
import json

import pytest

import evolute as package
from evolute._native import search

# What each row of the table says of its default, by the name of its parameter.
RENAMED = {"time": "max_time", "seed": "random_state", "scheduler": "client"}
TABLE = {RENAMED.get(name, name): default for name, _, default in search.options()}

ONLY_IN_PYTHON = {"warm_start", "n_jobs", "verbose"}
# The arguments of `fit` and the estimator's class say most of these, and `class_weight` one.
ONLY_IN_THE_TABLE = {
    *("target", "weights", "sigma", "groups", "order"),
    *("columns", "task", "balanced", "without", "breadth"),
}
ONLY_FOR_REGRESSION = {
    *("ignore", "noise", "loss", "require", "start", "template", "bounds"),
    *("units", "strict_units", "rising", "falling", "positive"),
}


def defaults(estimator):
    return {name: each.default for name, each in inspect.signature(estimator).parameters.items()}


def test_the_regressor_has_a_parameter_for_each_row():
    names = defaults(package.SymbolicRegressor).keys()
    assert names - TABLE.keys() == ONLY_IN_PYTHON
    assert TABLE.keys() - names == ONLY_IN_THE_TABLE


def test_the_classifier_has_a_parameter_for_each_row():
    names = defaults(package.SymbolicClassifier).keys()
    assert names - TABLE.keys() == ONLY_IN_PYTHON | {"class_weight"}
    assert TABLE.keys() - names == ONLY_IN_THE_TABLE | ONLY_FOR_REGRESSION


@pytest.mark.parametrize("estimator", [package.SymbolicRegressor, package.SymbolicClassifier])
def test_a_default_is_unset_or_is_that_of_the_table(estimator):
    for name, default in defaults(estimator).items():
        if name in TABLE and default is not None and default is not False:
            assert str(default) == TABLE[name], name


def test_the_defaults_that_the_table_states_are_those_of_the_search(evolute, rng):
    columns = {"x": rng.uniform(1, 2, 30), "y": rng.uniform(1, 2, 30)}
    evolute.fit(columns, "--out", "unset.json", generations=2)
    stated = [
        *("--model", TABLE["model"], "--ops", TABLE["operators"], "--noise", TABLE["noise"]),
        *("--max-size", TABLE["max_size"], "--seed", TABLE["random_state"]),
    ]
    evolute.fit(columns, "--out", "stated.json", *stated, generations=2)
    unset, stated = (evolute.folder / name for name in ("unset.json", "stated.json"))
    assert json.loads(unset.read_text()) == json.loads(stated.read_text())


def test_a_loaded_model_has_the_parameters_that_its_class_takes(evolute, rng):
    a, b = rng.uniform(-1, 1, (2, 60))
    columns = {"a": a, "b": b, "kind": ["up" if each > 0 else "down" for each in a]}
    words = ["--ignore", "b", "--no-nest", "exp(exp)", "--max-size", 9, "--without", "probes"]
    evolute.fit(columns, "--out", "model.json", *words, generations=2)
    model = package.SymbolicClassifier.load(evolute.folder / "model.json")
    assert (model.no_nest, model.max_size, model.generations) == (["exp(exp)"], 9, None)
    assert model.training_["ignore"] == ["b"]
