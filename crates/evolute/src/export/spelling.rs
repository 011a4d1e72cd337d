//! What each operator is called in each language that a formula is exported to.
//!
//! ONNX is not here: it lacks so many operators that `onnx` builds them from others.

use evolute_core::Op;

/// A spelling holds the names of one function in all the languages. A name is empty where the language has none.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    /// This names it in C and in Rust. One that starts with [`TEMPLATE_PREFIX`] is defined by the export's
    /// template, and any other is in the C maths library.
    pub c: &'static str,
    /// This names it in NumPy, as `np.name`. If NumPy lacks it, this is `math.name`, which the export vectorises,
    /// or SciPy's `special.name`, or a function of the export's template.
    pub python: &'static str,
    /// This names it in a spreadsheet.
    pub excel: &'static str,
    /// This names it in a typeset equation.
    pub typeset: &'static str,
    /// This is a SymPy expression over its arguments `a`, `b` and `c`.
    pub sympy: &'static str,
}

/// The functions that the templates for C and Rust define have names that start with this.
pub(super) const TEMPLATE_PREFIX: &str = "predict_";

/// SymPy has no Faddeeva function, so this spells it by `erfc` of a complex number.
const SYMPY_VOIGT: &str = "Piecewise((Abs(c)/(pi*(a**2 + c**2)), Eq(b, 0)), (re(exp((Abs(c) - I*a)**2/(2*b**2))\
    *erfc((Abs(c) - I*a)/(sqrt(2)*Abs(b))), evaluate=False)/(sqrt(2*pi)*Abs(b)), True))";

impl Spelling {
    /// Gives the spellings of a built-in operator. There are none for one that is only ever a symbol.
    pub fn of(op: Op) -> Option<Self> {
        let [c, python, excel, typeset, sympy] = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Neg | Op::Less | Op::LessEqual | Op::Equal => {
                return None;
            }
            Op::Defined(_) => return None,
            Op::Pow => ["pow", "np.power", "POWER", "pow", "a**b"],
            Op::Min => ["predict_min", "np.minimum", "MIN", "min", "Min(a, b)"],
            Op::Max => ["predict_max", "np.maximum", "MAX", "max", "Max(a, b)"],
            Op::Where => ["predict_where", "np.where", "IF", "where", "Piecewise((b, a), (c, True))"],
            Op::Abs => ["fabs", "np.abs", "ABS", "abs", "Abs(a)"],
            Op::Sign => ["predict_sign", "np.sign", "SIGN", "sgn", "sign(a)"],
            Op::Sqrt => ["sqrt", "np.sqrt", "SQRT", "sqrt", "sqrt(a)"],
            Op::Exp => ["exp", "np.exp", "EXP", "exp", "exp(a)"],
            Op::Log => ["log", "np.log", "LN", "ln", "log(a)"],
            Op::Log10 => ["log10", "np.log10", "LOG10", "log10", "log(a, 10)"],
            Op::Sin => ["sin", "np.sin", "SIN", "sin", "sin(a)"],
            Op::Cos => ["cos", "np.cos", "COS", "cos", "cos(a)"],
            Op::Tan => ["tan", "np.tan", "TAN", "tan", "tan(a)"],
            Op::Asin => ["asin", "np.arcsin", "ASIN", "arcsin", "asin(a)"],
            Op::Acos => ["acos", "np.arccos", "ACOS", "arccos", "acos(a)"],
            Op::Atan => ["atan", "np.arctan", "ATAN", "arctan", "atan(a)"],
            Op::Sinh => ["sinh", "np.sinh", "SINH", "sinh", "sinh(a)"],
            Op::Cosh => ["cosh", "np.cosh", "COSH", "cosh", "cosh(a)"],
            Op::Tanh => ["tanh", "np.tanh", "TANH", "tanh", "tanh(a)"],
            Op::Erf => ["erf", "math.erf", "ERF", "erf", "erf(a)"],
            Op::Erfc => ["erfc", "math.erfc", "ERFC", "erfc", "erfc(a)"],
            Op::Gamma => ["tgamma", "special.gamma", "GAMMA", "Γ", "gamma(a)"],
            Op::LogGamma => ["lgamma", "special.gammaln", "GAMMALN", "lgamma", "re(loggamma(a))"],
            Op::J0 => ["j0", "special.j0", "BESSELJ", "J₀", "besselj(0, a)"],
            Op::J1 => ["j1", "special.j1", "BESSELJ", "J₁", "besselj(1, a)"],
            Op::Voigt => ["", "_voigt", "", "voigt", SYMPY_VOIGT],
        };
        Some(Self { c, python, excel, typeset, sympy })
    }
}

/// Lists each function of the formula language with its SymPy expression over `a`, `b` and `c`, for the Python package.
pub fn sympy_forms() -> impl Iterator<Item = (&'static str, &'static str)> {
    Op::functions().filter_map(|op| Some((op.name(), Spelling::of(op)?.sympy)))
}
