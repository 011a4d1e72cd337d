//! The part of the suite for an [`Evolver`]: it scores as float64 does, breeds as the definition does, and finds a law.

use super::Effort;
use super::enumerations::without;
use crate::islands::{
    Code, DROPPED_BITS, Evolution, Evolver, Habitat, LARGEST_ANGLE, REFUSED, ROWS, Ranked, Repertoire,
};
use crate::{Expr, Node, Op, Regressand, Rng, dot, reference};

const NAMES: [&str; 3] = ["a", "b", "c"];
const LAW: &str = "a*b/(c + 1.37)";
/// Between them these have every action with every source, need every register, and are refused for every reason.
const FORMULAS: [&str; 13] = [
    LAW,
    "2.5 - (a - b)/c + 3/(a + 0.5*b)",
    "sin(a*b) - cos(c)*tanh(a - 1)",
    "sqrt(a)*log(b + c)**2/exp(c)",
    "((a + b)*(b - c) + (a - c)*(b + c))/((a*b + c*a) - (c/a - b*b)*0.1)",
    "a*a + b - b*c + sin(a)/b - exp(b)",
    "(a - b*b) - (a*c + (b - 1/c))",
    "a*b + b*a",
    "log(a - b)*sqrt(b - c)",
    "a/(b - b)",
    "sin(20000*a)",
    "c + 1",
    "exp(90*a)",
];

/// Runs the suite. The error describes the first wrong result.
pub fn check_evolution(evolver: &dyn Evolver, effort: Effort) -> Result<(), String> {
    let rng = &mut Rng::stream(0, &[]);
    let leaves = [(); 3].map(|()| [(); ROWS].map(|()| rng.uniform(0.5, 2.0) as f32));
    let regressands = [regressand(&leaves, &["a/a", "c"], rng), regressand(&leaves, &["b/c"], rng)];
    let habitat = |which: usize, seeds: &[&str]| Habitat {
        regressand: regressands[which].clone(),
        seeds: seeds.iter().copied().map(code).collect(),
    };
    let plain = Evolution {
        leaves: &leaves,
        habitats: &[habitat(0, &NAMES)],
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
        Effort::SelfTest => (4, 2),
        Effort::Light => (4, 4),
        Effort::Full => (16, 8),
    };
    let habitats = [habitat(0, &["a", FORMULAS[1], "b*c"]), habitat(1, &["c", "a + b*b"])];
    let short = Evolution { islands, generations, habitats: &habitats, ..plain };
    let elites = evolve(&short)?;
    let is_as_defined = |(number, elite): &(usize, &Ranked)| {
        elite.code == short.island(*number, |code| unexplained(code, &short, *number)).code
    };
    let agreeing = elites.iter().enumerate().filter(is_as_defined).count();
    if 2 * agreeing <= islands {
        return Err(format!("only {agreeing} of {islands} islands evolve as they are defined to"));
    }

    for text in FORMULAS {
        let elite = evolve(&Evolution { habitats: &[habitat(0, &[text])], ..plain })?[0];
        if elite.code != code(text) || !has_its_rank(&elite, &plain) {
            return Err(format!(
                "{text} became {elite:?}, and leaves {:?}",
                unexplained(&code(text), &plain, 0)
            ));
        }
    }

    if effort == Effort::Full {
        let long = Evolution { islands: 3, generations: 150, ..plain };
        let elites = evolve(&long)?;
        if elites != evolve(&long)? {
            return Err("the same evolution ends in two ways".to_owned());
        }
        if !elites.iter().any(|elite| unexplained(&elite.code, &long, 0).is_some_and(|share| share < 1e-4)) {
            return Err(format!("no island came near {LAW}: {elites:?}"));
        }
    }
    Ok(())
}

fn code(text: &str) -> Code {
    let formula = crate::parse(text, |name| NAMES.iter().position(|known| *known == name));
    Code::compile(&formula.expect("the suite's own text")).expect("the suite's formulas are short")
}

/// The law on rows of uneven weight, beside the formulas of a `basis`.
fn regressand(leaves: &[[f32; ROWS]], basis: &[&str], rng: &mut Rng) -> Regressand {
    let multipliers = Vec::from_iter((0..ROWS).map(|_| rng.uniform(0.5, 2.0) as f32));
    let mut vectors: Vec<Vec<f32>> = Vec::new();
    for text in basis.iter().chain([&LAW]) {
        let rest = without(column(&code(text).formula(), leaves, &multipliers), &vectors);
        let length = dot(&rest, &rest).sqrt();
        vectors.push(rest.iter().map(|value| (value / length) as f32).collect());
    }
    let residual = vectors.remove(basis.len());
    Regressand { multipliers, basis: vectors, residual }
}

/// The formula's value on each row in float64, times the multiplier. It is NaN where float32 or an angle refuses it.
fn column(formula: &Expr, leaves: &[[f32; ROWS]], multipliers: &[f32]) -> Vec<f64> {
    let is_wave = |at: &usize| matches!(formula.nodes()[*at], Node::Op(Op::Sin | Op::Cos));
    let angles = Vec::from_iter((0..formula.size()).filter(is_wave).map(|at| formula.subtree(at - 1)));
    let value = |(row, multiplier): (usize, &f32)| {
        let point = Vec::from_iter(leaves.iter().map(|leaf| f64::from(leaf[row])));
        let is_slow =
            angles.iter().all(|angle| reference::value(angle, &point).abs() <= LARGEST_ANGLE.into());
        let value = reference::value(formula, &point) * f64::from(*multiplier);
        if is_slow && ((value * value) as f32).is_finite() { value } else { f64::NAN }
    };
    multipliers.iter().enumerate().map(value).collect()
}

/// The share that `code` leaves on the `island` of this number, unless it is refused.
fn unexplained(code: &Code, evolution: &Evolution<'_>, island: usize) -> Option<f32> {
    let Regressand { multipliers, basis, residual } = &evolution.habitat(island).regressand;
    let mut vectors = basis.clone();
    for term in code.terms() {
        let column = column(&term, evolution.leaves, multipliers);
        let squares = dot(&column, &column);
        let rest = without(column, &vectors);
        let new = dot(&rest, &rest);
        if !(new > f64::from(Regressand::LEAST_NEW_SHARE) * squares
            && squares > Regressand::LEAST_SQUARES.into())
        {
            return None;
        }
        vectors.push(rest.iter().map(|value| (value / new.sqrt()) as f32).collect());
    }
    let left = without(residual.iter().copied().map(f64::from).collect(), &vectors);
    Some(dot(&left, &left) as f32)
}

fn has_its_rank(elite: &Ranked, evolution: &Evolution<'_>) -> bool {
    let Some(expected) = unexplained(&elite.code, evolution, 0) else { return elite.rank == REFUSED };
    let price = evolution.price * elite.code.cost();
    let share = f32::from_bits(elite.rank.wrapping_sub(price) << DROPPED_BITS);
    (share - expected).abs() <= 3e-3 * expected + 1e-8
}
