//! Scores and fits batches of formulas.

pub(crate) mod codegen;
pub(crate) mod compiled;
pub(crate) mod encode;
pub(crate) mod fitter;
pub(crate) mod population;
pub(crate) mod scorer;
pub(crate) mod table;
pub(crate) mod tape;
