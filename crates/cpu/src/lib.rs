//! The SIMD backend: an interpreter that scores programs and a tape that fits constants, in
//! float32 and float64, on the widest vectors that the processor has and on all of rayon's threads.

mod arrays;
mod buffer;
mod composite;
mod elementary;
mod enumerator;
mod evolver;
mod fitter;
mod given_loss;
mod gram;
mod interpreter;
mod level;
mod log_loss;
mod operators;
mod real;
mod scorer;
mod shared;
mod tape;

use evolute_core::islands::{Evolution, Evolver, Ranked, Screener};
use evolute_core::{
    Arrays, Backend, BackendError, BatchFitter, Data, Differentiator, Enumeration, Enumerator, Fit, Fitter,
    Op, Precision, Program, Regressand, Scorer, Screened,
};

use level::{Level, at_level, dispatch};

/// The processor, at one SIMD level.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    level: Level,
    breadth: usize,
}

impl Cpu {
    /// The widest level that this processor has.
    pub fn best() -> Self {
        Self::levels()[0]
    }

    /// The same as the twin of a GPU of this [breadth](Backend::breadth), which shows what that is worth.
    pub fn with_breadth(self, breadth: usize) -> Self {
        Self { breadth, ..self }
    }

    /// `AVX-512`, `AVX2`, `NEON` or `portable`.
    pub fn level_name(&self) -> &'static str {
        self.level.name()
    }

    /// Every level that this processor has, widest first. The portable one is always there.
    pub fn levels() -> Vec<Self> {
        Level::available().into_iter().map(|level| Self { level, breadth: 0 }).collect()
    }
}

impl Backend for Cpu {
    fn name(&self) -> String {
        let twin = if self.breadth > 0 { ", as a GPU's twin" } else { "" };
        format!("cpu ({}{twin})", self.level.name())
    }

    fn is_host(&self) -> bool {
        true
    }

    fn supports(&self, _: Precision) -> bool {
        true
    }

    fn error_bound(&self, op: Op, _: Precision) -> f64 {
        operators::error_bound(op)
    }

    fn evaluate(
        &self,
        programs: &[Program],
        columns: &[&[f64]],
        rows: usize,
        precision: Precision,
    ) -> Result<Vec<f64>, BackendError> {
        Ok(dispatch!(self.level, precision, |simd, T| scorer::evaluate::<_, T>(
            simd, programs, columns, rows
        )))
    }

    fn load(&self, data: Data<'_>, precision: Precision) -> Result<Box<dyn Scorer>, BackendError> {
        Ok(dispatch!(self.level, precision, |simd, T| Box::new(scorer::Tiles::<_, T>::new(simd, data))))
    }

    fn load_for_fitting(
        &self,
        data: Data<'_>,
        precision: Precision,
    ) -> Result<Box<dyn BatchFitter>, BackendError> {
        Ok(Box::new(Infallible(self.fitter(data, precision))))
    }

    fn breadth(&self) -> usize {
        self.breadth
    }

    fn screener(&self) -> Result<Option<Box<dyn Screener>>, BackendError> {
        Ok(Some(Box::new(*self)))
    }

    fn arrays(&self) -> Result<&dyn Arrays, BackendError> {
        Ok(self)
    }
}

struct Infallible(Box<dyn Fitter>);

impl BatchFitter for Infallible {
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError> {
        self.0.fit(fits);
        Ok(())
    }
}

impl Enumerator for Cpu {
    fn screen(
        &self,
        enumeration: &Enumeration<'_>,
        regressand: &Regressand,
        count: usize,
    ) -> Result<Vec<Screened>, BackendError> {
        Ok(at_level!(self.level, |simd| enumerator::screen(simd, enumeration, regressand, count)))
    }
}

impl Evolver for Cpu {
    fn evolve(&self, evolution: &Evolution<'_>) -> Result<Vec<Ranked>, BackendError> {
        Ok(at_level!(self.level, |simd| evolver::evolve(simd, evolution)))
    }
}

impl Differentiator for Cpu {
    fn fitter(&self, data: Data<'_>, precision: Precision) -> Box<dyn Fitter> {
        dispatch!(self.level, precision, |simd, T| Box::new(fitter::Chunks::<_, T>::new(simd, data)))
    }
}
