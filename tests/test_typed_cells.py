"""The typed cells of workbooks and Parquet keep their values."""

import gzip
import json
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import polars as pl
import pytest
from conftest import ROOT
from test_tables import converted


def values(evolute, column, *words):
    return evolute.json("eval", column, *words)["values"]


def save(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return book


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    folder, eve = tmp_path_factory.mktemp("books"), datetime(1970, 1, 1, 23, 59, 59, 500_000)
    book = save(
        folder / "book.xlsx",
        [
            ["A title across the table"],
            ["site", "dose", "clock", "moment", "wait", "share", "", "typed"],
            ["north", 5, time(23), eve, timedelta(minutes=12.5), 1.234, None, "1,5"],
            [None, None, 1, eve + timedelta(seconds=0.5), timedelta(hours=-0.5), 2.5, 7, "2,5"],
            ["south", 8, time(1), eve + timedelta(seconds=1), timedelta(hours=36), 1e17, 9, "3"],
        ],
        merged=["A1:H1", "A3:A4", "B3:B4", "F3:G3"],
    )
    book.active["C4"].number_format = "h:mm"
    book.save(folder / "book.xlsx")
    return folder


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_typed_and_merged_cells(evolute, books, suffix):
    book = converted(books, suffix)
    for column, expected in {
        "site_north": [1, 1, 0],
        "dose": [5, 5, 8],
        "clock": [82800, 86400, 3600],
        "(moment - 1)*86400": [-0.5, 0, 0.5],
        "wait": [750, -1800, 129600],
        "share": [1.234, 2.5, 1e17],
        "column7": [1.234, 7, 9],
        "typed": [1.5, 2.5, 3],
    }.items():
        assert values(evolute, column, book, "--decimal", "comma") == pytest.approx(expected)


@pytest.mark.parametrize("stored", ["<v></v>", "<v>0</v>"])
def test_a_formula_that_was_never_calculated_stops(evolute, stored):
    rows = [["x", "twice", "y"], *([x, f"=2*A{x + 1}", x * x] for x in range(1, 6))]
    save(evolute.folder / "plain.xlsx", rows)
    with (
        zipfile.ZipFile(evolute.folder / "plain.xlsx") as plain,
        zipfile.ZipFile(evolute.folder / "book.xlsx", "w") as book,
    ):
        for name in plain.namelist():
            xml = plain.read(name).decode()
            book.writestr(name, xml.replace("<v />", stored).replace("<v></v>", stored))
    message = evolute.run("fit", "book.xlsx", status=2).stderr
    assert "line 2, column `twice`: `=2*A2` is a formula whose value was never stored" in message
    assert evolute.json("fit", "book.xlsx", "--ignore", "twice", "--generations", 1)["rows"] == 5


def test_durations_in_parquet_are_seconds_whatever_their_unit(evolute):
    waits = [timedelta(minutes=minutes) for minutes in range(1, 9)]
    for unit in ("ms", "ns"):
        wait = pl.Series(waits, dtype=pl.Duration(unit))
        frame = pl.DataFrame({"wait": wait, "y": [2.0 * each.seconds for each in waits]})
        frame.write_parquet(evolute.folder / unit, compression="brotli")
    evolute.run("fit", "ms", "--generations", 5, "--out", "model.json")
    assert values(evolute, "wait", "ms")[0] == 60
    assert evolute.json("predict", "model.json", "ns")["predictions"] == pytest.approx(frame["y"])


def test_the_index_of_pandas_comes_first_and_is_no_target(evolute):
    steps = {"kind": "range", "name": "step", "start": 10, "stop": 25, "step": 5}
    frame = pl.DataFrame({"x": [1, 2, 4], "y": [2, 4, 8], "depth": [0.5, 0.7, 0.9]})
    metadata = {"pandas": json.dumps({"index_columns": ["depth", steps]})}
    frame.write_parquet(evolute.folder / "t", metadata=metadata)
    columns = evolute.json("inspect", "t")["columns"]
    assert [each["column"] for each in columns] == ["depth", "step", "x", "y"]
    assert (columns[-1]["role"], values(evolute, "step", "t")) == ("target", [10, 15, 20])


def test_strings_in_parquet_are_read_as_in_text(evolute):
    columns = {"share": ["12%", "5%"], "day": ["25/01/1970", "01/02/1970"], "mass": ["7 g", "1 g"]}
    pl.DataFrame(columns).write_parquet(evolute.folder / "t")
    assert values(evolute, "share + day + mass", "t") == pytest.approx([31.12, 32.05])


def test_a_grid_that_packs_into_almost_nothing_is_read(evolute):
    columns = {name: pl.repeat(1.5, 1_000_000) for name in "abcdefghijklmnop"}
    pl.select(**columns).write_parquet(evolute.folder / "t")
    assert evolute.json("inspect", "t")["rows"] == 1_000_000


def test_gzip_may_be_padded_and_may_hold_cities(evolute):
    table = (ROOT / "examples" / "pendulum.csv").read_bytes()
    (evolute.folder / "t.gz").write_bytes(gzip.compress(table) + bytes(70_000))
    assert evolute.json("inspect", "t.gz")["rows"] == table.count(b"\n") - 1
    cities = (
        "DIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 0\n3 3 4\n4 0 4\n"
    )
    (evolute.folder / "c.tsp.gz").write_bytes(
        gzip.compress(f"NAME: c\nTYPE: TSP\n{cities}".encode())
    )
    assert evolute.json("tour", "c.tsp.gz")["length"] == 14
