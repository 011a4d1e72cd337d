//! Sorts the statements of a model into differential equations, initial values and what is observed.
//!
//! | Statement | Means |
//! |---|---|
//! | `S' = …`, `dS/dt = …` | the rate of the state `S` |
//! | `x'' = …`, `d2x/dt2 = …` | the rate of `x_dot`, which is that of `x`, and which a formula may call `x'` |
//! | `S(0) = …`, `x'(0) = …` | an initial value, and its time |
//! | `column = …` | an output |
//! | `name = …` | an abbreviation in the other statements |
//!
//! Only the left sides are read here. The right sides stay text, for the one formula parser.

use evolute_calibrate::ode::MAX_STATES;

use super::equations::{split_assignment, statements};
use crate::error::list;
use crate::model::velocity_name;
use crate::{Error, Table};

/// With its abbreviations written out, a formula has at most so many bytes.
const LONGEST: usize = 100_000;

#[derive(Default)]
pub(super) struct Differential {
    /// These are the statements as they were given, between semicolons.
    pub text: String,
    /// These names stand below the line in derivatives such as `dx/dt`.
    pub clocks: Vec<String>,
    pub states: Vec<String>,
    pub rates: Vec<String>,
    pub initial: Vec<Option<String>>,
    /// This is the time of the initial values, if any is given.
    pub start: Option<f64>,
    /// Each has a column of the table, and a formula.
    pub outputs: Vec<(usize, String)>,
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_numeric()) && text.chars().all(is_in_name)
}

/// Returns the state and the order of a derivative such as `x''` or `dx/dt`. A bare name has the order 0.
fn derivative(left: &str) -> Option<(String, usize)> {
    let compact = left.replace([' ', '^', '*'], "").replace('²', "2").replace("(t)", "");
    let (name, order) = match compact.split_once("/d") {
        Some((above, below)) if below.ends_with('2') => (above.strip_prefix("d2")?, 2),
        Some((above, _)) => (above.strip_prefix('d')?, 1),
        None => (compact.trim_end_matches('\''), compact.matches('\'').count()),
    };
    is_name(name).then(|| (name.to_owned(), order))
}

/// Returns the state and the time of an initial value such as `S(0)`.
fn initial_value(left: &str) -> Option<(String, f64)> {
    let (state, time) = left.strip_suffix(')')?.split_once('(')?;
    let (name, order) = derivative(state)?;
    let time = time.trim().parse().ok().filter(|time: &f64| time.is_finite())?;
    Some(((0..order).fold(name, |name, _| velocity_name(&name)), time))
}

/// Returns `formula` with `replaced` in the place of each word, which is given with any primes that follow it.
fn with_words(
    formula: &str,
    mut replaced: impl FnMut(&str) -> Result<String, Error>,
) -> Result<String, Error> {
    let mut text = String::new();
    let mut rest = formula;
    while let Some(start) = rest.find(is_in_name) {
        let end = rest[start..]
            .find(|letter| !is_in_name(letter) && letter != '\'')
            .map_or(rest.len(), |length| start + length);
        text += &rest[..start];
        text += &replaced(&rest[start..end])?;
        rest = &rest[end..];
        if text.len() > LONGEST {
            return Err(Error::Formula(format!(
                "a formula is past the limit of {LONGEST} bytes, once its abbreviations are written out"
            )));
        }
    }
    Ok(text + rest)
}

/// Returns `text` with plain primes, and a semicolon before each line that begins a statement.
fn plain(text: &str) -> String {
    let text = text.replace(['′', '’'], "'").replace('″', "''");
    text.lines()
        .map(|line| if split_assignment(line).0.is_some() { format!(";{line}") } else { format!(" {line}") })
        .collect()
}

impl Differential {
    /// Reads `text`, unless it has no differential equation.
    pub fn read(text: &str, table: &Table) -> Result<Option<Self>, Error> {
        let text = plain(text);
        let all = Vec::from_iter(statements(&text).into_iter().map(split_assignment));
        // A header may have a prime too.
        let rate = |left: Option<&str>| {
            derivative(left.filter(|left| table.position(left).is_none())?).filter(|(_, order)| *order > 0)
        };
        if all.iter().all(|(left, _)| rate(*left).is_none()) {
            return Ok(None);
        }
        let mut own = Self {
            text: Vec::from_iter(statements(&text).into_iter().map(str::trim)).join("; "),
            ..Self::default()
        };
        for (left, formula) in &all {
            if let Some((name, order)) = rate(*left) {
                let below = left
                    .and_then(|left| left.split_once('/'))
                    .map(|(_, below)| below.trim().trim_start_matches('d'));
                let clock = below.map(|below| {
                    below.trim_end_matches(|last| order == 2 && "2²^* ".contains(last)).trim().to_owned()
                });
                own.clocks.extend(clock);
                own.add_equation(name, order, formula)?;
            }
        }
        let mut abbreviations = Vec::new();
        for &(left, formula) in all.iter().filter(|(left, _)| rate(*left).is_none()) {
            let Some(left) = left else {
                return Err(Error::Formula(format!(
                    "{} needs a left side, such as the column that it explains",
                    list([formula])
                )));
            };
            let is_used = || {
                all.iter()
                    .any(|(_, formula)| formula.split(|letter| !is_in_name(letter)).any(|word| word == left))
            };
            match (table.position(left), initial_value(left)) {
                (None, Some((state, time))) => own.add_initial_value(&state, time, formula)?,
                _ if own.states.iter().any(|state| state == left) => {
                    return Err(Error::Formula(format!(
                        "`{left}` is a state, so no formula can give it; its initial value is written {left}(0)"
                    )));
                }
                (None, None) if is_used() => abbreviations.push((left, formula)),
                _ => {
                    own.outputs.push((table.find(left, "the left side of an equation")?, formula.to_owned()))
                }
            }
        }
        own.write_out(&abbreviations)?;
        for state in &own.states {
            let column = table.position(state).or_else(|| table.alike(state));
            if let Some(column) = column.filter(|column| own.outputs.iter().all(|(other, _)| other != column))
            {
                own.outputs.push((column, state.clone()));
            }
        }
        own.outputs.sort_by_key(|(column, _)| *column);
        Ok(Some(own))
    }

    fn add_equation(&mut self, name: String, order: usize, formula: &str) -> Result<(), Error> {
        if formula.is_empty() {
            return Err(Error::Formula(format!("the equation of `{name}` has no right side")));
        }
        let velocity = velocity_name(&name);
        let equations = match order {
            1 => vec![(name, formula.to_owned())],
            2 => vec![(name, velocity.clone()), (velocity, formula.to_owned())],
            _ => {
                return Err(Error::Formula(format!(
                    "the equation of `{name}` is of the order {order}: give its derivatives names, and an equation each"
                )));
            }
        };
        for (state, rate) in equations {
            if self.states.contains(&state) {
                return Err(Error::Formula(format!("the state `{state}` has two equations")));
            } else if self.states.len() == MAX_STATES {
                return Err(Error::Formula(format!("a model has at most {MAX_STATES} states")));
            }
            self.states.push(state);
            self.rates.push(rate);
            self.initial.push(None);
        }
        Ok(())
    }

    fn unknown_state(&self, what: &str, state: &str) -> Error {
        Error::Formula(format!(
            "{what}, but `{state}` is no state; those with an equation are {}",
            list(self.states.iter().map(String::as_str))
        ))
    }

    fn add_initial_value(&mut self, state: &str, time: f64, formula: &str) -> Result<(), Error> {
        let place = self
            .states
            .iter()
            .position(|own| own == state)
            .ok_or_else(|| self.unknown_state("an initial value is given", state))?;
        if self.initial[place].replace(formula.to_owned()).is_some() {
            return Err(Error::Formula(format!("the state `{state}` has two initial values")));
        }
        match self.start.replace(time) {
            Some(other) if other != time => Err(Error::Formula(format!(
                "all initial values must be at one time, and they are at {other} and {time}"
            ))),
            _ => Ok(()),
        }
    }

    /// Replaces each velocity such as `x'` by its name, and each of the `abbreviations` by its formula.
    fn write_out(&mut self, abbreviations: &[(&str, &str)]) -> Result<(), Error> {
        let mut written: Vec<(&str, String)> = Vec::new();
        let write = |formula: &str, written: &[(&str, String)]| {
            with_words(formula, |word| {
                if let Some(state) = word.strip_suffix('\'').map(velocity_name) {
                    return if self.states.contains(&state) {
                        Ok(state)
                    } else {
                        Err(self.unknown_state(&format!("a formula reads `{word}`"), &state))
                    };
                }
                match written.iter().find(|(name, _)| *name == word) {
                    Some((_, formula)) => Ok(format!("({formula})")),
                    None if abbreviations.iter().any(|(name, _)| *name == word) => Err(Error::Formula(
                        format!("`{word}` is read by an abbreviation before it is defined"),
                    )),
                    None => Ok(word.to_owned()),
                }
            })
        };
        for &(name, formula) in abbreviations {
            if written.iter().any(|(other, _)| *other == name) {
                return Err(Error::Formula(format!("`{name}` is defined twice")));
            }
            written.push((name, write(formula, &written)?));
        }
        let formulas = self
            .rates
            .iter()
            .chain(self.initial.iter().flatten())
            .chain(self.outputs.iter().map(|(_, formula)| formula));
        let texts = formulas.map(|formula| write(formula, &written)).collect::<Result<Vec<_>, _>>()?;
        let formulas = self
            .rates
            .iter_mut()
            .chain(self.initial.iter_mut().flatten())
            .chain(self.outputs.iter_mut().map(|(_, formula)| formula));
        formulas.zip(texts).for_each(|(formula, text)| *formula = text);
        Ok(())
    }
}
