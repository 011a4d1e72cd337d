"""Classification from the command line."""

import csv
import io
import json

import numpy as np
import pytest
from conftest import by_numpy, size_of


def probabilities(member, x):
    scores = [by_numpy(part, x) for part in member["parts"]]
    scores = np.array([0 * scores[0], *scores] if len(scores) == 1 else scores)
    odds = np.exp(scores - scores.max(axis=0))
    return (odds / odds.sum(axis=0)).T


def rings(rng, rows, labels):
    """Classes that no line tells apart."""
    a, b, c = rng.uniform(-2, 2, (3, rows))
    ring = np.digitize(a**2 + b**2 + rng.normal(0, 0.1, rows), [1.5, 3.5][: len(labels) - 1])
    return {"a": a, "b": b, "c": c}, np.array(labels)[ring]


@pytest.mark.parametrize("labels", [["in", "out"], ["core", "mantle, upper", "crust"]])
def test_a_text_target_is_classified(evolute, rng, labels, device):
    x, y = rings(rng, 500, labels)
    fit = evolute.fit(x | {"y": y}, "--out", "model.json", "--device", device, generations=12)
    assert fit["classes"] == sorted(labels)
    assert fit["size"] <= 25 * len(fit["parts"])
    truth = np.searchsorted(fit["classes"], y)
    for member in fit["front"]:
        chances = probabilities(member, x)
        loss = -np.mean(np.log(chances[np.arange(len(y)), truth]))
        assert member["loss"] == pytest.approx(loss, rel=1e-9)
        # Two scores can differ by less than their probabilities show.
        likeliest = chances == chances.max(axis=1, keepdims=True)
        right = likeliest[np.arange(len(y)), truth]
        surely = right & (likeliest.sum(axis=1) == 1)
        assert surely.mean() - 1e-9 <= member["accuracy"] <= right.mean() + 1e-9
        assert member["size"] == sum(map(size_of, member["parts"]))

    new, answers = rings(rng, 1000, labels)
    printed = evolute.run("predict", "model.json", evolute.table(new, "new.csv")).stdout
    header, *rows = csv.reader(io.StringIO(printed))
    assert header == ["prediction", *(f"p({label})" for label in fit["classes"])]
    assert np.mean([row[0] for row in rows] == answers) > 0.95
    shown = np.array([row[1:] for row in rows], dtype=float)
    np.testing.assert_allclose(shown, probabilities(fit, new), atol=1e-9)


def test_probabilities_are_near_the_true_ones(evolute, rng):
    x = dict(zip("abc", rng.normal(size=(3, 4000)), strict=True))
    truth = 1 / (1 + np.exp(0.5 - 1.5 * x["a"] * x["b"]))
    fit = evolute.fit(x | {"y": (rng.random(4000) < truth) * 1}, "--task", "classify")
    assert fit["classes"] == ["0", "1"]
    assert np.abs(probabilities(fit, x)[:, 1] - truth).mean() < 0.02
    assert fit["size"] <= 11


def test_noise_gets_the_shares_of_the_classes(evolute, rng):
    x = dict(zip("abc", rng.normal(size=(3, 200)), strict=True))
    y = rng.permutation(["p"] * 120 + ["q"] * 50 + ["r"] * 30)
    fit = evolute.fit(x | {"y": y}, generations=20)
    assert np.abs(probabilities(fit, x) - [0.6, 0.25, 0.15]).mean() < 0.03


def test_balancing_and_weights_move_the_boundary(evolute, rng):
    rare = np.arange(3000) < 150
    columns = {"x": rng.normal(size=3000) + 2 * rare, "y": np.where(rare, "rare", "common")}

    def midway(fit):
        return probabilities(fit, {"x": np.ones(1)})[0, 1]

    assert midway(evolute.fit(columns, generations=5)) < 0.1
    assert 0.4 < midway(evolute.fit(columns, "--balanced", generations=5)) < 0.6
    weighted = {"w": np.where(rare, 19, 1)} | columns
    assert 0.4 < midway(evolute.fit(weighted, "--weights", "w", generations=5)) < 0.6


def test_a_class_of_one_row_and_missing_labels(evolute, rng):
    x = rng.normal(size=300)
    y = np.where(x > 0, "None", "Mild").astype(object)
    y[:3] = "Severe", "", "NA"
    done = evolute.run("fit", evolute.table({"x": x, "y": y}), "--generations", 5, "--json")
    fit = json.loads(done.stdout)
    assert (fit["classes"], fit["rows"]) == (["Mild", "None", "Severe"], 298)
    assert "2 in `y`" in done.stderr
    assert fit["accuracy"] > 0.97


def test_labels_stay_text_in_a_spreadsheet_and_a_missing_input_has_no_label(evolute):
    x = np.arange(40.0)
    evolute.fit({"x": x, "y": np.where(x < 20, "=1+1", "-1")}, "--task", "classify", "--out", "m")
    new = evolute.file("x,z\n0,1\n39,1\n,1\n")
    cells = [line.split(",")[0] for line in evolute.run("predict", "m", new).stdout.splitlines()]
    assert cells == ["prediction", "'=1+1", "-1", ""]
    assert evolute.json("predict", "m", new)["predictions"] == ["=1+1", "-1", None]


def test_the_thread_count_changes_nothing(evolute, rng):
    x, y = rings(rng, 1500, ["p", "q", "r"])
    one, three = (evolute.fit(x | {"y": y}, "--threads", n, generations=6) for n in (1, 3))
    assert one["front"] == three["front"]


@pytest.mark.parametrize("scale", [1, 1e155, 1e-170])
def test_the_shortest_boundary_needs_no_constant_term_at_any_scale(evolute, rng, scale):
    a, b = rng.normal(size=(2, 200))
    columns = {"a": a, "b": scale * b, "y": np.where(b > 0, "+", "-")}
    fit = evolute.fit(columns, "--max-size", 3, generations=20)
    assert (fit["classes"], fit["size"], fit["accuracy"]) == (["+", "-"], 3, 1)


@pytest.mark.parametrize("labels", [("1.1", "1.10"), ("007", "7"), ("10", "1E1")])
def test_two_spellings_of_one_number_are_not_joined_in_silence(evolute, labels):
    def table(*names):
        rows = (f"{row % 3 + row / 100},{names[row % 3]}\n" for row in range(30))
        return evolute.file("x,code\n" + "".join(rows))

    words = ["--task", "classify", "--generations", 2]
    assert "--categories" in evolute.run("fit", table(*labels, "2"), *words, status=2).stderr
    kept = evolute.json("fit", "data.csv", *words, "--categories", "code")
    assert sorted(kept["classes"]) == sorted([*labels, "2"])
    assert evolute.json("fit", table("7", "7.0", "2"), *words)["classes"] == ["2", "7"]
