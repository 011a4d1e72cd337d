//! The genetic operators: random formulas from a [`Grammar`], crossover and mutation.
//!
//! Each works on one part of a genotype, draws only from the stream that it is given, and leaves tidying
//! to the simplifier. [`trees`] has those of trees and of a template's holes, `registers` those of register
//! programs, and [`exponents`] relaxes and rounds powers in either.

pub(crate) mod exponents;
mod grammar;
mod registers;
pub(crate) mod trees;

use evolute_core::{Expr, Rng};

use crate::genome::Genome;
pub(crate) use grammar::Grammar;

impl Grammar {
    /// A child of `parent` with some of `donor` in it.
    pub fn crossover(&self, parent: &Expr, donor: &Expr, rng: &mut Rng) -> Expr {
        match self.genome {
            Genome::Registers => registers::crossover(self, parent, donor, rng),
            Genome::Tree | Genome::Template(_) => trees::crossover(self, parent, donor, rng),
        }
    }

    /// One random mutation of `parent`.
    pub fn mutate(&self, parent: &Expr, rng: &mut Rng) -> Expr {
        match self.genome {
            Genome::Registers => registers::mutate(self, parent, rng),
            Genome::Tree | Genome::Template(_) => trees::mutate(self, parent, rng),
        }
    }
}
