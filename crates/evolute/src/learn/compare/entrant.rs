//! Fits one kind of model to one fold.

use std::ops::ControlFlow;
use std::time::Instant;

use evolute_core::Budget;
use evolute_network::Linear;

use super::folds::{Fold, TARGET, WEIGHTS};
use crate::formula::softmax;
use crate::learn::processor;
use crate::limits::Limits;
use crate::{Device, Error, Kind, Knn, Learner, Method, Mlp, Search, Stop, Task};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Entrant {
    Linear,
    Of(Kind),
}

/// What every fit is given.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub limits: Limits,
    pub seed: u64,
    pub device: Device,
}

pub(super) struct Entry {
    /// The prediction, or the probability of each class, on each held-out row. All are finite.
    pub outputs: Vec<f64>,
    pub size: usize,
    pub device: String,
    /// Whether a model that ends by itself was stopped by the clock.
    pub cut_short: bool,
    pub notes: Vec<String>,
}

type Watch<'a> = &'a mut dyn FnMut() -> ControlFlow<()>;

impl Entrant {
    const ALL: [Self; 5] = [
        Self::Linear,
        Self::Of(Kind::Tree),
        Self::Of(Kind::LinearGp),
        Self::Of(Kind::Mlp),
        Self::Of(Kind::Knn),
    ];

    /// Those that `names` has between commas, in the usual order.
    pub fn list(names: Option<&str>) -> Result<Vec<Self>, Error> {
        let Some(names) = names else { return Ok(Self::ALL.into()) };
        let (names, known) = (names.split(',').map(str::trim), Self::ALL.map(Self::name));
        if let Some(name) = names.clone().find(|name| !known.contains(name)) {
            return Err(Error::Option(format!("unknown model `{name}`: choose from {}", known.join(", "))));
        }
        Ok(Self::ALL.into_iter().filter(|entrant| names.clone().any(|name| name == entrant.name())).collect())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Of(kind) => kind.name(),
        }
    }

    /// Whether the time is shared with it. The others are quick.
    pub fn is_timed(self) -> bool {
        !matches!(self, Self::Linear | Self::Of(Kind::Knn))
    }

    pub fn enter(self, fold: &Fold, terms: Terms, watch: Watch<'_>) -> Result<Entry, Error> {
        let entry = match self {
            Self::Linear => linear(fold, terms, watch),
            Self::Of(Kind::Mlp) => black_box(Mlp::default().into(), fold, terms, watch),
            Self::Of(Kind::Knn) => black_box(Knn::default().into(), fold, terms, watch),
            Self::Of(kind) => formula(kind, fold, terms, watch),
        };
        let mut entry = entry.map_err(|error| match error {
            Error::Table(fault) => {
                Error::Table(format!("{} cannot be among the models: {fault}", self.name()))
            }
            other => other,
        })?;
        let constant = fold.constant();
        let rows = entry.outputs.chunks_mut(constant.len());
        let undefined = rows.filter(|outputs| outputs.iter().any(|output| !output.is_finite()));
        let count = undefined.map(|outputs| outputs.copy_from_slice(&constant)).count();
        entry.notes.extend((count > 0).then(|| {
            format!(
                "it is not finite on {count} of the held-out rows, where the best constant is scored instead"
            )
        }));
        Ok(entry)
    }
}

fn linear(fold: &Fold, terms: Terms, watch: Watch<'_>) -> Result<Entry, Error> {
    fold.with_data(|data, test| {
        let deadline = terms.limits.time.and_then(|time| Instant::now().checked_add(time));
        let (mut model, budget) = (Linear::new(data, fold.classes), Budget { deadline, generations: None });
        let stop = evolute_core::run(&mut model, budget, |_, _| watch()).map_err(Error::backend)?.stop;
        let mut outputs = model.outputs(test);
        if fold.classes > 0 {
            outputs.chunks_mut(fold.classes).for_each(softmax);
        }
        let (size, device) = (model.size(), processor::cpu_name());
        Ok(Entry { outputs, size, device, cut_short: stop == Stop::Time, notes: Vec::new() })
    })
}

fn formula(kind: Kind, fold: &Fold, terms: Terms, watch: Watch<'_>) -> Result<Entry, Error> {
    let search =
        Search::new().kind(kind).target(TARGET).task(task(fold)).seed(terms.seed).device(terms.device);
    let search = fold.weighted.then_some(WEIGHTS).into_iter().fold(search, Search::weights);
    let search = terms.limits.time.into_iter().fold(search, Search::time);
    let search = terms.limits.generations.into_iter().fold(search, Search::generations);
    let model = search.run_with(&fold.training, |_| watch())?.model;
    let best = model.recommended();
    let computed = match fold.classes {
        0 => best.predict(&fold.test, Device::Cpu),
        _ => best.probabilities(&fold.test, Device::Cpu),
    };
    let (outputs, device) =
        (among_all(computed?.values, model.classes(), fold), model.training().device.clone());
    Ok(Entry { outputs, size: best.size(), device, cut_short: false, notes: Vec::new() })
}

fn black_box(method: Method, fold: &Fold, terms: Terms, watch: Watch<'_>) -> Result<Entry, Error> {
    let predicts_on = if method.kind() == Kind::Knn { terms.device } else { Device::Cpu };
    // A count of generations suits the searches. A network is left to converge.
    let learner = Learner::new(method).target(TARGET).task(task(fold)).generations(u64::MAX);
    let learner = fold.weighted.then_some(WEIGHTS).into_iter().fold(learner, Learner::weights);
    let learner =
        terms.limits.time.into_iter().fold(learner, Learner::time).seed(terms.seed).device(terms.device);
    let learned = learner.run_with(&fold.training, |_| watch())?;
    let model = &learned.model;
    Ok(Entry {
        outputs: among_all(model.outputs(&fold.test, predicts_on)?.values, model.classes(), fold),
        size: model.size(),
        device: model.training().device.clone(),
        cut_short: learned.stop == Stop::Time,
        notes: learned.notes,
    })
}

fn task(fold: &Fold) -> Task {
    if fold.classes == 0 { Task::Regress } else { Task::Classify }
}

/// From the probabilities of the classes that a model `knows`, which are named by their positions, those of all.
fn among_all(outputs: Vec<f64>, knows: &[String], fold: &Fold) -> Vec<f64> {
    if fold.classes == 0 {
        return outputs;
    }
    let places: Vec<usize> =
        knows.iter().map(|name| name.parse().expect("a class is named by its position")).collect();
    let mut all = vec![0.0; fold.held_out.len() * fold.classes];
    for (all, known) in all.chunks_mut(fold.classes).zip(outputs.chunks(knows.len())) {
        places.iter().zip(known).for_each(|(&place, &chance)| all[place] = chance);
    }
    all
}
