//! The loop that streams delimited text into a table.

use std::io::Read;

use crate::blocks::Blocks;
use crate::error::{Fault, TableError, lines, quoted};
use crate::footer::{self, Footer};
use crate::layout::Layout;
use crate::options::Options;
use crate::rows::{ASIDES, Rows};
use crate::table::Table;

/// The most blocks that are in memory, and shared among the threads, at a time. A wide table has fewer.
const BATCH_BLOCKS: usize = 32;

/// A block, its rows, and what was wrong with it. They are reused: page faults on fresh ones cost a third of the time.
type Slot = (Vec<u8>, Rows, Result<(), Fault>);

/// Reads UTF-8 into `table`, which has its name and its notes so far. `size` is its length in bytes, if that is known.
pub(crate) fn read(
    reader: impl Read,
    size: Option<u64>,
    options: &Options,
    table: &mut Table,
) -> Result<(), TableError> {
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
    batch.resize_with(((1 << 17) / width).clamp(2, BATCH_BLOCKS), || (Vec::new(), Rows::new(width), Ok(())));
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
        for (_, part, outcome) in &mut batch[..used] {
            std::mem::replace(outcome, Ok(())).map_err(|fault| fault.locate(file, line))?;
            (last_block_line, line) = (line, line + part.lines);
        }
        let parts: Vec<&Rows> = batch[..used].iter().map(|(_, part, _)| part).collect();
        if let Some(size) = size.filter(|_| has_more && rows.count == 0) {
            // Pages that are never touched cost nothing, and growing a column would copy it.
            let bytes: usize = batch.iter().map(|(block, ..)| block.len()).sum();
            let expected =
                parts.iter().map(|part| part.count).sum::<usize>() as f64 * size as f64 / bytes as f64;
            rows.columns.iter_mut().for_each(|column| column.reserve((1.2 * expected) as usize));
        }
        rows.append(&parts);
    }
    drop(batch);

    for (what, (count, first)) in ASIDES.into_iter().zip(rows.asides).filter(|(_, (count, _))| *count > 0) {
        let line = first_line + first;
        table.notes.push(match count {
            1 => format!("left out the {what} on line {line}"),
            _ => format!("left out {count} {what}s, the first on line {line}"),
        });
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
            format!("has a header on line {} but no rows; add the data below it", layout.line),
        ));
    }
    table
        .facts
        .push(("separator", if width == 1 { "none".to_owned() } else { layout.separator.to_string() }));
    table.facts.push((
        "header",
        if layout.header.is_empty() { "none".to_owned() } else { format!("line {}", layout.line) },
    ));
    // Columns at the end that have neither a name nor a value come from trailing separators.
    let filled = rows.columns.iter().rposition(|column| !column.is_vacant()).map_or(0, |last| last + 1);
    rows.columns.truncate(filled.max(layout.required));
    (table.rows, table.lines) = (rows.count, Some((first_line, rows.index)));
    table.finish(rows.columns, layout.names, &layout.styles, options, |line| {
        format!("line {}", first_line + line)
    });
    for (column, _) in table.columns.iter_mut().zip(&layout.header).filter(|(_, name)| name.is_empty()) {
        column.is_unnamed = true;
    }
    Ok(())
}
