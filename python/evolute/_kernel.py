"""Formulas over arrays. This side brings NumPy's shapes and types down to flat arrays of floats."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from evolute import _data
from evolute._native import kernel as native


class DeviceArray:
    """A copy of `values` that stays in a device's memory.

    A kernel that takes one runs on that device and leaves its output arrays there. `"auto"` is the
    first GPU that works, or else the CPU. `numpy.asarray` copies the values back.
    """

    def __init__(self, values: ArrayLike, *, device: str = "auto") -> None:
        array = _numbers("values", values).values
        flat = np.ascontiguousarray(array, _float_type([array])).reshape(-1)
        self._native = native.DeviceArray(flat, device)
        self._shape: tuple[int, ...] = array.shape

    @classmethod
    def _of(cls, held: native.DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
        array = cls.__new__(cls)
        array._native, array._shape = held, shape
        return array

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if self._native.is_float32() else np.float64)

    @property
    def device(self) -> str:
        """The device that holds it."""
        return self._native.device()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray can reach NumPy only as a copy")
        values = np.empty(self.shape, self.dtype)
        self._native.copy_to(values.reshape(-1))
        return np.asarray(values, dtype)

    def __repr__(self) -> str:
        return f"<DeviceArray of shape {self.shape}, {self.dtype}, on {self.device}>"


class Kernel:
    """A formula over arrays, as `kernel` makes it. Call it with a keyword for each argument."""

    def __init__(self, text: str, *, device: str = "auto", n_jobs: int | None = None) -> None:
        self._native = native.Kernel(text, device)
        self._text, self._device, self._n_jobs = text, device, n_jobs

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names that a call must give, in the order in which they first appear."""
        return tuple(self._native.arguments())

    def __call__(self, /, *unnamed: Any, **arguments: ArrayLike | DeviceArray) -> Any:
        """An array for each output, or a float for a reduction. Several outputs make a tuple."""
        if unnamed:
            wanted = ", ".join(f"{name}=..." for name in self.arguments)
            raise TypeError(f"a kernel takes its arguments by name: ({wanted})")
        held = {name: value for name, value in arguments.items() if isinstance(value, DeviceArray)}
        read = {name: _numbers(name, v) for name, v in arguments.items() if name not in held}
        _check_forms(read)
        host = {name: numbers.values for name, numbers in read.items()}
        shape = _common_shape(host, held)
        # As in NumPy, Python's own numbers take the type of the arrays.
        typed = [host[name] for name in host if type(arguments[name]) not in (bool, int, float)]
        dtype = _float_type(held.values() if held else typed)
        by_columns = not held and all(array.flags.f_contiguous for array in host.values())
        order: Literal["C", "F"] = "F" if by_columns else "C"

        given = [(name, _lent(array, shape, order, dtype)) for name, array in host.items()]
        outputs, notes = self._native.run(
            [*given, *((name, array._native) for name, array in held.items())],
            dtype == np.float32,
            None if held else math.prod(shape),
            self._n_jobs,
        )
        for note in notes:
            warnings.warn(note, stacklevel=2)

        def dressed(output: float | NDArray[Any] | native.DeviceArray) -> Any:
            if isinstance(output, native.DeviceArray):
                return DeviceArray._of(output, shape)
            return output.reshape(shape, order=order) if isinstance(output, np.ndarray) else output

        return dressed(outputs[0]) if len(outputs) == 1 else tuple(map(dressed, outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Kernel, device=self._device, n_jobs=self._n_jobs), (self._text,)

    def __repr__(self) -> str:
        return f"evolute.kernel({self._text!r}, device={self._device!r})"


# Pickles name the class by its public path.
Kernel.__module__ = DeviceArray.__module__ = "evolute"


def kernel(text: str, *, device: str = "auto", n_jobs: int | None = None) -> Kernel:
    """A function that computes `text` over whole arrays in one fused pass.

    >>> kernel("sqrt(x**2 + y**2)")(x=[3, 5], y=[4, 12])
    array([ 5., 13.])
    >>> kernel("r = sqrt(x**2 + y**2); r*scale, max(r)")(x=[3, 5], y=[4, 12], scale=2)
    (array([10., 26.]), 13.0)

    The text is any number of assignments, on lines or after `;`, and last the outputs. Every name
    that is not assigned is an argument. `sum`, `min` and `max` of one value reduce it to a float.

    `device` is `auto`, `cpu`, `cuda[:N]` or `opencl[:N]`. `n_jobs` is the number of threads, by
    default one for each core. No result depends on it.
    """
    return Kernel(text, device=device, n_jobs=n_jobs)


def _numbers(name: str, value: Any) -> _data.Numbers:
    try:
        return _data.numbers(float(value) if isinstance(value, int) else value, f"`{name}`")
    except _data.NotNumbersError:
        raise
    except ValueError as error:
        raise ValueError(f"`{name}` is not an array: {error}") from None


def _check_forms(arguments: dict[str, _data.Numbers]) -> None:
    """In NumPy a date and a duration can be added, and here their units would differ."""
    names = {numbers.form: name for name, numbers in arguments.items()}
    if "date" in names and "time" in names:
        raise TypeError(
            f"`{names['date']}` holds dates, which count in days, and `{names['time']}` holds "
            'durations, which count in seconds: divide those by numpy.timedelta64(1, "D")'
        )


def _float_type(arrays: Iterable[NDArray[Any] | DeviceArray]) -> np.dtype[Any]:
    """float32 where NumPy's result would be that or float16, and otherwise float64."""
    dtypes = {array.dtype for array in arrays}
    narrow = bool(dtypes) and np.result_type(*dtypes) in (np.float32, np.float16)
    return np.dtype(np.float32 if narrow else np.float64)


def _common_shape(host: dict[str, NDArray[Any]], held: dict[str, DeviceArray]) -> tuple[int, ...]:
    """The shape to which the arrays on the host broadcast, and which those on a device have."""
    shapes = {name: array.shape for name, array in host.items() if array.ndim}
    shapes |= {name: array.shape for name, array in held.items()}
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        pass
    else:
        if all(array.shape == shape for array in held.values()):
            return shape
    listed = ", ".join(f"`{name}` has {shape}" for name, shape in shapes.items())
    raise ValueError(f"the arrays must have one length or shape, but {listed}")


def _lent(
    array: NDArray[Any], shape: tuple[int, ...], order: Literal["C", "F"], dtype: np.dtype[Any]
) -> float | tuple[NDArray[Any], int]:
    """A scalar, or the memory from an array's first value to its last, and the stride in it."""
    if array.ndim == 0:
        return float(array)
    if array.dtype not in (np.float32, np.float64):
        array = array.astype(dtype)
    flat = (array if array.shape == shape else np.broadcast_to(array, shape)).reshape(
        -1, order=order
    )
    memory, (stride,) = _data.strided(flat)
    return memory, stride
