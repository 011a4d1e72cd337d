"""Runs `evolute tour` on TSPLIB instances, and compares its tours with the optimal lengths."""

import argparse
import csv
import math
import re
import statistics
from collections.abc import Callable
from pathlib import Path

import binary

Distance = Callable[[int, int], int]


def distance_of(text: str) -> Distance:
    """TSPLIB's distance between cities from 0, written apart from Evolute's to check it."""
    header = dict(re.findall(r"^(\w+)\s*:\s*(\S+)", text, re.MULTILINE))
    kind, count = header["EDGE_WEIGHT_TYPE"], int(header["DIMENSION"])
    section = "EDGE_WEIGHT_SECTION" if kind == "EXPLICIT" else "NODE_COORD_SECTION"
    numbers = [float(word) for word in re.split("[A-DF-Z]|EOF", text.split(section)[1])[0].split()]
    if kind == "EXPLICIT":
        pairs = [(a, b) for a in range(count) for b in range(count)]
        given = {
            "UPPER_ROW": [(a, b) for a, b in pairs if a < b],
            "UPPER_DIAG_ROW": [(a, b) for a, b in pairs if a <= b],
            "LOWER_DIAG_ROW": [(b, a) for a, b in pairs if a >= b],
        }
        matrix = dict(zip(given[header["EDGE_WEIGHT_FORMAT"]], numbers, strict=True))
        return lambda a, b: int(matrix[min(a, b), max(a, b)])
    points = list(zip(numbers[1::3], numbers[2::3], strict=True))
    measures: dict[str, Distance] = {
        "EUC_2D": lambda a, b: int(math.dist(points[a], points[b]) + 0.5),
        "CEIL_2D": lambda a, b: math.ceil(math.dist(points[a], points[b])),
        "ATT": lambda a, b: math.ceil(math.sqrt(math.dist(points[a], points[b]) ** 2 / 10) - 1e-9),
        "GEO": lambda a, b: geo(*points[a], *points[b]),
    }
    return measures[kind]


def geo(*coordinates: float) -> int:
    radians = (3.141592 * (int(each) + 5 * (each - int(each)) / 3) / 180 for each in coordinates)
    north, east, other_north, other_east = radians
    q1, q2, q3 = map(math.cos, (east - other_east, north - other_north, north + other_north))
    return int(6378.388 * math.acos(min(1, 0.5 * ((1 + q1) * q2 - (1 - q1) * q3))) + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.tsp, and optima.csv: name, optimum")
    parser.add_argument("names", nargs="*", help="the instances to run (default: all)")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each instance")
    parser.add_argument("--time", type=float, default=10, help="the most seconds for a run")
    parser.add_argument("--binary", type=Path, default=binary.DEFAULT_PATH)
    arguments = parser.parse_args()
    binary.require(arguments.binary)

    with (arguments.folder / "optima.csv").open() as file:
        optima = {row["name"]: int(row["optimum"]) for row in csv.DictReader(file)}
    print("| Instance | Mean excess | Worst | Mean time, s |\n|---|--:|--:|--:|")
    for name in arguments.names or optima:
        path = arguments.folder / f"{name}.tsp"
        distance = distance_of(path.read_text())
        command = [arguments.binary, "tour", path, "--time", arguments.time, "--seed"]
        runs = [binary.run([*command, seed]) for seed in range(arguments.seeds)]
        for run in runs:
            order = [city - 1 for city in run["tour"]]
            length = sum(map(distance, order, order[1:] + order[:1]))
            if (
                sorted(order) != list(range(len(order)))
                or not optima[name] <= length == run["length"]
            ):
                raise RuntimeError(f"the tour of {name} is wrong, or its length is")
        excess = [run["length"] / optima[name] - 1 for run in runs]
        seconds = statistics.mean(run["seconds"] for run in runs)
        figures = f"{statistics.mean(excess):.2%} | {max(excess):.2%} | {seconds:.1f}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
