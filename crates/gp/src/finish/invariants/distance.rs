//! Fits a sum of terms to the least distance of each row from the level set of its run.
//!
//! The distance is Sampson's (1982): the formula's departure from its level, over the length of its gradient. Each
//! variable is measured in its own standard deviation, and one that does not vary within a run is taken as exact.

use evolute_core::{Digits, Expr, Lowered, NormalEquations, axpy, dot, median, print_number};

use crate::config::TUNING;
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

/// A formula's values on the points, and then its slopes by each variable that varies.
type Field = Vec<f64>;

pub(super) struct Fitter<'a> {
    sets: &'a LevelSets,
    /// These are the rows, and then as many shuffled ones.
    points: &'a Points<'a>,
    spreads: Vec<(usize, f64)>,
    effective_rows: f64,
}

impl<'a> Fitter<'a> {
    pub fn new(sets: &'a LevelSets, points: &'a Points<'a>) -> Self {
        let spreads = sets.spreads().into_iter().enumerate().filter(|(_, spread)| *spread > 0.0).collect();
        let effective_rows = ((sets.rows() - sets.runs.len()) as f64).min(TUNING.invariants.effective_rows);
        Self { sets, points, spreads, effective_rows }
    }

    fn field(&self, term: &Term) -> Option<Field> {
        let formula = Lowered::inline(&term.expr).expr;
        let slope = |&(variable, spread): &(usize, f64)| {
            formula.derivative(variable).map_or(Expr::constant(0.0), |slope| slope * spread)
        };
        let slopes = Vec::from_iter(self.spreads.iter().map(slope));
        Some(self.points.values(&Vec::from_iter([&formula].into_iter().chain(&slopes))).ok()?.concat())
    }

    fn total(&self, sum: &Sum, fields: &[Field]) -> Field {
        let mut total = vec![0.0; fields[0].len()];
        sum.iter().zip(fields).for_each(|((_, coefficient), field)| axpy(&mut total, *coefficient, field));
        total
    }

    fn fields(&self, sum: &Sum) -> Option<Vec<Field>> {
        sum.iter().map(|(term, _)| self.field(term)).collect()
    }

    /// The squared gradient of `field` on the rows, or on the shuffled ones if they come `first`.
    fn gradients(&self, field: &Field, first: usize) -> Vec<f64> {
        let rows = self.sets.rows();
        let mut squares = vec![0.0; rows];
        for slopes in field.chunks(2 * rows).skip(1) {
            squares.iter_mut().zip(&slopes[first..]).for_each(|(sum, slope)| *sum += slope * slope);
        }
        squares
    }

    /// The signed distance of each of those rows.
    fn distances(&self, field: &Field, first: usize) -> Vec<f64> {
        let weights = |first: usize| {
            let gradients = self.gradients(field, first);
            let floor = GRADIENT_FLOOR * median(gradients.clone()).unwrap_or(f64::NAN);
            Vec::from_iter(gradients.iter().map(|square| (square + floor).recip()))
        };
        let own = weights(0);
        let shuffled = (first > 0).then(|| weights(first));
        let mut distances = Vec::with_capacity(own.len());
        for run in &self.sets.runs {
            let level = dot(&own[run.clone()], &field[run.clone()]) / own[run.clone()].iter().sum::<f64>();
            let weights = shuffled.as_ref().unwrap_or(&own);
            distances.extend(run.clone().map(|row| (field[first + row] - level) * weights[row].sqrt()));
        }
        distances
    }

    /// `sum` with the `fields` of its terms as a candidate, unless it is no honest invariant.
    fn candidate(&self, sum: Sum, fields: &[Field]) -> Option<Candidate> {
        let tuning = &TUNING.invariants;
        let rows = self.sets.rows();
        let total = self.total(&sum, fields);
        let typical = |values: Vec<f64>| {
            median(values.into_iter().map(f64::abs).filter(|value| value.is_finite()).collect())
        };
        if typical(self.gradients(&total, 0))?
            < tuning.least_gradient * typical(self.gradients(&total, rows))?
        {
            return None;
        }
        let constants = constants(&sum).len();
        let spare = (rows - self.sets.runs.len()).checked_sub(constants).filter(|spare| *spare > 0)?;
        let distances = self.distances(&total, 0);
        let loss = dot(&distances, &distances) / spare as f64;
        let clearance = (typical(self.distances(&total, rows))? / tuning.least_clearance).min(1.0);
        let log = ((loss + tuning.least_distance.powi(2)) / clearance.powi(2)).ln();
        let price: f64 = sum.iter().map(|(term, _)| TUNING.systems.entry + self.points.price(term)).sum();
        let length =
            self.effective_rows * log + constants as f64 * (self.effective_rows.ln() - log).max(0.0) + price;
        length.is_finite().then_some(Candidate { sum, loss, length })
    }

    /// Fits the `free` constants of `sum` by Gauss and Newton's method.
    fn descend(&self, mut sum: Sum, free: &[Place]) -> Option<Candidate> {
        let mut fields = self.fields(&sum)?;
        let mut total = self.total(&sum, &fields);
        let mut distances = self.distances(&total, 0);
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
                let moved = self.distances(&changed, 0);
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
                let distances = self.distances(&total, 0);
                (dot(&distances, &distances) < equations.loss()).then_some((next, fields, total, distances))
            };
            let Some(next) = [1.0, 0.3].into_iter().find_map(stepped) else { break };
            (sum, fields, total, distances) = next;
        }
        self.candidate(sum, &fields)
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
