//! Passes over arrays: on every SIMD level, on any number of threads, and in chunks.

use std::sync::atomic::{AtomicUsize, Ordering};

use evolute_core::conformance::{Effort, random_columns};
use evolute_core::{
    ArrayError, Arrays, Expr, Floats, FloatsMut, Launched, Op, Pass, Precision, REDUCED_ROWS, Reduction,
    Resident, Rng, Steps, View, check_arrays,
};
use evolute_cpu::Cpu;

#[test]
fn every_level_conforms() {
    for cpu in Cpu::levels() {
        for precision in [Precision::F32, Precision::F64] {
            assert_eq!(check_arrays(&cpu, precision, Effort::Full), Ok(()));
        }
    }
}

/// The sine of every other value of a long array, and their sum, in float32.
fn sines(arrays: &dyn Arrays) -> Result<(Vec<f32>, f64), ArrayError> {
    const ROWS: usize = 400_001;
    let values = random_columns(&mut Rng::stream(1, &[]), 1, 2 * ROWS).remove(0);
    let sine = Expr::variable(0).apply(Op::Sin, &[]);
    let steps = Steps::of(&[sine.clone(), sine], 1);
    let pass = Pass { steps, scalars: vec![], reductions: vec![Reduction::Sum], precision: Precision::F32 };
    let (input, mut output) = (View { values: Floats::F64(&values), stride: 2 }, vec![0.0; ROWS]);
    let totals = arrays.stream(&pass, ROWS, &[input], &mut [FloatsMut::F32(&mut output)])?;
    Ok((output, totals[0]))
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| sines(&Cpu::best())).unwrap()
    };
    assert!(on(1) == on(3));
}

/// A device that claims `room` bytes, and runs out of memory past `rows` rows.
struct Cramped {
    room: usize,
    rows: usize,
    launches: AtomicUsize,
}

impl Arrays for Cramped {
    fn room(&self) -> usize {
        self.room
    }

    fn upload(&self, values: Floats<'_>) -> Result<Box<dyn Resident>, ArrayError> {
        Cpu::best().upload(values)
    }

    fn launch(&self, pass: &Pass, rows: usize, inputs: &[&dyn Resident]) -> Result<Launched, ArrayError> {
        if rows > self.rows {
            return Err(ArrayError::OutOfMemory);
        }
        self.launches.fetch_add(1, Ordering::Relaxed);
        Cpu::best().launch(pass, rows, inputs)
    }
}

#[test]
fn a_small_device_gets_chunks_and_the_same_results() {
    let whole = sines(&Cpu::best());
    for (room, rows) in [(1 << 20, usize::MAX), (usize::MAX, 50_000), (1, REDUCED_ROWS)] {
        let device = Cramped { room, rows, launches: 0.into() };
        assert!(sines(&device) == whole);
        assert!(device.launches.into_inner() > 4);
    }
    let useless = Cramped { room: usize::MAX, rows: REDUCED_ROWS - 1, launches: 0.into() };
    assert_eq!(sines(&useless), Err(ArrayError::OutOfMemory));
}
