"""Maps the energy of a pair of water molecules, and finds the hydrogen bond between them.

One molecule lies in the plane. The other is put at each point of a grid and turned every way, while
the grid and the lowest energy so far stay on the device. The model is TIP3P: a charge on each atom,
and a Lennard-Jones term between the oxygens. Lengths are in angstroms and energies in kcal/mol.
"""

import argparse
import itertools

import numpy as np
from matplotlib.figure import Figure

import evolute

BOND, HALF_ANGLE = 0.9572, np.radians(104.52 / 2)
SIGMA, EPSILON, HYDROGEN_CHARGE, COULOMB = 3.15061, 0.1521, 0.417, 332.064
AHEAD, ASIDE = BOND * np.cos(HALF_ANGLE), BOND * np.sin(HALF_ANGLE)
# Each atom's charge, and its place along and across the molecule's axis.
ATOMS = [
    (-2 * HYDROGEN_CHARGE, 0.0, 0.0),
    (HYDROGEN_CHARGE, AHEAD, ASIDE),
    (HYDROGEN_CHARGE, AHEAD, -ASIDE),
]
REACH = 6.0


def energy() -> str:
    """The second oxygen is at (x, y). Its axis points along `turn`, and it is rolled by `twist`."""
    lines = [f"near = ({SIGMA}**2/(x**2 + y**2))**3", f"energy = 4*{EPSILON}*(near**2 - near)"]
    for charge, ahead, aside in ATOMS:
        lines += [
            f"ax = x + ({ahead}*cos(turn) - {aside}*cos(twist)*sin(turn))",
            f"ay = y + ({ahead}*sin(turn) + {aside}*cos(twist)*cos(turn))",
            f"az = {aside}*sin(twist)",
        ]
        for other, fixed_x, fixed_y in ATOMS:
            distance = f"sqrt((ax - {fixed_x})**2 + (ay - {fixed_y})**2 + az**2)"
            lines += [f"energy = energy + {COULOMB * charge * other}/{distance}"]
    return "\n".join([*lines, "best = min(best, energy)", "best, min(best)"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Maps the energy of a pair of water molecules.")
    parser.add_argument("--width", type=int, default=400, help="grid points")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", default="pair_energy.png")
    options = parser.parse_args()

    axis = np.linspace(-REACH, REACH, options.width, dtype=np.float32)
    grid = np.meshgrid(axis, axis)
    start = [*grid, np.full_like(grid[0], np.inf)]
    x, y, best = (evolute.DeviceArray(values, device=options.device) for values in start)
    lower = evolute.kernel(energy())
    for turn, twist in itertools.product(np.radians(range(0, 360, 5)), np.radians([0, 45, 90])):
        best, lowest = lower(x=x, y=y, best=best, turn=turn, twist=twist)

    energies = np.asarray(best)
    apart = np.hypot(*grid).flat[energies.argmin()]
    print(
        f"The lowest energy is {lowest:.2f} kcal/mol, with the oxygens {apart:.2f} angstroms apart"
    )

    figure = Figure(figsize=(5.4, 4.4), layout="constrained")
    plot = figure.subplots()
    bands = plot.contourf(axis, axis, energies, levels=np.arange(-7, 0.1, 0.5), cmap="Blues_r")
    figure.colorbar(bands, label="lowest energy over all turns (kcal/mol)")
    plot.plot([AHEAD, 0, AHEAD], [ASIDE, 0, -ASIDE], "o-", color="gray", markersize=9, linewidth=3)
    plot.plot(0, 0, "o", color="firebrick", markersize=16)
    plot.set(aspect="equal", xlabel="x (Å)", ylabel="y (Å)", title="A second water molecule")
    figure.savefig(options.out, dpi=100)


if __name__ == "__main__":
    main()
