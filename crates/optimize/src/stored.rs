//! The stored form of an optimiser: a signature, a version byte, a checksum of 8 bytes, and MessagePack.
//!
//! That keeps NaN and infinity, which JSON cannot. Fields are named, so that a later release can add
//! some. The state is too intricate to validate, so the checksum is what stands for its soundness.

use evolute_core::mix;
use serde::Serialize;
use serde::de::DeserializeOwned;

const SIGNATURE: &[u8] = b"evolute optimizer ";
const VERSION: u8 = 1;

/// Returns the stored form of `state`.
pub fn store(state: &impl Serialize) -> Vec<u8> {
    let body = rmp_serde::to_vec_named(state).expect("the state is plain data");
    [SIGNATURE, &[VERSION], &checksum(&body), &body].concat()
}

/// Reads what [`store`] wrote, or says why it cannot.
pub fn restore<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let state = match bytes.strip_prefix(SIGNATURE).and_then(<[u8]>::split_first_chunk::<9>) {
        Some(([VERSION, sum @ ..], body)) if *sum == checksum(body) => rmp_serde::from_slice(body).ok(),
        Some(([version, ..], _)) if *version > VERSION => {
            return Err(format!("the optimizer is stored in the newer format {version}: update Evolute"));
        }
        _ => None,
    };
    state.ok_or_else(|| "the stored optimizer is damaged".to_owned())
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    bytes.iter().fold(0, |sum, &byte| mix(sum, byte.into())).to_le_bytes()
}
