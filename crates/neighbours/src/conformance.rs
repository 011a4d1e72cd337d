//! Holds a processor to a float64 brute force, on the data that goes wrong in others.

use evolute_core::conformance::Effort;
use evolute_core::{Floats, Rng};

use crate::{Accelerator, Error, Index, Metric, Points};

/// `Kind` says how the numbers of a case are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Normal,
    /// There are few different values, so that distances tie and points repeat.
    Lattice,
    /// There are three tight clusters, far from the origin and from each other.
    Clusters,
    /// Most rows are ordinary, but some are a million million times larger or smaller, and some far beyond.
    Outliers,
    /// Each row is a little further along a line.
    Sorted,
    /// The numbers are of about this size.
    Scaled(f64),
}

#[derive(Clone, Copy, Debug)]
struct Case {
    kind: Kind,
    points: usize,
    queries: usize,
    dimensions: usize,
    k: usize,
    float32: bool,
}

impl Case {
    fn draw(&self, rng: &mut Rng, rows: usize) -> Vec<f64> {
        let mut values = Vec::new();
        for row in 0..rows {
            let (cluster, far) = (rng.below(3) as f64, if self.float32 { 1e4 } else { 1e10 });
            let stretch = *[1e12, 1e-12, 1e30, 1e-30].get(rng.below(40)).unwrap_or(&1.0);
            values.extend((0..self.dimensions).map(|column| match self.kind {
                Kind::Normal => rng.normal(),
                Kind::Lattice => rng.below(3) as f64 + f64::from(column == 0),
                Kind::Clusters => far * (1.0 + (cluster + column as f64) % 3.0) + 0.1 * rng.normal(),
                Kind::Outliers => stretch * rng.normal(),
                Kind::Sorted => (1 + row * column) as f64 / rows as f64,
                Kind::Scaled(scale) => scale * rng.sign() * rng.uniform(0.01, 1.0),
            }));
        }
        values
    }

    fn check(
        &self,
        metric: Metric,
        index: &dyn Fn(Points<'_>, Metric) -> Result<Index, Error>,
    ) -> Result<(), String> {
        let mut rng = Rng::stream(7, &[self.points as u64, self.dimensions as u64]);
        let mut wide = self.draw(&mut rng, self.points);
        wide.extend(self.draw(&mut rng, self.queries));
        // The last query is a point.
        let last = wide.len() - self.dimensions;
        wide.copy_within(..self.dimensions, last);
        let narrow: Vec<f32> = wide.iter().map(|&x| x as f32).collect();
        let values = if self.float32 { Floats::F32(&narrow) } else { Floats::F64(&wide) };
        let all = Points::new(values, self.dimensions).map_err(|error| error.to_string())?;
        let (points, queries) = (all.part(0..self.points), all.part(self.points..all.rows()));
        let found = index(points, metric).and_then(|index| index.search(points, queries, self.k));
        let found = found.map_err(|error| error.to_string())?;
        for query in 0..self.queries {
            let row = queries.widened(query);
            let mut wanted: Vec<_> =
                (0..self.points).map(|at| (metric.distance(&row, points.row(at)), at)).collect();
            wanted.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (rank, wanted) in wanted.into_iter().take(self.k).enumerate() {
                let got = (found.distances[query * self.k + rank], found.indices[query * self.k + rank]);
                if got != wanted {
                    return Err(format!("neighbour {rank} of query {query} is {got:?}, not {wanted:?}"));
                }
            }
        }
        // Otherwise a device that did nothing would pass.
        if self.kind == Kind::Normal && self.dimensions > 2 && found.cpu_fallbacks > 0 {
            return Err(format!("{} queries on ordinary data fell back to the CPU", found.cpu_fallbacks));
        }
        Ok(())
    }
}

fn cases(effort: Effort) -> Vec<Case> {
    let case = |kind, points, queries, dimensions, k, float32| Case {
        kind,
        points,
        queries,
        dimensions,
        k,
        float32,
    };
    let mut cases = vec![case(Kind::Normal, 700, 20, 11, 3, true), case(Kind::Lattice, 300, 9, 3, 5, false)];
    if effort == Effort::Full {
        let kinds = [Kind::Normal, Kind::Lattice, Kind::Clusters, Kind::Outliers, Kind::Sorted];
        for (kind, float32) in kinds.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
            cases.extend([case(kind, 2500, 70, 4, 10, float32), case(kind, 500, 9, 37, 1, float32)]);
        }
        let scales =
            [(1.7e308, false), (1e200, false), (1e-200, false), (1e-320, false), (3e38, true), (1e-42, true)];
        cases.extend(scales.map(|(scale, float32)| case(Kind::Scaled(scale), 400, 9, 5, 40, float32)));
        cases.extend([
            case(Kind::Normal, 1, 1, 1, 1, false),
            case(Kind::Normal, 600, 9, 1, 4, true),
            case(Kind::Normal, 300, 300, 3, 300, false),
            case(Kind::Normal, 3000, 5, 3, 200, true),
            case(Kind::Normal, 400, 5, 301, 2, true),
            case(Kind::Normal, 20_000, 1, 16, 7, true),
        ]);
    }
    cases
}

pub(crate) fn check(
    effort: Effort,
    index: &dyn Fn(Points<'_>, Metric) -> Result<Index, Error>,
) -> Result<(), String> {
    for case in cases(effort) {
        for &metric in Metric::ALL {
            case.check(metric, index).map_err(|fault| format!("{metric} neighbours, {case:?}: {fault}"))?;
        }
    }
    Ok(())
}

/// Compares searches on `device` with a brute force. The error describes the first difference.
pub fn check_neighbours(device: &dyn Accelerator, effort: Effort) -> Result<(), String> {
    check(effort, &|points, metric| Index::new(points, metric, Some(device)))
        .map_err(|fault| format!("{}: {fault}", device.name()))
}
