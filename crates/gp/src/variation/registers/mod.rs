//! Linear genetic programming (Brameier and Banzhaf, 2007): crossover and mutation of register programs.
//!
//! A parent is compiled to registers, varied there, rid of its introns, and unfolded to a formula,
//! which is simplified and fitted like any other. An edit to an instruction reaches every use of
//! its value, which no edit of a tree can do.

mod code;

use evolute_core::{Expr, Node, Op, Rng};

use super::Grammar;
use super::trees::{SMALL_OFFSET, curved, wrapped};
use crate::genome::PAST_COLUMNS;
use code::{Code, Instruction, Operand};

/// It edits the code at an instruction, or gives `None` if it does not apply there.
type Mutation = fn(&Grammar, &mut Code, usize, &mut Rng) -> Option<()>;

/// One random mutation of `parent`.
pub(super) fn mutate(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Expr {
    let mutations: [(Mutation, f64); 10] = [
        (insert_operand, 2.5),
        (insert_function, 3.5),
        (insert_offset, 0.7),
        (reuse, 2.0),
        (delete, 1.5),
        (freeze, 2.0),
        (change_operator, 1.0),
        (change_operand, 2.0),
        (change_target, 0.3),
        (perturb_constant, 1.0),
    ];
    vary(parent, rng, |code, at, rng| rng.pick_weighted(&mutations)(grammar, code, at, rng))
}

/// A run of the donor's instructions in place of a run of the parent's, or one of the donor's
/// values joined to one of the parent's.
pub(super) fn crossover(grammar: &Grammar, parent: &Expr, donor: &Expr, rng: &mut Rng) -> Expr {
    const LONGEST_RUN: usize = 6;
    let donor = Code::of(donor);
    vary(parent, rng, |code, at, rng| {
        let from = rng.below(donor.instructions.len());
        if rng.chance(0.5) {
            let end =
                |start: usize, length: usize, rng: &mut Rng| length.min(start + 1 + rng.below(LONGEST_RUN));
            let run = &donor.instructions[from..end(from, donor.instructions.len(), rng)];
            code.instructions.splice(at..end(at, code.instructions.len(), rng), run.iter().copied());
            return Some(());
        }
        let graft = donor.unfold(from)?;
        if rng.chance(0.4) {
            return follow(code, code.instructions.len() - 1, |value| Some(value + graft));
        }
        follow(code, at, |value| {
            Some(if rng.chance(0.5) { graft } else { grammar.combine(value, graft, rng) })
        })
    })
}

/// The first formula other than `parent` that `edit` of a random instruction makes.
fn vary(parent: &Expr, rng: &mut Rng, edit: impl Fn(&mut Code, usize, &mut Rng) -> Option<()>) -> Expr {
    const ATTEMPTS: usize = 8;
    let original = Code::of(parent);
    let attempt = |_| {
        let mut code = original.clone();
        edit(&mut code, rng.below(original.instructions.len()), rng)?;
        code.result().filter(|child| child != parent)
    };
    (0..ATTEMPTS).find_map(attempt).unwrap_or_else(|| parent.clone())
}

/// Inserts instructions after the one `at`, which set its target to `change` of its value.
fn follow(code: &mut Code, at: usize, change: impl FnOnce(Expr) -> Option<Expr>) -> Option<()> {
    let value = code.unfold(at)?;
    let target = code.instructions[at].target;
    let spare = code.registers();
    let changed = change(value.clone())?;
    // Each copy of the old value becomes a read of its register.
    let mut nodes = Vec::new();
    let mut rest = changed.nodes();
    while let [first, others @ ..] = rest {
        let after = rest.strip_prefix(value.nodes());
        nodes.push(if after.is_some() { Node::Var((PAST_COLUMNS + target) as u32) } else { *first });
        rest = after.unwrap_or(others);
    }
    let later = code.instructions.split_off(at + 1);
    code.assign(target, &Expr::new(nodes), spare);
    code.instructions.extend(later);
    Some(())
}

fn insert_operand(grammar: &Grammar, code: &mut Code, at: usize, rng: &mut Rng) -> Option<()> {
    follow(code, at, |value| Some(grammar.combine(value, grammar.tree(1 + rng.below(2), rng), rng)))
}

fn insert_function(grammar: &Grammar, code: &mut Code, at: usize, rng: &mut Rng) -> Option<()> {
    follow(code, at, |value| {
        if rng.chance(0.55) { Some(wrapped(grammar, value, rng)) } else { curved(grammar, value, rng) }
    })
}

fn insert_offset(_: &Grammar, code: &mut Code, _: usize, _: &mut Rng) -> Option<()> {
    follow(code, code.instructions.len() - 1, |value| Some(value + SMALL_OFFSET))
}

/// Joins the value of an earlier instruction, or a function of it, to this one's.
fn reuse(grammar: &Grammar, code: &mut Code, at: usize, rng: &mut Rng) -> Option<()> {
    let earlier = code.unfold(rng.below(at + 1))?;
    let other = if rng.chance(0.5) { earlier } else { grammar.wrap(earlier, rng) };
    follow(code, at, |value| Some(grammar.combine(value, other, rng)))
}

fn delete(_: &Grammar, code: &mut Code, at: usize, _: &mut Rng) -> Option<()> {
    code.instructions.remove(at);
    Some(())
}

/// Puts the mean of a value in its place, which makes introns of all that led to it.
fn freeze(grammar: &Grammar, code: &mut Code, at: usize, rng: &mut Rng) -> Option<()> {
    follow(code, at, |value| {
        // Freezing most of a program throws away most of what was learnt.
        rng.chance(6.0 / value.size() as f64).then(|| Expr::constant(grammar.spread(&value, rng).mean))
    })
}

fn change_operator(grammar: &Grammar, code: &mut Code, at: usize, rng: &mut Rng) -> Option<()> {
    let op = grammar.operator(rng);
    if op.arity() > code.instructions[at].op.arity() || op == Op::Pow {
        return None;
    }
    code.instructions[at].op = op;
    Some(())
}

/// Reads a variable or an earlier instruction's register in place of an operand that is no constant.
fn change_operand(grammar: &Grammar, code: &mut Code, at: usize, rng: &mut Rng) -> Option<()> {
    let new = if at > 0 && rng.chance(0.4) {
        Operand::Register(code.instructions[rng.below(at)].target)
    } else {
        Operand::Leaf(grammar.variable(rng).nodes()[0])
    };
    let Instruction { op, operands, .. } = &mut code.instructions[at];
    let operand = &mut operands[rng.below(op.arity())];
    if matches!(operand, Operand::Leaf(Node::Const(_))) {
        return None;
    }
    *operand = new;
    Some(())
}

fn change_target(_: &Grammar, code: &mut Code, at: usize, rng: &mut Rng) -> Option<()> {
    code.instructions[at].target = rng.below(code.registers());
    Some(())
}

/// Moves an exponent to a round number nearby, or another constant far enough to leave a local optimum.
fn perturb_constant(_: &Grammar, code: &mut Code, at: usize, rng: &mut Rng) -> Option<()> {
    let Instruction { op, operands, .. } = &mut code.instructions[at];
    let index = rng.below(op.arity());
    let Operand::Leaf(Node::Const(value)) = &mut operands[index] else { return None };
    *value = match (op, index) {
        (Op::Pow, 1) => (2.0 * *value + rng.normal()).round() / 2.0,
        _ => *value * rng.normal().exp() * if rng.chance(0.25) { -1.0 } else { 1.0 },
    };
    Some(())
}
