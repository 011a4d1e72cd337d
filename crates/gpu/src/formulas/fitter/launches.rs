//! Launches a batch of fits until all have ended, and waits for the device as seldom as the launch budget allows.
//!
//! On a table of one chunk, a fit runs its whole loop in one launch. On a longer one each pass and each step is a launch,
//! and many are queued at once, since the groups of a fit that has ended return at once.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use bytemuck::{cast_slice, cast_slice_mut};
use evolute_core::BackendError;

use super::{Batch, GpuFitter, MOST_STEPS, PASSES, STAGE, Stage};
use crate::drivers::{DeviceError, Driver, Grid, Launch};
use crate::formulas::table::Window;
use crate::runtime::device::Workload;
use crate::runtime::memory::{BufferRole, Limits};
use crate::runtime::real::Real;
use crate::runtime::variant::Variant;

/// At most this many passes are queued at once. Nearly every fit of a search ends within them.
const MOST_QUEUED_PASSES: usize = 32;
/// A tape within this share of a group's local memory limits the groups that run at once no more than registers do.
const SMALL_TAPE_SHARE: usize = 6;

/// `Round` is the fits of a batch that have not ended, on the device.
struct Round<'a, D: Driver, T> {
    fitter: &'a GpuFitter<D, T>,
    kernel: &'a D::Kernel,
    /// These are the list of those fits, the plans, the states and the work.
    buffers: [&'a D::Buffer; 4],
    classes: Vec<SizeClass>,
    /// This says where tapes start in the work, in packs, unless they are in local memory.
    first_tape: Option<usize>,
}

/// A size class is a run of the listed fits. Each of its groups gets the memory of its longest tape.
#[derive(Debug, PartialEq)]
struct SizeClass {
    fits: Range<usize>,
    tape_packs: usize,
}

/// Returns the classes of tapes with these `lengths`, which fall. No tape gets twice its length, unless that is `small`.
fn size_classes(lengths: impl Iterator<Item = usize>, small: usize) -> Vec<SizeClass> {
    let mut classes: Vec<SizeClass> = Vec::new();
    for (place, length) in lengths.enumerate() {
        match classes.last_mut() {
            Some(class) if class.tape_packs <= small || class.tape_packs < 2 * length => class.fits.end += 1,
            _ => classes.push(SizeClass { fits: place..place + 1, tape_packs: length }),
        }
    }
    classes
}

/// Leaves the results of the fits of `batch` in its states.
pub(super) fn run_to_the_end<D: Driver, T: Real>(
    fitter: &GpuFitter<D, T>,
    batch: &mut Batch<T>,
    limits: Limits,
) -> Result<(), DeviceError> {
    let GpuFitter { table, chunk_rows, chunks, .. } = fitter;
    let (device, driver) = (&*table.device, &table.device.driver);
    let budget = device.launch_budget(Workload::Fitting, T::PRECISION);
    let kernel = device.kernel(Variant::Fitter { layout: table.layout, local_tape: batch.local })?;
    let first_tape = batch.work.div_ceil(table.layout.pack);
    // Outside local memory, each group of a launch needs a tape of its own.
    let chunk_tapes =
        if batch.local { 0 } else { batch.starts.len() * batch.tape_packs[0] * fitter.pack_bytes() };
    let most_chunks = (limits.segment / 2).checked_div(chunk_tapes).unwrap_or(*chunks).clamp(1, *chunks);
    let small_tape =
        if batch.local { device.local_memory / SMALL_TAPE_SHARE / fitter.pack_bytes() } else { usize::MAX };

    let memory = &mut *device.memory();
    let plans = memory.fill(driver, BufferRole::Code, cast_slice(&batch.plans))?;
    let states = memory.fill(driver, BufferRole::Results, cast_slice(&batch.states))?;
    let work = memory.reserve(
        driver,
        BufferRole::Work,
        first_tape * fitter.pack_bytes() + most_chunks * chunk_tapes,
    )?;
    let mut active: Vec<usize> = (0..batch.starts.len()).collect();
    for _ in 0..batch.most_passes {
        let starts = Vec::from_iter(active.iter().map(|&fit| batch.starts[fit]));
        let list = memory.fill(driver, BufferRole::Fits, cast_slice(&starts))?;
        let round = Round {
            fitter,
            kernel: &*kernel,
            buffers: [&list, &plans, &states, &work].map(Arc::as_ref),
            classes: size_classes(active.iter().map(|&fit| batch.tape_packs[fit]), small_tape),
            first_tape: (!batch.local).then_some(first_tape),
        };
        let chunk_work = active.iter().map(|&fit| batch.costs[fit]).sum::<u64>() * fitter.pass_rows() as u64;
        let affordable = || (budget.most_work() / chunk_work).clamp(1, MOST_STEPS as u64) as usize;
        let work_done = |batch: &Batch<T>| -> u64 {
            let passes = active.iter().map(|&fit| batch.costs[fit] * batch.field(fit, PASSES) as u64);
            passes.sum::<u64>() * (fitter.pass_rows() * chunks) as u64
        };

        let mut window = table.window(memory, limits, 0, *chunk_rows, affordable().min(most_chunks))?;
        if window.rows.end == table.padded() {
            let (before, started) = (work_done(batch), Instant::now());
            if *chunks == 1 {
                round.launch(&window, &[(window.rows.clone(), affordable())])?;
            } else {
                let passes = (affordable() / chunks).clamp(1, MOST_QUEUED_PASSES.min(batch.most_passes));
                let turns = std::iter::repeat_n([(window.rows.clone(), 0), (0..0, 1)], passes);
                round.launch(&window, &Vec::from_iter(turns.flatten()))?;
            }
            driver.read(&states, cast_slice_mut(&mut batch.states))?;
            budget.record(work_done(batch) - before, started.elapsed());
        } else {
            loop {
                let started = Instant::now();
                round.launch(&window, &[(window.rows.clone(), 0)])?;
                budget.record(chunk_work * window.rows.len().div_ceil(*chunk_rows) as u64, started.elapsed());
                let next = window.rows.end;
                if next == table.padded() {
                    break;
                }
                window = table.window(memory, limits, next, *chunk_rows, affordable().min(most_chunks))?;
            }
            round.launch(&window, &[(0..0, 1)])?;
            driver.read(&states, cast_slice_mut(&mut batch.states))?;
        }
        active.retain(|&fit| batch.field(fit, STAGE) != f64::from(Stage::Done as u8));
        if active.is_empty() {
            return Ok(());
        }
    }
    Err(BackendError::Failed(format!("{} does not end its fits; update its driver", device.info)).into())
}

impl<T: Real> Batch<T> {
    fn field(&self, fit: usize, field: usize) -> f64 {
        self.states[self.starts[fit][1] as usize + field].into()
    }
}

impl<D: Driver, T: Real> Round<'_, D, T> {
    /// Launches each size class for each of the `turns`, and waits for the last. A turn has the rows of `window` or none,
    /// and the most steps that a fit makes.
    fn launch(&self, window: &Window<D>, turns: &[(Range<usize>, usize)]) -> Result<(), DeviceError> {
        let GpuFitter { table, chunk_rows, chunks, loss, .. } = self.fitter;
        let strip_rows = table.layout.strip_rows();
        let mut all = Vec::new();
        for (rows, steps) in turns {
            for SizeClass { fits, tape_packs } in &self.classes {
                let numbers = [
                    fits.start,
                    window.first_strip,
                    rows.len() / strip_rows,
                    table.columns,
                    chunk_rows / strip_rows,
                    rows.start / chunk_rows,
                    *chunks,
                    *steps,
                    *loss as usize,
                    self.first_tape.unwrap_or(0),
                    *tape_packs,
                ];
                let grid = Grid {
                    groups: [fits.len(), rows.len().div_ceil(*chunk_rows).max(1)],
                    threads: table.layout.warp(),
                    local_bytes: if self.first_tape.is_none() {
                        tape_packs * self.fitter.pack_bytes()
                    } else {
                        0
                    },
                };
                all.push((grid, numbers.map(|number| number as u32)));
            }
        }
        let launches = Vec::from_iter(all.iter().map(|(grid, numbers)| Launch { grid: *grid, numbers }));
        let [list, plans, states, work] = self.buffers;
        // SAFETY: these are the arguments of `kernels/fitting.h`, in order. `gather` has sized each fit's state, work and
        // tape from its plan, whose columns are in the table. The window holds whole strips, and no more chunks than
        // there are tapes for.
        #[allow(unsafe_code)]
        unsafe {
            table.device.driver.launch_all(
                self.kernel,
                &[list, plans, &window.buffer, states, work],
                &launches,
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_long_tape_does_not_set_the_memory_of_all() {
        let classes = size_classes([900, 460, 450, 300, 90, 80, 3].into_iter(), 100);
        let expected = [(0..2, 900), (2..4, 450), (4..7, 90)];
        assert_eq!(classes, expected.map(|(fits, tape_packs)| SizeClass { fits, tape_packs }));
    }
}
