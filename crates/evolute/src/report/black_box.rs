//! A network or neighbours as one HTML page.

use minijinja::context;

use super::rows::Rows;
use super::{DIGITS, agreement, command, effects};
use crate::chart::{self, Axis, Chart, Ink, number};
use crate::{BlackBox, Error, Kind, Table};

impl BlackBox {
    /// One HTML page that works offline: how the model agrees with `table`, the effect of each input,
    /// and how it was fitted. The arguments are those of [`Model::report`](crate::Model::report).
    pub fn report(&self, table: &Table, command: Option<&str>) -> Result<String, Error> {
        let (training, regresses) = (&self.training, self.classes().is_empty());
        let rows = Rows::of(&self.schema, training.weights.as_deref(), table, 1)?;
        let (measure, is_network) = (if regresses { "RMSE" } else { "log loss" }, self.kind() == Kind::Mlp);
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
            rows => rows.kept.len(),
            sampled => rows.sample.len(),
            noun => "model",
            fitted => context! { agreement => agreement::of(self, &rows)?, effects => effects::of(self, &rows, true)? },
            progress => progress.svg(),
            command => command.map_or_else(|| command::learn(self, table), str::to_owned),
        };
        Ok(chart::page(include_str!("black_box.html"), values))
    }
}
