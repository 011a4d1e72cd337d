"""Bad input gives exit status 2, and a message that names the cause and the place."""

import pytest
from conftest import ROOT

GOOD = "x,y\n1,2\n2,4\n3,6\n4,8\n"
MANY = "x,y\n" + "".join(f"{row},{row % 60}\n" for row in range(300))
MODEL = (ROOT / "tests" / "models" / "version-1.json").read_text()


@pytest.mark.parametrize(
    ("table", "words", "expected"),
    [
        (GOOD, "fit absent.csv", ["absent.csv"]),
        ("", "fit data.csv", ["data.csv", "empty"]),
        ("x,y\n", "fit data.csv", ["no rows"]),
        ("x,y\n1,2\n", "fit data.csv", ["at least 2"]),
        (GOOD + "5,1,0\n6,12\n", "fit data.csv", ["line 6"]),
        (GOOD + "five,10\n", "fit data.csv", ["line 6", "five"]),
        (GOOD + "inf,10\n", "fit data.csv", ["line 6", "`x`", "infinite"]),
        (GOOD + "5,1e200\n", "fit data.csv", ["`y`", "unit"]),
        ("x,y\n1,a\n2,b\n3,c\n", "fit data.csv", ["`y`", "names, not classes"]),
        ("x,y\n1,a\n2,b\n3,a\n", "fit data.csv --task regress", ["`y`", "text"]),
        ("x,y\n1,a\n2,a\n,b\n", "fit data.csv", ["`y`", "only one class", "`a`"]),
        (MANY, "fit data.csv --task classify", ["60 classes", "50"]),
        (GOOD + "5,9007199254740993\n", "fit data.csv --task classify", ["line 6", "digits"]),
        (GOOD, "fit data.csv --balanced", ["regression"]),
        (GOOD, "fit data.csv --model forest", ["`forest`", "linear-gp"]),
        ("x,y\n1,\n,2\n", "fit data.csv", ["every row", "missing"]),
        ("y\n1\n2\n", "fit data.csv", ["no numeric column"]),
        ("x,y,w\n1,2,1\n2,4,-1\n", "fit data.csv --weights w", ["line 3", "negative"]),
        (GOOD, "fit data.csv --target z", ["`z`", "`x`, `y`"]),
        (GOOD, "fit data.csv --ops +,sine", ["`sine`", "sin cos"]),
        (GOOD, "fit data.csv --max-size 0", ["size"]),
        (GOOD, "fit data.csv --time -1", ["--time"]),
        (GOOD, "fit data.csv --threads 0", ["threads"]),
        (GOOD, "fit data.csv --out no/model.json", ["no folder"]),
        (GOOD, "fit data.csv --out data.csv", ["overwrite"]),
        (GOOD, "fit data.csv --device tpu", ["`tpu`", "opencl"]),
        (GOOD, "fit data.csv --device cuda:99", ["CUDA|cuda:99"]),
        (GOOD, "eval x data.csv --device opencl:99", ["OpenCL|opencl:99"]),
        (GOOD, "eval x+*2 data.csv", ["character 3"]),
        (GOOD, "eval x+z data.csv", ["`z`", "`x`, `y`"]),
        (GOOD, "score formulas.txt data.csv", ["formulas.txt", "line 3", "`sine`"]),
        (GOOD, "score absent.txt data.csv", ["absent.txt"]),
        (GOOD, "predict absent.json data.csv", ["absent.json"]),
        (GOOD, "predict model.json data.csv", ["`gravity`", "`length (m)`"]),
    ],
)
def test_the_message_names_the_cause(evolute, table, words, expected):
    evolute.file(table)
    evolute.file("x\n\nsine(x)\n", "formulas.txt")
    evolute.file(MODEL, "model.json")
    done = evolute.run(*words.split(), status=2)
    assert done.stdout == ""
    for choices in expected:
        assert any(choice in done.stderr for choice in choices.split("|")), done.stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MODEL[:300], "line 9"),
        (GOOD, "not an Evolute model"),
        ("[" * 100_000, "not an Evolute model"),
        (MODEL.replace('"version": 1', '"version": 2'), "upgrade"),
        (MODEL.replace("sqrt(length_m", "sqrt(width"), "`width`"),
        (MODEL.replace('"recommended": 1', '"recommended": 2'), "recommended"),
        (MODEL.replace('"name": "mass"', '"name": "gravity"'), "repeated"),
    ],
    ids=range(7),
)
def test_a_damaged_model_is_refused(evolute, text, expected):
    done = evolute.run("predict", evolute.file(text, "model.json"), evolute.file(GOOD), status=2)
    assert "model.json" in done.stderr
    assert expected in done.stderr


@pytest.mark.parametrize("command", [["calibrate"], ["fit", "--generations", 2, "--template"]])
def test_a_misspelt_column_is_no_constant(evolute, command):
    rows = "".join(f"{row},{row * row % 7},{2 * row + row * row % 7}\n" for row in range(9))
    table = evolute.file("time,pressure,y\n" + rows)
    for slip in ["presure", "Pressure", "pressrue"]:
        done = evolute.run(*command, f"rate*time + {slip}", table, status=2)
        assert f"`{slip}` is no column of data.csv, but `pressure` is" in done.stderr
    for name in ["pressure0", "offset", "pressure"]:
        evolute.run(*command, f"rate*time + {name}", table)
