//! Composite leaves: parts that read several variables, such as a ratio, and through which alone a curve may depend on them.

use evolute_core::{BackendError, Expr, Op, Rng};

use super::inner_constants::geometric;
use crate::config::TUNING;
use crate::data::{Magnitudes, inputs};
use crate::sparse::{Effort, Found, Goal, Library, Pool, Sample, Scan, Stepwise, power_law, terms};

/// The composites in `parent`: the power laws in its sums and their ratios, and its parts that read several variables.
pub(super) fn leaves(parent: &Expr, sample: &Sample<'_>) -> Vec<Expr> {
    let mut leaves = Vec::new();
    for root in terms::sum_roots(parent) {
        let sum = parent.subtree(root);
        let laws = Vec::from_iter(
            terms::terms(&sum).iter().map(|term| terms::rounded_exponents(term, sample.columns.len())),
        );
        for (place, law) in laws.iter().enumerate() {
            let over =
                |other: &Vec<i32>| Vec::from_iter(law.iter().zip(other).map(|(own, other)| own - other));
            leaves.extend(
                laws[..place].iter().map(over).chain([law.clone()]).map(|law| power_law(&reduced(law))),
            );
        }
        if root != parent.root() {
            leaves.push(terms::product(terms::factors(&sum)));
        }
    }
    leaves.retain(|leaf| inputs::read_by([leaf]).len() > 1 && leaf.size() <= TUNING.sparse.largest_composite);
    leaves
}

/// `exponents` over their greatest common divisor.
fn reduced(exponents: Vec<i32>) -> Vec<i32> {
    let divides_all = |divisor: &i32| exponents.iter().all(|exponent| exponent % divisor == 0);
    let divisor = (1..=8).rev().find(divides_all).unwrap_or(1);
    exponents.into_iter().map(|exponent| exponent / divisor).collect()
}

/// The best formula for `goal` that is a monomial of `library` times a common function of `leaf`.
///
/// On a grid, an imitation often fits better than the right function. So the best of each family is fitted before they are compared.
pub(super) fn best_of_families(
    leaf: &Expr,
    library: &Library,
    goal: &Goal,
    sample: &Sample<'_>,
    effort: &mut Effort,
    rng: &mut Rng,
) -> Result<Option<Found>, BackendError> {
    let values = sample.values([leaf], sample.screened_rows())?.remove(0);
    let Some(mut magnitudes) = Magnitudes::of(&values) else { return Ok(None) };
    let monomials = library.monomials.first(TUNING.sparse.separated_powers * library.variables.len());
    let mut found = Vec::new();
    for family in families(leaf, magnitudes.floor_at(0.5), sample, rng) {
        let mut stepwise = Stepwise::new(sample, goal, &[], effort, rng)?;
        stepwise.trust_every_row();
        stepwise.add_best_of(&[Scan::products(&monomials, &Pool::of_equals(family, sample)?)])?;
        found.extend(stepwise.finish().into_iter().take(1));
    }
    effort.work += TUNING.sparse.work_per_library / 2.0;
    Ok(found.into_iter().min_by(|a, b| a.length.total_cmp(&b.length)))
}

/// The common functions of a multiple of a power of `leaf`, which has a `typical` size, and their reciprocals. Each family has a grid of multiples.
fn families(leaf: &Expr, typical: f64, sample: &Sample<'_>, rng: &mut Rng) -> Vec<Vec<Expr>> {
    let mut multiples = Vec::new();
    for exponent in [1.0, -1.0, 2.0, -2.0] {
        multiples.extend([0.5, 1.0, 2.0].map(|rate| leaf.clone().pow(exponent) * rate));
        let rates = geometric(0.02, 20.0, rng).flat_map(|rate| [rate, -rate]);
        multiples.extend(rates.map(|rate| leaf.clone().pow(exponent) * (rate / typical.powf(exponent))));
    }
    let under = |op: Op, argument: Expr| argument.apply(op, &[]);
    let s = || Expr::variable(0);
    let shapes = [
        (s() + 1.0).pow(0.5),
        under(Op::Log, s() + 1.0),
        under(Op::Exp, s()) - 1.0,
        under(Op::Exp, s()) + 1.0,
        under(Op::Tanh, s()),
        under(Op::Log, (s() + 1.0) / (Expr::constant(1.0) - s())),
    ];
    let family = |shape: &Expr| {
        let members = multiples.iter().map(|multiple| shape.substitute(|_| multiple.clone()));
        members.flat_map(|member| [member.clone().pow(-1.0), member]).collect()
    };
    shapes.iter().filter(|shape| sample.operators.admit(shape.nodes())).map(family).collect()
}
