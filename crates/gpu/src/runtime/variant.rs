//! The list of the fixed kernels, whose source depends on no formula. Each is compiled at its first use.

#[cfg(test)]
use evolute_core::Precision;

#[cfg(test)]
use crate::runtime::layout::CHUNK_ROWS;
use crate::runtime::layout::Layout;
use crate::{formulas, knn, network, screening};

/// `Variant` is one compiled form of a fixed kernel. Forms of one kernel with the same layout give the same
/// bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Variant {
    Interpreter {
        layout: Layout,
        /// This says whether it has the long library functions, which more than double the code even while
        /// unused.
        functions: bool,
    },
    Fitter {
        layout: Layout,
        /// This says whether tapes are in local memory.
        local_tape: bool,
    },
    KnnFilter {
        manhattan: bool,
    },
    KnnSelection,
    DenseNetwork,
    LayeredNetwork,
    Enumeration {
        /// This is the most vectors of a regressand.
        vectors: usize,
    },
    Evolution,
}

impl Variant {
    pub fn interpreter(layout: Layout, needs_functions: bool) -> Self {
        // On a CPU the functions cost nothing while unused, and a second compile costs seconds.
        Self::Interpreter { layout, functions: needs_functions || !layout.for_gpu }
    }

    pub fn source(self) -> String {
        match self {
            Self::Interpreter { layout, functions } => formulas::source::interpreter(layout, functions),
            Self::Fitter { layout, local_tape } => formulas::source::fitter(layout, local_tape),
            Self::KnnFilter { manhattan } => knn::filter_source(manhattan),
            Self::KnnSelection => knn::selection_source(),
            Self::DenseNetwork => network::dense::source(),
            Self::LayeredNetwork => network::layered::source(),
            Self::Enumeration { vectors } => screening::enumeration::source(vectors),
            Self::Evolution => screening::evolution::source(),
        }
    }
}

#[cfg(test)]
impl Variant {
    pub const TILED: [Self; 5] = [
        Self::KnnFilter { manhattan: false },
        Self::KnnFilter { manhattan: true },
        Self::KnnSelection,
        Self::DenseNetwork,
        Self::LayeredNetwork,
    ];

    /// Returns every variant that a device of this kind can be asked for.
    pub fn all(for_gpu: bool, precision: Precision) -> Vec<Self> {
        let layouts = [1, CHUNK_ROWS].map(|rows| Layout::new(for_gpu, precision, rows));
        let mut all: Vec<_> = layouts
            .iter()
            .flat_map(|&layout| [false, true].map(|needs| Self::interpreter(layout, needs)))
            .collect();
        all.dedup();
        let layout = Layout::for_fitting(for_gpu, precision);
        all.extend([true, false].map(|local_tape| Self::Fitter { layout, local_tape }));
        if precision == Precision::F32 {
            all.extend(Self::TILED);
            all.extend(screening::enumeration::VECTORS.map(|vectors| Self::Enumeration { vectors }));
            all.push(Self::Evolution);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the first number in `source` that C would read as a float64.
    fn float64_literal(source: &str) -> Option<&str> {
        let code = source.lines().map(|line| line.split("//").next().unwrap_or(line));
        code.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '_')).find(
            |token| {
                let number = token.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
                let marks: &[char] = if token.starts_with("0x") { &['p', 'P'] } else { &['.', 'e', 'E'] };
                number && token.contains(marks) && !token.ends_with('f')
            },
        )
    }

    #[test]
    fn float32_source_holds_no_float64() {
        assert_eq!(float64_literal("a = b.x * 0.5f + 0x7e - .5; // 1.0"), Some(".5"));
        assert_eq!(float64_literal(include_str!("../arrays/kernels/arrays.h")), None);
        for variant in [false, true].into_iter().flat_map(|for_gpu| Variant::all(for_gpu, Precision::F32)) {
            let source = variant.source();
            assert!(!source.contains("double") && !source.contains("fp64"), "{variant:?}");
            assert_eq!(float64_literal(&source), None, "{variant:?}");
        }
    }
}
