//! Where trainers keep a batch's tensors, and how a convolution reads one as a matrix.
//!
//! A tensor that a convolution reads has a border of zeros, which nothing writes. So the patch under the kernel has the
//! same form everywhere, and the matrix of all patches needs no copy: its entry (row, column) lies at the sum of two offsets.
//! This is the indirect convolution of Dukhan (2019). The gradient by a convolution's input is another convolution, so
//! the gradient by its output has such a border too.

use crate::{Architecture, Layer, Stage, TensorShape};

/// A placement is the layout of one tensor for each row of a batch, one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// This is the shape within the border.
    pub shape: TensorShape,
    /// The border has this many pixels above and below, and this many on either side.
    pub border: [usize; 2],
}

/// `Patches` is a tensor as a matrix, whose entry (row, column) is at `starts[row] + taps[column]`.
#[derive(Clone, Debug, Default)]
pub struct Patches {
    /// There is one for each pixel of the product, in each row of the batch.
    pub starts: Vec<u32>,
    /// There is one for each value of a patch.
    pub taps: Vec<u32>,
}

impl Placement {
    /// Returns the distance from one line to the next.
    pub fn line(self) -> usize {
        (self.shape.width + 2 * self.border[1]).saturating_mul(self.shape.channels)
    }

    /// Returns the distance from one row of the batch to the next.
    pub fn size(self) -> usize {
        (self.shape.height + 2 * self.border[0]).saturating_mul(self.line())
    }

    /// Returns where pixel (`y`, `x`) of a `row` starts.
    #[inline(always)]
    pub fn at(self, row: usize, y: usize, x: usize) -> usize {
        row * self.size() + (y + self.border[0]) * self.line() + (x + self.border[1]) * self.shape.channels
    }

    /// Returns where each pixel of so many `rows` starts.
    pub fn pixels(self, rows: usize) -> Vec<u32> {
        self.every(rows, [1, 1])
    }

    /// Returns the same for the pixels that are `stride` apart.
    pub fn every(self, rows: usize, [down, across]: [usize; 2]) -> Vec<u32> {
        let mut starts = Vec::new();
        for row in 0..rows {
            for y in (0..self.shape.height).step_by(down) {
                starts.extend((0..self.shape.width).step_by(across).map(|x| self.at(row, y, x) as u32));
            }
        }
        starts
    }

    /// Returns the patches under the kernel that fills the border, at centres that are `stride` apart.
    fn patches(self, rows: usize, stride: [usize; 2]) -> Patches {
        let [down, across] = self.border.map(|side| 2 * side + 1);
        let corner = self.at(0, 0, 0) as u32;
        let line =
            |y: usize| (0..across * self.shape.channels).map(move |tap| (y * self.line() + tap) as u32);
        Patches {
            starts: self.every(rows, stride).into_iter().map(|centre| centre - corner).collect(),
            taps: (0..down).flat_map(line).collect(),
        }
    }

    /// Returns each row's whole tensor as one patch. It must have no border.
    fn whole(self, rows: usize) -> Patches {
        Patches {
            starts: (0..rows).map(|row| (row * self.size()) as u32).collect(),
            taps: (0..self.size() as u32).collect(),
        }
    }
}

impl Stage {
    fn border(&self) -> [usize; 2] {
        match self.layer {
            Layer::Convolution { kernel, .. } => kernel.map(|side| side / 2),
            _ => [0, 0],
        }
    }

    /// Returns the number of pixels under its kernel. A dense layer takes its whole input for one.
    pub fn kernel_pixels(&self) -> usize {
        self.border().iter().map(|side| 2 * side + 1).product()
    }

    /// Returns what its matrix multiplies, in the values of its input or in the gradient by its output.
    pub fn patches(&self, tensor: Placement, rows: usize) -> Patches {
        match self.layer {
            Layer::Convolution { stride, .. } => tensor.patches(rows, stride),
            _ => tensor.whole(rows),
        }
    }

    /// Returns where each row of the product with its transposed matrix goes, in the `gradient` by its input.
    pub fn backward_rows(&self, gradient: Placement, rows: usize) -> Vec<u32> {
        match self.layer {
            Layer::Convolution { .. } => gradient.pixels(rows),
            _ => gradient.whole(rows).starts,
        }
    }
}

impl Architecture {
    /// Returns the placement of each layer's input, and lastly of the outputs.
    pub fn values(&self) -> Vec<Placement> {
        let stages = self.stages();
        let inputs = stages.iter().map(|stage| Placement { shape: stage.input, border: stage.border() });
        inputs.chain(stages.last().map(|stage| Placement { shape: stage.output, border: [0, 0] })).collect()
    }

    /// Returns the placement of the gradient by each layer's output.
    pub fn gradients(&self) -> Vec<Placement> {
        // Nothing needs the gradient by the first layer's input.
        let place = |(index, stage): (usize, &Stage)| Placement {
            shape: stage.output,
            border: if index == 0 { [0, 0] } else { stage.border() },
        };
        self.stages().iter().enumerate().map(place).collect()
    }
}
