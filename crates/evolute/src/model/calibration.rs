//! A calibration: the user's own model with its fitted parameters, and all that is known of their errors.

use std::sync::Arc;
use std::time::Duration;

use evolute_calibrate::{CovarianceFactor, Curve, LackOfFit, Layout};
use evolute_core::{Expr, Stop};
use evolute_gp::Noise;
use serde::{Deserialize, Serialize};

use super::{ChiSquared, Constant, Input, Motion, NoiseModel, Schema};
use crate::options::Options;

/// A model's parameters at their best fit. It predicts, and is saved, exported and reported, as a model is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The model as it was given, such as `y = a[site]*exp(-t/tau)`. Semicolons part several outputs.
    pub equation: String,
    /// The estimates are in the order in which the parameters first appear. One that differs by group has an
    /// estimate for each label, such as `a[north]`.
    pub parameters: Vec<Estimate>,
    /// The quantities that were to be derived from them.
    pub derived: Vec<Estimate>,
    /// Each interval holds the truth with this probability.
    pub level: f64,
    /// The formula with every digit of the values in place of the parameters that all rows share. For several outputs
    /// it is an equation for each.
    pub formula: String,
    /// The column that was fitted. Commas part several.
    #[serde(rename = "targets")]
    pub target: String,
    /// There is one for each equation.
    pub outputs: Vec<Output>,
    /// The sum of the squared residuals, each times its row's weight.
    #[serde(with = "extended")]
    pub rss: f64,
    /// The share of the target's variance that is explained, or the least of several: NaN if it has none.
    #[serde(with = "extended")]
    pub r2: f64,
    /// The mean of the loss, if one was given that is not the squared one.
    pub loss: Option<f64>,
    /// The rows that were used, once for each output.
    pub rows: usize,
    /// The rows, less the number of independent parameters.
    pub degrees_of_freedom: usize,
    /// There is one if the noise is known: from error bars, or for counts.
    pub chi_squared: Option<ChiSquared>,
    /// There is one if some rows are replicates.
    pub lack_of_fit: Option<LackOfFit>,
    /// Akaike's criterion. Of models for the same rows, that with the least should predict best.
    #[serde(with = "extended")]
    pub aic: f64,
    /// The same with a correction for few rows. It is infinite if too few are to spare.
    #[serde(with = "extended")]
    pub aicc: f64,
    /// Schwarz's Bayesian criterion.
    #[serde(with = "extended")]
    pub bic: f64,
    /// Its share of the evidence among the candidates (Akaike's weight), which is 1 if it was alone.
    pub weight: f64,
    /// The other candidates, of which the best comes first. A model file does not hold them.
    #[serde(skip)]
    pub rivals: Vec<Calibration>,
    /// The calibration ran on this device.
    pub device: String,
    /// The generations of the search.
    pub generations: u64,
    /// Whether that count and the seed repeat the run. They may not if it ran well past its time.
    pub repeatable: bool,
    /// Why the search ended.
    pub stop: Stop,
    /// How long it took. A model file does not hold that.
    #[serde(skip)]
    pub elapsed: Duration,
    /// These notes say which rows were left out, and how names were read. A model file does not hold them.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// Reasons to doubt the values, such as parameters that the data cannot tell apart.
    pub warnings: Vec<String>,
    /// Its target is that of the first output.
    #[serde(skip)]
    pub(crate) schema: Arc<Schema>,
    /// The curves read the inputs, and then these.
    pub(crate) symbols: Vec<Symbol>,
    pub(crate) groupings: Vec<Grouping>,
    /// There is none if the noise is unknown and no row is to spare.
    pub(crate) covariance: Option<CovarianceFactor>,
    pub(crate) options: Options,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) motion: Option<Motion>,
}

/// One fitted parameter, or a quantity that is derived from those.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The formula knows the parameter by this name.
    pub name: String,
    /// This value fits best.
    #[serde(with = "extended")]
    pub value: f64,
    /// There is none if it is at a bound, or the data do not determine it, or no row is to spare.
    pub standard_error: Option<f64>,
    /// The confidence interval. An end is infinite if the data set no limit on that side.
    #[serde(with = "extended::ends")]
    pub interval: Option<[f64; 2]>,
    /// Whether the interval is that of the profile likelihood, since the standard error would mislead.
    pub is_profiled: bool,
    /// Whether its bounds gave it no choice.
    pub is_fixed: bool,
}

/// One of the quantities that a calibration explains.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    /// The header of its column.
    pub target: String,
    /// Its formula, with every digit of the values in place of the parameters that all rows share.
    pub formula: String,
    /// The rows on which it was fitted.
    pub rows: usize,
    /// The sum of its squared residuals, each times its row's weight.
    #[serde(with = "extended")]
    pub rss: f64,
    /// The share of its variance that is explained: NaN if it has none.
    #[serde(with = "extended")]
    pub r2: f64,
    /// How its rows scatter.
    pub noise: NoiseModel,
    /// Its error bars, as a column or a formula.
    pub(crate) sigma: Option<String>,
    /// This is the text of `expr`. A function has none.
    pub(crate) shape: Option<String>,
    /// It reads the inputs, the symbols and any states, and may have the user's operators.
    #[serde(skip)]
    pub(crate) expr: Option<Expr>,
    /// A function's is lost when it is stored.
    #[serde(skip)]
    pub(crate) curve: Option<Curve>,
    /// This is the noise of a new row whose weight is not known, if that can be said.
    pub(crate) typical: Option<Noise>,
    /// This is a row's weight as a formula over the table, and the noise at a weight of 1.
    pub(crate) weighted: Option<(String, Noise)>,
}

/// A symbol is a parameter as the formula has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Symbol {
    pub name: String,
    /// It may have a value for each label of one of the groupings.
    pub grouping: Option<usize>,
}

/// A grouping is a column that sorts the rows into groups.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Grouping {
    /// This says how the column was read. Its category is the first label.
    pub input: Input,
    pub labels: Vec<String>,
}

impl Estimate {
    /// Returns the value to the second digit of its standard error, and that error, if it has one.
    pub fn rounded(&self) -> (String, Option<String>) {
        self.constant().rounded()
    }

    /// Returns the ends of its interval, each to the second digit of its distance from the value.
    pub fn rounded_interval(&self) -> Option<[String; 2]> {
        let distances = self.interval?.map(|end| (end - self.value).abs());
        let end = |(end, distance): (f64, f64)| {
            // An end that is near zero beside its distance still shows its own size.
            let error = self.standard_error.unwrap_or(distance).min(distance).min(end.abs());
            let error =
                if distance.is_finite() { error.max(1e-2 * end.abs().min(distance)) } else { f64::NAN };
            let is_small = self.is_profiled || end.abs() >= distance;
            let error = if is_small { error } else { self.standard_error.unwrap_or(error) };
            Constant { value: end, standard_error: Some(error), ..self.constant() }.rounded().0
        };
        let [low, high] = self.interval?;
        Some([(low, distances[0]), (high, distances[1])].map(end))
    }

    pub(crate) fn constant(&self) -> Constant {
        Constant {
            name: Some(self.name.clone()),
            value: self.value,
            standard_error: self.standard_error,
            unit: None,
        }
    }
}

impl Calibration {
    /// Returns the columns that it reads, and then those that group its rows, each by its first label.
    pub fn inputs(&self) -> Vec<Input> {
        self.schema
            .inputs
            .iter()
            .chain(self.groupings.iter().map(|grouping| &grouping.input))
            .chain(self.motion.iter().flat_map(|motion| &motion.runs))
            .cloned()
            .collect()
    }

    /// Returns the number of operators, inputs, parameters and constants in its formulas. A function has none.
    pub fn size(&self) -> usize {
        self.outputs
            .iter()
            .flat_map(|output| &output.expr)
            .chain(self.motion.iter().flat_map(Motion::rates))
            .map(Expr::size)
            .sum()
    }

    /// Returns the covariance of the parameters at two positions. It is 0 for one at a bound, and NaN for one that
    /// has no standard error for another reason.
    pub fn covariance(&self, first: usize, second: usize) -> f64 {
        match &self.covariance {
            Some(factor)
                if [first, second]
                    .iter()
                    .any(|&at| self.parameters[at].is_fixed || self.is_at_bound(at, factor)) =>
            {
                0.0
            }
            Some(factor) if self.have_errors(first, second) => factor.covariance(first, second),
            _ => f64::NAN,
        }
    }

    /// Returns their correlation, which is NaN unless both have standard errors.
    pub fn correlation(&self, first: usize, second: usize) -> f64 {
        match &self.covariance {
            Some(_) if self.have_errors(first, second) && first == second => 1.0,
            Some(factor) if self.have_errors(first, second) => factor.correlation(first, second),
            _ => f64::NAN,
        }
    }

    fn have_errors(&self, first: usize, second: usize) -> bool {
        self.parameters[first].standard_error.is_some() && self.parameters[second].standard_error.is_some()
    }

    fn is_at_bound(&self, at: usize, factor: &CovarianceFactor) -> bool {
        self.parameters[at].interval.is_some() && factor.error(at) == 0.0
    }

    /// Describes its noise, its chi-squared and its lack of fit, in a sentence for each that it has.
    pub fn remarks(&self) -> Vec<String> {
        let rounded =
            |value: f64, digits| evolute_core::print_number(value, evolute_core::Digits::Significant(digits));
        let is_weighted = self.options.weights.is_some();
        let noises = self
            .outputs
            .iter()
            .filter(|output| output.sigma.is_none() && self.loss.is_none() && output.typical.is_some());
        let noise = |output: &Output| match self.outputs.len() {
            1 => output.noise.summary(is_weighted),
            _ => output.noise.summary(is_weighted).replacen(
                "Noise",
                &format!("Noise in {}", output.target.escape_debug()),
                1,
            ),
        };
        let mut remarks: Vec<String> = noises.map(noise).collect();
        if let Some(chi_squared) = self.chi_squared {
            let ChiSquared { value, degrees_of_freedom } = chi_squared;
            let judged = chi_squared.reduced().zip(chi_squared.p_value());
            let judged = judged
                .map(|(reduced, p)| format!(": reduced {}, p = {}", rounded(reduced, 3), rounded(p, 2)));
            remarks.push(format!(
                "Chi-squared {} on {degrees_of_freedom} degrees of freedom{}.",
                rounded(value, 5),
                judged.unwrap_or_default()
            ));
        }
        remarks.extend(self.lack_of_fit.map(|LackOfFit { f, degrees_of_freedom: [above, below], p_value, .. }| {
            format!("Lack of fit beside the replicates: F = {} on {above} and {below} degrees of freedom, p = {}.", rounded(f, 3), rounded(p_value, 2))
        }));
        remarks
    }

    /// Returns the level of its intervals in percent, for reading.
    #[doc(hidden)]
    pub fn percentage(&self) -> String {
        evolute_core::print_number(100.0 * self.level, evolute_core::Digits::Significant(8))
    }

    pub(crate) fn layout(&self) -> Layout {
        let sizes: Vec<usize> = self.groupings.iter().map(|grouping| grouping.labels.len()).collect();
        Layout::new(self.symbols.iter().map(|symbol| symbol.grouping).collect(), &sizes)
    }

    /// Returns the names of the curves' variables. A symbol that differs by group is followed by its column if it is
    /// to be `indexed`.
    pub(crate) fn variable_names(&self, indexed: bool) -> Vec<String> {
        let symbol = |symbol: &Symbol| match symbol.grouping.filter(|_| indexed) {
            Some(grouping) => format!("{}[{}]", symbol.name, self.groupings[grouping].input.name),
            None => symbol.name.clone(),
        };
        self.schema
            .inputs
            .iter()
            .map(|input| input.name.clone())
            .chain(self.symbols.iter().map(symbol))
            .chain(self.motion.iter().flat_map(|motion| motion.states.clone()))
            .collect()
    }
}

/// Stores a number that may not be finite, which JSON lacks, as a word such as `inf`.
mod extended {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Number(f64),
        Word(String),
    }

    impl Stored {
        fn of(value: f64) -> Self {
            if value.is_finite() { Self::Number(value) } else { Self::Word(value.to_string()) }
        }

        fn value<E: Error>(self) -> Result<f64, E> {
            match self {
                Self::Number(value) => Ok(value),
                Self::Word(word) => word.parse().map_err(E::custom),
            }
        }
    }

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        Stored::of(*value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        Stored::deserialize(deserializer)?.value()
    }

    pub mod ends {
        use super::{Deserialize, Deserializer, Serialize, Serializer, Stored};

        pub fn serialize<S: Serializer>(ends: &Option<[f64; 2]>, serializer: S) -> Result<S::Ok, S::Error> {
            ends.map(|ends| ends.map(Stored::of)).serialize(serializer)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[f64; 2]>, D::Error> {
            let ends = Option::<[Stored; 2]>::deserialize(deserializer)?;
            ends.map(|[low, high]| Ok([low.value()?, high.value()?])).transpose()
        }
    }
}
