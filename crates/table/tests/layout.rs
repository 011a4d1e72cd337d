//! Separators, headers, titles and footers as people write them, and the values or the message that each must give.

mod support;

use evolute_table::{Options, Table};
use support::{outcome, read, show, try_read};

const CLEAN: &str = "a=[1.0, -3.0] b=[2.5, 400.0]";

#[test]
fn plain_spellings_agree_and_need_no_note() {
    for text in [
        "a,b\n1,2.5\n-3,4e2\n",
        "a,b\n+1,2.5\n-3.,4E+2",
        "a\tb\r\n1\t2.5\r\n-3\t400\r\n",
        "sep=;\ra;b\r1;2.5\r-3;400\r",
        "\u{feff}\"a\",\"b\"\n\"1\",\" 2.5\"\n−3,400\n",
        " a , \"b\" \n 1 ,\t2.5\n-3\u{a0},  400  \n",
        "a,\tb\n1,\t2.5\n-3,\t400\n",
        "\n \na,b\n\n1,2.5\n  \n-3,400\n\n\n",
        "a,b\r\r\n1,2.5\r\r\n-3,400\r\r\n",
        ",\na,b\n1,2.5\n-3,400\n,\n,\n",
        "a,b,\n1,2.5,\n-3,400,\n",
        "a,b\n1,2.5,\n-3,400,\n",
        "a,b,\n1,2.5\n-3,400\n",
    ] {
        let table = read(text);
        assert_eq!((&*show(&table), &table.notes[..]), (CLEAN, &[][..]), "{text:?}");
    }
}

#[test]
fn each_guess_is_stated() {
    for (text, note) in [
        ("a;b\n1;2.5\n-3;400\n", "at semicolons (--separator"),
        ("a;b\n1;2,5\n-3;400\n", "decimal commas in `b` (--decimal"),
        ("a,b\n1,\"2,5\"\n-3,400\n", "decimal commas in `b`"),
        ("   a      b\n   1    2.5\n  -3  400.0  \n", "at spaces"),
        ("a b\n1 2,5\n-3 400\n", "at spaces"),
        ("a\t\tb\n1\t2.5\n-3\t\t\t400\n", "at spaces"),
        ("a | b\n--|--\n1 | 2.5\n-3 | 400\n", "at `|`"),
        ("Run 7\n\na,b\n1,2.5\n-3,400\n", "line 1 above the table, starting `Run 7` (--header"),
        ("Run 7,\n,\na,b\n1,2.5\n-3,400\n", "line 1 above"),
        ("Run 7, by Ann, on Monday\na,b\n1,2.5\n-3,400\n", "line 1 above"),
        ("Device,X1\nRate,100\n\na,b\n1,2.5\n-3,400\n", "lines 1 to 2 above"),
        ("Device:,X1\nRate:,100\na,b\n1,2.5\n-3,400\n", "lines 1 to 2 above"),
        ("# it's \"new\", \"yes\n#\na,b\n1,2.5\n-3,400\n", "lines 1 to 2 above"),
        ("# made by hand\n# a b\n1 2.5\n-3 400\n", "line 2 for the header although it is a comment"),
        ("a,b\nm/s,kg\n1,2.5\n-3,400\n", "lines 1 to 2 for the header, with its units"),
        ("a,b\n1,2.5\n,\n-3,400\n", "the empty row on line 3"),
        ("a,b\n1,2.5\n# paused, \"twice\n#7,8\n-3,400\n", "2 comments, the first on line 3"),
        ("a,b\n1,2.5\n\u{feff}a,b\n-3,400\n", "repeated header on line 3"),
        ("North\na,b\n1,2.5\n\nSouth\na,b\n-3,400\n", "section title on line 5"),
        ("a,b\n1,2.5\n-3,400\nTotal,402.5\n", "line 4 as a footer, starting `Total,402.5` (--footer 0"),
        ("a,b\n1,2.5\n-3,400\n\nSource: IMF, April 2016\nend\n", "lines 5 to 6 as a footer"),
        ("a,b\n1,2.5\n-3,400\nMade by Ann,\n", "line 4 as a footer"),
        ("```csv\na,b\n1,2.5\n-3,400\n```\n", "line 5 as a footer"),
    ] {
        let table = read(text);
        assert_eq!(show(&table), CLEAN, "{text:?}");
        assert!(table.notes.iter().any(|own| own.contains(note)), "{text:?}: {:?}", table.notes);
    }
}

#[test]
fn headers_are_told_from_data() {
    for (text, expected) in [
        ("1,1,NA,\n3,4,5,\n", "x1=[1.0, 3.0] x2=[1.0, 4.0] x3=[NaN, 5.0]"),
        ("Title\n1,2.5\n3,4.5\n", "x1=[1.0, 3.0] x2=[2.5, 4.5]"),
        ("5.1,3.5,setosa\n4.9,3,virginica\n", "x1=[5.1, 4.9] x2=[3.5, 3.0] x3=setosa/virginica"),
        ("land,2015,2016\nPeru,1.5,2\nChad,3,4\n", "land=Chad/Peru 2015=[1.5, 3.0] 2016=[2.0, 4.0]"),
        (",0,1\n0,2.5,3\n1,4,5\n", "column1=[0.0, 1.0] 0=[2.5, 4.0] 1=[3.0, 5.0]"),
        (",column1,b\n0,5,6\n", "column1_=[0.0] column1=[5.0] b=[6.0]"),
        ("dose,time\n1,5 min\n2,10 min\n3,15 min\n", "dose=[1.0, 2.0, 3.0] time=[5.0, 10.0, 15.0]"),
        ("lot,x\n#1,1\n#2,3\n", "lot=#1/#2 x=[1.0, 3.0]"),
        ("x\r\n1\r\n\"\"\r\n\r\n", "x=[1.0, NaN]"),
        ("\"a\" \"b\"\n\"1\" 5 6\n\"2\" 7 8\n", "column1=[1.0, 2.0] a=[5.0, 7.0] b=[6.0, 8.0]"),
        ("Size,,Mass\nx,y,m\n1,2,3\n", "x=[1.0] y=[2.0] m=[3.0]"),
        ("#,y\n1,2\n2,4\n", "#=[1.0, 2.0] y=[2.0, 4.0]"),
        ("Time (s) Volt (V)\n1 2.5\n3 4.5\n", "Time (s)=[1.0, 3.0] Volt (V)=[2.5, 4.5]"),
        ("bird name  mass\nred kite   1.5\nowl        2.5\n", "bird name=owl/red kite mass=[1.5, 2.5]"),
        ("flow rate\n1,5\n2,25\n", "flow rate=[1.5, 2.25]"),
        ("a\n1\n\n3\n\n\n", "a=[1.0, NaN, 3.0]"),
        ("a, b, c\td\n1\t2\n", "a, b, c=[1.0] d=[2.0]"),
        ("a;b,c\n1,2\n", "a;b=[1.0] c=[2.0]"),
        ("a, \"b, \"\"c\"\"\"\n1,2\n", "a=[1.0] b, \"c\"=[2.0]"),
        ("a,b\nx,y\nz,w\n", "a=x/z b=w/y"),
    ] {
        assert_eq!(outcome(text, &[]), expected, "{text:?}");
    }
}

#[test]
fn a_damaged_row_is_never_taken_for_a_title_or_a_footer() {
    for (text, expected) in [
        ("a,b\noops,2\n3,4\n5,6\n", "line 2, column `a`: `oops`"),
        ("name,b\nAnn,oops\nBo,4\nCy,6\n", "line 2, column `b`: `oops`"),
        (",b\n0,oops\n1,4\n2,6\n", "line 2, column `b`: `oops`"),
        ("a,b\n1,2\n3,4\noops,6\n", "line 4, column `a`: `oops`"),
        ("a,b\n1,2\n3,4\n5,not measured at all\n", "line 4, column `b`"),
        ("a\n1\n2\noops\n", "line 4, column `a`: `oops`"),
        ("a,b\n1,2\n3,4\n#DIV/0!,6\n", "line 4, column `a`: `#DIV/0!`"),
        ("a,b\n1,2\n3,4\n5\n", "b=[2.0, 4.0, NaN]"),
        ("s,a,b\nx,1,2\ny,3,4\nx,5\n", "b=[2.0, 4.0, NaN]"),
        ("s,b\naverage,1\ngood,2\naverage,3\n", "b=[1.0, 2.0, 3.0]"),
        ("s,b\nCA,1\nTX,2\nSD,3\n", "b=[1.0, 2.0, 3.0]"),
        ("s,b\nlow,1\n\nlow,\n", "b=[1.0, NaN]"),
        ("d,b\n24-01-15,1\n24-01-16,2\n", "line 2, column `d`: `24-01-15` may have"),
        ("s,b\nRome,1\nOslo,2\nNew York,\n", "b=[1.0, 2.0, NaN]"),
        ("s,b\n#1,1\n#2,2\nx,3\n", "b=[1.0, 2.0, 3.0]"),
    ] {
        let found = outcome(text, &[]);
        assert!(found.contains(expected), "{text:?}: {found}");
    }
}

#[test]
fn rows_of_summaries_are_left_out() {
    for end in ["Mean,1.5\nSEM,0.5", "Max,2\nMean,1.5", "\nSD,0.7", "Total (n=2),3"] {
        assert_eq!(outcome(&format!("s,b\nx,1\ny,2\n{end}\n"), &[]), "s=x/y b=[1.0, 2.0]", "{end}");
    }
    assert_eq!(outcome("b,s\n1,x\n2,y\n3,Total\n", &[]), "b=[1.0, 2.0] s=x/y");
}

#[test]
fn flags_override_the_guesses() {
    for (text, flags, expected) in [
        ("1,5\n2,5\n", &[("--separator", ";")][..], "x1=[1.5, 2.5]"),
        ("a:b\n1:2\n", &[("--separator", ":")], "a=[1.0] b=[2.0]"),
        ("1,2\n3,4\n", &[("--header", "1")], "1=[3.0] 2=[4.0]"),
        ("p,q\na,b\n1,2.5\n-3,400\n", &[("--header", "2")], CLEAN),
        ("u,1\nv,2\n", &[("--header", "none")], "x1=u/v x2=[1.0, 2.0]"),
        ("a,b\r\nx,\"y\r\n1,2.5\r\n7\r\n-3,400\r\n8\r\n9\r\n", &[("--skip", "2,4"), ("--skip", "6-")], CLEAN),
        ("a,b\n1,2.5\n-3,400\n9,9\n\n", &[("--footer", "1")], CLEAN),
        ("s,b\nx,1\nTotal,2\n", &[("--footer", "0")], "s=Total/x b=[1.0, 2.0]"),
        ("a,b\n1,2\n", &[("--header", "7")], "t has no row on line 7 to be the header"),
        ("a,b\n1,2\n", &[("--sheet", "1")], "t is text, so --sheet does not apply to it"),
        ("a,b\n1,2\n", &[("--decimal", "dot")], "--decimal takes point or comma, and not `dot`"),
    ] {
        assert_eq!(outcome(text, flags), expected, "{text:?}");
    }
}

#[test]
fn lines_are_those_an_editor_shows() {
    for end in ["\n", "\r\n", "\r"] {
        let table = read(&"\na,b\nx,1\n\n\"y\nz\",oops\nw,3\n".replace('\n', end));
        assert_eq!([0, 1, 2].map(|row| table.place(row)), ["line 3", "line 5", "line 7"]);
        assert!(show(&table).contains("line 6, column `b`: `oops`"));
    }
}

#[test]
fn broken_structure_is_refused_with_its_line() {
    for (text, start) in [
        ("", "t is empty"),
        ("\u{feff} \r\n\n", "t is empty"),
        ("a,b\n\n", "t has a header on line 1 but no rows"),
        ("a\n\n", "t has a header on line 1 but no rows"),
        (
            "a,b\n1,2\n3 4\n4,5\n",
            "t, line 3: expected 2 cells, as on line 1, but found 1; complete the row, or leave it out with --skip 3",
        ),
        ("a,b\n1,2,3\n", "t, line 2: expected 2 cells, as on line 1, but found 3; quote"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "t, line 2: expected 2 cells, as on line 1, but found 4; quote"),
        ("a,b, a\n1,2,3\n", "t, line 1: columns 1 and 3 are both named `a`"),
        ("\"a,b\n1,2\n", "t, line 1: the quote that opens cell 1 is not closed"),
        ("a,b\n1,\"x\n2,y\n", "t, line 2: the quote that opens cell 2 is not closed"),
        ("a,b\n1,\"x\n2,\"y\"\n", "t, line 2: the quote that opens cell 2 is not closed"),
        ("a,b\n1,2\n\0\0", "t, line 3: found binary data"),
        ("PK\x03\x04", "t is damaged, or is no workbook"),
    ] {
        let message = outcome(text, &[]);
        assert!(message.starts_with(start), "{text:?}: {message}");
    }
    let endless =
        |byte| Table::from_reader(std::io::repeat(byte), "t", &Options::default()).unwrap_err().to_string();
    assert!(endless(0).contains("line 1: found binary data"));
    assert!(endless(b'a').contains("line 1: cell 1 is longer than the limit"));
    assert!(endless(b',').contains("limit of 100,000 columns"));
}

#[test]
fn encodings_are_left_to_the_library() {
    let text = "Température (°C),lieu\n21,Genève\n22,Besançon\n";
    let wide = |bytes: fn(u16) -> [u8; 2]| {
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(bytes).collect::<Vec<u8>>()
    };
    let western = text.chars().map(|c| c as u8).collect();
    for bytes in [wide(u16::to_le_bytes), wide(u16::to_be_bytes), western] {
        assert_eq!(show(&try_read(bytes, &[]).unwrap()), show(&read(text)));
    }
    let table = try_read(b"\xe4\xe0\n1\n", &[("--encoding", "windows-1251")]).unwrap();
    assert_eq!(show(&table), "да=[1.0]");
}

#[test]
fn paths_are_read_or_explained() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |path| Table::read(path, &Options::default()).unwrap_err().to_string();
    assert!(refusal(folder.path().join("t.csv")).contains("no such file"));
    assert!(refusal(folder.path().to_owned()).contains("is a directory"));
}
