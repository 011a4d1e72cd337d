//! Fits one kind of model to one fold.

use std::ops::ControlFlow;
use std::time::Instant;

use evolute_core::{Budget, Halt};
use evolute_network::Linear;

use super::folds::Fold;
use crate::device::cpu_name;
use crate::learn::{batches, quality};
use crate::predict::values::softmax;
use crate::run::limits::Limits;
use crate::{Device, Error, Kind, Knn, Learner, Method, Mlp, Search, Stop, Table};

/// The share of the overtime after which a model is scored on only the rows that it has predicted so far.
const PREDICTING: f64 = 0.1;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Candidate {
    Linear,
    Of(Kind),
}

/// What every fit is given.
pub(super) struct FitSettings<'a> {
    pub table: &'a Table,
    /// These limits hold the fit to its own share of the time.
    pub limits: Limits,
    /// When its steps are cut short.
    pub halt: Halt,
    pub seed: u64,
    pub device: Device,
}

pub(super) struct Predictions {
    /// The prediction, or the probability of each class, on each held-out row that there was time for. All
    /// are finite.
    pub outputs: Vec<f64>,
    pub size: usize,
    pub device: String,
    /// Whether a model that ends by itself was stopped by the clock.
    pub cut_short: bool,
    pub notes: Vec<String>,
}

type Observer<'a> = &'a mut dyn FnMut() -> ControlFlow<()>;

impl Candidate {
    const ALL: [Self; 5] = [
        Self::Linear,
        Self::Of(Kind::Tree),
        Self::Of(Kind::LinearGp),
        Self::Of(Kind::Mlp),
        Self::Of(Kind::Knn),
    ];

    /// Returns the kinds of model that `names` lists between commas, in the usual order.
    pub fn list(names: Option<&str>) -> Result<Vec<Self>, Error> {
        let Some(names) = names else { return Ok(Self::ALL.into()) };
        let names = names.split(',').map(str::trim);
        let known = Self::ALL.map(Self::name);
        if let Some(name) = names.clone().find(|name| !known.contains(name)) {
            return Err(Error::Option(format!("unknown model `{name}`: choose from {}", known.join(", "))));
        }
        Ok(Self::ALL
            .into_iter()
            .filter(|candidate| names.clone().any(|name| name == candidate.name()))
            .collect())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Of(kind) => kind.name(),
        }
    }

    /// Returns whether this kind of model gets a share of the time. The others are quick.
    pub fn is_timed(self) -> bool {
        !matches!(self, Self::Linear | Self::Of(Kind::Knn))
    }

    pub fn fit_and_predict(
        self,
        fold: &Fold<'_>,
        settings: &FitSettings<'_>,
        watch: Observer<'_>,
    ) -> Result<Predictions, Error> {
        let predictions = match self {
            Self::Linear => linear(fold, settings, watch),
            Self::Of(Kind::Mlp) => black_box(Mlp::default().into(), fold, settings, watch),
            Self::Of(Kind::Knn) => black_box(Knn::default().into(), fold, settings, watch),
            Self::Of(kind) => formula(kind, fold, settings, watch),
        };
        let mut predictions = predictions.map_err(|error| match error {
            Error::Table(fault) => {
                Error::Table(format!("{} cannot be among the models: {fault}", self.name()))
            }
            other => other,
        })?;
        let classes = fold.training.classes.len();
        let (constant, _) = fold.training.with_observations(|data| quality::constant(data, classes));
        let rows = predictions.outputs.chunks_mut(constant.len());
        let undefined = rows.filter(|outputs| outputs.iter().any(|output| !output.is_finite()));
        let count = undefined.map(|outputs| outputs.copy_from_slice(&constant)).count();
        if count > 0 {
            predictions.notes.push(format!(
                "it is not finite on {count} of the held-out rows, where the best constant is scored instead"
            ));
        }
        Ok(Predictions { outputs: fold.over_all_classes(predictions.outputs), ..predictions })
    }
}

fn linear(fold: &Fold<'_>, settings: &FitSettings<'_>, watch: Observer<'_>) -> Result<Predictions, Error> {
    let deadline = settings.limits.time.and_then(|time| Instant::now().checked_add(time));
    let budget = Budget { deadline, generations: None };
    let classes = fold.training.classes.len();
    let mut model = fold.training.with_observations(|data| Linear::new(data, classes));
    let stop = evolute_core::run(&mut model, budget, |_, _| watch()).map_err(Error::backend)?.stop;
    let mut outputs = fold.all.with_observations(|all| {
        let parts = fold.held_out.chunks(batches::for_network(model.size()).min(1 << 14));
        Vec::from_iter(parts.flat_map(|rows| model.outputs(all.columns, rows)))
    });
    if classes > 0 {
        outputs.chunks_mut(classes).for_each(softmax);
    }
    let mut notes = Vec::new();
    if stop == Stop::Exact && !model.has_converged() {
        notes.push("it had not quite converged".to_owned());
    }
    Ok(Predictions { outputs, size: model.size(), device: cpu_name(), cut_short: stop == Stop::Time, notes })
}

fn formula(
    kind: Kind,
    fold: &Fold<'_>,
    settings: &FitSettings<'_>,
    watch: Observer<'_>,
) -> Result<Predictions, Error> {
    let mut search =
        Search::new().kind(kind).seed(settings.seed).device(settings.device).within(settings.halt.clone());
    if let Some(time) = settings.limits.time {
        search = search.time(time);
    }
    if let Some(generations) = settings.limits.generations {
        search = search.generations(generations);
    }
    let model = search.run_on(fold.training.clone(), settings.table, &mut |_| watch())?.model;
    let best = model.recommended();
    let outputs = fold.all.subset(&fold.held_out).with_observations(|data| best.outputs_on(data.columns))?;
    let device = model.training().device.clone();
    Ok(Predictions { outputs, size: best.size(), device, cut_short: false, notes: Vec::new() })
}

fn black_box(
    method: Method,
    fold: &Fold<'_>,
    settings: &FitSettings<'_>,
    watch: Observer<'_>,
) -> Result<Predictions, Error> {
    let predicts_on = if method.kind() == Kind::Knn { settings.device } else { Device::Cpu };
    // A count of generations suits the searches. A network is left to converge.
    let mut learner = Learner::new(method).generations(u64::MAX);
    learner = learner.seed(settings.seed).device(settings.device).within(settings.halt.clone());
    if let Some(time) = settings.limits.time {
        learner = learner.time(time);
    }
    let learned =
        learner
            .run_on(fold.training.clone(), settings.table, Instant::now(), Vec::new(), &mut |_| watch())?;
    let model = &learned.model;
    let halt = settings.halt.until(settings.limits.time.and_then(|time| Instant::now().checked_add(time)));
    let computed = fold.all.with_observations(|all| {
        model.outputs_on(
            all.columns,
            &fold.held_out,
            model.short_batch(),
            predicts_on,
            &halt.overtime(PREDICTING),
        )
    })?;
    Ok(Predictions {
        outputs: computed.values,
        size: model.size(),
        device: model.training().device.clone(),
        cut_short: learned.stop == Stop::Time && model.kind() == Kind::Mlp,
        notes: learned.notes,
    })
}
