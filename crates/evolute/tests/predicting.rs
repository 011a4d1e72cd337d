//! Predictions on tables that come from no file: marks for a missing value, and cancellation.

use evolute::{
    Activation, Cancellation, Device, Kernel, KernelOutput, Knn, Learner, Metric, NeighbourIndex, Policy,
    Reader, Search, Table,
};

fn gaps(values: &[f64]) -> Vec<bool> {
    values.iter().map(|value| value.is_nan()).collect()
}

#[test]
fn a_mark_is_missing_wherever_the_model_is_used() {
    let text = "x,y\n1,2\n2,4\n-999,5\n3,6\n4,8\n5,10\n";
    let training = Reader::new().missing("-999").read_from(text.as_bytes(), "data.csv").unwrap();
    let x = vec![2.0, -999.0];
    let table = Table::from_columns([("x", x.clone())]).unwrap();

    let model = Search::new().generations(3).run(&training).unwrap().model;
    let predicted = model.recommended().predict(&table, Device::Cpu).unwrap();
    assert_eq!((gaps(&predicted.values), predicted.warnings), (vec![false, true], vec![]));
    let kernel = model.recommended().kernel(Device::Cpu);
    let outputs = kernel.call::<f64>([("x", (&x).into())]).unwrap().run().unwrap();
    let [KernelOutput::Array(values)] = &outputs[..] else { panic!("{outputs:?}") };
    assert_eq!((values[0], gaps(values)), (4.0, vec![false, true]));

    let neighbours = Learner::new(Knn::default()).run(&training).unwrap().model;
    assert_eq!(gaps(&neighbours.predict(&table, Device::Cpu).unwrap().values), [false, true]);
    assert_eq!(gaps(&neighbours.evaluate(&x, Device::Cpu).unwrap().values), [false, true]);
}

#[test]
fn cancelled_work_ends_and_can_be_done_again() {
    let x = vec![1.0; 64];
    let kernel = Kernel::new("sum(x)", Device::Cpu).unwrap();
    let index = NeighbourIndex::new(&x, 1, Metric::Euclidean, Device::Cpu).unwrap();
    let policy = Policy::new([1, 1], Activation::Tanh).unwrap();
    let works: [&(dyn Fn() -> bool + Sync); 3] = [
        &|| kernel.call::<f64>([("x", (&x).into())]).unwrap().run().is_ok(),
        &|| index.search(&x, &x, 1).is_ok(),
        &|| policy.outputs(&[1.0, 0.0], &x).is_ok(),
    ];
    let on_one_thread = || {
        let cancellation = Cancellation::default();
        cancellation.heed();
        for work in works {
            cancellation.set(true);
            assert_eq!(Cancellation::catch(work), None);
            cancellation.set(false);
            assert_eq!(Cancellation::catch(work), Some(true));
        }
    };
    evolute::with_threads(1, on_one_thread).unwrap();
}
