//! The differential equations that a search found in time series.

use std::sync::Arc;
use std::time::Duration;

use evolute_core::{Digits, Expr, Stop, print};
use serde::{Deserialize, Serialize};

use super::{Constant, Equations, Input, Training, velocity_name};

/// A front of systems of differential equations, each of which simulates the data more closely than every shorter one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SystemModel {
    /// The systems, shortest first.
    pub front: Vec<OdeSystem>,
    pub(crate) recommended: usize,
    /// Other systems that the data cannot tell from the recommended one.
    pub rivals: Vec<OdeSystem>,
    /// How it was found. Its baseline is 1, since a system's loss is a share of the states' variance.
    pub training: Training,
    /// Why the search ended.
    pub stop: Stop,
    /// How long it took. A model file does not hold that.
    #[serde(skip)]
    pub elapsed: Duration,
    /// These say which rows and columns were left out. A model file does not hold them.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// Reasons to doubt the result, such as a region in which the data do not decide between it and a rival.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(crate) space: Arc<StateSpace>,
}

/// This says what all the systems of a model read. Their *variables* are the measured states, any velocities, the
/// inputs, and perhaps the time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StateSpace {
    /// These are the time, the measured states and the inputs. The model file has them with the schema.
    #[serde(skip)]
    pub columns: Vec<Input>,
    pub measured: usize,
    pub order: usize,
    pub reads_time: bool,
    /// This column names the runs, if there are several.
    pub runs: Option<Input>,
}

/// One system of differential equations, with its constants.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OdeSystem {
    /// These are the texts of `parts`.
    #[serde(rename = "equations")]
    pub(crate) texts: Vec<String>,
    /// The number of its operators, variables and constants, each at its cost.
    pub size: usize,
    /// The share of the states' variance that its simulations leave unexplained.
    pub loss: f64,
    /// The root mean square of each measured state's residuals.
    pub errors: Vec<f64>,
    /// Its description is this much longer than the recommended system's, in units of chi-squared.
    pub excess_length: f64,
    /// The constants that were fitted. Round numbers count as exact, and equal ones as one.
    pub constants: Vec<Constant>,
    /// This is the lower triangle of their covariance, and the next the number of measurements that it leaves to spare.
    pub(crate) covariance: Vec<Vec<f64>>,
    pub(crate) freedom: usize,
    /// These are the texts of `shapes`.
    #[serde(rename = "shapes")]
    pub(crate) shape_texts: Vec<String>,
    pub(crate) segments: Vec<Segment>,
    /// These are the right sides over the variables, and the next the same over the variables and the constants.
    #[serde(skip)]
    pub(crate) parts: Vec<Expr>,
    #[serde(skip)]
    pub(crate) shapes: Vec<Expr>,
    #[serde(skip)]
    pub(crate) space: Arc<StateSpace>,
}

/// A stretch of a run that was simulated from fitted states of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub run: Option<String>,
    pub times: [f64; 2],
    pub states: Vec<f64>,
}

impl StateSpace {
    pub fn measured(&self) -> &[Input] {
        &self.columns[1..=self.measured]
    }

    pub fn inputs(&self) -> &[Input] {
        &self.columns[1 + self.measured..]
    }

    pub fn dimension(&self) -> usize {
        self.measured * self.order
    }

    /// Returns the names of the variables, and then of so many `constants`. No column's has a letter beyond ASCII.
    pub fn names(&self, constants: usize) -> Vec<String> {
        let mut names = Vec::from_iter(self.measured().iter().map(|state| state.name.clone()));
        for state in self.measured().iter().filter(|_| self.order == 2) {
            let mut name = velocity_name(&state.name);
            while self.columns.iter().any(|column| column.name == name) {
                name.push('_');
            }
            names.push(name);
        }
        names.extend(
            self.inputs()
                .iter()
                .chain(self.reads_time.then(|| &self.columns[0]))
                .map(|input| input.name.clone()),
        );
        names.extend((1..=constants).map(|number| format!("θ{number}")));
        names
    }

    /// Returns the equations whose right sides are `parts`, which read the variables and then so many `constants`.
    pub fn equations(&self, parts: &[Expr], constants: usize) -> Equations {
        let mut states = self.names(constants);
        let parameters = states.split_off(states.len() - constants);
        let (variables, dimension) = (states.len(), self.dimension());
        states.truncate(dimension);
        let inputs = [&self.columns[..1], self.inputs()].concat();
        let first_state = inputs.len() + constants;
        let place = |variable: usize| match variable {
            _ if variable < dimension => first_state + variable,
            _ if variable < variables => (1 + variable - dimension) % inputs.len(),
            _ => inputs.len() + variable - variables,
        };
        let velocities = (self.measured..dimension).map(|velocity| Expr::variable(first_state + velocity));
        let rates = velocities.chain(parts.iter().map(|part| part.renumber(place))).collect();
        Equations { inputs, time: 0, parameters, states, rates }
    }
}

fn shown(digits: Option<usize>) -> Digits {
    digits.map_or(Digits::All, |digits| Digits::Significant(digits.min(17)))
}

impl SystemModel {
    /// Returns the system with the shortest description, which counts both its terms and its errors.
    pub fn recommended(&self) -> &OdeSystem {
        &self.front[self.recommended]
    }

    /// Returns the columns that it reads: the time, the measured states, the inputs, and any that names the runs.
    pub fn inputs(&self) -> Vec<Input> {
        self.space.columns.iter().chain(&self.space.runs).cloned().collect()
    }

    /// Returns the order of its equations: 1 or 2.
    pub fn derivative(&self) -> usize {
        self.space.order
    }

    /// Returns the names of the states in formulas, with the velocities after the measured ones.
    pub fn states(&self) -> Vec<String> {
        self.space.names(0)[..self.space.dimension()].to_vec()
    }
}

impl OdeSystem {
    /// Returns the header of each measured state, and the formula for its derivative of the model's order. Constants are
    /// rounded to so many `digits` if that is given.
    pub fn equations(&self, digits: Option<usize>) -> Vec<(&str, String)> {
        let names = self.space.names(0);
        self.space
            .measured()
            .iter()
            .zip(&self.parts)
            .map(|(state, part)| (&*state.column, print(part, &names, shown(digits))))
            .collect()
    }

    /// Returns the same as whole equations, such as `x'' = -4*x - 0.1*x_dot`, which a calibration can read.
    pub fn lines(&self, digits: Option<usize>) -> Vec<String> {
        self.space.equations(&self.parts, 0).lines(shown(digits))
    }

    /// Returns the number of stretches in which the data were simulated. That is one for each run, unless the system is
    /// chaotic or misses something.
    pub fn stretches(&self) -> usize {
        self.segments.len()
    }
}
