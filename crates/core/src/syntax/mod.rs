//! Formulas as text, in Python's expression syntax.
//!
//! [`parse()`] reads one formula. The same parser reads a definition after its [`Signature`], a template as a
//! [`Skeleton`], and a kernel as a [`Script`]. [`print()`] writes a formula out again.
//!
//! A formula that is printed with every digit parses back to the same nodes. The parser's limits on size and
//! depth bound the recursion of everything that walks a formula.

mod parse;
mod print;

pub use parse::{
    Definition, MAX_DEPTH, MAX_LENGTH, MAX_NESTING, MAX_SIZE, ParseError, ParseErrorKind, Placeholder,
    Script, Signature, Skeleton, parse, parse_with,
};
pub use print::{Digits, print, print_number};
