//! The user's choices for one search.

use evolute_core::Expr;

use super::{Disabled, NoiseChoice, Operators, Rules, Technique};
use crate::genome::Genome;

const DEFAULT_MAX_SIZE: usize = 64;

/// The choices that shape a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// What is bred.
    pub genome: Genome,
    /// The operators that formulas may hold.
    pub operators: Operators,
    /// The greatest cost of a formula, or of a template's holes together.
    pub max_size: usize,
    /// What else every formula must keep to.
    pub rules: Rules,
    /// Who decides the noise model of a regression.
    pub noise: NoiseChoice,
    /// The source of every random choice.
    pub seed: u64,
    /// The techniques and sources that are turned off, in order to measure what they are worth.
    pub without: Disabled,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            genome: Genome::Tree,
            operators: Operators::default(),
            max_size: DEFAULT_MAX_SIZE,
            rules: Rules::default(),
            noise: NoiseChoice::Auto,
            seed: 0,
            without: Disabled::default(),
        }
    }
}

impl Settings {
    pub(crate) fn uses(&self, technique: Technique) -> bool {
        !self.without.has(technique.name())
    }

    /// The size of `genotype`, with each node at its cost.
    pub(crate) fn cost(&self, genotype: &Expr) -> usize {
        self.rules.costs.of(&self.genome.nodes(genotype))
    }
}
