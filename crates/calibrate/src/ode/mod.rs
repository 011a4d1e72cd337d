//! Ordinary differential equations, and the sensitivities of their solutions.
//!
//! 1. A [`System`] compiles the rates of its states, and their exact slopes, to one [`program`].
//! 2. An [`Experiment`] holds the measured inputs along the time of one run.
//! 3. [`integrate`] solves the states together with their sensitivities, by Dormand and Prince's method, and by Radau
//!    IIA once that finds them stiff. Both are the crate `ivp`'s ports of Hairer's codes.
//! 4. A [`Trajectory`] is a curve that a calibration can fit: a formula of the states, from given initial values.

mod experiment;
mod integrate;
mod program;
mod trajectory;

use evolute_core::Expr;

pub use experiment::Experiment;
pub use integrate::{Accuracy, Breakdown, Direction, Simulation, Start};
use program::{Program, Register};
pub(crate) use trajectory::Follower;
pub use trajectory::{InitialValueProblem, Trajectory};

/// A system may have at most this many states.
pub const MAX_STATES: usize = 100;

/// A system gives the rate of each state. Its formulas read the inputs, then the parameters, and then the states.
#[derive(Clone, Debug)]
pub struct System {
    inputs: usize,
    parameters: usize,
    /// The rates read these inputs.
    read: Vec<usize>,
    program: Program,
    rates: Vec<Register>,
    /// Each entry of the Jacobian that is not always zero has its equation and its state.
    by_state: Vec<(usize, usize, Register)>,
    /// For each parameter, this has the slopes of the equations that read it.
    by_parameter: Vec<Vec<(usize, Register)>>,
    terms: Vec<Register>,
}

impl System {
    /// Compiles the `rates`, whose operators are built in, over so many `inputs` and `parameters`.
    pub fn new(inputs: usize, parameters: usize, rates: &[Expr]) -> Self {
        Self::with_terms(inputs, parameters, rates, &[])
    }

    /// Does the same, with `terms` whose effect on a solution can be asked for as a [`Direction::Term`].
    pub fn with_terms(inputs: usize, parameters: usize, rates: &[Expr], terms: &[Expr]) -> Self {
        let first_state = inputs + parameters;
        let mut builder = program::Builder::new(first_state + rates.len(), inputs..first_state);
        let roots: Vec<Register> = rates.iter().map(|rate| builder.formula(rate)).collect();
        builder.end_values();
        let mut by_state = Vec::new();
        let mut by_parameter = vec![Vec::new(); parameters];
        for (equation, &root) in roots.iter().enumerate() {
            for (variable, slope) in builder.gradient(root, inputs) {
                match variable.checked_sub(first_state) {
                    Some(state) => by_state.push((equation, state, slope)),
                    None => by_parameter[variable - inputs].push((equation, slope)),
                }
            }
        }
        let is_read =
            |input: &usize| rates.iter().chain(terms).flat_map(Expr::variables).any(|read| read == *input);
        Self {
            inputs,
            parameters,
            read: (0..inputs).filter(is_read).collect(),
            terms: terms.iter().map(|term| builder.formula(term)).collect(),
            program: builder.finish(),
            rates: roots,
            by_state,
            by_parameter,
        }
    }

    /// Returns the number of states.
    pub fn states(&self) -> usize {
        self.rates.len()
    }
}
