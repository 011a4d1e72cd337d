//! A run as its caller sees it: stepped, read, stored and finished at any time.

use evolute_core::{Backend, Feature, Loss, Observations, Rng, Stop, reference};
use evolute_cpu::Cpu;
use evolute_gp::{Archipelago, Job, Overtime, Regression, SearchResult, SearchRun, Settings, parse_disabled};

/// Noisy rows of a law that takes some generations to find.
struct Table {
    x: Vec<f64>,
    y: Vec<f64>,
    target: Vec<f64>,
}

impl Table {
    fn new() -> Self {
        let mut rng = Rng::stream(0, &[]);
        let [x, y] = [(); 2].map(|()| Vec::from_iter((0..60).map(|_| rng.uniform(100.0, 900.0))));
        let target = x
            .iter()
            .zip(&y)
            .map(|(x, y)| 50.0 * x / (y + 300.0) + 9.0 * (x * y / 7e4).sin() + rng.normal())
            .collect();
        Self { x, y, target }
    }

    /// Calls `work` with a run of two islands, from the `stored` state and `without` these sources.
    fn run<R>(&self, without: &str, stored: Archipelago, work: impl FnOnce(&mut SearchRun<'_>) -> R) -> R {
        let columns = [Feature::new(&self.x, None), Feature::new(&self.y, None)];
        let data =
            Observations { columns: &columns, target: &self.target, weights: None, loss: &Loss::Squared };
        let settings = Settings { without: parse_disabled(without).unwrap(), ..Settings::default() };
        let cpu = Cpu::best();
        let job = Job::new(&settings, &[], &cpu, 1, Overtime::default());
        let objective = Regression::new(data, evolute_gp::Sampling::Unknown, &job).unwrap();
        let mut run = SearchRun::new(&objective, &[&cpu as &dyn Backend], stored).unwrap();
        run.resize(2);
        work(&mut run)
    }
}

fn finish_after(run: &mut SearchRun<'_>, steps: usize) -> SearchResult {
    for _ in 0..steps {
        run.step().unwrap();
    }
    run.finish(Stop::Generations).unwrap()
}

#[test]
fn finishing_early_or_going_on_from_the_state_changes_nothing() {
    let table = Table::new();
    let straight = table.run("", Archipelago::default(), |run| (finish_after(run, 12), run.yields()));
    let (early, stored, finished_twice) = table.run("", Archipelago::default(), |run| {
        (finish_after(run, 1), run.state().clone(), (finish_after(run, 11), run.yields()))
    });
    assert_ne!(early, straight.0);
    assert_eq!(finished_twice, straight);
    assert_eq!(table.run("", stored, |run| (finish_after(run, 11), run.yields())), straight);
}

#[test]
fn the_live_front_is_in_the_tables_own_units() {
    let table = Table::new();
    let front = table.run("", Archipelago::default(), |run| {
        finish_after(run, 3);
        run.front().remove(0)
    });
    let mean = table.target.iter().sum::<f64>() / table.target.len() as f64;
    let total: f64 = table.target.iter().map(|y| (y - mean).powi(2)).sum();
    assert!(front.len() > 2 && front.is_sorted_by(|a, b| a.size < b.size));
    for leader in front {
        let error =
            |row: usize| reference::value(&leader.formula, &[table.x[row], table.y[row]]) - table.target[row];
        let unexplained = (0..table.target.len()).map(|row| error(row).powi(2)).sum::<f64>() / total;
        assert!((unexplained / leader.unexplained - 1.0).abs() < 0.01, "{leader:?} {unexplained}");
    }
}

#[test]
fn every_fitted_child_is_counted_for_its_source_and_one_that_is_off_has_none() {
    let sources = |without: &str| {
        Table::new().run(without, Archipelago::default(), |run| {
            finish_after(run, 12);
            let yields = run.yields();
            assert_eq!(yields.iter().map(|(_, counts)| counts.fitted).sum::<u64>(), run.status().fitted);
            assert!(yields.iter().all(|(_, counts)| counts.improved <= counts.archived && counts.archived <= counts.fitted));
            assert!(yields.iter().any(|(_, counts)| counts.improved > 0));
            Vec::from_iter(yields.into_iter().map(|(source, _)| source))
        })
    };
    // With a memory, all of one source's children might have been fitted before.
    let all = sources("memory");
    let switched = ["probes", "shapes", "transforms"];
    assert!(switched.iter().chain(&["migrants"]).all(|source| all.contains(&source.to_string())), "{all:?}");
    let rest = sources(&format!("memory,{}", switched.join(",")));
    assert!(
        rest.contains(&"variation".to_owned())
            && rest.iter().all(|source| !switched.contains(&source.as_str()))
    );
}

#[test]
fn an_unknown_switch_is_refused_with_the_techniques_and_the_sources() {
    let message = parse_disabled("probes,brood").unwrap_err().to_string();
    assert!(["`brood`", "restarts", "power-laws"].iter().all(|word| message.contains(word)), "{message}");
}
