"""What `evolute calibrate` saves: a model that predicts, solves, exports and reports."""

import csv
import html
import re
import shlex

import numpy as np
import pytest
from conftest import ROOT

CURVE = "top[plate]*dose/(dose + half) + blank"
DOSES = np.geomspace(0.01, 30, 12)


@pytest.fixture
def assay(evolute, rng):
    plate, dose = np.repeat(["<b>", "two"], 12), np.tile(DOSES, 2)
    signal = rng.normal(np.repeat([2, 3], 12) * dose / (dose + 1.5) + 0.1, 0.02)
    return {"plate": plate, "dose": dose, "signal": signal, "signal_err": np.full(24, 0.02)}


@pytest.fixture
def fit(evolute, assay):
    words = ["--derive", "slope = top/half", "--out", "curve.json", "--report", "curve.html"]
    return evolute.json("calibrate", CURVE, evolute.table(assay), *words)


def curve(fit, plate, dose):
    values = fit["parameters"]
    return values[f"top[{plate}]"] * dose / (dose + values["half"]) + values["blank"]


def test_the_json_has_the_statistics(fit):
    assert list(fit["parameters"]) == ["top[<b>]", "top[two]", "half", "blank"]
    assert list(fit["derived"]) == ["slope[<b>]", "slope[two]"]
    assert (
        list(fit["standard_errors"])
        == list(fit["intervals"])
        == [*fit["parameters"], *fit["derived"]]
    )
    assert np.sqrt(np.diag(fit["covariance"])) == pytest.approx(
        list(fit["standard_errors"].values())[:4]
    )
    assert fit["reduced_chi_squared"] == pytest.approx(fit["chi_squared"] / 20)
    assert any("signal_err" in note for note in fit["notes"])


def test_the_saved_model_predicts_with_a_band(evolute, fit):
    new = evolute.table({"dose": [1, 2, 3], "plate": ["two", "<b>", "three"]}, "new.csv")
    band, interval = (
        evolute.json("predict", "curve.json", new, flag, 0.95) for flag in ("--band", "--interval")
    )
    assert band["predictions"] == pytest.approx([curve(fit, "two", 1), curve(fit, "<b>", 2), None])
    assert "`three`" in band["warnings"][0]
    of_mean, of_row = (each["upper"][0] - each["predictions"][0] for each in (band, interval))
    assert of_row == pytest.approx(np.hypot(of_mean, 1.959964 * 0.02))


def test_an_unknown_is_read_off_the_curve(evolute, fit):
    new = evolute.table({"plate": ["two"] * 3, "signal": [1.0, 7.0, 2.5]}, "new.csv")
    done = evolute.run("predict", "curve.json", new, "--solve", "dose")
    header, *rows = csv.reader(done.stdout.splitlines())
    dose, lower, upper = np.array(rows, dtype=float).T
    assert header == ["dose", "lower", "upper"]
    assert curve(fit, "two", dose) == pytest.approx([1, np.nan, 2.5], nan_ok=True)
    assert lower[2] < dose[2] < upper[2] < 1.3 * dose[2]
    assert re.search(r"line 3.*the curve never reaches 7;", done.stderr)


@pytest.mark.parametrize(
    ("words", "target", "message"),
    [
        (["--solve", "x"], 3, "reaches 3 twice or more, as where `x` is -1 and 1"),
        (["--solve", "x"], 9, "never reaches 9; over the fitted range of `x` it runs from -5 to 4"),
        (["--solve", "z"], 3, "cannot solve for `z`: the model reads the numbers in `x`"),
        (["--size", 3], 3, "--size is only for the result of a search"),
    ],
)
def test_what_cannot_be_solved_is_named(evolute, words, target, message):
    x = np.linspace(-3, 3, 9)
    evolute.run(
        "calibrate", "a - b*x**2", evolute.table({"x": x, "y": 4 - x**2}), "--out", "m.json"
    )
    new = evolute.table({"y": [target]}, "new.csv")
    assert message in evolute.run("predict", "m.json", new, *words, status=2).stderr


def test_a_searchs_formula_is_solved_too(evolute, rng):
    x = np.linspace(1, 5, 40)
    evolute.fit({"x": x, "y": rng.normal(3 * x**2, 0.1)}, "--out", "m.json", generations=10)
    new = evolute.table({"y": [27]}, "new.csv")
    solved = evolute.json("predict", "m.json", new, "--solve", "x")
    assert 2.95 < solved["lower"][0] < 3 < solved["upper"][0] < 3.05


def test_exports_keep_the_names(evolute, fit, assay):
    latex = evolute.run("export", "curve.json", "--to", "latex").stdout
    assert all(name in latex for name in ("half", "blank", "slope", "standard error"))
    for language in ("c", "rust"):
        assert f"half = {fit['parameters']['half']!r}" in evolute.run(
            "export", "curve.json", "--to", language
        ).stdout.replace(": f64", "")
    module = {}
    exec(evolute.run("export", "curve.json", "--to", "python").stdout, module)
    assert module["half"] == fit["parameters"]["half"]
    expected = evolute.json("predict", "curve.json", "data.csv")["predictions"]
    inputs = np.c_[assay["plate"] == "<b>", assay["plate"] == "two", assay["dose"]]
    assert module["predict"](inputs) == pytest.approx(expected)


def test_the_report_draws_each_group_and_repeats_the_run(evolute, fit):
    page = (evolute.folder / "curve.html").read_text()
    assert "<b>" not in page
    assert [page.count(f'class="{part}"') for part in ("dots", "bars", "band")] == [4, 2, 2]
    command = re.search(r'<pre id="command">evolute (.*?)</pre>', page, re.S)[1]
    again = evolute.json(*shlex.split(html.unescape(command).replace("\\\n", "")))
    assert (again["parameters"], again["derived"]) == (fit["parameters"], fit["derived"])


def test_several_outputs_are_predicted_together_or_apart(evolute):
    x = np.arange(1.0, 9)
    table = evolute.table({"x": x, "u": 2 * x, "v": 2 * x**2})
    evolute.run("calibrate", "u = a*x; v = a*x**2", table, "--sigma", 1, "--out", "m.json")
    header, first = evolute.run("predict", "m.json", table).stdout.splitlines()[:2]
    assert (header, [float(cell) for cell in first.split(",")]) == ("u,v", pytest.approx([2, 2]))
    assert evolute.column("predict", "m.json", table, "--target", "v")[1] == pytest.approx(2 * x**2)
    assert "choose one" in evolute.run("export", "m.json", "--to", "c", status=2).stderr


def test_thousands_of_named_groups_are_saved_and_predicted(evolute, rng):
    slopes = rng.uniform(1, 2, 1500)
    wells, x = np.repeat([f"w{each:04}" for each in range(1500)], 3), np.tile([1, 2, 3], 1500)
    y = np.repeat(slopes, 3) * x + 5
    table = evolute.table({"well": wells, "x": x, "y": y})
    fit = evolute.json("calibrate", "a[well]*x + c", table, "--out", "m.json")
    assert list(fit["parameters"].values()) == pytest.approx([*slopes, 5])
    assert evolute.column("predict", "m.json", table)[1] == pytest.approx(y)


def test_the_stored_sample_opens_whole(evolute):
    sample = ROOT / "tests" / "models" / "version-1-calibration.json"
    new = evolute.table({"run": [2], "density": [1.0]}, "new.csv")
    solved = evolute.json("predict", sample, new, "--solve", "conc")
    assert [solved[field][0] for field in ("predictions", "lower", "upper")] == pytest.approx(
        [2.7355246, 2.5269796, 2.9735743]
    )


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        ({"signal_err": [0.02] * 23 + [0]}, [], r"line 25.*signal_err.* 0"),
        ({"signal_err": [-1] + [0.02] * 23}, [], r"line 2\b.*signal_err.* -1"),
        ({"signal_err": [0.02, ""] + [0.02] * 22}, [], r"line 3.*signal_err.*sigma is missing"),
        (
            {},
            ["--derive", "z = hlaf*2"],
            "`hlaf` is no parameter; it may read `top`, `half`, `blank`",
        ),
        ({}, ["--derive", "z = top[six]"], "`top` has no group `six`"),
        ({}, ["--x-sigma", "dose=-1"], "the sigma of `dose` is -1"),
        ({}, ["--start", "half=9", "--bound", "half=0:1"], "9 is outside its bounds"),
        ({}, ["--level", 95], "between 0 and 1"),
        ({}, ["--out", "data.csv"], "data.csv"),
    ],
)
def test_bad_input_is_named(evolute, assay, change, words, message):
    done = evolute.run(
        "calibrate", CURVE, evolute.table(assay | change), "--sigma", "signal_err", *words, status=2
    )
    assert re.search(message, done.stderr), done.stderr


def test_a_group_with_too_few_rows_is_named(evolute, assay):
    table = evolute.table(assay | {"plate": ["a"] * 23 + ["lone"]})
    done = evolute.run("calibrate", "a[plate]*dose + b[plate]", table, status=2)
    assert "the group `lone` of `plate` has too few complete rows: 1, for 2" in done.stderr


def test_a_template_keeps_its_constants_within_bounds(evolute, rng):
    x, z = rng.uniform(1, 3, (2, 60))
    data = {"x": x, "z": z, "y": z**2 * np.exp(-0.7 * x)}
    words = ["--template", "f(z)*exp(-k*x)", "--bound", "k=0:0.5"]
    for member in evolute.fit(data, *words, generations=10)["front"]:
        (k,) = [each["value"] for each in member["constants"] if each.get("name") == "k"]
        assert 0 <= k <= 0.5
