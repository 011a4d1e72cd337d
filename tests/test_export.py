"""Runs each export in its own language, and compares it with `predict`."""

import csv
import json
import math
import os
import pty
import re
import subprocess

import export_cases
import numpy as np
import onnx
import onnxruntime
import openpyxl
import pandas as pd
import pytest
from conftest import BINARY, NUMPY, ROOT, Evolute, by_numpy
from export_cases import ROWS, tool, write_model

PENDULUM = ROOT / "tests" / "models" / "version-1.json"
STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return list(export_cases.build(Evolute(tmp_path_factory.mktemp("models"))))


def test_most_rows_are_compared(cases):
    assert np.mean([case.steady for case in cases]) > 0.97
    assert np.mean([case.steady & case.plain for case in cases]) > 0.6


def export(evolute, model, to):
    evolute.run("export", model, "--to", to, "--out", "exported")
    contents = (evolute.folder / "exported").read_bytes()
    return contents if to == "onnx" else contents.decode()


def run(evolute, *command):
    done = subprocess.run(command, cwd=evolute.folder, capture_output=True, timeout=300)
    assert done.returncode == 0, (done.stdout[-2000:] + done.stderr[:2000]).decode(errors="replace")
    return done.stdout.decode(errors="replace")


def check_printed(cases, printed):
    """Each case has printed its labels, each ended by a NUL, and then a line for each row."""
    for case, text in zip(cases, printed.split("\f")[:-1], strict=True):
        *labels, lines = text.split("\0")
        assert labels == case.classes
        values = np.array([line.split() for line in lines.splitlines()], dtype=float)
        case.check(values[:, 0], values[:, 1:] if case.classes else None)


def c_library(evolute, cases):
    """Every export in one file, each under names of its own."""
    source = "#include <math.h>\n"
    for index, case in enumerate(cases):
        code = export(evolute, case.path, "c")
        assert re.findall("^#include.*", code, re.MULTILINE) == ["#include <math.h>"]
        source += re.sub(r"\b(predict|PREDICT)", rf"m{index}_\1", code)
    return evolute.file(source, "models.c")


def test_c(evolute, cases):
    rows = ", ".join(map(repr, ROWS.ravel().tolist())).replace("nan", "NAN")
    main = f'#include "{c_library(evolute, cases)}"\n#include <stdio.h>\n'
    main += f"const double rows[] = {{{rows}}};\nint main(void) {{ double p[99];\n"
    for index, case in enumerate(cases):
        m, each = f"m{index}_predict", f"for (int k = 0; k < {len(case.classes)}; k++)"
        labels = f'{each} printf("%s%c", {m}_labels[k], 0);' if case.classes else ""
        chances = f'{m}_proba(x, p); {each} printf(" %.17g", p[k]);' if case.classes else ""
        main += f"""{labels}
            for (const double *x = rows; x < rows + {ROWS.size}; x += 3) {{
                printf("%.17g", {m}(x)); {chances}
                puts(""); }}
            printf("\\f");\n"""
    run(evolute, tool("cc"), *STRICT_C, evolute.file(main + "}\n", "main.c"), "-lm", "-o", "main")
    check_printed(cases, run(evolute, "./main"))


def test_c_for_a_cortex_m_needs_only_arithmetic(evolute, cases):
    flags = [*STRICT_C, "-mcpu=cortex-m4", "-mthumb", "-c", c_library(evolute, cases)]
    run(evolute, tool("arm-none-eabi-gcc"), *flags)
    needed = set(run(evolute, "arm-none-eabi-nm", "-uj", "models.o").split())
    maths = {name for name in needed if not name.startswith("__")}
    assert {"sin", "pow"} < maths <= {*export_cases.FUNCTIONS, "pow", "fabs"}


def test_rust_without_std(evolute, cases):
    library = "#![no_std]\n"
    rows = repr(ROWS.tolist()).replace("nan", "f64::NAN")
    main = f"""
        const ROWS: [[f64; 3]; {len(ROWS)}] = {rows};
        fn show(labels: &[&str], outputs: &dyn Fn(&[f64; 3]) -> (f64, Vec<f64>)) {{
            labels.iter().for_each(|label| print!("{{label}}\\0"));
            for (value, chances) in ROWS.iter().map(outputs) {{
                print!("{{value:e}}");
                chances.iter().for_each(|chance| print!(" {{chance:e}}"));
                println!();
            }}
            print!("\\x0c");
        }}
        fn main() {{"""
    for index, case in enumerate(cases):
        evolute.file(export(evolute, case.path, "rust"), f"m{index}.rs")
        library += f"pub mod m{index};\n"
        m = f"models::m{index}"
        position = f"{m}::predict(x).map_or(f64::NAN, |k| k as f64)"
        classes = f"&{m}::LABELS, &|x| ({position}, {m}::predict_proba(x).to_vec())"
        main += f"show({classes if case.classes else f'&[], &|x| ({m}::predict(x), vec![])'});\n"
    rustc = [tool("rustc"), "--edition=2024", "-Dwarnings"]
    run(evolute, *rustc, "--crate-type=lib", evolute.file(library, "models.rs"))
    run(evolute, *rustc, "--extern=models=libmodels.rlib", evolute.file(main + "}", "main.rs"))
    check_printed(cases, run(evolute, "./main"))


def python_module(evolute, model):
    module = {}
    exec(export(evolute, model, "python"), module)
    return module


@pytest.mark.filterwarnings("error")
def test_python(evolute, cases):
    for case in cases:
        module, model = python_module(evolute, case.path), json.loads(case.path.read_text())
        assert module["TARGET"] == model["target"]
        assert module["INPUTS"] == [each["column"] for each in model["inputs"]]
        predicted = module["predict"](ROWS)
        if case.classes:
            positions = [np.nan if each is None else case.classes.index(each) for each in predicted]
            case.check(np.array(positions), module["predict_proba"](ROWS))
        else:
            case.check(predicted)


def test_python_takes_a_frame_or_one_row(evolute):
    predict = python_module(evolute, PENDULUM)["predict"]
    frame = pd.DataFrame({"gravity": [4], "note": ["x"], "mass": [7], "length (m)": [1]})
    assert predict(frame).tolist() == [math.pi]
    assert predict([1, 7, 4]) == math.pi
    with pytest.raises(ValueError, match="needs 3 columns"):
        predict([[1, 4]])


def onnx_session(evolute, model):
    contents = export(evolute, model, "onnx")
    onnx.checker.check_model(onnx.load_from_string(contents), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(contents, options)


def test_onnx(evolute, cases):
    for case in cases:
        session = onnx_session(evolute, case.path)
        assert [each.shape for each in session.get_inputs()] == [["rows", 3]]
        assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == case.classes
        predicted, *rest = session.run(None, {"X": ROWS})
        assert predicted.shape == (len(ROWS),)
        case.check(np.where(predicted < 0, np.nan, predicted) if rest else predicted, *rest)


@pytest.mark.parametrize("name", export_cases.FUNCTIONS)
def test_onnx_functions_have_float64_accuracy(evolute, name):
    near_one = 1 - np.logspace(-16, -1, 50)
    sizes = np.r_[np.logspace(-300, 300, 601), np.linspace(0, 8, 801), near_one, 710.2, np.inf]
    a = np.r_[sizes, -sizes, np.nan]
    session = onnx_session(evolute, write_model(evolute.folder / "m.json", [f"{name}(a)"], "a"))
    (values,) = session.run(None, {"X": a[:, None]})
    expected = by_numpy(f"{name}(a)", {"a": a})
    if name == "tan":
        values, expected = np.arctan(values), np.arctan(expected)
    # Near their zeros, ONNX Runtime's own sine and cosine are only this close.
    floor = 1e-15 if name in ["sin", "cos", "tan"] else 1e-307
    np.testing.assert_allclose(values, expected, rtol=1e-14, atol=floor)


def calculated(evolute, book):
    """The rows of a workbook's first sheet, as text, once LibreOffice has worked them out."""
    book.save(evolute.folder / "book.xlsx")
    profile = f"-env:UserInstallation={(evolute.folder / 'profile').as_uri()}"
    as_csv = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false"
    run(evolute, tool("soffice"), profile, "--headless", "--convert-to", as_csv, "book.xlsx")
    with (evolute.folder / "book.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_excel_in_libreoffice(evolute, cases):
    formulas = [export(evolute, case.path, "excel").removesuffix("\n") for case in cases]
    assert all(
        formula.startswith("=") and not re.search("[\n\r\t]", formula) for formula in formulas
    )
    book = openpyxl.Workbook()
    book.active.append(["a", "b", "c"])
    for line, row in enumerate(np.nan_to_num(ROWS).tolist(), start=2):
        # In a file, the functions that came after Excel 2007 have a prefix.
        moved = [re.sub(r"\b([ABC])2\b", rf"\g<1>{line}", formula) for formula in formulas]
        book.active.append(row + [formula.replace("SWITCH", "_xlfn.SWITCH") for formula in moved])
    columns = list(zip(*calculated(evolute, book)[1:], strict=True))[3:]
    for case, cells in zip(cases, columns, strict=True):
        read = case.classes.index if case.classes else float
        values = [np.nan if cell.startswith(("#", "Err:")) else read(cell) for cell in cells]
        case.check(np.array(values), where=case.plain)


@pytest.mark.parametrize(
    ("formula", "cell"),
    [
        ("-a**2", '=IF(A2="",NA(),-(A2^2))'),
        ("a**b**c", '=IF(OR(A2="",B2="",C2=""),NA(),A2^(B2^C2))'),
        ("log(x25)*x26/x702", '=IF(OR(Z2="",AA2="",AAA2=""),NA(),LN(Z2)*AA2/AAA2)'),
    ],
)
def test_excel_spelling(evolute, formula, cell):
    model = write_model(evolute.folder / "m.json", [formula], [f"h{k}" for k in range(703)])
    assert evolute.run("export", model, "--to", "excel").stdout == cell + "\n"


def test_excel_reads_the_columns_where_the_table_has_them(evolute):
    x = np.arange(1.0, 21)
    evolute.fit({"y": x**2, "name": ["word"] * 20, "x": x}, "--target", "y", "--out", "m.json")
    assert evolute.run("export", "m.json", "--to", "excel").stdout == '=IF(C2="",NA(),C2^2)\n'


@pytest.mark.parametrize(
    ("formula", "fault"),
    [("sin(" * 64 + "a" + ")" * 64, "65 levels"), (" + ".join(["0.12345*a"] * 900), "characters")],
    ids=["deep", "long"],
)
def test_excel_refuses_what_a_cell_cannot_hold(evolute, formula, fault):
    model = write_model(evolute.folder / "m.json", [formula])
    assert fault in evolute.run("export", model, "--to", "excel", status=2).stderr


def test_the_largest_formulas_run_in_python(evolute):
    for formula, value in [(" + ".join(["a"] * 1990), 1990), ("abs(-" * 99 + "a" + ")" * 99, 1)]:
        model = write_model(evolute.folder / "m.json", [formula])
        assert python_module(evolute, model)["predict"]([1, 1, 1]) == value


def read_latex(text):
    """The Python that a reader would understand from the equations."""
    text = re.sub(r"\\(begin|end){aligned}|\\\\\n&\\quad{}", "", text).replace("&=", "=")
    text = re.sub(r"\\(operatorname|mathrm){(\w+)}", r"\2", re.sub(r"_{(\d+)}", r"\1", text))
    for latex, python in [
        *[
            (r"\left|", "abs("),
            (r"\right|", ")"),
            (r"\left", ""),
            (r"\right", ""),
            (r"\le ", "<= "),
        ],
        *[
            (r"\,", "*"),
            (r"\cdot", "*"),
            (r"\times", "*"),
            ("^", "**"),
            ("}{", "}/{"),
            (r"\ln", "log"),
        ],
        *[
            (r"\begin{cases}", "cases("),
            (r" & \text{if }", ","),
            (r" \\ ", ", "),
            (" \\\\\n", "\n"),
        ],
        *[
            (r"& \text{otherwise} \end{cases}", ")"),
            (r"\arc", "a"),
            ("sgn", "sign"),
            (r"\frac", ""),
        ],
        *[("\\", ""), ("{", "("), ("}", ")")],
    ]:
        text = text.replace(latex, python)
    text = re.sub(r"(?<![\w.])\d[\d.]*", r"number(\g<0>)", text)
    lines = [line.partition(" = ") for line in text.strip().splitlines()]
    return {name: value.replace(" = ", " == ") for name, _, value in lines}


class Definitions(dict):
    """Names whose equations may come in any order."""

    def __init__(self, equations, known):
        super().__init__(known)
        self.equations = equations

    def __missing__(self, name):
        return eval(self.equations[name], {}, self)


def test_latex_means_the_same(evolute, cases):
    complete = np.isfinite(ROWS).all(axis=1)
    for case in cases:
        if case.classes or json.loads(case.path.read_text())["target"] != "y":
            continue
        names = NUMPY | dict(zip("abc", ROWS.T, strict=True)) | {"number": np.float64}
        names["cases"] = lambda then, test, otherwise: np.where(test, then, otherwise)
        names = Definitions(read_latex(export(evolute, case.path, "latex")), names)
        with np.errstate(all="ignore"):
            case.check(names["y"] + np.zeros(len(ROWS)), where=complete)


def test_latex_compiles(evolute, cases):
    evolute.file(r"\errmessage{a label was run}", "x.tex")
    body = "".join(f"\\[\n{export(evolute, case.path, 'latex')}\\]\n" for case in cases)
    paper = (
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    run(evolute, tool("pdflatex"), "-halt-on-error", evolute.file(paper, "paper.tex"))
    assert "Missing character" not in (evolute.folder / "paper.log").read_text(errors="replace")


def test_latex_names_and_digits(evolute):
    model = write_model(evolute.folder / "m.json", ["1.23456e-9*a*b/(c + x3)"], "abcd", target="T")
    fields = json.loads(model.read_text())
    for each, name in zip(fields["inputs"], ["lambda_", "v_max", "x_3", "x3"], strict=True):
        each["name"] = name
    fields["front"][0]["parts"] = ["1.23456e-9*lambda_*v_max/(x_3 + x3)"]
    model.write_text(json.dumps(fields))
    assert evolute.run("export", model, "--to", "latex", "--digits", 3).stdout == (
        r"T = \frac{1.23 \times 10^{-9} \, \lambda \, v_{\mathrm{max}}}"
        r"{\mathrm{x\_3} + \mathrm{x3}}"
        "\n"
    )


def test_a_smaller_formula_and_json(evolute):
    exported = evolute.json("export", PENDULUM, "--to", "excel", "--size", 3)
    assert [exported[field] for field in ("formula", "size", "text")] == ["3.25", 1, "=3.25\n"]


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        (["--to", "cobol"], "choose c, rust"),
        (["--out", "m.txt"], "name a format with --to"),
        (["--to", "c", "--size", 0], "its smallest has size 1"),
        (["--to", "c", "--digits", 3], "only for --to latex"),
        (["--to", "c", "--out", "m.json"], "would overwrite"),
        (["--to", "onnx", "--json"], "--out"),
    ],
)
def test_bad_options(evolute, words, fault):
    model = evolute.file(PENDULUM.read_text(), "m.json")
    assert fault in evolute.run("export", model, *words, status=2).stderr


@pytest.mark.parametrize(("name", "to"), [("m.c", "c"), ("m.py", "python"), ("m.tex", "latex")])
def test_the_file_s_name_gives_the_format(evolute, name, to):
    evolute.run("export", PENDULUM, "--out", name)
    assert (evolute.folder / name).read_text() == evolute.run("export", PENDULUM, "--to", to).stdout


def test_onnx_goes_to_a_pipe_but_not_to_a_terminal(evolute):
    command = [BINARY, "export", PENDULUM, "--to", "onnx"]
    assert subprocess.run(command, capture_output=True).stdout == export(evolute, PENDULUM, "onnx")
    ends = pty.openpty()
    done = subprocess.run(command, stdout=ends[1], stderr=subprocess.PIPE, text=True)
    for end in ends:
        os.close(end)
    assert (done.returncode, "--out" in done.stderr) == (2, True)
