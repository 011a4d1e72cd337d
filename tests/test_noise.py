"""What the command is told of the noise and of the rows, and what it says of them."""

import json
import re
import shutil

import numpy as np
import pytest
from conftest import ROOT, by_numpy


@pytest.fixture
def measured(rng):
    x, sigma = np.linspace(1, 10, 40), rng.uniform(0.2, 0.6, 40)
    return {"x": x, "y": 30.7 - 2.37 * x + rng.normal(0, sigma), "sigma": sigma}


def saved(evolute):
    return json.loads((evolute.folder / "model.json").read_text())


def test_a_column_of_errors_gives_the_error_bars_and_a_chi_squared(evolute, measured):
    fit = evolute.fit(measured, "--out", "model.json", generations=5)
    assert (fit["target"], fit["sigma"], fit["noise"]["kind"]) == ("y", "sigma", "sigma")
    assert [each["column"] for each in saved(evolute)["inputs"]] == ["x"]
    pulls = (by_numpy(fit["formula"], measured) - measured["y"]) / measured["sigma"]
    assert fit["chi_squared"] == pytest.approx(pulls @ pulls)
    assert fit["degrees_of_freedom"] == 40 - len(fit["constants"])
    assert fit["loss"] == pytest.approx(pulls @ pulls / np.sum(measured["sigma"] ** -2))
    assert fit["warnings"] == []

    new = evolute.table({"x": [5, 5], "sigma": [1, 10]}, "new.csv")
    bounds = evolute.json("predict", "model.json", new, "--interval", 0.95)
    assert np.subtract(bounds["upper"], bounds["lower"]) == pytest.approx([3.92, 39.2], rel=0.25)


@pytest.mark.parametrize(("factor", "side"), [(0.2, "far above"), (5, "far below")])
def test_wrong_error_bars_get_a_warning(evolute, measured, factor, side):
    fit = evolute.fit(measured, "--sigma", f"{factor}*sigma", "--max-size", 5, generations=2)
    assert side in fit["warnings"][0]


def test_a_sigma_that_reads_the_target_follows_the_prediction_in_intervals(evolute, rng):
    x = np.geomspace(1, 1000, 60)
    columns = {"x": x, "y": 3 * x * rng.normal(1, 0.05, 60)}
    evolute.fit(columns, "--sigma", "0.05*y", "--out", "model.json", generations=3)
    new = evolute.table({"x": [2, 500]}, "new.csv")
    bounds = evolute.json("predict", "model.json", new, "--interval", 0.95)
    assert np.divide(bounds["upper"], bounds["predictions"]) == pytest.approx(1.1, abs=0.025)


@pytest.mark.parametrize(
    ("words", "target", "inputs"),
    [
        ("--ignore sigma", "y", ["x"]),
        ("--loss squared", "y", ["x"]),
        ("--columns x,sigma", "y", ["x", "sigma"]),
        ("--require sigma", "y", ["x", "sigma"]),
        ("--target sigma", "sigma", ["x", "y"]),
        ("--model knn", "y", ["x"]),
    ],
)
def test_the_user_decides_what_a_column_of_errors_is(evolute, measured, words, target, inputs):
    fit = evolute.fit(measured, *words.split(), "--out", "model.json", generations=1)
    assert (fit["target"], fit.get("sigma")) == (target, None)
    assert [each["column"] for each in saved(evolute)["inputs"]] == inputs


def test_inspect_shows_which_column_weights_the_rows(evolute, measured):
    found = evolute.json("inspect", evolute.table(measured))
    assert [each["role"] for each in found["columns"]] == ["input", "target", "sigma"]
    assert not any("left out" in note for note in found["notes"])


def test_other_commands_do_not_take_errors_for_the_target(evolute, measured):
    data = evolute.table(measured)
    for words, note in [
        (("calibrate", "a + b*x", data), "took `sigma` as the error bars of `y`"),
        (("compare", data, "--models", "linear"), "`sigma` looks like the error of `y`"),
    ]:
        result = evolute.json(*words)
        assert result["target"] == "y"
        assert note in result["notes"][0]


def test_a_column_that_a_formula_reads_is_not_guessed_to_be_the_target(evolute, measured):
    data = evolute.table({"y": measured["y"], "x": measured["x"], "y_err": measured["sigma"]})
    result = evolute.json("calibrate", "a + b*x", data)
    assert result["target"] == "y"
    assert result["noise"]["kind"] == "sigma"
    assert evolute.json("fit", data, "--template", "a + b*x", "--generations", 1)["target"] == "y"

    columns = {"x": measured["x"], "y": measured["y"], "w": measured["sigma"] / 2}
    fit = evolute.fit(columns, "--sigma", "2*w", "--out", "model.json", generations=1)
    assert fit["target"] == "y"
    assert [each["column"] for each in saved(evolute)["inputs"]] == ["x"]


def test_guessed_error_bars_that_do_not_fit_say_how_to_undo_the_guess(evolute, measured):
    fit = evolute.fit(measured | {"sigma": measured["sigma"] / 5}, "--max-size", 5, generations=2)
    assert "if `sigma` holds no error bars, --target predicts it" in fit["warnings"][0]


def test_only_what_behaves_as_an_error_is_left_out(evolute, rng):
    x, noise = np.linspace(1, 10, 60), rng.normal(0, 1, 60)
    small, other = rng.uniform(0.1, 0.3, (2, 60))
    stiffness, strain = rng.uniform(50, 200, 60), rng.uniform(1e-3, 1e-2, 60)
    measured = 2 * x + small * noise
    force, length = rng.uniform(100, 900, 15), rng.uniform(1, 3, 15)
    cases = [
        ({"x": x, "dx": small, "y": x * x + other * noise, "dy": other}, "input - target sigma"),
        ({"x": x, "y": x * x * (1 + noise / 20), "error": x * x / 20}, "input target sigma"),
        ({"y_err": small, "x": x, "y": x + small * noise}, "sigma input target"),
        ({"x": x, "Voltage (V)": measured, "V_err (V)": small}, "input target sigma"),
        ({"x": x, "Temperature": measured, "Temp error": small}, "input target sigma"),
        ({"x": x, "y": measured, "ey": small}, "input target sigma"),
        ({"x": x, "y": measured, "1sigma": small}, "input target sigma"),
        ({"x": x, "y": measured, "err_plus": small, "err_minus": other}, "input target - -"),
        ({"x": x, "y": measured, "y_err_2sigma": small, "y_ci95": other}, "input target - -"),
        # Precise values of several inputs are rough along each.
        ({"x": x, "z": other, "y": x * other, "sigma": x / 1e4}, "input input target sigma"),
        # A spread that matters, a study of convergence, an extension and a noisy motion.
        ({"p_mean": x, "p_std": small, "y": x + 3 * small}, "input input target"),
        ({"h": x / 100, "steps": np.round(1e3 / x), "error": x**2 / 1e4}, "input input target"),
        ({"F": force, "L": length, "dL": force * length / 1e5}, "input input target"),
        ({"t": x, "y": 5 * x * x + 5 * noise, "dy": 10 * x}, "input input target"),
        # A stress, a width, a derivative, a displacement, a change and a signed difference.
        ({"strain": strain, "E": stiffness, "sigma": stiffness * strain}, "input input target"),
        ({"x": x, "sigma": small, "y": np.exp(-x * small)}, "input input target"),
        ({"t": x, "y": np.exp(x / 5), "dy": np.exp(x / 5) / 5}, "input input target"),
        ({"x": x, "dx": small, "force": 40 * small}, "input input target"),
        (
            {"x": small, "dy": 1 + small + noise / 50, "y": 3 + small + noise / 50},
            "input input target",
        ),
        ({"t": x, "y": x * x, "y_error": noise}, "input input target"),
    ]
    for columns, expected in cases:
        roles = [
            each["role"] for each in evolute.json("inspect", evolute.table(columns))["columns"]
        ]
        assert " ".join(roles).replace("left out", "-") == expected, list(columns)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--sigma x-1", "line 2, column `y`: sigma `x-1` is 0, and must be above 0"),
        ("--sigma=-1", "error: sigma `-1` is -1"),
        ("--noise counts --loss squared", "the noise `counts` and the loss `squared` both say"),
        ("--sigma sgma", "has no column `sgma` for sigma"),
        ("--sigma sigma --weights x", "sigma and the weights both say"),
        ("--sigma sigma --loss absolute", "sigma and the loss `absolute` both say"),
        ("--noise counts --loss huber", "the noise `counts` and the loss `huber` both say"),
        ("--noise loud", "choose auto, even, proportional or counts"),
        ("--noise counts --task classify", "only a regression takes a kind of noise"),
        ("--groups x --order x", "give only one of them"),
        ("--target y --groups y", "cannot be both the target and the groups"),
        ("--groups x --model knn", "--groups is only for a search for formulas"),
    ],
)
def test_options_that_cannot_hold_are_refused(evolute, measured, words, message):
    assert message in evolute.run("fit", evolute.table(measured), *words.split(), status=2).stderr


def test_the_squared_loss_is_even_noise_and_a_checkpoint_keeps_it(evolute, rng):
    x = np.geomspace(1, 1000, 60)
    columns = {"x": x, "y": 3 * x * rng.normal(1, 0.05, 60)}
    found = evolute.fit(columns, "--report", "report.html", generations=3)
    assert found["noise"]["kind"] == "proportional"
    assert found["relative_error"] == pytest.approx(0.05, abs=0.02)
    assert all(member["expected_loss"] > 0 for member in found["front"])
    page = (evolute.folder / "report.html").read_text()
    assert "Noise: proportional" in page
    assert "observed &#x2f; predicted" in page

    plain = evolute.fit(columns, "--loss", "squared", "--checkpoint", "run", generations=3)
    assert plain["noise"]["kind"] == "even"
    resume = ["fit", "data.csv", "--checkpoint", "run", "--resume"]
    assert evolute.json(*resume, "--noise", "even")["front"] == plain["front"]
    assert '`noise` was "even"' in evolute.run(*resume, status=2).stderr


def test_a_checkpoint_that_predicted_a_column_of_errors_goes_on_so(evolute):
    """The sample was written with `--loss squared --generations 1 --max-size 5`."""
    row = np.arange(24)
    data = evolute.table({"x": row, "y": 2 * row + row * 5 % 8 / 8, "y_err": 1 + row * 7 % 5 / 4})
    assert evolute.json("fit", data, "--generations", 1)["target"] == "y"
    for words in [[], ["--loss", "squared"]]:
        shutil.copy(ROOT / "tests" / "checkpoints" / "search-errors-1.ckpt", evolute.folder / "run")
        fit = evolute.json(
            "fit",
            data,
            *words,
            "--checkpoint",
            "run",
            "--resume",
            "--generations",
            2,
            "--max-size",
            5,
        )
        assert (fit["target"], fit["generations"]) == ("y_err", 2)


def test_constants_have_the_signs_of_their_terms_and_the_digits_of_their_errors(evolute, measured):
    fit = evolute.fit(measured, "--max-size", 5, "--out", "model.json", generations=5)
    slope, offset = sorted(fit["constants"], key=lambda constant: constant["value"])
    assert (slope["value"], offset["value"]) == pytest.approx((-2.37, 30.7), rel=0.03)
    assert re.fullmatch(r"-2\.\d\d\d ± 0\.0\d\d", slope["text"])
    # The intervals are computed from those constants.
    bounds = evolute.json("predict", "model.json", "data.csv", "--interval", 0.9)
    assert np.add(bounds["lower"], bounds["upper"]) / 2 == pytest.approx(bounds["predictions"])


def test_a_rival_survives_the_model_file_and_predicts(evolute, measured):
    evolute.fit(measured, "--out", "model.json", generations=2)
    model = saved(evolute)
    model["rivals"] = [{"parts": ["31 - 2*x"], "loss": 1.0}]
    evolute.file(json.dumps(model), "model.json")
    _, predicted = evolute.column("predict", "model.json", "data.csv", "--rival", 1)
    assert predicted == pytest.approx(31 - 2 * measured["x"])
    assert evolute.json("export", "model.json", "--to", "c", "--rival", 1)["formula"] == "31 - 2*x"
    refusal = evolute.run("predict", "model.json", "data.csv", "--rival", 2, status=2).stderr
    assert "no rival 2; it has 1" in refusal


@pytest.fixture
def batches(rng):
    """The column `z` says nothing but the batch, and each batch has an offset of its own."""
    batch = np.repeat(np.arange(20), 10)
    z, offset = rng.normal(0, 1, (2, 20))
    y = offset[batch] + rng.normal(0, 0.05, 200)
    return {
        "z": z[batch] + rng.normal(0, 1e-3, 200),
        "y": y,
        "batch": [f"b{each}" for each in batch],
    }


def test_groups_are_no_input_and_the_error_says_that_they_were_held_out(evolute, batches):
    batches["batch"][0] = ""
    words = ["fit", evolute.table(batches), "--groups", "batch", "--generations", 2]
    done = evolute.run(*words, "--out", "model.json")
    assert "left out 1 of 200 rows for missing values (1 in `batch`)" in done.stderr
    assert "whole groups" in done.stdout
    assert "leave-one-out" not in done.stdout
    model = saved(evolute)
    assert [each["column"] for each in model["inputs"]] == ["z"]
    assert model["dependence"] == {"kind": "groups", "count": 20}
    assert model["training"]["expected_loss"] > 0.3 * np.var(batches["y"])
    assert "as independent" not in done.stdout
    text = evolute.run(*words, "--loss", "absolute", "--max-size", 3).stdout
    assert "standard errors take the rows as independent" in text


def test_compare_holds_out_groups_later_rows_and_copies(evolute, batches, rng):
    def score(columns, *words):
        result = evolute.json("compare", evolute.table(columns), "--models", "knn", *words)
        return result["models"][0]["score"]

    assert score(batches, "--target", "y", "--ignore", "batch") > 0.8
    assert score(batches, "--groups", "batch") < 0.2
    rising = {"t": rng.permutation(120)}
    rising["y"] = rising["t"] ** 2.0
    assert score(rising) > 0.99
    assert score(rising, "--order", "t") < 0.9
    x, y = np.repeat(rng.normal(0, 1, (2, 40)), 10, axis=1)
    assert score({"x": x, "y": y}) < 0.2


def test_a_rare_class_shows_its_recall_and_its_odds(evolute, rng):
    x = rng.normal(0, 1, 600)
    fails = rng.random(600) < 1 / (1 + np.exp(4.3 - 1.2 * x))
    columns = {"x": x, "state": np.where(fails, "fail", "ok")}
    text = evolute.run("fit", evolute.table(columns), "--generations", 2).stdout
    assert re.search(rf"fail +{fails.sum()} +0\.000", text)
    assert "`fail` is rare: its odds are 1 to" in text
    assert "--balanced" in text

    fit = evolute.fit(columns, "--balanced", generations=2)
    says_fail = by_numpy(fit["formula"], {"x": x}) < 0
    recalls = [says_fail[fails].mean(), 1 - says_fail[~fails].mean()]
    assert [each["recall"] for each in fit["class_scores"]] == pytest.approx(recalls)


@pytest.mark.parametrize("words", [[], ["--order", "x"]])
def test_a_peak_of_nearly_the_right_shape_expects_about_its_own_error(evolute, rng, words):
    x = np.linspace(0, 100, 600)
    y = 0.1 + (1 + (x - 44) ** 2 / 6) ** -2 + rng.normal(0, 0.002, 600)
    template = ["--template", "a*exp(-((x - m)/w)**2) + b"]
    evolute.fit({"x": x, "y": y}, *template, *words, "--out", "model.json")
    model = saved(evolute)
    assert model["dependence"]["kind"] == ("ordered" if words else "serial")
    assert 1.05 < model["training"]["expected_loss"] / model["front"][0]["loss"] < 2
