//! A set of points that is ready to be searched.

use std::fmt;

use evolute_core::{BackendError, Floats};
use fearless_simd::Level;
use rayon::prelude::*;

use crate::nearest::{KnnSearch, Nearest};
use crate::normalizer::{Normalizer, float32_tolerance};
use crate::scan::scan;
use crate::shuffle::Shuffle;
use crate::{Accelerator, Error, Filter, Metric, NormalizedRows, Points, Side};

/// This many neighbours are sought at once, which bounds the working memory.
const BATCH: usize = 1 << 20;
/// This many queries are searched at once for each thread, however large `k` is.
const LEAST_BATCH: usize = 64;

/// `Neighbours` holds each query's `k` nearest points, ordered by distance and then by index.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Neighbours {
    /// The distances are stored query by query.
    pub distances: Vec<f64>,
    /// This holds the row of the point at each distance.
    pub indices: Vec<usize>,
    /// For this many queries a device could not tell enough points apart, and the CPU searched instead.
    pub cpu_fallbacks: usize,
}

/// `Index` holds checked points, and a device's copy of them if there is a device.
///
/// It does not keep the points themselves, so the caller passes them to each search.
pub struct Index {
    metric: Metric,
    shape: (usize, usize),
    pub(crate) level: Level,
    loaded: Option<Loaded>,
}

struct Loaded {
    filter: Box<dyn Filter>,
    normalizer: Normalizer,
    order: Shuffle,
}

impl Index {
    /// Without a device, searches run on the CPU.
    pub fn new(points: Points<'_>, metric: Metric, device: Option<&dyn Accelerator>) -> Result<Self, Error> {
        if points.rows() == 0 {
            return Err(Error::NoPoints);
        }
        points.check(metric, Side::Point)?;
        let load = |device: &dyn Accelerator| -> Result<Loaded, Error> {
            let normalizer = Normalizer::new(metric, points, points, float32_tolerance(points.dimensions()));
            let order = Shuffle::new(points.rows());
            let filter =
                device.load(NormalizedRows { normalizer: &normalizer, points, order: Some(order) })?;
            Ok(Loaded { filter, normalizer, order })
        };
        let loaded = device.map(load).transpose()?;
        Ok(Self { metric, shape: (points.rows(), points.dimensions()), level: Level::new(), loaded })
    }

    /// Returns whether its searches run on the CPU.
    pub fn is_on_host(&self) -> bool {
        self.loaded.is_none()
    }

    /// Returns the `k` nearest of `points` to each query. They must be those that the index was made from.
    pub fn search(&self, points: Points<'_>, queries: Points<'_>, k: usize) -> Result<Neighbours, Error> {
        if (points.rows(), points.dimensions()) != self.shape {
            return Err(Error::OtherPoints);
        }
        if queries.dimensions() != points.dimensions() {
            return Err(Error::Dimensions { points: points.dimensions(), queries: queries.dimensions() });
        }
        if !(1..=points.rows()).contains(&k) {
            return Err(Error::K { k, points: points.rows() });
        }
        queries.check(self.metric, Side::Query)?;
        let mut found = Neighbours::default();
        let count = queries.rows();
        let total = count.saturating_mul(k);
        let reserved = found.distances.try_reserve_exact(total).and(found.indices.try_reserve_exact(total));
        reserved.map_err(|_| Error::TooLarge { k, queries: count })?;

        let search = KnnSearch { level: self.level, metric: self.metric, points, k };
        let batch = (BATCH / k.max(8)).max(LEAST_BATCH * rayon::current_num_threads());
        for first in (0..count).step_by(batch) {
            evolute_core::unwind_if_cancelled();
            let queries = queries.part(first..count.min(first + batch));
            let nearest = match &self.loaded {
                Some(loaded) => loaded.search(&search, queries, &mut found.cpu_fallbacks)?,
                None => scan(&search, queries),
            };
            found.distances.resize((first + queries.rows()) * k, 0.0);
            found.indices.resize((first + queries.rows()) * k, 0);
            let outputs = found.distances[first * k..]
                .par_chunks_mut(k)
                .zip(found.indices[first * k..].par_chunks_mut(k));
            outputs.zip(nearest).with_min_len((1 << 12) / k).for_each(|((distances, indices), nearest)| {
                for ((distance, index), entry) in distances.iter_mut().zip(indices).zip(nearest.sorted(k)) {
                    (*distance, *index) = entry;
                }
            });
        }
        Ok(found)
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index")
            .field("metric", &self.metric)
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}

impl Loaded {
    fn search(
        &self,
        search: &KnnSearch<'_>,
        queries: Points<'_>,
        cpu_fallbacks: &mut usize,
    ) -> Result<Vec<Nearest>, Error> {
        let lists = self.filter.shortlists(
            NormalizedRows { normalizer: &self.normalizer, points: queries, order: None },
            search.k,
        )?;
        let is_valid = |list: &Vec<u32>| {
            list.len() >= search.k && list.iter().all(|&place| (place as usize) < search.points.rows())
        };
        if lists.len() != queries.rows() || !lists.iter().flatten().all(is_valid) {
            return Err(BackendError::Failed("the device gave neighbours that cannot be right".into()).into());
        }
        let refine = |(query, list): (usize, Option<Vec<u32>>)| {
            let mut nearest = Nearest::default();
            let query = queries.widened(query);
            for row in list.into_iter().flatten().map(|place| self.order.at(place as usize)) {
                nearest.refine(search, &query, row..row + 1);
            }
            nearest
        };
        let mut found: Vec<Nearest> =
            lists.into_par_iter().enumerate().with_min_len(32).map(refine).collect();
        // Distances that overflow are ties, though the device saw them apart.
        let unresolved: Vec<usize> =
            (0..found.len()).filter(|&query| found[query].radius().is_infinite()).collect();
        let rows: Vec<f64> = unresolved.iter().flat_map(|&query| queries.widened(query)).collect();
        let rest = scan(search, Points::new(Floats::F64(&rows), queries.dimensions())?);
        unresolved.iter().zip(rest).for_each(|(&query, nearest)| found[query] = nearest);
        *cpu_fallbacks += unresolved.len();
        Ok(found)
    }
}
