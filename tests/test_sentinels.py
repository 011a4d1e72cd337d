"""A number that stands for no value stops every fit and score, until it is declared."""

import re

import numpy as np
import pytest


def advice(message, flag):
    return re.findall(rf"{flag}=\S+", message)


def with_marks(rng, marks):
    x = rng.uniform(1, 9, 120).round(3)
    y = (2 * x + 3).round(3)
    y[5 : 5 + len(marks)] = marks
    return {"x": x, "y": y}


@pytest.mark.parametrize(
    "marks",
    [[mark] * 4 for mark in (-200, -99, -127, 9999, 9.96921e36, -273.15, 6553.5, 850)]
    + [[-999], [-999, -999, 9999, 9999], [9999, 9999, 999, 999]],
    ids=str,
)
def test_a_sentinel_stops_until_it_is_declared(evolute, rng, marks):
    table = evolute.table(with_marks(rng, marks))
    message = evolute.run("calibrate", "a*x + b", table, status=2).stderr
    assert "line 7, column `y`" in message
    fit = evolute.json("calibrate", "a*x + b", table, *advice(message, "--missing"))
    assert fit["parameters"] == pytest.approx({"a": 2, "b": 3})
    real = advice(message, "--real")
    assert evolute.json("score", "-", table, *real, stdin="x")["rows"] == 120


@pytest.mark.parametrize(
    "words", ["fit", "fit --model mlp", "fit --model knn", "compare", "score formulas.txt"]
)
def test_every_command_that_fits_or_scores_stops(evolute, rng, words):
    columns = with_marks(rng, [-200] * 4)
    evolute.file("x\n", "formulas.txt")
    table = evolute.table({"x": columns["y"], "y": columns["x"]})
    assert "--real=-200" in evolute.run(*words.split(), table, status=2).stderr


def test_the_tail_of_an_exponential_is_no_fill_value(evolute):
    x = np.append(np.linspace(1, 200, 99), 250)
    table = evolute.table({"x": x, "y": -np.exp(x)})
    assert evolute.json("score", "-", table, stdin="x")["rows"] == 100


def test_a_model_predicts_from_a_value_that_was_declared_real(evolute, rng):
    x = with_marks(rng, [-200] * 4)["y"]
    table = evolute.table({"x": x, "y": 3 * x})
    words = ["--real", -200, "--real", -600, "--generations", 5, "--out", "model.json"]
    evolute.run("fit", table, *words)
    np.testing.assert_allclose(evolute.column("predict", "model.json", table)[1], 3 * x)


def test_honest_columns_pass(evolute, rng):
    rows = 400
    some = rng.random(rows) < 0.2
    columns = {
        "off_or_on": np.where(some, 0, rng.normal(230, 2, rows)),
        "rain": np.where(some, rng.lognormal(0, 2, rows), 0),
        "capped": np.minimum(rng.uniform(0, 120, rows), 99),
        "floored": np.maximum(rng.normal(-80, 15, rows), -99),
        "coded": rng.choice([-1, 0, 1], rows),
        "switch": rng.choice([0, 999], rows),
        "pixel": rng.choice([0, 3, 17, 255], rows),
        "dose": rng.choice(10.0 ** np.arange(-6, 4), rows),
        "hours": rng.choice([0, 1, 2, 3, 4, 5, 6, 8, 12, 72], rows),
        "price": rng.choice([4.99, 9.99, 14.99, 99.99], rows),
        "population": np.repeat([*rng.uniform(1, 80, 39), 1411.75], 10),
        "mass": [*rng.uniform(1e23, 1e27, rows - 1), 1.989e30],
        "idle": np.where(some, rng.uniform(180, 200, rows), 20),
        "y": rng.normal(size=rows),
    }
    assert evolute.json("fit", evolute.table(columns), "--generations", 1)["rows"] == rows
