//! What each input does to a model's prediction: partial dependence (Friedman, 2001), in the order
//! of permutation importance (Breiman, 2001).

use evolute_core::{Feature, Halt};
use minijinja::{Value, context};

use super::predictor::Predictor;
use super::rows::ReportRows;
use crate::Error;
use crate::chart::{Axis, Chart, Ink, number};

/// The recommended formula gets at most this many charts, and each other formula fewer.
const MOST_CHARTS: usize = 30;
const MOST_CHARTS_OF_OTHERS: usize = 6;
/// A chart has no more classes than there are colours.
const MOST_CLASSES: usize = 7;
/// The rows whose values the other inputs take.
const BACKGROUND: usize = 101;
const STEPS: usize = 40;
/// The curve of a formula with one input is all of it, and is drawn finely.
const FINE_STEPS: usize = 240;

/// Draws the effect of each input. Once `halt` is due, the inputs that are left get no chart or no mention.
pub(super) fn of(
    model: &dyn Predictor,
    rows: &ReportRows,
    recommended: bool,
    halt: &Halt,
) -> Result<Value, Error> {
    let schema = model.schema();
    let is_indicator = |input: &usize| schema.inputs[*input].category.is_some();
    let (groups, read): (Vec<usize>, _) = model.read().into_iter().partition(is_indicator);
    let is_grouping = |input: &usize| {
        groups.iter().any(|&group| schema.inputs[group].column == schema.inputs[*input].column)
    };
    let groups = (0..schema.inputs.len()).filter(is_indicator).filter(is_grouping).collect();
    let dependence = PartialDependence { model, rows, read, groups, halt };
    if dependence.read.is_empty() {
        return Ok(context! { charts => (), rest => () });
    }
    if halt.is_due() {
        return Ok(context! { charts => (), rest => (), is_cut => true });
    }
    let count = rows.sample.len();
    let loss_with = |input: usize, shift: usize| {
        let values = (0..count).map(|index| rows.inputs[input].at(rows.sample[(index + shift) % count]));
        let loss = dependence.loss(&dependence.outputs(&rows.sample, input, values.collect())?);
        Ok::<_, Error>(if schema.classes.is_empty() { loss.sqrt() } else { loss })
    };
    let base = loss_with(dependence.read[0], 0)?;
    // The sample is in random order, so to shift a column is to shuffle it.
    let shuffled = dependence.read.iter().map(|&input| Ok((input, loss_with(input, 1)? - base)));
    // What was in the making when the halt came is incomplete.
    let shuffled = shuffled.take_while(|_| !halt.is_due());
    let mut shuffled = shuffled.collect::<Result<Vec<_>, Error>>()?;
    shuffled.sort_by(|a, b| b.1.total_cmp(&a.1));

    let most = if recommended { MOST_CHARTS } else { MOST_CHARTS_OF_OTHERS };
    let described = |&(input, cost): &(usize, f64)| {
        context! { column => schema.inputs[input].column, cost => number(cost, 3) }
    };
    let classes = dependence.commonest_classes();
    let chart = |effect| Ok(context! { chart => dependence.chart(effect, &classes)?, ..described(effect) });
    let drawn = shuffled.iter().take(most).map(chart).take_while(|_| !halt.is_due());
    let charts = drawn.collect::<Result<Vec<_>, Error>>()?;
    let legend = classes
        .iter()
        .enumerate()
        .map(|(index, &class)| (&schema.classes[class], Ink::Colour(index).colour()));
    let groups =
        dependence.groups.iter().take(if dependence.is_alone() { MOST_CLASSES } else { 0 }).enumerate();
    let groups = groups.filter_map(|(index, &group)| {
        Some((schema.inputs[group].category.as_ref()?, Ink::Colour(index).colour()))
    });
    Ok(context! {
        is_cut => shuffled.len() < dependence.read.len() || charts.len() < shuffled.len().min(most),
        rest => shuffled[charts.len()..].iter().map(described).collect::<Vec<_>>(),
        charts,
        legend => legend.chain(groups).collect::<Vec<_>>(),
    })
}

/// Runs a model on rows in which one input is changed.
struct PartialDependence<'a> {
    model: &'a dyn Predictor,
    rows: &'a ReportRows<'a>,
    /// The inputs that it reads, but for indicators.
    read: Vec<usize>,
    /// Every indicator of each column of labels that it reads.
    groups: Vec<usize>,
    halt: &'a Halt,
}

impl PartialDependence<'_> {
    /// Returns whether curves over its one input are the whole model: a single one, or one for each group of
    /// a regression.
    fn is_alone(&self) -> bool {
        let column = |input: &usize| &self.model.schema().inputs[*input].column;
        let is_one_grouping = self.groups.iter().all(|group| column(group) == column(&self.groups[0]));
        self.read.len() == 1 && (self.groups.is_empty() || (is_one_grouping && self.classes() == 0))
    }

    fn classes(&self) -> usize {
        self.model.schema().classes.len()
    }

    /// Returns the predictions, or each row's probabilities, on `rows` with `values` in place of input
    /// `changed`. Once the halt is due, some may be NaN.
    fn outputs(&self, rows: &[usize], changed: usize, values: Vec<f64>) -> Result<Vec<f64>, Error> {
        let mut inputs = self.rows.features(rows);
        inputs[changed] = Feature::new(&values, None);
        let mut outputs = self.model.outputs(&inputs, self.halt)?;
        outputs.resize(rows.len() * self.classes().max(1), f64::NAN);
        Ok(outputs)
    }

    /// Returns the mean loss of outputs for the sample, over the rows where they are finite.
    fn loss(&self, outputs: &[f64]) -> f64 {
        let observed = self.rows.sample.iter().map(|&row| self.rows.observed[row]);
        mean(outputs.chunks(self.classes().max(1)).zip(observed).map(|(output, observed)| match output {
            [prediction] => (observed - prediction).powi(2),
            probabilities => -(probabilities[observed as usize] + f64::EPSILON).ln(),
        }))
    }

    fn commonest_classes(&self) -> Vec<usize> {
        let count = |class: usize| {
            self.rows.sample.iter().filter(|&&row| self.rows.observed[row] == class as f64).count()
        };
        let mut classes: Vec<usize> = (0..self.classes()).collect();
        classes.sort_by_cached_key(|&class| std::cmp::Reverse(count(class)));
        classes.truncate(MOST_CLASSES);
        classes.sort_unstable();
        classes
    }

    fn chart(&self, &(input, _): &(usize, f64), classes: &[usize]) -> Result<Value, Error> {
        let ReportRows { sample, observed, inputs, .. } = self.rows;
        let schema = self.model.schema();
        let span = self.rows.span(|row| inputs[input].at(row));
        let alone = self.is_alone();
        let grid = span.grid(if alone { FINE_STEPS } else { STEPS });
        let background = &sample[..sample.len().min(if alone { 1 } else { BACKGROUND })];
        let values = grid.iter().flat_map(|&value| std::iter::repeat_n(value, background.len()));
        let outputs = self.outputs(&background.repeat(grid.len()), input, values.collect())?;
        let curve = |summary: &dyn Fn(&[f64]) -> f64| -> Vec<(f64, f64)> {
            grid.iter().copied().zip(outputs.chunks(outputs.len() / grid.len()).map(summary)).collect()
        };
        let (width, height) = if alone { (680, 340) } else { (330, 230) };
        let chart = |up: Axis| Chart::new(span.axis(&schema.inputs[input].column), up).size(width, height);

        if self.classes() > 0 {
            let line = |chart: Chart, (index, &class): (usize, &usize)| {
                let probability = |all: &[f64]| mean(all.iter().skip(class).step_by(self.classes()).copied());
                chart.line(curve(&probability), Ink::Colour(index))
            };
            let frame = chart(Axis::linear("probability").range(0.0, 1.0));
            return Ok(classes.iter().enumerate().fold(frame, line).svg());
        }
        // The target's range on every chart lets slopes be compared, and keeps a pole from flattening the rest.
        let target = self.rows.span(|row| observed[row]);
        let level = |share: f64| curve(&|predictions| quantile(predictions, share));
        let frame = chart(target.axis(&schema.target).range(target.low, target.high));
        if alone && !self.groups.is_empty() {
            let with_group = |chart: Chart, (index, &group): (usize, &usize)| {
                let members = sample.iter().filter(|&&row| inputs[group].at(row) == 1.0);
                let ink = Ink::Colour(index);
                let Some(&first) = members.clone().next() else { return Ok(chart) };
                let outputs = self.outputs(&vec![first; grid.len()], input, grid.clone())?;
                let chart = chart.dots(members.map(|&row| (inputs[input].at(row), observed[row])), ink);
                Ok(chart.line(grid.iter().copied().zip(outputs), ink))
            };
            return self
                .groups
                .iter()
                .take(MOST_CLASSES)
                .enumerate()
                .try_fold(frame, with_group)
                .map(|chart| chart.svg());
        }
        let chart = if alone {
            frame.dots(sample.iter().map(|&row| (inputs[input].at(row), observed[row])), Ink::Colour(0))
        } else {
            frame.line(level(0.1), Ink::Guide).line(level(0.9), Ink::Guide)
        };
        Ok(chart.line(level(0.5), Ink::Colour(1)).svg())
    }
}

/// Returns the mean of the finite values, or NaN if there are none.
fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.filter(|value| value.is_finite()).fold((0.0, 0.0), |a, b| (a.0 + b, a.1 + 1.0));
    sum / count
}

/// Returns a quantile of the finite values, or NaN if there are none.
fn quantile(values: &[f64], share: f64) -> f64 {
    let mut values: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    values.sort_by(f64::total_cmp);
    values.get((share * values.len() as f64) as usize).copied().unwrap_or(f64::NAN)
}
