//! The methods, a file each, and the list of those that a user can name. Each file names the paper that it
//! follows.
//!
//! To add an algorithm, write a file that implements [`Method`](crate::method::Method) and
//! [`NamedMethod`](crate::method::NamedMethod), and add it to the list here. That gives it a variant of
//! [`Algorithm`], a name in the command and in Python, restarts, and a place in checkpoints.
//!
//! [`cma_es`], [`coordinates`], [`quasi_newton`] and [`vkd_cma`] are not in the list, because the
//! [portfolio](crate::restarts::portfolio) decides how each of their runs starts.

pub(crate) mod bayesian;
pub(crate) mod cma_es;
pub(crate) mod coordinates;
mod fireworks;
mod gaussian;
mod genetic;
pub(crate) mod l_shade;
pub(crate) mod lq_cma_es;
mod nsga_ii;
pub(crate) mod quasi_newton;
pub(crate) mod swarm;
pub(crate) mod trust_region;
pub(crate) mod vkd_cma;

// Checkpoints hold the names on the left, so those never change.
crate::algorithm::algorithms! {
    LShade: l_shade::LShade, "Differential evolution adapts from a success history, and shrinks its population.";
    Genetic: genetic::Genetic, "A real-coded genetic algorithm keeps the best of parents and children.";
    Swarm: swarm::Swarm, "A particle swarm with constriction follows its best points.";
    Fireworks: fireworks::Fireworks, "The fireworks algorithm restarts the losers of a tournament (LoTFWA).";
    NsgaII: nsga_ii::NsgaII, "The non-dominated sorting genetic algorithm takes several objectives.";
    Bayesian: bayesian::Bayesian, "Gaussian processes choose each point, by its expected improvement.";
    TrustRegion: trust_region::TrustRegion, "Quadratic models of the objective and the constraints guide a local search.";
    LqCmaEs: lq_cma_es::LqCmaEs, "CMA-ES evaluates only as many points as a quadratic model needs to rank them all.";
}
