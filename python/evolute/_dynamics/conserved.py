"""The function `invariant`, and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from evolute import _native, _options
from evolute._checkpoint import Path
from evolute._dynamics import search
from evolute._dynamics.search import Names
from evolute._native.dynamics import find_invariant
from evolute._native.search import Model


@dataclass(frozen=True, kw_only=True)
class Invariant:
    """A formula that stays constant along each run."""

    __module__ = "evolute"

    formula: str
    """In Python's syntax, with every digit. `evolute.kernel` computes it on arrays."""
    distance: float
    """That of a typical row from its level, in standard deviations of the columns."""
    levels: list[dict[str, Any]] = field(repr=False)
    """For each `run`, the formula's `mean` and its standard `deviation`."""
    front: list[dict[str, Any]] = field(repr=False)
    """It, after each shorter `formula` that is the best of its `size`."""
    rivals: list[dict[str, Any]] = field(repr=False)
    """Other formulas that the data cannot tell from it."""
    warnings: list[str] = field(repr=False)
    generations: int = field(repr=False)
    """With the seed, this count repeats the run."""
    _model: str = field(repr=False)

    def latex(self, *, digits: int | None = 4) -> str:
        """The formula in LaTeX, with constants to `digits` significant digits, or all if None."""
        return Model.from_json(self._model).formula().latex(_options.count(digits, "digits"))

    def save(self, path: Path) -> None:
        """Write a model file, which the command's `predict` and `export` read."""
        _native.write_file(path, self._model.encode())


def invariant(
    data: Any,
    runs: str | None = None,
    *,
    along: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    max_time: float | None = None,
    generations: int | None = None,
    operators: Names = None,
    max_size: int = 64,
    define: Names = None,
    no_nest: Names = None,
    costs: str | Mapping[str, int] | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
    seed: int = 0,
    verbose: int | None = None,
    checkpoint: Path | None = None,
    checkpoint_every: float | None = None,
    resume: bool = False,
) -> Invariant:
    """Finds a formula of the columns that stays constant, such as an energy or a conic.

    Args:
        data: A dict of arrays or a data frame, or a list of those with a run each.
        runs: A column that names each row's run, in which the formula has a level of its own.
        along: The column of the time, which is left out. By default one that looks like it.
        columns: The variables. By default all that hold numbers.
        ignore: Columns to leave out of those.
        seed: The source of every random choice.

    The other arguments are those of `Dynamics`.
    """
    parameters = {name: value for name, value in locals().items() if name != "data"}
    parameters["runs"] = search.runs_column(data, runs)
    rows = search.table(data, parameters["runs"], [columns])
    model, known, (notes, warnings) = search.run(find_invariant, rows, parameters)
    search.warn(notes + warnings)
    known |= {"warnings": warnings, "_model": model.to_json()}
    return Invariant(**{each.name: known[each.name] for each in fields(Invariant)})
