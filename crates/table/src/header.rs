//! Finds the lines of names among whatever stands above the data.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use crate::cell::Cell;
use crate::cursor::{Cursor, Place};
use crate::error::{lines, quoted};
use crate::heading::{Heading, is_unit};
use crate::sample::{Row, Sample};
use crate::separator::{COMMA, Separator};
use crate::{marks, units};

/// The most rows of a header that stand above its names, and below them.
const MOST_ROWS_AROUND: (usize, usize) = (2, 3);

/// The top of a table.
pub(crate) struct Header<'a> {
    /// It has no names if the table has no header.
    pub heading: Heading,
    /// The cells of each of its rows, but for empty ones at the end.
    pub rows: Vec<Vec<String>>,
    /// Its first and last line, from 1, or else the line of the first row of data.
    pub lines: (u64, u64),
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
    /// `given` are the lines that the user named, or 0 for none. The sample has a row. The error is about those lines.
    pub fn find(
        sample: &Sample<'a>,
        separator: Separator,
        given: Option<RangeInclusive<u64>>,
        notes: &mut Vec<String>,
    ) -> Result<Self, String> {
        let shape = Shape::of(sample, separator, given.as_ref().map_or(0, |lines| *lines.end()));
        // The rows that may be groups, from the nearest, and the row of names with those that belong under it.
        let (above, rows) = match &given {
            Some(lines) if *lines.end() == 0 => Default::default(),
            Some(lines) => {
                let rows =
                    Vec::from_iter(sample.rows.iter().filter(|row| lines.contains(&(row.start.line + 1))));
                if rows.is_empty() {
                    return Err(format!("has no row on line {} to be the header", lines.start()));
                }
                (Vec::new(), rows)
            }
            None => shape.names(notes).map(|names| shape.around(names)).unwrap_or_default(),
        };
        let texts = |rows: &[&Row<'a>]| Vec::from_iter(rows.iter().map(|row| shape.texts(row)));
        let mut heading = match &texts(&rows)[..] {
            [names, below @ ..] => Heading::join(&texts(&above), names, below),
            [] => Heading::default(),
        };
        let rows: Vec<&Row> = above[..heading.rows_above].iter().rev().chain(&rows).copied().collect();
        let first =
            rows.first().or_else(|| shape.rows.iter().find(|row| given.is_some() || shape.may_be_data(row)));
        let first = *first.or(shape.rows.first()).ok_or("has only comments")?;
        let line = first.start.line + 1;
        let titles: Vec<&Row> =
            sample.rows.iter().take_while(|row| row.start.line < first.start.line).collect();
        if let ([top, ..], [.., last], None) = (&titles[..], &titles[..], &given) {
            let (lines, text) = (lines(top.start.line + 1, last.start.line + 1), quoted(&top.text()));
            notes
                .push(format!("left out {lines} above the table, starting {text} (--header overrides this)"));
        }
        let Some(&last) = rows.last() else {
            notes.extend(given.is_none().then(|| {
                format!("took line {line} for data, not names, so the columns are x1 and so on (--header overrides this)")
            }));
            let Shape { width, valued, .. } = shape;
            return Ok(Self {
                heading,
                rows: Vec::new(),
                lines: (line, line),
                body: first.start,
                width,
                valued,
            });
        };
        let last_line = last.start.line + 1;
        if given.is_none() && rows.len() > 1 {
            let units = if heading.units.is_empty() { "" } else { ", with its units" };
            notes.push(format!(
                "took {} for the header{units} (--header overrides this)",
                lines(line, last_line)
            ));
        }
        let is_rule = |row: &&&Row| {
            let is_drawn_with = |strokes: &str| row.text().chars().all(|c| strokes.contains(c));
            (row.text().contains("----") && is_drawn_with("-=+:| \t"))
                || (separator == Separator::Byte(b'|') && is_drawn_with("-:| "))
        };
        let body = shape.below(last).first().filter(is_rule).map_or(last.end, |rule| rule.end);
        if heading.names.len() + 1 == shape.width && shape.has_row_names(last) {
            notes.push(
                "the header is one name short, so took the first column for the rows' names".to_owned(),
            );
            heading.names.insert(0, String::new());
            heading.units.insert(0, None);
        }
        let mut rows = texts(&rows);
        for row in &mut rows {
            row.truncate(row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        }
        Ok(Self { heading, rows, lines: (line, last_line), body, width: shape.width, valued: shape.valued })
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
                match Cell::alone(cell) {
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
                .filter(|(cell, valued)| **valued && Cell::alone(cell) == Cell::Word);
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

    /// The rows after `row`.
    fn below(&self, row: &Row<'_>) -> &[&'s Row<'a>] {
        &self.rows[self.rows.partition_point(|other| other.start.line < row.end.line)..]
    }

    fn over_values<'r>(&self, row: &'r Row<'_>) -> impl Iterator<Item = (usize, &'r str)> {
        row.filled().filter(|(column, _)| self.valued.get(*column) == Some(&true))
    }

    /// The rows just above the `names`, from the nearest, and the names with the rows of the header under them.
    fn around(&self, names: &'s Row<'a>) -> (Vec<&'s Row<'a>>, Vec<&'s Row<'a>>) {
        if let Some(upper) = self.commented_names_over(names) {
            return (Vec::new(), vec![upper, names]);
        }
        let mut above: Vec<&Row> = Vec::new();
        for row in
            self.rows.iter().rev().filter(|row| row.start.line < names.start.line).take(MOST_ROWS_AROUND.0)
        {
            let next = above.last().unwrap_or(&names);
            if row.end.line != next.start.line || row.filled_width() > names.cells.len() {
                break;
            }
            above.push(row);
        }
        // Under names that are numbers, or that repeat, the units have more different words.
        if let Some(&upper) = above.first()
            && self.are_units_of(upper, names)
            && upper.filled().count() >= self.width
            && !is_title(upper)
        {
            return (above.split_off(1), self.with_rows_under(vec![upper, names]));
        }
        (above, self.with_rows_under(vec![names]))
    }

    /// The comment that names the columns, if the one under it, `row`, holds their units in brackets.
    fn commented_names_over(&self, row: &Row<'a>) -> Option<&'s Row<'a>> {
        let are_units = row.is_comment && self.cells(row).iter().all(|cell| cell.starts_with(['(', '[']));
        let is_over =
            |upper: &&Row<'a>| upper.end.line == row.start.line && self.cells(upper).len() == self.width;
        if are_units { self.sample.rows.iter().find(is_over) } else { None }
    }

    /// Whether a row that fills several columns stands just above the `names`.
    fn has_groups_over(&self, names: &Row<'_>) -> bool {
        self.rows.iter().any(|row| row.end.line == names.start.line && !is_title(row))
    }

    fn with_rows_under(&self, mut rows: Vec<&'s Row<'a>>) -> Vec<&'s Row<'a>> {
        for row in self.below(rows[rows.len() - 1]) {
            if rows.len() > MOST_ROWS_AROUND.1 || !self.continues(&rows, row) {
                break;
            }
            rows.push(row);
        }
        rows
    }

    /// Whether `row` belongs to the `header` above it. A first row of data with bad cells must not.
    fn continues(&self, header: &[&Row<'a>], row: &Row<'a>) -> bool {
        let (names, below, (values, words)) =
            (self.cells(header[0]), self.below(row), row.tally(&self.valued));
        let named = || names.iter().zip(&self.valued).filter(|(_, valued)| **valued).map(|(name, _)| name);
        let has_repeats = named().filter(|name| !name.is_empty()).collect::<HashSet<_>>().len()
            < named().filter(|name| !name.is_empty()).count();
        let has_groups = named().skip_while(|name| name.is_empty()).any(|name| name.is_empty());
        if words == 0 && values > 0 {
            return header.len() == 1 && self.are_numbered_names(row, has_groups, has_repeats);
        }
        let all_words = || row.filled().filter(|(_, cell)| Cell::alone(cell) == Cell::Word);
        let recurs = |(column, word): (usize, &str)| {
            let mut others = below.iter().filter(|other| other.cells != row.cells).take(100);
            others.any(|other| other.cells.get(column).is_some_and(|cell| cell == word))
        };
        let units = self
            .over_values(row)
            .filter(|(_, cell)| Cell::alone(cell) == Cell::Word && is_unit(cell))
            .count();
        // A dimensionless quantity has the unit 1.
        let has_values = self.over_values(row).any(|(_, cell)| Cell::is_value(cell) && cell != "1");
        let has_labels =
            all_words().any(|(column, cell)| self.valued.get(column) != Some(&true) && !is_unit(cell));
        if has_values || below.is_empty() {
            return false;
        } else if units == words && units > values && (units > 1 || !has_labels) {
            return true;
        } else if values > 0
            || all_words().any(recurs)
            || all_words().any(|(_, word)| marks::is_censored(word))
        {
            return false;
        }
        let different = self.over_values(row).map(|(_, cell)| cell).collect::<HashSet<_>>().len();
        // Over two columns, a row of words may be one of several settings, each a key and its value.
        let may_be_setting = header[0].filled_width() == 2;
        // pandas writes the name of its index on a row of its own.
        let names_index = row.filled_width() == 1
            && names[0].is_empty()
            && (header.len() > 1 || self.has_groups_over(header[0]));
        names_index
            || (units > 1 && 2 * units >= words)
            || (words > 0 && header.len() > 1 && !has_labels)
            || (words > 1 && (has_repeats || has_groups || (different > 1 && !has_labels && !may_be_setting)))
    }

    /// Whether a row of numbers under a header completes its names: by years, or else by the steps of a scale if the
    /// header has groups, or by any whole numbers if it has repeats.
    fn are_numbered_names(&self, row: &Row<'a>, has_groups: bool, has_repeats: bool) -> bool {
        let (columns, own): (Vec<usize>, Vec<f64>) =
            self.over_values(row).map(|(column, cell)| (column, cell.parse().unwrap_or(f64::NAN))).unzip();
        let cells = self
            .below(row)
            .iter()
            .take(20)
            .flat_map(|row| columns.iter().filter_map(|&at| row.cells.get(at)));
        let below: Vec<f64> = cells.filter_map(|cell| cell.replace(',', ".").parse().ok()).collect();
        if own.len() < 2 || below.len() < own.len() {
            return false;
        }
        let is_open = has_groups || has_repeats;
        let steps_evenly =
            own.windows(2).all(|pair| pair[1] - pair[0] == own[1] - own[0]) && own[1] != own[0];
        if own.iter().all(is_year) {
            let stand_apart = below.iter().all(|number| !(1000.0..4000.0).contains(number));
            let count_years =
                steps_evenly && (own[1] - own[0]).abs() <= 10.0 && (own.len() > 2 || stand_apart);
            return (is_open || count_years) && !below[..own.len()].iter().all(is_year);
        }
        let are_measured = 5 * below.iter().filter(|number| number.fract() != 0.0).count() >= 4 * below.len();
        let are_whole = own.iter().all(|number| number.fract() == 0.0);
        are_whole && are_measured && (has_repeats || (has_groups && steps_evenly && own.len() > 2))
    }

    /// Whether a `row` that could pass for names, as `t,V` does, can only be the units of the `upper` one.
    fn are_units_of(&self, upper: &Row<'_>, row: &Row<'_>) -> bool {
        let cells = || self.over_values(row).map(|(_, cell)| cell);
        let has_repeats = |row: &Row<'_>| {
            let mut seen = HashSet::new();
            !self.over_values(row).all(|(_, cell)| seen.insert(cell))
        };
        let is_no_name = |cell: &str| units::is_name(cell) || cell.starts_with(['(', '[', '°']);
        cells().count() > 1
            && cells().all(is_unit)
            && (has_repeats(row) || has_repeats(upper) || cells().all(is_no_name))
    }

    /// A row's cells as names, each on one line.
    fn texts(&self, row: &Row<'a>) -> Vec<String> {
        self.cells(row).iter().map(|name| name.replace("\r\n", " ").replace(['\r', '\n'], " ")).collect()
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
        let are_years = |numbers: &[f64]| !numbers.is_empty() && numbers.iter().all(is_year);
        let is_scale = |numbers: &[f64]| {
            numbers.len() > 2 && (numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b))
        };
        let is_even = own.windows(3).all(|three| three[1] - three[0] == three[2] - three[1]) || own.len() > 8;
        if words.is_empty() {
            let counts = own.iter().copied().eq((0..own.len()).map(|count| count as f64));
            let is_frame =
                row.cells[0].is_empty() || (own.len() > 2 && next.iter().all(|number| number.fract() != 0.0));
            return (counts && is_frame) || self.are_numbered_names(row, false, false);
        }
        !words.iter().any(recurs)
            && ((are_years(&own) && !are_years(&next)) || (is_scale(&own) && is_even && !is_scale(&next)))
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

fn is_year(number: &f64) -> bool {
    number.fract() == 0.0 && (1800.0..=2200.0).contains(number)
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
