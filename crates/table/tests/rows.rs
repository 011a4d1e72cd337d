//! Rows that are no plain data: totals, short rows, rows of a header, and blocks.

mod support;

use evolute_table::{Options, Table};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::{outcome, read, show};

fn numbers(table: &Table, column: usize) -> &[f64] {
    table.columns[column].numbers("t").unwrap()
}

#[test]
fn totals_are_left_out_wherever_they_stand() {
    let (north, south) = ("North,1,10\nNorth,2,30\n", "South,4,50\nSouth,8,70\n");
    for rows in [
        format!("{north}North Total,3,40\n{south}South Total,12,120\nGrand Total,15,160\n"),
        format!("{north}Total,3,40\n{south}Total,12,120\n"),
        format!("{north}Subtotal (North):,3,40\n\n{south}Subtotal (South):,12,120\n"),
        format!("Total,15,160\n{north}{south}"),
        format!("All,15,160\nTotal for North,3,40\n{north}Total for South,12,120\n{south}"),
        format!("{north}Nord Ergebnis,3,40\n{south}Süd Ergebnis,12,120\n"),
        format!("{north},3,40\n{south},12,120\n"),
        format!("{north}Mean,1.5,20\nSD,0.7,14\n{south}Mean,6,60\nSD,2.8,14\n"),
        format!("{north}North Total,,40\n{south}South Total,,999\n"),
    ] {
        let table = read(&format!("region,a,b\n{rows}"));
        assert_eq!(
            show(&table),
            "region=North/South a=[1.0, 2.0, 4.0, 8.0] b=[10.0, 30.0, 50.0, 70.0]",
            "{rows}"
        );
        assert!(table.notes.iter().any(|note| note.contains("--real total")), "{rows}");
    }
    let years = read("year,b\n2023,1\n2023,2\n2023 Total,3\n2024,4\n");
    assert_eq!(
        (&*show(&years), &*years.place(2)),
        ("year=[2023.0, 2023.0, 2024.0] b=[1.0, 2.0, 4.0]", "line 5")
    );
    assert_eq!(
        show(&read("day,b\n1970-01-02,1\nJanuary total,1\n1970-02-01,2\n")),
        "day=[1.0, 31.0] b=[1.0, 2.0]"
    );
    assert_eq!(read("a,b\n1,7\n2,3\n3,9\n4,1\n10,20\n").rows, 4);
    assert!(
        outcome("s,b\nx,1\ny,2\nTotal,3\nz,4\n", &[("--real", "total")]).ends_with("[1.0, 2.0, 3.0, 4.0]")
    );
}

#[test]
fn totals_are_found_among_many_names_and_blocks() {
    let group = |at: usize| format!("g{at},1.5\ng{at},{at}\ng{at} Total,{}.5\n", at + 1);
    let rows: String = (1..30_000).map(group).collect();
    let table = read(&format!("name,b\n{rows}"));
    assert_eq!((table.rows, &*table.place(table.rows - 1)), (2 * 29_999, "line 89997"));
}

#[test]
fn labels_that_only_sound_like_totals_stay() {
    for rows in [
        "Shell,386,27\nBP,248,15\nTotal,237,21\nEni,93,5\n",
        "Nitrate,1.2,3\nTotal phosphorus,0.4,3\nNitrate,1.4,4\nTotal phosphorus,0.5,4\n",
        "partial,12,4\nannular,33,7\ntotal,20,5\npartial,18,2\ntotal,41,9\nannular,7,3\n",
        "good,3,1\npoor,1,9\naverage,2,4\ngood,4,2\naverage,7,7\npoor,1,1\n",
        "a,1,2\nb,2,4\nc,3,6\n",
    ] {
        assert_eq!(read(&format!("s,a,b\n{rows}")).rows, rows.lines().count(), "{rows}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chance_makes_no_totals(
        rows in prop::collection::vec(
            (prop::sample::select(&["total", "average", "Total fat", "all", "", "x", "y"][..]), -9..10, 0..5, 1..99),
            80,
        ),
    ) {
        let rows: String = rows.iter().map(|(label, a, b, c)| format!("{label},{a},{b},{c}\n")).collect();
        prop_assert_eq!(read(&format!("s,a,b,c\n{rows}x,1,1,1\n")).rows, 81);
    }
}

#[test]
fn absent_last_cells_are_missing() {
    for (text, expected) in [
        (
            "a,b,c\n1,2,3\n4,5\n6\n7,8,9\n",
            "a=[1.0, 4.0, 6.0, 7.0] b=[2.0, 5.0, NaN, 8.0] c=[3.0, NaN, NaN, 9.0]",
        ),
        ("s;b;note\nx;1,5\n\ny;2,5\nz;3,5\n", "s=x/y/z b=[1.5, 2.5, 3.5] note=[NaN, NaN, NaN]"),
        ("a b c\n1 2 3\n40 50\n6 7 8\n", "a=[1.0, 40.0, 6.0] b=[2.0, 50.0, 7.0] c=[3.0, NaN, 8.0]"),
        (
            " a   b   c\n 1   2   3\n 4   5\n 6   7   8\n",
            "a=[1.0, 4.0, 6.0] b=[2.0, 5.0, 7.0] c=[3.0, NaN, 8.0]",
        ),
    ] {
        assert_eq!(outcome(text, &[]), expected, "{text:?}");
    }
    assert_eq!(read("a,b\n1 g,2 s\n\n3 g,4 s\n5 g,6 s\n").rows, 3);
    let blank = outcome(" a   b   c\n 1   2   3\n 4       5\n 6   7   8\n", &[]);
    assert!(blank.starts_with("t, line 3: expected 3 cells"), "{blank}");
}

#[test]
fn one_flag_leaves_out_every_ragged_row() {
    let text = "a,b,c\n1,2,3\n4 5,6\n7,8,9\n1,2,3,4\n2,3,4\n";
    assert!(outcome(text, &[]).ends_with("--skip 3,5"));
    assert_eq!(outcome(text, &[("--skip", "3,5")]), "a=[1.0, 7.0, 2.0] b=[2.0, 8.0, 3.0] c=[3.0, 9.0, 4.0]");
}

#[test]
fn headers_of_several_rows_give_names_and_units() {
    for (header, expected) in [
        ("t,a,b\ns,mV,-\n", "t [s], a [mV], b"),
        ("t,a,b\n,(kg),\n", "t, a [kg], b"),
        ("axis,1,2\nsecond,Volt,Volt\n", "axis [second], 1 [Volt], 2 [Volt]"),
        ("# t,a,b\n# (s),(m),(m)\n", "t [s], a [m], b [m]"),
        ("t,T,T\nmin,°C,°F\n", "t [min], T (°C) [°C], T (°F) [°F]"),
        ("logger,site,7,v2,x\nt,T,rain\nTS,Deg C,mm\n,Avg,Tot\n", "t [TS], T [Deg C], rain [mm]"),
        ("t,T,T\ns,K,K\n,Avg,Max\n", "t [s], T Avg [K], T Max [K]"),
        (",left,right\nt,x,x\n", "t, left x, right x"),
        (",left,right\nt,x,x\ns,m,m\n", "t [s], left x [m], right x [m]"),
        ("t,size,\n,x,y\n", "t, x, y"),
        (",size,size\n,x,y\nday,,\n", "day, x, y"),
        ("Before,,After\n2023,2024,2025\n", "Before 2023, Before 2024, After 2025"),
        ("Sales,,\n2023,2024,2025\n", "2023, 2024, 2025"),
        ("X,CH1,CH2,Start\nSequence,Volt,Volt,-1e-3\n", "X [Sequence], CH1 [Volt], CH2 [Volt], Start"),
    ] {
        let table = read(&format!("{header}1,2.5,3.5\n2,4.5,5.5\n3,6.5,7.5\n"));
        let names = table.columns.iter().map(|column| match &column.unit {
            Some(unit) => format!("{} [{unit}]", column.name),
            None => column.name.clone(),
        });
        assert_eq!(
            (&*Vec::from_iter(names).join(", "), numbers(&table, 1)),
            (expected, &[2.5, 4.5, 6.5][..])
        );
    }
    let scope = outcome("X,CH1,Start,Step,\nSequence,Volt,-1e-3,1e-5,\n1,3.5,\n2,5,\n3,6,\n", &[]);
    assert_eq!(scope, "X=[1.0, 2.0, 3.0] CH1=[3.5, 5.0, 6.0] Start=[NaN, NaN, NaN] Step=[NaN, NaN, NaN]");
    assert_eq!(outcome("a,a\n1,2\n3,4\n", &[("--header", "1-2")]), "a 1=[3.0] a 2=[4.0]");
    assert_eq!(read(&"a,b\nm,kg\n1,2\n5,3\n".repeat(2)).rows, 4);
}

#[test]
fn a_first_row_of_data_is_no_part_of_the_header() {
    for text in
        ["a,b\nND,<LOD\n1,2\n3,4\n", "a,b\noff,off\n1,2\n3,4\n", "s,a,b\nAnn,ill,away\nBo,1,2\nCy,3,4\n"]
    {
        assert!(outcome(text, &[]).contains("line 2, column `a`"), "{text:?}");
    }
    assert_eq!(read("born,died\n1879,1955\n1643,1727\n1867,1934\n").rows, 3);
    assert_eq!(read("t,x,\n0,1,0\n0.1,0.9,0.2\n0.2,0.8,0.4\n").rows, 3);
}

#[test]
fn blocks_gain_a_column_that_numbers_them() {
    let (first, second) = ("1,5\n2,6\n3,7\n", "1,8\n2,9\n3,4\n");
    for between in ["##END=\n##TITLE= dark\n", "\n\n", ",\n", "x,y\n", "Dark\nx,y\n"] {
        let table = read(&format!("x,y\n{first}{between}{second}"));
        assert_eq!(
            table.columns[2].labels.as_ref().unwrap().codes,
            [0.0, 0.0, 0.0, 1.0, 1.0, 1.0],
            "{between}"
        );
    }
    for text in [
        format!("x,y\n{first}{second}"),
        format!("x,y\n{first}# paused\n4,8\n5,9\n6,10\n"),
        "x,y\n1,5\n7,2\n3,7\n\n2,8\n9,1\n4,4\n".to_owned(),
        "x,y\n1,1\n1,2\n1,3\n\n2,1\n2,2\n2,3\n".to_owned(),
    ] {
        assert_eq!(read(&text).columns.len(), 2, "{text:?}");
    }
}

#[test]
fn every_row_keeps_its_place_on_request() {
    let mut options = Options::default();
    options.keeps_every_row = true;
    let text = "a,b\n1,2\n#NV,3\n#WERT!,4\n#5,5\n# paused, twice\nTotal,14\n,\n6,7\n";
    let table = Table::from_reader(text.as_bytes(), "t", &options).unwrap();
    assert_eq!(show(&table), "a=[1.0, NaN, NaN, NaN, NaN, NaN, 6.0] b=[2.0, 3.0, 4.0, 5.0, NaN, NaN, 7.0]");
    assert!(outcome("a,b\n1,2\n#WERT!,4\n5,6\n", &[]).contains("line 3, column `a`: `#WERT!`"));
}
