//! Makes clap's flags of the rows of Evolute's table of options, and reads them back into [`Options`].

use std::marker::PhantomData;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use evolute::options::{Job, Options, Section, Spec, Syntax, TABLE};
use evolute::{Calibrate, Checkpoint, Compare, Dynamics, Invariant, Minimizer, Search, Table, TourSearch};

use crate::output;

pub const SHARED: &str = "Shared options";

/// The flags of the rows that `T` takes. A command flattens it into its arguments.
///
/// It dereferences to the options that can be read without a table. [`Flags::for_table`] gives them all.
pub struct Flags<T> {
    options: Options,
    /// The lists of names, which wait for the table because a header may hold a comma.
    lists: Vec<(&'static Spec, String)>,
    taker: PhantomData<fn() -> T>,
}

/// Picks rows of the table.
pub trait Takes {
    fn takes(spec: &Spec) -> bool;
}

macro_rules! takes_its_rows {
    ($($builder:ty => $job:ident),+) => {$(
        impl Takes for $builder {
            fn takes(spec: &Spec) -> bool {
                spec.jobs.contains(&Job::$job) && spec.section != Section::Shared
            }
        }
    )+};
}

takes_its_rows! {
    Search => Search,
    Compare => Compare,
    Calibrate => Calibrate,
    Dynamics => Dynamics,
    Invariant => Invariant,
    TourSearch => TourSearch,
    Minimizer<'_> => Minimizer
}

/// Picks the rows that every command takes.
pub struct EveryCommand;

impl Takes for EveryCommand {
    fn takes(spec: &Spec) -> bool {
        spec.section == Section::Shared
    }
}

impl<T> Flags<T> {
    /// Returns the options, with each list of names split at its commas.
    pub fn for_table(&self, table: &Table) -> Options {
        self.with_headers(&Vec::from_iter(table.headers()))
    }

    /// Does the same where there is no table.
    pub fn without_table(&self) -> Options {
        self.with_headers(&[])
    }

    fn with_headers(&self, headers: &[&str]) -> Options {
        let mut options = self.options.clone();
        for (spec, list) in &self.lists {
            let mut names = names(list, headers);
            if names.is_empty() && spec.section == Section::Priors {
                // The search refuses this name. A constraint must not vanish with an unset variable of the shell.
                names.push(String::new());
            }
            for name in names {
                spec.set(&mut options, name).expect("a list takes any text");
            }
        }
        options
    }

    /// Returns the checkpoint that the flags ask for.
    pub fn open_checkpoint(&self) -> Option<Checkpoint> {
        self.checkpoint.as_deref().map(|path| self.checkpoint_at(path))
    }

    /// Returns that checkpoint in another file.
    pub fn checkpoint_at(&self, path: &Path) -> Checkpoint {
        let mut checkpoint = Checkpoint::new(path).resume(self.resume);
        if let Some(interval) = self.checkpoint_every {
            checkpoint = checkpoint.every(interval);
        }
        checkpoint.on_warning(|warning| output::tell("warning", &warning))
    }
}

impl<T> Deref for Flags<T> {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.options
    }
}

impl<T: Takes> Args for Flags<T> {
    fn augment_args(command: Command) -> Command {
        command.args(TABLE.iter().filter(|spec| T::takes(spec)).map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: Takes> FromArgMatches for Flags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self { options: Options::default(), lists: Vec::new(), taker: PhantomData };
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for spec in TABLE.iter().filter(|spec| T::takes(spec)) {
            for word in matches.get_raw(spec.name).into_iter().flatten() {
                if spec.syntax == Syntax::Names {
                    self.lists.push((spec, word.to_string_lossy().into_owned()));
                } else {
                    spec.set(&mut self.options, word).expect("the flag's parser has tried the word");
                }
            }
        }
        Ok(())
    }
}

/// Returns the place in `--help` just after the option of this name, for a command's own flag. The next few
/// places are free too. A flag that is given no place comes before all those of the table.
pub fn after(name: &str) -> usize {
    place(name) + 1
}

fn place(name: &str) -> usize {
    100 + 5 * TABLE.iter().position(|spec| spec.name == name).expect("the table has that row")
}

fn flag(spec: &'static Spec) -> Arg {
    let help = match spec.default {
        "" => spec.help.to_owned(),
        default => format!("{} [default: {default}]", spec.help),
    };
    let mut arg = Arg::new(spec.name).long(spec.flag().trim_start_matches('-')).help(help);
    if let Some(name) = spec.value_name() {
        arg = arg.value_name(name).allow_hyphen_values(spec.may_start_with_dash);
    }
    if let Some(other) = spec.requires {
        arg = arg.requires(other);
    }
    // The word is tried as clap parses it, so that clap's message names the flag at fault.
    let tried = |word: &str| spec.set(&mut Options::default(), word);
    arg = match spec.syntax {
        Syntax::Switch => arg.action(ArgAction::SetTrue),
        Syntax::Path => arg.value_parser(value_parser!(PathBuf)),
        Syntax::Seconds => arg.value_parser(tried).allow_negative_numbers(true),
        Syntax::Count | Syntax::Whole | Syntax::Real | Syntax::Text | Syntax::Pairs => {
            arg.value_parser(tried)
        }
        Syntax::Texts | Syntax::Names => arg.value_parser(tried).action(ArgAction::Append),
    };
    match spec.section {
        Section::Main => arg.display_order(place(spec.name)),
        Section::LongRuns => arg.help_heading("Long runs"),
        Section::Priors => arg.help_heading("What you know"),
        Section::Shared => arg.help_heading(SHARED).global(true),
        Section::Hidden => arg.hide(true),
    }
}

/// Returns the names in `list`, which commas part unless they lie within one of the `headers`.
pub fn names(list: &str, headers: &[&str]) -> Vec<String> {
    let with_commas: Vec<&str> = headers.iter().copied().filter(|header| header.contains(',')).collect();
    let mut names = Vec::new();
    let mut rest = list.trim();
    while !rest.is_empty() {
        let ends_name = |header: &&&str| {
            rest.strip_prefix(**header).is_some_and(|after| after.is_empty() || after.starts_with(','))
        };
        let whole = with_commas.iter().filter(ends_name).map(|header| header.len()).max();
        let (name, after) = rest.split_at(whole.or(rest.find(',')).unwrap_or(rest.len()));
        names.push(name.trim().to_owned());
        rest = after.trim_start_matches([',', ' ']);
    }
    names
}
