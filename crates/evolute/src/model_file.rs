//! The model file: versioned JSON that holds each formula as text.
//!
//! Every released version must stay readable. A reader ignores fields that it does not know, so a
//! field may be added without a new version as long as no prediction depends on it.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::Schema;
use crate::{Error, Formula, Input, Kind, Model, Training, file, names};

const FORMAT: &str = "evolute-model";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Version1 {
    format: String,
    version: u32,
    kind: Kind,
    target: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    classes: Vec<String>,
    inputs: Vec<Input>,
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
}

impl Model {
    /// The text of the model file.
    pub fn to_json(&self) -> String {
        let file = Version1 {
            format: FORMAT.to_owned(),
            version: VERSION,
            kind: self.kind(),
            target: self.target().to_owned(),
            classes: self.classes().to_vec(),
            inputs: self.inputs().to_vec(),
            front: self
                .front
                .iter()
                .map(|formula| Member {
                    parts: formula.parts(None),
                    loss: formula.loss,
                    accuracy: formula.accuracy,
                })
                .collect(),
            recommended: self.recommended,
            training: self.training.clone(),
        };
        serde_json::to_string_pretty(&file).expect("the fields are plain data") + "\n"
    }

    /// Reads the text of a model file.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        read(text.as_bytes()).map_err(|fault| Error::Model(format!("the text {fault}")))
    }

    /// Writes the model file. Whatever happens, `path` then holds the old file or the whole new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        file::write(path, self.to_json())
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|source| Error::File { path: path.to_owned(), source })?;
        read(&bytes).map_err(|fault| Error::Model(format!("{} {fault}", path.display())))
    }
}

/// The error completes a sentence about the file.
fn read(bytes: &[u8]) -> Result<Model, String> {
    let damaged = |fault: &dyn std::fmt::Display| format!("is not an Evolute model, or is damaged: {fault}");
    let header: Header = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
    if header.format != FORMAT || header.version == 0 {
        return Err(damaged(&format!("its format is `{}`, version {}", header.format, header.version)));
    }
    if header.version > VERSION {
        return Err(format!(
            "has format version {}, and this Evolute reads up to version {VERSION}: upgrade Evolute",
            header.version
        ));
    }
    let file: Version1 = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
    let mut columns = std::collections::HashMap::new();
    for (index, input) in file.inputs.iter().enumerate() {
        if !names::is_identifier(&input.name) || columns.insert(input.name.as_str(), index).is_some() {
            return Err(damaged(&format!(
                "the input name `{}` is repeated or is no identifier",
                input.name.escape_debug()
            )));
        }
    }
    if file.classes.len() == 1 {
        return Err(damaged(&"it has only one class"));
    }
    let count = if file.classes.len() > 2 { file.classes.len() } else { 1 };
    let schema = Arc::new(Schema {
        kind: file.kind,
        target: file.target,
        classes: file.classes,
        inputs: file.inputs.clone(),
    });
    let formula = |(index, member): (usize, &Member)| {
        let fault = |fault: &dyn std::fmt::Display| {
            damaged(&format!("in formula {} of its front, {fault}", index + 1))
        };
        if member.parts.len() != count {
            return Err(fault(&format!("there are {} parts and not {count}", member.parts.len())));
        }
        let parts =
            member.parts.iter().map(|part| evolute_core::parse(part, |name| columns.get(name).copied()));
        let parts = parts.collect::<Result<_, _>>().map_err(|error| fault(&error))?;
        Ok(Formula { parts, schema: schema.clone(), loss: member.loss, accuracy: member.accuracy })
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
