"""Calls the user's functions on a generation of points, and checks what they return."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evolute import _data
from evolute._choices import Labels
from evolute._minimize_problem import Array, Constraint


def table(what: str, returned: Any, points: int, columns: int | None) -> Array:
    """`returned` with a row for each point, and `columns` columns if that is given."""
    try:
        values = _data.floats(returned, what)
    except _data.NotNumbersError:
        raise
    except ValueError:
        raise ValueError(f"{what} has a different shape from one point to the next") from None
    width = math.prod(values.shape[1:])
    if values.shape[:1] != (points,) or columns not in (None, width):
        wanted = (points,) if columns in (None, 1) else (points, columns)
        hint = " (for several objectives, pass n_objectives)" if columns == 1 and width > 1 else ""
        raise ValueError(
            f"{what} for {points} points has the shape {values.shape}, not {wanted}{hint}"
        )
    return values.reshape(points, width)


def _call(functions: Sequence[Callable[..., Any]], x: Array) -> list[Any]:
    # Copies guard against a function that changes its argument, or reuses the array it returns.
    results = [function(x.copy()) for function in functions]
    return [result.copy() if isinstance(result, np.ndarray) else result for result in results]


@dataclass
class Calls:
    objectives: Sequence[Callable[..., Any]]
    # What each of those returns for a point.
    columns: int
    constraints: Sequence[Constraint]
    vectorized: bool
    executor: Executor | None
    skip: bool
    deadline: float
    labels: Labels
    # What ended the last generation early.
    raised: BaseException | None = None
    skipped: int = 0
    first_skipped: str = ""
    functions: list[Callable[..., Any]] = field(init=False)

    def __post_init__(self) -> None:
        self.functions = [*self.objectives, *(each.function for each in self.constraints)]

    def evaluate(self, points: Array) -> tuple[Array, Array, Array]:
        """The objectives, inequalities and equalities at as many points as could be evaluated."""
        if not self.functions:
            return (np.empty((len(points), 0)),) * 3
        rows: list[list[Any] | None] = []
        try:
            decoded = self.labels.decode(points)
            self._run([decoded] if self.vectorized else decoded, rows)
        except BaseException as error:
            self.raised = error
        return self._told(rows, len(points))

    def one_by_one(self, points: Array) -> Iterator[tuple[Array, tuple[Array, Array, Array]]]:
        """Each point and what it gave, as soon as that is known."""
        if self.executor is None:
            yield points[:1], self.evaluate(points[:1])
            return
        submit = self.executor.submit
        futures = {
            submit(_call, self.functions, x): at for at, x in enumerate(self.labels.decode(points))
        }
        try:
            while futures:
                try:
                    done, _ = wait(futures, return_when="FIRST_COMPLETED")
                except KeyboardInterrupt as error:
                    if isinstance(self.raised, KeyboardInterrupt):
                        raise
                    self.raised, done = error, set()
                for future in done:
                    yield points[futures.pop(future) :][:1], self._told(self._outcome(future), 1)
                # Calls that have begun are waited for, so that their values are kept.
                if self.raised or time.monotonic() >= self.deadline:
                    futures = {each: at for each, at in futures.items() if not each.cancel()}
        finally:
            for future in futures:
                future.cancel()

    def _outcome(self, future: Future[list[Any]]) -> list[list[Any] | None]:
        """A row for a call that has ended, or none if it ends the search."""
        rows: list[list[Any] | None] = []
        try:
            rows.append(future.result())
        except Exception as error:
            if self.skip:
                self._skip(error, rows)
            else:
                self.raised = self.raised or error
        return rows

    def _told(self, rows: list[list[Any] | None], points: int) -> tuple[Array, Array, Array]:
        if self.vectorized:
            good = np.full(points if rows else 0, rows != [None])
            returned = rows[0] if rows and rows[0] else []
        else:
            good = np.array([row is not None for row in rows], dtype=bool)
            returned = list(zip(*filter(None, rows), strict=True))
        count = int(np.count_nonzero(good))
        self.skipped += len(good) - count
        return self._tables(returned, good, count)

    def evaluate_or_raise(self, points: Array) -> tuple[Array, Array, Array]:
        """The same outside the search, where there is no best so far to keep."""
        tables = self.evaluate(points)
        if self.raised is not None:
            raise self.raised
        return tables

    def _run(self, arguments: Sequence[Array] | Array, rows: list[list[Any] | None]) -> None:
        if self.executor is None:
            for x in arguments:
                try:
                    rows.append(_call(self.functions, x))
                except Exception as error:
                    self._skip(error, rows)
                if time.monotonic() >= self.deadline:
                    break
            return
        futures = [self.executor.submit(_call, self.functions, x) for x in arguments]
        try:
            left = self.deadline - time.monotonic()
            wait(
                futures,
                None if left > 1e6 else left,
                "ALL_COMPLETED" if self.skip else "FIRST_EXCEPTION",
            )
            for future in futures[:0:-1]:
                future.cancel()
            for future in futures:
                if future.cancelled():
                    break
                try:
                    rows.append(future.result())
                except Exception as error:
                    self._skip(error, rows)
        finally:
            for future in futures:
                future.cancel()

    def _skip(self, error: Exception, rows: list[list[Any] | None]) -> None:
        if not self.skip:
            raise error
        self.first_skipped = self.first_skipped or repr(error)
        rows.append(None)

    def _tables(self, returned: Sequence[Any], good: Any, count: int) -> tuple[Array, Array, Array]:
        none = np.empty((len(good), 0))
        if count == 0:
            # Against a formula, a point whose constraint failed counts as infeasible.
            failed = np.full((len(good), len(self.objectives) * self.columns or 1), np.nan)
            return (failed, none, none) if self.objectives else (none, failed, none)

        def spread(what: str, values: Any, columns: int | None) -> Array:
            # Among values None is a missing one, but on its own it is a forgotten `return`.
            if not self.vectorized and any(value is None for value in values):
                raise TypeError(f"{what} must hold real numbers, not None")
            known = table(what, values, count, columns)
            if count == len(good):
                return known
            every = np.full((len(good), known.shape[1]), np.nan)
            every[good] = known
            return every

        split = len(self.objectives)
        objectives = [
            spread("the objective's value", each, self.columns) for each in returned[:split]
        ]
        if len(returned) == split == 1:
            return objectives[0], none, none
        inequalities, equalities = [none], [none]
        for (_, low, high), each in zip(self.constraints, returned[split:], strict=True):
            values = spread("a constraint's value", each, None)
            low, high = (np.broadcast_to(bound, values.shape[1]) for bound in (low, high))
            equal = low == high
            above, below = np.isfinite(low) & ~equal, np.isfinite(high) & ~equal
            inequalities += [low[above] - values[:, above], values[:, below] - high[below]]
            equalities.append(values[:, equal] - low[equal])
        return np.hstack([none, *objectives]), np.hstack(inequalities), np.hstack(equalities)
