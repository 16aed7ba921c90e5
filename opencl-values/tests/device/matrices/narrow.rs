//! Narrow rows give the results of the `f32` numbers that they read as, and move in their own size.

use atomspace::matrix::{Matrix, Metric, Narrow, Nearest};

use super::columns::on_device;
use super::{Case, entries, numbers, on_each_back_end};
use crate::fixture::Fixture;

/// Each format, with its greatest error as a share of a row's largest number.
const FORMATS: [(Narrow, f64); 3] = [
    (Narrow::F16, 1.0 / 2048.0),
    (Narrow::Bf16, 1.0 / 256.0),
    (Narrow::I8, 1.0 / 253.0),
];

/// Rows of many magnitudes, of which one is zeros.
fn random_rows(case: &mut Case<'_>, height: usize, width: usize) -> Vec<f64> {
    let mut all = Vec::new();
    for row in 0..height {
        let size = if row == height / 2 {
            0.0
        } else {
            2f64.powi(case.random.i32(-4..4))
        };
        all.extend((0..width).map(|_| f64::from(case.random.f32() - 0.5) * size));
    }
    all
}

fn widened(narrow: &Matrix, width: usize) -> Matrix {
    let floats = Vec::from_iter(numbers(narrow).iter().map(|&number| number as f32));
    let rows = narrow.rows().unwrap().clone();
    Matrix::dense(floats, width)
        .unwrap()
        .with_rows(rows)
        .unwrap()
}

#[test]
fn rounding_is_near_and_happens_once() {
    let mut fixture = Fixture::new();
    let case = &mut on_device(&mut fixture);
    for (format, error) in FORMATS {
        for width in [2, 3, 5, 64] {
            let given = random_rows(case, 300, width);
            let matrix = case
                .dense(&given, width)
                .with_rows(case.atoms(300))
                .unwrap();
            let narrow = matrix.narrow(&case.context, format).unwrap();
            let rounded = numbers(&narrow);
            assert_ne!(rounded, given);
            for (rounded, given) in rounded.chunks(width).zip(given.chunks(width)) {
                let largest = given
                    .iter()
                    .fold(0.0, |most, number| number.abs().max(most));
                let mut pairs = rounded.iter().zip(given);
                assert!(
                    pairs.all(|(a, b)| (a - b).abs() <= error * largest),
                    "{format:?}: {given:?}"
                );
            }
            let again = widened(&narrow, width)
                .narrow(&case.context, format)
                .unwrap();
            assert_eq!(numbers(&again), rounded);
        }
    }
}

#[test]
fn searches_and_products_are_those_of_the_widened_rows() {
    on_each_back_end(|case| {
        let metrics = [Metric::Cosine, Metric::Dot, Metric::Euclidean];
        // Each format meets each metric and each kind of width, in one precision or the other.
        let widths = if case.is_single {
            [36, 7, 8]
        } else {
            [3, 4, 67]
        };
        for (position, (format, _)) in FORMATS.into_iter().enumerate() {
            let width = widths[position];
            let metric = metrics[(position + usize::from(case.is_single)) % 3];
            let atoms = case.atoms(700);
            let given = random_rows(case, 700, width);
            let matrix = case.dense(&given, width).with_rows(atoms.clone()).unwrap();
            let narrow = matrix.narrow(&case.context, format).unwrap();
            let wide = widened(&narrow, width);

            let all = Nearest::new(9).metric(metric);
            let some = all
                .clone()
                .among(atoms.iter().step_by(3).cloned().collect());
            for (count, search) in [(2, &all), (2, &some), (65, &all), (65, &some)] {
                let queries = random_rows(case, count, width);
                let queries = case.dense(&queries, width);
                let [got, wanted] = [&narrow, &wide]
                    .map(|rows| entries(&rows.nearest(&case.context, &queries, search).unwrap()));
                assert_eq!(got, wanted, "{format:?}, {metric:?}, {count} queries");
            }

            let weights = case.whole_numbers(width * 5);
            let weights = case.dense(&weights, 5);
            let [got, wanted] = [&narrow, &wide]
                .map(|rows| numbers(&rows.product(&case.context, &weights).unwrap()));
            assert_eq!(got, wanted, "{format:?}");
        }
    });
}

#[test]
fn a_column_stays_narrow_on_its_atoms_and_on_the_device() {
    const ROWS: usize = 2000;
    const WIDTH: usize = 32;
    let mut fixture = Fixture::new();
    let case = &mut on_device(&mut fixture);
    for (format, row_bytes) in [
        (Narrow::F16, 2 * WIDTH),
        (Narrow::Bf16, 2 * WIDTH),
        (Narrow::I8, 4 + WIDTH),
    ] {
        let key = case.key(format.name());
        let atoms = case.atoms(ROWS);
        let store = |case: &mut Case<'_>, count: usize| {
            let given = random_rows(case, count, WIDTH);
            let rows = atoms.iter().take(count).cloned().collect();
            let matrix = case.dense(&given, WIDTH).with_rows(rows).unwrap();
            let narrow = matrix.narrow(&case.context, format).unwrap();
            narrow.scatter(&case.context, &key).unwrap();
            numbers(&narrow)
        };
        let mut all = store(case, ROWS);
        assert_eq!(case.uploaded_by_search(&key), (ROWS * row_bytes) as u64);
        assert_eq!(case.uploaded_by_search(&key), 0);

        all[..10 * WIDTH].copy_from_slice(&store(case, 10));
        assert_eq!(case.gather(&key).narrow_format(), Some(format));
        assert_eq!(numbers(&case.gather(&key)), all);

        // One row of another kind makes the matrix wide, and is not rounded.
        let third = 1.0f32 / 3.0;
        case.context
            .space()
            .set_value(&atoms[7], &key, vec![third; WIDTH])
            .unwrap();
        all[7 * WIDTH..][..WIDTH].fill(third.into());
        assert_eq!(case.gather(&key).narrow_format(), None);
        assert_eq!(numbers(&case.gather(&key)), all);
    }
}
