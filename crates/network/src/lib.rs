//! Evolute's multilayer networks.
