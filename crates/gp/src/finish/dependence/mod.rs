//! Rows that are not independent, and what they are then worth as evidence.
//!
//! A formula can follow an error that many rows share, and leaving out one row does not show it. So where rows
//! come in [`clusters`] or as a [`series`], whole blocks are left out, and the choice counts the differences
//! between neighbouring rows apart from the few independent levels about which they vary.
//!
//! Groups and an order can be given. Otherwise [`batches`], repeats and serial correlation are looked for, in
//! that order.

mod batches;
mod clusters;
mod series;

use std::collections::HashSet;

use evolute_core::{Data, Expr, OwnedData, Parameters};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Polisher;
use super::choice::{Lengths, Shape, shortest};
use super::jacobian::Jacobian;
use crate::config::TUNING;
use crate::data::{Sampling, key, weight_of};
use clusters::Clusters;

/// How the rows were taken to depend on each other, in the choice and in every stated error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Dependence {
    /// Nothing was said, and nothing was noticed.
    #[default]
    Independent,
    /// Rows were noticed to repeat, with the same error each time.
    Repeats {
        /// The number of different ones.
        distinct: usize,
    },
    /// Several inputs were noticed to be constant within batches, each of which has an error of its own.
    Batches {
        /// The number of batches.
        count: usize,
    },
    /// The residuals were noticed to be correlated from one row of the table to the next.
    Serial {
        /// The correlation of successive residuals.
        correlation: f64,
    },
    /// The groups were given.
    Groups {
        /// The number of groups.
        count: usize,
    },
    /// The order was given.
    Ordered,
}

impl Dependence {
    /// What the user said.
    pub(crate) fn given(sampling: Sampling<'_>) -> Self {
        match sampling {
            Sampling::Unknown => Self::Independent,
            Sampling::Groups(codes) => {
                Self::Groups { count: HashSet::<u64>::from_iter(codes.iter().copied().map(key)).len() }
            }
            Sampling::Ordered(_) => Self::Ordered,
        }
    }
}

/// A formula as the choice among dependent rows sees it.
pub(super) struct Contender<'a> {
    pub genotype: &'a Expr,
    pub shape: Shape,
    /// The factor of the extrapolation penalty.
    pub extrapolation: f64,
    /// The factor by which leaving each row out raises its loss. It is large where a constant serves one row alone.
    pub optimism: f64,
}

enum Structure {
    Clusters(Clusters),
    /// With the residuals of the recommended formula. A closer one may have followed the errors, and hide how they persist.
    Series(Vec<f64>),
}

/// Some rows of the finish's sample, in the order in which they were taken, and how they depend on each other.
pub(super) struct DependentRows {
    /// Their weights include the noise model's.
    pub rows: OwnedData,
    /// The user's weight of each.
    pub user_weights: Vec<f64>,
    structure: Structure,
    pub dependence: Dependence,
}

/// The rows in order, before anything is known of how they depend on each other.
struct Inquiry<'a> {
    polisher: &'a Polisher<'a>,
    rows: OwnedData,
    contenders: &'a [Contender<'a>],
    /// Whether the user gave the order.
    is_ordered: bool,
}

impl DependentRows {
    /// The dependence that matters to `contenders`, if there is any, and their lengths under it. The sample holds the
    /// table's rows of these `numbers`, and were they independent the contender at the place `best` would win.
    pub fn find(
        polisher: &Polisher<'_>,
        sampling: Sampling<'_>,
        numbers: &[usize],
        contenders: &[Contender<'_>],
        best: usize,
    ) -> Option<(Self, Lengths)> {
        let mut places = Vec::from_iter(0..numbers.len().min(TUNING.rows.dependence));
        places.sort_by_key(|&place| numbers[place]);
        if let Sampling::Ordered(times) = sampling {
            places.sort_by(|&a, &b| times[numbers[a]].total_cmp(&times[numbers[b]]));
        }
        let inquiry = Inquiry {
            polisher,
            rows: polisher.with_sample(|data: Data<'_>| OwnedData::from_data(data, &places)),
            contenders,
            is_ordered: matches!(sampling, Sampling::Ordered(_)),
        };
        let given = Dependence::given(sampling);
        let (structure, dependence, lengths) = match sampling {
            Sampling::Groups(codes) => {
                let groups = Clusters::of(places.iter().map(|&place| key(codes[numbers[place]])))?;
                let (lengths, _) = clusters::lengths(&groups, &inquiry);
                (Structure::Clusters(groups), given, lengths)
            }
            Sampling::Ordered(_) => {
                let (structure, _, lengths) = inquiry.series(best)?;
                (structure, given, lengths)
            }
            Sampling::Unknown => {
                inquiry.batches().or_else(|| inquiry.repeats(best)).or_else(|| inquiry.series(best))?
            }
        };
        let user_weights = places.iter().map(|&place| weight_of(&polisher.domain.sample, place)).collect();
        Some((Self { rows: inquiry.rows, user_weights, structure, dependence }, lengths))
    }

    /// Each row's residual at the size to expect had the fit seen neither it nor the rows that share its error.
    pub fn left_out(&self, jacobian: &Jacobian) -> Vec<f64> {
        match &self.structure {
            Structure::Clusters(clusters) => jacobian.left_out(&clusters::folds(clusters)),
            Structure::Series(errors) => series::expected_residuals(jacobian, errors),
        }
    }

    /// A Jacobian whose sums of products are those of `jacobian` under the correlation that its residuals show.
    /// This is the filling of the sandwich, for constants that were fitted to so many rows of which these are some.
    /// More rows of a series than these lie between them, and are taken to add nothing.
    pub fn correlated(&self, jacobian: &Jacobian, fitted: usize) -> Jacobian {
        match &self.structure {
            Structure::Clusters(clusters) => {
                let all_clusters = match self.dependence {
                    Dependence::Groups { count } => count,
                    _ => clusters.count(),
                };
                jacobian.mapped(clusters.filling(&jacobian.residuals, fitted, all_clusters))
            }
            Structure::Series(_) => jacobian.mapped(evolute_calibrate::series_filling(&jacobian.residuals)),
        }
    }
}

impl Inquiry<'_> {
    fn jacobian(&self, contender: usize) -> Jacobian {
        let genome = &self.polisher.job.settings.genome;
        let genotype = self.contenders[contender].genotype;
        Jacobian::of(genotype, &genome.counted_constants(genotype), genome, &self.rows)
    }

    /// That of a constant, against which every contender is measured.
    fn baseline(&self) -> Jacobian {
        let constant = Expr::constant(self.polisher.target.mean());
        Jacobian::of(&constant, &Parameters::of(&constant, |_, _| true), &Default::default(), &self.rows)
    }

    /// `measure` of each contender and its Jacobian.
    fn measure_all<T: Send>(&self, measure: impl Fn(&Contender<'_>, &Jacobian) -> T + Sync) -> Vec<T> {
        (0..self.contenders.len())
            .into_par_iter()
            .map(|place| measure(&self.contenders[place], &self.jacobian(place)))
            .collect()
    }

    /// The mean of the squares that add up to `sum`, or what rounding leaves if that is more.
    fn mean_square(&self, sum: f64) -> f64 {
        if sum.is_nan() {
            f64::INFINITY
        } else {
            (sum / self.rows.count() as f64).max(self.polisher.exact_loss)
        }
    }

    /// The contenders' lengths, given those of their `errors`.
    fn lengths(&self, errors: impl Iterator<Item = f64>) -> Vec<f64> {
        let length = |(contender, errors): (&Contender<'_>, f64)| {
            let errors = if errors.is_nan() { f64::INFINITY } else { errors };
            contender.shape.length_with(errors, self.rows.count())
        };
        self.contenders.iter().zip(errors).map(length).collect()
    }

    fn batches(&self) -> Option<(Structure, Dependence, Lengths)> {
        let (batches, constant_inputs) = batches::find(&self.rows)?;
        if constant_inputs.len() == self.rows.inputs().len() {
            // These are repeats or replicates.
            return None;
        }
        let (lengths, share_errors) = clusters::lengths(&batches, self);
        // In a designed experiment the same settings come again and again, and a formula may rightly use them.
        let best = self
            .polisher
            .job
            .settings
            .genome
            .phenotype(self.contenders[shortest(&lengths.lengths)?].genotype);
        let is_design =
            !batches.of_row.is_sorted() && best.variables().any(|input| constant_inputs.contains(&input));
        if !share_errors || is_design {
            return None;
        }
        let dependence = Dependence::Batches { count: batches.count() };
        Some((Structure::Clusters(batches), dependence, lengths))
    }

    fn series(&self, best: usize) -> Option<(Structure, Dependence, Lengths)> {
        let (lengths, correlation) = series::lengths(self, best)?;
        let errors = self.jacobian(shortest(&lengths.lengths)?).residuals;
        Some((Structure::Series(errors), Dependence::Serial { correlation }, lengths))
    }

    fn repeats(&self, best: usize) -> Option<(Structure, Dependence, Lengths)> {
        let tuning = &TUNING.dependence;
        let hash =
            |row: usize| self.rows.inputs().iter().map(|column| key(column[row])).fold(0, evolute_core::mix);
        let repeats = Clusters::of((0..self.rows.count()).map(hash))?;
        let has_many = repeats.count() as f64 <= tuning.most_distinct * self.rows.count() as f64;
        if !has_many || repeats.correlation(&self.jacobian(best).residuals) < tuning.repeat_correlation {
            return None;
        }
        let (lengths, _) = clusters::lengths(&repeats, self);
        let dependence = Dependence::Repeats { distinct: repeats.count() };
        Some((Structure::Clusters(repeats), dependence, lengths))
    }
}
