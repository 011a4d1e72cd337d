//! An order of visiting in which any start is spread over the whole.
//!
//! In sorted data each point may be nearer than all before it, and then none could be ruled out.

/// `Shuffle` is a permutation of `0..count`: multiples of a step near the golden section.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shuffle {
    step: u64,
    count: u64,
}

impl Shuffle {
    pub fn new(count: usize) -> Self {
        let count = count.max(1) as u64;
        let coprime = |&step: &u64| {
            let (mut a, mut b) = (count, step);
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        Self { step: ((count as f64 * 0.618_034) as u64..count).find(coprime).unwrap_or(1), count }
    }

    pub fn at(self, place: usize) -> usize {
        (place as u128 * u128::from(self.step) % u128::from(self.count)) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visits_everything_once() {
        for count in 1..300 {
            let mut visited: Vec<usize> = (0..count).map(|place| Shuffle::new(count).at(place)).collect();
            visited.sort_unstable();
            assert!(visited.into_iter().eq(0..count), "{count}");
        }
    }
}
