//! The kinds of structure by which the archive is divided.

use evolute_core::{Family, Node, Op};
use serde::{Deserialize, Serialize};

/// A kind of structure, as a set of bits. Checkpoints store the number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Niche(u32);

impl Niche {
    /// The one niche of all formulas that lack a required column or break a trend. They are only ever parents.
    pub const INFEASIBLE: Self = Self(u32::MAX);
    /// The first of the two bits that count a formula's inner sums.
    const SUMS_SHIFT: u32 = 5;
    /// The bit of a formula that keeps the columns' dimensions.
    const CONSISTENT: u32 = 1 << 8;
    /// The bit of a formula with a hinge, a corner or a step.
    const PIECEWISE: u32 = 1 << 9;

    /// The niche of a formula, by which families of functions it holds and how many sums it has below its root.
    pub fn of(nodes: &[Node]) -> Self {
        let mut families = 0;
        let mut sums = 0;
        for (position, node) in nodes.iter().enumerate() {
            if let Node::Op(op) = node {
                families |= match op.family() {
                    Family::Arithmetic => 0,
                    Family::Exponential => 1,
                    Family::Logarithmic => 2,
                    Family::Periodic => 4,
                    Family::Root => 8,
                    Family::InverseSine | Family::Sigmoid => 16,
                    Family::Piecewise => Self::PIECEWISE,
                    Family::Special | Family::Defined => 1 << 7,
                };
            }
            sums += u32::from(*node == Node::Op(Op::Add) && position + 1 < nodes.len());
        }
        if families & Self::PIECEWISE != 0 {
            // Parents are drawn by niche, so a piecewise twin of each would halve the search for smooth laws. These
            // formulas are told apart only by whether they hold another function.
            families = Self::PIECEWISE | u32::from(families != Self::PIECEWISE);
        }
        Self(families | sums.min(3) << Self::SUMS_SHIFT)
    }

    /// The niche of formulas of this kind that also keep the columns' dimensions.
    pub fn consistent(self) -> Self {
        Self(self.0 | Self::CONSISTENT)
    }

    /// Whether its members may be parents where dimensions are kept. Infeasible ones always may.
    pub fn is_consistent(self) -> bool {
        self.0 & Self::CONSISTENT != 0
    }
}
