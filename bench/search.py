"""The search benchmark: how often a method finds the law, and how well it predicts new rows."""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import binary
import methods
import pysr_client
import results
import suites
import summary
from problem import Problem
from results import Case, Run, Settings

Cases = dict[Case, Callable[[int], Problem]]


def names(allowed: list[str] | None = None) -> Callable[[str], list[str]]:
    def split(text: str) -> list[str]:
        chosen = [name for name in text.split(",") if name]
        if allowed and not set(chosen) <= set(allowed):
            raise argparse.ArgumentTypeError(f"choose from {','.join(allowed)}")
        return chosen

    return split


def seeds(text: str) -> list[int]:
    return [int(seed) for seed in text.split(",")]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Lists are separated by commas.")
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder that the README describes")
    every_suite = suites.SUITES + suites.EXTRA_SUITES
    add("--suites", type=names(every_suite), default=suites.SUITES, help=",".join(every_suite))
    add("--only", type=names(), help="these problems alone")
    add("--part", choices=suites.PARTS, default="all", help="quick is a half of tuning")
    add("--seeds", type=seeds, default=[0, 1, 2])
    every_method = ",".join(methods.METHODS)
    add(
        "--methods", type=names(methods.METHODS), default=methods.DEFAULT_METHODS, help=every_method
    )
    add("--against", type=names(), default=[], help="stored columns to show too, by heading")
    add("--time", type=float, default=5.0, help="seconds a run")
    add("--threads", type=int, default=2)
    add("--jobs", type=int, default=1, help="runs side by side")
    add("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    add("--label", default="", help="tells this variant of Evolute from others")
    add("--without", type=names(), default=[], help="techniques of Evolute to turn off")
    add("--options", default="", help="more for evolute fit, as --options='--model linear-gp'")
    add("--results", type=Path, default=Path(__file__).parent / "results" / "search.jsonl")
    add("--redo", action="store_true", help="run again what is already in the results")
    add("--summary", action="store_true", help="run nothing; report what is stored")
    add("--verbose", "-v", action="store_true", help="list missed laws, and R2 by table")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    if "evolute" in options.methods and not options.summary:
        binary.require(options.evolute)
    if "pysr" in options.methods and not options.summary:
        pysr_client.require()
    if "operon" in options.methods and not options.time.is_integer():
        parser.error("Operon takes --time in whole seconds")
    return options


def chosen_cases(options: argparse.Namespace) -> Cases:
    cases = {
        Case(suite, name, seed): make
        for suite in options.suites
        for seed in options.seeds
        for name, make in suites.problems(suite, options.data, options.part).items()
        if not options.only or name in options.only
    }
    if unknown := set(options.only or []) - {case.problem for case in cases}:
        sys.exit(f"not among the chosen problems: {', '.join(sorted(unknown))}")
    return cases


def chosen_settings(options: argparse.Namespace) -> list[Settings]:
    variant = (options.label, ",".join(sorted(options.without)), options.options)
    return [
        Settings(method, options.time, options.threads, *(variant if method == "evolute" else ()))
        for method in options.methods
    ]


def run_missing(cases: Cases, compared: list[Settings], options: argparse.Namespace) -> None:
    stored = {} if options.redo else results.load(options.results)
    pool = ProcessPoolExecutor(options.jobs)
    try:
        pending = [
            pool.submit(methods.run, case, make, settings, options.evolute)
            for case, make in cases.items()
            for settings in compared
            if case not in stored.get(settings, {})
            and (case.suite in suites.TABLE_SUITES or settings.method not in methods.TABLES_ONLY)
        ]
        for count, future in enumerate(as_completed(pending), 1):
            run = future.result()
            results.append(options.results, run)
            outcome = run.error or {True: "found", False: "missed", None: run.score}[run.solved]
            print(f"{count}/{len(pending)}", run.settings.name, *run.case, outcome, file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)


def stored_settings(name: str, stored: dict[Settings, dict[Case, Run]], like: Settings) -> Settings:
    """The stored settings with this heading: at the same budget if any, else the most used."""
    matches = [settings for settings in stored if settings.name == name]
    if not matches:
        sys.exit(f"no stored runs of {name}; there are {sorted({each.name for each in stored})}")
    budget = (like.time, like.threads)
    return max(matches, key=lambda each: ((each.time, each.threads) == budget, len(stored[each])))


def main() -> None:
    options = parse_options()
    cases = chosen_cases(options)
    compared = chosen_settings(options)
    if not options.summary:
        run_missing(cases, compared, options)

    stored = results.load(options.results)
    like = Settings("", options.time, options.threads)
    compared += [stored_settings(name, stored, like) for name in options.against]
    runs = {settings: stored.get(settings, {}) for settings in compared}
    for suite in dict.fromkeys(case.suite for case in cases):
        print(summary.report([c for c in cases if c.suite == suite], runs, options.verbose))


if __name__ == "__main__":
    main()
