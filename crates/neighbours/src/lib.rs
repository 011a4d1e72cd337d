//! Evolute's exact nearest neighbours.
