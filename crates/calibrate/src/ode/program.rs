//! Straight-line code for the rates of a system and their slopes, one point at a time.
//!
//! An integrator asks for one point after another, so nothing is gained from SIMD over rows. What pays is to compute a
//! shared subtree once, to hoist all that reads only parameters, and to know which slopes are zero. The slopes are
//! reverse-mode differentiation, done when the code is made.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use evolute_core::{Expr, Node, Op};

/// The first registers are the variables.
pub(super) type Register = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Code {
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    /// This product is zero if its first factor is, since a branch that was not taken may hold NaN.
    Chain,
    Value(Op),
    /// This is the slope of an operator by one of its arguments. The fourth register holds the operator's value.
    Partial(Op, u8),
}

#[derive(Clone, Copy, Debug)]
struct Instruction {
    code: Code,
    from: [Register; 4],
    to: Register,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    /// These are the registers before a run, with the constants in their places.
    registers: Vec<f64>,
    /// These read only parameters.
    hoisted: Vec<Instruction>,
    /// The first so many of the next field give the rates, and the rest their slopes.
    values: usize,
    instructions: Vec<Instruction>,
}

impl Program {
    /// Returns the registers for these `parameters`, the first of which is the variable `first`.
    pub fn load(&self, first: usize, parameters: &[f64]) -> Vec<f64> {
        let mut registers = self.registers.clone();
        registers[first..first + parameters.len()].copy_from_slice(parameters);
        execute(&self.hoisted, &mut registers);
        registers
    }

    pub fn run(&self, registers: &mut [f64], with_slopes: bool) {
        execute(if with_slopes { &self.instructions } else { &self.instructions[..self.values] }, registers);
    }
}

fn execute(instructions: &[Instruction], registers: &mut [f64]) {
    for &Instruction { code, from, to } in instructions {
        let read = |argument: usize| registers[from[argument] as usize];
        let (a, b) = (read(0), read(1));
        registers[to as usize] = match code {
            Code::Add => a + b,
            Code::Sub => a - b,
            Code::Mul => a * b,
            Code::Div => a / b,
            Code::Neg => -a,
            Code::Chain if a == 0.0 => 0.0,
            Code::Chain => a * b,
            Code::Value(op) => op.value([a, b, read(2)]),
            Code::Partial(op, argument) => op.partials([a, b, read(2)], read(3))[usize::from(argument)],
        };
    }
}

pub(super) struct Builder {
    program: Program,
    variables: usize,
    /// This says for each register whether it changes during a simulation.
    varies: Vec<bool>,
    is_constant: Vec<bool>,
    /// Each register that an instruction fills has that one's code and arguments.
    sources: Vec<Option<(Code, [Register; 4])>>,
    known: HashMap<(Code, [Register; 4]), Register>,
    constants: HashMap<u64, Register>,
}

impl Builder {
    /// Starts a program over so many `variables`, of which the `parameters` stay as they are.
    pub fn new(variables: usize, parameters: Range<usize>) -> Self {
        Self {
            program: Program { registers: vec![0.0; variables], ..Program::default() },
            variables,
            varies: (0..variables).map(|variable| !parameters.contains(&variable)).collect(),
            is_constant: vec![false; variables],
            sources: vec![None; variables],
            known: HashMap::new(),
            constants: HashMap::new(),
        }
    }

    /// Says that what follows is needed only with the slopes.
    pub fn end_values(&mut self) {
        self.program.values = self.program.instructions.len();
    }

    pub fn finish(self) -> Program {
        self.program
    }

    fn register(&mut self, value: f64, source: Option<(Code, [Register; 4])>, varies: bool) -> Register {
        self.program.registers.push(value);
        self.varies.push(varies);
        self.is_constant.push(source.is_none());
        self.sources.push(source);
        (self.sources.len() - 1) as Register
    }

    fn constant(&mut self, value: f64) -> Register {
        if let Some(&register) = self.constants.get(&value.to_bits()) {
            return register;
        }
        let register = self.register(value, None, false);
        self.constants.insert(value.to_bits(), register);
        register
    }

    fn constant_in(&self, register: Register) -> Option<f64> {
        self.is_constant[register as usize].then(|| self.program.registers[register as usize])
    }

    fn emit(&mut self, code: Code, arguments: &[Register]) -> Register {
        match (code, arguments) {
            (Code::Mul | Code::Chain, &[one, other] | &[other, one])
                if self.constant_in(one) == Some(1.0) =>
            {
                return other;
            }
            _ => {}
        }
        let from = std::array::from_fn(|at| arguments[at.min(arguments.len() - 1)]);
        if let Some(&register) = self.known.get(&(code, from)) {
            return register;
        }
        let varies = from.iter().any(|&argument| self.varies[argument as usize]);
        let to = self.register(0.0, Some((code, from)), varies);
        self.known.insert((code, from), to);
        let list = if varies { &mut self.program.instructions } else { &mut self.program.hoisted };
        list.push(Instruction { code, from, to });
        to
    }

    /// Returns the register that will hold the value of `expr`.
    pub fn formula(&mut self, expr: &Expr) -> Register {
        expr.fold(|node, arguments: Vec<Register>| match node {
            Node::Const(value) => self.constant(value),
            Node::Var(variable) => variable,
            Node::Op(Op::Add) => self.emit(Code::Add, &arguments),
            Node::Op(Op::Sub) => self.emit(Code::Sub, &arguments),
            Node::Op(Op::Mul) => self.emit(Code::Mul, &arguments),
            Node::Op(Op::Div) => self.emit(Code::Div, &arguments),
            Node::Op(Op::Neg) => self.emit(Code::Neg, &arguments),
            Node::Op(Op::Pow) => self.power(arguments[0], arguments[1]),
            Node::Op(op) => self.emit(Code::Value(op), &arguments),
        })
    }

    /// A small whole power is a few products, which cost a tenth of `pow`.
    fn power(&mut self, base: Register, exponent: Register) -> Register {
        let is_small = |exponent: &f64| exponent.fract() == 0.0 && (1.0..=6.0).contains(&exponent.abs());
        let Some(whole) = self.constant_in(exponent).filter(is_small) else {
            return self.emit(Code::Value(Op::Pow), &[base, exponent]);
        };
        let product =
            (1..whole.abs() as usize).fold(base, |product, _| self.emit(Code::Mul, &[product, base]));
        let one = self.constant(1.0);
        if whole < 0.0 { self.emit(Code::Div, &[one, product]) } else { product }
    }

    /// Returns each variable from the `first` on that `root` depends on, and the register of its slope.
    pub fn gradient(&mut self, root: Register, first: usize) -> Vec<(usize, Register)> {
        let mut adjoints = BTreeMap::from([(root, self.constant(1.0))]);
        let mut slopes = Vec::new();
        // A register comes after all that it reads, so the last one's adjoint is complete.
        while let Some((register, adjoint)) = adjoints.pop_last() {
            let Some((code, from)) = self.sources[register as usize] else {
                slopes.push((register as usize, adjoint));
                continue;
            };
            let arity = match code {
                Code::Neg => 1,
                Code::Value(op) if op.is_comparison() => 0,
                Code::Value(op) => op.arity(),
                _ => 2,
            };
            for (index, &argument) in from[..arity].iter().enumerate() {
                if self.is_constant[argument as usize] || (argument as usize) < first {
                    continue;
                }
                let part = self.carried(adjoint, register, code, from, index);
                let sum = adjoints.get(&argument).map_or(part, |&other| self.emit(Code::Add, &[other, part]));
                adjoints.insert(argument, sum);
            }
        }
        slopes.retain(|(variable, _)| (first..self.variables).contains(variable));
        slopes
    }

    /// Carries the `adjoint` of an instruction whose result is in `own` down to its argument at `index`.
    fn carried(
        &mut self,
        adjoint: Register,
        own: Register,
        code: Code,
        from: [Register; 4],
        index: usize,
    ) -> Register {
        let slope = match (code, index) {
            (Code::Add, _) | (Code::Sub, 0) => return adjoint,
            (Code::Sub | Code::Neg, _) => return self.emit(Code::Neg, &[adjoint]),
            (Code::Mul, _) => from[1 - index],
            (Code::Div, 0) => {
                let one = self.constant(1.0);
                self.emit(Code::Div, &[one, from[1]])
            }
            (Code::Div, _) => {
                let ratio = self.emit(Code::Div, &[own, from[1]]);
                self.emit(Code::Neg, &[ratio])
            }
            (Code::Value(Op::Exp), _) => own,
            (Code::Value(op), _) => {
                self.emit(Code::Partial(op, index as u8), &[from[0], from[1], from[2], own])
            }
            (Code::Chain | Code::Partial(..), _) => unreachable!("no slope is differentiated"),
        };
        self.emit(Code::Chain, &[adjoint, slope])
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::conformance::random_expr;
    use evolute_core::{Node, Op, Rng, reference};

    use super::Builder;

    #[test]
    fn it_agrees_with_the_reference() {
        let mut rng = Rng::stream(0, &[]);
        let mut compared = 0;
        for _ in 0..1000 {
            let size = 1 + rng.below(14);
            let expr = random_expr(&mut rng, size, Op::ALL, 3);
            let point = [rng.uniform(0.1, 0.9), rng.uniform(0.1, 2.0), rng.uniform(-2.0, 2.0)];
            let mut builder = Builder::new(3, 1..2);
            let root = builder.formula(&expr);
            let slopes = builder.gradient(root, 1);
            let program = builder.finish();
            let mut registers = program.load(1, &point[1..2]);
            registers[..3].copy_from_slice(&point);
            program.run(&mut registers, true);

            let value = reference::value(&expr, &point);
            let derivatives = reference::derivatives(&expr, &point);
            if !value.is_finite() || derivatives.iter().any(|slope| !slope.is_finite()) {
                continue;
            }
            assert!((registers[root as usize] - value).abs() <= 1e-9 * value.abs(), "{expr:?}");
            for variable in 1..3 {
                let nodes = expr.nodes().iter().zip(&derivatives);
                let parts =
                    nodes.filter(|(node, _)| **node == Node::Var(variable as u32)).map(|(_, part)| *part);
                let own = slopes.iter().find(|(own, _)| *own == variable);
                let slope = own.map_or(0.0, |(_, register)| registers[*register as usize]);
                let error = slope - parts.clone().sum::<f64>();
                assert!(error.abs() <= 1e-9 * parts.map(f64::abs).sum::<f64>(), "{expr:?}");
                compared += usize::from(slope != 0.0);
            }
        }
        assert!(compared > 400, "{compared}");
    }
}
