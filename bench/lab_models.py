"""Textbook models for the benchmarks of `calibrate`. They are model-written, from the physics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

NAMES: dict[str, Any] = {
    name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "pi")
} | {name: getattr(special, name) for name in ("erf", "erfc", "gamma", "j0", "j1")}
NAMES |= {"voigt": special.voigt_profile, "lgamma": special.gammaln}


def function_of(formula: str, parameters: list[str]) -> Callable[..., Any]:
    """The formula as a function of `x` and then the parameters."""
    function: Callable[..., Any] = eval(
        f"lambda x, {', '.join(parameters)}: {formula}", dict(NAMES)
    )
    return function


@dataclass(frozen=True)
class Model:
    name: str
    formula: str
    truth: dict[str, float]
    low: float
    high: float
    is_geometric: bool = False

    @property
    def function(self) -> Callable[..., Any]:
        return function_of(self.formula, list(self.truth))

    def inputs(self, rows: int) -> Any:
        return (np.geomspace if self.is_geometric else np.linspace)(self.low, self.high, rows)


MODELS = [
    Model("line", "a + b*x", {"a": 0.3, "b": 2.1}, 0, 10),
    Model("parabola", "a + b*x + c*x**2", {"a": 4, "b": -1.5, "c": 0.4}, -2, 9),
    Model("decay", "a*exp(-k*x) + c", {"a": 68, "k": 0.06, "c": 21}, 0, 60),
    Model("rise", "a*(1 - exp(-x/tau))", {"a": 5e-3, "tau": 2e-4}, 1e-5, 1e-3),
    Model("saturation", "v*x/(K + x)", {"v": 212, "K": 0.064}, 0.02, 1.1, True),
    Model(
        "dose-response",
        "b + (t - b)/(1 + (c/x)**n)",
        {"b": 0.1, "t": 2.3, "c": 4, "n": 1.2},
        0.05,
        200,
        True,
    ),
    Model("power law", "a*x**n", {"a": 3.2, "n": 0.75}, 0.5, 40, True),
    Model("Arrhenius", "A*exp(-E/x)", {"A": 2e4, "E": 3000}, 280, 360),
    Model("logistic", "K/(1 + exp(-r*(x - m)))", {"K": 900, "r": 0.7, "m": 9}, 0, 20),
    Model("Gompertz", "a*exp(-b*exp(-k*x))", {"a": 12, "b": 5, "k": 0.4}, 0, 15),
    Model(
        "Gaussian", "a*exp(-(x - m)**2/(2*s**2)) + c", {"a": 7, "m": 532, "s": 4, "c": 1}, 515, 550
    ),
    Model("Lorentzian", "a/(1 + ((x - m)/g)**2)", {"a": 40, "m": 1.2, "g": 0.3}, -1, 3),
    Model("Voigt", "a*voigt(x - m, s, g)", {"a": 30, "m": 2, "s": 0.8, "g": 0.6}, -4, 8),
    Model(
        "two decays",
        "a*exp(-p*x) + b*exp(-q*x)",
        {"a": 9, "p": 2, "b": 4, "q": 0.15},
        0.05,
        20,
        True,
    ),
    Model(
        "absorption", "d*(exp(-e1*x) - exp(-a1*x))", {"d": 11, "e1": 0.08, "a1": 1.5}, 0.2, 24, True
    ),
    Model("ringing", "a*exp(-g*x)*sin(w*x + p)", {"a": 3, "g": 0.3, "w": 4, "p": 0.6}, 0, 6),
    Model("diffusion", "c*erfc(x/L)", {"c": 2e18, "L": 3e-5}, 0, 7e-5),
    Model("Bessel", "a*j0(k*x)", {"a": 2, "k": 1.7}, 0, 8),
    Model(
        "gamma density", "a*x**(k - 1)*exp(-x/s)/gamma(k)", {"a": 5, "k": 3.2, "s": 1.5}, 0.3, 15
    ),
    Model("stretched", "a*exp(-(x/tau)**b)", {"a": 1, "tau": 30, "b": 0.6}, 0.5, 300, True),
]
