//! Standard errors from the model's linearisation, and the parameters that the data leave open.

use crate::finish::covariance::Covariance;
use crate::finish::qr::Factor;
use crate::finish::svd::Svd;
use crate::model::Model;

/// Two parameters are almost redundant if their correlation is beyond this.
const CORRELATED: f64 = 0.999;

/// An uncertainty says how well the data determine each parameter.
#[derive(Clone, Debug)]
pub struct Uncertainty {
    /// Each parameter has one, unless it is at a bound or left open, or no row is to spare.
    pub standard_errors: Vec<Option<f64>>,
    /// This is the number of rows, less the number of independent parameters.
    pub degrees_of_freedom: usize,
    /// These are the reasons to doubt some of the values.
    pub warnings: Vec<ParameterWarning>,
}

/// A warning is a reason not to take some parameters' values as they stand.
#[derive(Clone, Debug, PartialEq)]
pub enum ParameterWarning {
    /// The others can undo a change in one of these. If it is alone, a small change has no effect.
    Redundant(Vec<usize>),
    /// These are almost redundant, and each is within three standard errors of zero.
    Correlated(Vec<usize>),
    /// This one is held by a bound.
    AtBound(usize),
}

impl Uncertainty {
    /// `rank` is the number of independent parameters, if that is known better than `factor` shows it.
    pub(crate) fn of(
        model: &Model,
        values: &[f64],
        factor: &Factor,
        rss: f64,
        rows: usize,
        rank: Option<usize>,
    ) -> Self {
        let (held, free): (Vec<usize>, Vec<usize>) =
            model.all().partition(|&parameter| model.is_at_bound(parameter, values[parameter]));
        let svd = Svd::of(&factor.columns, &free);
        let rank = rank.unwrap_or(svd.determined().len()).min(free.len());
        let degrees_of_freedom = rows.saturating_sub(rank);
        let covariance = Covariance::of_jacobian(svd, rank).times(rss / degrees_of_freedom as f64);

        let error = |index: usize| covariance.standard_error(index);
        let is_loose =
            |index: usize| error(index).is_some_and(|error| 3.0 * error > values[free[index]].abs());
        let redundant = groups(&free, |a, b| covariance.are_redundant(a, b));
        let correlated = groups(&free, |a, b| {
            is_loose(a) && is_loose(b) && covariance.correlation(a, b).abs() > CORRELATED
        });

        let mut warnings: Vec<ParameterWarning> =
            redundant.into_iter().map(ParameterWarning::Redundant).collect();
        warnings
            .extend(correlated.into_iter().filter(|group| group.len() > 1).map(ParameterWarning::Correlated));
        warnings.extend(
            held.into_iter().filter(|&parameter| !model.is_fixed(parameter)).map(ParameterWarning::AtBound),
        );
        let standard_errors =
            model.all().map(|parameter| error(free.binary_search(&parameter).ok()?)).collect();
        Self { standard_errors, degrees_of_freedom, warnings }
    }
}

/// Returns the connected groups of those `parameters` that are `linked`, by their indices, to themselves.
fn groups(parameters: &[usize], linked: impl Fn(usize, usize) -> bool) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for index in (0..parameters.len()).filter(|&index| linked(index, index)) {
        let joined = groups.extract_if(.., |group| group.iter().any(|&other| linked(index, other)));
        let mut group: Vec<usize> = joined.flatten().chain([index]).collect();
        group.sort_unstable();
        groups.push(group);
    }
    groups.iter().map(|group| group.iter().map(|&index| parameters[index]).collect()).collect()
}
