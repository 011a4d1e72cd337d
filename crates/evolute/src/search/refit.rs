//! Fits a formula that the user has edited, as a search would have fitted it.

use super::Search;
use super::plan::LARGEST_MAX_SIZE;
use crate::options::Options;
use crate::{Device, Error, Fit, Model, Table};

impl Search {
    /// Makes it fit this one `formula`, and search for no other. The rows, the noise and the loss are treated as in a search,
    /// and its limits on form do not apply.
    ///
    /// A number with a decimal point or an exponent is refitted from its value, and a whole one stays as it is. A name that is
    /// no column is a constant, which needs no start.
    pub fn refitting(self, formula: impl Into<String>) -> Self {
        let Options { rising, falling, positive, .. } = &self.options;
        let drops_trends = *positive || !rising.is_empty() || !falling.is_empty();
        let Options {
            target,
            weights,
            sigma,
            groups,
            order,
            is_order_apart,
            noise,
            loss,
            define,
            units,
            seed,
            task,
            ..
        } = self.options;
        let options = Options {
            template: Some(formula.into()),
            is_edited: true,
            max_size: Some(LARGEST_MAX_SIZE),
            generations: Some(1),
            device: Some(Device::Cpu.into()),
            target,
            weights,
            sigma,
            groups,
            order,
            is_order_apart,
            noise,
            loss,
            define,
            units,
            seed,
            task,
            ..Options::default()
        };
        let mut run_options = self.run_options;
        run_options.checkpoint = None;
        run_options.cluster = None;
        Self { options, start: None, drops_trends, run_options }
    }
}

impl Model {
    /// Fits an edited `formula` to `table`, with this model's target, weights, error bars, loss and units. See
    /// [`Search::refitting`].
    ///
    /// ```
    /// # let side: Vec<f64> = (1..=20).map(f64::from).collect();
    /// # let area = side.iter().map(|side| 6.0 * side * side).collect();
    /// # let table = evolute::Table::from_columns([("side", side), ("area", area)])?;
    /// let model = evolute::Search::new().generations(50).run(&table)?.model;
    /// let edited = model.refit("5.0*side**power", &table)?.model;
    /// assert_eq!(edited.recommended().rounded(6), "6*side**2");
    /// # Ok::<(), evolute::Error>(())
    /// ```
    pub fn refit(&self, formula: &str, table: &Table) -> Result<Fit, Error> {
        if !self.classes().is_empty() {
            return Err(Error::Option(
                "only a regression's formula can be refitted, and this model has classes".to_owned(),
            ));
        }
        let training = self.training();
        let options = Options {
            target: Some(self.target().to_owned()),
            weights: training.weights.clone(),
            seed: Some(training.seed),
            ..training.options.clone()
        };
        Search::new().with_options(options).refitting(formula).run(table)
    }
}
