//! Drops the terms that do nothing, and makes constants round where the fit allows.
//!
//! The normal equations say what moving one constant to a given value would cost once the others
//! have adjusted (Wald's test). The cheapest such move is tried, refitted, and kept if the real
//! loss agrees. A constant is fixed exactly when it has a closed form, so it stays fixed through
//! simplification.

#[cfg(test)]
mod tests;

use evolute_core::{Algebra, ClosedForm, Expr, Fit, Fitter, Parameters};

use super::leave_one_out::{LeaveOneOut, Spread};
use crate::config::TUNING;
use crate::data::{LossTransform, median};
use crate::genome::Genome;
use crate::job::{Overtime, Step};

pub(super) struct Snapper<'a> {
    pub fitter: &'a dyn Fitter,
    /// The same rows under the squared loss, if theirs has too sharp a corner for normal equations to describe.
    pub smooth: Option<&'a dyn Fitter>,
    pub transform: LossTransform,
    pub algebra: &'a Algebra,
    pub genome: &'a Genome,
    /// Whether a genotype keeps the user's rules.
    pub keeps_rules: &'a dyn Fn(&Expr) -> bool,
    pub overtime: &'a Overtime,
    pub rows: usize,
    /// The loss that rounding leaves.
    pub floor: f64,
    pub spread: &'a Spread,
}

/// A round value for one constant.
struct Move {
    /// Which of the free constants moves.
    index: usize,
    value: f64,
    /// The most that the move may cost, in units of chi-squared.
    allowance: f64,
    /// Its allowance less its predicted cost.
    margin: f64,
}

impl Snapper<'_> {
    /// Fits these `parameters` until a step would gain a small part of one unit of chi-squared.
    pub fn refit(&self, genotype: Expr, parameters: Parameters, steps: usize) -> Fit {
        self.fitter.fit_one(Fit {
            steps,
            tolerance: 1e-3 / self.rows as f64,
            ..Fit::new(genotype, parameters)
        })
    }

    /// `fit`, whose free constants are at their optimum, with every move made that the data allow.
    pub fn snap(&self, mut fit: Fit) -> Fit {
        let mut failures = 0;
        while let Some(snapped) = self.snap_one(&fit, &mut failures) {
            fit = snapped;
        }
        fit
    }

    /// `fit` after the cheapest move that the data allow, if there is one. Each refused move counts as a failure.
    fn snap_one(&self, fit: &Fit, failures: &mut usize) -> Option<Fit> {
        let count = fit.parameters.count();
        let spare_rows = self.rows.saturating_sub(count).max(1) as f64;
        // This is the loss that one unit of chi-squared stands for.
        let unit = (fit.loss / spare_rows).max(self.floor / 10.0);
        let variance =
            if self.smooth.is_some() { unit } else { self.transform.loss(unit * spare_rows) / spare_rows };
        let factor = self.smooth.unwrap_or(self.fitter).linearise(&fit.expr, &fit.parameters).factor();
        let covariances: Vec<Vec<f64>> = (0..count).map(|index| factor.covariance(index)).collect();

        let named = Vec::from_iter(self.genome.named_constants(&fit.expr));
        let sharpness = self.sharpness(fit);
        let mut moves: Vec<Move> = (0..count)
            .filter(|&index| !named.contains(&fit.parameters.positions()[index]))
            .flat_map(|index| {
                self.moves(fit, index, (covariances[index][index] * variance).sqrt(), sharpness)
            })
            .collect();
        moves.sort_by(|a, b| b.margin.total_cmp(&a.margin));

        for Move { index, value, allowance, .. } in moves {
            if self.overtime.cuts(Step::Snapping) {
                return None;
            }
            let moved = self.moved(fit, index, value, &covariances[index]);
            let parameters = self.genome.free_constants(&moved);
            if parameters.count() < count {
                let next = self.refit(moved, parameters, TUNING.snapping.steps);
                let fits_as_well =
                    next.loss <= fit.loss + allowance * unit || self.predicts_as_well(&next, fit, allowance);
                let has_new_pole = next.pole && !fit.pole;
                if fits_as_well && !has_new_pole && (self.keeps_rules)(&next.expr) {
                    return Some(next);
                }
            }
            *failures += 1;
            if *failures == TUNING.snapping.most_failures {
                return None;
            }
        }
        None
    }

    /// The simplified genotype with one constant at `value`. The others move to make up for that, by their
    /// `covariances` with it.
    fn moved(&self, fit: &Fit, index: usize, value: f64, covariances: &[f64]) -> Expr {
        let mut values = fit.parameters.values(&fit.expr);
        let shift = (value - values[index]) / covariances[index];
        if shift.is_finite() {
            for (other, covariance) in values.iter_mut().zip(covariances) {
                *other += shift * covariance;
            }
        }
        values[index] = value;
        let mut moved = fit.expr.clone();
        fit.parameters.store(&mut moved, &values);
        self.genome.shorten(&moved, |part| self.algebra.simplify(part))
    }

    /// The factor by which the constants are better known than the loss says, where outliers make up most of it.
    fn sharpness(&self, fit: &Fit) -> f64 {
        let Some(smooth) = self.smooth else { return 1.0 };
        let rows = smooth.influence(&fit.expr, &Parameters::default());
        let typical = median(rows.iter().map(|row| row.residual.abs()).collect());
        typical.map_or(1.0, |typical| (20.0 * typical / fit.loss.max(self.floor).sqrt()).clamp(1e-5, 1.0))
    }

    /// On few rows, one or two with great leverage can make an exponent seem better known than it
    /// is. Leaving each row out shows whether it predicts better than a round one.
    fn predicts_as_well(&self, moved: &Fit, fit: &Fit, allowance: f64) -> bool {
        let leave_one_out =
            |fit: &Fit| LeaveOneOut::of(&self.fitter.influence(&fit.expr, &fit.parameters), self.spread).loss;
        self.rows <= TUNING.snapping.few_rows
            && self.transform.is_identity()
            && self.rows as f64 * (leave_one_out(moved) / leave_one_out(fit)).ln() <= allowance
    }

    /// The moves of one constant, which has the standard error `error`, that its linear model allows.
    fn moves(&self, fit: &Fit, index: usize, mut error: f64, sharpness: f64) -> Vec<Move> {
        let tuning = &TUNING.snapping;
        let position = fit.parameters.positions()[index];
        let current = fit.expr.constant_at(position).expect("a parameter is a constant");
        let price = (self.rows as f64).ln().max(tuning.least_price);
        // Each is a value and its allowance.
        let mut targets = vec![(0.0, price + tuning.zero_bonus)];
        if fit.expr.is_exponent(position) {
            if self.rows <= tuning.few_rows {
                error = error.max(tuning.least_exponent_error);
            }
            targets.push((current.round(), price + tuning.whole_exponent_bonus));
            targets.push(((2.0 * current).round() / 2.0, price));
        } else if error < tuning.unit_error {
            targets.push((current.signum(), price));
        }
        // A round number is believed only when few others would have fitted as well.
        let evidence = (current.abs() / (sharpness * error)).ln();
        for form in ClosedForm::near(current, tuning.reach * sharpness * error) {
            if form.cost + tuning.least_evidence < evidence {
                targets.push((form.value.copysign(current), price - tuning.price_per_cost * form.cost));
            }
        }
        // An error of 0 marks a redundant constant, which may take any value.
        let cost = |value: f64| if error > 0.0 { ((value - current) / error).powi(2) } else { 0.0 };
        let to_move = |(value, allowance)| Move { index, value, allowance, margin: allowance - cost(value) };
        targets.into_iter().map(to_move).filter(|candidate| candidate.margin > 0.0).collect()
    }
}
