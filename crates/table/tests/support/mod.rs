#![allow(dead_code, reason = "each file of tests uses some")]

use evolute_table::{Options, Table, TableError, Values};

pub fn try_read(bytes: impl AsRef<[u8]>, flags: &[(&'static str, &str)]) -> Result<Table, TableError> {
    let mut options = Options::default();
    flags.iter().try_for_each(|(flag, value)| options.set(flag, value))?;
    Table::from_reader(bytes.as_ref(), "t", &options)
}

pub fn read(text: &str) -> Table {
    try_read(text, &[]).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

/// Each column's name and its numbers, labels or complaint, as text so that NaN compares equal to itself.
pub fn show(table: &Table) -> String {
    let columns = table.columns.iter().map(|column| match (&column.values, &column.labels) {
        (Values::Numbers(numbers), _) => format!("{}={numbers:?}", column.name),
        (Values::Text(_), Some(labels)) => format!("{}={}", column.name, labels.names.join("/")),
        _ => column.numbers("t").unwrap_err().to_string(),
    });
    columns.collect::<Vec<_>>().join(" ")
}

/// What reading gives: the table as [`show`] has it, or the error.
pub fn outcome(text: &str, flags: &[(&'static str, &str)]) -> String {
    try_read(text, flags).map_or_else(|error| error.to_string(), |table| show(&table))
}
