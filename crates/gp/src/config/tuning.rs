//! The constants that tune the search, each with its reason.
//!
//! Here are the budgets, limits, tolerances and prices. The odds with which one random operator picks among
//! its own moves stay beside those moves, and so do the constants of a numerical method. A change here
//! changes results, so judge it over several seeds with `bench/run search`.

/// Declares [`Tuning`], a struct for each of its groups, and [`TUNING`], so that a value stands by its reason.
macro_rules! tuning {
    ($(
        $(#[$group_doc:meta])*
        $group:ident: $Group:ident { $($(#[$doc:meta])* $name:ident: $type:ty = $value:expr,)+ }
    )+) => {
        /// All that tunes the search, by stage.
        pub(crate) struct Tuning {
            $(pub $group: $Group,)+
        }

        $(
            $(#[$group_doc])*
            pub(crate) struct $Group {
                $($(#[$doc])* pub $name: $type,)+
            }
        )+

        /// The tuning of every search.
        pub(crate) const TUNING: Tuning = Tuning { $($group: $Group { $($name: $value,)+ },)+ };
    };
}

tuning! {
    /// How a search grows to fill a device. A device's *scale* is 1 for a CPU.
    device: DeviceTuning {
        /// The fits in a generation at scale 1, roughly. A device's width over this is its scale.
        children: usize = 256,
        /// The largest scale. The host breeds every child, so a wider generation would only wait for it.
        widest_scale: usize = 32,
        /// The most by which the screening rows grow, since screening must stay cheaper than confirming.
        most_screening_growth: usize = 4,
    }

    /// How many rows each stage sees, at scale 1.
    rows: RowTuning {
        /// Every child is fitted on so few, since most children are poor enough to show it at once.
        screening: usize = 256,
        /// A probe needs more, since it picks the best of many features and would pick noise.
        probing: usize = 1024,
        /// These decide the archive. The limit keeps a generation's cost apart from the table's length.
        confirming: usize = 4096,
        /// The linear models are chosen on so many, shared among the parts, so many classes stay quick.
        forward_selection: usize = 12 * 4096,
        /// Formulas are finished on so many. Beyond, a constant gains no digit that matters.
        finishing: usize = 20_000,
        /// Classifiers are compared on so many, since each candidate is a joint fit of all classes.
        joint_fit: usize = 5000,
        /// One row in so many is held out of the search, to check the error on new data.
        held_out_one_in: usize = 10,
        /// With fewer rows none are held out: they would say too little, and be missed too much.
        least_to_hold_out: usize = 80,
        /// The same where the user gave groups or an order, and so asked for that check.
        least_to_hold_out_when_asked: usize = 24,
        /// If any are held out, then at least so many.
        least_held_out: usize = 5,
        /// The noise model is chosen on so many, which show any difference that would change a fit.
        noise: usize = 2048,
        /// Dependence among rows is judged on so many, since that needs every formula's slopes on each.
        dependence: usize = 4096,
    }

    /// How many children each source proposes in a generation, at scale 1.
    sources: SourceTuning {
        /// Children of crossover and mutation are the cheapest to make, so they are most of a generation.
        varied: usize = 224,
        /// The share of them that are random formulas, which bring in parts that no parent has.
        newcomer_share: f64 = 0.03,
        /// The share that come from crossover. The rest are mutations.
        crossover_share: f64 = 0.25,
        /// The chance of one more mutation, so that a child can cross a step that is worse by itself.
        mutate_again: f64 = 0.2,
        /// The chance that a new function is one of the piecewise defaults, such as `max`. Most laws are smooth, and
        /// the scans of `shapes` place a knot better than chance does.
        piecewise_share: f64 = 0.02,
        /// The share in which one of a template's own constants jumps, since no other move reaches them.
        named_constant_share: f64 = 0.1,
        /// Probes run on the host, so their number grows only as the square root of the scale.
        probes: usize = 48,
        /// The features that a generation makes for each probe. Probes share them, since each is evaluated once.
        features_made_per_probe: usize = 3,
        /// The features that one probe tries. Each costs a few dot products, far less than a fit.
        features_per_probe: usize = 36,
        /// The features that it tries where dimensions are kept, which have to be made for it alone.
        dimensional_features_per_probe: usize = 12,
        /// Products of power laws in the first generation after a start, when there are no parents yet.
        first_seeds: usize = 96,
        /// The same in each later generation, when parents are the better guide.
        later_seeds: usize = 4,
        /// Parents whose exponents are relaxed. Each costs a fit with many constants, and gives three children.
        relaxed_parents: usize = 14,
        /// The most variables in a fit in log space, which keeps a wide table's seeds short.
        most_log_linear_variables: usize = 24,
        /// The rows of that fit. It is only a starting point.
        log_linear_rows: usize = 512,
        /// The most variables in a ratio of linear functions. With more it would be no short formula.
        most_ratio_variables: usize = 8,
        /// Such a ratio is offered only if its median relative error is below this, since it is a poor approximation.
        close_ratio: f64 = 0.02,
    }

    /// How the curves of one variable are scanned.
    shapes: ShapeTuning {
        /// Scans in a generation. Each costs about as much as five fits, and gives one child.
        scans: usize = 3,
        /// The share of them that make a parent's variable level off, which is the shortest way to add a bend.
        clamp_share: f64 = 0.4,
        /// The curves that one scan tries. A fit reaches the optimum from the nearest of so many.
        curves: usize = 64,
        /// The variables among which a scan shares them, so that on a wide table each still gets a few.
        most_axes: usize = 6,
        /// A variable with fewer distinct values shows no curve.
        least_values: usize = 4,
        /// The values that are sorted to find the quantiles of all variables, so that a wide table starts soon.
        most_axis_values: usize = 1 << 17,
        /// The frequencies tried for each further cycle over the range. A periodogram's peak is one cycle wide.
        frequencies_per_cycle: f64 = 3.0,
        /// Among several variables, one is pursued if a single curve of it explains this share of the target.
        leading_gain: f64 = 0.5,
        /// The chance of a pursuit after a restart. It finds much the same again, which a restart is meant to leave.
        pursuit_after_restart: f64 = 0.25,
        /// The frequencies in a pursuit, which reach Nyquist's on up to 340 rows.
        pursued_frequencies: usize = 512,
        /// The peaks in a pursuit, of which the narrowest spans a sixtieth of the rows.
        pursued_peaks: usize = 256,
        /// The most motifs in a pursued formula. Later scans can add more.
        most_motifs: usize = 3,
        /// The motifs that are fitted in each place. The score test holds the host's shape, so its best may not win.
        motifs_per_host: usize = 3,
        /// The formulas with one more motif that become children.
        kept_per_stage: usize = 24,
        /// The best of those, which get yet another.
        leaders: usize = 4,
        /// A curve starts a cell of its grid from its optimum, so it gets more steps than a child.
        steps: usize = 20,
        /// The share of the loss that a step must promise. Rival curves often differ by little.
        tolerance: f64 = 1e-3,
    }

    /// How sums of enumerated terms are found. Work is counted in fits of children, and prices in chi-squared.
    sparse: SparseTuning {
        /// On fewer rows, one of so many terms would fit by chance.
        least_rows: usize = 32,
        /// Terms are chosen on so many rows.
        rows: usize = 256,
        /// They are screened on so many, on which the best of a million explains a third by chance.
        screened_rows: usize = 64,
        /// The library grows as a high power of the variables.
        most_variables: usize = 12,
        /// The library holds the monomials of each degree for as long as they are at most so many.
        most_monomials: usize = 1500,
        /// The other formulas in it.
        most_arguments: usize = 4000,
        /// The same in a library over a few of the variables, which is made anew for each regression.
        most_separated_arguments: usize = 1500,
        /// The terms that such a regression adds.
        separated_steps: usize = 5,
        /// It ends with a search for two exact terms, among its factors times so many monomials.
        separated_powers: usize = 13,
        /// A composite leaf is kept if some curve of it has at most so many times the best parent's loss,
        composite_slack: f64 = 1.5,
        /// or leaves less than this share, since a polynomial follows a curve only so far.
        composite_share: f64 = 1e-3,
        /// A larger leaf is most of a formula.
        largest_composite: usize = 17,
        /// The work of making its library.
        work_per_library: f64 = 100.0,
        /// Every step tries the present terms times so many of the cheapest monomials,
        short_monomials: usize = 256,
        /// and times so many of the cheapest other factors.
        short_factors: usize = 256,
        /// The share of regressions that begin with real exponents,
        relaxed_share: f64 = 0.7,
        /// of which this share add only powers of variables,
        only_powers_share: f64 = 0.75,
        /// for up to so many terms,
        most_relaxed_terms: usize = 6,
        /// in so many tries,
        relaxed_tries: usize = 7,
        /// which get so many steps after each new one.
        relaxed_steps: usize = 30,
        /// The terms that such a regression then adds with round exponents.
        steps_after_relaxing: usize = 3,
        /// The work of fitting each real exponent.
        work_per_relaxed_exponent: f64 = 1.5,
        /// The factors that a regression in logarithms adds.
        most_factors: usize = 4,
        /// So many of its shortest products then have a bracket's exponents fitted.
        relaxed_products: usize = 3,
        /// Each of its steps joins a few small formulas to so many others.
        near_arguments: usize = 600,
        /// It also adds so many monomials to twice as many functions.
        near_addends: usize = 48,
        /// A search for two exact terms multiplies all monomials and factors by about so many.
        paired_partners: usize = 32,
        /// The terms that may stand beside a root there. They and their products must leave some screened rows free.
        most_parts_beside_root: usize = 8,
        /// Such terms are taken if they save this deviance, which leaves only the rounding of the data.
        completing_saving: f64 = 16.0,
        /// The terms that it tries for the work of one fit: products, and others.
        paired_per_fit: [f64; 2] = [600.0, 150.0],
        /// A step is weak if it saves less deviance than this, and a wide scan then follows.
        weak_saving: f64 = 0.25,
        /// A regression ends after so many in a row.
        most_weak_steps: usize = 2,
        /// The chance of a wide scan in any other step, since imitations can go on gaining.
        wide_share: f64 = 0.2,
        /// One regression makes at most so many, since each costs as much as ten other steps.
        most_wide_scans: usize = 3,
        /// Each regression compares terms as if it had a random number of rows between these.
        greeds: [f64; 2] = [8.0, 80.0],
        /// Where rows count by their sizes, the floor under those is at one of these quantiles.
        floor_quantiles: [f64; 3] = [0.05, 0.25, 0.5],
        /// The chance that they count by the size of a hole's content and not of the target: for measurements, and for exact data.
        own_error_shares: [f64; 2] = [0.4, 0.75],
        /// The chance that the plain terms beside a hole come from a robust fit, if a parent's errors have heavy tails.
        robust_share: f64 = 0.5,
        /// The terms that such a fit adds. It is reweighted twice as often.
        robust_steps: usize = 5,
        /// A wide scan multiplies all monomials by about so many,
        scanned_monomials: usize = 48,
        /// and all other factors by about so many.
        scanned_factors: usize = 32,
        /// An enumeration joins all formulas of the library to about so many.
        scanned_arguments: usize = 64,
        /// The formulas for which one scan of an inner constant is made.
        tuned_arguments: usize = 400,
        /// The frequencies in such a scan, which reach a cycle for every few rows.
        frequencies: usize = 96,
        /// The best terms of a screening that are tried on all the rows.
        confirmed_terms: usize = 16,
        /// What a unit of cost in the library counts for in a screening.
        price_per_cost: f64 = 3.0,
        /// What a term must save beside the price of its shape.
        price_per_term: f64 = 8.0,
        /// A sum may pass through so many terms, which is more than a formula has room for.
        most_terms: usize = 14,
        /// The terms that one regression adds.
        most_steps: usize = 20,
        /// Below this share of the target's squares is rounding.
        floor: f64 = 1e-24,
        /// A regression goes on after a function of two formulas that has saved this deviance.
        promising_saving: f64 = 0.4,
        /// A regression that leaves less than this share has come close.
        close_share: f64 = 0.02,
        /// A formula may bring in a reserved operator if it leaves less than this share of the variance.
        unexplained_by_a_law: f64 = 5e-3,
        /// Where the context has constants too, its terms are then fitted again so many times.
        settling_steps: usize = 3,
        /// A parent is the best of so many.
        tournament: usize = 3,
        /// Products of curves are tried while the best formula leaves more than this share unexplained.
        loose_fit: f64 = 2e-3,
        /// The curves that one such regression makes,
        curves: usize = 320,
        /// and how many of them it multiplies all by.
        scanned_curves: usize = 40,
        /// The parents whose factors are offered to one regression.
        donors: usize = 3,
        /// The sums of one regression that become children.
        children: usize = 5,
        /// The monomials of a rational function's dividend, and of its divisor, before any is dropped.
        most_dividend_terms: usize = 85,
        /// A divisor that keeps more is an approximation.
        most_divisor_terms: usize = 7,
        /// A divisor is used only if the relation leaves less than this share, since a loose one has its poles astray.
        close_ratio: f64 = 1e-2,
        /// The work of backsolving a formula.
        work_per_goal: f64 = 10.0,
        /// That of rounding a parent's constants.
        work_per_parent: f64 = 3.0,
        /// That of fitting the constants inside a sum,
        work_per_refinement: f64 = 8.0,
        /// which takes at most so many steps.
        refining_steps: usize = 12,
        /// That of one scan, apart from its screening.
        work_per_scan: f64 = 8.0,
        /// The products that are screened for the work of one fit.
        products_per_fit: f64 = 1500.0,
        /// The same for formulas with an outer function.
        functions_per_fit: f64 = 800.0,
    }

    /// How sources earn their work, which is counted in fits of children.
    budget: BudgetTuning {
        /// What a child of `probes` costs, with the fit that every child gets.
        fits_per_probe: f64 = 3.0,
        /// The same for `power-laws`.
        fits_per_power_law: f64 = 3.5,
        /// Each source makes its sparse regressions in one generation of so many, so that there are attempts for every thread.
        period: u64 = 8,
        /// The first of those. The generations before it solve the easiest laws.
        first_burst: u64 = 3,
        /// What an attempt is taken to cost before any has been made.
        first_cost: f64 = 300.0,
        /// The least that one is taken to cost, since many that found nothing to do say little of the next.
        least_cost: f64 = 50.0,
        /// The most generations' worth of work that can be saved up.
        most_savings: f64 = 32.0,
        /// The share of the usual improvements for each unit of work at which a source keeps its share. The usual
        /// ones are small steps.
        discount: f64 = 0.1,
        /// The improvements that each is credited with and expected to have made, so that the first few decide little.
        prior: f64 = 2.0,
        /// The greatest multiple of its share that a source can earn.
        most_merit: f64 = 2.0,
        /// The least that it keeps,
        least_merit: f64 = 0.15,
        /// and the same where the data may be exact, since there one law can end a long drought.
        least_merit_if_exact: f64 = 0.5,
    }

    /// How far constants are fitted. A tolerance is the share of the loss that a step must promise to save.
    fitting: FittingTuning {
        /// A child starts near its parent's optimum, so it needs few Levenberg-Marquardt steps at each stage.
        child_steps: usize = 6,
        /// Screening only has to tell whether a child may beat its elite.
        screening_tolerance: f64 = 3e-3,
        /// Confirming sets the score that later children must beat, so it goes further.
        confirming_tolerance: f64 = 5e-4,
        /// The cutoff is raised by this factor, as a first step promises a little less than several give.
        cutoff_slack: f64 = 1.05,
        /// Relaxed exponents start far from their optimum, so they get more steps than a child.
        relaxed_steps: usize = 12,
        /// They are about to be rounded, so a rough fit will do.
        relaxed_tolerance: f64 = 0.01,
        /// A user's starting formula may have rough values, which under a given loss converge slowly.
        start_steps: usize = 300,
        /// A formula may have one constant for so many rows. With more it could interpolate them.
        rows_per_constant: usize = 2,
    }

    /// The limit on size, which starts low so that long imitations do not crowd out short formulas.
    growth: GrowthTuning {
        /// The limit just after a start, apart from the columns' share.
        initial_size: f64 = 10.0,
        /// What each column adds, so that a product of all of them fits at once.
        size_per_column: f64 = 2.5,
        /// Columns beyond so many add nothing, since a short law reads few.
        most_columns: usize = 8,
        /// What each generation adds at first.
        size_per_generation: f64 = 0.3,
        /// The limit is at least the age less this, so a search that finds no short law soon has the full size.
        lag: f64 = 24.0,
        /// A short formula has coefficients of 1 that its parametrised form writes out. So under a small
        /// limit of the user's, that form may be about twice as large, up to this size.
        parametrised_allowance: usize = 24,
    }

    /// What the archive keeps, and how parents are drawn from it.
    archive: ArchiveTuning {
        /// The share of a shape's price that the search charges, since a parent need only lead somewhere.
        shape_share: f64 = 0.7,
        /// What the search charges for each node, in chi-squared, so that nodes which do nothing lose.
        price_per_node: f64 = 0.7,
        /// A formula with a pole is recommended only if it is exact, so its loss counts so many times over.
        pole_factor: f64 = 2.0,
        /// Formulas up to this size are also kept by their number of constants, since a law has few.
        short_size: usize = 15,
        /// The shortlist holds so many shapes with each number of constants, which is room for a law and its rivals.
        shortlist_places: usize = 10,
        /// A formula whose description is this much longer than the best one's has no chance in the finish.
        shortlist_margin: f64 = 30.0,
        /// Larger formulas are not shortlisted. They are seldom laws, and differ little from the front's.
        shortlist_size: usize = 26,
        /// The formulas with round constants that the finish takes as their sources found them.
        finished_nominees: usize = 5,
        /// A parent is drawn under a random size of at least this, since smaller formulas have little to vary.
        least_parent_size: usize = 4,
        /// A tournament's size is 2 to a power below this, so sizes of 1 to 64 mix exploring with climbing.
        tournament_powers: usize = 7,
        /// The chance that a parent comes from the front of all niches, which keeps the best in use.
        overall_share: f64 = 0.2,
        /// The memory of fitted formulas is cleared at this many, so that a long run does not grow.
        most_seen: usize = 1 << 21,
    }

    /// When a search starts afresh or ends. A close fit that is not exact is usually an imitation of a law,
    /// and a loose fit is usually all that noisy data allow. So a closer fit must show more progress, sooner.
    restarts: RestartTuning {
        /// Stagnation does not count for so many generations after a start, while the limit on size grows.
        youth: u64 = 40,
        /// The unexplained share of the loss is held within these, so that patience is neither nil nor endless.
        unexplained_range: [f64; 2] = [1e-6, 0.5],
        /// The score must fall by this times the squared log of that share to count as progress.
        least_progress: f64 = 0.005,
        /// The generations without progress that even the closest fit is given.
        least_patience: f64 = 30.0,
        /// The further generations for a loose fit, times the square root of that share.
        loose_patience: f64 = 600.0,
        /// Generations spent looking for a shorter form of an exact formula, since the first is seldom it.
        after_exact: u64 = 12,
        /// An exact formula above this size may be an imitation, or a law multiplied out.
        usual_exact_size: usize = 20,
        /// The further generations for the square of the nodes above it.
        after_exact_per_square: f64 = 0.15,
        /// The most generations in all, which the default limit on size reaches.
        most_after_exact: u64 = 300,
        /// A description must shorten by this for the answer to count as changed.
        least_change: f64 = 2.0,
        /// The generations for which an answer must stand before the search ends, however little the table holds.
        least_settling: f64 = 80.0,
        /// The further generations are the square of the table's information, in chi-squared, over this. The more it
        /// holds, the dearer and so the rarer a formula it could pay for.
        information_per_settling: f64 = 10.0,
        /// The rounds between migrations, which let each island go its own way meanwhile.
        migration_interval: u64 = 10,
    }

    /// When a fit counts as exact.
    exactness: ExactnessTuning {
        /// The share of the target's variance that may be left, which allows for data written with 11 digits.
        exact: f64 = 1e-20,
        /// What is left below this share is the rounding of the table's digits, in which no row is an outlier.
        rounded: f64 = 1e-10,
        /// Each row must also be within this share of its own value, so that large rows do not hide small ones.
        each_row: f64 = 1e-8,
        /// A fit this close may keep a pole: it is exact for a table that was written with four digits.
        nearly_exact: f64 = 1e-7,
        /// Only a member within this factor of the search's rounding is refitted in float64 to test it.
        worth_testing: f64 = 100.0,
        /// The rows beyond its constants that an exact formula needs, or it may only interpolate.
        spare_rows: usize = 2,
        /// Classes count as separated once the log loss of all rows together is below this.
        separated: f64 = 1.0,
    }

    /// How the noise model is chosen. Prices are in units of chi-squared.
    noise: NoiseTuning {
        /// A second search, under proportional noise, needs this deviance for each row between the two models. With
        /// less, both would find the same formulas.
        least_contrast: f64 = 0.8,
        /// A table with more inputs has one search, since each keeps several copies of its rows.
        most_inputs: usize = 2000,
        /// Both searches make every one of so many first steps, since neither has shown its worth yet.
        opening: u64 = 6,
        /// The steps between the generations of a search that is only just behind.
        least_interval: f64 = 2.0,
        /// What each unit of deviance for each row by which it is behind adds to those.
        interval_per_deviance: f64 = 10.0,
        /// The most steps between them, so that it can still take the lead.
        most_interval: f64 = 16.0,
        /// The price of any kind but even noise, which is the simplest to state.
        kind_price: f64 = 4.0,
        /// The further price of counting noise in a target that holds no whole numbers.
        fractional_counts_price: f64 = 4.0,
        /// The price of a floor, which is one more constant.
        floor_price: f64 = 4.0,
        /// The floors that are tried, as quantiles of the target's magnitude.
        floor_quantiles: [f64; 3] = [0.05, 0.2, 0.5],
        /// What counts save if their variance is their mean, so that it need not be fitted.
        poisson_bonus: f64 = 5.0,
        /// The deviance for each row by which a model must beat even noise, if the error is all the formula's shortfall.
        handicap: f64 = 1.2,
        /// A formula that leaves this share of the variance is taken to be no law, so its error counts as shortfall, and more if it leaves more.
        loose_fit: f64 = 0.1,
        /// At most this share of the spare rows are outliers. More are a second population, and then none is one.
        most_outliers: f64 = 0.15,
        /// The price of each, beyond naming its row.
        outlier_price: f64 = 10.0,
        /// Outliers must at least halve the variance together, or they hardly move a fit.
        outliers_price_per_row: f64 = 0.7,
        /// Residuals that neighbours share by more than this are no outliers.
        most_shortfall_of_outliers: f64 = 0.15,
        /// With so many outliers, a formula that leaves a quarter of their squares has found a pattern in them.
        outliers_for_a_pattern: usize = 5,
        /// A model is dropped if the recommended formula scatters so many times as far as the one that suggested it.
        most_scatter_growth: f64 = 1.7,
        /// While outliers are sought, a row counts for less beyond so many deviations.
        wary_limit: f64 = 2.0,
        /// The finalists that are refitted under each model have so many rows together, since on few rows the
        /// order before the refit says little.
        refitted_rows: usize = 1000,
        /// Beyond so many rows only the fronts and a few other finalists enter, since the rest differ little from those.
        rows_for_all_finalists: usize = 256,
        /// Those few.
        other_finalists: usize = 4,
        /// The refitted ones are at least so many.
        least_pilots: usize = 2,
        /// They are at most so many.
        most_pilots: usize = 12,
        /// The turns of fitting constants and weights, which agree almost at once.
        passes: usize = 2,
        /// The same with outliers, which let go of a fit only by degrees.
        outlier_passes: usize = 4,
        /// The steps of each fit, which starts near its optimum.
        steps: usize = 6,
        /// Under noise that grows, rows can show a pole. A formula may keep one if it leaves less than this share,
        pole_share: f64 = 0.02,
        /// and if every formula without one has so many times its loss,
        pole_factor: f64 = 4.0,
        /// on at least so many rows, so that some lie near it.
        pole_rows: usize = 60,
    }

    /// When rows count as dependent, and what they are then worth.
    dependence: DependenceTuning {
        /// A dependence that was not given must be so many standard errors from none.
        significance: f64 = 3.0,
        /// It must also raise a variance by this factor, or it would change little.
        least_design_effect: f64 = 1.6,
        /// Fewer sets of equal inputs are the settings of an experiment, and no batches.
        least_batches: usize = 6,
        /// Batches have so many rows on average.
        least_batch_size: usize = 3,
        /// Rows repeat if at most this share of them differ in their inputs,
        most_distinct: f64 = 0.8,
        /// and the residuals of equal ones have this correlation, which honest replicates do not.
        repeat_correlation: f64 = 0.9,
        /// Clusters are left out in so many folds at most, each of which costs a solve.
        most_folds: usize = 20,
        /// A series is left out in so many blocks, which are long enough that neighbours give little away.
        blocks: usize = 8,
        /// Unrelated random walks seem to be worth about so many independent rows, which therefore count for nothing.
        spurious_levels: f64 = 15.0,
        /// What any formula but a constant pays further on a series, since a fitted correlation flatters it (Dickey and Fuller).
        serial_price: f64 = 5.0,
    }

    /// Which formulas are shown beside the recommended one. Margins are in units of chi-squared.
    rivals: RivalTuning {
        /// More would not be read.
        most: usize = 5,
        /// A larger formula is no short form.
        most_size: usize = 24,
        /// The data cannot tell a formula from the recommended one if it fits no worse than by this.
        most_chi_squared: f64 = 7.0,
        /// One whose description is longer by this is too unlikely a form to be shown, or to take its place.
        length_margin: f64 = 20.0,
    }

    /// The penalty for predicting wildly just outside the data.
    extrapolation: ExtrapolationTuning {
        /// How far beyond the target's range a prediction may lie, in widths of it, since laws do leave it.
        margin: f64 = 0.5,
        /// The most widths that one prediction counts, so that one wild value does not decide alone.
        most_excess: f64 = 10.0,
        /// The scale of the cap on the penalty.
        cap: f64 = 10.0,
        /// The cap falls as this power of the unexplained share, since a closer fit is believed further out.
        cap_power: f64 = 0.75,
        /// How many of a column's most extreme values show how far the next record may lie beyond them.
        tail: usize = 4,
    }

    /// What a formula's shape costs in the choice, in units of chi-squared.
    prices: PriceTuning {
        /// What a nat of choice among variables costs. It would be 2 if the columns were independent.
        per_nat: f64 = 1.5,
        /// A constant inside a function can follow noise further than leaving one row out shows.
        inner_constant: f64 = 8.0,
        /// In a close fit every constant already pays for its digits, so an inner one is let off up to this much,
        most_relief: f64 = 6.0,
        /// at this rate for each nat by which the formula cuts the variance.
        relief_per_nat: f64 = 2.0,
        /// Most laws have so many constants, or fewer.
        usual_constants: usize = 2,
        /// The price of each further one.
        constant: f64 = 3.0,
        /// The least price of a variable that is used again. Imitations need that, and laws seldom do.
        repeated_variable: f64 = 6.0,
        /// The price of adding a term that is no constant.
        term: f64 = 2.0,
        /// What any formula but a constant pays, so that noise seldom passes for a relation.
        relation: f64 = 9.0,
        /// On fewer rows than this, that price falls toward nothing at two, or a clear line would give a constant.
        rows_for_relation: f64 = 8.0,
        /// The same for the price of a shape. So few rows could pay for no curve at all.
        rows_for_shape: f64 = 12.0,
        /// A loose fit to several inputs is an approximation and no law, so further terms are less surprising. Its
        /// price is cut by up to this share,
        approximation_discount: f64 = 0.2,
        /// which falls to nothing as the fit cuts the variance by so many nats.
        nats_of_a_law: f64 = 7.0,
        /// However heavy the tails of its errors, a row is worth this share of a Gaussian one.
        least_trust: f64 = 0.3,
        /// The price of dividing by a factor.
        reciprocal: f64 = 3.0,
        /// What each nat of an exponent costs: of its height, and of its numerator times its denominator.
        per_exponent_nat: f64 = 10.0,
        /// The most that a low round exponent costs, so that it is never dearer than one that is fitted.
        dearest_round_exponent: f64 = 11.0,
        /// The share of its price that an exponent is let off if it comes again, as in `x**2/y**2` or `x**2 + y**2`.
        repeated_exponent_discount: f64 = 0.7,
        /// The further price of a wave, a piece of which can imitate any smooth curve.
        wave: f64 = 4.0,
        /// The price of a number that was snapped to something other than 1, since some round one is often near.
        round_number: f64 = 5.0,
        /// The further price of a function of a function, which laws seldom hold.
        nesting: f64 = 5.0,
        /// A formula whose constants need dimensions is less likely to be the law.
        inconsistent_dimensions: f64 = 8.0,
        /// On many rows any gain is significant, so a node must also save this share of the loss.
        readability: f64 = 0.001,
    }

    /// When a constant becomes a round number. Allowances are in units of chi-squared.
    snapping: SnappingTuning {
        /// A free constant costs the log of the rows, as in the Bayesian criterion, but at least this.
        least_price: f64 = 4.0,
        /// The further allowance for 0, which removes a whole term.
        zero_bonus: f64 = 4.0,
        /// The further allowance for a whole exponent, which laws have more often than a half.
        whole_exponent_bonus: f64 = 2.0,
        /// A coefficient becomes 1 only if its standard error is below this, or any vague one would.
        unit_error: f64 = 0.05,
        /// Closed forms are sought within so many standard errors.
        reach: f64 = 4.0,
        /// A closed form needs so many nats of evidence beyond its cost, so that chance seldom gives one.
        least_evidence: f64 = 5.0,
        /// The allowance that it loses for each nat of its cost, so that the simpler of two wins.
        price_per_cost: f64 = 0.1,
        /// On up to so many rows, one or two with great leverage can make a constant seem well known.
        few_rows: usize = 50,
        /// On those, an exponent's standard error counts as at least this.
        least_exponent_error: f64 = 0.005,
        /// Snapping ends after so many refused moves, since the cheapest were tried first.
        most_failures: usize = 12,
        /// The steps of the refit after a move, which starts from the linear model's optimum.
        steps: usize = 10,
    }

    /// When a formula is rewritten in the form that people write.
    forms: FormTuning {
        /// The size that such a form may add, which is that of one shift or scale.
        further_size: usize = 2,
        /// The chi-squared that it may lose, which is what a term may lose by snapping to 0 on few rows.
        allowance: f64 = 8.0,
        /// The steps of its refit, which starts at or beside the optimum.
        steps: usize = 10,
        /// How often one rule is applied to a formula, which bounds the time that a long one takes.
        most_applications: usize = 8,
        /// A rate must be within this share of the logarithm of a whole base, which few are by chance.
        whole_base_tolerance: f64 = 1e-4,
        /// A rise is tried as one from 0 if it starts within this share of its plateau from there.
        rise_tolerance: f64 = 0.25,
        /// A fitted threshold needs so many rows on each side. It and a slope could match any two.
        least_rows_beyond: usize = 3,
        /// The rows resolve a wave up to so many cycles for each. A grid's limit is a half, and uneven rows see further.
        most_cycles_per_row: f64 = 0.75,
        /// A faster wave must divide the loss by this.
        fast_wave_gain: f64 = 10.0,
        /// It must also save this chi-squared, which the best of a million frequencies does not by chance.
        fast_wave_evidence: f64 = 50.0,
        /// The search keeps a faster wave only in a formula that leaves less than this share unexplained.
        fast_wave_unexplained: f64 = 1e-3,
    }

    /// The rest of a regression's finish.
    finish: FinishTuning {
        /// A finalist is refitted in other units and on more rows, so it gets more steps than a child.
        polishing_steps: usize = 30,
        /// The steps of the last fit, where the sample is the whole table.
        final_steps: usize = 20,
        /// The same on a larger table. Each is a pass over it, and from so near gains several digits.
        final_steps_on_all_rows: usize = 2,
        /// The steps of the fit that is checked on the held-out rows, which starts beside its optimum.
        held_out_steps: usize = 10,
        /// It ends when a step promises less than this share of the loss, which those rows could not show.
        held_out_tolerance: f64 = 1e-4,
        /// The generations of a template's calibration if a search for its holes follows, and will refine it.
        calibration_with_holes: u64 = 6,
        /// The same if it has only groups, each of which is then calibrated again.
        calibration_with_groups: u64 = 100,
        /// The same if the calibration is the whole search.
        calibration_alone: u64 = 400,
    }

    /// The joint fit that makes one classifier from the searches for each class.
    classes: ClassTuning {
        /// Joint fits start from the best formulas at each of these prices of a node, from long to short.
        node_prices: [f64; 5] = [0.0, 1.0, 3.0, 10.0, 40.0],
        /// Up to this price they are also tried beside the linear model, which supplies many weak effects.
        dearest_beside_linear: f64 = 3.0,
        /// Formulas up to this size are also tried without a constant term, which an exact boundary may lack.
        short_size: usize = 30,
        /// With up to so many coefficients every class is offered every variable. A fit costs their cube.
        most_linear: usize = 400,
        /// The share of its nodes that a classifier keeps at each pruning, which spaces the front evenly.
        kept_share: f64 = 0.75,
        /// The share of its price that a term's shape is charged, since the ridge already restrains it.
        shape_share: f64 = 0.7,
    }
}
