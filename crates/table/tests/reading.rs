//! Small tables as people write them, and the values or the message that each must give.

use evolute_table::{Table, TableError, Values};

fn read(text: &str) -> Table {
    Table::from_reader(text.as_bytes(), "t.csv").unwrap_or_else(|e| panic!("{text:?}: {e}"))
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    Table::from_reader(bytes.as_ref(), "t.csv").unwrap_err().to_string()
}

/// Each column's name and numbers, as text so that NaN compares equal to itself.
fn show(table: &Table) -> String {
    let columns = table.columns().iter().map(|column| match &column.values {
        Values::Numbers(numbers) => format!("{}={numbers:?}", column.name),
        _ => format!("{}=text", column.name),
    });
    columns.collect::<Vec<_>>().join(" ")
}

/// The verdict on a column of these cells, the first of them on line 2.
fn verdict(cells: &[&str]) -> Values {
    let rows: String = cells.iter().map(|cell| format!("0;{cell}\n")).collect();
    read(&format!("a;b\n{rows}")).columns()[1].values.clone()
}

#[test]
fn spellings_of_one_table_agree() {
    for text in [
        "a,b\n1,2.5\n-3,4e2\n",
        "a,b\n+1,2.5\n-3.,4E+2",
        "a\tb\r\n1\t2.5\r\n-3\t400\r\n",
        "a;b\r1;2.5\r-3;400\r",
        "\u{feff}\"a\",\"b\"\n\"1\",\" 2.5\"\n-3,400\n",
        " a , \"b\" \n 1 ,\t2.5\n-3\u{a0},  400  \n",
        "\n \na,b\n\n1,2.5\n  \n-3,400\n\n\n",
        ",\na,b\n1,2.5\n-3,400\n",
        "a,b,\n1,2.5,\n-3,400,\n",
        "a,b\n1,2.5,\n-3,400,\n",
        "a,b,\n1,2.5\n-3,400\n",
    ] {
        let table = read(text);
        assert_eq!(show(&table), "a=[1.0, -3.0] b=[2.5, 400.0]", "{text:?}");
        assert_eq!((table.rows(), table.notes()), (2, &[][..]), "{text:?}");
    }
}

#[test]
fn a_separator_inside_a_name_does_not_mislead() {
    assert_eq!(show(&read("a, b, c\td\n1\t2\n")), "a, b, c=[1.0] d=[2.0]");
    assert_eq!(show(&read("a;b,c\n1,2\n")), "a;b=[1.0] c=[2.0]");
    assert_eq!(show(&read("a,\tb\n1,\t2\n")), "a=[1.0] b=[2.0]");
    assert_eq!(show(&read("a, \"b, \"\"c\"\"\"\n1,2\n")), "a=[1.0] b, \"c\"=[2.0]");
    assert!(read("a,b;c\n1;2\n").notes()[0].ends_with("split at semicolons"));
}

#[test]
fn missing_marks_are_nan_and_infinities_are_kept() {
    for mark in ["", " ", "\"\"", "NA", "n/a", "NaN", "null", "None", "?", "#N/A", "-", "<NA>"] {
        assert_eq!(format!("{:?}", verdict(&["1", mark])), "Numbers([1.0, NaN])", "{mark}");
    }
    let infinities = vec![f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY];
    assert_eq!(verdict(&["inf", "-Infinity", "1e999"]), Values::Numbers(infinities));
    assert_eq!(show(&read("a\tb\n\t1\n2\t\n\t\n")), "a=[NaN, 2.0, NaN] b=[1.0, NaN, NaN]");
}

#[test]
fn a_blank_line_in_one_column_is_a_missing_value() {
    let table = read("a\n1\n\n3\n\n\n");
    assert_eq!((show(&table).as_str(), table.rows()), ("a=[1.0, NaN, 3.0]", 3));
}

#[test]
fn damaged_numbers_are_mixed() {
    for (cells, line, text) in [
        (&["oops", "2", "3"][..], 2, "oops"),
        (&["1", "2", "3x"], 4, "3x"),
        (&["NA", "1", "#DIV/0!"], 4, "#DIV/0!"),
        (&["n.d.", "n.d.", "0.4", "n.d."], 2, "n.d."),
        (&["3,14", "2,72"], 2, "3,14"),
        (&["12%", "7%"], 2, "12%"),
        (&["$5", "free", "$1,200"], 2, "$5"),
    ] {
        assert_eq!(verdict(cells), Values::Mixed { line, text: text.into() });
    }
}

#[test]
fn names_and_codes_are_text() {
    for (cells, first_line, example) in [
        (&["", "Ann", "Ann"][..], 3, "Ann"),
        (&["911", "Golf", "Polo", "1e5", "A4"], 3, "Golf"),
        (&["2024-01-02", "2024-01-03"], 2, "2024-01-02"),
    ] {
        assert_eq!(verdict(cells), Values::Text { first_line, example: example.into() });
    }
}

#[test]
fn asking_for_numbers_explains_what_is_there() {
    let columns = read("a;b;c;d\n1;3,14;12%;Ann\nx;2;3;Bo\n").columns().to_vec();
    let messages = columns.into_iter().map(|c| c.numbers("t").unwrap_err().to_string());
    let expected = [
        r#"t, line 3, column "a": "x" is not a number; correct it, or write NA if"#,
        r#"t, line 2, column "b": "3,14" is not a number; write it with a decimal point"#,
        r#"t, line 2, column "c": "12%" is not a number; write it as a plain number, without the %"#,
        r#"t: column "d" holds text, such as "Ann" on line 2"#,
    ];
    for (message, start) in messages.zip(expected) {
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_first_row_of_numbers_is_data() {
    let table = read("1,1,NA,\n3,4,5,\n");
    assert_eq!(show(&table), "x1=[1.0, 3.0] x2=[1.0, 4.0] x3=[NaN, 5.0]");
    assert_eq!(table.line_of(0), 1);
    let note = "line 1 holds numbers, so it is read as data; the columns are named x1 to x3";
    assert_eq!(table.notes(), [note]);
    assert!(read("5.1,3.5,setosa\n4.9,3,setosa\n").notes()[0].contains("taken as the header"));
}

#[test]
fn a_column_without_a_name_gets_a_free_one() {
    let table = read(",column1,\n0,5,6\n");
    assert_eq!(show(&table), "column1_=[0.0] column1=[5.0] column3=[6.0]");
    assert_eq!(table.notes()[0], "column 1 has no name; it is called column1_");
}

#[test]
fn lines_are_those_an_editor_shows() {
    for end in ["\n", "\r\n", "\r"] {
        let table = read(&"\na,b\nx,1\n\n\"y\nz\",oops\nw,3\n".replace('\n', end));
        assert_eq!([0, 1, 2].map(|row| table.line_of(row)), [3, 5, 7]);
        assert_eq!(table.columns()[1].values, Values::Mixed { line: 6, text: "oops".into() });
    }
}

#[test]
fn broken_structure_is_refused_with_its_line() {
    for (text, start) in [
        ("", "t.csv is empty"),
        ("\u{feff} \r\n\n", "t.csv is empty"),
        ("a,b\n\n", "t.csv has a header on line 1 but no rows"),
        ("a\n\n", "t.csv has a header on line 1 but no rows"),
        ("a,b\n1,2\n3\n", "t.csv, line 3: expected 2 cells, as on line 1, but found 1; complete"),
        ("a,b\n1,2,3\n", "t.csv, line 2: expected 2 cells, as on line 1, but found 3; quote"),
        ("Title\na,b\n", "t.csv, line 2: expected 1 cell, as on line 1, but found 2; remove"),
        ("a,b, a\n1,2,3\n", "t.csv, line 1: columns 1 and 3 are both named \"a\""),
        ("\"a,b\n1,2\n", "t.csv, line 1: the quote that opens cell 1 is not closed"),
        ("a,b\n1,\"x\n2,y\n", "t.csv, line 2: the quote that opens cell 2 is not closed"),
        ("a,b\n1,\"x\n2,\"y\"\n", "t.csv, line 2: the quote that opens cell 2 is not closed"),
        ("a,b\n1,2\n\0\0", "t.csv, line 3: found binary data"),
        ("PK\x03\x04", "t.csv, line 1: found binary data"),
    ] {
        let message = refusal(text);
        assert!(message.starts_with(start), "{text:?}: {message}");
    }
    assert!(refusal(b"\xff\xfea\0,\0b\0\n\0").contains("save it as CSV in UTF-8"));
    let endless = Table::from_reader(std::io::repeat(0), "zeros");
    assert!(matches!(endless, Err(TableError::Binary { line: 1, .. })));
}

#[test]
fn paths_are_read_or_explained() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    assert!(matches!(Table::read(&path), Err(TableError::NotFound { .. })));
    assert!(matches!(Table::read(folder.path()), Err(TableError::Directory { .. })));
    std::fs::write(&path, b"T \xb0C\n21\n").unwrap();
    assert_eq!(show(&Table::read(&path).unwrap()), "T \u{fffd}C=[21.0]");
}

#[test]
fn text_keeps_its_labels_across_blocks() {
    let cells = ["pear", "10", "None", "9.0", "NA", "apple"];
    let rows: String = (0..120_000).map(|row| format!("{row};{};id{row}\n", cells[row % 6])).collect();
    let table = read(&format!("a;b;c\n{rows}"));
    let labels = table.columns()[1].labels.as_ref().unwrap();
    assert_eq!(labels.names, ["9", "10", "None", "apple", "pear"]);
    let codes: Vec<_> = labels.codes.iter().map(|code| (!code.is_nan()).then_some(*code as usize)).collect();
    assert_eq!(codes, [Some(4), Some(1), Some(2), Some(0), None, Some(3)].repeat(20_000));
    assert_eq!(table.columns()[2].labels, None);
}
