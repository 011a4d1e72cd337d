//! The flags of `fit` that say what is known beforehand.

use evolute::Search;

#[derive(clap::Args)]
#[group(id = "knowledge")]
#[command(next_help_heading = "What you know")]
pub struct Arguments {
    /// An operator of your own, such as "gauss(a) = exp(-a**2)"; repeat it for more
    #[arg(long, value_name = "DEFINITION")]
    define: Vec<String>,
    /// squared, absolute, huber, huber(DELTA), relative, logarithmic, quantile(SHARE), poisson, or a formula
    /// over prediction, target and the columns [default: squared]
    #[arg(long, value_name = "NAME|FORMULA", allow_hyphen_values = true)]
    loss: Option<String>,
    /// What nodes count towards the size if not 1, such as "sin=3, constant=2"
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    costs: Option<String>,
    /// Forbid a nesting, such as "sin(sin)" or "exp|log(exp|log)"; repeat it for more
    #[arg(long, value_name = "OUTER(INNER)")]
    no_nest: Vec<String>,
    /// Columns that every formula must read
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    require: Vec<String>,
    /// A formula to start from; repeat it for more
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    start: Vec<String>,
    /// The shape of every formula, such as "f(x, z)*exp(-k*t) + c[site]": f is searched for, k is fitted,
    /// and c is fitted for each site
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    template: Option<String>,
    /// The columns' units, such as "v=m/s, m=kg, E=J", or "headers" to read them from "v (m/s)"
    #[arg(long, value_name = "LIST")]
    units: Option<String>,
    /// Allow no constant that has a unit
    #[arg(long)]
    strict_units: bool,
    /// Columns with which no formula may fall
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    rising: Vec<String>,
    /// Columns with which no formula may rise
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    falling: Vec<String>,
    /// Every formula must stay above 0
    #[arg(long)]
    positive: bool,
}

impl Arguments {
    pub fn apply(&self, search: Search) -> Search {
        let search = self.define.iter().fold(search, Search::define);
        let search = self.loss.iter().fold(search, Search::loss);
        let search = self.costs.iter().fold(search, Search::costs);
        let search = self.no_nest.iter().fold(search, Search::no_nest);
        let search = self.require.iter().map(|name| name.trim()).fold(search, Search::require);
        let search = self.start.iter().fold(search, Search::start);
        let search = self.template.iter().fold(search, Search::template);
        let search = self.units.iter().fold(search, Search::units);
        let search = self.rising.iter().map(|name| name.trim()).fold(search, Search::rising);
        let search = self.falling.iter().map(|name| name.trim()).fold(search, Search::falling);
        search.strict_units(self.strict_units).positive(self.positive)
    }
}
