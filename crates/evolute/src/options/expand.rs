//! The macros that turn the rows of the table into code.

/// Makes three things of the rows: the struct `Options`, the list `TABLE`, and the macro `setters!`.
macro_rules! options {
    ($($section:ident {$(
        $(#[doc = $doc:literal])+
        $(#[serde($serde:ident)])?
        $name:ident: $type:ty {
            jobs: [$($job:ident),+],
            $(setter: $method:ident($argument:ident: $argument_type:ty),)?
            flag: $flag:literal,
            $($key:ident: $value:expr,)+
        }
    )+})+) => {
        /// The options of a job, as they were given.
        ///
        /// Its serial form has those that are set and that decide the result. That is what a checkpoint's
        /// identity, a worker's setup and a model's record of its training are made of.
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct Options {
            $($(
                $(#[doc = $doc])+
                $(#[serde($serde)])?
                #[serde(skip_serializing_if = "super::value::is_unset")]
                pub $name: $type,
            )+)+
            /// Whether identifiers and sparse columns are inputs, as they are in the checkpoint that the run
            /// resumes. It has no row, since no user sets it.
            #[serde(skip_serializing_if = "super::value::is_unset")]
            pub(crate) keeps_doubtful: bool,
            /// Whether a column of errors is like any other, as it is in the checkpoint that the run resumes.
            #[serde(skip_serializing_if = "super::value::is_unset")]
            pub(crate) keeps_errors: bool,
            /// Whether the column of the order is no input, since Python gave it apart from the inputs.
            #[serde(skip_serializing_if = "super::value::is_unset")]
            pub(crate) is_order_apart: bool,
            /// Whether the template is a formula to refit, whose numbers are constants too.
            #[serde(skip_serializing_if = "super::value::is_unset")]
            pub(crate) is_edited: bool,
            /// These columns describe the rows of a calibration, and so are not its target unless they are named.
            #[serde(skip)]
            pub(crate) not_targets: Vec<usize>,
        }

        /// Every row, for the code that treats all options alike.
        pub static TABLE: &[super::Spec] = &[$($(
            super::Spec {
                name: stringify!($name),
                section: super::Section::$section,
                jobs: &[$(super::Job::$job),+],
                flag: $flag,
                read: |options, word| super::Value::read(&mut options.$name, word),
                write: |options| super::Value::write(&options.$name),
                $($key: $value,)+
                ..super::Spec::of::<$type>()
            },
        )+)+];

        /// Gives a builder, which has a field `options`, the methods of the rows that name it among their jobs.
        macro_rules! setters {
            ($builder:ident) => {
                $($(
                    crate::options::if_listed! { $builder in [$($job)+] {
                        crate::options::setter! {
                            $(#[doc = $doc])+ $name $(by $method($argument: $argument_type))?
                        }
                    }}
                )+)+

                /// Replaces every option of the table. This is how the command and Python give theirs.
                #[doc(hidden)]
                pub fn with_options(mut self, options: crate::options::Options) -> Self {
                    self.options = options;
                    self
                }
            };
        }
        pub(crate) use setters;
    };
}
pub(super) use options;

/// Makes the method of one row, if it has one.
macro_rules! setter {
    ($(#[$doc:meta])+ $name:ident) => {};
    ($(#[$doc:meta])+ $name:ident by $method:ident($argument:ident: $type:ty)) => {
        $(#[$doc])+
        pub fn $method(mut self, $argument: $type) -> Self {
            crate::options::Value::put(&mut self.options.$name, $argument);
            self
        }
    };
}
pub(crate) use setter;

/// Keeps the code in braces if the builder is in the list. A macro cannot compare two names, so each
/// builder has a line.
macro_rules! if_listed {
    (Search in [Search $($rest:ident)*] { $($code:tt)* }) => { $($code)* };
    (Learner in [Learner $($rest:ident)*] { $($code:tt)* }) => { $($code)* };
    (Compare in [Compare $($rest:ident)*] { $($code:tt)* }) => { $($code)* };
    (Calibrate in [Calibrate $($rest:ident)*] { $($code:tt)* }) => { $($code)* };
    (Dynamics in [Dynamics $($rest:ident)*] { $($code:tt)* }) => { $($code)* };
    (Invariant in [Invariant $($rest:ident)*] { $($code:tt)* }) => { $($code)* };
    (TourSearch in [TourSearch $($rest:ident)*] { $($code:tt)* }) => { $($code)* };
    ($builder:ident in [$other:ident $($rest:ident)*] $code:tt) => {
        crate::options::if_listed! { $builder in [$($rest)*] $code }
    };
    ($builder:ident in [] $code:tt) => {};
}
pub(crate) use if_listed;
