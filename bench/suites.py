"""The suites by name, and the subset of each that `--quick` runs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import laws
import measured
import tables
from problem import Problem

SUITES = ["feynman", "feynman-noise", "tables", "other-laws", "other-laws-noise", "measured"]
# These run only when they are named.
EXTRA_SUITES = ["feynman-units", "feynman-outliers", "other-laws-outliers"]


def problems(suite: str, data: Path, quick: bool = False) -> dict[str, Callable[[int], Problem]]:
    """Each problem's name, and the function that makes it from a seed."""
    makers: dict[str, Callable[[int], Problem]]
    if suite == "measured":
        return {name: partial(_measured, data, name) for name in measured.KNOWN_LAWS}
    if suite == "tables":
        paths = sorted((data / "tables").glob("*.csv"))
        makers = {path.stem: partial(tables.problem, path) for path in paths}
    else:
        known = laws.feynman(data) if suite.startswith("feynman") else laws.other_laws()
        variant = suite.rpartition("-")[2]
        makers = {law.name: partial(laws.problem, law, variant=variant) for law in known}
    # Taken by position, so that nobody's view of what is hard shapes the subset.
    return dict(list(makers.items())[:: 3 if quick else 1])


def _measured(data: Path, name: str, _seed: int) -> Problem:
    return measured.problem(data / "laws" / f"{name}.csv")
