//! Generations whose points stay on a device. The host sends how to make them, and gets back only their values.

use evolute_core::{BackendError, Population};

use super::Optimizer;
use crate::Outputs;
use crate::trials::Trials;

impl Optimizer {
    /// Copies the points that a device holds, so that this is the whole state again.
    pub fn download(&mut self, population: &dyn Population) -> Result<(), BackendError> {
        let Trials { points, kept, velocities } = &mut self.trials;
        [*points, *kept, *velocities] = population.download()?;
        Ok(())
    }

    /// Gives a device the points of the generations so far.
    pub fn upload(&self, population: &mut dyn Population) -> Result<(), BackendError> {
        let Trials { points, kept, velocities } = &self.trials;
        if points.is_empty() { Ok(()) } else { population.upload([points, kept, velocities]) }
    }

    /// Returns the bounds, if [`Optimizer::advance_on`] can run this problem.
    pub fn resident_bounds(&self) -> Option<[&[f64]; 2]> {
        let runs_on_devices = self.settings.algorithm.properties().runs_on_devices;
        if !runs_on_devices || !self.space.is_plain() || self.settings.noisy || self.schedule.is_some() {
            return None;
        }
        Some([&self.space.low, &self.space.high])
    }

    /// Does an ask and a tell, with the points on a device. `arrange` sorts its columns into the outputs.
    pub fn advance_on(
        &mut self,
        population: &mut dyn Population,
        arrange: impl FnOnce(Vec<Vec<f64>>, &mut Outputs),
    ) -> Result<(), BackendError> {
        let generation = self.plan().expect("the algorithm is one that a device can run");
        let asked = self.asked.take().expect("it was just planned");
        let values = population.advance(&generation)?;
        let mut outputs = Outputs::default();
        arrange(
            values.chunks(asked.made).map(|column| column[..asked.count].to_vec()).collect(),
            &mut outputs,
        );
        self.count(&mut outputs);
        self.generations += 1;
        self.record(&asked, &[], outputs, |row| population.trial(row))
    }
}
