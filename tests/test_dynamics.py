"""`dynamics` finds equations in time series, and `simulate` and `export` take them further."""

import json
import re
import runpy
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from export_cases import tool
from motion import assert_agree, predators, runs_of, simulated, solved

LAWS = {"x": "1.1*x - 0.4*x*y", "y": "0.1*x*y - 0.5*y"}
WIDE = {"x": (0, 30), "y": (0, 12)}
SAMPLE = ROOT / "tests" / "models" / "version-1-dynamics.json"


def find(evolute, columns, *words, generations=2):
    return evolute.json("dynamics", evolute.table(columns), "--generations", generations, *words)


def decay(rows=20):
    times = np.linspace(0, 4, rows)
    return {"t": times, "x": 5 * np.exp(-0.7 * times)}


def test_noisy_runs_with_uneven_times_and_gaps_give_one_system(evolute, rng):
    data = runs_of(predators, [[10, 5], [6, 2]], np.sort(rng.uniform(0, 20, 70)), "xy")
    for state in "xy":
        data[state] *= rng.normal(1, 0.03, 140)
    data["y"][rng.choice(140, 20)] = np.nan
    order = np.argsort(data["t"], kind="stable")
    found = find(evolute, {name: data[name][order] for name in data}, "--runs", "run")
    assert_agree(found["equations"], LAWS, WIDE, 0.03)
    values = sorted(found["constants"], key=lambda each: each["value"])
    for constant, truth in zip(values, [-0.5, -0.4, 0.1, 1.1], strict=True):
        assert abs(constant["value"] - truth) < 4 * constant["standard_error"] < 0.1 * abs(truth)


@pytest.mark.parametrize(
    ("size", "pace", "origin"), [(1, 1, 0), (1e-9, 1e3, 1.7e9), (1e12, 1e-6, 0)]
)
def test_a_solvers_error_is_no_term_in_any_units(evolute, size, pace, origin):
    times = np.linspace(0, 15, 100)
    x, y = size * solved(predators, [10, 5], times, method="RK45", rtol=1e-5, atol=1e-8)
    found = find(evolute, {"t": origin + pace * times, "x": x, "y": y})
    laws = {"x": f"(1.1*x - 0.4*x*y/{size})/{pace}", "y": f"(0.1*x*y/{size} - 0.5*y)/{pace}"}
    assert_agree(found["equations"], laws, dict.fromkeys("xy", (0, 20 * size)), 1e-3)
    assert len(found["constants"]) == 4


def test_the_search_finds_a_constant_inside_a_function(evolute, device):
    times = np.linspace(0, 12, 120)
    data = runs_of(lambda _, x: 0.4 - np.sin(2.7 * x), [[-1.1], [0.95]], times / 4, "x")
    found = find(evolute, data, "--runs", "run", "--device", device, generations=4)
    assert_agree(found["equations"], {"x": "0.4 - sin(2.7*x)"}, {"x": (-4, 4)}, 1e-4)


def test_a_lone_position_gets_an_equation_of_the_second_order(evolute, rng):
    times = np.linspace(0, 8, 300)
    angle, _ = solved(lambda _, s: [s[1], -9.8 * np.sin(s[0]) - 0.3 * s[1]], [2.4, 0], times)
    found = find(evolute, {"t": times, "a": rng.normal(angle, 0.01)}, "--out", "m.json")
    assert found["derivative"] == 2
    ranges = {"a": (-3, 3), "a_dot": (-6, 6)}
    assert_agree(found["equations"], {"a": "-9.8*sin(a) - 0.3*a_dot"}, ranges, 0.01)

    again, remarks = simulated(evolute, "m.json", evolute.table({"t": times, "a": angle}))
    assert "estimated the first `a_dot`" in remarks
    assert np.abs(again["a"] - angle).max() < 0.05
    start = evolute.file("t,a\n0,1\n1,\n", "start.csv")
    assert "`a_dot`" in evolute.run("simulate", "m.json", start, status=2).stderr


def test_dates_an_input_and_units(evolute):
    days = np.arange(80.0)
    rain = 1 + np.sin(days / 5) + (days > 40)
    (level,) = solved(
        lambda t, x: 0.6 * np.interp(t, days, rain) - 0.15 * x, [2], days, max_step=0.5
    )
    dates = (np.datetime64("2024-03-01") + np.arange(80)).astype(str)
    data = {"date": dates, "rain": rain, "level (m)": level}
    words = ["--along", "date", "--inputs", "rain", "--units", "date=day,rain=mm,headers"]
    found = find(evolute, data, *words, "--out", "m.json")
    ranges = {"rain": (0, 9), "level_m": (0, 40)}
    assert_agree(found["equations"], {"level (m)": "0.6*rain - 0.15*level_m"}, ranges, 1e-4)
    assert {each["unit"] for each in found["constants"]} == {"m/(day*mm)", "1/day"}
    again, _ = simulated(evolute, "m.json", "data.csv")
    assert list(again["date"]) == list(dates)
    assert again["level (m)"].to_numpy() == pytest.approx(level, rel=1e-4)


def test_a_flow_between_two_states_is_one_constant(evolute, rng):
    times = np.linspace(0, 8, 80)
    s, i = solved(
        lambda _, x: [-0.37 * x[0] * x[1], 0.37 * x[0] * x[1] - 0.6 * x[1]], [6, 0.2], times
    )
    found = find(
        evolute, {"t": times, "S": s * rng.normal(1, 0.02, 80), "I": i * rng.normal(1, 0.02, 80)}
    )
    assert [each["value"] for each in found["constants"]] == pytest.approx([-0.37, -0.6], rel=0.03)


def test_warnings_say_what_the_data_cannot_show(evolute):
    census = ROOT / "examples" / "census.csv"
    found = evolute.json("dynamics", census, "--along", "year", "--skip", "15-", "--generations", 2)
    assert found["rivals"]
    assert re.search(r"too little of the state space.*at population = \d+", found["warnings"][0])
    times = np.arange(30) * 1.9
    found = find(evolute, {"t": times, "x": np.sin(times), "y": np.cos(times)}, generations=1)
    assert "sampling is too coarse" in found["warnings"][0]
    assert find(evolute, decay())["warnings"] == []


def test_threads_and_a_checkpoint_leave_the_result_alone(evolute, rng):
    data = decay(60)
    data["x"] += rng.normal(0, 0.05, 60)
    whole = find(evolute, data, "--threads", 2, generations=4)
    find(evolute, data, "--threads", 1, "--checkpoint", "c.ckpt", generations=2)
    resumed = find(
        evolute, data, "--threads", 1, "--checkpoint", "c.ckpt", "--resume", generations=4
    )
    assert [resumed[key] for key in ("front", "rivals")] == [whole["front"], whole["rivals"]]
    other = evolute.run("invariant", "data.csv", "--checkpoint", "c.ckpt", "--resume", status=2)
    assert "it is of a search for differential equations" in other.stderr


def test_operators_and_the_size_are_limits(evolute):
    times = np.linspace(0, 4, 60)
    data = {"t": times, "x": solved(lambda _, x: 0.2 - np.sin(x), [-2.7], times)[0]}
    found = find(evolute, data, "--ops", "/", "--max-size", 9)
    assert all(each["size"] <= 9 for each in found["front"])
    assert not re.search(
        r"[a-w]{2}|\*\*", json.dumps([each["equations"]["x"] for each in found["front"]])
    )


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        ({"t": [0, 1, 2, 2, *range(4, 20)]}, [], r"line 5, column `t`: the time 2 repeats.*--runs"),
        ({"t": [*range(10), *range(10)]}, [], r"line 12.*runs backwards, from 9 to 0"),
        ({"r": ["a"] * 14 + ["b"] * 6}, ["--runs", "r"], "the run `b` has too few rows.* 6 .* 7"),
        ({"c": [3] * 20}, [], "the state `c` is constant.*--inputs"),
        ({"x": [1, "inf", *range(18)]}, [], "line 3, column `x`: the value is infinite"),
        ({"u": [""] * 20}, ["--inputs", "u"], "the input `u` has no value"),
        ({}, ["--states", "z"], "no column `z` for the states"),
        ({}, ["--states", "x", "--inputs", "x"], "`x` is among the states, and is given another"),
        ({}, ["--derivative", 3], "must be 1 or 2"),
        ({"time": range(20)}, [], "name the column of the time with --along"),
    ],
)
def test_bad_input(evolute, change, words, message):
    done = evolute.run("dynamics", evolute.table(decay() | change), *words, status=2)
    assert re.search(message, done.stderr), done.stderr


def test_the_stored_sample_simulates_as_its_exports_do(evolute):
    times = np.linspace(0, 5, 11)
    table = evolute.table(
        {"t": times, "u": np.full(11, 0.5), "x": [1.0] + [""] * 10, "x_dot": [0] * 11}
    )
    states, _ = simulated(evolute, SAMPLE, table, "--band", 0.95)
    truth = solved(lambda _, s: [s[1], 1 - 4 * np.sin(s[0]) - 0.3 * s[1]], [1, 0], times)[0]
    assert states["x"].to_numpy() == pytest.approx(truth, abs=0.01)
    widths = states["x upper"] - states["x lower"]
    assert widths[0] == 0 < widths[1:].min() < widths.max() < 0.02

    evolute.run("export", SAMPLE, "--to", "python", "--out", "rates.py")
    module = runpy.run_path(evolute.folder / "rates.py")
    by_scipy = module["simulate"]([1, 0], times, [lambda _: 0.5])
    assert by_scipy == pytest.approx(states[["x", "x_dot"]].to_numpy(), abs=1e-6)

    code = evolute.run("export", SAMPLE, "--to", "c").stdout
    code += """#include <stdio.h>
    int main(void) {
        double x[] = {0.7, -1.2}, u[] = {0.5}, r[2];
        rates(0, x, u, r);
        return printf("%.17g %.17g", r[0], r[1]) < 0;
    }
    """
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-lm", "-o", "main"]
    subprocess.run(
        [tool("cc"), evolute.file(code, "main.c"), *flags], cwd=evolute.folder, check=True
    )
    by_c = np.array(subprocess.check_output([evolute.folder / "main"]).split(), dtype=float)
    assert by_c == pytest.approx(module["rates"](0, [0.7, -1.2], [0.5]), rel=1e-14)

    latex = evolute.run("export", SAMPLE, "--to", "latex", "--digits", 2).stdout
    assert latex.startswith(r"\frac{\mathrm{d}^{2} \, x}{\mathrm{d} \, t^{2}} =")
    assert r"0.3 \, \dot{x}" in latex
    assert "c, python or latex" in evolute.run("export", SAMPLE, "--to", "excel", status=2).stderr
    assert "evolute simulate" in evolute.run("predict", SAMPLE, table, status=2).stderr


def test_a_simulation_that_blows_up_says_when(evolute):
    times = np.linspace(0, 0.8, 40)
    find(evolute, {"t": times, "x": 1 / (1 - times)}, "--out", "m.json")
    states, remarks = simulated(evolute, "m.json", evolute.file("t,x\n0,2\n0.25,\n9,\n"))
    assert states["x"].to_numpy() == pytest.approx([2, 4, np.nan], nan_ok=True)
    assert "blows up at t = 0.5," in remarks


def test_the_report_has_its_figures_and_keeps_text_as_text(evolute):
    data = runs_of(predators, [[10, 5], [6, 2]], np.linspace(0, 12, 50), ["<b>x", "y"])
    find(evolute, data, "--runs", "run", "--report", "r.html", generations=1)
    page = (evolute.folder / "r.html").read_text()
    assert page.count('class="chart"') == 5
    assert "<b>x" not in page
    assert "--runs run" in page


def test_a_switch_enters_linearly(evolute):
    times = np.linspace(0, 12, 121)
    on, off = (np.clip(times - start, 0, None) for start in (2, 7))
    x = 2 / 0.7 * (np.exp(-0.7 * off) - np.exp(-0.7 * on))
    found = find(
        evolute, {"t": times, "u": 1 * ((times >= 2) & (times < 7)), "x": x}, "--inputs", "u"
    )
    assert_agree(found["equations"], {"x": "2*u - 0.7*x"}, {"u": (0, 1), "x": (0, 3)}, 0.1)


def test_cooling_far_from_zero_is_linear_and_an_outlier_is_named(evolute, rng):
    times = np.linspace(0, 40, 81)
    kelvin = rng.normal(300 + 2 * np.exp(-0.1 * times), 0.01)
    kelvin[30] = 304
    found = find(evolute, {"t": times, "T": kelvin})
    assert_agree(found["equations"], {"T": "30 - 0.1*T"}, {"T": (0, 600)}, 0.03)
    assert found["notes"] == ["took `T` at t = 15 as an outlier, which counts for little"]
    assert found["r2"] > 0.999


def test_a_year_is_the_time_and_error_bars_are_no_state(evolute):
    years, x = decay().values()
    found = find(evolute, {"year": years, "x": x, "x_err": 0.01 + 0.02 * x})
    assert found["along"] == "year" and list(found["equations"]) == ["x"]
    assert "left out `x_err`, as the errors of other columns" in found["notes"]
