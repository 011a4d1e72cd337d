"""Choosing and editing a formula, formulas as features, and watching a search."""

import doctest
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_transformer_get_feature_names_out_pandas,
    estimator_checks_generator,
)

from evolute import SymbolicClassifier, SymbolicRegressor, SymbolicTransformer


@pytest.fixture
def decay(rng):
    t = np.linspace(0, 6, 40)
    site = np.resize(["north", "south"], 40)
    y = 5 * np.exp(-0.7 * t) + 0.4 * (site == "north") + rng.normal(0, 0.05, 40)
    return pd.DataFrame({"t": t, "site": site, "y": y})


@pytest.fixture
def fitted(evolute, decay):
    decay.to_csv(evolute.folder / "data.csv", index=False)
    return evolute.json(
        "fit", "data.csv", "--generations", 20, "--sigma", "0.05", "--out", "model.json"
    )


def test_a_selected_member_is_the_model(evolute, decay, fitted):
    member = fitted["front"][1]
    words = ["--size", member["size"], "--out", "short.json", "--report", "page.html"]
    chosen = evolute.json("select", "model.json", "data.csv", *words)
    assert (chosen["formula"], chosen["constants"]) == (member["formula"], member["constants"])
    by_size = evolute.json(
        "predict", "model.json", "data.csv", "--size", member["size"], "--interval", 0.9
    )
    assert evolute.json("predict", "short.json", "data.csv", "--interval", 0.9) == by_size
    assert "chosen</span>" in (evolute.folder / "page.html").read_text()
    assert (
        "would overwrite"
        in evolute.run("select", "model.json", "--size", 9, "--out", "model.json", status=2).stderr
    )

    model = SymbolicRegressor.load(evolute.folder / "model.json")
    short = model.select(member["size"])
    assert (short.formula_, model.formula_) == (member["formula"], fitted["formula"])
    residuals = (decay.y - short.predict(decay[["t", "site"]])) / 0.05
    assert short.noise_["chi_squared"]["value"] == pytest.approx((residuals**2).sum())
    assert short.training_["expected_loss"] == member["expected_loss"]


def test_a_selected_rival_joins_the_front_and_nothing_is_lost(rng):
    x = np.linspace(1, 2, 10)
    model = SymbolicRegressor(generations=20, random_state=0).fit(
        x[:, None], x**1.7 + rng.normal(0, 0.05, 10)
    )
    assert model.rivals_
    for number, rival in enumerate(model.rivals_, 1):
        chosen = pickle.loads(pickle.dumps(model.select(rival=number)))
        assert chosen.formula_ == rival.formula
        assert {each.formula for each in chosen.front_ + chosen.rivals_} == {
            each.formula for each in model.front_ + model.rivals_
        }
        assert (np.diff([each.size for each in chosen.front_]) > 0).all()
        assert (np.diff([each.loss for each in chosen.front_]) < 0).all()
    with pytest.raises(ValueError, match="one of size and rival"):
        model.select()


def test_an_edited_formula_gets_its_least_squares_constants(evolute, decay, fitted):
    def law(t, height, rate, offset):
        return height * np.exp(-rate * t) + offset * (decay.site == "north")

    values, covariance = curve_fit(
        law, decay.t, decay.y, sigma=np.full(40, 0.05), absolute_sigma=True
    )
    formula = "4.0*exp(-rate*t) + 1e-1*site_north"
    result = evolute.json(
        "refit", "model.json", formula, "data.csv", "--out", "new.json", "--report", "page.html"
    )
    assert [each.get("name") for each in result["constants"]] == [None, "rate", None]
    assert [each["value"] for each in result["constants"]] == pytest.approx(values, rel=1e-6)
    errors = [each["standard_error"] for each in result["constants"]]
    assert errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)
    assert "evolute refit MODEL.json" in (evolute.folder / "page.html").read_text()

    X, model = decay[["t", "site"]], SymbolicRegressor.load(evolute.folder / "model.json")
    new = model.refit(formula, X, decay.y, sigma=0.05)
    assert new.predict(X) == pytest.approx(law(decay.t, *values), rel=1e-6)
    assert model.formula_ == fitted["formula"]
    assert SymbolicRegressor.load(evolute.folder / "new.json").template is None
    assert model.refit("5*exp(-t)", X, decay.y).formula_ == "5*exp(-t)"
    redundant = model.refit(formula.replace("4.0", "2.0/0.5"), X, decay.y, sigma=0.05)
    assert redundant.predict(X) == pytest.approx(law(decay.t, *values), rel=1e-6)
    with pytest.raises(ValueError, match="the name `time`, which is no column"):
        model.refit("2.5*t*time", X, decay.y)
    for bad, message in [
        ("2.0*exq(t)", "`exq`"),
        ("2.0*t +", "in the formula"),
        ("y + 1.0", "the target"),
    ]:
        assert message in evolute.run("refit", "model.json", bad, "data.csv", status=2).stderr


def test_the_command_takes_several_targets(evolute, rng):
    x = rng.uniform(1, 2, 40)
    table = evolute.table({"x": x, "area (m2)": x * x, "a, b": 3 * x * x})
    words = ["fit", table, "--target", "area (m2),a, b", "--generations", 10]
    result = evolute.json(*words, "--out", "model.json", "--checkpoint", "run")
    assert [each["formula"] for each in result["targets"]] == ["x**2", "3*x**2"]
    assert json.loads((evolute.folder / "model.a_b.json").read_text())["target"] == "a, b"
    assert (evolute.folder / "run.area_m2").exists()
    assert evolute.run(*words, "--model", "mlp").stdout.count("is predicted by") == 2
    assert "named twice" in evolute.run("fit", table, "--target", "x,x", status=2).stderr


def test_a_callback_sees_the_front_and_may_stop_the_search(rng):
    X = pd.DataFrame(rng.normal(size=(500, 2)), columns=["a", "b"])
    y, seen = X.a * X.b + rng.normal(size=500), []

    def watch(front):
        seen.append(front)
        return True

    model = SymbolicRegressor(generations=10**6).fit(X, y.rename("noisy"), callback=watch)
    assert (len(seen), model.stop_) == (1, "interrupted")
    best = seen[0][-1]
    assert (best.target, best.label, best.r2 > 0) == ("noisy", None, True)
    assert (np.diff([each.size for each in seen[0]]) > 0).all()
    SymbolicClassifier(generations=10**6).fit(X, np.where(y > 0, "up", "down"), callback=watch)
    assert {each.label for each in seen[1]} == {"up"}
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y, callback=lambda _: 1 / 0)


def test_features_let_a_linear_model_fit_a_law_and_a_ring(rng):
    X = pd.DataFrame(rng.uniform(-2, 2, (300, 3)), columns=["a", "b", "mass (kg)"])
    y = 3 * X.a * X.b - np.exp(X["mass (kg)"])
    features = SymbolicTransformer(2, generations=30, random_state=0)
    assert make_pipeline(features, LinearRegression()).fit(X, y).score(X, y) > 0.999999
    assert sorted(features.set_output(transform="pandas").transform(X)) == ["a*b", "exp(mass_kg)"]
    ring = X.a**2 + X.b**2 < 2
    pipeline = make_pipeline(
        SymbolicTransformer(generations=10, random_state=0), LogisticRegression()
    )
    assert pipeline.fit(X, ring).score(X, ring) > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_transformer_is_an_estimator(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    estimator = SymbolicTransformer(generations=2)
    for each, check in estimator_checks_generator(estimator):
        check(each)
    check_transformer_get_feature_names_out_pandas("SymbolicTransformer", estimator)
    names = {"SymbolicTransformer": SymbolicTransformer}
    example = doctest.DocTestParser().get_doctest(SymbolicTransformer.__doc__, names, "", "", 0)
    assert doctest.DocTestRunner().run(example) == (0, 4)


def test_the_stored_transformer_opens():
    stored = pickle.loads(
        (Path(__file__).parents[1] / "pickles" / "transformer-1.pickle").read_bytes()
    )
    assert stored.transform([[2.0, 3.0]]).tolist() == [[6.0]]


def test_refitting_says_that_it_keeps_no_trend(evolute, decay):
    decay.to_csv(evolute.folder / "data.csv", index=False)
    evolute.run("fit", "data.csv", "--generations", 2, "--falling", "t", "--out", "model.json")
    assert "trends" in evolute.run("refit", "model.json", "k*t", "data.csv").stderr
    model = SymbolicRegressor(generations=2, falling=["t"]).fit(decay[["t"]], decay.y)
    with pytest.warns(UserWarning, match="not held to the search's trends"):
        model.refit("k*t", decay[["t"]], decay.y)
