//! Which rows go to which stage.

use evolute_core::{Backend, Extremes, Feature, Loss, Observations, OwnedData, Rng};
use rayon::prelude::*;

use super::{NoiseShape, Rescaling, Sampling, stratified_sample};
use crate::config::{NoiseKind, TUNING, Technique};
use crate::job::{Job, scale_of};

/// The numbers of the table's rows that each stage uses.
pub(crate) struct Split {
    /// The rows of the search, in random order.
    pub searched: Vec<usize>,
    /// The rows to which the finish fits constants, which include the search's.
    pub training: Vec<usize>,
    /// The rows that check the error on new data.
    pub held_out: Vec<usize>,
}

impl Split {
    pub fn new(data: Observations<'_>, sampling: Sampling<'_>, job: &Job<'_>) -> Self {
        let count = data.target.len();
        let most_searched = TUNING.rows.confirming * job.row_scale;
        // An eighth more leaves the search all its rows once some are held out.
        let sampled = count.min(TUNING.rows.finishing.max(most_searched + most_searched / 8));
        let sampled = Rng::stream(job.settings.seed, &[]).sample(count, sampled);

        let mut split = Self { searched: Vec::new(), training: Vec::new(), held_out: Vec::new() };
        for (&row, is_held_out) in sampled.iter().zip(sampling.held_out(data, &sampled)) {
            if is_held_out { &mut split.held_out } else { &mut split.training }.push(row);
        }
        split.searched = split.training[..split.training.len().min(most_searched)].to_vec();
        let reach = if count > 2 * most_searched { Reach::Ranges } else { Reach::Signs };
        let extremes = extreme_rows(data.columns, &split.searched, reach);
        split.add_to_search(&extremes, data, sampling);
        split
    }

    /// Gives the search these `rows` that it lacks, but for those that must share a side with held-out ones.
    /// The finish still refuses a formula that fails on them.
    fn add_to_search(&mut self, rows: &[usize], data: Observations<'_>, sampling: Sampling<'_>) {
        if rows.is_empty() {
            return;
        }
        let units = sampling.units(data, &[rows, &self.held_out].concat());
        let (own, held) = units.split_at(rows.len());
        let earliest_held = match sampling {
            Sampling::Ordered(times) => self.held_out.iter().map(|&row| times[row]).reduce(f64::min),
            _ => None,
        };
        let stays_out = |(&row, unit): (&usize, &u64)| match sampling {
            Sampling::Ordered(times) => earliest_held.is_some_and(|earliest| times[row] >= earliest),
            Sampling::Groups(_) => held.contains(unit),
            Sampling::Unknown => {
                held.iter().zip(&self.held_out).any(|(other_unit, &other)| other_unit == unit && other != row)
            }
        };
        let added: Vec<usize> =
            rows.iter().zip(own).filter(|&pair| !stays_out(pair)).map(|(row, _)| *row).collect();
        added.into_iter().for_each(|row| self.force_into_search(row));
    }

    /// Gives the search a row that it cannot do without.
    pub fn force_into_search(&mut self, row: usize) {
        self.searched.push(row);
        self.held_out.retain(|other| *other != row);
        if !self.training.contains(&row) {
            self.training.push(row);
        }
    }

    /// The training rows, and then those held out.
    pub fn sample(&self) -> Vec<usize> {
        [&self.training[..], &self.held_out].concat()
    }
}

/// The rows that one device searches on, rescaled.
pub(crate) struct SearchRows {
    /// The rows that decide the archive.
    pub confirming: OwnedData,
    /// A few of them, on which every child is fitted.
    pub screening: OwnedData,
    pub rescaling: Rescaling,
}

impl SearchRows {
    /// Takes the searched rows of a [`Split`], in the table's own units, to be searched under this `kind` of noise.
    pub fn new(mut rows: OwnedData, kind: NoiseKind, job: &Job<'_>, device: &dyn Backend) -> Self {
        let noise = NoiseShape::of_target(kind, &rows.target);
        if !noise.is_even() {
            rows.weights = Some(noise.weights(&rows));
        }
        let rescaling = Rescaling::apply_to(&mut rows, noise, job.settings);
        let scale = scale_of(device);
        let most = TUNING.rows.confirming * scale;
        if scale < job.row_scale && rows.count() > most {
            rows = first_with_extremes(&rows, most);
        }
        let screened = if job.settings.uses(Technique::Sampling) {
            TUNING.rows.screening * scale.min(TUNING.device.most_screening_growth)
        } else {
            rows.count()
        };
        Self { screening: stratified_sample(&rows, screened).into_owned(), confirming: rows, rescaling }
    }
}

/// The first `count` of `rows`, and those that reach the columns' ranges and both classes.
fn first_with_extremes(rows: &OwnedData, count: usize) -> OwnedData {
    rows.with_part(0..rows.count(), |data| {
        let mut kept = Vec::from_iter(0..count);
        kept.extend(extreme_rows(data.columns, &kept, Reach::Ranges));
        if *data.loss == Loss::Logistic {
            kept.extend(extreme_rows(&[Feature::new(data.target, None)], &kept, Reach::Ranges));
        }
        OwnedData::from_observations(data, &kept)
    })
}

/// How much of each column a sample must show.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Every sign that it has, and zero if it has that.
    Signs,
    /// Those, and its least and greatest values, and the one nearest to zero.
    Ranges,
}

/// The rows that `sample` needs in order to have that `reach`. A formula that is finite on the sample could fail on them.
fn extreme_rows(columns: &[Feature<'_>], sample: &[usize], reach: Reach) -> Vec<usize> {
    let of_column = |column: &Feature<'_>| {
        let sign = |row: usize| column.at(row).partial_cmp(&0.0);
        let has_new_sign = |row: usize| sample.iter().all(|&other| sign(other) != sign(row));
        let has_new_value = |row: usize| sample.iter().all(|&other| column.at(other) != column.at(row));
        let is_needed = |&row: &usize| has_new_sign(row) || (reach == Reach::Ranges && has_new_value(row));
        let Extremes { least, greatest, nearest_zero } = column.extremes();
        Vec::from_iter([least, greatest, nearest_zero].into_iter().filter(is_needed))
    };
    let mut rows: Vec<usize> = columns.par_iter().flat_map_iter(of_column).collect();
    rows.sort_unstable();
    rows.dedup();
    rows
}
