//! What a model's stated error assumes of how its rows depend on each other.

use evolute_gp::Dependence;
use evolute_table::list;

use super::Model;

impl Model {
    /// Returns whether groups or an order do no more than decide which rows are kept from the search.
    fn only_holds_out(&self) -> bool {
        self.training.only_holds_out || !self.classes().is_empty()
    }

    /// Returns how the error on new rows was estimated, as a phrase.
    pub fn validation(&self) -> String {
        let rows = self.training.held_out_rows;
        let left_out = match self.dependence {
            _ if self.only_holds_out() => "by leave-one-out",
            Dependence::Independent => "by leave-one-out",
            Dependence::Repeats { .. } => "by leaving out each row with its copies",
            Dependence::Batches { .. } => "by leaving out whole batches",
            Dependence::Groups { .. } => "by leaving out whole groups",
            Dependence::Serial { .. } | Dependence::Ordered => "allowing for errors that persist",
        };
        match self.dependence {
            _ if rows == 0 => format!("{left_out}, which is optimistic"),
            Dependence::Independent => format!("checked on {rows} rows that the search never saw"),
            Dependence::Groups { .. } => {
                format!("checked on {rows} rows, in whole groups that the search never saw")
            }
            Dependence::Ordered => format!("checked on the last {rows} rows, which the search never saw"),
            _ => left_out.to_owned(),
        }
    }

    /// Returns a sentence on what that error assumes of the rows. Its advice spells the options for groups and for
    /// an order as the caller does.
    pub fn assumption(&self, [groups, order]: [&str; 2]) -> String {
        let options = &self.training.options;
        let column = list(options.groups.iter().chain(&options.order).map(String::as_str));
        let is_unheeded = self.only_holds_out() && self.training.held_out_rows == 0;
        let limit = if self.only_holds_out() {
            " But the choice of the formula and any standard errors take the rows as independent."
        } else {
            ""
        };
        match self.dependence {
            Dependence::Independent => {
                format!("It assumes independent rows. If they are not, give {groups} or {order}.")
            }
            _ if is_unheeded => {
                format!("It assumes independent rows, since none could be held out by {column}.")
            }
            Dependence::Groups { count } => {
                format!("It assumes new groups like the {count} in {column}.{limit}")
            }
            Dependence::Ordered => format!("It assumes rows that come soon after these in {column}.{limit}"),
            Dependence::Repeats { distinct } => {
                format!(
                    "The rows are not independent: only {distinct} differ, and their copies are no further evidence."
                )
            }
            Dependence::Batches { count } => format!(
                "The rows are not independent, but seem to come in {count} batches. It assumes new batches; name them with {groups}."
            ),
            Dependence::Serial { correlation } => format!(
                "The rows are not independent: successive residuals have a correlation of {correlation:.2}. If they follow in time, give {order}."
            ),
        }
    }
}
