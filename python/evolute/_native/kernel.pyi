from collections.abc import Sequence
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

_Given: TypeAlias = float | tuple[NDArray[Any], int] | DeviceArray

@final
class Kernel:
    def __new__(cls, text: str, device: str) -> Kernel: ...
    def arguments(self) -> list[str]: ...
    def run(
        self,
        given: Sequence[tuple[str, _Given]],
        float32: bool,
        rows: int | None,
        n_jobs: int | None,
    ) -> tuple[list[float | NDArray[Any] | DeviceArray], list[str]]: ...

@final
class DeviceArray:
    def __new__(cls, values: NDArray[Any], device: str) -> DeviceArray: ...
    def device(self) -> str: ...
    def is_float32(self) -> bool: ...
    def copy_to(self, values: NDArray[Any]) -> None: ...
