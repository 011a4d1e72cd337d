//! What the first cells of one column show of how it is written.

use std::collections::{BTreeMap, BTreeSet};

use crate::cell::{Cell, Kind, Stored};
use crate::dates::{Clock, Order, Stamp};
use crate::marks;
use crate::number::{Marks, Written};
use crate::quantity::Quantity;
use crate::units;

/// So many cells are no slip of the finger.
pub(crate) const SURE: usize = 3;
/// Different cells are counted up to here.
const SEVERAL: usize = 20;

/// How many of a column's cells speak for each reading.
#[derive(Clone, Default)]
pub(crate) struct Votes<'a> {
    pub numbers: NumberVotes<'a>,
    pub dates: DateVotes,
    pub clocks: ClockVotes<'a>,
    /// How often each word stands beside a number. Those cells are neither values nor words until the unit is settled.
    units: BTreeMap<&'a str, usize>,
    values: usize,
    words: usize,
    different_values: BTreeSet<&'a str>,
    different_words: BTreeSet<&'a str>,
}

#[derive(Clone, Default)]
pub(crate) struct NumberVotes<'a> {
    /// Such as `1.5` and `1,5`.
    point: usize,
    pub comma: usize,
    /// Such as `1.234` and `1,234`.
    pub maybe_point: usize,
    pub maybe_comma: usize,
    /// The first number with a comma that may part thousands, and the first with such a point.
    pub with_comma: Option<&'a str>,
    pub with_point: Option<&'a str>,
    /// Some of the whole numbers from 100 to 998, and whether any is above 999 with no mark in it.
    hundreds: BTreeSet<&'a str>,
    has_bare_thousands: bool,
    has_euros: bool,
    symbols: BTreeMap<Option<char>, usize>,
    /// Whether any has an uncertainty beside it.
    pub is_uncertain: bool,
}

#[derive(Clone, Default)]
pub(crate) struct DateVotes {
    day_first: usize,
    month_first: usize,
    /// Those that have two readings: with slashes or dashes, and with points.
    pub either_first: usize,
    pub either_with_points: usize,
}

#[derive(Clone, Default)]
pub(crate) struct ClockVotes<'a> {
    /// The first cell such as `4:30`.
    pub pair: Option<&'a str>,
    /// Pairs such as `4:30.5`, such as `45:10`, and such as `70:30`.
    has_fractions: bool,
    long: usize,
    ratios: usize,
    /// Whether there is a cell such as `01:07:30`, one with a single digit for its hours, and one such as `14:30:05`
    /// or `0:04:30`, whose writer would not have left hours out.
    has_triples: bool,
    has_single_hours: bool,
    has_times_of_day: bool,
}

fn note_different<'a>(different: &mut BTreeSet<&'a str>, cell: &'a str) {
    if different.len() < SEVERAL {
        different.insert(cell);
    }
}

impl<'a> Votes<'a> {
    pub fn count(&mut self, cell: Stored<'a>) {
        let Stored::Text(cell) = cell else { return self.values += 1 };
        let read = Cell::alone(cell);
        if read == Cell::Missing {
            return;
        }
        let mut unit = None;
        let stamp = if matches!(read, Cell::Value(_, Kind::Number)) { None } else { Stamp::read(cell) };
        match stamp {
            Some(Stamp::Date { day_first, month_first, has_points }) => {
                self.dates.count(cell, day_first, month_first, has_points)
            }
            Some(time) => self.clocks.count(cell, time),
            None => {
                if let Some(quantity) = Quantity::read(cell) {
                    self.numbers.count(cell, quantity);
                    unit = quantity.unit;
                }
            }
        }
        if let Some(unit) = unit {
            *self.units.entry(units::singular(unit)).or_default() += 1;
        } else if read == Cell::Word {
            self.words += 1;
            note_different(&mut self.different_words, cell);
        } else {
            self.values += 1;
            note_different(&mut self.different_values, cell);
        }
    }

    /// Two of its first different cells that are one number, such as `1.1` and `1.10`, or `7` and `007`. A whole
    /// number may have a point and zeros after it, since programs differ in that.
    pub fn twins(&self) -> Option<[String; 2]> {
        let bare = |cell: &'a str| cell.trim_end_matches('0').strip_suffix('.').unwrap_or(cell);
        let numbers =
            || self.different_values.iter().filter_map(|&cell| Some((cell, cell.parse::<f64>().ok()?)));
        numbers().find_map(|(cell, value)| {
            let (twin, _) =
                numbers().find(|&(other, own)| own == value && value != 0.0 && bare(other) != bare(cell))?;
            Some([cell, twin].map(str::to_owned))
        })
    }

    /// The unit of its numbers. With several known ones it is the commonest, so that the others are bad cells.
    pub fn unit(&self) -> Option<&'a str> {
        let (&unit, &count) = self.units.iter().max_by_key(|(_, count)| **count)?;
        let all: usize = self.units.values().sum();
        // `12A` and `14C` are seats.
        let are_known = self.units.keys().all(|unit| units::is_known(unit))
            && self.units.keys().any(|unit| unit.len() > 1 || unit.starts_with(char::is_lowercase));
        let has_few_words =
            all >= self.words || self.different_words.iter().all(|word| marks::is_censored(word));
        (all > self.values && has_few_words && (are_known || 20 * count >= 19 * all)).then_some(unit)
    }

    /// Whether most of its cells are words. A few words that recur among many different numbers are marks.
    pub fn is_text(&self) -> bool {
        let with_units: usize = self.units.values().sum();
        let is_marked = self.different_words.len() <= 4 && self.different_values.len() == SEVERAL;
        let times = if self.clocks.has_long_times() { self.clocks.long } else { 0 };
        self.unit().is_none()
            && self.words + with_units > self.values + 2 * times
            && !(is_marked && with_units == 0)
    }

    pub fn marks(&self) -> Marks {
        if self.is_text() { Marks::Unknown } else { self.numbers.marks() }
    }
}

impl<'a> NumberVotes<'a> {
    fn count(&mut self, cell: &'a str, quantity: Quantity<'_>) {
        let Written { point, comma, symbol } = quantity.number;
        self.has_euros |= symbol == Some('€') || quantity.unit == Some("EUR");
        self.is_uncertain |= quantity.is_uncertain;
        *self.symbols.entry(symbol).or_default() += usize::from(point != Some(0.0) || symbol.is_some());
        if point.is_some() && quantity.has_comma {
            self.with_comma.get_or_insert(cell);
        }
        if comma.is_some() && point != comma && cell.contains('.') {
            self.with_point.get_or_insert(cell);
        }
        match (point, comma) {
            (_, None) => self.point += 1,
            (None, _) => self.comma += 1,
            (Some(whole), _) if point == comma => {
                self.has_bare_thousands |= whole.abs() >= 1000.0;
                if (100.0..999.0).contains(&whole.abs()) {
                    note_different(&mut self.hundreds, cell);
                }
            }
            _ if quantity.has_comma => self.maybe_comma += 1,
            _ => self.maybe_point += 1,
        }
    }

    /// One stray cell does not turn a column of doubtful ones by a factor of a thousand.
    fn marks(&self) -> Marks {
        let Self { point, comma, maybe_point, maybe_comma, .. } = *self;
        if comma > point && (comma >= SURE || comma + maybe_comma >= maybe_point) {
            Marks::Comma
        } else if point >= comma.max(1) && (point >= SURE || point + maybe_point >= maybe_comma) {
            Marks::Point
        } else {
            Marks::Unknown
        }
    }

    /// Whether points that all have three digits after them may part thousands: in euros, or beside numbers such as
    /// `872`, which a program that writes three decimals would not leave bare.
    pub fn may_have_thousands(&self) -> bool {
        let has_hundreds = self.hundreds.len() > 1 || 20 * self.hundreds.len() >= self.maybe_point;
        self.maybe_point > 0
            && self.point + self.maybe_comma == 0
            && (self.has_euros || (has_hundreds && !self.has_bare_thousands))
    }

    pub fn symbol(&self) -> Option<char> {
        // A price may go without its sign, so any sign of money counts.
        let money = self
            .symbols
            .iter()
            .filter(|(symbol, _)| symbol.is_some_and(|symbol| symbol != '%'))
            .max_by_key(|(_, count)| **count);
        money.or(self.symbols.iter().rev().max_by_key(|(_, count)| **count)).and_then(|(symbol, _)| *symbol)
    }
}

impl DateVotes {
    fn count(&mut self, cell: &str, day_first: Option<f64>, month_first: Option<f64>, has_points: bool) {
        // `24-01-15` may also have the year first, so it settles nothing.
        if let [_, _, b'-', b'0' | b'1', _, b'-', b'0'..=b'3', _, rest @ ..] = cell.as_bytes()
            && !rest.first().is_some_and(u8::is_ascii_digit)
        {
            return;
        }
        match (day_first, month_first) {
            (_, None) => self.day_first += 1,
            (None, _) => self.month_first += 1,
            _ if day_first == month_first => {}
            _ if has_points => self.either_with_points += 1,
            _ => self.either_first += 1,
        }
    }

    pub fn order(&self) -> Option<Order> {
        let order = if self.day_first > self.month_first { Order::DayFirst } else { Order::MonthFirst };
        (self.day_first != self.month_first).then_some(order)
    }
}

impl<'a> ClockVotes<'a> {
    fn count(&mut self, cell: &'a str, time: Stamp) {
        match time {
            Stamp::Pair(first, second) => {
                self.pair.get_or_insert(cell);
                self.has_fractions |= second.fract() != 0.0;
                self.long += usize::from(first.abs() > 24.0 && second.fract() == 0.0);
                self.ratios += usize::from(first + second == 100.0);
            }
            Stamp::Time(seconds) if cell.matches(':').count() == 2 => {
                self.has_triples = true;
                self.has_single_hours |= matches!(cell.as_bytes(), [b'1'..=b'9', b':', ..]);
                self.has_times_of_day |= !(3600.0..36_000.0).contains(&seconds.abs());
            }
            _ => {}
        }
    }

    /// Whether some pairs are past any hour of the day, and are no ratios.
    fn has_long_times(&self) -> bool {
        self.long > self.ratios
    }

    /// Only seconds have decimals.
    pub fn clock(&self) -> Option<Clock> {
        self.has_fractions.then_some(Clock::Minutes)
    }

    /// Whether `4:30` may well be minutes and seconds, as it is beside `45:10` or `1:07:30`.
    pub fn is_in_doubt(&self) -> bool {
        self.pair.is_some()
            && (self.has_long_times()
                || self.has_single_hours
                || (self.has_triples && !self.has_times_of_day))
    }
}
