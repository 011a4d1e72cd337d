//! How a classifier does on each class, which its accuracy hides if one class is rare.

use evolute_core::{Digits, print_number};
use evolute_table::list;
use serde::{Deserialize, Serialize};

use super::Model;

/// How the recommended formula does on the training rows of one class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassScore {
    /// The label of the class.
    pub class: String,
    /// The training rows that have it.
    pub rows: usize,
    /// The weighted share of those rows for which it is predicted.
    pub recall: f64,
    /// The weighted mean of the probability that it gets on those rows.
    pub probability: f64,
}

impl Model {
    /// Returns a sentence if it finds no row of some class, and the classes were not balanced. Its advice spells the
    /// option for that as the caller does.
    pub fn missed_classes(&self, balanced: &str) -> Option<String> {
        let missed = self.class_scores.iter().filter(|score| score.recall == 0.0);
        let missed: Vec<&str> = missed.map(|score| &*score.class).collect();
        if missed.is_empty() || self.training.balanced {
            return None;
        }
        Some(format!("It finds no row of {}. With {balanced}, every class counts alike.", list(missed)))
    }

    /// Returns the rarest class, if always to predict the others would already give a high accuracy.
    pub fn rare_class(&self) -> Option<&ClassScore> {
        /// A class is rare if it has under a fifth of an equal share of the rows.
        const RARITY: usize = 5;
        let rarest = self.class_scores.iter().min_by_key(|score| score.rows)?;
        if rarest.rows < self.training.rows.div_ceil(RARITY * self.class_scores.len()) {
            Some(rarest)
        } else {
            None
        }
    }

    /// Returns a sentence on the odds of the [rare class](Self::rare_class), if there is one.
    pub fn rare_odds(&self) -> Option<String> {
        let ClassScore { class, rows, probability, .. } = self.rare_class()?;
        let odds = |share: f64| {
            let ratio = |value| print_number(value, Digits::Significant(2));
            match share / (1.0 - share) {
                1000.0.. => "over 1000 to 1".to_owned(),
                odds @ 1.0.. => format!("{} to 1", ratio(odds)),
                odds => format!("1 to {}", ratio(1.0 / odds)),
            }
        };
        Some(format!(
            "{} is rare: its odds are {} among all rows, and the formula gives it {} on its own rows.",
            list([&**class]),
            odds(*rows as f64 / self.training.rows as f64),
            odds(*probability)
        ))
    }
}
