//! The options of `fit`, and of the jobs that share some of them, from one table.
//!
//! An option is written once, as a row of `table.rs`. From the rows come:
//!
//! 1. [`Options`], which holds them as they were given. A checkpoint's identity, a worker's setup and a
//!    model's record of its training are its serial form.
//! 2. The methods of the builders, such as [`Search::max_size`](crate::Search::max_size).
//! 3. [`TABLE`], with a [`Spec`] for each. From it the command makes its flags, the native module reads
//!    Python's parameters, and the report writes the command line that repeats a run.
//!
//! Only the form of a value is checked here. Each job checks its options against its data in one place, which
//! for a search is `SearchPlan::new`. The division follows ripgrep's low-level and high-level arguments.
//!
//! This is the lowest layer, since a model holds its options and an error may hold a model.
//! It is public for the command and the native module, and is no part of the interface.

mod choices;
mod devices;
mod expand;
mod table;
mod value;

use std::ffi::OsStr;

pub use choices::{Kind, Noise, Task};
pub use devices::{Device, Devices};
pub(crate) use expand::{if_listed, setter};
pub(crate) use table::setters;
pub use table::{Options, TABLE};
pub(crate) use value::{Named, Value};
pub use value::{Syntax, seconds};

/// Something that takes options, by the name of its builder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// `fit`, for a formula.
    Search,
    /// `fit`, for a network or neighbours.
    Learner,
    /// `compare`
    Compare,
    /// `calibrate`
    Calibrate,
    /// `dynamics`
    Dynamics,
    /// `invariant`
    Invariant,
    /// `tour`
    TourSearch,
    /// `minimize`
    Minimizer,
}

/// Where an option stands in `--help`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    /// Among the command's own flags.
    Main,
    /// With checkpoints, islands and clusters.
    LongRuns,
    /// With what the user knows of the formula beforehand.
    Priors,
    /// Among the flags that every command takes.
    Shared,
    /// Nowhere, since it is for the benchmarks and is no part of the interface.
    Hidden,
}

/// One row of the table, as data.
#[derive(Debug)]
pub struct Spec {
    /// The name of its field in [`Options`].
    pub name: &'static str,
    /// Where it stands in `--help`.
    pub section: Section,
    /// The jobs that take it.
    pub jobs: &'static [Job],
    /// The flag, and then the name that `--help` gives its value: `--max-size N`.
    flag: &'static str,
    /// Its line in `--help`.
    pub help: &'static str,
    /// What holds when it is not given, in the words of `--help`. It is empty if that goes without saying.
    pub default: &'static str,
    /// How its value is given. The type of the field decides, unless the row does.
    pub syntax: Syntax,
    /// Whether a word after the flag that starts with a dash is its value, as a formula may be.
    pub may_start_with_dash: bool,
    /// The name of an option without which the command refuses this one.
    pub requires: Option<&'static str>,
    read: fn(&mut Options, &OsStr) -> Result<(), String>,
    write: fn(&Options) -> Vec<String>,
}

/// A flag on a command line.
pub(crate) struct Flag {
    /// The name with its dashes.
    pub name: &'static str,
    /// A switch has no value.
    pub value: Option<String>,
}

impl Spec {
    /// Returns the defaults of a row whose field has this type.
    const fn of<V: Value>() -> Self {
        Self {
            name: "",
            section: Section::Main,
            jobs: &[],
            flag: "",
            help: "",
            default: "",
            syntax: V::SYNTAX,
            may_start_with_dash: false,
            requires: None,
            read: |_, _| Ok(()),
            write: |_| Vec::new(),
        }
    }

    /// Finds the row of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        TABLE.iter().find(|spec| spec.name == name)
    }

    /// The flag, such as `--max-size`.
    pub fn flag(&self) -> &'static str {
        self.flag.split_once(' ').map_or(self.flag, |(flag, _)| flag)
    }

    /// The name that `--help` gives the value, such as `N`. A switch has none.
    pub fn value_name(&self) -> Option<&'static str> {
        self.flag.split_once(' ').map(|(_, name)| name)
    }

    /// Sets the option from a word, or adds the word to a list. A switch takes `true` or `false`.
    pub fn set(&self, options: &mut Options, word: impl AsRef<OsStr>) -> Result<(), String> {
        (self.read)(options, word.as_ref())
    }

    /// The flags that give this option the value that it has in `options`.
    pub(crate) fn flags(&self, options: &Options) -> Vec<Flag> {
        let flag = |word| {
            let value = if self.syntax == Syntax::Switch { None } else { Some(word) };
            Flag { name: self.flag(), value }
        };
        (self.write)(options).into_iter().map(flag).collect()
    }
}

impl Options {
    /// The seed, which is 0 unless it is given.
    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    /// The level of intervals, which is 0.95 unless it is given.
    pub fn level(&self) -> f64 {
        self.level.unwrap_or(0.95)
    }

    /// The kind of model, which is a tree unless it is given.
    pub fn kind(&self) -> Kind {
        self.model.unwrap_or_default()
    }

    /// The flags that give these options, in the table's order.
    pub(crate) fn flags(&self) -> Vec<Flag> {
        TABLE.iter().flat_map(|spec| spec.flags(self)).collect()
    }

    /// The options as a file gives them back: without those that a resumed run may change.
    pub(crate) fn stored(&self) -> Self {
        serde_json::to_value(self).and_then(serde_json::from_value).expect("options are plain data")
    }
}
