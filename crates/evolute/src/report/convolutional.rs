//! How a convolutional network agrees with some examples, with a picture of each of its worst mistakes.

use base64::prelude::{BASE64_STANDARD, Engine};
use evolute_core::{Halt, Interval, Rng};
use evolute_network::TensorShape;
use evolute_network::convolutional::ConvNetwork;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use minijinja::{Value, context};

use super::rows::{ReportRows, observed};
use super::{DIGITS, agreement};
use crate::chart::{Axis, Chart, Ink, number};
use crate::error::list;
use crate::learn::convolutional::outputs;
use crate::predict::values::likeliest;
use crate::{BlackBox, Device, Error, Signals, Table};

const MOST_EXAMINED: usize = 10_000;
const MOST_MISTAKES: usize = 12;
/// With fewer held-out examples than this, the page shows all examples.
const LEAST_HELD_OUT: usize = 20;
/// A picture has at most this many pixels on a side, and a curve this many points.
const LONGEST_SIDE: usize = 256;
const MOST_POINTS: usize = 600;

pub(super) fn of_table(
    model: &BlackBox,
    table: &Table,
    held_out: &[usize],
    halt: &Halt,
) -> Result<Value, Error> {
    let signals = model.signals_in(table, &mut Vec::new())?;
    cards(model, &signals, observed(&model.schema, table)?, held_out, &|row| table.source.place(row), halt)
}

pub(super) fn of_signals(
    model: &BlackBox,
    signals: &Signals,
    held_out: &[usize],
    halt: &Halt,
) -> Result<Value, Error> {
    let target =
        signals.target.as_ref().filter(|target| target.classes.is_empty() == model.classes().is_empty());
    let target = target
        .ok_or_else(|| Error::Table("the report needs signals with the model's kind of target".to_owned()))?;
    let position = |label: &String| {
        model.classes().iter().position(|own| own == label).map_or(f64::NAN, |class| class as f64)
    };
    let positions = Vec::from_iter(target.classes.iter().map(position));
    if !positions.is_empty() && positions.iter().all(|position| position.is_nan()) {
        return Err(Error::Table(format!(
            "the model has none of the classes {}",
            list(target.classes.iter().map(String::as_str))
        )));
    }
    let observed = target
        .values
        .iter()
        .map(|&value| if positions.is_empty() { value } else { positions[value as usize] });
    cards(model, signals, observed.collect(), held_out, &|index| signals.name_of(index), halt)
}

fn cards(
    model: &BlackBox,
    signals: &Signals,
    observed: Vec<f64>,
    held_out: &[usize],
    name: &dyn Fn(usize) -> String,
    halt: &Halt,
) -> Result<Value, Error> {
    let (network, classes) = (model.network_for(signals)?, model.classes());
    let is_held_out = held_out.len() >= LEAST_HELD_OUT && held_out.iter().all(|row| *row < signals.count());
    let mut kept = if is_held_out { held_out.to_vec() } else { Vec::from_iter(0..signals.count()) };
    let are_finite = signals.are_finite();
    kept.retain(|&row| are_finite[row] && observed[row].is_finite());
    if kept.is_empty() {
        return Err(Error::Table("there is no complete example for the report".to_owned()));
    }
    let sample = Rng::stream(0, &[]).sample(kept.len(), kept.len().min(MOST_EXAMINED));
    let mut examined = Vec::from_iter(sample.into_iter().map(|index| kept[index]));
    let examples = Vec::from_iter(examined.iter().map(|&row| signals.example(row)));
    let predicted = outputs(network, &examples, classes.len(), Device::Cpu, halt)?.values;
    let each = Vec::from_iter(predicted.chunks(classes.len().max(1)));
    examined.truncate(each.len());
    let targets = Vec::from_iter(examined.iter().map(|&row| observed[row]));

    let error = |index: usize| match each[index] {
        [value] => (value - targets[index]).abs(),
        probabilities if likeliest(probabilities) == targets[index] => 0.0,
        probabilities => -probabilities[targets[index] as usize].ln(),
    };
    let mut worst = Vec::from_iter((0..each.len()).filter(|&index| error(index) > 0.0));
    worst.sort_by(|&a, &b| error(b).total_cmp(&error(a)));
    let mistake = |&index: &usize| {
        let (observed, predicted) = match each[index] {
            [value] => (number(targets[index], DIGITS), number(*value, DIGITS)),
            probabilities => {
                let class = likeliest(probabilities) as usize;
                (
                    classes[targets[index] as usize].clone(),
                    format!("{} ({})", classes[class], agreement::percent(probabilities[class])),
                )
            }
        };
        context! { name => name(examined[index]), observed, predicted, ..drawing(network, examples[index]) }
    };
    let mistakes = Vec::from_iter(worst.iter().take(MOST_MISTAKES).map(mistake));

    let rows = ReportRows::without_inputs(observed, kept.len(), examined);
    let charts = match classes.len() {
        0 => agreement::regression(model.target(), &rows, &predicted, &targets),
        count => agreement::classification(count, &predicted, &targets),
    };
    let agreement = context! { examined => targets.len(), sampled => rows.sample.len(), ..charts };
    Ok(
        context! { rows => kept.len(), is_held_out, mistakes, fitted => context! { agreement, effects => () } },
    )
}

/// Draws a signal as a `curve`, and an image or a spectrogram as a `picture` in PNG.
fn drawing(network: &ConvNetwork, example: &[f32]) -> Value {
    let shape = network.front_end.input;
    if let Some(log_mel) = &network.front_end.log_mel {
        let (values, frames) = (log_mel.apply(&[example]), log_mel.frames(shape.width));
        let shape = TensorShape { height: log_mel.bands, width: frames, channels: 1 };
        let turned =
            (0..log_mel.bands).rev().flat_map(|band| values[band..].iter().step_by(log_mel.bands).copied());
        return context! { picture => picture(shape, &Vec::from_iter(turned)) };
    }
    if shape.height > 1 {
        return context! { picture => picture(shape, example) };
    }
    let curve = |chart: Chart, channel: usize| {
        let values = example[channel..].iter().step_by(shape.channels).enumerate();
        let points =
            values.step_by(shape.width.div_ceil(MOST_POINTS)).map(|(at, &value)| (at as f64, value.into()));
        chart.line(points, Ink::Colour(channel))
    };
    let chart = Chart::new(Axis::counts("position"), Axis::linear("value")).size(300, 190);
    context! { curve => (0..shape.channels.min(3)).fold(chart, curve).svg() }
}

/// Returns an image in Base64, from black at its least value to white at its greatest. Unless it has three channels, only the first is shown.
fn picture(shape: TensorShape, values: &[f32]) -> String {
    let (shown, colours) =
        if shape.channels == 3 { (3, ExtendedColorType::Rgb8) } else { (1, ExtendedColorType::L8) };
    let step = shape.height.max(shape.width).div_ceil(LONGEST_SIDE);
    let pixels = values
        .chunks(shape.width * shape.channels)
        .step_by(step)
        .flat_map(|line| line.chunks(shape.channels).step_by(step));
    let values = Vec::from_iter(pixels.flat_map(|pixel| &pixel[..shown]).map(|&value| f64::from(value)));
    let Interval { low, high } = Interval::around(values.iter().copied());
    let levels =
        Vec::from_iter(values.iter().map(|value| (255.0 * (value - low) / (high - low)).round() as u8));
    let [width, height] = [shape.width, shape.height].map(|side| side.div_ceil(step) as u32);
    let mut png = Vec::new();
    PngEncoder::new(&mut png)
        .write_image(&levels, width, height, colours)
        .expect("the pixels are those of the size");
    BASE64_STANDARD.encode(png)
}
