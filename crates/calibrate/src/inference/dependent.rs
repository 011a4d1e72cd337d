//! Rows that share their errors, and the Jacobian that has their correlation in its sums of products.
//!
//! That Jacobian is the filling of Huber's sandwich. Rows in [`Clusters`] each have an error of their cluster's
//! (random effects). In a series, errors are autoregressive of the first order.

use std::collections::HashMap;

use evolute_core::dot;

use crate::Dependence;
use crate::solve::objective::{Objective, Workspace};
use crate::solve::partition::{Cell, Partition};
use crate::solve::triangle::{Matrix, Triangle};

/// A column of which less than this share is left within the clusters is constant in each.
const ROUNDING: f64 = 1e-20;

/// These are rows in clusters, each of which may have an error of its own.
pub struct Clusters {
    /// This is the cluster of each row. They are numbered in the order of their first rows.
    pub of_row: Vec<usize>,
    sizes: Vec<usize>,
}

impl Clusters {
    /// Returns the clusters of rows that have the same key, unless there is only one or no row shares its key.
    pub fn of(keys: impl Iterator<Item = u64>) -> Option<Self> {
        let mut numbers = HashMap::new();
        let mut clusters = Self { of_row: Vec::new(), sizes: Vec::new() };
        for key in keys {
            let cluster = *numbers.entry(key).or_insert(clusters.count());
            clusters.sizes.resize(numbers.len(), 0);
            clusters.sizes[cluster] += 1;
            clusters.of_row.push(cluster);
        }
        (2..clusters.of_row.len()).contains(&clusters.count()).then_some(clusters)
    }

    /// Returns their number.
    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    fn sums(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count()];
        self.of_row.iter().zip(values).for_each(|(&cluster, value)| sums[cluster] += value);
        sums
    }

    /// Returns `values` less the means of their clusters.
    pub fn within(&self, values: &[f64]) -> Vec<f64> {
        let sums = self.sums(values);
        let less_mean =
            |(&cluster, value): (&usize, &f64)| value - sums[cluster] / self.sizes[cluster] as f64;
        let within: Vec<f64> = self.of_row.iter().zip(values).map(less_mean).collect();
        if dot(&within, &within) > ROUNDING * dot(values, values) { within } else { vec![0.0; values.len()] }
    }

    /// Returns the size of the cluster of a random row.
    pub fn typical_size(&self) -> f64 {
        self.sizes.iter().map(|size| size * size).sum::<usize>() as f64 / self.of_row.len() as f64
    }

    /// Returns the correlation of two `residuals` in one cluster, by the analysis of variance.
    pub fn correlation(&self, residuals: &[f64]) -> f64 {
        let rows = self.of_row.len() as f64;
        let count = self.count() as f64;
        let within = self.within(residuals);
        let within_squares = dot(&within, &within);
        let within_variance = within_squares / (rows - count);
        let between_variance = (dot(residuals, residuals) - within_squares) / (count - 1.0);
        let own_variance =
            (between_variance - within_variance) * (count - 1.0) / (rows - self.typical_size());
        (own_variance / (own_variance + within_variance)).max(0.0)
    }

    /// Returns the map from a column of a Jacobian to that of the filling, under the correlation that `residuals`
    /// show. These rows may be a sample of so many `rows` in so many `clusters`.
    pub fn filling(
        &self,
        residuals: &[f64],
        rows: usize,
        clusters: usize,
    ) -> impl Fn(&[f64]) -> Vec<f64> + use<'_> {
        let correlation = self.correlation(residuals);
        // The residuals' mean is 0, so they show one cluster's error too few.
        let shared = correlation * self.count() as f64 / (self.count() - 1) as f64;
        let shared = (shared * self.count() as f64 / clusters as f64).sqrt();
        let own = ((1.0 - correlation).max(0.0) * self.of_row.len() as f64 / rows as f64).sqrt();
        move |values| {
            let sums = self.sums(values).into_iter().map(|sum| shared * sum);
            values.iter().map(|value| own * value).chain(sums).collect()
        }
    }
}

/// Returns the correlation of successive `values`, from the size of their steps, which the ends of a trend do not
/// dilute.
pub fn autocorrelation(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    let steps = values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum::<f64>() / (count - 1.0);
    (1.0 - steps / (2.0 * variance)).max(0.0)
}

/// Returns what [`Clusters::filling`] does, for rows in a series.
pub fn series_filling(residuals: &[f64]) -> impl Fn(&[f64]) -> Vec<f64> + use<> {
    let rows = residuals.len() as f64;
    let seen = autocorrelation(residuals);
    // Fitting hides some of the correlation (Kendall, 1954).
    let correlation = (seen + (1.0 + 3.0 * seen) / rows).min(1.0 - 1.0 / rows);
    let innovation = (1.0 - correlation * correlation).sqrt();
    move |values| {
        let mut sums = values.to_vec();
        for row in (1..sums.len()).rev() {
            sums[row - 1] += correlation * sums[row];
            sums[row] *= innovation;
        }
        sums
    }
}

/// Returns the factor of the filling at `values`, and the fewest batches that an output has. `partition` is all
/// border. Each group is a series of its own.
pub(super) fn filling(
    objective: &Objective<'_>,
    partition: &Partition,
    values: &[f64],
    dependence: Dependence,
) -> (Triangle, usize) {
    let mut triangle = Triangle::default();
    triangle.reset(values.len(), values.len());
    let mut batches = usize::MAX;
    let mut workspace = Workspace::new(objective);
    for (index, output) in objective.outputs.iter().enumerate() {
        let cells = partition.blocks.iter().flat_map(|block| &block.cells);
        let cells: Vec<Cell> = cells.filter(|cell| cell.output == index).cloned().collect();
        workspace.linearise(partition, &cells, |place| (values[place], objective.domains[place]));
        let mut order = Vec::from_iter(0..output.rows());
        if dependence == Dependence::Series {
            let groups = |row: usize| output.groups.iter().map(move |groups| groups[row]);
            order.sort_by(|&a, &b| groups(a).cmp(groups(b)).then(output.keys[a].total_cmp(&output.keys[b])));
        }
        let column =
            |column: usize| Vec::from_iter(order.iter().map(|&row| workspace.matrix.column(column)[row]));
        let residuals = column(values.len());
        let clusters = Clusters::of(output.keys.iter().map(|key| key.to_bits()));
        let columns = (0..values.len()).map(column);
        let filled: Vec<Vec<f64>> = match (dependence, &clusters) {
            (Dependence::Series, _) => {
                let fill = series_filling(&residuals);
                columns.map(|column| fill(&column)).collect()
            }
            (Dependence::Batches, Some(clusters)) => {
                batches = batches.min(clusters.count());
                let fill = clusters.filling(&residuals, output.rows(), clusters.count());
                columns.map(|column| fill(&column)).collect()
            }
            (Dependence::Batches, None) => columns.collect(),
        };
        triangle.absorb(&mut Matrix::of_columns(&filled), 0);
    }
    (triangle, batches)
}
