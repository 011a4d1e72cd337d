//! What is shown of the ranked formulas: the recommended one, a Pareto front around it, and its rivals.

#[cfg(test)]
mod tests;

use crate::config::TUNING;

/// Where a formula stands among the others.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    pub size: usize,
    pub constants: usize,
    /// The loss that the user sees.
    pub loss: f64,
    /// The loss under the noise model.
    pub weighted_loss: f64,
    /// That loss with each row left out of the fit.
    pub left_out: f64,
    /// The length of its description.
    pub length: f64,
}

impl Standing {
    /// The standing of a formula that is only to be placed on a front.
    pub fn of(size: usize, loss: f64) -> Self {
        Self { size, constants: 0, loss, weighted_loss: loss, left_out: loss, length: 0.0 }
    }

    /// Whether it is larger than `other`, and by both losses more accurate by more than rounding.
    fn follows(self, other: Self) -> bool {
        let is_below = |own: f64, others: f64| own < others * (1.0 - 1e-9);
        self.size > other.size
            && is_below(self.loss, other.loss)
            && is_below(self.weighted_loss, other.weighted_loss)
    }

    /// Whether it is smaller than `other` and both fits and predicts better, so that no front can hold both.
    fn dominates(self, other: Self) -> bool {
        self.size < other.size && self.weighted_loss < other.weighted_loss && self.left_out < other.left_out
    }

    /// Whether it is `other` in another spelling, to judge by its fit.
    fn is_twin_of(self, other: Self) -> bool {
        self.constants == other.constants && (self.weighted_loss / other.weighted_loss - 1.0).abs() < 1e-4
    }
}

/// The place of the formula to recommend among `ranked`. It is the first, unless one that is not far less likely is
/// smaller and fits better with no more constants, or it has a shorter spelling.
pub(super) fn recommended(ranked: &[Standing]) -> usize {
    let mut best = 0;
    for (place, other) in ranked.iter().enumerate() {
        let is_likely = other.length < ranked[0].length + TUNING.rivals.length_margin;
        let is_shorter_spelling = other.size < ranked[best].size && other.is_twin_of(ranked[best]);
        if is_shorter_spelling
            || (is_likely && other.dominates(ranked[best]) && other.constants <= ranked[best].constants)
        {
            best = place;
        }
    }
    best
}

/// The places among `ranked` of a Pareto front around the first, and that one's place on it. From the smallest up, each
/// other one joins if that leaves every member more accurate than all smaller ones. Within a size, rank decides.
pub(super) fn front_around_first(ranked: &[Standing]) -> (Vec<usize>, usize) {
    let mut places = Vec::from_iter(0..ranked.len());
    places[1..].sort_by_key(|&place| ranked[place].size);
    let mut front: Vec<usize> = Vec::new();
    for place in places {
        let new = ranked[place];
        if front.iter().all(|&old| ranked[old].follows(new) || new.follows(ranked[old])) {
            front.push(place);
        }
    }
    front.sort_by_key(|&place| ranked[place].size);
    let first = front.partition_point(|&place| ranked[place].size < ranked[0].size);
    (front, first)
}

/// The places of the short formulas that fit so many independent `rows` about as well as the first of `ranked`, and are
/// not far less likely. One that dominates it is always among them, since the front cannot show it.
pub(super) fn rivals(ranked: &[Standing], rows: f64) -> Vec<usize> {
    let tuning = &TUNING.rivals;
    let best = ranked[0];
    let is_rival = |other: Standing| {
        other.size <= tuning.most_size
            && rows * (other.weighted_loss / best.weighted_loss).ln() < tuning.most_chi_squared
            && other.length < best.length + tuning.length_margin
            // Any formula can be given a constant that does nothing.
            && (other.constants <= best.constants || other.left_out < best.left_out)
    };
    let dominant = (1..ranked.len())
        .find(|&place| ranked[place].dominates(best) && ranked[place].size <= tuning.most_size);
    let mut rivals = Vec::from_iter(dominant);
    // Each number of constants has a place first, or variants of one form would crowd out a law that has more.
    for wants_another_count in [true, false] {
        for (place, &other) in ranked.iter().enumerate().skip(1) {
            let is_new = !rivals.iter().chain(&[0]).any(|&shown| other.is_twin_of(ranked[shown]));
            let has_another_count = rivals.iter().all(|&shown| ranked[shown].constants != other.constants);
            if rivals.len() < tuning.most
                && is_new
                && is_rival(other)
                && (has_another_count || !wants_another_count)
            {
                rivals.push(place);
            }
        }
    }
    rivals.sort_unstable();
    rivals
}
