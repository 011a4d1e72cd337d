//! An ONNX graph in float64, but for the layers of a [`convolutional`] network.
//!
//! The graph keeps to what ONNX Runtime does rightly from version 1.17 on. That has `cos`, `tan`, `asin`,
//! `acos`, `atan`, `sinh`, `cosh` and `erf` in float32 only, so they are built from what it has in float64,
//! to nearly full accuracy. Its `Min` and `Max` may lose a NaN, so those are built from `Where`.
//!
//! Its optimiser reads a constant of one element in float32. So it drops a factor that rounds to 1 there,
//! and a term that rounds to 0. Each such constant is therefore expanded to a shape that is known only
//! when the graph runs, which puts it out of every optimiser's sight.

mod convolutional;
mod messages;
mod network;

use std::f64::consts::{LN_10, PI};

pub(super) use convolutional::write as convolutional;
use evolute_core::{Expr, Node, Op};
use messages::{Attribute, DOUBLE, Entry, FLOAT, Graph, INT, INT64, Model, OperatorSet, Tensor, ValueInfo};
pub(super) use network::write as network;
use prost::Message;
use serde_json::json;

use crate::model::Schema;
use crate::{Formula, Input};

const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;
/// The name of the shape `[1]`, as it is worked out from the input.
const ONE_ELEMENT: &str = "one_element";

pub(super) fn write(formula: &Formula, remarks: &[String]) -> Vec<u8> {
    let schema = &formula.schema;
    let steps = formula.factored();
    let mut graph = Graph::over("formula", steps.columns);
    let mut variables = vec![String::new(); steps.columns];
    for input in formula.inputs_read() {
        let index = graph.integers(&[], input as i64);
        variables[input] = graph.node_with("Gather", &["X", &index], &[("axis", 1)]);
        for mark in schema.inputs[input].missing_values() {
            let mark = graph.numbers(&[], vec![mark]);
            variables[input] = graph.unless_marked(&variables[input], &mark);
        }
    }
    for step in &steps.shared {
        variables.push(graph.expression(step, &variables));
    }
    let rows = graph.node_with("Shape", &["X"], &[("end", 1)]);
    let mut scores = Vec::new();
    let zero = (schema.classes.len() == 2).then(|| Expr::constant(0.0));
    for output in zero.iter().chain(&steps.outputs) {
        let mut value = graph.expression(output, &variables);
        for input in formula.inputs_to_test() {
            let missing = graph.node("IsNaN", &[&variables[input]]);
            value = graph.node("Where", &[&missing, &variables[input], &value]);
        }
        // A constant has no rows of its own.
        scores.push(graph.node("Expand", &[&value, &rows]));
    }
    model(graph, schema, &scores, remarks)
}

/// Returns the file of a graph that has the prediction in `scores`, or the score of each class.
fn model(mut graph: Graph, schema: &Schema, scores: &[String], remarks: &[String]) -> Vec<u8> {
    if schema.classes.is_empty() {
        graph.finish(&scores[0], "prediction", DOUBLE, None);
    } else {
        graph.classify(scores);
    }

    let header = |input: &Input| {
        input.category.iter().fold(input.column.clone(), |header, label| format!("{header}={label}"))
    };
    let headers: Vec<String> = schema.inputs.iter().map(header).collect();
    let metadata =
        [("target", json!(schema.target)), ("inputs", json!(headers)), ("labels", json!(schema.classes))];
    let model = Model {
        ir_version: IR_VERSION,
        producer_name: "Evolute".to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        graph,
        opset_import: OperatorSet { version: OPSET },
        metadata_props: metadata
            .into_iter()
            .chain((!remarks.is_empty()).then(|| ("remarks", json!(remarks))))
            .map(|(key, value)| Entry { key: key.to_owned(), value: value.to_string() })
            .collect(),
    };
    model.encode_to_vec()
}

/// Each method adds to the graph, and gives the name of the result.
impl Graph {
    /// Makes a graph whose input `X` has so many `columns`.
    fn over(name: &str, columns: usize) -> Self {
        Self::reading(name, ValueInfo::rows("X", DOUBLE, [columns]))
    }

    fn reading(name: &str, input: ValueInfo) -> Self {
        let mut graph = Self { name: name.to_owned(), input: vec![input], ..Self::default() };
        let rows = graph.node_with("Shape", &["X"], &[("end", 1)]);
        let one = graph.integers(&[1], 1);
        let at_least_one = graph.node("Max", &[&rows, &one]);
        graph.node("Min", &[&at_least_one, &one]);
        graph.name_last(ONE_ELEMENT);
        graph
    }

    fn name_last(&mut self, name: &str) {
        self.node.last_mut().expect("a node was just added").output = name.to_owned();
    }

    /// Gives `values`, with NaN where they equal `mark`.
    fn unless_marked(&mut self, values: &str, mark: &str) -> String {
        let is_marked = self.node("Equal", &[values, mark]);
        let nan = self.numbers(&[], vec![f64::NAN]);
        self.node("Where", &[&is_marked, &nan, values])
    }

    fn node_with(&mut self, op: &str, inputs: &[&str], attributes: &[(&str, i64)]) -> String {
        let output = format!("v{}", self.node.len());
        let attribute = |&(name, i): &(&str, i64)| Attribute {
            name: name.to_owned(),
            i: Some(i),
            ints: Vec::new(),
            kind: INT,
        };
        self.node.push(messages::Node {
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            output: output.clone(),
            op_type: op.to_owned(),
            attribute: attributes.iter().map(attribute).collect(),
        });
        output
    }

    fn node(&mut self, op: &str, inputs: &[&str]) -> String {
        self.node_with(op, inputs, &[])
    }

    fn constant(&mut self, tensor: Tensor) -> String {
        let name = format!("c{}", self.initializer.len());
        self.initializer.push(Tensor { name: name.clone(), ..tensor });
        name
    }

    fn integers(&mut self, dims: &[i64], value: i64) -> String {
        self.constant(Tensor {
            dims: dims.to_vec(),
            data_type: INT64,
            int64_data: vec![value],
            ..Tensor::default()
        })
    }

    fn numbers(&mut self, dims: &[i64], double_data: Vec<f64>) -> String {
        let is_single = double_data.len() == 1;
        let constant = self.constant(Tensor {
            dims: dims.to_vec(),
            data_type: DOUBLE,
            double_data,
            ..Tensor::default()
        });
        if is_single { self.node("Expand", &[&constant, ONE_ELEMENT]) } else { constant }
    }

    fn finish(&mut self, value: &str, name: &str, kind: i32, columns: Option<usize>) {
        self.node("Identity", &[value]);
        self.name_last(name);
        self.output.push(ValueInfo::rows(name, kind, columns));
    }

    fn expression(&mut self, expr: &Expr, variables: &[impl AsRef<str>]) -> String {
        expr.fold(|node, arguments: Vec<String>| match node {
            Node::Const(value) => self.numbers(&[], vec![value]),
            Node::Var(index) => variables[index as usize].as_ref().to_owned(),
            Node::Op(op) => self.operator(op, &arguments.iter().map(String::as_str).collect::<Vec<_>>()),
        })
    }

    /// Returns a formula over `a` and `b`, which stand for `arguments`.
    fn formula(&mut self, text: &str, arguments: &[&str]) -> String {
        let expr = evolute_core::parse(text, |name| ["a", "b"].iter().position(|known| *known == name));
        self.expression(&expr.expect("it is a formula"), arguments)
    }

    fn operator(&mut self, op: Op, arguments: &[&str]) -> String {
        match op {
            Op::Log10 => self.formula(&format!("log(a)/{LN_10}"), arguments),
            Op::Tan => self.formula("sin(a)/cos(a)", arguments),
            Op::Asin => self.formula("atan(a/sqrt((1 - a)*(1 + a)))", arguments),
            Op::Acos => self.formula("2*atan(sqrt((1 - a)/(1 + a)))", arguments),
            Op::Sinh => self.formula("tanh(a)*cosh(a)", arguments),
            Op::Cosh => {
                // By halves, since exp overflows before cosh does.
                let root = self.formula("exp(0.5*abs(a))", arguments);
                self.formula("0.5*a*a + 0.5/a/a", &[&root])
            }
            Op::Cos => self.cos(arguments[0]),
            Op::Min => self.select("Less", arguments[0], arguments[1]),
            Op::Max => self.select("Greater", arguments[0], arguments[1]),
            Op::Atan => self.atan(arguments[0]),
            Op::Erf => self.erf(arguments[0]),
            Op::LessEqual => self.node("LessOrEqual", arguments),
            // ONNX has these under the same names.
            Op::Add
            | Op::Sub
            | Op::Mul
            | Op::Div
            | Op::Pow
            | Op::Neg
            | Op::Abs
            | Op::Sign
            | Op::Sqrt
            | Op::Exp
            | Op::Log
            | Op::Sin
            | Op::Tanh
            | Op::Less
            | Op::Equal
            | Op::Where => self.node(&format!("{op:?}"), arguments),
            Op::Erfc | Op::Gamma | Op::LogGamma | Op::J0 | Op::J1 | Op::Voigt => {
                unreachable!("`export` refuses the special functions")
            }
            Op::Defined(_) => unreachable!("an export holds built-in operators only"),
        }
    }

    /// Gives `a` where it is NaN or the `comparison` with `b` holds, and else `b`.
    fn select(&mut self, comparison: &str, a: &str, b: &str) -> String {
        let holds = self.node(comparison, &[a, b]);
        let is_nan = self.node("IsNaN", &[a]);
        let first = self.node("Or", &[&holds, &is_nan]);
        self.node("Where", &[&first, a, b])
    }

    /// Builds the cosine from sines of `x` doubled or halved, which unlike a shift by a quarter turn does not
    /// round. The quotient keeps its digits near a zero of the cosine, and the difference serves elsewhere.
    fn cos(&mut self, x: &str) -> String {
        let half = self.formula("sin(0.5*a)", &[x]);
        let difference = self.formula("1 - 2*a*a", &[&half]);
        let quotient = self.formula("0.5*sin(a + a)/sin(a)", &[x]);
        let near_zero = self.formula("where(abs(a) < 0.5, b, a)", &[&difference, &quotient]);
        // The doubled angle may have overflowed.
        let overflowed = self.node("IsNaN", &[&near_zero]);
        self.node("Where", &[&overflowed, &difference, &near_zero])
    }

    /// Returns the float32 angle, plus the tangent of what it lacks, which leaves a third of that error's
    /// cube.
    fn atan(&mut self, x: &str) -> String {
        let x = self.formula("max(min(a, 1e30), -1e30)", &[x]);
        let single = self.node_with("Cast", &[&x], &[("to", FLOAT.into())]);
        let angle = self.node("Atan", &[&single]);
        let angle = self.node_with("Cast", &[&angle], &[("to", DOUBLE.into())]);
        let tangent = self.formula("tan(a)", &[&angle]);
        let rest = self.formula("(a - b)/(1 + a*b)", &[&x, &tangent]);
        self.node("Add", &[&angle, &rest])
    }

    /// Returns the trapezoid rule on `erf(x) = 2/pi * integral of exp(-t**2) * sin(2*x*t)/t` from 0. Its
    /// error is about `erfc(pi/STEP - |x|)`, and beyond 6 `erf` is 1 to float64.
    fn erf(&mut self, x: &str) -> String {
        const STEP: f64 = 0.25;
        const TERMS: i64 = 25;
        let nodes = || (1..=TERMS).map(|k| k as f64 * STEP);
        let frequencies = self.numbers(&[TERMS], nodes().map(|t| 2.0 * t).collect());
        let weights = self.numbers(&[TERMS], nodes().map(|t| (-t * t).exp() / t).collect());
        let x = self.formula("max(min(a, 6), -6)", &[x]);
        let last = self.integers(&[1], -1);
        let column = self.node("Unsqueeze", &[&x, &last]);
        let waves = self.formula("sin(a*b)", &[&column, &frequencies]);
        let terms = self.node("Mul", &[&waves, &weights]);
        let sum = self.node_with("ReduceSum", &[&terms, &last], &[("keepdims", 0)]);
        let series = self.formula(&format!("max(min((a + b)*{}, 1), -1)", 2.0 * STEP / PI), &[&x, &sum]);
        self.formula("where(abs(a) == 6, sign(a), b)", &[&x, &series])
    }

    /// Adds a classifier's two outputs. ONNX's own softmax makes NaN of an infinite score.
    fn classify(&mut self, scores: &[String]) {
        let last = self.integers(&[1], -1);
        let columns: Vec<String> =
            scores.iter().map(|score| self.node("Unsqueeze", &[score, &last])).collect();
        let columns: Vec<&str> = columns.iter().map(String::as_str).collect();
        let all = self.node_with("Concat", &columns, &[("axis", 1)]);
        let top = self.node("Max", &columns);
        let odds = self.formula("where(a == b, 1, exp(a - b))", &[&all, &top]);
        let total = self.node("ReduceSum", &[&odds, &last]);
        let probabilities = self.node("Div", &[&odds, &total]);
        let best = self.node_with("ArgMax", &[&probabilities], &[("axis", 1), ("keepdims", 0)]);
        let total = self.node("Squeeze", &[&total, &last]);
        let undefined = self.node("IsNaN", &[&total]);
        let none = self.integers(&[], -1);
        let position = self.node("Where", &[&undefined, &none, &best]);
        self.finish(&position, "prediction", INT64, None);
        self.finish(&probabilities, "probabilities", DOUBLE, Some(scores.len()));
    }
}
