//! Random streams. Each is named by a seed and a path, such as (island, generation, slot), so a
//! result never depends on which thread did the work.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// This is one stream of random numbers.
#[derive(Clone, Debug)]
pub struct Rng(Xoshiro256PlusPlus);

/// Folds `value` into `hash` with SplitMix64's mixing steps. The order of the values matters.
#[inline]
pub const fn mix(hash: u64, value: u64) -> u64 {
    let mut z = (hash.rotate_left(23) ^ value).wrapping_add(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

impl Rng {
    /// Returns the stream at `path` under `seed`.
    pub fn stream(seed: u64, path: &[u64]) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(path.iter().fold(mix(0, seed), |hash, &step| mix(hash, step))))
    }

    /// Draws 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    /// Draws a whole number from 0 up to but not including `count`.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count)
    }

    /// Draws a number from `low` up to but not including `high`.
    #[inline]
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    /// Returns true with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random::<f64>() < probability
    }

    /// Draws -1 or 1.
    #[inline]
    pub fn sign(&mut self) -> f64 {
        if self.chance(0.5) { -1.0 } else { 1.0 }
    }

    /// Draws a standard normal number, by the Box-Muller transform.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform(0.0, 1.0)).ln()).sqrt();
        radius * self.uniform(0.0, std::f64::consts::TAU).cos()
    }

    /// Draws one of `items`, which must not be empty.
    #[inline]
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// Draws one of `items`, with a probability in proportion to the weight beside it.
    pub fn pick_weighted<T: Copy>(&mut self, items: &[(T, f64)]) -> T {
        let mut rest = self.uniform(0.0, items.iter().map(|(_, weight)| weight).sum());
        let reached = |(_, weight): &&(T, f64)| {
            rest -= weight;
            rest < 0.0
        };
        items.iter().find(reached).unwrap_or(&items[0]).0
    }

    /// Draws `count` different whole numbers below `total`, in random order.
    pub fn sample(&mut self, total: usize, count: usize) -> Vec<usize> {
        rand::seq::index::sample(&mut self.0, total, count).into_vec()
    }
}
