//! Islands of fixed-length register programs, which a processor evolves for many generations by itself.
//!
//! A [`Code`] is a program over some leaves, which are given only by their values on a few rows. It is scored as an
//! enumerated formula is, by how much of a [`Regressand`] it explains. Each of its last few [summands](Code::summands) has
//! a coefficient of its own, as in multiple regression GP (Arnaldo, Krawiec and O'Reilly, 2014). Other constants only mutate.
//!
//! An island is a ladder of [`ISLAND`] places, each with one program. In a generation each place gets a child, and keeps
//! it by the rule of simulated annealing. The first place is cold and the last is hot. A child's parent is the place's
//! own program, or a better one from a little further up. So discoveries flow down, and never crowd out the wanderers
//! above them, as in parallel tempering and in age-layered populations (Hornby, 2006).
//!
//! All choices are made in integers, so two processors take the same path for as long as their scores round alike.
//! [`Evolution::island`] defines that path, and the GPU's kernel mirrors it.

mod breeding;
mod code;

pub use breeding::{Dice, Repertoire};
pub use code::{Action, Code, Source, Word};

use crate::{BackendError, Enumerator, Regressand};

/// This is the number of programs on an island.
pub const ISLAND: usize = 128;
/// Programs are scored on exactly this many rows. A row with a multiplier of 0 does not count.
pub const ROWS: usize = 64;
/// An evolution has at most this many leaves.
pub const MOST_LEAVES: usize = 32;
/// A parent comes from at most this many places further up.
pub const REACH: usize = 8;
/// A program with a greater angle is refused. Its wave is noise in float32, and slow to compute.
pub const LARGEST_ANGLE: f32 = 1e4;
/// No program counts as leaving less than this share, so that among exact ones the length decides.
pub const LEAST_UNEXPLAINED: f32 = 1e-9;
/// This is the rank of a program that is not finite, or is nothing new.
pub const REFUSED: u32 = 1 << 30;
/// A rank drops this many bits of the unexplained share, which leaves 1,024 steps to a doubling.
pub const DROPPED_BITS: u32 = 13;

/// A habitat is what some islands evolve against, and what they start from.
pub struct Habitat {
    /// Programs are regressed on this.
    pub regressand: Regressand,
    /// Each place starts with one of these programs. There is at least one.
    pub seeds: Vec<Code>,
}

/// An evolution is a number of islands over the same leaves, which go their own ways.
#[derive(Clone, Copy)]
pub struct Evolution<'a> {
    /// These are the values of the leaves.
    pub leaves: &'a [[f32; ROWS]],
    /// The islands take these in turn. There is at least one.
    pub habitats: &'a [Habitat],
    /// Mutations draw from this.
    pub repertoire: Repertoire,
    /// This is the number of islands.
    pub islands: usize,
    /// Each island makes this many generations after it has scored its seeds.
    pub generations: u32,
    /// This decides every random choice.
    pub seed: u32,
    /// Each unit of a program's [cost](Code::cost) adds this to its rank.
    pub price: u32,
    /// Each place tolerates about this much more loss of rank than the one before it.
    pub heat: u32,
    /// It ends early once this gives true.
    pub is_cut: &'a (dyn Fn() -> bool + Sync),
}

/// This is a program with its rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ranked {
    /// This is the program.
    pub code: Code,
    /// This is about the logarithm of the share that it leaves unexplained, plus its price. Less is better.
    pub rank: u32,
}

impl Evolution<'_> {
    /// Returns the number of programs that it scores.
    pub fn count(&self) -> u64 {
        (self.islands * ISLAND) as u64 * (u64::from(self.generations) + 1)
    }

    /// Returns the habitat of the island of this `number`.
    pub fn habitat(&self, number: usize) -> &Habitat {
        &self.habitats[number % self.habitats.len()]
    }

    /// Returns the rank of a program that leaves this share `unexplained`, or is refused.
    #[inline]
    pub fn rank(&self, code: &Code, unexplained: Option<f32>) -> u32 {
        unexplained.map_or(REFUSED, |share| {
            (share.max(LEAST_UNEXPLAINED).to_bits() >> DROPPED_BITS) + self.price * code.cost()
        })
    }

    /// Evolves the island of this `number`, and returns the best of its last generation. Ties go to the colder place.
    #[inline]
    pub fn island(&self, number: usize, mut unexplained: impl FnMut(&Code) -> Option<f32>) -> Ranked {
        let dice = |generation, place: usize| Dice::new(self.seed, number as u32, generation, place as u32);
        let mut ranked = |code: Code| Ranked { rank: self.rank(&code, unexplained(&code)), code };
        let seeds = &self.habitat(number).seeds;
        let seed = |place| seeds[dice(0, place).below(seeds.len())];
        let mut places = Vec::from_iter((0..ISLAND).map(|place| ranked(seed(place))));
        let mut accepted = Vec::with_capacity(ISLAND);
        for generation in (1..=self.generations).take_while(|_| !(self.is_cut)()) {
            for (place, own) in places.iter().enumerate() {
                let dice = &mut dice(generation, place);
                let above = &places[(place + 1 + dice.below(REACH)).min(ISLAND - 1)];
                let mate = &places[dice.below(ISLAND)];
                let tolerance = self.heat * place as u32 * dice.bits().leading_zeros();
                let parent = if above.rank < own.rank { above } else { own };
                let child =
                    breeding::child(&parent.code, &mate.code, &self.repertoire, self.leaves.len(), dice);
                let child = child.map(&mut ranked).filter(|child| child.rank <= own.rank + tolerance);
                accepted.extend(child.map(|child| (place, child)));
            }
            for (place, child) in accepted.drain(..) {
                places[place] = child;
            }
        }
        places.into_iter().min_by_key(|place| place.rank).expect("an island has places")
    }
}

/// An evolver is a processor that evolves islands. No result depends on the number of threads.
pub trait Evolver: Sync {
    /// Returns what [`Evolution::island`] does for each island, in order.
    fn evolve(&self, evolution: &Evolution<'_>) -> Result<Vec<Ranked>, BackendError>;
}

/// A screener does the work of a search that is wide and cheap.
pub trait Screener: Enumerator + Evolver + Send {}

impl<T: Enumerator + Evolver + Send> Screener for T {}
