//! From the texts of a problem's objectives and constraints to the stages that compute them.

use evolute_core::{StageInput, Stages};
use evolute_optimize::Outputs;

use super::indexed::{self, Names, SyntaxError};
use super::lower::Lowering;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OutputRole {
    Objective,
    Inequality,
    Equality,
}

impl OutputRole {
    /// Adds `columns` to `outputs`, each in the place for its role.
    pub fn arrange(
        roles: impl IntoIterator<Item = OutputRole>,
        columns: Vec<Vec<f64>>,
        outputs: &mut Outputs,
    ) {
        for (role, column) in roles.into_iter().zip(columns) {
            match role {
                OutputRole::Objective => outputs.objectives.push(column),
                OutputRole::Inequality => outputs.inequalities.push(column),
                OutputRole::Equality => outputs.equalities.push(column),
            }
        }
    }
}

pub(super) struct CompiledFormulas {
    pub stages: Stages,
    /// Each output of the stages has one of these roles.
    pub roles: Vec<OutputRole>,
}

impl CompiledFormulas {
    pub fn compile(
        objectives: &[String],
        constraints: &[String],
        variables: &[String],
    ) -> Result<Self, Error> {
        let names = Names::new(variables).map_err(Error::Option)?;
        let mut lowering = Lowering::new(variables.len());
        let mut roles = Vec::new();
        for text in objectives {
            let lowered = indexed::objective(text, &names).and_then(|body| lowering.output(&body));
            lowered.map_err(|fault| placed("objective", text, fault))?;
            roles.push(OutputRole::Objective);
        }
        for text in constraints {
            let fault = |fault| placed("constraint", text, fault);
            for (body, equality) in indexed::constraints(text, &names).map_err(fault)? {
                lowering.output(&body).map_err(fault)?;
                roles.push(if equality { OutputRole::Equality } else { OutputRole::Inequality });
            }
        }
        Ok(Self { stages: lowering.stages, roles })
    }

    /// Returns the variables that no formula reads.
    pub fn unread(&self) -> Vec<usize> {
        let mut read = vec![false; self.stages.variables];
        for column in self.stages.stages.iter().flat_map(|stage| &stage.columns) {
            if let StageInput::Cells(cells) = column {
                cells
                    .iter()
                    .filter(|&&cell| (cell as usize) < self.stages.variables)
                    .for_each(|&cell| read[cell as usize] = true);
            }
        }
        (0..read.len()).filter(|&variable| !read[variable]).collect()
    }
}

fn placed(role: &str, text: &str, SyntaxError(problem, byte): SyntaxError) -> Error {
    const EXCERPT: usize = 40;
    let before = text[..byte].chars().count();
    let caret = before.min(EXCERPT);
    let shown = text.chars().skip(before - caret).take(caret + EXCERPT);
    let excerpt: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
    Error::Formula(format!(
        "{problem} at character {} of the {role}\n  {excerpt}\n  {:caret$}^",
        before + 1,
        ""
    ))
}
