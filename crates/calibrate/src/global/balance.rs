//! Starts for the parameters of differential equations, from the sizes at which their terms balance.
//!
//! The log of a product's size is a sum of the logs of its factors. So it is a linear condition that the two sides of a
//! sum are alike in size, that a function's argument is about 1, that a state changes by its own size in a time that the
//! rows resolve, and that what is observed is as large as the data. Least squares solves all those for the logs of the
//! parameters and of the states, and each draw shakes the conditions anew. Units do not matter.

use evolute_core::{Cholesky, Expr, Interval, Node, NormalEquations, Op, Rng, axpy, median};

use crate::ode::Trajectory;
use crate::search::starts::log_uniform;
use crate::{Curve, Output};

/// These are the standard deviations, in nats, with which a draw shakes each kind of condition.
const SUM: f64 = 1.2;
const RATE: f64 = 0.7;
const OBSERVED: f64 = 0.3;
const ARGUMENT: f64 = 1.0;
const EXPONENT: f64 = 0.5;
/// A state may grow far beyond its initial value.
const INITIAL: f64 = 2.5;
/// What no condition settles is about 1, give or take this. It hardly counts in the solution.
const FREE: f64 = 2.0;
const FREE_WEIGHT: f64 = 1e-4;
const NEGATIVE_SHARE: f64 = 0.08;

/// A size is a linear form: a coefficient for the log of each parameter and each state, and last a constant.
type Size = Vec<f64>;

/// A condition says that a size is about 1, or else about a rate that each draw chooses.
struct Condition {
    size: Size,
    deviation: f64,
    weight: f64,
    is_rate: bool,
}

pub(super) struct Balance {
    conditions: Vec<Condition>,
    factor: Cholesky,
    /// The rows resolve rates in this range.
    rates: Interval,
    /// A parameter that is the initial value of a measured state has that state's first measurement.
    pub measured: Vec<Option<f64>>,
    /// This says for each parameter whether it is the initial value of some state.
    pub is_initial: Vec<bool>,
}

pub(super) fn trajectory(output: &Output) -> &Trajectory {
    let Curve::Trajectory(trajectory) = &output.curve else {
        unreachable!("other curves have their own searches")
    };
    trajectory
}

/// Returns the log of a typical size of `values`, unless all are zero.
fn log_size(values: &[f64]) -> Option<f64> {
    let squares: f64 = values.iter().map(|value| value * value).sum();
    Some(0.5 * (squares / values.len() as f64).ln()).filter(|log| log.is_finite())
}

/// This gathers the conditions.
struct Conditions {
    all: Vec<Condition>,
    /// This has the size of each variable of the formulas. One that is zero has none.
    variables: Vec<Option<Size>>,
    unknowns: usize,
}

impl Conditions {
    fn constant(&self, log: f64) -> Option<Size> {
        log.is_finite().then(|| [vec![0.0; self.unknowns], vec![log]].concat())
    }

    fn require(&mut self, size: Option<Size>, deviation: f64, is_rate: bool) {
        let weight = deviation.powi(-2);
        self.all.extend(size.map(|size| Condition { size, deviation, weight, is_rate }));
    }

    /// Returns the size of `expr`, and notes the conditions within it.
    fn size(&mut self, expr: &Expr) -> Option<Size> {
        let of_node = |node: Node, arguments: Vec<(Option<Size>, Option<f64>)>| {
            let size = |at: usize| arguments[at].0.clone();
            let op = match node {
                Node::Const(value) => return (self.constant(value.abs().ln()), Some(value)),
                Node::Var(variable) => return (self.variables[variable as usize].clone(), None),
                Node::Op(op) => op,
            };
            let size = match op {
                Op::Mul => combined(size(0), 1.0, size(1), 1.0),
                Op::Div => combined(size(0), 1.0, size(1), -1.0),
                Op::Neg | Op::Abs => size(0),
                Op::Sqrt => combined(size(0), 0.5, size(0), 0.0),
                Op::Pow => {
                    self.require(size(1).filter(|_| arguments[1].1.is_none()), EXPONENT, false);
                    combined(size(0), arguments[1].1.unwrap_or(1.0), size(0), 0.0)
                }
                Op::Where => size(1).or(size(2)),
                _ if op.arity() == 2 => {
                    self.require(combined(size(0), 1.0, size(1), -1.0), SUM, false);
                    combined(size(0), 0.5, size(1), 0.5).or(size(0)).or(size(1))
                }
                _ => {
                    self.require(size(0), ARGUMENT, false);
                    self.constant(0.0)
                }
            };
            (size, None)
        };
        expr.fold(of_node).0
    }
}

fn combined(first: Option<Size>, a: f64, second: Option<Size>, b: f64) -> Option<Size> {
    Some(first?.iter().zip(second?).map(|(first, second)| a * first + b * second).collect())
}

impl Balance {
    /// Reads the trajectories of these `outputs`, some of which have rows, whose parameters have these `bounds`.
    pub fn of(outputs: &[Output], bounds: &[Interval]) -> Self {
        let outputs = Vec::from_iter(outputs.iter().filter(|output| output.rows() > 0));
        let Trajectory { problem, runs, .. } = trajectory(outputs[0]);
        let (inputs, parameters) = (problem.inputs(), bounds.len());
        let unknowns = parameters + problem.rates.len();
        let unknown = |at: usize| Some(Vec::from_iter((0..=unknowns).map(|other| f64::from(other == at))));
        let mut conditions = Conditions { all: Vec::new(), variables: Vec::new(), unknowns };
        let (experiment, _) = &runs[outputs[0].inputs()[inputs][0] as usize];
        let of_input = |values: &Vec<f64>| conditions.constant(log_size(values)?);
        let of_unknown = |at: usize| match bounds.get(at) {
            Some(Interval { low, high }) if low == high => conditions.constant(low.abs().ln()),
            _ => unknown(at),
        };
        conditions.variables =
            experiment.inputs.iter().map(of_input).chain((0..unknowns).map(of_unknown)).collect();

        let mut measured = vec![None; parameters];
        let mut is_initial = vec![false; parameters];
        for (state, (rate, initial)) in problem.rates.iter().zip(&problem.initial).enumerate() {
            let [rate, start] = [rate, initial].map(|expr| conditions.size(expr));
            conditions.require(combined(rate, 1.0, unknown(parameters + state), -1.0), RATE, true);
            conditions.require(combined(start, 1.0, unknown(parameters + state), -1.0), INITIAL, false);
            if let [Node::Var(variable)] = initial.nodes()
                && let Some(parameter) = (*variable as usize).checked_sub(inputs)
            {
                is_initial[parameter] = true;
                let own = outputs.iter().find(|output| trajectory(output).state() == Some(state));
                measured[parameter] = own.map(|output| output.data.target[0]);
            }
        }
        let mut gaps = Vec::new();
        let mut span: f64 = 0.0;
        for output in &outputs {
            let size = conditions.size(&trajectory(output).observed);
            let data = log_size(&output.data.target).and_then(|log| conditions.constant(log));
            conditions.require(combined(size, 1.0, data, -1.0), OBSERVED, false);
            let ages = trajectory(output).ages(output.inputs());
            gaps.extend(ages.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0));
            span = ages.into_iter().fold(span, f64::max);
        }
        let mut conditions = conditions.all;
        let free = |size| Condition { size, deviation: FREE, weight: FREE_WEIGHT, is_rate: false };
        conditions.extend((0..unknowns).filter_map(unknown).map(free));

        let mut equations = NormalEquations::new(unknowns, f64::EPSILON);
        for Condition { size, weight, .. } in &conditions {
            equations.add_row(&Vec::from_iter(size.iter().map(|part| weight.sqrt() * part)));
        }
        let span = if span > 0.0 { span } else { 1.0 };
        // Times that crowd towards the start resolve far faster rates than the median gap says.
        let shortest = gaps.iter().copied().fold(span, f64::min);
        let gap = (median(gaps).unwrap_or(span) * shortest).sqrt();
        let rates = Interval { low: span.recip(), high: (3.0 / span).max(gap.recip()) };
        Self { conditions, factor: equations.factor(), rates, measured, is_initial }
    }

    /// Returns a value for each parameter, which may lie outside its bounds.
    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        let unknowns = self.conditions[0].size.len() - 1;
        let mut rate = log_uniform(rng, self.rates.low, self.rates.high);
        let has_one_rate = rng.chance(0.6);
        let boldness = *rng.pick(&[0.5, 1.0, 1.0, 2.0]);
        let mut logs = vec![0.0; unknowns];
        for Condition { size, deviation, weight, is_rate } in &self.conditions {
            if *is_rate && !has_one_rate {
                rate = log_uniform(rng, self.rates.low, self.rates.high);
            }
            let goal = if *is_rate { rate.ln() } else { 0.0 } + boldness * deviation * rng.normal();
            axpy(&mut logs, weight * (goal - size[unknowns]), &size[..unknowns]);
        }
        self.factor.solve(&mut logs);
        let value = |((log, measured), is_initial): ((&f64, &Option<f64>), &bool)| match measured {
            Some(first) if rng.chance(0.9) => *first,
            _ if rng.chance(if *is_initial { 0.2 } else { NEGATIVE_SHARE }) => -log.exp(),
            _ => log.exp(),
        };
        logs.iter().zip(&self.measured).zip(&self.is_initial).map(value).collect()
    }
}
