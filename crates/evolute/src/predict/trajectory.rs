//! Differential equations on the runs of one table.

use std::sync::Arc;

use evolute_calibrate::Curve;
use evolute_calibrate::ode::{Accuracy, Experiment, InitialValueProblem, Trajectory};
use evolute_core::{Expr, Lowered};

use crate::data::runs::Run;
use crate::model::{Motion, Schema};
use crate::{Error, Input, Table};

/// These are the runs of a table, and a model's inputs along each.
pub(crate) struct DrivenRuns {
    /// This is the table's column of the time.
    pub time: usize,
    pub runs: Vec<Run>,
    pub experiments: Vec<Experiment>,
    pub notes: Vec<String>,
}

impl DrivenRuns {
    /// Finds the `inputs` in `table`, of which one is the `time`. The table is one run if it lacks the column of the `runs`.
    pub fn of(table: &Table, inputs: &[Input], time: usize, runs: Option<&Input>) -> Result<Self, Error> {
        let mut notes = Vec::new();
        let schema = Schema { inputs: inputs.to_vec(), ..Schema::default() };
        let columns = schema.columns_in(table, &Vec::from_iter(0..inputs.len()), &mut notes)?;
        let runs = table.runs_along(
            columns[time],
            runs.and_then(|runs| table.position(&runs.column)),
            &mut notes,
        )?;
        let experiments = table.experiments(&runs, &columns, time, &mut notes)?;
        Ok(Self { time: columns[time], runs, experiments, notes })
    }
}

/// These are a calibration's equations on the runs of a table.
pub(crate) struct BoundMotion {
    problem: Arc<InitialValueProblem>,
    runs: Arc<[(Experiment, f64)]>,
    /// This has the number of each row's run, or NaN.
    pub numbers: Vec<f64>,
    pub labels: Vec<Option<String>>,
    pub notes: Vec<String>,
}

pub(crate) fn inlined(exprs: &[Expr]) -> Vec<Expr> {
    exprs.iter().map(|expr| Lowered::inline(expr).expr).collect()
}

impl Motion {
    /// Binds it, with so many `inputs` and `parameters`, to the `driven` runs of a table of so many `rows`. A run that
    /// the fit never saw starts at its first row.
    pub(crate) fn bind(
        &self,
        [inputs, parameters]: [usize; 2],
        driven: DrivenRuns,
        rows: usize,
    ) -> BoundMotion {
        let DrivenRuns { runs, experiments, notes, .. } = driven;
        let mut numbers = vec![f64::NAN; rows];
        for (number, run) in runs.iter().enumerate() {
            run.rows.iter().for_each(|&row| numbers[row] = number as f64);
        }
        let started = |(run, experiment): (&Run, Experiment)| {
            let start = self.start_of(run.label.as_deref()).unwrap_or(experiment.times()[0]);
            (experiment, start)
        };
        BoundMotion {
            problem: Arc::new(InitialValueProblem::new(
                inputs,
                parameters,
                inlined(self.rates()),
                inlined(self.initial()),
            )),
            runs: runs.iter().zip(experiments).map(started).collect(),
            numbers,
            labels: runs.into_iter().map(|run| run.label).collect(),
            notes,
        }
    }
}

impl BoundMotion {
    /// Returns the curve of what is `observed`. It reads the inputs, and then the number of each row's run.
    pub fn curve(&self, observed: &Expr, accuracy: Accuracy) -> Curve {
        Curve::Trajectory(Trajectory::new(
            self.problem.clone(),
            Lowered::inline(observed).expr,
            self.runs.clone(),
            accuracy,
        ))
    }
}
