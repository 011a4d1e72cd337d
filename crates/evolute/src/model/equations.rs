//! Differential equations, as a calibration and a system that was found both have them.

use std::collections::BTreeMap;

use evolute_core::{Digits, Expr, Node, print};
use serde::{Deserialize, Serialize};

use super::{Calibration, Input};

/// Returns the name of a state's first derivative.
pub(crate) fn velocity_name(state: &str) -> String {
    format!("{state}_dot")
}

/// These are equations of the first order. One of the second order is two, the first of which gives a velocity.
pub(crate) struct Equations {
    pub inputs: Vec<Input>,
    /// This one of them is the time.
    pub time: usize,
    pub parameters: Vec<String>,
    pub states: Vec<String>,
    /// They read the inputs, the parameters and then the states.
    pub rates: Vec<Expr>,
}

impl Equations {
    pub fn first_state(&self) -> usize {
        self.inputs.len() + self.parameters.len()
    }

    pub fn names(&self) -> Vec<String> {
        self.inputs
            .iter()
            .map(|input| &input.name)
            .chain(&self.parameters)
            .chain(&self.states)
            .cloned()
            .collect()
    }

    /// Returns the state that is the velocity of this one, if there is one.
    pub fn velocity(&self, state: usize) -> Option<usize> {
        let [Node::Var(variable)] = self.rates[state].nodes() else { return None };
        let other = (*variable as usize).checked_sub(self.first_state())?;
        self.states[other].starts_with(&velocity_name(&self.states[state])).then_some(other)
    }

    /// Returns each equation as people write it: its state, its order and its right side.
    pub fn written(&self) -> Vec<(usize, usize, &Expr)> {
        let velocities = Vec::from_iter((0..self.states.len()).map(|state| self.velocity(state)));
        let of_state = |state: usize| {
            velocities[state]
                .map_or((state, 1, &self.rates[state]), |velocity| (state, 2, &self.rates[velocity]))
        };
        (0..self.states.len()).filter(|state| !velocities.contains(&Some(*state))).map(of_state).collect()
    }

    /// Returns those as text, such as `x'' = -4*x`.
    pub fn lines(&self, digits: Digits) -> Vec<String> {
        let names = self.names();
        let line = |(state, order, rate): (usize, usize, &Expr)| {
            format!("{}{} = {}", self.states[state], "'".repeat(order), print(rate, &names, digits))
        };
        self.written().into_iter().map(line).collect()
    }
}

/// These are the differential equations of a calibration. Its formulas read the states after the symbols.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Motion {
    /// This one of the inputs is the time.
    pub time: usize,
    /// This column names the runs, if there are several.
    pub runs: Option<Input>,
    pub states: Vec<String>,
    /// Each state has a column here if it was measured as it is.
    pub measured: Vec<Option<Input>>,
    /// These are the texts of each state's rate, and then of each one's initial value.
    pub formulas: Vec<String>,
    #[serde(skip)]
    pub exprs: Vec<Expr>,
    /// This is the time of the initial values, if the model gives it.
    pub start: Option<f64>,
    /// If not, each run began at its first row. The label of a lone run is empty.
    pub first_times: BTreeMap<String, f64>,
}

impl Motion {
    pub fn rates(&self) -> &[Expr] {
        &self.exprs[..self.states.len()]
    }

    pub fn initial(&self) -> &[Expr] {
        &self.exprs[self.states.len()..]
    }

    /// Returns the time of the initial values in the run with this `label`, unless the fit never saw it.
    pub fn start_of(&self, label: Option<&str>) -> Option<f64> {
        self.start.or_else(|| self.first_times.get(label.unwrap_or_default()).copied())
    }
}

impl Calibration {
    /// Returns its differential equations, if it has any. A parameter that differs by group is followed by its column
    /// if it is to be `indexed`.
    pub(crate) fn differential_equations(&self, indexed: bool) -> Option<Equations> {
        let motion = self.motion.as_ref()?;
        let inputs = self.schema.inputs.clone();
        let parameters = self.variable_names(indexed)[inputs.len()..][..self.symbols.len()].to_vec();
        Some(Equations {
            inputs,
            time: motion.time,
            parameters,
            states: motion.states.clone(),
            rates: motion.rates().to_vec(),
        })
    }

    /// Returns `expr` with the value of each parameter that all rows share.
    pub(crate) fn with_values(&self, expr: &Expr) -> Expr {
        let layout = self.layout();
        let valued = |variable: usize| match variable.checked_sub(self.schema.inputs.len()) {
            Some(symbol) if symbol < self.symbols.len() && layout.grouping(symbol).is_none() => {
                Expr::constant(self.parameters[layout.places(symbol).start].value)
            }
            _ => Expr::variable(variable),
        };
        evolute_core::Lowered::inline(expr).expr.substitute(valued)
    }

    /// Returns each equation with every digit of those values: the differential ones, and then one for each output that
    /// is not just the state of its own name.
    pub fn fitted_equations(&self) -> Vec<String> {
        let valued = |equations: Equations| Equations {
            rates: equations.rates.iter().map(|rate| self.with_values(rate)).collect(),
            ..equations
        };
        let mut lines = self
            .differential_equations(true)
            .map(|equations| valued(equations).lines(Digits::All))
            .unwrap_or_default();
        let outputs =
            self.outputs.iter().filter(|output| self.motion.is_none() || output.target != output.formula);
        lines.extend(outputs.map(|output| format!("{} = {}", output.target, output.formula)));
        lines
    }
}
