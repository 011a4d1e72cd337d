//! The layers that have no matrix, forward and back. Each works on a block of channels at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::product::Indices;
use crate::{Layer, Placement};

const BLOCK: usize = Layer::CHANNEL_BLOCK;

/// A tensor of a group of rows, with the start of each of its pixels.
#[derive(Clone, Copy)]
pub(super) struct Tensor<'a, T> {
    pub values: T,
    pub placement: Placement,
    pub pixels: Indices<'a>,
}

type Read<'a> = Tensor<'a, &'a [f32]>;
type Written<'a> = Tensor<'a, &'a mut [f32]>;

impl<T> Tensor<'_, T> {
    #[inline(always)]
    fn blocks(&self) -> impl Iterator<Item = usize> + use<T> {
        (0..self.placement.shape.channels / BLOCK).map(|block| block * BLOCK)
    }

    fn count(&self) -> usize {
        self.pixels.count()
    }

    fn rows(&self) -> usize {
        self.count() / self.placement.shape.pixels()
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[at..at + BLOCK])
}

#[inline(always)]
fn store<S: Simd>(block: f32x16<S>, values: &mut [f32], at: usize) {
    block.store_slice(&mut values[at..at + BLOCK]);
}

/// Writes `from`, plus the `addend` if there is one.
pub(super) fn copy(level: Level, from: Read<'_>, addend: Option<Read<'_>>, to: Written<'_>) {
    let channels = from.placement.shape.channels;
    for (read, written) in from.pixels.iter().zip(to.pixels.iter()) {
        to.values[written..][..channels].copy_from_slice(&from.values[read..][..channels]);
    }
    if let Some(addend) = addend {
        add(level, addend, to);
    }
}

pub(super) fn add(level: Level, from: Read<'_>, to: Written<'_>) {
    dispatch!(level, simd => for (read, written) in from.pixels.iter().zip(to.pixels.iter()) {
        for block in from.blocks() {
            let sum = load(simd, from.values, read + block) + load(simd, to.values, written + block);
            store(sum, to.values, written + block);
        }
    });
}

/// Takes the `gradient` by a ReLU's `output` back through it, and writes the gradient by the `biases` before it.
pub(super) fn relu_backward(level: Level, output: Read<'_>, gradient: Written<'_>, biases: &mut [f32]) {
    biases.fill(0.0);
    dispatch!(level, simd => for (read, written) in output.pixels.iter().zip(gradient.pixels.iter()) {
        let zero = f32x16::splat(simd, 0.0);
        for block in output.blocks() {
            let is_off = load(simd, output.values, read + block).simd_le(zero);
            let slope = is_off.select(zero, load(simd, gradient.values, written + block));
            store(slope, gradient.values, written + block);
            store(load(simd, biases, block) + slope, biases, block);
        }
    });
}

/// A window of pooling, by its first pixel.
#[derive(Clone, Copy)]
struct Window {
    row: usize,
    y: usize,
    x: usize,
    height: usize,
    width: usize,
}

/// Runs the body on each window in the `input`, with the position of the pixel that it gives.
macro_rules! for_windows {
    ($input:expr, $size:expr, |$index:ident, $window:ident| $body:block) => {{
        let (shape, [down, across]) = ($input.placement.shape, $size);
        let mut $index = 0;
        for row in 0..$input.rows() {
            for y in (0..shape.height).step_by(down) {
                for x in (0..shape.width).step_by(across) {
                    let $window = Window { row, y, x, height: down.min(shape.height - y), width: across.min(shape.width - x) };
                    $body
                    $index += 1;
                }
            }
        }
    }};
}

pub(super) fn max_pool(level: Level, input: Read<'_>, size: [usize; 2], output: Written<'_>) {
    let (line, channels) = (input.placement.line(), input.placement.shape.channels);
    dispatch!(level, simd => for_windows!(input, size, |index, window| {
        let corner = input.placement.at(window.row, window.y, window.x);
        for block in input.blocks() {
            let mut most = load(simd, input.values, corner + block);
            for y in 0..window.height {
                for x in 0..window.width {
                    let value = load(simd, input.values, corner + y * line + x * channels + block);
                    most = value.simd_gt(most).select(value, most);
                }
            }
            store(most, output.values, output.pixels.at(index) + block);
        }
    }));
}

/// The gradient goes to the first pixel of a window that has its greatest value.
pub(super) fn max_pool_backward(
    level: Level,
    [input, output, from]: [Read<'_>; 3],
    size: [usize; 2],
    to: Written<'_>,
) {
    let (lines, channels) = ([input.placement.line(), to.placement.line()], input.placement.shape.channels);
    dispatch!(level, simd => for_windows!(input, size, |index, window| {
        let zero = f32x16::splat(simd, 0.0);
        let read = input.placement.at(window.row, window.y, window.x);
        let written = to.placement.at(window.row, window.y, window.x);
        for block in input.blocks() {
            let most = load(simd, output.values, output.pixels.at(index) + block);
            let mut slope = load(simd, from.values, from.pixels.at(index) + block);
            for y in 0..window.height {
                for x in 0..window.width {
                    let is_most = load(simd, input.values, read + y * lines[0] + x * channels + block).simd_eq(most);
                    store(is_most.select(slope, zero), to.values, written + y * lines[1] + x * channels + block);
                    slope = is_most.select(zero, slope);
                }
            }
        }
    }));
}

pub(super) fn average(level: Level, input: Read<'_>, output: Written<'_>) {
    let pixels = input.placement.shape.pixels();
    dispatch!(level, simd => for (row, written) in output.pixels.iter().enumerate() {
        for block in input.blocks() {
            let mut sum = f32x16::splat(simd, 0.0);
            for pixel in 0..pixels {
                sum += load(simd, input.values, input.pixels.at(row * pixels + pixel) + block);
            }
            store(sum / pixels as f32, output.values, written + block);
        }
    });
}

pub(super) fn average_backward(level: Level, from: Read<'_>, to: Written<'_>) {
    let pixels = to.placement.shape.pixels();
    dispatch!(level, simd => for (row, read) in from.pixels.iter().enumerate() {
        for block in from.blocks() {
            let slope = load(simd, from.values, read + block) / pixels as f32;
            for pixel in 0..pixels {
                store(slope, to.values, to.pixels.at(row * pixels + pixel) + block);
            }
        }
    });
}

/// Leaves each channel's mean, and then each one's variance, in `statistics`.
pub(super) fn normalise(
    level: Level,
    input: Read<'_>,
    biases: &[f32],
    statistics: &mut [f32],
    output: Written<'_>,
) {
    let (channels, count) = (input.placement.shape.channels, input.count() as f32);
    dispatch!(level, simd => for block in input.blocks() {
        let zero = f32x16::splat(simd, 0.0);
        // Sums of the differences from one value do not cancel.
        let origin = load(simd, input.values, input.pixels.at(0) + block);
        let (mut sum, mut squares) = (zero, zero);
        for read in input.pixels.iter() {
            let difference = load(simd, input.values, read + block) - origin;
            sum += difference;
            squares += difference * difference;
        }
        let (mean, variance) = (origin + sum / count, (squares / count - (sum / count) * (sum / count)).max(zero));
        store(mean, statistics, block);
        store(variance, statistics, channels + block);
        let scale = f32x16::splat(simd, 1.0) / (variance + Layer::VARIANCE_FLOOR).sqrt();
        let bias = load(simd, biases, block);
        for (read, written) in input.pixels.iter().zip(output.pixels.iter()) {
            let value = (load(simd, input.values, read + block) - mean) * scale + bias;
            store(value.simd_le(zero).select(zero, value), output.values, written + block);
        }
    });
}

/// `from` has been through the ReLU, and `bias_slopes` has its sum in each channel.
pub(super) fn normalise_backward(
    level: Level,
    [input, from]: [Read<'_>; 2],
    bias_slopes: &[f32],
    statistics: &[f32],
    to: Written<'_>,
) {
    let (channels, count) = (input.placement.shape.channels, input.count() as f32);
    dispatch!(level, simd => for block in input.blocks() {
        let mean = load(simd, statistics, block);
        let scale = f32x16::splat(simd, 1.0) / (load(simd, statistics, channels + block) + Layer::VARIANCE_FLOOR).sqrt();
        let mut moment = f32x16::splat(simd, 0.0);
        for (value, slope) in input.pixels.iter().zip(from.pixels.iter()) {
            moment += (load(simd, input.values, value + block) - mean) * load(simd, from.values, slope + block);
        }
        let (mean_slope, tilt) = (load(simd, bias_slopes, block) / count, moment * scale * scale / count);
        for ((value, slope), written) in input.pixels.iter().zip(from.pixels.iter()).zip(to.pixels.iter()) {
            let centred = load(simd, input.values, value + block) - mean;
            let slope = load(simd, from.values, slope + block) - mean_slope - centred * tilt;
            store(slope * scale, to.values, written + block);
        }
    });
}
