//! Fits a sum of terms to the least distance of each row from the level set of its run.
//!
//! The distance is Sampson's (1982): the formula's departure from its level, over the length of its gradient. Each
//! variable is measured in its own standard deviation, and one that does not vary within a run is taken as exact.

use std::ops::Range;

use evolute_core::{Digits, Expr, Lowered, Node, NormalEquations, Op, axpy, dot, median, print_number};

use crate::config::TUNING;
use crate::data::variance;
use crate::finish::terms::{Points, Term};
use crate::series::LevelSets;

const MOST_STEPS: usize = 12;
/// Slopes are differences over this share of a constant.
const STEP: f64 = 1e-7;
/// At a point of rest the gradient vanishes, so its square is raised by this share of the median.
const GRADIENT_FLOOR: f64 = 1e-3;
/// A round number may raise chi-squared by this much.
const ROUNDING_ALLOWANCE: f64 = 1.0;

/// Terms with their coefficients, the first of which is 1.
type Sum = Vec<(Term, f64)>;

#[derive(Clone)]
pub(super) struct Candidate {
    pub sum: Sum,
    /// This is the mean squared distance.
    pub loss: f64,
    /// This is the length of its description.
    pub length: f64,
}

impl Candidate {
    /// Its sum without each term in turn.
    pub fn prunings(&self) -> impl Iterator<Item = Sum> {
        let count = if self.sum.len() > 1 { self.sum.len() } else { 0 };
        (0..count).map(|at| [&self.sum[..at], &self.sum[at + 1..]].concat())
    }
}

/// A formula's values on the rows, and then its slopes by each variable that varies.
type Field = Vec<f64>;

pub(super) struct Fitter<'a> {
    sets: &'a LevelSets,
    points: &'a Points<'a>,
    shuffled: Vec<Vec<f64>>,
    spreads: Vec<(usize, f64)>,
    effective_rows: f64,
}

impl<'a> Fitter<'a> {
    pub fn new(sets: &'a LevelSets, shuffled: Vec<Vec<f64>>, points: &'a Points<'a>) -> Self {
        let spreads = sets.spreads().into_iter().enumerate().filter(|(_, spread)| *spread > 0.0).collect();
        let effective_rows = ((sets.rows() - sets.runs.len()) as f64).min(TUNING.invariants.effective_rows);
        Self { sets, points, shuffled, spreads, effective_rows }
    }

    /// The field of `formula` on the points in these `columns`.
    fn field_on(&self, columns: &[Vec<f64>], formula: &Expr) -> Option<Field> {
        let formula = Lowered::inline(formula).expr;
        let slope = |&(variable, spread): &(usize, f64)| {
            formula.derivative(variable).map_or(Expr::constant(0.0), |slope| slope * spread)
        };
        let slopes = Vec::from_iter(self.spreads.iter().map(slope));
        Some(
            self.points
                .values_on(columns, &Vec::from_iter([&formula].into_iter().chain(&slopes)))
                .ok()?
                .concat(),
        )
    }

    fn field(&self, term: &Term) -> Option<Field> {
        self.field_on(&self.sets.columns, &term.expr)
    }

    /// Whether the rows resolve each wave in `term`. The level sets of a faster one pass near any point.
    pub fn is_smooth(&self, term: &Term) -> bool {
        let tuning = &TUNING.invariants;
        let most = tuning.most_roughness.max(self.sets.rows() as f64 / tuning.rows_per_roughness);
        let is_resolved = |position: usize| {
            let Some(field) = self.field_on(&self.sets.columns, &term.expr.subtree(position)) else {
                return false;
            };
            let weight = median(self.weights(&field)).unwrap_or(f64::NAN);
            weight * variance(&field[..self.sets.rows()]) * most.powi(2) >= 1.0
        };
        let is_wave =
            |position: &usize| matches!(term.expr.nodes()[*position], Node::Op(Op::Sin | Op::Cos | Op::Tan));
        (0..term.expr.size()).filter(is_wave).all(is_resolved)
    }

    fn total(&self, sum: &Sum, fields: &[Field]) -> Field {
        let mut total = vec![0.0; fields[0].len()];
        sum.iter().zip(fields).for_each(|((_, coefficient), field)| axpy(&mut total, *coefficient, field));
        total
    }

    fn fields(&self, sum: &Sum) -> Option<Vec<Field>> {
        sum.iter().map(|(term, _)| self.field(term)).collect()
    }

    /// One over the squared gradient of `field` on each row.
    fn weights(&self, field: &Field) -> Vec<f64> {
        let mut squares = vec![0.0; self.sets.rows()];
        for slopes in field.chunks(self.sets.rows()).skip(1) {
            squares.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope * slope);
        }
        let floor = GRADIENT_FLOOR
            * median(squares.iter().copied().filter(|square| square.is_finite()).collect())
                .unwrap_or(f64::NAN);
        squares.iter().map(|square| (square + floor).recip()).collect()
    }

    /// For each row, the level of its run that makes the distances least under these `weights`.
    fn levels(&self, field: &Field, weights: &[f64]) -> Vec<f64> {
        let of_run = |run: &Range<usize>| {
            let level =
                dot(&weights[run.clone()], &field[run.clone()]) / weights[run.clone()].iter().sum::<f64>();
            std::iter::repeat_n(level, run.len())
        };
        self.sets.runs.iter().flat_map(of_run).collect()
    }

    /// Sampson's signed distance of each row.
    fn distances(&self, field: &Field) -> Vec<f64> {
        let weights = self.weights(field);
        offsets(field, &weights, &self.levels(field, &weights))
    }

    /// The distance of each row from the `levels` of `formula`, whose `field` this is. Sampson's is a step of Newton's
    /// method, and falls short for a square or an exponential. So the next step is taken too, and Aitken's rule sums the rest.
    fn full_distances(&self, formula: &Expr, field: &Field, levels: &[f64]) -> Option<Vec<f64>> {
        let weights = self.weights(field);
        let first = offsets(field, &weights, levels);
        let mut moved = self.sets.columns.clone();
        for (&(variable, spread), slopes) in self.spreads.iter().zip(field.chunks(first.len()).skip(1)) {
            for (row, value) in moved[variable].iter_mut().enumerate() {
                *value -= spread * slopes[row] * first[row] * weights[row].sqrt();
            }
        }
        let next = self.field_on(&moved, formula)?;
        let second = offsets(&next, &self.weights(&next), levels);
        let full = |(first, second): (&f64, f64)| {
            first / (1.0 - Some(second / first).filter(|ratio| *ratio > 0.0).unwrap_or(0.0).min(0.95))
        };
        Some(first.iter().zip(second).map(full).collect())
    }

    /// `sum` as a candidate, given its `field`.
    fn candidate(&self, sum: Sum, field: &Field) -> Option<Candidate> {
        let tuning = &TUNING.invariants;
        let constants = constants(&sum).len();
        let spare =
            (self.sets.rows() - self.sets.runs.len()).checked_sub(constants).filter(|spare| *spare > 0)?;
        let formula = sum
            .iter()
            .map(|(term, coefficient)| term.expr.clone() * *coefficient)
            .reduce(|sum, term| sum + term)?;
        let levels = self.levels(field, &self.weights(field));
        let distances = self.full_distances(&formula, field, &levels)?;
        let shuffled = self.field_on(&self.shuffled, &formula)?;
        let typical =
            |distances: &[f64]| distances.iter().map(|distance| distance.abs().min(1.0)).sum::<f64>();
        let share = typical(&distances) / typical(&offsets(&shuffled, &self.weights(&shuffled), &levels));
        let loss = dot(&distances, &distances) / spare as f64;
        let loss = if share < tuning.filling_share || loss.is_nan() {
            loss
        } else {
            loss.max(share.min(1.0).powi(2))
        };
        let log = (loss + tuning.least_distance.powi(2)).ln();
        let price: f64 = sum.iter().map(|(term, _)| TUNING.systems.entry + self.points.price(term)).sum();
        let length =
            self.effective_rows * log + constants as f64 * (self.effective_rows.ln() - log).max(0.0) + price;
        length.is_finite().then_some(Candidate { sum, loss, length })
    }

    /// Fits the `free` constants of `sum` by Gauss and Newton's method.
    fn descend(&self, mut sum: Sum, free: &[Place]) -> Option<Candidate> {
        let mut fields = self.fields(&sum)?;
        let mut total = self.total(&sum, &fields);
        let mut distances = self.distances(&total);
        for _ in 0..MOST_STEPS {
            let slopes = |&place: &Place| {
                let mut nudged = sum.clone();
                scale(&mut nudged, place, 1.0 + STEP);
                let (term, coefficient) = &nudged[place.0];
                let mut changed = total.clone();
                axpy(&mut changed, -sum[place.0].1, &fields[place.0]);
                match place.1 {
                    Some(_) => axpy(&mut changed, *coefficient, &self.field(term)?),
                    None => axpy(&mut changed, *coefficient, &fields[place.0]),
                }
                let moved = self.distances(&changed);
                Some(Vec::from_iter(distances.iter().zip(moved).map(|(own, moved)| (own - moved) / STEP)))
            };
            let columns = free
                .iter()
                .map(slopes)
                .chain([Some(distances.clone())])
                .collect::<Option<Vec<Vec<f64>>>>()?;
            let mut equations = NormalEquations::new(free.len(), 1e-13);
            for (row, column) in (0..columns.len()).flat_map(|row| (0..=row).map(move |column| (row, column)))
            {
                *equations.entry(row, column) = dot(&columns[row], &columns[column]);
            }
            let factor = equations.factor();
            if factor.gain(free.len()) < 1e-4 * equations.loss() {
                break;
            }
            let changes = factor.step(free.len());
            let stepped = |share: f64| {
                let mut next = sum.clone();
                free.iter()
                    .zip(&changes)
                    .for_each(|(&place, change)| scale(&mut next, place, 1.0 + share * change));
                let fields = if free.iter().any(|place| place.1.is_some()) {
                    self.fields(&next)?
                } else {
                    fields.clone()
                };
                let total = self.total(&next, &fields);
                let distances = self.distances(&total);
                (dot(&distances, &distances) < equations.loss()).then_some((next, fields, total, distances))
            };
            let Some(next) = [1.0, 0.3].into_iter().find_map(stepped) else { break };
            (sum, fields, total, distances) = next;
        }
        self.candidate(sum, &total)
    }

    /// Whether two formulas have the same level sets away from the data too, as `x*y` and its square have.
    pub fn is_restatement(&self, first: &Expr, second: &Expr) -> bool {
        let [Some(first), Some(second)] =
            [first, second].map(|formula| self.field_on(&self.shuffled, formula))
        else {
            return false;
        };
        let rows = self.sets.rows();
        let cosine = |row: usize| {
            let [a, b] = [&first, &second]
                .map(|field| Vec::from_iter(field[rows + row..].iter().copied().step_by(rows)));
            dot(&a, &b).powi(2) / (dot(&a, &a) * dot(&b, &b))
        };
        median((0..rows).map(cosine).filter(|square| square.is_finite()).collect())
            .is_some_and(|square| square > 1.0 - 1e-4)
    }

    pub fn fit(&self, mut sum: Sum) -> Option<Candidate> {
        let first = sum[0].1;
        sum.iter_mut().for_each(|(_, coefficient)| *coefficient /= first);
        let free = constants(&sum);
        self.descend(sum, &free)
    }

    /// `candidate` with each constant as the roundest number that fits as well.
    pub fn rounded(&self, candidate: &Candidate) -> Candidate {
        let floor = TUNING.invariants.least_distance.powi(2);
        let most = (candidate.loss + floor) * (1.0 + ROUNDING_ALLOWANCE / self.sets.rows() as f64);
        let mut best = candidate.clone();
        let mut free = constants(&best.sum);
        while let Some(place) = free.pop() {
            let with_digits = |digits: usize| {
                let mut sum = best.sum.clone();
                let round = print_number(value(&sum, place), Digits::Significant(digits)).parse().ok()?;
                set(&mut sum, place, round);
                self.descend(sum, &free).filter(|own| own.loss <= most)
            };
            best = (1..=6).find_map(with_digits).unwrap_or(best);
        }
        best
    }
}

/// Sampson's distances from some `levels`.
fn offsets(field: &Field, weights: &[f64], levels: &[f64]) -> Vec<f64> {
    field
        .iter()
        .zip(weights)
        .zip(levels)
        .map(|((value, weight), level)| (value - level) * weight.sqrt())
        .collect()
}

/// A constant is the coefficient of a term, or one of those inside it.
type Place = (usize, Option<usize>);

fn constants(sum: &Sum) -> Vec<Place> {
    let inner = sum
        .iter()
        .enumerate()
        .flat_map(|(at, (term, _))| (0..term.inner.len()).map(move |inner| (at, Some(inner))));
    (1..sum.len()).map(|at| (at, None)).chain(inner).collect()
}

fn value(sum: &Sum, (at, inner): Place) -> f64 {
    inner.map_or(sum[at].1, |inner| sum[at].0.constant(inner))
}

fn set(sum: &mut Sum, (at, inner): Place, value: f64) {
    let (term, coefficient) = &mut sum[at];
    match inner {
        Some(inner) => term.expr.set_constant(term.inner[inner], value),
        None => *coefficient = value,
    }
}

fn scale(sum: &mut Sum, place: Place, factor: f64) {
    set(sum, place, factor * value(sum, place));
}
