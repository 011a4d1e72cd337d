//! The HTML page of an optimisation: its convergence, its Pareto front and its best point.

use minijinja::{Value, context};

use super::{file_name, page};
use crate::Minimum;
use crate::chart::{Axis, Chart, Ink, Mark, number};

/// Pairs of objectives get a chart each, among this many objectives.
const CHARTED_OBJECTIVES: usize = 4;
const LISTED_VARIABLES: usize = 1000;

impl Minimum {
    /// Returns a page that needs no other file.
    pub fn report(&self) -> String {
        let variable = |(at, ((name, &x), bounds)): (usize, ((&String, &f64), &[f64; 2]))| {
            if let Some(label) = self.label(at) {
                return context! { name, value => label, low => "", high => "", at_bound => false };
            }
            let [low, high] = bounds.map(|bound| number(bound, 6));
            context! { name, value => number(x, 10), low, high, at_bound => bounds.contains(&x) }
        };
        let variables = self.names().iter().zip(&self.x).zip(&self.bounds).enumerate().take(LISTED_VARIABLES);
        let charts = if self.front.is_empty() { self.convergence() } else { self.fronts() };
        let without_folder = |note: &String| match &self.kept_in {
            Some(path) => note.replace(&path.display().to_string(), &file_name(path)),
            None => note.clone(),
        };
        page::render(
            include_str!("minimum.html"),
            context! {
                title => if self.values.len() > 1 { "Pareto front" } else if self.maximize { "Maximum" } else { "Minimum" },
                objectives => self.problem.objectives,
                constraints => self.problem.constraints,
                values => self.values.iter().map(|&value| number(value, 10)).collect::<Vec<_>>(),
                front => self.front.len(),
                success => self.success,
                message => self.message,
                notes => self.notes.iter().map(without_folder).collect::<Vec<_>>(),
                evaluations => self.evaluations,
                algorithm => self.algorithm.to_string(),
                device => self.device,
                charts,
                variables => variables.map(variable).collect::<Vec<_>>(),
                unlisted => self.x.len().saturating_sub(LISTED_VARIABLES),
            },
        )
    }

    fn convergence(&self) -> Vec<Value> {
        let Some(&(_, last)) = self.history.last() else { return Vec::new() };
        let ends = self.history.iter().skip(1).map(|(evaluations, _)| *evaluations).chain([self.evaluations]);
        let steps = self
            .history
            .iter()
            .zip(ends)
            .flat_map(|(&(from, value), to)| [(from as f64, value), (to as f64, value)]);
        let gaps: Vec<_> = steps
            .clone()
            .map(|(at, value)| (at, (value - last).abs()))
            .filter(|(_, gap)| *gap > 0.0)
            .collect();
        let chart = |title: &str, y: Axis, points: Vec<(f64, f64)>| {
            context! { title, svg => Chart::new(Axis::log("evaluations"), y).line(points, Ink::Colour(0)).svg() }
        };
        let mut charts = vec![chart("Convergence", Axis::linear("best value"), steps.collect())];
        if !gaps.is_empty() {
            charts.push(chart("Distance from the final value", Axis::log("distance"), gaps));
        }
        charts
    }

    fn fronts(&self) -> Vec<Value> {
        let charted = self.values.len().min(CHARTED_OBJECTIVES);
        let pairs = (0..charted).flat_map(|x| (x + 1..charted).map(move |y| (x, y)));
        let chart = |(x, y): (usize, usize)| {
            let [across, up] = [x, y].map(|objective| Axis::linear(format!("objective {}", objective + 1)));
            let point = (self.values[x], self.values[y]);
            let chart = Chart::new(across, up)
                .dots(
                    self.front.iter().map(|solution| (solution.values[x], solution.values[y])),
                    Ink::Colour(0),
                )
                .marks([Mark { point, title: "the best compromise".to_owned(), ink: Ink::Colour(1) }]);
            context! { title => "Pareto front", svg => chart.svg() }
        };
        let first = self
            .convergence()
            .into_iter()
            .take(1)
            .map(|chart| context! { title => "Convergence of objective 1", ..chart });
        pairs.map(chart).chain(first).collect()
    }
}
