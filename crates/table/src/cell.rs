//! What one cell's text means: a number, a missing value, a number dressed for people, or a word.
//!
//! A dressed number such as `3,14` or `12%` is recognised but never converted: `1,234` has two
//! readings, and so has a percentage. Recognising it keeps its column from passing as text.

/// Compared without regard to case. `NaN` is absent because it parses as a number.
const MISSING_MARKS: [&str; 15] =
    ["", "NA", "N/A", "N.A.", "#N/A", "#NA", "<NA>", "null", "None", "nil", "\\N", "?", "-", "--", "."];

/// What people write before or after a number.
const SYMBOLS: &str = "%‰$€£¥₹°<>≤≥~≈()";

/// Marks between groups of digits, besides the comma and the point.
const GROUP_MARKS: [char; 5] = [' ', '\'', '’', '\u{a0}', '\u{202f}'];

/// The meaning of a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell {
    /// A number, or NaN for a missing value.
    Value(f64),
    Dressed(Dress),
    Word,
}

/// What keeps a dressed number from being a plain one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dress {
    Symbol(char),
    TypographicMinus,
    Comma,
    Grouping,
}

impl Cell {
    /// Reads text that has already been trimmed.
    pub fn read(text: &str) -> Self {
        if let Ok(value) = fast_float2::parse(text) {
            Self::Value(value)
        } else if MISSING_MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(text)) {
            Self::Value(f64::NAN)
        } else {
            dress(text).map_or(Self::Word, Self::Dressed)
        }
    }
}

fn dress(text: &str) -> Option<Dress> {
    // Most words leave here, before anything is allocated.
    let is_word_letter = |c: char| c.is_alphabetic() && !matches!(c, 'e' | 'E');
    if text.contains(is_word_letter) {
        return None;
    }
    let is_symbol = |c: char| SYMBOLS.contains(c);
    let digits = text.trim_matches(|c: char| is_symbol(c) || c.is_whitespace() || "+-−".contains(c));
    let mut groups = digits.split(GROUP_MARKS).skip(1);
    if !groups.all(|group| group.bytes().take_while(u8::is_ascii_digit).count() == 3) {
        return None;
    }
    let has_comma = digits.contains(',');
    let mut plain = digits.replace('−', "-");
    plain.retain(|c| !(c == ',' || (c == '.' && has_comma) || GROUP_MARKS.contains(&c)));
    fast_float2::parse::<f64, _>(&plain).ok()?;

    if let Some(symbol) = text.chars().find(|&c| is_symbol(c)) {
        Some(Dress::Symbol(symbol))
    } else if has_comma {
        Some(Dress::Comma)
    } else if text.contains('−') {
        Some(Dress::TypographicMinus)
    } else {
        digits.contains(GROUP_MARKS).then_some(Dress::Grouping)
    }
}

/// How to mend a cell that should have been a number.
pub(crate) fn advice(text: &str) -> String {
    match dress(text) {
        Some(Dress::Symbol('(')) => "replace the brackets with a minus sign if it is negative".into(),
        Some(Dress::Symbol(symbol)) => format!("write it as a plain number, without the {symbol}"),
        Some(Dress::TypographicMinus) => "write the minus sign as a plain hyphen (-)".into(),
        Some(Dress::Comma) => "write it with a decimal point and no thousands separator".into(),
        Some(Dress::Grouping) => "write it with no thousands separator".into(),
        None => "correct it, or write NA if the value is missing".into(),
    }
}

/// The start of a cell, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dressed_numbers_are_recognised() {
        for (text, dress) in [
            ("3,14", Dress::Comma),
            ("-1.234.567,8", Dress::Comma),
            ("1,234.5", Dress::Comma),
            ("1,5e-3", Dress::Comma),
            ("12 %", Dress::Symbol('%')),
            ("-$5", Dress::Symbol('$')),
            ("1 200,50 €", Dress::Symbol('€')),
            ("<0.01", Dress::Symbol('<')),
            ("−3e−2", Dress::TypographicMinus),
            ("1'234.5", Dress::Grouping),
        ] {
            assert_eq!(Cell::read(text), Cell::Dressed(dress), "{text}");
        }
    }

    #[test]
    fn codes_and_dates_are_words() {
        for text in ["A12", "12b", "2024-01-02", "1/2/24", "1.2.2024", "12:30", "555 1234", "$"] {
            assert_eq!(Cell::read(text), Cell::Word, "{text}");
        }
    }
}
