"""The suites by name, and the parts of each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import inverted_laws
import lab
import laws
import measured
import published_laws
import tables
from problem import Problem

SUITES = ["feynman", "feynman-noise", "tables", "other-laws", "other-laws-noise", "measured"]
# These run only when they are named.
EXTRA_SUITES = [
    *("feynman-units", "feynman-outliers", "feynman-inverted", "other-laws-outliers"),
    *published_laws.SUITES,
    *("lab", "null", "srbench"),
]
# These have no known law, and are judged by R2 on held-out rows.
TABLE_SUITES = ["tables", "srbench"]
# Each part is some of every three problems. They are taken by position, so that nobody's view of
# what is hard shapes a part.
PARTS = {"all": {0, 1, 2}, "quick": {0}, "tuning": {0, 1}, "held-out": {2}}

Makers = dict[str, Callable[[int], Problem]]


def problems(suite: str, data: Path, part: str = "all") -> Makers:
    """Each problem's name, and the function that makes it from a seed."""
    if suite == "measured":
        return {name: partial(_measured, data, name) for name in measured.KNOWN_LAWS}
    makers = enumerate(_whole(suite, data).items())
    return {name: make for place, (name, make) in makers if place % 3 in PARTS[part]}


def _whole(suite: str, data: Path) -> Makers:
    variant = suite.rpartition("-")[2]
    match suite:
        case "tables":
            paths = sorted((data / "tables").glob("*.csv"))
            return {path.stem: partial(tables.problem, path) for path in paths}
        case "srbench":
            paths = sorted((data / "srbench2025").glob("[0-9]*.csv"))
            return {path.stem: partial(tables.srbench_problem, path) for path in paths}
        case _ if suite in published_laws.SUITES:
            source, _, variant = suite.partition("-")
            make = partial(published_laws.problem, variant=variant)
            published = published_laws.read(data / "formulas" / published_laws.FILES[source])
            return {law.name: partial(make, law) for law in published}
        case "feynman-inverted":
            unknowns = [(law, inverted_laws.unknown_of(law)) for law in laws.feynman(data)]
            return {
                law.name: partial(inverted_laws.problem, law, unknown)
                for law, unknown in unknowns
                if unknown is not None
            }
        case "lab":
            return {name: partial(lab.problem, name, law) for name, law in lab.read().items()}
        case "null":
            return {str(at): partial(lab.null_problem, at) for at in range(lab.NULL_TABLES)}
    known = laws.feynman(data) if suite.startswith("feynman") else laws.other_laws()
    return {law.name: partial(laws.problem, law, variant=variant) for law in known}


def _measured(data: Path, name: str, _seed: int) -> Problem:
    return measured.problem(data / "laws" / f"{name}.csv")
