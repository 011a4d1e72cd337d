"""Finished runs, one JSON object a line. Of two runs with the same key the later counts."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class Case(NamedTuple):
    suite: str
    problem: str
    seed: int


@dataclass(frozen=True)
class Settings:
    method: str
    time: float
    threads: int
    label: str = ""
    without: str = ""
    options: str = ""

    @property
    def name(self) -> str:
        label = f":{self.label}" if self.label else ""
        label += f" {self.options}" if self.options else ""
        return self.method + label + (f"~{self.without.replace(',', '~')}" if self.without else "")


@dataclass(frozen=True)
class Run:
    case: Case
    settings: Settings
    seconds: float
    score: float | None = None
    solved: bool | None = None
    formula: str | None = None
    size: int | None = None
    law: str | None = None
    front: list[dict[str, Any]] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)
    error: str | None = None
    coverage: float | None = None


def append(path: Path, run: Run) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    line = json.dumps(asdict(run) | {"case": run.case._asdict()}) + "\n"
    # One unbuffered write, so that benchmarks running side by side do not mix their lines.
    with path.open("ab", buffering=0) as file:
        file.write(line.encode())


def load(path: Path) -> dict[Settings, dict[Case, Run]]:
    runs: dict[Settings, dict[Case, Run]] = {}
    for line in path.read_text().splitlines() if path.exists() else []:
        fields = json.loads(line)
        run = Run(Case(**fields.pop("case")), Settings(**fields.pop("settings")), **fields)
        runs.setdefault(run.settings, {})[run.case] = run
    return runs
