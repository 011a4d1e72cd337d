//! Reads an input off a curve: the value at which the curve gives a row's target, and an interval for it.
//!
//! The interval holds every input at which the curve's own bounds hold the target (Fieller, 1954). It is exact for a
//! straight line, and is lopsided or endless where the curve levels off.

use evolute_core::{Backend, Digits, Interval, print_number};
use evolute_cpu::Cpu;
use rayon::prelude::*;

use super::curve::{FittedCurve, Point};
use super::intervals::{Bounds, Coverage};
use crate::error::list;
use crate::{Calibration, Error, Form, Formula, Input, Table, Values};

/// Crossings are looked for at so many even steps across the range of the fit, and at as many even ratios.
const STEPS: usize = 400;
/// A bracket is cut into so many parts at a time.
const PARTS: usize = 16;
/// Each step away from a place is this many times the last, and there are so many.
const GROWTH: f64 = 1.3;
const OUTWARD_STEPS: i32 = 100;
/// A function may be slow far from its rows, so it is followed for only so many steps, or 3 to 30 times their range.
const FUNCTION_STEPS: i32 = 48;

/// The inputs that give each row's target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solved {
    /// The header of the input.
    pub column: String,
    /// A value is NaN where a cell is missing, and where the curve never reaches the target or reaches it twice. Its
    /// warnings name those rows.
    pub values: Values,
    /// The lower and the upper bound on each row. One is infinite if the curve levels off too near the target.
    pub bounds: Vec<[f64; 2]>,
}

macro_rules! solving {
    ($type:ty) => {
        impl $type {
            /// Returns, for each row of `table`, the value of the input `column` at which the curve gives the row's
            /// target, which is one new observation. Its interval holds the true input with the probability `level`.
            ///
            /// Within the input's range in the fit there must be one such value. If there is none, the curve is
            /// followed outward for as long as it keeps its direction. It is an error if no row can be solved.
            pub fn solve(&self, table: &Table, column: &str, level: f64) -> Result<Solved, Error> {
                self.solvable_curve(table)?.solve(table, column, level, Coverage::Observation)
            }

            /// Works as [`solve`](Self::solve) for targets that are exact, such as half of the greatest response.
            pub fn solve_exact(&self, table: &Table, column: &str, level: f64) -> Result<Solved, Error> {
                self.solvable_curve(table)?.solve(table, column, level, Coverage::Mean)
            }
        }
    };
}
solving!(Formula);
solving!(Calibration);

impl Formula {
    fn solvable_curve(&self, _: &Table) -> Result<FittedCurve<'_>, Error> {
        self.curve()
    }
}

impl Calibration {
    fn solvable_curve(&self, table: &Table) -> Result<FittedCurve<'_>, Error> {
        if self.motion.is_some() {
            return Err(Error::Option(
                "differential equations cannot be solved for an input: simulate them on close times instead"
                    .to_owned(),
            ));
        }
        self.only_curve(table)
    }
}

enum Outcome {
    Missing,
    Found(f64, [f64; 2]),
    /// The curve keeps between these values over the range of the fit.
    Never(Interval),
    Twice([f64; 2]),
}

impl FittedCurve<'_> {
    fn solve(&self, table: &Table, column: &str, level: f64, coverage: Coverage) -> Result<Solved, Error> {
        let inputs = || {
            self.read
                .iter()
                .map(|&at| (at, &self.schema.inputs[at]))
                .filter(|(_, input)| input.category.is_none())
        };
        let Some((unknown, input)) =
            inputs().find(|(_, input)| input.column == column || input.name == column)
        else {
            let known = list(inputs().map(|(_, input)| input.column.as_str()));
            return Err(Error::Option(format!(
                "cannot solve for {}: the model reads the numbers in {known}",
                list([column])
            )));
        };
        let bounds = Bounds::new(self, table, level, coverage)?;
        let target = table.find(self.target, "the values that the curve is to give")?;
        let targets = input.without_marks(table.numbers(target)?);
        let rows = self.rows(table, Some(unknown))?;
        let grid = grid(input);
        let is_solvable = |row: &usize| rows.is_complete(*row) && !targets[*row].is_nan();
        let line = |row: usize| Line {
            curve: self,
            others: rows.gather(&[row]),
            groups: rows.groups_of(row).collect(),
            unknown,
            target: targets[row],
        };
        if self.is_function()
            && (0..table.rows()).find(is_solvable).is_some_and(|row| !line(row).is_pointwise(&grid))
        {
            return Err(Error::Option(format!(
                "cannot solve for {}: the function's value on a row depends on the other rows",
                list([column])
            )));
        }
        let outcome = |row: usize| {
            if is_solvable(&row) {
                line(row).solve(&grid, |point| bounds.about(point, row))
            } else {
                Outcome::Missing
            }
        };
        let outcomes: Vec<Outcome> = (0..table.rows()).into_par_iter().map(outcome).collect();

        let number = |value: f64| print_number(value, Digits::Significant(6));
        let name = list([&*input.column]);
        let fault = |row: usize| {
            let wanted = number(targets[row]);
            let (kind, fault) = match outcomes[row] {
                Outcome::Never(Interval { low, high }) => (
                    0,
                    format!(
                        "the curve never reaches {wanted}; over the fitted range of {name} it runs from {} to {}",
                        number(low),
                        number(high)
                    ),
                ),
                Outcome::Twice([first, second]) => (
                    1,
                    format!(
                        "the curve reaches {wanted} twice or more, as where {name} is {} and {}",
                        number(first),
                        number(second)
                    ),
                ),
                Outcome::Found(value, _) if value < input.min || value > input.max => (
                    2,
                    format!(
                        "the curve reaches {wanted} only outside the fitted range of {name}, so the model extrapolates"
                    ),
                ),
                _ => return None,
            };
            Some((kind, format!("{}: {fault}", table.place(row, target))))
        };
        let mut faults: [(Option<String>, usize); 3] = Default::default();
        for (kind, fault) in (0..outcomes.len()).filter_map(fault) {
            faults[kind].0.get_or_insert(fault);
            faults[kind].1 += 1;
        }
        let worded = |(first, count): (Option<String>, usize)| match count {
            0 | 1 => first,
            _ => Some(format!("{} (and so on {} more rows)", first?, count - 1)),
        };
        let faults: Vec<String> = faults.into_iter().filter_map(worded).collect();
        if !faults.is_empty() && !outcomes.iter().any(|outcome| matches!(outcome, Outcome::Found(..))) {
            return Err(Error::Table(faults.join("\n")));
        }
        let found = |outcome: &Outcome| {
            if let Outcome::Found(value, ends) = *outcome { (value, ends) } else { (f64::NAN, [f64::NAN; 2]) }
        };
        let (values, bounds) = outcomes.iter().map(found).unzip();
        let unit = input
            .form
            .filter(|form| *form != Form::Boolean)
            .map(|form| format!("{name} is given as {}", form.meaning()));
        let values = Values {
            values,
            device: Cpu::best().name(),
            notes: rows.notes.iter().cloned().chain(unit).collect(),
            warnings: [rows.warnings, faults].concat(),
        };
        Ok(Solved { column: input.column.clone(), values, bounds })
    }
}

/// Returns places across an input's range in order, which are close together at its low end too.
fn grid(&Input { min, max, .. }: &Input) -> Vec<f64> {
    let shares = (0..=STEPS).map(|step| step as f64 / STEPS as f64);
    let mut grid: Vec<f64> = shares.clone().map(|share| min * (1.0 - share) + max * share).collect();
    if min >= 0.0 && max > 10.0 * min {
        let least = if min > 0.0 { min } else { 1e-8 * max };
        grid.extend(shares.map(|share| (least.powf(1.0 - share) * max.powf(share)).clamp(min, max)));
    }
    grid.sort_by(f64::total_cmp);
    grid.dedup();
    grid
}

/// Returns places ever further from `start`, the first `step` away. On the way to zero they close in on it, since a
/// curve's domain often ends there.
fn outward(start: f64, step: f64, steps: i32) -> Vec<f64> {
    let mut places: Vec<f64> = (0..steps).map(|count| start + step * GROWTH.powi(count)).collect();
    if start * step < 0.0 {
        places.extend((1..60).map(|count| start * 0.5_f64.powi(count)).chain([0.0]));
    }
    places.push(start);
    places.sort_by(|a, b| (a * step.signum()).total_cmp(&(b * step.signum())));
    places.dedup();
    places
}

/// A line is a curve as a function of the unknown input, on one row.
struct Line<'a> {
    curve: &'a FittedCurve<'a>,
    others: Vec<Vec<f64>>,
    groups: Vec<usize>,
    unknown: usize,
    target: f64,
}

impl Line<'_> {
    fn steps(&self) -> i32 {
        if self.curve.is_function() { FUNCTION_STEPS } else { OUTWARD_STEPS }
    }

    /// Says whether the curve has the same values on part of the `grid` as it has there on the whole.
    fn is_pointwise(&self, grid: &[f64]) -> bool {
        let whole = self.excess(grid);
        let Interval { low, high } = Interval::around(whole.iter().copied());
        let chosen = || (grid.len() / 2..grid.len()).step_by(PARTS);
        let part = self.excess(&Vec::from_iter(chosen().map(|at| grid[at])));
        !chosen().zip(part).any(|(at, excess)| (excess - whole[at]).abs() > 1e-2 * (high - low))
    }

    /// Returns the curve's points at some `places`, which rise or fall.
    fn at(&self, places: &[f64], with_errors: bool) -> Vec<Point> {
        if self.curve.is_function() && places[0] > places[places.len() - 1] {
            // A solver of differential equations takes its times in order.
            return self
                .at(&Vec::from_iter(places.iter().rev().copied()), with_errors)
                .into_iter()
                .rev()
                .collect();
        }
        let mut inputs: Vec<Vec<f64>> = self.others.iter().map(|other| other.repeat(places.len())).collect();
        inputs[self.unknown] = places.to_vec();
        let points = self.curve.at(&inputs, places.len(), &self.groups, with_errors);
        if places.len() > 1 && self.curve.is_function() && points.iter().all(|point| point.value.is_nan()) {
            // A function that fails at one place gives no value at any.
            return places
                .chunks(places.len().div_ceil(2))
                .flat_map(|half| self.at(half, with_errors))
                .collect();
        }
        points
    }

    /// Returns the curve less the target at these `places`.
    fn excess(&self, places: &[f64]) -> Vec<f64> {
        self.at(places, false).iter().map(|point| point.value - self.target).collect()
    }

    /// Returns the places at which the curve gives the target, where it has this `excess` at some `places` in order.
    fn crossings(&self, places: &[f64], excess: &[f64]) -> impl Iterator<Item = f64> {
        (0..excess.len()).filter_map(move |at| {
            let (here, next) = (excess[at], excess.get(at + 1).copied().unwrap_or(f64::NAN));
            if here == 0.0 {
                return Some(places[at]);
            } else if !((here < 0.0 && next > 0.0) || (here > 0.0 && next < 0.0)) {
                return None;
            }
            let is_past = |places: &[f64]| {
                Vec::from_iter(self.excess(places).iter().map(|excess| excess * here.signum() <= 0.0))
            };
            let place = narrowed([places[at], places[at + 1]], 14, is_past);
            // The sign also changes at a pole and at a jump.
            (self.excess(&[place])[0].abs() <= 1e-4 * (here.abs() + next.abs()) + 1e-14 * self.target.abs())
                .then_some(place)
        })
    }

    /// Returns the crossing on the way from `start` in the direction of `step`, as long as the curve does not turn.
    fn beyond(&self, start: f64, step: f64) -> Option<f64> {
        let places = outward(start, step, self.steps());
        let excess = self.excess(&places);
        let direction = (excess[1] - excess[0]).signum();
        let length = 1 + excess.windows(2).take_while(|pair| (pair[1] - pair[0]) * direction >= 0.0).count();
        // A curve that levels off at the target does not reach it.
        let length = excess[..length].iter().rposition(|excess| *excess != 0.0)? + 1;
        self.crossings(&places, &excess[..length]).next()
    }

    fn solve(&self, grid: &[f64], bounds: impl Fn(Point) -> [f64; 2]) -> Outcome {
        let [low, high] = [grid[0], grid[grid.len() - 1]];
        let step = 1e-4 * if high > low { high - low } else { high.abs().max(1.0) };
        let excess = self.excess(grid);
        let mut found: Vec<f64> = self.crossings(grid, &excess).take(2).collect();
        if found.is_empty() {
            found.extend([self.beyond(low, -step), self.beyond(high, step)].into_iter().flatten());
        }
        let value = match found[..] {
            [] => return Outcome::Never(Interval::around(excess.iter().map(|excess| excess + self.target))),
            [value] => value,
            [first, second, ..] => return Outcome::Twice([first, second]),
        };
        let is_outside = |places: &[f64]| {
            let holds = |[lower, upper]: [f64; 2]| lower <= self.target && self.target <= upper;
            Vec::from_iter(self.at(places, true).into_iter().map(|point| !holds(bounds(point))))
        };
        let end = |sign: f64| {
            let places = outward(value, sign * 1e-1 * step, self.steps());
            match places[1..].chunks(PARTS / 2).flat_map(is_outside).position(|is_outside| is_outside) {
                Some(last_inside) => narrowed([places[last_inside], places[last_inside + 1]], 9, is_outside),
                None => sign * f64::INFINITY,
            }
        };
        Outcome::Found(value, [end(-1.0), end(1.0)])
    }
}

/// Returns the last place between two `ends` that is not past a boundary, after so many `rounds`. The second end is.
fn narrowed([mut near, mut far]: [f64; 2], rounds: usize, is_past: impl Fn(&[f64]) -> Vec<bool>) -> f64 {
    for _ in 0..rounds {
        let places: Vec<f64> =
            (1..PARTS).map(|part| near + (far - near) * part as f64 / PARTS as f64).collect();
        let first = is_past(&places).iter().take_while(|is_past| !**is_past).count();
        near = first.checked_sub(1).map_or(near, |last| places[last]);
        far = places.get(first).copied().unwrap_or(far);
    }
    near
}
