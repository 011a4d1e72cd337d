//! The graph of a convolutional network, in float32. Its input has the shape that training had, with any channels last.

use evolute_network::convolutional::{ConvNetwork, LogMel};
use evolute_network::{Layer, Stage, TensorShape};

use super::messages::{Attribute, DOUBLE, FLOAT, Graph, INT64, INTS, Tensor, ValueInfo};
use crate::model::Schema;
use crate::signals::sides;

pub(in crate::export) fn write(schema: &Schema, network: &ConvNetwork) -> Vec<u8> {
    let ConvNetwork { front_end, architecture, weights, target } = network;
    let mut graph =
        Graph::reading("convolutional network", ValueInfo::rows("X", FLOAT, sides(front_end.input)));
    let inputs = graph.reshaped("X", &[front_end.input.size()]);
    let values = match &front_end.log_mel {
        Some(log_mel) => graph.log_mel(&inputs, front_end.input.width, log_mel),
        None => inputs.clone(),
    };
    let TensorShape { height, width, channels } = architecture.input;
    let values = graph.reshaped(&values, &[height, width, channels]);
    let centre_sides =
        if front_end.centres.len() == channels { vec![channels] } else { vec![height, width, channels] };
    let values = graph.with_floats("Sub", &values, &centre_sides, front_end.centres.clone());
    let values = graph.with_floats("Mul", &values, &[channels], front_end.factors.clone());
    // ONNX convolves with the channels first.
    let mut tensors = vec![graph.node_with_lists("Transpose", &[&values], &[("perm", &[0, 3, 1, 2])])];
    for (index, stage) in architecture.stages().iter().enumerate() {
        let input = &tensors[index];
        let output = match stage.layer {
            Layer::Convolution { kernel, stride, .. } => {
                graph.convolution(input, stage, weights, kernel, stride, kernel.map(|side| side / 2))
            }
            Layer::Dense { .. } => graph.convolution(
                input,
                stage,
                weights,
                [stage.input.height, stage.input.width],
                [1, 1],
                [0, 0],
            ),
            Layer::MaxPool { size } => {
                let missing = [
                    stage.output.height * size[0] - stage.input.height,
                    stage.output.width * size[1] - stage.input.width,
                ];
                let pads = [0, 0, missing[0], missing[1]];
                graph.node_with_lists(
                    "MaxPool",
                    &[input],
                    &[("kernel_shape", &size), ("strides", &size), ("pads", &pads)],
                )
            }
            Layer::GlobalAverage => graph.node("GlobalAveragePool", &[input]),
            Layer::Residual { span } => graph.node("Add", &[input, &tensors[index - span]]),
            Layer::Scale | Layer::Normalisation => unreachable!("a trained network is folded"),
        };
        tensors.push(if stage.layer.has_relu() { graph.node("Relu", &[&output]) } else { output });
    }
    let outputs = graph.reshaped(&tensors[tensors.len() - 1], &[architecture.outputs()]);
    // A ReLU or a pooling may lose a NaN. This is NaN on a row with a value that is not finite, and else 0.
    let differences = graph.node("Sub", &[&inputs, &inputs]);
    let axis = graph.integers(&[1], 1);
    let flaws = graph.node("ReduceSum", &[&differences, &axis]);
    let outputs = graph.node("Add", &[&outputs, &flaws]);
    let outputs = graph.node_with("Cast", &[&outputs], &[("to", DOUBLE.into())]);
    super::network::finish(graph, schema, &outputs, target)
}

impl Graph {
    fn node_with_lists(&mut self, op: &str, inputs: &[&str], lists: &[(&str, &[usize])]) -> String {
        let output = self.node(op, inputs);
        let attribute = |(name, list): &(&str, &[usize])| Attribute {
            name: (*name).to_owned(),
            i: None,
            ints: signed(list),
            kind: INTS,
        };
        self.node.last_mut().expect("a node was just added").attribute =
            lists.iter().map(attribute).collect();
        output
    }

    fn floats(&mut self, sides: &[usize], float_data: Vec<f32>) -> String {
        self.constant(Tensor { dims: signed(sides), data_type: FLOAT, float_data, ..Tensor::default() })
    }

    /// Applies an operator to `values` and a constant.
    fn with_floats(&mut self, op: &str, values: &str, sides: &[usize], floats: Vec<f32>) -> String {
        let constant = self.floats(sides, floats);
        self.node(op, &[values, &constant])
    }

    /// Gives each row these `sides`.
    fn reshaped(&mut self, values: &str, sides: &[usize]) -> String {
        let int64_data = [vec![-1], signed(sides)].concat();
        let shape = self.constant(Tensor {
            dims: vec![int64_data.len() as i64],
            data_type: INT64,
            int64_data,
            ..Tensor::default()
        });
        self.node("Reshape", &[values, &shape])
    }

    fn convolution(
        &mut self,
        input: &str,
        stage: &Stage,
        weights: &[f32],
        kernel: [usize; 2],
        stride: [usize; 2],
        border: [usize; 2],
    ) -> String {
        let (filters, channels, pixels) =
            (stage.output.channels, stage.input.channels, kernel[0] * kernel[1]);
        let matrix = &weights[stage.matrix.clone()];
        let entry = |at: usize| {
            matrix[(at % pixels * channels + at / pixels % channels) * filters + at / (pixels * channels)]
        };
        let matrix =
            self.floats(&[filters, channels, kernel[0], kernel[1]], (0..matrix.len()).map(entry).collect());
        let biases = self.floats(&[filters], weights[stage.biases.clone()].to_vec());
        let lists: [(&str, &[usize]); 3] =
            [("kernel_shape", &kernel), ("strides", &stride), ("pads", &[border, border].concat())];
        self.node_with_lists("Conv", &[input, &matrix, &biases], &lists)
    }

    fn log_mel(&mut self, signals: &str, samples: usize, log_mel: &LogMel) -> String {
        let centred = self.with_floats("Sub", signals, &[1], vec![log_mel.centre]);
        let scaled = self.with_floats("Mul", &centred, &[1], vec![log_mel.factor]);
        let scaled = self.reshaped(&scaled, &[samples, 1]);
        let [hop, frame] = [log_mel.hop, log_mel.frame].map(|count| self.integers(&[], count as i64));
        let window = self.floats(&[log_mel.frame], log_mel.window());
        let spectra = self.node_with("STFT", &[&scaled, &hop, &window, &frame], &[("onesided", 1)]);
        let squares = self.node("Mul", &[&spectra, &spectra]);
        let last = self.integers(&[1], -1);
        let powers = self.node_with("ReduceSum", &[&squares, &last], &[("keepdims", 0)]);
        let frequencies = log_mel.frame / 2 + 1;
        let mut matrix = vec![0.0; frequencies * log_mel.bands];
        for (index, band) in log_mel.mel_bands().iter().enumerate() {
            (band.first..)
                .zip(&band.weights)
                .for_each(|(frequency, weight)| matrix[frequency * log_mel.bands + index] = *weight);
        }
        let bands = self.with_floats("MatMul", &powers, &[frequencies, log_mel.bands], matrix);
        let floored = self.with_floats("Add", &bands, &[1], vec![LogMel::FLOOR]);
        self.node("Log", &[&floored])
    }
}

fn signed(numbers: &[usize]) -> Vec<i64> {
    numbers.iter().map(|&number| number as i64).collect()
}
