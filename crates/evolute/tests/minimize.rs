//! What only Rust can ask of `Minimizer`, and texts that are nearly formulas.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use evolute::{Algorithm, Checkpoint, Minimizer, Stop, Variable};
use evolute_core::Rng;

fn square() -> [Variable; 1] {
    [Variable::new("x", -5.0, 5.0).array(2)]
}

#[test]
fn closures_and_formulas_mix() {
    let minimizer = Minimizer::new(square()).formula("sum(x**2)").equality(|x| x[0] + x[1] - 3.0);
    let minimum = minimizer.inequality(|x| x[0] - 1.0).max_evaluations(3000).run().unwrap();
    assert!(minimum.success && (minimum.value - 5.0).abs() < 1e-6, "{minimum:?}");
}

#[test]
fn a_checkpoint_of_another_closure_is_refused() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let path = folder.join(format!("closure-{}.ckpt", std::process::id()));
    let run = |centre: f64, evaluations| {
        let minimizer = Minimizer::new(square()).function(|x| (x[0] - centre).powi(2)).inequality(|x| x[1]);
        minimizer.max_evaluations(evaluations).checkpoint(Checkpoint::new(&path).resume(true)).run()
    };
    run(1.0, 200).unwrap();
    assert!(run(2.0, 200).unwrap_err().to_string().contains("from another objective"));
    assert_eq!(run(1.0, 300).unwrap().evaluations, 300);
    std::fs::remove_file(path).unwrap();
}

#[test]
fn time_ends_a_generation_of_slow_calls_and_counts_them_all() {
    let calls = AtomicU64::new(0);
    let slow = |x: &[f64]| {
        calls.fetch_add(1, Relaxed);
        std::thread::sleep(Duration::from_millis(10));
        x[0]
    };
    let minimizer = Minimizer::new(square()).function(slow).algorithm(Algorithm::Swarm).population(100_000);
    let minimum = minimizer.time(Duration::from_millis(50)).run().unwrap();
    assert_eq!((minimum.stop, minimum.evaluations), (Some(Stop::Time), calls.load(Relaxed)));
    assert!(minimum.success && minimum.evaluations < 100_000);
}

#[test]
fn damaged_formulas_are_run_or_refused() {
    let sound =
        "sum ( x [ ( i + 1 ) % 2 ] * min ( x ) - max ( i , 1.5e0 ) for i in range ( 0 , len ( x ) ) ) <= x0";
    let words: Vec<&str> = sound.split(' ').collect();
    let others =
        ["", "", "é", "\u{a0}", "//", "-", "==", "!", "_0", "prod", "9223372036854775807", ".", "pi"];
    let (mut rng, mut run) = (Rng::stream(0, &[]), 0);
    for _ in 0..3000 {
        let mut text = words.clone();
        for _ in 0..1 + rng.below(2) {
            let source = if rng.chance(0.5) { &words[..] } else { &others[..] };
            text[rng.below(words.len())] = *rng.pick(source);
        }
        let text = text.join(*rng.pick(&[" ", " ", ""]));
        match Minimizer::new(square()).formula("x0").constraint(&text).generations(1).run() {
            Ok(_) => run += 1,
            Err(error) => assert!(error.to_string().contains("at character"), "{text}: {error}"),
        }
    }
    assert!((30..1500).contains(&run), "{run}");
}
