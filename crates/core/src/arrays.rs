//! Formulas over whole arrays.
