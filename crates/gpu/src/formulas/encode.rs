//! Turns programs into the words that `kernels/interpreter.h` reads.
//!
//! An instruction is a head and an index, which is its operand's column or slot. A float32 constant
//! takes the index's place, and a float64 one adds two words. From its lowest bit up, a head holds an
//! opcode, the slot to store to, an extra number for `where` and powers, and flags.
//!
//! A directory of where each program starts comes last, so one copy uploads everything.

use evolute_core::{Instr, MAX_POWER, MAX_SLOTS, Op, Operand, Precision, Program};

use crate::formulas::operators::is_function;

/// Defines an enum whose values the kernels know by name.
macro_rules! kernel_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name { $($(#[$variant_doc])* $variant),+ }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),+];
        }
    };
}
pub(crate) use kernel_enum;

kernel_enum! {
    /// `Flag` is a bit of an instruction's head. The commonest operators have one each, to be reached sooner.
    Flag {
        /// There is no operand.
        Unary,
        /// The operand is a column. With neither this nor `Constant`, it is a slot.
        Column,
        Constant,
        Load,
        Add,
        Mul,
        Sub,
        Div,
        Where,
        /// The operand is the operator's first argument.
        Reversed,
        /// The result also goes to a slot.
        Store,
        /// The program ends here.
        Last,
    }
}

impl Flag {
    const fn bit(self) -> u32 {
        1 << (FIRST_FLAG + self as u32)
    }
}

kernel_enum! {
    /// `Output` says what a launch writes for each program: a value a row, or one or four sums a chunk.
    Output { Values, Loss, LogLoss, Sum, Moments }
}

pub(crate) const FIELD_BITS: u32 = 5;
pub(crate) const STORE_SHIFT: u32 = u8::BITS;
pub(crate) const EXTRA_SHIFT: u32 = STORE_SHIFT + FIELD_BITS;
pub(crate) const FIRST_FLAG: u32 = EXTRA_SHIFT + FIELD_BITS;
const _: () = assert!(MAX_SLOTS <= 1 << FIELD_BITS && MAX_POWER < 1 << FIELD_BITS);
const _: () = assert!(FIRST_FLAG + Flag::ALL.len() as u32 <= u32::BITS);

pub(crate) const OP_HALF_POWER: u32 = Op::ELEMENTARY.len() as u32;
pub(crate) const OP_WHOLE_POWER: u32 = OP_HALF_POWER + 1;

/// This says about how many arithmetic instructions take as long as one call of a function.
pub(crate) const FUNCTION_COST: u64 = 8;

/// `Code` holds encoded programs.
pub(crate) struct Code {
    pub words: Vec<u32>,
    pub programs: usize,
    /// This is the position of the directory, in instructions.
    pub directory: usize,
    /// This is one more than the last column that any of the programs reads.
    pub columns: usize,
    /// This says how many instructions call a function.
    functions: u64,
    precision: Precision,
}

impl Code {
    /// Encodes the first of `programs`, and more until `max_bytes` or `max_cost` is reached.
    pub fn encode(programs: &[Program], precision: Precision, max_bytes: usize, max_cost: u64) -> Self {
        let mut code =
            Self { words: Vec::new(), programs: 0, directory: 0, columns: 0, functions: 0, precision };
        let instructions: usize = programs.iter().map(|program| program.instructions().len() + 1).sum();
        code.words.reserve((instructions * code.instruction_words()).min(max_bytes / size_of::<u32>()));
        let mut starts = Vec::with_capacity(programs.len());
        for program in programs {
            starts.push(code.directory as u32);
            program.instructions().iter().for_each(|&instruction| code.instruction(instruction));
            *code.last_head() |= Flag::Last.bit();
            code.directory = code.words.len() / code.instruction_words();
            code.columns = code.columns.max(program.columns());
            if size_of_val(&code.words[..]) >= max_bytes || code.cost() >= max_cost {
                break;
            }
        }
        code.programs = starts.len();
        starts.into_iter().for_each(|start| code.push(start, 0));
        code
    }

    /// Returns the work on one row, in arithmetic instructions.
    pub fn cost(&self) -> u64 {
        self.directory as u64 + FUNCTION_COST * self.functions
    }

    pub fn has_functions(&self) -> bool {
        self.functions > 0
    }

    fn instruction_words(&self) -> usize {
        match self.precision {
            Precision::F32 => 2,
            Precision::F64 => 4,
        }
    }

    #[inline]
    fn instruction(&mut self, instruction: Instr) {
        let (head, operand) = match instruction {
            Instr::Load(operand) => (Flag::Load.bit(), operand),
            Instr::Binary(op, operand) => (self.operator(op), operand),
            Instr::Reversed(op, operand) => (self.operator(op) | Flag::Reversed.bit(), operand),
            Instr::Select(first, second) => {
                (Flag::Where.bit() | u32::from(second) << EXTRA_SHIFT, Operand::Slot(first))
            }
            Instr::Ternary(..) => unreachable!("a special function never reaches a kernel"),
            Instr::Unary(op) => {
                let head = self.operator(op) | Flag::Unary.bit();
                return self.push(head, 0);
            }
            Instr::Root => return self.push(OP_HALF_POWER | Flag::Unary.bit(), 0),
            Instr::Power(n) => return self.power(n),
            Instr::Store(slot) => {
                let head = self.last_head();
                assert!(*head & Flag::Store.bit() == 0, "a value is stored only once");
                return *head |= Flag::Store.bit() | u32::from(slot) << STORE_SHIFT;
            }
        };
        self.push_with(head, operand);
    }

    fn power(&mut self, n: i8) {
        if n < 0 {
            self.push_with(Flag::Div.bit() | Flag::Reversed.bit(), Operand::Const(1.0));
        }
        let n = u32::from(n.unsigned_abs());
        if n > 1 {
            let top_bit = 1 << n.ilog2();
            self.push(OP_WHOLE_POWER | Flag::Unary.bit() | top_bit << EXTRA_SHIFT, n);
        }
    }

    /// Returns the bits of a head that name `op`.
    #[inline]
    fn operator(&mut self, op: Op) -> u32 {
        self.functions += u64::from(is_function(op));
        match op {
            Op::Add => Flag::Add.bit(),
            Op::Sub => Flag::Sub.bit(),
            Op::Mul => Flag::Mul.bit(),
            Op::Div => Flag::Div.bit(),
            _ => op.opcode().into(),
        }
    }

    #[inline]
    fn push_with(&mut self, head: u32, operand: Operand) {
        match (operand, self.precision) {
            (Operand::Var(column), _) => self.push(head | Flag::Column.bit(), column),
            (Operand::Slot(slot), _) => self.push(head, slot.into()),
            (Operand::Const(value), Precision::F32) => {
                self.push(head | Flag::Constant.bit(), (value as f32).to_bits())
            }
            (Operand::Const(value), Precision::F64) => {
                let bits = value.to_bits();
                self.words.extend([head | Flag::Constant.bit(), 0, bits as u32, (bits >> 32) as u32]);
            }
        }
    }

    #[inline]
    fn push(&mut self, head: u32, index: u32) {
        match self.precision {
            Precision::F32 => self.words.extend([head, index]),
            Precision::F64 => self.words.extend([head, index, 0, 0]),
        }
    }

    #[inline]
    fn last_head(&mut self) -> &mut u32 {
        let position = self.words.len() - self.instruction_words();
        &mut self.words[position]
    }
}
