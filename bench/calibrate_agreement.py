"""Compares `calibrate`, with no starts, with curve_fit, lmfit and ODRPACK from the true values."""

import argparse
import warnings
from typing import Any, NamedTuple

import lmfit
import numpy as np
import odrpack
from scipy.optimize import curve_fit

import evolute
from lab_models import MODELS, Model

ROWS = 40
TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "jac": "3-point", "x_scale": "jac"}
LIMITS = {"curve_fit": 1e-6, "lmfit": 1e-6, "ODRPACK": 1e-4}


class Fit(NamedTuple):
    values: np.ndarray
    covariance: np.ndarray
    chi_squared: Any


def ours(model: Model, table: dict[str, np.ndarray], **options: Any) -> Fit:
    # Bounds that are far from the optimum tell apart terms that could change places.
    split: dict[str, Any] = {
        "two decays": {"q": (None, 1), "p": (1, None)},
        "absorption": {"d": (0, None)},
    }
    bounds = split.get(model.name)
    fit = evolute.calibrate(model.formula, table, "y", sigma="dy", bounds=bounds, **options)
    values = np.array([fit.parameters[name] for name in model.truth])
    return Fit(values, fit.covariance_of(*model.truth), fit.chi_squared)


def peers(model: Model, table: dict[str, np.ndarray]) -> dict[str, Fit]:
    """Each parameter is in units of its true value, which suits the peers' differences."""
    x, y, dx, dy = (table[name] for name in ("x", "y", "dx", "dy"))
    unit = np.array(list(model.truth.values()), dtype=float)
    ones, function = np.ones(len(unit)), model.function

    def scaled(x: np.ndarray, shares: np.ndarray) -> Any:
        return function(x, *(unit * shares))

    def fit(shares: np.ndarray, covariance: np.ndarray, chi_squared: float) -> Fit:
        return Fit(unit * shares, covariance * np.outer(unit, unit), chi_squared)

    shares, covariance = curve_fit(
        lambda x, *shares: scaled(x, np.array(shares)), x, y, ones, dy, True, method="trf", **TIGHT
    )
    fits = {"curve_fit": fit(shares, covariance, np.sum(((y - scaled(x, shares)) / dy) ** 2))}
    found = lmfit.minimize(
        lambda given: (y - scaled(x, np.array(given))) / dy,
        lmfit.create_params(**dict.fromkeys(model.truth, 1.0)),
        "least_squares",
        scale_covar=False,
        **TIGHT,
    )
    fits["lmfit"] = fit(np.array(found.params), found.covar, found.chisqr)
    weights: dict[str, Any] = {"weight_x": dx**-2, "weight_y": dy**-2}
    tight: dict[str, Any] = {
        "diff_scheme": "central",
        "sstol": 1e-15,
        "partol": 1e-15,
        "maxit": 500,
    }
    found = odrpack.odr_fit(scaled, x, y, ones, **weights, **tight)
    fits["ODRPACK"] = fit(found.beta, found.cov_beta, found.sum_square)
    return fits


def gaps(fit: Fit, peer: Fit) -> list[float]:
    """A covariance's gap is measured against the two standard errors."""
    errors = np.sqrt(np.diag(peer.covariance))
    return [
        np.max(np.abs(fit.values / peer.values - 1)),
        np.max(np.abs(fit.covariance - peer.covariance) / np.outer(errors, errors)),
        abs(fit.chi_squared / peer.chi_squared - 1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the noise")
    rng = np.random.default_rng(parser.parse_args().seed)
    warnings.simplefilter("ignore")
    print("The gaps in values, covariances and chi-squared:\n")
    print(f"| Model | {' | '.join(LIMITS)} |\n|---|{'--:|' * len(LIMITS)}")
    worst = {name: np.zeros(3) for name in LIMITS}
    for model in MODELS:
        x = model.inputs(ROWS)
        y = model.function(x, *model.truth.values())
        dx = 0.05 * np.gradient(x) * rng.uniform(0.5, 1.5, ROWS)
        dy = 0.01 * np.ptp(y) * rng.uniform(0.5, 1.5, ROWS)
        table = {"x": rng.normal(x, dx), "y": rng.normal(y, dy), "dx": dx, "dy": dy}
        plain, orthogonal = ours(model, table), ours(model, table, x_sigma={"x": "dx"})
        cells = []
        for name, peer in peers(model, table).items():
            found = gaps(orthogonal if name == "ODRPACK" else plain, peer)
            worst[name] = np.maximum(worst[name], found)
            cells.append(", ".join(f"{gap:.0e}" for gap in found))
        print(f"| {model.name} | {' | '.join(cells)} |", flush=True)
    cells = [", ".join(f"{gap:.0e}" for gap in found) for found in worst.values()]
    print(f"| Worst | {' | '.join(cells)} |")
    if missed := [name for name, limit in LIMITS.items() if not worst[name].max() <= limit]:
        raise SystemExit(f"the gap to {' and '.join(missed)} is past its limit")


if __name__ == "__main__":
    main()
