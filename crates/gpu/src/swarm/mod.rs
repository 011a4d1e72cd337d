//! Keeps the population of a particle swarm (Clerc and Kennedy, 2002) or of differential evolution on the
//! device.
//!
//! [`SwarmKernel`] generates one kernel that moves the points and evaluates them. [`GpuPopulation`] launches
//! it, so a generation sends a few words for each point and reads back only the values. The points are the
//! host's own, bit for bit.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Instant;

use evolute_core::{
    BackendError, DifferentialTrial, Generation, Population, Precision, Program, Stage, StageInput, Stages,
    Update,
};

use crate::drivers::{DeviceError, Driver, Grid};
use crate::formulas::codegen::{has_functions, literal, write_program};
use crate::formulas::encode::kernel_enum;
use crate::runtime::device::{Device, Workload};
use crate::runtime::layout::Layout;
use crate::runtime::source::{self, define, enumerate};

/// Longer formulas take too long to compile, and are left to the interpreter.
const MOST_NODES: usize = 4096;

kernel_enum! {
    /// `Task` says what a launch does for each point. The kernel knows these by their names.
    Task {
        /// Copies a trial over a kept point.
        Keep,
        /// Copies a trial to where the host can read it.
        Fetch,
        /// Draws a point uniformly from a box.
        Scatter,
        /// Draws the points uniformly too, but that the first is given.
        Start,
        /// Takes a particle swarm step.
        Fly,
        /// Takes a differential evolution step.
        Cross,
    }
}

/// Returns the layout, which even on a CPU is that of a GPU, since threads read their rows through tables,
/// one by one.
fn layout() -> Layout {
    Layout::new(true, Precision::F64, 1)
}

/// `SwarmKernel` is the kernel for some formulas, and the tables that it reads.
pub(crate) struct SwarmKernel {
    pub source: String,
    reals: Vec<f64>,
    words: Vec<u32>,
    /// A point has this many cells.
    cells: usize,
}

impl SwarmKernel {
    pub fn new(stages: &Stages, low: &[f64], high: &[f64]) -> Self {
        assert!(low.len() == stages.variables && high.len() == stages.variables);
        let programs: Vec<Program> =
            stages.stages.iter().map(|stage| Program::sharing(&stage.body)).collect();
        let mut generated = Self {
            source: String::new(),
            reals: [low, high].concat(),
            words: vec![0],
            cells: stages.variables,
        };
        stages
            .stages
            .iter()
            .zip(&programs)
            .for_each(|(stage, program)| generated.write_stage(stage, program));
        let output = |(output, &cell): (usize, &u32)| {
            assert!((cell as usize) < generated.cells);
            format!("if (THREAD == 0) values[{output} * (size_t)count] = point[{cell}];\n")
        };
        let constants = [("INERTIA", Generation::INERTIA), ("PULL", Generation::ACCELERATION)];
        generated.source = [
            &source::preamble(layout(), programs.iter().any(has_functions), 4),
            &define(&[("VARIABLES", stages.variables), ("POINT_CELLS", generated.cells)]),
            &define(&constants.map(|(name, value)| (name, literal(value, Precision::F64)))),
            &enumerate("TASK", Task::ALL),
            include_str!("kernels/generation.h"),
            "INLINE void evaluate(GLOBAL const real *reals, GLOBAL const uint *words, GLOBAL real *point, \
             LOCAL real *scratch, GLOBAL real *values, uint count) {\n",
            &generated.source,
            &stages.outputs.iter().enumerate().map(output).collect::<String>(),
            "}\n",
        ]
        .concat();
        generated
    }

    /// The threads share the rows of a stage that fills one cell, and otherwise share its cells.
    fn write_stage(&mut self, stage: &Stage, program: &Program) {
        assert!(stage.ends.is_sorted() && program.columns() <= stage.columns.len());
        let read = |column: &StageInput| match column {
            StageInput::Cells(cells) => {
                assert!(
                    cells.len() == stage.rows() && cells.iter().all(|&cell| (cell as usize) < self.cells)
                );
                self.words.extend(cells);
                format!("point[words[{} + min(row + i, end - 1)]]", self.words.len() - cells.len())
            }
            StageInput::Numbers(numbers) => {
                assert!(numbers.len() == stage.rows());
                self.reals.extend(numbers);
                format!("reals[{} + min(row + i, end - 1)]", self.reals.len() - numbers.len())
            }
        };
        let reads: Vec<String> = stage.columns.iter().map(read).collect();
        let first = self.cells;
        let count = stage.ends.len();
        let ends = self.words.len();
        let op = stage.join.opcode();
        self.words.extend([0].iter().chain(&stage.ends));
        self.cells += count;
        let (cells, lane, lanes, store) = match count {
            1 => (
                "const uint at = 0;".to_owned(),
                "THREAD",
                "WARP",
                format!("join_group({op}, total, scratch, point + {first})"),
            ),
            _ => (
                format!("for (uint at = THREAD; at < {count}; at += WARP)"),
                "0",
                "1",
                format!("point[{first} + at] = total"),
            ),
        };
        let identity = literal(stage.identity(), Precision::F64);
        write!(
            self.source,
            "{{ {cells} {{\nconst uint end = words[{ends} + at + 1];\nreal total = {identity};\n\
             for (uint row = words[{ends} + at] + {lane} * CELLS; row < end; row += {lanes} * CELLS) {{\ncell acc[CELLS];\n"
        )
        .expect("a string takes any text");
        write_program(&mut self.source, program, Precision::F64, |n| {
            format!("EACH_CELL in[i] = {}; ", reads[n])
        });
        self.source += &format!(
            "EACH_CELL if (row + i < end) total = joined({op}, total, acc[i]);\n}}\n{store};\n}} }}\n"
        );
        self.source += "GLOBAL_BARRIER();\n";
    }
}

pub(crate) struct GpuPopulation<D: Driver> {
    device: Arc<Device<D>>,
    kernel: Arc<D::Kernel>,
    tables: [D::Buffer; 2],
    variables: usize,
    cells: usize,
    outputs: usize,
    /// Moving and evaluating one point costs as much as this many nodes.
    work: u64,
    /// There are none before the first generation.
    buffers: Option<Buffers<D>>,
}

/// `Buffers` is the memory of a population, which is allocated whenever it starts afresh.
struct Buffers<D: Driver> {
    /// There is room for this many trials.
    most_points: usize,
    /// There is room for this many kept points.
    most_kept: usize,
    plan: D::Buffer,
    points: D::Buffer,
    velocities: D::Buffer,
    kept: D::Buffer,
    values: D::Buffer,
}

impl<D: Driver> GpuPopulation<D> {
    pub fn open(
        device: &Arc<Device<D>>,
        stages: &Stages,
        low: &[f64],
        high: &[f64],
    ) -> Result<Option<Box<dyn Population>>, BackendError> {
        if stages.stages.iter().map(|stage| stage.body.size()).sum::<usize>() > MOST_NODES {
            return Ok(None);
        }
        let SwarmKernel { source, reals, words, cells } = SwarmKernel::new(stages, low, high);

        let (kernel, tables) = device.within_memory(|_| {
            let tables = [device.driver.upload(&reals)?, device.driver.upload(&words)?];
            Ok((device.generated_kernel(&source)?, tables))
        })?;
        let work =
            stages.stages.iter().map(|stage| stage.rows() * stage.body.size()).sum::<usize>() + 20 * cells;
        Ok(Some(Box::new(Self {
            device: Arc::clone(device),
            kernel,
            tables,
            variables: stages.variables,
            cells,
            outputs: stages.outputs.len(),
            work: work as u64,
            buffers: None,
        })))
    }

    fn allocate(&mut self, most_points: usize, most_kept: usize) -> Result<(), DeviceError> {
        // The old buffers are freed first, to make room.
        self.buffers = None;
        let n = self.variables;
        let reals = |count: usize| self.device.driver.allocate(count * size_of::<f64>());
        self.buffers = Some(Buffers {
            most_points,
            most_kept,
            plan: reals((4 * most_points).max(3 * n))?,
            points: reals(most_points * self.cells)?,
            velocities: reals(most_points * n)?,
            kept: reals(most_kept.max(1) * n)?,
            values: reals(n.max(most_points * self.outputs))?,
        });
        Ok(())
    }

    fn buffers(&self) -> &Buffers<D> {
        self.buffers.as_ref().expect("a population's first generation starts afresh")
    }

    /// Runs `task` for `count` points, at least one. The caller has checked that the rows in `plan` have room.
    fn launch(&self, task: Task, key: u32, count: usize, plan: &[u32]) -> Result<(), DeviceError> {
        let own = self.buffers();
        assert!(count <= own.most_points);
        let driver = &self.device.driver;
        let budget = self.device.launch_budget(Workload::Generation, Precision::F64);
        let work = if matches!(task, Task::Keep | Task::Fetch) { self.variables as u64 } else { self.work };
        let [reals, words] = &self.tables;
        let buffers = [reals, words, &own.plan, &own.points, &own.velocities, &own.kept, &own.values];
        driver.write(&own.plan, bytemuck::cast_slice(plan))?;
        let mut first = 0;
        while first < count {
            let points = (budget.most_work() / work).clamp(1, (count - first) as u64);
            let grid = Grid { groups: [points as usize, 1], threads: layout().warp(), local_bytes: 0 };
            let started = Instant::now();
            // SAFETY: these are the arguments of `kernels/generation.h`, in order. The buffers have room for
            // `count` points and for every row that `plan` names, and `SwarmKernel` checked its tables.
            #[allow(unsafe_code)]
            unsafe {
                driver.launch(
                    &self.kernel,
                    grid,
                    &buffers,
                    &[task as u32, key, count as u32, first as u32],
                )?;
            }
            budget.record(work * points, started.elapsed());
            first += points as usize;
        }
        Ok(())
    }

    /// Returns the first `count` numbers of `buffer`.
    fn read(&self, buffer: &D::Buffer, count: usize) -> Result<Vec<f64>, DeviceError> {
        let mut values = vec![0.0; count];
        if count > 0 {
            self.device.driver.read(buffer, bytemuck::cast_slice_mut(&mut values))?;
        }
        Ok(values)
    }

    fn run(&mut self, generation: &Generation) -> Result<Vec<f64>, DeviceError> {
        let count = generation.count();
        let most_kept = self.buffers.as_ref().map_or(0, |buffers| buffers.most_kept);
        let is_kept = |row: &u32| (*row as usize) < most_kept;
        let words = |real: &f64| [real.to_bits() as u32, (real.to_bits() >> 32) as u32];
        if !generation.keep.is_empty() {
            let most_points = self.buffers().most_points;
            assert!(
                generation.keep.iter().all(|[trial, row]| (*trial as usize) < most_points && is_kept(row))
            );
            self.launch(Task::Keep, 0, generation.keep.len(), generation.keep.as_flattened())?;
        }
        let (task, plan): (_, Vec<u32>) = match &generation.update {
            Update::Uniform { kept, from, to, start, .. } => {
                let corners = || [from, to].into_iter().chain(start);
                assert!(corners().all(|corner| corner.len() == self.variables));
                self.allocate(count, *kept)?;
                (
                    if start.is_some() { Task::Start } else { Task::Scatter },
                    corners().flatten().flat_map(words).collect(),
                )
            }
            Update::ParticleSwarm(leaders) => {
                assert!(count <= most_kept && leaders.iter().all(is_kept));
                (Task::Fly, leaders.clone())
            }
            Update::DifferentialEvolution(trials) => {
                let encode = |&DifferentialTrial { parent, best, plus, minus, scale, rate, forced }| {
                    assert!([parent, best, plus, minus].iter().all(is_kept));
                    [parent, best, plus, minus, rate, forced, words(&scale)[0], words(&scale)[1]]
                };
                (Task::Cross, trials.iter().map(encode).collect::<Vec<_>>().into_flattened())
            }
        };
        self.launch(task, generation.key, count, &plan)?;
        self.read(&self.buffers().values, count * self.outputs)
    }

    fn error(&self, error: DeviceError) -> BackendError {
        match error {
            DeviceError::Other(error) => error,
            DeviceError::OutOfMemory => BackendError::Unavailable(format!(
                "the population does not fit in the memory of {}; make it smaller, or use the device `cpu`",
                self.device.info
            )),
        }
    }
}

impl<D: Driver> Population for GpuPopulation<D> {
    fn advance(&mut self, generation: &Generation) -> Result<Vec<f64>, BackendError> {
        self.run(generation).map_err(|error| self.error(error))
    }

    fn trial(&mut self, index: usize) -> Result<Vec<f64>, BackendError> {
        assert!(index < self.buffers().most_points);
        let fetched = self
            .launch(Task::Fetch, 0, 1, &[index as u32])
            .and_then(|()| self.read(&self.buffers().values, self.variables));
        fetched.map_err(|error| self.error(error))
    }

    fn download(&self) -> Result<[Vec<f64>; 3], BackendError> {
        let Some(buffers) = &self.buffers else { return Ok(Default::default()) };
        let n = self.variables;
        let read = |buffer, count| self.read(buffer, count).map_err(|error| self.error(error));
        let cells = read(&buffers.points, buffers.most_points * self.cells)?;
        let points = cells.chunks(self.cells).flat_map(|point| &point[..n]).copied().collect();
        let kept = read(&buffers.kept, buffers.most_kept * n)?;
        let velocities = read(&buffers.velocities, buffers.most_points * n)?;
        Ok([points, kept, velocities])
    }

    fn upload(&mut self, [points, kept, velocities]: [&[f64]; 3]) -> Result<(), BackendError> {
        let n = self.variables;
        let count = points.len() / n;
        self.allocate(count, kept.len() / n).map_err(|error| self.error(error))?;
        let mut cells = vec![0.0; count * self.cells];
        for (cells, point) in cells.chunks_mut(self.cells).zip(points.chunks(n)) {
            cells[..n].copy_from_slice(point);
        }
        let mut velocities = velocities.to_vec();
        velocities.resize(count * n, 0.0);
        let own = self.buffers();
        for (buffer, reals) in [(&own.points, &cells[..]), (&own.velocities, &velocities), (&own.kept, kept)]
        {
            if !reals.is_empty() {
                self.device
                    .driver
                    .write(buffer, bytemuck::cast_slice(reals))
                    .map_err(|error| self.error(error))?;
            }
        }
        Ok(())
    }
}
