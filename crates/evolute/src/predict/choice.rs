//! Makes another member of the front, or a rival, the formula that a model uses.

use crate::{ChiSquared, Error, Formula, Model, NoiseModel};

impl Model {
    /// Returns this model with its most accurate formula of at most this `size` in the place of the recommended one.
    pub fn select(&self, size: usize) -> Result<Model, Error> {
        Ok(self.using(self.within(size)?))
    }

    /// Does the same for the [rival](Self::rivals) of this `number`, from 1. The members that cannot share a front with it
    /// become rivals.
    pub fn select_rival(&self, number: usize) -> Result<Model, Error> {
        Ok(self.using(self.rival(number)?))
    }

    fn using(&self, chosen: &Formula) -> Model {
        let before = self.recommended();
        if chosen == before {
            return self.clone();
        }
        let follows = |longer: &Formula, shorter: &Formula| {
            longer.cost() > shorter.cost() && longer.loss < shorter.loss
        };
        let others = self.front.iter().filter(|member| *member != chosen).cloned();
        let is_on_front = self.front.contains(chosen);
        let (mut front, displaced): (Vec<_>, Vec<_>) =
            others.partition(|member| is_on_front || follows(member, chosen) || follows(chosen, member));
        let recommended = front.partition_point(|member| member.cost() < chosen.cost());
        front.insert(recommended, chosen.clone());
        let mut training = self.training.clone();
        training.expected_loss = chosen.expected_loss();
        training.is_selected = true;
        Model {
            front,
            recommended,
            rivals: displaced
                .into_iter()
                .chain(self.rivals.iter().filter(|rival| *rival != chosen).cloned())
                .collect(),
            noise: self.noise.as_ref().and_then(|noise| self.noise_about(chosen, noise)),
            // These were measured on the rows, for the other formula.
            class_scores: Vec::new(),
            training,
            ..self.clone()
        }
    }

    /// Returns the recommended formula's `noise` as it is about the `chosen` one, if that follows from their errors.
    fn noise_about(&self, chosen: &Formula, noise: &NoiseModel) -> Option<NoiseModel> {
        let before = self.recommended();
        if noise.is_exact || before.loss <= 0.0 {
            return None;
        }
        let growth = chosen.loss / before.loss;
        let factor = match &*noise.kind {
            "proportional" => chosen.relative_error()? / before.relative_error()?,
            "even" | "sigma" if noise.outliers == 0 => growth.sqrt(),
            _ => return None,
        };
        let chi_squared = noise.chi_squared.map(|ChiSquared { value, degrees_of_freedom }| ChiSquared {
            value: (value * growth).min(f64::MAX),
            degrees_of_freedom: (degrees_of_freedom + before.constants().len())
                .saturating_sub(chosen.constants().len()),
        });
        let scale = if chi_squared.is_some() { noise.scale } else { noise.scale * factor };
        scale.is_finite().then(|| NoiseModel { scale, chi_squared, ..noise.clone() })
    }
}
