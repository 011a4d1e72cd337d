//! A parent in which all that depends on a few variables alone is found afresh.
//!
//! A parent often has the right structure, and imitates one curve in it with many terms. Over so few variables the
//! library reaches far deeper, and the curve itself is in it. So it does over one composite leaf of them.

use evolute_core::{BackendError, Expr, Rng};

use super::leaves::{best_of_families, leaves};
use super::wrappers::wrappers;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::data::inputs;
use crate::sources::Stream;
use crate::sparse::{Found, Library, Scan, Stepwise, terms};

pub(in crate::sources) struct Separation;

impl Strategy for Separation {
    const NAME: &'static str = "separation";
    const STREAM: Stream = Stream::Separation;
    const SHARE: f64 = 0.2;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let Some(parent) = attempt.parent() else { return Ok(Vec::new()) };
        let (sample, rng) = (attempt.sample, &mut attempt.rng);
        let separations = Vec::from_iter((0..TRIES).filter_map(|_| Separated::at_random(&parent, rng)));
        // The longer a part is, the likelier it is an imitation.
        let Some(separated) = separations.into_iter().max_by_key(|separated| separated.content.size()) else {
            return Ok(Vec::new());
        };
        let Separated { root, rest, cofactor, content, variables } = separated;
        let context = |part: Expr| parent.replace(root, &(rest.clone() + cofactor.clone() * part));
        let mut goal = attempt.goal(context(sample.hole()), &content);
        if attempt.rng.chance(0.5) {
            let wrapper = attempt.rng.pick(&wrappers(&goal, sample)).clone();
            goal = attempt.wrapped_goal(context(wrapper));
        }
        if attempt.rng.chance(0.5) {
            attempt.weigh_relatively(&mut goal);
        }
        let mut composites = leaves(&content, sample);
        composites.retain(|leaf| inputs::read_by([leaf]) == variables);
        let takes_composite = !composites.is_empty() && (variables.len() > 2 || attempt.rng.chance(0.6));
        let leaves = if takes_composite {
            vec![attempt.rng.pick(&composites).clone()]
        } else {
            variables.iter().copied().map(Expr::variable).collect()
        };
        let library =
            Library::over_leaves(sample, variables, &leaves, TUNING.sparse.most_separated_arguments)?;
        attempt.effort.work += TUNING.sparse.work_per_library;
        let mut stepwise = Stepwise::new(sample, &goal, &[], &mut attempt.effort, &mut attempt.rng)?;
        stepwise.grow(&library, TUNING.sparse.separated_steps)?;
        let powers = library.monomials.first(TUNING.sparse.separated_powers);
        stepwise.complete(&[
            Scan::products(&powers, &library.factors),
            Scan::products(&powers.first(1), &library.monomials),
        ])?;
        let mut found = stepwise.finish();
        if let [leaf] = &leaves[..] {
            found.extend(best_of_families(
                leaf,
                &library,
                &goal,
                sample,
                &mut attempt.effort,
                &mut attempt.rng,
            )?);
            // Many terms of one leaf can follow any curve, so the single one goes first unless they are exact.
            found.sort_by_key(|found| (!found.is_exact, found.terms.len() > 1));
        }
        attempt.settled(&goal, found)
    }
}

/// The random separations among which one is chosen.
const TRIES: usize = 4;
const MOST_VARIABLES: usize = 4;

/// The sum at `root`, as `rest + cofactor*content`. The content reads only the `variables`, and the cofactor has no
/// factor that does.
struct Separated {
    root: usize,
    rest: Expr,
    cofactor: Expr,
    content: Expr,
    variables: Vec<usize>,
}

impl Separated {
    fn at_random(parent: &Expr, rng: &mut Rng) -> Option<Self> {
        let root = *rng.pick(&terms::sum_roots(parent));
        let all = terms::terms(&parent.subtree(root));
        let chosen = rng.pick(&all);
        let factors = terms::factors(chosen);
        let mut variables = inputs::read_by(factors.get(rng.below(factors.len().max(1))));
        if variables.is_empty() || variables.len() > MOST_VARIABLES {
            return None;
        }
        if variables.len() == 1 && rng.chance(0.2) {
            variables = inputs::read_by([&Expr::variable(variables[0]), rng.pick(&factors)]);
        }
        let cofactor_of = |term: &Expr| {
            let is_outside =
                |factor: &Expr| factor.variables().any(|variable| !variables.contains(&variable));
            terms::product(terms::factors(term).into_iter().filter(is_outside))
        };
        let cofactor = cofactor_of(chosen);
        let (inside, rest): (Vec<Expr>, Vec<Expr>) =
            all.iter().cloned().partition(|term| cofactor_of(term) == cofactor);
        let part = |term: Expr| {
            let is_inside = |factor: &Expr| factor.variables().all(|variable| variables.contains(&variable));
            terms::product(terms::factors(&term).into_iter().filter(is_inside)) * terms::coefficient(&term)
        };
        let content = terms::sum(inside.into_iter().map(part));
        (variables.len() <= MOST_VARIABLES).then(|| Self {
            root,
            rest: terms::sum(rest),
            cofactor,
            content,
            variables,
        })
    }
}
