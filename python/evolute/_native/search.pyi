from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

_Column: TypeAlias = tuple[str, NDArray[np.float64]]

@type_check_only
class Options(TypedDict):
    model: str
    operators: str | None
    max_size: int
    seconds: float | None
    generations: int | None
    seed: int
    device: str
    balanced: bool
    n_jobs: int | None

@final
class Table:
    def __new__(
        cls,
        inputs: Sequence[_Column],
        target: _Column,
        weights: _Column | None,
        labels: Sequence[str] | None,
    ) -> Table: ...

@final
class Formula:
    @property
    def size(self) -> int: ...
    @property
    def loss(self) -> float: ...
    @property
    def accuracy(self) -> float | None: ...
    def parts(self, digits: int | None = None) -> list[str]: ...
    def steps(self, digits: int | None = None) -> list[str]: ...
    def latex(self, digits: int | None) -> str: ...
    def mathml(self, digits: int | None) -> str: ...
    def export(self, format: str) -> bytes: ...
    def evaluate(
        self,
        span: NDArray[np.float32 | np.float64],
        strides: tuple[int, int],
        values: NDArray[np.float64],
        device: str,
        n_jobs: int | None,
    ) -> int: ...

@final
class Model:
    @staticmethod
    def from_json(text: str) -> Model: ...
    @staticmethod
    def load(path: str | PathLike[str]) -> Model: ...
    def to_json(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def inputs(self) -> list[tuple[str, str]]: ...
    def r2(self, loss: float) -> float: ...
    def front(self) -> list[Formula]: ...
    def formula(self, size: int | None = None) -> Formula: ...
    def report(self, table: Table, code: str, n_jobs: int | None) -> str: ...

def run(
    tables: Sequence[Table],
    starts: Sequence[Model],
    options: Options,
    running: dict[str, Any],
    show: Callable[[float, float, int], None],
) -> tuple[list[tuple[Model, str, list[str]]], BaseException | None]: ...
