//! What the user says about a file, in place of the reader's guesses.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use encoding_rs::Encoding;

use crate::column::Form;
use crate::dates::{Clock, Order};
use crate::error::{TableError, list, quoted};
use crate::number::Marks;
use crate::separator::Separator;
use crate::summary::Summary;

/// How a column was read in a model's training. That holds where a new file leaves it open.
#[derive(Clone, Debug)]
pub struct Known {
    /// Its header.
    pub column: String,
    /// Whether its cells were labels.
    pub is_labelled: bool,
    /// What its numbers were made from.
    pub form: Option<Form>,
    /// Its decimal mark, where that mattered.
    pub decimal: Option<char>,
    /// What its times such as `4:30` were.
    pub clock: Option<Clock>,
}

/// How to read a table. Whatever is not set is guessed.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) sheet: Option<String>,
    pub(crate) separator: Option<Separator>,
    /// The header's lines, or 0 if there is none.
    pub(crate) header: Option<RangeInclusive<u64>>,
    pub(crate) skip: Vec<RangeInclusive<u64>>,
    pub(crate) footer: Option<usize>,
    pub(crate) decimal: Option<Marks>,
    pub(crate) dates: Option<Order>,
    pub(crate) clock: Option<Clock>,
    pub(crate) missing: Vec<String>,
    /// Whether rows that look like totals are data.
    pub(crate) keeps_totals: bool,
    pub(crate) categories: Vec<String>,
    /// The columns that a model knows, by their headers.
    pub(crate) known: HashMap<String, Known>,
    /// Whether every row of the file must keep its place, so that results line up with it. A row of empty cells, or
    /// of totals, is then a row of missing values, and a row that starts with `#` is no comment.
    pub keeps_every_row: bool,
    /// Whether any column of text may name groups of rows, of which there can be many thousands.
    pub expects_groups: bool,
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
            ("--header", "none") => self.header = Some(0..=0),
            ("--header", _) => {
                let lines = range(value).filter(|lines| *lines.end() < u64::MAX);
                self.header =
                    Some(lines.ok_or_else(|| refuse("a line's number from 1, lines such as 2-3, or none"))?);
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
            ("--clock", "h:mm" | "hh:mm") => self.clock = Some(Clock::Hours),
            ("--clock", "m:ss" | "mm:ss") => self.clock = Some(Clock::Minutes),
            ("--clock", _) => return Err(refuse("h:mm or m:ss")),
            ("--missing", _) => self.missing.push(value.trim().to_owned()),
            ("--real", _) if value.trim().parse::<f64>().is_ok() => {}
            ("--real", _) if Summary::of(value).is_some() => self.keeps_totals = true,
            ("--real", _) => return Err(refuse("a number, or the word total")),
            ("--categories", _) => self.categories.push(value.to_owned()),
            _ => return Err(TableError(format!("a table has no option {flag}"))),
        }
        self.given.push((flag, value.to_owned()));
        Ok(())
    }

    /// Says how a column was read in a model's training.
    pub fn expect(&mut self, known: Known) {
        self.known.insert(known.column.clone(), known);
    }

    /// For each of `names`, whether its cells are labels whatever they look like.
    pub(crate) fn labelled(&self, names: &[String], file: &str) -> Result<Vec<bool>, TableError> {
        let was_labelled = |name| self.known.get(name).is_some_and(|known: &Known| known.is_labelled);
        let mut labelled: Vec<bool> = names.iter().map(was_labelled).collect();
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
