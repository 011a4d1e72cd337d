"""What a search for equations and one for an invariant share: their table and their run."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from evolute import _checkpoint, _data, _interrupts, _options
from evolute._calibration import columns
from evolute._native.calibrate import Table
from evolute._progress import Progress

Names: TypeAlias = str | Sequence[str] | None
Found = TypeVar("Found")

_RUN = "run"


def table(data: Any, runs: str | None, named: Sequence[Names]) -> Table:
    """The columns of a dict or a frame. A list of those is a run each, in the column `runs`.

    Text that is no number or date is kept as labels, so that the engine says that it is left out.
    It is an error in a column that is `named`.
    """
    if is_several(data):
        each = [_columns(own) for own in data]
        if any(own.keys() != each[0].keys() for own in each):
            raise ValueError("every run in the list must have the same columns")
        given = {name: np.concatenate([_data.array(own[name]) for own in each]) for name in each[0]}
        lengths = [len(next(iter(own.values()))) for own in each]
        given.setdefault(runs or _RUN, np.repeat(np.arange(len(each)), lengths))
    else:
        given = _columns(data)
    needed = {
        name for names in named for name in ([names] if isinstance(names, str) else names or [])
    }
    numeric = {column.header for column in columns.read(given, needed, [])}
    labelled = [name for name in given if name not in numeric or name == runs]
    read = columns.read(given, needed, labelled)
    for column in read:
        if column.form == "time":
            warnings.warn(f"took the durations in `{column.header}` as seconds", stacklevel=3)
    return Table(read)


def is_several(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0


def runs_column(data: Any, runs: str | None) -> str | None:
    return runs or (_RUN if is_several(data) else None)


def _columns(data: Any) -> dict[str, Any]:
    given = columns.by_header(data)
    if not given:
        kind = type(data).__name__
        raise TypeError(f"data must be a dict of arrays or a data frame with columns, not {kind}")
    return given


def run(
    search: Callable[..., tuple[Found, BaseException | None]],
    rows: Table,
    parameters: Mapping[str, Any],
) -> Found:
    """Runs a native `search` with these `parameters`, which are named as an estimator's are."""
    given = dict(parameters)
    checkpoint = _checkpoint.of(*map(given.pop, ["checkpoint", "checkpoint_every", "resume"]))
    seconds = _options.time(given.pop("max_time"))
    n_jobs = _options.jobs(given.pop("n_jobs"))
    with Progress(given.pop("verbose")) as progress, _checkpoint.terminable(checkpoint):
        options = _options.of_named(given)
        found, raised = search(rows, options, (seconds, n_jobs, checkpoint, progress))
    if isinstance(raised, KeyboardInterrupt):
        _interrupts.warn_or_raise(raised, stacklevel=3)
    elif raised is not None:
        raise raised
    return found


def warn(remarks: Sequence[str]) -> None:
    """Warns the caller of a method."""
    for remark in remarks:
        warnings.warn(remark, stacklevel=3)
