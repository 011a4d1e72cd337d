//! The constants that tune the search, each with its reason.
//!
//! Here are the budgets, limits, tolerances and prices. The odds with which one random operator picks among
//! its own moves stay beside those moves, and so do the constants of a numerical method. A change here
//! changes results, so judge it over several seeds with `bench/run search`.

/// Declares a struct for each group, and its `VALUES`, so that a value stands by its reason.
macro_rules! groups {
    ($(
        $(#[$group_doc:meta])*
        $Group:ident { $($(#[$doc:meta])* $name:ident: $type:ty = $value:expr,)+ }
    )+) => {$(
        $(#[$group_doc])*
        pub(crate) struct $Group {
            $($(#[$doc])* pub $name: $type,)+
        }

        impl $Group {
            pub(super) const VALUES: Self = Self { $($name: $value,)+ };
        }
    )+};
}

mod dynamics;
mod evolution;
mod finish;
mod sources;

/// All that tunes the search, by stage.
pub(crate) struct Tuning {
    pub device: evolution::DeviceTuning,
    pub rows: evolution::RowTuning,
    pub sources: sources::SourceTuning,
    pub shapes: sources::ShapeTuning,
    pub sparse: sources::SparseTuning,
    pub programs: sources::ProgramTuning,
    pub budget: sources::BudgetTuning,
    pub fitting: evolution::FittingTuning,
    pub growth: evolution::GrowthTuning,
    pub archive: evolution::ArchiveTuning,
    pub restarts: evolution::RestartTuning,
    pub exactness: evolution::ExactnessTuning,
    pub noise: finish::NoiseTuning,
    pub dependence: finish::DependenceTuning,
    pub rivals: finish::RivalTuning,
    pub extrapolation: finish::ExtrapolationTuning,
    pub prices: finish::PriceTuning,
    pub snapping: finish::SnappingTuning,
    pub forms: finish::FormTuning,
    pub finish: finish::FinishTuning,
    pub classes: finish::ClassTuning,
    pub terms: dynamics::TermTuning,
    pub systems: dynamics::SystemTuning,
    pub invariants: dynamics::InvariantTuning,
}

/// The tuning of every search.
pub(crate) const TUNING: Tuning = Tuning {
    device: evolution::DeviceTuning::VALUES,
    rows: evolution::RowTuning::VALUES,
    sources: sources::SourceTuning::VALUES,
    shapes: sources::ShapeTuning::VALUES,
    sparse: sources::SparseTuning::VALUES,
    programs: sources::ProgramTuning::VALUES,
    budget: sources::BudgetTuning::VALUES,
    fitting: evolution::FittingTuning::VALUES,
    growth: evolution::GrowthTuning::VALUES,
    archive: evolution::ArchiveTuning::VALUES,
    restarts: evolution::RestartTuning::VALUES,
    exactness: evolution::ExactnessTuning::VALUES,
    noise: finish::NoiseTuning::VALUES,
    dependence: finish::DependenceTuning::VALUES,
    rivals: finish::RivalTuning::VALUES,
    extrapolation: finish::ExtrapolationTuning::VALUES,
    prices: finish::PriceTuning::VALUES,
    snapping: finish::SnappingTuning::VALUES,
    forms: finish::FormTuning::VALUES,
    finish: finish::FinishTuning::VALUES,
    classes: finish::ClassTuning::VALUES,
    terms: dynamics::TermTuning::VALUES,
    systems: dynamics::SystemTuning::VALUES,
    invariants: dynamics::InvariantTuning::VALUES,
};
