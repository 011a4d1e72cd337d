//! Measurements along time, as a search for differential equations sees them.
//!
//! 1. A [`Series`] holds the runs, each with its times, its states and its inputs.
//! 2. `smoothing` finds the size of the noise, and fits polynomials to windows of rows.
//! 3. The [`WeakForm`] has a row for each window, on which a right-hand side can be fitted with no derivative of the data.
//!
//! An invariant needs no time, and sees the runs as [`LevelSets`].

mod level_sets;
mod smoothing;
mod weak_form;

use std::ops::Range;

use evolute_calibrate::ode::Experiment;
use evolute_core::Interval;

pub use level_sets::LevelSets;
pub(crate) use smoothing::{Scatter, Smoother};
pub(crate) use weak_form::WeakForm;

/// The runs of one system. Its *variables* are the measured states, then their velocities if the equations are of the
/// second order, and then the inputs.
#[derive(Clone, Debug)]
pub struct Series {
    /// There is at least one.
    pub runs: Vec<SeriesRun>,
    /// The equations give this derivative of each state: 1 or 2.
    pub order: usize,
}

/// One run, in which each state has at least [`Series::LEAST_ROWS`] values.
#[derive(Clone, Debug)]
pub struct SeriesRun {
    /// Its first input is the time, and the others are the variables' inputs.
    pub experiment: Experiment,
    /// Each measured state has a value on each row, or NaN.
    pub states: Vec<Vec<f64>>,
}

impl SeriesRun {
    pub(crate) fn times(&self) -> &[f64] {
        self.experiment.times()
    }

    /// A measured state, or after those an input.
    pub(crate) fn column(&self, column: usize) -> &[f64] {
        self.states.get(column).unwrap_or_else(|| &self.experiment.inputs[1 + column - self.states.len()])
    }

    /// Every `stride`th of these `rows`.
    fn part(&self, rows: Range<usize>, stride: usize) -> Self {
        let part = |values: &Vec<f64>| values[rows.clone()].iter().copied().step_by(stride).collect();
        let experiment = Experiment { inputs: self.experiment.inputs.iter().map(part).collect(), time: 0 };
        Self { experiment, states: self.states.iter().map(part).collect() }
    }

    fn has_enough_rows(&self) -> bool {
        self.states
            .iter()
            .all(|values| values.iter().filter(|value| !value.is_nan()).count() >= Series::LEAST_ROWS)
    }
}

impl Series {
    /// A run needs so many values of each state.
    pub const LEAST_ROWS: usize = 7;

    /// The number of measured states, each of which has an equation.
    pub fn equations(&self) -> usize {
        self.runs[0].states.len()
    }

    /// The number of states, with the velocities.
    pub fn dimension(&self) -> usize {
        self.equations() * self.order
    }

    pub(crate) fn inputs(&self) -> usize {
        self.runs[0].experiment.inputs.len() - 1
    }

    /// The number of variables.
    pub fn variables(&self) -> usize {
        self.dimension() + self.inputs()
    }

    /// The number of rows in all runs.
    pub fn rows(&self) -> usize {
        self.runs.iter().map(|run| run.times().len()).sum()
    }

    /// The values of one [column](SeriesRun::column) in all runs, without those that are missing.
    pub(crate) fn values(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.runs.iter().flat_map(move |run| run.column(column)).copied().filter(|value| !value.is_nan())
    }

    /// The variables that are inputs with only two values.
    pub(crate) fn switches(&self) -> Vec<usize> {
        let is_switch = |input: &usize| {
            let mut values = self.values(self.equations() + input);
            let Interval { low, high } = Interval::around(values.clone());
            values.all(|value| value == low || value == high)
        };
        (0..self.inputs()).filter(is_switch).map(|input| self.dimension() + input).collect()
    }

    /// The velocity of a measured `state` at the start of the first run, from the rows that follow.
    pub fn initial_velocity(&self, state: usize) -> f64 {
        Smoother::new(self).estimate(0, state, 0)[1]
    }

    /// Whether some state turns back by more than its noise would explain, within one run.
    pub fn turns_back(&self) -> bool {
        let smoother = Smoother::new(self);
        let turns = |(run, state): (usize, usize)| {
            let values =
                Vec::from_iter(self.runs[run].states[state].iter().copied().filter(|value| !value.is_nan()));
            // The median of three keeps a trend as it is, and drops a lone outlier.
            let smoothed = Vec::from_iter(
                values.windows(3).map(|near| near[0].min(near[1]).max(near[0].max(near[1]).min(near[2]))),
            );
            // It gives the greatest rise from an earlier value, in units of what the noise would allow.
            let rise = |sign: f64| {
                let mut least = f64::INFINITY;
                let of_value = |value: &f64| {
                    least = least.min(sign * value);
                    let noise = smoother.scatters[state].deviation(value.abs().max(least.abs()));
                    (sign * value - least, noise)
                };
                smoothed
                    .iter()
                    .map(of_value)
                    .filter(|(rise, noise)| *rise > 7.0 * noise)
                    .fold(0.0, |most, (rise, _)| rise.max(most))
            };
            rise(1.0).min(rise(-1.0)) > 0.05 * rise(1.0).max(rise(-1.0))
        };
        (0..self.runs.len()).flat_map(|run| (0..self.equations()).map(move |state| (run, state))).any(turns)
    }

    /// At most about so many rows, and the run that each of their runs is from. Rows are thinned while a turn of the
    /// motion keeps enough of its `rows_per_turn`, and beyond that only stretches are kept.
    pub(crate) fn abridged(&self, most: usize, rows_per_turn: f64) -> (Self, Vec<usize>) {
        const ROWS_PER_TURN: f64 = 40.0;
        const STRETCH: usize = 400;
        let stride = self.rows().div_ceil(most).min((rows_per_turn / ROWS_PER_TURN) as usize).max(1);
        let longest = if self.rows() / stride > most { STRETCH * stride } else { usize::MAX };
        let mut stretches = Vec::new();
        for (number, run) in self.runs.iter().enumerate() {
            let (rows, count) = (run.times().len(), run.times().len().div_ceil(longest));
            stretches.extend((0..count).map(|at| (number, at * rows / count..(at + 1) * rows / count)));
        }
        let kept = stretches.into_iter().step_by((self.rows() / stride).div_ceil(most).max(1));
        let part = |(number, rows): (usize, Range<usize>)| {
            let run = &self.runs[number];
            let parts = [run.part(rows.clone(), stride), run.part(rows, 1)];
            (parts.into_iter().find(SeriesRun::has_enough_rows).unwrap_or_else(|| run.clone()), number)
        };
        let (runs, origins) = kept.map(part).unzip();
        (Self { runs, order: self.order }, origins)
    }
}
