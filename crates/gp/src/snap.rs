//! Drops the terms that do nothing, and makes constants round where the fit allows.
//!
//! The normal equations say what moving one constant to a given value would cost once the others
//! have adjusted (Wald's test). The cheapest such move is tried, refitted, and kept if the real
//! loss agrees. A constant is fixed exactly when it has a closed form, so it stays fixed through
//! simplification.

use evolute_core::{Algebra, ClosedForm, Expr, Fit, Fitter, Parameters};

use crate::choice::LeftOut;
use crate::gauge::{Gauge, median};
use crate::hurry::Step;
use crate::{Form, Hurry};

const FEW_ROWS: usize = 50;

pub(crate) fn is_free(constant: f64) -> bool {
    constant != 0.0 && ClosedForm::of(constant).is_none()
}

/// The constants that are still fitted.
pub(crate) fn free(expr: &Expr, form: &Form) -> Parameters {
    form.parameters(expr, |_, value| is_free(value))
}

pub(crate) struct Snapper<'a> {
    pub fitter: &'a dyn Fitter,
    /// The same rows under the squared loss, if theirs has too sharp a corner for normal equations to describe.
    pub smooth: Option<&'a dyn Fitter>,
    pub gauge: Gauge,
    pub algebra: &'a Algebra,
    pub form: &'a Form,
    /// Whether a formula keeps the user's rules.
    pub is_lawful: &'a dyn Fn(&Expr) -> bool,
    pub hurry: &'a Hurry,
    pub rows: usize,
    /// The loss that rounding leaves.
    pub floor: f64,
    pub variance: f64,
}

struct Move {
    /// Which of the free constants.
    index: usize,
    value: f64,
    /// The most that it may cost, in units of chi-squared.
    allowance: f64,
    /// Its allowance less its predicted cost.
    margin: f64,
}

impl Snapper<'_> {
    pub fn refit(&self, expr: Expr, parameters: Parameters, steps: usize) -> Fit {
        self.fitter.fit_one(Fit { steps, tolerance: 1e-3 / self.rows as f64, ..Fit::new(expr, parameters) })
    }

    /// `fit`, whose constants are at their optimum, with every move made that the data allows.
    pub fn snap(&self, mut fit: Fit) -> Fit {
        let mut failures = 0;
        'moved: loop {
            let equations = self.smooth.unwrap_or(self.fitter).linearise(&fit.expr, &fit.parameters);
            let factor = equations.factor();
            let spare = self.rows.saturating_sub(fit.parameters.count()).max(1) as f64;
            // The loss that one unit of chi-squared stands for.
            let unit = (fit.loss / spare).max(self.floor / 10.0);
            let variance = if self.smooth.is_some() { unit } else { self.gauge.loss(unit * spare) / spare };
            let (named, sharpness) = (Vec::from_iter(self.form.named(&fit.expr)), self.sharpness(&fit));
            let covariances: Vec<Vec<f64>> =
                (0..fit.parameters.count()).map(|index| factor.covariance(index)).collect();
            let mut moves: Vec<Move> = covariances
                .iter()
                .enumerate()
                .filter(|(index, _)| !named.contains(&fit.parameters.positions()[*index]))
                .flat_map(|(index, column)| {
                    self.moves(&fit, index, (column[index] * variance).sqrt(), sharpness)
                })
                .collect();
            moves.sort_by(|a, b| b.margin.total_cmp(&a.margin));
            for Move { index, value, allowance, .. } in moves {
                if self.hurry.cuts(Step::Snapping) {
                    return fit;
                }
                let mut moved = fit.expr.clone();
                let (column, mut values) = (&covariances[index], fit.parameters.values(&fit.expr));
                let shift = (value - values[index]) / column[index];
                for (current, covariance) in values.iter_mut().zip(column).filter(|_| shift.is_finite()) {
                    *current += shift * covariance;
                }
                values[index] = value;
                fit.parameters.store(&mut moved, &values);
                let moved = self.form.shorten(&moved, |part| self.algebra.simplify(part));
                let parameters = free(&moved, self.form);
                if parameters.count() < fit.parameters.count() {
                    let next = self.refit(moved, parameters, 10);
                    let allowed = next.loss <= fit.loss + allowance * unit
                        || self.predicts_as_well(&next, &fit, allowance);
                    if allowed && (fit.pole || !next.pole) && (self.is_lawful)(&next.expr) {
                        fit = next;
                        continue 'moved;
                    }
                }
                failures += 1;
                if failures == 12 {
                    return fit;
                }
            }
            return fit;
        }
    }

    /// How much better the constants are known than the loss says, where outliers make up most of it.
    fn sharpness(&self, fit: &Fit) -> f64 {
        let rows = self.smooth.map(|smooth| smooth.influence(&fit.expr, &Parameters::default()));
        let typical = rows.and_then(|rows| median(rows.iter().map(|row| row.residual.abs()).collect()));
        typical.map_or(1.0, |typical| (20.0 * typical / fit.loss.max(self.floor).sqrt()).clamp(1e-5, 1.0))
    }

    /// On few rows, one or two with great leverage can make an exponent seem better known than it
    /// is. Leaving each row out shows whether it predicts better than a round one.
    fn predicts_as_well(&self, moved: &Fit, fit: &Fit, allowance: f64) -> bool {
        let left_out =
            |fit: &Fit| LeftOut::of(&self.fitter.influence(&fit.expr, &fit.parameters), self.variance).loss;
        self.rows <= FEW_ROWS
            && self.gauge == Gauge::PLAIN
            && self.rows as f64 * (left_out(moved) / left_out(fit)).ln() <= allowance
    }

    /// The values to which one constant, with standard error `error`, might move.
    fn moves(&self, fit: &Fit, index: usize, error: f64, sharpness: f64) -> Vec<Move> {
        let position = fit.parameters.positions()[index];
        let current = fit.expr.constant_at(position).expect("a parameter is a constant");
        // What a free constant costs in description length, in units of chi-squared.
        let price = (self.rows as f64).ln().max(4.0);
        let mut targets = vec![(0.0, price + 4.0)];
        let mut error = error;
        if fit.expr.is_exponent(position) {
            error = if self.rows <= FEW_ROWS { error.max(0.005) } else { error };
            targets.extend([(current.round(), price + 2.0), ((2.0 * current).round() / 2.0, price)]);
        } else if error < 0.05 {
            targets.push((current.signum(), price));
        }
        // A round number is believed only when few others would have fitted as well.
        let evidence = (current.abs() / (sharpness * error)).ln();
        let forms = ClosedForm::near(current, 4.0 * sharpness * error)
            .iter()
            .filter(|form| form.cost + 5.0 < evidence);
        targets.extend(forms.map(|form| (form.value.copysign(current), price - 0.1 * form.cost)));
        // An error of 0 marks a redundant constant, which may take any value.
        let cost = |value: f64| if error > 0.0 { ((value - current) / error).powi(2) } else { 0.0 };
        let all = targets.into_iter().map(|(value, allowance)| Move {
            index,
            value,
            allowance,
            margin: allowance - cost(value),
        });
        all.filter(|candidate| candidate.margin > 0.0).collect()
    }
}
