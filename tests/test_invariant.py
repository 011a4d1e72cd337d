"""`invariant` finds what is constant, and nothing that is so by itself."""

import re

import numpy as np
import pytest
from conftest import by_numpy
from motion import predators, runs_of

SWINGS = [[0.5, 0], [1.5, 0], [2.5, 0]]


def pendulum(_, states):
    return [states[1], -9.8 * np.sin(states[0])]


def ellipse(rng):
    angles = rng.uniform(0, 7, 150)
    return {"x": 1 + 3 * np.cos(angles), "y": np.cos(angles) + np.sin(angles) - 2}


def find(evolute, columns, *words):
    return evolute.json("invariant", evolute.table(columns), "--generations", 1, *words)


@pytest.mark.parametrize(
    ("make", "law", "size"),
    [
        (lambda _: runs_of(pendulum, SWINGS, np.linspace(0, 6, 90), "xy"), "y**2 - 19.6*cos(x)", 8),
        (
            lambda _: runs_of(predators, [[10, 5], [6, 2]], np.linspace(0, 20, 120), "xy"),
            "x + 4*y - 5*log(x) - 11*log(y)",
            15,
        ),
        (ellipse, "(x - 1)**2/9 + (y + 2 - (x - 1)/3)**2", 23),
    ],
    ids=["energy", "predators", "ellipse"],
)
def test_laws_are_found_through_noise(evolute, rng, make, law, size):
    data = make(rng)
    for name in "xy":
        data[name] = rng.normal(data[name], 0.01 * data[name].std())
    found = find(evolute, data, *(["--runs", "run"] if "run" in data else []))
    points = {name: rng.permutation(data[name]) for name in "xy"}
    assert (
        abs(np.corrcoef(by_numpy(found["formula"], points), by_numpy(law, points))[0, 1]) > 0.9995
    )
    assert found["size"] <= size
    assert found["distance"] == pytest.approx(0.01, rel=0.3)
    assert found["front"][-1]["formula"] == found["formula"]
    assert found["warnings"] == []


def test_a_setting_of_each_run_enters_and_the_model_predicts_the_levels(evolute):
    angles = np.tile(np.linspace(0, 6, 25), 4)
    stiffness, size = np.repeat([[1, 2, 5, 9], [3, 1, 2, 1.5]], 25, axis=1)
    data = {"run": stiffness, "k": stiffness, "x": size * np.cos(angles)}
    data["v"] = size * np.sqrt(stiffness) * np.sin(angles)
    found = find(evolute, data, "--runs", "run", "--out", "m.json")
    assert (found["formula"], found["stop"]) == ("v**2 + k*x**2", "exact")
    assert [level["mean"] for level in found["levels"]] == pytest.approx([9, 2, 20, 20.25])
    assert evolute.column("predict", "m.json", "data.csv")[1] == pytest.approx(stiffness * size**2)


def test_unrelated_columns_give_a_warning_and_no_identity(evolute, rng):
    found = find(evolute, dict(zip("xy", rng.normal(size=(2, 150)), strict=True)))
    assert found["distance"] > 0.5
    assert "nothing was found that is nearly constant" in found["warnings"][0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": range(5), "y": [3, 1, 4, 1, 5]}, "too few complete rows.* 6 .* 4"),
        ({"x": range(9), "y": [2] * 9}, "two columns that vary within a run, and only `x` does"),
        ({f"x{at}": np.cos(at + np.arange(9)) for at in range(17)}, "at most 16 columns"),
    ],
)
def test_bad_input(evolute, columns, message):
    assert re.search(message, evolute.run("invariant", evolute.table(columns), status=2).stderr)


def test_blocks_of_labels_are_runs_unless_they_are_ignored(evolute, rng):
    radii, angles = np.repeat([1, 2, 3], 30), rng.uniform(0, 7, 90)
    labels = np.repeat(["a", "b", "c"], 30)
    columns = {"ring": labels, "x": radii * np.cos(angles), "y": radii * np.sin(angles)}
    found = find(evolute, columns)
    assert [level["mean"] for level in found["levels"]] == pytest.approx([1, 4, 9])
    assert len(find(evolute, columns, "--ignore", "ring")["levels"]) == 1


def test_noise_is_not_called_constant(evolute, rng):
    table = evolute.table({"x": rng.normal(size=200), "y": rng.normal(size=200)})
    assert "but is not constant" in evolute.run("invariant", table, "--generations", 1).stdout
