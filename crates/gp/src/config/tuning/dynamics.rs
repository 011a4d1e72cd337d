//! The tuning of the search for differential equations and invariants. Judge a change with `bench/run dynamics`.
//!
//! Prices and lengths are twice the nats, which is the scale of chi-squared.

groups! {
    /// The prior over the terms of a differential equation or an invariant.
    TermTuning {
        /// Each factor that is a variable costs this, and the next field for each nat that it takes to pick it.
        variable: f64 = 1.5,
        per_nat: f64 = 1.5,
        /// A variable that a term reads once more, as `x**2` does, needs no picking.
        repeated_variable: f64 = 2.5,
        /// Dividing by a sum, as a saturating rate does, is commoner than dividing by a variable.
        saturation: f64 = 4.0,
        reciprocal: f64 = 8.0,
        /// This is for a root, and the next for any other power that is not whole.
        root: f64 = 8.0,
        power: f64 = 10.0,
        /// This is for `sin` and `cos`, the next for `exp`, `log`, `abs` and `tanh`, and the third for any other function.
        wave: f64 = 6.0,
        common_function: f64 = 7.0,
        function: f64 = 13.0,
        nesting: f64 = 8.0,
        /// Each constant inside a term costs this, beside its digits.
        inner_constant: f64 = 2.0,
        /// This is for a sum inside a term, and the next for a power of a sum, which multiplies out to many terms.
        inner_sum: f64 = 3.0,
        power_of_sum: f64 = 4.0,
        /// This is for a term that is not finite somewhere near the data.
        pole: f64 = 6.0,
    }

    /// The choice of a system.
    SystemTuning {
        /// Each term of an equation costs this beside its shape. One that another equation has costs only the next.
        entry: f64 = 2.0,
        shared_entry: f64 = 2.0,
        /// Most terms read the state whose rate they give, as decay and mass action do.
        foreign_term: f64 = 1.0,
        /// With units, this is for a term whose coefficient needs one that is no power of the time.
        inconsistent_units: f64 = 3.0,
        /// These are for holding a coefficient at 1, an inner constant at 0 or 1, and an exponent at a round number.
        unit_coefficient: f64 = 3.0,
        plain_inner_constant: f64 = 1.0,
        round_exponent: f64 = 2.0,
        /// This is for an inner factor of 2, 3 or 4, as a harmonic has.
        whole_inner_constant: f64 = 4.0,
        /// These are for one constant in two equations, as a flow from one state to another has, and in two terms of
        /// one equation, as `k*(y - x)` has.
        shared_constant: f64 = 1.5,
        common_factor: f64 = 6.0,
        /// Residuals that follow each other are a shortfall, which one term more always lessens. So in the choice a row
        /// counts for this power of its share of an independent one.
        distrust: f64 = 1.5,
        /// However closely the residuals follow each other, each state's count for so many independent rows.
        least_effective_rows: f64 = 14.0,
        /// A relative error below this is the solver's own.
        least_error: f64 = 1e-8,
        /// Simulated data carry the drift of their solver, which further terms can imitate in part. So below this share of
        /// the states' spread, errors that follow each other must fall by the next power of their smallness, up to the
        /// third factor, for more constants to count.
        drift_error: f64 = 0.05,
        drift_power: f64 = 0.35,
        drift_factor: f64 = 5.0,
        /// Errors follow each other if a row is worth less than this share of an independent one.
        drift_independence: f64 = 0.8,
        /// Errors below this share are taken as a solver's in any case.
        simulated_error: f64 = 1e-4,
        most_terms: usize = 8,
        /// The finish fits at most so many measurements.
        most_measurements: usize = 12_000,
        /// The shortest segments span this share of a turn, and have the next number of rows for each order of the equations.
        segment_turns: f64 = 0.6,
        least_segment: usize = 4,
        /// No segment spans more turns. Longer ones cost more than they tell.
        most_turns: f64 = 40.0,
        /// Each round linearises one system, and fits so many of those that this suggests.
        fits_per_round: usize = 20,
        most_rounds: usize = 10,
        /// The rounds end when so many in a row have gained nothing, or after the next number of the solver's steps
        /// times the length of its vector.
        patience: usize = 3,
        most_work: usize = 220_000_000,
        /// One list of systems is fitted in batches, until it has taken this much.
        most_work_at_once: usize = 35_000_000,
        /// A linearisation has at most so many columns, and its Gram matrix takes the next number of products.
        most_columns: usize = 640,
        most_products: f64 = 1e8,
        /// The search of subsets keeps so many at each size.
        beam: usize = 10,
        /// A rival's description is at most this much longer.
        rival_margin: f64 = 8.0,
    }

    /// The choice of an invariant.
    InvariantTuning {
        /// It is fitted to at most so many rows. They count for the next number at most, so that a slow drift does not
        /// pay for term after term.
        rows: usize = 800,
        effective_rows: f64 = 80.0,
        /// The pool has so many terms of the library, and at most the next number from the search.
        library: usize = 160,
        found: usize = 90,
        /// So many of the cheapest sums are all tried, and the best of each size are then extended.
        enumerated: usize = 150_000,
        kept: usize = 30,
        most_terms: usize = 10,
        /// Products that are large on shuffled rows alone look better than they are. So the best of each price are fitted:
        /// so many in each band of the next width.
        fitted: usize = 8,
        price_band: f64 = 3.0,
        /// A wave may change by so many of its standard deviations for one of a variable's, or by one for each of the
        /// next number of rows.
        most_roughness: f64 = 4.0,
        rows_per_roughness: f64 = 25.0,
        /// If the rows are no nearer to their level sets than this share of how near shuffled rows are, the level sets
        /// only fill the space. That share then counts as the distance.
        filling_share: f64 = 0.3,
        /// A distance below this is rounding.
        least_distance: f64 = 1e-9,
    }
}
