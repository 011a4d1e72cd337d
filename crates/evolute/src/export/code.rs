//! C, Rust and Python. The arithmetic is written here, and the rest of each file is a template.

use std::collections::BTreeMap;

use evolute_core::{Expr, Node, Op, Steps};
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::infix::{Binding, Infix};
use super::names;
use super::spelling::{Spelling, TEMPLATE_PREFIX};
use crate::model::Schema;
use crate::{Form, Formula};

/// A longer operand gets a line of its own. That keeps nesting within every compiler's limit.
const LONGEST_OPERAND: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    C,
    Rust,
    Python,
}

pub(super) fn write(formula: &Formula, remarks: &[String], language: Language) -> String {
    let schema = &formula.schema;
    let named = if formula.details.named_shape.is_some() { formula.constants() } else { &[] };
    let names = names::in_code(named.iter().filter_map(|constant| constant.name.as_deref()));
    let steps = match &formula.details.named_shape {
        Some(shape) => Steps::of(std::slice::from_ref(shape), schema.inputs.len() + named.len()),
        None => formula.factored(),
    };
    let inputs = (0..schema.inputs.len()).map(|input| format!("x[{input}]"));
    let variables = inputs.chain(names.iter().cloned()).map(Infix::atom).collect();
    // A calibration's other outputs may have parameters that this one lacks.
    let is_read = |at: &usize| {
        formula
            .details
            .named_shape
            .iter()
            .flat_map(Expr::variables)
            .any(|read| read == schema.inputs.len() + at)
    };
    let parameter = |at: usize| {
        let error = named[at]
            .rounded()
            .1
            .map_or("no standard error".to_owned(), |error| format!("standard error {error}"));
        context! { name => names[at], value => format!("{:?}", named[at].value), error }
    };
    let parameters: Vec<Value> = (0..named.len()).filter(is_read).map(parameter).collect();
    // The parameters stand in the code, and so need no remark.
    let is_named = |remark: &&String| {
        named.iter().flat_map(|constant| &constant.name).any(|name| remark.starts_with(&format!("{name} = ")))
    };
    let mut body = FunctionBody { language, variables, steps: Vec::new(), maths: BTreeMap::new() };
    for step in &steps.shared {
        let value = body.expression(step);
        let name = body.assign(value);
        body.variables.push(name);
    }
    let mut outputs: Vec<String> = steps.outputs.iter().map(|output| body.expression(output).text).collect();
    if schema.classes.len() == 2 {
        outputs.insert(0, "0.0".to_owned());
    }
    if !schema.classes.is_empty() && language != Language::Python {
        body.maths.insert("exp", 1);
    }
    let nodes = || formula.parts.iter().flat_map(Expr::nodes);
    let uses = Op::ALL.iter().filter(|&&op| nodes().any(|&node| node == Node::Op(op))).map(|op| op.name());
    let tested = formula.inputs_to_test();
    let is_missing =
        |at: usize| language.is_missing(at, tested.contains(&at), &schema.inputs[at].missing_values());
    let missing: Vec<String> = formula.inputs_read().into_iter().filter_map(is_missing).collect();
    let values = context! {
        uses => uses.collect::<Vec<_>>(),
        constant => formula.inputs_read().is_empty(),
        missing,
        parameters,
        steps => body.steps,
        maths => body.maths,
        outputs,
        remarks => remarks.iter().filter(|remark| !is_named(remark)).map(|remark| language.quoted(remark)).collect::<Vec<_>>(),
    };
    let template = match language {
        Language::C => include_str!("c.jinja"),
        Language::Rust => include_str!("rust.jinja"),
        Language::Python => include_str!("python.jinja"),
    };
    render(template, language, schema, values)
}

/// Fills in `template`, which may extend `c.jinja`, with `values` and with the schema.
pub(super) fn render(template: &str, language: Language, schema: &Schema, values: Value) -> String {
    let inputs = schema.inputs.iter().map(|input| {
        let unit =
            input.unit.as_ref().map(|unit| format!(" in {}", language.quoted(unit))).unwrap_or_default();
        let unit = input.form.map_or(unit, |form| format!(", as {}", form.meaning()));
        let label = input.category.as_ref().map(|label| language.quoted(label));
        let values = label.as_ref().map_or(format!("{:?} to {:?}{unit}", input.min, input.max), |label| {
            format!("1 if it is {label} and else 0")
        });
        let form = match input.form {
            _ if label.is_some() => None,
            None => None,
            Some(Form::Boolean) => Some("truth"),
            Some(Form::Time) => Some("time"),
            Some(_) => Some("date"),
        };
        context! { column => language.quoted(&input.column), label, form, values }
    });
    let values = context! {
        version => env!("CARGO_PKG_VERSION"),
        target => language.quoted(&schema.target),
        classes => schema.classes.iter().map(|label| language.quoted(label)).collect::<Vec<_>>(),
        inputs => inputs.collect::<Vec<_>>(),
        ..values
    };
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.add_template("c.jinja", include_str!("c.jinja")).expect("the template is valid");
    environment
        .add_template("functions.c.jinja", include_str!("functions.c.jinja"))
        .expect("the template is valid");
    environment.render_str(template, values).expect("the values suit the template").trim_end().to_owned()
}

/// The statements of a function.
pub(super) struct FunctionBody {
    pub language: Language,
    /// The inputs, and then the reused values.
    pub variables: Vec<Infix>,
    /// The values of `t1`, `t2` and so on.
    pub steps: Vec<String>,
    /// It calls these functions of the C library or of Python's `math`, each with this many arguments.
    pub maths: BTreeMap<&'static str, usize>,
}

impl FunctionBody {
    fn assign(&mut self, value: Infix) -> Infix {
        self.steps.push(value.text);
        Infix::atom(format!("t{}", self.steps.len()))
    }

    pub fn expression(&mut self, expr: &Expr) -> Infix {
        expr.fold(|node, mut arguments: Vec<Infix>| match node {
            Node::Const(value) => Infix::atom(format!("{value:?}")),
            Node::Var(index) => self.variables[index as usize].clone(),
            Node::Op(op) => {
                for argument in &mut arguments {
                    if argument.text.len() > LONGEST_OPERAND && argument.binding > Binding::Comparison {
                        *argument = self.assign(argument.clone());
                    }
                }
                self.operator(op, &arguments)
            }
        })
    }

    fn operator(&mut self, op: Op, arguments: &[Infix]) -> Infix {
        // Between two of Python's own floats, `/` and `**` may raise an error or give a complex number.
        let has_array = || arguments.iter().any(|a| a.text.contains("x[") || a.text.contains("np."));
        let is_python = self.language == Language::Python;
        if is_python && op == Op::Div && !has_array() {
            return Infix::call("np.divide", arguments, ", ");
        }
        let spelling = match Spelling::of(op) {
            Some(spelling) if !(is_python && op == Op::Pow && has_array()) => spelling,
            _ => return Infix::operator(op, &format!(" {} ", op.name()), arguments),
        };
        let name = if is_python {
            match spelling.python.strip_prefix("math.") {
                Some(function) => {
                    self.maths.insert(function, op.arity());
                    format!("_{function}")
                }
                None => spelling.python.to_owned(),
            }
        } else if spelling.c.starts_with(TEMPLATE_PREFIX) {
            spelling.c.to_owned()
        } else {
            self.maths.insert(spelling.c, op.arity());
            if self.language == Language::Rust {
                format!("libm::{}", spelling.c)
            } else {
                spelling.c.to_owned()
            }
        };
        Infix::call(&name, arguments, ", ")
    }
}

impl Language {
    /// Returns the condition that input `at` is one of the `marks` for a missing value, or NaN if that is
    /// `tested`.
    pub fn is_missing(self, at: usize, tested: bool, marks: &[f64]) -> Option<String> {
        let (is_nan, infinity, or) = match self {
            Language::C => ("isnan", "(double)INFINITY", " || "),
            Language::Rust => ("f64::is_nan", "f64::INFINITY", " || "),
            Language::Python => ("np.isnan", "np.inf", " | "),
        };
        let mut tests = Vec::new();
        if tested {
            tests.push(format!("{is_nan}(x[{at}])"));
        }
        for mark in marks {
            let equal = format!("x[{at}] == {}", format!("{mark:?}").replace("inf", infinity));
            tests.push(if self == Language::Python { format!("({equal})") } else { equal });
        }
        if tests.is_empty() { None } else { Some(tests.join(or)) }
    }

    /// Returns a string literal. It is one line that ends in a quote, so it is safe in a line comment too.
    pub fn quoted(self, text: &str) -> String {
        let escaped = |c: char| match (self, c) {
            (_, '"' | '\\') => format!("\\{c}"),
            // Two of them may start a trigraph.
            (Language::C, '?') => "\\?".to_owned(),
            _ if c == '\'' || c.escape_debug().len() == 1 => c.to_string(),
            (Language::C, _) => c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect(),
            (Language::Rust, _) => c.escape_debug().to_string(),
            (Language::Python, _) => format!("\\U{:08x}", u32::from(c)),
        };
        format!("\"{}\"", text.chars().map(escaped).collect::<String>())
    }
}
