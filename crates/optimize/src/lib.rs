//! Evolute's evolutionary and swarm optimisers.
