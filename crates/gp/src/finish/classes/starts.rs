//! The sets of formulas from which joint fits start.

use evolute_core::Expr;
use rayon::prelude::*;

use crate::config::{Settings, TUNING};
use crate::data::Domain;
use crate::finish::{Finalist, Finalists, respell};
use crate::job::Job;

/// Where a run of candidates starts.
pub(crate) struct Start {
    /// For each class that has a formula, the formulas whose terms it may use.
    pub(super) formulas: Vec<Vec<Expr>>,
    /// Whether each class also has a constant term.
    pub(super) offsets: bool,
    /// How many shorter candidates to make from it.
    pub(super) prunings: usize,
}

/// The starts, for searches on so many `rows`: the constants alone; the linear model; the searches' formulas at
/// each price of a node, beside the linear model and alone; and the formulas that the job started from.
pub(crate) fn starts(classes: &[Finalists], rows: usize, job: &Job<'_>) -> Vec<Start> {
    let tuning = &TUNING.classes;
    let linear: Vec<Vec<Expr>> = classes.iter().map(|class| linear_terms(class, classes.len())).collect();
    let mut starts = vec![
        Start { formulas: vec![Vec::new(); classes.len()], offsets: true, prunings: 0 },
        Start { formulas: linear.clone(), offsets: true, prunings: usize::MAX },
    ];
    for price in tuning.node_prices {
        let best = |class: &Finalists| {
            Vec::from_iter(by_price(class, price, rows).first().map(|finalist| finalist.genotype.clone()))
        };
        let formulas: Vec<Vec<Expr>> = classes.iter().map(best).collect();
        if starts.iter().any(|start| start.formulas == formulas) {
            continue;
        }
        if price <= tuning.dearest_beside_linear {
            let both = formulas.iter().zip(&linear).map(|(found, linear)| [&found[..], linear].concat());
            starts.push(Start { formulas: both.collect(), offsets: true, prunings: 2 });
        }
        starts.push(Start { formulas: formulas.clone(), offsets: true, prunings: 3 });
        if formulas.iter().flatten().all(|formula| formula.size() <= tuning.short_size) {
            starts.push(Start { formulas, offsets: false, prunings: 3 });
        }
    }
    for parts in job.start {
        let formulas = parts.iter().map(|part| vec![part.clone()]).collect();
        starts.push(Start { formulas, offsets: true, prunings: 0 });
    }
    starts
}

/// The searches' own formulas, as the scores of a classifier that needs no joint fit.
pub(crate) fn one_against_the_rest(
    classes: &[Finalists],
    rows: usize,
    domain: &Domain,
    settings: &Settings,
) -> Vec<Expr> {
    let shown = |genotype: &Expr| {
        respell(&settings.genome.shorten(genotype, |part| domain.algebra.simplify(part)), &settings.operators)
    };
    let is_sound = |formula: &Expr| settings.cost(formula) <= settings.max_size && !domain.has_pole(formula);
    let score = |class: &Finalists| {
        let found = by_price(class, TUNING.classes.node_prices[1], rows).into_iter();
        let formulas = found.map(|finalist| &finalist.genotype).chain(class.linear_models.iter().rev());
        formulas.map(shown).find(is_sound).unwrap_or(Expr::constant(-(classes.len() as f64).ln()))
    };
    classes.par_iter().map(score).collect()
}

/// Every variable, or if so many `classes` cannot all have that many, those of the largest linear model that they can.
fn linear_terms(class: &Finalists, classes: usize) -> Vec<Expr> {
    let most = TUNING.classes.most_linear;
    if class.variables.len() * classes <= most {
        return class.variables.iter().copied().map(Expr::variable).collect();
    }
    let largest = class.linear_models.iter().take(most / classes).next_back();
    largest.into_iter().flat_map(Expr::variables).map(Expr::variable).collect()
}

/// The class's front from best to worst, if each node costs `price` in units of chi-squared.
fn by_price(class: &Finalists, price: f64, rows: usize) -> Vec<&Finalist> {
    let priced = |finalist: &Finalist| finalist.score + price * finalist.size as f64 / rows as f64;
    let mut front: Vec<&Finalist> = class.front.iter().collect();
    front.sort_by(|a, b| priced(a).total_cmp(&priced(b)));
    front
}
