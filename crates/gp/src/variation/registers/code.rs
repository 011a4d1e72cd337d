//! A register program: its making from a formula, its introns, and the formula that it computes.

use evolute_core::{Expr, Node, Op, Steps};

use crate::genome::PAST_COLUMNS;

/// Reuse can double a formula with every instruction, so one that unfolds to more nodes is dropped.
const MOST_NODES: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operand {
    Register(usize),
    /// A variable or a constant.
    Leaf(Node),
}

/// `target = op(operands)`
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Instruction {
    pub target: usize,
    pub op: Op,
    pub operands: [Operand; 3],
}

impl Instruction {
    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.op.arity()]
    }

    pub fn reads(&self) -> impl Iterator<Item = usize> {
        self.operands().iter().filter_map(|operand| match operand {
            Operand::Register(register) => Some(*register),
            Operand::Leaf(_) => None,
        })
    }
}

/// Instructions that run in order. Every register starts at 1, and the last instruction gives the result.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
}

impl Code {
    /// The program that computes `expr`, and each repeated subtree once.
    pub fn of(expr: &Expr) -> Self {
        let Steps { shared, outputs, .. } = Steps::of(std::slice::from_ref(expr), PAST_COLUMNS);
        let mut code = Self::default();
        for (register, step) in shared.iter().chain(&outputs).enumerate() {
            code.assign(register, step, register);
        }
        code
    }

    /// Appends `target = expr`, where variable `PAST_COLUMNS + r` is register `r`. The registers
    /// from `spare` up are a stack for the values in between.
    pub fn assign(&mut self, target: usize, expr: &Expr, spare: usize) {
        if expr.size() == 1 {
            return self.assign(target, &(expr.clone() * 1.0), spare);
        }
        // Each operand, and how many spare registers are taken up to and including it.
        let mut stack: Vec<(Operand, usize)> = Vec::new();
        for (position, &node) in expr.nodes().iter().enumerate() {
            let mut operands = [Operand::Leaf(Node::Const(1.0)); 3];
            let arguments = stack.split_off(stack.len() - node.arity());
            operands.iter_mut().zip(arguments).for_each(|(operand, (argument, _))| *operand = argument);
            let taken = stack.last().map_or(0, |(_, taken)| *taken);
            stack.push(match node {
                Node::Op(op) => {
                    let target = if position == expr.root() { target } else { spare + taken };
                    self.instructions.push(Instruction { target, op, operands });
                    (Operand::Register(target), taken + 1)
                }
                Node::Var(column) if column as usize >= PAST_COLUMNS => {
                    (Operand::Register(column as usize - PAST_COLUMNS), taken)
                }
                leaf => (Operand::Leaf(leaf), taken),
            });
        }
    }

    /// The first register that no instruction names.
    pub fn registers(&self) -> usize {
        self.instructions
            .iter()
            .flat_map(|step| step.reads().chain([step.target]))
            .max()
            .map_or(0, |last| last + 1)
    }

    /// The instructions up to `last` on which its result depends, by one pass backwards.
    pub fn without_introns(&self, last: usize) -> Self {
        let mut live = vec![false; self.registers()];
        live[self.instructions[last].target] = true;
        let effective = |step: &Instruction| {
            let effective = std::mem::take(&mut live[step.target]);
            if effective {
                step.reads().for_each(|register| live[register] = true);
            }
            effective
        };
        let mut kept: Vec<Instruction> =
            self.instructions[..=last].iter().rev().copied().filter(effective).collect();
        kept.reverse();
        Self { instructions: kept }
    }

    /// The formula that instruction `last` computes. Nothing, if that is too large, or if it has a
    /// comparison anywhere but as the test of a `where`.
    pub fn unfold(&self, last: usize) -> Option<Expr> {
        let effective = self.without_introns(last);
        let mut values = vec![vec![Node::Const(1.0)]; effective.registers()];
        let is_test = |nodes: &[Node]| matches!(nodes.last(), Some(Node::Op(op)) if op.is_comparison());
        for step in &effective.instructions {
            let mut nodes = Vec::new();
            for (index, operand) in step.operands().iter().enumerate() {
                match operand {
                    Operand::Register(register) => nodes.extend(&values[*register]),
                    Operand::Leaf(leaf) => nodes.push(*leaf),
                }
                if nodes.len() >= MOST_NODES || is_test(&nodes) != (step.op == Op::Where && index == 0) {
                    return None;
                }
            }
            nodes.push(Node::Op(step.op));
            values[step.target] = nodes;
        }
        let nodes = values.swap_remove(self.instructions[last].target);
        (!is_test(&nodes)).then(|| Expr::new(nodes))
    }

    /// The formula that the whole program computes.
    pub fn result(&self) -> Option<Expr> {
        self.unfold(self.instructions.len().checked_sub(1)?)
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::{Rng, conformance, parse};

    use super::*;

    fn read(text: &str) -> Expr {
        parse(text, |name| ["x", "y"].iter().position(|known| *known == name)).unwrap()
    }

    #[test]
    fn a_formula_survives_the_round_trip() {
        for seed in 0..300 {
            let rng = &mut Rng::stream(seed, &[]);
            let part = conformance::random_expr(rng, 7, Op::ALL, 2);
            let outer = conformance::random_expr(rng, 15, Op::ALL, 2) + Expr::variable(0);
            let expr = outer.substitute(|column| if column == 0 { part.clone() } else { Expr::variable(1) });
            assert_eq!(Code::of(&expr).result(), Some(expr));
        }
    }

    #[test]
    fn a_repeated_value_is_computed_once() {
        assert_eq!(Code::of(&read("sin(x*y + 1)/(x*y + 1)")).instructions.len(), 4);
    }

    #[test]
    fn introns_go_and_the_result_stays() {
        let mut code = Code::default();
        code.assign(0, &read("x + y"), 3);
        code.assign(1, &read("exp(x)"), 3);
        code.assign(0, &read("x*y"), 3);
        code.assign(2, &Expr::variable(PAST_COLUMNS).apply(Op::Sin, &[]), 3);
        assert_eq!(code.without_introns(3).instructions, code.instructions[2..]);
        assert_eq!(code.result(), Some(read("sin(x*y)")));
    }
}
