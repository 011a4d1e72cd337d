//! What a device that is short of memory, or that is lost, does to a run.

mod support;

use evolute_core::conformance::{Effort, random_columns};
use evolute_core::{BackendError, Expr, Floats, FloatsMut, Pass, Precision, Reduction, Rng, Steps, View};
use evolute_gpu::Options;
use evolute_neighbours::{Index, Metric, Points};
use support::checks::{Work, open};
use support::learning::{Training, finds_neighbours, neighbours, normal, trainer};
use support::on_opencl;

#[test]
fn a_full_device_gives_the_same_results() {
    on_opencl(|device| {
        let work = Work::new(13_000, 40);
        let expected = work.results(&*open(device, Options::default())?, Precision::F32);
        // With the first a table fits and leaves no room to work, and with the second it does not fit.
        for free in [335_000, 200_000] {
            let backend = open(device, Options { free_memory: Some(free), ..Options::default() })?;
            assert!(expected.is_ok() && work.results(&*backend, Precision::F32) == expected, "{free} bytes");
        }
        Ok(())
    });
}

#[test]
fn arrays_larger_than_the_free_memory_give_the_same_results() {
    on_opencl(|device| {
        let column = random_columns(&mut Rng::stream(1, &[]), 1, 200_000).remove(0);
        let square = Expr::variable(0).pow(2.0);
        let (steps, reductions) = (Steps::of(&[square.clone(), square], 1), vec![Reduction::Sum]);
        let pass = Pass { steps, scalars: Vec::new(), reductions, precision: Precision::F32 };
        let [roomy, full] = [None, Some(400_000)].map(|free_memory| {
            let backend = open(device, Options { free_memory, ..Options::default() }).unwrap();
            let (input, mut squares) =
                (View { values: Floats::F64(&column), stride: 1 }, vec![0.0; column.len()]);
            let sums = backend.arrays().unwrap().stream(
                &pass,
                column.len(),
                &[input],
                &mut [FloatsMut::F32(&mut squares)],
            );
            (sums.unwrap(), squares)
        });
        assert!(roomy == full && full.1[199_999] == (column[199_999] as f32).powi(2));
        Ok(())
    });
}

#[test]
fn work_that_can_never_fit_is_an_error_and_spoils_nothing() {
    on_opencl(|device| {
        let backend = open(device, Options { free_memory: Some(40_000), ..Options::default() })?;
        let error = Work::new(13_000, 4).results(&*backend, Precision::F32).unwrap_err();
        assert!(matches!(&error, BackendError::Failed(why) if why.contains("out of memory")), "{error}");
        Work::new(50, 4).results(&*backend, Precision::F32).map(drop).map_err(|error| error.to_string())
    });
}

#[test]
fn a_device_that_is_lost_at_any_launch_gives_an_error() {
    on_opencl(|device| {
        let work = Work::new(5000, 3);
        let survives = |launch| {
            let backend =
                open(device, Options { fail_at_launch: Some(launch), ..Options::default() }).unwrap();
            let Err(error) = work.results(&*backend, Precision::F32) else { return true };
            assert!(matches!(&error, BackendError::Failed(why) if why.contains("lost")), "{error}");
            assert_eq!(work.results(&*backend, Precision::F32), Err(error));
            false
        };
        // Values, losses, scalings, a fit's pass and its step.
        assert!(!(1..=5).any(survives) && survives(1000));
        Ok(())
    });
}

#[test]
fn points_that_do_not_fit_are_streamed() {
    on_opencl(|device| {
        // With the first the memory is known to be short, and with the second it runs out.
        finds_neighbours(
            device,
            Options { memory_limit: Some(40_000), ..Options::default() },
            Effort::Light,
        )?;
        let gpu = neighbours(device, Options { free_memory: Some(300_000), ..Options::default() })?;
        let values = normal(1, 8 * 10_020);
        let all = Points::new(Floats::F32(&values), 8).unwrap();
        let (points, queries) = (all.part(0..10_000), all.part(10_000..10_020));
        let search = |on| Index::new(points, Metric::Euclidean, on)?.search(points, queries, 3);
        assert_eq!(search(Some(&*gpu)).unwrap(), search(None).unwrap());
        Ok(())
    });
}

#[test]
fn a_lost_or_full_device_ends_a_search_or_training_with_an_error() {
    on_opencl(|device| {
        let lost = Options { fail_at_launch: Some(2), ..Options::default() };
        let values = normal(1, 100);
        let points = Points::new(Floats::F32(&values), 2).unwrap();
        let index = Index::new(points, Metric::Cosine, Some(&*neighbours(device, lost)?)).unwrap();
        assert!(index.search(points, points, 1).unwrap_err().to_string().contains("lost"));
        for (options, cause) in
            [(lost, "lost"), (Options { free_memory: Some(100_000), ..lost }, "out of memory")]
        {
            let training = Training::new(&*trainer(device, options)?, &[2, 8, 1], 10_000, 16);
            let error = training.and_then(|mut training| training.epoch()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
        Ok(())
    });
}

#[test]
fn the_width_is_one_on_a_cpu_unless_it_is_set() {
    on_opencl(|device| {
        assert_eq!(open(device, Options::default())?.width() > 1, device.is_gpu);
        assert_eq!(open(device, Options { width: Some(77), ..Options::default() })?.width(), 77);
        Ok(())
    });
}
