//! Formulas over the points of a population, and a population that stays on a device.
//!
//! The swarm and differential evolution decide on the host who follows whom, which takes a few
//! numbers for each point. The arithmetic on coordinates is a [`Generation`], the same for every
//! point, and its random numbers are a function of their place. So a device can do it alone, and
//! send back only the values.

use crate::{BackendError, Expr, Op};

/// Formulas with sums over indices run as stages, each of which fills more of a point's cells.
///
/// A point's first cells are its coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Stages {
    /// This is the number of coordinates.
    pub variables: usize,
    /// Each reads only cells that come before its own.
    pub stages: Vec<Stage>,
    /// These cells hold the values of the formulas.
    pub outputs: Vec<u32>,
}

/// A stage is a formula that runs on several rows for each point, and joins runs of those rows into cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    /// This formula reads `columns`.
    pub body: Expr,
    /// Each has an entry for every row.
    pub columns: Vec<StageInput>,
    /// Each new cell's run stops before this row. A run may be empty if `join` adds or multiplies.
    pub ends: Vec<u32>,
    /// This is `Add`, `Mul`, `Min` or `Max`.
    pub join: Op,
}

/// An input says what a variable of a [`Stage`] stands for on each row.
#[derive(Clone, Debug, PartialEq)]
pub enum StageInput {
    /// Each row reads this cell of the point.
    Cells(Vec<u32>),
    /// Each row has a number that is the same for every point.
    Numbers(Vec<f64>),
}

impl Stage {
    /// Returns the rows for each point.
    pub fn rows(&self) -> usize {
        self.ends.last().map_or(0, |&end| end as usize)
    }

    /// Returns the cell that an empty run gives.
    pub fn identity(&self) -> f64 {
        match self.join {
            Op::Mul => 1.0,
            Op::Min => f64::INFINITY,
            Op::Max => f64::NEG_INFINITY,
            _ => 0.0,
        }
    }
}

/// A generation says how to get a population's next trial points. Beside those, a population has kept points.
#[derive(Clone, Debug, PartialEq)]
pub struct Generation {
    /// Each pair is a present trial and the kept point that it overwrites first. No kept point occurs twice.
    pub keep: Vec<[u32; 2]>,
    /// This names the random numbers: see [`Generation::bits`].
    pub key: u32,
    /// This makes the new trials.
    pub update: Update,
}

/// An update is a way to make trial points. A coordinate that would pass a bound goes half way to it.
#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    /// The population starts afresh, at rest and uniformly in a box.
    Uniform {
        /// This is the number of trials. No later generation has more.
        count: usize,
        /// This is the number of kept points.
        kept: usize,
        /// This is the box's lowest corner.
        from: Vec<f64>,
        /// This is the box's highest corner.
        to: Vec<f64>,
        /// This is the first trial, if it is not to be random.
        start: Option<Vec<f64>>,
    },
    /// In a step of particle swarm optimisation each trial is a particle, which is drawn to the kept point of
    /// its own number and to the leader that is listed here.
    ParticleSwarm(Vec<u32>),
    /// In a step of differential evolution each trial is made of kept points.
    DifferentialEvolution(Vec<DifferentialTrial>),
}

/// A trial of differential evolution is `parent + scale * (best - parent + plus - minus)`, in binomial
/// crossover with `parent`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the formula says it")]
pub struct DifferentialTrial {
    pub parent: u32,
    pub best: u32,
    pub plus: u32,
    pub minus: u32,
    pub scale: f64,
    /// A coordinate changes if its random bits are below this.
    pub rate: u32,
    /// This coordinate changes in any case.
    pub forced: u32,
}

impl Generation {
    /// This is the share of its velocity that a particle keeps. The usual 0.73 leaves a swarm in many dimensions
    /// too restless to gain from its steps.
    pub const INERTIA: f64 = 0.6;
    /// This is the acceleration coefficient, divided by the range of the 16 random bits that multiply it.
    pub const ACCELERATION: f64 = 1.49618 / 65536.0;

    /// Returns the number of trials.
    pub fn count(&self) -> usize {
        match &self.update {
            Update::Uniform { count, .. } => *count,
            Update::ParticleSwarm(leaders) => leaders.len(),
            Update::DifferentialEvolution(recipes) => recipes.len(),
        }
    }

    /// Returns random bits. Those of a coordinate are `bits(bits(key, trial), coordinate)`. The hash is
    /// Wellons's `lowbias32`, whose 32-bit products suit vector units and GPUs.
    #[inline(always)]
    pub const fn bits(key: u32, place: u32) -> u32 {
        let mut z = key.wrapping_add(place.wrapping_mul(0x9e37_79b9));
        z = (z ^ (z >> 16)).wrapping_mul(0x7feb_352d);
        z = (z ^ (z >> 15)).wrapping_mul(0x846c_a68b);
        z ^ (z >> 16)
    }
}

/// A population stays on a device, with its bounds and its [`Stages`].
pub trait Population: Send {
    /// Makes the next trials, and gives their values: all of the first formula's, then the next's.
    fn advance(&mut self, generation: &Generation) -> Result<Vec<f64>, BackendError>;

    /// Returns the coordinates of one of the present trials.
    fn trial(&mut self, index: usize) -> Result<Vec<f64>, BackendError>;

    /// Returns its trials, kept points and velocities, each row by row. Before the first generation they are
    /// empty.
    fn download(&self) -> Result<[Vec<f64>; 3], BackendError>;

    /// Takes what [`Population::download`] gave. Velocities that are left out are 0.
    fn upload(&mut self, contents: [&[f64]; 3]) -> Result<(), BackendError>;
}
