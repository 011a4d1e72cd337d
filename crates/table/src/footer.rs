//! Finds what stands below the data: totals, a source, remarks.
//!
//! A last row that is merely damaged must stay, so that it is reported as any other would be.

use crate::cell::{Cell, Style};
use crate::cursor::Place;
use crate::layout::Layout;
use crate::sample::{Row, Sample};

const SUMMARIES: [&str; 19] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "mean",
    "average",
    "avg",
    "median",
    "min",
    "max",
    "std",
    "sd",
    "stdev",
    "count",
    "gesamt",
    "summe",
    "totaal",
    "totale",
    "итого",
];

pub(crate) struct Footer<'a> {
    /// Just after the last row of data.
    pub end_of_data: Place<'a>,
    /// The first and last lines that were guessed to be a footer, counted in the block from 0, and the text of the first.
    pub guessed: Option<(u64, u64, String)>,
}

/// Looks at the last `block`. `given` is the number of rows that the user named, and nothing comes back
/// if the block has fewer.
pub(crate) fn find<'a>(block: &'a [u8], layout: &Layout<'_>, given: Option<usize>) -> Option<Footer<'a>> {
    let Sample { rows, fault } = Sample::new(block, layout.separator, usize::MAX);
    let last = rows.last().map_or(Place { rest: block, line: 0 }, |row| row.end);
    if fault.is_some() {
        return Some(Footer { end_of_data: Place { rest: &[], line: 0 }, guessed: None });
    }
    let count = given.unwrap_or_else(|| {
        (0..rows.len()).rev().take_while(|&at| is_footer(&rows[..=at], layout)).take(500).count()
    });
    let (data, footer) = rows.split_at(rows.len().checked_sub(count)?);
    let guessed = footer
        .first()
        .filter(|_| given.is_none())
        .map(|first| (first.start.line, last.line - 1, first.text().into_owned()));
    let end_of_data = match data.last() {
        // Comments past the limit of a sample have not been looked at.
        Some(_) if count == 0 && last.rest.iter().any(u8::is_ascii_alphanumeric) => {
            Place { rest: &[], line: 0 }
        }
        Some(row) => row.end,
        None => Place { rest: block, line: 0 },
    };
    Some(Footer { end_of_data, guessed })
}

/// Whether the last of `rows` is part of a footer.
fn is_footer(rows: &[Row<'_>], layout: &Layout<'_>) -> bool {
    let (row, above) = rows.split_last().expect("there is a row");
    let (fits, (values, words)) = (layout.fits(&row.cells), row.tally(&layout.valued));
    let Some((column, lead)) = row.filled().next().filter(|_| !row.is_comment) else {
        return !fits || values == 0;
    };
    if Cell::read(lead, Style::default()) != Cell::Word && (fits || Cell::is_value(lead))
        || layout.missing.iter().any(|mark| mark == lead)
    {
        return false;
    }
    let is_over_values = layout.valued.get(column) == Some(&true);
    let cells_above = || above.iter().filter_map(|row| row.cells.get(column));
    if SUMMARIES.contains(&lead.trim_end_matches(':').to_lowercase().as_str()) && !above.is_empty() {
        // `average` may be a grade, and `max` a setting.
        let is_graded = || {
            layout.styles.get(column).is_some_and(|style| style.is_labelled)
                || cells_above().any(|cell| cell == lead)
        };
        return is_over_values || !is_graded();
    }
    let is_data = |row: &&Row| layout.fits(&row.cells) && matches!(row.tally(&layout.valued), (1.., 0));
    let stands_apart = rows.iter().rev().take_while(|row| !is_data(row)).take(500).any(|row| row.follows_gap);
    let is_prose =
        lead.contains(':') || lead.starts_with(['*', '(', '©', '`']) || lead.split_whitespace().count() > 2;
    let is_alone = row.filled().nth(1).is_none();
    let is_name = || {
        layout.styles.get(column).is_some_and(|style| style.is_text)
            && cells_above().any(|cell| cell.split_whitespace().count() > 2 || cell.contains(':'))
    };
    match (fits, is_over_values) {
        (false, true) => values <= 1,
        (false, false) => stands_apart || (values == 0 && is_prose),
        (true, true) if is_alone && layout.required > 1 => stands_apart || is_prose || lead.contains(' '),
        (true, true) => {
            (stands_apart && (is_prose || words > 1))
                || lead.ends_with(':')
                || (is_prose && values == 0 && lead.contains(": "))
        }
        (true, false) => {
            layout.required > 1
                && values == 0
                && (is_alone || words > 0)
                && (stands_apart || (is_prose && !is_name()))
                && layout.valued.contains(&true)
        }
    }
}
