//! Resolves the options of a search against a table. What is wrong with them is found here, before the
//! search starts. Only the limits wait for the checkpoint, which may supply them, and the devices until they are opened.

use evolute_core::{BackendError, Expr, Feature};
use evolute_gp::{Genome, Host, Job, Objective, Overtime, Settings, parse_disabled};

use super::assignment::{Assignment, Goal, prediction};
use super::run::MOST_ISLANDS;
use crate::data::selection::Selection;
use crate::data::target;
use crate::options::Options;
use crate::priors::{Priors, noise};
use crate::{Devices, Error, Kind, Table};

pub(super) const LARGEST_MAX_SIZE: usize = 500;
/// This is far beyond any card.
const LARGEST_BREADTH: usize = 100_000;

/// The validated configuration of a search. A worker makes the same from the same options.
pub(crate) struct SearchPlan<'t> {
    /// The options with their defaults written out, as the checkpoint's identity and the workers get them.
    pub options: Options,
    pub devices: Devices,
    pub selection: Selection<'t>,
    pub settings: Settings,
    pub priors: Priors,
    /// The parts of each formula to start from.
    pub start: Vec<Vec<Expr>>,
    /// The header of the column that was taken as the sigma unasked.
    pub guessed_sigma: Option<String>,
}

impl<'t> SearchPlan<'t> {
    /// Checks the options, and chooses the rows and columns. What is left out of the table is said in `notes`.
    pub fn new(options: &Options, table: &'t Table, notes: &mut Vec<String>) -> Result<Self, Error> {
        let mut settings = settings(options)?;
        noise::check(options)?;
        let is_sigma_given = options.sigma.is_some();
        let advice = if table.is_from_file() {
            "--ignore leaves it out, and --target or --columns gives it another part"
        } else {
            "ignore it to leave it out, or name it in require= to make it an input"
        };
        let options = &noise::with_error_bars(options, table, advice, notes)?;
        let guessed_sigma = options.sigma.clone().filter(|_| !is_sigma_given);
        let (mut selection, priors) = Priors::read(table, options, &mut settings, notes)?;
        target::balance(&mut selection, options)?;
        Ok(Self { guessed_sigma, ..Self::of(options, selection, settings, priors)? })
    }

    /// Plans for rows that are chosen already, with nothing known of the formula.
    pub fn without_priors(options: &Options, selection: Selection<'t>) -> Result<Self, Error> {
        Self::of(options, selection, settings(options)?, Priors::default())
    }

    fn of(
        options: &Options,
        selection: Selection<'t>,
        settings: Settings,
        priors: Priors,
    ) -> Result<Self, Error> {
        if let Some(count) = options.islands
            && !(1..=MOST_ISLANDS).contains(&count)
        {
            return Err(Error::Option(format!(
                "the number of islands must be from 1 to {MOST_ISLANDS}, not {count}"
            )));
        }
        let options = Options {
            model: Some(options.kind()),
            max_size: Some(settings.max_size),
            ..noise::canonical(target::with_defaults(options, &selection))
        };
        let settings = Settings { noise: noise::choice(&options), ..settings };
        let start = priors.start.iter().map(|expr| vec![expr.clone()]).collect();
        let devices = options.device.clone().unwrap_or_default();
        Ok(Self { options, devices, selection, settings, priors, start, guessed_sigma: None })
    }

    /// The options for the model's record of its training, less those that the model has a field for.
    pub fn recorded_options(&self) -> Options {
        Options {
            target: None,
            weights: None,
            task: None,
            balanced: false,
            model: None,
            operators: None,
            max_size: None,
            seed: None,
            keeps_doubtful: false,
            keeps_errors: false,
            is_order_apart: false,
            loss: self.priors.loss.clone(),
            ..self.options.stored()
        }
    }

    /// The job of this search, with rows for a device of the scale `row_scale`.
    pub fn job<'a>(&'a self, cpu: &'a dyn Host, row_scale: usize, overtime: Overtime) -> Job<'a> {
        Job::new(&self.settings, &self.start, cpu, row_scale, overtime)
    }

    /// What the search is for. The `features` are those of its selection.
    pub fn objective<'a>(
        &'a self,
        features: &'a [Feature<'a>],
        job: &'a Job<'a>,
    ) -> Result<Box<dyn Objective + 'a>, BackendError> {
        prediction(&self.selection, features, job)
    }

    /// What a run needs of it.
    pub(super) fn assignment(&mut self) -> Assignment<'_> {
        let Self { options, devices, settings, start, selection, .. } = self;
        Assignment { options, devices: devices.clone(), settings, start, goal: Goal::Prediction(selection) }
    }
}

/// The settings that do not depend on the table. [`Priors::read`] adds the others.
pub(super) fn settings(options: &Options) -> Result<Settings, Error> {
    let genome = match options.kind() {
        Kind::Tree => Genome::Tree,
        Kind::LinearGp => Genome::Registers,
        other => return Err(Error::Option(format!("`{other}` has no formula: choose tree or linear-gp"))),
    };
    let usual = Settings::default();
    let max_size = options.max_size.unwrap_or(usual.max_size);
    if !(1..=LARGEST_MAX_SIZE).contains(&max_size) {
        return Err(Error::Option(format!(
            "the largest size must be from 1 to {LARGEST_MAX_SIZE}, not {max_size}"
        )));
    }
    let without =
        parse_disabled(&options.without.join(",")).map_err(|error| Error::Option(error.to_string()))?;
    let breadth = options.breadth;
    if let Some(breadth) = breadth.filter(|&breadth| breadth > LARGEST_BREADTH) {
        return Err(Error::Option(format!("the breadth must be at most {LARGEST_BREADTH}, not {breadth}")));
    }
    Ok(Settings { genome, max_size, seed: options.seed(), without, ..usual })
}
