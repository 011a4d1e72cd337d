//! A search's progress, thinned so that it stays small however long the search runs.

use serde::{Deserialize, Serialize};

const MOST_POINTS: usize = 200;

/// Generations, each with the least share of the baseline left unexplained until then.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// The last is the latest record. The others are spread evenly from the first.
    points: Vec<Point>,
    /// The base-2 logarithm of their spacing.
    thinnings: u32,
}

#[derive(Serialize, Deserialize)]
struct Point {
    /// The number of records before it. A cluster reports many generations at a time.
    place: u64,
    generation: u64,
    least: f64,
}

impl History {
    /// Generations come in order, and the latest may come again.
    pub fn record(&mut self, generation: u64, unexplained: f64) {
        let (place, least) = match self.points.last_mut() {
            Some(last) if last.generation == generation => {
                last.least = last.least.min(unexplained);
                return;
            }
            Some(last) => (last.place + 1, last.least.min(unexplained)),
            None => (0, unexplained),
        };
        if self.points.len() == MOST_POINTS {
            self.thinnings += 1;
        }
        self.points.retain(|point| point.place.trailing_zeros() >= self.thinnings);
        self.points.push(Point { place, generation, least });
    }

    /// The generations with their losses, if that of a constant is `baseline`.
    pub fn losses(&self, baseline: f64) -> Vec<(u64, f64)> {
        self.points.iter().map(|point| (point.generation, point.least * baseline)).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_run_keeps_its_ends_and_stays_small() {
        let mut history = super::History::default();
        (1..=5000).for_each(|generation| history.record(generation, (generation as f64).recip()));
        let losses = history.losses(2.0);
        assert!((100..=200).contains(&losses.len()));
        assert_eq!((losses[0], losses[losses.len() - 1]), ((1, 2.0), (5000, 0.0004)));
    }
}
