//! Evolute's ant colony for round trips.
