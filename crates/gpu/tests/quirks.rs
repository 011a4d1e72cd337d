//! Devices that differ from the usual one within what OpenCL allows, or in a single function.

mod support;

use evolute_core::conformance::{self, Effort};
use evolute_core::{Backend, Expr, Op, Precision, Program, check_arrays};
use evolute_gpu::Options;
use support::checks::{open, precisions};
use support::learning::{finds_neighbours, trains};
use support::on_opencl;

fn value(backend: &dyn Backend, expr: &Expr, at: f64) -> f64 {
    backend.evaluate(&[Program::compile(expr)], &[&[at]], 1, Precision::F32).unwrap()[0]
}

#[test]
fn a_device_that_flushes_subnormals_passes_every_self_test() {
    on_opencl(|device| {
        let options = Options { flush_subnormals: true, ..Options::default() };
        let backend = open(device, options)?;
        let halved = value(&*backend, &(Expr::variable(0) * 0.5), f32::MIN_POSITIVE.into());
        assert_eq!(halved, 0.0, "the driver does not flush, so this test shows nothing");
        for precision in precisions(&*backend) {
            conformance::check(&*backend, precision, Effort::Light)?;
            check_arrays(&*backend, precision, Effort::Light)?;
            // When it flushes, PoCL 3.1 gives 0.117 for `pow(1.5e-39, 0.5)`.
            assert!(matches!(backend.inexact_functions(precision)[..], [] | [Op::Pow]));
        }
        finds_neighbours(device, options, Effort::SelfTest)?;
        trains(device, options, Effort::SelfTest)
    });
}

#[test]
fn an_inexact_function_is_turned_off_alone() {
    on_opencl(|device| {
        // The log loss, the derivative of `erf` and most of the self-tests' formulas need this one.
        let options = Options { inexact_function: Some(Op::Exp), ..Options::default() };
        let [exp, sine] = [Op::Exp, Op::Sin].map(|op| Expr::variable(0).apply(op, &[]));
        let untested = open(device, Options { without_self_test: true, ..options })?;
        assert!((value(&*untested, &exp, 0.0) - 1.001).abs() < 1e-6);

        let backend = open(device, Options { fail_at_launch: Some(1), ..options })?;
        assert_eq!(backend.inexact_functions(Precision::F32), [Op::Exp]);
        assert_eq!(value(&*backend, &exp, 0.0), 1.0);
        // The first formula that reaches the device is the one that loses it.
        assert!(backend.evaluate(&[Program::compile(&sine)], &[&[0.0]], 1, Precision::F32).is_err());

        let backend = open(device, options)?;
        conformance::check(&*backend, Precision::F32, Effort::Light)?;
        check_arrays(&*backend, Precision::F32, Effort::Light)
    });
}
