//! What tunes the finish: the noise model, the choice of a formula and its form.

groups! {
    /// How the noise model is chosen. Prices are in units of chi-squared.
    NoiseTuning {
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
    DependenceTuning {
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
    RivalTuning {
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
    ExtrapolationTuning {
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
    PriceTuning {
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
    SnappingTuning {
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
    FormTuning {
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
        /// Two subtrees are tried as one value if their constants differ by less than this share.
        copy_tolerance: f64 = 0.1,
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
    FinishTuning {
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
        /// The same if it has only groups, of which several get a search each.
        calibration_with_groups: u64 = 100,
        /// The same if the calibration is the whole search.
        calibration_alone: u64 = 400,
    }

    /// The joint fit that makes one classifier from the searches for each class.
    ClassTuning {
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
