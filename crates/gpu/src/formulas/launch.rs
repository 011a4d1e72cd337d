//! The launches that run a batch of programs over a table, interpreted or compiled.
//!
//! However a batch is cut into launches, each program sees its chunks in order.

use std::time::Instant;

use evolute_core::{BackendError, Mode, Program};
use rayon::prelude::*;

use crate::drivers::{DeviceError, Driver, Grid};
use crate::formulas::compiled;
use crate::formulas::encode::{Code, Output};
use crate::formulas::table::Table;
use crate::runtime::device::Workload;
use crate::runtime::layout::{CHUNK_ROWS, MOST_FORMULAS};
use crate::runtime::memory::{BufferRole, Limits};
use crate::runtime::real::Real;
use crate::runtime::variant::Variant;

/// `Request` says what to work out for each program.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub output: Output,
    /// The target was multiplied by this, which is [`evolute_core::TargetSummary::unit`].
    pub unit: f32,
    pub mode: Mode,
}

impl Request {
    /// Returns how many numbers a launch writes for each program over `rows` rows.
    fn results(self, rows: usize) -> usize {
        match self.output {
            Output::Values => rows,
            Output::Loss | Output::LogLoss | Output::Sum => rows.div_ceil(CHUNK_ROWS),
            Output::Moments => 4 * rows.div_ceil(CHUNK_ROWS),
        }
    }
}

impl<D: Driver, T: Real> Table<D, T> {
    /// Runs every program over every row. `totals` has the same number of items for each program, and
    /// `take(its totals, first row, results)` gets each launch's results for it, in the order of the rows.
    pub fn run<A: Clone + Default + Send>(
        &self,
        programs: &[Program],
        request: Request,
        totals: &mut [A],
        take: impl Fn(&mut [A], usize, &[T]) + Sync,
    ) -> Result<(), BackendError> {
        if totals.is_empty() {
            return Ok(());
        }
        let device = &*self.device;
        let compiles = compiled::is_chosen(request.mode, &device.info, T::PRECISION, programs, self.rows);
        let workload = if compiles { Workload::Compiled } else { Workload::Interpreting };
        let width = totals.len() / programs.len();
        let most = if compiles { compiled::MODULE_PROGRAMS } else { MOST_FORMULAS };
        let per_task = programs.len().div_ceil(programs.len().div_ceil(most));
        programs.par_chunks(per_task).zip(totals.par_chunks_mut(per_task * width)).try_for_each(
            |(programs, totals)| {
                let mut done = 0;
                while done < programs.len() {
                    done += device.within_memory(|limits| {
                        let (programs, totals) = (&programs[done..], &mut totals[done * width..]);
                        self.run_over_table(
                            programs,
                            workload,
                            request,
                            limits,
                            |first_row, count, results| {
                                let results = results.chunks(results.len() / count);
                                for (totals, results) in totals.chunks_mut(width).zip(results) {
                                    // An attempt that ran out of memory may have left something.
                                    if first_row == 0 {
                                        totals.fill(A::default());
                                    }
                                    take(totals, first_row, results);
                                }
                            },
                        )
                    })?;
                }
                Ok(())
            },
        )
    }

    /// Runs as many of `programs` as one launch can hold over the whole table, in launches as large as
    /// time and memory allow, and returns their number. `take` gets the first row, that number and the results.
    fn run_over_table(
        &self,
        programs: &[Program],
        workload: Workload,
        request: Request,
        limits: Limits,
        mut take: impl FnMut(usize, usize, &[T]),
    ) -> Result<usize, DeviceError> {
        let (device, driver) = (&*self.device, &self.device.driver);
        let layout = self.layout;
        let budget = device.launch_budget(workload, T::PRECISION);
        let chunk_rows = self.padded().min(CHUNK_ROWS);
        let chunks_of_results = limits.results / (request.results(chunk_rows) * size_of::<T>());
        let programs = &programs[..chunks_of_results.clamp(1, programs.len())];
        let logistic = request.output == Output::LogLoss;
        let module = if matches!(workload, Workload::Compiled) { compiled::module(programs) } else { None };
        let (code, kernel) = if let Some(programs) = module {
            let code = Code::encode(programs, T::PRECISION, usize::MAX, u64::MAX);
            let source = compiled::source(layout, programs, code.has_functions() || logistic);
            (code, device.generated_kernel(&source)?)
        } else {
            // A program that is too long to compile is interpreted alone.
            let programs = if matches!(workload, Workload::Compiled) { &programs[..1] } else { programs };
            let code =
                Code::encode(programs, T::PRECISION, limits.code, budget.most_work() / chunk_rows as u64);
            let variant = Variant::interpreter(layout, code.has_functions() || logistic);
            (code, device.kernel(variant)?)
        };
        let inputs = match request.output {
            Output::Values => self.columns,
            // A given loss reads the target.
            Output::Sum => self.columns - 2,
            _ => self.columns - 3,
        };
        assert!(code.columns <= inputs, "a program reads column {} of {inputs}", code.columns);

        let mut first_row = 0;
        let mut results = Vec::new();
        while first_row < self.padded() {
            let by_time = budget.most_work() / (code.cost() * CHUNK_ROWS as u64);
            let chunks = by_time.min((chunks_of_results / code.programs) as u64) as usize;
            let mut memory = device.memory();
            let window = self.window(&mut memory, limits, first_row, CHUNK_ROWS, chunks)?;
            let rows = window.rows.len();
            results.resize(code.programs * request.results(rows), T::zeroed());
            let words = memory.fill(driver, BufferRole::Code, bytemuck::cast_slice(&code.words))?;
            let out = memory.reserve(driver, BufferRole::Results, size_of_val(&results[..]))?;
            let numbers = [
                code.directory as u32,
                window.first_strip as u32,
                (rows / layout.strip_rows()) as u32,
                self.columns as u32,
                request.output as u32,
                request.unit.to_bits(),
            ];
            let groups = [code.programs, rows.div_ceil(CHUNK_ROWS)];
            let grid = Grid { groups, threads: layout.threads(self.rows), local_bytes: 0 };

            let started = Instant::now();
            // SAFETY: these are the arguments of `kernels/population.h`, in order. Every program ends, and
            // uses fewer than MAX_SLOTS slots. Its columns are in the table, the window holds whole strips
            // for every warp, and `out` has room for the results of each program.
            #[allow(unsafe_code)]
            unsafe {
                driver.launch(&kernel, grid, &[&words, &window.buffer, &out], &numbers)?;
            }
            driver.read(&out, bytemuck::cast_slice_mut(&mut results))?;
            budget.record(code.cost() * rows as u64, started.elapsed());
            drop((window, words, out, memory));
            take(first_row, code.programs, &results);
            first_row += rows;
        }
        Ok(code.programs)
    }
}
