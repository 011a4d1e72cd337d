//! Arithmetic on whole numbers, as Python does it, for subscripts and ranges.

/// A whole number that may depend on the counters of the enclosing loops.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum IndexExpr {
    Number(i64),
    /// A loop's counter is known by its depth, from the outermost.
    Counter(usize),
    Binary(Operator, Box<[IndexExpr; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Add,
    Sub,
    Mul,
    FloorDiv,
    Mod,
}

impl IndexExpr {
    /// Evaluates the index, or returns `None` on overflow or a division by 0.
    pub fn value(&self, counters: &[i64]) -> Option<i64> {
        let (operator, [a, b]) = match self {
            IndexExpr::Number(number) => return Some(*number),
            IndexExpr::Counter(depth) => return Some(counters[*depth]),
            IndexExpr::Binary(operator, arguments) => (operator, &**arguments),
        };
        let a = a.value(counters)?;
        let b = b.value(counters)?;
        // Python's remainder has the sign of the divisor.
        let remainder =
            || a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest });
        match operator {
            Operator::Add => a.checked_add(b),
            Operator::Sub => a.checked_sub(b),
            Operator::Mul => a.checked_mul(b),
            Operator::FloorDiv => a.checked_sub(remainder()?)?.checked_div(b),
            Operator::Mod => remainder(),
        }
    }
}
