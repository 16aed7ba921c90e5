//! Sorting, the top few, and nearest rows.

use atomspace::Placement;
use atomspace::matrix::{Axis, Matrix, Metric, Narrow, Nearest};

use super::{Case, entries, numbers, on_each_back_end, ranking};
use crate::fixture::Fixture;

fn best(scores: impl Iterator<Item = (usize, f64)>, k: usize) -> Vec<(usize, f64)> {
    let mut scores = Vec::from_iter(scores.filter(|it| !it.1.is_nan()));
    scores.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
    scores.into_iter().take(k).collect()
}

/// Ties, a rising run that keeps beating the bar, odd numbers, and nothing but NaN.
fn scores(case: &mut Case<'_>, count: usize) -> [Vec<f64>; 4] {
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
    let mut mixed = || {
        case.random
            .choice(odd)
            .filter(|_| case.random.u8(..) < 9)
            .unwrap_or(case.random.i16(..).into())
    };
    let mixed = (0..count).map(|_| mixed()).collect();
    [
        case.whole_numbers(count),
        (0..count).map(|it| it as f64).collect(),
        mixed,
        vec![f64::NAN; count],
    ]
}

#[test]
fn the_top_of_any_size() {
    on_each_back_end(|case| {
        for (count, ks) in [
            (1, [0, 1, 9]),
            (257, [3, 256, 300]),
            (2049, [257, 1024, 1025]),
            (300_001, [1, 10, 1000]),
        ] {
            for scores in scores(case, count) {
                let (vector, all) = (
                    case.dense(&scores, 1),
                    best(scores.iter().copied().enumerate(), 2000),
                );
                for k in ks {
                    assert!(
                        ranking(&vector.top(&case.context, k).unwrap()) == all[..k.min(all.len())],
                        "{k} of {count}"
                    );
                }
            }
        }
    });
}

#[test]
fn sorting_is_stable() {
    on_each_back_end(|case| {
        for count in [1, 2, 2047, 2048, 2049, 6150, 20_001, 530_000] {
            let atoms = case.atoms(count);
            for scores in scores(case, count) {
                let mut wanted = Vec::from_iter(0..count);
                wanted.sort_by(|&a, &b| {
                    scores[a]
                        .partial_cmp(&scores[b])
                        .unwrap_or(scores[a].is_nan().cmp(&scores[b].is_nan()))
                });
                let sorted = ranking(
                    &case
                        .dense(&scores, 1)
                        .with_rows(atoms.clone())
                        .unwrap()
                        .sort(&case.context)
                        .unwrap(),
                );
                assert!(sorted.iter().map(|it| it.0).eq(wanted), "{count}");
                assert!(
                    sorted
                        .iter()
                        .all(|&(at, it)| it.to_bits() == scores[at].to_bits()
                            || it.is_nan() && scores[at].is_nan())
                );
            }
        }
    });
}

/// The greater, the nearer.
fn score(metric: Metric, a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    match metric {
        Metric::Dot => dot(a, b),
        Metric::Cosine if dot(a, a) * dot(b, b) == 0.0 => 0.0,
        Metric::Cosine => dot(a, b) / (dot(a, a) * dot(b, b)).sqrt(),
        _ => -(dot(a, a) - 2.0 * dot(a, b) + dot(b, b)).sqrt(),
    }
}

/// Rounding decides between equal cosines, so for them only the scores must be those wanted.
fn check(case: &Case<'_>, metric: Metric, found: &[(usize, f64)], all: &[(usize, f64)], k: usize) {
    let (wanted, sign) = (
        best(all.iter().copied(), k),
        if metric == Metric::Euclidean {
            -1.0
        } else {
            1.0
        },
    );
    let scores = Vec::from_iter(found.iter().map(|it| sign * it.1));
    case.assert_near(&scores, &Vec::from_iter(wanted.iter().map(|it| it.1)));
    case.assert_near(
        &scores,
        &Vec::from_iter(
            found
                .iter()
                .map(|it| all.iter().find(|other| other.0 == it.0).unwrap().1),
        ),
    );
    assert!(
        metric == Metric::Cosine || found.iter().map(|it| it.0).eq(wanted.iter().map(|it| it.0))
    );
}

fn row_of(found: &Matrix, query: usize) -> Vec<(usize, f64)> {
    entries(found)
        .into_iter()
        .filter(|it| it.0 == query)
        .map(|it| (it.1, it.2))
        .collect()
}

#[test]
fn nearest_dense_rows() {
    on_each_back_end(|case| {
        // Each metric meets both kinds of width, in one precision or the other.
        let widths = if case.is_single {
            [36, 7, 388]
        } else {
            [67, 4, 3]
        };
        for (metric, width) in [Metric::Cosine, Metric::Dot, Metric::Euclidean]
            .into_iter()
            .zip(widths)
        {
            for (height, count, k, step) in [
                (1, 1, 5, 1),
                (1300, 3, 1100, 1),
                (700, 1, 10, 3),
                (257, 4, 300, 1),
                (900, 65, 7, 2),
            ] {
                let (mut rows, mut queries) = (
                    case.whole_numbers(height * width),
                    case.whole_numbers(count * width),
                );
                rows[height / 2 * width..][..width].fill(0.0);
                rows[height / 3 * width] *= if height > 1 { f64::NAN } else { 1.0 };
                queries[width..]
                    .iter_mut()
                    .take(width)
                    .for_each(|it| *it = 0.0);
                let atoms = case.atoms(height);
                let matrix = case.dense(&rows, width).with_rows(atoms.clone()).unwrap();
                let mut search = Nearest::new(k).metric(metric);
                if step > 1 {
                    search = search.among(atoms.iter().step_by(step).rev().cloned().collect());
                }
                let found = matrix
                    .nearest(&case.context, &case.dense(&queries, width), &search)
                    .unwrap();
                for (at, query) in queries.chunks(width).enumerate() {
                    let all = rows
                        .chunks(width)
                        .map(|row| score(metric, row, query))
                        .enumerate()
                        .step_by(step);
                    check(case, metric, &row_of(&found, at), &Vec::from_iter(all), k);
                }
            }
        }
    });
}

#[test]
fn nearest_sparse_rows() {
    on_each_back_end(|case| {
        for (shape @ [height, width], count, step) in
            [([2, 1], 9, 1), ([700, 40], 5000, 1), ([300, 900], 1200, 2)]
        {
            let mut plain = case.entries(shape, count, 2);
            plain.iter_mut().for_each(|it| it.2 = it.2.abs());
            let (sparse, mut dense) = (case.sparse(shape, &plain), vec![0.0; height * width]);
            plain
                .iter()
                .for_each(|it| dense[it.0 * width + it.1] = it.2);
            let (atoms, rows) = (case.atoms(height), Vec::from_iter(dense.chunks(width)));
            let queries: Axis = atoms.iter().step_by(17).cloned().collect();
            for metric in [Metric::Cosine, Metric::Dot] {
                let search = Nearest::new(6)
                    .metric(metric)
                    .among(atoms.iter().step_by(step).cloned().collect());
                let found = sparse
                    .nearest_to_each(&case.context, &queries, &search)
                    .unwrap();
                for (at, own) in (0..height).step_by(17).enumerate() {
                    let all = rows
                        .iter()
                        .map(|row| score(metric, row, rows[own]))
                        .enumerate()
                        .step_by(step);
                    check(
                        case,
                        metric,
                        &row_of(&found, at),
                        &Vec::from_iter(all.filter(|it| it.0 != own && it.1 != 0.0)),
                        6,
                    );
                }
            }
        }
    });
}

#[test]
fn far_from_the_origin_distances_stay_exact() {
    on_each_back_end(|case| {
        let points = case.dense(
            &Vec::from_iter((0..8).flat_map(|at| [1e6 + f64::from(at), 1e6, 0.0])),
            3,
        );
        let points = points.with_rows(case.atoms(8)).unwrap();
        let search = Nearest::new(1).metric(Metric::Euclidean);
        assert_eq!(
            numbers(
                &points
                    .nearest_to_each(&case.context, &case.atoms(8), &search)
                    .unwrap()
            ),
            [1.0; 8]
        );
    });
}

/// A device with matrix units rules most rows out in `f16`. These rows are nearer to each other than that can tell.
#[test]
fn many_queries_get_the_rows_of_full_precision() {
    const HEIGHT: usize = 17_000;
    const QUERIES: usize = 100;
    let mut fixture = Fixture::new();
    let case = &mut Case::new(&mut fixture, Placement::Device(":".into()), true);
    for (metric, width, k, step, format) in [
        (Metric::Cosine, 36, 10, 1, None),
        (Metric::Dot, 7, 130, 2, None),
        (Metric::Euclidean, 64, 3, 1, None),
        (Metric::Dot, 12, 1, 1, Some(Narrow::F16)),
    ] {
        // Each cluster is a centre with small whole steps, so its dot products and distances are exact.
        let centres: Vec<f64> = (0..300 * width)
            .map(|_| case.random.i32(-250..=250).into())
            .collect();
        let near_centres = |case: &mut Case<'_>, count: usize| {
            let steps = case.whole_numbers(count * width);
            Vec::from_iter(
                steps
                    .iter()
                    .zip(centres.iter().cycle())
                    .map(|(step, centre)| centre + step),
            )
        };
        let mut rows = near_centres(case, HEIGHT);
        let mut queries = near_centres(case, QUERIES);
        rows[..width].fill(0.0);
        queries[width..2 * width].fill(0.0);
        // More copies of one query than its list of survivors holds.
        for row in rows.chunks_mut(width).skip(HEIGHT / 2) {
            row.copy_from_slice(&queries[..width]);
        }

        let atoms = case.atoms(HEIGHT);
        let mut matrix = case.dense(&rows, width).with_rows(atoms.clone()).unwrap();
        if let Some(format) = format {
            matrix = matrix.narrow(&case.context, format).unwrap();
        }
        let mut search = Nearest::new(k).metric(metric);
        if step > 1 {
            search = search.among(atoms.iter().step_by(step).cloned().collect());
        }
        let found = matrix
            .nearest(&case.context, &case.dense(&queries, width), &search)
            .unwrap();
        for (at, query) in queries.chunks(width).enumerate() {
            let all = rows.chunks(width).enumerate().step_by(step);
            let all = Vec::from_iter(all.map(|(index, row)| (index, score(metric, row, query))));
            check(case, metric, &row_of(&found, at), &all, k);
        }
    }
}
