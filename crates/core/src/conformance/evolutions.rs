//! The part of the suite for an [`Evolver`]: it scores as float64 does, breeds as the definition does, and finds a law.

use super::Effort;
use super::enumerations::{overlap, without};
use crate::islands::{
    Code, DROPPED_BITS, Evolution, Evolver, LARGEST_ANGLE, REFUSED, ROWS, Ranked, Repertoire,
};
use crate::{Node, Op, Regressand, Rng, dot, reference};

const NAMES: [&str; 3] = ["a", "b", "c"];
const LAW: &str = "a*b/(c + 1.37)";
/// Between them these have every action with every source, need every register, and are refused for every reason.
const FORMULAS: [&str; 9] = [
    LAW,
    "2.5 - (a - b)/c + 3/(a + 0.5*b)",
    "sin(a*b) - cos(c)*tanh(a - 1)",
    "sqrt(a)*log(b + c)**2/exp(c)",
    "((a + b)*(b - c) + (a - c)*(b + c))/((a*b + c*a) - (c/a - b*b)*0.1)",
    "log(a - b)",
    "sin(20000*a)",
    "c + 1",
    "exp(90*a)",
];

/// Runs the suite. The error describes the first wrong result.
pub fn check_evolution(evolver: &dyn Evolver, effort: Effort) -> Result<(), String> {
    let rng = &mut Rng::stream(0, &[]);
    let leaves = [(); 3].map(|()| [(); ROWS].map(|()| rng.uniform(0.5, 2.0) as f32));
    let regressand = regressand(&leaves, rng);
    let plain = Evolution {
        leaves: &leaves,
        regressand: &regressand,
        seeds: &NAMES.map(code),
        repertoire: Repertoire::USUAL,
        islands: 1,
        generations: 0,
        seed: 7,
        price: 40,
        heat: 2,
        is_cut: &|| false,
    };
    let evolve = |evolution: &Evolution<'_>| match evolver.evolve(evolution) {
        Ok(elites) if elites.len() == evolution.islands => Ok(elites),
        Ok(elites) => Err(format!("{} elites for {} islands", elites.len(), evolution.islands)),
        Err(error) => Err(error.to_string()),
    };

    // The most islands come first, so that no buffer grows: Oclgrind takes a replaced one for uninitialised.
    // A score that rounds the other way sets an island on another path, so most must agree and not all.
    let (islands, generations) = match effort {
        Effort::SelfTest => (2, 3),
        Effort::Light => (4, 4),
        Effort::Full => (16, 8),
    };
    let short =
        Evolution { islands, generations, seeds: &[code("a"), code(FORMULAS[1]), code("b*c")], ..plain };
    let elites = evolve(&short)?;
    let is_as_defined = |(number, elite): &(usize, &Ranked)| {
        elite.code == short.island(*number, |code| unexplained(code, &short)).code
    };
    let agreeing = elites.iter().enumerate().filter(is_as_defined).count();
    if 2 * agreeing < islands {
        return Err(format!("only {agreeing} of {islands} islands evolve as they are defined to"));
    }

    for text in FORMULAS {
        let elite = evolve(&Evolution { seeds: &[code(text)], ..plain })?[0];
        if elite.code != code(text) || !has_its_rank(&elite, &plain) {
            return Err(format!(
                "{text} became {elite:?}, and leaves {:?}",
                unexplained(&code(text), &plain)
            ));
        }
    }

    if effort == Effort::Full {
        let long = Evolution { islands: 3, generations: 150, ..plain };
        let elites = evolve(&long)?;
        if elites != evolve(&long)? {
            return Err("the same evolution ends in two ways".to_owned());
        }
        if !elites.iter().any(|elite| unexplained(&elite.code, &long).is_some_and(|share| share < 1e-4)) {
            return Err(format!("no island came near {LAW}: {elites:?}"));
        }
    }
    Ok(())
}

fn code(text: &str) -> Code {
    let formula = crate::parse(text, |name| NAMES.iter().position(|known| *known == name));
    Code::compile(&formula.expect("the suite's own text")).expect("the suite's formulas are short")
}

/// The law on rows of uneven weight, beside a constant and the last leaf.
fn regressand(leaves: &[[f32; ROWS]], rng: &mut Rng) -> Regressand {
    let multipliers = Vec::from_iter((0..ROWS).map(|_| rng.uniform(0.5, 2.0) as f32));
    let mut vectors: Vec<Vec<f32>> = Vec::new();
    for text in ["a/a", "c", LAW] {
        let rest = without(column(&code(text), leaves, &multipliers), &vectors);
        let length = dot(&rest, &rest).sqrt();
        vectors.push(rest.iter().map(|value| (value / length) as f32).collect());
    }
    let residual = vectors.remove(2);
    Regressand { multipliers, basis: vectors, residual }
}

/// The program's value on each row in float64, times the multiplier. It is NaN where float32 or an angle refuses it.
fn column(code: &Code, leaves: &[[f32; ROWS]], multipliers: &[f32]) -> Vec<f64> {
    let formula = code.formula();
    let is_wave = |at: &usize| matches!(formula.nodes()[*at], Node::Op(Op::Sin | Op::Cos));
    let angles = Vec::from_iter((0..formula.size()).filter(is_wave).map(|at| formula.subtree(at - 1)));
    let value = |(row, multiplier): (usize, &f32)| {
        let point = Vec::from_iter(leaves.iter().map(|leaf| f64::from(leaf[row])));
        let is_slow =
            angles.iter().all(|angle| reference::value(angle, &point).abs() <= LARGEST_ANGLE.into());
        let value = reference::value(&formula, &point) * f64::from(*multiplier);
        if is_slow && ((value * value) as f32).is_finite() { value } else { f64::NAN }
    };
    multipliers.iter().enumerate().map(value).collect()
}

fn unexplained(code: &Code, evolution: &Evolution<'_>) -> Option<f32> {
    let Regressand { multipliers, basis, residual } = evolution.regressand;
    let column = column(code, evolution.leaves, multipliers);
    let squares = dot(&column, &column);
    let rest = without(column, basis);
    let new = dot(&rest, &rest);
    let along = overlap(residual, &rest);
    let left =
        rest.iter().zip(residual).map(|(value, &entry)| (f64::from(entry) - value * along / new).powi(2));
    let is_new =
        new > f64::from(Regressand::LEAST_NEW_SHARE) * squares && squares > Regressand::LEAST_SQUARES.into();
    is_new.then(|| left.sum::<f64>() as f32)
}

fn has_its_rank(elite: &Ranked, evolution: &Evolution<'_>) -> bool {
    let Some(expected) = unexplained(&elite.code, evolution) else { return elite.rank == REFUSED };
    let price = evolution.price * elite.code.cost();
    let share = f32::from_bits(elite.rank.wrapping_sub(price) << DROPPED_BITS);
    (share - expected).abs() <= 3e-3 * expected + 1e-8
}
