//! The step that the models recommend, under the bounds, the constraints and the integers.
//!
//! The subproblem takes the constraints as linear. Its step is then rounded, and projected onto the constraints'
//! curved models, which avoids the Maratos effect. The penalties follow the multipliers, as in Powell (1978).

use serde::{Deserialize, Serialize};

use super::TrustRegion;
use crate::models::matrix::{add, dot, length};
use crate::models::quadratic::Quadratic;
use crate::models::subproblem::{Ball, Linear, Step};
use crate::space::Space;

/// A step is projected onto the constraints' curved models this many times.
const CORRECTIONS: usize = 2;
/// The models are asked about the next values of this many integers.
const MOST_NEIGHBOURS: usize = 10;

/// An inequality is tightened by this many times its model's likely error.
const MARGIN: f64 = 1.5;
/// A penalty that is higher than it needs to be falls by this share of the difference at each step.
const PENALTY_DECAY: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Constraint {
    pub is_equality: bool,
    pub multiplier: f64,
    pub penalty: f64,
    /// This is the model's error at the last step, over the square of that step's length.
    pub error: f64,
}

impl Constraint {
    pub fn excess(&self, value: f64) -> f64 {
        if self.is_equality { value.abs() } else { value.max(0.0) }
    }
}

impl TrustRegion {
    /// Returns the bounds, for a further step from `step`. If it `holds_integers`, those may not move.
    fn limits(&self, space: &Space, step: &[f64], holds_integers: bool) -> Vec<Linear> {
        let mut limits = Vec::new();
        for (position, &at) in self.free.iter().enumerate() {
            let normal = self.extents(position);
            let x = self.centre().point[at] + dot(&normal, step);
            let [low, high] = [space.low[at], space.high[at]].map(|bound| space.snap(at, bound));
            if holds_integers && space.is_integer(at) {
                limits.push(Linear { value: 0.0, normal, is_equality: true });
            } else {
                limits.push(Linear {
                    value: low - x,
                    normal: normal.iter().map(|part| -part).collect(),
                    is_equality: false,
                });
                limits.push(Linear { value: x - high, normal, is_equality: false });
            }
        }
        limits
    }

    /// Returns the constraints' models as they run at `step`. An inequality must hold exactly, so it is tightened
    /// by the error that its model is likely to have there.
    fn linearised(&self, models: &[Quadratic], step: &[f64]) -> Vec<Linear> {
        let linear = |((constraint, model), value): ((&Constraint, &Quadratic), &f64)| {
            let Constraint { is_equality, error, .. } = *constraint;
            let normal = model.slope(step);
            let margin =
                if is_equality { 0.0 } else { MARGIN * error * dot(step, step) + 1e-6 * length(&normal) };
            Linear { value: value + model.value(step) + margin, normal, is_equality }
        };
        self.constraints.iter().zip(&models[1..]).zip(&self.centre().outputs[1..]).map(linear).collect()
    }

    /// Returns the best step by the `models`, with the constraints' multipliers.
    pub(super) fn solve(&self, space: &Space, models: &[Quadratic], ball: &Ball) -> Step {
        let origin = vec![0.0; self.free.len()];
        let first = self.linearised(models, &origin);
        let Step { step, multipliers } =
            ball.solve(&[first.clone(), self.limits(space, &origin, false)].concat());
        // What the step leaves of each violation is all that its corrections aim for.
        let remainder = |linear: &Linear| {
            let value = linear.value + dot(&linear.normal, &step);
            if linear.is_equality { value } else { value.max(0.0) }
        };
        let remainders: Vec<f64> = first.iter().map(remainder).collect();
        let correct = |step: &mut Vec<f64>, ball: &Ball| {
            let mut linears = self.linearised(models, step);
            linears.iter_mut().zip(&remainders).for_each(|(linear, remainder)| linear.value -= remainder);
            linears.extend(self.limits(space, step, true));
            add(step, 1.0, &ball.solve(&linears).step);
        };
        let integers: Vec<usize> = self.free.iter().copied().filter(|&at| space.is_integer(at)).collect();
        let nearest = Ball::nearest(self.free.len());
        let complete = |mut step: Vec<f64>| {
            if integers.len() < self.free.len() {
                if !integers.is_empty() {
                    let moved = ball.with_gradient(&models[0].slope(&step));
                    correct(&mut step, &moved);
                }
                if !self.constraints.is_empty() {
                    (0..CORRECTIONS).for_each(|_| correct(&mut step, &nearest));
                }
            }
            step
        };
        if integers.is_empty() {
            return Step { step: complete(step), multipliers };
        }
        // The integers are rounded, or one of them goes a step further. The other coordinates make the best of that.
        let rounded = self.point_at(space, &step);
        let neighbour = |(at, sign): (usize, f64)| {
            let mut point = rounded.clone();
            point[at] = space.snap(at, point[at] + sign * space.integer_step(at, point[at]));
            point
        };
        let moves = integers.iter().take(MOST_NEIGHBOURS).flat_map(|&at| [(at, -1.0), (at, 1.0)]);
        let steps = std::iter::once(rounded.clone())
            .chain(moves.map(neighbour))
            .map(|point| complete(self.step_to(&point)));
        let merits = steps.map(|step| (self.merit(&self.expected(models, &step)), step));
        Step { step: merits.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(origin, |(_, step)| step), multipliers }
    }

    pub(super) fn expected(&self, models: &[Quadratic], step: &[f64]) -> Vec<f64> {
        self.centre().outputs.iter().zip(models).map(|(value, model)| value + model.value(step)).collect()
    }

    pub(super) fn update_penalties(&mut self, models: &[Quadratic], multipliers: &[f64]) {
        let slope = length(&models[0].gradient).max(1e-9 * self.centre().outputs[0].abs()).max(1e-150);
        for ((constraint, model), &multiplier) in
            self.constraints.iter_mut().zip(&models[1..]).zip(multipliers)
        {
            let usual = (slope / length(&model.gradient).max(1e-150)).min(1e150);
            constraint.multiplier = multiplier.clamp(-1e4 * usual, 1e4 * usual);
            let needed = (2.0 * constraint.multiplier.abs()).max(usual);
            constraint.penalty =
                needed.max(constraint.penalty + PENALTY_DECAY * (needed - constraint.penalty));
        }
    }

    /// Raises the penalties until a step that is expected to give `outputs` is a gain, if it mends the constraints.
    pub(super) fn favour_feasibility(&mut self, outputs: &[f64]) {
        let before = &self.centre().outputs;
        let cost = outputs[0] - before[0];
        let mended = (self.merit(before) - before[0]) - (self.merit(outputs) - outputs[0]);
        if mended > 0.0 && 2.0 * cost > mended {
            let factor = (2.0 * cost / mended).min(100.0);
            self.constraints.iter_mut().for_each(|constraint| constraint.penalty *= factor);
        }
    }
}
