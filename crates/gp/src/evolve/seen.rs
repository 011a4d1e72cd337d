//! Stores the fingerprints of fitted formulas as one string of bytes. They are most of a checkpoint,
//! and one at a time they would take ten times as long.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Error, Visitor};
use serde::{Deserializer, Serializer};

pub(super) fn serialize<S: Serializer>(seen: &HashSet<u64>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(pack(seen).as_flattened())
}

fn pack(seen: &HashSet<u64>) -> Vec<[u8; 8]> {
    seen.iter().map(|fingerprint| fingerprint.to_le_bytes()).collect()
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HashSet<u64>, D::Error> {
    deserializer.deserialize_bytes(Packed)
}

fn unpack(words: &[[u8; 8]]) -> HashSet<u64> {
    words.iter().copied().map(u64::from_le_bytes).collect()
}

struct Packed;

impl Visitor<'_> for Packed {
    type Value = HashSet<u64>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("fingerprints of 8 bytes")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        match bytes.as_chunks() {
            (words, []) => Ok(unpack(words)),
            _ => Err(E::invalid_length(bytes.len(), &self)),
        }
    }
}
