"""The kernel benchmark: `evolute.kernel` beside NumPy and numexpr, and on a GPU beside CuPy."""

import argparse
import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numexpr
import numpy as np

import evolute

# Each is written as NumPy runs it best. The numbers are arguments, so that numexpr keeps float32.
FORMULAS = {
    "linear": "a*x + b*y - z",
    "polynomial": "((a*x + b)*x + c)*x + a",
    "distance": "sqrt(x**2 + y**2)",
    "Gaussian": "c*exp(-((x - a)/b)**2)",
    "waves": "sin(x)*cos(y) + log(z)",
}
SCALARS = {"a": 0.75, "b": 1.5, "c": 2.25}

Runs = dict[str, Callable[[], Any]]


def in_python(text: str, library: Any, arguments: dict[str, Any]) -> Callable[[], Any]:
    functions = {name: getattr(library, name) for name in ["sqrt", "exp", "log", "sin", "cos"]}
    return partial(eval, compile(text, "formula", "eval"), functions, arguments)


def on_the_cpu(text: str, arguments: dict[str, Any]) -> Runs:
    return {
        "Evolute": partial(evolute.kernel(text, device="cpu"), **arguments),
        "numexpr": partial(numexpr.evaluate, text, arguments),
        "NumPy": in_python(text, np, arguments),
    }


def on_a_gpu(text: str, arguments: dict[str, Any]) -> Runs:
    """The arrays are on the card before and after."""
    cupy = importlib.import_module("cupy")
    ours = {k: evolute.DeviceArray(v, device="cuda") if v.ndim else v for k, v in arguments.items()}
    theirs = {k: cupy.asarray(v) if v.ndim else v for k, v in arguments.items()}
    fused = cupy.fuse(
        lambda *values: in_python(text, cupy, dict(zip(theirs, values, strict=True)))()
    )

    def finished(run: Callable[[], Any]) -> Any:
        result = run()
        cupy.cuda.Device().synchronize()
        return result

    return {
        "Evolute": partial(evolute.kernel(text, device="cuda"), **ours),
        "cupy.fuse": partial(finished, partial(fused, *theirs.values())),
        "CuPy": partial(finished, in_python(text, cupy, theirs)),
    }


def has_cupy_and_a_gpu() -> bool:
    return bool(importlib.util.find_spec("cupy") and importlib.import_module("cupy").is_available())


def medians(runs: Runs, expected: Any, repeats: int) -> dict[str, float]:
    """Seconds for each, taking turns, after one call whose answer is checked."""
    for name, run in runs.items():
        result = run()
        values = result.get() if hasattr(result, "get") else np.asarray(result)
        tolerance = 16 * np.finfo(expected.dtype).eps
        assert values.dtype == expected.dtype, f"{name} gave {values.dtype}"
        assert np.allclose(values, expected, rtol=tolerance, atol=tolerance), f"{name} is wrong"
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def compare(
    tools: Callable[[str, dict[str, Any]], Runs], dtype: Any, size: int, repeats: int
) -> None:
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(0.1, 3, size).astype(dtype) for name in "xyz"}
    values |= {name: dtype(value) for name, value in SCALARS.items()}
    rows = {}
    for name, text in FORMULAS.items():
        arguments = {key: values[key] for key in evolute.kernel(text).arguments}
        rows[name] = medians(tools(text, arguments), in_python(text, np, arguments)(), repeats)
    names = list(rows["linear"])
    print(f"\n| {dtype.__name__}, ms | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for name, row in rows.items():
        print(f"| `{FORMULAS[name]}` | {' | '.join(f'{1e3 * row[n]:.3g}' for n in names)} |")
    means = [statistics.geometric_mean(r[n] / r["Evolute"] for r in rows.values()) for n in names]
    print(f"| Geometric mean of the ratios | {' | '.join(f'{mean:.1f}x' for mean in means)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000_000, help="values in each array")
    parser.add_argument("--repeats", type=int, default=9, help="timed calls of each tool")
    options = parser.parse_args()
    print(f"NumPy {np.__version__}, numexpr {numexpr.__version__} on {numexpr.nthreads} threads")
    for tools in [on_the_cpu, on_a_gpu] if has_cupy_and_a_gpu() else [on_the_cpu]:
        for dtype in [np.float64, np.float32]:
            compare(tools, dtype, options.size, options.repeats)


if __name__ == "__main__":
    main()
