//! What the simplifier, interval arithmetic and the searches may assume of an operator.
//!
//! They ask these properties, and do not list operators by name. So a new row of the operator table is known to
//! all of them at once.

/// These columns of the operator table describe an operator without evaluating it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Properties {
    /// Operators of one family give curves of one kind.
    pub family: Family,
    /// A formula's description length grows by this much for each use, in units of chi-squared. The more freely
    /// an operator can follow noise, the higher is its price.
    pub price: f64,
    /// A function of one argument is defined for these arguments.
    pub domain: Domain,
    /// Its values lie in this set.
    pub range: ValueRange,
    /// This says where it turns, jumps or has a pole.
    pub monotonicity: Monotonicity,
    /// This says which changes of its arguments the simplifier may make.
    pub symmetry: Symmetry,
    /// This gives the physical dimension of its value from those of its arguments.
    pub dimensions: DimensionRule,
}

impl Properties {
    /// Nothing is assumed of an operator that the user defines: what must be known is read from its body.
    pub(super) const OF_DEFINED: Self = Self {
        family: Family::Defined,
        price: 7.0,
        domain: Domain::Real,
        range: ValueRange::Real,
        monotonicity: Monotonicity::OfBody,
        symmetry: Symmetry::Asymmetric,
        dimensions: DimensionRule::OfBody,
    };
}

/// A family groups the operators that give curves of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// These are sums, products, quotients and powers.
    Arithmetic,
    /// These are fixed fractional powers, such as `sqrt`.
    Root,
    /// These grow exponentially, as `exp` and `cosh` do.
    Exponential,
    /// These are logarithms.
    Logarithmic,
    /// These repeat every `2*pi`, as `sin` and `tan` do.
    Periodic,
    /// These are `asin` and `acos`.
    InverseSine,
    /// These level off on both sides, as `tanh` and `atan` do.
    Sigmoid,
    /// These are made of straight pieces, as `abs`, `min` and `where` are.
    Piecewise,
    /// These are the special functions, such as `gamma` and `voigt`.
    Special,
    /// The user defined these.
    Defined,
}

/// A domain holds the arguments at which a function is defined, leaving aside its ends and any poles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// It holds every number.
    Real,
    /// It holds the positive numbers.
    Positive,
    /// It runs from -1 to 1.
    WithinOne,
}

/// A range holds every value of an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueRange {
    /// Nothing is promised.
    Real,
    /// Every value is greater than zero.
    Positive,
}

/// An operator is monotonic in each argument, except at the places that this names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Monotonicity {
    /// It is monotonic and continuous on its whole domain.
    Monotonic,
    /// It is monotonic, and jumps from one level to the next.
    Steps,
    /// It may turn, or have a pole, where its first argument is zero.
    TurnsAtZero,
    /// It has a pole where its last argument is zero.
    PoleAtZero,
    /// It swings between -1 and 1, with a period of `2*pi`.
    Wave {
        /// It is 1 at this argument.
        crest: f64,
        /// It is -1 at this argument.
        trough: f64,
    },
    /// It has poles at even distances.
    Poles {
        /// One pole is at this argument.
        first: f64,
        /// The next is this much further on.
        period: f64,
    },
    /// It has a pole at zero and at each negative whole number, and turns once after each, where digamma is zero.
    TurnsBetweenPoles,
    /// It turns again and again, but both it and its slope stay between -1 and 1.
    Ripples,
    /// It is a density that falls as its first argument leaves zero. The others are widths, which lower the peak.
    PeakAtZero,
    /// It is 1 where its arguments are equal, and else 0.
    PeakWhereEqual,
    /// It jumps between its last two arguments, as the first decides.
    Branches,
    /// It behaves as the body of its definition does.
    OfBody,
}

impl Monotonicity {
    /// Says whether the operator itself has a jump, which its slope does not show.
    pub const fn jumps(self) -> bool {
        match self {
            Self::Steps | Self::PeakWhereEqual | Self::Branches => true,
            Self::Monotonic
            | Self::TurnsAtZero
            | Self::PoleAtZero
            | Self::Wave { .. }
            | Self::Poles { .. }
            | Self::TurnsBetweenPoles
            | Self::Ripples
            | Self::PeakAtZero
            | Self::OfBody => false,
        }
    }
}

/// A symmetry is a change of an operator's arguments whose effect on its value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    /// None is known.
    Asymmetric,
    /// `f(-a)` is `f(a)`.
    Even,
    /// `f(-a)` is `-f(a)`.
    Odd,
    /// `f(b, a)` is `f(a, b)`.
    Commutative,
}

/// A dimension rule gives the physical dimension of an operator's value from those of its arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DimensionRule {
    /// Its arguments and its value are pure numbers.
    Dimensionless,
    /// Its arguments have one dimension, and its value has that to this power.
    Homogeneous(f64),
    /// Its value has the first argument's dimension, times the second's to this power.
    Product(f64),
    /// Its value has the base's dimension to the power of the exponent, which is a pure number.
    Power,
    /// Its last two arguments and its value have one dimension.
    Branches,
    /// It follows from the body of the definition.
    OfBody,
}
