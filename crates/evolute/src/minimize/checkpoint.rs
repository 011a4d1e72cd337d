//! An optimiser's checkpoint.
//!
//! A generation that is cut short, by a limit or an interruption, ends the method that asked for it.
//! So the search is also kept as it was before, and a run that can go on asks for those points again.

use std::time::{Duration, Instant};

use evolute_core::{BackendError, Outcome, Population, Progress, Stop};
use evolute_optimize::{Optimizer as Search, Outputs};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Optimizer;
use super::optimizer::State;
use super::reference_point::ReferencePoint;
use crate::run::checkpoint::{CheckpointWriter, Identity};
use crate::run::limits;
use crate::{Checkpoint, Error};

#[derive(Serialize, Deserialize)]
struct StoredRun<S, U> {
    state: S,
    uncut: Option<U>,
    elapsed: Duration,
    #[serde(default, rename = "witness")]
    reference_point: Option<ReferencePoint>,
}

pub(super) struct Checkpointing {
    writer: CheckpointWriter,
    began: Instant,
    /// The search before its last generation, if that was cut short.
    uncut: Option<Search>,
    resumed_at: u64,
    reference_point: Option<ReferencePoint>,
}

impl Optimizer {
    /// Keeps a checkpoint from here on, and takes over its state if the run resumes.
    pub(super) fn open_checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let (writer, stored) =
            CheckpointWriter::open(Some(checkpoint), || identity(&self.state), &mut self.notes)?;
        self.checkpoint_path = Some(checkpoint.path().to_owned());
        let reference_point =
            stored.as_ref().and_then(|stored: &StoredRun<_, _>| stored.reference_point.clone());
        let uncut = stored.and_then(|stored| self.resume_from(stored));
        let began = limits::began(self.earlier);
        let resumed_at = self.state.search.generations();
        self.checkpointing = Some(Checkpointing { writer, began, uncut, resumed_at, reference_point });
        Ok(())
    }

    /// Call this before the first [`Optimizer::ask`] of a run that may have resumed. `evaluate` gives what would
    /// be told for one point, and is called at the stored best: once, or a few times if the values differ. If
    /// they are not those of the checkpoint that is an error, and the file is let go as it was.
    pub fn check_resumed<E: From<Error>>(
        &mut self,
        evaluate: impl FnMut(&[f64]) -> Result<Outputs, E>,
    ) -> Result<(), E> {
        let (Some(checkpointing), Some(path)) = (self.checkpointing.take(), &self.checkpoint_path) else {
            return Ok(());
        };
        let State { problem, search, .. } = &self.state;
        let told = search.settings().objectives - problem.objectives.len();
        let of_best =
            || search.best().map(|best| ReferencePoint::of_objectives(best.x, best.values[..told].to_vec()));
        if let Some(reference_point) = checkpointing.reference_point.clone().or_else(of_best)
            && let Some(difference) = reference_point.difference(search.settings().noisy, evaluate)?
        {
            let path = path.display();
            let advice = "to search afresh, delete it or name another checkpoint";
            return Err(Error::Checkpoint(format!("{path} cannot be resumed: {difference}; {advice}")).into());
        }
        self.checkpointing = Some(checkpointing);
        Ok(())
    }

    /// Updates the reference point after a generation, from its `points` and what was `told` for them.
    pub(super) fn after_telling(&mut self, points: &[f64], told: &Outputs) {
        let (Some(checkpointing), Some(best)) = (&mut self.checkpointing, self.state.search.best()) else {
            return;
        };
        let row = points.chunks(best.x.len()).position(|point| point == best.x);
        if let Some(reference_point) = row
            .and_then(|row| ReferencePoint::new(&best.x, told, row, checkpointing.reference_point.as_ref()))
        {
            checkpointing.reference_point = Some(reference_point);
        }
    }

    /// Gives back the uncut search if the new limits leave no room for it.
    fn resume_from(
        &mut self,
        StoredRun { state, uncut, elapsed, .. }: StoredRun<State, Search>,
    ) -> Option<Search> {
        let limited = self.has_budget();
        let new = std::mem::replace(&mut self.state, state);
        let problem = &mut self.state.problem;
        let stored = *self.state.search.settings();
        let mut most = new.search.settings().max_evaluations;
        let mut target = new.search.settings().target;
        if limited {
            problem.time = new.problem.time;
            problem.generations = new.problem.generations;
        } else {
            most = stored.max_evaluations;
            target = target.or(stored.target);
        }
        problem.device = new.problem.device;
        self.earlier = elapsed;
        self.state.search.withdraw();
        self.state.search.set_limits(most, target);
        if self.stop().is_some() || self.time() == Some(Duration::ZERO) {
            return uncut;
        }
        let State { search, history, .. } = &mut self.state;
        *search = uncut?;
        search.set_limits(most, target);
        history.retain(|(evaluations, _)| *evaluations <= search.evaluations());
        None
    }

    /// Keeps a copy of the search before a generation is told, if that generation may be `cut` short.
    pub(super) fn before_telling(&mut self, cut: bool) {
        if let Some(checkpointing) = &mut self.checkpointing {
            checkpointing.uncut = cut.then(|| self.state.search.clone());
        }
    }

    /// Fetches the points from the device that holds them, if a checkpoint needs them.
    pub(super) fn fetch(&mut self, population: Option<&dyn Population>) -> Result<(), BackendError> {
        match population {
            Some(population) if self.checkpointing.is_some() => self.state.search.download(population),
            _ => Ok(()),
        }
    }

    pub(super) fn save_if_due(&mut self, population: Option<&dyn Population>) -> Result<(), BackendError> {
        if self.checkpointing.as_mut().is_some_and(|checkpointing| checkpointing.writer.is_due()) {
            self.fetch(population)?;
            self.save();
        }
        Ok(())
    }

    fn save(&mut self) {
        if let Some(Checkpointing { writer, began, uncut, reference_point, .. }) = &mut self.checkpointing {
            writer.save(&StoredRun {
                state: &self.state,
                uncut: uncut.as_ref(),
                elapsed: began.elapsed(),
                reference_point: reference_point.clone(),
            });
        }
    }

    /// Writes the last checkpoint, if there is one, and gives [`Optimizer::result_after`].
    pub fn finish(&mut self, stop: Option<Stop>) -> super::Minimum {
        self.save();
        if let Some(Checkpointing { mut writer, resumed_at, .. }) = self.checkpointing.take() {
            writer.close(&mut self.notes);
            let progress = Progress { generations: self.state.search.generations(), elapsed: self.earlier };
            self.notes
                .extend(stop.and_then(|stop| limits::spent_already(resumed_at, Outcome { stop, progress })));
        }
        self.result_after(stop)
    }
}

fn identity(State { problem, search, .. }: &State) -> Identity {
    let settings = search.settings();
    let mut options = json!({
        "variables": problem.names,
        "bounds": search.space().axes(),
        "formulas": problem.objectives,
        "constraints": problem.constraints,
        "objectives": settings.objectives,
        "algorithm": settings.algorithm.to_string(),
        "maximize": settings.maximize,
        "noisy": settings.noisy,
        "population": settings.population,
        "tolerance": settings.tolerance,
        "seed": settings.seed,
    });
    // An option that is not used stays out, so that it never tells two runs apart.
    let levels = Vec::from_iter((0..problem.names.len()).filter_map(|at| search.space().levels(at)));
    if !problem.labels.is_empty() || !levels.is_empty() {
        options["choices"] = json!([problem.labels, levels]);
    }
    if let Some(command) = &problem.command {
        options["command"] = json!([command, problem.outputs]);
    }
    Identity::new("an optimisation", &options)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::{Search, State, StoredRun};
    use crate::run::checkpoint::samples::{assert_opens_whole, losses};

    #[test]
    fn the_stored_checkpoint_opens_whole() {
        assert_opens_whole::<StoredRun<State, Search>>("optimizer-1.ckpt");
    }

    /// A pickle holds what [`crate::Optimizer::to_bytes`] wrote as it is, so each is found by its signature.
    #[test]
    fn the_stored_pickles_open_whole() {
        const SIGNATURE: &[u8] = b"evolute optimizer \x01";
        const CHECKSUM_BYTES: usize = 8;
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/optimizers");
        for (name, optimizers) in [("version-1.pickle", 9), ("equality-1.pickle", 1), ("models-1.pickle", 4)]
        {
            let pickle = fs::read(folder.join(name)).unwrap();
            let states: Vec<&[u8]> =
                (0..pickle.len()).filter_map(|at| pickle[at..].strip_prefix(SIGNATURE)).collect();
            assert_eq!(states.len(), optimizers, "{name}");
            for (index, state) in states.iter().enumerate() {
                let lost = losses::<State>(&state[CHECKSUM_BYTES..]);
                assert!(lost.is_empty(), "optimizer {index} of {name} loses {lost:?}");
            }
        }
    }
}
