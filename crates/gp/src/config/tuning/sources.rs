//! What tunes the sources of children.

groups! {
    /// How many children each source proposes in a generation, at scale 1.
    SourceTuning {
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
    ShapeTuning {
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
    SparseTuning {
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

    /// Islands of programs on a wide processor. Ranks have 1,024 steps to a doubling of the error.
    ProgramTuning {
        /// The generations of an island. For the same work, long runs find more than short ones.
        generations: usize = 512,
        /// What each unit of a program's cost adds to its rank.
        price: u32 = 60,
        /// What each place tolerates beyond the one before it.
        heat: u32 = 2,
        /// The fewest goals of a generation, among which its islands are shared. Each costs the host a few milliseconds.
        least_goals: usize = 32,
        /// A broad device gets a goal for so many islands. Many goals with few islands find more than few with many.
        islands_per_goal: usize = 8,
        /// The chance that a goal is made from a lead, and not from the archive.
        lead_share: f64 = 0.5,
        /// The chance that a goal is to find again a part of its parent that looks like an imitation.
        imitation_share: f64 = 0.35,
        /// The leads that are kept.
        leads: usize = 16,
        /// What each node adds to a lead's score, in which 1 is a factor of e in the error.
        lead_price: f64 = 0.03,
        /// What each generation adds to it, so that an imitation gives way in time.
        lead_ageing: f64 = 0.1,
        /// The best programs of so many of a goal's islands go on, and the device fits their constants.
        elites: usize = 8,
        /// So many of those are first fitted and pruned on the host, which can tell an exact one.
        regressed_elites: usize = 2,
        /// The chance that a close fit then gets further terms, which is most of the host's work for it.
        completed_share: f64 = 0.15,
        /// The chance that the islands also start from parts of the parents.
        seeded_share: f64 = 0.5,
        /// The arguments that a wide scan joins to all the others, for each unit of breadth.
        partners_per_breadth: usize = 16,
    }

    /// How sources earn their work, which is counted in fits of children.
    BudgetTuning {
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
}
