//! Columns, and the rule that tells a column of text from a damaged column of numbers.
//!
//! Callers leave text columns out, so calling a numeric column text is the costly mistake. In
//! doubt a column is [`Values::Mixed`].

use crate::cell::{Cell, excerpt};
use crate::error::TableError;

/// One column of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The header's text, or a generated name. Never empty, and unique in its table.
    pub name: String,
    /// What the column holds.
    pub values: Values,
}

/// What a column holds. Cells kept for messages are cut to 60 characters.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// One value for each row. NaN is a missing value, and every value may be missing.
    /// Infinities are kept.
    Numbers(Vec<f64>),
    /// Names or codes, of which a few may happen to look like numbers.
    Text {
        /// The line of `example`.
        first_line: u64,
        /// The first cell that is not a number.
        example: String,
    },
    /// Meant as numbers, but at least one cell cannot be read as one.
    Mixed {
        /// The line of `text`.
        line: u64,
        /// The first cell that is not a number.
        text: String,
    },
}

impl Column {
    /// The column's numbers, or an error that names `file` and the first cell that is not one.
    pub fn numbers(&self, file: &str) -> Result<&[f64], TableError> {
        match &self.values {
            Values::Numbers(numbers) => Ok(numbers),
            Values::Text { first_line, example } => Err(TableError::TextColumn {
                file: file.to_owned(),
                line: *first_line,
                column: self.name.clone(),
                example: example.clone(),
            }),
            Values::Mixed { line, text } => Err(TableError::NotANumber {
                file: file.to_owned(),
                line: *line,
                column: self.name.clone(),
                text: text.clone(),
            }),
        }
    }

    /// As [`numbers`](Self::numbers), but hands the values over without a copy.
    pub fn into_numbers(self, file: &str) -> Result<Vec<f64>, TableError> {
        match self.values {
            Values::Numbers(numbers) => Ok(numbers),
            _ => self.numbers(file).map(<[f64]>::to_vec),
        }
    }
}

/// A column, or one block's part of it, while it is being read.
#[derive(Clone, Default)]
pub(crate) struct ColumnBuilder {
    /// Of no use, and so not added to by later blocks, once there is an `offender`.
    values: Vec<f64>,
    /// The line and text of the first cell that is neither a number nor missing.
    offender: Option<(u64, String)>,
    /// How many cells are numbers, plain or dressed.
    numbers: usize,
    words: usize,
    first_word: Option<String>,
    words_differ: bool,
}

impl ColumnBuilder {
    #[inline]
    pub fn push_value(&mut self, value: f64) {
        self.numbers += usize::from(!value.is_nan());
        self.values.push(value);
    }

    pub fn push_text(&mut self, text: &str, line: u64) {
        match Cell::read(text) {
            Cell::Value(value) => return self.push_value(value),
            Cell::Dressed(_) => self.numbers += 1,
            Cell::Word => {
                self.words += 1;
                self.meet_word(text);
            }
        }
        self.offender.get_or_insert_with(|| (line, excerpt(text)));
    }

    fn meet_word(&mut self, word: &str) {
        self.words_differ |= self.first_word.get_or_insert_with(|| word.to_owned()) != word;
    }

    /// Adds the part of this column from a block that starts `lines_before` lines further on.
    pub fn append(&mut self, part: &Self, lines_before: u64) {
        self.numbers += part.numbers;
        self.words += part.words;
        self.words_differ |= part.words_differ;
        if let Some(word) = &part.first_word {
            self.meet_word(word);
        }
        if self.offender.is_none() {
            self.offender = part.offender.clone().map(|(line, text)| (lines_before + line, text));
        }
        match self.offender {
            None => self.values.extend_from_slice(&part.values),
            Some(_) => self.values = Vec::new(),
        }
    }

    /// Empties the column but keeps its memory.
    pub fn clear(&mut self) {
        self.values.clear();
        *self = Self { values: std::mem::take(&mut self.values), ..Self::default() };
    }

    /// Whether every cell so far is missing.
    pub fn is_vacant(&self) -> bool {
        self.numbers + self.words == 0
    }

    /// The verdict on the first `rows` rows, for a table whose rows start on `first_line`.
    pub fn finish(mut self, rows: usize, first_line: u64) -> Values {
        let Some((line, text)) = self.offender else {
            self.values.truncate(rows);
            self.values.shrink_to_fit();
            return Values::Numbers(self.values);
        };
        let line = first_line + line;
        // One word repeated among numbers ("n.d.", "trace") is a mark, however often it comes.
        let is_marked = self.numbers > 0 && !self.words_differ;
        if self.numbers >= self.words || is_marked {
            Values::Mixed { line, text }
        } else {
            Values::Text { first_line: line, example: text }
        }
    }
}
