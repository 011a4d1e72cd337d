//! A calibration as a model of one formula, in which each group has an indicator. Code is exported from that, and a
//! program that was written for the result of a search can load it.

use std::sync::Arc;

use evolute_core::{Expr, MAX_INLINED};

use crate::data::categories::MOST_GROUPS;
use crate::data::names::aliases;
use crate::model::{Details, Scatter, Schema};
use crate::options::Options;
use crate::{Calibration, Dependence, Error, Estimate, Formula, Input, Kind, Model, Training};

impl Calibration {
    /// Refuses what only a formula can be, such as `saved`.
    pub(crate) fn require_formula(&self, done: &str) -> Result<(), Error> {
        if self.outputs.iter().all(|output| output.expr.is_some()) {
            return Ok(());
        }
        Err(Error::Option(format!("only the fit of a formula can be {done}, and this model is a function")))
    }

    /// Returns its only output as a model.
    pub(crate) fn as_model(&self) -> Result<Model, Error> {
        self.require_formula("exported")?;
        if self.motion.is_some() {
            return Err(Error::Option("its differential equations are no formula of a row".to_owned()));
        }
        self.require_one_output()?;
        let output = &self.outputs[0];
        let (inputs, shape) = self.with_indicators(output.expr.as_ref().expect("it is a formula"))?;
        let count = inputs.len();
        let schema =
            Arc::new(Schema { kind: Kind::Tree, target: output.target.clone(), classes: Vec::new(), inputs });
        let valued = |variable: usize| match variable.checked_sub(count) {
            Some(place) => Expr::constant(self.parameters[place].value),
            None => Expr::variable(variable),
        };
        let scatter = self.covariance.as_ref().zip(output.typical.clone()).map(|(factor, noise)| {
            let row = |last: usize| (0..=last).map(|other| factor.covariance(last, other)).collect();
            Scatter::new(
                &shape,
                (0..self.parameters.len()).map(row).collect(),
                noise,
                output.weighted.clone(),
                &schema,
            )
        });
        let loss = output.rss / output.rows as f64;
        let details = Details {
            constants: self.parameters.iter().map(Estimate::constant).collect(),
            scatter,
            loss: self.options.loss.clone(),
            named_shape: Some(shape.clone()),
            ..Details::default()
        };
        let formula = Formula {
            parts: vec![shape.substitute(valued)],
            schema: schema.clone(),
            loss,
            accuracy: None,
            details,
        };
        let training = Training {
            rows: output.rows,
            baseline: Some(loss / (1.0 - output.r2)).filter(|baseline| baseline.is_finite()).unwrap_or(loss),
            least_loss: 0.0,
            expected_loss: None,
            held_out_rows: 0,
            seed: self.options.seed(),
            generations: self.generations,
            device: self.device.clone(),
            operators: "+,-,*".to_owned(),
            max_size: formula.size(),
            weights: self.options.weights.clone(),
            balanced: false,
            warm_start: false,
            spread: None,
            history: Vec::new(),
            headers: Vec::new(),
            only_holds_out: false,
            is_selected: false,
            options: Options {
                sigma: output.sigma.clone(),
                define: self.options.define.clone(),
                ..Options::default()
            },
        };
        Ok(Model {
            schema,
            front: vec![formula],
            recommended: 0,
            rivals: Vec::new(),
            noise: Some(crate::NoiseModel { chi_squared: self.chi_squared, ..output.noise.clone() }),
            dependence: Dependence::Independent,
            class_scores: Vec::new(),
            training,
        })
    }

    /// Returns its inputs and an indicator for each group, in the table's order, and `expr` over those and then the
    /// values.
    fn with_indicators(&self, expr: &Expr) -> Result<(Vec<Input>, Expr), Error> {
        let too_large = || {
            Error::Option(format!(
                "the model has too many groups to be written as one formula, which holds at most {MOST_GROUPS} of them: use its table of parameters"
            ))
        };
        let mut inputs = self.schema.inputs.clone();
        let mut indicators: Vec<Vec<usize>> = Vec::new();
        for grouping in &self.groupings {
            if grouping.labels.len() > MOST_GROUPS {
                return Err(too_large());
            }
            let mut indicator = |label: &String| {
                let name = format!("{} {label}", grouping.input.column);
                let new = Input { name, category: Some(label.clone()), ..grouping.input.clone() };
                let number = inputs
                    .iter()
                    .take_while(|known| (known.position, &known.category) != (new.position, &new.category))
                    .count();
                inputs.extend((number == inputs.len()).then_some(new));
                number
            };
            indicators.push(grouping.labels.iter().map(&mut indicator).collect());
        }
        let names = aliases(&Vec::from_iter(inputs.iter().map(|input| &*input.name)));
        inputs.iter_mut().zip(names).for_each(|(input, name)| input.name = name);
        let mut order = Vec::from_iter(0..inputs.len());
        order.sort_by_key(|&number| inputs[number].position);
        let input =
            |number: usize| Expr::variable(order.iter().take_while(|other| **other != number).count());

        let layout = self.layout();
        let meaning = |variable: usize| {
            let Some(symbol) = variable.checked_sub(self.schema.inputs.len()) else { return input(variable) };
            let mut values = layout.places(symbol).map(|place| Expr::variable(inputs.len() + place));
            let sum = match layout.grouping(symbol) {
                None => values.next(),
                Some(grouping) => values
                    .zip(&indicators[grouping])
                    .map(|(value, &number)| value * input(number))
                    .reduce(|sum, term| sum + term),
            };
            sum.expect("a parameter has a value")
        };
        let shape = expr.substitute(meaning);
        if shape.inlined_size() > 4 * MAX_INLINED {
            return Err(too_large());
        }
        Ok((order.iter().map(|&number| inputs[number].clone()).collect(), shape))
    }
}
