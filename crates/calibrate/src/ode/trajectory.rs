//! A curve that is a formula of the states of a system, along the runs of an experiment.

use std::ops::Range;
use std::sync::Arc;

use evolute_core::{Expr, Node, reference};

use super::{Accuracy, Direction, Experiment, Simulation, Start, System};
use crate::{Curve, Evaluator, Variable};

/// This is a system with its initial states.
#[derive(Debug)]
pub struct InitialValueProblem {
    system: System,
    pub(crate) rates: Vec<Expr>,
    /// They read the inputs at the start, and the parameters.
    pub(crate) initial: Vec<Expr>,
}

impl InitialValueProblem {
    /// Its formulas read so many `inputs` and `parameters`, and the `rates` then read the states.
    pub fn new(inputs: usize, parameters: usize, rates: Vec<Expr>, initial: Vec<Expr>) -> Self {
        Self { system: System::new(inputs, parameters, &rates), rates, initial }
    }

    pub(crate) fn inputs(&self) -> usize {
        self.system.inputs
    }

    /// Solves it for one `run` from its start, with slopes by the `wanted` parameters.
    pub fn simulate(
        &self,
        run: &(Experiment, f64),
        parameters: &[f64],
        wanted: &[usize],
        times: &[f64],
        accuracy: Accuracy,
    ) -> Simulation {
        self.simulate_from(
            (&run.0, run.1),
            self.initial_vector(run, parameters, wanted),
            (parameters, wanted),
            times,
            accuracy,
        )
    }

    /// Returns the initial states of a `run`, and then each one's slopes by the `wanted` parameters.
    fn initial_vector(
        &self,
        (experiment, time): &(Experiment, f64),
        parameters: &[f64],
        wanted: &[usize],
    ) -> Vec<f64> {
        let (inputs, states) = (self.system.inputs, self.initial.len());
        let mut point = Vec::from_iter((0..inputs).map(|input| experiment.value(input, *time)));
        point.extend(parameters);
        let mut vector = vec![0.0; states * (1 + wanted.len())];
        for (state, initial) in self.initial.iter().enumerate() {
            vector[state] = reference::value(initial, &point);
            if wanted.is_empty() {
                continue;
            }
            for (node, slope) in initial.nodes().iter().zip(reference::derivatives(initial, &point)) {
                let is_own = |parameter: &usize| *node == Node::Var((inputs + parameter) as u32);
                if let Some(direction) = wanted.iter().position(is_own).filter(|_| slope.is_finite()) {
                    vector[states + state * wanted.len() + direction] += slope;
                }
            }
        }
        vector
    }

    /// Solves it from such a `vector` at a time of an experiment.
    pub fn simulate_from(
        &self,
        (experiment, time): (&Experiment, f64),
        vector: Vec<f64>,
        (parameters, wanted): (&[f64], &[usize]),
        times: &[f64],
        accuracy: Accuracy,
    ) -> Simulation {
        let direction = |&parameter: &usize| {
            let size = parameters[parameter].abs();
            (Direction::Parameter(parameter), if size.is_normal() { size } else { 1.0 })
        };
        let directions = &Vec::from_iter(wanted.iter().map(direction));
        self.system.simulate(experiment, Start { time, parameters, vector, directions }, times, accuracy)
    }
}

/// A trajectory is given rows whose inputs are the system's and then the number of a run. It reads only that and the
/// time, which rises within a run. Before a run's start it has no value.
#[derive(Clone, Debug)]
pub struct Trajectory {
    pub(crate) problem: Arc<InitialValueProblem>,
    /// Each run has its inputs, and the time of its initial states.
    pub(crate) runs: Arc<[(Experiment, f64)]>,
    /// It reads the inputs, the parameters and the states.
    pub(crate) observed: Expr,
    /// This is the same with the states before the parameters, unless it is just a state.
    pub(crate) formula: Option<Box<Curve>>,
    pub(crate) accuracy: Accuracy,
}

impl Trajectory {
    /// Makes the curve of what is `observed` of `problem` in these `runs`.
    pub fn new(
        problem: Arc<InitialValueProblem>,
        observed: Expr,
        runs: Arc<[(Experiment, f64)]>,
        accuracy: Accuracy,
    ) -> Self {
        let System { inputs, parameters, .. } = problem.system;
        let reordered = |variable: usize| match variable {
            _ if variable < inputs => variable,
            _ if variable < inputs + parameters => variable + problem.rates.len(),
            _ => variable - parameters,
        };
        let is_state =
            matches!(observed.nodes(), [Node::Var(variable)] if *variable as usize >= inputs + parameters);
        let formula = (!is_state).then(|| Box::new(Curve::Formula(observed.renumber(reordered))));
        Self { problem, runs, observed, formula, accuracy }
    }

    /// Returns the state that is observed, if it is just that.
    pub(crate) fn state(&self) -> Option<usize> {
        let System { inputs, parameters, .. } = self.problem.system;
        self.observed
            .variables()
            .next()
            .filter(|_| self.formula.is_none())
            .map(|variable| variable - inputs - parameters)
    }

    /// Returns how long after its run's start each row of these `inputs` is.
    pub(crate) fn ages(&self, inputs: &[Vec<f64>]) -> Vec<f64> {
        let age = |(row, run): (usize, &f64)| {
            let (experiment, start) = &self.runs[*run as usize];
            inputs[experiment.time][row] - start
        };
        inputs[inputs.len() - 1].iter().enumerate().map(age).collect()
    }
}

/// A follower runs one trajectory again and again.
pub(crate) struct Follower<'a> {
    trajectory: &'a Trajectory,
    formula: Option<Box<Evaluator<'a>>>,
}

impl<'a> Follower<'a> {
    pub fn new(trajectory: &'a Trajectory) -> Self {
        let system = &trajectory.problem.system;
        let evaluator = |curve: &'a Curve| Box::new(Evaluator::new(curve, system.inputs + system.states()));
        Self { trajectory, formula: trajectory.formula.as_deref().map(evaluator) }
    }

    /// Fills `values`, and a column of `slopes` for each `wanted` variable, all of which are parameters.
    pub fn run(
        &mut self,
        inputs: &[Vec<f64>],
        rows: Range<usize>,
        parameters: &[f64],
        wanted: &[Variable],
        values: &mut [f64],
        slopes: &mut [f64],
    ) {
        let Trajectory { problem, runs, accuracy, .. } = self.trajectory;
        let wanted = Vec::from_iter(wanted.iter().map(|variable| variable.number - inputs.len()));
        values.fill(f64::NAN);
        let mut end = 0;
        for numbers in inputs[inputs.len() - 1][rows.clone()].chunk_by(|a, b| a == b) {
            let run = &runs[numbers[0] as usize];
            let times = &inputs[run.0.time][rows.start + end..][..numbers.len()];
            let times = &times[times.partition_point(|time| *time < run.1)..];
            end += numbers.len();
            let first = end - times.len();
            let simulation = problem.simulate(run, parameters, &wanted, times, *accuracy);
            let mut put = |direction: usize, row: usize, slope: f64| {
                slopes[direction * rows.len() + first + row] += if slope.is_finite() { slope } else { 0.0 };
            };

            let Some(formula) = &mut self.formula else {
                let state = self.trajectory.state().expect("it has no formula");
                for row in 0..times.len() {
                    values[first + row] = simulation.states(row)[state];
                    let own = simulation.slopes(row, state).iter().enumerate();
                    own.for_each(|(direction, slope)| put(direction, row, *slope));
                }
                continue;
            };
            let (measured, states) = (problem.inputs(), problem.rates.len());
            let column = |variable: usize| match variable.checked_sub(measured) {
                None => times.iter().map(|&time| run.0.value(variable, time)).collect(),
                Some(state) => (0..times.len()).map(|row| simulation.states(row)[state]).collect(),
            };
            let columns: Vec<Vec<f64>> = (0..measured + states).map(column).collect();
            let through = if wanted.is_empty() { 0..0 } else { measured..measured + states };
            let variables = wanted.iter().map(|parameter| columns.len() + parameter).chain(through);
            formula.run(&columns, 0..times.len(), parameters, &Vec::from_iter(variables.map(Variable::new)));
            values[first..end].copy_from_slice(&formula.values);
            for (direction, row) in
                (0..wanted.len()).flat_map(|at| (0..times.len()).map(move |row| (at, row)))
            {
                let of_state = |state| {
                    formula.slopes(wanted.len() + state)[row] * simulation.slopes(row, state)[direction]
                };
                put(direction, row, formula.slopes(direction)[row] + (0..states).map(of_state).sum::<f64>());
            }
        }
    }
}
