//! A calibration in the model file, where each formula is text over the names of the inputs and the parameters.

use std::path::Path;
use std::sync::Arc;

use evolute_calibrate::Curve;
use evolute_calibrate::ode::MAX_STATES;
use evolute_core::Lowered;

use super::{damaged, fields, formula, from_path, from_text, save, write};
use crate::model::Schema;
use crate::{Calibration, Error, Kind, priors};

impl Calibration {
    /// Returns the text of the model file. That of a function has the estimates, but cannot predict.
    pub fn to_json(&self) -> String {
        write(&self.schema, self)
    }

    /// Reads the text of a model file.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        from_text(text, read)
    }

    /// Writes the model file. Whatever happens, `path` then holds the old file or the whole new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.require_formula("saved")?;
        save(path.as_ref(), &self.to_json())
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        from_path(path.as_ref(), read)
    }
}

pub(super) fn read(schema: Schema, bytes: &[u8]) -> Result<Calibration, String> {
    if schema.kind != Kind::Calibration {
        return Err(format!("holds a model of the kind `{}`, which is no calibration", schema.kind.name()));
    }
    let mut calibration = Calibration { schema: Arc::new(schema), ..fields(bytes)? };
    let Calibration { parameters, symbols, groupings, covariance, outputs, options, .. } = &calibration;
    let has_groupings = symbols.iter().filter_map(|symbol| symbol.grouping).all(|at| at < groupings.len())
        && groupings.iter().all(|grouping| !grouping.labels.is_empty());
    if outputs.is_empty()
        || !has_groupings
        || calibration.layout().count() != parameters.len()
        || covariance.as_ref().is_some_and(|covariance| !covariance.suits(parameters.len()))
    {
        return Err(damaged(&"its outputs, parameters, groups and covariance do not suit each other"));
    }
    let defined = priors::definitions(&options.define).map_err(|error| damaged(&error))?;
    let names = calibration.variable_names(false);
    for output in &mut calibration.outputs {
        let Some(shape) = &output.shape else { continue };
        let expr = formula(shape, &defined, &names, &output.target)?;
        output.curve = calibration.motion.is_none().then(|| Curve::Formula(Lowered::inline(&expr).expr));
        output.expr = Some(expr);
    }
    if let Some(motion) = &mut calibration.motion {
        let states = motion.states.len();
        if motion.time >= calibration.schema.inputs.len()
            || !(1..=MAX_STATES).contains(&states)
            || [motion.measured.len(), motion.formulas.len()] != [states, 2 * states]
        {
            return Err(damaged(&"its states, their equations and its time do not suit each other"));
        }
        let expr = |(at, text): (usize, &String)| {
            let readable = if at < states { names.len() } else { names.len() - states };
            formula(text, &defined, &names[..readable], &motion.states[at % states])
        };
        motion.exprs = motion.formulas.iter().enumerate().map(expr).collect::<Result<_, _>>()?;
    }
    Ok(calibration)
}
