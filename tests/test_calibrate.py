"""`evolute calibrate` on simulated models, whose true parameters it is never shown."""

import numpy as np
import pytest
from conftest import by_numpy
from scipy.optimize import curve_fit

PEAKS = "c + " + " + ".join(f"a{i}*exp(-(x - m{i})**2/(2*s{i}**2))" for i in range(4))
WAVES = "a*sin(w*x + p) + b*sin(v*x + q) + d*sin(u*x + r)"
# The formula, the range of x, and the true parameters.
MODELS = {
    "tiny decay": ("a*exp(-x/tau) + c", (0, 4e-9), "a=3e-20 tau=7e-10 c=1e-21"),
    "huge growth": ("exp(a + b*x)", (1990, 2025), "a=-150 b=0.1"),
    "two decays": ("a*exp(-k*x) + b*exp(-m*x)", (0, 5e4), "a=1e23 k=1e-3 b=4e22 m=6e-5"),
    "fast wave": ("a*sin(2*pi*f*x + p) + c", (0, 0.01), "a=2 f=7310 p=1 c=5"),
    "ringing": ("a*exp(-x/tau)*cos(w*x + p)", (0, 3e-6), "a=0.02 tau=1e-6 w=6e7 p=-2"),
    "three waves": (WAVES, (0, 100), "a=3 w=0.7 p=1 b=1 v=2.9 q=2 d=0.5 u=5.1 r=0.3"),
    "chirp": ("a*sin(w*x + k*x**2)", (0, 10), "a=1 w=3 k=0.8"),
    "narrow line": (
        "a/(1 + ((x - m)/g)**2) + b + c*x",
        (6540, 6590),
        "a=9 m=6562.8 g=0.3 b=3 c=0.01",
    ),
    "four peaks": (
        PEAKS,
        (1e6, 2e6),
        "c=1 a0=5 m0=1.2e6 s0=2e4 a1=3 m1=1.27e6 s1=3e4 a2=1 m2=1.6e6 s2=8e3 a3=4 m3=1.8e6 s3=6e4",
    ),
    "dose": ("low + (high - low)/(1 + (x/half)**n)", (0, 1e-6), "low=5 high=90 half=2e-7 n=2.5"),
    "logistic": ("K/(1 + (K - P)/P*exp(-r*x))", (0, 200), "K=1e10 P=3e7 r=0.05"),
    "step in time": ("a*tanh((x - t)/w) + c", (1.7e9, 1.7e9 + 1e4), "a=2 t=1700006000 w=150 c=9"),
    "Arrhenius": ("A*exp(-E/(8.314*x))", (300, 400), "A=1e13 E=9e4"),
    "Planck": ("a/x**5/(exp(b/x) - 1)", (2e-7, 3e-6), "a=1.2e-16 b=2.5e-6"),
    "critical": ("a*(c - x)**b", (280, 303), "a=2 c=304.1 b=0.33"),
    "knee": ("a + b*x + c*max(x - k, 0)", (-50, 50), "a=1 b=0.1 c=0.7 k=17"),
    "jump": ("where(x < k, a, b + c*x)", (0, 1e3), "k=333 a=1 b=4 c=0.002"),
    "inhibition": ("V*x/(K + x + x**2/I)", (0, 5e3), "V=4e-6 K=120 I=900"),
}


def simulate(name, rng, rows=300):
    formula, ends, truth = MODELS[name]
    truth = {key: float(value) for key, value in (pair.split("=") for pair in truth.split())}
    x = np.linspace(*ends, rows)
    clean = by_numpy(formula, {"x": x} | truth)
    noise = 0.02 * clean.std() * rng.normal(size=rows)
    return formula, {"x": x, "y": clean + noise}, truth, noise @ noise


def calibrate(evolute, formula, columns, *words):
    return evolute.json("calibrate", formula, evolute.table(columns), "--generations", 400, *words)


@pytest.mark.parametrize("name", MODELS)
def test_fits_at_least_as_well_as_the_true_parameters(evolute, rng, name):
    formula, columns, truth, true_rss = simulate(name, rng)
    fit = calibrate(evolute, formula, columns)
    assert fit["parameters"].keys() == truth.keys()
    assert fit["rss"] <= true_rss
    for text, values in [(formula, fit["parameters"]), (fit["formula"], {})]:
        residuals = columns["y"] - by_numpy(text, columns | values)
        assert fit["rss"] == pytest.approx(residuals @ residuals, rel=1e-8, abs=0)


@pytest.mark.parametrize("name", ["fast wave", "ringing", "narrow line", "dose"])
def test_gives_the_plainest_of_equal_fits(evolute, rng, name):
    formula, columns, truth, _ = simulate(name, rng)
    fit = calibrate(evolute, formula, columns)
    for parameter, value in truth.items():
        assert abs(fit["parameters"][parameter] - value) < 4 * fit["standard_errors"][parameter]
    assert (fit["warnings"], fit["stop"]) == ([], "converged")


@pytest.mark.parametrize("seed", range(3))
def test_rounded_times_do_not_bring_out_an_alias(evolute, seed):
    x = np.repeat(np.linspace(0, 10, 47), 2)
    y = np.sin(3 * x + 1) + 0.1 * np.random.default_rng(seed).normal(size=x.size)
    fit = calibrate(evolute, "a*sin(w*x + p)", {"x": x.round(4), "y": y})
    assert fit["parameters"]["w"] == pytest.approx(3, rel=0.01)


def test_uneven_times_show_a_wave_that_is_faster_than_the_rows(evolute, rng):
    x = rng.uniform(0, 10, 60)
    y = np.sin(50 * x + 1) + 0.1 * rng.normal(size=x.size)
    fit = calibrate(evolute, "a*sin(w*x + p)", {"x": x, "y": y})
    assert fit["parameters"]["w"] == pytest.approx(50, rel=0.001)


def test_weights_and_standard_errors_agree_with_scipy_on_many_rows(evolute, rng):
    x = rng.uniform(0, 10, 20_000)
    sigma = rng.uniform(0.01, 0.3, x.size)
    y = 3 * 0.8 * x * np.exp(-0.8 * x) + 1 + sigma * rng.normal(size=x.size)
    columns = {"y": y, "x": x, "w": sigma**-2}
    fit = calibrate(evolute, "a*k*x*exp(-k*x) + c", columns, "--target", "y", "--weights", "w")
    values, covariance = curve_fit(
        lambda x, a, k, c: a * k * x * np.exp(-k * x) + c, x, y, (3, 0.8, 1), sigma
    )
    assert list(fit["parameters"].values()) == pytest.approx(values, rel=1e-7)
    assert list(fit["standard_errors"].values()) == pytest.approx(np.diag(covariance) ** 0.5, 1e-4)
    assert fit["rss"] == pytest.approx(x.size, rel=0.05)


def test_keeps_the_digits_that_normal_equations_lose(evolute, rng):
    x = np.linspace(2000, 2020, 50)
    y = np.sin(x / 5) + 1e-3 * rng.normal(size=x.size)
    fit = calibrate(evolute, "a + b*x + c*x**2 + d*x**3", {"x": x, "y": y})
    assert fit["rss"] == pytest.approx(np.polyfit(x - 2010, y, 3, full=True)[1][0], rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "warning", "determined"),
    [
        ("a*b*exp(-k*x)", "cannot tell `a`, `b` apart", ["k"]),
        ("a*exp(b - k*x) + c", "cannot tell `a`, `b` apart", ["k", "c"]),
        ("a*exp(-k*x) + b*(x - x)", "do not determine `b`", ["a", "k"]),
        ("X", "reads no column of data.csv, which has `x`", ["X"]),
    ],
)
def test_names_what_the_data_leave_open(evolute, rng, formula, warning, determined):
    x = np.linspace(0, 5, 40)
    table = evolute.table({"x": x, "y": 6 * np.exp(-x) + 0.01 * rng.normal(size=40)})
    assert warning in evolute.run("calibrate", formula, table).stderr
    errors = evolute.json("calibrate", formula, table)["standard_errors"]
    assert [name for name, error in errors.items() if error is not None] == determined


def test_warns_of_parameters_that_are_almost_redundant(evolute, rng):
    x = np.linspace(0, 1, 30)
    columns = {"x": x, "u": x + 1e-5 * rng.normal(size=30), "y": x + 0.1 * rng.normal(size=30)}
    (warning,) = calibrate(evolute, "a*x + b*u + c", columns)["warnings"]
    assert "hardly tell `a`, `b` apart" in warning


def test_bounds_hold_and_equal_bounds_fix(evolute):
    x = np.linspace(0, 5, 40)
    y = 6 * np.exp(-x) + 2
    words = ["--bound", "k=1.5:", "--bound", "c=2", "--bound", "a=0:100"]
    fit = calibrate(evolute, "a*exp(-k*x) + c", {"x": x, "y": y}, *words)
    shape = np.exp(-1.5 * x)
    assert fit["parameters"] == {
        "a": pytest.approx(shape @ (y - 2) / (shape @ shape)),
        "k": 1.5,
        "c": 2,
    }
    assert fit["warnings"] == ["`k` is at its bound"]
    assert fit["degrees_of_freedom"] == 39


def test_a_run_stopped_by_the_clock_repeats_on_any_threads(evolute, rng):
    formula, columns, _, _ = simulate("narrow line", rng, rows=1500)
    words = ["calibrate", formula, evolute.table(columns), "--seed", 5]
    # On a busy machine a generation may be cut short, and the run then says so.
    runs = (evolute.json(*words, "--time", 0.002, "--threads", 3) for _ in range(5))
    timed = next(run for run in runs if run["repeatable"])
    again = evolute.json(*words, "--generations", timed["generations"], "--threads", 1)
    assert timed["stop"] == "time"
    assert (again["parameters"], again["rss"]) == (timed["parameters"], timed["rss"])


def test_says_what_it_took_and_what_it_left_out(evolute):
    table = evolute.file("name,lambda,y\nA,1,3\nB,2,\nC,3,7\n")
    done = evolute.run("calibrate", "slope*lambda + offset", table)
    for words in [
        "took `slope`, `offset` as parameters",
        "left out 1 of 3 rows",
        "no standard errors",
    ]:
        assert words in done.stderr
    assert [line.split() for line in done.stdout.splitlines()[1:3]] == [
        ["slope", "2", "-"],
        ["offset", "1", "-"],
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a*log(-1 - x**2 - b**2)"], "no values of `a`, `b` at which the formula is finite"),
        (["a/x"], "no values of `a` at which the formula is finite"),
        (["a + b*x + c*x**2 + d*x**3"], "4 parameters need at least 4 complete rows"),
        (["2*x"], "no parameter"),
        (["a*y"], "reads `y`, which is also the target: name another column with --target"),
        (["a*exp(-k*t)"], "`a`, `k`, `t` would all be parameters"),
        (["a*name"], "`A` is text"),
        (["a*foo(x)"], "unknown function `foo`"),
        (["a*x", "--target", "z"], "no column `z`"),
        (["a*x", "--bound", "a=2:1"], "lower bound 2 is above the upper bound 1"),
        (["a*x", "--bound", "a=nan:1"], "NaN"),
        (["a*x", "--bound", "b=0:1"], "cannot bound `b`"),
        (["a*x", "--bound", "a"], "such as k=0:5"),
        (["a*x", "--device", "cuda"], "only on the CPU"),
        (["+".join(f"p{i}" for i in range(101))], "the limits are 100 and 2000"),
    ],
)
def test_bad_input(evolute, words, message):
    table = evolute.file("name,x,y\nA,0,1\nB,1,3\nC,2,4\n")
    done = evolute.run("calibrate", words[0], table, *words[1:], status=2)
    assert message in done.stderr
    assert not done.stdout
