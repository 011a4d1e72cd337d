"""Budgets, repeatability, interruption, and the commands other than `fit`."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import BINARY, ROOT, by_numpy


@pytest.fixture
def noisy(evolute, rng):
    a, b, c = rng.uniform(1, 3, (3, 12_000))
    y = a * np.sin(b * c) + b / (a + c) + rng.normal(0, 0.2, len(a))
    return evolute.table({"a": a, "b": b, "c": c, "y": y})


def test_the_thread_count_changes_nothing(evolute, noisy, device):
    words = ["fit", noisy, "--generations", 15, "--seed", 7, "--device", device]
    one, three = (evolute.json(*words, "--threads", threads) for threads in (1, 3))
    assert len(one["front"]) > 3
    assert (one["front"], one["formula"]) == (three["front"], three["formula"])


def test_a_run_stopped_by_the_clock_is_repeated_by_its_generation_count(evolute, noisy):
    # On a busy machine the finish may be cut short, and the run then says so.
    runs = (evolute.json("fit", noisy, "--time", 0.5) for _ in range(5))
    timed = next(run for run in runs if run["repeatable"])
    counted = evolute.json("fit", noisy, "--generations", timed["generations"])
    assert (timed["stop"], counted["stop"]) == ("time", "generations")
    assert timed["front"] == counted["front"]
    assert evolute.json("fit", noisy, "--time", 0.5, "--seed", 1)["front"] != timed["front"]


def test_ctrl_c_gives_the_best_so_far(evolute, noisy):
    command = [BINARY, "fit", noisy, "--time", "1000", "--json", "--out", "model.json"]
    with subprocess.Popen(command, cwd=evolute.folder, stdout=subprocess.PIPE) as process:
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        fit = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, fit["stop"]) == (0, "interrupted")
    assert fit["r2"] > 0
    assert len(evolute.column("predict", "model.json", noisy)[1]) == 12_000


def test_a_pipe_gets_the_result_and_no_progress(evolute):
    done = evolute.run("fit", "-", stdin="x\ty\n1\t3\n2\t6\n3\t9\n4\t12\n5\t15\n")
    assert "y = 3*x\n" in done.stdout
    assert "on cpu" in done.stdout
    assert "\x1b" not in done.stdout
    assert done.stderr == ""


def test_eval_agrees_with_numpy(evolute, rng, device):
    x = {"a": rng.normal(size=300), "b": rng.uniform(0.1, 2, 300)}
    formula = "-a**2 + where(a > b, erf(a), min(a, log10(b)))/sqrt(a) + b**a*atan(b)"
    header, values = evolute.column("eval", formula, evolute.table(x), "--device", device)
    assert header == "value"
    np.testing.assert_allclose(values, by_numpy(formula, x), rtol=1e-11)


@pytest.mark.parametrize(("precision", "tolerance"), [(32, 1e-5), (64, 1e-12)])
def test_score_agrees_with_numpy(evolute, rng, device, precision, tolerance):
    x = {"y": rng.normal(size=5000), "a": rng.normal(size=5000), "b": rng.uniform(1, 2, 5000)}
    formulas = ["a + b", "3", "sin(a)*exp(b)", "log(a)", "1/(b - b)"]
    listed = evolute.file("\ufeff" + "\r\n".join(formulas) + "\r\n\r\n", "formulas.txt")
    options = ["--target", "y", "--precision", precision, "--device", device]
    scored = evolute.json("score", listed, evolute.table(x), *options)
    expected = [np.mean((by_numpy(formula, x) - x["y"]) ** 2) for formula in formulas[:3]]
    assert scored["losses"][:3] == pytest.approx(expected, rel=tolerance)
    assert scored["losses"][3:] == [None, None]
    assert scored["device"].startswith(device)
    if device != "cpu":
        compiled = evolute.json("score", listed, "data.csv", *options, "--mode", "compile")
        assert compiled["losses"] == scored["losses"]


def test_score_is_right_by_default_where_float32_is_not(evolute):
    t = 1.7e9 + np.arange(50.0)
    table = evolute.table({"t": t, "y": t - 1.7e9})
    scored = evolute.json("score", "-", table, stdin="t - 1.7e9\nt**3\nt**5/t**5 + y")
    assert scored["losses"] == pytest.approx([0, np.mean(t**6), 1], rel=1e-12)


def test_rows_and_columns_that_are_left_out_are_reported(evolute):
    rows = [f"p{row},{row},5,{row**2},,{2 * row**2}" for row in range(1, 9)]
    table = evolute.file("\n".join(["name,id,same,x,blank,y", *rows, "q,9,5,NA,,1", "r,10,5,2,,"]))
    done = evolute.run("fit", table, "--json", "--out", "model.json")
    assert json.loads(done.stdout)["rows"] == 8
    for words in ["text column `name`", "empty column `blank`", "`id`", "2 of 10 rows", "1 in `x`"]:
        assert words in done.stderr
    inputs = json.loads((evolute.folder / "model.json").read_text())["inputs"]
    assert [each["column"] for each in inputs] == ["same", "x"]


def test_a_stored_model_of_version_1_still_predicts(evolute):
    model = ROOT / "tests" / "models" / "version-1.json"
    table = evolute.file("gravity,note,length (m)\n9.81,a,1\n1.62,b,\n4,c,0.25\n")
    done = evolute.run("predict", model, table)
    header, *values = done.stdout.split()
    assert header == "prediction"
    expected = 2 * np.pi * np.sqrt([1 / 9.81, np.nan, 0.25 / 4])
    np.testing.assert_allclose(np.array(values, dtype=float), expected, rtol=1e-15)
    assert "1 of 3 rows have a missing value" in done.stderr
    assert evolute.json("predict", model, table, "--size", 2)["predictions"] == [3.25] * 3
