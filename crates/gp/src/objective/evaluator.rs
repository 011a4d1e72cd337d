//! The rows of one part of a search, loaded where formulas are fitted and scored on them.

use evolute_core::{Backend, BackendError, BatchFitter, Fitter, OwnedData, TargetSummary};

use crate::config::TUNING;
use crate::data::{
    ExtrapolationPenalty, LossTransform, LoweringFitter, NoiseShape, Rescaling, SearchRows, Stencil,
    squared_rounding, stratified_sample, variance,
};
use crate::job::Job;

/// The landmarks by which the search reads a loss.
#[derive(Clone, Copy)]
pub(crate) struct LossScale {
    /// Every loss in the search has been through this.
    pub transform: LossTransform,
    /// The loss below which one formula is as good as another.
    pub floor: f64,
    /// The loss of the best constant.
    pub baseline: f64,
    /// The size of the changes in a prediction that matter, in the table's own units.
    pub spread: f64,
}

/// All that judges a genotype over the rescaled columns.
pub(crate) struct Evaluator {
    /// A few rows, on which the device fits every child.
    pub screen: Box<dyn BatchFitter>,
    /// More rows, on which the host tries features.
    pub probe: Box<dyn Fitter>,
    /// The rows that decide the archive.
    pub confirm: Box<dyn BatchFitter>,
    pub extrapolation: ExtrapolationPenalty,
    pub scale: LossScale,
    pub rescaling: Rescaling,
}

/// One part of an objective on one device.
pub struct Loaded {
    pub(crate) evaluator: Evaluator,
    /// The confirming rows on the host, which are kept only until the search is prepared.
    pub(crate) rows: OwnedData,
}

impl Loaded {
    pub(super) fn new(
        rows: SearchRows,
        scale: LossScale,
        extrapolation: ExtrapolationPenalty,
        job: &Job<'_>,
        device: &dyn Backend,
    ) -> Result<Self, BackendError> {
        let SearchRows { confirming, screening, rescaling } = rows;
        let precision = rescaling.precision;
        let on_device = |rows: &OwnedData| -> Result<Box<dyn BatchFitter>, BackendError> {
            let inner = rows.with_data(|data| device.load_for_fitting(data, precision))?;
            Ok(Box::new(LoweringFitter::new(inner, scale.transform, job)))
        };
        let probing = stratified_sample(&confirming, TUNING.rows.probing);
        let evaluator = Evaluator {
            screen: on_device(&screening)?,
            probe: Box::new(LoweringFitter::on_host(&probing, precision, scale.transform, job)),
            confirm: on_device(&confirming)?,
            extrapolation,
            scale,
            rescaling,
        };
        drop(probing);
        Ok(Self { evaluator, rows: confirming })
    }

    /// Loads a `stencil` whose sums are to match `sums` by least squares. The `rows` have the variables at its first
    /// place and the target there, by which the sources of children go.
    pub(super) fn of_stencil(
        mut rows: OwnedData,
        stencil: &Stencil,
        sums: &[f64],
        job: &Job<'_>,
        device: &dyn Backend,
    ) -> Result<Self, BackendError> {
        let spread = variance(&rows.target).sqrt();
        let rescaling = Rescaling::apply_to(&mut rows, NoiseShape::EVEN, job.settings);
        let (precision, transform) = (rescaling.precision, LossTransform::IDENTITY);
        let wide = rescaling.of_stencil(stencil, sums, rows.weights.clone());
        let on_device = |rows: &OwnedData| -> Result<Box<dyn BatchFitter>, BackendError> {
            let inner = rows.with_data(|data| device.load_for_fitting(data, precision))?;
            Ok(Box::new(LoweringFitter::new(stencil.around(inner), transform, job)))
        };
        let target = wide.with_data(TargetSummary::of);
        let floor = squared_rounding(&target, precision).max(f64::MIN_POSITIVE);
        let evaluator = Evaluator {
            screen: on_device(&stratified_sample(&wide, TUNING.rows.screening))?,
            probe: Box::new(LoweringFitter::on_host(&rows, precision, transform, job)),
            confirm: on_device(&wide)?,
            extrapolation: ExtrapolationPenalty::of_values(&rows, None, job.settings),
            scale: LossScale { transform, floor, baseline: target.variance().max(floor), spread },
            rescaling,
        };
        Ok(Self { evaluator, rows })
    }
}
