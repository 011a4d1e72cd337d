"""`evolute tour`, judged by brute force and by layouts whose shortest tour is known."""

import itertools
from xml.etree import ElementTree

import numpy as np
import pytest


def tsplib(kind, points):
    rows = "".join(f"{i + 1} {' '.join(map(str, point))}\n" for i, point in enumerate(points))
    header = f"NAME: test\nTYPE: TSP\nDIMENSION : {len(points)}\nEDGE_WEIGHT_TYPE: {kind}\n"
    return f"{header}NODE_COORD_SECTION\n{rows}EOF\n"


def explicit(layout, count, numbers):
    header = f"DIMENSION: {count}\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
    return f"{header}EDGE_WEIGHT_SECTION\n{' '.join(map(str, numbers))}\n"


def shortest(matrix):
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, len(matrix)))])
    return matrix[tours, np.roll(tours, 1, axis=1)].sum(axis=1).min()


def check_optimal(tour, matrix):
    order = np.array(tour["tour"]) - 1
    assert order[0] == 0
    assert sorted(order) == list(range(len(matrix)))
    assert tour["length"] == pytest.approx(matrix[order, np.roll(order, 1)].sum(), rel=1e-12)
    assert tour["length"] == pytest.approx(shortest(matrix), rel=1e-12)


def walked(points, tour):
    assert sorted(tour["tour"]) == list(range(1, len(points) + 1))
    stops = points[np.array(tour["tour"]) - 1]
    return np.linalg.norm(stops - np.roll(stops, 1, axis=0), axis=1).sum()


def solve(evolute, points, *words):
    return evolute.json("tour", evolute.table({"x": points[:, 0], "y": points[:, 1]}), *words)


def geo(points):
    north, east = (3.141592 * (np.trunc(points) + 5 * np.modf(points)[0] / 3) / 180).T
    q1, q2, q3 = np.cos([east[:, None] - east, north[:, None] - north, north[:, None] + north])
    return np.floor(6378.388 * np.arccos(np.minimum(1, ((1 + q1) * q2 - (1 - q1) * q3) / 2)) + 1)


@pytest.mark.parametrize(
    "kind", ["EUC_2D", "EUC_3D", "CEIL_2D", "ATT", "GEO", "MAN_2D", "MAN_3D", "MAX_2D", "MAX_3D"]
)
def test_each_type_of_distance(evolute, rng, kind):
    points = rng.uniform(-80, 80, (8, 3 if kind.endswith("3D") else 2)).round(2)
    gaps = np.abs(points[:, None] - points)
    straight = np.linalg.norm(gaps, axis=2)
    matrix = {
        "EUC": np.floor(straight + 0.5),
        "CEI": np.ceil(straight),
        "ATT": np.ceil(straight / 10**0.5),
        "GEO": geo(points[:, :2]),
        "MAN": np.floor(gaps.sum(axis=2) + 0.5),
        "MAX": np.floor(gaps.max(axis=2) + 0.5),
    }
    tour = evolute.json("tour", "-", "--generations", 50, stdin=tsplib(kind, points))
    check_optimal(tour, matrix[kind[:3]])
    assert isinstance(tour["length"], int)


@pytest.mark.parametrize("by", ["ROW", "COL"])
@pytest.mark.parametrize("part", ["UPPER", "LOWER", "UPPER_DIAG", "LOWER_DIAG", "FULL"])
def test_each_layout_of_a_matrix(evolute, rng, part, by):
    matrix = np.triu(rng.integers(0, 100, (8, 8)), 1)
    matrix += matrix.T
    lower = np.tri(8, k=0 if "DIAG" in part else -1, dtype=bool)
    given = {"UPPE": lower.T, "LOWE": lower, "FULL": matrix >= 0}[part[:4]]
    numbers = matrix[given] if by == "ROW" else matrix.T[given.T]
    text = explicit("FULL_MATRIX" if part == "FULL" else f"{part}_{by}", 8, numbers)
    check_optimal(evolute.json("tour", "-", "--generations", 50, stdin=text), matrix)


@pytest.mark.parametrize("count", range(1, 10))
def test_few_cities_with_duplicates(evolute, count):
    points = np.random.default_rng(count).integers(0, 4, (count, 2)).astype(float)
    tour = solve(evolute, points)
    check_optimal(tour, np.linalg.norm(points[:, None] - points, axis=2))
    assert tour["stop"] == "converged"


def test_the_ants_reach_the_optimum_of_a_grid_of_repeated_points(evolute, rng):
    grid = np.array(list(itertools.product(range(20), repeat=2))) + rng.normal(0, 1e-4, (400, 2))
    points = rng.permutation(np.tile(grid, (3, 1)))
    first, last = (solve(evolute, points, "--generations", count) for count in (1, 511))
    assert first["length"] > 401
    assert last["length"] == pytest.approx(walked(points, last), rel=1e-12)
    assert last["length"] == pytest.approx(400, abs=0.1)


def test_many_points_get_a_good_tour_at_once(evolute, rng):
    points = rng.random((30_000, 2))
    tour = solve(evolute, points, "--generations", 1)
    assert tour["length"] == pytest.approx(walked(points, tour), rel=1e-10)
    # The shortest tour of n uniform points is near 0.7124 sqrt(n).
    assert tour["length"] < 1.06 * 0.7124 * len(points) ** 0.5


def test_a_run_stopped_by_the_clock_repeats_on_any_threads(evolute, rng):
    points = rng.random((2000, 2))
    timed = solve(evolute, points, "--time", 0.3, "--threads", 3, "--seed", 4)
    again = solve(
        evolute, points, "--generations", timed["generations"], "--threads", 1, "--seed", 4
    )
    assert (timed["stop"], timed["tour"]) == ("time", again["tour"])


@pytest.mark.parametrize(
    ("text", "note", "length"),
    [
        ("size,Y,X\n7,0,0\n2,3,4\n", "`X`, `Y`", "10"),
        ("x,y,z\n0,0,0\n1,2,2\n", "`x`, `y`, `z`", "6"),
        ("id,town,east,north\n1,A,0,0\n2,B,3,4\n", "`east`, `north`", "10"),
        ("demand,North,East\n9,0,0\n5,3,4\n", "`East`, `North`", "10"),
        ("0,0\n3,4\n", "`x1`, `x2`", "10"),
        ("lon,lat\n179.5,0\n-179.5,0\n", "kilometres", "222.39"),
    ],
)
def test_chooses_columns_and_says_which(evolute, text, note, length):
    done = evolute.run("tour", evolute.file(text))
    assert note in done.stderr
    assert f"Length {length}" in done.stdout


def test_draws_the_tour(evolute):
    table = evolute.file("<east>,north\n0,0\n3,4\n0,4\n3,0\n")
    evolute.run("tour", table, "--picture", "tour.svg")
    picture = ElementTree.parse(evolute.folder / "tour.svg").getroot()
    assert {"<east>", "north", "city 1"} <= set(picture.itertext())


GOOD = tsplib("EUC_2D", [(0, 0), (3, 4), (5, 5)])


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (GOOD.replace("EUC_2D", "XRAY1"), [], "line 4: EDGE_WEIGHT_TYPE `XRAY1` is not supported"),
        (GOOD.replace("TSP", "ATSP"), [], "line 2: TYPE `ATSP` is not supported"),
        (GOOD.replace("EOF", "FIXED_EDGES_SECTION"), [], "line 9: `FIXED_EDGES_SECTION`"),
        (GOOD.replace("3 5 5\n", ""), [], "line 5: the section has 2 of 3 cities"),
        (GOOD.replace("3 5 5", "2 5 5"), [], "line 8: city 2 is given twice"),
        (GOOD.replace("3 5 5", "4 5 5"), [], "line 8: a city's number must be from 1"),
        (GOOD.replace("3 5 5", "3 5 nan"), [], "line 8: `nan` is not a number"),
        (GOOD.replace("3 5 5", "3 5"), [], "line 8: expected a city's number and 2 coordinates"),
        (GOOD.replace(": 3", ": 9999999999"), [], "line 3: DIMENSION must be from 1 to 200000"),
        (GOOD.replace("DIMENSION : 3\n", ""), [], "no DIMENSION"),
        (explicit("UPPER_ROW", 200_000, [1]), [], "has 1 numbers, but 200000 cities"),
        (explicit("FULL_MATRIX", 2, [0, 1, 2, 0]), [], "must be symmetric"),
        (explicit("UPPER_ROW", 2, [-1]), [], "negative"),
        (explicit("UPPER_ROW", 2, [1]), ["--picture", "a.svg"], "no coordinates"),
        (GOOD, ["--picture", "a.png"], "name it a.svg"),
        (GOOD, ["--picture", "data.csv"], "would overwrite"),
        ("x,y\n0,0\n1,\n", [], "line 3, column `y`: the coordinate is missing"),
        ("lat,lon\n0,0\n120,30\n", [], "line 3, column `lat`"),
        ("town,A,B,C\nA,0,5,3\nB,5,0,4\nC,3,4,0\n", [], "any of `A`, `B`, `C` could be"),
        ("town,x\nA,0\nB,1\n", [], "lacks two numeric columns"),
    ],
)
def test_bad_input(evolute, text, words, message):
    done = evolute.run("tour", evolute.file(text), *words, status=2)
    assert message in done.stderr
    assert not done.stdout
