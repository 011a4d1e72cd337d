//! What Rust's callers of a kernel can get wrong and Python's cannot. The rest is in `tests/python`.

use evolute::{Argument, Device, Kernel};

fn fault(kernel: &Kernel, arguments: &[(&str, Argument<'_>)], outputs: &mut [&mut [f64]]) -> String {
    let run = kernel.call(arguments.iter().copied()).and_then(|call| call.run_into(outputs));
    run.unwrap_err().to_string()
}

#[test]
fn lengths_and_names_are_checked() {
    let kernel = Kernel::new("x + y", Device::Cpu).unwrap();
    let (two, three) = (Argument::from(&[1.0, 2.0][..]), Argument::strided(&[0.0f32; 5], 2));
    let unequal = fault(&kernel, &[("x", two), ("y", three)], &mut []);
    assert!(unequal.ends_with("`x` has 2 values and `y` has 3"), "{unequal}");
    assert!(fault(&kernel, &[("x", two), ("x", two)], &mut []).contains("`x` is given twice"));
    assert!(fault(&kernel, &[("x", two), ("y", two)], &mut [&mut [0.0]]).ends_with("[2], not [1]"));
}

#[test]
fn finite_only_names_the_value_even_if_no_output_reads_it() {
    let kernel = Kernel::new("unused = y; 1/x", Device::Cpu).unwrap().finite_only();
    let (x, mut y, mut out) = (vec![0.0; 5000], vec![f64::MAX; 5000], vec![0.0; 5000]);
    kernel.call([("x", (&x).into()), ("y", (&y).into())]).unwrap().run_into(&mut [&mut out]).unwrap();
    assert_eq!(out[4999], f64::INFINITY);
    for (value, name) in [(f64::NAN, "NaN"), (f64::NEG_INFINITY, "infinity")] {
        y[4999] = value;
        let fault = fault(&kernel, &[("x", (&x).into()), ("y", (&y).into())], &mut [&mut out]);
        assert_eq!(fault, format!("`y` contains {name} at index 4999"));
    }
}
