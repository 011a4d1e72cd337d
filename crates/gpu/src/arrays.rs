//! Passes over whole arrays. Each becomes one generated kernel, which reads every input once.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use evolute_core::{
    ArrayError, Arrays, BackendError, Floats, FloatsMut, Launched, Pass, Precision, Program, REDUCED_ROWS,
    Resident,
};

use crate::drivers::{DeviceError, Driver, Grid};
use crate::formulas::codegen::{has_functions, literal, write_program};
use crate::lock;
use crate::runtime::device::{Device, Workload};
use crate::runtime::layout::{CHUNK_ROWS, Layout};
use crate::runtime::memory::BufferRole;
use crate::runtime::real::Real;
use crate::runtime::source;

const _: () = assert!(REDUCED_ROWS == CHUNK_ROWS, "a group reduces one chunk");

/// OpenCL promises a kernel 1,024 bytes of arguments.
const MOST_ARRAYS: usize = 120;

/// `Spare` holds buffers of arrays that were dropped, with their sizes, the oldest first. Allocating and
/// freeing take longer than a pass, and the next call usually wants the same sizes.
type Spare<D> = Arc<Mutex<Vec<(usize, Arc<<D as Driver>::Buffer>)>>>;

pub(crate) struct GpuArrays<D: Driver> {
    device: Arc<Device<D>>,
    spare: Spare<D>,
}

struct Array<D: Driver> {
    buffer: Arc<D::Buffer>,
    /// The size includes the padding.
    bytes: usize,
    device: Arc<Device<D>>,
    spare: Spare<D>,
}

impl<D: Driver> Drop for Array<D> {
    fn drop(&mut self) {
        let mut spare = lock(&self.spare);
        let most_bytes = 4 * self.device.limits().segment;
        spare.push((self.bytes, Arc::clone(&self.buffer)));
        while spare.len() > MOST_ARRAYS || spare.iter().map(|(bytes, _)| bytes).sum::<usize>() > most_bytes {
            spare.remove(0);
        }
    }
}

impl<D: Driver> Resident for Array<D> {
    fn download(&self, values: FloatsMut<'_>) -> Result<(), ArrayError> {
        let bytes = match values {
            FloatsMut::F32(values) => bytemuck::cast_slice_mut(values),
            FloatsMut::F64(values) => bytemuck::cast_slice_mut(values),
        };
        Ok(self.device.driver.read(&self.buffer, bytes)?)
    }
}

impl From<DeviceError> for ArrayError {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::OutOfMemory => ArrayError::OutOfMemory,
            DeviceError::Other(error) => error.into(),
        }
    }
}

impl<D: Driver> GpuArrays<D> {
    pub fn new(device: &Arc<Device<D>>) -> Self {
        Self { device: Arc::clone(device), spare: Arc::default() }
    }

    /// Runs `attempt`, and once more without the spare and the working buffers if memory ran out.
    fn making_room<R>(&self, attempt: impl Fn() -> Result<R, DeviceError>) -> Result<R, ArrayError> {
        match attempt() {
            Err(DeviceError::OutOfMemory) => {
                lock(&self.spare).clear();
                self.device.make_room(self.device.limits())?;
                Ok(attempt()?)
            }
            outcome => Ok(outcome?),
        }
    }

    fn array(&self, rows: usize, value_bytes: usize) -> Result<Array<D>, DeviceError> {
        let bytes = rows.next_multiple_of(CHUNK_ROWS) * value_bytes;
        let mut spare = lock(&self.spare);
        let buffer = match spare.iter().rposition(|(size, _)| *size == bytes) {
            Some(index) => spare.remove(index).1,
            None => Arc::new(self.device.driver.allocate(bytes)?),
        };
        Ok(Array { buffer, bytes, device: Arc::clone(&self.device), spare: Arc::clone(&self.spare) })
    }

    fn run<T: Real>(&self, pass: &Pass, rows: usize, inputs: &[&Array<D>]) -> Result<Launched, DeviceError> {
        let (device, driver) = (&*self.device, &self.device.driver);
        let layout = Layout::for_arrays(device.for_gpu, T::PRECISION);
        let chunks = rows.div_ceil(CHUNK_ROWS);
        assert!(inputs.len() == pass.inputs());
        assert!(inputs.iter().all(|input| input.bytes >= chunks * CHUNK_ROWS * size_of::<T>()));
        let kernel = device.generated_kernel(&source(layout, pass))?;
        let outputs =
            (0..pass.outputs()).map(|_| self.array(rows, size_of::<T>())).collect::<Result<Vec<_>, _>>()?;
        let scalars: Vec<T> = pass.scalars.iter().map(|&scalar| T::round(scalar)).collect();
        let mut results = vec![T::zeroed(); chunks * pass.reductions.len()];

        let mut memory = device.memory();
        let scalars = memory.fill(driver, BufferRole::Code, bytemuck::cast_slice(&scalars))?;
        let partials = memory.reserve(driver, BufferRole::Results, size_of_val(&results[..]))?;
        let arrays = inputs.iter().copied().chain(&outputs).map(|array| &*array.buffer);
        let buffers: Vec<&D::Buffer> = [&*scalars, &partials].into_iter().chain(arrays).collect();
        let budget = device.launch_budget(Workload::Arrays, T::PRECISION);
        let chunk_work = (pass.steps.size() * CHUNK_ROWS) as u64;
        let mut first = 0;
        while first < chunks {
            // A launch counts its rows in an `int`.
            let count =
                (budget.most_work() / chunk_work).clamp(1, 1 << 18).min((chunks - first) as u64) as usize;
            let numbers =
                [first, (rows - first * CHUNK_ROWS).min(count * CHUNK_ROWS)].map(|number| number as u32);
            let grid = Grid { groups: [count, 1], threads: layout.max_threads(), local_bytes: 0 };
            let started = Instant::now();
            // SAFETY: these are the arguments that `source` gives the kernel of this pass, in order. Every
            // array holds all the chunks in full, and `partials` has a number for each chunk and reduction.
            #[allow(unsafe_code)]
            unsafe {
                driver.launch(&kernel, grid, &buffers, &numbers)?;
            }
            budget.record(chunk_work * count as u64, started.elapsed());
            first += count;
        }
        if !results.is_empty() {
            driver.read(&partials, bytemuck::cast_slice_mut(&mut results))?;
        }
        let column =
            |index| results[index..].iter().step_by(pass.reductions.len()).map(|&x| x.into()).collect();
        Ok(Launched {
            arrays: outputs.into_iter().map(|array| Box::new(array) as Box<dyn Resident>).collect(),
            partials: (0..pass.reductions.len()).map(column).collect(),
        })
    }
}

impl<D: Driver> Arrays for GpuArrays<D> {
    fn room(&self) -> usize {
        self.device.limits().segment
    }

    fn upload(&self, values: Floats<'_>) -> Result<Box<dyn Resident>, ArrayError> {
        let (rows, bytes): (_, &[u8]) = match values {
            Floats::F32(values) => (values.len(), bytemuck::cast_slice(values)),
            Floats::F64(values) => (values.len(), bytemuck::cast_slice(values)),
        };
        self.making_room(|| {
            let array = self.array(rows, bytes.len() / rows)?;
            self.device.driver.write(&array.buffer, bytes)?;
            Ok(Box::new(array) as Box<dyn Resident>)
        })
    }

    fn launch(&self, pass: &Pass, rows: usize, inputs: &[&dyn Resident]) -> Result<Launched, ArrayError> {
        let name = &self.device.info;
        let count = inputs.len() + pass.outputs();
        if count > MOST_ARRAYS {
            return Err(BackendError::Unavailable(format!(
                "a kernel on {name} takes and gives up to {MOST_ARRAYS} arrays, not {count}; use the device `cpu`"
            ))
            .into());
        }
        let own = inputs.iter().map(|&input| {
            let array = (input as &dyn Any).downcast_ref::<Array<D>>();
            array.filter(|array| Arc::ptr_eq(&array.device, &self.device))
        });
        let inputs: Vec<&Array<D>> = own
            .collect::<Option<_>>()
            .ok_or_else(|| BackendError::Unavailable(format!("an array is on another device than {name}")))?;
        self.making_room(|| match pass.precision {
            Precision::F32 => self.run::<f32>(pass, rows, &inputs),
            Precision::F64 => self.run::<f64>(pass, rows, &inputs),
        })
    }
}

/// Returns the kernel of `pass`, whatever its scalars. Variable `n` of its steps is `cell v{n}[CELLS]`.
pub(crate) fn source(layout: Layout, pass: &Pass) -> String {
    let (steps, inputs, outputs) = (&pass.steps, pass.inputs(), pass.outputs());
    let programs: Vec<Program> = steps.shared.iter().chain(&steps.outputs).map(Program::compile).collect();
    let for_each = |count: usize, text: &dyn Fn(usize) -> String| (0..count).map(text).collect::<String>();
    let for_reductions = |text: &dyn Fn(usize, u8, String) -> String| {
        for_each(pass.reductions.len(), &|k| {
            let reduction = pass.reductions[k];
            text(k, reduction.op().opcode(), literal(reduction.identity(), pass.precision))
        })
    };

    let mut source = source::preamble(layout, programs.iter().any(has_functions), 1);
    source += include_str!("arrays/kernels/arrays.h");
    source += "KERNEL run(GLOBAL const real *RESTRICT scalars, GLOBAL real *RESTRICT partials, ";
    source += &for_each(inputs, &|n| format!("GLOBAL const real *RESTRICT input{n}, "));
    source += &for_each(outputs, &|n| format!("GLOBAL real *RESTRICT output{n}, "));
    source += "uint first_chunk, uint rows) {\n";
    if !pass.reductions.is_empty() {
        source += "LOCAL_ARRAY real scratch[MAX_THREADS];\n";
    }
    source += &for_reductions(&|k, _, identity| format!("cell total{k} = (cell)({identity});\n"));
    source += "EACH_RUN {\n";
    source += &for_reductions(&|k, _, identity| format!("cell part{k} = (cell)({identity});\n"));
    source += "EACH_STRIP {\ncell acc[CELLS];\n";
    source += &for_each(steps.columns + steps.shared.len(), &|n| {
        let value = match n {
            _ if n < inputs => format!("load_rows(v{n}, input{n} + FIRST_ROW, ROWS_LEFT);"),
            _ if n < steps.columns => format!("EACH_CELL v{n}[i] = (cell)(scalars[{}]);", n - inputs),
            _ => String::new(),
        };
        format!("MAYBE_UNUSED cell v{n}[CELLS]; {value}\n")
    });
    for (index, program) in programs.iter().enumerate() {
        write_program(&mut source, program, pass.precision, |n| format!("EACH_CELL in[i] = v{n}[i]; "));
        source += &match index.checked_sub(steps.shared.len()) {
            None => format!("EACH_CELL v{}[i] = acc[i];\n", steps.columns + index),
            Some(n) if n < outputs => format!("store_cells(output{n} + FIRST_ROW, acc);\n"),
            Some(n) => {
                let k = n - outputs;
                let reduction = pass.reductions[k];
                let op = reduction.op().opcode();
                let identity = literal(reduction.identity(), pass.precision);
                format!("reduce_cells({op}, {identity}, acc, ROWS_LEFT, &part{k});\n")
            }
        };
    }
    source += "}\n";
    source += &for_reductions(&|k, op, _| format!("total{k} = joined({op}, total{k}, part{k});\n"));
    source += "}\n";
    let count = pass.reductions.len();
    source += &for_reductions(&|k, op, _| {
        format!("reduce_group({op}, total{k}, scratch, partials + CHUNK * {count} + {k});\n")
    });
    source + "}\n"
}
