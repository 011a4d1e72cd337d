//! The backend through CUDA: in full on any card, and in short on the stand-in driver of
//! `scripts/cuda-on-cpu`. Run the short form under that script, with `--ignored`.

mod support;

use std::{env, thread};

use evolute_core::conformance::Effort;
use evolute_core::{Expr, Precision, Program};
use evolute_gpu::{Api, DeviceInfo, Options};
use support::checks::{
    compiles_to_the_same_bits, conforms, conforms_in, ignores_batch_and_split, open, screens,
};
use support::learning::{convolves, finds_neighbours, trains};
use support::searches::{RESIDENT, searches_as_the_host_does};
use support::skip::{skip, skip_outside_ci};

#[test]
fn cuda_conforms() -> Result<(), String> {
    let device = match evolute_gpu::devices(Api::Cuda) {
        Ok(mut devices) => devices.swap_remove(0),
        Err(why) => {
            skip("cuda_conforms", &why.to_string());
            return Ok(());
        }
    };
    let options = Options::default();
    conforms(&device, options, Effort::Full)?;
    screens(&device, options, Effort::Full)?;
    ignores_batch_and_split(&device, options, 13_000)?;
    compiles_to_the_same_bits(&device, options, 100)?;
    searches_as_the_host_does(&*open(&device, options)?, RESIDENT, 70, 30)?;
    finds_neighbours(&device, options, Effort::Full)?;
    trains(&device, options, Effort::Full)?;
    convolves(&device, options, Effort::Full)
}

fn on_the_stand_in(test: impl FnOnce(&DeviceInfo, Options) -> Result<(), String>) {
    let devices = evolute_gpu::devices(Api::Cuda).unwrap_or_default();
    match devices.iter().find(|device| device.name == "CUDA on the CPU") {
        Some(device) => test(device, Options::default()).unwrap_or_else(|fault| panic!("{fault}")),
        None => skip_outside_ci(
            thread::current().name().unwrap_or("CUDA on the CPU"),
            "it is not running under scripts/cuda-on-cpu",
        ),
    }
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn float32_conforms() {
    on_the_stand_in(|device, options| {
        let backend = open(device, options)?;
        let halve = [Program::compile(&(Expr::variable(0) * 0.5))];
        let halved = backend.evaluate(&halve, &[&[f32::MIN_POSITIVE.into()]], 1, Precision::F32).unwrap();
        assert_eq!(halved == [0.0], env::var_os("CUDA_ON_CPU_FLUSH").is_some(), "{halved:?}");
        conforms_in(&*backend, Precision::F32, Effort::Light)
    });
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn float32_screens() {
    on_the_stand_in(|device, options| screens(device, options, Effort::Light));
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn float32_finds_neighbours_and_trains_networks() {
    on_the_stand_in(|device, options| {
        finds_neighbours(device, options, Effort::Light)?;
        trains(device, options, Effort::Light)
    });
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn float32_trains_convolutional_networks() {
    on_the_stand_in(|device, options| convolves(device, options, Effort::Light));
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn float64_conforms() {
    on_the_stand_in(|device, options| conforms_in(&*open(device, options)?, Precision::F64, Effort::Light));
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn a_population_searches_as_the_host_does() {
    on_the_stand_in(|device, options| searches_as_the_host_does(&*open(device, options)?, RESIDENT, 70, 10));
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn results_ignore_the_batch_and_its_split() {
    on_the_stand_in(|device, options| ignores_batch_and_split(device, options, 4200));
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn compiled_formulas_give_the_same_bits() {
    on_the_stand_in(|device, options| compiles_to_the_same_bits(device, options, 8));
}
