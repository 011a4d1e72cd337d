//! Global optimisers behind one ask and tell.
//!
//! An [`Optimizer`] is plain data, which [`store`] and [`restore`] turn into bytes and back. It never sees the
//! objective or a clock. A generation goes through these stages, each a folder of the source:
//!
//! 1. `restarts` chooses the next run, if the last has ended. A run is one method from one start.
//! 2. That method, one of `methods`, makes points in a [`Space`], and [`Optimizer::ask`] hands them out.
//! 3. The caller evaluates them, perhaps with an [`Evaluator`] of formulas, and gives [`Optimizer::tell`] their
//!    [`Outputs`].
//! 4. `ranking` turns those into scores, which put feasible points first and allow for noise.
//! 5. `optimizer` keeps the best point and passes the scores on to the method, and `restarts` ends the run if
//!    it has stagnated.
//!
//! Where evaluations are expensive, each is kept in the `archive`. Methods fit their `models` to it, no point is
//! asked for twice, and points may be [asked for](Optimizer::ask_new) and [told](Optimizer::tell_points) in any
//! number and order.
//!
//! The same [`Settings`] give the same points on any number of threads, and across a [`store`].

mod algorithm;
mod archive;
mod evaluator;
mod method;
mod methods;
mod models;
mod optimizer;
mod ranking;
mod restarts;
mod settings;
mod space;
mod stored;
mod trials;
mod variation;

pub use evaluator::Evaluator;
pub use methods::Algorithm;
pub use optimizer::{Optimizer, Solution};
pub use ranking::score::{Outputs, TIE};
pub use settings::{MOST_COORDINATES, MOST_MODELLED, Settings};
pub use space::{Axis, LARGEST, Space};
pub use stored::{restore, store};
