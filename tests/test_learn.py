"""Networks and neighbours from the command line: `fit`, `predict`, `export` and `compare`."""

import json
import signal
import subprocess
import time

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import BINARY, ROOT
from export_cases import tool
from sklearn.neighbors import KNeighborsRegressor
from test_export import STRICT_C

SMALL = ["--model", "mlp", "--hidden", "24,20"]
KNN = ["--model", "knn"]


@pytest.fixture
def columns(rng):
    a, b = rng.uniform(-1, 1, (2, 300))
    return {"a": 1e-9 * a, "b": 5e6 + b, "same": np.full(300, 7), "y": 100 * np.sin(3 * a) * b}


@pytest.fixture
def labelled(columns):
    return columns | {"y": np.array(["low", "mid", "top"])[np.digitize(columns["y"], [-15, 15])]}


def fit(evolute, columns, *words):
    return evolute.json("fit", evolute.table(columns), "--out", "model.json", *words)


@pytest.mark.parametrize("model", [SMALL, KNN])
def test_the_shown_loss_is_that_of_predict(evolute, columns, model, device):
    found = fit(evolute, columns, *model, "--device", device, "--generations", 100)
    assert found["device"].startswith(device)
    assert found["expected_r2"] > 0.9
    _, predicted = evolute.column("predict", "model.json", "data.csv", "--device", device)
    assert np.mean((predicted - columns["y"]) ** 2) == pytest.approx(found["loss"], rel=1e-9)


@pytest.mark.parametrize("model", [SMALL, KNN])
def test_classes_with_a_missing_value_and_a_report(evolute, labelled, model):
    labelled["a"][0] = np.nan
    labelled["<b>"] = labelled.pop("y")
    found = fit(evolute, labelled, *model, "--report", "report.html")
    result = evolute.json("predict", "model.json", "data.csv")
    assert (found["rows"], result["predictions"][0]) == (299, None)
    right = np.mean(result["predictions"][1:] == labelled["<b>"][1:])
    assert right == pytest.approx(found["accuracy"])
    assert right > 0.85
    page = (evolute.folder / "report.html").read_text()
    assert "Confusion matrix" in page
    assert "<b>" not in page


def test_neighbours_are_those_of_scaled_columns_and_more_where_there_is_noise(
    evolute, columns, rng
):
    exact = fit(evolute, columns, *KNN)["k"]
    columns["y"] = columns["y"] + rng.normal(0, 60, 300)
    k = fit(evolute, columns, *KNN)["k"]
    assert k > exact
    X = np.c_[columns["a"], columns["b"] - 5e6]
    expected = KNeighborsRegressor(k).fit(X / X.std(0), columns["y"]).predict(X / X.std(0))
    np.testing.assert_allclose(evolute.column("predict", "model.json", "data.csv")[1], expected)


def test_a_run_stopped_by_the_clock_is_repeated_on_other_threads(evolute, columns):
    words = ["--model", "mlp", "--hidden", "300,300"]
    timed = fit(evolute, columns, *words, "--time", 0.02, "--threads", 1)
    first = (evolute.folder / "model.json").read_text()
    fit(evolute, columns, *words, "--generations", timed["generations"], "--threads", 3)
    assert timed["stop"] == "time"
    assert (evolute.folder / "model.json").read_text() == first


def test_ctrl_c_keeps_the_best_epoch(evolute, columns):
    words = ["--model", "mlp", "--hidden", "1500,1500", "--time", "1000", "--checkpoint", "kept"]
    command = [BINARY, "fit", evolute.table(columns), *words, "--json"]
    with subprocess.Popen(command, cwd=evolute.folder, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not (evolute.folder / "kept").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate(timeout=120)[0])["stop"] == "interrupted"


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_a_device_that_fails_leaves_the_best_epoch(evolute, columns, device):
    words = [*SMALL, "--device", device, "--out", "model.json", "--generations", 1000]
    done = evolute.run("fit", evolute.table(columns), *words, fault="fail-after=900", status=1)
    assert "the device failed after epoch" in done.stderr
    _, predicted = evolute.column("predict", "model.json", "data.csv")
    assert np.mean((predicted - columns["y"]) ** 2) < np.var(columns["y"])


def test_divergence_says_so_and_keeps_the_best_epoch(evolute, columns):
    words = [*SMALL, "--learning-rate", 1e6, "--out", "model.json", "--json"]
    done = evolute.run("fit", evolute.table(columns), *words)
    assert json.loads(done.stdout)["stop"] == "diverged"
    assert "training diverged in epoch 1" in done.stderr
    _, predicted = evolute.column("predict", "model.json", "data.csv")
    np.testing.assert_allclose(predicted, columns["y"].mean())


@pytest.mark.parametrize(
    ("activation", "classifies"), [("mish", False), ("relu", True), ("tanh", False)]
)
def test_exports_agree_with_predict(evolute, columns, labelled, activation, classifies):
    table = labelled if classifies else columns
    fit(evolute, table, *SMALL, "--activation", activation, "--generations", 20)
    X = np.column_stack([table[name][:20] for name in ("a", "b", "same")])
    X[1, 0], X[2, 1] = np.nan, 1e250
    rows = evolute.table({"a": X[:, 0], "b": X[:, 1], "same": X[:, 2]}, "new.csv")
    result = evolute.json("predict", "model.json", rows)
    expected = np.array(result["probabilities" if classifies else "predictions"], dtype=float)
    assert np.isnan(expected.reshape(20, -1)).any(axis=1).tolist() == [i == 1 for i in range(20)]

    evolute.run("export", "model.json", "--to", "onnx", "--out", "model.onnx")
    onnx.checker.check_model(evolute.folder / "model.onnx", full_check=True)
    outputs = onnxruntime.InferenceSession(evolute.folder / "model.onnx").run(None, {"X": X})
    np.testing.assert_allclose(outputs[-1], expected, rtol=1e-9)

    numbers = ", ".join(map(repr, X.ravel().tolist())).replace("nan", "NAN")
    body = "predict_proba(x + i, p);" if classifies else "p[0] = predict(x + i);"
    main = f"""\n#include <stdio.h>
        int main(void) {{ const double x[] = {{{numbers}}}; double p[3];
            for (int i = 0; i < 60; i += 3) {{ {body}
                for (int k = 0; k < {expected.size // 20}; k++) printf("%.17g ", p[k]); }} }}\n"""
    evolute.file(evolute.run("export", "model.json", "--to", "c").stdout + main, "main.c")
    subprocess.run([tool("cc"), *STRICT_C, "main.c", "-lm"], cwd=evolute.folder, check=True)
    printed = subprocess.check_output("./a.out", cwd=evolute.folder, text=True)
    np.testing.assert_allclose(np.array(printed.split(), float), expected.ravel(), rtol=1e-9)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*SMALL, "--ops", "sin"], "--ops is only for a search for formulas"),
        ([*KNN, "--hidden", 3], "--hidden is only for --model mlp"),
        (["--metric", "cosine"], "--metric is only for --model knn"),
        ([*KNN, "--neighbours", 5], "5 neighbours were asked for, but there are 4 rows"),
        ([*KNN, "--metric", "cosine"], "line 3, column `a`: every input of the row is 0"),
        ([*KNN, "--checkpoint", "kept"], "no checkpoint"),
        (["--model", "mlp", "--hidden", "9999,9999"], "weights: make its layers narrower"),
        ([*SMALL, "--learning-rate", "nan"], "the learning rate must be above 0"),
        ([*SMALL, "--validation", 1], "from 0 to 0.5"),
    ],
)
def test_bad_options(evolute, words, message):
    table = evolute.file("a,b,y\n1,2,3\n0,0,1\n2,1,4\n3,3,3\n")
    assert message in evolute.run("fit", table, *words, status=2).stderr


@pytest.mark.parametrize(("kind", "part"), [("mlp", "network"), ("knn", "neighbours")])
def test_stored_samples_predict_and_damage_is_refused(evolute, kind, part):
    sample = ROOT / "tests" / "models" / f"version-1-{kind}.json"
    table = evolute.file("length,gravity,mass\n1,9.81,1\n")
    assert evolute.column("predict", sample, table)[1] == pytest.approx([2.0], rel=0.2)
    refusal = evolute.run("export", sample, "--to", "latex", status=2).stderr
    assert ("choose c or onnx" if kind == "mlp" else "no export") in refusal
    for name, value in [("weights", "AAAA"), ("scaling", {"centres": [], "factors": []})]:
        file = json.loads(sample.read_text())
        file[part][name] = value
        damaged = evolute.file(json.dumps(file), "damaged.json")
        assert "damaged" in evolute.run("predict", damaged, table, status=2).stderr


def test_compare_ranks_models_on_a_law(evolute, rng):
    a, b = rng.uniform(-1, 1, (2, 120))
    table = evolute.table({"a": a, "b": b, "y": a * b})
    result = evolute.json("compare", table, "--generations", 5, "--folds", 3, "--report", "r.html")
    scores = {model["name"]: model["score"] for model in result["models"]}
    assert list(scores) == ["linear", "tree", "linear-gp", "mlp", "knn"]
    assert scores["linear"] < 0.2 < scores["knn"] < scores["mlp"] < scores["tree"]
    assert scores["tree"] == pytest.approx(1)
    for model in result["models"]:
        assert model["spread"] == pytest.approx(np.std(model["scores"], ddof=1), abs=1e-12)
    assert (evolute.folder / "r.html").read_text().count('class="mark"') == 10


def test_compare_scores_rows_that_were_not_seen(evolute, rng):
    labels = ["rare", *rng.choice(["heads", "tails"], 149)]
    table = evolute.table({"a": rng.normal(size=150), "b": rng.normal(size=150), "y": labels})
    result = evolute.json("compare", table, "--generations", 2, "--folds", 2)
    assert result["measure"] == "accuracy"
    assert all(0.3 < model["score"] < 0.65 for model in result["models"])
    assert "--o--" in evolute.run("compare", table, "--models", "knn,linear").stdout
    assert "unknown model" in evolute.run("compare", table, "--models", "svm", status=2).stderr


def test_neighbours_do_not_follow_the_order_of_a_sorted_table(evolute, rng):
    a, y = rng.integers(0, 2, 2000), rng.normal(size=2000)
    order = np.argsort(y + a)
    table = evolute.table({"a": a[order], "y": (y + a)[order]})
    assert evolute.json("fit", table, *KNN, "--out", "m.json")["r2"] > 0.1
    new = evolute.file("a\n0\n1\n")
    assert evolute.column("predict", "m.json", new)[1] == pytest.approx([0, 1], abs=0.35)


def test_neither_a_copy_nor_an_ignored_column_gives_the_target_away(evolute, rng):
    a, y = np.tile(rng.normal(size=(2, 200)), 2)
    table = evolute.table({"a": a, "leak": y, "y": y})
    assert evolute.json("fit", table, *KNN, "--ignore", "leak")["expected_r2"] < 0.1
    compared = evolute.json("compare", table, "--models", "linear,knn", "--ignore", "leak")
    assert max(model["score"] for model in compared["models"]) < 0.1
