//! From a search for each class against the rest to whole classifiers.
//!
//! 1. `starts` picks sets of the searches' formulas.
//! 2. `terms` splits those into terms, and evaluates each on the sample.
//! 3. `joint` fits all classes' coefficients together by multinomial regression (`softmax`), prunes terms to
//!    make shorter classifiers, and ranks them by description length.
//! 4. `assess` measures each on every row.

mod assess;
mod joint;
mod softmax;
mod starts;
mod terms;

pub(crate) use joint::join;
pub(crate) use starts::{one_against_the_rest, starts};
