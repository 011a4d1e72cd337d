//! The operator table. A row gives an operator's names, its value, its slopes and its [`Properties`].
//!
//! Values are plain IEEE and follow NumPy where IEEE leaves a choice: `min` and `max` pass NaN on,
//! and `where` takes its last argument when the comparison meets a NaN.
//!
//! A new operator is a new last row, since hashes, and so the results of a seed, depend on the opcodes.
//! Only one that GPUs are to run goes before the special functions, and so changes the seeds that use those.
//! The compiler then lists what else must be said of it: its error on each backend, and its exported spellings.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LN_10, PI};

use super::properties::{DimensionRule, Domain, Family, Monotonicity, Properties, Symmetry, ValueRange};
use super::slope::{Symbolic, call, is_zero, limit_at_zero, numeric, square, xlogy};
use super::special::{digamma, voigt, voigt_slopes};
use crate::{Defined, Expr};

macro_rules! operators {
    ($(
        $variant:ident $name:literal $(| $synonym:literal)* ($($arg:ident),+) = $value:expr,
        slopes |$result:pat_param| [$($slope:expr),+] $(where $shared:pat = $source:expr)?,
        $family:ident, price $price:literal, $domain:ident -> $range:ident,
        $monotonicity:ident $({ $($field:ident: $place:expr),+ })?, $symmetry:ident, $dimensions:ident $(($power:expr))?;
    )+) => {
        /// An operator of the formula language is built in, or defined by the user.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum Op {
            $(#[doc = concat!("It is written `", $name, "`.")] $variant,)+
            /// The user defined it. Backends never see it, because it is written out first.
            Defined(Defined),
        }

        enum Opcode { $($variant,)+ }

        impl Op {
            /// This lists every built-in operator, in opcode order.
            pub const ALL: &[Op] = &[$(Op::$variant),+];

            /// These other spellings are read but never printed.
            const SYNONYMS: &[(&str, Op)] = &[$($(($synonym, Op::$variant),)*)+];

            /// Returns its name or symbol in a printed formula.
            pub fn name(self) -> &'static str {
                match self { $(Op::$variant => $name,)+ Op::Defined(defined) => defined.name() }
            }

            /// Returns the number by which kernels know a built-in operator. It is never stored.
            #[inline]
            pub const fn opcode(self) -> u8 {
                match self {
                    $(Op::$variant => Opcode::$variant as u8,)+
                    Op::Defined(_) => panic!("a defined operator was not written out"),
                }
            }

            /// Returns how many arguments it takes.
            #[inline]
            pub const fn arity(self) -> usize {
                match self { $(Op::$variant => [$(stringify!($arg)),+].len(),)+ Op::Defined(defined) => defined.arity() }
            }

            /// Returns what the simplifier, interval arithmetic and the searches may assume of it.
            #[inline]
            pub const fn properties(self) -> &'static Properties {
                match self {
                    $(Op::$variant => &Properties {
                        family: Family::$family,
                        price: $price,
                        domain: Domain::$domain,
                        range: ValueRange::$range,
                        monotonicity: Monotonicity::$monotonicity $({ $($field: $place),+ })?,
                        symmetry: Symmetry::$symmetry,
                        dimensions: DimensionRule::$dimensions $(($power))?,
                    },)+
                    Op::Defined(_) => &Properties::OF_DEFINED,
                }
            }

            /// Returns the float64 value. Arguments past the arity are ignored.
            #[inline]
            pub fn value(self, args: [f64; 3]) -> f64 {
                match self {
                    $(Op::$variant => { let [$($arg,)+ ..] = args; $value })+
                    Op::Defined(defined) => defined.value(args),
                }
            }

            /// Returns the derivative by each argument, given the operator's `value` there.
            #[inline]
            #[allow(unused_variables, reason = "not every derivative depends on every argument")]
            pub fn partials(self, args: [f64; 3], value: f64) -> [f64; 3] {
                match self {
                    $(Op::$variant => {
                        let [$($arg,)+ ..] = args;
                        let $result = value;
                        $(let $shared = $source;)?
                        let [first, second, third, ..] = [$($slope,)+ 0.0, 0.0];
                        [first, second, third]
                    })+
                    Op::Defined(defined) => defined.partials(args),
                }
            }

            /// Returns the derivative of a built-in operator by one `argument`, as a formula. Its variables are the
            /// operator's arguments, and [`Op::VALUE_IN_SLOPE`] is the operator's value. The constant NaN stands
            /// for a function that the language lacks.
            #[allow(unused_variables, reason = "not every derivative depends on every argument")]
            pub fn slope(self, argument: usize) -> Expr {
                match self {
                    $(Op::$variant => {
                        let [$($arg,)+ ..] = [0, 1, 2].map(Symbolic::variable);
                        let $result = Symbolic::variable(Op::VALUE_IN_SLOPE);
                        $(let $shared = $source;)?
                        [$(Symbolic::from($slope)),+][argument].to_expr()
                    })+
                    Op::Defined(_) => panic!("a defined operator was not written out"),
                }
            }
        }
    };
}

// Each row has three lines: the names and the value; the slope by each argument, given the value `v`; and
// the family, price, domain -> range, monotonicity, symmetry and dimension rule.
operators! {
    Add "+" (a, b) = a + b,
        slopes |_| [1.0, 1.0],
        Arithmetic, price 0.0, Real -> Real, Monotonic, Commutative, Homogeneous(1.0);
    Sub "-" (a, b) = a - b,
        slopes |_| [1.0, -1.0],
        Arithmetic, price 0.0, Real -> Real, Monotonic, Asymmetric, Homogeneous(1.0);
    Mul "*" (a, b) = a * b,
        slopes |_| [b, a],
        Arithmetic, price 0.0, Real -> Real, Monotonic, Commutative, Product(1.0);
    Div "/" (a, b) = a / b,
        slopes |v| [1.0 / b, -v / b],
        Arithmetic, price 4.0, Real -> Real, PoleAtZero, Asymmetric, Product(-1.0);
    Pow "**" | "pow" | "power" (a, b) = a.powf(b),
        slopes |v| [call(Op::Pow, [a, b - 1.0]) * b, xlogy(v, a)],
        Arithmetic, price 4.0, Real -> Real, TurnsAtZero, Asymmetric, Power;
    Min "min" | "minimum" (a, b) = if a < b || a.is_nan() { a } else { b },
        slopes |_| [call(Op::Less, [a, b]), call(Op::LessEqual, [b, a])],
        Piecewise, price 12.0, Real -> Real, Monotonic, Commutative, Homogeneous(1.0);
    Max "max" | "maximum" (a, b) = if a > b || a.is_nan() { a } else { b },
        slopes |_| [call(Op::Less, [b, a]), call(Op::LessEqual, [a, b])],
        Piecewise, price 12.0, Real -> Real, Monotonic, Commutative, Homogeneous(1.0);
    Less "<" (a, b) = flag(a < b),
        slopes |_| [0.0, 0.0],
        Piecewise, price 12.0, Real -> Real, Steps, Asymmetric, Homogeneous(0.0);
    LessEqual "<=" (a, b) = flag(a <= b),
        slopes |_| [0.0, 0.0],
        Piecewise, price 12.0, Real -> Real, Steps, Asymmetric, Homogeneous(0.0);
    Equal "==" (a, b) = flag(a == b),
        slopes |_| [0.0, 0.0],
        Piecewise, price 12.0, Real -> Real, PeakWhereEqual, Commutative, Homogeneous(0.0);
    Neg "neg" (a) = -a,
        slopes |_| [-1.0],
        Arithmetic, price 0.0, Real -> Real, Monotonic, Odd, Homogeneous(1.0);
    Abs "abs" | "absolute" | "fabs" (a) = a.abs(),
        slopes |_| [call(Op::Sign, [a])],
        Piecewise, price 12.0, Real -> Real, TurnsAtZero, Even, Homogeneous(1.0);
    Sign "sign" (a) = if a.is_nan() { a } else { flag(a > 0.0) - flag(a < 0.0) },
        slopes |_| [0.0],
        Piecewise, price 12.0, Real -> Real, Steps, Odd, Homogeneous(0.0);
    Sqrt "sqrt" (a) = a.sqrt(),
        slopes |v| [0.5 / v],
        Root, price 4.0, Positive -> Real, Monotonic, Asymmetric, Homogeneous(0.5);
    Exp "exp" (a) = a.exp(),
        slopes |v| [v],
        Exponential, price 7.0, Real -> Positive, Monotonic, Asymmetric, Dimensionless;
    Log "log" | "ln" (a) = a.ln(),
        slopes |_| [1.0 / a],
        Logarithmic, price 7.0, Positive -> Real, Monotonic, Asymmetric, Dimensionless;
    Log10 "log10" (a) = a.log10(),
        slopes |_| [1.0 / (a * LN_10)],
        Logarithmic, price 7.0, Positive -> Real, Monotonic, Asymmetric, Dimensionless;
    Sin "sin" (a) = a.sin(),
        slopes |_| [call(Op::Cos, [a])],
        Periodic, price 12.0, Real -> Real, Wave { crest: FRAC_PI_2, trough: -FRAC_PI_2 }, Odd, Dimensionless;
    Cos "cos" (a) = a.cos(),
        slopes |_| [-call(Op::Sin, [a])],
        Periodic, price 12.0, Real -> Real, Wave { crest: 0.0, trough: PI }, Even, Dimensionless;
    Tan "tan" (a) = a.tan(),
        slopes |v| [1.0 + square(v)],
        Periodic, price 12.0, Real -> Real, Poles { first: FRAC_PI_2, period: PI }, Odd, Dimensionless;
    Asin "asin" | "arcsin" (a) = a.asin(),
        slopes |_| [1.0 / call(Op::Sqrt, [1.0 - square(a)])],
        InverseSine, price 12.0, WithinOne -> Real, Monotonic, Odd, Dimensionless;
    Acos "acos" | "arccos" (a) = a.acos(),
        slopes |_| [-1.0 / call(Op::Sqrt, [1.0 - square(a)])],
        InverseSine, price 12.0, WithinOne -> Real, Monotonic, Asymmetric, Dimensionless;
    Atan "atan" | "arctan" (a) = a.atan(),
        slopes |_| [1.0 / (1.0 + square(a))],
        Sigmoid, price 12.0, Real -> Real, Monotonic, Odd, Dimensionless;
    Sinh "sinh" (a) = a.sinh(),
        slopes |_| [call(Op::Cosh, [a])],
        Exponential, price 12.0, Real -> Real, Monotonic, Odd, Dimensionless;
    Cosh "cosh" (a) = a.cosh(),
        slopes |_| [call(Op::Sinh, [a])],
        Exponential, price 12.0, Real -> Positive, TurnsAtZero, Even, Dimensionless;
    Tanh "tanh" (a) = a.tanh(),
        slopes |v| [1.0 - square(v)],
        Sigmoid, price 12.0, Real -> Real, Monotonic, Odd, Dimensionless;
    Erf "erf" (a) = libm::erf(a),
        slopes |_| [FRAC_2_SQRT_PI * call(Op::Exp, [-square(a)])],
        Sigmoid, price 12.0, Real -> Real, Monotonic, Odd, Dimensionless;
    Where "where" (test, a, b) = if test != 0.0 { a } else { b },
        slopes |_| [0.0, 1.0 - is_zero(test), is_zero(test)],
        Piecewise, price 12.0, Real -> Real, Branches, Asymmetric, Branches;
    Erfc "erfc" (a) = libm::erfc(a),
        slopes |_| [-FRAC_2_SQRT_PI * call(Op::Exp, [-square(a)])],
        Special, price 12.0, Real -> Positive, Monotonic, Asymmetric, Dimensionless;
    Gamma "gamma" (a) = libm::tgamma(a),
        slopes |v| [v * psi] where [psi] = numeric([a], |at| at.map(digamma)),
        Special, price 12.0, Real -> Real, TurnsBetweenPoles, Asymmetric, Dimensionless;
    LogGamma "lgamma" (a) = libm::lgamma(a),
        slopes |_| [psi] where [psi] = numeric([a], |at| at.map(digamma)),
        Special, price 12.0, Real -> Real, TurnsBetweenPoles, Asymmetric, Dimensionless;
    J0 "j0" (a) = libm::j0(a),
        slopes |_| [-call(Op::J1, [a])],
        Special, price 12.0, Real -> Real, Ripples, Even, Dimensionless;
    J1 "j1" (a) = libm::j1(a),
        slopes |v| [call(Op::J0, [a]) - limit_at_zero(a, 0.5, v / a)],
        Special, price 12.0, Real -> Real, Ripples, Odd, Dimensionless;
    Voigt "voigt" (x, sigma, gamma) = voigt(x, sigma, gamma),
        slopes |_| [all[0], all[1], all[2]] where all = numeric([x, sigma, gamma], voigt_slopes),
        Special, price 12.0, Real -> Real, PeakAtZero, Asymmetric, Homogeneous(-1.0);
}

impl Op {
    /// These operators come before the [special](Op::is_special) ones, and every backend has them.
    pub const ELEMENTARY: &[Op] = Op::ALL.split_at(Op::Erfc.opcode() as usize).0;

    /// In an operator's [`slope`](Op::slope), this variable stands for the operator's own value.
    pub const VALUE_IN_SLOPE: usize = 3;

    /// Returns a number for hashes, which is the same in every process.
    #[inline]
    pub fn key(self) -> u64 {
        if let Op::Defined(defined) = self { defined.key() } else { self.opcode().into() }
    }

    /// Finds the built-in operator that `name(...)` calls.
    pub fn function(name: &str) -> Option<Op> {
        let printed = Op::functions().map(|op| (op.name(), op));
        printed.chain(Op::SYNONYMS.iter().copied()).find(|(known, _)| *known == name).map(|(_, op)| op)
    }

    /// Lists the built-in operators that are printed as `name(...)`.
    pub fn functions() -> impl Iterator<Item = Op> {
        Op::ALL.iter().copied().filter(|op| *op != Op::Neg && op.name().as_bytes()[0].is_ascii_alphabetic())
    }

    /// Returns its family, which is the most often asked of its [`Properties`].
    #[inline]
    pub const fn family(self) -> Family {
        self.properties().family
    }

    /// Says whether it is a special function. Only the CPU computes those, and their names are not reserved: a column,
    /// a parameter or a defined operator may have the same one.
    #[inline]
    pub const fn is_special(self) -> bool {
        matches!(self.family(), Family::Special)
    }

    /// Says whether it is a comparison, which may stand only as the first argument of `where`.
    pub const fn is_comparison(self) -> bool {
        matches!(self, Op::Less | Op::LessEqual | Op::Equal)
    }

    /// Says whether its two arguments can change places.
    #[inline]
    pub const fn is_commutative(self) -> bool {
        matches!(self.properties().symmetry, Symmetry::Commutative)
    }
}

fn flag(holds: bool) -> f64 {
    f64::from(u8::from(holds))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Interval, Rng, reference};

    /// Gives each operator, with many random arguments at which it is finite.
    fn cases() -> impl Iterator<Item = (Op, [f64; 3])> {
        let mut rng = Rng::stream(0, &[]);
        let operators = Op::ALL.iter().flat_map(|&op| std::iter::repeat_n(op, 300));
        let cases = operators.map(move |op| {
            let at: [f64; 3] = std::array::from_fn(|_| rng.uniform(-4.0, 4.0));
            // Only whole numbers are ever equal, or a test of exactly 0.
            let is_whole = op.family() == Family::Piecewise && rng.chance(0.5);
            (op, if is_whole { at.map(f64::round) } else { at })
        });
        cases.filter(|&(op, at)| op.value(at).is_finite())
    }

    #[test]
    fn each_slope_is_the_derivative_of_the_value_as_a_number_and_as_a_formula() {
        const STEP: f64 = 1e-7;
        for (op, at) in cases() {
            let value = op.value(at);
            for (argument, &partial) in op.partials(at, value)[..op.arity()].iter().enumerate() {
                let [below, above] = [-STEP, STEP].map(|step| {
                    let mut moved = at;
                    moved[argument] += step;
                    op.value(moved)
                });
                let is_at_a_corner =
                    (above - 2.0 * value + below).abs() > 0.5 * STEP || (above - below).abs() > 0.5;
                if op.family() == Family::Piecewise && is_at_a_corner {
                    continue;
                }
                let difference = (above - below) / (2.0 * STEP);
                let formula = reference::value(&op.slope(argument), &[at[0], at[1], at[2], value]);
                let size = 1.0 + partial.abs();
                assert!((partial - difference).abs() < 1e-5 * size, "{op:?} by {argument} at {at:?}");
                let agrees = (partial - formula).abs() < 1e-13 * size;
                assert!(agrees || op.slope(argument).holds_nan(), "{op:?} by {argument} at {at:?}");
            }
        }
    }

    #[test]
    fn each_operator_has_the_symmetry_range_and_dimension_rule_of_its_row() {
        for (op, at @ [a, b, _]) in cases() {
            let value = op.value(at);
            let properties = op.properties();
            let is_symmetric = match properties.symmetry {
                Symmetry::Asymmetric => true,
                Symmetry::Even => op.value([-a, 0.0, 0.0]) == value,
                Symmetry::Odd => op.value([-a, 0.0, 0.0]) == -value,
                Symmetry::Commutative => op.value([b, a, 0.0]) == value,
            };
            assert!(is_symmetric, "{op:?} at {at:?}");
            assert!(properties.range == ValueRange::Real || value > 0.0, "{op:?} at {at:?}");
            if let DimensionRule::Homogeneous(degree) = properties.dimensions {
                let scaled = op.value(at.map(|argument| 4.0 * argument));
                assert!((scaled - 4f64.powf(degree) * value).abs() < 1e-12, "{op:?} at {at:?}");
            }
        }
    }

    #[test]
    fn j1_has_its_slope_at_zero() {
        assert_eq!(Op::J1.partials([0.0; 3], 0.0)[0], 0.5);
    }

    #[test]
    fn the_special_functions_come_last() {
        assert!(Op::ALL.iter().all(|op| op.is_special() != Op::ELEMENTARY.contains(op)));
    }

    #[test]
    fn each_operator_is_finite_on_its_domain() {
        for op in Op::functions().filter(|op| op.arity() == 1) {
            let inside = match op.properties().domain {
                Domain::Real => [-2.5, 2.5],
                Domain::Positive => [0.1, 3.0],
                Domain::WithinOne => [-0.9, 0.9],
            };
            assert!(inside.iter().all(|&a| op.value([a, 0.0, 0.0]).is_finite()), "{op:?}");
        }
    }

    #[test]
    fn each_operator_stays_within_the_bounds_that_its_monotonicity_gives() {
        let mut rng = Rng::stream(1, &[]);
        for (op, at) in cases() {
            let around =
                at.map(|x| Interval { low: x - rng.uniform(0.0, 2.0), high: x + rng.uniform(0.0, 2.0) });
            let [first, others @ ..] = [0, 1, 2].map(Expr::variable);
            let expr = first.apply(op, &Vec::from_iter(&others[..op.arity() - 1]));
            if let Some(Interval { low, high }) = Interval::of(&expr, &around) {
                assert!((low..=high).contains(&op.value(at)), "{op:?} at {at:?} in {around:?}");
            }
        }
    }
}
