from collections.abc import Sequence
from typing import Any, TypedDict

from numpy.typing import NDArray

class Options(TypedDict):
    target: str | None
    weights: str | None
    bounds: list[tuple[str, float, float]]
    max_time: float | None
    generations: int | None
    seed: int
    n_jobs: int | None

def run(
    formula: str, columns: Sequence[tuple[str, NDArray[Any], str | None]], options: Options
) -> tuple[dict[str, Any], list[str], BaseException | None]: ...
