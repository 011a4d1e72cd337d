//! What the user says of the noise in the target.

use serde::{Deserialize, Serialize};

/// How the scatter of a measurement depends on its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoiseKind {
    /// Every row scatters alike.
    #[default]
    Even,
    /// The scatter grows as the square root of the value, as that of a count does.
    Counts,
    /// The scatter is in proportion to the value.
    Proportional,
}

impl NoiseKind {
    /// Its name in an option and in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            NoiseKind::Even => "even",
            NoiseKind::Counts => "counts",
            NoiseKind::Proportional => "proportional",
        }
    }

    /// The power of the value as which the scatter grows.
    pub const fn power(self) -> f64 {
        match self {
            NoiseKind::Even => 0.0,
            NoiseKind::Counts => 0.5,
            NoiseKind::Proportional => 1.0,
        }
    }
}

/// Who decides the noise model. Under any loss but the squared one, the noise is always even.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NoiseChoice {
    /// The data decide its kind, and whether there are outliers.
    #[default]
    Auto,
    /// It is of this kind, and no row is an outlier. Even noise is plain least squares.
    Fixed(NoiseKind),
    /// Each row's weight is 1 over its variance, and not only in proportion to that.
    Known,
}
