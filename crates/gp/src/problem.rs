//! What stays fixed during a search: the rows on each device, the limits, and how formulas are scored.

use evolute_core::{BackendError, BatchFitter, Expr, Fit, Fitter, Loss, Precision, Scorer, TargetSummary};

use crate::archive::{self, CONSISTENT, Member, OUTLAWS};
use crate::dimensions::INCONSISTENCY;
use crate::domain::Domain;
use crate::gauge::Gauge;
use crate::grammar::Grammar;
use crate::job::{Job, SEARCH_ROWS};
use crate::polish::Polisher;
use crate::profile::Profile;
use crate::rows::{Rows, Units};
use crate::stress::Stress;
use crate::translated::Translated;
use crate::{Settings, Technique, child, choice, seeds};

const SCREEN_ROWS: usize = 256;
const PROBE_ROWS: usize = 1024;
/// The rows on which the linear models are chosen, for all parts together.
const SELECTION_ROWS: usize = 12 * SEARCH_ROWS;
/// Classes count as separated once the log loss of all rows together is below this.
const SEPARATED: f64 = 1.0;

pub(crate) struct Problem<'a> {
    pub job: Job<'a>,
    /// Which part of the formula is sought. It also names the random streams.
    pub part: usize,
    pub profile: &'a Profile,
    pub grammar: Grammar,
    /// Those that the generations breed with in turn.
    grammars: Vec<Grammar>,
    pub units: Units,
    pub loss: Loss,
    /// Every loss here is the squared error that this makes of it, or else the log loss.
    pub gauge: Gauge,
    /// A few rows, on which the device fits every child.
    pub screen: Box<dyn BatchFitter>,
    /// The same rows, on which it scores unfitted formulas.
    pub scorer: Box<dyn Scorer>,
    /// More rows, since a probe picks the best of many features and would pick noise.
    pub probe: Box<dyn Fitter>,
    /// The rows that decide the archive.
    pub confirm: Box<dyn BatchFitter>,
    pub power_law: Expr,
    /// What every start begins with: the linear models, or a template with simple holes.
    pub openings: Vec<Expr>,
    /// More of them, under a given loss.
    pub exponentials: Vec<Expr>,
    /// The formulas to start from, in the search's units.
    pub start: Vec<Expr>,
    /// The largest formula in parametrised form.
    pub max_size: usize,
    pub most_constants: usize,
    /// The loss below which one formula is as good as another.
    pub floor: f64,
    /// The loss of the best constant.
    pub baseline: f64,
    /// The size of the changes in a prediction that matter, in the table's units.
    spread: f64,
    domain: &'a Domain,
    /// Judges whether a regression is exact.
    polisher: Option<&'a Polisher<'a>>,
    stress: Stress,
    rows: usize,
    pub columns: usize,
}

impl<'a> Problem<'a> {
    /// For one `part` of a formula that has so many `parts`.
    pub fn new(
        mut rows: Rows,
        (part, parts): (usize, usize),
        domain: &'a Domain,
        polisher: Option<&'a Polisher<'a>>,
        job: Job<'a>,
        profile: &'a Profile,
    ) -> Result<Self, BackendError> {
        let Job { settings, device, cpu, .. } = job;
        let units = Units::convert(&mut rows, settings);
        let rows = job.narrowed(rows);
        let (count, precision, target) = (rows.count(), units.precision, rows.all(TargetSummary::of));
        let gauge = polisher.map_or(Gauge::PLAIN, |polisher| polisher.gauge.scaled(units.scale()));
        let screened =
            if settings.uses(Technique::Sampling) { SCREEN_ROWS * job.scale().min(4) } else { count };
        let screen = rows.sample(screened);
        let form = &settings.form;
        let on_device = |rows: &Rows| -> Result<Box<dyn BatchFitter>, BackendError> {
            let inner = rows.all(|data| device.load_for_fitting(data, precision))?;
            Ok(Box::new(Translated { inner, form: form.clone(), gauge }))
        };
        let on_host = |count: usize, precision: Precision| Translated {
            inner: rows.sample(count).all(|data| cpu.fitter(data, precision)),
            form: form.clone(),
            gauge,
        };
        let most_constants = (count / 2).max(2 + form.template().map_or(0, |template| template.constants));
        let (floor, baseline) = match rows.loss {
            Loss::Logistic => (SEPARATED / count as f64, entropy([target.mean(), 1.0 - target.mean()])),
            _ => (gauge.floor(&screen, &target, precision, cpu)?, target.variance()),
        };
        let mut grammar = Grammar::new(&rows, settings);
        let power_law = seeds::best_power_law(&grammar, &rows);
        let (openings, grammars) = match form.template().zip(polisher) {
            Some((template, Polisher { starts, .. })) => {
                grammar = Grammar::new(&template.trial_rows(&starts.genomes[0], &rows), settings);
                grammar.algebra = domain.algebra.clone();
                let holes =
                    (0..template.arities.len()).map(|hole| grammar.for_hole(hole, template.arguments(hole)));
                (starts.genomes.clone(), holes.collect())
            }
            None => {
                let most = (settings.max_size / 4).min(most_constants - 1);
                let selecting = (SELECTION_ROWS / parts).clamp(PROBE_ROWS, 2 * SEARCH_ROWS);
                let linear =
                    seeds::linear_models(&grammar, &on_host(selecting, Precision::F64), most, job.hurry);
                (linear, turns(&grammar, settings))
            }
        };
        let is_given = matches!(rows.loss, Loss::Given(_)) && form.template().is_none();
        let mut start: Vec<Expr> = job.start.iter().map(|parts| units.adopt(&parts[part])).collect();
        if is_given && !start.is_empty() {
            // Under such a loss, a child's few steps would not carry rough values to their optimum.
            let parametrised = start.iter().filter_map(|expr| grammar.parametrise(expr));
            let mut fits: Vec<Fit> =
                parametrised.map(|expr| Fit { steps: 300, ..child::refit(expr, &grammar) }).collect();
            on_host(PROBE_ROWS, Precision::F64).fit(&mut fits);
            start = fits.into_iter().map(|fit| fit.expr).collect();
        }
        Ok(Self {
            job,
            part,
            profile,
            loss: rows.loss.clone(),
            gauge,
            screen: on_device(&screen)?,
            scorer: screen.all(|data| device.load(data, precision))?,
            probe: Box::new(on_host(PROBE_ROWS, precision)),
            confirm: on_device(&rows)?,
            power_law,
            openings,
            exponentials: if is_given { seeds::exponentials(&grammar, &rows) } else { Vec::new() },
            start,
            // A short formula has coefficients of 1 that its parametrised form writes out.
            max_size: settings.max_size.max((2 * settings.max_size + 2).min(24)),
            most_constants,
            floor,
            baseline,
            spread: polisher.map_or(1.0, |polisher| polisher.target.variance().sqrt()),
            domain,
            polisher,
            stress: Stress::new(&rows, settings),
            rows: count,
            columns: rows.inputs().len(),
            grammar,
            grammars,
            units,
        })
    }

    /// The grammar that breeds this many generations after a start.
    pub fn grammar_at(&self, age: u64) -> &Grammar {
        &self.grammars[age as usize % self.grammars.len()]
    }

    /// Whether `bred` keeps the columns' dimensions, where the search tells such formulas apart.
    fn is_consistent(&self, bred: &Expr) -> Option<bool> {
        let Settings { form, rules, .. } = self.job.settings;
        Some(rules.dimensions.as_ref().filter(|_| form.template().is_none())?.is_consistent(bred))
    }

    /// The niche of `bred`, unless its constants make it break a trend.
    pub fn niche(&self, bred: &Expr) -> u32 {
        let Settings { form, rules, .. } = self.job.settings;
        if !rules.required.is_empty() && rules.lacking_in(&form.whole(bred)).is_some() {
            return OUTLAWS;
        }
        let kind = match form.template() {
            _ if !self.uses(Technique::Niches) => 0,
            Some(_) => archive::niche(&form.nodes(std::slice::from_ref(bred))),
            None => archive::niche(bred.nodes()),
        };
        kind | if self.is_consistent(bred) == Some(true) { CONSISTENT } else { 0 }
    }

    /// Whether each formula keeps every trend, as far as a sample shows.
    pub fn keep_trends<'e>(
        &self,
        bred: impl ExactSizeIterator<Item = &'e Expr>,
    ) -> Result<Vec<bool>, BackendError> {
        let Settings { form, rules, .. } = self.job.settings;
        if rules.trends.is_empty() {
            return Ok(vec![true; bred.len()]);
        }
        let wholes: Vec<Expr> = bred.map(|bred| self.units.restore(&form.whole(bred))).collect();
        self.domain.trends.sample(&wholes, self.job.cpu)
    }

    pub fn uses(&self, technique: Technique) -> bool {
        self.job.settings.uses(technique)
    }

    /// A loss as chi-squared for each row, up to a constant.
    pub fn level(&self, loss: f64) -> f64 {
        match self.loss {
            Loss::Squared | Loss::Given(_) => loss.ln(),
            Loss::Logistic => 2.0 * loss,
        }
    }

    /// The inverse of [`Problem::level`].
    pub fn loss_at(&self, level: f64) -> f64 {
        match self.loss {
            Loss::Squared | Loss::Given(_) => level.exp(),
            Loss::Logistic => level / 2.0,
        }
    }

    /// The size of a formula, and what it must save in its level to be worth its shape.
    pub fn charge(&self, fit: &Fit) -> (usize, f64) {
        let nodes = self.grammar.form.nodes(std::slice::from_ref(&fit.expr));
        let structure = choice::structure(&nodes, &fit.parameters, self.columns);
        let size = self.job.settings.rules.costs.of(&nodes);
        let dimensions = if self.is_consistent(&fit.expr) == Some(false) { INCONSISTENCY } else { 0.0 };
        (size, (0.7 * structure + 0.7 * size as f64 + dimensions) / self.rows as f64)
    }

    /// The factor for each fit's wild predictions.
    pub fn handicaps<'f>(&self, fits: impl Iterator<Item = &'f Fit>) -> Result<Vec<f64>, BackendError> {
        let formulas: Vec<(&Expr, f64)> = fits.map(|fit| (&fit.expr, fit.loss.max(self.floor))).collect();
        self.stress.handicaps(&formulas, self.job.cpu, self.units.precision)
    }

    /// The loss that counts in the archive. A formula with a pole is recommended only if it is
    /// exact, so it must earn its place twice over.
    pub fn handicapped(&self, fit: &Fit, handicap: f64) -> f64 {
        fit.loss.max(self.floor) * handicap * if fit.pole { 2.0 } else { 1.0 }
    }

    /// Whether `member` can be written in the table's own units.
    pub fn can_restore(&self, member: &Member) -> bool {
        self.grammar.form.template().is_some()
            || self.domain.can_hold(&self.units.restore(&member.expr), self.spread)
    }

    /// Whether `member` separates the classes, or fits to rounding in float64, with too few
    /// constants to do so by interpolating.
    pub fn is_exact(&self, member: &Member) -> bool {
        let restored = || self.units.restore(&member.expr);
        self.rows >= child::parameters(&member.expr, &self.grammar.form).count() + 2
            && match self.polisher {
                Some(polisher) => member.loss <= 100.0 * self.floor && polisher.is_exact(restored()),
                None => member.loss <= self.floor && !self.domain.has_pole(&restored()),
            }
    }
}

/// The grammars of successive generations. Where dimensions are known, most generations keep them, and
/// unless that is a rule the others look for a law whose constants have dimensions of their own.
fn turns(grammar: &Grammar, settings: &Settings) -> Vec<Grammar> {
    let dimensions = settings.rules.dimensions.as_ref().filter(|_| settings.uses(Technique::Dimensions));
    match dimensions.and_then(|dimensions| grammar.keeping(dimensions)) {
        Some(keeping) if settings.rules.strict().is_some() => vec![keeping],
        Some(keeping) => vec![grammar.clone(), keeping.clone(), keeping],
        None => vec![grammar.clone()],
    }
}

/// The log loss of always giving these probabilities to classes that come as often.
pub(crate) fn entropy(shares: impl IntoIterator<Item = f64>) -> f64 {
    shares.into_iter().filter(|share| *share > 0.0).map(|share| -share * share.ln()).sum()
}
