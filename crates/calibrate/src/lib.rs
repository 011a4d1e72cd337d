//! Evolute's fits of a given model without starting values.
