//! The matrix product, from the `gemm` library, on one thread.

use gemm_common::Parallelism;

/// `Matrix` is a matrix whose entry (row, column) is `values[row*down + column*across]`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    values: &'a [f32],
    down: usize,
    across: usize,
}

impl<'a> Matrix<'a> {
    /// Reads `values` as rows that start `stride` apart.
    pub fn rows(values: &'a [f32], stride: usize) -> Self {
        Self { values, down: stride, across: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { down: self.across, across: self.down, ..self }
    }

    fn holds(&self, rows: usize, columns: usize) -> bool {
        let last = |count: usize, step: usize| count.checked_sub(1)?.checked_mul(step);
        let ends = last(rows, self.down).zip(last(columns, self.across));
        ends.and_then(|(down, across)| down.checked_add(across)).is_some_and(|last| last < self.values.len())
    }
}

/// Writes `a` (`rows` x `depth`) times `b` (`depth` x `columns`) to rows of `out` that start `stride` apart.
/// It is fastest if the rows of `b` are contiguous.
#[allow(unsafe_code)]
pub(crate) fn multiply(out: &mut [f32], stride: usize, a: Matrix<'_>, b: Matrix<'_>, sizes: [usize; 3]) {
    let [rows, depth, columns] = sizes;
    assert!(columns <= stride && Matrix::rows(out, stride).holds(rows, columns));
    assert!(a.holds(rows, depth) && b.holds(depth, columns));
    let [stride, a_down, a_across, b_down, b_across] =
        [stride, a.down, a.across, b.down, b.across].map(|step| step as isize);
    // The library is fast on columns, so it is asked for the transpose: out' = b' a'.
    // SAFETY: each matrix was just seen to lie within its slice, and the rows of `out` overlap neither
    // each other nor, being borrowed mutably, `a` or `b`. The library picks a kernel that the processor has.
    unsafe {
        gemm_f32::gemm::f32::get_gemm_fn()(
            columns,
            rows,
            depth,
            out.as_mut_ptr(),
            stride,
            1,
            false,
            b.values.as_ptr(),
            b_down,
            b_across,
            a.values.as_ptr(),
            a_down,
            a_across,
            0.0,
            1.0,
            false,
            false,
            false,
            Parallelism::None,
        );
    }
}
