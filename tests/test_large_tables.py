"""Fits that read a table a block at a time, and steps that give way when time is up.

How promptly they do is measured by `bench/run deadlines`.
"""

import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import BINARY, by_numpy

import evolute as package

# A child's peak memory starts from its parent's, so a small process stands between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def clusters(rng, rows, classes, columns=4):
    centres, labels = rng.normal(0, 3, (classes, columns)), np.arange(rows) % classes
    x = centres[labels] + rng.normal(size=(rows, columns))
    return {f"x{at}": x[:, at] for at in range(columns)} | {"kind": [f"c{each}" for each in labels]}


def test_blocks_give_the_least_squares_fit_and_the_losses_of_all_rows(evolute, rng):
    rows = 150_000
    x, site = np.sort(rng.uniform(1, 9, rows)), rng.choice(["a", "b"], rows)
    weights = np.exp(x / 2)
    y = 1.37 * x + 4.21 * (site == "b") + rng.normal(size=rows) / np.sqrt(weights)
    x[::1000] = np.nan
    columns = {"x": x, "site": site, "w": weights, "y": y}
    fit = evolute.fit(columns, "--weights", "w", "--ops", "/", "--max-size", 9, generations=2)
    kept = ~np.isnan(x)
    inputs = {"x": x[kept]} | {f"site_{label}": 1.0 * (site[kept] == label) for label in "ab"}
    for member in fit["front"]:
        errors = by_numpy(member["formula"], inputs) - y[kept]
        assert member["loss"] == pytest.approx(np.average(errors**2, weights=weights[kept]), 1e-9)
    roots = np.sqrt(weights[kept])
    design = np.column_stack([inputs["x"], inputs["site_b"]]) * roots[:, None]
    least = np.linalg.lstsq(design, y[kept] * roots)[1][0] / weights[kept].sum()
    assert fit["loss"] <= least * (1 + 1e-9)


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of ru_maxrss is Linux's")
def test_labels_do_not_become_columns_of_the_whole_table(evolute, rng):
    rows, codes = 150_000, rng.integers(30, size=(10, 150_000))
    columns = {f"c{at}": np.char.add("g", each.astype(str)) for at, each in enumerate(codes)}
    table = evolute.table(columns | {"y": (codes[0] == 3) + rng.normal(0, 0.1, rows)})
    words = ["fit", table, "--generations", "1", "--threads", "2", "--report", "page.html"]
    command = [sys.executable, "-c", PEAK, BINARY, *words]
    peak = subprocess.run(command, cwd=evolute.folder, capture_output=True, check=True).stdout
    assert int(peak) * 1024 < rows * 300 * 8


def test_many_classes_with_no_time_to_finish_still_get_a_sound_classifier(evolute, rng):
    columns = clusters(rng, 12_000, 50, columns=8)
    done = evolute.run("fit", evolute.table(columns), "--time", 0.01, "--json", "--out", "model")
    fit = json.loads(done.stdout)
    assert (fit["stop"], fit["repeatable"], "cut short" in done.stderr) == ("time", False, True)
    predicted = evolute.json("predict", "model", "data.csv")["predictions"]
    accuracy = np.mean(np.array(predicted) == columns["kind"])
    assert accuracy == pytest.approx(fit["accuracy"], abs=0.02)
    assert accuracy > 0.1


def test_a_round_of_many_islands_is_cut_short_and_can_be_resumed(evolute, rng):
    a, b = rng.uniform(1, 3, (2, 300))
    table = evolute.table({"a": a, "b": b, "y": a * b + rng.normal(0, 0.1, 300)})
    words = ["fit", table, "--checkpoint", "run", "--resume"]
    cut = evolute.json(*words, "--islands", 4000, "--time", 0.05)
    assert (cut["generations"], cut["repeatable"], cut["r2"] > 0.9) == (1, False, True)
    assert evolute.json(*words, "--islands", 2, "--generations", 3)["r2"] > 0.99


def test_a_network_that_ends_within_its_first_epoch_says_so(evolute, rng):
    a, b = rng.uniform(1, 3, (2, 60_000))
    words = ["fit", evolute.table({"a": a, "b": b, "y": a * b}), "--model", "mlp", "--time", 0.01]
    done = evolute.run(*words, "--hidden", "1500,1500", "--report", "page.html")
    assert "within its first epoch" in done.stderr
    assert "To repeat" not in done.stdout


def test_a_comparison_with_little_time_says_what_it_left_out(evolute, rng):
    columns = {f"x{at}": rng.normal(size=100_000) for at in range(10)}
    columns["y"] = columns["x0"] - 2 * columns["x1"]
    found = evolute.json("compare", evolute.table(columns), "--time", 0.01)
    assert 1000 < found["rows"] < 100_000
    assert found["models"][0]["score"] == pytest.approx(1)
    assert {len(model["scores"]) for model in found["models"]} == {1}
    notes = " ".join(found["notes"])
    assert f"a random {found['rows']} of the 100000 rows" in notes
    assert "out of time: the scores are of 1 of the 5 folds" in notes


def test_limits_that_no_classifier_can_keep_are_an_error(evolute, rng):
    table = evolute.table(clusters(rng, 90, 3))
    words = ["--max-size", 2, "--costs", "constant=3", "--generations", 2]
    assert "keeps the limits" in evolute.run("fit", table, *words, status=2).stderr


@pytest.mark.parametrize("scale", [1e307, 1e-310])
@pytest.mark.parametrize(
    "estimator", ["SymbolicClassifier", "SymbolicRegressor", "MLPClassifier", "MLPRegressor"]
)
def test_only_the_ratios_of_weights_matter(rng, estimator, scale):
    X, weights = rng.normal(size=(200, 2)), rng.choice([1.0, 2.0], 200)
    y = X[:, 0] - 0.5 * X[:, 1] + rng.normal(0, 0.3, 200)
    y = y > 0 if "Classifier" in estimator else y
    limit = {"generations": 2} if "Symbolic" in estimator else {"epochs": 20}
    model = getattr(package, estimator)(random_state=0, **limit)
    scores = [model.fit(X, y, sample_weight=weights * each).score(X, y) for each in (1, scale)]
    assert scores[1] == pytest.approx(scores[0], abs=0.02)
    if estimator == "SymbolicRegressor":
        assert all(constant.standard_error < 0.1 for constant in model.constants_)
