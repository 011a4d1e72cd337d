//! Tables that span many blocks come back bit for bit, on any number of threads.

mod support;

use evolute_table::{Table, TableError};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn read_on(threads: usize, text: &str) -> Result<Table, TableError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| support::try_read(text, &[]))
}

const LABELS: [&str; 5] = ["plain", "5\"nail", "\"a,b;c\td\"", " \"two\nlines\" ", "\"say \"\"hi\"\"\n\""];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn written_tables_come_back(
        pattern in prop::collection::vec(
            (prop::num::f64::ANY, select(&LABELS[..]), prop::bool::weighted(0.1)),
            10..50,
        ),
        rows in 10..30_000_usize,
        (separator, mark) in select(&[(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("   ", ".")][..]),
        end in select(&["\n", "\r\n", "\r"][..]),
    ) {
        let mut text = format!("A title\nx{separator}label{separator}row\n");
        let (mut line, mut expected) = (3, Vec::new());
        for (row, &(x, label, blank_after)) in pattern.iter().cycle().take(rows).enumerate() {
            let (blank, number) = (if blank_after { "\n" } else { "" }, format!("{x:e}").replace('.', mark));
            let written = format!("{number}{separator}{label}{separator}{row}\n{blank}");
            expected.push((x, line));
            line += written.matches('\n').count() as u64;
            text += &written;
        }
        text += "Source: made up\n";
        for threads in [1, 3] {
            let table = read_on(threads, &text.replace('\n', end))?;
            prop_assert_eq!(table.rows, rows);
            let (xs, counter) = (table.columns[0].numbers("t")?, table.columns[2].numbers("t")?);
            for (row, &(x, line)) in expected.iter().enumerate() {
                prop_assert!(xs[row].to_bits() == x.to_bits() || xs[row].is_nan() && x.is_nan());
                prop_assert_eq!((counter[row], table.place(row)), (row as f64, format!("line {line}")));
            }
        }
    }

    #[test]
    fn any_jumble_of_words_is_read_or_refused(
        texts in prop::collection::vec("(,|,|\n|\n| |1|2|3|2024|Total|mean|mg|±|[(]|[)]|:30|PT|H|#|a|-|€){0,40}", 100),
    ) {
        for table in texts.iter().filter_map(|text| support::try_read(text, &[]).ok()) {
            for numbers in table.columns.iter().filter_map(|column| column.numbers("t").ok()) {
                prop_assert_eq!(numbers.len(), table.rows);
            }
        }
    }

    #[test]
    fn any_jumble_is_read_or_refused(texts in prop::collection::vec("[,;\t\"\r\n 1.ea%#:/\u{feff}-]{0,24}", 200)) {
        for table in texts.iter().filter_map(|text| support::try_read(text, &[]).ok()) {
            for numbers in table.columns.iter().filter_map(|column| column.numbers("t").ok()) {
                prop_assert_eq!(numbers.len(), table.rows);
            }
        }
    }
}

#[test]
fn the_first_fault_far_down_is_the_one_reported() {
    // More than one batch of blocks.
    let good = "1.25,2.5\r\n".repeat(1_000_000);
    for threads in [1, 3] {
        let table = read_on(threads, &format!("a,b\n{good}1,x\n{good}1,y\n")).unwrap();
        assert!(
            table.columns[1].numbers("t").unwrap_err().to_string().contains("line 1000002, column `b`: `x`")
        );
        let refusal = |text: String| read_on(threads, &text).unwrap_err().to_string();
        assert!(
            refusal(format!("a,b\n{good}1,2,3\n{good}1,2,3\n")).contains("line 1000002: expected 2 cells")
        );
        assert!(
            refusal(format!("a,b\n{good}\"{good}"))
                .contains("line 1000002: cell 1 is longer than the limit of 1 MB, or its quote")
        );
    }
}

#[test]
fn blank_lines_and_cells_longer_than_a_block_are_read() {
    let gap = "\n".repeat(600_000);
    let table = read_on(2, &format!("a\n1{gap}2\n")).unwrap();
    assert_eq!(table.rows, 600_001);
    assert_eq!(table.columns[0].numbers("t").unwrap().last(), Some(&2.0));

    let table = read_on(2, &format!("a,b\n\"x{gap}\",1\ny,2\n")).unwrap();
    assert_eq!(table.place(1), "line 600003");
}
