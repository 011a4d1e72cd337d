"""Templates: holes to search for, and constants to fit, also for each group of rows."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, by_numpy
from scipy import optimize

OFFSETS = {"north": 1.0, "south pole": -2.0, "=7": 0.5}


@pytest.fixture
def sites(rng):
    table = {name: rng.uniform(1, 4, 300) for name in "xzt"}
    site = rng.choice(list(OFFSETS), 300)
    y = by_numpy("z*(x + z)*exp(-0.53*t)", table) + np.vectorize(OFFSETS.get)(site)
    return table | {"site": site, "y": y}


def named(fit):
    return {each["name"]: each["value"] for each in fit["constants"] if "name" in each}


def test_a_hole_is_found_and_the_constants_are_fitted(evolute, sites, device):
    words = ["--template", "f(x, z)*exp(-k*t) + c[site]", "--device", device]
    fit = evolute.fit(sites, *words, generations=30)
    assert fit["holes"] == ["f(x, z) = z*(x + z)"]
    assert named(fit) == pytest.approx({"k": 0.53} | {f"c[{k}]": v for k, v in OFFSETS.items()})


def test_groups_are_kept_in_the_model_the_report_and_the_exports(evolute, sites):
    words = ["--template", "f(x, z)*exp(-k*t) + c[site]", "--out", "m.json", "--report", "r.html"]
    evolute.fit(sites, *words)
    assert "c[south pole]" in (evolute.folder / "r.html").read_text()
    frame, module = pd.DataFrame(sites), {}
    exec(evolute.run("export", "m.json", "--to", "python").stdout, module)
    assert module["predict"](frame) == pytest.approx(sites["y"])
    assert 'IF(EXACT(D2,"north"),1,0)' in evolute.run("export", "m.json", "--to", "excel").stdout
    assert '"site", 1 if it is "north"' in evolute.run("export", "m.json", "--to", "c").stdout

    frame.loc[:1, "site"] = ["east", None]
    assert np.isnan(module["predict"](frame)[:2]).all()
    done = evolute.run("predict", "m.json", "-", stdin=frame.iloc[:, ::-1].to_csv(index=False))
    predicted = pd.read_csv(io.StringIO(done.stdout))["prediction"].to_numpy()
    assert np.isnan(predicted[:2]).all()
    assert predicted[2:] == pytest.approx(sites["y"][2:])
    assert "training saw no label `east` in `site`" in done.stderr


@pytest.mark.parametrize(
    ("template", "law"),
    [
        ("f(x) - f(z)", "1/x**2 - 1/z**2"),
        ("f(x)/(1 + g(z, t))", "x**2/(1 + z/t)"),
        ("exp(f(x*z, t))", "exp(-x*z/t)"),
        ("sin(w*t)*f(x)", "sin(2.7*t)*sqrt(x)"),
    ],
)
def test_holes_may_be_several_repeated_or_inside_a_function(evolute, sites, template, law):
    table = {name: sites[name] for name in "xzt"}
    fit = evolute.fit(table | {"y": by_numpy(law, table)}, "--template", template, generations=150)
    assert by_numpy(fit["formula"], table) == pytest.approx(by_numpy(law, table), abs=1e-8)


def test_groups_that_lie_far_apart_need_no_starting_values(evolute, rng):
    def pulse(t, height, peak, fall):
        return height * np.exp(-(t - peak) / fall) / (1 + np.exp(-(t - peak) / 2.5))

    truth = {1: (900, 59010, 15), 2: (40, 59200, 30), 3: (300, 59555, 22)}
    run = rng.choice(list(truth), 450)
    values = np.array([truth[each] for each in run]).T
    t = values[1] + rng.uniform(-15, 70, 450)
    y = pulse(t, *values) + rng.normal(0, 1, 450)
    template = "A[run]*exp(-(t - t0[run])/fall[run])/(1 + exp(-(t - t0[run])/rise))"
    fit = evolute.fit({"t": t, "run": run, "y": y}, "--template", template)
    assert fit["loss"] <= np.mean((pulse(t, *values) - y) ** 2)
    assert named(fit)["rise"] == pytest.approx(2.5, rel=0.02)


def test_signs_are_joined_and_wrong_units_are_noted(evolute):
    path = evolute.table({"x": [1, 2, 3, 4], "t": [1, 0, 2, 5], "y": [-2, -5, -5, -4]})
    done = evolute.run("fit", path, "--template", "t + a*x + b", "--units", "t=s, x=m, y=m")
    assert re.search(r"y = 1\*t - [\d.]+\*x - [\d.]+\n", done.stdout)
    assert "the template's units disagree" in done.stderr


def test_standard_errors_are_scipy_s(evolute, rng):
    t = rng.uniform(0, 5, 25)
    y = 3 * np.exp(-0.7 * t) + 1 + rng.normal(0, 0.1, 25)
    fit = evolute.fit({"t": t, "y": y}, "--template", "a*exp(-k*t) + c", "--units", "t=min, y=V")
    values, covariance = optimize.curve_fit(lambda t, a, k, c: a * np.exp(-k * t) + c, t, y)
    assert [each["value"] for each in fit["constants"]] == pytest.approx(values, rel=1e-5)
    errors = [each["standard_error"] for each in fit["constants"]]
    assert errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-3)
    assert [each["unit"] for each in fit["constants"]] == ["V", "1/min", "V"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["f(x, w)*t"], "no column `w` for the template's `f`"),
        (["f(x)*exp(-k*time)"], "`k`, `time`, which are no columns"),
        (["f(x) + c[place]"], "no column `place`"),
        (["a + 1"], "reads no column"),
        (["f(x)*y"], "reads `y`, which is the target"),
        (["f(x) + f(x, z)"], "uses `f` in two ways"),
        (["c*x + c[site]"], "uses `c` in two ways"),
        (["f(f(f(x)))"], "more than two deep"),
        (["a*site"], "site"),
        (["c[x]*t"], "makes 300 groups"),
        (["f(x) +"], "in the template: expected"),
        (["sin(sin(f(x)))", "--no-nest", "sin(sin)"], "the template holds the nesting"),
        (["f(x)", "--require", "z"], "is no input"),
        (["f(x)", "--model", "linear-gp"], "bred as trees"),
        (["a*log(-x)"], "finite on every row"),
    ],
)
def test_a_bad_template_is_named(evolute, sites, words, message):
    done = evolute.run("fit", evolute.table(sites), "--time", 1000, "--template", *words, status=2)
    assert message in done.stderr


def test_a_stored_model_still_gives_its_predictions_and_intervals(evolute):
    path = ROOT / "tests" / "models" / "version-1-template.json"
    found = evolute.json("predict", path, evolute.file("band,days\nblue,10\n"), "--interval", 0.95)
    bounds = [found[field][0] for field in ("predictions", "lower", "upper")]
    assert bounds == pytest.approx([0.690584946, 0.650969555, 0.730200337])


@pytest.mark.parametrize(("template", "power"), [("a*f(x)", 1), ("f(x)/a", -1)])
@pytest.mark.parametrize("size", [3e-20, 3e20])
def test_the_scale_is_left_in_a_constant_and_not_in_a_hole(evolute, template, power, size):
    x = np.linspace(1, 2, 30)
    fit = evolute.fit({"x": x, "y": size * (x + 0.37)}, "--template", template, "--ops", "/")
    assert fit["r2"] > 0.999999
    assert 1e-4 < abs(named(fit)["a"] ** power / size) < 1e4
