"""Categories, truth values and dates as inputs, and `predict` on new tables."""

import json
import runpy
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import evolute as package

DAY = date(2024, 1, 1)


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame({"site": rng.choice(["north", "007", "south, upper"], 120)})
    frame["x (m)"] = rng.uniform(1, 2, 120).round(4)
    frame["wet"] = rng.choice(["Yes", "no"], 120)
    days = rng.integers(0, 300, 120)
    frame["day"] = [(DAY + timedelta(int(each))).strftime("%d/%m/%Y") for each in days]
    frame["who"] = [f"p{row}" for row in range(120)]
    wet, coded = frame["wet"] == "Yes", frame["site"] == "007"
    frame["y"] = 3 * frame["x (m)"] * coded + 2 * wet + days / 100
    return frame


@pytest.fixture
def table(evolute, frame):
    return evolute.file(frame.to_csv(index=False))


def inputs(evolute):
    return json.loads((evolute.folder / "model.json").read_text())["inputs"]


def test_a_law_over_every_kind_of_column_is_found_and_repeated(evolute, frame, table):
    done = evolute.run("fit", table, "--generations", 60, "--out", "model.json")
    assert "the fit is exact" in done.stdout
    assert 'site_007 is 1 where "site" is "007"' in done.stdout
    assert 'day is the column "day", as days since 1970-01-01' in done.stdout
    assert "left out the text column `who`" in done.stderr
    assert [each["position"] for each in inputs(evolute)] == [0, 0, 0, 1, 2, 3]
    np.testing.assert_allclose(evolute.column("predict", "model.json", table)[1], frame["y"], 1e-9)

    # Alone, these cells would be a number, a truth value in other words, and an ambiguous date.
    new = evolute.file("day,Wet,x (m),site\n01/02/2024,TRUE,1.5,007\n", "new.csv")
    assert evolute.json("predict", "model.json", new)["predictions"] == pytest.approx([6.81])


@pytest.mark.parametrize("model", ["tree", "linear-gp", "mlp", "knn"])
@pytest.mark.parametrize("target", ["y", "wet"])
def test_predict_gives_a_row_for_each_row_and_warns(evolute, frame, table, model, target):
    words = ["--target", target, "--model", model, "--generations", 30, "--report", "page.html"]
    assert evolute.json("fit", table, *words, "--out", "model.json")["rows"] == 120
    inside = evolute.json("predict", "model.json", table)
    assert inside["warnings"] == []

    kind = {"mlp": "MLP", "knn": "KNeighbors"}.get(model, "Symbolic")
    loaded = getattr(package, kind + ("Regressor" if target == "y" else "Classifier"))
    loaded = loaded.load(evolute.folder / "model.json")
    X = frame.assign(day=pd.to_datetime(frame["day"], dayfirst=True))[loaded.feature_names_in_]
    assert loaded.predict(X).tolist() == pytest.approx(inside["predictions"])
    with pytest.warns(RuntimeWarning, match="no label 'east' in the column 'site'"):
        loaded.predict(X.assign(site="east"))

    if target == "y":
        frame.loc[1, "site"], frame.loc[2, "x (m)"], frame.loc[3, "x (m)"] = "east", 9, np.nan
        done = evolute.run("predict", "model.json", evolute.file(frame.to_csv(index=False)))
        values = np.array(done.stdout.split()[1:], dtype=float)
        assert (len(values), np.flatnonzero(np.isnan(values)).tolist()) == (120, [1, 3])
        assert "warning: training saw no label `east` in `site`" in done.stderr
        assert "warning: `x (m)` is outside its range in training" in done.stderr
        assert "on 1 of 120 rows, first on line 4 with 9" in done.stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--columns", "wet, x_m"], {"wet", "x (m)"}),
        (["--columns", "a, b,wet,y"], {"a, b", "wet"}),
        (["--ignore", "site,day", "--ignore", "a, b"], {"wet", "x (m)"}),
        (["--columns", "who"], {"who"}),
    ],
)
@pytest.mark.parametrize("model", ["tree", "knn"])
def test_columns_are_chosen(evolute, frame, words, expected, model):
    frame.insert(0, "a, b", np.arange(120) % 7)
    table = evolute.file(frame.to_csv())
    evolute.run("fit", table, "--generations", 1, "--out", "model.json", "--model", model, *words)
    assert {each["column"] for each in inputs(evolute)} == expected


def test_codes_become_categories_on_request(evolute):
    table = evolute.table({"gear": [1, 2, 3] * 10, "y": [5, -1, 5] * 10})
    fit = evolute.json("fit", table, "--categories", "gear", "--out", "model.json")
    assert (fit["formula"], fit["stop"]) == ("5 - 6*gear_2", "exact")
    new = evolute.file("gear\n2.0\n3\n", "new.csv")
    assert evolute.json("predict", "model.json", new)["predictions"] == [-1, 5]


def test_what_looks_like_a_slip_is_pointed_out(evolute):
    columns = {"site": ["Dream", "dream", "Biscoe"] * 4, "x": range(12), "y": range(12)}
    notes = evolute.run("fit", evolute.table(columns), "--generations", 1).stderr
    assert "`Dream`, `dream` in `site` are taken as different labels" in notes


def test_a_printed_formula_and_its_export_take_the_table(evolute, frame, table):
    formula = evolute.json("fit", table, "--generations", 60, "--out", "model.json")["formula"]
    assert "site_007" in formula
    np.testing.assert_allclose(evolute.column("eval", formula, table)[1], frame["y"], 1e-9)
    scored = evolute.json("score", "-", table, "--precision", 64, stdin=formula)
    assert scored["losses"][0] < 1e-15
    fitted = evolute.json("calibrate", "a*x_m*site_007 + b*wet + c*day + d", table)
    assert fitted["parameters"]["a"] == pytest.approx(3)

    evolute.run("export", "model.json", "--to", "python", "--out", "model.py")
    predict = runpy.run_path(evolute.folder / "model.py")["predict"]
    frame["day"] = pd.to_datetime(frame["day"], dayfirst=True)
    np.testing.assert_allclose(predict(frame), frame["y"], 1e-9)
    coded = frame[frame["site"] == "007"]
    np.testing.assert_allclose(predict(coded.assign(site=7)), coded["y"], 1e-9)


def test_predict_reads_as_training_did(evolute):
    rows = "".join(f"{n}.000;{n},5;{2000 * n + n + 0.5}\n".replace(".5", ",5") for n in range(1, 9))
    table = evolute.file(f"n;x;y\n{rows}-999;1,5;3\n")
    words = ["--missing", "-999", "--columns", "n", "--generations", 5, "--out", "model.json"]
    fit = evolute.json("fit", table, *words)
    assert any("left out 1 of 9 rows" in note for note in fit["notes"])
    found = evolute.json("predict", "model.json", evolute.file("n;k\n2.000;a\n;\n-999;a\n;\n"))
    assert found["predictions"] == [pytest.approx(4002.5), None, None]


def test_python_names_an_arrays_column_of_text(frame):
    with pytest.raises(ValueError, match="the column 'x1' holds text"):
        package.SymbolicRegressor().fit(frame[["x (m)", "site"]].to_numpy(), frame["y"])


def test_a_stored_model_keeps_its_categories_dates_and_marks(evolute):
    model = ROOT / "tests" / "models" / "version-1-columns.json"
    new = evolute.file("day;wet;x;site\n01/02/2024;yes;1,500;007\n01/02/2024;no;-999;007\n")
    assert evolute.json("predict", model, new)["predictions"] == [pytest.approx(6.81), None]


def test_predict_takes_a_mark_for_a_missing_label_as_fit_did(evolute):
    table = evolute.table({"site": ["a", "b", "NA", "a"] * 5, "y": [1, 2, 3, 1] * 5})
    evolute.run("fit", table, "--generations", 1, "--out", "model.json")
    done = evolute.run("predict", "model.json", table)
    assert "5 " in done.stderr and "saw no label" not in done.stderr
    assert "a saved model is used by" in evolute.run("score", "model.json", table, status=2).stderr


@pytest.mark.parametrize(("high", "is_noted"), [(1, True), (2, False)])
def test_a_target_of_zeros_and_ones_suggests_classes(evolute, high, is_noted):
    fit = evolute.fit({"x": np.linspace(1, 2, 20), "y": [0, high] * 10}, generations=1)
    assert any("--task classify" in note for note in fit["notes"]) == is_noted
