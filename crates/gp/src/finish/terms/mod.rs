//! The terms of which differential equations and invariants are sums.
//!
//! A [`Term`] is a formula without a coefficient, with its price under a prior that suits laws of motion. Terms come
//! from the search's finalists, and from a `library` of short products. [`Points`] are where they must be finite.

mod library;

use evolute_core::{
    Algebra, BackendError, Expr, Family, Interval, Node, Op, Parameters, Precision, Program, mix,
};

use super::Finalists;
use crate::config::TUNING;
use crate::data::mean;
use crate::job::Job;

/// A formula that a coefficient will multiply.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub expr: Expr,
    /// The positions of the constants that are fitted. The others are round.
    pub inner: Vec<usize>,
    /// It is the same for terms that differ only in those constants.
    pub shape: u64,
    pub price: f64,
}

impl Term {
    pub fn constant(&self, index: usize) -> f64 {
        self.expr.constant_at(self.inner[index]).expect("it is a constant")
    }

    /// A hash of its shape and of its constants to about a fifth.
    pub fn fingerprint(&self) -> u64 {
        (0..self.inner.len()).map(|index| self.constant(index).to_bits() >> 50).fold(self.shape, mix)
    }

    /// Whether it is a product of whole powers of variables.
    pub fn is_monomial(&self) -> bool {
        let is_plain = |(position, node): (usize, &Node)| match *node {
            Node::Const(value) if self.expr.is_exponent(position) => value > 0.0 && value.fract() == 0.0,
            Node::Op(op) => matches!(op, Op::Mul | Op::Pow),
            _ => true,
        };
        self.inner.is_empty() && self.expr.nodes().iter().enumerate().all(is_plain)
    }

    /// Its slope by one of its constants, which reads no more than so many `variables`.
    pub fn slope(&self, index: usize, variables: usize) -> Expr {
        let opened = self.expr.replace(self.inner[index], &Expr::variable(variables));
        let slope = opened.derivative(variables).unwrap_or(Expr::constant(0.0));
        slope.substitute(|at| {
            if at == variables { Expr::constant(self.constant(index)) } else { Expr::variable(at) }
        })
    }
}

/// The points of the variables' space that the data reach.
pub(crate) struct Points<'a> {
    pub job: &'a Job<'a>,
    pub columns: Vec<Vec<f64>>,
    pub ranges: Vec<Interval>,
    /// These variables have only two values, so that nothing but a term that is linear in them can be told.
    pub switches: Vec<usize>,
    algebra: Algebra,
    /// A term should be finite in these wider ranges.
    surroundings: Vec<Interval>,
}

pub(crate) fn root_mean_square(values: &[f64]) -> f64 {
    mean(&Vec::from_iter(values.iter().map(|value| value * value))).sqrt()
}

impl<'a> Points<'a> {
    pub fn new(columns: Vec<Vec<f64>>, job: &'a Job<'a>) -> Self {
        let ranges = Vec::from_iter(columns.iter().map(|column| Interval::around(column.iter().copied())));
        let widened = |&Interval { low, high }: &Interval| match high - low {
            _ if low >= 0.0 => Interval { low: (1e-3 * low).max(1e-9 * high), high: 2.0 * high },
            _ if high <= 0.0 => Interval { low: 2.0 * low, high: (1e-3 * high).min(1e-9 * low) },
            width => Interval { low: low - 0.5 * width, high: high + 0.5 * width },
        };
        // A state that has been positive may yet turn negative, so the algebra assumes nothing.
        Self {
            job,
            surroundings: ranges.iter().map(widened).collect(),
            columns,
            ranges,
            switches: Vec::new(),
            algebra: Algebra::default(),
        }
    }

    /// The values of each formula on all the points.
    pub fn values(&self, formulas: &[&Expr]) -> Result<Vec<Vec<f64>>, BackendError> {
        self.values_on(&self.columns, formulas)
    }

    /// Their values on other `columns`.
    pub fn values_on(&self, columns: &[Vec<f64>], formulas: &[&Expr]) -> Result<Vec<Vec<f64>>, BackendError> {
        let programs = Vec::from_iter(formulas.iter().map(|formula| Program::compile(formula)));
        let columns = Vec::from_iter(columns.iter().map(Vec::as_slice));
        let values = self.job.cpu.evaluate(&programs, &columns, columns[0].len(), Precision::F64)?;
        Ok(values.chunks(columns[0].len()).map(<[f64]>::to_vec).collect())
    }

    /// `expr` as a term, unless it breaks a rule.
    pub fn term(&self, expr: &Expr) -> Option<Term> {
        let settings = self.job.settings;
        let expr =
            without_coefficient(&self.algebra.simplify(&without_coefficient(&self.algebra.simplify(expr))));
        let is_allowed = settings.operators.admit(expr.nodes()) && settings.rules.nesting_in(&expr).is_none();
        let is_curved = |&switch: &usize| {
            expr.derivative(switch).is_some_and(|slope| slope.variables().any(|read| read == switch))
        };
        if !is_allowed
            || self.switches.iter().any(is_curved)
            || expr.holds_nan()
            || settings.rules.costs.of(expr.nodes()) > settings.max_size
        {
            return None;
        }
        let mut inner = settings.genome.free_constants(&expr).positions().to_vec();
        inner.sort_unstable();
        let word = |(position, node): (usize, &Node)| match *node {
            Node::Const(_) if inner.contains(&position) => 0,
            Node::Const(value) => value.to_bits(),
            Node::Var(variable) => 256 + u64::from(variable),
            Node::Op(op) => op.key().wrapping_add(1),
        };
        let shape = expr.nodes().iter().enumerate().map(word).fold(0, mix);
        let mut term = Term { expr, inner, shape, price: 0.0 };
        term.price = self.price(&term);
        Some(term)
    }

    /// The price of `term` at its present constants.
    pub fn price(&self, term: &Term) -> f64 {
        let tuning = &TUNING.terms;
        let is_finite = Interval::of(&term.expr, &self.surroundings)
            .is_some_and(|range| (range.high - range.low).is_finite());
        let pole = if is_finite { 0.0 } else { tuning.pole };
        shape_price(&term.expr, self.columns.len()) + tuning.inner_constant * term.inner.len() as f64 + pole
    }

    /// The sum of some terms with their coefficients, as it is shown. The terms stay apart, since taking out a common
    /// factor would change their constants, and may divide by zero.
    pub fn sum<'t>(&self, terms: impl Iterator<Item = (&'t Term, f64)>) -> Expr {
        let product = |term: &Term, coefficient: f64| {
            super::respell(
                &self.algebra.simplify(&(Expr::constant(coefficient) * term.expr.clone())),
                &self.job.settings.operators,
            )
        };
        let mut terms = Vec::from_iter(terms.filter(|(_, coefficient)| *coefficient != 0.0));
        if let Some(positive) = terms.iter().position(|(_, coefficient)| *coefficient > 0.0) {
            terms[..=positive].rotate_right(1);
        }
        let Some((&(first, coefficient), others)) = terms.split_first() else { return Expr::constant(0.0) };
        let add = |sum: Expr, &(term, coefficient): &(&Term, f64)| {
            let own = product(term, coefficient);
            let has_sign = own.constant_at(0).map_or(coefficient < 0.0, |first| first < 0.0);
            if has_sign { sum - product(term, -coefficient) } else { sum + own }
        };
        others.iter().fold(product(first, coefficient), add)
    }

    /// The terms of each finalist, with the better and the shorter ones first.
    pub fn terms_of(&self, finalists: &Finalists) -> Vec<Vec<Term>> {
        let all = finalists.front.iter().chain(&finalists.others);
        let mut sums = Vec::from_iter(all.flat_map(|finalist| {
            self.split(&finalist.genotype).into_iter().map(|terms| (finalist.score, terms))
        }));
        // A score is a deviance for each row, of which few are independent.
        let length = |(score, terms): &(f64, Vec<Term>)| {
            12.0 * score + terms.iter().map(|term| term.price).sum::<f64>()
        };
        sums.sort_by(|a, b| length(a).total_cmp(&length(b)));
        sums.into_iter().map(|(_, terms)| terms).collect()
    }

    /// The terms of `formula` as it stands, and multiplied out. Each list is a way to write the whole.
    pub fn split(&self, formula: &Expr) -> Vec<Vec<Term>> {
        let once = self.algebra.expand(formula);
        let twice = once.as_ref().and_then(|once| self.algebra.expand(&self.algebra.expand(once)?));
        let terms = |sum: Expr| {
            summands(&sum).iter().map(|summand| self.term(summand)).collect::<Option<Vec<Term>>>()
        };
        [self.algebra.parametrise(formula), twice].into_iter().flatten().filter_map(terms).collect()
    }
}

/// The top-level terms of `sum`, without their signs.
fn summands(sum: &Expr) -> Vec<Expr> {
    let arguments = sum.arguments();
    let mut pending = vec![sum.root()];
    let mut summands = Vec::new();
    while let Some(root) = pending.pop() {
        match sum.nodes()[root] {
            Node::Op(op @ (Op::Add | Op::Sub | Op::Neg)) => pending.extend(&arguments[root][..op.arity()]),
            _ => summands.push(sum.subtree(root)),
        }
    }
    summands
}

/// `term` without a sign, and with 1 for a constant that multiplies all of it.
fn without_coefficient(term: &Expr) -> Expr {
    let [mut term] = <[Expr; 1]>::try_from(summands(term)).unwrap_or_else(|_| [term.clone()]);
    let constants = Parameters::of(&term, |_, _| true);
    if summands(&term).len() == 1 && constants.linear() == 1 {
        term.set_constant(constants.positions()[0], 1.0);
    }
    term
}

/// What the price of an operator needs to know of an argument.
#[derive(Clone, Copy, Default)]
struct Part {
    price: f64,
    number: Option<f64>,
    is_sum: bool,
    has_function: bool,
}

fn shape_price(expr: &Expr, variables: usize) -> f64 {
    let tuning = &TUNING.terms;
    let mut seen = Vec::new();
    let of_node = |node: Node, arguments: Vec<Part>| {
        let op = match node {
            Node::Const(value) => return Part { number: Some(value), ..Part::default() },
            Node::Var(variable) if seen.contains(&variable) => {
                return Part { price: tuning.repeated_variable, ..Part::default() };
            }
            Node::Var(variable) => {
                seen.push(variable);
                return Part {
                    price: tuning.variable + tuning.per_nat * (variables as f64).ln(),
                    ..Part::default()
                };
            }
            Node::Op(op) => op,
        };
        let dividing = |by: &Part| if by.is_sum { tuning.saturation } else { tuning.reciprocal };
        let has_function = arguments.iter().any(|argument| argument.has_function);
        let function = |price: f64| (price + if has_function { tuning.nesting } else { 0.0 }, true);
        let (own, is_function) = match (op, &arguments[..]) {
            (Op::Add | Op::Sub, _) => (tuning.inner_sum, false),
            (Op::Mul | Op::Neg, _) | (Op::Div, [_, Part { number: Some(_), .. }]) => (0.0, false),
            (Op::Div, [_, divisor]) => (dividing(divisor), false),
            (Op::Sqrt, _) => (tuning.root, false),
            (Op::Pow, [base, Part { number: Some(exponent), .. }]) => {
                let kind = if exponent.fract() == 0.0 {
                    0.0
                } else if exponent.abs() == 0.5 {
                    tuning.root
                } else {
                    tuning.power
                };
                let sign = if *exponent < 0.0 { dividing(base) } else { 0.0 };
                let spread = if base.is_sum && exponent.abs() > 1.0 { tuning.power_of_sum } else { 0.0 };
                (kind + sign + spread + tuning.repeated_variable * (exponent.abs() - 1.0).max(0.0), false)
            }
            (Op::Sin | Op::Cos, _) => function(tuning.wave),
            (Op::Exp | Op::Log | Op::Abs | Op::Tanh | Op::Defined(_), _)
            | (Op::Pow, [Part { number: Some(_), .. }, _]) => function(tuning.common_function),
            _ if op.is_comparison() => (0.0, false),
            _ if op.family() == Family::Arithmetic => function(tuning.function + tuning.nesting),
            _ => function(tuning.function),
        };
        Part {
            price: own + arguments.iter().map(|argument| argument.price).sum::<f64>(),
            number: None,
            is_sum: matches!(op, Op::Add | Op::Sub),
            has_function: has_function || is_function,
        }
    };
    expr.fold(of_node).price
}
