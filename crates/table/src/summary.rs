//! The labels of rows that sum up others, such as `North Total`. A label alone proves little: see [`crate::totals`].

/// Words for a sum that seldom mean anything else.
const SUMS: [&str; 29] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "subtotals",
    "sub-total",
    "sub total",
    "sum",
    "gesamt",
    "summe",
    "gesamtsumme",
    "zwischensumme",
    "gesamtergebnis",
    "insgesamt",
    "totaal",
    "subtotaal",
    "totale",
    "subtotale",
    "totalt",
    "sous-total",
    "total général",
    "total general",
    "Итого",
    "итого",
    "合计",
    "合計",
    "小计",
    "小計",
    "总计",
];
/// Words for a sum that often do.
const POSSIBLE_SUMS: [&str; 12] = [
    "all", "overall", "result", "ergebnis", "suma", "soma", "somme", "summa", "razem", "Итог", "汇总", "集計",
];
const MEANS: [&str; 7] = ["mean", "average", "avg", "median", "mittelwert", "moyenne", "promedio"];
/// On its own, `Max` is a name and `SD` a state.
const OTHERS: [&str; 14] = [
    "min", "max", "minimum", "maximum", "std", "sd", "stdev", "std dev", "sem", "se", "var", "variance",
    "count", "n",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statistic {
    Sum,
    PossibleSum,
    Mean,
    Other,
}

/// What a label says of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Summary {
    pub statistic: Statistic,
    pub word: &'static str,
    /// Whether the word is the whole label, and not its start or its end.
    pub is_alone: bool,
}

impl Summary {
    /// The label may have a colon, or a remark in brackets.
    pub fn of(label: &str) -> Option<Self> {
        Self::with_group(label).map(|(summary, _)| summary)
    }

    /// The same with the rest of the label, which may name a group: `North` in `Total for North`.
    pub fn with_group(label: &str) -> Option<(Self, &str)> {
        let is_padding = |c: char| matches!(c, ':' | '.' | ' ' | '*' | '-' | ',' | '_');
        let label = label.split_once('(').map_or(label, |(start, _)| start).trim_matches(is_padding);
        if let Some(summary) = Self::of_word(label, true) {
            return Some((summary, ""));
        }
        let ((first, after), (before, last)) =
            (label.split_once([' ', '_'])?, label.rsplit_once([' ', '_'])?);
        let after = ["for ", "of "].iter().find_map(|word| after.strip_prefix(word)).unwrap_or(after);
        [(last, before), (first, after)].into_iter().find_map(|(word, group)| {
            let summary = Self::of_word(word.trim_matches(is_padding), false)?;
            (summary.statistic != Statistic::Other).then(|| (summary, group.trim_matches(is_padding)))
        })
    }

    fn of_word(text: &str, is_alone: bool) -> Option<Self> {
        if !text.starts_with(char::is_alphabetic) {
            return None;
        }
        let lists: [(&[&'static str], _); 4] = [
            (&SUMS, Statistic::Sum),
            (&POSSIBLE_SUMS, Statistic::PossibleSum),
            (&MEANS, Statistic::Mean),
            (&OTHERS, Statistic::Other),
        ];
        lists.into_iter().find_map(|(words, statistic)| {
            let word = words.iter().find(|word| word.eq_ignore_ascii_case(text))?;
            Some(Self { statistic, word, is_alone })
        })
    }
}
