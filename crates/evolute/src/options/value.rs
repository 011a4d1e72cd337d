//! The types that an option may have, and how each is read from a word of a command line and written as one.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

/// How the value of an option is given, in the command and in Python.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// A flag without a value, and in Python a `bool`.
    Switch,
    /// A whole number above 0.
    Count,
    /// A whole number from 0.
    Whole,
    /// Any number.
    Real,
    /// A time in seconds.
    Seconds,
    /// The path of a file, which need not be Unicode.
    Path,
    /// One text.
    Text,
    /// One text such as `a=1, b=2`, for which Python also takes a mapping.
    Pairs,
    /// Several texts. The flag is repeated, and Python takes a list.
    Texts,
    /// Several names, which are given as [`Texts`](Self::Texts) are, or between commas after one flag.
    Names,
}

/// The type of a field of [`Options`](super::Options). An option that is not given has no items.
pub(crate) trait Value {
    /// What one flag, or one call of the setter, gives.
    type Item: Word;
    /// The syntax, unless the row names another.
    const SYNTAX: Syntax = Self::Item::SYNTAX;

    fn put(&mut self, item: impl Into<Self::Item>);

    fn items(&self) -> &[Self::Item];

    fn read(&mut self, word: &OsStr) -> Result<(), String> {
        self.put(Self::Item::read(word)?);
        Ok(())
    }

    fn write(&self) -> Vec<String> {
        self.items().iter().map(Word::write).collect()
    }
}

pub(super) fn is_unset<V: Value>(value: &V) -> bool {
    value.items().is_empty()
}

impl Value for bool {
    type Item = bool;

    fn put(&mut self, item: impl Into<bool>) {
        *self = item.into();
    }

    fn items(&self) -> &[bool] {
        if *self { &[true] } else { &[] }
    }
}

impl<T: Word> Value for Option<T> {
    type Item = T;

    fn put(&mut self, item: impl Into<T>) {
        *self = Some(item.into());
    }

    fn items(&self) -> &[T] {
        self.as_slice()
    }
}

impl Value for Vec<String> {
    type Item = String;
    const SYNTAX: Syntax = Syntax::Texts;

    fn put(&mut self, item: impl Into<String>) {
        self.push(item.into());
    }

    fn items(&self) -> &[String] {
        self
    }
}

/// A value that one word of a command line holds.
pub(crate) trait Word: Sized {
    const SYNTAX: Syntax;

    /// The error says what is wrong with the word, and does not name the option.
    fn read(word: &OsStr) -> Result<Self, String>;

    fn write(&self) -> String;
}

/// A value that the user gives by name, such as a kind of model. `Display` writes the name.
pub(crate) trait Named: Display + Sized {
    /// The error says which names there are.
    fn from_name(name: &str) -> Result<Self, String>;
}

impl<T: Named> Word for T {
    const SYNTAX: Syntax = Syntax::Text;

    fn read(word: &OsStr) -> Result<Self, String> {
        T::from_name(&word.to_string_lossy())
    }

    fn write(&self) -> String {
        self.to_string()
    }
}

/// The types that the standard library reads and writes.
macro_rules! standard_words {
    ($($type:ty: $syntax:ident),+) => {$(
        impl Word for $type {
            const SYNTAX: Syntax = Syntax::$syntax;

            fn read(word: &OsStr) -> Result<Self, String> {
                word.to_string_lossy().parse::<Self>().map_err(|error| error.to_string())
            }

            fn write(&self) -> String {
                self.to_string()
            }
        }
    )+};
}

standard_words!(bool: Switch, usize: Count, u64: Count, f64: Real, String: Text);

impl Word for Duration {
    const SYNTAX: Syntax = Syntax::Seconds;

    fn read(word: &OsStr) -> Result<Self, String> {
        seconds(&word.to_string_lossy())
    }

    fn write(&self) -> String {
        self.as_secs_f64().to_string()
    }
}

impl Word for PathBuf {
    const SYNTAX: Syntax = Syntax::Path;

    fn read(word: &OsStr) -> Result<Self, String> {
        Ok(word.into())
    }

    fn write(&self) -> String {
        self.display().to_string()
    }
}

/// Reads a time in seconds.
pub fn seconds(text: &str) -> Result<Duration, String> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(time)) if !time.is_zero() => Ok(time),
        _ => Err("give a number of seconds above 0 and below 1e19".to_owned()),
    }
}
