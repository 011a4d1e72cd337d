//! The graph of a network.

use evolute_network::{Activation, Network, Scaling, TargetScaling};

use super::messages::Graph;
use crate::Input;
use crate::model::Schema;

pub(in crate::export) fn write(schema: &Schema, network: &Network) -> Vec<u8> {
    let Network { shape, scaling, target, .. } = network;
    let mut graph = Graph::over("network", shape.inputs());
    let marks: Vec<Vec<f64>> = schema.inputs.iter().map(Input::missing_values).collect();
    let mut inputs = "X".to_owned();
    for place in 0..marks.iter().map(Vec::len).max().unwrap_or(0) {
        // No value equals NaN, so that stands in where an input has fewer marks.
        let row = marks.iter().map(|own| own.get(place).copied().unwrap_or(f64::NAN)).collect();
        let row = graph.numbers(&[marks.len() as i64], row);
        inputs = graph.unless_marked(&inputs, &row);
    }
    let [centres, factors] =
        [&scaling.centres, &scaling.factors].map(|all| graph.numbers(&[all.len() as i64], all.clone()));
    let centred = graph.node("Sub", &[&inputs, &centres]);
    let scaled = graph.node("Mul", &[&centred, &factors]);
    // The last term makes NaN of an input that is not finite.
    let bounded =
        graph.formula(&format!("max(min(a, {0:e}), -{0:e}) + 0*b", Scaling::FURTHEST), &[&scaled, &inputs]);
    let mut values = graph.formula(&format!("a/sqrt(1 + a*a/{})", Scaling::CLIP.powi(2)), &[&bounded]);
    for (index, (matrix, biases)) in network.layers().enumerate() {
        if index > 0 {
            values = activate(&mut graph, shape.activation, &values);
        }
        let dims = [matrix.len() / biases.len(), biases.len()].map(|count| count as i64);
        let matrix = graph.numbers(&dims, matrix.to_vec());
        let biases = graph.numbers(&dims[1..], biases.to_vec());
        let product = graph.node("MatMul", &[&values, &matrix]);
        values = graph.node("Add", &[&product, &biases]);
    }
    finish(graph, schema, &values, target)
}

/// Returns the file of a graph that has the last layer's `values`.
pub(super) fn finish(
    mut graph: Graph,
    schema: &Schema,
    values: &str,
    TargetScaling { centre, spread }: &TargetScaling,
) -> Vec<u8> {
    let values = graph.formula(&format!("{centre:e} + {spread:e}*a"), &[values]);
    let column = |output: usize| {
        let index = graph.integers(&[], output as i64);
        graph.node_with("Gather", &[&values, &index], &[("axis", 1)])
    };
    let scores: Vec<String> = (0..schema.classes.len().max(1)).map(column).collect();
    super::model(graph, schema, &scores, &[])
}

fn activate(graph: &mut Graph, activation: Activation, sums: &str) -> String {
    match activation {
        Activation::Relu => graph.formula("where(a <= 0, 0, a)", &[sums]),
        Activation::Tanh => graph.node("Tanh", &[sums]),
        Activation::Mish => {
            let e = graph.formula(&format!("exp(min(a, {}))", Activation::MISH_IS_LINEAR), &[sums]);
            let n = graph.formula("a*(a + 2)", &[&e]);
            graph.formula("a*(b/(b + 2))", &[sums, &n])
        }
    }
}
