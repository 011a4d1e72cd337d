"""Ends a call of a function that takes far longer than its others, from a thread of its own.

A search tries wild values, at which a solver of differential equations may grind on for minutes.
"""

import ctypes
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")

# A call may take this share of the search's time, or so many times as long as a usual one.
_SHARE = 1 / 40
_FACTOR = 30
_TICK = 0.02


class TooSlow(BaseException):
    """It is raised within a call. As with Ctrl-C, `except Exception` lets it through."""


def _raise_in(thread: int, kind: type[BaseException] | None) -> None:
    """None takes back an exception that has not been raised yet."""
    given = None if kind is None else ctypes.py_object(kind)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), given)


class Watchdog:
    """It times one call at a time."""

    def __init__(self) -> None:
        self.ended = 0
        self._lock = threading.Lock()
        self._running: tuple[int, float] | None = None
        self._usual: deque[float] = deque(maxlen=101)

    def run(self, call: Callable[[], Result], is_usual: Callable[[Result], bool]) -> Result:
        """The result of `call`, whose time is remembered if that result `is_usual`."""
        start = time.monotonic()
        try:
            self._running = (threading.get_ident(), start)
            result = call()
        finally:
            with self._lock:
                was_ended, self._running = self._running is None, None
                if was_ended:
                    _raise_in(threading.get_ident(), None)
        if is_usual(result):
            with self._lock:
                self._usual.append(time.monotonic() - start)
        return result

    def _check(self, least: float) -> None:
        with self._lock:
            if self._running is None:
                return
            thread, start = self._running
            # Until a call has returned, the function may just be a slow one.
            usual = (
                _FACTOR * statistics.median(self._usual) if self._usual else least * 2**self.ended
            )
            if time.monotonic() - start > max(least, usual):
                self._running = None
                self.ended += 1
                _raise_in(thread, TooSlow)

    @contextmanager
    def watching(self, seconds: float) -> Iterator[None]:
        """Watches the calls of a search that has so many `seconds`."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_TICK):
                self._check(max(_SHARE * seconds, 10 * _TICK))

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
