"""Which columns a fit leaves out, and which new columns a model refuses."""

import numpy as np
import pandas as pd
import pytest

import evolute as package

ROWS = 40
COUNT = np.arange(1, ROWS + 1)


def roles(evolute, columns):
    found = evolute.json("inspect", evolute.table(columns))["columns"]
    return {each["column"]: each["role"] for each in found}


def test_identifiers_are_left_out_and_counts_that_measure_stay(evolute, rng):
    identifiers = {
        "patient_id": COUNT,
        "No.": COUNT,
        "#": COUNT,
        "RECORD": COUNT + 5000,
        "ID": np.delete(np.arange(ROWS + 1), 7),
        "customerID": rng.choice(10**6, ROWS, replace=False),
        "Subject No": np.repeat(np.arange(ROWS // 4), 4),
        "Sample": rng.permutation(COUNT),
    }
    measures = {
        "t": COUNT,
        "atomic number": COUNT,
        "cycle": COUNT,
        "NO": rng.integers(5, 300, ROWS),
        "Id": rng.uniform(0, 1, ROWS),
        "site_id": COUNT % 3,
        "index": rng.integers(1, 9, ROWS),
        "grid": COUNT,
    }
    found = roles(evolute, identifiers | measures | {"y": rng.normal(size=ROWS), "row_id": COUNT})
    assert {name for name, role in found.items() if role == "left out"} == {*identifiers, "row_id"}
    assert found["y"] == "target"


def test_python_leaves_an_identifier_out_too(rng):
    X = pd.DataFrame({"patient_id": COUNT, "dose": rng.uniform(1, 2, ROWS), "age": COUNT % 7})
    with pytest.warns(UserWarning, match="identifier column `patient_id`"):
        model = package.SymbolicRegressor(generations=2).fit(X, 2.0 * COUNT)
    np.testing.assert_array_equal(model.predict(X), model.predict(X.assign(patient_id=0)))


def test_sparse_columns_go_and_not_the_rows(evolute, rng):
    def with_gaps(missing):
        return np.where(missing, np.nan, rng.uniform(size=ROWS))

    columns = {
        "few": with_gaps(COUNT > 4),
        "early": with_gaps(COUNT > 24),
        "late": with_gaps(COUNT < 16),
        "most": with_gaps(COUNT == 20),
        "y": rng.uniform(size=ROWS),
    }
    found = roles(evolute, columns)
    assert [name for name, role in found.items() if role == "left out"] == ["few", "early"]
    assert evolute.fit(columns, generations=1)["rows"] == 24
    assert evolute.fit(columns, "--columns", "few", generations=1)["rows"] == 4
    assert evolute.fit(columns, "--target", "few", "--ignore", "late", generations=1)["rows"] == 4


def test_an_empty_last_column_is_no_target(evolute):
    table = evolute.file("day;count;remark\n1;3.5;\n2;5.0\n3;6.5\n4;8.0\n")
    assert evolute.json("fit", table, "--generations", 5)["formula"] == "1.5*day + 2"


def fit_doubling(evolute, header, cells, values, *words):
    rows = "".join(f"{cell};{2 * value}\n" for cell, value in zip(cells, values, strict=True))
    table = evolute.file(f"{header}\n{rows}")
    evolute.run("fit", table, "--generations", 5, "--out", "model.json", *words)


def predicted(evolute, text):
    return evolute.json("predict", "model.json", evolute.file(text, "new.csv"))["predictions"]


@pytest.mark.parametrize(
    ("header", "cell", "alike", "other", "message"),
    [
        ("P (mW);y", "{}", "p_mW\n3\n", "P (MW)\n3\n", "another unit"),
        ("t_ms;y", "{}", "T (ms)\n3\n", "t_mS\n3\n", "another unit"),
        ("P;y\nmW;V", "{}", "P\n3\n", "P;k\nMW;V\n3;1\n", "is in `MW`, and was in `mW`"),
        ("m;y", "{} mg", "m\n3mg\n", "m\n3 g\n", "is in `g`, and was in `mg`"),
        ("day;y", "1970-01-0{0}", "day\n3\n", "day\n25572\n", "had dates in training"),
        ("n;y", "{}", "n\n3\n", "n\n1970-01-04\n", "had numbers in training"),
    ],
)
def test_predict_refuses_another_unit(evolute, header, cell, alike, other, message):
    first = int(cell.startswith("1970"))
    fit_doubling(evolute, header, [cell.format(n + first) for n in range(1, 8)], range(1, 8))
    assert predicted(evolute, alike) == pytest.approx([6])
    assert message in evolute.run("predict", "model.json", evolute.file(other), status=2).stderr


def test_predict_keeps_the_clock_of_training(evolute):
    cells = ["4:30", "9:00", "22:30", "1:07:30"]
    fit_doubling(evolute, "lap;y", cells, [270, 540, 1350, 4050], "--clock", "m:ss")
    assert predicted(evolute, "lap\n5:00\n") == pytest.approx([600])


def test_predict_and_eval_give_a_row_for_each_row(evolute):
    fit_doubling(evolute, "x;y", range(1, 8), range(1, 8))
    text = "lot,x\n1,2\n#2,3\n3,#WERT!\n,\nTotal,5\n#NV,4\n"
    assert predicted(evolute, text) == [4, 6, None, None, None, 8]
    assert evolute.json("eval", "2*x", "new.csv")["values"] == [4, 6, None, None, None, 8]


def test_a_search_that_left_out_an_identifier_resumes(evolute, rng):
    columns = {"patient_id": COUNT, "x": rng.uniform(size=ROWS), "y": rng.uniform(size=ROWS)}
    evolute.fit(columns, "--checkpoint", "run", generations=1)
    assert evolute.fit(columns, "--checkpoint", "run", "--resume", generations=2)["rows"] == ROWS
