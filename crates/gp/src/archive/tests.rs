use evolute_core::{Expr, Rng};

use super::{Archive, Member, Niche, ParetoFront};
use crate::testing::formula;

fn member(size: usize, score: f64) -> Member {
    Member { expr: Expr::constant(score), size, loss: score.exp(), score, screened: score }
}

fn niche(text: &str) -> Niche {
    Niche::of(formula(text).nodes())
}

fn standings(front: &ParetoFront) -> Vec<(usize, f64)> {
    front.members().iter().map(|member| (member.size, member.score)).collect()
}

#[test]
fn a_front_is_the_undominated_members_in_whatever_order_they_come() {
    for seed in 0..100 {
        let mut rng = Rng::stream(seed, &[]);
        let offered: Vec<Member> = (0..40).map(|_| member(1 + rng.below(12), rng.below(20) as f64)).collect();
        let mut front = ParetoFront::default();
        for member in &offered {
            front.offer(member);
        }
        let dominates = |a: &Member, b: &Member| a.size <= b.size && a.score <= b.score && a != b;
        let mut expected: Vec<(usize, f64)> = offered
            .iter()
            .filter(|member| !offered.iter().any(|other| dominates(other, member)))
            .map(|member| (member.size, member.score))
            .collect();
        expected.sort_by_key(|(size, _)| *size);
        expected.dedup();
        assert_eq!(standings(&front), expected, "seed {seed}");
    }
}

#[test]
fn a_tie_goes_to_the_member_that_came_first() {
    let mut front = ParetoFront::default();
    assert!(front.offer(&member(5, 1.0)));
    assert!(!front.offer(&Member { expr: formula("x"), ..member(5, 1.0) }));
    assert_eq!(front.members(), [member(5, 1.0)]);
}

#[test]
fn niches_tell_families_and_inner_sums_apart_but_not_variables_or_constants() {
    assert_eq!(niche("2*sin(3*x)"), niche("cos(y)/z"));
    assert_eq!(niche("x*y"), niche("x*y + 1"));
    let kinds = ["x*y", "exp(x)", "log(x)", "sin(x)", "sqrt(x)", "tanh(x)", "exp(x)*sin(y)", "x/(y + 1)"];
    for (index, kind) in kinds.iter().enumerate() {
        assert!(kinds[..index].iter().all(|other| niche(other) != niche(kind)), "{kind}");
    }
}

#[test]
fn a_formula_need_only_beat_its_own_niche() {
    let mut archive = Archive::default();
    assert!(archive.offer(niche("x"), &member(3, 1.0)));
    assert!(!archive.offer(niche("x"), &member(4, 2.0)));
    assert!(archive.offer(niche("sin(x)"), &member(4, 2.0)));
    assert_eq!(archive.elite(niche("sin(x)"), 9), Some(&member(4, 2.0)));
    assert_eq!(archive.elite(niche("sin(x)"), 3), None);
    assert_eq!(archive.elite(niche("exp(x)"), 9), None);
    assert_eq!(standings(&archive.overall), [(3, 1.0)]);
}

#[test]
fn an_infeasible_formula_is_on_the_overall_front_only_if_there_is_no_other() {
    let mut archive = Archive::default();
    archive.offer(niche("x"), &member(3, 1.0));
    assert!(archive.offer(Niche::INFEASIBLE, &member(3, -5.0)));
    assert_eq!(standings(&archive.overall), [(3, 1.0)]);

    let mut archive = Archive::default();
    archive.offer(Niche::INFEASIBLE, &member(3, -5.0));
    assert_eq!(archive.select(10, &mut Rng::stream(0, &[])), &member(3, -5.0));
}

#[test]
fn the_consistent_archive_drops_the_niches_that_break_dimensions() {
    let mut archive = Archive::default();
    archive.offer(niche("x"), &member(3, -1.0));
    archive.offer(niche("x").consistent(), &member(5, 2.0));
    let consistent = archive.consistent();
    assert_eq!(Vec::from_iter(consistent.members()), [&member(5, 2.0)]);
    assert_eq!(standings(&consistent.overall), [(5, 2.0)]);
}

#[test]
fn selection_favours_the_best_niche_reaches_the_worst_and_heeds_the_size_limit() {
    let mut archive = Archive::default();
    for (score, kind) in [(0.0, "x"), (1.0, "exp(x)"), (2.0, "sin(x)")] {
        archive.offer(niche(kind), &member(3, score));
    }
    archive.offer(niche("x"), &member(40, -9.0));
    let mut rng = Rng::stream(0, &[]);
    let mut drawn = |size_limit: usize, score: f64| {
        (0..2000).filter(|_| archive.select(size_limit, &mut rng).score == score).count()
    };
    let [best, middle, worst] = [0.0, 1.0, 2.0].map(|score| drawn(10, score));
    assert!(best > 4 * middle && middle > worst && worst > 40, "{best} {middle} {worst}");
    assert_eq!(drawn(10, -9.0), 0);
    assert!(drawn(64, -9.0) > 100);
}
