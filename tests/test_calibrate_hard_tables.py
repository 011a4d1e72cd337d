"""`evolute calibrate` and `fit --template` on uneven waves, far columns and narrow features."""

import numpy as np
import pytest
from conftest import by_numpy

UNIX = 1_650_000_000


def values_of(truth):
    return {key: float(value) for key, value in (pair.split("=") for pair in truth.split())}


def simulate(formula, x, truth, rng, origin=0, noise=0.03):
    """A table of `formula` with `x` measured from `origin`, and the sum of squares of its noise."""
    clean = by_numpy(formula, {"x": x - origin} | values_of(truth))
    errors = noise * clean.std() * rng.normal(size=x.size)
    return {"x": x, "y": clean + errors}, errors @ errors


def calibrate(evolute, formula, columns, *words, generations=300):
    table = evolute.table(columns)
    return evolute.json("calibrate", formula, table, "--generations", generations, *words)


def check(fit, formula, columns, true_rss):
    residuals = columns["y"] - by_numpy(formula, columns | fit["parameters"])
    assert residuals @ residuals <= true_rss


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("a*sin(2*pi*x/P + p) + c", "a=40 P=3.71 p=1 c=3"),
        ("c + a*cos(2*pi*f*x - p)", "a=2 f=2.17 p=2 c=3"),
        ("a*sin(w*x) + b*cos(w*x) + d*x", "a=2 b=1 w=5.5 d=0.02"),
        ("a*exp(-x/tau)*cos(w*x + p)", "a=5 tau=400 w=1.31 p=-1"),
        ("a*sin(2*pi*(x - start)/P)", "a=5 start=1 P=2.77"),
    ],
)
def test_finds_a_wave_that_is_far_faster_than_uneven_rows(evolute, rng, formula, truth):
    columns, _ = simulate(formula, rng.uniform(0, 800, 50), truth, rng)
    fit = calibrate(evolute, formula, columns)
    assert fit["stop"] == "converged"
    for name, value in values_of(truth).items():
        assert abs(fit["parameters"][name] - value) < 4 * fit["standard_errors"][name]


def test_finds_two_such_waves(evolute, rng):
    formula = "a*sin(w*x + p) + b*sin(v*x + q)"
    columns, rss = simulate(formula, rng.uniform(0, 800, 90), "a=5 w=1.5 p=1 b=2 v=4.6 q=2", rng)
    check(calibrate(evolute, formula, columns, generations=12), formula, columns, rss)


@pytest.mark.parametrize("seed", range(3))
def test_a_fast_wave_does_not_beat_a_faint_slow_one_by_luck(evolute, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 100, 30)
    columns, _ = simulate("a*sin(w*x + p)", x, "a=1 w=0.2 p=1", rng, noise=0.6)
    fit = calibrate(evolute, "a*sin(w*x + p)", columns)
    assert fit["parameters"]["w"] == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize(
    ("formula", "ends", "truth"),
    [
        ("a*exp(k*x)", (2001, 2020), "a=30 k=0.3"),
        ("a*b**x + c", (2001, 2020), "a=30 b=0.75 c=2"),
        ("K/(1 + A*exp(-r*x))", (1980, 2022), "K=30 A=200 r=0.25"),
        ("K/(1 + (K - P)/P*exp(-r*x))", (1930, 2022), "K=30 P=0.3 r=0.1"),
        ("a + b*x + c*x**2 + d*x**3 + f*x**4", (1980, 2022), "a=1 b=1 c=-0.1 d=4e-3 f=-5e-5"),
        ("a + x*(b + x*c)", (UNIX, UNIX + 3000), "a=3 b=2e-3 c=-8e-7"),
        ("exp(a + b*x) + c", (UNIX, UNIX + 5400), "a=4 b=-1e-3 c=20"),
        ("m + a*sin(w*x) + b*cos(w*x) + d*x", (UNIX, UNIX + 6e5), "m=9 a=3 b=1 w=7e-5 d=1e-5"),
    ],
)
def test_fits_columns_that_lie_far_from_zero(evolute, rng, formula, ends, truth):
    columns, rss = simulate(formula, np.linspace(*ends, 60), truth, rng, origin=ends[0])
    fit = calibrate(evolute, formula, columns)
    check(fit, formula, columns, rss)
    assert (fit["stop"], fit["warnings"]) == ("converged", [])


@pytest.mark.parametrize(
    ("formula", "ends", "truth"),
    [("a*x**b", (1e20, 4e20), "a=1e200 b=-10"), ("A*exp(-E/x)", (300, 310), "A=1e200 E=1.4e5")],
)
def test_fits_a_factor_whose_square_is_beyond_float64(evolute, rng, formula, ends, truth):
    columns, rss = simulate(formula, np.linspace(*ends, 40), truth, rng)
    check(calibrate(evolute, formula, columns), formula, columns, rss)


def test_standard_errors_refer_to_the_formula_as_it_was_given(evolute, rng):
    x = np.linspace(UNIX, UNIX + 3000, 80)
    columns, _ = simulate("a + b*x + c*x**2", x, "a=3 b=2e-3 c=-8e-7", rng, origin=UNIX)
    fit = calibrate(evolute, "a + b*x + c*x**2", columns)
    _, covariance = np.polyfit(x - UNIX, columns["y"], 2, cov=True)
    shift = np.array([[UNIX**2, -UNIX, 1], [-2 * UNIX, 1, 0], [1, 0, 0]], dtype=float)
    expected = np.sqrt(np.diag(shift @ covariance @ shift.T))
    assert list(fit["standard_errors"].values()) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("formula", "truth", "moved"),
    [
        ("c + a*exp(-x/tau)", "c=20 a=60 tau=200", "`a`"),
        ("a + b*x + c*x**2 + d*x**3", "a=3 b=0.01 c=-5e-5 d=6e-8", "`a`, `b`, `c`"),
    ],
)
def test_what_float64_cannot_hold_stops_with_a_formula_that_works(
    evolute, rng, formula, truth, moved
):
    columns, rss = simulate(formula, np.linspace(UNIX, UNIX + 600, 60), truth, rng, origin=UNIX)
    message = evolute.run("calibrate", formula, evolute.table(columns), status=2).stderr
    assert f"for {moved} than float64 has" in message
    offered = message.splitlines()[-1].strip()
    check(calibrate(evolute, offered, columns), offered, columns, rss)


def test_an_origin_that_would_change_the_model_is_not_taken(evolute, rng):
    formula = "a*x*exp(-k*x) + b*x**2"
    columns, rss = simulate(formula, np.linspace(100, 130, 60), "a=9e3 k=0.1 b=2e-3", rng)
    check(calibrate(evolute, formula, columns), formula, columns, rss)


def test_a_bound_holds_for_the_formula_as_it_was_given(evolute, rng):
    x = np.linspace(100, 120, 30)
    columns, _ = simulate("a + b*x", x, "a=-50 b=1", rng)
    fit = calibrate(evolute, "a + b*x", columns, "--bound", "a=0:")
    assert fit["parameters"] == pytest.approx({"a": 0, "b": x @ columns["y"] / (x @ x)})


@pytest.mark.parametrize(
    ("phase", "bound", "ends"),
    [
        ("2*pi*x/P + p", [], (-np.pi, np.pi)),
        ("2*pi*x/P + p", ["--bound", "p=10:17"], (10, 17)),
        ("2*pi*(x/P - p)", [], (-0.5, 0.5)),
        ("2*pi*x/P + p*pi/180", [], (-180, 180)),
        ("2*pi*(x - p)/P", [], (UNIX - 5e4, UNIX + 5e4)),
    ],
)
def test_a_phase_is_within_one_turn(evolute, rng, phase, bound, ends):
    formula, x = f"m + a*sin({phase})", np.linspace(UNIX, UNIX + 5e5, 120)
    columns, rss = simulate(formula, x, "m=20 a=3 P=86400 p=0.3", rng)
    fit = calibrate(evolute, formula, columns, *bound)
    check(fit, formula, columns, rss)
    assert ends[0] <= fit["parameters"]["p"] <= ends[1]
    assert fit["parameters"]["a"] > 0 and fit["parameters"]["P"] > 0


@pytest.mark.parametrize(
    ("formula", "truth", "noise"),
    [
        ("a*exp(-((x - m)/s)**2) + b*x", "a=1 m=61.7 s=0.015 b=0.05", 0.07),
        ("c*x - a/(1 + ((x - m)/g)**2)", "a=1 m=12.9 g=0.01 c=0.05", 0.07),
        ("where(x < k, a, b)", "k=37.3 a=1 b=2", 0.2),
        ("a*sin(w*x + p)", "a=1 w=77.7 p=1", 12),
    ],
)
def test_finds_what_a_sample_of_a_large_table_does_not_show(evolute, rng, formula, truth, noise):
    columns, rss = simulate(formula, np.linspace(0, 100, 30_000), truth, rng, noise=noise)
    fit = calibrate(evolute, formula, columns, generations=10)
    check(fit, formula, columns, rss * (1 + 1e-9))


def test_a_narrow_peak_survives_the_way_back_from_an_origin(evolute, rng):
    formula, x = "a*exp(-((x - m)/s)**2) + b*x + c", np.linspace(UNIX, UNIX + 1e5, 30_000)
    columns, rss = simulate(formula, x, "a=1 m=37300 s=15 b=5e-5 c=1", rng, UNIX, noise=0.07)
    check(calibrate(evolute, formula, columns, "--seed", 3, generations=10), formula, columns, rss)


def test_a_fit_that_is_no_optimum_is_not_called_converged(evolute, rng):
    # The factor would have to be 1e-400, and no column is far from zero.
    x = np.linspace(0, 1, 60)
    columns = {"x": x, "y": np.exp(20 * (x - 1)) + 1e-4 * rng.normal(size=x.size)}
    fit = calibrate(evolute, "a*exp(k*x + 45*k)", columns, generations=2000)
    assert fit["stop"] == "stalled" and "no optimum" in fit["warnings"][-1]


def test_e_is_euler_s_number_only_as_an_unbounded_base(evolute):
    x = np.linspace(0, 5, 20)
    columns = {"x": x, "y": 3 * np.exp(-x / 2)}
    fit = calibrate(evolute, "a*e**(-x/tau)", columns)
    assert fit["parameters"] == pytest.approx({"a": 3, "tau": 2})
    assert "Euler" in fit["notes"][0]
    for formula, bound in [("a*e**x", ["--bound", "e=0:"]), ("a*e**x + 0*e", [])]:
        fit = calibrate(evolute, formula, columns, *bound)
        assert fit["parameters"] == pytest.approx({"a": 3, "e": np.exp(-0.5)})
    as_column = calibrate(evolute, "a*e**n", {"e": x + 1, "y": 3 * (x + 1) ** 2})
    assert as_column["parameters"] == pytest.approx({"a": 3, "n": 2})


def test_a_template_fits_a_far_column_with_standard_errors(evolute, rng):
    x = np.arange(2001.0, 2021)
    columns, _ = simulate("a*exp(k*x)", x, "a=30 k=0.3", rng, origin=2001)
    expected = calibrate(evolute, "a*exp(k*x)", columns)
    constants = evolute.fit(columns, "--template", "a*e**(k*x)")["constants"]
    for field, name in [("value", "parameters"), ("standard_error", "standard_errors")]:
        found = {each["name"]: each[field] for each in constants}
        assert found == pytest.approx(expected[name], rel=1e-3, abs=0)


def test_a_template_that_float64_cannot_hold_stops_with_one_that_works(evolute, rng):
    formula, x = "c + a*exp(-x/tau)", np.linspace(UNIX, UNIX + 600, 60)
    columns, rss = simulate(formula, x, "c=20 a=60 tau=200", rng, origin=UNIX)
    words = ["fit", evolute.table(columns), "--generations", 2, "--template"]
    offered = evolute.run(*words, formula, status=2).stderr.splitlines()[-1].strip()
    assert evolute.json(*words, offered)["loss"] * x.size <= rss
    holed = evolute.table({"z": rng.uniform(1, 2, x.size)} | columns)
    words = ["fit", holed, "--generations", 2, "--template", "c + f(z)*exp(-x/tau)"]
    assert "`x - 1.65e9`" in evolute.run(*words, status=2).stderr
