//! Exact nearest neighbours among rows that stay in the caller's memory.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use evolute_neighbours::{Index, Points};

use crate::device::{Processor, cpu_name};
use crate::model::{LoadedIndex, LoadedIndexes};
use crate::{Device, Error, Float, Metric};

/// When points times queries times dimensions reach this, a few cores take about as long as a GPU takes to
/// start.
const WORTH_A_GPU: f64 = 2e11;
/// An observer is called after about this much of the same product.
const WORK_IN_A_PART: usize = 1 << 36;
/// This many queries keep every core busy.
const LEAST_QUERIES_IN_A_PART: usize = 8192;

/// Finds the nearest of some points. The answer is that of a brute force in float64, on every device.
///
/// It keeps no copy of the points on the host, so each search is given them again.
///
/// ```
/// use evolute::{Device, Metric, NeighbourIndex};
///
/// let points = [0.0, 0.0, 3.0, 4.0, 6.0, 8.0];
/// let index = NeighbourIndex::new(&points, 2, Metric::Euclidean, Device::Auto)?;
/// let found = index.search(&points, &[6.0, 8.0], 2)?;
/// assert_eq!((found.indices, found.distances), (vec![2, 1], vec![0.0, 5.0]));
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Debug)]
pub struct NeighbourIndex {
    pub(super) dimensions: usize,
    pub(super) metric: Metric,
    pub(super) device: Device,
    pub(super) loaded: Arc<LoadedIndexes>,
}

/// Each query's nearest points, ordered by distance and then by index.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Neighbours {
    /// The distances of the first query come first, then those of the next.
    pub distances: Vec<f64>,
    /// The row of the point at each distance, from 0.
    pub indices: Vec<usize>,
    /// The device that searched.
    pub device: String,
    /// What the user should be told.
    pub notes: Vec<String>,
}

impl Neighbours {
    /// Adds those of further queries.
    pub(super) fn append(&mut self, mut more: Self) {
        self.distances.append(&mut more.distances);
        self.indices.append(&mut more.indices);
        self.notes.append(&mut more.notes);
        self.device = more.device;
    }
}

impl NeighbourIndex {
    /// Checks `points`, which are rows of `dimensions` numbers, and copies them to a GPU if one is named.
    pub fn new<T: Float>(
        points: &[T],
        dimensions: usize,
        metric: Metric,
        device: Device,
    ) -> Result<Self, Error> {
        let points = rows(points, dimensions)?;
        let named = if device == Device::Auto { Device::Cpu } else { device };
        let first = match on_gpu(points, metric, named, &mut Vec::new())? {
            Some(opened) => opened,
            None => LoadedIndex { index: Index::new(points, metric, None).map_err(fault)?, name: cpu_name() },
        };
        Ok(Self {
            dimensions,
            metric,
            device,
            loaded: Arc::new(LoadedIndexes { first, later: OnceLock::new() }),
        })
    }

    /// Returns the `k` nearest of `points` to each row of `queries`. They must be the points that it was made
    /// from.
    pub fn search<T: Float, Q: Float>(
        &self,
        points: &[T],
        queries: &[Q],
        k: usize,
    ) -> Result<Neighbours, Error> {
        self.search_with(points, queries, k, |_| ControlFlow::Continue(()))
    }

    /// Does the same, and now and then tells `observer` how many queries are done. If that breaks, the result
    /// has only those.
    pub fn search_with<T: Float, Q: Float>(
        &self,
        points: &[T],
        queries: &[Q],
        k: usize,
        mut observer: impl FnMut(usize) -> ControlFlow<()>,
    ) -> Result<Neighbours, Error> {
        self.search_rows(rows(points, self.dimensions)?, rows(queries, self.dimensions)?, k, &mut observer)
    }

    fn search_rows(
        &self,
        points: Points<'_>,
        queries: Points<'_>,
        k: usize,
        observer: &mut dyn FnMut(usize) -> ControlFlow<()>,
    ) -> Result<Neighbours, Error> {
        let mut all = Neighbours::default();
        let numbers = points.rows() * self.dimensions;
        let large = numbers as f64 * queries.rows() as f64 >= WORTH_A_GPU;
        if self.device == Device::Auto
            && self.loaded.later.get().is_none()
            && !evolute_gpu::gpus_for(large).is_empty()
        {
            let opened = on_gpu(points, self.metric, self.device, &mut all.notes).unwrap_or_else(|error| {
                all.notes.push(format!("the search ran on the CPU: {error}"));
                None
            });
            self.loaded.later.get_or_init(|| opened);
        }
        let mut opened = self.loaded.later.get().and_then(Option::as_ref).unwrap_or(&self.loaded.first);
        let parts = (queries.rows() / (WORK_IN_A_PART / numbers.max(1)).max(LEAST_QUERIES_IN_A_PART)).max(1);
        for part in 0..parts {
            let [start, end] = [part, part + 1].map(|part| queries.rows() * part / parts);
            let search =
                |on: &LoadedIndex| on.index.search(points, queries.part(start..end), k).map_err(fault);
            let mut found = match search(opened) {
                Ok(found) => found,
                Err(error) => {
                    self.device.fall_back(opened, error, &mut all.notes)?;
                    opened = &self.loaded.first;
                    search(opened)?
                }
            };
            if part == 0 {
                all.distances = found.distances;
                all.indices = found.indices;
            } else {
                all.distances.append(&mut found.distances);
                all.indices.append(&mut found.indices);
            }
            if observer(end).is_break() {
                break;
            }
        }
        Ok(Neighbours { device: opened.name.clone(), ..all })
    }
}

impl Processor for LoadedIndex {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn is_host(&self) -> bool {
        self.index.is_on_host()
    }
}

fn on_gpu(
    points: Points<'_>,
    metric: Metric,
    device: Device,
    notes: &mut Vec<String>,
) -> Result<Option<LoadedIndex>, Error> {
    let Some(gpu) = device.open_for_neighbours(notes)? else { return Ok(None) };
    let index = Index::new(points, metric, Some(&*gpu)).map_err(fault)?;
    Ok(Some(LoadedIndex { index, name: gpu.name() }))
}

fn rows<T: Float>(values: &[T], dimensions: usize) -> Result<Points<'_>, Error> {
    Points::new(T::floats(values), dimensions).map_err(fault)
}

fn fault(error: evolute_neighbours::Error) -> Error {
    use evolute_neighbours::Error as Fault;
    match error {
        Fault::Device(error) => Error::backend(error),
        Fault::K { .. } | Fault::TooLarge { .. } => Error::Option(error.to_string()),
        _ => Error::Table(error.to_string()),
    }
}
