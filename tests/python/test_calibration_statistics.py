"""A calibration's estimates and intervals, against SciPy and against the textbook's formulas."""

import numpy as np
import pytest
from scipy import optimize, stats

from evolute import calibrate

TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "jac": "3-point"}
X = np.linspace(0.2, 6, 24)


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def by_scipy(residuals, start):
    """The values, the covariance at a variance of 1, and the sum of squares."""
    found = optimize.least_squares(residuals, start, **TIGHT)
    return found.x, np.linalg.inv(found.jac.T @ found.jac), 2 * found.cost


def values(fit):
    return np.array(list(fit.parameters.values()))


@pytest.fixture
def table(rng):
    sigma = rng.uniform(0.03, 0.1, len(X))
    return {"x": X, "dy": sigma, "y": rng.normal(decay(X, 5, 0.8, 1), sigma)}


def test_error_bars_are_absolute(table):
    fit = calibrate("a*exp(-k*x) + c", table, sigma="dy", derive="half = log(2)/k")
    x, dy, y = table.values()
    best, covariance, chi_squared = by_scipy(lambda p: (y - decay(x, *p)) / dy, [5, 0.8, 1])
    assert values(fit) == pytest.approx(best, rel=1e-7)
    assert fit.covariance == pytest.approx(covariance, rel=1e-6)
    errors = np.sqrt(np.diag(covariance))
    assert fit.correlation == pytest.approx(covariance / np.outer(errors, errors))
    assert (fit.chi_squared, fit.reduced_chi_squared) == pytest.approx(
        (chi_squared, chi_squared / 21)
    )
    assert fit.p_value == pytest.approx(stats.chi2.sf(chi_squared, 21))
    assert (fit.aic, fit.bic) == pytest.approx((chi_squared + 6, chi_squared + 3 * np.log(24)))
    assert fit.derived["half"] == pytest.approx(np.log(2) / best[1])
    assert fit.standard_errors["half"] == pytest.approx(np.log(2) / best[1] ** 2 * errors[1])


def test_every_spelling_of_sigma_is_one_fit(table):
    rows = {"x": X, "y": table["y"]}
    spellings = [0.05, "0.05", np.full(24, 0.05), [0.05] * 24, "0.05 + 0*x"]
    fits = [calibrate("a*exp(-k*x) + c", rows, sigma=sigma) for sigma in spellings]
    assert [fit.chi_squared for fit in fits] == pytest.approx([fits[0].chi_squared] * 5)
    assert {fit.target for fit in fits} == {"y"}


@pytest.mark.parametrize("quantity", ["k", "life"])
def test_a_profile_ends_where_the_loss_has_risen_by_its_share(rng, quantity):
    x = X[:16:2]
    y = rng.normal(decay(x, 5, 0.8, 1), 0.25)
    fit = calibrate("a*exp(-k*x) + c", {"x": x, "y": y}, derive="life = 1/k")
    assert quantity in fit.profiled
    for end in fit.intervals[quantity]:
        k = end if quantity == "k" else 1 / end
        rss = np.linalg.lstsq(np.c_[np.exp(-k * x), x**0], y)[1][0]
        assert (rss / fit.rss - 1) * 5 == pytest.approx(stats.f.ppf(0.95, 1, 5), rel=2e-3)


def test_a_line_has_the_textbook_band_and_solves_as_fieller_says(rng):
    y = rng.normal(1 + 2 * X, 0.5)
    fit = calibrate("a + b*x", {"x": X, "y": y})
    assert fit.profiled == []
    scale = stats.t.ppf(0.975, 22) * np.sqrt(fit.rss / 22)

    def half_width(x, new):
        return scale * np.sqrt(new + 1 / 24 + (x - X.mean()) ** 2 / (24 * X.var()))

    middle = fit.predict(X)
    assert fit.band(X)[1] - middle == pytest.approx(half_width(X, 0))
    assert middle - fit.predict_interval(X)[0] == pytest.approx(half_width(X, 1))
    a, b = values(fit)
    for new in (0, 1):
        value, *ends = np.ravel(fit.solve(7, exact=not new))
        assert value == pytest.approx((7 - a) / b)
        assert np.abs(a + b * np.array(ends) - 7) == pytest.approx(half_width(np.array(ends), new))


def test_lack_of_fit_is_judged_by_the_replicates(rng):
    x = np.repeat(np.arange(6.0), 3)
    y = rng.normal(x + 0.2 * x**2, 0.1)
    with pytest.warns(UserWarning, match="further from the curve than their replicates"):
        fit = calibrate("a + b*x", {"x": x, "y": y})
    pure = 3 * y.reshape(6, 3).var(axis=1).sum()
    f = (fit.rss - pure) / 4 / (pure / 12)
    assert fit.lack_of_fit["degrees_of_freedom"] == (4, 12)
    assert fit.lack_of_fit["f"] == pytest.approx(f)
    assert fit.lack_of_fit["p_value"] == pytest.approx(stats.f.sf(f, 4, 12), rel=1e-6, abs=0)


def test_errors_in_x_give_orthogonal_distances(table, rng):
    x, dy, y = table.values()
    x = rng.normal(x, 0.05)
    fit = calibrate("a*exp(-k*x) + c", table | {"x": x}, sigma="dy", x_sigma={"x": 0.05})
    best, covariance, chi_squared = by_scipy(
        lambda p: np.r_[(y - decay(p[3:], *p[:3])) / dy, (p[3:] - x) / 0.05], [5, 0.8, 1, *x]
    )
    assert values(fit) == pytest.approx(best[:3], rel=1e-6)
    assert fit.covariance == pytest.approx(covariance[:3, :3], rel=1e-5)
    assert fit.chi_squared == pytest.approx(chi_squared)


@pytest.mark.parametrize("count", [3, 40])
def test_groups_agree_with_the_whole_jacobian(rng, count):
    group, x = np.tile(np.arange(count), 24), np.repeat(X, count)
    truth = np.r_[rng.uniform(2, 9, count), rng.uniform(0.3, 3, count), 1]

    def curve(p):
        return decay(x, p[group], p[count + group], p[-1])

    y = rng.normal(curve(truth), 0.05)
    labels = [f"s{each:02}" for each in group]
    derive = ["life = 1/k", "ratio = a[s01]/a[s00]"]
    fit = calibrate("a[g]*exp(-k[g]*x) + c", {"g": labels, "x": x, "y": y}, derive=derive)
    best, covariance, rss = by_scipy(lambda p: y - curve(p), truth)
    assert list(fit.parameters)[count - 1 : count + 1] == [f"a[s{count - 1:02}]", "k[s00]"]
    assert values(fit) == pytest.approx(best, rel=1e-6)
    assert fit.covariance == pytest.approx(covariance * rss / (len(y) - len(best)), rel=1e-4)
    assert fit.derived["life[s02]"] == pytest.approx(1 / best[count + 2], rel=1e-6)
    slopes = np.array([-best[1] / best[0] ** 2, 1 / best[0]])
    variance = slopes @ fit.covariance_of("a[s00]", "a[s01]") @ slopes
    assert fit.standard_errors["ratio"] == pytest.approx(np.sqrt(variance))
    assert fit.predict({"g": "s01", "x": X}) == pytest.approx(curve(best)[group == 1], rel=1e-6)


def test_each_of_many_groups_finds_its_own_peak(rng):
    group, x = np.repeat(np.arange(150), 40), np.tile(np.linspace(0, 100, 40), 150)
    centres = rng.uniform(10, 90, 150)
    y = rng.normal(3 * np.exp(-(((x - centres[group]) / 4) ** 2)), 0.05)
    fit = calibrate("a[g]*exp(-((x - m[g])/w)**2)", {"g": group, "x": x, "y": y}, generations=200)
    assert values(fit)[150:] == pytest.approx([*centres, 4], abs=0.3)


def test_two_groupings_cross(rng):
    day, site, x = (each.ravel() for each in np.meshgrid(range(3), range(5), X))
    y = rng.normal((2 + site) * np.exp(-0.4 * (1 + day) * x), 0.01)
    fit = calibrate("a[site]*exp(-k[day]*x)", {"day": day, "site": site, "x": x, "y": y})
    assert values(fit) == pytest.approx([2, 3, 4, 5, 6, 0.4, 0.8, 1.2], rel=0.01)


def test_outputs_share_parameters_and_count_by_their_own_scatter(rng):
    u, v = rng.normal(5 * np.exp(-0.8 * X), 0.01), rng.normal(900 * (1 - np.exp(-0.8 * X)), 30)
    fit = calibrate("u = a*exp(-k*x); v = b*(1 - exp(-k*x))", {"x": X, "u": u, "v": v})
    du, dv = (output["noise"]["scale"] for output in fit.outputs)
    assert (du, dv) == pytest.approx((0.01, 30), rel=0.4)
    best, covariance, _ = by_scipy(
        lambda p: np.r_[(u - decay(X, p[0], p[1], 0)) / du, (v - decay(X, -p[2], p[1], p[2])) / dv],
        [5, 0.8, 900],
    )
    assert values(fit) == pytest.approx(best, rel=1e-6)
    assert fit.covariance == pytest.approx(covariance, rel=1e-4)
    assert fit.predict(X, target="v") == pytest.approx(decay(X, -best[2], best[1], best[2]))
    with pytest.raises(ValueError, match="has the outputs `u`, `v`"):
        fit.predict(X)


def test_counts_get_poissons_likelihood(rng):
    y = rng.poisson(40 * np.exp(-0.7 * X))
    fit = calibrate("a*exp(-k*x)", {"x": X, "y": y}, noise="counts")
    a, k = values(fit)
    mean = a * np.exp(-k * X)
    assert [np.sum(y - mean), np.sum(X * (y - mean))] == pytest.approx([0, 0], abs=1e-5)
    slopes = np.c_[mean / a, -X * mean] / np.sqrt(mean)[:, None]
    assert fit.covariance == pytest.approx(np.linalg.inv(slopes.T @ slopes), rel=1e-6)


def test_noise_that_grows_is_pointed_out_or_found(rng):
    x = np.linspace(0, 6, 200)
    data = {"x": x, "y": 5 * np.exp(-x) * rng.normal(1, 0.03, 200)}
    with pytest.warns(UserWarning, match="the noise `proportional` would suit"):
        calibrate("a*exp(-k*x)", data)
    noise = calibrate("a*exp(-k*x)", data, noise="auto").noise
    assert (noise["kind"], noise["scale"]) == ("proportional", pytest.approx(0.03, rel=0.15))


@pytest.mark.parametrize(
    "options", [{"loss": "absolute"}, {"loss": "huber(0.1)"}, {"noise": "auto"}]
)
def test_a_robust_fit_ignores_outliers(table, options):
    y = table["y"] + 6 * np.isin(np.arange(24), [5, 17])
    fit = calibrate("a*exp(-k*x) + c", {"x": X, "y": y}, **options)
    clean = calibrate("a*exp(-k*x) + c", {"x": X, "y": table["y"]})
    assert values(fit) == pytest.approx(values(clean), rel=0.03)
    assert 0.005 < fit.standard_errors["k"] < 0.08


def test_rows_of_one_batch_count_for_less(rng):
    batch, x = np.repeat(np.arange(10), 24), np.tile(X, 10)
    shifts = rng.normal(0, 1, 10)
    data = {"x": x, "y": rng.normal(2 * x + shifts[batch], 0.1)}
    fit = calibrate("a + b*x", data, groups=batch)
    assert fit.standard_errors["a"] == pytest.approx(stats.sem(shifts), rel=0.15)


def test_candidates_are_ranked_on_the_same_rows(table):
    data = {"z": np.r_[np.nan, X[1:] ** 2]} | table
    models = ["a + b*x", "a*exp(-k*x) + c + b*z + d*z**2", decay]
    with pytest.warns(UserWarning, match="left out 1 of 24 rows"):
        best = calibrate(models, data, sigma="dy", derive="life = 1/k")
    assert [len(fit.parameters) for fit in (best, *best.rivals)] == [3, 5, 2]
    assert {fit.rows for fit in (best, *best.rivals)} == {23}
    odds = np.exp((best.rivals[0].aicc - best.aicc) / 2)
    assert best.weight == pytest.approx(odds / (1 + odds))
    assert best.rivals[1].derived == {}


def test_a_start_chooses_among_equal_fits_and_a_poor_one_does_no_harm(rng):
    data = {"x": X, "y": rng.normal(np.sin(3 * X) + np.sin(5 * X), 0.05)}
    for start, expected in [({"v": 3.1, "w": 4.9}, [3, 5]), ({"v": 4.9, "w": 3.1}, [5, 3])]:
        fit = calibrate("sin(v*x) + sin(w*x)", data, start=start)
        assert values(fit) == pytest.approx(expected, abs=0.02)
    fit = calibrate("sin(v*x) + sin(w*x)", data, start={"v": 0.1, "w": 9})
    assert sorted(values(fit)) == pytest.approx([3, 5], abs=0.02)


def test_a_parameter_at_its_bound_has_a_one_sided_interval(table):
    with pytest.warns(UserWarning, match="`c` is at its bound"):
        fit = calibrate(
            "a*exp(-k*x) + c", table, sigma="dy", bounds={"c": (1.1, None)}, derive="r = 1/c"
        )
    low, high = fit.intervals["c"]
    x, dy, y = table.values()
    *_, chi_squared = by_scipy(lambda p: (y - decay(x, *p, high)) / dy, [5, 0.8])
    assert (low, chi_squared - fit.chi_squared) == pytest.approx((1.1, 3.8415), rel=2e-3)
    assert fit.intervals["r"] == pytest.approx((1 / high, 1 / low), rel=1e-3)


def test_a_band_is_endless_where_the_data_say_nothing(rng):
    with pytest.warns(UserWarning, match="cannot tell `a`, `b` apart"):
        fit = calibrate("a + b*x", {"x": np.ones(9), "y": rng.normal(size=9)})
    lower, upper = fit.band([1, 2])
    assert np.isfinite([lower[0], upper[0]]).all()
    assert (lower[1], upper[1]) == (-np.inf, np.inf)
