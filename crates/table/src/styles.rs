//! Guesses how each column is written: its decimal mark, the order in its dates, its clock and its unit.

use crate::cell::{Cell, Stored, Style};
use crate::column::Form;
use crate::dates::{Clock, Order};
use crate::error::{TableError, list, quoted};
use crate::number::Marks;
use crate::options::Options;
use crate::separator::{COMMA, SEMICOLON, Separator};
use crate::votes::{SURE, Votes};

/// The cells from which the header and the styles are guessed.
pub(crate) const SAMPLED_CELLS: usize = 50_000;

/// A style for each column, and a note for each guess.
pub(crate) struct Styles {
    pub columns: Vec<Style>,
    pub notes: Vec<String>,
}

/// Guesses from some `cells` of data, each with its column. A column that settles nothing follows the others, if
/// they agree. Only text has a `separator`.
pub(crate) fn guess<'c>(
    cells: impl Iterator<Item = (usize, Stored<'c>)>,
    names: &[String],
    separator: Option<Separator>,
    options: &Options,
    file: &str,
) -> Result<Styles, TableError> {
    let mut votes = vec![Votes::default(); names.len()];
    let is_marked = |cell: &Stored<'_>| matches!(cell, Stored::Text(text) if options.missing.iter().any(|mark| mark == text));
    for (column, cell) in cells.filter(|(column, cell)| *column < names.len() && !is_marked(cell)) {
        votes[column].count(cell);
    }
    let has_semicolons = separator == Some(SEMICOLON);
    let commas: usize = votes.iter().map(|votes| votes.numbers.comma).sum();
    let usual_marks = agreed(votes.iter().map(Votes::marks).filter(|marks| *marks != Marks::Unknown))
        .filter(|marks| *marks == Marks::Point || commas >= SURE || has_semicolons);
    let usual_order = agreed(votes.iter().filter_map(|votes| votes.dates.order()));
    let style = |((votes, name), is_labelled): ((&Votes, &String), bool)| {
        let (numbers, dates, trained) = (&votes.numbers, &votes.dates, options.known.get(name));
        // Those who part cells with commas do not part thousands with points, unless in prices.
        let may_have_thousands =
            numbers.may_have_thousands() && (separator != Some(COMMA) || numbers.symbol().is_some());
        // A model from a German file may be given an English one, in which 1.237 is what it seems.
        let trusts_training = has_semicolons || may_have_thousands || numbers.maybe_point == 0;
        let marks = match (votes.marks(), usual_marks, trained.and_then(|known| known.decimal)) {
            (Marks::Unknown, Some(usual), _) => usual,
            (Marks::Unknown, _, Some(',')) if trusts_training => Marks::Comma,
            (Marks::Unknown, _, Some(_)) if trusts_training => Marks::Point,
            (Marks::Unknown, ..) if may_have_thousands => Marks::Either,
            (marks, ..) => marks,
        };
        let marks = if marks == Marks::Point && numbers.with_comma.is_none() { Marks::Plain } else { marks };
        let trained_order = match trained.and_then(|known| known.form) {
            _ if dates.either_first + dates.either_with_points == 0 => None,
            Some(Form::DayFirstDate) => Some(Order::DayFirst),
            Some(Form::MonthFirstDate) => Some(Order::MonthFirst),
            _ => None,
        };
        let usual_order = if dates.either_first > 0 { usual_order } else { None };
        let clock = options.clock.or(named_clock(name)).or(votes.clocks.clock());
        let is_text = votes.is_text() || is_labelled;
        Style {
            marks: options.decimal.unwrap_or(marks),
            order: options.dates.or(dates.order()).or(usual_order).or(trained_order),
            clock: clock.or(trained.and_then(|known| known.clock)),
            doubts_clock: votes.clocks.is_in_doubt(),
            symbol: if votes.is_text() { None } else { numbers.symbol() },
            unit: if is_text { None } else { votes.unit().map(str::to_owned) },
            is_text,
            is_labelled,
            names_groups: options.expects_groups || trained.is_some_and(|known| known.is_labelled),
            forgives_errors: options.keeps_every_row,
            twins: if is_text { None } else { votes.twins() },
        }
    };
    let columns: Vec<Style> =
        votes.iter().zip(names).zip(options.labelled(names, file)?).map(style).collect();
    let notes = explain(&columns, &votes, names, has_semicolons, options);
    Ok(Styles { columns, notes })
}

fn agreed<T: PartialEq + Copy>(mut all: impl Iterator<Item = T>) -> Option<T> {
    all.next().filter(|first| all.all(|other| other == *first))
}

/// The clock that a header such as `lap (mm:ss)` names.
fn named_clock(header: &str) -> Option<Clock> {
    let header = header.to_lowercase();
    let has = |patterns: [&str; 2]| patterns.iter().any(|pattern| header.contains(pattern));
    match (has(["h:m", "hr:min"]), has(["m:s", "min:s"])) {
        (true, false) => Some(Clock::Hours),
        (false, true) => Some(Clock::Minutes),
        _ => None,
    }
}

fn explain(
    styles: &[Style],
    votes: &[Votes<'_>],
    names: &[String],
    has_semicolons: bool,
    options: &Options,
) -> Vec<String> {
    let mut notes = Vec::new();
    let columns = || styles.iter().zip(votes).zip(names).filter(|((style, _), _)| !style.is_text);
    let mut note = |has: &dyn Fn(&Style, &Votes) -> bool, note: &str| {
        let names: Vec<&str> =
            columns().filter(|((style, votes), _)| has(style, votes)).map(|(_, name)| &**name).collect();
        notes.extend((!names.is_empty()).then(|| note.replace("{}", &list(names))));
    };
    if options.decimal.is_none() {
        let has_commas = |style: &Style, Votes { numbers, .. }: &Votes| match style.marks {
            Marks::Comma => numbers.comma + numbers.maybe_comma > 0,
            marks => marks == Marks::Unknown && numbers.comma > 0,
        };
        note(&has_commas, "read decimal commas in {} (--decimal overrides this)");
    }
    note(&|style, _| style.symbol == Some('%'), "read percentages in {} as fractions, so that 50% is 0.5");
    note(&|style, _| style.symbol.is_some_and(|symbol| symbol != '%'), "read {} without the sign of money");
    note(&|style, _| style.unit.is_some(), "read {} as numbers with a unit (--categories overrides this)");
    note(
        &|_, votes| votes.numbers.is_uncertain,
        "read {} without the uncertainties (--categories overrides this)",
    );
    if options.dates.is_none() {
        let is_day_first = |style: &Style, votes: &Votes| {
            style.order.map_or(votes.dates.either_with_points > 0, |order| order == Order::DayFirst)
        };
        note(&is_day_first, "read the dates in {} with the day first (--dates overrides this)");
        note(
            &|style, _| style.order == Some(Order::MonthFirst),
            "read the dates in {} with the month first (--dates overrides this)",
        );
    }
    if options.clock.is_none() {
        let clock = |style: &Style, votes: &Votes| {
            votes.clocks.pair.and(style.clock.or((!style.doubts_clock).then_some(Clock::Hours)))
        };
        note(
            &|style, votes| clock(style, votes) == Some(Clock::Hours),
            "took the times in {} for hours and minutes (--clock overrides this)",
        );
        note(
            &|style, votes| clock(style, votes) == Some(Clock::Minutes),
            "took the times in {} for minutes and seconds (--clock overrides this)",
        );
    }
    let doubtful = |((style, votes), name): ((&Style, &Votes), &String)| {
        let cell = match style.marks {
            Marks::Point => votes.numbers.with_comma,
            Marks::Comma => votes.numbers.with_point,
            Marks::Unknown if has_semicolons => votes.numbers.with_point,
            _ => None,
        }?;
        let Cell::Value(value, _) = Cell::read(cell, style) else { return None };
        Some(format!(
            "read {} in {} as {value}, and other such numbers alike (--decimal overrides this)",
            quoted(cell),
            quoted(name)
        ))
    };
    if options.decimal.is_none() {
        notes.extend(columns().find_map(doubtful));
    }
    notes
}
