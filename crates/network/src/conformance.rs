//! The checks that every [`Trainer`] must pass, against the float64 reference.
//!
//! A step from moments of 0 leaves a known share of the gradient in the running mean, so the
//! gradient that is compared with finite differences is the very one that training uses.

use std::error::Error;

use evolute_core::Rng;
use evolute_core::conformance::Effort;

use crate::reference::{self, widen};
use crate::{
    Activation, Adam, Architecture, DenseShape, Examples, Layer, LoadedNetwork, LossFunction, Parameters,
    Shifts, Step, TensorShape, Trainer,
};

type Checked = Result<(), Box<dyn Error>>;

const CLASSES: LossFunction = LossFunction::CrossEntropy { smoothing: 0.1 };
/// These are widths on both sides of the usual tiles, an activation, a loss function and the rows of a batch.
const CASES: [(&[usize], Activation, LossFunction, usize); 7] = [
    (&[3, 17, 5, 3], Activation::Mish, CLASSES, 19),
    (&[5, 9, 1], Activation::Tanh, LossFunction::Squared, 33),
    (&[2, 7, 2], Activation::Relu, CLASSES, 5),
    (&[1, 1], Activation::Relu, LossFunction::Squared, 1),
    (&[13, 65, 130, 31, 1], Activation::Mish, LossFunction::Squared, 257),
    (&[70, 64, 50], Activation::Tanh, CLASSES, 128),
    (&[4, 20, 1], Activation::Relu, LossFunction::Squared, 1100),
];
/// This says how many weights of each scale vector, matrix and bias vector have their slope checked.
const PROBES: usize = 5;

/// Runs the checks of dense networks. The error describes the first wrong result.
pub fn check(trainer: &dyn Trainer, effort: Effort) -> Result<(), String> {
    let count = match effort {
        Effort::SelfTest => 1,
        Effort::Light => 4,
        Effort::Full => CASES.len(),
    };
    CASES[..count].iter().try_for_each(|&(widths, activation, loss_function, batch)| {
        let shape = DenseShape { widths: widths.to_vec(), activation };
        Case::new((&shape).into(), loss_function, batch).report(trainer)
    })
}

/// Runs the checks of convolutional networks.
pub fn check_convolutions(trainer: &dyn Trainer, effort: Effort) -> Result<(), String> {
    use Layer::{GlobalAverage, MaxPool, Normalisation, Residual};
    let convolution = |filters, kernel, stride, relu| Layer::Convolution { filters, kernel, stride, relu };
    let hidden = Layer::Dense { units: 16, activation: Some(Activation::Relu) };
    let last = |units| Layer::Dense { units, activation: None };
    let every_layer = vec![
        convolution(16, [3, 3], [1, 2], false),
        MaxPool { size: [2, 2] },
        Normalisation,
        convolution(16, [1, 3], [1, 1], true),
        Residual { span: 1 },
        GlobalAverage,
        last(3),
    ];
    let signal = vec![convolution(32, [1, 7], [1, 3], true), MaxPool { size: [1, 3] }, hidden, last(1)];
    let wide = vec![
        convolution(48, [3, 3], [1, 1], false),
        Normalisation,
        convolution(48, [3, 3], [1, 1], false),
        Normalisation,
        Residual { span: 2 },
        convolution(80, [3, 1], [1, 1], false),
        MaxPool { size: [2, 3] },
        Normalisation,
        last(37),
    ];
    let cases = [
        ([3, 5, 1], every_layer, CLASSES, 3),
        ([1, 40, 2], signal, LossFunction::Squared, 35),
        ([4, 5, 3], wide, CLASSES, 19),
    ];
    let count = match effort {
        Effort::SelfTest => 1,
        Effort::Light => 2,
        Effort::Full => cases.len(),
    };
    cases.into_iter().take(count).try_for_each(|([height, width, channels], layers, loss_function, batch)| {
        let architecture = Architecture { input: TensorShape { height, width, channels }, layers };
        architecture.check()?;
        Case::new(architecture, loss_function, batch).report(trainer)
    })
}

struct Case {
    architecture: Architecture,
    shifts: Shifts,
    loss_function: LossFunction,
    batch: usize,
    inputs: Vec<f32>,
    targets: Vec<f32>,
    row_weights: Vec<f32>,
    learning_rates: Vec<f32>,
    decays: Vec<f32>,
    start: Parameters,
    /// These are two batches and a bit, with repeats.
    rows: Vec<u32>,
}

impl Case {
    fn new(architecture: Architecture, loss_function: LossFunction, batch: usize) -> Self {
        let mut rng = Rng::stream(0, &[architecture.size() as u64]);
        let count = batch + 3;
        let rows = (0..2 * batch + 1).map(|_| rng.below(count) as u32).collect();
        let mut draw = |count: usize, low: f64, high: f64| -> Vec<f32> {
            (0..count).map(|_| rng.uniform(low, high) as f32).collect()
        };
        let mut weights = Vec::new();
        for stage in architecture.stages() {
            let bound = 2.0 / (stage.fan_in() as f64).sqrt();
            weights.extend(match stage.layer {
                Layer::Scale => draw(stage.weights.len(), 0.5, 1.5),
                Layer::Normalisation => draw(stage.weights.len(), -0.5, 0.5),
                _ => draw(stage.weights.len(), -bound, bound),
            });
        }
        let mut targets = draw(count, 0.0, architecture.outputs() as f64 - 0.01);
        if loss_function != LossFunction::Squared {
            targets.iter_mut().for_each(|target| *target = target.floor());
        }
        Self {
            inputs: draw(count * architecture.input.size(), -2.0, 2.0),
            row_weights: draw(count, 0.2, 2.0),
            learning_rates: draw(architecture.size(), 0.1, 1.0),
            decays: draw(architecture.size(), 0.0, 1.0),
            start: Parameters::new(weights),
            targets,
            rows,
            shifts: Shifts { most: [1, 2], seed: 1 },
            architecture,
            loss_function,
            batch,
        }
    }

    fn examples(&self) -> Examples<'_> {
        let Self { inputs, targets, row_weights, loss_function, .. } = self;
        Examples { inputs, targets, weights: row_weights, loss_function: *loss_function }
    }

    fn report(&self, trainer: &dyn Trainer) -> Result<(), String> {
        self.check(trainer).map_err(|fault| format!("{} on {:?}: {fault}", trainer.name(), self.architecture))
    }

    fn check(&self, trainer: &dyn Trainer) -> Checked {
        let adam = Adam { learning_rates: &self.learning_rates, decays: &self.decays, batch: self.batch };
        let loaded = &mut *trainer.load(&self.architecture, self.examples(), adam)?;
        loaded.shift(self.shifts);
        loaded.write(&self.start)?;
        if loaded.read()? != self.start {
            return Err("the parameters that were read are not those that were written".into());
        }
        self.check_outputs(trainer)?;
        self.check_gradient(loaded, &self.rows[..self.batch])?;
        self.check_steps(loaded)
    }

    /// With the statistics of a group of rows, the folded network gives what the whole one does on that group.
    fn check_outputs(&self, trainer: &dyn Trainer) -> Checked {
        let is_normalised = self.architecture.layers.contains(&Layer::Normalisation);
        let rows = if is_normalised { &self.rows[..self.batch] } else { &self.rows };
        let inputs = rows
            .iter()
            .map(|&row| reference::shifted(self.architecture.input, &self.inputs, row, self.shifts));
        let expected = reference::forward(&self.architecture, &widen(&self.start.weights), inputs.collect());
        let statistics = Vec::from_iter(expected.statistics.iter().map(|&statistic| statistic as f32));
        let weights = self.architecture.folded_weights(&self.start.weights, &statistics);
        let adam = Adam { learning_rates: &weights, decays: &weights, batch: self.batch };
        let mut loaded = trainer.load(&self.architecture.folded(), self.examples(), adam)?;
        loaded.shift(self.shifts);
        loaded.write(&Parameters::new(weights))?;
        compare("output", &loaded.outputs(rows)?, &expected.outputs.concat(), 1e-4)
    }

    /// Returns the trainer's gradient at `weights`.
    fn gradient(
        loaded: &mut dyn LoadedNetwork,
        weights: &[f32],
        rows: &[u32],
    ) -> Result<Vec<f32>, Box<dyn Error>> {
        loaded.write(&Parameters::new(weights.to_vec()))?;
        loaded.train(rows, &[Step { rows: rows.len(), decay: 0.0, step_size: 0.0 }])?;
        Ok(loaded.read()?.means.iter().map(|mean| mean / (1.0 - Adam::BETA_1)).collect())
    }

    fn check_gradient(&self, loaded: &mut dyn LoadedNetwork, rows: &[u32]) -> Checked {
        const DIFFERENCE: f64 = 1e-7;
        let gradient = Self::gradient(loaded, &self.start.weights, rows)?;
        let loss = |weights: &[f64]| {
            reference::loss(&self.architecture, weights, self.examples(), rows, self.shifts)
        };
        let (_, statistics) = loss(&widen(&self.start.weights));
        let mut parts = Vec::new();
        for stage in self.architecture.stages() {
            let rest = stage.biases.end..stage.weights.end;
            if stage.layer == Layer::Normalisation {
                compare("statistic", &gradient[rest.clone()], &statistics[rest], 1e-4)?;
            } else {
                parts.push(rest);
            }
            parts.extend([stage.matrix, stage.biases]);
        }
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let probes = (0..PROBES).map(|probe| part.start + probe * (part.len() - 1) / (PROBES - 1));
            let difference = |index: usize| {
                let [above, below] = [DIFFERENCE, -DIFFERENCE].map(|change| {
                    let mut weights = widen(&self.start.weights);
                    weights[index] += change;
                    loss(&weights).0
                });
                (gradient[index], (above - below) / (2.0 * DIFFERENCE))
            };
            let (found, expected): (Vec<f32>, Vec<f64>) = probes.map(difference).unzip();
            compare(&format!("among the weights {part:?}, the slope of probe"), &found, &expected, 1e-3)?;
        }
        Ok(())
    }

    /// Steps in one call are those same steps in a call each, and each follows Adam's rule.
    fn check_steps(&self, loaded: &mut dyn LoadedNetwork) -> Checked {
        let step = |(index, rows): (usize, &[u32])| Step {
            rows: rows.len(),
            decay: 0.02 * (index + 1) as f32,
            step_size: 0.03 / (index + 1) as f32,
        };
        let steps: Vec<Step> = self.rows.chunks(self.batch).enumerate().map(step).collect();
        let mut before = self.start.clone();
        for (rows, step) in self.rows.chunks(self.batch).zip(&steps) {
            let gradient = Self::gradient(loaded, &before.weights, rows)?;
            loaded.write(&before)?;
            loaded.train(rows, &[*step])?;
            let after = loaded.read()?;
            let mut expected = [Vec::new(), Vec::new(), Vec::new()];
            for (index, slope) in gradient.iter().enumerate() {
                let mean = Adam::BETA_1 * before.means[index] + (1.0 - Adam::BETA_1) * slope;
                let square = Adam::BETA_2 * before.squares[index] + (1.0 - Adam::BETA_2) * slope * slope;
                let change =
                    step.step_size * self.learning_rates[index] * mean / (square.sqrt() + Adam::EPSILON);
                let weight = before.weights[index] * (1.0 - step.decay * self.decays[index]) - change;
                expected
                    .iter_mut()
                    .zip([mean, square, weight])
                    .for_each(|(all, one)| all.push(f64::from(one)));
            }
            compare("after a step, mean", &after.means, &expected[0], 1e-5)?;
            compare("after a step, square", &after.squares, &expected[1], 1e-5)?;
            compare("after a step, weight", &after.weights, &expected[2], 1e-5)?;
            before = after;
        }
        loaded.write(&self.start)?;
        loaded.train(&self.rows, &steps)?;
        if loaded.read()? != before {
            return Err("steps in one call differ from the same steps in a call each".into());
        }
        Ok(())
    }
}

/// `tolerance` is a share of the largest expected magnitude.
fn compare(what: &str, found: &[f32], expected: &[f64], tolerance: f64) -> Checked {
    if found.len() != expected.len() {
        return Err(format!("{what}: there are {} values and not {}", found.len(), expected.len()).into());
    }
    let bound = 1e-7 + tolerance * expected.iter().fold(0.0, |most, value| value.abs().max(most));
    let close = |&index: &usize| (f64::from(found[index]) - expected[index]).abs() <= bound;
    match (0..found.len()).find(|index| !close(index)) {
        Some(index) => Err(format!("{what} {index} is {}, and not {}", found[index], expected[index]).into()),
        None => Ok(()),
    }
}
