"""Each export takes its inputs as `predict` does: with the model's marks, dates and empty cells."""

import datetime
import json
import re

import numpy as np
import openpyxl
import pytest
from export_cases import tool, write_model
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from test_export import STRICT_C, calculated, export, onnx_session, python_module, run

MARKS = ["-999", "9.96921e36", "inf", "ND", "1970-01-05"]
ROWS = np.array(
    [[1, 2, 3], [-999, 2, 3], [1, 9.96921e36, 3], [np.inf, 2, 3], [1, 2, -999], [-998, 2, 3]]
)


def edited(path, **fields):
    """The model at `path`, with these fields in each of its inputs."""
    model = json.loads(path.read_text())
    model["inputs"] = [each | fields for each in model["inputs"]]
    path.write_text(json.dumps(model))
    return path


def by_c(evolute, model):
    numbers = ", ".join(map(repr, ROWS.ravel().tolist())).replace("inf", "INFINITY")
    main = f"""#include <stdio.h>
        int main(void) {{
            const double x[] = {{{numbers}}};
            for (int at = 0; at < {ROWS.size}; at += 3) printf("%.17g ", predict(x + at));
        }}\n"""
    source = evolute.file(export(evolute, model, "c") + main, "main.c")
    run(evolute, tool("cc"), *STRICT_C, source, "-lm", "-o", "main")
    return np.array(run(evolute, "./main").split(), dtype=float)


def by_rust(evolute, model):
    rows = repr(ROWS.tolist()).replace("inf", "f64::INFINITY")
    code = export(evolute, model, "rust")
    value = "predict(&x).map_or(f64::NAN, |k| k as f64)" if "LABELS" in code else "predict(&x)"
    main = f'fn main() {{ for x in {rows} {{ println!("{{:e}}", {value}); }} }}'
    run(evolute, tool("rustc"), "--edition=2024", evolute.file(code + main, "main.rs"))
    return np.array(run(evolute, "./main").split(), dtype=float)


def by_python(evolute, model):
    return np.array(python_module(evolute, model)["predict"](ROWS), dtype=float)


def by_onnx(evolute, model):
    predicted, *chances = onnx_session(evolute, model).run(None, {"X": ROWS})
    return np.where(predicted < 0, np.nan, predicted) if chances else predicted


def by_command(evolute, model):
    table = evolute.table(dict(zip("abc", ROWS.T, strict=True)), "new.csv")
    return np.array(evolute.json("predict", model, table)["predictions"], dtype=float)


@pytest.mark.parametrize("language", [by_c, by_rust, by_python, by_onnx])
@pytest.mark.parametrize("classes", [[], ["0", "1"]], ids=["regression", "classes"])
def test_a_mark_in_an_input_that_the_formula_reads_gives_nan(evolute, language, classes):
    model = write_model(evolute.folder / "m.json", ["where(a < 0, -1, b)"], classes=classes)
    expected = by_command(evolute, edited(model, missing=MARKS))
    assert np.isnan(expected).tolist() == [False, True, True, True, False, False]
    np.testing.assert_array_equal(language(evolute, model), expected)


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_a_mark_gives_nan_in_a_network(evolute, rng, task):
    columns = dict(zip("abc", rng.normal(size=(3, 60)), strict=True))
    words = ["--model", "mlp", "--hidden", 4, "--task", task, "--out", "m.json"]
    marks = [f"--missing={mark}" for mark in MARKS]
    evolute.fit(columns | {"y": (columns["a"] > 0) * 1}, *words, *marks, generations=2)
    expected = by_command(evolute, "m.json")
    assert np.isnan(expected).tolist() == [False, True, True, True, True, False]
    for language in [by_c, by_onnx]:
        np.testing.assert_allclose(language(evolute, "m.json"), expected, rtol=1e-9)


def test_an_indicator_of_0_is_not_the_mark_0(evolute):
    model = write_model(evolute.folder / "m.json", ["a + 5"], "a")
    edited(model, missing=["0"], category="north")
    assert python_module(evolute, model)["predict"]([[0], [1]]).tolist() == [5, 6]


def test_a_masked_value_is_missing_in_python(evolute):
    predict = python_module(evolute, write_model(evolute.folder / "m.json", ["a + b"]))["predict"]
    masked = np.ma.masked_equal([[1, 2, 7], [7, 2, 3]], 7)
    np.testing.assert_array_equal(predict(masked), [3, np.nan])


def test_a_network_of_tiny_numbers_keeps_its_constants_in_onnx(evolute, rng):
    x = rng.uniform(5, 6, 60) * 1e-50
    words = ["--model", "mlp", "--hidden", 4, "--out", "m.json"]
    evolute.fit({"x": x, "y": 3 * x}, *words, generations=2)
    session = onnx_session(evolute, "m.json")
    expected = evolute.json("predict", "m.json", "data.csv")["predictions"]
    np.testing.assert_allclose(session.run(None, {"X": x[:, None]})[0], expected, rtol=1e-9)
    assert session.run(None, {"X": np.empty((0, 1))})[0].shape == (0,)


def test_a_spreadsheet_reads_its_cells_as_predict_does(evolute):
    day = datetime.datetime(1970, 1, 11)
    cases = [
        (
            "a",
            {"form": "date"},
            {day: "10", day.replace(day=5): "#N/A", None: "#N/A", -999: "#N/A"},
        ),
        ("2*a", {}, {3: "6", 0: "0", None: "#N/A", -999: "#N/A", "ND": "#VALUE!"}),
        ("min(a, 5)", {}, {"3": "3", "-999": "#N/A", "NA": "#VALUE!"}),
        ("where(a < 5, 1, 2)", {}, {"3": "1", None: "#N/A"}),
        ("a + 2", {"form": "boolean"}, {True: "3", "no": "2", None: "#N/A", "?": "#N/A"}),
    ]
    book, expected = openpyxl.Workbook(), []
    book.epoch = CALENDAR_MAC_1904
    for formula, fields, results in cases:
        model = write_model(evolute.folder / "m.json", [formula], "a")
        cell = export(evolute, edited(model, missing=MARKS, **fields), "excel").strip()
        for value, result in results.items():
            expected.append(result)
            book.active.append([value, re.sub(r"\bA2\b", f"A{len(expected)}", cell)])
    assert [result for _, result in calculated(evolute, book)] == expected
