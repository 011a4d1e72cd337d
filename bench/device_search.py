"""How much sooner a device reaches the held-out loss of a long search on the CPU.

The table is made here, so this needs only NumPy and the binary.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import binary
from formula import Array, evaluate

LAW = "x0*sin(x1*x2)/(1 + x3**2) + sqrt(x4*x5)*exp(-x6/x7) + log(x8 + x0)*tanh(x9 - x1)"
DEVICE_STAGES = ["screen", "confirm"]


def table(rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
    x = rng.uniform(0.5, 3, (rows, 10))
    return x, evaluate(LAW, x) + rng.normal(0, 0.05, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--time", type=float, default=60.0, help="seconds for the CPU")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    options = parser.parse_args()
    binary.require(options.evolute)
    rng = np.random.default_rng(0)
    new_x, new_y = table(options.rows, rng)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        binary.write_table(path, *table(options.rows, rng))

        def held_out_loss(device: str, seconds: float) -> float:
            """The median over the seeds."""
            command = [options.evolute, "fit", path, "--device", device, "--time", seconds]
            fits = [binary.run([*command, "--seed", seed, "--profile"]) for seed in options.seeds]
            losses = [np.mean((evaluate(fit["formula"], new_x) - new_y) ** 2) for fit in fits]
            fitting = sum(fit["profile"][stage] for fit in fits for stage in DEVICE_STAGES)
            share = fitting / sum(fit["seconds"] for fit in fits)
            loss = float(np.median(losses))
            print(f"{fits[0]['device']}, {seconds:g} s: loss {loss:.6g}, fitting {share:.0%}")
            return loss

        goal = 1.01 * held_out_loss("cpu", options.time)
        for factor in (20, 10, 5, 2, 1):
            if held_out_loss(options.device, options.time / factor) <= goal:
                print(f"{factor}x sooner, to within 1% of the loss")
                return
        print("not sooner")


if __name__ == "__main__":
    main()
