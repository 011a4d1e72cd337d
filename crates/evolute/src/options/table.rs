//! The table of options: a row for each, in the order of `--help`.
//!
//! | In a row | Means |
//! |---|---|
//! | The doc comment | The documentation of the field, and of the builder's method |
//! | `#[serde(skip)]` | A resumed run may change it, so it is in no identity, setup or record |
//! | `name: Type` | The field of [`Options`], and the name in Python and in stored files, so it never changes |
//! | `jobs` | The builders, and so the commands, that take it |
//! | `setter` | The method that those builders get. Each call adds to a `Vec`, or replaces another value |
//! | `flag` and what follows | Fields of [`Spec`](super::Spec) |
//!
//! The type is a `bool`, an `Option` or a `Vec`, and an option that is not given is `false`, `None` or
//! empty. That must mean what Evolute did before the option existed, since older files lack it.

use std::path::PathBuf;
use std::time::Duration;

use super::expand::options;
use super::{Devices, Kind, Noise, Syntax, Task};

options! {
    Main {
        /// The column of the time, as numbers or dates: by default one that is named `t` or `time`.
        along: Option<String> {
            jobs: [Calibrate, Dynamics, Invariant],
            setter: along(column: impl Into<String>),
            flag: "--along COL",
            help: "The column of the time",
            default: "one that is named t or time",
        }
        /// A column that names each row's run. Each run starts from states of its own.
        runs: Option<String> {
            jobs: [Calibrate, Dynamics, Invariant],
            setter: runs(column: impl Into<String>),
            flag: "--runs COL",
            help: "A column that names each row's run, if there are several",
        }
        /// Chooses a column as a state. Once any is chosen, the rest are left out.
        states: Vec<String> {
            jobs: [Dynamics],
            setter: state(column: impl Into<String>),
            flag: "--states COLS",
            help: "The states, between commas",
            default: "every other column of numbers",
            syntax: Syntax::Names,
        }
        /// Chooses a column that drives the states and has no equation, such as a force, a dose or the time itself.
        inputs: Vec<String> {
            jobs: [Dynamics],
            setter: input(column: impl Into<String>),
            flag: "--inputs COLS",
            help: "Columns that drive the states and have no equation, such as a force or the time itself",
            syntax: Syntax::Names,
        }
        /// The order of the equations. It is 1 by default, or 2 for a lone state that turns back.
        derivative: Option<usize> {
            jobs: [Dynamics],
            setter: derivative(order: usize),
            flag: "--derivative 1|2",
            help: "The order of the equations; 2 is for positions whose velocities were not measured",
            default: "1, or 2 for a lone state that turns back",
        }
        /// The column to predict: by default the last.
        target: Option<String> {
            jobs: [Search, Learner, Compare, Calibrate],
            setter: target(column: impl Into<String>),
            flag: "--target COL",
            help: "The column to predict",
            default: "the last",
        }
        /// A column with each row's weight, such as 1 over its variance.
        weights: Option<String> {
            jobs: [Search, Learner, Compare, Calibrate],
            setter: weights(column: impl Into<String>),
            flag: "--weights COL",
            help: "A column with each row's weight, such as 1 over its variance",
        }
        /// The standard deviation of the target on each row: a column, or a formula such as `"0.05*y"`. It is taken
        /// as absolute, and gives a chi-squared. By default a column that is named as the target's error serves.
        sigma: Option<String> {
            jobs: [Search, Calibrate],
            setter: sigma(column_or_formula: impl Into<String>),
            flag: "--sigma COL|FORMULA",
            help: "The target's error bars, as one standard deviation on each row",
            default: "a column that is named as its error",
            may_start_with_dash: true,
        }
        /// The error bars of an input, such as `"x=x_err"` or `"x=0.01*x"`. The fit is then one of orthogonal distances.
        x_sigma: Vec<String> {
            jobs: [Calibrate],
            setter: x_sigma(input_and_sigma: impl Into<String>),
            flag: "--x-sigma INPUT=COL|FORMULA",
            help: "An input's error bars, such as x=x_err; repeat it for more",
        }
        /// How the scatter of the rows grows with the prediction. By default a search finds that out, and a calibration
        /// takes it as even.
        noise: Option<Noise> {
            jobs: [Search, Calibrate],
            setter: noise(noise: crate::Noise),
            flag: "--noise KIND",
            help: "How the target scatters: auto, even, proportional or counts",
            default: "auto",
        }
        /// A column that names each row's batch, patient or site. Whole groups are then held out together, and standard
        /// errors allow for what a group's rows share. It is no input unless it is chosen as one.
        groups: Option<String> {
            jobs: [Search, Compare, Calibrate],
            setter: groups(column: impl Into<String>),
            flag: "--groups COL",
            help: "A column that names each row's batch, so that whole groups are held out",
        }
        /// A column of numbers or dates that puts the rows in order. The last rows are then held out, and standard errors
        /// allow for errors that persist.
        order: Option<String> {
            jobs: [Search, Compare, Calibrate],
            setter: order(column: impl Into<String>),
            flag: "--order COL",
            help: "A column that puts the rows in order, such as a time, so that the last are held out",
        }
        /// Chooses a column as an input. Once any is chosen, the rest are left out.
        columns: Vec<String> {
            jobs: [Search, Learner, Compare, Invariant],
            setter: column(column: impl Into<String>),
            flag: "--columns COLS",
            help: "The inputs, between commas",
            default: "all that hold numbers, dates, truth values or categories",
            syntax: Syntax::Names,
        }
        /// Leaves a column out of the inputs.
        ignore: Vec<String> {
            jobs: [Search, Learner, Compare, Dynamics, Invariant],
            setter: ignore(column: impl Into<String>),
            flag: "--ignore COLS",
            help: "Columns to leave out of the inputs",
            syntax: Syntax::Names,
        }
        /// By default a target of text or of truth values is classified, and one of numbers is not.
        task: Option<Task> {
            jobs: [Search, Learner, Compare],
            setter: task(task: crate::Task),
            flag: "--task TASK",
            help: "regress or classify",
            default: "classify if the target is text",
        }
        /// Whether to weight the rows so that every class counts alike.
        balanced: bool {
            jobs: [Search, Learner, Compare],
            setter: balanced(balanced: bool),
            flag: "--balanced",
            help: "Weight the rows so that every class counts alike",
        }
        /// How formulas are bred: as trees by default.
        model: Option<Kind> {
            jobs: [Search],
            setter: kind(kind: crate::Kind),
            flag: "--model KIND",
            help: "The kind of model: tree, linear-gp, mlp, cnn or knn. For cnn, the data may also be a folder of PNG, JPEG or WAV files",
            default: "tree",
        }
        /// The operators to use, between commas: `"/,**,sqrt,exp,log,sin,cos,asin,acos,atan,tanh,abs,min,max,where"` by default.
        /// Fitted constants enter through `+`, `-` and `*`, so those are always used.
        operators: Option<String> {
            jobs: [Search, Dynamics, Invariant],
            setter: operators(list: impl Into<String>),
            flag: "--ops LIST",
            help: "The operators to use besides + - *",
            default: "/,**,sqrt,exp,log,sin,cos,asin,acos,atan,tanh,abs,min,max,where",
            may_start_with_dash: true,
        }
        /// The most operators, variables and constants in a formula, or in that of each class.
        max_size: Option<usize> {
            jobs: [Search, Dynamics, Invariant],
            setter: max_size(size: usize),
            flag: "--max-size N",
            help: "The most operators, variables and constants in a formula, for each class",
            default: "64",
        }
        /// Adds a quantity to derive from the parameters, with its errors, such as `"half = log(2)/k"`.
        derive: Vec<String> {
            jobs: [Calibrate],
            setter: derive(definition: impl Into<String>),
            flag: "--derive DEFINITION",
            help: r#"A quantity to derive, with its errors, such as "half = log(2)/k"; repeat it for more"#,
        }
        /// Adds a formula to the candidates that are ranked on the same rows.
        candidates: Vec<String> {
            jobs: [Calibrate],
            setter: candidate(formula: impl Into<String>),
            flag: "--or FORMULA",
            help: "Another model, to rank on the same rows; repeat it for more",
            may_start_with_dash: true,
        }
        /// The probability with which each interval holds the truth: 0.95 by default.
        level: Option<f64> {
            jobs: [Calibrate],
            setter: level(level: f64),
            flag: "--level LEVEL",
            help: "The probability with which each interval holds the truth",
            default: "0.95",
        }
        /// Stops the run after this long.
        #[serde(skip)]
        time: Option<Duration> {
            jobs: [Search, Learner, Compare, Calibrate, TourSearch, Dynamics, Invariant],
            setter: time(limit: std::time::Duration),
            flag: "--time SECONDS",
            help: "Stop after this long at most",
            default: "10, or no limit with --generations",
        }
        /// Stops a search after this many generations, or a network's training after this many epochs, and
        /// lifts the default limit on time.
        #[serde(skip)]
        generations: Option<u64> {
            jobs: [Search, Learner, Compare, Calibrate, TourSearch, Dynamics, Invariant],
            setter: generations(count: u64),
            flag: "--generations N",
            help: "Stop after this many generations at most",
        }
        /// The source of every random choice: 0 by default.
        seed: Option<u64> {
            jobs: [Search, Learner, Compare, Calibrate, TourSearch, Dynamics, Invariant],
            setter: seed(seed: u64),
            flag: "--seed N",
            help: "The source of every random choice",
            default: "0",
            syntax: Syntax::Whole,
        }
    }

    LongRuns {
        /// The file of a [`Checkpoint`](crate::Checkpoint), which a builder takes whole.
        #[serde(skip)]
        checkpoint: Option<PathBuf> {
            jobs: [Search, Learner, Minimizer, Dynamics, Invariant],
            flag: "--checkpoint FILE",
            help: "Keep the run's state in this file, at intervals and when it ends or is stopped",
        }
        /// The time between writes of that checkpoint.
        #[serde(skip)]
        checkpoint_every: Option<Duration> {
            jobs: [Search, Learner, Minimizer, Dynamics, Invariant],
            flag: "--checkpoint-every SECONDS",
            help: "The time between checkpoints",
            default: "30",
            requires: Some("checkpoint"),
        }
        /// Whether to go on from that checkpoint.
        #[serde(skip)]
        resume: bool {
            jobs: [Search, Learner, Minimizer, Dynamics, Invariant],
            flag: "--resume",
            help: "Go on from the checkpoint, if it exists. Limits count from the start of the first run",
            requires: Some("checkpoint"),
        }
        /// The number of populations that evolve apart and pass on their best. By default each device has one.
        #[serde(skip)]
        islands: Option<usize> {
            jobs: [Search],
            setter: islands(count: usize),
            flag: "--islands N",
            help: "Populations that evolve apart and pass on their best",
            default: "one for each device or worker",
        }
        /// Whether islands on several devices wait for each other, so that the seed and the generations
        /// decide the result. By default each runs at its own pace.
        #[serde(skip)]
        repeatable: bool {
            jobs: [Search],
            setter: repeatable(repeatable: bool),
            flag: "--repeatable",
            help: "Make islands wait for each other, so that the seed and the generations decide the result",
        }
        /// The address of a Dask scheduler. The caller connects to it, and gives the builder the cluster.
        #[serde(skip)]
        scheduler: Option<String> {
            jobs: [Search],
            flag: "--scheduler ADDRESS",
            help: "Run the islands on the workers of this Dask scheduler, such as tcp://HOST:8786",
        }
    }

    Priors {
        /// Adds an operator of up to three arguments, such as `"gauss(a) = exp(-a**2)"`. It counts as one node.
        define: Vec<String> {
            jobs: [Search, Calibrate, Dynamics, Invariant],
            setter: define(definition: impl Into<String>),
            flag: "--define DEFINITION",
            help: r#"An operator of your own, such as "gauss(a) = exp(-a**2)"; repeat it for more"#,
        }
        /// What a wrong prediction costs: `squared`, `absolute`, `huber`, `huber(0.5)`, `relative`, `logarithmic`,
        /// `quantile(0.9)`, `poisson`, or a formula over `prediction`, `target` and the table's columns. It takes
        /// the place of a model of the noise, so `squared` gives plain least squares.
        loss: Option<String> {
            jobs: [Search, Calibrate],
            setter: loss(loss: impl Into<String>),
            flag: "--loss NAME|FORMULA",
            help: "squared, absolute, huber, huber(DELTA), relative, logarithmic, quantile(SHARE), poisson, \
                   or a formula over prediction, target and the columns",
            default: "squared, with rows weighted by the noise",
            may_start_with_dash: true,
        }
        /// What nodes count towards a formula's size if not 1, such as `"sin=3, **=2, constant=2"`.
        costs: Option<String> {
            jobs: [Search, Dynamics, Invariant],
            setter: costs(list: impl Into<String>),
            flag: "--costs LIST",
            help: r#"What nodes count towards the size if not 1, such as "sin=3, constant=2""#,
            syntax: Syntax::Pairs,
            may_start_with_dash: true,
        }
        /// Forbids one operator anywhere inside another, such as `"sin(sin)"` or `"exp(sin|cos(exp))"`.
        no_nest: Vec<String> {
            jobs: [Search, Dynamics, Invariant],
            setter: no_nest(nesting: impl Into<String>),
            flag: "--no-nest OUTER(INNER)",
            help: r#"Forbid a nesting, such as "sin(sin)" or "exp|log(exp|log)"; repeat it for more"#,
        }
        /// A column that every formula must read.
        require: Vec<String> {
            jobs: [Search],
            setter: require(column: impl Into<String>),
            flag: "--require COLS",
            help: "Columns that every formula must read",
            syntax: Syntax::Names,
        }
        /// A formula to start from. Its numbers are starting values.
        start: Vec<String> {
            jobs: [Search],
            setter: start(formula: impl Into<String>),
            flag: "--start FORMULA",
            help: "A formula to start from; repeat it for more",
            may_start_with_dash: true,
        }
        /// The shape of every formula, such as `"f(x, z)*exp(-k*t) + c[site]"`. An unknown function is
        /// searched for, and a name that is no column is fitted, with `[column]` for each group of rows.
        template: Option<String> {
            jobs: [Search],
            setter: template(template: impl Into<String>),
            flag: "--template FORMULA",
            help: "The shape of every formula, such as \"f(x, z)*exp(-k*t) + c[site]\": f is searched for, \
                   k is fitted, and c is fitted for each site",
            may_start_with_dash: true,
        }
        /// Keeps a named constant within a range, such as `k=0:5` or `k=0:`, or fixes it, as `k=2` does.
        bounds: Vec<String> {
            jobs: [Search, Calibrate],
            flag: "--bound NAME=LOW:HIGH",
            help: "Keep a named constant in a range, such as k=0:5 or k=0: or fix it, as k=2; repeat it for more",
        }
        /// A value from which a parameter starts, such as `k=2`.
        starts: Vec<String> {
            jobs: [Calibrate],
            flag: "--start NAME=VALUE",
            help: "A value to start from, such as k=2, which the search may better; repeat it for more",
        }
        /// The columns' units, such as `"v=m/s, m=kg, E=J"`. The word `headers` in the list reads those
        /// that end a header in brackets.
        units: Option<String> {
            jobs: [Search, Dynamics],
            setter: units(list: impl Into<String>),
            flag: "--units LIST",
            help: r#"The columns' units, such as "v=m/s, m=kg, E=J", or "headers" to read them from "v (m/s)""#,
            syntax: Syntax::Pairs,
        }
        /// Whether constants must be pure numbers. By default they may carry units.
        strict_units: bool {
            jobs: [Search],
            setter: strict_units(strict: bool),
            flag: "--strict-units",
            help: "Allow no constant that has a unit",
        }
        /// No formula may fall as this column grows, within the ranges of the inputs.
        rising: Vec<String> {
            jobs: [Search],
            setter: rising(column: impl Into<String>),
            flag: "--rising COLS",
            help: "Columns with which no formula may fall",
            syntax: Syntax::Names,
        }
        /// No formula may rise as this column grows, within the ranges of the inputs.
        falling: Vec<String> {
            jobs: [Search],
            setter: falling(column: impl Into<String>),
            flag: "--falling COLS",
            help: "Columns with which no formula may rise",
            syntax: Syntax::Names,
        }
        /// Whether every formula must stay above 0 within the ranges of the inputs.
        positive: bool {
            jobs: [Search],
            setter: positive(positive: bool),
            flag: "--positive",
            help: "Every formula must stay above 0",
        }
    }

    Shared {
        /// Where formulas are fitted and scored: a [`Device`](crate::Device), or several
        /// [`Devices`](crate::Devices).
        #[serde(skip)]
        device: Option<Devices> {
            jobs: [Search, Dynamics, Invariant],
            setter: device(devices: impl Into<crate::Devices>),
            flag: "--device DEVICE",
            help: "Where formulas run: auto, cpu, cuda[:N] or opencl[:N]. For fit, also a list with commas, or all",
            default: "auto",
        }
    }

    Hidden {
        /// Techniques of the search to turn off, so that a benchmark can measure what each is worth.
        without: Vec<String> {
            jobs: [Search, Dynamics, Invariant],
            flag: "--without LIST",
            help: "Techniques to turn off, between commas",
            syntax: Syntax::Names,
        }
        /// Adds the CPU's twin of a GPU that evolves so many islands of programs, which shows what such a GPU is worth.
        breadth: Option<usize> {
            jobs: [Search],
            flag: "--breadth N",
            help: "Add the CPU's twin of a GPU of this breadth",
        }
    }
}
