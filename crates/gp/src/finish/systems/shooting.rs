//! Fits a system's constants and initial states to the measurements by multiple shooting.
//!
//! Each segment is simulated from states of its own, which are eliminated from the normal equations (the Schur
//! complement). Short segments keep a poor or a chaotic system near the data, and longer ones are then started from
//! those. Each state has a variance of its own. The unknowns are scaled by the widths of their priors, so the pivots
//! of the normal equations say how many digits the data give each, which is Laplace's approximation to the evidence.

use evolute_calibrate::ode::{self, Accuracy, Direction, Simulation, Start};
use evolute_core::{Cholesky, Expr, NormalEquations, dot};

use super::measurements::{Measurements, Segment};
use super::system::System;
use crate::config::TUNING;

const MOST_STEPS: usize = 25;
/// A fit ends when a step promises less than this, in units of chi-squared.
const NEGLIGIBLE: f64 = 0.1;
/// The solver's tolerance is this share of the relative error of the fit, within the next range.
const TOLERANCE_SHARE: f64 = 1e-3;
const TOLERANCES: [f64; 2] = [1e-10, 3e-5];

/// A pivot is known down to this share of its diagonal.
const RESOLUTION: f64 = 1e-11;
/// The correlation of the residuals is taken at so many lags.
const MOST_LAGS: usize = 200;

/// A system that has been fitted under one horizon.
#[derive(Clone)]
pub(super) struct Shot {
    pub system: System,
    pub horizon: usize,
    /// This has all states on every row.
    pub trajectory: Vec<f64>,
    /// For each measured state, this is the mean of its weighted squared residuals.
    pub variances: Vec<f64>,
    /// This is minus twice the log of the likelihood, less a constant.
    pub deviance: f64,
    /// For each initial state and each parameter, this is the variance of its prior over that which the data leave.
    pub information: Vec<f64>,
    /// These are the standard deviations of the parameters' priors.
    pub widths: Vec<f64>,
    /// These are the parameters' normal equations in those units.
    pub equations: NormalEquations,
    /// This is the solver's tolerance.
    pub tolerance: f64,
}

/// A shooter fits one system, and counts the work.
pub(super) struct Shooter<'a> {
    measurements: &'a Measurements,
    system: &'a System,
    compiled: ode::System,
    /// Each parameter would have this size if its term made up the whole rate.
    natural: Vec<f64>,
    pub work: usize,
}

/// These are the unknowns at one point, and the normal equations of each segment there.
struct Point {
    parameters: Vec<f64>,
    starts: Vec<Vec<f64>>,
    trajectory: Vec<f64>,
    variances: Vec<f64>,
    deviance: f64,
    widths: Vec<f64>,
    segments: Vec<NormalEquations>,
}

/// A segment's own states, eliminated.
struct Eliminated {
    factor: Cholesky,
    /// For each parameter, this is its column's part along the states' orthonormal columns.
    parts: Vec<Vec<f64>>,
}

impl Measurements {
    /// Compiles `system`, with further `terms` over the variables.
    pub fn compile(&self, system: &System, terms: &[Expr]) -> ode::System {
        let series = &self.series;
        let (inputs, dimension) = (1 + series.inputs(), series.dimension());
        let first_state = inputs + system.of_parameters(&system.constants()).len();
        let variable = |at: usize| if at < dimension { first_state + at } else { 1 + at - dimension };
        let mut rates = Vec::from_iter(
            (series.equations()..dimension).map(|velocity| Expr::variable(first_state + velocity)),
        );
        rates.extend(system.shapes(series.equations(), variable, inputs));
        let terms = terms.iter().map(|term| evolute_core::Lowered::inline(term).expr.renumber(variable));
        ode::System::with_terms(inputs, first_state - inputs, &rates, &Vec::from_iter(terms))
    }

    /// Simulates one `segment` from `states`, with slopes by those and then along the further `directions`.
    pub fn simulate(
        &self,
        compiled: &ode::System,
        segment: &Segment,
        (states, parameters): (&[f64], &[f64]),
        directions: impl Iterator<Item = (Direction, f64)>,
        tolerance: f64,
    ) -> Simulation {
        let directions = &Vec::from_iter(
            self.spreads.iter().map(|spread| (Direction::Initial, *spread)).chain(directions),
        );
        let mut vector = vec![0.0; states.len() * (1 + directions.len())];
        for (state, value) in states.iter().enumerate() {
            vector[state] = *value;
            vector[states.len() + state * directions.len() + state] = 1.0;
        }
        let experiment = &self.series.runs[segment.run].experiment;
        let times = &experiment.times()[segment.rows.clone()];
        // The steps of a method of the fifth order go as this power of the tolerance.
        let effort = (TOLERANCES[1] / tolerance).powf(0.2);
        let [steps, steps_per_row] = [100.0, 4.0].map(|steps| (steps * effort) as usize);
        let accuracy = Accuracy { tolerance, steps, steps_per_row, may_be_stiff: false };
        compiled.simulate(
            experiment,
            Start { time: times[0], parameters, vector, directions },
            times,
            accuracy,
        )
    }

    /// The least relative error among the states, which have these `variances`.
    pub fn least_error(&self, variances: &[f64]) -> f64 {
        variances
            .iter()
            .zip(&self.sizes)
            .map(|(variance, size)| variance.sqrt() / size)
            .fold(f64::INFINITY, f64::min)
    }
}

impl<'a> Shooter<'a> {
    /// Prepares to fit `system`, whose constants have these `natural` sizes.
    pub fn new(measurements: &'a Measurements, system: &'a System, natural: &[f64]) -> Self {
        Self {
            measurements,
            system,
            compiled: measurements.compile(system, &[]),
            natural: system.of_parameters(natural),
            work: 0,
        }
    }

    /// The prior of a constant is about as wide as its natural size. A smaller one is likelier than a flat prior would
    /// say, and a larger one, which other terms must cancel, is less likely.
    fn widths(&self, parameters: &[f64]) -> Vec<f64> {
        let width = |(value, natural): (&f64, &f64)| match value.abs() / natural {
            ratio if ratio < 1.0 => natural * ratio.sqrt().max(0.05),
            ratio => natural * ratio.powf(1.5),
        };
        parameters.iter().zip(&self.natural).map(width).collect()
    }

    fn point(
        &mut self,
        horizon: usize,
        parameters: Vec<f64>,
        starts: Vec<Vec<f64>>,
        tolerance: f64,
    ) -> Option<Point> {
        let measurements = self.measurements;
        let Measurements { series, values, roots, .. } = measurements;
        let segments = &measurements.horizons[horizon];
        let widths = self.widths(&parameters);
        let scales = [&measurements.spreads[..], &widths].concat();
        let mut simulations = Vec::with_capacity(segments.len());
        let mut trajectory: Vec<f64> = Vec::with_capacity(measurements.guesses.len());
        for (segment, states) in segments.iter().zip(&starts) {
            let directions = widths.iter().enumerate().map(|(at, width)| (Direction::Parameter(at), *width));
            let simulation =
                measurements.simulate(&self.compiled, segment, (states, &parameters), directions, tolerance);
            self.work +=
                (simulation.steps + segment.rows.len() / 4) * (20 + series.dimension() * scales.len());
            if simulation.breakdown.is_some() {
                return None;
            }
            (0..segment.rows.len()).for_each(|row| trajectory.extend(simulation.states(row)));
            simulations.push(simulation);
        }

        let residual = |state: usize, row: usize| {
            roots[state][row] * (values[state][row] - trajectory[row * series.dimension() + state])
        };
        let variance = |state: usize| {
            let squares: f64 = (0..values[state].len()).map(|row| residual(state, row).powi(2)).sum();
            squares / measurements.counts[state] as f64
                + (TUNING.systems.least_error * measurements.sizes[state]).powi(2)
        };
        let variances = Vec::from_iter((0..series.equations()).map(variance));
        let deviance: f64 = variances
            .iter()
            .zip(&measurements.counts)
            .map(|(variance, &count)| count as f64 * variance.ln())
            .sum();
        let mut row_values = vec![0.0; scales.len() + 1];
        let of_segment = |(segment, simulation): (&Segment, &Simulation)| {
            let mut equations = NormalEquations::new(scales.len(), f64::EPSILON);
            for (state, variance) in variances.iter().enumerate() {
                let precision = variance.sqrt().recip();
                for (at, row) in (segment.first..segment.first + segment.rows.len()).enumerate() {
                    for ((out, slope), scale) in
                        row_values.iter_mut().zip(simulation.slopes(at, state)).zip(&scales)
                    {
                        *out = precision * roots[state][row] * slope * scale;
                    }
                    row_values[scales.len()] = precision * residual(state, row);
                    equations.add_row(&row_values);
                }
            }
            equations
        };
        let segments = segments.iter().zip(&simulations).map(of_segment).collect();
        deviance.is_finite().then_some(Point {
            parameters,
            starts,
            trajectory,
            variances,
            deviance,
            widths,
            segments,
        })
    }

    /// The parameters' normal equations once each segment's states are eliminated, under this `damping`.
    fn reduced(&self, point: &Point, damping: f64) -> (NormalEquations, Vec<Eliminated>) {
        let (states, count) = (self.measurements.series.dimension(), point.parameters.len());
        let mut reduced = NormalEquations::new(count, f64::EPSILON);
        (0..count).for_each(|at| *reduced.entry(at, at) = 1.0);
        let eliminated = |equations: &NormalEquations| {
            let mut equations = equations.clone();
            (0..states + count).for_each(|at| *equations.entry(at, at) *= 1.0 + damping);
            (0..states).for_each(|at| *equations.entry(at, at) += 1.0);
            let factor = equations.leading(states);
            let part = |column: usize| {
                let mut part = Vec::from_iter(
                    (0..states + count)
                        .map(|at| if at < states { *equations.entry(column, at) } else { 0.0 }),
                );
                factor.forward(&mut part);
                part.truncate(states);
                part
            };
            let parts = Vec::from_iter((states..=states + count).map(part));
            for (row, column) in (0..=count).flat_map(|row| (0..=row).map(move |column| (row, column))) {
                *reduced.entry(row, column) +=
                    *equations.entry(states + row, states + column) - dot(&parts[row], &parts[column]);
            }
            Eliminated { factor, parts }
        };
        let eliminated = point.segments.iter().map(eliminated).collect();
        (reduced, eliminated)
    }

    /// The parameters and the starts after one step from `point`, and the fall in chi-squared that it promises.
    fn step(&self, point: &Point, damping: f64) -> (Vec<f64>, Vec<Vec<f64>>, f64) {
        let count = point.parameters.len();
        let (reduced, eliminated) = self.reduced(point, damping);
        let factor = reduced.factor();
        let changes = factor.step(count);
        let mut gain = factor.gain(count);
        let moved = |values: &[f64], changes: &[f64], scales: &[f64]| {
            Vec::from_iter(
                values.iter().zip(changes).zip(scales).map(|((value, change), scale)| value + change * scale),
            )
        };
        let of_segment = |(Eliminated { factor, parts }, start): (&Eliminated, &Vec<f64>)| {
            let mut own = parts[count].clone();
            gain += dot(&own, &own);
            parts.iter().zip(&changes).for_each(|(part, change)| evolute_core::axpy(&mut own, -change, part));
            factor.backward(&mut own);
            moved(start, &own, &self.measurements.spreads)
        };
        let starts = eliminated.iter().zip(&point.starts).map(of_segment).collect();
        (moved(&point.parameters, &changes, &point.widths), starts, gain)
    }

    /// Fits it under this `horizon`, from these `parameters` and the states of a `trajectory`. It gives up once it cannot
    /// hope for a deviance below the `cutoff`.
    pub fn fit(
        &mut self,
        horizon: usize,
        parameters: Vec<f64>,
        trajectory: &[f64],
        cutoff: f64,
    ) -> Option<Shot> {
        let measurements = self.measurements;
        let (dimension, rows) = (measurements.series.dimension(), measurements.count() as f64);
        let start = |segment: &Segment| trajectory[segment.first * dimension..][..dimension].to_vec();
        // The solver's error adds up from turn to turn.
        let drift = (measurements.turns[horizon] / 3.0).max(1.0);
        let mut tolerance = TOLERANCES[1] / drift;
        let mut point = self.point(
            horizon,
            parameters,
            measurements.horizons[horizon].iter().map(start).collect(),
            tolerance,
        )?;
        let mut damping = 0.0;
        for step in 0..MOST_STEPS {
            let needed =
                (TOLERANCE_SHARE * measurements.least_error(&point.variances) / drift).max(TOLERANCES[0]);
            if needed < 0.1 * tolerance {
                tolerance = (0.3 * needed).max(TOLERANCES[0]);
                point = self.point(horizon, point.parameters, point.starts, tolerance)?;
            }
            let (parameters, starts, gain) = self.step(&point, damping);
            // A step that promises much of the loss may be followed by more like it.
            let hope = point.deviance + 3.0 * rows * (1.0 - gain / rows).max(1e-30).ln();
            if gain < NEGLIGIBLE || !gain.is_finite() || damping > 1e3 || (hope > cutoff && step > 1) {
                break;
            }
            match self.point(horizon, parameters, starts, tolerance) {
                Some(next) if next.deviance < point.deviance => {
                    point = next;
                    damping = if damping > 1e-7 { damping / 10.0 } else { 0.0 };
                }
                _ if gain < 10.0 * NEGLIGIBLE => break,
                _ => damping = (30.0 * damping).max(1e-5),
            }
        }
        let (mut equations, eliminated) = self.reduced(&point, 0.0);
        // Rounding must not hide the digits of a constant that others can stand in for.
        let pivots = Vec::from_iter(
            equations
                .factor()
                .pivots()
                .zip(0..)
                .map(|(pivot, at)| pivot.max(RESOLUTION * *equations.entry(at, at))),
        );
        let of_states = eliminated.iter().flat_map(|own| own.factor.pivots().take(dimension));
        let information = Vec::from_iter(of_states.chain(pivots).map(|pivot| (pivot - 1.0).max(0.0)));
        let Point { parameters, trajectory, variances, deviance, widths, .. } = point;
        let system = self.system.at(&parameters);

        let is_finite = information.iter().all(|own| own.is_finite());
        is_finite.then_some(Shot {
            system,
            horizon,
            trajectory,
            variances,
            deviance,
            information,
            widths,

            equations,
            tolerance,
        })
    }
}

impl Shot {
    /// The covariance of the parameters, if each row counts for the share `trust`.
    pub fn covariance(&self, trust: f64) -> Vec<Vec<f64>> {
        let factor = self.equations.factor();
        let column = |at: usize| {
            let scaled = factor.covariance(at).into_iter().zip(&self.widths);
            scaled.map(|(entry, width)| entry * width * self.widths[at] / trust).collect()
        };
        (0..self.widths.len()).map(column).collect()
    }

    /// The share of an independent row that each is worth, by the correlations of the residuals.
    pub fn independence(&self, measurements: &Measurements) -> f64 {
        let dimension = measurements.series.dimension();
        let mut stretches = Vec::new();
        for (state, variance) in self.variances.iter().enumerate() {
            let (roots, values) = (&measurements.roots[state], &measurements.values[state]);
            let residual = |row: usize| {
                roots[row] * (values[row] - self.trajectory[row * dimension + state]) / variance.sqrt()
            };
            for segment in &measurements.horizons[self.horizon] {
                let rows =
                    (segment.first..segment.first + segment.rows.len()).filter(|&row| roots[row] > 0.0);
                stretches.push(Vec::from_iter(rows.map(residual)));
            }
        }
        let products = |lag: usize| {
            stretches.iter().map(|own| dot(own, own.get(lag..).unwrap_or_default())).sum::<f64>()
        };
        let squares = products(0).max(f64::MIN_POSITIVE);
        // Chance alone gives a correlation of about one over the root of the rows.
        let chance = 1.5 / (measurements.count() as f64).sqrt();
        let first = (products(1) / squares).clamp(0.0, 0.999);
        let first = (first - chance * (1.0 - first)).max(0.0);
        // Residuals that swing with the motion repeat themselves far beyond the next row (Bartlett, 1935).
        let longest = stretches.iter().map(Vec::len).max().unwrap_or(0);
        let stride = longest.div_ceil(MOST_LAGS).max(1);
        let repeats = (1..longest)
            .step_by(stride)
            .map(|lag| ((products(lag) / squares).abs() - 1.5 * chance).max(0.0).powi(2));
        ((1.0 - first) / (1.0 + first)).min((1.0 + 2.0 * stride as f64 * repeats.sum::<f64>()).recip())
    }
}
