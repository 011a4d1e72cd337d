//! Predicts from the nearest training rows, and picks how many.

use std::sync::{Mutex, PoisonError};

use evolute_core::{Feature, Halt, Observations, Rng, row_major};
use evolute_network::Scaling;
use rayon::prelude::*;

use super::learner::MethodResult;
use super::quality::{Quality, relative};
use super::{batches, duplicates};
use crate::model::{Estimator, KnnModel};
use crate::{Device, Error, Knn, Metric, NeighbourIndex, Neighbours, Stop, Values};

/// The numbers of neighbours that are tried.
const CANDIDATES: [usize; 16] = [1, 2, 3, 4, 5, 6, 7, 9, 12, 15, 20, 27, 36, 48, 64, 100];
/// Validation leaves out as many rows as this many comparisons of coordinates allow, within the two bounds.
const VALIDATION_WORK: usize = 1 << 36;
const LEAST_VALIDATION_ROWS: usize = 256;
const MOST_VALIDATION_ROWS: usize = 10_000;
/// If the number of neighbours is given, validation only reports the error, and takes this many times fewer
/// rows.
const REPORTING: usize = 16;
/// The most copies of a row that are left out with it.
const MOST_DUPLICATES: usize = 32;
/// The neighbours that are held at once.
const BATCH: usize = 1 << 22;

/// Stores the rows, and chooses the number of neighbours by leave-one-out error. Once `halt` is due, it makes
/// do with the rows that it has left out so far.
pub(super) fn fit(
    options: &Knn,
    data: Observations<'_>,
    classes: usize,
    seed: u64,
    device: Device,
    halt: &Halt,
) -> Result<MethodResult, Error> {
    let count = data.target.len();
    let width = data.columns.len();
    if let Some(k) = options.neighbours.filter(|k| !(1..=count).contains(k)) {
        return Err(Error::Option(format!(
            "{k} neighbours were asked for, but there are {count} rows: ask for 1 to {count}"
        )));
    }
    // Among equal distances the first rows win, which in a sorted table would be its lowest targets.
    let repeats = count - duplicates::distinct(&duplicates::first_occurrences(data.columns));
    let is_shuffled = 2 * repeats >= count;
    let order = if is_shuffled { Rng::stream(seed, &[1]).sample(count, count) } else { (0..count).collect() };
    let mut scaling = options.scaled.then(|| Scaling::standard(data.columns));
    let mut points = row_major(data.columns, &order);
    if let Some(scaling) = &mut scaling {
        if options.metric == Metric::Cosine {
            // An angle is about the user's own origin, which a constant column has no spread to move.
            scaling.centres.fill(0.0);
            scaling.factors.iter_mut().filter(|factor| **factor == 0.0).for_each(|factor| *factor = 1.0);
        }
        points.par_chunks_mut(1024 * width).for_each(|points| scaling.apply(points));
    }
    let mut knn_model = KnnModel {
        k: options.neighbours.unwrap_or(1),
        metric: options.metric,
        by_distance: options.by_distance,
        scaling,
        points,
        targets: Feature::new(data.target, None).gather(&order),
        weights: data.weights.map(|_| order.iter().copied().map(relative(data)).collect()),
        places: is_shuffled.then(|| order.clone()),
        index: Mutex::default(),
    };

    let mut tried = options.neighbours.map_or(CANDIDATES.to_vec(), |k| vec![k]);
    // Rows that differ in their inputs are no copies.
    let holdout_groups = if repeats > 0 { duplicates::holdout_groups(data, 2) } else { (0..count).collect() };
    let mut sizes = vec![0; count];
    holdout_groups.iter().for_each(|&group| sizes[group] += 1);
    let most = sizes.into_iter().max().unwrap_or(1).min(MOST_DUPLICATES);
    tried.retain(|&k| k + most <= count);
    let reach = tried.last().map_or(count, |k| k + most);
    let size = (VALIDATION_WORK / knn_model.points.len()).min(MOST_VALIDATION_ROWS)
        / if options.neighbours.is_some() { REPORTING } else { 1 };
    let picked = Rng::stream(seed, &[])
        .sample(count, size.max(LEAST_VALIDATION_ROWS).min(BATCH.div_ceil(reach)).min(count));
    let mut rows: Vec<usize> = picked.into_iter().map(|point| order[point]).collect();
    let index = knn_model.index(device)?;
    let mut found = Neighbours::default();
    let seek = |inputs: &[f64]| {
        let mut queries = inputs.to_vec();
        knn_model.scaling.iter().for_each(|scaling| scaling.apply(&mut queries));
        found.append(index.search(&knn_model.points, &queries, reach)?);
        Ok(())
    };
    let done = batches::in_batches(
        data.columns,
        &rows,
        batches::for_neighbours(knn_model.points.len()),
        halt,
        seek,
    )?;
    let stop = match halt.reason() {
        Some(reason) if done < rows.len() => reason,
        _ => Stop::Converged,
    };
    rows.truncate(done);
    let validate = |k: usize, left_out: bool| {
        let mut outputs = vec![0.0; rows.len() * classes.max(1)];
        let is_own = |query: usize, point: usize| {
            left_out && holdout_groups[rows[query]] == holdout_groups[order[point]]
        };
        knn_model.votes(&found, k, &is_own, classes.max(1), &mut outputs);
        Quality::of(data, &rows, &outputs)
    };
    let trials: Vec<(usize, Quality)> = tried.iter().map(|&k| (k, validate(k, true))).collect();
    let best = trials.iter().min_by(|a, b| a.1.squared.total_cmp(&b.1.squared));
    let k = best.map_or(knn_model.k, |&(k, _)| k);
    let training = validate(k, false);
    knn_model.k = k;
    Ok(MethodResult {
        estimator: Estimator::Neighbours(knn_model),
        training,
        expected: best.map(|(_, quality)| (quality.loss, quality.accuracy)),
        held_out_rows: best.map_or(0, |_| rows.len()),
        refitted: false,
        chosen: k as u64,
        history: trials.iter().map(|(k, quality)| (*k as u64, quality.squared)).collect(),
        generations: 0,
        device: found.device,
        stop,
        earlier: Default::default(),
        notes: found.notes,
        failure: None,
        halt: halt.clone(),
    })
}

impl KnnModel {
    fn index(&self, device: Device) -> Result<NeighbourIndex, Error> {
        let last = || self.index.lock().unwrap_or_else(PoisonError::into_inner);
        let asked = device.to_string();
        let dimensions = self.points.len() / self.targets.len();
        if let Some((used, loaded)) = last().clone()
            && used == asked
        {
            return Ok(NeighbourIndex { dimensions, metric: self.metric, device, loaded });
        }
        let index = NeighbourIndex::new(&self.points, dimensions, self.metric, device)?;
        *last() = Some((asked, index.loaded.clone()));
        Ok(index)
    }

    /// Finds the `k` neighbours of each row of `inputs`, or else of each training row.
    pub fn nearest(&self, inputs: Option<&[f64]>, k: usize, device: Device) -> Result<Neighbours, Error> {
        let mut queries = inputs.map(<[f64]>::to_vec);
        // Scaling would make a number of an infinity, which the search is to refuse.
        let finite = queries.as_mut().filter(|queries| queries.iter().all(|value| value.is_finite()));
        self.scaling.iter().zip(finite).for_each(|(scaling, queries)| scaling.apply(queries));
        if let (None, Some(places)) = (&queries, &self.places) {
            let mut points: Vec<_> =
                places.iter().zip(self.points.chunks(self.points.len() / places.len())).collect();
            points.sort_unstable_by_key(|(place, _)| **place);
            queries = Some(points.into_iter().flat_map(|(_, point)| point).copied().collect());
        }
        let mut found =
            self.index(device)?.search(&self.points, queries.as_ref().unwrap_or(&self.points), k)?;
        self.places.iter().for_each(|places| found.indices.iter_mut().for_each(|row| *row = places[*row]));
        Ok(found)
    }

    /// Returns the prediction or the probabilities on each row of `inputs`. Those of a row that is not
    /// `complete` mean nothing.
    pub fn outputs(
        &self,
        inputs: &[f64],
        complete: &[bool],
        classes: usize,
        device: Device,
    ) -> Result<Values, Error> {
        let index = self.index(device)?;
        let width = self.points.len() / self.targets.len();
        let outputs = classes.max(1);
        let mut all = Values {
            values: vec![0.0; complete.len() * outputs],
            device: String::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
        };
        let batch = BATCH.div_ceil(self.k);
        let parts = inputs.chunks(batch * width).zip(complete.chunks(batch));
        for ((inputs, complete), values) in parts.zip(all.values.chunks_mut(batch * outputs)) {
            let mut queries = inputs.to_vec();
            self.scaling.iter().for_each(|scaling| scaling.apply(&mut queries));
            let incomplete = queries.chunks_mut(width).zip(complete).filter(|(_, whole)| !**whole);
            incomplete.for_each(|(query, _)| query.copy_from_slice(&self.points[..width]));
            let mut found = index.search(&self.points, &queries, self.k)?;
            self.votes(&found, self.k, &|_, _| false, outputs, values);
            all.notes.append(&mut found.notes);
            all.device = found.device;
        }
        Ok(all)
    }

    /// Fills `width` outputs for each query from its first `k` neighbours, without rows that are its
    /// own for as long as others remain.
    fn votes(
        &self,
        found: &Neighbours,
        k: usize,
        is_own: &(dyn Fn(usize, usize) -> bool + Sync),
        width: usize,
        outputs: &mut [f64],
    ) {
        let reach = found.indices.len() / (outputs.len() / width);
        let lists = found.distances.par_chunks(reach).zip(found.indices.par_chunks(reach));
        let queries = outputs.par_chunks_mut(width).zip(lists).enumerate().with_min_len(256);
        queries.for_each(|(query, (outputs, (distances, indices)))| {
            let all = distances.iter().copied().zip(indices.iter().copied());
            let [others, own] =
                [false, true].map(|own| all.clone().filter(move |(_, row)| is_own(query, *row) == own));
            self.vote(others.chain(own).take(k), outputs);
        });
    }

    /// Adds up the votes in `outputs`, which start at 0. `voters` are distances and rows, nearest first.
    fn vote(&self, voters: impl Iterator<Item = (f64, usize)> + Clone, outputs: &mut [f64]) {
        let (nearest, first) = voters.clone().next().expect("there is a neighbour");
        let mut total = 0.0;
        for (distance, row) in voters.clone() {
            // So neighbours at a distance of 0 share the whole vote.
            let closeness = if self.by_distance && distance > nearest { nearest / distance } else { 1.0 };
            let weight = closeness * self.weights.as_ref().map_or(1.0, |weights| weights[row]);
            total += weight;
            match outputs {
                [sum] => *sum += weight * (self.targets[row] - self.targets[first]),
                _ => outputs[self.targets[row] as usize] += weight,
            }
        }
        outputs.iter_mut().for_each(|output| *output /= total);
        if let [mean] = outputs {
            *mean += self.targets[first];
            return;
        }
        // A tie goes to the class with the nearer neighbour, and the probabilities say so by one bit.
        let top = outputs.iter().copied().fold(0.0, f64::max);
        if outputs.iter().filter(|&&share| share == top).count() > 1 {
            let winner =
                voters.map(|(_, row)| self.targets[row] as usize).find(|&class| outputs[class] == top);
            winner.into_iter().for_each(|class| outputs[class] = top.next_up());
        }
    }
}

/// Under the cosine metric, refuses a row whose `inputs` are all 0.
pub(super) fn check_directions(
    metric: Metric,
    inputs: &[Feature<'_>],
    place: impl Fn(usize) -> String,
) -> Result<(), Error> {
    if metric != Metric::Cosine {
        return Ok(());
    }
    match (0..inputs[0].rows()).find(|&row| inputs.iter().all(|column| column.at(row) == 0.0)) {
        None => Ok(()),
        Some(row) => Err(Error::Table(format!(
            "{}: every input of the row is 0, and a zero vector has no cosine distance; drop it or use another metric",
            place(row)
        ))),
    }
}
