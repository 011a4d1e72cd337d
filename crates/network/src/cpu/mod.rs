//! Training on the CPU.
//!
//! A stack of [`dense`] layers has few products for each weight, so its threads share out the weights as well as the rows.
//! A convolution has many, so in any other network of [layers](layered) they share out the rows alone.

mod adam;
mod dense;
mod layered;
mod transpose;

use evolute_core::BackendError;

use crate::{Adam, Architecture, Examples, LoadedNetwork, Trainer};

/// `CpuTrainer` is a trainer that runs on the CPU's vector units.
#[derive(Clone, Debug)]
pub struct CpuTrainer {
    /// This is what [`Trainer::name`] returns.
    pub name: String,
}

impl Trainer for CpuTrainer {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn is_host(&self) -> bool {
        true
    }

    fn load<'a>(
        &self,
        architecture: &Architecture,
        examples: Examples<'a>,
        adam: Adam<'_>,
    ) -> Result<Box<dyn LoadedNetwork + 'a>, BackendError> {
        Ok(match architecture.as_dense() {
            Some(shape) => dense::load(&shape, examples, adam),
            None => layered::load(fearless_simd::Level::new(), architecture, examples, adam),
        })
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::conformance::Effort;
    use fearless_simd::Level;

    use super::*;

    struct AtLevel(Level);

    impl Trainer for AtLevel {
        fn name(&self) -> String {
            format!("{:?}", self.0)
        }

        fn is_host(&self) -> bool {
            true
        }

        fn load<'a>(
            &self,
            architecture: &Architecture,
            examples: Examples<'a>,
            adam: Adam<'_>,
        ) -> Result<Box<dyn LoadedNetwork + 'a>, BackendError> {
            Ok(layered::load(self.0, architecture, examples, adam))
        }
    }

    #[test]
    fn convolutions_conform_with_narrower_vectors() {
        let levels = [
            Level::fallback(),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx2().map_or(Level::fallback(), Level::Avx2),
        ];
        for level in levels {
            crate::conformance::check_convolutions(&AtLevel(level), Effort::Full).unwrap();
        }
    }
}
