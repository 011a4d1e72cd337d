//! What one cell's text means, given how its column is written.

use crate::column::Form;
use crate::dates::{Clock, Order, Stamp};
use crate::marks;
use crate::number::{Marks, Written};
use crate::quantity::Quantity;
use crate::units::is_same_unit;

/// How a column is written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Style {
    pub marks: Marks,
    pub order: Option<Order>,
    /// What `4:30` means, if that is known.
    pub clock: Option<Clock>,
    /// Whether other cells cast doubt on the usual reading of `4:30`, as hours and minutes.
    pub doubts_clock: bool,
    /// The sign of per cent or of money that its numbers have.
    pub symbol: Option<char>,
    /// The unit that stands beside each of its numbers.
    pub unit: Option<String>,
    /// Whether a number keeps its spelling, as `007` must among codes.
    pub is_text: bool,
    /// Whether every cell that is not empty is a label.
    pub is_labelled: bool,
    /// Whether it may name groups of rows, and so keeps more labels than usual.
    pub names_groups: bool,
    /// Whether a spreadsheet's error, or a value that `#` has struck out, is missing and no bad cell.
    pub forgives_errors: bool,
    /// Two of its cells that are one number, and would be two labels.
    pub twins: Option<[String; 2]>,
}

/// What a value measures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Number,
    Date,
    Time,
}

impl Kind {
    /// A value as a cell of text could have written it.
    pub fn spell(self, value: f64) -> String {
        match self {
            Self::Number if value != 0.0 && !(1e-6..1e16).contains(&value.abs()) => format!("{value:e}"),
            Self::Number => value.to_string(),
            Self::Date => Form::Date.spell(value),
            Self::Time => Form::Time.spell(value),
        }
    }
}

/// A cell as its file keeps it. Workbooks and Parquet have values with a type, to which no style applies.
#[derive(Clone, Copy)]
pub(crate) enum Stored<'a> {
    Text(&'a str),
    Value(f64, Kind),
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
    pub fn read(text: &str, style: &Style) -> Self {
        let plain = fast_float2::parse::<f64, _>(text).ok();
        if plain.map_or_else(|| marks::is_missing(text), f64::is_nan) {
            Self::Missing
        } else if let Some(value) = plain.filter(|value| style.reads_plainly() || value.is_infinite()) {
            Self::Value(value, Kind::Number)
        } else if style.forgives_errors
            && (marks::is_error(text) || (!style.is_text && text.starts_with('#')))
        {
            Self::Missing
        } else if marks::is_error(text) {
            Self::Refused("is a spreadsheet's error; correct its formula, or give it to --missing")
        } else if !text.bytes().any(|byte| byte.is_ascii_digit()) {
            Self::Word
        } else if let Some(stamp) = Stamp::read(text) {
            Self::of_stamp(stamp, style)
        } else if let Some(quantity) = Quantity::read(text) {
            Self::of_quantity(quantity, style)
        } else if Written::read(text.trim_matches(|c| "<>≤≥~≈=()°‰* ".contains(c))).is_some() {
            Self::Refused("is not a plain number; write it as one, or give it to --missing")
        } else {
            Self::Word
        }
    }

    /// Reads text of which the column is not known.
    pub fn alone(text: &str) -> Self {
        Self::read(text, &Style::default())
    }

    /// Whether the text was meant as a value, in whatever style.
    pub fn is_value(text: &str) -> bool {
        matches!(Self::alone(text), Self::Value(..) | Self::Refused(_))
    }

    fn of_stamp(stamp: Stamp, style: &Style) -> Self {
        let (value, otherwise) = match (stamp, style.order) {
            (Stamp::Time(seconds), _) => return Self::Value(seconds, Kind::Time),
            (Stamp::Pair(first, second), _) => return Self::of_pair(first, second, style),
            (Stamp::Date { day_first, .. }, Some(Order::DayFirst)) => {
                (day_first, "is no date with the day first; correct it, or give --dates month-first")
            }
            (Stamp::Date { month_first, .. }, Some(Order::MonthFirst)) => {
                (month_first, "is no date with the month first; correct it, or give --dates day-first")
            }
            // Those who write points in a date nearly all put the day first.
            (Stamp::Date { day_first, month_first, has_points }, None) => (
                if has_points || day_first == month_first { day_first } else { None },
                "may have the day or the month first; give --dates day-first or --dates month-first, or write it as 2024-12-31",
            ),
        };
        value.map_or(Self::Refused(otherwise), |days| Self::Value(days, Kind::Date))
    }

    fn of_pair(first: f64, second: f64, style: &Style) -> Self {
        let clock = match style.clock {
            Some(clock) => clock,
            None if style.doubts_clock => {
                return Self::Refused(
                    "may be hours and minutes, or minutes and seconds; give --clock h:mm or --clock m:ss, or give the column to --categories",
                );
            }
            None if second.fract() != 0.0 => Clock::Minutes,
            // `50:50` is a ratio.
            None if first.abs() > 24.0 => return Self::Word,
            None => Clock::Hours,
        };
        let lesser = 60.0 * first + second.copysign(first);
        Self::Value(if clock == Clock::Hours { 60.0 * lesser } else { lesser }, Kind::Time)
    }

    fn of_quantity(Quantity { number, unit, is_uncertain, has_comma }: Quantity<'_>, style: &Style) -> Self {
        match (unit, &style.unit) {
            (None, None) => Self::of_written(number, has_comma, style),
            (Some(unit), Some(usual)) if is_same_unit(unit, usual) => {
                Self::of_written(number, has_comma, style)
            }
            (None, Some(_)) if number.point.or(number.comma) == Some(0.0) => Self::Value(0.0, Kind::Number),
            (Some(_), None) if !is_uncertain => Self::Word,
            _ => Self::Refused(
                "differs from the rest of its column in its unit; write them in one unit, or give the column to --categories",
            ),
        }
    }

    fn of_written(Written { point, comma, symbol }: Written, has_comma: bool, style: &Style) -> Self {
        let either =
            "may have a decimal comma or a comma between thousands; give --decimal comma or --decimal point";
        let (value, otherwise) = match style.marks {
            Marks::Comma => {
                (comma, "is not written with a decimal comma; correct it, or give --decimal point")
            }
            Marks::Point => {
                (point, "is not written with a decimal point; correct it, or give --decimal comma")
            }
            Marks::Either => (
                if point == comma { point } else { None },
                "may have a decimal point or a point between thousands; give --decimal point, or --decimal comma for thousands",
            ),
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
    /// Whether a number must have something beside it.
    pub fn wants_suffix(&self) -> bool {
        self.symbol == Some('%') || self.unit.is_some()
    }

    /// Whether a number as a program writes it means just that.
    pub fn reads_plainly(&self) -> bool {
        !matches!(self.marks, Marks::Comma | Marks::Either) && !self.wants_suffix()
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
