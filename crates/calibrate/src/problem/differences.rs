//! The slopes of a function that can only be called, by differences of the second order.
//!
//! A parameter's size says little of the step that suits it: a peak's centre may be 0, or 1.7e9 with a width of
//! 100. So a step is adapted until it changes the function by a set share of its size.

use evolute_core::Interval;

use super::{Function, Variable};

/// This is the cube root of float64's rounding, at which rounding and curvature spoil a slope alike.
const STEP: f64 = 6e-6;
/// A step is adapted if it changes the function by less or by more than these shares.
const SUITABLE_CHANGE: [f64; 2] = [1e-7, 2e-4];
const ADAPTATIONS: usize = 3;

/// A call is a function at the point where it is to be differentiated.
pub(super) struct Call<'a> {
    pub function: &'a Function,
    pub inputs: Vec<&'a [f64]>,
    pub rows: usize,
    pub parameters: &'a [f64],
}

impl Call<'_> {
    /// Fills `values`, and a column of `slopes` for each `wanted` variable.
    pub fn differentiate(&self, wanted: &[Variable], values: &mut [f64], slopes: &mut [f64]) {
        values.copy_from_slice(&(self.function)(&self.inputs, self.rows, self.parameters));
        if !values.iter().any(|value| value.is_finite()) {
            return;
        }
        for (variable, out) in wanted.iter().zip(slopes.chunks_mut(self.rows)) {
            match variable.number.checked_sub(self.inputs.len()) {
                Some(parameter) => self.by_parameter(parameter, variable, values, out),
                None => self.by_input(variable.number, out),
            }
            out.iter_mut().filter(|slope| !slope.is_finite()).for_each(|slope| *slope = 0.0);
        }
    }

    fn by_parameter(&self, parameter: usize, variable: &Variable, values: &[f64], out: &mut [f64]) {
        let value = self.parameters[parameter];
        let Interval { low, high } = variable.bounds;
        // It gives the step as float64 took it, and the change on each row.
        let moved = |step: f64| {
            let mut parameters = self.parameters.to_vec();
            parameters[parameter] = (value + step).clamp(low, high);
            let mut changes = (self.function)(&self.inputs, self.rows, &parameters);
            changes.iter_mut().zip(values).for_each(|(change, value)| *change -= value);
            (parameters[parameter] - value, changes)
        };
        let size = if value == 0.0 { 1.0 } else { value.abs() };
        let room = if high - value >= value - low { high - value } else { low - value };
        let within_room = |step: f64| step.abs().min(room.abs() / 2.0).copysign(room);
        if variable.is_linear {
            let (step, changes) = moved(within_room(size));
            return out.iter_mut().zip(changes).for_each(|(slope, change)| *slope = change / step);
        }

        let (mut first, mut near) = moved(within_room(STEP * size));
        for _ in 0..ADAPTATIONS {
            let share = largest(&near) / largest(values);
            // A parameter that matters little may still bend within a small share of its size.
            let factor = if share == 0.0 { 1e6 } else { (STEP / share).clamp(1e-4, 1e6) };
            let is_enough = share < SUITABLE_CHANGE[0] && share > 1e-10 && first.abs() >= 0.5 * STEP * size;
            let step = within_room((first * factor).abs().max(1e-14 * value.abs()));
            if (SUITABLE_CHANGE[0]..SUITABLE_CHANGE[1]).contains(&share) || is_enough || !step.is_normal() {
                break;
            }
            (first, near) = moved(step);
        }
        let is_central = (low..=high).contains(&(value - first));
        let (second, far) = moved(if is_central { -first } else { 2.0 * first });
        for ((slope, near), far) in out.iter_mut().zip(near).zip(far) {
            let of_parabola = (near / first * second - far / second * first) / (second - first);
            *slope = if of_parabola.is_finite() { of_parabola } else { near / first };
        }
    }

    /// All rows move at once, so the function must treat each apart from the others.
    fn by_input(&self, input: usize, out: &mut [f64]) {
        let column = self.inputs[input];
        let Interval { low, high } = Interval::around(column.iter().copied());
        let range = if high > low { high - low } else { high.abs().max(1.0) };
        let step = |x: f64| STEP * x.abs().clamp(1e-3 * range, range);
        let [(below, before), (above, after)] = [-1.0, 1.0].map(|sign| {
            let shifted: Vec<f64> = column.iter().map(|&x| x + sign * step(x)).collect();
            let mut inputs = self.inputs.clone();
            inputs[input] = &shifted;
            let values = (self.function)(&inputs, self.rows, self.parameters);
            (shifted, values)
        });
        for (row, slope) in out.iter_mut().enumerate() {
            *slope = (after[row] - before[row]) / (above[row] - below[row]);
        }
    }
}

/// Returns the greatest size among `values`, of which NaN counts as infinite.
pub(crate) fn largest(values: &[f64]) -> f64 {
    values.iter().map(|value| if value.is_nan() { f64::INFINITY } else { value.abs() }).fold(0.0, f64::max)
}
