//! Simulated binary crossover (Deb and Agrawal, 1995) and polynomial mutation (Deb and Goyal, 1996),
//! which the genetic algorithm and NSGA-II share.

use evolute_core::Rng;

use crate::space::Space;

const CROSSOVER: f64 = 0.9;
/// This is a distribution index of 15, whose root is four square roots.
const CROSSOVER_ROOTS: usize = 4;
const MUTATION_INDEX: f64 = 20.0;

/// Appends two children of `mother` and `father`.
pub(crate) fn breed(space: &Space, rng: &mut Rng, mother: &[f64], father: &[f64], children: &mut Vec<f64>) {
    let (n, first) = (mother.len(), children.len());
    children.extend_from_slice(mother);
    children.extend_from_slice(father);
    let (daughter, son) = children[first..].split_at_mut(n);
    if rng.chance(CROSSOVER) {
        for at in 0..n {
            if rng.chance(0.5) {
                let u = rng.uniform(0.0, 2.0);
                let spread =
                    (0..CROSSOVER_ROOTS).fold(if u < 1.0 { u } else { 1.0 / (2.0 - u) }, |x, _| x.sqrt());
                let (middle, half) = (0.5 * (mother[at] + father[at]), 0.5 * (mother[at] - father[at]));
                let reach = rng.sign() * spread * half;
                (daughter[at], son[at]) = (space.clamp(at, middle + reach), space.clamp(at, middle - reach));
            }
        }
    }
    for (child, parent) in [(daughter, mother), (son, father)] {
        for at in 0..n {
            if rng.chance(1.0 / n.max(2) as f64) {
                mutate(space, rng, child, at);
            }
        }
        // A copy would waste its evaluation.
        if child == parent {
            let at = rng.below(n);
            mutate(space, rng, child, at);
        }
    }
}

fn mutate(space: &Space, rng: &mut Rng, point: &mut [f64], at: usize) {
    let share = 1.0 - rng.uniform(0.0, 1.0).powf(1.0 / (MUTATION_INDEX + 1.0));
    let step = (share * space.width(at)).max(space.integer_step(at, point[at]));
    point[at] = space.clamp(at, point[at] + rng.sign() * step);
}
