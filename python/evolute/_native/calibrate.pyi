from typing import Any, TypedDict

import numpy as np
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
    formula: str, columns: list[tuple[str, NDArray[np.float64]]], options: Options
) -> tuple[dict[str, Any], list[str]]: ...
