//! Global optimisers behind one ask and tell.
//!
//! An [`Optimizer`] is plain data. It runs one method at a time over a [`Space`], restarts when
//! that has nothing more to give, and keeps the best point. It never sees the objective or a clock.

mod algorithm;
mod cma_es;
mod coordinates;
mod evaluator;
mod fireworks;
mod genetic;
mod l_shade;
mod method;
mod noise;
mod nsga_ii;
mod optimizer;
mod portfolio;
mod quasi_newton;
mod scales;
mod score;
mod space;
mod stall;
mod stored;
mod swarm;
mod trials;
mod variation;

pub use algorithm::Algorithm;
pub use evaluator::Evaluator;
pub use optimizer::{MOST_COORDINATES, Optimizer, Settings, Solution};
pub use score::{Outputs, TIE};
pub use space::{Axis, LARGEST, Space};
pub use stored::{restore, store};
