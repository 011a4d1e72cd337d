//! Where a generation's children come from.
//!
//! Each origin of children is a [`Source`], in a file of its own and with a line in the list below. Its name
//! is its switch for an ablation, its stage in the profile, and the name under which its yield is counted.
//!
//! Each child has a random stream of its own, and the sources' children keep their order, so a generation
//! does not depend on the number of threads.

mod generation;
mod initial;
mod linear_ratio;
mod log_linear;
mod power_laws;
mod probes;
mod registry;
mod regressions;
mod shapes;
mod start;
mod variation;
mod yields;

use std::fmt::Debug;

use evolute_core::{BackendError, OwnedData};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::{Disabled, UnknownName};
use crate::problem::{Child, Problem};
pub(crate) use generation::Generation;
pub(crate) use registry::Proposal;
use regressions::Budgeted;
pub use yields::Yield;
pub(crate) use yields::{MIGRANTS, Origin, Yields};

// A child that two sources propose counts for the first. A source's state is stored under its key here.
registry::sources! {
    power_laws: power_laws::PowerLaws,
    variation: variation::Variation,
    probes: probes::Probes,
    shapes: shapes::Shapes,
    transforms: Budgeted<regressions::transforms::Transforms>,
    residual: Budgeted<regressions::residual::Residual>,
    backsolving: Budgeted<regressions::backsolving::Backsolving>,
    remainder: Budgeted<regressions::remainder::Remainder>,
    separation: Budgeted<regressions::separation::Separation>,
    composites: Budgeted<regressions::composites::Composites>,
    rational: Budgeted<regressions::rational::Rational>,
    enumeration: Budgeted<regressions::enumeration::Enumeration>,
    inner_constants: Budgeted<regressions::inner_constants::InnerConstants>,
    interactions: Budgeted<regressions::interactions::Interactions>,
    factors: Budgeted<regressions::factors::Factors>,
    inversion: Budgeted<regressions::inversion::Inversion>,
    completion: Budgeted<regressions::completion::Completion>,
    programs: regressions::programs::Programs,
    wide_scan: regressions::wide_scan::WideScan,
    initial: initial::Initial,
    start: start::Start,
}

/// The names of the random streams. Results depend on their numbers, so a new one goes last.
#[derive(Clone, Copy)]
enum Stream {
    Variation,
    Features,
    Probes,
    Relaxation,
    Rounding,
    Shapes,
    Transforms,
    Residual,
    Backsolving,
    Rational,
    Enumeration,
    InnerConstants,
    Remainder,
    Separation,
    Interactions,
    Composites,
    Factors,
    Inversion,
    Completion,
    Programs,
    WideScan,
}

/// An origin of children.
trait Source: Sync {
    /// Its name in a profile and in a list of what is turned off.
    const NAME: &'static str;

    /// Whether the device does nearly all its work, so that an island which follows another has it too.
    const SPARES_THE_HOST: bool = false;

    /// What it remembers from one generation to the next. Each island has one for each part of the formula,
    /// which outlasts restarts and goes into checkpoints.
    type State: Clone + Debug + Default + Send + Serialize + DeserializeOwned;

    /// Works out what it needs for the whole search, from the problem and its rescaled confirming `rows`.
    fn prepare(problem: &Problem<'_>, rows: &OwnedData) -> Self;

    /// How many enumerated formulas it has screened on the way to this `state`.
    fn screened(_state: &Self::State) -> u64 {
        0
    }

    /// The children that it offers in this `generation`, each of which has passed the candidate filter.
    fn propose(
        &self,
        generation: &Generation<'_>,
        state: &mut Self::State,
    ) -> Result<Vec<Child>, BackendError>;
}

/// Reads a list with commas of the techniques and sources to turn off.
pub fn parse_disabled(list: &str) -> Result<Disabled, UnknownName> {
    Disabled::parse(list, Sources::NAMES)
}
