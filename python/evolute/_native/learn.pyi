from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from .search import Input, Table

_Floats: TypeAlias = NDArray[np.float64]
_Rows: TypeAlias = NDArray[np.float32 | np.float64]
_Found: TypeAlias = tuple[_Floats, NDArray[np.uintp], list[str]]

@type_check_only
class Options(TypedDict):
    method: dict[str, Any]
    seconds: float | None
    epochs: int | None
    seed: int
    device: str
    balanced: bool
    checkpoint: tuple[str, float | None, bool] | None
    n_jobs: int | None

@final
class Signals:
    def __new__(cls, examples: NDArray[np.float32]) -> Signals: ...
    def with_target(
        self, name: str, values: NDArray[Any], labels: list[str] | None, weights: _Floats | None
    ) -> Signals: ...

@final
class BlackBox:
    @staticmethod
    def from_json(text: str) -> BlackBox: ...
    @staticmethod
    def load(path: str | PathLike[str]) -> BlackBox: ...
    def to_json(self) -> str: ...
    def training(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def inputs(self) -> list[Input]: ...
    def export(self, format: str) -> bytes: ...
    def report(self, data: Table | Signals, code: str, n_jobs: int | None) -> str: ...
    def predict_signals(
        self, signals: Signals, device: str, n_jobs: int | None
    ) -> tuple[_Floats, list[str]]: ...
    def evaluate(self, rows: _Floats, device: str, n_jobs: int | None) -> _Floats: ...
    def neighbours(
        self, rows: _Floats | None, k: int, device: str, n_jobs: int | None
    ) -> _Found: ...

@final
class Index:
    def __new__(cls, points: _Rows, metric: str, device: str, n_jobs: int | None) -> Index: ...
    def search(self, points: _Rows, queries: _Rows, k: int, n_jobs: int | None) -> _Found: ...

@final
class Policy:
    def __new__(cls, widths: Sequence[int], activation: str) -> Policy: ...
    @property
    def size(self) -> int: ...
    def outputs(self, weights: _Floats, inputs: _Floats, n_jobs: int | None) -> _Floats: ...

def run(
    tables: Sequence[Table | Signals], options: Options, show: Callable[[float, str], None]
) -> tuple[list[tuple[BlackBox, str, list[str]]], BaseException | None]: ...
