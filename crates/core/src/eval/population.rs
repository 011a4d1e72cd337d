//! Formulas over the points of a population, and a population that stays on a device.
//!
//! The swarm and differential evolution decide on the host who follows whom, which takes a few
//! numbers for each point. The arithmetic on coordinates is a [`Generation`], the same for every
//! point, and its random numbers are a function of their place. So a device can do it alone, and
//! send back only the values.

use crate::{BackendError, Expr, Op};

/// Formulas with sums over indices, as stages that each fill more of a point's cells.
///
/// A point's first cells are its coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Stages {
    /// The number of coordinates.
    pub variables: usize,
    /// Each reads only cells that come before its own.
    pub stages: Vec<Stage>,
    /// The cell that holds the value of each formula.
    pub outputs: Vec<u32>,
}

/// A formula that runs on several rows for each point, and joins runs of those rows into cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    /// Over `columns`.
    pub body: Expr,
    /// Each has an entry for every row.
    pub columns: Vec<StageInput>,
    /// For each new cell, the row after its last. A run may be empty if `join` adds or multiplies.
    pub ends: Vec<u32>,
    /// `Add`, `Mul`, `Min` or `Max`.
    pub join: Op,
}

/// What a variable of a [`Stage`] stands for on each row.
#[derive(Clone, Debug, PartialEq)]
pub enum StageInput {
    /// A cell of the point.
    Cells(Vec<u32>),
    /// A number that is the same for every point.
    Numbers(Vec<f64>),
}

impl Stage {
    /// The rows for each point.
    pub fn rows(&self) -> usize {
        self.ends.last().map_or(0, |&end| end as usize)
    }

    /// The cell that an empty run gives.
    pub fn identity(&self) -> f64 {
        match self.join {
            Op::Mul => 1.0,
            Op::Min => f64::INFINITY,
            Op::Max => f64::NEG_INFINITY,
            _ => 0.0,
        }
    }
}

/// How to get a population's next trial points. Beside those, a population has kept points.
#[derive(Clone, Debug, PartialEq)]
pub struct Generation {
    /// Pairs of a present trial and the kept point that it overwrites first. No kept point occurs twice.
    pub keep: Vec<[u32; 2]>,
    /// Names the random numbers: see [`Generation::bits`].
    pub key: u32,
    /// What makes the new trials.
    pub update: Update,
}

/// A way to make trial points. A coordinate that would pass a bound goes half way to it.
#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    /// Starts afresh, at rest, uniformly in a box.
    Uniform {
        /// The number of trials. No later generation has more.
        count: usize,
        /// The number of kept points.
        kept: usize,
        /// The box's lowest corner.
        from: Vec<f64>,
        /// The box's highest corner.
        to: Vec<f64>,
        /// The first trial, if it is not to be random.
        start: Option<Vec<f64>>,
    },
    /// Each trial is a particle, drawn to the kept point of its own number and to this one.
    ParticleSwarm(Vec<u32>),
    /// Each trial is made of kept points.
    DifferentialEvolution(Vec<DifferentialTrial>),
}

/// `parent + scale * (best - parent + plus - minus)`, crossed with `parent`.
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
    /// The coordinate that changes in any case.
    pub forced: u32,
}

impl Generation {
    /// The share of its velocity that a particle keeps (Clerc and Kennedy, 2002).
    pub const INERTIA: f64 = 0.7298;
    /// The strongest pull on a particle, over the 16 random bits that multiply it.
    pub const ACCELERATION: f64 = 1.49618 / 65536.0;

    /// The number of trials.
    pub fn count(&self) -> usize {
        match &self.update {
            Update::Uniform { count, .. } => *count,
            Update::ParticleSwarm(leaders) => leaders.len(),
            Update::DifferentialEvolution(recipes) => recipes.len(),
        }
    }

    /// Random bits. Those of a coordinate are `bits(bits(key, trial), coordinate)`. The hash is
    /// Wellons's `lowbias32`, whose 32-bit products suit vector units and GPUs.
    #[inline(always)]
    pub const fn bits(key: u32, place: u32) -> u32 {
        let mut z = key.wrapping_add(place.wrapping_mul(0x9e37_79b9));
        z = (z ^ (z >> 16)).wrapping_mul(0x7feb_352d);
        z = (z ^ (z >> 15)).wrapping_mul(0x846c_a68b);
        z ^ (z >> 16)
    }
}

/// A population on a device, with its bounds and its [`Stages`].
pub trait Population: Send {
    /// Makes the next trials, and gives their values: all of the first formula's, then the next's.
    fn advance(&mut self, generation: &Generation) -> Result<Vec<f64>, BackendError>;

    /// The coordinates of one of the present trials.
    fn trial(&mut self, index: usize) -> Result<Vec<f64>, BackendError>;

    /// Its trials, kept points and velocities, each row by row. Before the first generation they are empty.
    fn download(&self) -> Result<[Vec<f64>; 3], BackendError>;

    /// Takes what [`Population::download`] gave. Velocities that are left out are 0.
    fn upload(&mut self, contents: [&[f64]; 3]) -> Result<(), BackendError>;
}
