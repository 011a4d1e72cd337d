//! An open device: its compiled kernels, its working memory, and one launch at a time.
//!
//! A launch is self-contained: it uploads its code, runs and reads its results back under one lock.
//! Nothing under that lock may use rayon, which could start another caller's task on the same thread.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use evolute_core::{BackendError, Precision};

use crate::DeviceInfo;
use crate::driver::Driver;
use crate::encode::{Code, Output};
use crate::layout::{CHUNK_ROWS, Layout};
use crate::pace::Pace;
use crate::real::Real;
use crate::source::{ENTRY, Variant};

/// How a device's memory is shared out, in bytes. A launch exceeds these only to hold a single
/// program or a single chunk.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// All the table segments that stay on the device.
    resident: u64,
    /// One table segment. It is below the least that OpenCL promises for one allocation.
    pub segment: usize,
    /// The code of one launch.
    pub code: usize,
    /// The results of one launch.
    pub results: usize,
}

impl Limits {
    fn new(memory: u64) -> Self {
        let share = |divisor: u64, most_mib: u64| (memory / divisor).min(most_mib << 20) as usize;
        Self {
            resident: memory / 3 * 2,
            segment: share(16, 256),
            code: share(32, 16),
            results: share(32, 32),
        }
    }
}

pub(crate) struct Device<D: Driver> {
    pub limits: Limits,
    /// Whether kernels use the layout for GPUs.
    pub for_gpu: bool,
    paces: [Pace; 2],
    resident_bytes: Arc<AtomicU64>,
    state: Mutex<State<D>>,
}

struct State<D: Driver> {
    kernels: HashMap<Variant, D::Kernel>,
    code: Scratch<D>,
    rows: Scratch<D>,
    results: Scratch<D>,
    driver: D,
}

/// Rows that stay on the device, counted against its limit until they are dropped.
pub(crate) struct Resident<D: Driver> {
    buffer: D::Buffer,
    bytes: u64,
    total: Arc<AtomicU64>,
}

impl<D: Driver> Drop for Resident<D> {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Relaxed);
    }
}

/// A run of whole chunks of a table, as `[strip][column][row]`.
pub(crate) enum Segment<D: Driver, T> {
    Resident(Resident<D>),
    /// There was no room, so each launch uploads the part that it reads.
    Streamed(Vec<T>),
}

/// Some programs on some chunks of one segment.
pub(crate) struct Launch<'a, D: Driver, T> {
    pub code: &'a Code,
    pub layout: Layout,
    pub threads: usize,
    pub segment: &'a Segment<D, T>,
    pub columns: usize,
    /// Counted from the segment's start.
    pub first_row: usize,
    /// With padding.
    pub rows: usize,
    pub output: Output,
    /// [`evolute_core::Target::unit`]
    pub unit: f32,
}

/// How many numbers a launch writes for each program over `rows` rows.
pub(crate) fn results_per_program(output: Output, rows: usize) -> usize {
    match output {
        Output::Values => rows,
        Output::Loss => rows.div_ceil(CHUNK_ROWS),
        Output::Moments => 4 * rows.div_ceil(CHUNK_ROWS),
    }
}

impl<D: Driver> Device<D> {
    pub fn new(driver: D, info: &DeviceInfo, memory: u64, for_gpu: bool) -> Self {
        let [code, rows, results] = [(); 3].map(|()| Scratch(None));
        Self {
            limits: Limits::new(memory),
            for_gpu,
            paces: [Precision::F32, Precision::F64].map(|precision| Pace::new(info, precision)),
            resident_bytes: Arc::default(),
            state: Mutex::new(State { kernels: HashMap::new(), code, rows, results, driver }),
        }
    }

    pub fn pace(&self, precision: Precision) -> &Pace {
        &self.paces[usize::from(precision == Precision::F64)]
    }

    /// Keeps `values` on the device if there is room, and on the host if not.
    pub fn place<T: Real>(&self, values: Vec<T>) -> Segment<D, T> {
        let bytes = size_of_val(&values[..]) as u64;
        let driver = &mut self.lock().driver;
        if bytes == 0 || self.resident_bytes.load(Relaxed) + bytes > self.limits.resident {
            return Segment::Streamed(values);
        }
        // Other processes may have taken the memory. A worse fault shows again at the first launch.
        let Ok(mut buffer) = driver.allocate(bytes as usize) else { return Segment::Streamed(values) };
        if driver.write(&mut buffer, bytemuck::cast_slice(&values)).is_err() {
            return Segment::Streamed(values);
        }
        self.resident_bytes.fetch_add(bytes, Relaxed);
        Segment::Resident(Resident { buffer, bytes, total: Arc::clone(&self.resident_bytes) })
    }

    /// Runs `launch`, and leaves each program's results in `results`, one program after another.
    pub fn run<T: Real>(&self, launch: &Launch<'_, D, T>, results: &mut Vec<T>) -> Result<(), BackendError> {
        let &Launch { code, layout, threads, columns, first_row, rows, output, .. } = launch;
        let inputs = if output == Output::Values { columns } else { columns - 3 };
        assert!(code.columns <= inputs, "a program reads column {} of {inputs}", code.columns);
        assert!(
            rows.is_multiple_of(threads * layout.packs * layout.pack) && first_row.is_multiple_of(CHUNK_ROWS)
        );
        let span = first_row * columns..(first_row + rows) * columns;
        results.resize(code.programs * results_per_program(output, rows), T::zeroed());
        let results: &mut [u8] = bytemuck::cast_slice_mut(results);

        let state = &mut *self.lock();
        let driver = &mut state.driver;
        let variant = Variant::new(layout, code.has_functions());
        let kernel = match state.kernels.entry(variant) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(driver.compile(&variant.source(), ENTRY)?),
        };
        let (table, first_strip) = match launch.segment {
            Segment::Resident(resident) => {
                assert!((span.end * size_of::<T>()) as u64 <= resident.bytes);
                (&resident.buffer, first_row / layout.strip_rows())
            }
            Segment::Streamed(values) => (state.rows.fill(driver, bytemuck::cast_slice(&values[span]))?, 0),
        };
        let words = state.code.fill(driver, bytemuck::cast_slice(&code.words))?;
        let out = &*state.results.reserve(driver, results.len())?;
        let strips = rows / layout.strip_rows();
        let numbers = [
            code.directory as u32,
            first_strip as u32,
            strips as u32,
            columns as u32,
            output as u32,
            launch.unit.to_bits(),
        ];
        let groups = [code.programs, rows.div_ceil(CHUNK_ROWS)];

        let started = Instant::now();
        // SAFETY: these are the arguments of `kernels/population.h`, in order. Every program ends, and
        // uses fewer than MAX_SLOTS slots. The checks above keep its columns and rows inside the table,
        // and `out` holds `results_per_program` numbers for each.
        #[allow(unsafe_code)]
        unsafe {
            driver.launch(kernel, groups, threads, &[words, table, out], &numbers)?;
        }
        driver.read(out, results)?;
        self.pace(T::PRECISION).record(code.cost() * rows as u64, started.elapsed());
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, State<D>> {
        // No launch relies on what an earlier one left, so a panic spoils nothing.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A buffer, with its size, that launches reuse: allocating takes longer than a small launch.
struct Scratch<D: Driver>(Option<(D::Buffer, usize)>);

impl<D: Driver> Scratch<D> {
    fn reserve(&mut self, driver: &mut D, bytes: usize) -> Result<&mut D::Buffer, BackendError> {
        let held = match self.0.take().filter(|(_, size)| *size >= bytes) {
            Some(held) => held,
            None => (driver.allocate(bytes.next_power_of_two())?, bytes.next_power_of_two()),
        };
        Ok(&mut self.0.insert(held).0)
    }

    fn fill(&mut self, driver: &mut D, bytes: &[u8]) -> Result<&D::Buffer, BackendError> {
        let buffer = self.reserve(driver, bytes.len())?;
        if !bytes.is_empty() {
            driver.write(buffer, bytes)?;
        }
        Ok(buffer)
    }
}
