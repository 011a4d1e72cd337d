//! The `inspect` command.

use std::io::{self, Write};
use std::time::Instant;

use console::{Alignment, measure_text_width, pad_str, style};
use evolute::{ColumnSummary, Inspection, json};

use crate::args::Shared;
use crate::args::data::Data;
use crate::error::Failure;
use crate::output;

/// A longer header is cut short.
const WIDEST: usize = 36;

pub fn run(data: &Data, shared: &Shared) -> Result<(), Failure> {
    let start = Instant::now();
    let table = data.read_quietly()?;
    let reading = start.elapsed();
    let inspection = table.inspect();
    output::notes(&inspection.notes);
    inspection
        .columns
        .iter()
        .flat_map(|column| &column.problem)
        .for_each(|problem| output::tell("warning", problem));
    if shared.json {
        output::json(json::inspection(&inspection, reading))?;
    } else {
        output::print(|out| write(out, &inspection))?;
    }
    Ok(())
}

fn write(out: &mut dyn Write, Inspection { layout, rows, columns, .. }: &Inspection) -> io::Result<()> {
    let plural = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    writeln!(out, "{} and {}", plural(*rows, "row"), plural(columns.len(), "column"))?;
    let facts = ["format", "compression", "encoding", "sheet", "separator", "header"];
    for (fact, value) in facts.into_iter().filter_map(|fact| layout.get_key_value(fact)) {
        writeln!(out, "  {fact:<12}{}", value.escape_debug())?;
    }
    let header = |column: &ColumnSummary| column.column.replace(char::is_control, " ");
    let width = columns
        .iter()
        .map(|column| measure_text_width(&header(column)))
        .fold("column".len(), usize::max)
        .min(WIDEST);
    writeln!(
        out,
        "\n{}",
        style(format!("{:width$}  {:9}{:9}{:>7}  values", "column", "kind", "role", "missing")).dim()
    )?;
    for column in columns {
        let ColumnSummary { kind, role, missing, description, .. } = column;
        let header = header(column);
        let missing = missing.map_or("?".to_owned(), |count| count.to_string());
        let line = format!(
            "{}  {kind:9}{role:9}{missing:>7}  {description}",
            pad_str(&header, width, Alignment::Left, Some("..."))
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    let mut aliased = columns.iter().filter(|column| column.name != column.column).peekable();
    if aliased.peek().is_some() {
        writeln!(out, "\nIn formulas and flags:")?;
    }
    aliased.try_for_each(|column| writeln!(out, "  {} is the column {:?}", column.name, column.column))
}
