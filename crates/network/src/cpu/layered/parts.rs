//! Cuts a layer's products into parts that leave out the border of zeros.
//!
//! On a map of 4 by 4 pixels, nearly a third of what lies under a kernel of 3 by 3 is border. So pixels that have the same
//! taps within the map make a product of their own, and so does each tap in the gradient by the weights.

use std::ops::Range;

use super::product::Offsets;
use crate::{Layer, Patches, Stage};

/// Along a longer side, the border is too small a share to repay smaller products.
const LONGEST_CUT: usize = 8;

/// A part is a rectangle of the pixels, and a rectangle of the kernel.
pub(super) struct Part {
    /// These are the starts of its patches, and its pixels in the other tensor, in each row of a group.
    pub starts: Offsets,
    pub pixels: Offsets,
    /// These are its taps, and their rows in the matrix.
    pub taps: Offsets,
    pub rows: Offsets,
    /// It has this many pixels in each row.
    pub count: usize,
}

/// `Cut` says which side of a product may be divided.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    Pixels,
    Taps,
}

/// Returns the parts of a product of these `patches` with a matrix of so many `columns`.
pub(super) fn parts(stage: &Stage, patches: &Patches, pixels: &[u32], columns: usize, cut: Cut) -> Vec<Part> {
    let kernel = if let Layer::Convolution { kernel, .. } = stage.layer { kernel } else { [1, 1] };
    let sides = [stage.output.height, stage.output.width];
    let is_plain = matches!(stage.layer, Layer::Convolution { stride: [1, 1], .. })
        && stage.input.channels >= Layer::CHANNEL_BLOCK;
    let [down, across] = [0, 1].map(|axis| match (sides[axis], kernel[axis]) {
        (side, reach) if is_plain && side <= LONGEST_CUT => stretches(side, reach, cut),
        (side, reach) => vec![(0..side, 0..reach)],
    });
    let rows = Vec::from_iter((0..patches.taps.len()).map(|row| (row * columns) as u32));
    let channels = patches.taps.len() / stage.kernel_pixels();
    let mut parts = Vec::new();
    for (lines, kernel_lines) in &down {
        for (places, kernel_places) in &across {
            let of_pixels = |all: &[u32]| rectangle(all, sides, lines, places.clone());
            let of_taps = |all: &[u32]| {
                rectangle(
                    all,
                    [kernel[0], kernel[1] * channels],
                    kernel_lines,
                    kernel_places.start * channels..kernel_places.end * channels,
                )
            };
            parts.push(Part {
                starts: of_pixels(&patches.starts),
                pixels: of_pixels(pixels),
                taps: of_taps(&patches.taps),
                rows: of_taps(&rows),
                count: lines.len() * places.len(),
            });
        }
    }
    parts
}

/// Returns stretches of a `side`, each with the stretch of a kernel of this `reach` that it meets within the map.
fn stretches(side: usize, reach: usize, cut: Cut) -> Vec<(Range<usize>, Range<usize>)> {
    let border = reach / 2;
    // A pixel and a tap meet within the map if their sum is from `border` to under `side + border`.
    let partners =
        |one: usize, count: usize| border.saturating_sub(one)..count.min((side + border).saturating_sub(one));
    match cut {
        Cut::Taps => (0..reach)
            .map(|tap| (partners(tap, side), tap..tap + 1))
            .filter(|(pixels, _)| !pixels.is_empty())
            .collect(),
        Cut::Pixels => Vec::from_iter(0..side)
            .chunk_by(|a, b| partners(*a, reach) == partners(*b, reach))
            .map(|pixels| (pixels[0]..pixels[0] + pixels.len(), partners(pixels[0], reach)))
            .collect(),
    }
}

/// Returns the entries in some `lines` and `places` of each grid of these `sides`, of which a `table` has one after another.
fn rectangle(table: &[u32], sides: [usize; 2], lines: &Range<usize>, places: Range<usize>) -> Offsets {
    let chosen = table.chunks(sides[1]).enumerate().filter(|(line, _)| lines.contains(&(line % sides[0])));
    Offsets::new(chosen.flat_map(|(_, line)| &line[places.clone()]).copied().collect())
}
