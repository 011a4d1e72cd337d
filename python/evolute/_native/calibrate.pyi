from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

def run(
    formula: str,
    columns: Sequence[tuple[str, NDArray[Any], str | None]],
    bounds: Sequence[tuple[str, float, float]],
    options: dict[str, Any],
    max_time: float | None,
    n_jobs: int | None,
) -> tuple[dict[str, Any], BaseException | None]: ...
