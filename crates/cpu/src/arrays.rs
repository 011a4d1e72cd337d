//! Runs a pass over arrays where they lie, a tile at a time.
//!
//! A tile has a column for each input and one for each reused value, so every step is an ordinary
//! program. Only inputs and outputs touch memory, and their traffic overlaps the arithmetic.

use std::any::Any;
use std::ops::Range;

use evolute_core::{
    ArrayError, Arrays, Expr, Floats, FloatsMut, Launched, Pass, Precision, Program, REDUCED_ROWS, Reduction,
    Resident, View,
};
use rayon::prelude::*;

use crate::buffer::{Buffer, CACHE_LINE};
use crate::interpreter::{Routine, scratch, store, tile_rows};
use crate::level::{Isa, Level, dispatch, vectorized};
use crate::real::Real;
use crate::{Cpu, operators};

/// Node-rows that repay handing a task to another thread.
const TASK_WORK: usize = 1 << 19;

impl Arrays for Cpu {
    fn room(&self) -> usize {
        usize::MAX
    }

    fn upload(&self, values: Floats<'_>) -> Result<Box<dyn Resident>, ArrayError> {
        Ok(match values {
            Floats::F32(values) => Box::new(Held(values.to_vec())),
            Floats::F64(values) => Box::new(Held(values.to_vec())),
        })
    }

    fn launch(&self, pass: &Pass, rows: usize, inputs: &[&dyn Resident]) -> Result<Launched, ArrayError> {
        Ok(dispatch!(self.level, pass.precision, |simd, T| {
            let held = inputs.iter().map(|&input| (input as &dyn Any).downcast_ref::<Held<T>>());
            let held = held.map(|held| T::floats(&held.expect("an array that the CPU made").0));
            let inputs: Vec<View<'_>> = held.map(|values| View { values, stride: 1 }).collect();
            let mut arrays: Vec<Vec<T>> = (0..pass.outputs()).map(|_| vec![0.0; rows]).collect();
            let partials = run(simd, pass, rows, &inputs, arrays.iter_mut().map(Vec::as_mut_slice));
            Launched {
                arrays: arrays.into_iter().map(|array| Box::new(Held(array)) as _).collect(),
                partials,
            }
        }))
    }

    fn stream(
        &self,
        pass: &Pass,
        rows: usize,
        inputs: &[View<'_>],
        outputs: &mut [FloatsMut<'_>],
    ) -> Result<Vec<f64>, ArrayError> {
        let outputs = outputs.iter_mut().map(|output| output.rows(0..rows));
        Ok(pass.totals(&dispatch!(self.level, pass.precision, |simd, T| {
            run(simd, pass, rows, inputs, outputs.map(T::room))
        })))
    }
}

struct Held<T>(Vec<T>);

impl<T: Real> Resident for Held<T> {
    fn download(&self, values: FloatsMut<'_>) -> Result<(), ArrayError> {
        T::room(values).copy_from_slice(&self.0);
        Ok(())
    }
}

/// Fills `outputs`, and gives each reduction's partial results.
fn run<'a, S: Isa, T: Real>(
    simd: S,
    pass: &Pass,
    rows: usize,
    inputs: &[View<'_>],
    outputs: impl Iterator<Item = &'a mut [T]>,
) -> Vec<Vec<f64>> {
    // Compiling takes microseconds, so here the scalars can be constants.
    let leaf = |variable: usize| match variable.checked_sub(inputs.len()) {
        None => Expr::variable(variable),
        Some(scalar) if scalar < pass.scalars.len() => Expr::constant(pass.scalars[scalar]),
        Some(_) => Expr::variable(variable - pass.scalars.len()),
    };
    let exprs = pass.steps.shared.iter().chain(&pass.steps.outputs);
    let programs: Vec<Program> = exprs.map(|expr| Program::compile(&expr.substitute(leaf))).collect();
    let routines: Vec<_> = programs.iter().map(Routine::new::<S>).collect();
    let machine = Machine { simd, inputs, routines, shared: pass.steps.shared.len() };

    let task_rows = TASK_WORK.div_ceil(pass.steps.size()).next_multiple_of(REDUCED_ROWS);
    let mut tasks: Vec<Vec<&mut [T]>> = (0..rows.div_ceil(task_rows)).map(|_| Vec::new()).collect();
    for output in outputs {
        tasks.iter_mut().zip(output.chunks_mut(task_rows)).for_each(|(task, part)| task.push(part));
    }
    let workspace = || {
        let tile = Buffer::zeros((inputs.len() + machine.shared) * tile_rows::<S, T>());
        (tile, scratch::<S, T>(&programs), Buffer::zeros(pass.reductions.len() * REDUCED_ROWS))
    };
    let tasks = tasks.into_par_iter().enumerate();
    let partials: Vec<Vec<f64>> = tasks
        .map_init(workspace, |(tile, scratch, reduced), (task, mut outputs)| {
            let (start, mut partials) = (task * task_rows, Vec::new());
            for first in (start..rows.min(start + task_rows)).step_by(REDUCED_ROWS) {
                evolute_core::unwind_if_cancelled();
                let count = REDUCED_ROWS.min(rows - first);
                let outputs = outputs.iter_mut().map(|output| &mut output[first - start..]);
                let mut outputs: Vec<&mut [T]> = outputs.chain(reduced.chunks_mut(REDUCED_ROWS)).collect();
                machine.fill(first..first + count, &mut outputs, tile, scratch);
                let reductions = pass.reductions.iter().zip(reduced.chunks_mut(REDUCED_ROWS));
                partials
                    .extend(reductions.map(|(&reduction, values)| reduce(simd, reduction, values, count)));
            }
            partials
        })
        .collect();
    let count = pass.reductions.len();
    (0..count).map(|index| partials.iter().flatten().skip(index).step_by(count).copied().collect()).collect()
}

struct Machine<'a, S, T> {
    simd: S,
    inputs: &'a [View<'a>],
    /// The reused values, and then the outputs.
    routines: Vec<Routine<'a, T>>,
    shared: usize,
}

impl<S: Isa, T: Real> Machine<'_, S, T> {
    /// Writes each output's values on `rows` to the start of its slice.
    #[inline(never)]
    fn fill(&self, rows: Range<usize>, outputs: &mut [&mut [T]], tile: &mut [T], scratch: &mut [T]) {
        let (simd, height) = (self.simd, tile_rows::<S, T>());
        vectorized!(simd, {
            for first in rows.clone().step_by(height) {
                let (done, count) = (first - rows.start, height.min(rows.end - first));
                for (input, lanes) in self.inputs.iter().zip(tile.chunks_exact_mut(height)) {
                    match T::among(input.values) {
                        Some(values) if input.stride == 1 && count == height => {
                            prefetch::<S, T>(&values[first..]);
                            lanes[..height].copy_from_slice(&values[first..][..height]);
                        }
                        _ => gather::<S, T>(simd, input, first, count, lanes),
                    }
                }
                for (index, routine) in self.routines.iter().enumerate() {
                    let values = routine.run(simd, tile, scratch);
                    match index.checked_sub(self.shared) {
                        None => store::<S, T>(values, tile, ((self.inputs.len() + index) * height) as u32),
                        Some(output) if count == height => {
                            prefetch::<S, T>(&outputs[output][done..]);
                            store::<S, T>(values, &mut outputs[output][done..], 0);
                        }
                        Some(output) => {
                            store::<S, T>(values, scratch, 0);
                            outputs[output][done..][..count].copy_from_slice(&scratch[..count]);
                        }
                    }
                }
            }
        })
    }
}

/// Asks for the tile that lies a few ahead of `values`. The interpreter puts more instructions
/// between two tiles' loads than the processor can look past, so it would otherwise wait for each.
#[inline(always)]
fn prefetch<S: Isa, T: Real>(values: &[T]) {
    const BYTES_AHEAD: usize = 2048;
    for line in 0..tile_rows::<S, T>() * size_of::<T>() / CACHE_LINE {
        let _address = values.as_ptr().wrapping_byte_add(BYTES_AHEAD + line * CACHE_LINE);
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        // SAFETY: every x86-64 processor has SSE, and a prefetch may be given any address.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
        }
    }
}

/// Fills the first `count` lanes from row `first` on. The rest keep what they held, and go unread.
#[inline(never)]
fn gather<S: Isa, T: Real>(simd: S, input: &View<'_>, first: usize, count: usize, lanes: &mut [T]) {
    #[inline(always)]
    fn convert<U: Real, T: Real>(values: &[U], stride: usize, lanes: &mut [T]) {
        if stride == 1 {
            lanes.iter_mut().zip(values).for_each(|(lane, value)| *lane = T::of(value.wide()));
        } else {
            lanes.iter_mut().enumerate().for_each(|(row, lane)| *lane = T::of(values[row * stride].wide()));
        }
    }
    let (start, lanes) = (first * input.stride, &mut lanes[..count]);
    vectorized!(
        simd,
        match input.values {
            Floats::F32(values) => convert(&values[start..], input.stride, lanes),
            Floats::F64(values) => convert(&values[start..], input.stride, lanes),
        }
    )
}

/// The reduction of the first `count` of a run's values, by folding it in half again and again.
fn reduce<S: Isa, T: Real>(simd: S, reduction: Reduction, mut values: &mut [T], count: usize) -> f64 {
    /// The lanes of the widest vector.
    const LANES: usize = 16;
    values[count..].fill(T::of(reduction.identity()));
    while values.len() > LANES {
        let (left, right) = values.split_at_mut(values.len() / 2);
        operators::binary(simd, reduction.op(), left, right);
        values = left;
    }
    reduction.of(&std::array::from_fn::<_, LANES, _>(|lane| values[lane].wide()))
}
