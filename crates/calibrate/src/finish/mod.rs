//! The finish on every row: the last digits of the parameters, and how well the data determine them.

pub(crate) mod qr;
pub(crate) mod refine;
pub(crate) mod svd;
pub(crate) mod uncertainty;
