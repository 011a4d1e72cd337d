//! What one cell's text means, given how its column is written.

use crate::dates::{Order, Stamp};
use crate::number::{Marks, Written};

/// Compared without regard to case. `NaN` is absent because it parses as a number.
const MISSING_MARKS: &str = r"NA N/A N.A. #N/A #NA <NA> NaT null (null) <null> #NULL! None nil missing \N ?";
/// A few of any one of these are a missing value too.
const FILLERS: &str = "-–—−.*…";

/// How a column is written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Style {
    pub marks: Marks,
    pub order: Option<Order>,
    /// The sign of per cent or of money that its numbers have.
    pub symbol: Option<char>,
    /// Whether a number keeps its spelling, as `007` must among codes.
    pub is_text: bool,
    /// Whether every cell that is not empty is a label.
    pub is_labelled: bool,
}

/// What a value measures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Number,
    Date,
    Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell {
    Missing,
    Value(f64, Kind),
    /// Meant as a value, with the reason why it is not read as one. That keeps its column from passing as text.
    Refused(&'static str),
    Word,
}

impl Cell {
    /// Reads text that has already been trimmed.
    pub fn read(text: &str, style: Style) -> Self {
        let is_filler =
            |c: char| FILLERS.contains(c) && text.len() <= 9 && text.chars().all(|other| other == c);
        let is_mark =
            || text.len() <= 7 && MISSING_MARKS.split(' ').any(|mark| mark.eq_ignore_ascii_case(text));
        let plain = fast_float2::parse::<f64, _>(text).ok();
        if plain.is_some_and(f64::is_nan)
            || (plain.is_none() && (text.chars().next().is_none_or(is_filler) || is_mark()))
        {
            Self::Missing
        } else if let Some(value) = plain.filter(|value| style.reads_plainly() || value.is_infinite()) {
            Self::Value(value, Kind::Number)
        } else if !text.bytes().any(|byte| byte.is_ascii_digit()) {
            Self::Word
        } else if let Some(stamp) = Stamp::read(text) {
            Self::of_stamp(stamp, style.order)
        } else if let Some(written) = Written::read(text) {
            Self::of_written(written, text.contains(','), style)
        } else if Written::read(text.trim_matches(|c| "<>≤≥~≈=()°‰* ".contains(c))).is_some() {
            Self::Refused("is not a plain number; write it as one")
        } else {
            Self::Word
        }
    }

    /// Whether the text was meant as a value, in whatever style.
    pub fn is_value(text: &str) -> bool {
        matches!(Self::read(text, Style::default()), Self::Value(..) | Self::Refused(_))
    }

    fn of_stamp(stamp: Stamp, order: Option<Order>) -> Self {
        let (value, otherwise) = match (stamp, order) {
            (Stamp::Time(seconds), _) => return Self::Value(seconds, Kind::Time),
            (Stamp::Date { day_first, .. }, Some(Order::DayFirst)) => {
                (day_first, "is no date with the day first; correct it, or give --dates month-first")
            }
            (Stamp::Date { month_first, .. }, Some(Order::MonthFirst)) => {
                (month_first, "is no date with the month first; correct it, or give --dates day-first")
            }
            (Stamp::Date { day_first, month_first }, None) => (
                if day_first == month_first { day_first } else { None },
                "may have the day or the month first; give --dates day-first or --dates month-first, or write it as 2024-12-31",
            ),
        };
        value.map_or(Self::Refused(otherwise), |days| Self::Value(days, Kind::Date))
    }

    fn of_written(Written { point, comma, symbol }: Written, has_comma: bool, style: Style) -> Self {
        let either =
            "may have a decimal comma or a comma between thousands; give --decimal comma or --decimal point";
        let (value, otherwise) = match style.marks {
            Marks::Comma => {
                (comma, "is not written with a decimal comma; correct it, or give --decimal point")
            }
            Marks::Point => {
                (point, "is not written with a decimal point; correct it, or give --decimal comma")
            }
            _ if !has_comma => (point, "has points between thousands; correct it, or give --decimal comma"),
            _ if point.is_some() && comma.is_some() => (None, either),
            Marks::Plain => {
                (point, "has a decimal comma, and the rest of its column a decimal point; correct it")
            }
            Marks::Unknown => (point.or(comma), either),
        };
        match value {
            None => Self::Refused(otherwise),
            // A bare 5 among percentages may mean 5% or 500%.
            Some(value)
                if symbol != style.symbol
                    && value != 0.0
                    && (symbol.is_some() || style.symbol == Some('%')) =>
            {
                Self::Refused(
                    "differs from the rest of its column in a sign of per cent or money; write them alike",
                )
            }
            Some(value) => Self::Value(value, Kind::Number),
        }
    }
}

impl Style {
    /// Whether a number as a program writes it means just that.
    pub fn reads_plainly(self) -> bool {
        self.marks != Marks::Comma && self.symbol != Some('%')
    }
}

/// What a word says, if it is a truth value.
pub(crate) fn truth(word: &str) -> Option<bool> {
    let is_any = |words: [&str; 2]| words.iter().any(|own| own.eq_ignore_ascii_case(word));
    is_any(["true", "yes"]).then_some(true).or(is_any(["false", "no"]).then_some(false))
}

/// A cell without the space around it, or the byte order mark that joining two files leaves.
pub(crate) fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}
