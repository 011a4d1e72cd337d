//! Checks that the stored samples in `tests/checkpoints` lose nothing when they are decoded.
//!
//! A state takes a default for each field that it lacks, so a sample with a field that has since been renamed
//! may still decode. Here it is encoded again, and must still hold every stored field with its value.

use std::fs::File;
use std::path::Path;

use rmpv::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format;

/// Panics unless the state in the sample of this `name` survives being read as an `S`.
pub(crate) fn assert_opens_whole<S: Serialize + DeserializeOwned>(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/checkpoints").join(name);
    let body = format::read_body(File::open(path).unwrap()).unwrap().unwrap();
    let mut state = &body[..];
    let _identity = rmpv::decode::read_value(&mut state).unwrap();
    assert_eq!(losses::<S>(state), Vec::<String>::new(), "these parts of {name} are lost");
}

/// Returns the paths of the parts of `stored` that are missing or changed once it has been through an `S`.
pub(crate) fn losses<S: Serialize + DeserializeOwned>(stored: &[u8]) -> Vec<String> {
    let again = rmp_serde::to_vec_named(&rmp_serde::from_slice::<S>(stored).unwrap()).unwrap();
    let value = |mut bytes: &[u8]| rmpv::decode::read_value(&mut bytes).unwrap();
    let mut lost = Vec::new();
    compare(&value(stored), &value(&again), "", &mut lost);
    lost
}

fn compare(stored: &Value, again: &Value, path: &str, lost: &mut Vec<String>) {
    match (stored, again) {
        (Value::Map(stored), Value::Map(again)) => {
            for (key, value) in stored {
                let path = format!("{path}.{}", key.as_str().map_or(key.to_string(), str::to_owned));
                match again.iter().find(|(other, _)| other == key) {
                    Some((_, again)) => compare(value, again, &path, lost),
                    None => lost.push(path),
                }
            }
        }
        (Value::Array(stored), Value::Array(again)) if stored.len() == again.len() => {
            for (index, (stored, again)) in stored.iter().zip(again).enumerate() {
                compare(stored, again, &format!("{path}[{index}]"), lost);
            }
        }
        // A search's fingerprints are a set, which is stored in no fixed order.
        (Value::Binary(stored), Value::Binary(again)) if path.ends_with(".seen") => {
            if sorted_words(stored) != sorted_words(again) {
                lost.push(path.to_owned());
            }
        }
        (Value::F64(stored), Value::F64(again)) if stored.to_bits() == again.to_bits() => {}
        (Value::F32(stored), Value::F32(again)) if stored.to_bits() == again.to_bits() => {}
        _ if stored == again => {}
        _ => lost.push(path.to_owned()),
    }
}

fn sorted_words(bytes: &[u8]) -> Vec<&[u8]> {
    let mut words: Vec<&[u8]> = bytes.chunks(8).collect();
    words.sort_unstable();
    words
}

#[test]
fn a_renamed_field_is_found_and_a_new_one_is_allowed() {
    #[derive(Default, Serialize, serde::Deserialize)]
    #[serde(default)]
    struct Today {
        kept: u32,
        renamed: Vec<f64>,
        added: bool,
    }
    let stored = serde_json::json!([{ "kept": 3, "old_name": [1.5] }]);
    assert_eq!(losses::<Vec<Today>>(&rmp_serde::to_vec_named(&stored).unwrap()), ["[0].old_name"]);
}
