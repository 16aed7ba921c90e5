//! Products, folds, transposition and softmax.

use atomspace::matrix::{Combine, Matrix};

use super::{Entry, entries, numbers, on_each_back_end};

/// Shape, entries and skew: around a tile of 1,792 steps, rows over many tiles, and long empty stretches.
const SPARSE: [([usize; 2], usize, i32); 8] = [
    ([1, 1], 1, 1),
    ([1, 9000], 9000, 1),
    ([1791, 1], 1, 1),
    ([1792, 3], 1, 1),
    ([7, 255], 1500, 2),
    ([6000, 50], 40, 1),
    ([300, 7001], 30_000, 9),
    ([5003, 997], 70_000, 3),
];

fn combined(terms: &[f64], combine: Combine) -> f64 {
    let terms = terms.iter().copied();
    match combine {
        Combine::Max => terms.reduce(f64::max),
        Combine::Min => terms.reduce(f64::min),
        Combine::Mean => terms
            .clone()
            .reduce(|a, b| a + b)
            .map(|sum| sum / terms.len() as f64),
        _ => terms.reduce(|a, b| a + b),
    }
    .unwrap_or(0.0)
}

fn rows_of(entries: &[Entry], height: usize) -> Vec<Vec<f64>> {
    let mut rows = vec![Vec::new(); height];
    entries.iter().for_each(|entry| rows[entry.0].push(entry.2));
    rows
}

#[test]
fn sparse_times_vector_and_dense() {
    on_each_back_end(|case| {
        for (shape, count, skew) in SPARSE {
            let plain = case.entries(shape, count, skew);
            let sparse = case.sparse(shape, &plain);
            assert_eq!(entries(&sparse), plain);
            for width in [1, 3, 12] {
                let (dense, mut wanted) = (
                    case.whole_numbers(shape[1] * width),
                    vec![0.0; shape[0] * width],
                );
                for &(row, column, number) in &plain {
                    (0..width).for_each(|at| {
                        wanted[row * width + at] += number * dense[column * width + at]
                    });
                }
                let product = sparse
                    .product(&case.context, &case.dense(&dense, width))
                    .unwrap();
                assert!(numbers(&product) == wanted, "{shape:?} times {width}");
            }
        }
    });
}

#[test]
fn rows_and_columns_combine() {
    on_each_back_end(|case| {
        for (shape, count, skew) in SPARSE {
            let mut plain = case.entries(shape, count, skew);
            let sparse = case.sparse(shape, &plain);
            let own = rows_of(&plain, shape[0]);
            plain.iter_mut().for_each(|it| *it = (it.1, it.0, it.2));
            plain.sort_by_key(|it| (it.0, it.1));
            let transposed = sparse.transpose(&case.context).unwrap();
            assert_eq!(entries(&transposed), plain);
            for combine in [Combine::Sum, Combine::Mean, Combine::Max, Combine::Min] {
                for (matrix, rows) in [(&sparse, &own), (&transposed, &rows_of(&plain, shape[1]))] {
                    let got = numbers(&matrix.combine_rows(&case.context, combine).unwrap());
                    case.assert_near(
                        &got,
                        &Vec::from_iter(rows.iter().map(|row| combined(row, combine))),
                    );
                }
            }
        }
        let spoilt = case.sparse(
            [2, 3],
            &[(0, 0, 1.0), (0, 1, f64::NAN), (0, 2, 2.0), (1, 0, -1.0)],
        );
        let greatest = numbers(&spoilt.combine_rows(&case.context, Combine::Max).unwrap());
        assert!(greatest[0].is_nan() && greatest[1] == -1.0);
    });
}

#[test]
fn dense_times_dense() {
    on_each_back_end(|case| {
        for [height, inner, width] in [
            [1, 1, 2],
            [257, 5, 1],
            [3, 400, 1],
            [129, 17, 127],
            [97, 388, 132],
            [5, 4, 260],
        ] {
            let (a, b) = (
                case.whole_numbers(height * inner),
                case.whole_numbers(inner * width),
            );
            let element = |at: usize| {
                (0..inner)
                    .map(|k| a[at / width * inner + k] * b[k * width + at % width])
                    .sum::<f64>()
            };
            let left = case.dense(&a, inner);
            let product = left.product(&case.context, &case.dense(&b, width)).unwrap();
            assert_eq!(product.shape(), [height, width]);
            assert!(
                numbers(&product) == Vec::from_iter((0..height * width).map(element)),
                "{height} {inner} {width}"
            );
            let transposed = (0..a.len()).map(|at| a[at % height * inner + at / height]);
            assert!(numbers(&left.transpose(&case.context).unwrap()) == Vec::from_iter(transposed));
        }
    });
}

#[test]
fn softmax_survives_large_numbers() {
    let softmax = |row: &[f64]| {
        let powers = row.iter().map(|it| (it - 1000.0).exp());
        Vec::from_iter(powers.clone().map(|it| it / powers.clone().sum::<f64>()))
    };
    on_each_back_end(|case| {
        let mut plain = case.entries([40, 90], 700, 3);
        plain.iter_mut().for_each(|entry| entry.2 += 1000.0);
        let flat = Vec::from_iter(plain[..300].iter().map(|it| it.2));
        let cases: [(Matrix, Vec<f64>); 3] = [
            (
                case.sparse([40, 90], &plain),
                rows_of(&plain, 40)
                    .iter()
                    .flat_map(|row| softmax(row))
                    .collect(),
            ),
            (case.dense(&flat, 1), softmax(&flat)),
            (
                case.dense(&flat, 25),
                flat.chunks(25).flat_map(softmax).collect(),
            ),
        ];
        for (matrix, wanted) in cases {
            case.assert_near(&numbers(&matrix.softmax(&case.context).unwrap()), &wanted);
        }
    });
}
