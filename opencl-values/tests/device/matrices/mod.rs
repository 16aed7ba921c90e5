//! The kernel library and its CPU twins against plain loops, and the columns that stay on a device.
//!
//! Most numbers are small and whole, so that sums are exact in any order and ties are common.

mod columns;
mod graphs;
mod narrow;
mod products;
mod search;

use atomspace::matrix::{Axis, Matrix};
use atomspace::types::ConceptNode;
use atomspace::{AtomSpace, Context, Placement, Session, Value};
use fastrand::Rng;

use crate::fixture::Fixture;

/// Row, column and number.
type Entry = (usize, usize, f64);

struct Case<'a> {
    context: Context,
    random: Rng,
    is_single: bool,
    fixture: &'a mut Fixture,
}

/// Runs a test on the CPU and on the device, with `f32` and with `f64`. A device without `f64`
/// must still give the right results.
fn on_each_back_end(test: impl Fn(&mut Case<'_>)) {
    let mut fixture = Fixture::new();
    for (placement, launches) in [
        (Placement::Cpu, false),
        (Placement::Device(":".into()), true),
    ] {
        for is_single in [true, false] {
            println!(
                "on {placement}, with {}",
                if is_single { "f32" } else { "f64" }
            );
            let before = fixture.device.counters();
            test(&mut Case::new(&mut fixture, placement.clone(), is_single));
            if is_single || fixture.device.info().has_f64 {
                assert_eq!(
                    fixture.device.counters().launches > before.launches,
                    launches
                );
            }
        }
    }
}

impl<'a> Case<'a> {
    fn new(fixture: &'a mut Fixture, placement: Placement, is_single: bool) -> Self {
        atomese_opencl_values::register();
        let mut context = Context::new(&Session::new(), AtomSpace::new());
        context.set_placement(placement);
        Self {
            context,
            random: Rng::with_seed(6 + u64::from(is_single)),
            is_single,
            fixture,
        }
    }

    /// Atoms whose names are in the order of their positions.
    fn atoms(&self, count: usize) -> Axis {
        let names = Vec::from_iter((0..count).map(|at| format!("{at:06}")));
        self.context
            .space()
            .nodes(ConceptNode, &names)
            .unwrap()
            .into()
    }

    fn whole_numbers(&mut self, count: usize) -> Vec<f64> {
        (0..count).map(|_| self.random.i32(-4..=4).into()).collect()
    }

    fn value(&self, numbers: &[f64]) -> Value {
        if self.is_single {
            Vec::from_iter(numbers.iter().map(|&it| it as f32)).into()
        } else {
            numbers.into()
        }
    }

    fn dense(&self, numbers: &[f64], width: usize) -> Matrix {
        Matrix::dense(self.value(numbers), width).unwrap()
    }

    /// Entries at different places. A high `skew` makes the first rows long and the others empty.
    fn entries(&mut self, [height, width]: [usize; 2], count: usize, skew: i32) -> Vec<Entry> {
        let mut place = || {
            (
                (self.random.f64().powi(skew) * height as f64) as usize,
                self.random.usize(..width),
            )
        };
        let places = std::collections::BTreeSet::from_iter((0..count).map(|_| place()));
        let numbers = self.whole_numbers(places.len());
        places
            .into_iter()
            .zip(numbers)
            .map(|((row, column), number)| (row, column, number))
            .collect()
    }

    fn sparse(&mut self, shape: [usize; 2], entries: &[Entry]) -> Matrix {
        let mut entries = entries.to_vec();
        self.random.shuffle(&mut entries);
        let (pairs, numbers): (Vec<_>, Vec<_>) = entries
            .iter()
            .map(|it| ([it.0 as u32, it.1 as u32], it.2))
            .unzip();
        Matrix::sparse(
            &self.context,
            shape.map(|it| self.atoms(it)),
            &pairs,
            self.value(&numbers),
        )
        .unwrap()
    }

    #[track_caller]
    fn assert_near(&self, got: &[f64], wanted: &[f64]) {
        let slack = if self.is_single { 2e-5 } else { 1e-12 };
        assert_eq!(got.len(), wanted.len());
        for (at, (got, wanted)) in got.iter().zip(wanted).enumerate() {
            assert!(
                (got - wanted).abs() <= slack * wanted.abs().max(1.0),
                "element {at} is {got}, not {wanted}"
            );
        }
    }
}

fn numbers(matrix: &Matrix) -> Vec<f64> {
    matrix.numbers().unwrap().to_floats().unwrap().to_vec()
}

fn entries(matrix: &Matrix) -> Vec<Entry> {
    matrix
        .positions()
        .unwrap()
        .zip(numbers(matrix))
        .map(|([row, column], number)| (row, column, number))
        .collect()
}

/// The positions that the rows' atoms are named after, with their numbers.
fn ranking(vector: &Matrix) -> Vec<(usize, f64)> {
    vector
        .rows()
        .unwrap()
        .iter()
        .map(|atom| atom.name().parse().unwrap())
        .zip(numbers(vector))
        .collect()
}
