//! What passes between a search and its workers, as MessagePack. Both ends are the same version
//! of Evolute, which the cluster checks before it delivers any.

use std::borrow::Cow;
use std::time::Duration;

use evolute_core::Expr;
use evolute_gp::Island;
use evolute_table::Column;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::assignment::Assignment;
use crate::Table;
use crate::options::Options;

/// What each worker is sent once.
#[derive(Serialize, Deserialize)]
pub(super) struct Setup<'a> {
    name: Cow<'a, str>,
    columns: Cow<'a, [Column]>,
    rows: usize,
    pub options: Options,
    pub start: Vec<Vec<Expr>>,
    pub devices: String,
    pub row_scale: usize,
}

/// A stretch of one island's search. It holds all that it needs, so any worker can run it, or run it again.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkUnit<'a> {
    pub island: Cow<'a, Island>,
    /// For each part of the formula, whether some island has solved it.
    pub solved: Vec<bool>,
    pub generations: u64,
    pub time: Option<Duration>,
    /// Whether the island's memory of fitted formulas comes back too.
    pub remember: bool,
}

/// The end of a work unit.
#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub island: Island,
    pub generations: u64,
    pub device: String,
    pub notes: Vec<String>,
}

pub(super) fn setup(table: &Table, plan: &Assignment<'_>, row_scale: usize) -> Vec<u8> {
    encode(&Setup {
        name: table.name().into(),
        columns: table.columns().into(),
        rows: table.rows(),
        options: plan.options.clone(),
        start: plan.start.clone(),
        devices: plan.devices.to_string(),
        row_scale,
    })
}

impl Setup<'_> {
    pub fn take_table(&mut self) -> Table {
        Table::new(evolute_table::Table::of(
            &self.name,
            std::mem::take(&mut self.columns).into_owned(),
            self.rows,
        ))
    }
}

pub(super) fn encode(message: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(message).expect("a message is plain data")
}

pub(super) fn decode<M: DeserializeOwned>(bytes: &[u8]) -> Result<M, String> {
    rmp_serde::from_slice(bytes).map_err(|error| {
        format!("a message cannot be read, so a worker has another build of Evolute: {error}")
    })
}
