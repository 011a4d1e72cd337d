//! The cells of one sheet, with their types.

use std::collections::HashMap;

use calamine::{Data, Dimensions};

use crate::cell::{Kind, Stored, trimmed};
use crate::dates::{DAY, Stamp};
use crate::limits;

/// What a cell holds.
#[derive(Clone)]
pub(crate) enum Entry {
    Text(Box<str>),
    Value(f64, Kind),
    /// A formula whose value was not stored.
    Formula(Box<str>),
}

impl Entry {
    pub fn stored(&self) -> Option<Stored<'_>> {
        match self {
            Self::Text(text) => Some(Stored::Text(text)),
            Self::Value(value, kind) => Some(Stored::Value(*value, *kind)),
            Self::Formula(_) => None,
        }
    }

    /// About the bytes that it takes as text.
    fn size(&self) -> u64 {
        match self {
            Self::Text(text) | Self::Formula(text) => 1 + text.len() as u64,
            Self::Value(..) => 8,
        }
    }
}

/// A row that has cells.
pub(crate) struct Row {
    /// From 0.
    pub number: usize,
    /// Each with its column, in order.
    pub cells: Vec<(usize, Entry)>,
}

impl Row {
    pub fn get(&self, column: usize) -> Option<&Entry> {
        self.find(column).ok().map(|at| &self.cells[at].1)
    }

    fn find(&self, column: usize) -> Result<usize, usize> {
        self.cells.binary_search_by_key(&column, |(own, _)| *own)
    }
}

/// A sheet. Each method that adds cells fails once they would take more than the bytes that it was allowed.
pub(crate) struct Grid {
    /// In order.
    pub rows: Vec<Row>,
    width: usize,
    bytes: u64,
    most_bytes: u64,
    /// For each column, the cells that have a format of dates or times: their rows, and the workbook's count of days.
    serials: HashMap<usize, Vec<(usize, f64)>>,
}

impl Grid {
    pub fn new(most_bytes: u64) -> Self {
        Self { rows: Vec::new(), width: 0, bytes: 0, most_bytes, serials: HashMap::new() }
    }

    /// Adds a cell that has a value.
    pub fn add(&mut self, row: usize, column: usize, data: Data) -> Result<(), String> {
        let text = |text: &str| {
            Entry::Text(trimmed(&text.replace("\r\n", " ").replace(char::is_control, " ")).into())
        };
        let entry = match data {
            Data::Float(number) => Entry::Value(number, Kind::Number),
            Data::Int(number) => Entry::Value(number as f64, Kind::Number),
            Data::Bool(truth) => text(if truth { "TRUE" } else { "FALSE" }),
            Data::DateTime(moment) => match moment.as_datetime() {
                Some(date) if !moment.is_duration() && moment.as_f64() >= 1.0 => {
                    self.serials.entry(column).or_default().push((row, moment.as_f64()));
                    Entry::Value(date.and_utc().timestamp_millis() as f64 / 1e3 / DAY, Kind::Date)
                }
                _ => time(moment.as_f64()),
            },
            Data::DateTimeIso(written) | Data::DurationIso(written) => match Stamp::read(&written) {
                Some(Stamp::Date { day_first: Some(days), .. }) => Entry::Value(days, Kind::Date),
                Some(Stamp::Time(seconds)) => Entry::Value(seconds, Kind::Time),
                _ => text(&written),
            },
            Data::String(written) => text(&written),
            other => text(&other.to_string()),
        };
        self.set(row, column, entry)
    }

    /// Puts `entry` in a cell, whatever was there. Rows must come in order.
    pub fn set(&mut self, row: usize, column: usize, entry: Entry) -> Result<(), String> {
        self.width = self.width.max(column + 1);
        self.spend(entry.size())?;
        let at = match self.rows.last().map(|last| last.number) {
            Some(last) if row == last => self.rows.len() - 1,
            Some(last) if row < last => {
                let at = self.rows.binary_search_by_key(&row, |own| own.number);
                at.map_err(|_| "is damaged: its rows are out of order")?
            }
            _ => {
                self.rows.push(Row { number: row, cells: Vec::with_capacity(self.width.min(64)) });
                self.rows.len() - 1
            }
        };
        let row = &mut self.rows[at];
        match row.find(column) {
            Ok(at) => row.cells[at].1 = entry,
            Err(at) => row.cells.insert(at, (column, entry)),
        }
        self.spend(0)
    }

    fn spend(&mut self, bytes: u64) -> Result<(), String> {
        self.bytes = self.bytes.saturating_add(bytes);
        let area = self.rows.last().map_or(0, |last| last.number.saturating_mul(self.width));
        if self.bytes.saturating_add(area as u64) > self.most_bytes {
            Err(limits::UNPACKS.to_owned())
        } else {
            Ok(())
        }
    }

    pub fn row(&self, number: usize) -> Option<&Row> {
        self.rows.binary_search_by_key(&number, |row| row.number).ok().map(|at| &self.rows[at])
    }

    /// A workbook keeps the time 24:00 as its first date, in 1900. In a column of times that has no later dates, such
    /// cells become times too.
    pub fn settle_times(&mut self) -> Result<(), String> {
        const LONGEST_IN_DAYS: f64 = 1000.0;
        for (column, serials) in std::mem::take(&mut self.serials) {
            let is_time = |row: &Row| matches!(row.get(column), Some(Entry::Value(_, Kind::Time)));
            if serials.iter().all(|(_, days)| *days < LONGEST_IN_DAYS) && self.rows.iter().any(is_time) {
                serials.into_iter().try_for_each(|(row, days)| self.set(row, column, time(days)))?;
            }
        }
        Ok(())
    }

    /// Copies the value of each merged range to its other rows, where those have any cell.
    pub fn fill_down(&mut self, merged: &[Dimensions]) -> Result<(), String> {
        merged.iter().try_for_each(|range| self.fill(range, range.start.1))
    }

    /// Copies it to its other columns too.
    pub fn fill_across(&mut self, merged: &[Dimensions]) -> Result<(), String> {
        merged.iter().try_for_each(|range| self.fill(range, range.end.1))
    }

    fn fill(&mut self, range: &Dimensions, last_column: u32) -> Result<(), String> {
        let (top, left) = (range.start.0 as usize, range.start.1 as usize);
        let Some(entry) = self.row(top).and_then(|row| row.get(left)).cloned() else { return Ok(()) };
        let above = |number: usize| self.rows.partition_point(|row| row.number < number);
        for at in above(top)..above(range.end.0 as usize + 1) {
            for column in left..self.width.min(last_column as usize + 1) {
                self.spend(entry.size())?;
                if let Err(place) = self.rows[at].find(column) {
                    self.rows[at].cells.insert(place, (column, entry.clone()));
                }
            }
        }
        Ok(())
    }

    /// The sheet as lines of equally many cells between tabs, from which its layout is guessed.
    pub fn outline(&self) -> String {
        let (mut text, mut next) = (String::new(), 0);
        let empty = "\t".repeat(self.width.saturating_sub(1)) + "\n";
        for Row { number, cells } in &self.rows {
            text.push_str(&empty.repeat(number - std::mem::replace(&mut next, number + 1)));
            let mut at = 0;
            for (column, entry) in cells {
                text.extend(std::iter::repeat_n('\t', column - std::mem::replace(&mut at, *column)));
                match entry {
                    Entry::Text(own) if own.contains('"') => {
                        text += &format!("\"{}\"", own.replace('"', "\"\""))
                    }
                    Entry::Text(own) => text += own,
                    Entry::Value(value, kind) => text += &kind.spell(*value),
                    Entry::Formula(_) => text.push('0'),
                }
            }
            text.push_str(&empty[at..]);
        }
        text
    }
}

/// A time from a count of days. What lies below a microsecond is the rounding of that count.
fn time(days: f64) -> Entry {
    Entry::Value((days * DAY * 1e6).round() / 1e6, Kind::Time)
}
