//! Screening of every formula that joins two of some shared subformulas, as in parallel symbolic enumeration (Ruan
//! and others, 2025).
//!
//! The subformulas are given only by their values on a few rows, so each is computed once however many formulas hold
//! it. A formula is never stored either: it is computed, regressed and forgotten, unless it is among the best.

use crate::{BackendError, Op};

/// Operands are subformulas, by their float32 values on a few rows.
///
/// They lie in blocks of [`Operands::LANES`]. A block holds one row of all its operands, and then the next row.
#[derive(Clone, Debug, PartialEq)]
pub struct Operands {
    rows: usize,
    values: Vec<f32>,
    /// Those of a last block's empty lanes are infinite, so no formula that holds one is kept.
    penalties: Vec<f32>,
    count: usize,
}

impl Operands {
    /// This is the number of operands in a block.
    pub const LANES: usize = 16;

    /// Makes an empty set of operands on so many `rows`.
    pub fn new(rows: usize) -> Self {
        Self { rows, values: Vec::new(), penalties: Vec::new(), count: 0 }
    }

    /// Adds an operand with a value for each row. Its `penalty` multiplies the score of every formula that holds it.
    pub fn push(&mut self, values: impl IntoIterator<Item = f32>, penalty: f32) {
        let (block, lane) = (self.count / Self::LANES, self.count % Self::LANES);
        if lane == 0 {
            self.values.resize((block + 1) * self.rows * Self::LANES, 0.0);
            self.penalties.resize((block + 1) * Self::LANES, f32::INFINITY);
        }
        let rows = self.values[block * self.rows * Self::LANES..].chunks_exact_mut(Self::LANES);
        rows.zip(values).for_each(|(row, value)| row[lane] = value);
        self.penalties[self.count] = penalty;
        self.count += 1;
    }

    /// Returns the number of operands.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Returns one operand's value on each row.
    #[inline]
    pub fn values(&self, operand: usize) -> impl Iterator<Item = f32> {
        let (values, _) = self.block(operand / Self::LANES);
        values.iter().map(move |row| row[operand % Self::LANES])
    }

    /// Returns one operand's penalty.
    #[inline]
    pub fn penalty(&self, operand: usize) -> f32 {
        self.penalties[operand]
    }

    /// Returns the rows of a block, and the penalties of its operands.
    #[inline]
    pub fn block(&self, block: usize) -> (&[[f32; Self::LANES]], &[f32; Self::LANES]) {
        (&self.values.as_chunks().0[block * self.rows..][..self.rows], &self.penalties.as_chunks().0[block])
    }
}

/// This is what is put round two joined operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outer {
    /// Nothing is.
    Plain,
    /// They divide 1.
    Reciprocal,
    /// They are the argument of this built-in function of one argument.
    Function(Op),
}

/// A regressand is what formulas are regressed on, beside the columns that a linear fit has already.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Regressand {
    /// A formula's column is its value on each row times this.
    pub multipliers: Vec<f32>,
    /// These orthonormal vectors span the columns that are there already.
    pub basis: Vec<Vec<f32>>,
    /// This is what those leave of the target, scaled to a length of 1.
    pub residual: Vec<f32>,
}

impl Regressand {
    /// A column whose squares add up to less than this counts as 0.
    pub const LEAST_SQUARES: f32 = 1e-15;
    /// A column is passed over if the basis leaves less than this share of its squares, since the rest is rounding.
    pub const LEAST_NEW_SHARE: f32 = 1e-10;
    /// No formula counts as leaving less than this share, so that among exact ones the penalties decide.
    pub const LEAST_UNEXPLAINED: f32 = 1e-5;
}

/// An enumeration is the formulas `outer(left join right)`, for every pair of operands.
#[derive(Clone, Copy, Debug)]
pub struct Enumeration<'a> {
    /// These are the first arguments of the join.
    pub left: &'a Operands,
    /// These are its second arguments. They are on the same rows.
    pub right: &'a Operands,
    /// This is `+`, `-`, `*` or `/`.
    pub join: Op,
    /// This is put round the join.
    pub outer: Outer,
    /// With an offset `c` here, a formula `f` stands for `log(abs(f + c))`, so that a sum of them is a product of powers.
    /// The least normal number is added before the logarithm, since a factor may be 0 on a row that does not count.
    pub log_offset: Option<f32>,
}

impl Enumeration<'_> {
    /// Returns the number of its formulas.
    pub fn count(&self) -> u64 {
        self.left.count() as u64 * self.right.count() as u64
    }
}

/// This is one formula of an enumeration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Screened {
    /// This is the share of the residual's squares that it leaves, times the penalties of its operands.
    pub score: f32,
    /// This is the number of its left operand.
    pub left: usize,
    /// This is the number of its right operand.
    pub right: usize,
}

impl Screened {
    /// Leaves the `count` best of `formulas`, in order. Ties go to the earlier operands.
    pub fn keep_best(formulas: &mut Vec<Self>, count: usize) {
        formulas.sort_unstable_by(|a, b| {
            a.score.total_cmp(&b.score).then((a.left, a.right).cmp(&(b.left, b.right)))
        });
        formulas.truncate(count);
    }
}

/// An enumerator is a processor that screens enumerations. No result depends on the number of threads.
pub trait Enumerator: Sync {
    /// Returns the `count` formulas of `enumeration` with the lowest scores, in the order of [`Screened::keep_best`].
    /// It passes over those whose column is not finite, or is nothing new.
    fn screen(
        &self,
        enumeration: &Enumeration<'_>,
        regressand: &Regressand,
        count: usize,
    ) -> Result<Vec<Screened>, BackendError>;
}
