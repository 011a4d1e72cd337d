//! The loop that streams delimited text into a table.

use std::io::Read;

use crate::blocks::Blocks;
use crate::error::{Fault, TableError, lines, quoted};
use crate::footer::{self, Footer};
use crate::layout::Layout;
use crate::options::Options;
use crate::places::Places;
use crate::rows::{ASIDES, MOST_RAGGED, Rows};
use crate::sections;
use crate::table::Table;

/// The most blocks that are in memory, and shared among the threads, at a time. A wide table has fewer.
const BATCH_BLOCKS: usize = 32;

/// A block, its rows, and what was wrong with it. They are reused: page faults on fresh ones cost a third of the time.
type Slot = (Vec<u8>, Rows, Result<(), Fault>);

/// The rows of a text, before they are made columns.
pub(crate) struct Body<'o> {
    pub layout: Layout<'o>,
    pub rows: Rows,
    /// The line from which those of the rows count.
    pub first_line: u64,
}

impl<'o> Body<'o> {
    /// Reads UTF-8 for `table`, which has its name and takes the notes. `size` is its length in bytes, if that is known.
    pub fn read(
        reader: impl Read,
        size: Option<u64>,
        options: &'o Options,
        table: &mut Table,
    ) -> Result<Self, TableError> {
        let file = &table.name.clone();
        let unreadable = |cause| TableError::from_io(file, cause);
        let mut blocks = Blocks::new(reader, &options.skip).map_err(unreadable)?;
        let head = blocks.head();
        let length = head.len();
        let (layout, body) = Layout::find(head, file, options, &mut table.notes)?;
        let (first_line, above) = (body.line + 1, length - body.rest.len());
        blocks.consume(above);

        let width = layout.names.len();
        let mut batch: Vec<Slot> = Vec::new();
        batch.resize_with(((1 << 17) / width).clamp(2, BATCH_BLOCKS), || {
            (Vec::new(), Rows::new(width), Ok(()))
        });
        let (mut rows, mut has_more, mut guessed) = (Rows::new(width), true, None);
        let mut last_block_line = 0;
        while has_more {
            let mut used = 0;
            // Each block is parsed as soon as it has been read.
            rayon::in_place_scope(|scope| {
                for (block, part, outcome) in &mut batch {
                    has_more = blocks.next(layout.separator, block).map_err(unreadable)?;
                    used += 1;
                    if !has_more {
                        let Footer { end_of_data, guessed: footer } =
                            footer::find(block, &layout, options.footer).ok_or_else(|| {
                                TableError::of(
                                    file,
                                    "has too few rows near its end for that --footer; use --skip",
                                )
                            })?;
                        guessed = footer;
                        block.truncate(block.len() - end_of_data.rest.len());
                    }
                    scope.spawn(|_| *outcome = part.parse(block, &layout));
                    if !has_more {
                        break;
                    }
                }
                Ok(())
            })?;
            let mut line = first_line + rows.lines;
            let bytes: usize = batch.iter().map(|(block, ..)| block.len()).sum();
            let (mut parts, mut fault) = (Vec::new(), None);
            for (_, part, outcome) in &mut batch[..used] {
                fault = std::mem::replace(outcome, Ok(())).err().map(|fault| fault.locate(file, line));
                if fault.is_some() {
                    break;
                }
                (last_block_line, line) = (line, line + part.lines);
                parts.push(&*part);
            }
            if let Some(size) = size.filter(|_| has_more && rows.count == 0 && fault.is_none()) {
                // Pages that are never touched cost nothing, and growing a column would copy it.
                let expected =
                    parts.iter().map(|part| part.count).sum::<usize>() as f64 * size as f64 / bytes as f64;
                rows.columns.iter_mut().for_each(|column| column.reserve((1.2 * expected) as usize));
            }
            rows.append(&parts);
            if fault.is_some() || !has_more || rows.ragged.len() > MOST_RAGGED {
                ragged(&rows.ragged, file, first_line).or(fault).map_or(Ok(()), Err)?;
            }
        }
        drop(batch);

        for (what, (count, first)) in ASIDES.into_iter().zip(rows.asides).filter(|(_, (count, _))| *count > 0)
        {
            let line = first_line + first;
            table.notes.push(match count {
                1 => format!("left out the {what} on line {line}"),
                _ => format!("left out {count} {what}s, the first on line {line}"),
            });
        }
        match (rows.short.0, first_line + rows.short.1) {
        (0, _) => {}
        (1, line) => table.notes.push(format!("took the cells that line {line} lacks at its end for missing values")),
        (count, line) => table.notes.push(format!(
            "took the cells that {count} rows lack at their end for missing values, the first on line {line}"
        )),
    }
        if let Some((first, last, text)) = guessed {
            let lines = lines(last_block_line + first, last_block_line + last);
            table.notes.push(format!(
                "left out {lines} as a footer, starting {} (--footer 0 overrides this)",
                quoted(&text)
            ));
        }
        if rows.count == 0 {
            return Err(TableError::of(
                file,
                format!("has a header on line {} but no rows; add the data below it", layout.lines.0),
            ));
        }
        Ok(Self { layout, rows, first_line })
    }

    /// Makes the columns of `table`.
    pub fn finish(self, table: &mut Table) {
        let Self { layout, mut rows, first_line } = self;
        let header =
            if layout.header.is_empty() { "none".to_owned() } else { lines(layout.lines.0, layout.lines.1) };
        table.facts.push(("header", header));
        // Columns at the end that have neither a name nor a value come from trailing separators.
        let filled = rows.columns.iter().rposition(|column| !column.is_vacant()).map_or(0, |last| last + 1);
        rows.columns.truncate(filled.max(layout.required));
        (table.rows, table.places) = (rows.count, Places::of_lines(first_line, rows.index));
        table.finish(rows.columns, layout.names, layout.styles, &rows.totals, layout.options);
        for (column, name) in table.columns.iter_mut().zip(&layout.header) {
            column.is_unnamed = name.is_empty();
        }
        for (column, unit) in table.columns.iter_mut().zip(layout.units) {
            if column.unit.is_none() && column.labels.is_none() {
                column.unit = unit;
            }
        }
        sections::number(table, &rows.titles, layout.options.keeps_every_row);
    }
}

/// The error for the ragged rows, if there are any. Its advice leaves out all of them at once.
fn ragged(rows: &[(u64, String)], file: &str, first_line: u64) -> Option<TableError> {
    let (line, fault) = rows.first()?;
    let lines = Vec::from_iter(rows.iter().map(|(line, _)| (first_line + line).to_string())).join(",");
    // A long preamble may have lines that look like a header and like rows.
    let last = first_line + rows.last()?.0;
    let advice = match rows.len() {
        2..=MOST_RAGGED if first_line > 10 && last < first_line + 50 => {
            format!(
                ". If the table starts below line {last}, give --skip 1-{last}, or else leave out such rows with --skip {lines}"
            )
        }
        1 => format!(", or leave it out with --skip {lines}"),
        2..=MOST_RAGGED => format!(", or leave out all such rows with --skip {lines}"),
        _ => format!(". Over {MOST_RAGGED} rows are like it, so check --header and --separator"),
    };
    Some(Fault::new(*line, format!("{fault}{advice}")).locate(file, first_line))
}
