//! What the user told the search beforehand, as the text that was given.

use serde::{Deserialize, Serialize};

/// Each field is named as its flag is, and is absent from a file unless it is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PriorOptions {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub define: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub costs: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub no_nest: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub require: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub start: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict_units: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rising: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub falling: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub positive: bool,
}
