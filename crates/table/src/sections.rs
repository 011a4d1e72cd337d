//! Numbers the blocks of a file that holds several runs of the same columns, such as a few spectra.
//!
//! Lines that are no data do not show that alone, since pages and joined files have them too. Blocks each have a
//! title, or each start their first columns anew.

use crate::column::{Column, Values};
use crate::error::quoted;
use crate::labels::Labels;
use crate::table::Table;

const LEAST_ROWS: usize = 3;
/// More blocks are steps of a series, and get a column of numbers in place of labels.
const MOST_LABELLED: usize = 30;

/// Adds a column that numbers the blocks, if there are several and no column tells them apart. `titles` are the
/// lines of the titles between them. If the table `has_empty_rows`, those may part them too.
pub(crate) fn number(table: &mut Table, titles: &[u64], has_empty_rows: bool) {
    let numbers = table.columns.iter().filter_map(|column| match &column.values {
        Values::Numbers(numbers) => Some(&numbers[..]),
        _ => None,
    });
    let titled = titles.iter().map(|&line| table.places.rows_above(line, table.rows)).collect();
    // In a file with a blank line after every row, those mean nothing.
    let gaps = table.places.gaps();
    let axes = if LEAST_ROWS * gaps <= table.rows && (gaps > 0 || has_empty_rows) { 2 } else { 0 };
    let restarted = numbers.take(axes).filter_map(|axis| restarts(table, axis));
    let Some(ends) = [titled].into_iter().chain(restarted).find_map(|starts| ends(starts, table.rows)) else {
        return;
    };
    if table.columns.iter().any(|column| tells_apart(column, &ends)) {
        return;
    }
    let mut name = "block".to_owned();
    while table.columns.iter().any(|column| column.name == name) {
        name.push('_');
    }
    table.notes.push(format!(
        "added the column {}, which numbers {} blocks of rows, the second from {} (--ignore {name} joins them)",
        quoted(&name),
        ends.len(),
        table.place(ends[0])
    ));
    let mut codes = Vec::with_capacity(table.rows);
    ends.iter().enumerate().for_each(|(code, &end)| codes.resize(end, code as f64));
    let column = if ends.len() <= MOST_LABELLED {
        Column::of_labels(
            name,
            Labels { names: (1..=ends.len()).map(|block| block.to_string()).collect(), codes },
        )
    } else {
        Column::of_numbers(name, codes.into_iter().map(|code| code + 1.0).collect())
    };
    // As an unnamed column, it cannot pass for the target.
    table.columns.push(Column { is_unnamed: true, ..column });
}

/// The rows at which `axis` starts anew, if it rises or falls between them and each follows a line that is no data.
fn restarts(table: &Table, axis: &[f64]) -> Option<Vec<usize>> {
    let mut cells = axis.iter().copied().enumerate().filter(|(_, value)| !value.is_nan());
    let (mut last, mut direction, mut starts) = (cells.next()?, 0.0, Vec::new());
    for (row, value) in cells {
        let step = value - last.1;
        if step == 0.0 || step * direction < 0.0 {
            if table.places.line_of(row) == table.places.line_of(last.0) + 1 {
                return None;
            }
            starts.push(row);
            direction = 0.0;
        } else {
            direction = step.signum();
        }
        last = (row, value);
    }
    Some(starts)
}

/// The row after each block, if those that `start` after the first make several that are long enough.
fn ends(mut starts: Vec<usize>, rows: usize) -> Option<Vec<usize>> {
    let first = *starts.first()?;
    starts.push(rows);
    (first >= LEAST_ROWS && starts.windows(2).all(|pair| pair[1] >= pair[0] + LEAST_ROWS)).then_some(starts)
}

/// Whether a column has one value in each block, and another in the next.
fn tells_apart(column: &Column, ends: &[usize]) -> bool {
    let cells = match (&column.values, &column.labels) {
        (Values::Numbers(numbers), _) => numbers,
        (_, Some(labels)) => &labels.codes,
        _ => return false,
    };
    let (mut start, mut last) = (0, None);
    ends.iter().all(|&end| {
        let mut block = cells[std::mem::replace(&mut start, end)..end].iter().filter(|cell| !cell.is_nan());
        let first = block.next();
        first.is_some()
            && std::mem::replace(&mut last, first) != first
            && block.all(|cell| Some(cell) == first)
    })
}
