//! The backend on the first OpenCL device, which in CI is PoCL.

mod support;

use evolute_core::conformance::{Effort, random_columns, random_expr};
use evolute_core::{
    BackendError, Data, Expr, Fit, Floats, Loss, Mode, Op, Parameters, Precision, Program, Rng,
};
use evolute_gpu::{Api, Options};
use evolute_neighbours::{Index, Metric, Points};
use rayon::prelude::*;
use support::checks::{
    ARITHMETIC, SMALL_MEMORY, compiles_to_the_same_bits, conforms, ignores_batch_and_split, open,
};
use support::learning::{Training, convolves, finds_neighbours, neighbours, normal, trainer, trains};
use support::on_opencl;
use support::searches::{RESIDENT, searches_as_the_host_does};

const PLAIN: Options = Options {
    mode: Mode::Auto,
    without_float64: false,
    memory_limit: None,
    gpu_layout: false,
    local_memory: None,
    free_memory: None,
    fail_at_launch: None,
    without_self_test: false,
    without_cache: false,
    width: None,
    breadth: None,
    launch_work: None,
    most_threads: None,
    flush_subnormals: false,
    inexact_function: None,
    without_fitting: false,
};
/// For kernels that no other program wants. Keeping one would more than double the time to compile it.
const UNCACHED: Options = Options { without_cache: true, ..PLAIN };
const AS_GPU: Options = Options { gpu_layout: true, ..UNCACHED };

#[test]
fn opencl_conforms() {
    on_opencl(|device| conforms(device, PLAIN, Effort::Full));
}

#[test]
fn opencl_conforms_in_the_gpu_layout() {
    on_opencl(|device| conforms(device, AS_GPU, Effort::Full));
}

#[test]
fn opencl_searches_as_the_host_does() {
    on_opencl(|device| searches_as_the_host_does(&*open(device, PLAIN)?, RESIDENT, 70, 30));
}

#[test]
fn opencl_conforms_when_streamed() {
    on_opencl(|device| conforms(device, Options { memory_limit: Some(SMALL_MEMORY), ..PLAIN }, Effort::Full));
}

#[test]
fn opencl_conforms_without_float64_and_refuses_it() {
    on_opencl(|device| {
        let options = Options { without_float64: true, ..PLAIN };
        let backend = open(device, options)?;
        assert!(!backend.supports(Precision::F64));
        let data = Data { columns: &[], target: &[1.0], weights: None, loss: &Loss::Squared };
        for error in
            [backend.load(data, Precision::F64).err(), backend.evaluate(&[], &[], 1, Precision::F64).err()]
        {
            assert!(
                matches!(&error, Some(BackendError::Unavailable(why)) if why.contains("float64")),
                "{error:?}"
            );
        }
        conforms(device, options, Effort::Light)
    });
}

#[test]
fn opencl_results_ignore_the_batch_and_its_split() {
    on_opencl(|device| {
        ignores_batch_and_split(device, UNCACHED, 13_000)?;
        [64, 13_000].into_iter().try_for_each(|rows| ignores_batch_and_split(device, AS_GPU, rows))
    });
}

#[test]
fn opencl_compiles_to_the_same_bits() {
    on_opencl(|device| {
        [UNCACHED, AS_GPU].into_iter().try_for_each(|options| compiles_to_the_same_bits(device, options, 8))
    });
}

#[test]
fn opencl_finds_neighbours_without_float64() {
    on_opencl(|device| finds_neighbours(device, Options { without_float64: true, ..PLAIN }, Effort::Full));
}

#[test]
fn only_hundreds_of_ties_or_thousands_of_neighbours_fall_back_to_the_cpu() {
    on_opencl(|device| {
        // The last 1,000 points are the same, and so is the last query.
        let mut values = normal(1, 2 * 3010);
        values[2 * 2000..2 * 3000].fill(9.0);
        values[2 * 3009..].fill(9.0);
        let all = Points::new(Floats::F32(&values), 2).unwrap();
        let (points, queries) = (all.part(0..3000), all.part(3000..3010));
        let gpu = neighbours(device, PLAIN)?;
        let [cpu, gpu] = [None, Some(&*gpu)].map(|on| Index::new(points, Metric::Euclidean, on).unwrap());
        for (k, cpu_fallbacks) in [(5, 1), (2048, 0), (2049, 10)] {
            let [expected, found] = [&cpu, &gpu].map(|index| index.search(points, queries, k).unwrap());
            assert!(found.indices == expected.indices && found.distances == expected.distances, "{k}");
            assert_eq!(found.cpu_fallbacks, cpu_fallbacks, "{k}");
        }
        Ok(())
    });
}

#[test]
fn opencl_trains_networks_without_float64() {
    on_opencl(|device| trains(device, Options { without_float64: true, ..PLAIN }, Effort::Full));
}

#[test]
fn opencl_trains_convolutional_networks_without_float64() {
    on_opencl(|device| convolves(device, Options { without_float64: true, ..PLAIN }, Effort::Full));
}

#[test]
fn examples_that_do_not_fit_are_streamed() {
    on_opencl(|device| convolves(device, Options { memory_limit: Some(1000), ..PLAIN }, Effort::Light));
}

#[test]
fn a_long_epoch_learns_and_gives_the_same_bits_in_little_memory() {
    on_opencl(|device| {
        let [roomy, small] = [None, Some(SMALL_MEMORY)].map(|memory_limit| {
            let trainer = trainer(device, Options { memory_limit, ..PLAIN }).unwrap();
            let mut training = Training::new(&*trainer, &[2, 16, 1], 3000, 16).unwrap();
            training.epoch().and_then(|()| training.loss()).unwrap()
        });
        assert!(roomy < 0.3 && roomy == small, "{roomy} {small}");
        Ok(())
    });
}

#[test]
fn a_formula_of_hundreds_of_constants_is_fitted_and_one_of_thousands_is_refused() {
    on_opencl(|device| {
        let x: Vec<f64> = (0..600).map(|row| (f64::from(row) + 0.5) / 600.0 * std::f64::consts::PI).collect();
        let wave = |k: u32| (Expr::variable(0) * f64::from(k)).apply(Op::Cos, &[]) * 0.5;
        let series = |terms| {
            let expr = (1..terms).fold(Expr::constant(0.5), |sum, k| sum + wave(k));
            [Fit::new(expr.clone(), Parameters::of(&expr, |_, value| value == 0.5))]
        };
        let y: Vec<f64> = x.iter().map(|x| 3.0 * (7.0 * x).cos() - (140.0 * x).cos()).collect();
        let data = Data { columns: &[&x], target: &y, weights: None, loss: &Loss::Squared };
        for options in [PLAIN, AS_GPU] {
            let fitter = open(device, options)?.load_for_fitting(data, Precision::F32).unwrap();
            let mut fits = series(150);
            fitter.fit(&mut fits).unwrap();
            assert!(fits[0].loss < 1e-8, "{}", fits[0].loss);
            assert!(fitter.fit(&mut series(1001)).unwrap_err().to_string().contains("not 1001"));
            assert_eq!(fitter.fit(&mut []), Ok(()));
        }
        Ok(())
    });
}

#[test]
fn large_batches_from_many_threads_agree_with_small_ones() {
    on_opencl(|device| {
        let mut rng = Rng::stream(2, &[]);
        let columns = random_columns(&mut rng, 2, 70);
        let data = Data { columns: &[&columns[0]], target: &columns[1], weights: None, loss: &Loss::Squared };
        let scorer = open(device, PLAIN)?.load(data, Precision::F32).unwrap();
        let programs: Vec<Program> =
            (0..20_001).map(|_| Program::compile(&random_expr(&mut rng, 9, ARITHMETIC, 1))).collect();
        let pieces: Vec<_> =
            programs.chunks(1000).flat_map(|piece| scorer.scalings(piece).unwrap()).collect();
        assert!((0..8).into_par_iter().all(|_| scorer.scalings(&programs).unwrap() == pieces));
        Ok(())
    });
}

#[test]
fn scaling_survives_outliers_steps_and_underflow() {
    on_opencl(|device| {
        let rows = 20_000;
        let noise = &random_columns(&mut Rng::stream(3, &[]), 1, rows)[0];
        let column = |value: &dyn Fn(usize) -> f64| -> Vec<f64> {
            (0..rows).map(|row| Precision::F32.round(value(row) + noise[row])).collect()
        };
        for options in [PLAIN, AS_GPU] {
            let backend = open(device, options)?;
            let fit = |x: &[f64], factor: f64| {
                let data = Data { columns: &[x], target: x, weights: None, loss: &Loss::Squared };
                let program = Program::compile(&(Expr::variable(0) * factor));
                backend.load(data, Precision::F32).unwrap().scalings(&[program]).unwrap()[0]
            };
            let outlier = column(&|row| if row == 0 { 1e5 } else { 0.0 });
            let step = column(&|row| if row < 64 { 1e4 } else { 1.1e4 });
            for x in [outlier, step] {
                assert!((fit(&x, 2.0).scale - 0.5).abs() < 2e-5, "{:?}", fit(&x, 2.0));
            }
            assert_eq!(fit(noise, 3e-23).scale, 0.0);
        }
        Ok(())
    });
}

#[test]
fn nothing_to_evaluate_gives_nothing() {
    on_opencl(|device| {
        let (backend, program) = (open(device, PLAIN)?, Program::compile(&Expr::variable(0)));
        assert_eq!(backend.evaluate(&[program], &[&[]], 0, Precision::F32), Ok(vec![]));
        assert_eq!(backend.evaluate(&[], &[&[1.0]], 1, Precision::F32), Ok(vec![]));
        Ok(())
    });
}

#[test]
fn a_device_that_is_not_there_is_unavailable() {
    for api in Api::ALL {
        let error = evolute_gpu::open(api, 999).err();
        assert!(matches!(error, Some(BackendError::Unavailable(_))), "{error:?}");
    }
    on_opencl(|device| {
        assert!(open(device, PLAIN)?.name().starts_with("opencl:0 "));
        assert!(evolute_gpu::open(Api::OpenCl, 999).err().unwrap().to_string().contains(&device.name));
        Ok(())
    });
}
