//! Runs a program over one tile of rows, with the accumulator in eight vector registers.
//!
//! A tile holds its rows of the first column, then of the second, and so on.

use evolute_core::{Instr, Op, Operand, Program};
use fearless_simd::prelude::*;

use crate::buffer::Buffer;
use crate::elementary::Math;
use crate::level::Isa;
use crate::operators;
use crate::real::{Real, Vector};
use crate::shared::SharedFunctions;

/// Enough independent vectors to hide the latency of arithmetic and the cost of dispatch.
pub(crate) const VECTORS: usize = 8;

pub(crate) type Accumulator<S, T> = [Vector<S, T>; VECTORS];

/// An array of the body at each index of an accumulator, written out. One loop or iterator over an
/// accumulator is enough to make the compiler keep it in memory for good.
macro_rules! unrolled {
    ($index:ident => $body:expr) => {
        unrolled!($index => $body; 0 1 2 3 4 5 6 7)
    };
    ($index:ident => $body:expr; $($value:literal)+) => {
        [$({
            let $index: usize = $value;
            $body
        }),+]
    };
}
pub(crate) use unrolled;

#[inline(always)]
pub(crate) const fn tile_rows<S: Isa, T: Real>() -> usize {
    VECTORS * Vector::<S, T>::LEN
}

/// An instruction with its operator and kind of operand in one tag, so that dispatch is one jump.
/// A `u32` is an offset: into the tile for a column, into the slots for a slot.
#[derive(Clone, Copy)]
enum Step<T> {
    LoadColumn(u32),
    LoadConst(T),
    LoadSlot(u32),
    Store(u32),
    /// A store and the load of a column that follows it.
    Push(u32, u32),
    /// The same two for a shared function, with its offset among those.
    LoadShared(u32),
    PushShared(u32, u32),
    AddColumn(u32),
    AddConst(T),
    AddSlot(u32),
    SubColumn(u32),
    SubSlot(u32),
    ColumnSub(u32),
    ConstSub(T),
    SlotSub(u32),
    MulColumn(u32),
    MulConst(T),
    MulSlot(u32),
    DivColumn(u32),
    DivConst(T),
    DivSlot(u32),
    ColumnDiv(u32),
    ConstDiv(T),
    SlotDiv(u32),
    Square,
    Neg,
    Abs,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    /// Any other instruction, by its place in the program.
    Call(u32),
}

/// A program made ready for one level and precision.
pub(crate) struct Routine<'a, T> {
    program: &'a Program,
    steps: Vec<Step<T>>,
}

impl<'a, T: Real> Routine<'a, T> {
    pub fn new<S: Isa>(program: &'a Program) -> Self {
        Self::sharing::<S>(program, &SharedFunctions::default())
    }

    /// The same, to be [run beside](Routine::run_beside) the values of some `shared` functions.
    pub fn sharing<S: Isa>(program: &'a Program, shared: &SharedFunctions) -> Self {
        use Operand::{Const, Slot, Var};
        let at = |index: u32| index * tile_rows::<S, T>() as u32;
        let mut steps = Vec::with_capacity(program.instructions().len());
        for (place, &instruction) in program.instructions().iter().enumerate() {
            type Forms<T> = (fn(u32) -> Step<T>, fn(T) -> Step<T>, fn(u32) -> Step<T>);
            let with = |operand, (column, constant, slot): Forms<T>| match operand {
                Var(index) => column(at(index)),
                Const(value) => constant(T::of(value)),
                Slot(index) => slot(at(index.into())),
            };
            let step = match instruction {
                Instr::Load(operand) => with(operand, (Step::LoadColumn, Step::LoadConst, Step::LoadSlot)),
                Instr::Store(slot) => Step::Store(at(slot.into())),
                Instr::Binary(Op::Add, operand) => {
                    with(operand, (Step::AddColumn, Step::AddConst, Step::AddSlot))
                }
                Instr::Binary(Op::Sub, operand) => {
                    with(operand, (Step::SubColumn, |value| Step::AddConst(-value), Step::SubSlot))
                }
                Instr::Binary(Op::Mul, operand) => {
                    with(operand, (Step::MulColumn, Step::MulConst, Step::MulSlot))
                }
                Instr::Binary(Op::Div, operand) => {
                    with(operand, (Step::DivColumn, Step::DivConst, Step::DivSlot))
                }
                Instr::Reversed(Op::Sub, operand) => {
                    with(operand, (Step::ColumnSub, Step::ConstSub, Step::SlotSub))
                }
                Instr::Reversed(Op::Div, operand) => {
                    with(operand, (Step::ColumnDiv, Step::ConstDiv, Step::SlotDiv))
                }
                Instr::Power(2) => Step::Square,
                Instr::Unary(Op::Neg) => Step::Neg,
                Instr::Unary(Op::Abs) => Step::Abs,
                Instr::Unary(Op::Sqrt) => Step::Sqrt,
                Instr::Unary(Op::Exp) => Step::Exp,
                Instr::Unary(Op::Log) => Step::Log,
                Instr::Unary(Op::Sin) => Step::Sin,
                Instr::Unary(Op::Cos) => Step::Cos,
                _ => Step::Call(place as u32),
            };
            let function = match program.instructions()[..=place] {
                [.., Instr::Load(Var(column)), Instr::Unary(op)] => shared.place(op, column).map(at),
                _ => None,
            };
            match (steps.last_mut(), step, function) {
                (Some(last @ &mut Step::Push(slot, _)), _, Some(at)) => *last = Step::PushShared(slot, at),
                (Some(last), _, Some(at)) => *last = Step::LoadShared(at),
                (Some(last @ &mut Step::Store(slot)), Step::LoadColumn(column), _) => {
                    *last = Step::Push(slot, column)
                }
                _ => steps.push(step),
            }
        }
        Self { program, steps }
    }

    /// The program's values on the rows of `tile`. `scratch` comes from [`scratch`].
    #[inline(always)]
    pub fn run<S: Isa>(&self, simd: S, tile: &[T], scratch: &mut [T]) -> Accumulator<S, T> {
        self.run_beside(simd, tile, &[], scratch)
    }

    /// The same, given the values of the `shared` functions on those rows.
    #[inline(always)]
    pub fn run_beside<S: Isa>(
        &self,
        simd: S,
        tile: &[T],
        shared: &[T],
        scratch: &mut [T],
    ) -> Accumulator<S, T> {
        let (spill, slots) = scratch.split_at_mut(2 * tile_rows::<S, T>());
        let mut acc = splat(simd, T::default());
        macro_rules! update {
            (|$a:ident, $b:ident| $value:expr, $operand:expr) => {{
                let operand: Accumulator<S, T> = $operand;
                acc = unrolled!(index => {
                    let ($a, $b) = (acc[index], operand[index]);
                    $value
                });
            }};
        }
        for step in &self.steps {
            match *step {
                Step::LoadColumn(at) => acc = load(simd, tile, at),
                Step::LoadConst(value) => acc = splat(simd, value),
                Step::LoadSlot(at) => acc = load(simd, slots, at),
                Step::Store(at) => store::<S, T>(acc, slots, at),
                Step::Push(slot, at) => {
                    store::<S, T>(acc, slots, slot);
                    acc = load(simd, tile, at);
                }
                Step::LoadShared(at) => acc = load(simd, shared, at),
                Step::PushShared(slot, at) => {
                    store::<S, T>(acc, slots, slot);
                    acc = load(simd, shared, at);
                }
                Step::AddColumn(at) => update!(|a, b| a + b, load(simd, tile, at)),
                Step::AddConst(value) => update!(|a, b| a + b, splat(simd, value)),
                Step::AddSlot(at) => update!(|a, b| a + b, load(simd, slots, at)),
                Step::SubColumn(at) => update!(|a, b| a - b, load(simd, tile, at)),
                Step::SubSlot(at) => update!(|a, b| a - b, load(simd, slots, at)),
                Step::ColumnSub(at) => update!(|a, b| b - a, load(simd, tile, at)),
                Step::ConstSub(value) => update!(|a, b| b - a, splat(simd, value)),
                Step::SlotSub(at) => update!(|a, b| b - a, load(simd, slots, at)),
                Step::MulColumn(at) => update!(|a, b| a * b, load(simd, tile, at)),
                Step::MulConst(value) => update!(|a, b| a * b, splat(simd, value)),
                Step::MulSlot(at) => update!(|a, b| a * b, load(simd, slots, at)),
                Step::DivColumn(at) => update!(|a, b| a / b, load(simd, tile, at)),
                Step::DivConst(value) => update!(|a, b| a / b, splat(simd, value)),
                Step::DivSlot(at) => update!(|a, b| a / b, load(simd, slots, at)),
                Step::ColumnDiv(at) => update!(|a, b| b / a, load(simd, tile, at)),
                Step::ConstDiv(value) => update!(|a, b| b / a, splat(simd, value)),
                Step::SlotDiv(at) => update!(|a, b| b / a, load(simd, slots, at)),
                Step::Square => update!(|a, b| a * b, acc),
                Step::Neg => update!(|_a, b| -b, acc),
                Step::Abs => update!(|_a, b| b.abs(), acc),
                Step::Sqrt => update!(|_a, b| b.sqrt(), acc),
                Step::Exp => acc = function(simd, Op::Exp, acc, spill),
                Step::Log => acc = function(simd, Op::Log, acc, spill),
                Step::Sin => acc = function(simd, Op::Sin, acc, spill),
                Step::Cos => acc = function(simd, Op::Cos, acc, spill),
                Step::Call(place) => {
                    store::<S, T>(acc, spill, 0);
                    call(simd, &self.program.instructions()[place as usize], spill, tile, slots);
                    acc = load(simd, spill, 0);
                }
            }
        }
        acc
    }
}

/// Room for the slots of `programs`, and for the accumulator and an operand during a call.
pub(crate) fn scratch<S: Isa, T: Real>(programs: &[Program]) -> Buffer<T> {
    Buffer::zeros((2 + programs.iter().map(Program::slots).max().unwrap_or(0)) * tile_rows::<S, T>())
}

/// One of the four usual functions. Its short path is inlined as straight code, because the
/// branches of a loop would push the program's own out of the predictor's history.
#[inline(always)]
fn function<S: Isa, T: Real>(simd: S, op: Op, acc: Accumulator<S, T>, spill: &mut [T]) -> Accumulator<S, T> {
    let math = Math::new(simd);
    let [a, b, c, d, e, f, g, h] = unrolled!(index => math.is_ordinary(op, acc[index]));
    if S::FUSED && (a & b & c & d & e & f & g & h).all_true() {
        return unrolled!(index => math.ordinary(op, acc[index]));
    }
    store::<S, T>(acc, spill, 0);
    call(simd, &Instr::Unary(op), spill, &[], &[]);
    load(simd, spill, 0)
}

/// Runs one instruction on the accumulator in the first half of `spill`. It is marked cold so that
/// the compiler keeps the accumulator in registers between calls.
#[cold]
#[inline(never)]
fn call<S: Isa, T: Real>(simd: S, instruction: &Instr, spill: &mut [T], tile: &[T], slots: &[T]) {
    let rows = tile_rows::<S, T>();
    let (acc, other) = spill.split_at_mut(rows);
    let slot = |index: u8| &slots[usize::from(index) * rows..][..rows];
    let fetch = |operand, into: &mut [T]| match operand {
        Operand::Const(value) => into.fill(T::of(value)),
        Operand::Var(index) => into.copy_from_slice(&tile[index as usize * rows..][..rows]),
        Operand::Slot(index) => into.copy_from_slice(slot(index)),
    };
    match *instruction {
        Instr::Unary(op) => operators::unary(simd, op, acc),
        Instr::Power(n) => operators::power(simd, n, false, acc),
        Instr::Root => operators::power(simd, 1, true, acc),
        Instr::Select(yes, no) => operators::select(simd, acc, slot(yes), slot(no)),
        Instr::Ternary(op, second, third) => operators::ternary(op, acc, slot(second), slot(third)),
        Instr::Binary(op, operand) => {
            fetch(operand, other);
            operators::binary(simd, op, acc, other);
        }
        Instr::Reversed(op, operand) => {
            other.copy_from_slice(acc);
            fetch(operand, acc);
            operators::binary(simd, op, acc, other);
        }
        Instr::Load(_) | Instr::Store(_) => {
            unreachable!("{instruction:?} has a step of its own")
        }
    }
}

#[inline(always)]
fn splat<S: Isa, T: Real>(simd: S, value: T) -> Accumulator<S, T> {
    unrolled!(_index => SimdBase::splat(simd, value))
}

#[inline(always)]
pub(crate) fn load<S: Isa, T: Real>(simd: S, values: &[T], at: u32) -> Accumulator<S, T> {
    let width = Vector::<S, T>::LEN;
    let values = &values[at as usize..at as usize + VECTORS * width];
    unrolled!(index => SimdBase::from_slice(simd, &values[index * width..][..width]))
}

#[inline(always)]
pub(crate) fn store<S: Isa, T: Real>(vectors: Accumulator<S, T>, values: &mut [T], at: u32) {
    let width = Vector::<S, T>::LEN;
    let values = &mut values[at as usize..at as usize + VECTORS * width];
    unrolled!(index => vectors[index].store_slice(&mut values[index * width..][..width]));
}
