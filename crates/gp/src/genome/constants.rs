//! Which of a genotype's constants are fitted, at each stage.

use evolute_core::{ClosedForm, Expr, Fit, Interval, Node, Op, Parameters, small_power};

use super::Genome;

/// An exponent above this is a round number only because the data cannot tell it from its neighbours.
pub(crate) const HIGH_POWER: f64 = 4.0;

impl Genome {
    /// The number of constants that the user named in a template.
    pub(crate) fn named_constant_count(&self) -> usize {
        self.template().map_or(0, |template| template.constants)
    }

    /// The positions of those constants. They are always fitted, and never snapped.
    pub(crate) fn named_constants(&self, genotype: &Expr) -> impl Iterator<Item = usize> + use<> {
        let first = self.template().map_or(genotype.size(), |template| template.place(genotype, 0));
        (first..genotype.size()).step_by(2)
    }

    /// The constants that the search fits: all but round exponents, and those that only spell a hinge or a step.
    pub(crate) fn searched_constants(&self, genotype: &Expr) -> Parameters {
        let redundant = piecewise_constants(genotype);
        self.constants_where(genotype, |position, value| {
            !is_round_exponent(genotype, position, value) && !redundant.contains(&position)
        })
    }

    /// A request to fit the [searched constants](Genome::searched_constants) of `genotype`.
    pub(crate) fn fit_of(&self, genotype: Expr) -> Fit {
        let parameters = self.searched_constants(&genotype);
        Fit::new(genotype, parameters)
    }

    /// The constants that the finish fits: those that have not been snapped to a closed form.
    pub(crate) fn free_constants(&self, genotype: &Expr) -> Parameters {
        self.constants_where(genotype, |_, value| is_free(value))
    }

    /// The free constants that have a standard error, which one at a bound has not.
    pub(crate) fn inferred_constants(&self, genotype: &Expr) -> Parameters {
        let free = self.free_constants(genotype);
        self.template().map_or_else(|| free.clone(), |template| template.off_bounds(genotype, &free))
    }

    /// If `fit` has taken a constant beyond a bound, a request to fit the others with that one held there.
    pub(crate) fn held_at_bounds(&self, fit: &Fit) -> Option<Fit> {
        let template = self.template()?;
        if template.bounds.iter().all(|bounds| *bounds == Interval::EVERYTHING) {
            return None;
        }
        let mut expr = fit.expr.clone();
        template.clamp(&mut expr).then(|| Fit {
            parameters: template.off_bounds(&expr, &fit.parameters),
            expr,
            ..*fit
        })
    }

    /// The constants that the choice counts as fitted: the free ones, and high powers.
    pub(crate) fn counted_constants(&self, genotype: &Expr) -> Parameters {
        self.constants_where(genotype, |position, value| {
            is_free(value) || (genotype.is_exponent(position) && value.abs() > HIGH_POWER)
        })
    }

    fn constants_where(&self, genotype: &Expr, is_fitted: impl Fn(usize, f64) -> bool) -> Parameters {
        match self {
            Genome::Tree => Parameters::of(genotype, is_fitted),
            Genome::Registers => Parameters::tied(genotype, is_fitted),
            Genome::Template(template) => template.parameters(genotype, is_fitted),
        }
    }
}

/// The positions of the 1 and the 0 in each `max(1*x + c, 0)`, likewise for `min`, and of the two levels in each
/// `where(x < c, 1, 0)`. A coefficient and an offset outside can do all that fitting them could.
fn piecewise_constants(expr: &Expr) -> Vec<usize> {
    let mut positions = Vec::new();
    for (root, node) in expr.nodes().iter().enumerate() {
        if matches!(node, Node::Op(Op::Max | Op::Min)) {
            let first = expr.span(root).start;
            let is_coefficient = expr.span(root - 1).start > first + 1;
            if is_coefficient && expr.constant_at(first).is_some_and(|value| value.abs() == 1.0) {
                positions.push(first);
            }
            if expr.constant_at(root - 1) == Some(0.0) {
                positions.push(root - 1);
            }
        } else if matches!(expr.nodes()[..=root], [.., Node::Const(_), Node::Const(_), Node::Op(Op::Where)]) {
            positions.extend([root - 2, root - 1]);
        }
    }
    positions
}

fn is_free(constant: f64) -> bool {
    constant != 0.0 && ClosedForm::of(constant).is_none()
}

/// Whether an exponent is structure, and is not fitted: a small multiple of a half or of a third.
pub(crate) fn is_round(exponent: f64) -> bool {
    small_power(exponent).is_some()
        || ((3.0 * exponent).fract() == 0.0 && (0.1..3.0).contains(&exponent.abs()))
}

/// Whether the constant at `position`, which has this `value`, is a round exponent.
pub(crate) fn is_round_exponent(expr: &Expr, position: usize, value: f64) -> bool {
    expr.is_exponent(position) && is_round(value)
}

/// Whether the node at `position` is a constant exponent that is not round, and so is fitted.
pub(crate) fn is_fitted_exponent(expr: &Expr, position: usize) -> bool {
    expr.is_exponent(position) && expr.constant_at(position).is_some_and(|value| !is_round(value))
}
