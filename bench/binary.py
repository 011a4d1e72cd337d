"""Running the `evolute` binary on tables written for it."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from formula import Array, column_names

DEFAULT_PATH = Path(__file__).resolve().parents[1] / "target" / "release" / "evolute"


def require(path: Path) -> None:
    if not path.is_file():
        sys.exit(f"{path} is missing: build it with `cargo build --release`")


def write_table(path: Path, x: Array, y: Array) -> None:
    """Writes columns x0, x1, ... and y with every digit."""
    with path.open("w") as file:
        print(*column_names(x.shape[1]), "y", sep=",", file=file)
        for row in np.column_stack([x, y]).tolist():
            file.write(",".join(map(repr, row)) + "\n")


def run(command: Sequence[object], timeout: float | None = None) -> Any:
    """The command's output under `--json`. Raises RuntimeError if it fails."""
    words = [*map(str, command), "--json"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"exit status {done.returncode}: {done.stderr.strip()}")
    return json.loads(done.stdout)
