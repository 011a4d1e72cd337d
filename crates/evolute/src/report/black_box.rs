//! A network or neighbours as one HTML page.

use evolute_core::Halt;
use minijinja::{Value, context};

use super::rows::ReportRows;
use super::{DIGITS, MOST_EXAMINED, agreement, command, convolutional, effects, page, report_halt};
use crate::chart::{Axis, Chart, Ink, number};
use crate::{BlackBox, Error, Kind, Learned, Signals, Table};

/// A slow model predicts only this many of its brief batches of rows, which take about a second.
const BATCHES: usize = 12;

impl Learned {
    /// Returns the [`BlackBox::report`] on the `table` that was fitted, made as
    /// [`Fit::report`](crate::Fit::report) is.
    pub fn report(&self, table: &Table) -> Result<String, Error> {
        self.model.page(table, None, &self.held_out, &report_halt(&self.halt))
    }

    /// Does the same for the `signals` that were fitted.
    pub fn report_on_signals(&self, signals: &Signals) -> Result<String, Error> {
        self.model.page_on_signals(signals, None, &self.held_out, &report_halt(&self.halt))
    }
}

impl BlackBox {
    /// Returns one HTML page that works offline: how the model agrees with `table`, the effect of each input,
    /// and how it was fitted. The arguments are those of [`Model::report`](crate::Model::report).
    pub fn report(&self, table: &Table, command: Option<&str>) -> Result<String, Error> {
        self.page(table, command, &[], &Halt::default())
    }

    /// Returns that page for a convolutional network and `signals` that have labels or targets. It shows the worst mistakes.
    pub fn report_on_signals(&self, signals: &Signals, command: Option<&str>) -> Result<String, Error> {
        self.page_on_signals(signals, command, &[], &Halt::default())
    }

    fn page(
        &self,
        table: &Table,
        command: Option<&str>,
        held_out: &[usize],
        halt: &Halt,
    ) -> Result<String, Error> {
        let command = command.map_or_else(|| command::learn(self, Some(table), table.name()), str::to_owned);
        if self.kind() == Kind::Cnn {
            return Ok(self.render(&command, convolutional::of_table(self, table, held_out, halt)?));
        }
        let most = MOST_EXAMINED.min(BATCHES * self.short_batch());
        let rows = ReportRows::of(&self.schema, self.training.weights.as_deref(), table, 1, most)?;
        let fitted = context! { agreement => agreement::of(self, &rows, halt)?, effects => effects::of(self, &rows, true, halt)? };
        Ok(self.render(&command, context! { rows => rows.complete, fitted }))
    }

    fn page_on_signals(
        &self,
        signals: &Signals,
        command: Option<&str>,
        held_out: &[usize],
        halt: &Halt,
    ) -> Result<String, Error> {
        let usual = || command::learn(self, None, signals.source.as_deref().unwrap_or("FOLDER"));
        Ok(self.render(
            &command.map_or_else(usual, str::to_owned),
            convolutional::of_signals(self, signals, held_out, halt)?,
        ))
    }

    /// Returns the page, around the `cards` that show how it agrees with the data.
    fn render(&self, command: &str, cards: Value) -> String {
        let training = &self.training;
        let regresses = self.classes().is_empty();
        let measure = if regresses { "RMSE" } else { "log loss" };
        let is_network = self.kind() != Kind::Knn;
        let error = |loss: f64| if regresses { loss.sqrt() } else { loss };
        let score = |score: f64| if regresses { number(score, 6) } else { agreement::percent(score) };

        let history = training.history.iter().map(|&(step, loss)| (step as f64, error(loss)));
        let across = if is_network { Axis::counts("epoch") } else { Axis::log("neighbours") };
        let progress =
            Chart::new(across, Axis::auto(if is_network || regresses { measure } else { "Brier score" }))
                .line(history.clone(), Ink::Colour(0))
                .dots(history.filter(|&(step, _)| step == training.chosen as f64), Ink::Colour(1));
        let values = context! {
                    target => self.target(),
                    classes => self.classes(),
                    columns => self.inputs().len(),
                    description => self.description(),
                    size => self.size(),
                    is_network,
                    measure,
                    training,
                    errors => [training.loss, training.expected_loss].map(|loss| loss.map(|loss| number(error(loss), DIGITS))),
                    scores => [training.score, training.expected_score].map(|value| value.map(score)),
                    is_convolutional => self.kind() == Kind::Cnn,
                    noun => "model",
                    progress => progress.svg(),
                    command,
        ..cards
                };
        page::render(include_str!("black_box.html"), values)
    }
}
