//! Differential equations in the model file, where each right side is text.

use std::path::Path;
use std::sync::Arc;

use evolute_calibrate::ode::MAX_STATES;
use evolute_core::Defined;
use serde::{Deserialize, Serialize};

use super::{damaged, fields, formula, from_path, from_text, save, write};
use crate::model::{Schema, StateSpace};
use crate::{Error, Kind, OdeSystem, SystemModel, priors};

#[derive(Serialize, Deserialize)]
struct Stored {
    states: StateSpace,
    #[serde(flatten)]
    model: SystemModel,
}

impl SystemModel {
    /// Returns the text of the model file.
    pub fn to_json(&self) -> String {
        let target = Vec::from_iter(self.space.measured().iter().map(|state| &*state.column)).join(", ");
        let schema =
            Schema { kind: Kind::Dynamics, target, classes: Vec::new(), inputs: self.space.columns.clone() };
        write(&schema, &Stored { states: StateSpace::clone(&self.space), model: self.clone() })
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

pub(super) fn read(schema: Schema, bytes: &[u8]) -> Result<SystemModel, String> {
    if schema.kind != Kind::Dynamics {
        return Err(format!(
            "holds a model of the kind `{}`, which no search for differential equations made",
            schema.kind.name()
        ));
    }
    let Stored { states, mut model } = fields(bytes)?;
    let has_states = (1..schema.inputs.len().min(MAX_STATES)).contains(&states.measured)
        && (1..=2).contains(&states.order);
    if !has_states || model.recommended >= model.front.len() {
        return Err(damaged(&"its states, its columns and its front do not suit each other"));
    }
    model.space = Arc::new(StateSpace { columns: schema.inputs, ..states });
    let defined = priors::definitions(&model.training.options.define).map_err(|error| damaged(&error))?;
    for system in model.front.iter_mut().chain(&mut model.rivals) {
        system.space = model.space.clone();
        read_system(system, &defined)?;
    }
    Ok(model)
}

fn read_system(system: &mut OdeSystem, defined: &[Defined]) -> Result<(), String> {
    let space = &system.space;
    let is_whole = [system.texts.len(), system.shape_texts.len(), system.errors.len()] == [space.measured; 3]
        && system.covariance.iter().map(Vec::len).eq(1..=system.constants.len())
        && system.segments.iter().all(|segment| segment.states.len() == space.dimension())
        && system.freedom > 0;
    if !is_whole {
        return Err(damaged(&"a system's equations, constants and covariance do not suit each other"));
    }
    let read = |texts: &[String], constants: usize| {
        let names = space.names(constants);
        texts
            .iter()
            .zip(&names)
            .map(|(text, state)| formula(text, defined, &names, state))
            .collect::<Result<Vec<_>, _>>()
    };
    system.parts = read(&system.texts, 0)?;
    system.shapes = read(&system.shape_texts, system.constants.len())?;
    Ok(())
}
