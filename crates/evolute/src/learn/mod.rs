//! Networks and nearest neighbours.
