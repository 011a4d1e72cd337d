//! Losses and linear scaling: the device sums each chunk of rows, and the host adds the chunks.
//!
//! Adding them here keeps that pass in float64 and in a fixed order on any device, whether it has
//! float64 or not and wherever the launches were cut.

use std::sync::Arc;

use evolute_core::{BackendError, Data, Loss, Mode, Moments, Program, Scaling, Scorer, TargetSummary};
use rayon::prelude::*;

use crate::drivers::Driver;
use crate::formulas::encode::Output;
use crate::formulas::launch::Request;
use crate::formulas::operators::refuse_special;
use crate::formulas::table::Table;
use crate::runtime::device::Device;
use crate::runtime::layout::{CHUNK_ROWS, Layout};
use crate::runtime::real::Real;

pub(crate) struct GpuScorer<D: Driver, T> {
    /// These are the inputs, then the target, the centred target and the weights.
    table: Table<D, T>,
    target: TargetSummary,
    loss: Loss,
    mode: Mode,
    /// These are the sums over each chunk that are the same for every program.
    chunks: Vec<Sums>,
}

impl<D: Driver, T: Real> GpuScorer<D, T> {
    pub fn new(device: &Arc<Device<D>>, data: Data<'_>, mode: Mode) -> Self {
        let target = TargetSummary::of(data);
        let (rows, inputs) = (data.target.len(), data.columns.len());
        let weight = |row: usize| data.weights.map_or(1.0, |weights| target.weight(weights[row]));
        let layout = Layout::new(device.for_gpu, T::PRECISION, rows);
        let table = Table::new(device, layout, rows, inputs + 3, |column, row| {
            let source = row.min(rows - 1);
            match column.checked_sub(inputs) {
                None => data.columns[column][source],
                Some(0) => data.target[source] * target.unit,
                Some(1) => target.centred(data.target[source]),
                Some(_) if row < rows => weight(row),
                Some(_) => 0.0,
            }
        });
        let chunk = |(index, values): (usize, &[f64])| {
            let mut sums = Sums::default();
            for (&y, row) in values.iter().zip(index * CHUNK_ROWS..) {
                let weight = T::PRECISION.round(weight(row));
                sums.weight += weight;
                sums.target += weight * T::PRECISION.round(target.centred(y));
            }
            sums
        };
        let chunks = data.target.par_chunks(CHUNK_ROWS).enumerate().map(chunk).collect();
        Self { table, target, loss: data.loss.clone(), mode, chunks }
    }

    fn scaling(&self, sums: &Sums) -> Scaling {
        self.target.scaling(sums.moments, T::PRECISION)
    }
}

impl<D: Driver, T: Real> Scorer for GpuScorer<D, T> {
    fn losses(&self, programs: &[Program]) -> Result<Vec<f64>, BackendError> {
        refuse_special(programs.iter().filter_map(Program::special_function))?;
        let mut totals = vec![0.0; programs.len()];
        let with_loss: Vec<Program>;
        let (output, programs) = match &self.loss {
            Loss::Squared => (Output::Loss, programs),
            Loss::Logistic => (Output::LogLoss, programs),
            Loss::Given(loss) => {
                with_loss =
                    programs.par_iter().map(|program| program.under(loss, self.table.columns - 3)).collect();
                (Output::Sum, &with_loss[..])
            }
        };
        let request = Request { output, unit: self.target.unit as f32, mode: self.mode };
        self.table.run(programs, request, &mut totals, |total, _, chunks| {
            chunks.iter().for_each(|&chunk| total[0] += chunk.into());
        })?;
        Ok(totals.into_iter().map(|total| self.target.loss(total)).collect())
    }

    fn scalings(&self, programs: &[Program]) -> Result<Vec<Scaling>, BackendError> {
        refuse_special(programs.iter().filter_map(Program::special_function))?;
        let mut totals = vec![Sums::default(); programs.len()];
        let request = Request { output: Output::Moments, unit: self.target.unit as f32, mode: self.mode };
        self.table.run(programs, request, &mut totals, |total, first_row, results| {
            for (result, chunk) in results.as_chunks().0.iter().zip(&self.chunks[first_row / CHUNK_ROWS..]) {
                let [shift, sum, squares, products] = result.map(T::into);
                total[0].add(Sums { moments: Moments { shift, sum, squares, products }, ..*chunk });
            }
        })?;
        Ok(totals.par_iter().with_min_len(8192).map(|sums| self.scaling(sums)).collect())
    }
}

/// `Sums` holds a program's moments over some rows, with what it takes to move them to another shift.
#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    moments: Moments,
    /// This is the sum of `weight`.
    weight: f64,
    /// This is the sum of `weight * centred`.
    target: f64,
}

impl Sums {
    /// Takes in more rows. The shift follows the mean, so nothing cancels however the rows are sorted.
    fn add(&mut self, other: Sums) {
        let weight = self.weight + other.weight;
        let part = if weight > 0.0 { other.weight / weight } else { 0.0 };
        let shift = self.moments.shift + part * (other.moments.shift - self.moments.shift);
        let (a, b) = (self.about(shift), other.about(shift));
        let (sum, squares, products) = (a.sum + b.sum, a.squares + b.squares, a.products + b.products);
        *self = Sums {
            moments: Moments { shift, sum, squares, products },
            weight,
            target: self.target + other.target,
        };
    }

    fn about(&self, shift: f64) -> Moments {
        let old = self.moments;
        let step = old.shift - shift;
        let sum = old.sum + self.weight * step;
        Moments {
            shift,
            sum,
            squares: old.squares + step * (old.sum + sum),
            products: old.products + step * self.target,
        }
    }
}
