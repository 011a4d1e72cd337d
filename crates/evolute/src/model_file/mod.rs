//! The model file, which is versioned JSON.
//!
//! Every kind of model starts with the same fields, which hold its schema. Then come its [`formulas`] as text,
//! the arrays of a [`black_box`], a [`calibration`], or a [`system`] of differential equations.
//!
//! Every released version must stay readable. A reader ignores fields that it does not know, so a field may be
//! added without a new version as long as no prediction depends on it.

mod black_box;
mod calibration;
mod formulas;
mod system;

use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data::names;
use crate::model::Schema;
use crate::{BlackBox, Calibration, Error, Input, Kind, Model, SystemModel, files};
use evolute_core::{Defined, Expr, MAX_INLINED, parse_with};

const FORMAT: &str = "evolute-model";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct FormatVersion {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredSchema {
    format: String,
    version: u32,
    kind: Kind,
    target: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    classes: Vec<String>,
    inputs: Vec<Input>,
}

#[derive(Serialize)]
struct ModelFile<'a, T> {
    #[serde(flatten)]
    head: StoredSchema,
    #[serde(flatten)]
    body: &'a T,
}

/// What a model file holds.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "one is made for a file, and is taken apart at once")]
#[non_exhaustive]
pub enum SavedModel {
    /// A front of formulas.
    Formulas(Model),
    /// A network, or neighbours.
    BlackBox(BlackBox),
    /// The user's own model, with its parameters.
    Calibration(Calibration),
    /// Differential equations that were found in time series.
    Dynamics(SystemModel),
}

impl SavedModel {
    /// Reads a model file of any kind.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        from_path(path.as_ref(), |schema, bytes| {
            if schema.kind.is_black_box() {
                black_box::read(schema, bytes).map(Self::BlackBox)
            } else if schema.kind == Kind::Calibration {
                calibration::read(schema, bytes).map(Self::Calibration)
            } else if schema.kind == Kind::Dynamics {
                system::read(schema, bytes).map(Self::Dynamics)
            } else {
                formulas::read(schema, bytes).map(Self::Formulas)
            }
        })
    }
}

/// Reads what follows the schema in a file. The error completes a sentence about the file.
type ReadBody<T> = fn(Schema, &[u8]) -> Result<T, String>;

/// Returns the text of a file with the fields of `body` after those that all kinds share.
fn write(schema: &Schema, body: &impl Serialize) -> String {
    let head = StoredSchema {
        format: FORMAT.to_owned(),
        version: VERSION,
        kind: schema.kind,
        target: schema.target.clone(),
        classes: schema.classes.clone(),
        inputs: schema.inputs.clone(),
    };
    serde_json::to_string_pretty(&ModelFile { head, body }).expect("the fields are plain data") + "\n"
}

fn from_text<T>(text: &str, read: ReadBody<T>) -> Result<T, Error> {
    named(text, &"the text", read)
}

fn from_path<T>(path: &Path, read: ReadBody<T>) -> Result<T, Error> {
    let name = path.display().to_string();
    let is_json =
        |start: &str| serde_json::from_str::<FormatVersion>(start).err().is_none_or(|error| error.is_eof());
    named(&files::text(&mut files::open(path)?, &name, is_json)?, &name, read)
}

/// Writes a model file, unless it would be too large to read again. Whatever happens, `path` then holds the
/// old file or the whole new one.
fn save(path: &Path, text: &str) -> Result<(), Error> {
    if text.len() as u64 > files::LARGEST {
        return Err(Error::File { path: path.to_owned(), source: files::too_large() });
    }
    files::write(path, text)
}

fn named<T>(text: &str, name: &dyn Display, read: ReadBody<T>) -> Result<T, Error> {
    let model = schema(text.as_bytes()).and_then(|schema| read(schema, text.as_bytes()));
    model.map_err(|fault| Error::Model(format!("{name} {fault}")))
}

fn damaged(fault: &dyn Display) -> String {
    format!("is not an Evolute model, or is damaged: {fault}")
}

/// Returns those of the file's fields that `T` has.
fn fields<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes).map_err(|error| damaged(&error))
}

/// Reads the formula for a `quantity`, over these `names`.
fn formula(text: &str, defined: &[Defined], names: &[String], quantity: &str) -> Result<Expr, String> {
    let expr = parse_with(text, defined, |name| names.iter().position(|known| known == name));
    let expr =
        expr.map_err(|error| damaged(&format!("in the formula for `{}`, {error}", quantity.escape_debug())))?;
    if expr.inlined_size() > MAX_INLINED {
        return Err(damaged(&format!("a formula is past the limit of {MAX_INLINED} nodes")));
    }
    Ok(expr)
}

fn schema(bytes: &[u8]) -> Result<Schema, String> {
    let header: FormatVersion = fields(bytes)?;
    if header.format != FORMAT || header.version == 0 {
        return Err(damaged(&format!("its format is `{}`, version {}", header.format, header.version)));
    }
    if header.version > VERSION {
        return Err(format!(
            "has format version {}, and this Evolute reads up to version {VERSION}: upgrade Evolute",
            header.version
        ));
    }
    let StoredSchema { kind, target, classes, inputs, .. } = fields(bytes)?;
    let mut seen = HashSet::new();
    if let Some(input) =
        inputs.iter().find(|input| !names::is_identifier(&input.name) || !seen.insert(&input.name))
    {
        return Err(damaged(&format!(
            "the input name `{}` is repeated or is no identifier",
            input.name.escape_debug()
        )));
    }
    if classes.len() == 1 {
        return Err(damaged(&"it has only one class"));
    }
    Ok(Schema { kind, target, classes, inputs })
}
