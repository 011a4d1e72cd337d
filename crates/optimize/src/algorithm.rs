//! Makes the algorithms that a user can name, and their stored state, from the list in [`crate::methods`].

use std::fmt;
use std::str::FromStr;

use crate::Algorithm;

/// `Properties` holds what the rest of the crate needs to know of an algorithm before it runs.
pub(crate) struct Properties {
    /// The first is its name, and the others are what else it is commonly called.
    pub names: &'static [&'static str],
    pub is_multi_objective: bool,
    pub runs_on_devices: bool,
    pub fits_models: bool,
}

impl Properties {
    pub const PLAIN: Self =
        Self { names: &[], is_multi_objective: false, runs_on_devices: false, fits_models: false };
}

/// Defines [`Algorithm`] and [`Run`](crate::methods::Run) from lines of `Variant: type, "description";`.
macro_rules! algorithms {
    ($($variant:ident: $method:ty, $description:literal;)+) => {
        /// An algorithm is a way to search for an optimum. Each restarts until the budget is spent.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Algorithm {
            /// Models guide the first evaluations, if those are expensive or few. Then a portfolio shares the
            /// budget among CMA-ES, L-SHADE and local searches. With several objectives that is NSGA-II.
            #[default]
            Auto,
            /// Active CMA-ES runs with BIPOP restarts, and learns only the main correlations among many variables.
            CmaEs,
            $(#[doc = $description] $variant,)+
        }

        /// `Run` is the state of one run of any method, as data that can be stored.
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub(crate) enum Run {
            CmaEs(Box<cma_es::CmaEs>),
            Coordinates(Box<coordinates::Coordinates>),
            QuasiNewton(Box<quasi_newton::QuasiNewton>),
            VkdCma(Box<vkd_cma::VkdCma>),
            $($variant(Box<$method>),)+
        }

        const _: () = {
            use $crate::algorithm::Properties;
            use $crate::method::{Context, Method, NamedMethod, Restart};

            impl Algorithm {
                /// This lists every algorithm.
                pub const ALL: &[Self] = &[Self::Auto, Self::CmaEs, $(Self::$variant),+];

                pub(crate) const fn properties(self) -> Properties {
                    match self {
                        Self::Auto => Properties { names: &["auto"], is_multi_objective: true, ..Properties::PLAIN },
                        Self::CmaEs => Properties { names: &["cma-es", "cma"], ..Properties::PLAIN },
                        $(Self::$variant => Properties {
                            names: <$method>::NAMES,
                            is_multi_objective: <$method>::IS_MULTI_OBJECTIVE,
                            runs_on_devices: <$method>::RUNS_ON_DEVICES,
                            fits_models: <$method>::FITS_MODELS,
                        },)+
                    }
                }

                /// Starts a run of an algorithm in the list.
                pub(crate) fn start(self, restart: Restart, context: &mut Context<'_>) -> Run {
                    match self {
                        Self::Auto | Self::CmaEs => unreachable!("{self} is a portfolio, and not one method"),
                        $(Self::$variant => Run::$variant(Box::new(<$method>::start(restart, context))),)+
                    }
                }
            }

            impl Run {
                pub fn method(&self) -> &dyn Method {
                    match self {
                        Self::CmaEs(method) => &**method,
                        Self::Coordinates(method) => &**method,
                        Self::QuasiNewton(method) => &**method,
                        Self::VkdCma(method) => &**method,
                        $(Self::$variant(method) => &**method,)+
                    }
                }

                pub fn method_mut(&mut self) -> &mut dyn Method {
                    match self {
                        Self::CmaEs(method) => &mut **method,
                        Self::Coordinates(method) => &mut **method,
                        Self::QuasiNewton(method) => &mut **method,
                        Self::VkdCma(method) => &mut **method,
                        $(Self::$variant(method) => &mut **method,)+
                    }
                }
            }
        };
    };
}
pub(crate) use algorithms;

/// Case, hyphens and underscores do not count. The error lists the names.
impl FromStr for Algorithm {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let plain = |name: &str| name.replace(['-', '_'], "").to_lowercase();
        let named = |known: &Self| known.properties().names.iter().any(|known| plain(known) == plain(name));
        Self::ALL.iter().copied().find(named).ok_or_else(|| {
            let known: Vec<String> = Self::ALL.iter().map(Self::to_string).collect();
            format!("unknown algorithm `{}`: choose from {}", name.escape_debug(), known.join(", "))
        })
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.properties().names[0])
    }
}
