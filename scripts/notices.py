"""Prints the licences of the crates that are linked into the command and the Python package.

Usage: python scripts/notices.py TARGET, with a target tuple of rustc.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)


def cargo(*words: str) -> str:
    command = ["cargo", *words, "--locked"]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.decode()


def linked_crates(target: str) -> list[dict[str, Any]]:
    edges = ["--edges", "normal,no-proc-macro", "--prefix", "none"]
    tree = cargo("tree", "--package", "evolute-py", "--target", target, *edges)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", target))
    return [
        crate
        for crate in metadata["packages"]
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked
    ]


def licence_texts(crate: dict[str, Any]) -> list[str]:
    """Those of the crate, and of any library whose source it holds."""
    paths = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
    return [
        path.read_text(encoding="utf-8", errors="replace").strip()
        for path in paths
        if path.is_file() and LICENCE_FILE.match(path.name) and path.suffix != ".rs"
    ]


def notices(target: str) -> str:
    lines = [
        "Evolute holds these crates, unchanged, and Rust's standard library (MIT OR Apache-2.0).",
        "",
    ]
    holders: defaultdict[str, list[str]] = defaultdict(list)
    for crate in linked_crates(target):
        name, version = crate["name"], crate["version"]
        lines.append(f"{name} {version}: {crate['license']}")
        lines.append(f"    Source: https://crates.io/crates/{name}/{version}")
        if crate["authors"]:
            lines.append(f"    Authors: {', '.join(crate['authors'])}")
        for text in dict.fromkeys(licence_texts(crate)):
            holders[text].append(f"{name} {version}")
    for text, crates in holders.items():
        lines += ["", "=" * 80, ", ".join(crates), "=" * 80, text]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.stdout.buffer.write(notices(sys.argv[1]).encode())
