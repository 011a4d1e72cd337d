"""The time and the peak memory in which input past each limit is refused."""

import argparse
import gzip
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import binary

MEGABYTE = 1_000_000
# A child's peak memory starts from its parent's, so a small process stands between.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Case(NamedTuple):
    name: str
    # The command reads `big`, which `write` makes, and `small`, which is a sound table.
    words: str
    write: Callable[[Path], object]
    message: str


class Refusal(NamedTuple):
    status: int
    message: str
    seconds: float
    megabytes: float


def text(start: str, repeated: str, count: int, end: str = "\n") -> Callable[[Path], object]:
    return lambda path: path.write_text(start + repeated * count + end)


def sparse(start: bytes, size: int) -> Callable[[Path], object]:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def gzip_bomb(path: Path) -> None:
    """Five gigabytes of rows."""
    path.write_bytes(gzip.compress(b"x,y\n") + gzip.compress(b"1,2\n" * 2_500_000) * 500)


def zip_bomb(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 100 * MEGABYTE)


def ods_bomb(path: Path) -> None:
    """One cell that stands for 90 million."""
    cell = 'table:number-columns-repeated="90" office:value-type="float" office:value="1"'
    row = f'<table:table-row table:number-rows-repeated="1000000"><table:table-cell {cell}/>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<table:table table:name="a">{row}</table:table-row></table:table>'
        archive.writestr("content.xml", sheet)


CASES = [
    Case("a formula's length", "score big small", text("x", " ", 50 * MEGABYTE), "1000000 bytes"),
    Case("a formula's nesting", "score big small", text("", "(", 100_000), "200 levels"),
    Case("a formula's chain", "score big small", text("x", "+x", 100_000), "limit of 2000"),
    Case("a formula's nodes", "score big small", text("x", "+x*x*x*x*x*x*x", 1900), "of 20000"),
    Case("columns", "fit big", text("", "a,", 25 * MEGABYTE), "100,000 columns"),
    Case("cells in a later row", "fit big", text("x,y\n1,2\n", "1,", 25 * MEGABYTE), "100,000"),
    Case("a cell", "fit big", text("x,y\n1,2\n3,", "a", 50 * MEGABYTE), "limit of 1 MB"),
    Case("a number", "fit big", text("x,y\n1,2\n3,", "7", 50 * MEGABYTE), "limit of 1 MB"),
    Case("an open quote", "fit big", text('x,y\n1,"2\n', "3,4\n", 12 * MEGABYTE), "limit of 1 MB"),
    Case("a row", "fit big", text("", "a" * 999 + ",", 50_000), "limit of 16 MB"),
    Case("gzip unpacked", "fit big", gzip_bomb, "250 times"),
    Case("a workbook unpacked", "fit big", zip_bomb, "250 times"),
    Case("an ods sheet's repeats", "fit big", ods_bomb, "250 times"),
    Case("a workbook", "fit big", sparse(b"PK\x03\x04", 4001 * MEGABYTE), "limit of 4 GB"),
    Case("a model", "predict big small", sparse(b"{", 1001 * MEGABYTE), "limit of 1 GB"),
    Case("a file that is no model", "predict big small", sparse(b"{", 900 * MEGABYTE), "damaged"),
    Case("a TSPLIB file", "tour big", sparse(b"NAME: a\n", 1001 * MEGABYTE), "limit of 1 GB"),
]


def refusal(case: Case, evolute: Path, folder: Path) -> Refusal:
    (folder / "small").write_text("x,y\n1,2\n2,4\n")
    case.write(folder / "big")
    command = [sys.executable, "-c", WATCHER, str(evolute), *case.words.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    (folder / "big").unlink()
    status, seconds, peak = done.stdout.split()
    unit = 1 if sys.platform == "darwin" else 1024
    return Refusal(int(status), done.stderr, float(seconds), int(peak) * unit / MEGABYTE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    evolute = parser.parse_args().evolute.resolve()
    binary.require(evolute)
    print("| Past the limit on | Seconds | Peak memory, MB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            status, message, seconds, megabytes = refusal(case, evolute, Path(folder))
            if status != 2 or case.message not in message:
                sys.exit(f"{case.name} was not refused as it should be: {message}")
            print(f"| {case.name} | {seconds:.2f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
