//! Fits the constants of a whole batch on the device.
//!
//! The host uploads the plans and the starting points, and then only launches `kernels/fitting.h` on
//! the fits that have not ended. All of a fit's state is on the device and its own, so no result depends
//! on the rest of the batch or on where launches were cut.

use std::sync::Arc;
use std::time::Instant;

use evolute_core::{BackendError, BatchFitter, Data, Fit, Loss};
use rayon::prelude::*;

use crate::drivers::{DeviceError, Driver, Grid};
use crate::formulas::encode::kernel_enum;
use crate::formulas::table::{Table, Window};
use crate::formulas::tape::{LossFormulas, MOST_NODES, Tape};
use crate::runtime::device::{Device, Workload};
use crate::runtime::layout::{Layout, MOST_FORMULAS};
use crate::runtime::memory::{BufferRole, Limits};
use crate::runtime::real::Real;
use crate::runtime::variant::Variant;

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
    /// This is the longest tape.
    tape_packs: usize,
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
            tape_packs,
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
        let costs: Vec<u64> =
            fits[..batch.starts.len()].iter().map(|Recorded { tape, .. }| tape.cost).collect();
        self.iterate(&mut batch, &costs, limits)?;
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

    /// Launches the fits of `batch` until all have ended, and leaves their results in its states.
    fn iterate(&self, batch: &mut Batch<T>, costs: &[u64], limits: Limits) -> Result<(), DeviceError> {
        let table = &self.table;
        let (device, driver) = (&*table.device, &table.device.driver);
        let layout = table.layout;
        let budget = device.launch_budget(Workload::Fitting, T::PRECISION);
        let kernel = device.kernel(Variant::Fitter { layout, local_tape: batch.local })?;
        let first_tape = batch.work.div_ceil(layout.pack);
        let tape_bytes = batch.tape_packs * self.pack_bytes();
        let count = batch.starts.len();
        // Outside local memory, each group of a launch needs a tape of its own.
        let most_chunks = if batch.local {
            self.chunks
        } else {
            (limits.segment / 2 / (count * tape_bytes)).clamp(1, self.chunks)
        };
        let tapes = if batch.local { 0 } else { count * most_chunks * tape_bytes };

        let memory = &mut *device.memory();
        let plans = memory.fill(driver, BufferRole::Code, bytemuck::cast_slice(&batch.plans))?;
        let states = memory.fill(driver, BufferRole::Results, bytemuck::cast_slice(&batch.states))?;
        let work = memory.reserve(driver, BufferRole::Work, first_tape * self.pack_bytes() + tapes)?;
        let mut active: Vec<usize> = (0..count).collect();
        for _ in 0..batch.most_passes {
            let starts: Vec<[u32; 4]> = active.iter().map(|&fit| batch.starts[fit]).collect();
            let list = memory.fill(driver, BufferRole::Fits, bytemuck::cast_slice(&starts))?;
            let launch = |window: Option<&Window<D>>, rounds: usize| {
                let (rows, first_strip) =
                    window.map_or((0..0, 0), |window| (window.rows.clone(), window.first_strip));
                let numbers = [
                    first_strip,
                    rows.len() / layout.strip_rows(),
                    table.columns,
                    self.chunk_rows / layout.strip_rows(),
                    rows.start / self.chunk_rows,
                    self.chunks,
                    rounds,
                    self.loss as usize,
                    first_tape,
                    batch.tape_packs,
                ];
                let grid = Grid {
                    groups: [starts.len(), rows.len().div_ceil(self.chunk_rows).max(1)],
                    threads: layout.warp(),
                    local_bytes: if batch.local { tape_bytes } else { 0 },
                };
                // With no rows, the kernel never reads its table.
                let buffers =
                    [&*list, &plans, window.map_or(&plans, |window| &window.buffer), &states, &work];
                // SAFETY: these are the arguments of `kernels/fitting.h`, in order. `gather` has sized each
                // fit's state and work, and the longest tape, from its plan, whose columns are in the table.
                // The window holds whole strips, and no more chunks than there are tapes for.
                #[allow(unsafe_code)]
                unsafe {
                    driver.launch(&kernel, grid, &buffers, &numbers.map(|number| number as u32))
                }
            };
            let chunk_work = active.iter().map(|&fit| costs[fit]).sum::<u64>() * self.pass_rows() as u64;
            let affordable = || (budget.most_work() / chunk_work).clamp(1, MOST_STEPS as u64) as usize;
            let field = |states: &[T], fit: usize, field: usize| -> f64 {
                states[batch.starts[fit][1] as usize + field].into()
            };
            let work_done = |states: &[T]| -> u64 {
                let passes = active.iter().map(|&fit| costs[fit] * field(states, fit, PASSES) as u64);
                passes.sum::<u64>() * self.pass_rows() as u64
            };
            if self.chunks == 1 {
                let window = table.window(memory, limits, 0, self.chunk_rows, 1)?;
                let before = work_done(&batch.states);
                let started = Instant::now();
                launch(Some(&window), affordable())?;
                driver.read(&states, bytemuck::cast_slice_mut(&mut batch.states))?;
                budget.record(work_done(&batch.states) - before, started.elapsed());
            } else {
                let mut first = 0;
                while first < table.padded() {
                    let window = table.window(
                        memory,
                        limits,
                        first,
                        self.chunk_rows,
                        affordable().min(most_chunks),
                    )?;
                    let started = Instant::now();
                    launch(Some(&window), 0)?;
                    budget.record(
                        chunk_work * window.rows.len().div_ceil(self.chunk_rows) as u64,
                        started.elapsed(),
                    );
                    first = window.rows.end;
                }
                launch(None, 1)?;
                driver.read(&states, bytemuck::cast_slice_mut(&mut batch.states))?;
            }
            active.retain(|&fit| field(&batch.states, fit, STAGE) != f64::from(Stage::Done as u8));
            if active.is_empty() {
                return Ok(());
            }
        }
        Err(BackendError::Failed(format!("{} does not end its fits; update its driver", device.info)).into())
    }
}

impl<D: Driver, T: Real> BatchFitter for GpuFitter<D, T> {
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError> {
        let recorded =
            fits.par_iter_mut().with_min_len(256).map(|fit| Ok(Recorded { tape: self.record(fit)?, fit }));
        let mut fits = recorded.collect::<Result<Vec<_>, BackendError>>()?;
        // Every group of a launch gets the local memory of its longest tape, and long fits should start first.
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
