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
        (&["1.552 €", "872 €"], "--decimal", [("comma", "b=[1552.0, 872.0]"), ("point", "b=[1.552, 872.0]")]),
        (&["1.190", "650"], "--decimal", [("comma", "b=[1190.0, 650.0]"), ("point", "b=[1.19, 650.0]")]),
        (&["4:30", "1:07:30"], "--clock", [("m:ss", "b=[270.0, 4050.0]"), ("h:mm", "b=[16200.0, 4050.0]")]),
        (
            &["45:10", "52:00"],
            "--clock",
            [("m:ss", "b=[2710.0, 3120.0]"), ("h:mm", "b=[162600.0, 187200.0]")],
        ),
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

#[test]
fn a_unit_or_an_uncertainty_leaves_a_number() {
    for (cells, expected) in [
        (&["3.4 ± 0.1", "5+/-1", "2.25(3)", "7"][..], "[3.4, 5.0, 2.25, 7.0]"),
        (&["(1.5+/-0.1)e+03", "2 +- 1", "3 +0.2 -0.1"], "[1500.0, 2.0, 3.0]"),
        (&["3,4 ± 0,1 kg", "(2,5 ± 0,2) kg", "1 kg"], "[3.4, 2.5, 1.0]"),
        (&["7 mg", "0", "1.5e2mg", "NA"], "[7.0, 0.0, 150.0, NaN]"),
        (&["21.5°C", "-3 °C"], "[21.5, -3.0]"),
        (&["1 day", "12 days"], "[1.0, 12.0]"),
        (&["2 m3/s", "4 m3/s"], "[2.0, 4.0]"),
        (&["EUR 5", "EUR 7.25"], "[5.0, 7.25]"),
    ] {
        assert_eq!(column(cells, &[]), format!("b={expected}"), "{cells:?}");
    }
    for cells in [["7 mg", "2 g", "5 mg"], ["7 mg", "2", "5 mg"]] {
        assert!(column(&cells, &[]).contains("line 3, column `b`: `2"), "{cells:?}");
    }
    for labels in
        [["1st", "2nd", "3rd"], ["12A", "14C", "3F"], ["2WD", "4WD", "AWD"], ["1 low", "2 medium", "3 high"]]
    {
        assert_eq!(column(&labels, &[]), format!("b={}", labels.join("/")));
    }
}

#[test]
fn marks_among_numbers_make_no_classes_however_many_they_are() {
    for cells in [["ND", "<LOD", "ND", "3", "<LOD"], ["low", "off", "low", "0.1", "off"]] {
        let cells = [&cells[..], &["0.25", "0.5"], &cells[..3]].concat();
        let message = column(&cells, &[]);
        assert!(message.starts_with("t, line 2") && message.contains(cells[1]), "{message}");
    }
    let many: Vec<String> =
        (0..6000).map(|row| if row % 3 == 0 { format!("{row}.5") } else { "ND".into() }).collect();
    assert!(column(&Vec::from_iter(many.iter().map(String::as_str)), &[]).contains("`ND` is not a number"));
    assert_eq!(column(&["ND", "SD", "ND"], &[]), "b=ND/SD");
    assert_eq!(column(&["A", "B", "1", "A", "B"], &[]), "b=1/A/B");
}

#[test]
fn a_mark_that_is_a_word_is_a_label_among_words() {
    assert_eq!(column(&["Na", "K", "Li", "NA", "n/a"], &[]), "b=K/Li/Na");
    assert_eq!(column(&["EU", "NA", "APAC"], &[]), "b=APAC/EU/NA");
    assert_eq!(column(&["nil", "low", "Nan"], &[]), "b=Nan/low/nil");
    assert_eq!(column(&["1", "Na", "nil"], &[]), "b=[1.0, NaN, NaN]");
}

#[test]
fn durations_are_seconds() {
    let cells =
        ["PT12M30S", "-PT1H", "P1DT0.5S", "0 days 00:12:30", "-1 days +23:30:00", "1h 30m", "-0:01:30"];
    assert_eq!(column(&cells, &[]), "b=[750.0, -3600.0, 86400.5, 750.0, -1800.0, 5400.0, -90.0]");
    assert_eq!(column(&["4:30.5", "9:00", "1:07:30"], &[]), "b=[270.5, 540.0, 4050.0]");
    assert_eq!(column(&["14:30", "14:30:05"], &[]), "b=[52200.0, 52205.0]");
    assert_eq!(outcome("a,lap (mm:ss)\n1,4:30\n", &[]), "a=[1.0] lap (mm:ss)=[270.0]");
    assert_eq!(column(&["50:50", "70:30", "60:40"], &[]), "b=50:50/60:40/70:30");
}

#[test]
fn dates_with_points_have_the_day_first_unless_something_says_otherwise() {
    assert_eq!(column(&["02.01.1970"], &[]), "b=[1.0]");
    assert_eq!(column(&["02.01.1970"], &[("--dates", "month-first")]), "b=[31.0]");
    assert_eq!(column(&["02.01.1970", "01.13.1970"], &[]), "b=[31.0, 12.0]");
}
