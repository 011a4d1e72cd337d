"""Small problems with jitter, rounded values, integers, choices, constraints and failures.

`auto` was tuned on `TUNING`, and `HELD_OUT` only judges it. A function takes a value for each
variable, with a choice's position, and returns the objective and then what must be at most 0.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import cos, exp, log, log10, nan, pi, sin, sqrt
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from formula import Array

Function: TypeAlias = Callable[[Array], float | Sequence[float]]


class Variable(NamedTuple):
    low: float
    high: float
    kind: Literal["real", "integer", "choice", "log"] = "real"


@dataclass
class Problem:
    name: str
    budget: int
    variables: list[Variable]
    function: Function
    constraints: int = 0


def box(count: int, low: float, high: float) -> list[Variable]:
    return [Variable(low, high)] * count


def integer(low: int, high: int) -> Variable:
    return Variable(low, high, "integer")


def choice(count: int) -> Variable:
    return Variable(0, count - 1, "choice")


def jitter(x: Array) -> float:
    """A standard normal number that is the same at the same point, as a solver's error is."""
    return float(np.random.default_rng(zlib.crc32(x.tobytes())).normal())


def shifted(x: Array, size: float) -> Array:
    """Moves the origin to a point that is off the middle and off the diagonal."""
    return x - size * np.sin(1.0 + 2.3 * np.arange(len(x)))


def turned(x: Array) -> Array:
    rotation = np.linalg.qr(np.random.default_rng(len(x)).normal(size=(len(x), len(x))))[0]
    return np.asarray(rotation @ x)


def ellipsoid(x: Array, condition: float) -> float:
    return float(np.geomspace(1, condition, len(x)) @ x**2)


def rosenbrock(x: Array) -> float:
    return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))


def branin(x: float, y: float) -> float:
    valley = y - 5.1 * x**2 / (4 * pi**2) + 5 * x / pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * pi)) * cos(x) + 10


def ackley(x: Array) -> float:
    ripples = exp(np.mean(np.cos(2 * pi * x)))
    return 20 + exp(1) - 20 * exp(-0.2 * sqrt(np.mean(x**2))) - ripples


def levy(x: Array) -> float:
    w = 1 + x / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(pi * w[:-1] + 1) ** 2))
    return float(sin(pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + sin(2 * pi * w[-1]) ** 2))


def wells(x: Array, count: int) -> float:
    """Gaussian wells of unlike depths and widths in the unit box, as in Hartmann's functions."""
    stream = np.random.default_rng(count + len(x))
    centres, widths = (
        stream.uniform(0.1, 0.9, (count, len(x))),
        stream.uniform(1, 12, (count, len(x))),
    )
    return float(-np.linspace(1, 3, count) @ np.exp(-np.sum(widths * (x - centres) ** 2, axis=1)))


def pressure_vessel(x: Array) -> list[float]:
    shell, head, r, length = 0.0625 * x[0], 0.0625 * x[1], x[2], x[3]
    cost = (
        0.6224 * shell * r * length
        + 1.7781 * head * r**2
        + shell**2 * (3.1661 * length + 19.84 * r)
    )
    volume = pi * r**2 * length + 4 / 3 * pi * r**3
    return [cost, 0.0193 * r - shell, 0.00954 * r - head, 1_296_000 - volume]


def spring(x: Array) -> list[float]:
    wire, coil, turns = x
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4)) + 1 / (
        5108 * wire**2
    )
    deflection, surge = coil**3 * turns / (71785 * wire**4), 140.45 * wire / (coil**2 * turns)
    return [
        (turns + 2) * coil * wire**2,
        1 - deflection,
        shear - 1,
        1 - surge,
        (wire + coil) / 1.5 - 1,
    ]


def welded_beam(x: Array) -> list[float]:
    weld, length, height, width = x
    radius = sqrt(length**2 + (weld + height) ** 2) / 2
    moment = 2 * sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    direct, twist = 6000 / (sqrt(2) * weld * length), 6000 * (14 + length / 2) * radius / moment
    shear = sqrt(direct**2 + direct * twist * length / radius + twist**2)
    buckling = 102_372 * height * width**3 * (1 - 0.02823 * height)
    cost = 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)
    bending = 504_000 / (width * height**2)
    return [cost, shear - 13_600, bending - 30_000, weld - width, 6000 - buckling]


def truss(x: Array) -> list[float]:
    outer, middle = x
    shared = sqrt(2) * outer**2 + 2 * outer * middle
    stresses = [
        (sqrt(2) * outer + middle) / shared,
        middle / shared,
        1 / (outer + sqrt(2) * middle),
    ]
    return [100 * (2 * sqrt(2) * outer + middle), *(stress - 1 for stress in stresses)]


def beam(x: Array) -> list[float]:
    """A cantilever of one of four materials, with a width in whole millimetres."""
    density, modulus, strength = [(7.8, 210, 250), (2.7, 70, 200), (4.5, 110, 350), (1.8, 45, 130)][
        int(x[0])
    ]
    width, height = x[1], x[2]
    stress, sag = 6e6 / (width * height**2), 4e9 / (modulus * width * height**3)
    return [density * width * height / 1000, stress / strength - 1, sag / 5 - 1, height - 5 * width]


def training(x: Array) -> float:
    """An error rate by learning rate, weight decay, layers, activation and optimiser."""
    rate = log10(x[0]) - (-1.5, -3.2, -2.6)[int(x[4])] + 0.15 * x[2]
    if rate > 1.6:
        return 0.9
    shape = 0.004 * (x[2] - 5) ** 2 + 0.003 * (log10(x[1]) + 4) ** 2 + 0.04 * rate**2
    bias = (0.02, 0.0, 0.05, 0.012)[int(x[3])] + (0.015, 0.0, 0.007)[int(x[4])]
    return round(min(0.08 + shape + bias + 0.001 * jitter(x), 0.9), 3)


def reaction(x: Array) -> float:
    """Minus the yield of an intermediate, by catalyst, solvent, temperature and time."""
    gain, barrier = [(1, 9), (4, 11), (0.5, 7), (2.5, 8), (1.5, 12)][int(x[0])]
    heat = 1 - 350 / x[2]
    first, second = gain * exp(barrier * heat), (0.9, 0.35, 0.6)[int(x[1])] * exp(14 * heat)
    share = first / (second - first) * (exp(-first * x[3]) - exp(-second * x[3]))
    return round(-100 * share + 0.2 * jitter(x), 1)


def decay_fit(x: Array) -> float:
    t = np.linspace(0, 8, 30)
    fitted = x[0] * np.exp(-x[1] * t) * np.cos(x[2] * t) + x[3]
    return float(np.mean((fitted - 2.2 * np.exp(-0.35 * t) * np.cos(1.7 * t) - 0.4) ** 2))


def controller(x: Array) -> float:
    """The error of a PID loop around three lags after a step, which fails where it is unstable."""
    state, integral, before, total = np.zeros(3), 0.0, 0.0, 0.0
    for step in range(200):
        error = 1 - state[2]
        integral += 0.1 * error
        drive = x[0] * error + x[1] * integral - x[2] * (state[2] - before) / 0.1
        before = state[2]
        state += 0.1 * (np.array([drive, state[0], state[1]]) - state)
        total += 0.01 * step * abs(error)
    return total if abs(error) < 2 else nan


def by_kind(x: Array, floors: Sequence[float]) -> float:
    """A bowl whose centre and floor depend on the choice in `x[0]`."""
    kind = int(x[0])
    return floors[kind] + float(np.sum((x[1:] - 0.6 * np.sin(kind + np.arange(len(x) - 1))) ** 2))


def pairings(x: Array, choices: int) -> float:
    """Each choice has a cost of its own and one with its neighbour."""
    stream = np.random.default_rng(choices)
    own, pairs = stream.uniform(0, 1, (choices, 4)), stream.uniform(0, 0.5, (choices, 4, 4))
    kinds = x[:choices].astype(int)
    costs = (own[at, kinds[at]] + pairs[at, kinds[at], kinds[at - 1]] for at in range(choices))
    return float(sum(costs) + np.sum((x[choices:] - 0.3) ** 2))


def gears(x: Array) -> float:
    return float(abs(1 / 6.931 - x[0] * x[1] / (x[2] * x[3])))


def stock(x: Array) -> list[float]:
    """The costs of ordering and holding four goods in whole lots, within a store's room."""
    demand, room = np.array([9e3, 4e4, 2e3, 1.5e4]), np.array([2, 0.5, 6, 1])
    return [float(np.sum(50 * demand / x + room * x / 2)), float(room @ x) - 3000]


def wavy(x: Array) -> list[float]:
    """The toy problem of Gramacy and others (2016)."""
    wave = 1.5 - x[0] - 2 * x[1] - 0.5 * sin(2 * pi * (x[0] ** 2 - 2 * x[1]))
    return [x[0] + x[1], wave, x[0] ** 2 + x[1] ** 2 - 1.5]


def camel(x: float, y: float) -> float:
    return (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2


VESSEL = [integer(1, 99), integer(1, 99), *box(2, 10, 200)]
TRAINING = [
    Variable(1e-6, 1, "log"),
    Variable(1e-8, 0.1, "log"),
    integer(1, 8),
    choice(4),
    choice(3),
]
SPRING = [Variable(0.05, 0.2), Variable(0.25, 1.3), integer(2, 15)]
WELD = [Variable(0.125, 2), *box(2, 0.1, 10), Variable(0.1, 2)]
REACTION = [choice(5), choice(3), Variable(290, 420), Variable(0.05, 50, "log")]
DECAY = [Variable(0, 5), Variable(0.01, 3, "log"), Variable(0.1, 5), Variable(-2, 2)]

TUNING = [
    Problem(
        "bowl, jitter", 100, box(5, -5, 5), lambda x: ellipsoid(shifted(x, 2), 1) + 1e-3 * jitter(x)
    ),
    Problem("pressure vessel", 300, VESSEL, pressure_vessel, 3),
    Problem(
        "Branin, rounded", 50, [Variable(-5, 10), Variable(0, 15)], lambda x: round(branin(*x), 2)
    ),
    Problem("wells in 6", 150, box(6, 0, 1), lambda x: wells(x, 4) + 1e-3 * jitter(x)),
    Problem(
        "Ackley in 5", 200, box(5, -20, 20), lambda x: ackley(shifted(x, 9)) + 0.01 * jitter(x)
    ),
    Problem("training", 80, TRAINING, training),
    Problem("spring", 120, SPRING, spring, 4),
    Problem(
        "bowls of 4 kinds",
        80,
        [choice(4), *box(3, -2, 2)],
        lambda x: by_kind(x, [0.5, 0.9, 0, 0.2]),
    ),
    Problem(
        "lattice in 6", 150, [integer(-20, 20)] * 6, lambda x: ellipsoid(turned(shifted(x, 12)), 30)
    ),
    Problem("steps in 8", 250, box(8, -5, 5), lambda x: ellipsoid(np.round(shifted(x, 3)), 10)),
    Problem(
        "Rosenbrock in 4, jitter",
        200,
        box(4, -2, 3),
        lambda x: rosenbrock(x) * (1 + 0.02 * jitter(x)),
    ),
    Problem(
        "failing corner", 80, box(3, 0, 4), lambda x: nan if x.sum() > 5 else ellipsoid(x - 1.9, 5)
    ),
]

HELD_OUT = [
    Problem(
        "valley in 8, jitter",
        200,
        box(8, -5, 5),
        lambda x: ellipsoid(turned(shifted(x, 3)), 100) + 0.01 * jitter(x),
    ),
    Problem(
        "bowl in 15, jitter",
        300,
        box(15, -5, 5),
        lambda x: ellipsoid(shifted(x, 3), 10) + 0.1 * jitter(x),
    ),
    Problem(
        "camel, jitter",
        50,
        [Variable(-3, 2), Variable(-1, 2)],
        lambda x: camel(*x) + 1e-3 * jitter(x),
    ),
    Problem(
        "Levy in 4, jitter", 150, box(4, -10, 10), lambda x: levy(shifted(x, 5)) + 0.01 * jitter(x)
    ),
    Problem("wells in 3, rounded", 60, box(3, 0, 1), lambda x: round(wells(x, 5), 3)),
    Problem("Rosenbrock in 3, rounded", 120, box(3, -3, 2), lambda x: round(rosenbrock(x), 1)),
    Problem("plateau in 4", 100, box(4, -5, 5), lambda x: min(ellipsoid(shifted(x, 3), 3), 30)),
    Problem(
        "kinks in 6, rounded",
        200,
        box(6, -5, 5),
        lambda x: round(log(1 + np.abs(turned(shifted(x, 3))).sum()), 3),
    ),
    Problem("damped wave", 150, DECAY, lambda x: decay_fit(x) + 1e-5 * jitter(x)),
    Problem("controller", 80, [Variable(0.05, 50, "log")] * 3, controller),
    Problem("gears", 150, [integer(12, 60)] * 4, gears),
    Problem(
        "wide integers",
        100,
        [integer(0, 100_000)] * 3,
        lambda x: sqrt(ellipsoid(shifted(x - 5e4, 3e4), 10)),
    ),
    Problem(
        "half integers in 8",
        250,
        [integer(-4, 4)] * 4 + box(4, -5, 5),
        lambda x: ellipsoid(turned(shifted(x, 3)), 10),
    ),
    Problem("reaction", 60, REACTION, reaction),
    Problem("five choices", 150, [choice(4)] * 5 + box(2, -1, 1), lambda x: pairings(x, 5)),
    Problem("welded beam", 200, WELD, welded_beam, 4),
    Problem("truss", 50, box(2, 0.01, 1), truss, 3),
    Problem("beam of 4 materials", 80, [choice(4), integer(5, 80), Variable(20, 200)], beam, 3),
    Problem("stock", 120, [integer(10, 4000)] * 4, stock, 1),
    Problem("wavy constraint", 60, box(2, 0, 1), wavy, 2),
]
