//! A population that stays on the device. One generated kernel moves its points and evaluates them,
//! so a generation sends a few words for each point and reads back only the values.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Instant;

use evolute_core::{
    BackendError, DifferentialTrial, Generation, Population, Precision, Program, Stage, StageInput, Stages,
    Update,
};

use crate::drivers::{Driver, Fault, Grid};
use crate::formulas::codegen::{has_functions, literal, write_program};
use crate::runtime::device::{Device, Job};
use crate::runtime::layout::Layout;
use crate::runtime::source::{self, define, enumerate};

/// Longer formulas take too long to compile, and are left to the interpreter.
const MOST_NODES: usize = 4096;

#[derive(Clone, Copy, Debug)]
enum Task {
    Keep,
    Fetch,
    Scatter,
    /// A scatter whose first point is given.
    Start,
    Fly,
    Cross,
}

impl Task {
    const ALL: &[Task] = &[Task::Keep, Task::Fetch, Task::Scatter, Task::Start, Task::Fly, Task::Cross];
}

/// Even on a CPU it is that of a GPU, since threads read their rows through tables, one by one.
fn layout() -> Layout {
    Layout::new(true, Precision::F64, 1)
}

/// The kernel for some formulas, and the tables that it reads.
pub(crate) struct Generated {
    pub source: String,
    reals: Vec<f64>,
    words: Vec<u32>,
    /// The cells of a point.
    cells: usize,
}

impl Generated {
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
        let (first, count, ends, op) = (self.cells, stage.ends.len(), self.words.len(), stage.join.opcode());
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
    /// Of one point, in nodes.
    work: u64,
    /// The plan, the points, their velocities, the kept points and the values, since the last scatter.
    buffers: Vec<D::Buffer>,
    /// The points and the kept points that those have room for.
    room: [usize; 2],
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
        let Generated { source, reals, words, cells } = Generated::new(stages, low, high);
        let upload = |bytes: &[u8]| {
            let buffer = device.driver.allocate(bytes.len())?;
            device.driver.write(&buffer, bytes).map(|()| buffer)
        };
        let (kernel, tables) = device.within_memory(|_| {
            let tables = [upload(bytemuck::cast_slice(&reals))?, upload(bytemuck::cast_slice(&words))?];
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
            buffers: Vec::new(),
            room: [0; 2],
        })))
    }

    fn make_room(&mut self, count: usize, kept: usize) -> Result<(), Fault> {
        let n = self.variables;
        self.room = [0; 2];
        self.buffers.clear();
        let reals = [
            (4 * count).max(3 * n),
            count * self.cells,
            count * n,
            kept.max(1) * n,
            n.max(count * self.outputs),
        ];
        self.buffers =
            reals.iter().map(|reals| self.device.driver.allocate(8 * reals)).collect::<Result<_, _>>()?;
        self.room = [count, kept];
        Ok(())
    }

    /// Runs `task` for `count` points. The caller has checked that the rows in `plan` have room.
    fn launch(&self, task: Task, key: u32, count: usize, plan: &[u32]) -> Result<(), Fault> {
        assert!(count <= self.room[0]);
        let (driver, pace) = (&self.device.driver, self.device.pace(Job::Generation, Precision::F64));
        let work = if matches!(task, Task::Keep | Task::Fetch) { self.variables as u64 } else { self.work };
        let buffers: Vec<&D::Buffer> = self.tables.iter().chain(&self.buffers).collect();
        let mut first = 0;
        while first < count {
            if first == 0 {
                driver.write(&self.buffers[0], bytemuck::cast_slice(plan))?;
            }
            let points = (pace.allowance() / work).clamp(1, (count - first) as u64);
            let grid = Grid { groups: [points as usize, 1], threads: layout().warp(), local_bytes: 0 };
            let started = Instant::now();
            // SAFETY: these are the arguments of `kernels/generation.h`, in order. The buffers have room for
            // `count` points and for every row that `plan` names, and `Generated` checked its tables.
            #[allow(unsafe_code)]
            unsafe {
                driver.launch(
                    &self.kernel,
                    grid,
                    &buffers,
                    &[task as u32, key, count as u32, first as u32],
                )?;
            }
            pace.record(work * points, started.elapsed());
            first += points as usize;
        }
        Ok(())
    }

    fn read(&self, count: usize) -> Result<Vec<f64>, Fault> {
        let mut values = vec![0.0; count];
        self.device.driver.read(&self.buffers[4], bytemuck::cast_slice_mut(&mut values)).map(|()| values)
    }

    fn run(&mut self, generation: &Generation) -> Result<Vec<f64>, Fault> {
        let ([points, kept], count) = (self.room, generation.count());
        let is_kept = |row: &u32| (*row as usize) < kept;
        let words = |real: &f64| [real.to_bits() as u32, (real.to_bits() >> 32) as u32];
        assert!(generation.keep.iter().all(|[trial, row]| (*trial as usize) < points && is_kept(row)));
        self.launch(Task::Keep, 0, generation.keep.len(), generation.keep.as_flattened())?;
        let (task, plan): (_, Vec<u32>) = match &generation.update {
            Update::Uniform { kept, from, to, start, .. } => {
                let corners = || [from, to].into_iter().chain(start);
                assert!(corners().all(|corner| corner.len() == self.variables));
                self.make_room(count, *kept)?;
                (
                    if start.is_some() { Task::Start } else { Task::Scatter },
                    corners().flatten().flat_map(words).collect(),
                )
            }
            Update::ParticleSwarm(leaders) => {
                assert!(count <= kept && leaders.iter().all(is_kept));
                (Task::Fly, leaders.clone())
            }
            Update::DifferentialEvolution(recipes) => {
                let encode = |&DifferentialTrial { parent, best, plus, minus, scale, rate, forced }| {
                    assert!([parent, best, plus, minus].iter().all(is_kept));
                    [parent, best, plus, minus, rate, forced, words(&scale)[0], words(&scale)[1]]
                };
                (Task::Cross, recipes.iter().map(encode).collect::<Vec<_>>().into_flattened())
            }
        };
        self.launch(task, generation.key, count, &plan)?;
        self.read(count * self.outputs)
    }

    fn error(&self, fault: Fault) -> BackendError {
        match fault {
            Fault::Other(error) => error,
            Fault::OutOfMemory => BackendError::Unavailable(format!(
                "the population does not fit in the memory of {}; make it smaller, or use the device `cpu`",
                self.device.info
            )),
        }
    }
}

impl<D: Driver> Population for GpuPopulation<D> {
    fn advance(&mut self, generation: &Generation) -> Result<Vec<f64>, BackendError> {
        self.run(generation).map_err(|fault| self.error(fault))
    }

    fn trial(&mut self, index: usize) -> Result<Vec<f64>, BackendError> {
        assert!(index < self.room[0]);
        let fetched =
            self.launch(Task::Fetch, 0, 1, &[index as u32]).and_then(|()| self.read(self.variables));
        fetched.map_err(|fault| self.error(fault))
    }

    fn download(&self) -> Result<[Vec<f64>; 3], BackendError> {
        let ([count, kept], n) = (self.room, self.variables);
        let read = |buffer: usize, reals: usize| {
            let mut values = vec![0.0_f64; reals];
            if reals > 0 {
                let bytes = bytemuck::cast_slice_mut(&mut values);
                self.device.driver.read(&self.buffers[buffer], bytes).map_err(|fault| self.error(fault))?;
            }
            Ok::<_, BackendError>(values)
        };
        let cells = read(1, count * self.cells)?;
        let points = cells.chunks(self.cells).flat_map(|point| &point[..n]).copied().collect();
        Ok([points, read(3, kept * n)?, read(2, count * n)?])
    }

    fn upload(&mut self, [points, kept, velocities]: [&[f64]; 3]) -> Result<(), BackendError> {
        let (n, count) = (self.variables, points.len() / self.variables);
        self.make_room(count, kept.len() / n).map_err(|fault| self.error(fault))?;
        let (mut cells, mut velocities) = (vec![0.0; count * self.cells], velocities.to_vec());
        cells
            .chunks_mut(self.cells)
            .zip(points.chunks(n))
            .for_each(|(to, point)| to[..n].copy_from_slice(point));
        velocities.resize(count * n, 0.0);
        [(1, &cells[..]), (2, &velocities), (3, kept)]
            .into_iter()
            .filter(|(_, reals)| !reals.is_empty())
            .try_for_each(|(buffer, reals)| {
                self.device.driver.write(&self.buffers[buffer], bytemuck::cast_slice(reals))
            })
            .map_err(|fault| self.error(fault))
    }
}
