//! A whole classification: a search for each class against the rest, under the log loss, and then
//! one joint fit of what they found.

mod assess;
mod joint;
mod softmax;
mod terms;

use evolute_core::{BackendError, Expr, Loss, Observations, Stop};
use rayon::prelude::*;

use crate::Settings;
use crate::archive::Member;
use crate::domain::Domain;
use crate::job::{Driver, Found, Job};
use crate::problem::{Problem, entropy};
use crate::profile::Profile;
use crate::rows::Rows;
use crate::spelling::respell;
use crate::state::State;
use joint::{JOINT_ROWS, Start, join};

/// What a node must save, in units of chi-squared, in the formulas from which joint fits start.
const PRICES: [f64; 5] = [0.0, 1.0, 3.0, 10.0, 40.0];
/// Formulas up to this size in the search are also tried without a constant term.
const SHORT: usize = 30;
/// With up to this many coefficients, every class is offered every variable.
const MOST_LINEAR: usize = 400;

/// Searches for formulas that tell apart `classes` classes, at least two. The target of `data` is
/// each row's class, from 0, and every class has a row.
pub fn classify(
    data: Observations<'_>,
    classes: usize,
    job: Job<'_>,
    driver: Driver<'_>,
) -> Result<Found, BackendError> {
    let (data, profile) = (Observations { loss: &Loss::Logistic, ..data }, Profile::default());
    let mut split = job.split(data);
    for class in (0..classes).map(|class| class as f64) {
        if split.searched.iter().all(|&row| data.target[row] != class) {
            split
                .insist(data.target.iter().position(|label| *label == class).expect("every class has a row"));
        }
    }
    let domain = Domain::new(data, &split.sample(), job.settings);
    let first = usize::from(classes == 2);
    let problem = |class: usize, job| {
        let mut rows = Rows::among(data, &split.searched);
        rows.target.iter_mut().for_each(|label| *label = f64::from(*label == class as f64));
        Problem::new(rows, (class - first, classes - first), &domain, None, job, &profile)
    };
    let prepare = |job| {
        profile
            .time("prepare", || (first..classes).into_par_iter().map(|class| problem(class, job)).collect())
    };
    let coefficients = ((classes - first) * (data.columns.len().min(40) + 6)) as f64;
    let finish = 3e-6 * coefficients * domain.sample.count().min(JOINT_ROWS) as f64
        + 1e-8 * coefficients.powi(3)
        + 3e-6 * (classes * data.target.len()) as f64;
    let (problems, states, mut effort) = job.evolve(prepare, finish, driver)?;
    let starts = starts(&problems, &states, split.searched.len(), job);
    let alone = || one_against_the_rest(&problems, &states, &domain, split.searched.len());
    let joined =
        profile.time("finish", || join(&starts, alone, data, classes, &domain, split.training.len(), job))?;
    // The searches may have separated their rows with formulas that the finish could not use.
    let errs = joined.front.get(joined.recommended).is_none_or(|best| best.accuracy < Some(1.0));
    if effort.outcome.stop == Stop::Exact && errs {
        effort.outcome.stop = Stop::Converged;
    }
    let mut shares = vec![0.0; classes];
    for (row, &label) in data.target.iter().enumerate() {
        shares[label as usize] += data.weights.map_or(1.0, |weights| weights[row]);
    }
    let total: f64 = shares.iter().sum();
    Ok(Found {
        front: joined.front,
        recommended: joined.recommended,
        baseline: entropy(shares.iter().map(|share| share / total)),
        expected_loss: joined.expected_loss,
        held_out: joined.held_out,
        singular: None,
        recentred: None,
        effort,
        profile: profile.stages(),
    })
}

/// The searches' own formulas, as the scores of a classifier that needs no joint fit.
fn one_against_the_rest(
    problems: &[Problem<'_>],
    states: &[State],
    domain: &Domain,
    rows: usize,
) -> Vec<Expr> {
    let score = |(problem, state): (&Problem<'_>, &State)| {
        let settings @ Settings { form, operators, .. } = problem.job.settings;
        let mut members: Vec<&Member> = state.best.members().iter().collect();
        members.sort_by(|a, b| priced(a, PRICES[1], rows).total_cmp(&priced(b, PRICES[1], rows)));
        let shown = |expr: &Expr| {
            respell(
                &form.shorten(&problem.units.restore(expr), |part| domain.algebra.simplify(part)),
                operators,
            )
        };
        let found = members.into_iter().map(|member| &member.expr).chain(problem.openings.iter().rev());
        let sound =
            found.map(shown).find(|expr| settings.cost(expr) <= settings.max_size && !domain.has_pole(expr));
        sound.unwrap_or(Expr::constant(-(problems.len() as f64).ln()))
    };
    problems.par_iter().zip(states).map(score).collect()
}

/// A member's score, with `price` for each node.
fn priced(member: &Member, price: f64, rows: usize) -> f64 {
    member.score + price * member.size as f64 / rows as f64
}

/// The constants alone; the linear model; the searches' formulas at each price of a node, alone and
/// beside the linear model; and the formulas that the job started from.
fn starts(problems: &[Problem<'_>], states: &[State], rows: usize, job: Job<'_>) -> Vec<Start> {
    let linear = |problem: &Problem<'_>| -> Vec<Expr> {
        if problem.grammar.variables.len() * problems.len() <= MOST_LINEAR {
            problem.grammar.variables.iter().copied().map(Expr::variable).collect()
        } else {
            let mut affordable = problem.openings.iter().take(MOST_LINEAR / problems.len());
            affordable.next_back().into_iter().flat_map(Expr::variables).map(Expr::variable).collect()
        }
    };
    let linear: Vec<Vec<Expr>> = problems.iter().map(linear).collect();
    let mut starts = vec![
        Start { formulas: vec![Vec::new(); problems.len()], offsets: true, prunings: 0 },
        Start { formulas: linear.clone(), offsets: true, prunings: usize::MAX },
    ];
    for price in PRICES {
        let cost = |member: &&Member| priced(member, price, rows);
        let best = |(problem, state): (&Problem<'_>, &State)| {
            let member = state.best.members().iter().min_by(|a, b| cost(a).total_cmp(&cost(b)));
            Vec::from_iter(member.map(|member| problem.units.restore(&member.expr)))
        };
        let formulas: Vec<Vec<Expr>> = problems.iter().zip(states).map(best).collect();
        if starts.iter().all(|start| start.formulas != formulas) {
            let both = formulas.iter().zip(&linear).map(|(found, linear)| [&found[..], linear].concat());
            starts.extend((price <= 3.0).then(|| Start {
                formulas: both.collect(),
                offsets: true,
                prunings: 2,
            }));
            starts.push(Start { formulas: formulas.clone(), offsets: true, prunings: 3 });
            let is_short = formulas.iter().flatten().all(|formula| formula.size() <= SHORT);
            starts.extend(is_short.then_some(Start { formulas, offsets: false, prunings: 3 }));
        }
    }
    let given = job.start.iter().map(|parts| parts.iter().map(|part| vec![part.clone()]).collect());
    starts.extend(given.map(|formulas| Start { formulas, offsets: true, prunings: 0 }));
    starts
}
