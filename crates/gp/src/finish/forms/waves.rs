//! A wave by its slowest frequency, with a phase within one turn.
//!
//! On a grid of step `h`, frequencies that differ by a multiple of `2*pi/h` give the same values (aliasing), and
//! only the slowest is worth reporting. Off a grid, some wave among the many fast ones follows any noise.

use std::f64::consts::{FRAC_PI_2, TAU};

use evolute_core::{Expr, Fit, Node, Op};

use super::terms::{Sum, Term, closed_form, is_free, tidied};
use super::{Forms, Site, repeated};
use crate::config::TUNING;
use crate::data::Spacing;

/// A site that is a sine or a cosine.
struct Wave {
    angle: Sum,
    /// The quarter turns by which it is ahead of the sine of its angle.
    quarters: i64,
}

/// One way to write a wave: `sign*op(terms + phase)`.
#[derive(Clone, Copy)]
struct Spelling {
    sign: f64,
    op: Op,
    phase: f64,
}

impl Wave {
    fn at(site: &Site<'_>) -> Option<Self> {
        let quarters = match site.op {
            Op::Sin => 0,
            Op::Cos => 1,
            _ => return None,
        };
        Some(Self { angle: Sum::of(&site.arguments[0]), quarters })
    }

    /// Its spellings with the allowed operators and a phase within one turn, from the smallest phase up.
    fn spellings(&self, site: &Site<'_>) -> Vec<Spelling> {
        let nearest = (self.angle.constant / FRAC_PI_2).round();
        let spelling = |further: i64| {
            let quarters = (nearest.rem_euclid(4.0) as i64 + further + self.quarters).rem_euclid(4);
            Spelling {
                sign: if quarters < 2 { 1.0 } else { -1.0 },
                op: if quarters % 2 == 0 { Op::Sin } else { Op::Cos },
                phase: self.angle.constant - (nearest + further as f64) * FRAC_PI_2,
            }
        };
        let mut spellings: Vec<Spelling> =
            (-3..=3).map(spelling).filter(|spelling| site.operators.has(spelling.op)).collect();
        spellings.sort_by(|a, b| a.phase.abs().total_cmp(&b.phase.abs()));
        spellings
    }

    /// The wave in this `spelling`, unless that is how it stands.
    fn respelled(mut self, spelling: Spelling) -> Option<Expr> {
        if spelling.phase == self.angle.constant {
            return None;
        }
        self.angle.constant = spelling.phase;
        Some(self.angle.expr().apply(spelling.op, &[]) * spelling.sign)
    }
}

/// The sine or cosine with the smallest phase, which can then snap to 0.
pub(super) fn smallest_phase(site: &Site<'_>) -> Option<Expr> {
    let wave = Wave::at(site)?;
    let smallest = *wave.spellings(site).first()?;
    wave.respelled(smallest)
}

/// The wave with a round phase if it has one, and else with the smallest that makes its amplitude positive.
pub(super) fn usual_phase(site: &Site<'_>) -> Option<Expr> {
    let wave = Wave::at(site)?;
    if !is_free(wave.angle.constant) {
        return None;
    }
    let spellings = wave.spellings(site);
    let sign = amplitude_sign(site);
    let round = spellings.iter().find(|spelling| closed_form(spelling.phase).is_some());
    let usual = round.or(spellings.iter().find(|spelling| sign.is_none_or(|sign| sign == spelling.sign)))?;
    wave.respelled(Spelling { phase: tidied(usual.phase), ..*usual })
}

/// The sign with which the site's term is written, unless the site is raised to a power.
fn amplitude_sign(site: &Site<'_>) -> Option<f64> {
    let genotype = site.genotype;
    let mut term = site.root;
    let mut sign = 1.0;
    // In postfix order, each ancestor comes after the one below it.
    for (position, arguments) in genotype.arguments().into_iter().enumerate().skip(site.root + 1) {
        let node = genotype.nodes()[position];
        if !arguments[..node.arity()].contains(&term) {
            continue;
        }
        match node {
            Node::Op(Op::Mul | Op::Div | Op::Neg) => term = position,
            Node::Op(Op::Pow) if term == site.root => return None,
            Node::Op(Op::Sub) if arguments[1] == term => {
                sign = -1.0;
                break;
            }
            _ => break,
        }
    }
    Some(sign * Term::of(&genotype.subtree(term)).coefficient.signum())
}

impl Forms<'_> {
    /// `fit` with the slowest alias of each wave, where that fits as well.
    pub(super) fn without_aliases(&self, fit: Fit) -> Fit {
        repeated(fit, |old| {
            let slower = self.rewrites(&old.expr, |site| self.slowest_alias(site));
            slower.into_iter().find_map(|new| {
                let new = self.fitting_as_well(self.simplified(&new), old)?;
                let is_allowed = self.may_replace(&self.shortest(&new.expr), &self.shortest(&old.expr));
                if is_allowed { Some(new) } else { None }
            })
        })
    }

    /// The wave with each term of its angle that lies on a grid made as slow as can be, if any gets slower.
    fn slowest_alias(&self, site: &Site<'_>) -> Option<Expr> {
        let mut angle = Wave::at(site)?.angle;
        let mut is_slower = false;
        for term in &mut angle.terms {
            let Some(spacing) = self.spacing(site.genotype, &term.shape()) else { continue };
            let Some(step) = spacing.grid_step() else { continue };
            let shift = (term.coefficient * step / TAU).round() * TAU / step;
            // A wave that alternates from row to row is its own alias.
            if (term.coefficient - shift).abs() < 0.999 * term.coefficient.abs() {
                term.coefficient -= shift;
                angle.constant += shift * spacing.low();
                is_slower = true;
            }
        }
        is_slower.then(|| angle.expr().apply(site.op, &[]))
    }

    /// Whether `fit` has a wave that is too fast for the rows to resolve, and that explains too little to be
    /// believed in spite of that.
    pub(super) fn has_spurious_wave(&self, fit: &Fit) -> bool {
        let tuning = &TUNING.forms;
        let rows = self.domain.sample.count();
        self.sites(&fit.expr).filter(|site| matches!(site.op, Op::Sin | Op::Cos)).any(|site| {
            let spacing = self.spacing(&fit.expr, &site.arguments[0]);
            if spacing.is_none_or(|spacing| spacing.cycles_per_row(rows) <= tuning.most_cycles_per_row) {
                return false;
            }
            // The wave's place is taken by a constant that is not round, and so is fitted.
            let without = self.refitted(site.replaced_by(&Expr::constant(0.123)));
            let gain = without.loss / fit.loss;
            gain < tuning.fast_wave_gain || self.spare_rows(fit) * gain.ln() < tuning.fast_wave_evidence
        })
    }

    /// The spacing on the sample of a `part` of `genotype`.
    fn spacing(&self, genotype: &Expr, part: &Expr) -> Option<Spacing> {
        Spacing::of(self.values(genotype, part)?)
    }
}
