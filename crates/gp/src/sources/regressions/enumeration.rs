//! A parent with the best of a million functions of two small formulas, as a new term.
//!
//! A wave such as `sin(x*y - z)` shows nothing until its argument is whole, so only trying every argument finds it.

use evolute_core::{BackendError, Expr, Op, Outer};

use super::opening::Opening;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::sources::Stream;
use crate::sparse::{Found, Pool, Scan, some_of};

const OUTERS: [(Outer, f64); 8] = [
    (Outer::Function(Op::Sin), 3.0),
    (Outer::Function(Op::Cos), 3.0),
    (Outer::Reciprocal, 1.5),
    (Outer::Function(Op::Sqrt), 1.5),
    (Outer::Function(Op::Exp), 1.0),
    (Outer::Function(Op::Log), 1.0),
    (Outer::Function(Op::Tanh), 0.2),
    (Outer::Plain, 1.0),
];

pub(in crate::sources) struct Enumeration;

impl Strategy for Enumeration {
    const NAME: &'static str = "enumeration";
    const STREAM: Stream = Stream::Enumeration;
    const SHARE: f64 = 0.15;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let Some(opening) = Opening::for_a_new_term(attempt)? else { return Ok(Vec::new()) };
        let functions = Functions::draw(attempt, TUNING.sparse.scanned_arguments);
        let factor = opening.factor(attempt)?;
        attempt.extend(&opening, &functions.scans(factor.as_ref()))
    }
}

/// One function of every join of some of a library's arguments to them all.
pub(super) struct Functions<'a> {
    outer: Outer,
    joins: &'static [Op],
    some: Pool,
    arguments: &'a Pool,
}

impl<'a> Functions<'a> {
    /// A random function, with at most so many `partners` for each argument.
    pub fn draw(attempt: &mut Attempt<'a>, partners: usize) -> Self {
        let outers = Vec::from_iter(OUTERS.into_iter().filter(|(outer, _)| attempt.allows(*outer)));
        let outer = attempt.rng.pick_weighted(&outers);
        let joins: &[Op] = match outer {
            Outer::Plain if attempt.allows(Outer::Reciprocal) => &[Op::Mul, Op::Div],
            Outer::Plain => &[Op::Mul],
            Outer::Reciprocal | Outer::Function(Op::Sqrt | Op::Log) => &[Op::Add, Op::Sub],
            Outer::Function(_) => &[Op::Add, Op::Sub, Op::Mul],
        };
        let arguments = match outer {
            Outer::Function(Op::Sin | Op::Cos) => &attempt.library.angles,
            Outer::Function(Op::Exp | Op::Tanh) => &attempt.library.exponents,
            _ => &attempt.library.arguments,
        };
        Self { outer, joins, some: some_of(arguments, partners, &mut attempt.rng), arguments }
    }

    /// A scan for each join, whose terms have this `factor`.
    pub fn scans(&'a self, factor: Option<&'a Expr>) -> Vec<Scan<'a>> {
        let Self { outer, joins, ref some, arguments } = *self;
        let scan = |&join: &Op| Scan { join, outer, factor, ..Scan::products(some, arguments) };
        let mut scans = Vec::from_iter(joins.iter().map(scan));
        if matches!(outer, Outer::Function(Op::Sqrt | Op::Log)) {
            scans.push(Scan { left: arguments, right: some, ..scan(&Op::Sub) });
        }
        scans
    }
}
