//! The simulations of a system that was found, and of a calibration's differential equations.

use evolute_calibrate::{CovarianceFactor, Layout, student};

use super::check_level;
use super::simulator::Simulator;
use crate::{Calibration, Error, Input, OdeSystem, SystemModel, Table};

/// The states on each row of a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulation {
    /// This is the column of the time.
    pub time: Input,
    /// This is the time of each row.
    pub times: Vec<f64>,
    /// If the table has several runs, this is the header of their column and the label of each row.
    pub runs: Option<(String, Vec<String>)>,
    /// These are the states, with any velocities.
    pub states: Vec<SimulatedState>,
    /// What the user should be told, such as a velocity that was estimated.
    pub notes: Vec<String>,
    /// A simulation that blows up or stalls has a warning that says when.
    pub warnings: Vec<String>,
}

/// One state of a [`Simulation`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SimulatedState {
    /// This is the header of its column if it was measured, and else its name.
    pub name: String,
    /// A value is NaN on a row that has no time, and after a breakdown.
    pub values: Vec<f64>,
    /// This has the lower and the upper bound on each row, if a band was asked for.
    pub bounds: Option<Vec<[f64; 2]>>,
}

impl SystemModel {
    /// Returns the most accurate system of at most this `size`.
    pub fn within(&self, size: usize) -> Result<&OdeSystem, Error> {
        let missing = || {
            Error::Option(format!(
                "the model has no system of size {size} or less; its smallest has size {}",
                self.front[0].size
            ))
        };
        self.front.iter().rfind(|system| system.size <= size).ok_or_else(missing)
    }

    /// Returns a `rival` if one is named, or else the best system within any `size`, or else the recommended one.
    #[doc(hidden)]
    pub fn choose(&self, size: Option<usize>, rival: Option<usize>) -> Result<&OdeSystem, Error> {
        match rival {
            Some(number) => self.rival(number),
            None => size.map_or(Ok(self.recommended()), |size| self.within(size)),
        }
    }

    /// Returns the rival of this `number`, from 1.
    pub fn rival(&self, number: usize) -> Result<&OdeSystem, Error> {
        super::formula::rival(&self.rivals, number)
    }
}

impl OdeSystem {
    /// Simulates each run of `table` from the states on its first row, under its inputs. A velocity that has no column,
    /// such as `x_dot`, is estimated from the rows that follow.
    ///
    /// A `band` holds the true states with that probability. It allows for the doubt in the constants, and takes the
    /// equations and the first row to be right.
    pub fn simulate(&self, table: &Table, band: Option<f64>) -> Result<Simulation, Error> {
        band.map(check_level).transpose()?;
        let space = &self.space;
        let covariance = CovarianceFactor::of_lower_triangle(&self.covariance);
        let simulator = Simulator {
            equations: space.equations(&self.shapes, self.constants.len()),
            runs: space.runs.as_ref(),
            measured: (0..space.dimension()).map(|state| space.measured().get(state)).collect(),
            motion: None,
            groupings: &[],
            layout: Layout::shared(self.constants.len()),
            values: self.constants.iter().map(|constant| constant.value).collect(),
            band: band.map(|level| (&covariance, student(level, Some(self.freedom)))),
        };
        simulator.simulate(table)
    }
}

impl Calibration {
    /// Simulates its differential equations, as [`OdeSystem::simulate`] does. A state that has no value on the first
    /// row follows from the model's own initial value.
    pub fn simulate(&self, table: &Table, band: Option<f64>) -> Result<Simulation, Error> {
        let Some((motion, equations)) = self.motion.as_ref().zip(self.differential_equations(false)) else {
            return Err(Error::Option(
                "the model has no differential equations, so it can be predicted but not simulated"
                    .to_owned(),
            ));
        };
        let width = |level: f64| {
            check_level(level)?;
            let known = self.covariance.as_ref().zip(self.outputs[0].typical.as_ref());
            let unknown =
                || Error::Option("the model gives no band, since its fit left no row to spare".to_owned());
            known.map(|(covariance, noise)| (covariance, noise.student(level))).ok_or_else(unknown)
        };
        let simulator = Simulator {
            equations,
            runs: motion.runs.as_ref(),
            measured: motion.measured.iter().map(Option::as_ref).collect(),
            motion: Some(motion),
            groupings: &self.groupings,
            layout: self.layout(),
            values: self.parameters.iter().map(|estimate| estimate.value).collect(),
            band: band.map(width).transpose()?,
        };
        simulator.simulate(table)
    }
}
