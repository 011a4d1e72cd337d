//! Tree genetic programming: from rows to a front of formulas, and one to recommend.

mod archive;
mod finish;
mod grammar;
mod poles;
mod probes;
mod problem;
mod regression;
mod relaxation;
mod rows;
mod search;
mod seeds;
mod settings;
mod snap;
mod spelling;
mod variation;

pub use finish::{Formula, Validation};
pub use regression::{Regression, Status, regress};
pub use settings::{Operators, Settings, Technique, UnknownName};

macro_rules! knob {
    ($name:literal, $default:expr) => {{
        static VALUE: std::sync::LazyLock<f64> = std::sync::LazyLock::new(|| {
            std::env::var(concat!("K_", $name)).map_or($default, |v| v.parse().unwrap())
        });
        *VALUE
    }};
}
pub(crate) use knob;
