//! The algorithms that a user can name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A way to search for an optimum. Each restarts until the budget is spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Algorithm {
    /// A portfolio of CMA-ES, L-SHADE and local searches. With several objectives, NSGA-II.
    #[default]
    Auto,
    /// Active CMA-ES with BIPOP restarts, separable for many variables.
    CmaEs,
    /// Differential evolution with a success history and a shrinking population.
    LShade,
    /// A real-coded genetic algorithm.
    Genetic,
    /// Particle swarm optimisation.
    Swarm,
    /// The fireworks algorithm with a loser-out tournament (LoTFWA).
    Fireworks,
    /// The non-dominated sorting genetic algorithm, for several objectives.
    NsgaII,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: &[Self] =
        &[Self::Auto, Self::CmaEs, Self::LShade, Self::Genetic, Self::Swarm, Self::Fireworks, Self::NsgaII];

    /// Its name, and then what else it is commonly called.
    const fn names(self) -> &'static [&'static str] {
        match self {
            Self::Auto => &["auto"],
            Self::CmaEs => &["cma-es", "cma"],
            Self::LShade => &["l-shade", "de", "differential-evolution"],
            Self::Genetic => &["genetic", "ga"],
            Self::Swarm => &["swarm", "pso", "particle-swarm"],
            Self::Fireworks => &["fireworks", "fwa", "lotfwa"],
            Self::NsgaII => &["nsga-ii", "nsga2"],
        }
    }
}

/// Case, hyphens and underscores do not count. The error lists the names.
impl FromStr for Algorithm {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let plain = |name: &str| name.replace(['-', '_'], "").to_lowercase();
        let named = |known: &Self| known.names().iter().any(|known| plain(known) == plain(name));
        Self::ALL.iter().copied().find(named).ok_or_else(|| {
            let known: Vec<String> = Self::ALL.iter().map(Self::to_string).collect();
            format!("unknown algorithm `{}`: choose from {}", name.escape_debug(), known.join(", "))
        })
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names()[0])
    }
}
