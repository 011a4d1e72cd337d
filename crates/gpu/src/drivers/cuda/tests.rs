//! What NVRTC can show with no card: that the source compiles, and what it compiles to.
//!
//! With `--nocapture` the tests print each variant's registers.

use evolute_core::conformance::random_expr;
use evolute_core::{Expr, Op, Pass, Precision, Program, Reduction, Rng, Stage, StageInput, Stages, Steps};

use super::nvrtc::Nvrtc;
use crate::arrays;
use crate::drivers::{ENTRY, skip};
use crate::formulas::compiled;
use crate::runtime::layout::Layout;
use crate::runtime::variant::Variant;
use crate::swarm::SwarmKernel;

fn compilers(test: &str) -> Vec<&'static Nvrtc> {
    let found: Vec<_> = Nvrtc::installed().collect();
    if found.is_empty() {
        skip::skip_outside_ci(test, "NVRTC was not found; set EVOLUTE_NVRTC to the folder that holds it");
    }
    found
}

/// Returns each number in ptxas's report that comes just before `label`.
fn figures(report: &str, label: &str) -> Vec<usize> {
    let before = report.match_indices(label).map(|(at, _)| report[..at].split_whitespace().last());
    before.map(|word| word.and_then(|word| word.parse().ok()).expect("a number")).collect()
}

fn compiles_without_spills(architecture: i32, kernels: &[(String, String)]) {
    for nvrtc in compilers(&format!("compiling for sm_{architecture}")) {
        // Where there is a driver NVRTC has a cache, and a cubin from it comes without the report.
        let mut options = vec!["--ptxas-options=-v"];
        if nvrtc.version >= (12, 9) {
            options.push("--no-cache");
        }
        for (name, source) in kernels {
            let program = nvrtc.compile(source, architecture, &options).unwrap();
            assert!(program.cubin().unwrap().starts_with(b"\x7fELF"));
            let report = program.log().unwrap();
            assert!(report.contains(&format!("'{ENTRY}'")) && !report.contains("warning"), "{report}");
            let (registers, spills) = (figures(&report, " registers")[0], figures(&report, " bytes spill"));
            println!("NVRTC {:?}, sm_{architecture}, {name}: {registers} registers", nvrtc.version);
            assert!(!spills.is_empty() && spills.iter().all(|&bytes| bytes == 0), "{name}: {report}");
            // Nor may a tile's sums be in memory from the start.
            let tiled = Variant::TILED.iter().any(|variant| *name == format!("{variant:?}"));
            assert!(!tiled || figures(&report, " bytes stack frame") == [0], "{name}: {report}");
        }
    }
}

fn named(variant: Variant) -> (String, String) {
    (format!("{variant:?}"), variant.source())
}

/// Returns a module of formulas as a search breeds them, and a pass with some of everything.
fn generated(precision: Precision) -> [(String, String); 2] {
    let mut rng = Rng::stream(1, &[]);
    let ops = [&[Op::Add, Op::Sub, Op::Mul, Op::Div].repeat(6), Op::ELEMENTARY].concat();
    let exprs: Vec<Expr> = (0..16).map(|index| random_expr(&mut rng, 4 * index, &ops, 10)).collect();
    let programs: Vec<Program> = exprs.iter().map(Program::sharing).collect();
    let module = compiled::source(Layout::new(true, precision, usize::MAX), &programs, true);
    let (steps, reductions) =
        (Steps::of(&exprs[4..10], 10), vec![Reduction::Sum, Reduction::Min, Reduction::Max]);
    let pass = Pass { steps, scalars: vec![0.0; 4], reductions, precision };
    let arrays = arrays::source(Layout::for_arrays(true, precision), &pass);
    [(format!("a module in {precision:?}"), module), (format!("a pass in {precision:?}"), arrays)]
}

#[test]
fn every_kernel_compiles_for_sm_90() {
    for precision in [Precision::F32, Precision::F64] {
        let fixed = Variant::all(true, precision).into_iter().map(named);
        compiles_without_spills(90, &fixed.chain(generated(precision)).collect::<Vec<_>>());
    }
}

#[test]
fn the_local_memory_of_a_pass_does_not_grow_with_its_reductions() {
    let sums: Vec<Expr> = (0..49).map(|term| Expr::variable(0) + f64::from(term)).collect();
    let (steps, reductions) = (Steps::of(&sums, 1), vec![Reduction::Sum; sums.len()]);
    let pass = Pass { steps, scalars: Vec::new(), reductions, precision: Precision::F64 };
    let source = arrays::source(Layout::for_arrays(true, pass.precision), &pass);
    for nvrtc in compilers("many reductions") {
        // The assembler refuses a kernel that declares more than 48 KiB.
        assert!(nvrtc.compile(&source, 90, &[]).unwrap().cubin().unwrap().starts_with(b"\x7fELF"));
    }
}

#[test]
fn a_generation_compiles() {
    let stage = |ends, first, join| Stage {
        body: random_expr(&mut Rng::stream(2, &[]), 30, Op::ELEMENTARY, 2),
        columns: vec![StageInput::Cells(vec![first, first + 1]), StageInput::Numbers(vec![0.0; 2])],
        ends,
        join,
    };
    let stages = vec![stage(vec![1, 2], 0, Op::Mul), stage(vec![2], 2, Op::Add)];
    let generated =
        SwarmKernel::new(&Stages { variables: 2, stages, outputs: vec![4] }, &[0.0; 2], &[1.0; 2]);
    compiles_without_spills(90, &[("a generation".to_owned(), generated.source)]);
}

#[test]
fn the_largest_variants_compile_for_older_cards() {
    let largest = |precision| {
        let fitter = Variant::Fitter { layout: Layout::for_fitting(true, precision), local_tape: true };
        [Variant::interpreter(Layout::new(true, precision, usize::MAX), true), fitter].map(named)
    };
    let mut kernels = [Precision::F32, Precision::F64].map(largest).concat();
    kernels.extend(Variant::TILED.map(named));
    for architecture in [75, 80, 86, 89] {
        compiles_without_spills(architecture, &kernels);
    }
}

#[test]
fn float32_ptx_holds_no_float64_and_no_unwritten_fma() {
    // NVIDIA's own float32 sin, cos and tan use one float64 product to reduce a huge argument.
    let without_trigonometry = "#define sin(a) (a)\n#define cos(a) (a)\n#define tan(a) (a)\n";
    for nvrtc in compilers("reading the PTX") {
        for variant in Variant::all(true, Precision::F32) {
            let source = without_trigonometry.to_owned() + &variant.source();
            let ptx = nvrtc.compile(&source, 90, &[]).unwrap().ptx().unwrap();
            assert!(ptx.contains(".rn.f32") && !ptx.contains(".f64"), "{variant:?}");
            // Without a rounding mode, ptxas would be free to fuse a product.
            let arithmetic = matches!(variant, Variant::Interpreter { functions: false, .. });
            assert!(!arithmetic || !(ptx.contains("fma.") || ptx.contains("mul.f32")), "{variant:?}");
        }
    }
}

#[test]
fn the_compiler_suits_the_driver_and_the_card() {
    for nvrtc in compilers("choosing a compiler") {
        let major = nvrtc.version.0;
        let chosen =
            |driver, card| Nvrtc::choose(driver, card).map(|(nvrtc, target)| (nvrtc.version.0, target));
        assert_eq!(chosen(major, 86), Ok((major, 86)));
        assert_eq!(chosen(major, 95), Ok((major, 90)));
        assert!(chosen(major - 1, 86).ok().is_none_or(|(older, _)| older < major));
        assert!(chosen(major, 30).unwrap_err().to_string().contains("sm_30"));
    }
}

#[test]
fn a_compile_error_carries_the_log() {
    for nvrtc in compilers("a compile error") {
        let error = nvrtc.compile("not_a_type x;", 90, &[]).err().expect("an error");
        assert!(error.to_string().contains("not_a_type"), "{error}");
    }
}
