"""What `fit` is told of each row: an error bar, a group or a time."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from evolute import KNeighborsRegressor, SymbolicClassifier, SymbolicRegressor


@pytest.fixture
def measured(rng):
    x, sigma = np.linspace(1, 10, 60), rng.uniform(0.2, 0.6, 60)
    return pd.DataFrame({"x": x}), pd.Series(3.3 + 2.37 * x + rng.normal(0, sigma), name="y"), sigma


def quick(**parameters):
    return SymbolicRegressor(generations=3, random_state=0, **parameters)


def test_sigma_gives_the_fit_of_the_command_and_survives_a_pickle(evolute, measured):
    X, y, sigma = measured
    model = pickle.loads(pickle.dumps(quick().fit(X, y, sigma=sigma)))
    fit = evolute.fit({"x": X.x, "s": sigma, "y": y}, "--sigma", "s", generations=3)
    assert (model.formula_, model.noise_) == (fit["formula"], fit["noise"])
    for members, listed in [(model.front_, fit["front"]), (model.rivals_, fit["rivals"])]:
        assert [each.expected_loss for each in members] == [
            each["expected_loss"] for each in listed
        ]
    lower, upper = model.predict_interval(X[:2], sigma=[1, 10])
    assert upper - lower == pytest.approx([3.92, 39.2], rel=0.25)
    assert "chi-squared" in model._repr_html_()


def test_a_frame_s_column_of_errors_is_its_sigma(measured):
    X, y, sigma = measured
    with pytest.warns(UserWarning, match="took `y_err` as the error bars of `y`"):
        model = quick().fit(X.assign(y_err=sigma), y)
    assert model.formula_ == quick().fit(X, y, sigma=sigma).formula_
    assert model.predict(X.assign(y_err=sigma)) == pytest.approx(y, abs=2)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_loaded_model_takes_the_columns_that_it_was_fitted_to(measured, tmp_path):
    X, y, sigma = measured
    X, path = X.assign(y_err=sigma), tmp_path / "model.json"
    for model, rows, given in [
        (quick(), X, {}),
        (quick(), X.to_numpy(), {"sigma": "x1"}),
        (KNeighborsRegressor(), X, {}),
    ]:
        model.fit(rows, y, **given).save(path)
        assert type(model).load(path).predict(rows) == pytest.approx(model.predict(rows))


@pytest.mark.parametrize("name", ["sigma", "uncertainty"])
def test_a_last_column_that_is_only_a_word_for_an_error_is_tested_against_y(measured, name):
    X, y, sigma = measured
    X = X.assign(**{name: sigma})
    with pytest.warns(UserWarning, match=f"took `{name}` as the error bars of `y`"):
        assert quick().fit(X, y).noise_["kind"] == "sigma"
    assert name in quick().fit(X, X.x + 3 * sigma).formula_


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_column_may_be_an_input_for_only_one_target(measured):
    X, y, sigma = measured
    X, targets = pd.DataFrame({"x_std": sigma, "x": X.x}), np.column_stack([y, X.x + 3 * sigma])
    model = quick().fit(X, targets)
    assert model.predict(X)[:, 1] == pytest.approx(targets[:, 1])
    assert model.predict_interval(X)[0][:, 1] == pytest.approx(targets[:, 1])


def test_a_rival_predicts_and_is_exported(measured, tmp_path):
    X, y, _ = measured
    path = tmp_path / "model.json"
    rivals = [{"parts": ["31 - 2*x"], "loss": 1.0}]
    quick().fit(X, y).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"rivals": rivals}))
    model = SymbolicRegressor.load(path)
    assert model.predict(X, rival=1) == pytest.approx(31 - 2 * X.x)
    assert "31" in model.export("latex", rival=1)
    with pytest.raises(ValueError, match="no rival 2; it has 1"):
        model.predict_interval(X, rival=2)


def test_a_sigma_that_is_too_small_warns(measured):
    X, y, _ = measured
    with pytest.warns(UserWarning, match="chi-squared is .* far above 1"):
        quick(max_size=5).fit(X, y, sigma=0.01)


def test_groups_and_an_order_are_no_inputs(measured, tmp_path):
    X, y, _ = measured
    # Were the order an input, it would give the target away.
    model = quick().fit(X, y, order=y)
    assert model.dependence_["kind"] == "ordered"
    assert "order" not in model.formula_
    model.save(tmp_path / "model.json")
    assert SymbolicRegressor.load(tmp_path / "model.json").predict(X) == pytest.approx(
        model.predict(X)
    )

    sites = [f"site {row % 12}" for row in range(60)]
    classifier = SymbolicClassifier(generations=2, random_state=0).fit(X, y > 15, groups=sites)
    assert classifier.dependence_ == {"kind": "groups", "count": 12}
    assert [each["rows"] for each in classifier.class_scores_] == [sum(y <= 15), sum(y > 15)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sigma": [1.0] * 59 + [0.0]}, "sigma at index 59 must be above 0"),
        ({"sigma": [1.0, 2.0]}, r"sigma has the shape \(2,\), but X has 60 rows"),
        ({"groups": ["a", None] * 30}, "groups at index 1 is missing"),
        ({"groups": ["a"] * 60}, "the same on every complete row"),
        ({"order": [np.nan] * 60}, "order at index 0 is missing"),
    ],
)
def test_bad_values_are_refused(measured, given, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(*measured[:2], **given)
