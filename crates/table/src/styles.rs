//! Guesses how each column is written: its decimal mark, the order in its dates, and its symbol.

use std::collections::BTreeMap;

use crate::cell::{Cell, Style};
use crate::column::Form;
use crate::dates::{Order, Stamp};
use crate::error::{list, quoted};
use crate::number::{Marks, Written};
use crate::options::Options;
use crate::sample::Row;
use crate::separator::{SEMICOLON, Separator};

/// So many cells are no slip of the finger.
const SURE: usize = 3;

/// How many of a column's cells speak for each reading.
#[derive(Clone, Default)]
struct Votes<'a> {
    /// Such as `1.5` and `1,5`.
    point: usize,
    comma: usize,
    /// Such as `1.234` and `1,234`.
    maybe_point: usize,
    maybe_comma: usize,
    /// The first number with a comma that may part thousands, and the first with such a point.
    with_comma: Option<&'a str>,
    with_point: Option<&'a str>,
    day_first: usize,
    month_first: usize,
    either_first: usize,
    symbols: BTreeMap<Option<char>, usize>,
    values: usize,
    words: usize,
}

impl<'a> Votes<'a> {
    fn count(&mut self, cell: &'a str) {
        match Cell::read(cell, Style::default()) {
            Cell::Word => return self.words += 1,
            Cell::Missing => return,
            _ => self.values += 1,
        }
        if let Some(Stamp::Date { day_first, month_first }) = Stamp::read(cell) {
            // `24-01-15` may also have the year first, so it settles nothing.
            if let [_, _, b'-', b'0' | b'1', _, b'-', b'0'..=b'3', _, rest @ ..] = cell.as_bytes()
                && !rest.first().is_some_and(u8::is_ascii_digit)
            {
                return;
            }
            self.day_first += usize::from(month_first.is_none());
            self.month_first += usize::from(day_first.is_none());
            self.either_first +=
                usize::from(day_first.is_some() && month_first.is_some() && day_first != month_first);
        } else if let Some(Written { point, comma, symbol }) = Written::read(cell) {
            *self.symbols.entry(symbol).or_default() += usize::from(point != Some(0.0) || symbol.is_some());
            self.with_comma =
                self.with_comma.or(Some(cell).filter(|_| point.is_some() && cell.contains(',')));
            self.with_point =
                self.with_point.or(Some(cell).filter(|_| comma.is_some() && cell.contains('.')));
            match (point, comma) {
                (_, None) => self.point += 1,
                (None, _) => self.comma += 1,
                _ if point == comma => {}
                _ if cell.contains(',') => self.maybe_comma += 1,
                _ => self.maybe_point += 1,
            }
        }
    }

    /// One stray cell does not turn a column of doubtful ones by a factor of a thousand.
    fn marks(&self) -> Marks {
        let Self { point, comma, maybe_point, maybe_comma, .. } = *self;
        if self.words > self.values {
            Marks::Unknown
        } else if comma > point && (comma >= SURE || comma + maybe_comma >= maybe_point) {
            Marks::Comma
        } else if point >= comma.max(1) && (point >= SURE || point + maybe_point >= maybe_comma) {
            Marks::Point
        } else {
            Marks::Unknown
        }
    }

    fn order(&self) -> Option<Order> {
        let order = if self.day_first > self.month_first { Order::DayFirst } else { Order::MonthFirst };
        (self.day_first != self.month_first).then_some(order)
    }

    fn symbol(&self) -> Option<char> {
        // A price may go without its sign, so any sign of money counts.
        let money = self
            .symbols
            .iter()
            .filter(|(symbol, _)| symbol.is_some_and(|symbol| symbol != '%'))
            .max_by_key(|(_, count)| **count);
        money.or(self.symbols.iter().rev().max_by_key(|(_, count)| **count)).and_then(|(symbol, _)| *symbol)
    }
}

/// A style for each of `names`, from some `rows` of data. A column that settles nothing follows the others, if they agree.
pub(crate) fn guess<'r>(
    rows: impl Iterator<Item = &'r Row<'r>>,
    names: &[String],
    separator: Separator,
    options: &Options,
    notes: &mut Vec<String>,
) -> Vec<Style> {
    let mut votes = vec![Votes::default(); names.len()];
    for (column, cell) in rows
        .flat_map(Row::filled)
        .filter(|(column, cell)| *column < names.len() && !options.missing.iter().any(|mark| mark == cell))
    {
        votes[column].count(cell);
    }
    let commas: usize = votes.iter().map(|votes| votes.comma).sum();
    let usual = agreed(votes.iter().map(Votes::marks).filter(|marks| *marks != Marks::Unknown))
        .filter(|marks| *marks == Marks::Point || commas >= SURE || separator == SEMICOLON);
    let usual_order = agreed(votes.iter().filter_map(Votes::order));
    let style = |(votes, name): (&Votes, &String)| {
        // A model from a German file may be given an English one, in which 1.237 is what it seems.
        let trained = options.known_marks.iter().find(|(known, _)| known == name).map(|(_, marks)| *marks);
        let usual = usual.or(trained.filter(|_| separator == SEMICOLON || votes.maybe_point == 0));
        let marks =
            match if votes.marks() == Marks::Unknown { usual.unwrap_or_default() } else { votes.marks() } {
                Marks::Point if votes.with_comma.is_none() => Marks::Plain,
                marks => marks,
            };
        let learned =
            options.known.iter().filter(|_| votes.either_first > 0).find_map(|(known, form)| match form {
                Some(Form::DayFirstDate) if known == name => Some(Order::DayFirst),
                Some(Form::MonthFirstDate) if known == name => Some(Order::MonthFirst),
                _ => None,
            });
        let is_text = votes.words > votes.values;
        Style {
            marks: options.decimal.unwrap_or(marks),
            order: options
                .dates
                .or(votes.order())
                .or(usual_order.filter(|_| votes.either_first > 0))
                .or(learned),
            symbol: votes.symbol().filter(|_| !is_text),
            is_text,
            is_labelled: false,
        }
    };
    let styles: Vec<Style> = votes.iter().zip(names).map(style).collect();
    explain(&styles, &votes, names, separator, options, notes);
    styles
}

fn agreed<T: PartialEq + Copy>(mut all: impl Iterator<Item = T>) -> Option<T> {
    all.next().filter(|first| all.all(|other| other == *first))
}

fn explain(
    styles: &[Style],
    votes: &[Votes<'_>],
    names: &[String],
    separator: Separator,
    options: &Options,
    notes: &mut Vec<String>,
) {
    let columns = || styles.iter().zip(votes).zip(names).filter(|((style, _), _)| !style.is_text);
    let mut note = |has: &dyn Fn(&Style, &Votes) -> bool, note: &dyn Fn(String) -> String| {
        let names: Vec<&str> =
            columns().filter(|((style, votes), _)| has(style, votes)).map(|(_, name)| &**name).collect();
        notes.extend((!names.is_empty()).then(|| note(list(names))));
    };
    if options.decimal.is_none() {
        let has_commas = |style: &Style, votes: &Votes| match style.marks {
            Marks::Comma => votes.comma + votes.maybe_comma > 0,
            marks => marks == Marks::Unknown && votes.comma > 0,
        };
        note(&has_commas, &|names| format!("read decimal commas in {names} (--decimal overrides this)"));
    }
    for (symbol, meaning) in [
        (true, "percentages in {} as fractions, so that 50% is 0.5"),
        (false, "{} without the sign of money"),
    ] {
        note(&|style, _| style.symbol.is_some_and(|own| (own == '%') == symbol), &|names| {
            format!("read {}", meaning.replace("{}", &names))
        });
    }
    for (order, first) in [(Order::DayFirst, "day"), (Order::MonthFirst, "month")]
        .into_iter()
        .filter(|_| options.dates.is_none())
    {
        note(&|style, _| style.order == Some(order), &|names| {
            format!("read the dates in {names} with the {first} first (--dates overrides this)")
        });
    }
    let doubtful = |((style, votes), name): ((&Style, &Votes), &String)| {
        let cell = match style.marks {
            Marks::Point => votes.with_comma,
            Marks::Comma => votes.with_point,
            Marks::Unknown if separator == SEMICOLON => votes.with_point,
            _ => None,
        }?;
        let Cell::Value(value, _) = Cell::read(cell, *style) else { return None };
        Some(format!(
            "read {} in {} as {value}, and other such numbers alike (--decimal overrides this)",
            quoted(cell),
            quoted(name)
        ))
    };
    notes.extend(columns().filter(|_| options.decimal.is_none()).find_map(doubtful));
}
