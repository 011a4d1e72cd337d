//! Fits the constants of a whole batch on the device.
//!
//! The host uploads the plans and the starting points, and then only [`launches`] `kernels/fitting.h` on
//! the fits that have not ended. All of a fit's state is on the device and its own, so no result depends
//! on the rest of the batch or on where launches were cut.

mod launches;

use std::sync::Arc;

use evolute_core::{BackendError, BatchFitter, Data, Fit, Loss};
use rayon::prelude::*;

use crate::drivers::{DeviceError, Driver};
use crate::formulas::encode::kernel_enum;
use crate::formulas::operators::refuse_special;
use crate::formulas::table::Table;
use crate::formulas::tape::{LossFormulas, MOST_NODES, Tape};
use crate::runtime::device::{Device, Workload};
use crate::runtime::layout::{Layout, MOST_FORMULAS};
use crate::runtime::memory::Limits;
use crate::runtime::real::Real;

kernel_enum! {
    /// `Stage` says what a fit needs next.
    Stage {
        /// It needs a pass that gives the normal equations.
        Linearise,
        /// It needs the factor for the linear parameters, at the point of the last pass.
        Project,
        /// It needs the damped factor, at the best point.
        Damp,
        /// It needs a pass that gives the final loss and the poles.
        Assess,
        Done,
    }
}

kernel_enum! {
    /// The kernel knows these kinds of [`Loss`].
    LossKind { Squared, Logistic, Given }
}

/// These are the fields of the kernel's `progress` that the host uses, and the number of all of them.
const STAGE: usize = 0;
const PASSES: usize = 1;
const STEPS: usize = 2;
const TOLERANCE: usize = 3;
const CUTOFF: usize = 4;
const LOSS: usize = 5;
const POLE: usize = 6;
const FIELDS: usize = 11;

/// These are the steps that a fit under any loss but the squared one has beyond those it asks for.
const NEWTON_STEPS: usize = 4;
/// The kernel counts steps and passes in a `real`, which must do so exactly.
const MOST_STEPS: usize = 1 << 20;
/// One group solves for them all, in a time that grows with the cube of their number.
const MOST_PARAMETERS: usize = 1000;

pub(crate) struct GpuFitter<D: Driver, T> {
    /// These are the inputs, the target, and the root of each row's share of the total weight.
    table: Table<D, T>,
    loss: LossKind,
    given: Option<LossFormulas>,
    /// One group makes a pass over this many rows.
    chunk_rows: usize,
    chunks: usize,
}

/// `Recorded` is a fit with the tape of its formula.
struct Recorded<'a> {
    tape: Tape,
    fit: &'a mut Fit,
}

/// `Batch` holds some fits, as the kernel reads them.
struct Batch<T> {
    /// For each fit, this says where its plan, its state and its work start.
    starts: Vec<[u32; 4]>,
    plans: Vec<u32>,
    states: Vec<T>,
    /// The work takes this many numbers, without the tapes.
    work: usize,
    /// For each fit, this is the length of its tape in packs. They are in order, from the longest.
    tape_packs: Vec<usize>,
    /// For each fit, this is the work of a pass on one row.
    costs: Vec<u64>,
    /// This says whether tapes are in local memory.
    local: bool,
    /// No fit needs more, on a device that works.
    most_passes: usize,
}

impl<D: Driver, T: Real> GpuFitter<D, T> {
    pub fn new(device: &Arc<Device<D>>, data: Data<'_>) -> Self {
        let (rows, inputs) = (data.target.len(), data.columns.len());
        let largest = data.weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
        let weight = |row: usize| data.weights.map_or(1.0, |weights| weights[row] / largest);
        let total: f64 = (0..rows).map(weight).sum();
        let layout = Layout::for_fitting(device.for_gpu, T::PRECISION);
        let table =
            Table::new(device, layout, rows, inputs + 2, |column, row| match column.checked_sub(inputs) {
                None => data.columns[column][row.min(rows - 1)],
                Some(0) => data.target[row.min(rows - 1)],
                Some(_) if row < rows => (weight(row) / total).sqrt(),
                Some(_) => 0.0,
            });
        let chunk_rows = layout.fitting_chunk(rows);
        let (loss, given) = match data.loss {
            Loss::Squared => (LossKind::Squared, None),
            Loss::Logistic => (LossKind::Logistic, None),
            Loss::Given(loss) => (LossKind::Given, Some(LossFormulas::new(loss, inputs))),
        };
        Self { table, loss, given, chunk_rows, chunks: rows.div_ceil(chunk_rows) }
    }

    fn record(&self, fit: &Fit) -> Result<Tape, BackendError> {
        let (nodes, count) = (fit.expr.size(), fit.parameters.count());
        if nodes > MOST_NODES || count > MOST_PARAMETERS {
            return Err(BackendError::Unavailable(format!(
                "{} fits up to {MOST_PARAMETERS} constants in {MOST_NODES} nodes, not {count} in {nodes}; use \
                 the device `cpu`",
                self.table.device.info
            )));
        }
        let moving = if fit.steps == 0 { fit.parameters.linear() } else { count };
        let tape = Tape::record(&fit.expr, &fit.parameters, moving, self.given.as_ref());
        assert!(tape.columns + 2 <= self.table.columns, "a formula reads a column that the data lacks");
        Ok(tape)
    }

    /// The tape's memory holds the Cholesky factor between passes.
    fn tape_packs(&self, tape: &Tape) -> usize {
        let layout = self.table.layout;
        let order = tape.parameters + 1;
        (tape.slots * layout.slot_packs()).max((order * (order + 1) / 2).div_ceil(layout.pack))
    }

    fn pack_bytes(&self) -> usize {
        self.table.layout.pack * size_of::<T>()
    }

    /// Returns the first of `fits`, and more while they suit the same kernel and time and memory allow.
    fn gather(&self, fits: &[Recorded<'_>], limits: Limits) -> Batch<T> {
        let device = &self.table.device;
        let is_local = |packs: usize| packs * self.pack_bytes() <= device.local_memory;
        let tape_packs = self.tape_packs(&fits[0].tape);
        let local = is_local(tape_packs);
        let tape_bytes = if local { 0 } else { tape_packs * self.pack_bytes() };
        let most_cost =
            device.launch_budget(Workload::Fitting, T::PRECISION).most_work() / self.pass_rows() as u64;
        let mut batch = Batch {
            starts: Vec::new(),
            plans: Vec::new(),
            states: Vec::new(),
            work: 0,
            tape_packs: Vec::new(),
            costs: Vec::new(),
            local,
            most_passes: 0,
        };
        let mut cost = 0;
        for Recorded { tape, fit } in
            fits.iter().take_while(|Recorded { tape, .. }| is_local(self.tape_packs(tape)) == local)
        {
            batch.starts.push([batch.plans.len() / 4, batch.states.len(), batch.work, 0].map(|at| at as u32));
            batch.plans.extend(&tape.words);
            let steps =
                fit.steps.min(MOST_STEPS) + if self.loss == LossKind::Squared { 0 } else { NEWTON_STEPS };
            // A point takes up to four passes, and the end one.
            batch.most_passes = batch.most_passes.max(4 * (steps + 1) + 1);
            let mut progress = [0.0; FIELDS];
            progress[STAGE] = f64::from(Stage::Linearise as u8);
            progress[STEPS] = steps as f64;
            progress[TOLERANCE] = fit.tolerance;
            progress[CUTOFF] = fit.cutoff;
            batch.states.extend(progress.iter().chain(&tape.constants).map(|&value| T::round(value)));
            batch.work += 2 * tape.parameters + (2 + self.chunks) * tape.sums;
            batch.tape_packs.push(self.tape_packs(tape));
            batch.costs.push(tape.cost);
            cost += tape.cost;
            let work_bytes = batch.work * size_of::<T>() + batch.starts.len() * tape_bytes;
            if 2 * work_bytes >= limits.segment
                || size_of_val(&batch.plans[..]) >= limits.code
                || cost >= most_cost
            {
                break;
            }
        }
        batch
    }

    /// Returns the rows of the longest chunk, with padding.
    fn pass_rows(&self) -> usize {
        self.chunk_rows.min(self.table.padded())
    }

    /// Runs as many of `fits` as go together, and returns their number. An error leaves all as they were.
    fn run(&self, fits: &mut [Recorded<'_>], limits: Limits) -> Result<usize, DeviceError> {
        let mut batch = self.gather(fits, limits);
        launches::run_to_the_end(self, &mut batch, limits)?;
        for (Recorded { tape, fit }, starts) in fits.iter_mut().zip(&batch.starts) {
            let state = &batch.states[starts[1] as usize..];
            let mut values = tape.constants[..tape.parameters].to_vec();
            // A parameter that did not move keeps the digits that float32 lacks.
            for (value, &found) in values.iter_mut().zip(&state[FIELDS..]) {
                if found.into() != T::PRECISION.round(*value) {
                    *value = found.into();
                }
            }
            fit.parameters.store(&mut fit.expr, &values);
            fit.loss = state[LOSS].into();
            fit.pole = state[POLE].into() != 0.0;
        }
        Ok(batch.starts.len())
    }
}

impl<D: Driver, T: Real> BatchFitter for GpuFitter<D, T> {
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError> {
        refuse_special(fits.iter().filter_map(|fit| fit.expr.special_function()))?;
        let recorded =
            fits.par_iter_mut().with_min_len(256).map(|fit| Ok(Recorded { tape: self.record(fit)?, fit }));
        let mut fits = recorded.collect::<Result<Vec<_>, BackendError>>()?;
        // Tapes of about one length share a launch, and long fits should start first.
        fits.sort_by_cached_key(|Recorded { tape, .. }| std::cmp::Reverse(self.tape_packs(tape)));
        let per_task = fits.len().div_ceil(fits.len().div_ceil(MOST_FORMULAS).max(1)).max(1);
        fits.par_chunks_mut(per_task).try_for_each(|fits| {
            let mut done = 0;
            while done < fits.len() {
                done += self.table.device.within_memory(|limits| self.run(&mut fits[done..], limits))?;
            }
            Ok(())
        })
    }
}
