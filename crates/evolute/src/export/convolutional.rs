//! A convolutional network in C, for a processor with no heap and no float64 unit.

use std::f64::consts::TAU;

use evolute_network::convolutional::{ConvNetwork, LogMel};
use evolute_network::{Layer, Stage};
use minijinja::{Value, context};

use super::code;
use crate::model::Schema;
use crate::signals::spelled;

pub(super) fn c(schema: &Schema, network: &ConvNetwork) -> String {
    let ConvNetwork { front_end, architecture, weights, target } = network;
    let stages = architecture.stages();
    let (buffers, sizes) = buffers(&stages);
    let call = |(index, stage): (usize, &Stage)| {
        let Stage { input, output, .. } = stage;
        let tensors = format!("predict_t{}, predict_t{}", buffers[index], buffers[index + 1]);
        let weights = format!("predict_weights + {}", stage.weights.start);
        let shape = format!("{}, {}, {}", input.height, input.width, input.channels);
        match stage.layer {
            Layer::Convolution { filters, kernel: [tall, wide], stride: [down, across], .. } => {
                format!(
                    "predict_layer({tensors}, {weights}, {shape}, {filters}, {tall}, {wide}, {down}, {across}, 1)"
                )
            }
            Layer::Dense { units, activation } => {
                format!(
                    "predict_layer({tensors}, {weights}, 1, 1, {}, {units}, 1, 1, 1, 1, {})",
                    input.size(),
                    u8::from(activation.is_some())
                )
            }
            Layer::MaxPool { size: [tall, wide] } => {
                format!("predict_pool({tensors}, {shape}, {tall}, {wide}, 0)")
            }
            Layer::GlobalAverage => {
                format!("predict_pool({tensors}, {shape}, {}, {}, 1)", input.height, input.width)
            }
            Layer::Residual { span } => format!(
                "for (long i = 0; i < {}; i++) predict_t{}[i] = predict_t{}[i] + predict_t{}[i]",
                output.size(),
                buffers[index + 1],
                buffers[index],
                buffers[index - span]
            ),
            Layer::Scale | Layer::Normalisation => unreachable!("a trained network is folded"),
        }
    };
    let values = context! {
        shape => spelled(front_end.input),
        is_image => front_end.input.height > 1,
        samples => front_end.input.size(),
        size => architecture.input.size(),
        log_mel => front_end.log_mel.as_ref().map(|log_mel| spectrogram(log_mel, architecture.input.width)),
        centres => numbers(&front_end.centres),
        factors => numbers(&front_end.factors),
        weights => numbers(weights),
        pools => stages.iter().any(|stage| matches!(stage.layer, Layer::MaxPool { .. } | Layer::GlobalAverage)),
        calls => Vec::from_iter(stages.iter().enumerate().map(call)),
        last => buffers[stages.len()],
        bytes => size_of::<f32>() * (sizes.iter().sum::<usize>() + front_end.log_mel.as_ref().map_or(0, |log_mel| 2 * log_mel.frame)),
        buffers => sizes,
        centre => format!("{:?}", target.centre),
        spread => format!("{:?}", target.spread),
    };
    code::render(include_str!("convolutional.c.jinja"), code::Language::C, schema, values)
}

/// Returns the buffer of each tensor, and the size of each buffer. One is used again once nothing will read it.
fn buffers(stages: &[Stage]) -> (Vec<usize>, Vec<usize>) {
    let mut last_readers = Vec::from_iter(0..=stages.len());
    for (index, stage) in stages.iter().enumerate() {
        if let Layer::Residual { span } = stage.layer {
            last_readers[index - span] = index;
        }
    }
    let (mut buffers, mut sizes) = (vec![0], vec![stages[0].input.size()]);
    for (index, stage) in stages.iter().enumerate() {
        let is_free = |buffer: &usize| {
            (0..=index).all(|tensor| buffers[tensor] != *buffer || last_readers[tensor] < index)
        };
        let buffer = (0..sizes.len()).find(is_free).unwrap_or(sizes.len());
        sizes.resize(sizes.len().max(buffer + 1), 0);
        sizes[buffer] = sizes[buffer].max(stage.output.size());
        buffers.push(buffer);
    }
    (buffers, sizes)
}

fn spectrogram(log_mel: &LogMel, frames: usize) -> Value {
    let bands = log_mel.mel_bands();
    let turns = (0..log_mel.frame / 2).map(|step| -TAU * step as f64 / log_mel.frame as f64);
    context! {
        frames,
        frame => log_mel.frame,
        hop => log_mel.hop,
        bands => log_mel.bands,
        sample_rate => log_mel.sample_rate,
        centre => format!("{:?}f", log_mel.centre),
        factor => format!("{:?}f", log_mel.factor),
        floor => format!("{:?}f", LogMel::FLOOR),
        window => numbers(&log_mel.window()),
        turns => numbers(&Vec::from_iter(turns.flat_map(|angle| [angle.cos() as f32, angle.sin() as f32]))),
        firsts => Vec::from_iter(bands.iter().map(|band| band.first)),
        counts => Vec::from_iter(bands.iter().map(|band| band.weights.len())),
        weights => numbers(&Vec::from_iter(bands.iter().flat_map(|band| band.weights.iter().copied()))),
    }
}

/// Returns the count of some `values`, and their lines in the source.
fn numbers(values: &[f32]) -> Value {
    let line = |line: &[f32]| Vec::from_iter(line.iter().map(|value| format!("{value:?}f"))).join(", ");
    context! { count => values.len(), lines => Vec::from_iter(values.chunks(7).map(line)) }
}
