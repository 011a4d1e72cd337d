"""The search benchmark's tables. Methods are compared only on the cases that all of them ran."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import mean, median

from methods import PEERS
from results import Case, Run, Settings
from suites import TABLE_SUITES

Columns = dict[Settings, list[Run]]

FAR_BELOW_LINEAR = 0.15
SOLVED_TITLES = {"measured": "Law on the front", "lab": "Right forms", "null": "Constants"}


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first row is its head, aligned so that it reads well in a terminal too."""
    first, *widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in rows]
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def report(cases: list[Case], runs: dict[Settings, dict[Case, Run]], verbose: bool) -> str:
    """Summarises `cases`, which are of one suite. A method that ran none of them is left out."""
    suite = cases[0].suite
    runs = {settings: done for settings, done in runs.items() if done.keys() & cases}
    shared = [case for case in cases if all(case in done for done in runs.values())]
    if not runs or not shared:
        return f"## {suite}: no shared runs\n"
    columns = {settings: [done[case] for case in shared] for settings, done in runs.items()}

    problems = len({case.problem for case in shared})
    parts = [
        f"## {suite}: {len(shared)} shared runs of {len(cases)}, on {problems} problems\n",
        markdown(_overview(suite, columns)),
    ]
    if suite == "measured":
        parts += map(_front, _every(columns))
    elif verbose and suite in TABLE_SUITES:
        parts.append(markdown(_by_table(columns)))
    elif verbose:
        parts += _failures(columns)
    parts += [f"{_title(run)}: {run.error}\n" for run in _every(columns) if run.error]
    return "\n".join(parts)


def _overview(suite: str, columns: Columns) -> list[list[str]]:
    rows = [
        ["", *(settings.name for settings in columns)],
        ["Time limit x threads", *(f"{each.time:g} s x {each.threads}" for each in columns)],
    ]

    def add(title: str, cell: Callable[[list[Run]], str]) -> None:
        rows.append([title, *map(cell, columns.values())])

    def add_margin(title: str, method: str, counts: Callable[[float], bool]) -> None:
        rival = next((runs for each, runs in columns.items() if each.method == method), None)
        if rival is None:
            return

        def cell(runs: list[Run]) -> str:
            margins = (_r2(ours) - _r2(theirs) for ours, theirs in zip(runs, rival, strict=True))
            return "" if runs is rival else _share(map(counts, margins))

        add(title, cell)

    if suite in TABLE_SUITES:
        add("Mean held-out R2", lambda runs: f"{mean(map(_r2, runs)):.4g}")
        add("The same, floored at 0", lambda runs: f"{mean(max(0, _r2(r)) for r in runs):.4g}")
        add_margin("Runs that beat Operon", "operon", lambda margin: margin > 0)
        add_margin(
            f"Runs {FAR_BELOW_LINEAR} or more below linear",
            "linear",
            lambda margin: margin <= -FAR_BELOW_LINEAR,
        )
    else:
        title = SOLVED_TITLES.get(suite, "Laws recovered")
        add(title, lambda runs: _share(bool(run.solved) for run in runs))
    if suite == "lab":
        add("Coverage of 95% intervals", _coverage)
        add(
            "The same, where the form is right", lambda runs: _coverage(r for r in runs if r.solved)
        )
    add("Median size", _median_size)
    add("Mean seconds", lambda runs: f"{mean(run.seconds for run in runs):.2f}")
    return rows


def _by_table(columns: Columns) -> list[list[str]]:
    rows = [["Mean R2 (median size)", *(settings.name for settings in columns)]]
    for name in dict.fromkeys(run.case.problem for run in _every(columns)):
        groups = [[run for run in runs if run.case.problem == name] for runs in columns.values()]
        cells = [f"{mean(map(_r2, runs)):.4f} ({_median_size(runs)})" for runs in groups]
        rows.append([name, *(cell.removesuffix(" ()") for cell in cells)])
    return rows


def _failures(columns: Columns) -> Iterator[str]:
    """The peers' long misses are listed only when there is nothing else to look at."""
    alone = len(columns) == 1
    for run in _every(columns):
        if not run.solved and not run.error and (alone or run.settings.method not in PEERS):
            near = f": within tolerance at {run.score:.0%} of points" if run.score else ""
            yield f"{_title(run)}{near}\n    true   {run.law}\n    found  {run.formula}\n"


def _front(run: Run) -> str:
    lines = [f"{_title(run)}: {run.law} is {'' if run.solved else 'NOT '}on the front"]
    for member in run.front:
        mark = "*" if run.solved and member["text"] == run.formula else " "
        lines.append(f"  {mark} {member['size']:3}  {member['text']}")
    return "\n".join(lines) + "\n"


def _every(columns: Columns) -> Iterator[Run]:
    return (run for runs in columns.values() for run in runs)


def _title(run: Run) -> str:
    return f"{run.settings.name}, {run.case.problem}, seed {run.case.seed}"


def _r2(run: Run) -> float:
    return float("-inf") if run.score is None else run.score


def _share(outcomes: Iterable[bool]) -> str:
    counted = list(outcomes)
    return f"{mean(counted):.1%} ({sum(counted)}/{len(counted)})"


def _coverage(runs: Iterable[Run]) -> str:
    shares = [run.coverage for run in runs if run.coverage is not None]
    return f"{mean(shares):.1%}" if shares else ""


def _median_size(runs: list[Run]) -> str:
    sizes = [run.size for run in runs if run.size]
    return f"{median(sizes):g}" if sizes else ""
