//! The split of the rows into blocks, and of the values into those that one block owns and the border.

use std::ops::Range;

use crate::{Curve, Layout, Output};

/// Without groups to solve apart, a block is this many rows, whose Jacobian stays in the cache.
const BLOCK_ROWS: usize = 256;

/// A cell is a run of one output's rows on which every parameter has one value.
#[derive(Clone)]
pub(crate) struct Cell {
    pub output: usize,
    pub rows: Range<usize>,
}

/// A block is the cells of one group, or just some cells if no value is a block's own.
#[derive(Clone, Default)]
pub(crate) struct Block {
    pub group: usize,
    pub cells: Vec<Cell>,
    pub rows: usize,
}

#[derive(Clone)]
pub(crate) struct Partition {
    /// Each block has values of its own for these parameters.
    pub own: Vec<usize>,
    /// These are the places of all other values.
    pub border: Vec<usize>,
    /// Each value has this column in a block's Jacobian, in which the block's own come first.
    pub columns: Vec<usize>,
    pub blocks: Vec<Block>,
}

impl Partition {
    /// Makes a block of each group of the main grouping, if there is one. The rows are sorted by their groups.
    pub fn by_groups(outputs: &[Output], layout: &Layout) -> Self {
        let Some(main) = layout.main_grouping() else { return Self::all_border(outputs, layout) };
        let own: Vec<usize> = layout.parameters().filter(|&at| layout.grouping(at) == Some(main)).collect();
        let groups = 0..layout.places(own[0]).len();
        let mut blocks: Vec<Block> = groups.map(|group| Block { group, ..Block::default() }).collect();
        for cell in cells(outputs, usize::MAX) {
            blocks[outputs[cell.output].groups[main][cell.rows.start]].push(cell);
        }
        Self::of(layout, own, blocks)
    }

    /// Makes a partition in which all values are solved for together.
    pub fn all_border(outputs: &[Output], layout: &Layout) -> Self {
        let longest = if matches!(outputs[0].curve, Curve::Formula(_)) { BLOCK_ROWS } else { usize::MAX };
        let mut blocks = vec![Block::default()];
        for cell in cells(outputs, longest) {
            if blocks[blocks.len() - 1].rows >= BLOCK_ROWS {
                blocks.push(Block::default());
            }
            blocks.last_mut().expect("there is a block").push(cell);
        }
        Self::of(layout, Vec::new(), blocks)
    }

    fn of(layout: &Layout, own: Vec<usize>, blocks: Vec<Block>) -> Self {
        let mut border = Vec::new();
        let mut columns = Vec::with_capacity(layout.count());
        for parameter in layout.parameters() {
            for place in layout.places(parameter) {
                columns.push(own.iter().position(|own| *own == parameter).unwrap_or_else(|| {
                    border.push(place);
                    own.len() + border.len() - 1
                }));
            }
        }
        Self { own, border, columns, blocks }
    }

    /// Returns the partition of only these blocks.
    pub fn subset(&self, blocks: &[usize]) -> Self {
        Self {
            own: self.own.clone(),
            border: self.border.clone(),
            columns: self.columns.clone(),
            blocks: blocks.iter().map(|&block| self.blocks[block].clone()).collect(),
        }
    }

    /// Returns the number of columns in a block's Jacobian, with that of the residuals.
    pub fn width(&self) -> usize {
        self.own.len() + self.border.len() + 1
    }

    /// Returns the places of a block's own values.
    pub fn places(&self, layout: &Layout, block: &Block) -> impl Iterator<Item = usize> + Clone {
        self.own.iter().map(move |&parameter| layout.places(parameter).start + block.group)
    }
}

impl Block {
    fn push(&mut self, cell: Cell) {
        self.rows += cell.rows.len();
        self.cells.push(cell);
    }
}

/// Returns the cells of all outputs in order, cut where they pass the `longest`.
pub(crate) fn cells(outputs: &[Output], longest: usize) -> Vec<Cell> {
    let mut cells = Vec::new();
    for (index, output) in outputs.iter().enumerate() {
        let mut start = 0;
        for end in 1..=output.rows() {
            let is_last = end == output.rows() || end - start == longest;
            if is_last || output.groups.iter().any(|groups| groups[end] != groups[start]) {
                cells.push(Cell { output: index, rows: start..end });
                start = end;
            }
        }
    }
    cells
}
