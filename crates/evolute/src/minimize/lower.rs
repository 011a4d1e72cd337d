//! Turns loops into tables of subscripts, so that a loop's body stays one short program.
//! Each pass of a loop is a row of its stage.

use evolute_core::{Node, Op, Stage, StageInput, Stages};

use super::index::IndexExpr;
use super::indexed::{IndexedExpr, Leaf, Loop, SyntaxError};

/// The most passes of all loops, each counted once, and once more for each name in its body.
const MOST_ENTRIES: usize = 10_000_000;

pub(super) struct Lowering {
    pub stages: Stages,
    cells: u32,
    entries: usize,
}

/// The counters of each pass, row by row.
struct Iterations {
    count: usize,
    depth: usize,
    counters: Vec<i64>,
}

impl Iterations {
    fn single(depth: usize) -> Self {
        Self { count: 1, depth, counters: vec![0; depth] }
    }

    fn each(&self) -> impl Iterator<Item = &[i64]> {
        (0..self.count).map(|pass| &self.counters[pass * self.depth..][..self.depth])
    }
}

impl Lowering {
    pub fn new(variables: usize) -> Self {
        let stages = Stages { variables, stages: Vec::new(), outputs: Vec::new() };
        Self { stages, cells: variables as u32, entries: 0 }
    }

    /// Adds a formula as the next output.
    pub fn output(&mut self, body: &IndexedExpr<'_>) -> Result<(), SyntaxError> {
        let cell = match (body.expr.nodes(), &body.leaves[..]) {
            ([Node::Var(_)], [Leaf::Loop(only)]) => self.looped(only, &Iterations::single(0))?,
            _ => self.stage(body, &Iterations::single(0), vec![1], Op::Add)?,
        };
        self.stages.outputs.push(cell);
        Ok(())
    }

    /// Gives the first of the stage's cells.
    fn stage(
        &mut self,
        body: &IndexedExpr<'_>,
        passes: &Iterations,
        ends: Vec<u32>,
        join: Op,
    ) -> Result<u32, SyntaxError> {
        let columns = body.leaves.iter().map(|leaf| self.column(leaf, passes)).collect::<Result<_, _>>()?;
        let first = self.cells;
        self.cells += ends.len() as u32;
        self.stages.stages.push(Stage { body: body.expr.clone(), columns, ends, join });
        Ok(first)
    }

    fn column(&mut self, leaf: &Leaf<'_>, passes: &Iterations) -> Result<StageInput, SyntaxError> {
        Ok(match leaf {
            Leaf::Variable(position) => StageInput::Cells(vec![*position; passes.count]),
            Leaf::Number(index) => StageInput::Numbers(
                passes.each().map(|pass| Ok(value(index, pass, 0)? as f64)).collect::<Result<_, _>>()?,
            ),
            Leaf::Element { name, array, index, at } => {
                let cell = |pass| {
                    let index = value(index, pass, *at)?;
                    let length = array.len();
                    let place = usize::try_from(if index < 0 { index + length as i64 } else { index });
                    let fault = || {
                        SyntaxError(
                            format!("there is no `{name}[{index}]`: `{name}` has {length} elements"),
                            *at,
                        )
                    };
                    place.ok().and_then(|place| array.get(place).copied()).ok_or_else(fault)
                };
                StageInput::Cells(passes.each().map(cell).collect::<Result<_, _>>()?)
            }
            Leaf::Loop(inner) if inner.dependent => {
                StageInput::Cells((self.looped(inner, passes)?..).take(passes.count).collect())
            }
            Leaf::Loop(inner) => {
                StageInput::Cells(vec![self.looped(inner, &Iterations::single(passes.depth))?; passes.count])
            }
        })
    }

    /// Gives the first of the cells that hold the loop's result for each pass `around` it.
    fn looped(&mut self, inner: &Loop<'_>, around: &Iterations) -> Result<u32, SyntaxError> {
        let mut passes =
            Iterations { count: 0, depth: around.depth + inner.ranges.len(), counters: Vec::new() };
        let mut ends = Vec::new();
        for outer in around.each() {
            let before = passes.count;
            self.unroll(inner, &inner.ranges, &mut outer.to_vec(), &mut passes)?;
            if passes.count == before && matches!(inner.join, Op::Min | Op::Max) {
                return Err(SyntaxError(format!("`{}` has an empty range", inner.join.name()), inner.at));
            }
            ends.push(passes.count as u32);
        }
        self.stage(&inner.body, &passes, ends, inner.join)
    }

    fn unroll(
        &mut self,
        inner: &Loop<'_>,
        ranges: &[[IndexExpr; 3]],
        counters: &mut Vec<i64>,
        passes: &mut Iterations,
    ) -> Result<(), SyntaxError> {
        self.entries += 1 + if ranges.is_empty() { inner.body.leaves.len() } else { 0 };
        if self.entries > MOST_ENTRIES {
            return Err(SyntaxError(
                format!("the loops are past the limit of {MOST_ENTRIES} passes and subscripts"),
                inner.at,
            ));
        }
        let Some(([start, stop, step], rest)) = ranges.split_first() else {
            passes.counters.extend_from_slice(counters);
            passes.count += 1;
            return Ok(());
        };
        let [start, stop, step] = [start, stop, step].map(|index| value(index, counters, inner.at));
        let mut counter = start?;
        let stop = stop?;
        let step = step?;
        if step == 0 {
            return Err(SyntaxError("the step of a range cannot be 0".to_owned(), inner.at));
        }
        while if step > 0 { counter < stop } else { counter > stop } {
            counters.push(counter);
            self.unroll(inner, rest, counters, passes)?;
            counters.pop();
            counter = counter.saturating_add(step);
        }
        Ok(())
    }
}

fn value(index: &IndexExpr, counters: &[i64], at: usize) -> Result<i64, SyntaxError> {
    index.value(counters).ok_or_else(|| SyntaxError("an index overflows, or divides by 0".to_owned(), at))
}
