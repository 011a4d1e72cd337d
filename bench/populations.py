"""The time of a step of a large swarm and of differential evolution, beside evosax and EvoX.

All minimise a shifted Rastrigin function in float64, after their compilation and first steps. The
peers are large, and must be installed by hand: `pip install evosax evox`.
"""

import argparse
import importlib
import math
import time
from collections.abc import Callable
from typing import Any

from summary import markdown

BOUND = 5.12
FORMULA = "sum((x - 1)**2 + 10 - 10*cos(2*pi*(x - 1)))"

# Takes so many more steps, and gives the best value.
Stepper = Callable[[int], float]


def rastrigin(library: Any, x: Any) -> Any:
    return ((x - 1) ** 2 + 10 - 10 * library.cos(2 * math.pi * (x - 1))).sum(1)


def evosax(swarm: bool, points: int, dimensions: int, device: str) -> Stepper:
    jax, algorithms = map(importlib.import_module, ("jax", "evosax.algorithms"))
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platform_name", "cpu" if device == "cpu" else "gpu")
    kind = algorithms.PSO if swarm else algorithms.DifferentialEvolution
    strategy = kind(points, jax.numpy.zeros(dimensions))
    key, settings = jax.random.key(0), strategy.default_params
    first = jax.random.uniform(key, (points, dimensions), minval=-BOUND, maxval=BOUND)
    state = strategy.init(key, first, rastrigin(jax.numpy, first), settings)

    def step(number: int, state: Any) -> Any:
        drawn = jax.random.fold_in(key, number)
        x, state = strategy.ask(drawn, state, settings)
        return strategy.tell(drawn, x, rastrigin(jax.numpy, x), state, settings)[0]

    run = jax.jit(lambda steps: jax.lax.fori_loop(0, steps, step, state).best_fitness)
    return lambda steps: float(run(steps))


def evox(swarm: bool, points: int, dimensions: int, device: str) -> Stepper:
    torch, library = map(importlib.import_module, ("torch", "evox"))
    torch.set_default_dtype(torch.float64)
    torch.set_default_device(device)
    kind = library.algorithms.PSO if swarm else library.algorithms.DE
    bounds = (torch.full([dimensions], bound) for bound in (-BOUND, BOUND))
    problem = type(
        "Rastrigin", (library.core.Problem,), {"evaluate": lambda _, x: rastrigin(torch, x)}
    )
    workflow = library.workflows.StdWorkflow(kind(points, *bounds), problem())
    workflow.init_step()
    step = library.compile(workflow.step)

    def run(steps: int) -> float:
        for _ in range(steps):
            step()
        return float(workflow.algorithm.fit.min())

    return run


def evolute(swarm: bool, points: int, dimensions: int, device: str) -> Stepper:
    minimize = importlib.import_module("evolute").minimize
    bounds, algorithm = [(-BOUND, BOUND)] * dimensions, "swarm" if swarm else "l-shade"
    # A budget that is never reached keeps L-SHADE from shrinking its population.
    options = {"max_evaluations": 10**15, "population": points, "seed": 0, "device": device}
    return lambda steps: minimize(FORMULA, bounds, algorithm, generations=steps, **options).fun


def main() -> None:
    methods = {method.__name__: method for method in (evolute, evosax, evox)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=methods, default=list(methods))
    parser.add_argument("--algorithms", nargs="+", choices=["swarm", "de"], default=["swarm", "de"])
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--dimensions", type=int, default=100)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()

    def timed(run: Stepper, steps: int) -> tuple[float, float]:
        start = time.perf_counter()
        best = run(steps)
        return time.perf_counter() - start, best

    rows = [["Method", "Algorithm", "Steps", "ms a step", "Best after 3 steps", "Best at the end"]]
    for algorithm in options.algorithms:
        for name in options.methods:
            run = methods[name](
                algorithm == "swarm", options.points, options.dimensions, options.device
            )
            first = run(3)
            # What a call costs whatever its steps, such as opening a device, is taken off.
            fixed = timed(run, 1)[0]
            steps = 1 if fixed > 1 and options.device == "cpu" else options.steps
            seconds, best = timed(run, 1 + steps)
            step = f"{1e3 * (seconds - fixed) / steps:,.2f}"
            rows.append([name, algorithm, str(steps), step, f"{first:.0f}", f"{best:.0f}"])
    print(markdown(rows))


if __name__ == "__main__":
    main()
