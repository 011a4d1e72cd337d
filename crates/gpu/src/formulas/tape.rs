//! Turns a formula and its parameters into the plan that `kernels/tape.h` reads.
//!
//! Only the operators above a parameter keep partial derivatives, and an argument of a sum needs none:
//! it shares the slot of the sum. The larger argument runs first, so few slots hold values.

use evolute_core::{Expr, GivenLoss, Node, Op, Parameters, small_power};

use crate::formulas::encode::{FUNCTION_COST, OP_WHOLE_POWER, kernel_enum};
use crate::formulas::operators::is_function;

kernel_enum! {
    /// `TapeFlag` is a bit of an instruction's head.
    TapeFlag {
        /// The operand is a column. With neither this nor `Slot`, it is a constant.
        Column,
        Slot,
        /// The operand is the operator's first argument.
        Reversed,
        /// A whole power is of the square root.
        Root,
    }
}

impl TapeFlag {
    const fn bit(self) -> u32 {
        1 << (TAPE_FIRST_FLAG + self as u32)
    }
}

pub(crate) const TAPE_FIRST_FLAG: u32 = u8::BITS;
/// This says where a head has a whole power's exponent, and a byte higher that exponent's highest bit.
pub(crate) const POWER_SHIFT: u32 = 16;
pub(crate) const OP_LOAD: u32 = OP_WHOLE_POWER + 1;
/// This opcode takes a given loss and the target to the point at which the loss's slope is taken.
pub(crate) const OP_NUDGE: u32 = OP_LOAD + 1;
/// This is the derivative by the root. No instruction writes it, so to them slot 0 means none.
pub(crate) const SEED_SLOT: u32 = 0;
pub(crate) const RESIDUAL_SLOT: u32 = 1;
/// Only a given loss has these two. It also keeps the prediction in the residual's slot for a while.
pub(crate) const LOSS_SLOT: u32 = 2;
pub(crate) const DISTANCE_SLOT: u32 = 3;

/// The slots of up to this many nodes can be numbered in 16 bits.
pub(crate) const MOST_NODES: usize = 20_000;

const HEADER_WORDS: usize = 8;

/// `LossFormulas` is a given loss over a table's columns. It is interpreted after each formula, so no loss
/// needs a kernel of its own.
pub(crate) struct LossFormulas {
    value: Expr,
    slope: Expr,
    /// This is the target's column. The variable after it is the prediction.
    target: u32,
    spread: f64,
}

impl LossFormulas {
    pub fn new(loss: &GivenLoss, columns: usize) -> Self {
        let [value, slope] = [&loss.value, &loss.slope].map(|expr| loss.placed(expr, columns));
        Self { value, slope, target: columns as u32, spread: loss.spread }
    }
}

pub(crate) struct Tape {
    /// This holds a `plan` and what follows it, in whole instructions.
    pub words: Vec<u32>,
    /// These are the parameters, then the other constants.
    pub constants: Vec<f64>,
    pub parameters: usize,
    pub slots: usize,
    /// This says how many numbers a pass over some rows writes.
    pub sums: usize,
    /// This is one more than the last column that it reads.
    pub columns: usize,
    /// This is the work on one row, in arithmetic instructions.
    pub cost: u64,
}

impl Tape {
    /// Records `expr`, and then its `loss` if that is a formula. A step changes the first `moving`
    /// parameters.
    pub fn record(expr: &Expr, parameters: &Parameters, moving: usize, loss: Option<&LossFormulas>) -> Self {
        let count = parameters.count();
        let mut recorder = Recorder::new(expr, parameters);
        if loss.is_some() {
            recorder.slots = DISTANCE_SLOT + 1;
        }
        recorder.emit(expr.root(), SEED_SLOT);
        let mut columns: Vec<u32> =
            parameters.positions().iter().map(|&position| recorder.entries[position].adjoint).collect();
        for &(copy, index) in parameters.copies() {
            // The first copy's slot may be shared, so the total gets one of its own.
            let total = recorder.fresh();
            recorder.backward.extend([
                Op::Add.opcode().into(),
                total,
                columns[index],
                recorder.entries[copy].adjoint,
            ]);
            columns[index] = total;
        }
        if let Some(loss) = loss {
            recorder.record_loss(loss);
        }
        let Recorder { mut words, backward, divisors, constants, slots, functions, .. } = recorder;
        let products = 2 * (count / 2 + 1) * (count / 2 + 2);
        let sums = 1 + products.max(2 * divisors.len());
        let lengths = [(words.len() - HEADER_WORDS) / 4, backward.len() / 4];
        let header = [lengths[0], lengths[1], count, parameters.linear(), moving, divisors.len(), sums, 0];
        words[..HEADER_WORDS].copy_from_slice(&header.map(|number| number as u32));
        words.extend(backward);
        // The second fills the last block of products where the columns are odd in number.
        words.extend(columns.into_iter().chain([RESIDUAL_SLOT; 2]));
        let owner = |index| if index >= parameters.linear() { parameters.owner(index) } else { None };
        words.extend((0..count).map(|index| owner(index).unwrap_or(index) as u32));
        words.extend(divisors);
        words.resize(words.len().next_multiple_of(4), 0);
        Self {
            words,
            constants,
            parameters: count,
            slots: slots as usize,
            sums,
            columns: expr.variables().max().map_or(0, |last| last + 1),
            cost: (2 * lengths[0] + lengths[1] + products / 2) as u64 + 2 * FUNCTION_COST * functions,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// This is the position of the subtree's first node.
    start: usize,
    /// This says whether a parameter lies in the subtree.
    has_parameter: bool,
    /// A parameter, or a copy of one, has its index here.
    parameter: u32,
    /// This is the slot that ends up with the derivative by this node.
    adjoint: u32,
}

struct Recorder<'a> {
    nodes: &'a [Node],
    entries: Vec<Entry>,
    /// This holds room for the header, then the forward sweep.
    words: Vec<u32>,
    backward: Vec<u32>,
    divisors: Vec<u32>,
    constants: Vec<f64>,
    /// These are slots that held a value which has been used.
    spare: Vec<u32>,
    slots: u32,
    functions: u64,
    /// While a loss is recorded, these are the variable that is the prediction and the slot that holds it.
    prediction: Option<(u32, u32)>,
}

fn entries(nodes: &[Node], parameters: &Parameters) -> Vec<Entry> {
    let mut entries = vec![Entry::default(); nodes.len()];
    for (position, index) in
        parameters.positions().iter().copied().zip(0..).chain(parameters.copies().iter().copied())
    {
        entries[position].has_parameter = true;
        entries[position].parameter = index as u32;
    }
    for (position, node) in nodes.iter().enumerate() {
        entries[position].start = position;
        for _ in 0..node.arity() {
            let argument = entries[entries[position].start - 1];
            entries[position].start = argument.start;
            entries[position].has_parameter |= argument.has_parameter;
        }
    }
    entries
}

impl<'a> Recorder<'a> {
    fn new(expr: &'a Expr, parameters: &Parameters) -> Self {
        let nodes = expr.nodes();
        let mut words = Vec::with_capacity(8 * nodes.len() + 16);
        words.resize(HEADER_WORDS, 0);
        let mut constants = parameters.values(expr);
        // An instruction with no operand reads constant 0.
        constants.resize(constants.len().max(1), 0.0);
        Self {
            nodes,
            entries: entries(nodes, parameters),
            words,
            backward: Vec::with_capacity(4 * nodes.len()),
            divisors: Vec::new(),
            constants,
            spare: Vec::new(),
            slots: RESIDUAL_SLOT + 1,
            functions: 0,
            prediction: None,
        }
    }

    /// Follows the formula with the loss of its value, and then the loss's slope.
    fn record_loss(&mut self, loss: &'a LossFormulas) {
        self.keep(RESIDUAL_SLOT);
        self.record_formula(&loss.value, (loss.target + 1, RESIDUAL_SLOT));
        self.keep(LOSS_SLOT);
        let nudged = self.fresh();
        let spread = self.constants.len() as u32;
        self.constants.push(loss.spread);
        self.words.extend([OP_NUDGE | TapeFlag::Column.bit(), loss.target, 0, nudged | spread << 16]);
        self.record_formula(&loss.slope, (loss.target + 1, nudged));
    }

    fn record_formula(&mut self, expr: &'a Expr, prediction: (u32, u32)) {
        self.nodes = expr.nodes();
        self.entries = entries(expr.nodes(), &Parameters::default());
        self.prediction = Some(prediction);
        self.emit(expr.root(), SEED_SLOT);
    }

    /// Has the last instruction write its result to `slot` too.
    fn keep(&mut self, slot: u32) {
        *self.words.last_mut().expect("an instruction was just written") |= slot;
    }

    /// Leaves the subtree's value in the accumulator. `adjoint` is the slot of the derivative by it.
    fn emit(&mut self, position: usize, adjoint: u32) {
        let Node::Op(op) = self.nodes[position] else {
            let (flag, operand) = self.leaf(position, adjoint);
            return self.words.extend([OP_LOAD | flag, operand, 0, 0]);
        };
        self.functions += u64::from(is_function(op));
        let last = position - 1;
        match op.arity() {
            1 => {
                let partial = self.partial(last, adjoint);
                self.emit(last, partial);
                self.words.extend([op.opcode().into(), 0, partial, 0]);
            }
            2 => self.binary(op, self.before(last), last, adjoint),
            _ => self.select([self.before(self.before(last)), self.before(last), last], adjoint),
        }
    }

    fn binary(&mut self, op: Op, left: usize, right: usize, adjoint: u32) {
        let shares = [matches!(op, Op::Add | Op::Sub), op == Op::Add];
        let by_left = if shares[0] { 0 } else { self.partial(left, adjoint) };
        let by_right = if shares[1] { 0 } else { self.partial(right, adjoint) };
        let of_left = (left, if shares[0] { adjoint } else { by_left });
        let of_right = (right, if shares[1] { adjoint } else { by_right });
        let size = |root: usize| root - self.entries[root].start;
        let reversed = size(right) > size(left);
        let ((first, first_adjoint), (second, second_adjoint)) =
            if reversed { (of_right, of_left) } else { (of_left, of_right) };
        let (flag, operand) = if self.nodes[second].arity() == 0 {
            self.emit(first, first_adjoint);
            let (flag, operand) = self.leaf(second, second_adjoint);
            (flag | if reversed { TapeFlag::Reversed.bit() } else { 0 }, operand)
        } else {
            let slot = self.emit_to_slot(first, first_adjoint);
            self.emit(second, second_adjoint);
            self.spare.push(slot);
            (TapeFlag::Slot.bit() | if reversed { 0 } else { TapeFlag::Reversed.bit() }, slot)
        };
        let mut head = u32::from(op.opcode());
        let mut divides = op == Op::Div;
        if let (Op::Pow, Node::Const(exponent)) = (op, self.nodes[right]) {
            divides = exponent < 0.0 || by_right != 0;
            if by_right == 0
                && let Some((n, root)) = small_power(exponent)
            {
                let n = u32::from(n.unsigned_abs());
                head = OP_WHOLE_POWER | (n | 1 << n.ilog2() << 8) << POWER_SHIFT;
                head |= if root { TapeFlag::Root.bit() } else { 0 };
            }
        }
        let mut divisor = 0;
        if divides && self.prediction.is_none() {
            // Divisors are kept only in a pass that keeps no derivatives.
            divisor = match by_left.max(by_right) {
                0 => self.fresh(),
                slot => slot,
            };
            self.divisors.push(divisor);
        }
        self.words.extend([head | flag, operand, by_left | by_right << 16, divisor << 16]);
    }

    fn select(&mut self, [test, first, second]: [usize; 3], adjoint: u32) {
        let partials = [test, first, second].map(|argument| self.partial(argument, adjoint));
        let slots = [self.emit_to_slot(first, partials[1]), self.emit_to_slot(second, partials[2])];
        self.emit(test, partials[0]);
        if partials[0] != 0 {
            // The sign is as good a test, and has the derivative that `where` has by its test.
            self.words.extend([Op::Sign.opcode().into(), 0, partials[0], 0]);
        }
        let head = u32::from(Op::Where.opcode()) | TapeFlag::Slot.bit();
        self.words.extend([head, slots[0], partials[1] | partials[2] << 16, slots[1] << 16]);
        self.spare.extend(slots);
    }

    fn emit_to_slot(&mut self, position: usize, adjoint: u32) -> u32 {
        self.emit(position, adjoint);
        let slot = self.spare.pop().unwrap_or_else(|| self.fresh());
        self.keep(slot);
        slot
    }

    /// Returns the slot for an operator's derivative by `argument`, or 0 if that is not wanted. The backward
    /// sweep multiplies it by `adjoint`, before it comes to the argument's own arguments.
    fn partial(&mut self, argument: usize, adjoint: u32) -> u32 {
        if !self.entries[argument].has_parameter {
            return 0;
        }
        let slot = self.fresh();
        self.backward.extend([Op::Mul.opcode().into(), slot, slot, adjoint]);
        slot
    }

    /// Returns the flag and the operand that read a leaf.
    fn leaf(&mut self, position: usize, adjoint: u32) -> (u32, u32) {
        self.entries[position].adjoint = adjoint;
        match self.nodes[position] {
            Node::Var(column) => match self.prediction {
                Some((variable, slot)) if variable == column => (TapeFlag::Slot.bit(), slot),
                _ => (TapeFlag::Column.bit(), column),
            },
            Node::Const(value) if !self.entries[position].has_parameter => {
                self.constants.push(value);
                (0, self.constants.len() as u32 - 1)
            }
            _ => (0, self.entries[position].parameter),
        }
    }

    fn fresh(&mut self) -> u32 {
        self.slots += 1;
        self.slots - 1
    }

    /// Returns the root of the argument before the one at `position`.
    fn before(&self, position: usize) -> usize {
        self.entries[position].start - 1
    }
}
