"""The parameters of a checkpoint, and the signals that end a run that has one."""

import math
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from types import FrameType
from typing import TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Checkpoint: TypeAlias = tuple[str, float | None, bool]


def of(checkpoint: Path | None, checkpoint_every: float | None, resume: bool) -> Checkpoint | None:
    """Checks the three parameters, and puts them in the engine's terms."""
    if resume not in (True, False):
        raise TypeError(f"resume must be True or False, not {resume!r}: checkpoint names the file")
    if checkpoint is None:
        if resume or checkpoint_every is not None:
            raise ValueError("resume and checkpoint_every need checkpoint, the path of a file")
        return None
    if not isinstance(checkpoint, str | os.PathLike):
        raise TypeError(f"checkpoint must be the path of a file, not {checkpoint!r}")
    if checkpoint_every is None:
        return os.fspath(checkpoint), None, bool(resume)
    every: object = checkpoint_every
    if not isinstance(every, Real) or not 0 < float(every) < math.inf:
        raise ValueError(f"checkpoint_every must be a number of seconds above 0, not {every!r}")
    return os.fspath(checkpoint), float(every), bool(resume)


@contextmanager
def terminable(checkpoint: object) -> Iterator[None]:
    """With a checkpoint, SIGTERM and SIGHUP let the run write it and then raise `SystemExit`.

    A signal that the program handles or ignores is left as it is.
    """
    ours = []
    if checkpoint is not None and threading.current_thread() is threading.main_thread():
        endings = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
        ours = [each for each in endings if signal.getsignal(each) is signal.SIG_DFL]
    for each in ours:
        signal.signal(each, _exit)
    try:
        yield
    finally:
        for each in ours:
            signal.signal(each, signal.SIG_DFL)


def _exit(number: int, _: FrameType | None) -> None:
    raise SystemExit(128 + number)
