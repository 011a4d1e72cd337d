"""Shows a running search: as a bar in a notebook, or as one line on standard error."""

import multiprocessing
import sys
import threading
import time
from typing import Any, Self

_FIRST_AFTER = 0.5
_EVERY = 0.2
_WIDTH = 16


class Progress:
    """Is called with the share of the budget spent, the best R2 and the number of formulas tried.

    With `verbose=None` it shows only where someone is watching, and not from joblib's workers.
    """

    def __init__(self, verbose: int | None) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._in_notebook = hasattr(shell, "kernel")
        watched = self._in_notebook or (sys.stderr is not None and sys.stderr.isatty())
        is_main = threading.current_thread() is threading.main_thread()
        is_main = is_main and multiprocessing.parent_process() is None
        self._shown = watched and is_main if verbose is None else bool(verbose)
        self._next = time.monotonic() + _FIRST_AFTER
        self._display: Any = None
        self._written = 0

    def __call__(self, share: float, r2: float, tried: int) -> None:
        self.show(share, f"R2 {r2:.6f}, {tried:,} formulas tried")

    def show(self, share: float, text: str) -> None:
        if not self._shown or time.monotonic() < self._next:
            return
        self._next = time.monotonic() + _EVERY
        if self._in_notebook:
            self._publish(f'<progress value="{share:.3f}"></progress> {text}', text)
        else:
            self._write(f"[{'#' * round(share * _WIDTH):<{_WIDTH}}] {text} (Ctrl-C to stop)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._publish("", "")
        if self._written:
            self._write("")

    def _publish(self, html: str, text: str) -> None:
        bundle = {"text/html": html, "text/plain": text}
        if self._display is None:
            display = sys.modules["IPython"].display.display
            self._display = display(bundle, raw=True, display_id=True)
        else:
            self._display.update(bundle, raw=True)

    def _write(self, line: str) -> None:
        print(line.ljust(self._written), end="\r", file=sys.stderr, flush=True)
        self._written = len(line)
