//! The HTML page of a comparison.

use minijinja::context;

use super::page;
use crate::chart::{Axis, Chart, Ink, Mark, number};
use crate::{Comparison, Contender};

impl Comparison {
    /// Returns a page that needs no other file, with each model's score against its size and its time.
    pub fn report(&self) -> String {
        let measure = if self.classes.is_empty() { "R²" } else { "accuracy" };
        let chart = |label: &str, cost: fn(&Contender) -> f64| {
            let (low, high) = self.span();
            let frame =
                Chart::new(Axis::log(label), Axis::linear(format!("held-out {measure}")).range(low, high));
            let drawn = self.models.iter().enumerate().fold(frame, |chart, (index, model)| {
                let at = cost(model);
                let score = model.score();
                let ink = Ink::Colour(index);
                let title = format!("{}: {}", model.name, number(score, 4));
                let bar = [score - model.spread(), score + model.spread()].map(|end| (at, end.max(low)));
                chart.line(bar, ink).marks([Mark { point: (at, score.max(low)), title, ink }])
            });
            drawn.svg()
        };
        let line = |(index, model): (usize, &Contender)| {
            context! {
                name => model.name,
                colour => Ink::Colour(index).colour(),
                score => decimals(model.score()),
                spread => decimals(model.spread()),
                size => model.size,
                seconds => number(model.time.as_secs_f64(), 2),
                scores => model.scores.iter().map(|&score| decimals(score)).collect::<Vec<_>>(),
            }
        };
        let values = context! {
            target => self.target,
            classes => self.classes,
            rows => self.rows,
            folds => self.folds,
            done => self.models[0].scores.len(),
            notes => self.notes,
            assumption => self.assumption(),
            measure,
            models => self.models.iter().enumerate().map(line).collect::<Vec<_>>(),
            by_size => chart("size", |model| model.size as f64),
            by_time => chart("seconds for a fold", |model| model.time.as_secs_f64()),
        };
        page::render(include_str!("comparison.html"), values)
    }

    /// Returns the lowest and the highest score for a plot of each mean and spread. It goes little below 0,
    /// so that one wild model does not crowd the others.
    pub fn span(&self) -> (f64, f64) {
        const FLOOR: f64 = -0.25;
        let ends = self
            .models
            .iter()
            .flat_map(|model| [-1.0, 1.0].map(|side| model.score() + side * model.spread()));
        let ends = ends.filter(|end| !end.is_nan()).map(|end| end.clamp(FLOOR, 1.0));
        let (low, high) =
            ends.fold((1.0, FLOOR), |(low, high): (f64, f64), end| (low.min(end), high.max(end)));
        (low.min(high - 1e-4), high)
    }
}

fn decimals(value: f64) -> String {
    if value.abs() < 100.0 { format!("{value:.4}").replace('-', "−") } else { number(value, 3) }
}
