"""The one way in for the user's data, whichever estimator or function takes it.

Whatever holds the values, they leave here in a plain NumPy array that is aligned and in the
machine's byte order. A masked or null value is NaN. A date is days since 1970-01-01 in UTC, and a
duration or a time of day is seconds, as on the command line.

It imports only NumPy, so that `kernel` and `minimize` do not wait for scikit-learn.
"""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Bounds: TypeAlias = Mapping[str, tuple[float | None, float | None] | float]
Form: TypeAlias = Literal["date", "time"] | None

REAL_KINDS = "biuf"
_NUMBER_TYPES = {bool, int, float, np.bool_, np.int32, np.int64, np.float32, np.float64}
_SECONDS_IN_A_DAY = 86_400
_SECOND = np.timedelta64(1, "s")


class NotNumbersError(TypeError, ValueError):
    """Values that are no real numbers. NumPy raises either of its bases for them."""


class Numbers(NamedTuple):
    """Real numbers in any of NumPy's types, and whether they were made from dates or times."""

    values: NDArray[Any]
    form: Form = None


def column_names(given: Any) -> list[Any] | None:
    """The names in a data frame, an Arrow table or a structured array, or else None."""
    if isinstance(given, np.ndarray):
        return list(given.dtype.names) if given.dtype.names else None
    if hasattr(type(given), "column_names"):
        names = list(given.column_names)
    elif hasattr(given, "columns") and getattr(given, "ndim", 2) == 2:
        names = list(given.columns)
    else:
        return None
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"two columns are named {repeated[0]!r}")
    return names


def is_frame(given: Any) -> bool:
    """Whether it is a data frame or an Arrow table, which may have text and gaps."""
    return not isinstance(given, np.ndarray) and column_names(given) is not None


def categorical_places(frame: Any) -> set[int]:
    """The columns of a pandas or a Polars frame whose type says that they hold categories."""
    kinds = (type(dtype).__name__ for dtype in getattr(frame, "dtypes", ()))
    return {at for at, kind in enumerate(kinds) if kind.startswith(("Categorical", "Enum"))}


def is_one_block(given: Any) -> bool:
    """Whether it is a pandas frame of one type of float, which can be lent as a matrix."""
    return hasattr(given, "iloc") and set(given.dtypes) in ({np.dtype("f8")}, {np.dtype("f4")})


def array(given: Any) -> NDArray[Any]:
    """The values, whatever they are. A missing one is NaN, NaT or None, as their type allows."""
    if (names := column_names(given)) and not is_one_block(given):
        # A frame's own conversion would give its dates the type of its other columns.
        return _stacked([array(given[name]) for name in names], axis=1)
    if isinstance(given, list | tuple):
        values = _from_sequence(given)
    elif isinstance(given, np.ndarray):
        values = _unmasked(given)
    elif getattr(getattr(given, "dtype", None), "tz", None) is not None:
        # Asked for a plain type, pandas gives the moments in UTC, and not an object for each.
        values = np.asarray(given, dtype=given.dtype.base)
    else:
        values = np.asarray(given)
    if values.flags.aligned and values.dtype.isnative:
        return values
    return values.astype(values.dtype.newbyteorder("="))


def numbers(given: Any, what: str) -> Numbers:
    """The values as real numbers. Messages call them `what`. Text is an error."""
    if given is None:
        raise NotNumbersError(f"{what} must hold real numbers, not None")
    values = array(given)
    if values.dtype.kind in REAL_KINDS:
        return Numbers(values)
    if values.dtype.kind == "M":
        return Numbers(_days(values), "date")
    if values.dtype.kind == "m":
        return Numbers(_seconds(values, what), "time")
    if values.dtype.kind == "O":
        return _from_objects(values, what)
    raise NotNumbersError(f"{what} must hold real numbers, not {values.dtype}")


def column(cells: NDArray[Any], what: str) -> Numbers:
    """The `numbers` in one column of a table. As in scikit-learn, text may spell them."""
    if not holds_text(cells):
        return numbers(cells, what)
    try:
        spelled = [float(cell) if isinstance(cell, str | bytes) else cell for cell in cells]
    except ValueError as error:
        raise NotNumbersError(f"{what} holds text ({error})") from None
    return numbers(spelled, what)


def floats(given: Any, what: str) -> Floats:
    """The values of `numbers` in float64. They may share their memory with `given`."""
    return numbers(given, what).values.astype(np.float64, copy=False)


def interval(ends: Any, what: str) -> tuple[float, float]:
    """A pair of bounds, of which None leaves an end open."""
    low, high = ends
    return (
        -np.inf if low is None else float(floats(low, what)),
        np.inf if high is None else float(floats(high, what)),
    )


def ranges(bounds: Bounds | None) -> dict[str, tuple[float, float]]:
    """The ends for each name, of which one number is both."""
    if not isinstance(bounds, Mapping | None):
        raise TypeError(f"bounds must be a dict such as {{'k': (0, None)}}, not {bounds!r}")
    ends = {}
    for name, given in (bounds or {}).items():
        pair: Any = (given, given) if isinstance(given, Real) else given
        if np.shape(pair) != (2,):
            raise ValueError(f"the bounds of `{name}` must be a pair (low, high), not {given!r}")
        ends[name] = interval(pair, f"the bounds of `{name}`")
    return ends


def range_texts(bounds: Bounds | None) -> list[str]:
    """The same as the command takes them."""
    return [f"{name}={low!r}:{high!r}" for name, (low, high) in ranges(bounds).items()]


def is_missing(cell: Any) -> bool:
    """Whether an object is None, NaN, NaT, a masked value or pandas' NA."""
    if cell is None or cell is np.ma.masked or type(cell).__name__ == "NAType":
        return True
    return (cell != cell) is True or (cell != cell) is np.True_


def rows_with_gaps(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each row of an `array` has a missing value."""
    gaps = np.vectorize(is_missing, [bool])(values) if values.dtype == object else values != values
    has_gap: NDArray[np.bool_] = gaps.reshape(len(values), -1).any(axis=1)
    return has_gap


def holds_text(values: NDArray[Any]) -> bool:
    """Whether any value of an `array` is a string."""
    if values.dtype.kind == "O":
        return any(isinstance(cell, str | bytes) for cell in values.flat)
    return values.dtype.kind in "UST"


def strided(values: NDArray[Any]) -> tuple[NDArray[Any], tuple[int, ...]]:
    """The memory from the first element of an `array` to its last, and the strides in elements.

    Only one that is reversed or broadcast is copied.
    """
    item = values.itemsize
    if values.size == 0:
        return values.reshape(-1), (1,) * values.ndim
    if any(step <= 0 or step % item for step in values.strides):
        values = values.copy()
    strides = tuple(step // item for step in values.strides)
    length = 1 + sum((count - 1) * step for count, step in zip(values.shape, strides, strict=True))
    return np.lib.stride_tricks.as_strided(values, (length,), (item,), writeable=False), strides


def _unmasked(given: NDArray[Any]) -> NDArray[Any]:
    values = np.asarray(given)
    if type(given) is np.ndarray or not (mask := np.ma.getmask(given)).any():
        return values
    if values.dtype.kind in "biu":
        values = values.astype(np.float64)
    else:
        values = values.astype(values.dtype if values.dtype.kind in "fcMm" else object)
    # NumPy stores None as NaN among floats, and as NaT among dates.
    values[mask] = None
    return values


def _from_sequence(given: Sequence[Any]) -> NDArray[Any]:
    """NumPy alone would drop masks, and make a number into the text or the time beside it."""
    kinds = set(map(type, given))
    if kinds <= {list, tuple}:
        kinds = set(map(type, chain.from_iterable(given)))
    if kinds <= _NUMBER_TYPES or kinds in ({str}, {np.str_}):
        return np.asarray(given)
    return _stacked([array(item) for item in given], axis=0)


def _stacked(parts: list[NDArray[Any]], axis: int) -> NDArray[Any]:
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) > 1 and not kinds <= set(REAL_KINDS + "c"):
        # `astype` would turn nanoseconds into plain integers.
        parts = [np.fromiter(part.flat, object, part.size).reshape(part.shape) for part in parts]
    return np.stack(parts, axis=axis)


def _days(dates: NDArray[Any]) -> Floats:
    """Whole seconds are taken apart from the rest, so that every unit gives the same bits."""
    whole = dates.astype("M8[s]")
    seconds = (whole - np.datetime64(0, "s")) / _SECOND + (dates - whole) / _SECOND
    return np.asarray(seconds / _SECONDS_IN_A_DAY)


def _seconds(durations: NDArray[Any], what: str) -> Floats:
    if np.isnat(durations).all():
        return np.full(durations.shape, np.nan)
    if np.datetime_data(durations.dtype)[0] in ("Y", "M", "generic"):
        raise NotNumbersError(f"{what} holds {durations.dtype}, which has no length in seconds")
    whole = durations.astype("m8[s]")
    return np.asarray(whole / _SECOND + (durations - whole) / _SECOND)


def _from_objects(cells: NDArray[Any], what: str) -> Numbers:
    if set(map(type, cells.flat)) <= _NUMBER_TYPES:
        return Numbers(cells.astype(np.float64))
    values, forms = np.full(cells.size, np.nan), set[Form]()
    for index, cell in enumerate(cells.flat):
        if not is_missing(cell):
            values[index], form = _number(cell, what)
            forms.add(form)
    if len(forms) > 1:
        mixed = " and ".join(sorted(f"{form or 'number'}s" for form in forms))
        raise NotNumbersError(f"{what} holds both {mixed}: give its values one type")
    return Numbers(values.reshape(cells.shape), forms.pop() if forms else None)


def _number(cell: Any, what: str) -> tuple[float, Form]:
    match cell:
        case np.datetime64() | np.timedelta64() | np.ndarray(ndim=0):
            values, form = numbers(np.asanyarray(cell), what)
            return float(values), form
        case _ if hasattr(cell, "asm8"):
            # One of pandas' own, which may have nanoseconds. A moment is in UTC.
            return _number(cell.asm8, what)
        case datetime.datetime():
            naive = cell.replace(tzinfo=None) - (cell.utcoffset() or datetime.timedelta())
            return _number(np.datetime64(naive), what)
        case datetime.date():
            return _number(np.datetime64(cell), what)
        case datetime.timedelta():
            return _number(np.timedelta64(cell), what)
        case datetime.time():
            since = datetime.datetime.combine(datetime.date.min, cell, None) - datetime.datetime.min
            return _number(since - (cell.utcoffset() or datetime.timedelta()), what)
        case str() | bytes() | complex() | np.complexfloating():
            raise NotNumbersError(f"{what} must hold real numbers, not {cell!r}")
    try:
        return float(cell), None
    except (TypeError, ValueError) as error:
        raise NotNumbersError(f"{what} must hold real numbers, not {cell!r}: {error}") from None
