//! What the user says about a file, in place of the reader's guesses.

use std::ops::RangeInclusive;

use encoding_rs::Encoding;

use crate::column::Form;
use crate::dates::Order;
use crate::error::{TableError, list, quoted};
use crate::number::Marks;
use crate::separator::Separator;

/// How to read a table. Whatever is not set is guessed.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) sheet: Option<String>,
    pub(crate) separator: Option<Separator>,
    /// The header's line, or 0 if there is none.
    pub(crate) header: Option<u64>,
    pub(crate) skip: Vec<RangeInclusive<u64>>,
    pub(crate) footer: Option<usize>,
    pub(crate) decimal: Option<Marks>,
    pub(crate) dates: Option<Order>,
    pub(crate) missing: Vec<String>,
    pub(crate) real: Vec<String>,
    pub(crate) categories: Vec<String>,
    /// Columns that a model knows: each one's form, or nothing if it holds labels.
    pub(crate) known: Vec<(String, Option<Form>)>,
    /// The decimal mark that each had in training, where that mattered.
    pub(crate) known_marks: Vec<(String, Marks)>,
    /// Whether a row of empty cells among the data is a row of missing values, and not left out.
    pub keeps_empty_rows: bool,
    pub(crate) given: Vec<(&'static str, String)>,
}

impl Options {
    /// Sets an option by its flag, such as `--decimal`, to a value as that flag takes it.
    pub fn set(&mut self, flag: &'static str, value: &str) -> Result<(), TableError> {
        let refuse = |wanted: &str| TableError(format!("{flag} takes {wanted}, and not {}", quoted(value)));
        match (flag, value) {
            ("--encoding", _) => {
                let encoding = Encoding::for_label_no_replacement(value.as_bytes());
                self.encoding =
                    Some(encoding.ok_or_else(|| refuse("a name such as utf-8, utf-16le or windows-1252"))?);
            }
            ("--sheet", _) => self.sheet = Some(value.to_owned()),
            ("--separator", _) => {
                let wanted = "comma, semicolon, tab, spaces, aligned, or one punctuation mark";
                self.separator = Some(Separator::named(value).ok_or_else(|| refuse(wanted))?);
            }
            ("--header", "none") => self.header = Some(0),
            ("--header", _) => {
                let line = value.parse().ok().filter(|line| *line > 0);
                self.header = Some(line.ok_or_else(|| refuse("a line's number, from 1, or none"))?);
            }
            ("--skip", _) => {
                let ranges: Option<Vec<_>> = value.split(',').map(range).collect();
                self.skip
                    .extend(ranges.ok_or_else(|| refuse("numbers of lines, such as 7 or 2,40-45,900-"))?);
            }
            ("--footer", _) => self.footer = Some(value.parse().map_err(|_| refuse("a number of rows"))?),
            ("--decimal", "point" | ".") => self.decimal = Some(Marks::Point),
            ("--decimal", "comma" | ",") => self.decimal = Some(Marks::Comma),
            ("--decimal", _) => return Err(refuse("point or comma")),
            ("--dates", "day-first") => self.dates = Some(Order::DayFirst),
            ("--dates", "month-first") => self.dates = Some(Order::MonthFirst),
            ("--dates", _) => return Err(refuse("day-first or month-first")),
            ("--missing", _) => self.missing.push(value.trim().to_owned()),
            ("--real", _) => self.real.push(value.trim().to_owned()),
            ("--categories", _) => self.categories.push(value.to_owned()),
            _ => return Err(TableError(format!("a table has no option {flag}"))),
        }
        self.given.push((flag, value.to_owned()));
        Ok(())
    }

    /// Says that in a model's training this column had this `form`, or with none that it held labels.
    pub fn expect(&mut self, column: &str, form: Option<Form>) {
        if self.known.last().is_none_or(|(last, _)| last != column) {
            self.known.push((column.to_owned(), form));
        }
    }

    /// Says that in a model's training this column had this decimal `mark`.
    pub fn expect_decimal(&mut self, column: &str, mark: char) {
        self.known_marks.push((column.to_owned(), if mark == ',' { Marks::Comma } else { Marks::Point }));
    }

    /// For each of `names`, whether its cells are labels whatever they look like.
    pub(crate) fn labelled(&self, names: &[String], file: &str) -> Result<Vec<bool>, TableError> {
        let mut labelled = vec![false; names.len()];
        let position = |name: &str| names.iter().position(|own| own == name.trim());
        for given in &self.categories {
            for name in if position(given).is_some() { vec![&**given] } else { given.split(',').collect() } {
                let Some(column) = position(name) else {
                    let (name, names) = (quoted(name), list(names.iter().map(String::as_str)));
                    let fault = format!("has no column {name} for --categories; its columns are {names}");
                    return Err(TableError::of(file, fault));
                };
                labelled[column] = true;
            }
        }
        let known = self.known.iter().filter(|(_, form)| form.is_none());
        known.filter_map(|(name, _)| position(name)).for_each(|column| labelled[column] = true);
        Ok(labelled)
    }

    /// Refuses any of `flags`, which mean nothing for a `file` of this `kind`.
    pub(crate) fn forbid(&self, flags: &[&str], file: &str, kind: &str) -> Result<(), TableError> {
        match self.given.iter().find(|(flag, _)| flags.contains(flag)) {
            Some((flag, _)) => {
                Err(TableError::of(file, format!("is {kind}, so {flag} does not apply to it")))
            }
            None => Ok(()),
        }
    }
}

fn range(text: &str) -> Option<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = first.trim().parse().ok()?;
    let last = if last.trim().is_empty() { u64::MAX } else { last.trim().parse().ok()? };
    (0 < first && first <= last).then_some(first..=last)
}
