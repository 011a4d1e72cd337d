use evolute_core::conformance::Effort;
use evolute_core::{Floats, Rng};
use fearless_simd::Level;

use crate::{Error, Index, Metric, Neighbours, Points, Side, conformance};

fn search(
    points: &[f64],
    queries: &[f64],
    dimensions: usize,
    metric: Metric,
    k: usize,
) -> Result<Neighbours, Error> {
    let (points, queries) =
        (Points::new(Floats::F64(points), dimensions)?, Points::new(Floats::F64(queries), dimensions)?);
    Index::new(points, metric, None)?.search(points, queries, k)
}

#[test]
fn every_level_equals_a_brute_force_on_any_threads() {
    let levels = [
        (Level::new(), 1),
        (Level::new(), 5),
        (Level::fallback(), 2),
        #[cfg(target_arch = "x86_64")]
        (Level::new().as_avx2().map_or(Level::fallback(), Level::Avx2), 2),
    ];
    for (level, threads) in levels {
        let at_level = |points: Points<'_>, metric| {
            let mut index = Index::new(points, metric, None)?;
            index.level = level;
            Ok(index)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(|| conformance::check(Effort::Full, &at_level)), Ok(()), "{level:?}");
    }
}

#[test]
fn distances_are_the_textbook_ones_at_any_magnitude() {
    let mut rng = Rng::stream(1, &[]);
    for dimensions in [2, 8, 13, 128, 129, 1000] {
        let [a, b]: [Vec<f64>; 2] = [(); 2].map(|()| (0..dimensions).map(|_| rng.normal()).collect());
        let sum = |term: fn(f64, f64) -> f64| a.iter().zip(&b).map(|(&a, &b)| term(a, b)).sum::<f64>();
        let cosine = 1.0 - sum(|a, b| a * b) / (sum(|a, _| a * a) * sum(|_, b| b * b)).sqrt();
        for scale in [1.0, 1e300, 1e-300] {
            let wanted =
                [scale * sum(|a, b| (a - b).powi(2)).sqrt(), scale * sum(|a, b| (a - b).abs()), cosine];
            let [a, b]: [Vec<f64>; 2] = [&a, &b].map(|row| row.iter().map(|x| x * scale).collect());
            for (&metric, wanted) in Metric::ALL.iter().zip(wanted) {
                let got = metric.distance(&a, Floats::F64(&b));
                assert!((got / wanted - 1.0).abs() < 1e-12, "{metric} {dimensions} {scale}: {got} {wanted}");
            }
        }
    }
}

#[test]
fn cosine_tells_tiny_angles_apart_and_ties_multiples() {
    let found =
        search(&[1.0, 2e-9, 7.0, 0.0, 1.0, 1e-9, 3.0, 0.0, 0.0, 5.0], &[1.0, 0.0], 2, Metric::Cosine, 5)
            .unwrap();
    assert_eq!(found.indices, [1, 3, 2, 0, 4]);
    assert!((found.distances[2] / 5e-19 - 1.0).abs() < 1e-12 && found.distances[4] == 1.0);
    let found = search(&[3.0, 9.0, 1.0, 3.0, 7.0, 21.0], &[5.0, 15.0], 2, Metric::Cosine, 3).unwrap();
    assert_eq!((found.indices, found.distances), (vec![0, 1, 2], vec![0.0; 3]));
}

/// Each number of these rows lies just short of half a unit past an integer, so the errors all add up.
#[test]
fn the_worst_rounding_loses_no_neighbour() {
    let (dimensions, mut rng) = (60, Rng::stream(2, &[]));
    let mut row = || -> Vec<f64> {
        let mut row: Vec<f64> = (1..dimensions).map(|_| 4130.0 + rng.below(3) as f64 + 0.49).collect();
        row.push((32_000f64.powi(2) - row.iter().map(|x| x * x).sum::<f64>()).sqrt());
        row
    };
    let points: Vec<f64> = (0..200).flat_map(|_| row()).collect();
    // The other queries put the centre at the origin.
    let queries = [row(), row(), vec![0.0; 5 * dimensions]].concat();
    let all = search(&points, &queries, dimensions, Metric::Euclidean, 200).unwrap();
    let few = search(&points, &queries, dimensions, Metric::Euclidean, 3).unwrap();
    assert!(few.indices.chunks(3).eq(all.indices.chunks(200).map(|all| &all[..3])));
}

#[test]
fn bad_input_is_named() {
    let good = [1.0, 2.0, 3.0, 4.0];
    let refused =
        |points: &[f64], queries: &[f64], metric, k| search(points, queries, 2, metric, k).unwrap_err();
    assert_eq!(refused(&good, &good, Metric::Euclidean, 3), Error::K { k: 3, points: 2 });
    assert_eq!(refused(&good, &good, Metric::Euclidean, 0), Error::K { k: 0, points: 2 });
    assert_eq!(refused(&[], &good, Metric::Euclidean, 1), Error::NoPoints);
    assert_eq!(refused(&good[..3], &good, Metric::Euclidean, 1), Error::Shape { values: 3, dimensions: 2 });
    let error = refused(&[1.0, 2.0, 3.0, f64::NAN], &good, Metric::Manhattan, 1);
    assert_eq!(error, Error::NotFinite { side: Side::Point, row: 1, column: 1 });
    let error = refused(&good, &[1.0, 0.0, -0.0, 0.0], Metric::Cosine, 1);
    assert_eq!(error, Error::ZeroVector { side: Side::Query, row: 1 });

    let points = Points::new(Floats::F64(&good), 2).unwrap();
    let index = Index::new(points, Metric::Euclidean, None).unwrap();
    let queries = Points::new(Floats::F32(&[0.0, 0.0, f32::INFINITY, 0.0]), 2).unwrap();
    let error = Error::NotFinite { side: Side::Query, row: 1, column: 0 };
    assert_eq!(index.search(points, queries.part(1..2), 1), Err(error));
    let long = Points::new(Floats::F64(&good), 4).unwrap();
    assert_eq!(index.search(points, long, 1), Err(Error::Dimensions { points: 2, queries: 4 }));
    assert_eq!(index.search(points.part(0..1), points, 1), Err(Error::OtherPoints));
    assert_eq!(index.search(points, points.part(0..0), 1), Ok(Neighbours::default()));
}
