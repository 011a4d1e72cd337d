//! Numbers, dates, truth values and labels as people write them.

mod support;

use evolute_table::{Form, Values};
use support::{outcome, read, show};

/// The outcome for a column `b` of these cells, the first of them on line 2.
fn column(cells: &[&str], flags: &[(&'static str, &str)]) -> String {
    let rows: String = cells.iter().map(|cell| format!("0\t{cell}\n")).collect();
    outcome(&format!("a\tb\n{rows}"), flags).split_once("] ").expect("the table is read").1.to_owned()
}

#[test]
fn missing_marks_are_nan_and_infinities_are_kept() {
    for mark in
        ["", " ", "\"\"", "NA", "n/a", "NaN", "null", "None", "?", "#N/A", "-", "<NA>", "***", "—", ".."]
    {
        assert_eq!(column(&["1", mark, "2"], &[]), "b=[1.0, NaN, 2.0]", "{mark}");
    }
    assert_eq!(column(&["inf", "-Infinity", "1e999"], &[]), "b=[inf, -inf, inf]");
    assert_eq!(
        column(&["-999.0", "n.d.", "2"], &[("--missing", "-999"), ("--missing", "n.d.")]),
        "b=[NaN, NaN, 2.0]"
    );
}

#[test]
fn a_column_settles_how_it_is_written() {
    for (cells, expected) in [
        (&["1,234", "0,5"][..], "[1.234, 0.5]"),
        (&["1,234", "12.5"], "[1234.0, 12.5]"),
        (&["1,234", "1,234,567"], "[1234.0, 1234567.0]"),
        (&["1.234", "1.234,5", "7"], "[1234.0, 1234.5, 7.0]"),
        (&["1.234", "2.345"], "[1.234, 2.345]"),
        (&["1.234", "2.345", "3.456", "2,5"], "[1.234, 2.345, 3.456, 2.5]"),
        (&["1 234,5", "−2"], "[1234.5, -2.0]"),
        (&["12%", "0", "7.5 %"], "[0.12, 0.0, 0.075]"),
        (&["$5", "6", "$1,200.50"], "[5.0, 6.0, 1200.5]"),
        (&["TRUE", "false", "NA", "Yes"], "[1.0, 0.0, NaN, 1.0]"),
        (&["1970-01-03", "1970-01-01 12:00"], "[2.0, 0.5]"),
        (&["02/01/1970", "13/01/1970"], "[1.0, 12.0]"),
        (&["02/01/1970", "01/13/1970"], "[31.0, 12.0]"),
        (&["00:01:30", "12:00"], "[90.0, 43200.0]"),
    ] {
        assert_eq!(column(cells, &[]), format!("b={expected}"), "{cells:?}");
    }
    assert_eq!(show(&read("a;b\n0,5;1,234\n")), "a=[0.5] b=[1.234]");
    assert_eq!(show(&read("a,b\n0.5,\"1,234\"\n")), "a=[0.5] b=[1234.0]");
    assert_eq!(read("a,b\n1,13/01/1970\n").columns[1].form, Some(Form::DayFirstDate));
}

#[test]
fn what_has_two_readings_asks_for_a_flag() {
    for (cells, flag, readings) in [
        (&["1,234", "5"], "--decimal", [("comma", "b=[1.234, 5.0]"), ("point", "b=[1234.0, 5.0]")]),
        (
            &["02/01/1970", "01/01/1970"],
            "--dates",
            [("day-first", "b=[1.0, 0.0]"), ("month-first", "b=[31.0, 0.0]")],
        ),
    ] {
        let message = column(cells, &[]);
        assert!(
            message.starts_with(&format!("t, line 2, column `b`: `{}`", cells[0])) && message.contains(flag),
            "{message}"
        );
        for (value, expected) in readings {
            assert_eq!(column(cells, &[(flag, value)]), expected);
        }
    }
}

#[test]
fn one_bad_cell_is_named_and_makes_no_category() {
    for (cells, line) in [
        (&["oops", "2", "3"][..], 2),
        (&["1", "3x"], 3),
        (&["NA", "1", "#DIV/0!"], 4),
        (&["n.d.", "n.d.", "0.4", "n.d."], 2),
        (&["0.5", "2,5", "1.25"], 3),
        (&["0,5", "2.5", "1,25"], 3),
        (&["12%", "7", "3%"], 3),
        (&["1", "7%", "3"], 3),
        (&["$5", "€6", "$7"], 3),
        (&["<0.01", "<0.02", "<0.03"], 2),
        (&["1", "2024-01-02", "3"], 3),
        (&["2024-01-02", "7", "2024-01-03"], 3),
        (&["2024-01-02", "2024-02-30", "2024-01-03"], 3),
        (&["1", "TRUE", "0"], 3),
    ] {
        let message = column(cells, &[]);
        assert!(
            message.starts_with(&format!("t, line {line}, column `b`: `{}` ", cells[line - 2])),
            "{message}"
        );
    }
}

#[test]
fn labels_keep_their_spelling() {
    assert_eq!(
        column(&["911", "Golf", "Polo", "1E1", "A4", "007", "Up", "9.0", "9", "Ka", "Ka"], &[]),
        "b=007/9/1E1/911/A4/Golf/Ka/Polo/Up"
    );
    assert_eq!(column(&["e\u{301}", "é", "None", "-"], &[]), "b=None/é");
    assert_eq!(column(&["01", "NA", "", "1"], &[("--categories", "b")]), "b=01/1/NA");
}

#[test]
fn text_keeps_its_labels_across_blocks() {
    let cells = ["pear", "10", "None", "9.0", "NA", "apple", "fig"];
    let rows: String = (0..140_000).map(|row| format!("{row};{};id{row}\n", cells[row % 7])).collect();
    let table = read(&format!("a;b;c\n{rows}"));
    let labels = table.columns[1].labels.as_ref().unwrap();
    assert_eq!(labels.names, ["9", "10", "None", "apple", "fig", "pear"]);
    let codes: Vec<_> = labels.codes.iter().map(|code| (!code.is_nan()).then_some(*code as usize)).collect();
    assert_eq!(codes, [Some(5), Some(1), Some(2), Some(0), None, Some(3), Some(4)].repeat(20_000));
    assert!(matches!(table.columns[2].values, Values::Text(_)) && table.columns[2].labels.is_none());
}
