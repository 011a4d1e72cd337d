//! What the algorithms need not know of a problem: its names, its formulas, its program and its limits.

use std::collections::BTreeMap;
use std::time::Duration;

use evolute_optimize::{LARGEST, Space};
use serde::{Deserialize, Serialize};

use crate::error::list;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Problem {
    pub names: Vec<String>,
    /// This holds the labels of each variable that has some, by its position.
    #[serde(default)]
    pub labels: BTreeMap<usize, Vec<String>>,
    pub objectives: Vec<String>,
    pub constraints: Vec<String>,
    /// This is the command line of the program that evaluates a point.
    #[serde(default)]
    pub command: Option<String>,
    /// These name the numbers that the program prints, which the formulas may then read.
    #[serde(default)]
    pub outputs: Vec<String>,
    pub device: String,
    pub time: Option<Duration>,
    pub generations: Option<u64>,
}

impl Problem {
    /// Returns the label that `value` stands for, if the `variable` has labels.
    pub fn label(&self, variable: usize, value: f64) -> Option<&str> {
        self.labels.get(&variable)?.get(value as usize).filter(|_| value >= 0.0).map(String::as_str)
    }

    /// Writes a variable's value with every digit, as a program or a history gets it.
    pub fn spell(&self, variable: usize, value: f64) -> String {
        match self.label(variable, value) {
            Some(label) => label.to_owned(),
            None => format!("{value:?}").trim_end_matches(".0").to_owned(),
        }
    }

    /// Says which value of a `point` its variable cannot take, if there is one.
    pub fn misfit(&self, space: &Space, point: &[f64]) -> Option<String> {
        let at = (0..point.len()).find(|&at| !space.admits(at, point[at]))?;
        let axis = space.axes()[at];
        let spell =
            |value: f64| self.spell(at, if value.abs() == LARGEST { value * f64::INFINITY } else { value });
        let wanted = match (self.labels.get(&at), space.levels(at)) {
            (Some(labels), _) => {
                format!("the position of one of {}", list(labels.iter().map(String::as_str)))
            }
            (_, Some(levels)) => {
                format!("one of {}", Vec::from_iter(levels.iter().map(|&level| spell(level))).join(", "))
            }
            _ => format!(
                "{}from {} to {}",
                if axis.integer { "whole and " } else { "" },
                spell(axis.low),
                spell(axis.high)
            ),
        };
        Some(format!("`{}` is {:?}, and must be {wanted}", self.names[at], point[at]))
    }
}
