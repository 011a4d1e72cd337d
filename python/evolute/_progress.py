"""Shows a running job in a notebook or on standard error, with the live front of a search."""

import multiprocessing
import shutil
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any, Self, TypeAlias

from evolute._native.search import LiveFront

_FIRST_AFTER = 0.5
_EVERY = 0.2
_WIDTH = 16
_MOST_FORMULAS = 10


@dataclass(frozen=True, kw_only=True)
class Leader:
    """A member of a running search's front. It is not yet refitted or rounded.

    Attributes
    ----------
    formula : str
    size : int
    r2 : float
        The share of a constant's loss that it explains, on the rows that the search uses.
    target : str
        The name of what is being searched for.
    label : str or None
        With classes, the formula is the log odds of this one against the rest.
    """

    __module__ = "evolute"

    formula: str
    size: int
    r2: float
    target: str
    label: str | None


Callback: TypeAlias = Callable[[list[Leader]], object]


class Progress:
    """Is called with the share of the budget spent, the best R2 and the number of formulas tried.

    With `verbose=None` it shows only where someone is watching, and not from joblib's workers.
    """

    def __init__(self, verbose: int | None) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._in_notebook = hasattr(shell, "kernel")
        self._is_watched = self._in_notebook or (sys.stderr is not None and sys.stderr.isatty())
        is_main = threading.current_thread() is threading.main_thread()
        is_main = is_main and multiprocessing.parent_process() is None
        self._shown = self._is_watched and is_main if verbose is None else bool(verbose)
        self._next = time.monotonic() + _FIRST_AFTER
        self._display: Any = None
        self._front: LiveFront | None = None
        self._written = 0
        self._has_lines_below = False

    def __call__(self, share: float, r2: float, tried: int) -> None:
        self.show(share, f"R2 {r2:.6f}, {tried:,} formulas tried")

    def watcher(self, callback: Callback | None) -> Callable[[LiveFront], bool] | None:
        """What the engine gives each front to, if anyone wants it. It says whether to stop."""

        def watch(front: LiveFront) -> bool:
            if self._is_watched:
                self._front = front
            leaders = [
                Leader(formula=formula, size=size, r2=r2, target=front.target, label=label)
                for formula, size, r2, label in front.leaders()
            ]
            return callback is not None and bool(leaders) and bool(callback(leaders))

        return watch if callback is not None or (self._shown and self._is_watched) else None

    def show(self, share: float, text: str) -> None:
        if not self._shown or time.monotonic() < self._next:
            return
        self._next = time.monotonic() + _EVERY
        if self._in_notebook:
            bar = f'<progress value="{share:.3f}"></progress> {text}'
            self._publish(bar + ("" if self._front is None else _html(self._front)), text)
            return
        line, below = f"[{'#' * round(share * _WIDTH):<{_WIDTH}}] {text} (Ctrl-C to stop)", []
        if self._front is not None:
            width, height = shutil.get_terminal_size()
            lines = self._front.lines(max(min(_MOST_FORMULAS, height - 4), 1))
            line, *below = (each[: width - 1] for each in [line, *lines])
        self._write(line, below)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._publish("", "")
        if self._written:
            self._write("", [])

    def _publish(self, html: str, text: str) -> None:
        bundle = {"text/html": html, "text/plain": text}
        if self._display is None:
            display = sys.modules["IPython"].display.display
            self._display = display(bundle, raw=True, display_id=True)
        else:
            self._display.update(bundle, raw=True)

    def _write(self, line: str, below: list[str]) -> None:
        """Leaves the cursor at the start of the `line`."""
        text = "\x1b[J" + line if self._has_lines_below else line.ljust(self._written)
        if below:
            text += "".join(f"\n{each}" for each in below) + f"\x1b[{len(below)}A"
        print(text, end="\r", file=sys.stderr, flush=True)
        self._written, self._has_lines_below = len(line), bool(below)


def _html(front: LiveFront) -> str:
    """The front beside a chart of its best formula. The classes keep MathJax out."""
    table = escape("\n".join(front.lines(_MOST_FORMULAS)))
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="display: flex; gap: 1em">'
        f'<div style="flex: 0 1 420px">{front.chart() or ""}</div>'
        f'<pre style="flex: 1; overflow: hidden; white-space: pre">{table}</pre></div>'
    )
