//! The part of a search that runs on a cluster's worker.
//!
//! A thread prepares the search once, with the table on its device, and then takes work units until the
//! worker is dropped. If its GPU fails, it prepares the search again on the CPU.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use evolute_core::{Backend, BackendError};
use evolute_cpu::Cpu;
use evolute_gp::{Archipelago, Objective, Overtime, SearchRun};

use super::SearchPlan;
use super::messages::{Reply, Setup, WorkUnit, decode, encode};
use crate::device::close;
use crate::{Devices, Error};

struct Request {
    unit: WorkUnit<'static>,
    received: Instant,
    answer: Sender<Result<Vec<u8>, String>>,
}

/// Runs the work units that a [`Cluster`](crate::Cluster) delivers, one at a time.
#[doc(hidden)]
#[derive(Debug)]
pub struct Worker(Sender<Request>);

impl Worker {
    /// `rank` is its place among the workers on this machine, which take the GPUs in turn.
    pub fn start(setup: &[u8], rank: usize, threads: usize) -> Result<Self, Error> {
        let setup: Setup<'static> = decode(setup).map_err(Error::Cluster)?;
        let (sender, requests) = channel();
        let serve = move || {
            let mut inbox = Inbox { requests, held: None, notes: Vec::new() };
            if let Err(error) = crate::with_threads(threads, || inbox.serve(setup, rank)).flatten() {
                for request in inbox.held.into_iter().chain(inbox.requests) {
                    drop(request.answer.send(Err(error.to_string())));
                }
            }
        };
        let started = std::thread::Builder::new().spawn(serve);
        started
            .map(|_| Self(sender))
            .map_err(|error| Error::Cluster(format!("cannot start a thread: {error}")))
    }

    /// The reply to a work unit.
    pub fn run(&self, unit: &[u8]) -> Result<Vec<u8>, Error> {
        let received = Instant::now();
        let (answer, reply) = channel();
        drop(self.0.send(Request { unit: decode(unit).map_err(Error::Cluster)?, received, answer }));
        reply
            .recv()
            .unwrap_or_else(|_| Err("the worker's search has ended".to_owned()))
            .map_err(Error::Cluster)
    }
}

struct Inbox {
    requests: Receiver<Request>,
    /// The request that is being served, which outlasts a device that fails.
    held: Option<Request>,
    /// What the next reply will tell the user.
    notes: Vec<String>,
}

impl Inbox {
    fn serve(&mut self, mut setup: Setup<'_>, rank: usize) -> Result<(), Error> {
        let table = setup.take_table();
        let mut plan = SearchPlan::new(&setup.options, &table, &mut Vec::new())?;
        plan.start = setup.start;
        let devices: Devices = setup.devices.parse()?;
        let opened = devices.for_worker(rank).open_for_search(&mut self.notes);
        let mut device = match opened {
            Err(error) if devices == Devices::ALL => self.fall_back(&error),
            opened => opened?,
        };
        let cpu = Cpu::best();
        let job = plan.job(&cpu, setup.row_scale, Overtime::default());
        let features = plan.selection.features();
        let objective = plan.objective(&features, &job).map_err(Error::backend)?;
        while let Err(error) = self.serve_on(&*objective, &*device) {
            if device.is_host() {
                return Err(Error::backend(error));
            }
            close([&device]);
            device = self.fall_back(&Error::backend(error));
        }
        Ok(())
    }

    fn fall_back(&mut self, error: &Error) -> Arc<dyn Backend> {
        self.notes.push(format!("a worker's GPU failed, and its CPU took over: {error}"));
        Arc::new(Cpu::best())
    }

    /// Runs work units until the worker is dropped, or until the device fails. The search is never finished here.
    fn serve_on(&mut self, objective: &dyn Objective, device: &dyn Backend) -> Result<(), BackendError> {
        let run = SearchRun::new(objective, &[device], Archipelago::default())?;
        while let Some(request) = self.held.take().or_else(|| self.requests.recv().ok()) {
            let Request { unit, received, answer } = self.held.insert(request);
            let mut island = unit.island.clone().into_owned();
            let mut generations = 0;
            while generations < unit.generations && run.advance(&mut island, &unit.solved)? {
                generations += 1;
                if unit.time.is_some_and(|time| received.elapsed() >= time) {
                    break;
                }
            }
            if !unit.remember {
                island.forget();
            }
            let notes = std::mem::take(&mut self.notes);
            drop(answer.send(Ok(encode(&Reply { island, generations, device: device.name(), notes }))));
            self.held = None;
        }
        Ok(())
    }
}
