//! A column that has been read.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::dates::{self, Clock};
use crate::error::{TableError, quoted};
use crate::labels::{Labels, spelled};

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// The header's text, or a generated name. Never empty, and unique in its table.
    pub name: String,
    /// Whether the header leaves it without a name.
    pub is_unnamed: bool,
    /// What the column holds.
    pub values: Values,
    /// What its numbers were made from, if not from numbers.
    pub form: Option<Form>,
    /// Its decimal mark, if it was written with commas.
    pub decimal: Option<char>,
    /// How its times such as `4:30` were read, if that was not left to the usual guess.
    pub clock: Option<Clock>,
    /// Its unit or currency, if that stood in its cells or in a row under its name.
    pub unit: Option<String>,
    /// The cells of a column that has words, unless too many of them differ.
    pub labels: Option<Labels>,
    /// Two of its cells that are one number, such as `1.1` and `1.10`, and may have been meant as two labels.
    pub twins: Option<[String; 2]>,
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Values {
    /// One value for each row. NaN is a missing value, and every value may be missing.
    /// Infinities are kept.
    Numbers(Vec<f64>),
    /// Names or codes, of which a few may happen to look like numbers.
    Text(Flaw),
    /// Meant as numbers, but at least one cell cannot be read as one.
    Mixed(Flaw),
}

/// The first cell of a column that is not a number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flaw {
    /// Such as `line 3`.
    pub place: String,
    /// The start of its text, in backticks.
    pub text: String,
    /// The rest of a sentence about it, with how to mend it.
    pub reason: String,
}

/// What the cells of a column were, before they were made numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Form {
    /// Truth values.
    Boolean,
    /// Dates, in a spelling that has one reading.
    Date,
    /// Dates such as `31/12/2024`.
    DayFirstDate,
    /// Dates such as `12/31/2024`.
    MonthFirstDate,
    /// Times of day, or durations.
    Time,
}

impl Form {
    /// Whether the numbers count days since 1970-01-01.
    #[doc(hidden)]
    pub fn is_date(self) -> bool {
        matches!(self, Self::Date | Self::DayFirstDate | Self::MonthFirstDate)
    }

    /// What the numbers are.
    #[doc(hidden)]
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Boolean => "1 for true or yes and 0 for false or no",
            Self::Date | Self::DayFirstDate | Self::MonthFirstDate => "days since 1970-01-01",
            Self::Time => "seconds since 00:00",
        }
    }

    /// A value as a cell could have written it.
    #[doc(hidden)]
    pub fn spell(self, value: f64) -> String {
        let seconds = (value * 1e3).round() / 1e3;
        match self {
            Self::Boolean => (value != 0.0).to_string(),
            Self::Time if seconds < 0.0 => format!("-{}", self.spell(-seconds)),
            Self::Time => {
                let (minutes, zero) = ((seconds / 60.0) as i64, if seconds % 60.0 < 10.0 { "0" } else { "" });
                format!("{}:{:02}:{zero}{}", minutes / 60, minutes % 60, (seconds % 60.0 * 1e3).round() / 1e3)
            }
            _ => dates::spelled(value).unwrap_or_else(|| value.to_string()),
        }
    }
}

impl Column {
    /// A column of plain numbers.
    pub fn of_numbers(name: String, numbers: Vec<f64>) -> Self {
        Self {
            name,
            is_unnamed: false,
            values: Values::Numbers(numbers),
            form: None,
            decimal: None,
            clock: None,
            unit: None,
            labels: None,
            twins: None,
        }
    }

    /// A column of text, which has at least one row.
    pub fn of_labels(name: String, labels: Labels) -> Self {
        let row = labels.codes.iter().position(|code| !code.is_nan()).unwrap_or(0);
        let text = quoted(labels.names.get(labels.codes[row] as usize).map_or("", String::as_str));
        let flaw = Flaw { place: format!("row {}", row + 1), text, reason: String::new() };
        Self { values: Values::Text(flaw), labels: Some(labels), ..Self::of_numbers(name, Vec::new()) }
    }

    /// Applies `change` to its numbers and to the codes of its labels. A label that no row has any more is dropped.
    pub(crate) fn change_rows(&mut self, change: impl Fn(&mut Vec<f64>)) {
        if let Values::Numbers(numbers) = &mut self.values {
            change(numbers);
        }
        if let Some(Labels { names, mut codes }) = self.labels.take() {
            change(&mut codes);
            self.labels = Labels::at_most(
                names.len(),
                codes.iter().map(|&code| (!code.is_nan()).then(|| &names[code as usize])),
            );
        }
    }

    /// The column's numbers, or an error that names `file` and the first cell that is not one.
    pub fn numbers(&self, file: &str) -> Result<&[f64], TableError> {
        let (Flaw { place, text, .. }, reason) = match &self.values {
            Values::Numbers(numbers) => return Ok(numbers),
            Values::Text(flaw) => {
                (flaw, "is text or a category, as its whole column is, and numbers are needed here")
            }
            Values::Mixed(flaw) => (flaw, &*flaw.reason),
        };
        Err(TableError(format!("{file}, {place}, column {}: {text} {reason}", quoted(&self.name))))
    }

    /// The column as labels, whatever it holds, unless more than the `most` of them differ.
    pub fn as_labels(&self, most: usize) -> Option<Cow<'_, Labels>> {
        match (&self.labels, &self.values) {
            (None, Values::Numbers(numbers)) => {
                // Each different number is spelled once, and a group's rows mostly stand together.
                let mut different: Vec<f64> = Vec::new();
                let mut places = std::collections::HashMap::new();
                let mut codes = Vec::with_capacity(numbers.len());
                for run in numbers.chunk_by(|a, b| a.to_bits() == b.to_bits()) {
                    let place = *places.entry(run[0].to_bits()).or_insert(different.len());
                    different.extend((place == different.len()).then_some(run[0]));
                    codes.resize(codes.len() + run.len(), place as f64);
                    if different.len() > 2 * most {
                        return None;
                    }
                }
                let label = |&value: &f64| {
                    spelled(value).map(|plain| self.form.map_or(plain, |form| form.spell(value)))
                };
                let labels = Labels::at_most(most, different.iter().map(label))?;
                codes.iter_mut().for_each(|code| *code = labels.codes[*code as usize]);
                Some(Cow::Owned(Labels { codes, ..labels }))
            }
            (labels, _) => labels.as_ref().filter(|labels| labels.names.len() <= most).map(Cow::Borrowed),
        }
    }
}
