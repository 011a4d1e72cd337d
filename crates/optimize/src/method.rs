//! The ask and tell that every method has. A method is one run from one start, with no restarts.

use evolute_core::{Generation, Rng};
use serde::{Deserialize, Serialize};

use crate::cma_es::CmaEs;
use crate::coordinates::Coordinates;
use crate::fireworks::Fireworks;
use crate::genetic::Genetic;
use crate::l_shade::LShade;
use crate::nsga_ii::NsgaII;
use crate::quasi_newton::QuasiNewton;
use crate::score::{Level, Outputs, Score};
use crate::space::Space;
use crate::stall::Patience;
use crate::swarm::Swarm;

/// What a method may know beside its own state.
pub(crate) struct Context<'a> {
    pub space: &'a Space,
    pub level: Level,
    /// The best score of this and all earlier runs.
    pub incumbent: Score,
    /// Values below this size count as alike.
    pub least_size: f64,
    pub rng: Rng,
}

/// The points that were asked for, and what they gave.
pub(crate) struct Told<'a> {
    /// Row by row. Empty if they were asked for as a [`Generation`] that a device made.
    pub points: &'a [f64],
    pub scores: &'a [Score],
    /// With objectives to be minimised.
    pub values: &'a Outputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Going,
    Finished,
}

impl Status {
    pub fn finished_if(finished: bool) -> Self {
        if finished { Self::Finished } else { Self::Going }
    }
}

pub(crate) trait Method {
    /// Replaces `points` by at least one point between the bounds, or says how to make them.
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation>;

    fn tell(&mut self, context: &mut Context<'_>, told: &Told<'_>) -> Status;

    /// How long to go on without progress. A method that knows by itself when to end has none.
    fn patience(&self) -> Option<Patience> {
        None
    }
}

/// Any method, as data that can be stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Run {
    CmaEs(Box<CmaEs>),
    Coordinates(Coordinates),
    Fireworks(Fireworks),
    Genetic(Genetic),
    LShade(LShade),
    NsgaII(NsgaII),
    QuasiNewton(Box<QuasiNewton>),
    Swarm(Swarm),
}

impl Run {
    pub fn method(&mut self) -> &mut dyn Method {
        match self {
            Self::CmaEs(method) => &mut **method,
            Self::Coordinates(method) => method,
            Self::Fireworks(method) => method,
            Self::Genetic(method) => method,
            Self::LShade(method) => method,
            Self::NsgaII(method) => method,
            Self::QuasiNewton(method) => &mut **method,
            Self::Swarm(method) => method,
        }
    }
}
