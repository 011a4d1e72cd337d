//! The figure of a fit, as data: the rows with their error bars, the curve with its band, and the residuals.
//!
//! A report draws it as SVG, and Python draws it with Matplotlib. The curve runs along one input. Groups, and the few
//! levels of any other input, each have a series. If several inputs have many values, the rows are shown against the
//! prediction.

use std::collections::BTreeMap;

use evolute_calibrate::NoiseKind;
use evolute_core::{Digits, Interval, Rng, print_number};
use evolute_gp::Noise;
use serde::Serialize;

use super::rows::ValueRange;
use crate::data::sigma::Sigma;
use crate::error::list;
use crate::predict::curve::{CurveRows, FittedCurve, Point};
use crate::predict::intervals::{Bounds, Coverage};
use crate::{Calibration, Error, Form, Formula, NoiseModel, Table};

/// A panel has at most as many series as there are colours. More get a panel each, up to the next number.
pub(super) const MOST_SERIES: usize = 7;
pub(super) const MOST_PANELS: usize = 24;
/// So many rows are drawn in all.
pub(super) const MOST_ROWS: usize = 2000;
const STEPS: usize = 240;

/// The figure of one output.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub(super) x_label: String,
    /// This says whether the curve runs along dates, which are days since 1970.
    pub(super) x_is_date: bool,
    pub(super) y_label: String,
    pub(super) residual_label: String,
    /// The band holds the mean with this probability.
    pub(super) level: f64,
    /// This says whether the curve runs along an input, and not along the prediction.
    pub(super) has_curve: bool,
    pub(super) panels: Vec<Panel>,
    /// So many rows and series are left out.
    pub(super) hidden_rows: usize,
    pub(super) hidden_series: usize,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Panel {
    pub x_log: bool,
    pub y_log: bool,
    /// This range shows the rows, and as much of the curves as is near them.
    pub y_range: [f64; 2],
    pub series: Vec<Series>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Series {
    /// This names its group, if there are several.
    pub label: Option<String>,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// These are empty if the rows have no error bars.
    pub x_errors: Vec<f64>,
    pub y_errors: Vec<f64>,
    pub residuals: Vec<f64>,
    /// The curve and its band are given at these places. The band is empty if its errors are not known.
    pub grid: Vec<f64>,
    pub curve: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
}

/// This is what a figure shows besides the curve.
pub(super) struct Subject<'a> {
    pub curve: FittedCurve<'a>,
    pub noise: Option<&'a NoiseModel>,
    /// These are the error bars of the target, and texts such as `x=x_err` for those of the inputs.
    pub sigma: Option<&'a str>,
    pub input_sigmas: &'a [String],
    pub weights: Option<&'a str>,
    pub level: f64,
}

impl Calibration {
    /// Returns a figure for each output, of the rows of `table`. With any `groups`, only those labels are shown.
    #[doc(hidden)]
    pub fn figures(&self, table: &Table, groups: &[String]) -> Result<Vec<Figure>, Error> {
        let labels = || self.groupings.iter().flat_map(|grouping| &grouping.labels);
        if let Some(unknown) = groups.iter().find(|group| !labels().any(|label| label == *group)) {
            return Err(Error::Option(format!(
                "the model has no group {}; its groups are {}",
                list([&**unknown]),
                list(labels().map(String::as_str))
            )));
        }
        let figure = |(index, output): (usize, &crate::Output)| {
            let subject = Subject {
                curve: self.curve(index, table)?,
                noise: Some(&output.noise),
                sigma: output.sigma.as_deref(),
                input_sigmas: &self.options.x_sigma,
                weights: self.options.weights.as_deref(),
                level: self.level,
            };
            subject.figure(table, groups)
        };
        self.outputs.iter().enumerate().map(figure).collect()
    }
}

impl Formula {
    /// Returns its figure, if it is a regression on one input that knows its errors.
    pub(super) fn figure(&self, model: &crate::Model, table: &Table) -> Option<Figure> {
        let training = model.training();
        let subject = Subject {
            curve: self.curve().ok()?,
            noise: model.noise(),
            sigma: training.sigma(),
            input_sigmas: &[],
            weights: training.weights.as_deref(),
            level: 0.95,
        };
        subject.figure(table, &[]).ok().filter(|figure| figure.has_curve)
    }
}

/// This is a subject's rows in one table.
struct Drawing<'a> {
    subject: &'a Subject<'a>,
    rows: CurveRows<'a>,
    targets: &'a [f64],
    /// The curve runs along this input, if there is one.
    along: Option<usize>,
    y_errors: Option<Vec<f64>>,
    x_errors: Option<Vec<f64>>,
    band: Option<Bounds<'a>>,
    /// A function is called on all the rows at once, as it was in the fit, and has these points there.
    of_function: Option<Vec<Point>>,
}

impl Subject<'_> {
    fn figure(&self, table: &Table, chosen: &[String]) -> Result<Figure, Error> {
        let curve = &self.curve;
        let target = table.find(curve.target, "the figure")?;
        let targets = table.numbers(target)?;
        let rows = curve.rows(table, None)?;
        let weights = self.weights.and_then(|header| table.numbers(table.position(header)?).ok());
        let is_kept = |&row: &usize| {
            targets[row].is_finite()
                && rows.is_complete(row)
                && weights.is_none_or(|weights| weights[row] > 0.0)
        };
        let kept: Vec<usize> = (0..table.rows()).filter(is_kept).collect();
        if kept.is_empty() {
            return Err(Error::Table(format!("{} has no complete row for the figure", table.name())));
        }
        let along = self.along(&rows.gather(&sample(&kept, MOST_ROWS)));
        // A table that lacks the error bars is drawn without them.
        let errors = |text: &str| {
            Sigma::read(text.trim(), table).and_then(|sigma| sigma.values(table, None, target)).ok()
        };
        let input = along.map(|along| &curve.schema.inputs[along]);
        let is_along =
            |name: &str| input.is_some_and(|input| input.column == name.trim() || input.name == name.trim());
        let x_sigma =
            self.input_sigmas.iter().filter_map(|text| text.split_once('=')).find(|(name, _)| is_along(name));
        let drawing = Drawing {
            of_function: curve
                .is_function()
                .then(|| curve.on(&rows, &Vec::from_iter(0..table.rows()), along.is_none())),
            subject: self,
            rows,
            targets,
            along,
            y_errors: self.sigma.and_then(errors),
            x_errors: x_sigma.and_then(|(_, sigma)| errors(sigma)),
            band: Bounds::new(curve, table, self.level, Coverage::Mean).ok(),
        };

        let mut sets = drawing.sets(&kept);
        let is_chosen = |row: usize| {
            curve
                .groupings
                .iter()
                .zip(drawing.rows.groups_of(row))
                .any(|(own, group)| chosen.contains(&own.labels[group]))
        };
        sets.retain(|rows| chosen.is_empty() || is_chosen(rows[0]));
        let hidden_series = sets.len().saturating_sub(MOST_PANELS.max(chosen.len()));
        sets.truncate(sets.len() - hidden_series);
        let most = MOST_ROWS.div_ceil(sets.len().max(1));
        let series: Vec<Series> = sets.iter().map(|rows| drawing.series(rows, most)).collect();
        let in_a_panel = if series.len() > MOST_SERIES { 1 } else { MOST_SERIES };
        let unit = input.and_then(|input| input.form.filter(|form| *form != Form::Boolean));
        let unit = unit.map(|form| format!(" ({})", form.meaning())).unwrap_or_default();
        Ok(Figure {
            x_label: input
                .map_or(format!("predicted {}", curve.target), |input| input.column.clone() + &unit),
            x_is_date: input.and_then(|input| input.form).is_some_and(Form::is_date),
            y_label: curve.target.to_owned(),
            residual_label: if drawing.y_errors.is_some() || self.uneven_noise().is_some() {
                "residual / σ"
            } else {
                "residual"
            }
            .to_owned(),
            level: self.level,
            has_curve: along.is_some(),
            panels: series.chunks(in_a_panel).map(|series| Panel::of(series.to_vec())).collect(),
            hidden_rows: sets.iter().map(|rows| rows.len().saturating_sub(most)).sum(),
            hidden_series,
        })
    }

    /// Returns the noise, if its size follows the prediction.
    fn uneven_noise(&self) -> Option<&Noise> {
        let is_uneven =
            self.noise.is_some_and(|noise| noise.kind != NoiseKind::Even.name() && noise.scale > 0.0);
        self.curve.uncertainty().ok().filter(|_| is_uneven).map(|uncertainty| uncertainty.typical)
    }

    /// Returns the input with the most different values among some `columns`, if the others have only a few together.
    fn along(&self, columns: &[Vec<f64>]) -> Option<usize> {
        let inputs = &self.curve.schema.inputs;
        let numbers = || self.curve.read.iter().copied().filter(|&input| inputs[input].category.is_none());
        let count = |chosen: &[usize]| {
            let rows = 0..chosen.first().map_or(0, |&input| columns[input].len());
            let key = |row: usize| Vec::from_iter(chosen.iter().map(|&input| columns[input][row].to_bits()));
            std::collections::BTreeSet::from_iter(rows.map(key)).len()
        };
        let along = numbers().rev().max_by_key(|&input| count(&[input]))?;
        let others = count(&Vec::from_iter(numbers().filter(|&input| input != along)));
        (others <= MOST_SERIES && 2 * others <= columns[along].len()).then_some(along)
    }
}

/// Returns at most so many of `rows`, at random but in their order.
pub(super) fn sample(rows: &[usize], most: usize) -> Vec<usize> {
    let mut places = Rng::stream(0, &[]).sample(rows.len(), most.min(rows.len()));
    places.sort_unstable();
    places.into_iter().map(|place| rows[place]).collect()
}

impl Drawing<'_> {
    /// Returns the inputs that are the same throughout a series.
    fn levels(&self) -> Vec<usize> {
        let curve = &self.subject.curve;
        let is_level = |input: &usize| {
            self.along.map_or(curve.schema.inputs[*input].category.is_some(), |along| *input != along)
        };
        curve.read.iter().copied().filter(is_level).collect()
    }

    /// Returns the rows of each series.
    fn sets(&self, kept: &[usize]) -> Vec<Vec<usize>> {
        let inputs = &self.subject.curve.schema.inputs;
        let levels = self.levels();
        let mut sets: BTreeMap<Vec<i64>, Vec<usize>> = BTreeMap::new();
        let mut key = Vec::new();
        for rows in kept.chunks(4096) {
            let columns = self.rows.gather(rows);
            for (at, &row) in rows.iter().enumerate() {
                // The bits of a size are in its order. The first of some labels is the one whose indicator is 1.
                let ordered = |value: f64| value.abs().to_bits() as i64 * if value < 0.0 { -1 } else { 1 };
                let level = |&input: &usize| {
                    ordered(columns[input][at]) * if inputs[input].category.is_some() { -1 } else { 1 }
                };
                key.clear();
                key.extend(
                    self.rows.groups_of(row).map(|group| group as i64).chain(levels.iter().map(level)),
                );
                match sets.get_mut(&key) {
                    Some(set) => set.push(row),
                    None => drop(sets.insert(key.clone(), vec![row])),
                }
            }
        }
        sets.into_values().collect()
    }

    /// Returns what tells the series of `row` from the others.
    fn label(&self, row: usize) -> Option<String> {
        let curve = &self.subject.curve;
        let groups: Vec<usize> = self.rows.groups_of(row).collect();
        let mut parts = Vec::from_iter(curve.read_groupings.iter().map(|&at| {
            format!("{} {}", curve.groupings[at].input.column, curve.groupings[at].labels[groups[at]])
        }));
        let run = curve.motion.as_ref().and_then(|motion| motion.labels[groups[groups.len() - 1]].as_ref());
        if let Some(label) =
            run.filter(|label| !parts.iter().any(|part| part.ends_with(&format!(" {label}"))))
        {
            parts.insert(0, format!("run {label}"));
        }
        let columns = self.rows.gather(&[row]);
        let mut is_other = false;
        for (input, value) in self.levels().into_iter().map(|at| (&curve.schema.inputs[at], columns[at][0])) {
            match &input.category {
                Some(label) if value == 1.0 => parts.push(format!("{} {label}", input.column)),
                Some(_) => is_other = true,
                None => {
                    parts.push(format!("{} = {}", input.column, print_number(value, Digits::Significant(4))))
                }
            }
        }
        if parts.is_empty() { is_other.then(|| "the others".to_owned()) } else { Some(parts.join(", ")) }
    }

    /// Returns the series of some `rows`, of which at `most` so many are drawn.
    fn series(&self, rows: &[usize], most: usize) -> Series {
        let curve = &self.subject.curve;
        let drawn = sample(rows, most);
        let points = match &self.of_function {
            Some(points) => drawn.iter().map(|&row| points[row]).collect(),
            None => curve.on(&self.rows, &drawn, self.along.is_none()),
        };
        let groups: Vec<usize> = self.rows.groups_of(rows[0]).collect();
        let of_drawn = |values: &[f64]| Vec::from_iter(drawn.iter().map(|&row| values[row]));
        let mut series = Series {
            label: self.label(rows[0]),
            y: of_drawn(self.targets),
            x_errors: self.x_errors.as_deref().map(of_drawn).unwrap_or_default(),
            y_errors: self.y_errors.as_deref().map(of_drawn).unwrap_or_default(),
            ..Series::default()
        };
        let at = |along: usize, places: &[f64], with_errors: bool| {
            let mut inputs: Vec<Vec<f64>> =
                self.rows.gather(&rows[..1]).iter().map(|value| value.repeat(places.len())).collect();
            inputs[along] = places.to_vec();
            curve.at(&inputs, places.len(), &groups, with_errors)
        };
        let mut deviations = series.y_errors.clone();
        let on_curve = if let Some(along) = self.along {
            series.x = self.rows.gather(&drawn).swap_remove(along);
            // The rows' own places are among the curve's, so that it shows a narrow peak.
            let own = if drawn.len() <= 2 * STEPS { &series.x[..] } else { &[] };
            series.grid = [&range(&series.x).grid(STEPS.max(drawn.len() / 2))[..], own].concat();
            series.grid.sort_by(f64::total_cmp);
            series.grid.dedup();
            if !series.x_errors.is_empty() {
                let moved = |sign: f64| {
                    at(
                        along,
                        &Vec::from_iter(
                            series.x.iter().zip(&series.x_errors).map(|(x, error)| x + sign * 1e-3 * error),
                        ),
                        false,
                    )
                };
                for ((deviation, below), above) in deviations.iter_mut().zip(moved(-1.0)).zip(moved(1.0)) {
                    *deviation = deviation.hypot(500.0 * (above.value - below.value));
                }
            }
            at(along, &series.grid, true)
        } else {
            series.x = points.iter().map(|point| point.value).collect();
            let mut sorted: Vec<_> = points.iter().copied().filter(|point| point.value.is_finite()).collect();
            sorted.sort_by(|a, b| a.value.total_cmp(&b.value));
            series.grid = sorted.iter().map(|point| point.value).collect();
            sorted
        };
        series.curve = on_curve.iter().map(|point| point.value).collect();
        if let Some(band) = &self.band {
            (series.lower, series.upper) =
                on_curve.iter().map(|&point| <(f64, f64)>::from(band.about(point, 0))).unzip();
        }
        let noise = self.subject.uneven_noise();
        let unit = |at: usize| {
            deviations
                .get(at)
                .copied()
                .or(noise.map(|noise| noise.deviation(points[at].value)))
                .unwrap_or(1.0)
        };
        series.residuals = (0..drawn.len()).map(|at| (series.y[at] - points[at].value) / unit(at)).collect();
        series
    }
}

/// Returns the range of some `values`, on a logarithmic axis if a linear one would crowd them at its low end.
fn range(values: &[f64]) -> ValueRange {
    let Interval { low, high } = Interval::around(values.iter().copied());
    let crowded = values.iter().filter(|value| **value < 0.1 * high).count();
    ValueRange { low, high, log: low > 0.0 && high > 50.0 * low && 5 * crowded >= 2 * values.len() }
}

impl Panel {
    pub fn of(series: Vec<Series>) -> Self {
        let all = |values: fn(&Series) -> &Vec<f64>| Vec::from_iter(series.iter().flat_map(values).copied());
        let ends = |series: &Series| {
            let error = |at: usize| series.y_errors.get(at).copied().unwrap_or(0.0);
            Vec::from_iter(series.y.iter().enumerate().flat_map(|(at, y)| [y - error(at), y + error(at)]))
        };
        let rows = Interval::around(series.iter().flat_map(ends));
        let curves = Interval::around(all(|series| &series.curve));
        // On a logarithmic axis, even noise would spread the small rows over decades.
        let y_log = range(&all(|series| &series.y)).log && rows.low > 0.0 && curves.low > rows.low / 3.0;
        let reach = if y_log {
            [rows.low / 3.0, rows.high * 3.0]
        } else {
            [1.25 * rows.low - 0.25 * rows.high, 1.25 * rows.high - 0.25 * rows.low]
        };
        let drawn = Interval::around(
            [all(|series| &series.curve), all(|series| &series.lower), all(|series| &series.upper)].concat(),
        );
        let y_range = [drawn.low.max(reach[0]).min(rows.low), drawn.high.min(reach[1]).max(rows.high)];
        Self {
            x_log: series.iter().all(|series| range(&series.x).log) || range(&all(|series| &series.x)).log,
            y_log,
            y_range,
            series,
        }
    }
}
