//! A front in the model file, where each formula is text.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use evolute_core::{Defined, parse_with};
use serde::{Deserialize, Serialize};

use super::{damaged, fields, from_path, from_text, save, write};
use crate::model::{Details, Schema};
use crate::{ClassScore, Dependence, Error, Formula, Kind, Model, NoiseModel, Training, priors};

#[derive(Serialize, Deserialize)]
struct StoredFront {
    /// The user's operators that the front needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    definitions: Vec<String>,
    front: Vec<StoredFormula>,
    /// A position in `front`, from 0.
    recommended: usize,
    #[serde(default)]
    rivals: Vec<StoredFormula>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    noise: Option<NoiseModel>,
    #[serde(default)]
    dependence: Dependence,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    class_scores: Vec<ClassScore>,
    training: Training,
}

#[derive(Serialize, Deserialize)]
struct StoredFormula {
    parts: Vec<String>,
    loss: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    accuracy: Option<f64>,
    #[serde(flatten)]
    details: Details,
}

impl Model {
    /// Returns the text of the model file.
    pub fn to_json(&self) -> String {
        let defined =
            Defined::used_by(self.front.iter().chain(&self.rivals).flat_map(|formula| &formula.parts));
        let stored = |formula: &Formula| StoredFormula {
            parts: formula.parts(None),
            loss: formula.loss,
            accuracy: formula.accuracy,
            details: formula.details.clone(),
        };
        let file = StoredFront {
            definitions: defined.into_iter().map(Defined::text).collect(),
            front: self.front.iter().map(stored).collect(),
            recommended: self.recommended,
            rivals: self.rivals.iter().map(stored).collect(),
            noise: self.noise.clone(),
            dependence: self.dependence,
            class_scores: self.class_scores.clone(),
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

pub(super) fn read(schema: Schema, bytes: &[u8]) -> Result<Model, String> {
    if schema.kind.is_black_box() {
        return Err(format!("holds a model of the kind `{}`, which has no formula", schema.kind.name()));
    }
    if schema.kind == Kind::Dynamics {
        return Err("holds differential equations, which must be loaded and simulated as such".to_owned());
    }
    if schema.kind == Kind::Calibration {
        let model = super::calibration::read(schema, bytes)?.as_model();
        return model.map_err(|error| format!("holds a calibration, which must be loaded as one: {error}"));
    }
    let (file, schema): (StoredFront, _) = (fields(bytes)?, Arc::new(schema));
    let columns: HashMap<&str, usize> = schema.inputs.iter().map(|input| &*input.name).zip(0..).collect();
    let defined = priors::definitions(&file.definitions).map_err(|error| damaged(&error))?;
    let count = if schema.classes.len() > 2 { schema.classes.len() } else { 1 };
    let formula = |list: &str, (index, member): (usize, &StoredFormula)| {
        let fault =
            |fault: &dyn Display| damaged(&format!("in formula {} of its {list}, {fault}", index + 1));
        if member.parts.len() != count {
            return Err(fault(&format!("there are {} parts and not {count}", member.parts.len())));
        }
        let parts =
            member.parts.iter().map(|part| parse_with(part, &defined, |name| columns.get(name).copied()));
        let parts = parts.collect::<Result<_, _>>().map_err(|error| fault(&error))?;
        let details = Details { loss: file.training.options.loss.clone(), ..member.details.clone() };
        let formula =
            Formula { parts, schema: schema.clone(), loss: member.loss, accuracy: member.accuracy, details };
        match &formula.details.scatter {
            Some(scatter) if scatter.shape(&formula).is_none() => {
                Err(fault(&"`scatter` does not suit the constants"))
            }
            _ => Ok(formula),
        }
    };
    let formulas = |list: &str, members: &[StoredFormula]| {
        members.iter().enumerate().map(|member| formula(list, member)).collect::<Result<Vec<_>, _>>()
    };
    let front = formulas("front", &file.front)?;
    let rivals = formulas("rivals", &file.rivals)?;
    if file.recommended >= front.len() {
        return Err(damaged(&format!(
            "`recommended` is {}, but its front has {} formulas",
            file.recommended,
            front.len()
        )));
    }
    let StoredFront { recommended, noise, dependence, class_scores, training, .. } = file;
    Ok(Model { schema, front, recommended, rivals, noise, dependence, class_scores, training })
}
