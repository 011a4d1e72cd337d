//! Enumeration and evolution on the first OpenCL device, which in CI is PoCL.

mod support;

use evolute_core::conformance::Effort;
use evolute_core::islands::{Code, Evolution, Habitat, ROWS, Repertoire};
use evolute_core::{Enumeration, Enumerator, Expr, Op, Operands, Outer, Regressand, Rng};
use evolute_cpu::Cpu;
use evolute_gpu::Options;
use support::checks::{SMALL_MEMORY, open, screens};
use support::on_opencl;

fn column(rng: &mut Rng) -> [f32; ROWS] {
    [(); ROWS].map(|()| rng.uniform(0.5, 2.0) as f32)
}

fn regressand(target: [f32; ROWS]) -> Regressand {
    let length = target.iter().map(|value| value * value).sum::<f32>().sqrt();
    let residual = target.iter().map(|value| value / length).collect();
    Regressand { multipliers: vec![1.0; ROWS], basis: Vec::new(), residual }
}

#[test]
fn opencl_screens() {
    on_opencl(|device| screens(device, Options::default(), Effort::Full));
}

#[test]
fn ties_go_to_the_earliest_pairs_across_groups_and_launches() {
    on_opencl(|device| {
        let rng = &mut Rng::stream(0, &[]);
        let columns = [(); 7].map(|()| column(rng));
        let mut operands = Operands::new(ROWS);
        columns.iter().cycle().take(400).for_each(|values| operands.push(*values, 1.0));
        let enumeration = Enumeration {
            left: &operands,
            right: &operands,
            join: Op::Div,
            outer: Outer::Plain,
            log_offset: None,
        };
        let regressand = regressand(std::array::from_fn(|row| columns[5][row] / columns[2][row]));
        let screener = open(device, Options::default())?.screener().unwrap().unwrap();
        for count in [1, 100, 500] {
            assert_eq!(
                screener.screen(&enumeration, &regressand, count),
                Cpu::best().screen(&enumeration, &regressand, count)
            );
        }
        Ok(())
    });
}

#[test]
fn islands_end_alike_however_their_launches_are_cut() {
    on_opencl(|device| {
        let rng = &mut Rng::stream(1, &[]);
        let evolution = Evolution {
            leaves: &[column(rng), column(rng)],
            habitats: &[0, 1].map(|leaf| Habitat {
                regressand: regressand(column(rng)),
                seeds: vec![Code::compile(&Expr::variable(leaf)).unwrap()],
            }),
            repertoire: Repertoire::USUAL,
            islands: 3,
            generations: 40,
            seed: 1,
            price: 5,
            heat: 2,
            is_cut: &|| false,
        };
        // The second has room for one island at a time.
        let [roomy, small] = [None, Some(SMALL_MEMORY)].map(|memory_limit| {
            let backend = open(device, Options { memory_limit, ..Options::default() }).unwrap();
            backend.screener().unwrap().unwrap().evolve(&evolution).unwrap()
        });
        assert!(roomy == small && roomy[0] != roomy[1], "{roomy:?} {small:?}");
        Ok(())
    });
}

#[test]
fn a_device_with_an_inexact_function_or_small_groups_screens_nothing() {
    on_opencl(|device| {
        let inexact = Options { inexact_function: Some(Op::Tanh), ..Options::default() };
        for options in [inexact, Options { most_threads: Some(64), ..Options::default() }] {
            assert!(open(device, options)?.screener().unwrap().is_none());
        }
        Ok(())
    });
}
