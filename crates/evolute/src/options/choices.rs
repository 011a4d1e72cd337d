//! The options whose value is one of a few names.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Named;

/// What is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Task {
    /// A number, by default under squared error.
    Regress,
    /// One of a few labels, under log loss.
    Classify,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Task::Regress => "regress",
            Task::Classify => "classify",
        })
    }
}

impl Named for Task {
    fn from_name(name: &str) -> Result<Self, String> {
        match name {
            "regress" => Ok(Task::Regress),
            "classify" => Ok(Task::Classify),
            _ => Err(format!("unknown task `{name}`: choose regress or classify")),
        }
    }
}

/// How the scatter of the rows grows with the prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Noise {
    /// The search finds out which of the others holds.
    #[default]
    Auto,
    /// It is the same on every row, as plain least squares assumes.
    Even,
    /// It is a fixed share of the prediction.
    Proportional,
    /// It grows as the root of the prediction, as that of a count does.
    Counts,
}

impl fmt::Display for Noise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Noise::Auto => "auto",
            Noise::Even => "even",
            Noise::Proportional => "proportional",
            Noise::Counts => "counts",
        })
    }
}

impl Named for Noise {
    fn from_name(name: &str) -> Result<Self, String> {
        let all = [Noise::Auto, Noise::Even, Noise::Proportional, Noise::Counts];
        let found = all.into_iter().find(|noise| noise.to_string() == name);
        found.ok_or_else(|| format!("unknown noise `{name}`: choose auto, even, proportional or counts"))
    }
}

/// A kind of model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// Formulas that are bred as trees.
    #[default]
    Tree,
    /// Formulas that are bred as register programs, in which a value can be used again.
    LinearGp,
    /// A multilayer network, which is a [`BlackBox`](crate::BlackBox).
    Mlp,
    /// A convolutional network, which is a [`BlackBox`](crate::BlackBox).
    Cnn,
    /// The nearest training rows, which are a [`BlackBox`](crate::BlackBox).
    Knn,
    /// The user's own model, which is a [`Calibration`](crate::Calibration). No search gives one.
    Calibration,
    /// Differential equations that were found in time series, which are a [`SystemModel`](crate::SystemModel).
    Dynamics,
}

impl Kind {
    /// `tree`, `linear-gp`, `mlp`, `cnn`, `knn`, `calibration` or `dynamics`.
    pub const fn name(self) -> &'static str {
        match self {
            Kind::Tree => "tree",
            Kind::LinearGp => "linear-gp",
            Kind::Mlp => "mlp",
            Kind::Cnn => "cnn",
            Kind::Knn => "knn",
            Kind::Calibration => "calibration",
            Kind::Dynamics => "dynamics",
        }
    }

    /// Whether it is a [`BlackBox`](crate::BlackBox), and not a [`Model`](crate::Model) of formulas.
    pub const fn is_black_box(self) -> bool {
        matches!(self, Kind::Mlp | Kind::Cnn | Kind::Knn)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Named for Kind {
    fn from_name(name: &str) -> Result<Self, String> {
        let found = [Kind::Tree, Kind::LinearGp, Kind::Mlp, Kind::Cnn, Kind::Knn]
            .into_iter()
            .find(|kind| kind.name() == name);
        found.ok_or_else(|| {
            format!("unknown model `{name}`: choose tree or linear-gp, or else mlp, cnn or knn")
        })
    }
}
