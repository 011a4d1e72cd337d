//! The operator table: each operator's name, arity, opcode, value and derivatives.
//!
//! Values are plain IEEE and follow NumPy where IEEE leaves a choice: `min` and `max` pass NaN on,
//! and `where` takes its last argument when the comparison meets a NaN.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_10};

use crate::Defined;

macro_rules! operators {
    ($($variant:ident $name:literal ($($arg:ident),+) = $value:expr, |$result:pat_param| [$($partial:expr),+];)+) => {
        /// An operator of the formula language.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum Op {
            $(#[doc = concat!("`", $name, "`")] $variant,)+
            /// One of the user's. Backends never see it: it is written out first.
            Defined(Defined),
        }

        enum Opcode { $($variant,)+ }

        impl Op {
            /// Every built-in operator, in opcode order.
            pub const ALL: &[Op] = &[$(Op::$variant),+];

            /// The name or symbol in a printed formula.
            pub fn name(self) -> &'static str {
                match self { $(Op::$variant => $name,)+ Op::Defined(defined) => defined.name() }
            }

            /// The number by which kernels know a built-in operator. It is never stored.
            #[inline]
            pub const fn opcode(self) -> u8 {
                match self {
                    $(Op::$variant => Opcode::$variant as u8,)+
                    Op::Defined(_) => panic!("a defined operator was not written out"),
                }
            }

            /// How many arguments it takes.
            #[inline]
            pub const fn arity(self) -> usize {
                match self { $(Op::$variant => [$(stringify!($arg)),+].len(),)+ Op::Defined(defined) => defined.arity() }
            }

            /// The float64 value. Arguments past the arity are ignored.
            #[inline]
            pub fn value(self, args: [f64; 3]) -> f64 {
                match self {
                    $(Op::$variant => { let [$($arg,)+ ..] = args; $value })+
                    Op::Defined(defined) => defined.value(args),
                }
            }

            /// The derivative by each argument, given the operator's `value` there.
            #[inline]
            #[allow(unused_variables, reason = "not every derivative depends on every argument")]
            pub fn partials(self, args: [f64; 3], value: f64) -> [f64; 3] {
                match self {
                    $(Op::$variant => {
                        let [$($arg,)+ ..] = args;
                        let $result = value;
                        let [first, second, third, ..] = [$($partial,)+ 0.0, 0.0];
                        [first, second, third]
                    })+
                    Op::Defined(defined) => defined.partials(args),
                }
            }
        }
    };
}

operators! {
    Add "+" (a, b) = a + b, |_| [1.0, 1.0];
    Sub "-" (a, b) = a - b, |_| [1.0, -1.0];
    Mul "*" (a, b) = a * b, |_| [b, a];
    Div "/" (a, b) = a / b, |v| [1.0 / b, -v / b];
    Pow "**" (a, b) = a.powf(b), |v| [b * a.powf(b - 1.0), if v == 0.0 { 0.0 } else { v * a.ln() }];
    Min "min" (a, b) = if a < b || a.is_nan() { a } else { b }, |_| [flag(a < b), flag(a >= b)];
    Max "max" (a, b) = if a > b || a.is_nan() { a } else { b }, |_| [flag(a > b), flag(a <= b)];
    Less "<" (a, b) = flag(a < b), |_| [0.0, 0.0];
    LessEqual "<=" (a, b) = flag(a <= b), |_| [0.0, 0.0];
    Equal "==" (a, b) = flag(a == b), |_| [0.0, 0.0];
    Neg "neg" (a) = -a, |_| [-1.0];
    Abs "abs" (a) = a.abs(), |_| [sign(a)];
    Sign "sign" (a) = sign(a), |_| [0.0];
    Sqrt "sqrt" (a) = a.sqrt(), |v| [0.5 / v];
    Exp "exp" (a) = a.exp(), |v| [v];
    Log "log" (a) = a.ln(), |_| [1.0 / a];
    Log10 "log10" (a) = a.log10(), |_| [1.0 / (a * LN_10)];
    Sin "sin" (a) = a.sin(), |_| [a.cos()];
    Cos "cos" (a) = a.cos(), |_| [-a.sin()];
    Tan "tan" (a) = a.tan(), |v| [1.0 + v * v];
    Asin "asin" (a) = a.asin(), |_| [1.0 / (1.0 - a * a).sqrt()];
    Acos "acos" (a) = a.acos(), |_| [-1.0 / (1.0 - a * a).sqrt()];
    Atan "atan" (a) = a.atan(), |_| [1.0 / (1.0 + a * a)];
    Sinh "sinh" (a) = a.sinh(), |_| [a.cosh()];
    Cosh "cosh" (a) = a.cosh(), |_| [a.sinh()];
    Tanh "tanh" (a) = a.tanh(), |v| [1.0 - v * v];
    Erf "erf" (a) = libm::erf(a), |_| [FRAC_2_SQRT_PI * (-a * a).exp()];
    Where "where" (test, a, b) = if test != 0.0 { a } else { b }, |_| [0.0, flag(test != 0.0), flag(test == 0.0)];
}

/// Other spellings that are read but never printed.
const SYNONYMS: &[(&str, Op)] = &[
    ("ln", Op::Log),
    ("arcsin", Op::Asin),
    ("arccos", Op::Acos),
    ("arctan", Op::Atan),
    ("minimum", Op::Min),
    ("maximum", Op::Max),
    ("absolute", Op::Abs),
    ("fabs", Op::Abs),
    ("pow", Op::Pow),
    ("power", Op::Pow),
];

impl Op {
    /// A number for hashes, which is the same in every process.
    #[inline]
    pub fn key(self) -> u64 {
        if let Op::Defined(defined) = self { defined.key() } else { self.opcode().into() }
    }

    /// The built-in operator that `name(...)` calls.
    pub fn function(name: &str) -> Option<Op> {
        let printed = Op::functions().map(|op| (op.name(), op));
        printed.chain(SYNONYMS.iter().copied()).find_map(|(known, op)| (known == name).then_some(op))
    }

    /// The built-in operators that are printed as `name(...)`.
    pub fn functions() -> impl Iterator<Item = Op> {
        Op::ALL.iter().copied().filter(|op| *op != Op::Neg && op.name().as_bytes()[0].is_ascii_alphabetic())
    }

    /// Whether it is a comparison, which may stand only as the first argument of `where`.
    pub const fn is_comparison(self) -> bool {
        matches!(self, Op::Less | Op::LessEqual | Op::Equal)
    }

    /// Whether its two arguments can change places.
    pub const fn is_commutative(self) -> bool {
        matches!(self, Op::Add | Op::Mul | Op::Min | Op::Max | Op::Equal)
    }
}

fn flag(holds: bool) -> f64 {
    f64::from(u8::from(holds))
}

fn sign(a: f64) -> f64 {
    if a.is_nan() { a } else { flag(a > 0.0) - flag(a < 0.0) }
}
