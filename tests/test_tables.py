"""The examples, saved again as people and their programs save them, read as the clean file."""

import csv
import gzip
import io
import subprocess
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT
from export_cases import tool

PENGUINS = ROOT / "examples" / "penguins.csv"
PENDULUM = ROOT / "examples" / "pendulum.csv"


def understood(evolute, *words):
    """What was made of each column that has a name and a value, and every number in the table."""
    columns = evolute.json("inspect", *words)["columns"]
    columns = [each for each in columns if each["role"] != "left out"]
    numeric = [each["name"] for each in columns if each["min"] is not None]
    weighted = " + ".join(f"{name}*{place + 1}" for place, name in enumerate(numeric))
    return columns, evolute.json("eval", weighted, *words)["values"]


def delimited(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def each_cell(rows, change):
    return [rows[0], *([change(cell) for cell in row] for row in rows[1:])]


def thousands(cell):
    return f"{int(cell):,}" if cell.isdigit() else cell


def german(cell):
    return thousands(cell).translate(str.maketrans(",.", ".,"))


def padded(rows, above, below):
    return [[*row, *[""] * (len(rows[0]) - len(row))] for row in [*above, *rows, *below]]


SAVINGS = {
    "excel_utf8": lambda rows: delimited(rows).encode("utf-8-sig"),
    "excel_unicode_text": lambda rows: delimited(rows, delimiter="\t").encode("utf-16"),
    "excel_german": lambda rows: delimited(each_cell(rows, german), delimiter=";").encode("cp1252"),
    "quoted_thousands": lambda rows: delimited(each_cell(rows, thousands)).encode(),
    "old_mac": lambda rows: delimited(rows, lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
    "sep_line": lambda rows: ("sep=|\r\n" + delimited(rows, delimiter="|")).encode(),
    "aligned": lambda rows: "".join("".join(c.rjust(19) for c in r) + "\n" for r in rows).encode(),
    "title_and_source": lambda rows: delimited(
        padded(rows, [["Température, été 2024"], []], [[], ["Source: Genève"]])
    ).encode("cp1252"),
    "totals_and_margin": lambda rows: delimited(
        ["", *row, ""] for row in padded(rows, [], [["Total", "1", "2"]])
    ).encode(),
    "instrument": lambda rows: (
        "# Logger 2.1\n# rate=5\n" + delimited(rows, delimiter=" ")
    ).encode(),
    "pandas_index": lambda rows: pd.DataFrame(rows[1:], columns=rows[0]).to_csv().encode(),
    "two_gzips": lambda rows: b"".join(
        gzip.compress(delimited(part).encode()) for part in (rows[:50], rows[:1] + rows[50:])
    ),
}


@pytest.mark.parametrize("example", [PENGUINS, PENDULUM], ids=lambda path: path.stem)
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_saved_example_reads_as_the_clean_one(evolute, example, saving):
    rows = list(csv.reader(example.read_text().splitlines()))
    (evolute.folder / "saved").write_bytes(SAVINGS[saving](rows))
    assert understood(evolute, "saved") == understood(evolute, example)


def test_the_fit_is_the_same_and_its_report_repeats_the_flags(evolute):
    rows = list(csv.reader(PENDULUM.read_text().splitlines()))
    (evolute.folder / "saved").write_bytes(SAVINGS["excel_german"]([*rows, ["broken"], rows[1]]))
    words = ["--generations", 10, "--report", "page.html"]
    clean = evolute.json("fit", PENDULUM, *words)
    assert evolute.json("fit", "saved", "--skip", "122-", *words)["front"] == clean["front"]
    assert "--skip 122-" in (evolute.folder / "page.html").read_text()


def converted(folder, suffix):
    """The folder's book.xlsx, as LibreOffice saves it in another format."""
    book = folder / f"book.{suffix}"
    if not book.exists():
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = [tool("soffice"), profile, "--headless", "--convert-to", suffix, "book.xlsx"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return book


@pytest.fixture(scope="module")
def workbooks(tmp_path_factory):
    folder, book = tmp_path_factory.mktemp("books"), openpyxl.Workbook()
    birds, kinds = book.create_sheet("Birds"), book.create_sheet("Kinds")
    frame = pd.read_csv(PENGUINS).astype(object)
    for row in [["Palmer penguins"], [], list(frame), *frame.where(frame.notna(), None).values]:
        birds.append([None, *row])
    kinds.append(["day", "moment", "clock", "done", "share", "typed"])
    kinds.append([date(1970, 1, 3), datetime(1970, 1, 2, 6), time(0, 1, 30), True, 0.125, "1,5"])
    kinds.append([date(1971, 1, 1), datetime(1970, 1, 2, 18), time(12), False, 1.234, "2"])
    kinds["E2"].number_format = "0.0%"
    book.save(folder / "book.xlsx")
    return folder


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_workbooks(evolute, workbooks, suffix):
    book = converted(workbooks, suffix)
    assert understood(evolute, book) == understood(evolute, PENGUINS)
    assert "sheet `Birds`, and not `Kinds` (--sheet" in evolute.run("inspect", book).stderr
    for sheet in ("kinds", 3):
        columns = evolute.json("inspect", book, "--sheet", sheet)["columns"]
        assert [(each["kind"], each["min"], each["max"]) for each in columns] == [
            ("date", 2, 365),
            ("date", 1.25, 1.75),
            ("time", 90, 43200),
            # LibreOffice writes them there as the numbers that TRUE() and FALSE() give.
            ("number" if suffix == "ods" else "boolean", 0, 1),
            ("number", 0.125, 1.234),
            ("number", 1.5, 2),
        ]
    assert "`Sheet`, `Birds`" in evolute.run("inspect", book, "--sheet", "x", status=2).stderr
    (evolute.folder / "cut").write_bytes(book.read_bytes()[:3000])
    assert "damaged" in evolute.run("inspect", "cut", status=2).stderr


@pytest.mark.parametrize("compression", ["zstd", "snappy", "gzip", "lz4", "uncompressed"])
def test_parquet(evolute, compression):
    frame = pl.read_csv(PENGUINS, null_values="NA")
    frame.write_parquet(evolute.folder / "t.parquet", compression=compression, row_group_size=100)
    assert understood(evolute, "t.parquet") == understood(evolute, PENGUINS)


def test_the_types_of_parquet(evolute):
    moments = [datetime(1970, 1, 2, 6), None]
    cases = {
        "day": (pl.Series([date(1970, 1, 3), None]), "date", 2),
        "ns": (pl.Series(moments, dtype=pl.Datetime("ns")), "date", 1.25),
        "ms": (pl.Series(moments, dtype=pl.Datetime("ms", "UTC")), "date", 1.25),
        "clock": (pl.Series([time(0, 1, 30), None]), "time", 90),
        "done": (pl.Series([True, None]), "boolean", 1),
        "large": (pl.Series([2**32 - 1, None], dtype=pl.UInt32), "number", 2**32 - 1),
        "price": (pl.Series([Decimal("-12.34"), None], dtype=pl.Decimal(30, 2)), "number", -12.34),
        "single": (pl.Series([None, 0.5], dtype=pl.Float32), "number", 0.5),
    }
    frame = pl.DataFrame({name: case[0] for name, case in cases.items()} | {"many": [[1], [2, 3]]})
    frame.write_parquet(file := evolute.folder / "t.parquet")
    found = evolute.json("inspect", file)
    assert [(each["kind"], each["max"], each["missing"]) for each in found["columns"]] == [
        (kind, value, 1) for _, kind, value in cases.values()
    ]
    assert "left out the lists `many" in found["notes"][0]
    file.write_bytes(file.read_bytes()[:-9])
    assert "as Parquet" in evolute.run("inspect", file, status=2).stderr


def test_a_cut_gzip_is_never_a_shorter_table(evolute):
    (evolute.folder / "t.gz").write_bytes(gzip.compress(PENGUINS.read_bytes())[:-400])
    assert "cut short" in evolute.run("inspect", "t.gz", status=2).stderr


def test_inspect_shows_a_bad_cell_and_fit_stops_at_it(evolute):
    table = evolute.file(PENGUINS.read_text().replace("39.5,17.4", "39.5,17.4?", 1))
    shown = evolute.run("inspect", table)
    assert "344 rows and 8 columns" in shown.stdout
    for done in (shown, evolute.run("fit", table, status=2)):
        assert "line 3, column `bill_depth_mm`: `17.4?` is not a number" in done.stderr
    assert evolute.json("fit", table, "--generations", 1, "--missing", "17.4?")["rows"] == 332
