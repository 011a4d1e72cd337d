//! The model file: versioned JSON. Every kind of model starts with the same fields, and formulas
//! follow as text.
//!
//! Every released version must stay readable. A reader ignores fields that it does not know, so a
//! field may be added without a new version as long as no prediction depends on it.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use evolute_core::{Defined, parse_with};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data::names;
use crate::model::Schema;
use crate::model::details::Details;
use crate::{Error, Formula, Input, Kind, Model, Training, files, priors};

const FORMAT: &str = "evolute-model";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Head {
    format: String,
    version: u32,
    kind: Kind,
    target: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    classes: Vec<String>,
    inputs: Vec<Input>,
}

#[derive(Serialize)]
struct Whole<'a, T> {
    #[serde(flatten)]
    head: Head,
    #[serde(flatten)]
    body: &'a T,
}

#[derive(Serialize, Deserialize)]
struct Formulas {
    /// The user's operators that the front needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    definitions: Vec<String>,
    front: Vec<Member>,
    /// A position in `front`, from 0.
    recommended: usize,
    training: Training,
}

#[derive(Serialize, Deserialize)]
struct Member {
    parts: Vec<String>,
    loss: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    accuracy: Option<f64>,
    #[serde(flatten)]
    details: Details,
}

impl Model {
    /// The text of the model file.
    pub fn to_json(&self) -> String {
        let defined = Defined::used_by(self.front.iter().flat_map(|formula| &formula.parts));
        let file = Formulas {
            definitions: defined.into_iter().map(Defined::text).collect(),
            front: self
                .front
                .iter()
                .map(|formula| Member {
                    parts: formula.parts(None),
                    loss: formula.loss,
                    accuracy: formula.accuracy,
                    details: formula.details.clone(),
                })
                .collect(),
            recommended: self.recommended,
            training: self.training.clone(),
        };
        write(&self.schema, &file)
    }

    /// Reads the text of a model file.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        from_text(text, read)
    }

    /// Writes the model file. Whatever happens, `path` then holds the old file or the whole new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        save(path.as_ref(), &self.to_json())
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        from_path(path.as_ref(), read)
    }
}

/// Reads what follows the schema in a file. The error completes a sentence about the file.
type Reader<T> = fn(Schema, &[u8]) -> Result<T, String>;

/// The text of a file with the fields of `body` after those that all kinds share.
pub(crate) fn write(schema: &Schema, body: &impl Serialize) -> String {
    let head = Head {
        format: FORMAT.to_owned(),
        version: VERSION,
        kind: schema.kind,
        target: schema.target.clone(),
        classes: schema.classes.clone(),
        inputs: schema.inputs.clone(),
    };
    serde_json::to_string_pretty(&Whole { head, body }).expect("the fields are plain data") + "\n"
}

pub(crate) fn from_text<T>(text: &str, read: Reader<T>) -> Result<T, Error> {
    named(text, &"the text", read)
}

pub(crate) fn from_path<T>(path: &Path, read: Reader<T>) -> Result<T, Error> {
    let name = path.display().to_string();
    let is_json =
        |start: &str| serde_json::from_str::<Header>(start).err().is_none_or(|error| error.is_eof());
    named(&files::text(&mut files::open(path)?, &name, is_json)?, &name, read)
}

/// Whatever happens, `path` then holds the old file or the whole new one, which can be read again.
pub(crate) fn save(path: &Path, text: &str) -> Result<(), Error> {
    if text.len() as u64 > files::LARGEST {
        return Err(Error::File { path: path.to_owned(), source: files::too_large() });
    }
    crate::files::write(path, text)
}

fn named<T>(text: &str, name: &dyn Display, read: Reader<T>) -> Result<T, Error> {
    let model = schema(text.as_bytes()).and_then(|schema| read(schema, text.as_bytes()));
    model.map_err(|fault| Error::Model(format!("{name} {fault}")))
}

pub(crate) fn damaged(fault: &dyn Display) -> String {
    format!("is not an Evolute model, or is damaged: {fault}")
}

/// Those of the file's fields that `T` has.
pub(crate) fn fields<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes).map_err(|error| damaged(&error))
}

fn schema(bytes: &[u8]) -> Result<Schema, String> {
    let header: Header = fields(bytes)?;
    if header.format != FORMAT || header.version == 0 {
        return Err(damaged(&format!("its format is `{}`, version {}", header.format, header.version)));
    }
    if header.version > VERSION {
        return Err(format!(
            "has format version {}, and this Evolute reads up to version {VERSION}: upgrade Evolute",
            header.version
        ));
    }
    let Head { kind, target, classes, inputs, .. } = fields(bytes)?;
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

pub(crate) fn read(schema: Schema, bytes: &[u8]) -> Result<Model, String> {
    if schema.kind.is_black_box() {
        return Err(format!("holds a model of the kind `{}`, which has no formula", schema.kind.name()));
    }
    let (file, schema): (Formulas, _) = (fields(bytes)?, Arc::new(schema));
    let columns: HashMap<&str, usize> = schema.inputs.iter().map(|input| &*input.name).zip(0..).collect();
    let defined = priors::definitions(&file.definitions).map_err(|error| damaged(&error))?;
    let count = if schema.classes.len() > 2 { schema.classes.len() } else { 1 };
    let formula = |(index, member): (usize, &Member)| {
        let fault = |fault: &dyn Display| damaged(&format!("in formula {} of its front, {fault}", index + 1));
        if member.parts.len() != count {
            return Err(fault(&format!("there are {} parts and not {count}", member.parts.len())));
        }
        let parts =
            member.parts.iter().map(|part| parse_with(part, &defined, |name| columns.get(name).copied()));
        let parts = parts.collect::<Result<_, _>>().map_err(|error| fault(&error))?;
        let details = Details { loss: file.training.prior_options.loss.clone(), ..member.details.clone() };
        let formula =
            Formula { parts, schema: schema.clone(), loss: member.loss, accuracy: member.accuracy, details };
        match &formula.details.scatter {
            Some(scatter) if scatter.shape(&formula).is_none() => {
                Err(fault(&"`scatter` does not suit the constants"))
            }
            _ => Ok(formula),
        }
    };
    let front = file.front.iter().enumerate().map(formula).collect::<Result<Vec<_>, _>>()?;
    if file.recommended >= front.len() {
        return Err(damaged(&format!(
            "`recommended` is {}, but its front has {} formulas",
            file.recommended,
            front.len()
        )));
    }
    Ok(Model { schema, front, recommended: file.recommended, training: file.training })
}
