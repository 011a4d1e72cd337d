//! Compiles a formula for an accumulator machine, which is what every backend interprets.
//!
//! Leaves are operands of the instruction that uses them, which halves the instructions. The
//! argument that needs more slots runs first (Sethi and Ullman's order), so a tree needs about
//! log2(size) slots.

use crate::{Expr, GivenLoss, Lowered, Node, Op, Steps};

/// A program can use at most this many slots, which is enough for any tree of a million nodes.
pub const MAX_SLOTS: usize = 32;

/// This is the largest magnitude of `n` in [`Instr::Power`].
pub const MAX_POWER: i32 = 16;

/// An operand says where an instruction finds its second value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// It is a number.
    Const(f64),
    /// It is an input column.
    Var(u32),
    /// It is in a slot that an earlier [`Instr::Store`] filled.
    Slot(u8),
}

/// An instruction is one step of the machine. `acc` is the accumulator, and holds the result after the last
/// step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instr {
    /// This sets `acc = operand`. Every program starts with one, from a constant or a column.
    Load(Operand),
    /// This sets `slot = acc`.
    Store(u8),
    /// This sets `acc = op(acc)`.
    Unary(Op),
    /// This sets `acc = op(acc, operand)`.
    Binary(Op, Operand),
    /// This sets `acc = op(operand, acc)`, never for a commutative operator.
    Reversed(Op, Operand),
    /// This sets `acc = acc**n` by multiplying, after taking `1/acc` if `n` is negative. `n` is never 0 or 1.
    Power(i8),
    /// This sets `acc = acc**0.5`, which unlike `sqrt` takes -0 to +0 and -inf to +inf.
    Root,
    /// This sets `acc = if acc != 0 { first slot } else { second slot }`.
    Select(u8, u8),
    /// This sets `acc = op(acc, first slot, second slot)`, never for `where`.
    Ternary(Op, u8, u8),
}

/// A program is a formula that has been compiled for the accumulator machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    instructions: Vec<Instr>,
    slots: usize,
    columns: usize,
}

impl Program {
    /// Compiles `expr`.
    pub fn compile(expr: &Expr) -> Self {
        let mut program = Self { instructions: Vec::with_capacity(expr.size()), slots: 0, columns: 0 };
        program.append(expr, u32::MAX, 0);
        program
    }

    /// Compiles `expr` so that a repeated subtree is computed once, and kept in a slot.
    pub fn sharing(expr: &Expr) -> Self {
        let steps = Steps::of(std::slice::from_ref(expr), expr.variables().max().map_or(0, |last| last + 1));
        // The largest tree needs 20 slots of its own.
        if steps.shared.len() > MAX_SLOTS - 20 {
            return Self::compile(expr);
        }
        let mut program =
            Self { instructions: Vec::with_capacity(steps.size()), slots: steps.shared.len(), columns: 0 };
        for (slot, step) in (0..).zip(&steps.shared) {
            program.append(step, steps.columns as u32, slot);
            program.instructions.push(Instr::Store(slot));
        }
        program.append(&steps.outputs[0], steps.columns as u32, steps.shared.len() as u8);
        program
    }

    /// Returns the program for each row's `loss` of this one's values, on rows of so many `columns` and then
    /// the target.
    pub fn under(&self, loss: &GivenLoss, columns: usize) -> Self {
        let mut program = Self { slots: self.slots.max(1), ..self.clone() };
        program.instructions.push(Instr::Store(0));
        program.append(&loss.placed(&loss.value, columns), columns as u32 + 1, 1);
        program
    }

    /// Adds the code of `expr`, using slots from `free` up. Its variables from `columns` on are slots.
    fn append(&mut self, expr: &Expr, columns: u32, free: u8) {
        if expr.defined().next().is_some() {
            return self.append(&Lowered::inline(expr).expr, columns, free);
        }
        let mut shapes: Vec<Shape> = Vec::with_capacity(expr.size());
        for (position, node) in expr.nodes().iter().enumerate() {
            let mut shape = Shape { start: position, need: 0 };
            let mut needs = [0; 3];
            for need in &mut needs[..node.arity()] {
                let argument = shapes[shape.start - 1];
                shape.start = argument.start;
                *need = argument.need;
            }
            shape.need = match (node.arity(), needs) {
                (0, _) => 0,
                (1, [only, ..]) => only.max(1),
                (2, [right, left, _]) if left == right => left + 1,
                (2, [right, left, _]) => left.max(right),
                _ => {
                    needs.sort_unstable();
                    (needs[0].max(1) + 2).max(needs[1] + 1).max(needs[2])
                }
            };
            shapes.push(shape);
        }
        Compiler { nodes: expr.nodes(), shapes, columns, program: self }.emit(expr.root(), free);
        assert!(self.slots <= MAX_SLOTS, "the formula is far past the size limit");
    }

    /// Returns the steps, in order.
    #[inline]
    pub fn instructions(&self) -> &[Instr] {
        &self.instructions
    }

    /// Returns the first [special function](Op::is_special) that it calls.
    pub fn special_function(&self) -> Option<Op> {
        self.instructions.iter().find_map(|instruction| match *instruction {
            Instr::Unary(op) | Instr::Ternary(op, ..) if op.is_special() => Some(op),
            _ => None,
        })
    }

    /// Returns how many slots it uses, from slot 0 up.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Returns one more than the last column that it reads.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Returns the columns that it reads, in order and once each.
    pub fn columns_read(&self) -> Vec<usize> {
        let column = |instruction: &Instr| match *instruction {
            Instr::Load(Operand::Var(column))
            | Instr::Binary(_, Operand::Var(column))
            | Instr::Reversed(_, Operand::Var(column)) => Some(column as usize),
            _ => None,
        };
        let mut columns: Vec<usize> = self.instructions.iter().filter_map(column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

/// Returns `exponent` as `(n, root)` if `x**exponent` is cheaply `x**n`, or `(x**0.5)**n` when `root`.
#[inline]
pub fn small_power(exponent: f64) -> Option<(i8, bool)> {
    let halves = (exponent * 2.0) as i32;
    let (n, root) = if halves % 2 == 0 { (halves / 2, false) } else { (halves, true) };
    let exact = f64::from(halves) == exponent * 2.0;
    (exact && n != 0 && (-MAX_POWER..=MAX_POWER).contains(&n)).then_some((n as i8, root))
}

#[derive(Clone, Copy)]
struct Shape {
    /// This is the position of the subtree's first node.
    start: usize,
    /// This many values are alive at once while it runs. It is 0 for a leaf, which can be an operand.
    need: u8,
}

struct Compiler<'a> {
    nodes: &'a [Node],
    shapes: Vec<Shape>,
    columns: u32,
    program: &'a mut Program,
}

impl Compiler<'_> {
    /// Leaves the subtree's value in the accumulator, using slots from `free` up.
    fn emit(&mut self, position: usize, free: u8) {
        let Node::Op(op) = self.nodes[position] else {
            let operand = self.operand(position).expect("a leaf is an operand");
            return self.push(Instr::Load(operand));
        };
        let last = position - 1;
        match op.arity() {
            1 => {
                self.emit(last, free);
                self.push(Instr::Unary(op));
            }
            2 => self.binary(op, self.before(last), last, free),
            _ => self.ternary(op, [self.before(self.before(last)), self.before(last), last], free),
        }
    }

    fn binary(&mut self, op: Op, left: usize, right: usize, free: u8) {
        let reversed = if op.is_commutative() { Instr::Binary } else { Instr::Reversed };
        if let (Op::Pow, Node::Const(exponent)) = (op, self.nodes[right])
            && let Some((n, root)) = small_power(exponent)
        {
            self.emit(left, free);
            if root {
                self.program.instructions.push(Instr::Root);
            }
            if n != 1 {
                self.program.instructions.push(Instr::Power(n));
            }
        } else if let Some(operand) = self.operand(right) {
            self.emit(left, free);
            self.push(Instr::Binary(op, operand));
        } else if let Some(operand) = self.operand(left) {
            self.emit(right, free);
            self.push(reversed(op, operand));
        } else if self.shapes[left].need >= self.shapes[right].need {
            self.emit_to_slot(left, free);
            self.emit(right, free + 1);
            self.push(reversed(op, Operand::Slot(free)));
        } else {
            self.emit_to_slot(right, free);
            self.emit(left, free + 1);
            self.push(Instr::Binary(op, Operand::Slot(free)));
        }
    }

    fn ternary(&mut self, op: Op, arguments: [usize; 3], free: u8) {
        // The sort is stable, so on a tie the first argument runs last and is already in the accumulator.
        let mut order = [1, 2, 0];
        order.sort_by_key(|&argument| std::cmp::Reverse(self.shapes[arguments[argument]].need));
        let mut slots = [0; 3];
        for (slot, argument) in (free..).zip(order) {
            slots[argument] = slot;
            if argument == 0 && order[2] == 0 {
                self.emit(arguments[0], slot);
            } else {
                self.emit_to_slot(arguments[argument], slot);
            }
        }
        if order[2] != 0 {
            self.push(Instr::Load(Operand::Slot(slots[0])));
        }
        let [_, second, third] = slots;
        self.push(if op == Op::Where {
            Instr::Select(second, third)
        } else {
            Instr::Ternary(op, second, third)
        });
    }

    fn emit_to_slot(&mut self, position: usize, slot: u8) {
        self.emit(position, slot);
        self.push(Instr::Store(slot));
        self.program.slots = self.program.slots.max(usize::from(slot) + 1);
    }

    /// Returns the root of the argument before the one at `position`.
    fn before(&self, position: usize) -> usize {
        self.shapes[position].start - 1
    }

    fn operand(&mut self, position: usize) -> Option<Operand> {
        match self.nodes[position] {
            Node::Const(value) => Some(Operand::Const(value)),
            Node::Var(column) if column >= self.columns => Some(Operand::Slot((column - self.columns) as u8)),
            Node::Var(column) => {
                self.program.columns = self.program.columns.max(column as usize + 1);
                Some(Operand::Var(column))
            }
            Node::Op(_) => None,
        }
    }

    fn push(&mut self, instruction: Instr) {
        self.program.instructions.push(instruction);
    }
}
