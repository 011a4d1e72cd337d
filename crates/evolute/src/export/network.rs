//! A network in C or ONNX.

use evolute_network::{Activation, Network, Scaling, TargetScaling};
use minijinja::context;

use super::{code, convolutional, onnx};
use crate::model::{Estimator, Schema};
use crate::{BlackBox, Error, Format, Input};

impl BlackBox {
    /// Returns the contents of a file that computes a network without Evolute, with the interface of a
    /// formula's export, or for a convolutional one the same in float32. The format must be C or ONNX. Neighbours have no export.
    pub fn export(&self, format: Format) -> Result<Vec<u8>, Error> {
        let refuse = |reason: &str| Err(Error::Option(reason.to_owned()));
        match (&*self.estimator, format) {
            (Estimator::Network(network), Format::C) => Ok((c(&self.schema, network) + "\n").into_bytes()),
            (Estimator::Network(network), Format::Onnx) => Ok(onnx::network(&self.schema, network)),
            (Estimator::Convolutional(network), Format::C) => {
                Ok((convolutional::c(&self.schema, network) + "\n").into_bytes())
            }
            (Estimator::Convolutional(network), Format::Onnx) => {
                Ok(onnx::convolutional(&self.schema, network))
            }
            (Estimator::Network(_) | Estimator::Convolutional(_), _) => {
                refuse("a network has no formula to write in that format: choose c or onnx")
            }
            (Estimator::Neighbours(_), _) => refuse(
                "neighbours are the training rows themselves, and have no export: use predict, or fit a formula or a network",
            ),
        }
    }
}

fn c(schema: &Schema, network: &Network) -> String {
    let Network { shape, scaling, weights, target: TargetScaling { centre, spread } } = network;
    let lines = |values: &[f64], across: usize, text: fn(&f64) -> String| -> Vec<String> {
        values.chunks(across).map(|line| line.iter().map(text).collect::<Vec<_>>().join(", ")).collect()
    };
    // NaN needs no test, since it passes through every layer.
    let is_missing =
        |(at, input): (usize, &Input)| code::Language::C.is_missing(at, false, &input.missing_values());
    let values = context! {
        missing => schema.inputs.iter().enumerate().filter_map(is_missing).collect::<Vec<_>>(),
        widths => shape.widths,
        widest => shape.widths.iter().max(),
        activation => shape.activation.name(),
        linear_from => format!("{:?}", Activation::MISH_IS_LINEAR),
        clip => format!("{:?}", Scaling::CLIP),
        centres => lines(&scaling.centres, 4, |value| format!("{value:?}")),
        factors => lines(&scaling.factors, 4, |value| format!("{value:?}")),
        weights => lines(weights, 7, |&weight| format!("{:?}f", weight as f32)),
        centre => format!("{centre:?}"),
        spread => format!("{spread:?}"),
    };
    code::render(include_str!("network.c.jinja"), code::Language::C, schema, values)
}
