//! Dense products of transposed operands, with long inner sides, and in narrow precisions.

use atomspace::{Formula, Placement, Precision};
use fastrand::Rng;

use super::{context, numbers};
use crate::fixture::Fixture;
use crate::select::device;

const NARROW: [Precision; 3] = [Precision::Tf32, Precision::Bf16, Precision::F16];

/// Every precision holds these small whole numbers, and `f32` holds their sums.
fn check(
    placement: &Placement,
    [height, inner, width]: [usize; 3],
    is_transposed: [bool; 2],
    precision: Precision,
) {
    let mut random = Rng::with_seed(1);
    let mut draw = |len: usize| Vec::from_iter((0..len).map(|_| f32::from(random.i8(-7..8))));
    let sides = [draw(height * inner), draw(inner * width)];
    let extents = [[height, inner], [inner, width]];
    let element = |side: usize, row: usize, column: usize| {
        let [rows, columns] = extents[side];
        sides[side][if is_transposed[side] {
            column * rows + row
        } else {
            row * columns + column
        }]
    };
    let [a, b] = [0, 1].map(|side| {
        let [rows, columns] = extents[side];
        let flat = Formula::from(sides[side].clone());
        if is_transposed[side] {
            flat.reshape(&[columns, rows]).transpose()
        } else {
            flat.reshape(&[rows, columns])
        }
    });

    let found = numbers(&mut context(placement), &a.product(b, precision));
    assert_eq!(found.len(), height * width);
    for (position, &found) in found.iter().enumerate().step_by(1 + found.len() / 1999) {
        let terms = (0..inner)
            .map(|term| element(0, position / width, term) * element(1, term, position % width));
        let case = (height, inner, width, is_transposed, precision);
        assert_eq!(
            found,
            f64::from(terms.sum::<f32>()),
            "{case:?} at {position}"
        );
    }
}

#[test]
fn each_layout_and_precision_gives_the_exact_product() {
    let fixture = Fixture::new();
    let sizes = [[3, 5, 2], [260, 36, 132], [9, 3301, 7], [131, 330, 258]];
    for placement in [Placement::Cpu, device()] {
        for (index, size) in sizes.into_iter().enumerate() {
            // Matrix units have a program for each layout and precision.
            let has_units =
                placement != Placement::Cpu && fixture.device.info().platform == "NVIDIA CUDA";
            for (layout, precision) in (0..4).flat_map(|layout| NARROW.map(|own| (layout, own))) {
                if has_units {
                    check(
                        &placement,
                        size,
                        [layout & 1 == 1, layout & 2 == 2],
                        precision,
                    );
                }
            }
            for layout in [index, index + 1] {
                let is_transposed = [layout & 1 == 1, layout & 2 == 2];
                check(&placement, size, is_transposed, Precision::Full);
                check(
                    &placement,
                    size,
                    is_transposed,
                    NARROW[(index + layout) % 3],
                );
            }
        }
    }
}

#[test]
fn only_a_narrow_precision_rounds() {
    let _fixture = Fixture::new();
    let number = 1.0 + 0.5_f64.powi(9) + 0.5_f64.powi(12);
    let column = Formula::from(vec![number as f32, 1e6]).reshape(&[2, 1]);
    let ones = Formula::from(vec![1.0_f32; 2]).reshape(&[1, 2]);
    for placement in [Placement::Cpu, device()] {
        for (precision, expected) in [
            (Precision::Full, [number, 1e6]),
            (Precision::Tf32, [1.0 + 0.5_f64.powi(9), 999_936.0]),
            (Precision::Bf16, [1.0, 999_424.0]),
            (Precision::F16, [1.0 + 0.5_f64.powi(9), f64::INFINITY]),
        ] {
            let found = numbers(&mut context(&placement), &column.product(&ones, precision));
            assert_eq!([found[0], found[2]], expected, "{precision:?}");
        }
    }
}
