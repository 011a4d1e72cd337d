//! How rows are dealt out to threads.
//!
//! The layout fixes the order of every sum, so it follows from the kind of device, the precision and
//! the number of rows alone: never from the batch, the memory or a timing.

use evolute_core::Precision;

/// One group of threads runs a program over this many rows. The host adds the chunks' sums.
pub(crate) const CHUNK_ROWS: usize = 4096;

/// A launch has at most this many chunks. CUDA allows 65,535 groups along y.
pub(crate) const MOST_CHUNKS: usize = 1 << 15;

/// A launch has at most this many formulas: several waves of groups on the largest card. Each such part of a
/// batch is a task, so some threads encode and add while another has the device.
pub(crate) const MOST_FORMULAS: usize = 8192;

const GPU_WARP: usize = 32;

/// `Layout` is the part of the layout that is compiled into a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub precision: Precision,
    /// This says whether it has many threads with a row to a register, not one thread with SIMD registers.
    pub for_gpu: bool,
    /// One vector load reads this many rows.
    pub pack: usize,
    /// A thread holds this many packs. They share the cost of dispatching an instruction.
    pub packs: usize,
    /// A group has at most this many warps.
    warps: usize,
}

impl Layout {
    pub fn new(for_gpu: bool, precision: Precision, rows: usize) -> Self {
        let (pack, packs) = match (for_gpu, precision) {
            (true, _) if rows <= 2 * GPU_WARP => (2, 1),
            (true, Precision::F32) => (4, 2),
            (true, Precision::F64) => (2, 2),
            (false, Precision::F32) => (8, 8),
            (false, Precision::F64) => (4, 8),
        };
        // Many cards hold only 16 groups to a multiprocessor, and AMD's run 64 threads in step.
        Self { precision, for_gpu, pack, packs, warps: if for_gpu { 2 } else { 1 } }
    }

    /// A group is one warp, and on a GPU a thread holds one pack, so that many tapes fit in local memory.
    pub fn for_fitting(for_gpu: bool, precision: Precision) -> Self {
        let wide = Self::new(for_gpu, precision, CHUNK_ROWS);
        Self { packs: if for_gpu { 1 } else { wide.packs }, warps: 1, ..wide }
    }

    /// Nothing is decoded, so a thread holds few rows, and has its registers for the formula's steps.
    pub fn for_arrays(for_gpu: bool, precision: Precision) -> Self {
        Self { packs: 1, warps: if for_gpu { 4 } else { 1 }, ..Self::new(for_gpu, precision, CHUNK_ROWS) }
    }

    /// Returns the rows of one group's pass in a fit. Few formulas are fitted on a long table, so on a GPU it
    /// is cut into up to 128 chunks to fill the card. A short one is whole, so that a fit needs only one launch.
    pub fn fitting_chunk(self, rows: usize) -> usize {
        if self.for_gpu && rows > 1024 {
            rows.div_ceil(128).next_power_of_two().clamp(256, CHUNK_ROWS)
        } else {
            CHUNK_ROWS
        }
    }

    /// Returns the packs in a slot of a tape. On a GPU one more than a strip puts the same row of
    /// neighbouring slots in different banks of local memory.
    pub fn slot_packs(self) -> usize {
        self.warp() * self.packs + usize::from(self.for_gpu)
    }

    /// Returns the threads that share a strip.
    pub fn warp(self) -> usize {
        if self.for_gpu { GPU_WARP } else { 1 }
    }

    pub fn max_threads(self) -> usize {
        self.warps * self.warp()
    }

    /// Returns the rows that a warp holds at once.
    pub fn strip_rows(self) -> usize {
        self.warp() * self.packs * self.pack
    }

    /// Returns the threads of a group, on a table of `rows` rows.
    pub fn threads(self, rows: usize) -> usize {
        if rows <= self.strip_rows() { self.warp() } else { self.max_threads() }
    }

    /// Returns `rows`, rounded up so that no thread of a group is left without any.
    pub fn padded(self, rows: usize) -> usize {
        rows.next_multiple_of(self.threads(rows) * self.packs * self.pack)
    }

    /// Three slots serve every formula of up to 31 leaves without `where`. A CPU has no registers
    /// left once it holds the accumulator.
    pub fn register_slots(self) -> usize {
        if self.for_gpu { 3 } else { 0 }
    }
}
