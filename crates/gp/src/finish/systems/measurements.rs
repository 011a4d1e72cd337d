//! What a system's simulations are held to: the measured states with their weights, cut into segments.

use std::collections::BTreeSet;
use std::ops::Range;

use evolute_core::Interval;

use crate::config::TUNING;
use crate::data::variance;
use crate::finish::terms::root_mean_square;
use crate::series::{Scatter, Series, Smoother};

/// Each horizon's segments are so many of the last one's.
const LENGTHENING: usize = 4;
/// A row is an outlier if it is so many deviations off, and its neighbours are the second number of times nearer.
const OUTLIER: [f64; 2] = [5.0, 3.0];

/// Some rows of one run, which are simulated from states of their own.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub run: usize,
    pub rows: Range<usize>,
    /// This is the number of its first row among those of all runs.
    pub first: usize,
}

pub(super) struct Measurements {
    pub series: Series,
    /// These are the segments under each horizon, from the shortest to the longest.
    pub horizons: Vec<Vec<Segment>>,
    /// Under each, the longest segment spans so many turns of the motion.
    pub turns: Vec<f64>,
    /// For each measured state, this has its value on the rows of all runs, and the next the root of that row's weight.
    /// Both are 0 where it is missing.
    pub values: Vec<Vec<f64>>,
    pub roots: Vec<Vec<f64>>,
    pub counts: Vec<usize>,
    pub scatters: Vec<Scatter>,
    /// These states on these rows count for little.
    pub outliers: BTreeSet<(usize, usize)>,
    /// For each measured state, this is the root mean square of its weighted values.
    pub sizes: Vec<f64>,
    /// Each state, with the velocities, varies by about this much.
    pub spreads: Vec<f64>,
    /// These are first guesses of all states on every row. Only a segment's first row has any.
    pub guesses: Vec<f64>,
}

impl Measurements {
    /// Takes a `series` whose motion makes a turn in so many rows, and whose variables have these `ranges`.
    pub fn new(series: Series, rows_per_turn: f64, ranges: &[Interval]) -> Self {
        let tuning = &TUNING.systems;
        let (equations, dimension) = (series.equations(), series.dimension());
        let present = (0..equations).map(|state| series.values(state).count()).min().unwrap_or(1);
        let least = (tuning.least_segment * series.order).max(2 * dimension) * series.rows() / present;
        let mut horizons =
            horizons(&series, least.max((tuning.segment_turns * rows_per_turn).min(1e9) as usize));

        let turns = |segments: &Vec<Segment>| {
            segments.iter().map(|own| own.rows.len()).max().unwrap_or(0) as f64 / rows_per_turn
        };
        horizons.truncate(
            1 + horizons[1..].iter().take_while(|segments| turns(segments) <= tuning.most_turns).count(),
        );
        let turns = horizons.iter().map(turns).collect();

        let smoother = Smoother::new(&series);
        let mut guesses = vec![f64::NAN; series.rows() * dimension];
        for Segment { run, rows, first } in &horizons[0] {
            for state in 0..equations {
                let [value, velocity] = smoother.estimate(*run, state, rows.start);
                let measured = series.runs[*run].states[state][rows.start];
                // A fit soon undoes the noise of one row, but not the bias of smoothing where the sampling is coarse.
                guesses[first * dimension + state] = if measured.is_nan() { value } else { measured };
                if series.order == 2 {
                    guesses[first * dimension + equations + state] = velocity;
                }
            }
        }
        let scatters = smoother.scatters[..equations].to_vec();
        let spread = |state: usize| match ranges[state] {
            _ if state < equations => variance(&Vec::from_iter(series.values(state))).sqrt(),
            Interval { low, high } => (0.3 * (high - low)).max(f64::MIN_POSITIVE),
        };
        let all = |state: usize| series.runs.iter().flat_map(move |run| &run.states[state]).copied();
        let mut measurements = Self {
            horizons,
            turns,
            values: (0..equations)
                .map(|state| all(state).map(|value| if value.is_nan() { 0.0 } else { value }).collect())
                .collect(),
            roots: (0..equations)
                .map(|state| all(state).map(|value| f64::from(!value.is_nan())).collect())
                .collect(),
            counts: (0..equations).map(|state| series.values(state).count()).collect(),
            scatters,
            outliers: BTreeSet::new(),
            sizes: vec![0.0; equations],
            spreads: (0..dimension).map(spread).collect(),
            guesses,
            series,
        };
        (0..equations).for_each(|state| measurements.weigh(state, &measurements.values[state].clone()));
        measurements
    }

    pub fn count(&self) -> usize {
        self.counts.iter().sum()
    }

    /// Sets the weights of one `state` from its scatter at these `values`.
    fn weigh(&mut self, state: usize, values: &[f64]) {
        let shape = self.scatters[state].shape;
        for (root, value) in self.roots[state].iter_mut().zip(values).filter(|(root, _)| **root > 0.0) {
            *root = shape.deviation(*value).recip();
        }
        let weighted = self.roots[state].iter().zip(&self.values[state]).map(|(root, value)| root * value);
        self.sizes[state] = root_mean_square(&Vec::from_iter(weighted));
    }

    /// Takes the noise from the residuals about a `trajectory`, which has all states on every row. Each row counts for
    /// the share `trust`.
    pub fn reweigh(&mut self, trajectory: &[f64], trust: f64) {
        let dimension = self.series.dimension();
        self.outliers.clear();
        for state in 0..self.series.equations() {
            let predicted = Vec::from_iter(trajectory.iter().copied().skip(state).step_by(dimension));
            let rows = Vec::from_iter((0..predicted.len()).filter(|&row| self.roots[state][row] > 0.0));
            let residuals = Vec::from_iter(
                rows.iter().map(|&row| (predicted[row], self.values[state][row] - predicted[row])),
            );
            let scatter = Scatter::likeliest(&residuals, 0.003, trust);
            self.scatters[state] = scatter;
            self.weigh(state, &predicted);
            let sizes = Vec::from_iter(
                residuals.iter().map(|(value, residual)| residual.abs() / scatter.deviation(*value)),
            );
            for (near, &row) in sizes.windows(3).zip(&rows[1..]) {
                if near[1].is_finite() && near[1] > OUTLIER[0].max(OUTLIER[1] * near[0].max(near[2])) {
                    self.roots[state][row] /= near[1];
                    self.outliers.insert((state, row));
                }
            }
        }
    }
}

/// The segments of each horizon, of which the shortest have about so many `rows`.
fn horizons(series: &Series, rows: usize) -> Vec<Vec<Segment>> {
    let mut shortest = Vec::new();
    let mut first = 0;
    for (run, total) in series.runs.iter().map(|run| run.times().len()).enumerate() {
        let count = (total / rows).max(1);
        let rows = (0..count).map(|at| at * total / count..(at + 1) * total / count);
        shortest.extend(rows.map(|rows| Segment { run, first: first + rows.start, rows }));
        first += total;
    }
    let longer = |segments: &Vec<Segment>| {
        let mut longer = Vec::new();
        for own in segments.chunk_by(|a, b| a.run == b.run) {
            let count = ((own.len() + LENGTHENING / 2 - 1) / LENGTHENING).max(1);
            let joined = |at: usize| {
                let (first, last) = (&own[at * own.len() / count], &own[(at + 1) * own.len() / count - 1]);
                Segment { rows: first.rows.start..last.rows.end, ..*first }
            };
            longer.extend((0..count).map(joined));
        }
        Some(longer).filter(|longer| longer.len() < segments.len())
    };
    std::iter::successors(Some(shortest), longer).collect()
}
