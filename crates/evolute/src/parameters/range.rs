//! Refuses parameters that float64 cannot hold.

use evolute_calibrate::Recentred;
use evolute_core::{Digits, print};

use crate::Error;
use crate::error::list;

/// Refuses a formula whose best fit float64 cannot hold. It reads the `variables`, of which the last are its parameters' `names`.
pub(crate) fn beyond_float64(recentred: &Recentred, variables: &[&String], names: &[String]) -> Error {
    Error::Formula(format!(
        "the best fit needs more range or digits for {} than float64 has, because a column lies far from zero; \
         measure that from an origin among its rows, with this formula for the same curves:\n  {}",
        list(recentred.moved.iter().map(|&parameter| names[parameter].as_str())),
        print(&recentred.formula, variables, Digits::All)
    ))
}
