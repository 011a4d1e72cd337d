//! The page around every report, which needs no other file.

use minijinja::{Environment, UndefinedBehavior};

/// Fills in `template`, which extends `page.html`. Every value is escaped but a chart's.
pub(super) fn render(template: &'static str, values: impl serde::Serialize) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_global("version", env!("CARGO_PKG_VERSION"));
    environment.add_template("page.html", include_str!("page.html")).expect("the template is valid");
    environment.add_template("cards.html", include_str!("cards.html")).expect("the template is valid");
    environment.add_template("figure.html", include_str!("figure.html")).expect("the template is valid");
    environment.render_named_str("report.html", template, values).expect("the values suit the template")
}
