//! The scan of [`enumeration`](super::enumeration) on a GPU, where it can join the whole library to itself.

use evolute_core::{BackendError, OwnedData};

use super::enumeration::Functions;
use super::opening::Opening;
use super::{Attempt, workspace};
use crate::config::TUNING;
use crate::problem::{Child, Problem};
use crate::sources::{Generation, Source, Stream};
use crate::sparse::Scan;

pub(in crate::sources) struct WideScan;

impl Source for WideScan {
    const NAME: &'static str = "wide-scan";
    const SPARES_THE_HOST: bool = true;
    /// The formulas that it has screened.
    type State = u64;

    fn prepare(_: &Problem<'_>, _: &OwnedData) -> Self {
        Self
    }

    fn screened(screened: &u64) -> u64 {
        *screened
    }

    fn propose(&self, generation: &Generation<'_>, screened: &mut u64) -> Result<Vec<Child>, BackendError> {
        let (Some(workspace), Some(wide)) = (workspace(generation), generation.wide()) else {
            return Ok(Vec::new());
        };
        let attempt = &mut Attempt::new(
            generation,
            workspace,
            workspace.library()?,
            generation.stream(Stream::WideScan, 0),
        );
        let Some(opening) = Opening::of_any_kind(attempt)? else { return Ok(Vec::new()) };
        let functions = Functions::draw(attempt, TUNING.programs.partners_per_breadth * wide.breadth);
        let factor = opening.factor(attempt)?;
        let scan = *attempt.rng.pick(&functions.scans(factor.as_ref()));
        let found = attempt.extend(&opening, &[Scan { device: Some(&*wide.screener), ..scan }])?;
        *screened += attempt.effort.screened;
        Ok(attempt.children(&found))
    }
}
