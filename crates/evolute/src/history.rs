//! A search's progress, thinned so that it stays small however long the search runs.

const MOST_POINTS: usize = 200;

/// Generations, each with the least share of the baseline left unexplained until then.
#[derive(Default)]
pub(crate) struct History {
    /// The last is the latest generation. The others are spread evenly from the first.
    points: Vec<(u64, f64)>,
    /// The base-2 logarithm of their spacing.
    thinnings: u32,
}

impl History {
    /// Generations come in order, from 1.
    pub fn record(&mut self, generation: u64, unexplained: f64) {
        let least = self.points.last().map_or(unexplained, |(_, least)| least.min(unexplained));
        self.thinnings += u32::from(self.points.len() == MOST_POINTS);
        self.points.retain(|(kept, _)| (kept - 1).trailing_zeros() >= self.thinnings);
        self.points.push((generation, least));
    }

    pub fn losses(self, baseline: f64) -> Vec<(u64, f64)> {
        self.points.into_iter().map(|(generation, share)| (generation, share * baseline)).collect()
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
