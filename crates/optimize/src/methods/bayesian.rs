//! Bayesian optimisation: a Latin hypercube, and then each point that the [`Acquisition`] proposes.
//!
//! It learns from the archive alone, so points that it did not ask for count like its own.

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use crate::method::{Context, Evaluated, Method, NamedMethod, Restart, Status};
use crate::models::acquisition::Acquisition;

/// The design has a point for each coordinate, and this many more.
pub(crate) const SPARE_DESIGN: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Bayesian {
    acquisition: Acquisition,
    /// The run ends once the archive has this many evaluations.
    until: usize,
}

impl Bayesian {
    pub fn new(until: usize) -> Self {
        Self { acquisition: Acquisition::default(), until }
    }
}

impl NamedMethod for Bayesian {
    const NAMES: &[&str] = &["bayesian", "gp", "gaussian-process"];
    const IS_MULTI_OBJECTIVE: bool = true;
    const FITS_MODELS: bool = true;

    fn start(_: Restart, _: &mut Context<'_>) -> Self {
        Self::new(usize::MAX)
    }
}

impl Method for Bayesian {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        let Context { space, archive, waiting, rng, .. } = context;
        let n = space.dimensions();
        let design = (n + SPARE_DESIGN).min(self.until);
        let known = archive.len() + waiting.len();
        *points = if known < design {
            // The start comes first, unless earlier experiments have taken its place.
            let mut design = latin_hypercube(context, design - known);
            if known == 0 {
                design[..n].copy_from_slice(&context.space.start);
            }
            design
        } else {
            self.acquisition
                .propose(space, archive, waiting, rng)
                .unwrap_or_else(|| space.sample(1, None, rng))
        };
        None
    }

    fn tell(&mut self, context: &mut Context<'_>, _: &Evaluated<'_>) -> Status {
        Status::finished_if(context.archive.len() >= self.until)
    }

    fn takes_partial_generations(&self) -> bool {
        true
    }

    fn holds_scores(&self) -> bool {
        false
    }

    fn estimate(&self) -> Option<&[f64]> {
        self.acquisition.estimate.as_deref()
    }
}

/// Returns `count` points of the starting box, with one in each of as many slices of every coordinate.
fn latin_hypercube(Context { space, rng, .. }: &mut Context<'_>, count: usize) -> Vec<f64> {
    let n = space.dimensions();
    let mut points = vec![0.0; count * n];
    for at in 0..n {
        let mut slices: Vec<usize> = (0..count).collect();
        for point in points.chunks_mut(n) {
            let slice = slices.swap_remove(rng.below(slices.len()));
            let share = (slice as f64 + rng.uniform(0.0, 1.0)) / count as f64;
            point[at] = space.clamp(at, space.from[at] + share * space.width(at));
        }
    }
    points
}
