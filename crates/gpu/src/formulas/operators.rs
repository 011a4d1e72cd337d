//! Writes the operators as C, from the operator table.
//!
//! The kernels spell out arithmetic, comparisons and choices. Every other operator is a function of the
//! device's maths library under its own name, and the cases for its value and its slope are generated here.
//! The special functions are in no kernel.

use evolute_core::{BackendError, Expr, Node, Op, Precision};

use crate::formulas::codegen::literal;

/// Says whether `op` is a long library function, which the arithmetic kernel leaves out.
pub(crate) const fn is_function(op: Op) -> bool {
    use Op::*;
    !matches!(
        op,
        Add | Sub | Mul | Div | Min | Max | Less | LessEqual | Equal | Neg | Abs | Sign | Sqrt | Where
    )
}

const _: () = {
    let mut index = 0;
    while index < Op::ELEMENTARY.len() {
        let op = Op::ELEMENTARY[index];
        assert!(
            op.arity() == 1 || matches!(op, Op::Pow) || !is_function(op),
            "an operator of several arguments needs its own cases in interpreter.h, tape.h and `apply`"
        );
        index += 1;
    }
};

/// Refuses work that calls one of these `special` functions.
pub(crate) fn refuse_special(mut special: impl Iterator<Item = Op>) -> Result<(), BackendError> {
    match special.next() {
        Some(op) => Err(BackendError::Unavailable(format!(
            "only the CPU scores and fits formulas with `{}`: use the device `cpu`",
            op.name()
        ))),
        None => Ok(()),
    }
}

fn unary_functions() -> impl Iterator<Item = Op> {
    Op::ELEMENTARY.iter().copied().filter(|&op| is_function(op) && op.arity() == 1)
}

/// Gives the name of `op` in the kernels' `OP_` numbers and `call_` functions.
fn label(op: Op) -> String {
    format!("{op:?}").to_uppercase()
}

/// Writes `op` on the cells `a` and `b`.
pub(crate) fn apply(op: Op, a: &str, b: &str) -> String {
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Div => format!("{a} {} {b}", op.name()),
        Op::Less | Op::LessEqual | Op::Equal => format!("{a} {} {b} ? ONE : ZERO", op.name()),
        Op::Min => format!("minimum({a}, {b})"),
        Op::Max => format!("maximum({a}, {b})"),
        Op::Neg => format!("-{a}"),
        Op::Abs => format!("fabs({a})"),
        Op::Sign => format!("signum({a})"),
        Op::Sqrt => format!("sqrt({a})"),
        Op::Pow => format!("call_POW({a}, {b})"),
        _ => format!("call_{}({a})", label(op)),
    }
}

/// Defines the macros through which `operators.h` calls the library functions.
pub(crate) fn value_macros() -> String {
    // `operators.h` has its own cases for these, to keep large arguments out of PoCL's vectors.
    let plain = unary_functions().filter(|op| !matches!(op, Op::Sin | Op::Cos | Op::Tan));
    let cases: String = plain.map(|op| format!(" case OP_{}: return {}(a);", label(op), op.name())).collect();
    let calls: String = unary_functions().map(|op| format!(" OWN_CALL({})", label(op))).collect();
    format!("#define FUNCTION_CASES{cases}\n#define OWN_CALLS{calls}\n")
}

/// Defines the macro through which `tape.h` finds the slopes of the library functions.
pub(crate) fn slope_macro(precision: Precision) -> String {
    let case = |op: Op| format!(" case OP_{}: return {};", label(op), write_slope(&op.slope(0), precision));
    format!("#define SLOPE_CASES{}\n", unary_functions().map(case).collect::<String>())
}

/// Writes the `slope` of a function whose argument is the cell `a` and whose value is the cell `v`.
fn write_slope(slope: &Expr, precision: Precision) -> String {
    let constant = |value: f64| format!("(cell)({})", literal(value, precision));
    slope.fold(|node, operands: Vec<String>| match node {
        Node::Const(value) => constant(value),
        Node::Var(variable) if variable as usize == Op::VALUE_IN_SLOPE => "v".to_owned(),
        Node::Var(_) => "a".to_owned(),
        Node::Op(Op::Pow) if operands[1] == constant(2.0) => format!("({0} * {0})", operands[0]),
        Node::Op(op) => format!("({})", apply(op, &operands[0], &operands[operands.len() - 1])),
    })
}
