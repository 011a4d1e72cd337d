//! Rewrites a fitted formula into the form that people write, so that one function has one spelling.
//!
//! The simplifier knows algebra and nothing of readers. The rules here each look at one subtree and offer another
//! with the same values, in three stages:
//!
//! 1. Before snapping, a wave becomes the slowest that fits, with a small phase (`waves`), and a constant base
//!    becomes `exp` (`exponentials`). Constants of the search's forms would snap to values that mean nothing.
//! 2. After snapping, other forms are tried and snapped in their turn: a peak by its centre (`peaks`), a hinge by
//!    its threshold (`hinges`), a curve by its plateau (`sigmoids`). None may cost a further constant.
//!    In a register program, near copies of a subtree become one value (`copies`).
//! 3. After the simplifier's last word come the spellings that it would undo, such as `k*(x - c)`.
//!
//! A rewrite is dropped if it breaks one of the user's rules, or needs an operator that is not allowed.

mod brackets;
mod copies;
mod exponentials;
mod hinges;
mod peaks;
mod sigmoids;
mod terms;
#[cfg(test)]
mod tests;
mod waves;

use evolute_core::{ClosedForm, Expr, Fit, Fitter, Node, Op};

use crate::config::{Operators, TUNING};
use crate::data::{Domain, predictions};
use crate::job::{Job, Step};

/// A subtree that a rule may rewrite.
struct Site<'a> {
    genotype: &'a Expr,
    /// The position of its root.
    root: usize,
    op: Op,
    arguments: Vec<Expr>,
    operators: &'a Operators,
}

/// Another way to write a site, if the rule knows one.
type Rule = fn(&Site<'_>) -> Option<Expr>;

/// What a rewrite has to achieve.
#[derive(Clone, Copy, PartialEq)]
enum Aim {
    /// It is the usual form, and so need only cost no further constant.
    Convention,
    /// It has to save a constant.
    FewerConstants,
}

/// The rules that are tried after snapping, in order.
const FORMS: &[(Rule, Aim)] = &[
    (exponentials::power_of_logarithm, Aim::Convention),
    (exponentials::whole_base, Aim::FewerConstants),
    (peaks::completed_square, Aim::Convention),
    (sigmoids::saturation, Aim::Convention),
    (sigmoids::rising_logistic, Aim::FewerConstants),
    (sigmoids::falling_logistic, Aim::FewerConstants),
    (hinges::absolute_value, Aim::Convention),
    (hinges::hinge_of_corner, Aim::Convention),
    (hinges::hinge, Aim::Convention),
    (hinges::mirrored, Aim::FewerConstants),
    (hinges::corner, Aim::FewerConstants),
    (hinges::clamp, Aim::FewerConstants),
    (hinges::levels, Aim::Convention),
];

/// The rules whose results the simplifier would undo, in order.
const SPELLINGS: &[Rule] = &[
    brackets::multiplied_out,
    exponentials::round_base,
    exponentials::rise,
    peaks::by_width,
    sigmoids::by_plateau,
    sigmoids::by_midpoint,
];

/// Rewrites genotypes that are fitted to the domain's sample.
pub(super) struct Forms<'a> {
    pub job: &'a Job<'a>,
    pub domain: &'a Domain,
    pub fitter: &'a dyn Fitter,
    /// Whether a genotype, if it were shown as it stands, keeps the user's rules and limit on size.
    pub is_allowed: &'a dyn Fn(&Expr) -> bool,
    /// The loss that rounding leaves.
    pub floor: f64,
}

impl Forms<'_> {
    /// `fit` in its usual form and after `snap`, unless it has a wave or a threshold that only follows the noise.
    pub fn settle(&self, fit: Fit, snap: &dyn Fn(Fit) -> Fit) -> Option<Fit> {
        // This takes out the redundant constants of the parametrised form, so that they count in no comparison.
        let mut fit = self.with_expr(&fit, self.simplified(&fit.expr));
        fit = self.without_aliases(fit);
        fit = self.respelled(fit, waves::smallest_phase);
        fit = self.respelled(fit, exponentials::natural_base);
        fit = snap(fit);
        for &(rule, aim) in FORMS {
            fit = self.reformed(fit, rule, aim, snap);
        }
        fit = self.respelled(fit, waves::usual_phase);
        // Snapping would multiply this bracket out.
        fit = self.tied(fit, exponentials::rise_from_zero);
        fit = self.tied(fit, copies::earlier_copy);
        if self.has_spurious_wave(&fit) || self.has_spurious_threshold(&fit) { None } else { Some(fit) }
    }

    /// The settled `genotype` as it is shown.
    pub fn present(&self, genotype: &Expr) -> Expr {
        let mut shown = self.shortest(&with_exact_exponents(genotype));
        for rule in SPELLINGS {
            shown = repeated(shown, |old| {
                self.rewrites(old, rule).into_iter().find(|new| {
                    self.constants(new) <= self.constants(old)
                        && self.is_short_enough(new, old)
                        && self.may_replace(new, old)
                })
            });
        }
        shown
    }

    /// `fit` with `rule` applied wherever the user allows. The rule keeps the values, so nothing is refitted.
    fn respelled(&self, fit: Fit, rule: Rule) -> Fit {
        repeated(fit, |old| {
            let mut rewrites = self.rewrites(&old.expr, rule).into_iter().map(|new| self.simplified(&new));
            let expr =
                rewrites.find(|new| self.may_replace(&self.shortest(new), &self.shortest(&old.expr)))?;
            Some(self.with_expr(old, expr))
        })
    }

    /// `fit` with another genotype that has the same values.
    fn with_expr(&self, fit: &Fit, expr: Expr) -> Fit {
        Fit { parameters: self.job.settings.genome.free_constants(&expr), expr, ..*fit }
    }

    /// `fit` with `rule` applied wherever the result, after `snap`, achieves the `aim`.
    fn reformed(&self, fit: Fit, rule: Rule, aim: Aim, snap: &dyn Fn(Fit) -> Fit) -> Fit {
        repeated(fit, |old| {
            let constants = self.constants(&old.expr);
            self.rewrites(&old.expr, rule).into_iter().find_map(|new| {
                let new = self.simplified(&new);
                if self.constants(&new) > constants || self.job.overtime.cuts(Step::Refitting) {
                    return None;
                }
                let new = snap(self.fitting_as_well(new, old)?);
                let achieves = aim == Aim::Convention || self.constants(&new.expr) < constants;
                let [shown, before] = [&new, old].map(|fit| self.shortest(&fit.expr));
                let is_kept =
                    achieves && self.is_short_enough(&shown, &before) && self.may_replace(&shown, &before);
                if is_kept { Some(new) } else { None }
            })
        })
    }

    /// `fit` with `rule`, which makes two constants one, applied wherever the data allow.
    fn tied(&self, fit: Fit, rule: Rule) -> Fit {
        repeated(fit, |old| {
            let rewrites = self.rewrites(&old.expr, rule).into_iter();
            rewrites
                .filter(|new| self.constants(new) < self.constants(&old.expr) && (self.is_allowed)(new))
                .find_map(|new| self.fitting_as_well(new, old))
        })
    }

    /// The subtrees of `genotype` that the search chose and that are no leaves, from the inside out.
    fn sites<'e>(&'e self, genotype: &'e Expr) -> impl Iterator<Item = Site<'e>> {
        let settings = self.job.settings;
        let holes = settings.genome.template().map(|template| template.spans(genotype));
        genotype.arguments().into_iter().enumerate().filter_map(move |(root, arguments)| {
            let Node::Op(op) = genotype.nodes()[root] else { return None };
            if holes.as_ref().is_some_and(|holes| !holes.iter().any(|hole| hole.contains(&root))) {
                return None;
            }
            let arguments = arguments[..op.arity()].iter().map(|&at| genotype.subtree(at)).collect();
            Some(Site { genotype, root, op, arguments, operators: &settings.operators })
        })
    }

    /// `genotype` with `rule` applied to one site, for each site where it applies and gives allowed operators.
    fn rewrites(&self, genotype: &Expr, rule: impl Fn(&Site<'_>) -> Option<Expr>) -> Vec<Expr> {
        let rewrite = |site: Site<'_>| {
            let graft = rule(&site)?;
            let is_finite = |node: &Node| !matches!(node, Node::Const(value) if !value.is_finite());
            let is_usable = graft.nodes().iter().all(is_finite) && site.operators.admit(graft.nodes());
            is_usable.then(|| site.replaced_by(&graft))
        };
        self.sites(genotype).filter_map(rewrite).collect()
    }

    /// `genotype` with its free constants at their optimum.
    fn refitted(&self, genotype: Expr) -> Fit {
        let parameters = self.job.settings.genome.free_constants(&genotype);
        let tolerance = 1e-3 / self.domain.sample.count() as f64;
        self.fitter.fit_one(Fit { steps: TUNING.forms.steps, tolerance, ..Fit::new(genotype, parameters) })
    }

    /// The refitted `genotype`, if it is no worse than `old` beyond noise.
    fn fitting_as_well(&self, genotype: Expr, old: &Fit) -> Option<Fit> {
        let new = self.refitted(genotype);
        let allowance = TUNING.forms.allowance * old.loss / self.spare_rows(old);
        let fits = new.loss <= old.loss + allowance.max(self.floor) && (old.pole || !new.pole);
        if fits { Some(new) } else { None }
    }

    /// The values on the sample of a `part` of `genotype`. In a template's hole, they are those of the first call.
    fn values(&self, genotype: &Expr, part: &Expr) -> Option<Vec<f64>> {
        let over_columns = match self.job.settings.genome.template() {
            Some(template) => {
                let arguments = template.argument_formulas(genotype);
                part.substitute(|variable| arguments[variable][0].clone())
            }
            None => part.clone(),
        };
        predictions(&over_columns, &self.domain.sample, self.job.cpu).ok()
    }

    fn spare_rows(&self, fit: &Fit) -> f64 {
        self.domain.sample.count().saturating_sub(self.constants(&fit.expr)).max(1) as f64
    }

    fn constants(&self, genotype: &Expr) -> usize {
        self.job.settings.genome.free_constants(genotype).count()
    }

    fn simplified(&self, genotype: &Expr) -> Expr {
        self.job.settings.genome.shorten(genotype, |part| self.domain.algebra.simplify(part))
    }

    fn shortest(&self, genotype: &Expr) -> Expr {
        self.job.settings.genome.shorten(genotype, |part| self.domain.algebra.present(part))
    }

    /// A form may be a little longer for the sake of constants that mean something, if there are any.
    fn is_short_enough(&self, new: &Expr, old: &Expr) -> bool {
        let settings = self.job.settings;
        let slack = if self.constants(old) > 0 { TUNING.forms.further_size } else { 0 };
        settings.cost(new) <= settings.cost(old) + slack
    }

    /// A formula that breaks a rule may yet keep it after snapping, so it is rewritten as any other.
    fn may_replace(&self, new: &Expr, old: &Expr) -> bool {
        (self.is_allowed)(new) || !(self.is_allowed)(old)
    }
}

impl Site<'_> {
    fn expr(&self) -> Expr {
        self.genotype.subtree(self.root)
    }

    /// The genotype with `graft` here and for every copy, so that a register program goes on sharing it.
    fn replaced_by(&self, graft: &Expr) -> Expr {
        let old = self.expr();
        let mut nodes = Vec::with_capacity(self.genotype.size() + graft.size());
        let mut rest = self.genotype.nodes();
        while let Some((&first, others)) = rest.split_first() {
            if let Some(after) = rest.strip_prefix(old.nodes()) {
                nodes.extend(graft.nodes());
                rest = after;
            } else {
                nodes.push(first);
                rest = others;
            }
        }
        Expr::new(nodes)
    }
}

/// A fit can end within rounding of a round exponent, which then counts as snapped though it is not yet exact.
fn with_exact_exponents(genotype: &Expr) -> Expr {
    let mut exact = genotype.clone();
    for position in (0..genotype.size()).filter(|&position| genotype.is_exponent(position)) {
        if let Some(value) = genotype.constant_at(position)
            && let Some(form) = ClosedForm::of(value)
        {
            exact.set_constant(position, form.value.copysign(value));
        }
    }
    exact
}

/// `value` after `step` has been taken until it gives nothing, or as often as one rule may be applied.
fn repeated<T>(mut value: T, step: impl Fn(&T) -> Option<T>) -> T {
    for _ in 0..TUNING.forms.most_applications {
        match step(&value) {
            Some(next) => value = next,
            None => break,
        }
    }
    value
}
