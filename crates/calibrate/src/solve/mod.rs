//! The local fit on every row, by QR, so that an ill-conditioned problem keeps its digits.
//!
//! 1. An [`objective`] says how much each row counts. Noise that grows enters through its [`growth`], and errors in
//!    the inputs through the [`orthogonal`] distance. Every loss becomes least squares near the present values.
//! 2. A [`partition`] splits the rows into blocks, one for each group, and the values into those that one block
//!    owns and the border that all share.
//! 3. A [`block`] is reduced to a [`triangle`], and [`levenberg_marquardt`] fits its own values.
//! 4. What the blocks leave is a small problem in the [`border`], which the same method fits.
//!
//! So time and memory grow in proportion to the number of groups. This is bundle adjustment's Schur complement with
//! embedded iterations (Triggs and others, 2000). A problem without groups is all border.

pub(crate) mod block;
pub(crate) mod border;
pub(crate) mod growth;
pub(crate) mod levenberg_marquardt;
pub(crate) mod objective;
mod orthogonal;
pub(crate) mod partition;
pub(crate) mod svd;
pub(crate) mod triangle;
