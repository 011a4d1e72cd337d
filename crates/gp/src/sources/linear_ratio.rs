//! The best ratio of two linear functions of the inputs, as a starting point.
//!
//! A divisor that passes near zero cannot be reached in small steps, since every near miss has its poles on the wrong
//! rows. But `y*divisor = dividend` is linear in both (Levy, 1959), so the ratio can be solved for.

use evolute_core::{Expr, NormalEquations, OwnedData, dot, reference};

use crate::config::{NoiseKind, TUNING};
use crate::data::{NoiseShape, median, stratified_sample};

/// A term stays if its square of Student's t is above this.
const SIGNIFICANT: f64 = 16.0;
/// A term that is below this share of the others is the rounding of the normal equations.
const ROUNDING: f64 = 1e-6;

/// A term of the dividend or of the divisor.
#[derive(Clone)]
struct Term {
    factor: Expr,
    divides: bool,
    /// What it adds to `dividend - y*divisor` on each row, over the size of `y`.
    values: Vec<f64>,
}

/// A ratio in which the `pivot` is a term of the divisor, with a coefficient of 1.
struct Ratio {
    pivot: Term,
    terms: Vec<Term>,
    coefficients: Vec<f64>,
    /// The diagonal of the inverse of the normal equations.
    variances: Vec<f64>,
}

/// The ratio over these `variables` that fits `rows` best, if it fits most of them closely.
pub(super) fn best_ratio(rows: &OwnedData, variables: &[usize]) -> Option<Expr> {
    let tuning = &TUNING.sources;
    if variables.len() > tuning.most_ratio_variables || rows.count() < 4 * (variables.len() + 1) {
        return None;
    }
    let rows = stratified_sample(rows, tuning.log_linear_rows);
    let noise = NoiseShape::of_target(NoiseKind::Proportional, &rows.target);
    let points: Vec<Vec<f64>> = (0..rows.count()).map(|row| rows.row(row)).collect();
    let term = |factor: &Expr, divides: bool| {
        let value = |(point, &y): (&Vec<f64>, &f64)| {
            reference::value(factor, point) * if divides { -y } else { 1.0 } / noise.deviation(y)
        };
        Term { factor: factor.clone(), divides, values: points.iter().zip(&rows.target).map(value).collect() }
    };
    let factors: Vec<Expr> =
        variables.iter().copied().map(Expr::variable).chain([Expr::constant(1.0)]).collect();
    let terms: Vec<Term> = [true, false]
        .into_iter()
        .flat_map(|divides| factors.iter().map(move |factor| (factor, divides)))
        .map(|(factor, divides)| term(factor, divides))
        .collect();

    let with_pivot = |place: usize| {
        let mut others = terms.clone();
        let ratio = Ratio::fit(others.remove(place), others);
        let expr = ratio.expr();
        let error =
            |(point, &y): (&Vec<f64>, &f64)| (y - reference::value(&expr, point)).abs() / noise.deviation(y);
        let typical = median(points.iter().zip(&rows.target).map(error).collect())?;
        if typical < tuning.close_ratio { Some((typical, ratio)) } else { None }
    };
    let (_, best) = (0..variables.len()).filter_map(with_pivot).min_by(|(a, _), (b, _)| a.total_cmp(b))?;
    Some(best.pruned().expr())
}

impl Ratio {
    fn fit(pivot: Term, terms: Vec<Term>) -> Self {
        let mut equations = NormalEquations::new(terms.len(), f64::EPSILON);
        let all: Vec<&Term> = terms.iter().chain([&pivot]).collect();
        for (index, term) in all.iter().enumerate() {
            for (other_index, other) in all[..=index].iter().enumerate() {
                *equations.entry(index, other_index) = dot(&term.values, &other.values);
            }
        }
        let factor = equations.factor();
        let coefficients = factor.step(terms.len()).into_iter().map(|step| -step).collect();
        let variances = (0..terms.len()).map(|index| factor.covariance(index)[index]).collect();
        Self { pivot, terms, coefficients, variances }
    }

    /// The same without the terms that do nothing, of which the idlest goes first.
    fn pruned(mut self) -> Self {
        loop {
            let mut residuals = self.pivot.values.clone();
            for (term, coefficient) in self.terms.iter().zip(&self.coefficients) {
                residuals.iter_mut().zip(&term.values).for_each(|(sum, value)| *sum += coefficient * value);
            }
            let rounding = ROUNDING * ROUNDING * dot(&self.pivot.values, &self.pivot.values);
            let variance = dot(&residuals, &residuals).max(rounding) / residuals.len() as f64;
            // A redundant term has a variance of 0, and a coefficient to match.
            let worth = |index: usize| (self.coefficients[index].powi(2) / self.variances[index]).max(0.0);
            match (0..self.terms.len()).min_by(|&a, &b| worth(a).total_cmp(&worth(b))) {
                Some(idlest) if worth(idlest) < SIGNIFICANT * variance => {
                    self.terms.remove(idlest);
                    self = Self::fit(self.pivot, self.terms);
                }
                _ => return self,
            }
        }
    }

    fn expr(&self) -> Expr {
        let mut dividend = Expr::constant(0.0);
        let mut divisor = self.pivot.factor.clone();
        for (term, &coefficient) in self.terms.iter().zip(&self.coefficients) {
            let sum = if term.divides { &mut divisor } else { &mut dividend };
            *sum = sum.clone() + term.factor.clone() * coefficient;
        }
        dividend / divisor
    }
}
