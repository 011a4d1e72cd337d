//! Columns, and the rule that tells a column of text from a damaged column of numbers.
//!
//! Callers leave text columns out, so calling a numeric column text is the costly mistake. In
//! doubt a column is [`Values::Mixed`].

use std::borrow::Cow;

use crate::cell::{Cell, excerpt};
use crate::error::TableError;
use crate::labels::{Labels, Words, spelled};

/// One column of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The header's text, or a generated name. Never empty, and unique in its table.
    pub name: String,
    /// What the column holds.
    pub values: Values,
    /// The cells of a column that is not all numbers, unless too many of them differ.
    pub labels: Option<Labels>,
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
}

/// A column, or one block's part of it, while it is being read.
#[derive(Clone, Default)]
pub(crate) struct ColumnBuilder {
    /// NaN where a cell is no plain number.
    values: Vec<f64>,
    /// The row of each cell that may be a label, and its number in `vocabulary`.
    texts: Vec<(usize, u32)>,
    vocabulary: Words,
    /// Whether there are too many different texts to keep. No value is kept then.
    overflows: bool,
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
        let cell = Cell::read(text);
        // Among numbers `None` is a missing value, and among words it is as good a label as `Mild`.
        if !matches!(cell, Cell::Value(_)) || text.eq_ignore_ascii_case("none") || text == "-" {
            self.keep_text(self.values.len(), text);
        }
        match cell {
            Cell::Value(value) => return self.push_value(value),
            Cell::Dressed(_) => self.numbers += 1,
            Cell::Word => {
                self.words += 1;
                self.meet_word(text);
            }
        }
        self.values.push(f64::NAN);
        self.offender.get_or_insert_with(|| (line, excerpt(text)));
    }

    fn keep_text(&mut self, row: usize, text: &str) {
        match self.vocabulary.code(text) {
            Some(code) => self.texts.push((row, code)),
            None => self.overflows = true,
        }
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
        self.overflows |= part.overflows;
        if self.overflows {
            (self.values, self.texts) = (Vec::new(), Vec::new());
            return;
        }
        let words = part.vocabulary.list();
        part.texts
            .iter()
            .for_each(|&(row, code)| self.keep_text(self.values.len() + row, words[code as usize]));
        self.values.extend_from_slice(&part.values);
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

    fn labels(&self) -> Option<Labels> {
        let (words, mut texts) = (self.vocabulary.list(), self.texts.iter().peekable());
        // A dash is a label only beside a plus.
        let is_label = |word: &&str| *word != "-" || words.contains(&"+");
        Labels::of(self.values.iter().enumerate().map(|(row, &value)| {
            match texts.next_if(|text| text.0 == row) {
                Some(&(_, code)) => Some(words[code as usize]).filter(is_label).map(Cow::Borrowed),
                None => spelled(value).map(Cow::Owned),
            }
        }))
    }

    /// The first `rows` rows, for a table whose rows start on `first_line`.
    pub fn finish(mut self, name: String, rows: usize, first_line: u64) -> Column {
        self.values.truncate(rows);
        let Some((line, text)) = self.offender.take() else {
            self.values.shrink_to_fit();
            return Column { name, values: Values::Numbers(self.values), labels: None };
        };
        let line = first_line + line;
        // One word repeated among numbers ("n.d.", "trace") is a mark, however often it comes.
        let is_marked = self.numbers > 0 && !self.words_differ;
        let values = if self.numbers >= self.words || is_marked {
            Values::Mixed { line, text }
        } else {
            Values::Text { first_line: line, example: text }
        };
        Column { name, values, labels: if self.overflows { None } else { self.labels() } }
    }
}
