//! Tables that span many blocks come back bit for bit, on any number of threads.

use evolute_table::{Table, TableError, Values};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn read_on(threads: usize, text: &str) -> Result<Table, TableError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| Table::from_reader(text.as_bytes(), "t.csv"))
}

const LABELS: [&str; 5] = ["plain", "5\" nail", "\"a,b;c\td\"", " \"two\nlines\" ", "\"say \"\"hi\"\"\n\""];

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
            1..50,
        ),
        rows in 1..30_000_usize,
        separator in select(&[",", ";", "\t"][..]),
        end in select(&["\n", "\r\n", "\r"][..]),
    ) {
        let mut text = format!("x{separator}label{separator}row\n");
        let (mut line, mut expected) = (2, Vec::new());
        for (row, &(x, label, blank_after)) in pattern.iter().cycle().take(rows).enumerate() {
            let blank = if blank_after { "\n" } else { "" };
            let written = format!("{x:e}{separator}{label}{separator}{row}\n{blank}");
            expected.push((x, line));
            line += written.matches('\n').count() as u64;
            text += &written;
        }
        for threads in [1, 3] {
            let table = read_on(threads, &text.replace('\n', end))?;
            prop_assert_eq!(table.rows(), rows);
            let xs = table.columns()[0].numbers("t.csv")?;
            let counter = table.columns()[2].numbers("t.csv")?;
            for (row, &(x, line)) in expected.iter().enumerate() {
                prop_assert!(xs[row].to_bits() == x.to_bits() || xs[row].is_nan() && x.is_nan());
                prop_assert_eq!((counter[row], table.line_of(row)), (row as f64, line));
            }
        }
    }

    #[test]
    fn any_jumble_is_read_or_refused(texts in prop::collection::vec(
        "[,;\t\"\r\n 1.ea%\u{feff}-]{0,24}",
        2000,
    )) {
        for text in texts {
            let Ok(table) = Table::from_reader(text.as_bytes(), "t.csv") else { continue };
            prop_assert!(table.line_of(table.rows() - 1) >= table.rows() as u64);
            for numbers in table.columns().iter().filter_map(|c| c.numbers("t.csv").ok()) {
                prop_assert_eq!(numbers.len(), table.rows());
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
        assert_eq!(table.columns()[1].values, Values::Mixed { line: 1_000_002, text: "x".into() });
        let ragged = read_on(threads, &format!("a,b\n{good}1\n{good}1,2,3\n"));
        assert!(matches!(ragged, Err(TableError::Ragged { line: 1_000_002, found: 1, .. })));
        let unclosed = read_on(threads, &format!("a,b\n{good}\"{good}"));
        assert!(matches!(unclosed, Err(TableError::UnclosedQuote { line: 1_000_002, .. })));
    }
}

#[test]
fn blank_lines_and_cells_longer_than_a_block_are_read() {
    let gap = "\n".repeat(600_000);
    let table = read_on(2, &format!("a\n1{gap}2{gap}")).unwrap();
    assert_eq!(table.rows(), 600_001);
    assert_eq!(table.columns()[0].numbers("t.csv").unwrap().last(), Some(&2.0));

    let table = read_on(2, &format!("a,b\n\"x{gap}\",1\ny,2\n")).unwrap();
    assert_eq!(table.line_of(1), 600_003);
}
