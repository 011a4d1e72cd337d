//! The conformance suite on every SIMD level that this processor has.

use evolute_core::conformance::{
    Effort, check, check_enumeration, check_evolution, measure_error, random_columns, random_expr,
};
use evolute_core::{Backend, Data, Loss, Op, Precision, Program, Rng};
use evolute_cpu::Cpu;

const PRECISIONS: [Precision; 2] = [Precision::F32, Precision::F64];

#[test]
fn every_level_conforms() {
    for cpu in Cpu::levels() {
        for precision in PRECISIONS {
            assert_eq!(check(&cpu, precision, Effort::Full), Ok(()));
            println!("{} conforms in {precision:?}", cpu.name());
        }
    }
}

#[test]
fn every_level_screens_enumerations() {
    for cpu in Cpu::levels() {
        assert_eq!(check_enumeration(&cpu, Effort::Full), Ok(()), "{}", cpu.name());
    }
}

#[test]
fn every_level_evolves_islands() {
    for cpu in Cpu::levels() {
        assert_eq!(check_evolution(&cpu, Effort::Full), Ok(()), "{}", cpu.name());
    }
}

#[test]
fn the_vector_functions_keep_their_bounds_on_many_points() {
    let cpu = Cpu::best();
    for precision in PRECISIONS {
        for &op in Op::ALL.iter().filter(|&&op| cpu.error_bound(op, precision) >= 1.0) {
            let error = measure_error(&cpu, op, precision, 500_000).unwrap();
            println!("{} in {precision:?}: {error:.2} ulp", op.name());
            assert!(error <= cpu.error_bound(op, precision), "{op:?} in {precision:?}: {error} ulp");
        }
    }
}

#[test]
fn a_loss_does_not_depend_on_the_functions_that_its_batch_shares() {
    let mut rng = Rng::stream(6, &[]);
    let columns = random_columns(&mut rng, 3, 9000);
    let data = Data {
        columns: &[&columns[0], &columns[1]],
        target: &columns[2],
        weights: None,
        loss: &Loss::Squared,
    };
    let ops = [Op::Add, Op::Div, Op::Sin, Op::Exp, Op::Sqrt, Op::Tanh];
    let programs: Vec<_> = (0..96).map(|_| Program::compile(&random_expr(&mut rng, 12, &ops, 2))).collect();
    for cpu in Cpu::levels() {
        let scorer = cpu.load(data, Precision::F32).unwrap();
        let alone = programs.chunks(1).flat_map(|one| scorer.losses(one).unwrap());
        assert_eq!(scorer.losses(&programs).unwrap(), Vec::from_iter(alone), "{}", cpu.name());
    }
}

#[test]
fn sums_do_not_depend_on_the_number_of_threads() {
    let mut rng = Rng::stream(5, &[]);
    let columns = random_columns(&mut rng, 3, 300_000);
    let data = Data {
        columns: &[&columns[0], &columns[1]],
        target: &columns[2],
        weights: None,
        loss: &Loss::Squared,
    };
    let ops = [Op::Add, Op::Mul, Op::Sin];
    let programs: Vec<_> = (0..70).map(|_| Program::compile(&random_expr(&mut rng, 9, &ops, 2))).collect();
    let on = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let scorer = Cpu::best().load(data, Precision::F32).unwrap();
            (scorer.losses(&programs).unwrap(), scorer.scalings(&programs).unwrap())
        })
    };
    assert_eq!(on(1), on(3));
}
