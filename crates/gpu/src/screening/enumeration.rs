//! Screens an enumeration. Each group takes a run of its pairs and keeps the best, and the host merges those lists.

use std::time::Instant;

use bytemuck::{cast_slice, cast_slice_mut};
use evolute_core::{
    BackendError, Enumeration, Enumerator, Op, Operands, Outer, Precision, Regressand, Screened,
};
use evolute_cpu::Cpu;

use super::{CELLS, GpuScreener, THREADS, reals, vectors_of};
use crate::drivers::{DeviceError, Driver, Grid};
use crate::runtime::device::Workload;
use crate::runtime::memory::BufferRole;
use crate::runtime::source::define;
use crate::runtime::variant::Variant;

/// There is a kernel for each of these numbers of vectors: the multipliers, the residual and the basis.
pub(crate) const VECTORS: [usize; 2] = [12, 24];
/// A group keeps at most this many formulas.
const MOST_KEPT: usize = THREADS;
/// A launch has up to this many groups for each compute unit, which is a few waves.
const GROUPS_PER_UNIT: usize = 16;
/// These follow the operators in the number of what is put round a join.
const OUTER_PLAIN: u32 = Op::ELEMENTARY.len() as u32;
const OUTER_RECIPROCAL: u32 = OUTER_PLAIN + 1;

pub(crate) fn source(vectors: usize) -> String {
    let numbers = define(&[
        ("VECTORS", vectors),
        ("LANES", Operands::LANES),
        ("MOST_KEPT", MOST_KEPT),
        ("OUTER_PLAIN", OUTER_PLAIN as usize),
        ("OUTER_RECIPROCAL", OUTER_RECIPROCAL as usize),
    ]);
    let limits =
        reals(&[("LEAST_UNEXPLAINED", Regressand::LEAST_UNEXPLAINED), ("LEAST_NORMAL", f32::MIN_POSITIVE)]);
    // The most groups with no spills.
    let resident_groups = if vectors <= VECTORS[0] { 4 } else { 3 };
    super::source(resident_groups, &(numbers + &limits), include_str!("kernels/enumeration.h"))
}

impl<D: Driver> Enumerator for GpuScreener<D> {
    fn screen(
        &self,
        enumeration: &Enumeration<'_>,
        regressand: &Regressand,
        count: usize,
    ) -> Result<Vec<Screened>, BackendError> {
        let vectors = VECTORS.into_iter().find(|&vectors| vectors >= 2 + regressand.basis.len());
        match vectors {
            Some(vectors) if (1..=MOST_KEPT).contains(&count) && enumeration.count() > 0 => {
                let input = Input::new(enumeration, regressand, vectors);
                self.device.within_memory(|_| self.launch(enumeration, &input, count))
            }
            _ => Cpu::best().screen(enumeration, regressand, count),
        }
    }
}

/// All that the kernel reads, for one copy to the device.
struct Input {
    vectors: usize,
    /// These fill whole packs.
    rows: usize,
    /// The regressand's entries row by row, and then the values and the penalties of each set of operands.
    numbers: Vec<f32>,
    /// These are where those four start.
    starts: [[u32; 2]; 2],
}

impl Input {
    fn new(enumeration: &Enumeration<'_>, regressand: &Regressand, vectors: usize) -> Self {
        let rows = enumeration.right.rows();
        assert_eq!(
            [enumeration.left.rows(), regressand.multipliers.len(), regressand.residual.len()],
            [rows; 3]
        );
        let padded_rows = rows.next_multiple_of(CELLS);
        let mut numbers = vec![0.0; padded_rows * vectors];
        for (place, vector) in vectors_of(regressand).enumerate() {
            numbers.chunks_exact_mut(vectors).zip(vector).for_each(|(row, entry)| row[place] = *entry);
        }
        let [left, right] = [enumeration.left, enumeration.right].map(|operands| {
            let blocks =
                || (0..operands.count().div_ceil(Operands::LANES)).map(|block| operands.block(block));
            let values = numbers.len();
            for (block, _) in blocks() {
                numbers.extend(block.as_flattened());
                // The rows that fill a pack repeat the last, and have a multiplier of 0.
                (rows..padded_rows).for_each(|_| numbers.extend(block[rows - 1]));
            }
            let penalties = numbers.len();
            numbers.extend(blocks().flat_map(|(_, penalties)| penalties));
            [values, penalties].map(|start| u32::try_from(start).expect("operands are far fewer"))
        });
        Self { vectors, rows: padded_rows, numbers, starts: [left, right] }
    }
}

impl<D: Driver> GpuScreener<D> {
    fn launch(
        &self,
        enumeration: &Enumeration<'_>,
        input: &Input,
        count: usize,
    ) -> Result<Vec<Screened>, DeviceError> {
        let device = &self.device;
        let kernel = device.kernel(Variant::Enumeration { vectors: input.vectors })?;
        let budget = device.launch_budget(Workload::Enumeration, Precision::F32);
        let (lefts, rights, rows) = (enumeration.left.count(), enumeration.right.count(), input.rows);
        let work_per_left = (rights * rows * input.vectors) as u64;
        let outer = match enumeration.outer {
            Outer::Plain => OUTER_PLAIN,
            Outer::Reciprocal => OUTER_RECIPROCAL,
            Outer::Function(op) => op.opcode().into(),
        };
        let offset = enumeration.log_offset.unwrap_or(f32::NAN).to_bits();

        let mut memory = device.memory();
        let numbers = memory.fill(&device.driver, BufferRole::Rows, cast_slice(&input.numbers))?;
        let (mut best, mut first_left) = (Vec::new(), 0);
        while first_left < lefts {
            // The kernel counts a launch's pairs in 32 bits.
            let most_lefts = ((budget.most_work() / work_per_left) as usize).min((1 << 31) / rights);
            let launched = most_lefts.clamp(1, lefts - first_left);
            let pairs = launched * rights;
            let run =
                pairs.div_ceil(GROUPS_PER_UNIT * device.info.compute_units.max(1)).next_multiple_of(THREADS);
            let grid = Grid { groups: [pairs.div_ceil(run), 1], threads: THREADS, local_bytes: 0 };
            let mut lists = vec![[0_u32; 2]; grid.groups[0] * count];
            let results = memory.reserve(&device.driver, BufferRole::Results, size_of_val(&lists[..]))?;
            let sizes = [rows, first_left, rights, pairs, run, count].map(|size| size as u32);
            let arguments =
                [input.starts.as_flattened(), &sizes, &[enumeration.join.opcode().into(), outer, offset]]
                    .concat();
            let started = Instant::now();
            // SAFETY: the kernel reads the operands of these pairs and the padded rows, and writes `count` entries
            // for each group.
            #[allow(unsafe_code)]
            unsafe { device.driver.launch(&kernel, grid, &[&numbers, &results], &arguments) }?;
            budget.record(launched as u64 * work_per_left, started.elapsed());
            device.driver.read(&results, cast_slice_mut(&mut lists))?;

            // Each list is in order, so nothing past the end of any one is among the best.
            let cutoff =
                lists.chunks_exact(count).map(|list| list[count - 1][0]).fold(f32::MAX.to_bits(), u32::min);
            best.extend(lists.iter().filter(|[score, _]| *score <= cutoff).map(|&[score, pair]| Screened {
                score: f32::from_bits(score),
                left: first_left + pair as usize / rights,
                right: pair as usize % rights,
            }));
            Screened::keep_best(&mut best, count);
            first_left += launched;
        }
        Ok(best)
    }
}
