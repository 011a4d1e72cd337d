//! What tunes the generations: their width, their fits, the archive and the restarts.

groups! {
    /// How a search grows to fill a device. A device's *scale* is 1 for a CPU.
    DeviceTuning {
        /// The fits in a generation at scale 1, roughly. A device's width over this is its scale.
        children: usize = 256,
        /// The largest scale. The host breeds every child, so a wider generation would only wait for it.
        widest_scale: usize = 32,
        /// The most by which the screening rows grow, since screening must stay cheaper than confirming.
        most_screening_growth: usize = 4,
        /// A GPU screens once in so many generations of the host's, where no clock may decide. They take about as long.
        pace: u64 = 16,
    }

    /// How many rows each stage sees, at scale 1.
    RowTuning {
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

    /// How far constants are fitted. A tolerance is the share of the loss that a step must promise to save.
    FittingTuning {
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
    GrowthTuning {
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
    ArchiveTuning {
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
    RestartTuning {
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
        /// A follower makes so many generations before it restarts, since the root may restart within each of them.
        follower_youth: u64 = 4,
    }

    /// When a fit counts as exact.
    ExactnessTuning {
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
}
