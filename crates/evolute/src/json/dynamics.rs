//! Differential equations, their simulations, and invariants.

use serde::Serialize;

use super::Object;
use super::models::ConstantFields;
use crate::{Formula, Input, InvariantFit, Level, OdeSystem, Simulation, Stop, SystemModel, Training};

/// This says how a search ran.
#[derive(Serialize)]
struct RunFields<'a> {
    rows: usize,
    /// These columns have another name in formulas.
    aliases: Object<'a, &'a str>,
    device: &'a str,
    seed: u64,
    generations: u64,
    repeatable: bool,
    stop: &'a str,
    seconds: f64,
}

impl<'a> RunFields<'a> {
    fn of(training: &'a Training, inputs: &'a [Input], stop: Stop, elapsed: std::time::Duration) -> Self {
        Self {
            rows: training.rows,
            aliases: Object(
                inputs
                    .iter()
                    .filter(|input| input.name != input.column)
                    .map(|input| (&*input.name, &*input.column))
                    .collect(),
            ),
            device: &training.device,
            seed: training.seed,
            generations: training.generations,
            repeatable: training.is_repeatable(),
            stop: stop.name(),
            seconds: elapsed.as_secs_f64(),
        }
    }
}

#[derive(Serialize)]
struct SystemFields<'a> {
    equations: Object<'a, String>,
    size: usize,
    loss: f64,
    r2: f64,
    rmse: Object<'a, f64>,
    constants: Vec<ConstantFields<'a>>,
    excess_length: f64,
    stretches: usize,
}

impl<'a> SystemFields<'a> {
    fn of(system: &'a OdeSystem) -> Self {
        let equations = system.equations(None);
        Self {
            rmse: Object(
                equations.iter().map(|(state, _)| *state).zip(system.errors.iter().copied()).collect(),
            ),
            equations: Object(equations),
            size: system.size,
            loss: system.loss,
            r2: 1.0 - system.loss,
            constants: system.constants.iter().map(ConstantFields::of).collect(),
            excess_length: system.excess_length,
            stretches: system.stretches(),
        }
    }
}

/// Describes a search for differential equations.
pub fn dynamics(model: &SystemModel) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        #[serde(flatten)]
        recommended: SystemFields<'a>,
        derivative: usize,
        along: &'a str,
        states: Vec<String>,
        inputs: Vec<&'a str>,
        front: Vec<SystemFields<'a>>,
        rivals: Vec<SystemFields<'a>>,
        #[serde(flatten)]
        run: RunFields<'a>,
    }
    let space = &model.space;
    Fields {
        recommended: SystemFields::of(model.recommended()),
        derivative: space.order,
        along: &space.columns[0].column,
        states: model.states(),
        inputs: space.inputs().iter().map(|input| &*input.column).collect(),
        front: model.front.iter().map(SystemFields::of).collect(),
        rivals: model.rivals.iter().map(SystemFields::of).collect(),
        run: RunFields::of(&model.training, &space.columns, model.stop, model.elapsed),
    }
}

/// Describes a simulation.
pub fn simulation(simulation: &Simulation) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        times: &'a [f64],
        #[serde(skip_serializing_if = "Option::is_none")]
        runs: Option<&'a [String]>,
        states: Object<'a, &'a [f64]>,
        #[serde(skip_serializing_if = "Option::is_none")]
        lower: Option<Object<'a, Vec<f64>>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        upper: Option<Object<'a, Vec<f64>>>,
    }
    let states = || simulation.states.iter();
    let side = |side: usize| {
        let each = states().map(|state| {
            Some((&*state.name, state.bounds.as_ref()?.iter().map(|bounds| bounds[side]).collect()))
        });
        each.collect::<Option<_>>().map(Object)
    };
    Fields {
        times: &simulation.times,
        runs: simulation.runs.as_ref().map(|(_, labels)| &labels[..]),
        states: Object(states().map(|state| (&*state.name, &state.values[..])).collect()),
        lower: side(0),
        upper: side(1),
    }
}

/// Describes a search for an invariant.
pub fn invariant(fit: &InvariantFit) -> impl Serialize {
    #[derive(Serialize)]
    struct Member {
        formula: String,
        size: usize,
        distance: f64,
    }
    #[derive(Serialize)]
    struct Fields<'a> {
        #[serde(flatten)]
        recommended: Member,
        levels: &'a [Level],
        front: Vec<Member>,
        rivals: Vec<Member>,
        #[serde(flatten)]
        run: RunFields<'a>,
    }
    let member = |formula: &Formula| Member {
        formula: formula.text(),
        size: formula.size(),
        distance: formula.loss().sqrt(),
    };
    let model = &fit.model;
    Fields {
        recommended: member(model.recommended()),
        levels: &fit.levels,
        front: model.front().iter().map(member).collect(),
        rivals: model.rivals().iter().map(member).collect(),
        run: RunFields::of(model.training(), model.inputs(), fit.stop, fit.elapsed),
    }
}
