//! Finds the line of names among whatever stands above the data.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::cell::{Cell, Style};
use crate::cursor::{Cursor, Place};
use crate::error::{lines, quoted};
use crate::sample::{Row, Sample};
use crate::separator::{COMMA, Separator};

/// Enough to tell a row of units from a row of names. Brackets, digits and signs between them are free.
const UNITS: &str = "m mm cm km nm um µm μm s sec ms us µs μs ns min h hr d day days yr year years g kg mg ug µg K C F degC deg rad \
    V mV kV A mA uA µA W mW kW MW kWh J kJ eV keV MeV N kN Nm Pa hPa kPa MPa GPa bar mbar atm psi Hz kHz MHz GHz rpm mol mmol M mM \
    L l mL ml ppm ppb dB T ohm Ohm Ω in ft lb mph knots a u au counts";

/// The top of a table.
pub(crate) struct Header<'a> {
    /// The line of the names, from 1, and the names. Some may be empty.
    pub names: Option<(u64, Vec<String>)>,
    /// Where the data starts.
    pub body: Place<'a>,
    /// The cells in a row of data, without any that are always empty at the end.
    pub width: usize,
    /// Whether each column holds values, not words.
    pub valued: Vec<bool>,
}

/// The rows of a sample, with what most of them have in common.
struct Shape<'s, 'a> {
    sample: &'s Sample<'a>,
    rows: Vec<&'s Row<'a>>,
    separator: Separator,
    width: usize,
    valued: Vec<bool>,
}

impl<'a> Header<'a> {
    /// `given` is the line that the user named, or 0 for none. The sample has a row. The error is about that line.
    pub fn find(
        sample: &Sample<'a>,
        separator: Separator,
        given: Option<u64>,
        notes: &mut Vec<String>,
    ) -> Result<Self, String> {
        let shape = Shape::of(sample, separator, given.unwrap_or(0));
        let header = match given {
            Some(0) => None,
            Some(line) => {
                let row = sample.rows.iter().find(|row| row.start.line + 1 == line);
                Some(row.ok_or_else(|| format!("has no row on line {line} to be the header"))?)
            }
            None => shape.names(notes),
        };
        let first = header
            .or_else(|| shape.rows.iter().copied().find(|row| given.is_some() || shape.may_be_data(row)));
        let first = first.or(shape.rows.first().copied()).ok_or("has only comments")?;
        let above: Vec<&Row> =
            sample.rows.iter().take_while(|row| row.start.line < first.start.line).collect();
        if let ([top, ..], [.., last], None) = (&above[..], &above[..], given) {
            let (lines, text) = (lines(top.start.line + 1, last.start.line + 1), quoted(&top.text()));
            notes
                .push(format!("left out {lines} above the table, starting {text} (--header overrides this)"));
        }
        let Some(header) = header else {
            notes.extend(given.is_none().then(|| {
                format!("took line {} for data, not names, so the columns are x1 and so on (--header overrides this)", first.start.line + 1)
            }));
            return Ok(Self { names: None, body: first.start, width: shape.width, valued: shape.valued });
        };
        let mut below = shape.rows.iter().filter(|row| row.start.line >= header.end.line).peekable();
        let mut body = header.end;
        if let Some(units) = below.next_if(|row| given.is_none() && shape.is_units(row)) {
            let (line, text) = (units.start.line + 1, quoted(&units.text()));
            notes.push(format!("left out line {line} as units, {text} (--header overrides this)"));
            body = units.end;
        }
        let is_rule =
            |row: &&&Row| row.text().contains("----") && row.text().chars().all(|c| "-=+:| \t".contains(c));
        let is_pipe_rule = |row: &&&Row| {
            separator == Separator::Byte(b'|') && row.text().chars().all(|c| "-:| ".contains(c))
        };
        body = below.next_if(|row| is_rule(row) || is_pipe_rule(row)).map_or(body, |rule| rule.end);
        let mut names: Vec<String> = shape
            .cells(header)
            .iter()
            .map(|name| name.replace("\r\n", " ").replace(['\r', '\n'], " "))
            .collect();
        if names.len() + 1 == shape.width && shape.has_row_names(header) {
            notes.push(
                "the header is one name short, so took the first column for the rows' names".to_owned(),
            );
            names.insert(0, String::new());
        }
        Ok(Self {
            names: Some((header.start.line + 1, names)),
            body,
            width: shape.width,
            valued: shape.valued,
        })
    }
}

impl<'s, 'a> Shape<'s, 'a> {
    /// Only the rows below the line `from` count.
    fn of(sample: &'s Sample<'a>, separator: Separator, from: u64) -> Self {
        let (rows, cells): (Vec<_>, _) =
            (sample.plain_rows().filter(|row| row.start.line >= from).collect(), sample.width());
        let usual = || rows.iter().filter(|row| row.cells.len() == cells);
        let mut tallies = vec![(0, 0); cells];
        for row in usual().filter(|row| cells == 1 || !is_title(row)).take(1_000) {
            for (column, cell) in row.filled() {
                match Cell::read(cell, Style::default()) {
                    Cell::Word => tallies[column].1 += 1,
                    Cell::Missing => {}
                    _ => tallies[column].0 += 1,
                }
            }
        }
        // One of the words is the name.
        let valued = tallies.into_iter().map(|(values, words)| values > 0 && values + 1 >= words).collect();
        let width = usual().map(|row| row.filled_width()).max().unwrap_or(0);
        Self { sample, rows, separator, width, valued }
    }

    fn valued_count(&self) -> usize {
        self.valued.iter().filter(|valued| **valued).count()
    }

    fn may_be_data(&self, row: &Row<'_>) -> bool {
        self.width == 1
            || (row.cells.len() >= self.width && !is_title(row))
            || row.filled().all(|(_, cell)| Cell::is_value(cell))
    }

    /// The row of names, if there is one.
    fn names(&self, notes: &mut Vec<String>) -> Option<&'s Row<'a>> {
        let count = self.valued_count();
        let is_data = |row: &&Row| {
            self.may_be_data(row) && matches!(row.tally(&self.valued), (values, 0) if 2 * values > count)
        };
        let data = self.rows.iter().position(is_data);
        // A data row with a bad cell competes too. It has no more words than the header, and stands below it.
        let rank = |row: &Row<'a>| {
            let cells = self.cells(row);
            let over_values = cells
                .iter()
                .zip(&self.valued)
                .filter(|(cell, valued)| **valued && Cell::read(cell, Style::default()) == Cell::Word);
            let words = over_values.map(|(cell, _)| cell).collect::<HashSet<_>>().len();
            let named =
                cells.iter().enumerate().filter(|(column, cell)| *column == 0 || !cell.is_empty()).count();
            let fits =
                cells.len() + 1 >= self.width && cells.iter().skip(self.width).all(|cell| cell.is_empty());
            let after_title = row.follows_gap && data.is_some() && (count > 1 || self.width == 1);
            let rank = (words, named.min(self.width), after_title.then_some(row.start.line));
            (words > 0 || count == 0).then_some((fits || words == count, rank.0, fits, rank.1, rank.2))
        };
        let candidates = self.rows[..data.unwrap_or(self.rows.len().min(50))]
            .iter()
            .filter(|row| self.width == 1 || !is_title(row));
        // Of equals, `max_by_key` takes the last.
        let best = candidates.rev().filter_map(|&row| Some((rank(row)?, row))).max_by_key(|(rank, _)| *rank);
        let first = self.rows.iter().position(|row| self.may_be_data(row));
        let commented = || {
            let top = self.rows[first?].start.line;
            let comments = self.sample.rows.iter().filter(|row| row.is_comment && row.start.line < top);
            let is_names = |row: &&Row<'a>| {
                self.cells(row).iter().filter(|cell| !cell.is_empty()).count() == self.width
                    && rank(row).is_some()
            };
            comments.rev().find(|row| row.text().contains(char::is_alphabetic)).filter(is_names)
        };
        let (header, doubt) = match (best, commented()) {
            (Some((_, row)), _)
                if row.tally(&self.valued).0 == 0
                    || row.tally(&self.valued).1 > row.tally(&self.valued).0 =>
            {
                return Some(row);
            }
            (_, Some(comment)) => (comment, "it is a comment"),
            (Some((_, row)), _) => (row, "it holds numbers"),
            (None, _) => (
                first.filter(|&first| self.numbers_are_names(first)).map(|first| self.rows[first])?,
                "it holds numbers",
            ),
        };
        notes.push(format!(
            "took line {} for the header although {doubt} (--header overrides this)",
            header.start.line + 1
        ));
        Some(header)
    }

    /// A row's cells as names: without the mark of a comment, and with a name of several words kept whole.
    fn cells(&self, row: &Row<'a>) -> Vec<Cow<'a, str>> {
        let line = &row.start.rest[..row.start.rest.len() - row.end.rest.len()];
        let line = if row.is_comment {
            &line[line.iter().take_while(|byte| b"#%/".contains(byte)).count()..]
        } else {
            line
        };
        let split = |separator| Cursor::new(line, separator).row().unwrap_or_default();
        let mut cells = split(self.separator);
        if row.is_comment && cells.first().is_some_and(|first| first.is_empty()) {
            return row.cells.clone();
        } else if self.separator.byte() != b' ' || cells.len() == self.width {
            return cells;
        }
        cells = split(Separator::Spaces);
        cells.dedup_by(|unit, name| {
            unit.starts_with(['(', '[']) && {
                *name = format!("{name} {unit}").into();
                true
            }
        });
        [split(Separator::Aligned), cells]
            .into_iter()
            .find(|cells| cells.len() == self.width)
            .unwrap_or_else(|| split(self.separator))
    }

    /// Whether a row with numbers over every column of values still names them: by years, by the steps of
    /// a scale, or as pandas counts columns.
    fn numbers_are_names(&self, at: usize) -> bool {
        let numbers =
            |row: &Row<'_>| -> Vec<f64> { row.filled().filter_map(|(_, cell)| cell.parse().ok()).collect() };
        let (row, below) = (self.rows[at], &self.rows[at + 1..]);
        let (own, next) = (numbers(row), below.first().map(|row| numbers(row)).unwrap_or_default());
        let words: Vec<_> = row.filled().filter(|(_, cell)| !Cell::is_value(cell)).collect();
        let recurs = |&(column, word): &(usize, &str)| {
            below.iter().any(|row| row.cells.get(column).is_some_and(|cell| cell == word))
        };
        let is_year = |number: &f64| number.fract() == 0.0 && (1800.0..=2200.0).contains(number);
        let are_years = |numbers: &[f64]| !numbers.is_empty() && numbers.iter().all(is_year);
        let is_scale = |numbers: &[f64]| {
            numbers.len() > 2 && (numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b))
        };
        let is_even = own.windows(3).all(|three| three[1] - three[0] == three[2] - three[1]) || own.len() > 8;
        if words.is_empty() {
            let counts = own.iter().copied().eq((0..own.len()).map(|count| count as f64));
            return counts
                && (row.cells[0].is_empty()
                    || (own.len() > 2 && next.iter().all(|number| number.fract() != 0.0)));
        }
        !words.iter().any(recurs)
            && ((are_years(&own) && !are_years(&next)) || (is_scale(&own) && is_even && !is_scale(&next)))
    }

    fn is_units(&self, row: &Row<'_>) -> bool {
        let is_unit = |cell: &str| {
            let mut symbols = cell.split(|c: char| !c.is_alphabetic()).filter(|symbol| !symbol.is_empty());
            let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
            !Cell::is_value(cell)
                && (is_bracketed || symbols.all(|symbol| UNITS.split_whitespace().any(|unit| unit == symbol)))
        };
        let over_values = row.filled().filter(|(column, _)| self.valued.get(*column) == Some(&true));
        // One word may as well be a bad cell.
        let (words, are_bracketed) =
            (row.tally(&self.valued).1, row.filled().all(|(_, cell)| cell.starts_with(['(', '['])));
        (words > 1 || (words == 1 && are_bracketed)) && over_values.into_iter().all(|(_, cell)| is_unit(cell))
    }

    /// Whether the first column looks as R and pandas write the names of rows.
    fn has_row_names(&self, header: &Row<'_>) -> bool {
        let below = || {
            self.rows.iter().filter(|row| row.start.line >= header.end.line && row.cells.len() >= self.width)
        };
        let counts_from =
            |first: usize| below().zip(first..).all(|(row, count)| row.cells[0].parse() == Ok(count));
        let are_names = !self.valued[0]
            && below().map(|row| &row.cells[0]).collect::<HashSet<_>>().len() == below().count();
        below().all(|row| row.start.rest[0] == b'"') && (are_names || counts_from(1))
            || (self.separator != COMMA
                && below().count() > 2
                && (are_names || counts_from(0) || counts_from(1)))
    }
}

/// A word on its own, or a key with a colon and its value.
fn is_title(row: &Row<'_>) -> bool {
    let mut cells = row.filled();
    match (cells.next(), cells.next(), cells.next()) {
        (Some((column, only)), None, _) => !Cell::is_value(only) && (column, row.cells.len()) != (1, 2),
        (Some((_, key)), Some(_), None) => key.ends_with(':'),
        _ => false,
    }
}
