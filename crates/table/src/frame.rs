//! What Arrow and pandas say of a Parquet file in its metadata, where Parquet's own types fall short.

use std::collections::HashMap;

use base64::Engine;
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef};
use serde::Deserialize;

/// Columns in deeper structs than this are not searched for durations, and neither are more than so many fields.
const DEEPEST: usize = 16;
const MOST_FIELDS: usize = 2 * crate::limits::COLUMNS;

/// One level of a data frame's index.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Index {
    /// The name of the column that holds it.
    Column(String),
    /// Evenly spaced whole numbers, which no column holds.
    Range { name: serde_json::Value, start: i64, step: i64 },
}

fn value<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    metadata.key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref()
}

/// The index of the pandas frame that was saved, if one was.
pub(crate) fn index(metadata: &FileMetaData) -> Vec<Index> {
    #[derive(Deserialize)]
    struct Frame {
        index_columns: Vec<Index>,
    }
    let frame = value(metadata, "pandas").and_then(|json| serde_json::from_str::<Frame>(json).ok());
    frame.map_or(Vec::new(), |frame| frame.index_columns)
}

/// For the path of each column of durations, which Parquet keeps as bare counts, how many of those make a second.
/// Nothing comes back if Arrow's schema is there but damaged.
pub(crate) fn durations(metadata: &FileMetaData) -> Option<HashMap<String, f64>> {
    let mut found = HashMap::new();
    let Some(encoded) = value(metadata, "ARROW:schema") else { return Some(found) };
    let bytes = base64::engine::general_purpose::STANDARD.decode(encoded).ok()?;
    // A message starts with its length, and in all but the oldest files with four bytes of ones before that.
    let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?;
    let MessageHeaderRef::Schema(schema) = MessageRef::read_as_root(message).ok()?.header().ok()?? else {
        return None;
    };
    let mut pending: Vec<(usize, String, FieldRef<'_>)> = Vec::new();
    for field in schema.fields().ok()?.into_iter().flatten() {
        pending.push((0, String::new(), field.ok()?));
    }
    for _ in 0..MOST_FIELDS {
        let Some((depth, parents, field)) = pending.pop() else { break };
        let path = parents + field.name().ok()?.unwrap_or_default();
        match field.type_() {
            Ok(Some(TypeRef::Duration(duration))) => {
                let per_second = match duration.unit().ok()? {
                    TimeUnit::Second => 1.0,
                    TimeUnit::Millisecond => 1e3,
                    TimeUnit::Microsecond => 1e6,
                    TimeUnit::Nanosecond => 1e9,
                };
                found.insert(path, per_second);
            }
            Ok(Some(TypeRef::Struct(_))) if depth < DEEPEST && pending.len() < MOST_FIELDS => {
                for child in field.children().ok()?.into_iter().flatten() {
                    pending.push((depth + 1, format!("{path}."), child.ok()?));
                }
            }
            _ => {}
        }
    }
    Some(found)
}
