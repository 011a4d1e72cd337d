//! The names in a formula that are no columns, and so are parameters to fit.

pub(crate) mod euler;
pub(crate) mod misspelling;
pub(crate) mod range;
