//! Levenberg-Marquardt within bounds, from triangular factors, with Nielsen's rule for the damping.

use evolute_core::{Halt, Interval};

use super::triangle::{Matrix, Triangle};

const MAX_DAMPING: f64 = 1e8;
/// Rounding decides whether a step is accepted that promises less than this many times the tolerance, so one such
/// refusal ends the fit.
const UNRESOLVED: f64 = 1e3;

/// A system is a loss that can be linearised.
pub(crate) trait System {
    /// Returns the loss at `values`, and makes `triangle` the factor there unless that loss is not finite.
    fn linearise(&mut self, values: &[f64], triangle: &mut Triangle) -> f64;

    /// Hears that the values of the latest linearisation are the best so far.
    fn accept(&mut self) {}
}

/// A domain says where one value may go, and how it gets there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Domain {
    pub bounds: Interval,
    /// This says whether it stays as it is, for good or for the present.
    pub is_held: bool,
    /// This says whether the curve is known to be a straight line in it.
    pub is_linear: bool,
    /// This says whether steps are taken in its logarithm. In `a*exp(k*year)`, `a` follows `k` only so.
    pub by_ratio: bool,
}

impl Domain {
    pub fn within(bounds: Interval) -> Self {
        Self { bounds, is_held: bounds.low == bounds.high, is_linear: false, by_ratio: false }
    }

    /// Returns the nearest finite value that is allowed.
    pub fn clamp(self, value: f64) -> f64 {
        value.max(self.bounds.low.max(f64::MIN)).min(self.bounds.high.min(f64::MAX))
    }

    /// Returns `value` after a step that would be `change` in a straight line.
    pub fn moved(self, value: f64, change: f64) -> f64 {
        self.clamp(if self.by_ratio && value != 0.0 {
            value * (change / value).exp()
        } else {
            value + change
        })
    }

    /// Returns the change that has [moved](Self::moved) a value so.
    pub fn change(self, from: f64, to: f64) -> f64 {
        if self.by_ratio && from != 0.0 { from * (to / from).ln() } else { to - from }
    }

    pub fn is_at_bound(self, value: f64) -> bool {
        value == self.bounds.low || value == self.bounds.high
    }

    /// Says whether `value` cannot move in the direction of `change`.
    pub fn blocks(self, value: f64, change: f64) -> bool {
        self.is_held || value == if change > 0.0 { self.bounds.high } else { self.bounds.low }
    }
}

/// This says when a fit ends.
#[derive(Clone, Copy)]
pub(crate) struct Stopping<'a> {
    pub steps: usize,
    /// It ends when a whole step promises less than this share of the loss, plus the next field.
    pub tolerance: f64,
    pub negligible: f64,
    pub halt: &'a Halt,
}

/// This is where a fit ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Minimum {
    /// It is infinite if the start had no finite loss.
    pub loss: f64,
    /// The slopes there still promise this fall in the loss.
    pub remaining_gain: f64,
    /// This says whether the system's latest linearisation was there.
    pub is_latest: bool,
}

/// A minimiser holds the memory for one fit after another.
#[derive(Default)]
pub(crate) struct Minimiser {
    /// This is the factor at the end of the latest fit.
    pub triangle: Triangle,
    /// This is the Gauss-Newton step from there.
    pub changes: Vec<f64>,
    trial_triangle: Triangle,
    trial: Vec<f64>,
    scales: Vec<f64>,
    is_held: Vec<bool>,
    damped_matrix: Matrix,
    damped: Triangle,
}

impl Minimiser {
    /// Moves `values` to the nearest minimum. A direction counts as redundant below the `resolution`.
    pub fn minimise(
        &mut self,
        system: &mut impl System,
        values: &mut [f64],
        domains: &[Domain],
        resolution: f64,
        stopping: Stopping<'_>,
    ) -> Minimum {
        let loss = system.linearise(values, &mut self.triangle);
        if !loss.is_finite() {
            return Minimum { loss: f64::INFINITY, remaining_gain: 0.0, is_latest: true };
        }
        system.accept();
        self.scales.clear();
        self.scales.resize(values.len(), 0.0);
        let remaining_gain = self.step(values, domains, resolution, 0.0);
        let mut minimum = Minimum { loss, remaining_gain, is_latest: true };
        let mut damping = 0.0;
        let mut growth = 2.0;
        for _ in 0..stopping.steps {
            let negligible = stopping.tolerance * minimum.loss + stopping.negligible;
            if minimum.remaining_gain <= negligible || damping > MAX_DAMPING || stopping.halt.is_due() {
                break;
            }
            let predicted = if damping == 0.0 {
                minimum.remaining_gain
            } else {
                self.step(values, domains, resolution, damping)
            };
            self.trial.clear();
            self.trial.extend((0..values.len()).map(|at| domains[at].moved(values[at], self.changes[at])));
            let loss = system.linearise(&self.trial, &mut self.trial_triangle);
            minimum.is_latest = loss < minimum.loss;
            if minimum.is_latest {
                let agreement = (minimum.loss - loss) / predicted;
                damping *= (1.0 - (2.0 * agreement - 1.0).powi(3)).max(0.1);
                growth = 2.0;
                system.accept();
                values.copy_from_slice(&self.trial);
                std::mem::swap(&mut self.triangle, &mut self.trial_triangle);
                minimum.loss = loss;
                minimum.remaining_gain = self.step(values, domains, resolution, 0.0);
            } else if predicted <= UNRESOLVED * negligible {
                break;
            } else {
                damping = (damping * growth).max(self.weakest_curvature());
                growth *= 2.0;
            }
        }
        minimum
    }

    /// Returns about the least damping that changes the step.
    fn weakest_curvature(&self) -> f64 {
        let share = |at: usize| (self.triangle.at(at, at) / self.triangle.length(at)).powi(2);
        (0..self.triangle.count()).map(share).filter(|share| *share > 0.0).fold(0.1, f64::min).max(1e-24)
    }

    /// Sets the changes under this `damping`, and returns the fall in the loss that they promise.
    fn step(&mut self, values: &[f64], domains: &[Domain], resolution: f64, damping: f64) -> f64 {
        let triangle = &self.triangle;
        self.is_held.clear();
        for (at, (&value, domain)) in values.iter().zip(domains).enumerate() {
            let descent = || triangle.column(at).zip(triangle.residuals()).map(|(slope, r)| slope * r).sum();
            self.is_held
                .push(domain.is_held || (domain.is_at_bound(value) && domain.blocks(value, descent())));
            // A value whose slope fades is still damped by the greatest that it had, and so does not run off.
            let earlier = if domain.by_ratio { 0.0 } else { self.scales[at] };
            self.scales[at] = triangle.length(at).max(earlier);
        }
        loop {
            self.solve(resolution, damping);
            let is_outward =
                |at: &usize| self.changes[*at] != 0.0 && domains[*at].blocks(values[*at], self.changes[*at]);
            let Some(outward) = (0..values.len()).find(is_outward) else { break };
            self.is_held[outward] = true;
        }
        let gain = |(row, residual): (usize, f64)| {
            let explained = evolute_core::dot(self.triangle.row(row), &self.changes);
            explained * (2.0 * residual - explained)
        };
        let gain: f64 = self.triangle.residuals().enumerate().map(gain).sum();
        if gain.is_finite() { gain } else { 0.0 }
    }

    fn solve(&mut self, resolution: f64, damping: f64) {
        let Self { triangle, damped_matrix: matrix, damped, changes, scales, is_held, .. } = self;
        let count = triangle.count();
        let is_resolved = |at: usize| triangle.at(at, at).abs() > resolution * scales[at];
        let factor = if damping == 0.0 && (0..count).all(|at| !is_held[at] && is_resolved(at)) {
            &*triangle
        } else {
            matrix.reset(2 * count, count + 1);
            for at in (0..count).filter(|&at| !is_held[at]) {
                let column = matrix.column_mut(at);
                column.iter_mut().zip(triangle.column(at)).for_each(|(out, entry)| *out = entry);
                column[count + at] = damping.sqrt() * scales[at];
            }
            matrix
                .column_mut(count)
                .iter_mut()
                .zip(triangle.residuals())
                .for_each(|(out, entry)| *out = entry);
            damped.factorise(matrix, count, count + 1, resolution);
            &*damped
        };
        changes.clear();
        changes.extend(factor.residuals());
        factor.solve(changes);
    }
}
