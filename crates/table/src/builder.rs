//! Gathers a column's cells, and tells a column of text from a damaged column of numbers.
//!
//! Callers leave text out or make it categories, so calling a numeric column text is the costly
//! mistake. In doubt a column is [`Values::Mixed`].

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;

use unicode_normalization::UnicodeNormalization;

use crate::cell::{Cell, Kind, Stored, Style, truth};
use crate::column::{Column, Flaw, Form, Values};
use crate::dates::Order;
use crate::error::{list, quoted};
use crate::labels::{Labels, MOST_GROUP_LABELS, MOST_LABELS, Words, spelled};
use crate::marks;
use crate::number::{Marks, Written};
use crate::places::Places;
use crate::summary::Summary;

/// A word is kept in the payload of a NaN, so that a column costs 8 bytes a row whatever it holds.
fn boxed(code: u32) -> f64 {
    f64::from_bits(f64::NAN.to_bits() + u64::from(code) + 1)
}

fn unboxed(value: f64) -> Option<usize> {
    (value.to_bits() as u32).checked_sub(1).filter(|_| value.is_nan()).map(|code| code as usize)
}

/// The sorts of cell that are counted: each [`Kind`], and then these.
const REFUSED: usize = 3;
const WORD: usize = 4;

/// So many different words may be marks in a column of numbers.
const FEW_WORDS: usize = 4;

/// A column, or one block's part of it, while it is being read.
#[derive(Clone, Default)]
pub(crate) struct ColumnBuilder {
    values: Vec<f64>,
    /// The line and value of the first cell that was pushed as a bare number.
    first_number: Option<(u64, f64)>,
    /// Absent while every cell is a bare number.
    texts: Option<Box<Texts>>,
}

#[derive(Clone, Default)]
struct Texts {
    vocabulary: Words,
    /// Whether it keeps as many texts as there can be groups.
    names_groups: bool,
    /// Whether there are too many different texts to keep. No value is kept then.
    overflows: bool,
    /// How many cells of each sort there are, and the line and text of the first.
    counts: [usize; 5],
    firsts: [Option<(u64, String)>; 5],
    missing: usize,
    /// The rows whose word is one such as `Total`.
    summaries: Vec<(usize, Summary)>,
    /// What each word of the vocabulary says of its rows, once that has been looked up.
    summary_of_word: Vec<OnceLock<Option<Summary>>>,
    /// The line and the text of the first formula that has no stored value.
    formula: Option<(u64, String)>,
}

impl Texts {
    fn code(&mut self, text: &str) -> f64 {
        let code =
            if self.overflows { None } else { self.vocabulary.code(text, most_labels(self.names_groups)) };
        self.overflows = code.is_none();
        code.map_or(f64::NAN, boxed)
    }

    /// What a `word`, which has been coded as `value`, says of its row.
    fn summary(&mut self, word: &str, value: f64) -> Option<Summary> {
        let Some(code) = unboxed(value) else { return Summary::of(word) };
        if self.summary_of_word.len() <= code {
            self.summary_of_word.resize(code + 1, OnceLock::new());
        }
        *self.summary_of_word[code].get_or_init(|| Summary::of(word))
    }
}

impl ColumnBuilder {
    pub fn reserve(&mut self, rows: usize) {
        // Memory that cannot be promised now may still be there when it is needed.
        let _ = self.values.try_reserve_exact(rows.saturating_sub(self.values.len()));
    }

    #[inline]
    pub fn push_value(&mut self, value: f64, line: u64) {
        if value.is_nan() {
            return self.push_missing();
        }
        self.first_number.get_or_insert((line, value));
        self.values.push(value);
    }

    pub fn push_missing(&mut self) {
        self.texts.get_or_insert_default().missing += 1;
        self.values.push(f64::NAN);
    }

    /// Adds a cell of a workbook or of Parquet.
    #[inline]
    pub fn push(&mut self, cell: Stored<'_>, line: u64, style: &Style, missing: &[String]) {
        match cell {
            Stored::Text(text) => self.push_text(text, line, style, missing),
            Stored::Value(value, _) if value.is_nan() => self.push_missing(),
            // Among labels a value is one more.
            Stored::Value(value, Kind::Number) if style.is_labelled => {
                self.push_text(&value.to_string(), line, style, missing)
            }
            Stored::Value(value, Kind::Number) => self.push_value(value, line),
            Stored::Value(value, kind) if style.is_text => {
                self.push_text(&kind.spell(value), line, style, missing)
            }
            Stored::Value(value, kind) => {
                let texts = self.texts.get_or_insert_default();
                texts.counts[kind as usize] += 1;
                texts.firsts[kind as usize].get_or_insert_with(|| (line, kind.spell(value)));
                self.values.push(value);
            }
        }
    }

    /// Adds a workbook's `formula` that has no stored value.
    pub fn push_formula(&mut self, formula: &str, line: u64) {
        self.push_missing();
        self.texts.get_or_insert_default().formula.get_or_insert_with(|| (line, format!("={formula}")));
    }

    /// `missing` are the user's own marks for a missing value.
    pub fn push_text(&mut self, text: &str, line: u64, style: &Style, missing: &[String]) {
        if text.is_empty() || missing.iter().any(|mark| mark == text) {
            return self.push_missing();
        }
        let texts = self.texts.get_or_insert_default();
        texts.names_groups = style.names_groups;
        let (sort, value) = match if style.is_labelled { Cell::Word } else { Cell::read(text, style) } {
            // Among numbers `None` is a missing value, and among words it is as good a label as `Mild`.
            Cell::Missing if marks::may_be_label(text) && (style.is_text || text != "NA") => {
                texts.missing += 1;
                return self.values.push(texts.code(text));
            }
            Cell::Missing => return self.push_missing(),
            Cell::Value(value, kind) if !style.is_text => (kind as usize, value),
            Cell::Value(_, kind) => (kind as usize, texts.code(text)),
            Cell::Refused(_) => (REFUSED, texts.code(text)),
            Cell::Word => {
                let value = texts.code(text);
                if let Some(summary) = texts.summary(text, value) {
                    texts.summaries.push((self.values.len(), summary));
                }
                (WORD, value)
            }
        };
        texts.counts[sort] += 1;
        texts.firsts[sort].get_or_insert_with(|| (line, text.to_owned()));
        self.values.push(value);
    }

    /// Adds the part of this column from a block that has so many rows and lines before it.
    pub fn append(&mut self, part: &Self, rows_before: usize, lines_before: u64) {
        self.first_number =
            self.first_number.or(part.first_number.map(|(line, value)| (lines_before + line, value)));
        let Some(theirs) = &part.texts else { return self.values.extend_from_slice(&part.values) };
        let ours = self.texts.get_or_insert_default();
        ours.missing += theirs.missing;
        ours.summaries.extend(theirs.summaries.iter().map(|&(row, summary)| (rows_before + row, summary)));
        ours.overflows |= theirs.overflows;
        ours.names_groups |= theirs.names_groups;
        for sort in 0..=WORD {
            ours.counts[sort] += theirs.counts[sort];
            if ours.firsts[sort].is_none() {
                ours.firsts[sort] =
                    theirs.firsts[sort].clone().map(|(line, text)| (lines_before + line, text));
            }
        }
        let codes: Vec<f64> = theirs.vocabulary.list().into_iter().map(|word| ours.code(word)).collect();
        if ours.overflows {
            self.values = Vec::new();
        } else {
            self.values
                .extend(part.values.iter().map(|&value| unboxed(value).map_or(value, |code| codes[code])));
        }
    }

    /// Empties the column but keeps its memory.
    pub fn clear(&mut self) {
        self.values.clear();
        (self.first_number, self.texts) = (None, None);
    }

    /// Whether every cell so far is missing.
    pub fn is_vacant(&self) -> bool {
        self.first_number.is_none()
            && self.texts.as_ref().is_none_or(|texts| texts.counts == [0; 5] && texts.formula.is_none())
    }

    /// The rows whose word is one such as `Total`.
    pub fn take_summaries(&mut self) -> Vec<(usize, Summary)> {
        self.texts.as_mut().map(|texts| std::mem::take(&mut texts.summaries)).unwrap_or_default()
    }

    /// The column of these `rows`.
    pub fn finish(
        self,
        name: String,
        rows: usize,
        style: &Style,
        missing: &[String],
        places: &Places,
    ) -> Column {
        let Self { mut values, first_number, texts } = self;
        let Texts { vocabulary, overflows, mut counts, mut firsts, missing: gaps, formula, .. } =
            *texts.unwrap_or_default();
        let number = Kind::Number as usize;
        counts[number] += rows - gaps - counts.iter().sum::<usize>();
        let bare = first_number.map(|(line, value)| (line, value.to_string()));
        firsts[number] = firsts[number].take().into_iter().chain(bare).min();
        // A mark such as -999 is missing however it is spelled.
        for mark in missing.iter().filter_map(|mark| mark.parse::<f64>().ok()) {
            values.iter_mut().filter(|value| **value == mark).for_each(|value| *value = f64::NAN);
        }
        let words = vocabulary.list();
        let kind = [Kind::Time, Kind::Date, Kind::Number]
            .into_iter()
            .max_by_key(|kind| counts[*kind as usize])
            .expect("there are three");
        let others = (0..=WORD).filter(|&sort| sort != kind as usize);
        let offender = others.filter_map(|sort| firsts[sort].as_ref()).min();
        let real_words = || words.iter().filter(|word| Cell::read(word, style) == Cell::Word);
        let valued: usize = counts[..WORD].iter().sum();
        let decimal = match style.marks {
            Marks::Comma => Some(','),
            Marks::Point => Some('.'),
            _ => None,
        };
        let unit = style.unit.clone().or(style.symbol.filter(|symbol| *symbol != '%').map(String::from));
        let column = |values, form, labels| {
            let clock = if form == Some(Form::Time) { style.clock } else { None };
            Column {
                name,
                is_unnamed: false,
                values,
                form,
                decimal,
                clock,
                unit,
                labels,
                twins: style.twins.clone(),
            }
        };
        if let Some((line, text)) = formula {
            let reason = "is a formula whose value was never stored; open the workbook in a spreadsheet, recalculate it and save it";
            let flaw = Flaw { place: places.word(line), text: quoted(&text), reason: reason.to_owned() };
            return column(Values::Mixed(flaw), None, None);
        }

        let is_boolean = valued == 0
            && counts[WORD] > 0
            && !style.is_labelled
            && !overflows
            && real_words().all(|word| truth(word).is_some());
        if is_boolean {
            // `Yes` and `yes` are one label, spelled as it first was.
            let first =
                |word| words.iter().find(|other| truth(word).is_some() && truth(other) == truth(word));
            let labels = labels(
                values.clone(),
                style,
                words.iter().map(|word| first(word).map(|word| word.to_string())),
            );
            unbox(&mut values, words.iter().map(|word| truth(word).map(f64::from)));
            return column(Values::Numbers(values), Some(Form::Boolean), labels);
        }
        let Some((line, text)) = offender.or(firsts[kind as usize].as_ref().filter(|_| overflows)) else {
            let value = |word: &&str| {
                if let Cell::Value(value, _) = Cell::read(word, style) { Some(value) } else { None }
            };
            unbox(&mut values, words.iter().map(value));
            values.shrink_to_fit();
            return column(Values::Numbers(values), form(kind, style.order), None);
        };
        let reason = match (Cell::read(text, style), kind) {
            (Cell::Refused(reason), _) => reason,
            (_, Kind::Number) if *line == 0 => {
                "is not a number; correct it or give it to --missing, or if that line is no data give --skip or --header"
            }
            (_, Kind::Number) => {
                "is not a number; correct it, or give it to --missing, or give the column to --categories"
            }
            _ => "is no date or time like the rest of its column; correct it, or give it to --missing",
        };
        let different_words = if style.is_labelled { words.len() } else { real_words().count() };
        let mut reason = reason.to_owned();
        let is_bad =
            |word: &&str| word != text && matches!(Cell::read(word, style), Cell::Word | Cell::Refused(_));
        let other_words = Vec::from_iter(words.iter().copied().filter(is_bad).take(FEW_WORDS + 1));
        if reason.contains("--missing") && (1..=FEW_WORDS).contains(&other_words.len()) {
            reason += &format!("; the same goes for {}", list(other_words));
        }
        let flaw = Flaw { place: places.word(*line), text: quoted(text), reason };
        // Words among numbers (`n.d.`, `trace`) are marks, however often they come, if they are few or say so.
        let is_marked = valued > 0
            && !overflows
            && (different_words <= 1
                || real_words().all(|word| marks::is_censored(word))
                || (different_words <= FEW_WORDS && are_measured(&values, &words, style, different_words)));
        let different: HashSet<&str> = words.iter().copied().collect();
        let names = words.iter().map(|&word| {
            let is_label =
                style.is_labelled || !marks::may_be_label(word) || marks::is_label_among(word, &words);
            is_label.then(|| label(word, style, &different))
        });
        let labels = if overflows { None } else { labels(values, style, names) };
        column(
            if valued >= counts[WORD] || is_marked { Values::Mixed(flaw) } else { Values::Text(flaw) },
            None,
            labels,
        )
    }
}

/// Whether the numbers in a column are too many or too fine to be labels beside so many `different_words`.
fn are_measured(values: &[f64], words: &[&str], style: &Style, different_words: usize) -> bool {
    let of_word =
        |word: &&str| if let Cell::Value(value, _) = Cell::read(word, style) { Some(value) } else { None };
    let numbers =
        values.iter().copied().filter(|value| !value.is_nan()).chain(words.iter().filter_map(of_word));
    let mut seen = HashSet::new();
    let different: Vec<f64> =
        numbers.filter(|number| seen.insert(number.to_bits())).take(4 * FEW_WORDS).collect();
    let has_fractions = different.iter().any(|number| number.fract() != 0.0);
    different.len() > if has_fractions { different_words } else { 3 * different_words }
}

fn form(kind: Kind, order: Option<Order>) -> Option<Form> {
    match (kind, order) {
        (Kind::Number, _) => None,
        (Kind::Time, _) => Some(Form::Time),
        (Kind::Date, None) => Some(Form::Date),
        (Kind::Date, Some(Order::DayFirst)) => Some(Form::DayFirstDate),
        (Kind::Date, Some(Order::MonthFirst)) => Some(Form::MonthFirstDate),
    }
}

/// Puts its value in the place of each word.
fn unbox(values: &mut [f64], of_words: impl Iterator<Item = Option<f64>>) {
    let of_words: Vec<f64> = of_words.map(|value| value.unwrap_or(f64::NAN)).collect();
    if !of_words.is_empty() {
        values.iter_mut().for_each(|value| *value = unboxed(*value).map_or(*value, |code| of_words[code]));
    }
}

fn most_labels(names_groups: bool) -> usize {
    if names_groups { MOST_GROUP_LABELS } else { MOST_LABELS }
}

fn labels(values: Vec<f64>, style: &Style, of_words: impl Iterator<Item = Option<String>>) -> Option<Labels> {
    let of_words: Vec<Option<String>> = of_words.collect();
    Labels::at_most(
        most_labels(style.names_groups),
        values.into_iter().map(|value| match unboxed(value) {
            Some(code) => of_words[code].as_deref().map(Cow::Borrowed),
            None => spelled(value).map(Cow::Owned),
        }),
    )
}

/// One spelling for `9` and `9.0`, and for an accent stored with its letter or after it. `007` and `1E1` stay codes,
/// and so does `1.10` if `1.1` is among the column's `words`.
fn label(word: &str, style: &Style, words: &HashSet<&str>) -> String {
    let bare = word.trim_end_matches('0');
    let has_twin = bare != word && word.contains('.') && !bare.ends_with('.') && words.contains(&bare);
    let is_code = word.len() > 15
        || has_twin
        || word.contains(char::is_alphabetic)
        || Written::read(word).is_none()
        || matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]);
    match Cell::read(word, style) {
        Cell::Value(value, Kind::Number) if !is_code && style.symbol.is_none() => {
            spelled(value).unwrap_or_default()
        }
        _ => word.nfc().collect(),
    }
}
