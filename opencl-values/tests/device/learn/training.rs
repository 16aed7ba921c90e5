//! The optimisers against plain loops, the work of a step, and what a failure leaves.

use atomspace::matrix::{Axis, Matrix};
use atomspace::types::*;
use atomspace::{
    Atom, Context, Error, Formula, LearningError, Optimizer, Pairing, Placement, Precision,
    Training,
};

use super::{context, numbers};
use crate::fixture::Fixture;
use crate::select::device;

const HEIGHT: usize = 6;
const WIDTH: usize = 16;

/// Rows on atoms, under a key.
struct Table {
    context: Context,
    key: Atom,
    rows: Formula,
}

impl Table {
    fn new(placement: &Placement) -> Self {
        let context = context(placement);
        let key = context.space().node(PredicateNode, "w").unwrap();
        let rows = Formula::gather(&key, None);
        let table = Self { context, key, rows };
        table.add_rows(0..HEIGHT);
        table
    }

    fn add_rows(&self, numbers: std::ops::Range<usize>) {
        let names = Vec::from_iter(numbers.clone().map(|number| number.to_string()));
        let atoms = Axis::from(self.context.space().nodes(ConceptNode, &names).unwrap());
        let start =
            (numbers.start * WIDTH..numbers.end * WIDTH).map(|position| (position as f32).sin());
        let matrix = Matrix::dense(Vec::from_iter(start), WIDTH).unwrap();
        matrix
            .with_rows(atoms)
            .unwrap()
            .scatter(&self.context, &self.key)
            .unwrap();
    }

    fn numbers(&mut self) -> Vec<f64> {
        numbers(&mut self.context, &self.rows)
    }

    /// Half the sum of the squares of some rows, and with `is_dense` the sum of all numbers too.
    fn loss(&self, rows: &[usize], is_dense: bool) -> Formula {
        let chosen = self
            .rows
            .rows_at(Vec::from_iter(rows.iter().map(|&row| row as f64)));
        let squares = 0.5 * (&chosen * &chosen).sum();
        if is_dense {
            squares + self.rows.sum()
        } else {
            squares
        }
    }

    /// A model with batches, samples, dropout, products and pairs.
    fn training(&self) -> Training {
        let examples = Formula::from(Vec::from_iter(
            (0..400).map(|example| (example % HEIGHT) as f64),
        ));
        let answers = examples.batch(4);
        let queries = self.rows.rows_at(&answers).dropout(0.2);
        let logits = queries.product(self.rows.transpose(), Precision::Full);
        let others = Formula::sample(&[4, 3], HEIGHT);
        let distances = queries.pair_scores(&self.rows, Pairing::Manhattan, Some(&others));
        let loss = logits.cross_entropy(&answers).mean() - distances.log_sigmoid().mean();
        Training::new(&loss, &[&self.rows], Optimizer::Adam, 0.01).seed(7)
    }
}

/// One number, with the state that any optimiser keeps for it.
#[derive(Default)]
struct Weight {
    value: f64,
    mean: f64,
    square: f64,
    steps: i32,
}

impl Weight {
    fn step(&mut self, optimizer: Optimizer, gradient: f64) {
        let gradient = gradient + 0.01 * self.value;
        self.steps += 1;
        self.value -= 0.1
            * match optimizer {
                Optimizer::Adagrad => {
                    self.square += gradient * gradient;
                    gradient / (self.square.sqrt() + 1e-10)
                }
                Optimizer::Adam => {
                    self.mean = 0.9 * self.mean + 0.1 * gradient;
                    self.square = 0.999 * self.square + 0.001 * gradient * gradient;
                    let root = (self.square / (1.0 - 0.999_f64.powi(self.steps))).sqrt();
                    self.mean / (1.0 - 0.9_f64.powi(self.steps)) / (root + 1e-8)
                }
                _ => gradient,
            };
    }
}

#[test]
fn optimisers_agree_with_plain_loops_while_the_table_grows() {
    let _fixture = Fixture::new();
    let runs: [(&[usize], bool); 3] = [(&[4, 1, 4], false), (&[6, 1], false), (&[0, 7], true)];
    for placement in [Placement::Cpu, device()] {
        for optimizer in [Optimizer::Sgd, Optimizer::Adagrad, Optimizer::Adam] {
            let mut table = Table::new(&placement);
            let mut weights: Vec<Weight> = Vec::new();
            for (run, (rows, is_dense)) in runs.into_iter().enumerate() {
                let new = table.numbers().split_off(weights.len());
                weights.extend(new.into_iter().map(|value| Weight {
                    value,
                    ..Weight::default()
                }));
                let training =
                    Training::new(&table.loss(rows, is_dense), &[&table.rows], optimizer, 0.1);
                training
                    .decay(0.01)
                    .steps(2)
                    .run(&mut table.context)
                    .unwrap();

                for (position, (weight, found)) in
                    weights.iter_mut().zip(table.numbers()).enumerate()
                {
                    let uses = rows.iter().filter(|&&row| row == position / WIDTH).count() as f64;
                    for _ in 0..if is_dense || uses > 0.0 { 2 } else { 0 } {
                        weight.step(optimizer, uses * weight.value + f64::from(is_dense));
                    }
                    assert!(
                        (found - weight.value).abs() < 1e-5,
                        "{optimizer:?}, run {run}, {position}"
                    );
                }
                table.add_rows(HEIGHT + run..HEIGHT + run + 1);
            }
        }
    }
}

#[test]
fn a_step_builds_nothing_allocates_nothing_and_moves_nothing() {
    let mut fixture = Fixture::new();
    let mut table = Table::new(&device());
    let training = table.training();
    let mut work_of = |steps| {
        fixture.work();
        training
            .clone()
            .steps(steps)
            .run(&mut table.context)
            .unwrap();
        fixture.work()
    };
    work_of(60);
    work_of(60);
    let few = work_of(10);
    let many = work_of(60);
    let more = many - few;
    assert_eq!([many.builds, more.allocations], [0; 2]);
    assert_eq!([more.uploads, more.downloads], [0; 2]);
    // Only the loss and a few checks come back, and not two rows' worth.
    assert!(many.downloaded_bytes < 8 * WIDTH as u64, "{many:?}");
    assert!(more.launches >= 50 && more.launches % 50 == 0, "{more:?}");
}

#[test]
fn a_seed_repeats_exactly_and_the_back_ends_draw_alike() {
    let _fixture = Fixture::new();
    let trained = |placement: &Placement, seed| {
        let mut table = Table::new(placement);
        table
            .training()
            .steps(120)
            .seed(seed)
            .run(&mut table.context)
            .unwrap();
        table.numbers()
    };
    let [on_cpu, on_device] = [Placement::Cpu, device()].map(|placement| {
        let first = trained(&placement, 1);
        assert_eq!(first, trained(&placement, 1));
        assert_ne!(first, trained(&placement, 2));
        first
    });
    for (left, right) in on_cpu.iter().zip(on_device) {
        assert!((left - right).abs() < 0.02, "{left} and {right}");
    }
}

#[test]
fn a_pass_has_each_row_once_even_if_its_steps_cannot_be_replayed() {
    for is_computed in [false, true] {
        let mut table = Table::new(&Placement::Cpu);
        let before = table.numbers();
        let mut indices = Formula::range(HEIGHT).batch(2);
        if is_computed {
            indices = (HEIGHT - 1) as f64 - indices;
        }
        let training = Training::new(
            &table.rows.rows_at(&indices).sum(),
            &[&table.rows],
            Optimizer::Sgd,
            1.0,
        );
        training.run(&mut table.context).unwrap();
        training.steps(6).run(&mut table.context).unwrap();
        for (after, before) in table.numbers().iter().zip(before) {
            assert!((before - after - 3.0).abs() < 1e-5, "{before} to {after}");
        }
    }
}

#[test]
fn a_failure_leaves_the_last_good_parameters() {
    let _fixture = Fixture::new();
    for placement in [Placement::Cpu, device()] {
        let mut table = Table::new(&placement);
        let training = table.training();
        training.run(&mut table.context).unwrap();
        let good = table.numbers();

        let wild = Training::new(
            &table.loss(&[0, 1], false),
            &[&table.rows],
            Optimizer::Sgd,
            1e10,
        );
        let Err(Error::Learning(error)) = wild.steps(9).run(&mut table.context) else {
            panic!("it overflows");
        };
        assert!(matches!(*error, LearningError::Diverged { .. }));
        assert_eq!(table.numbers(), good);

        let session = table.context.session().clone();
        let interrupter = session.clone();
        session.on_progress(move |_, done, _| {
            if done == 5 {
                interrupter.interrupt();
            }
        });
        assert!(matches!(
            training.run(&mut table.context),
            Err(Error::Stopped(_))
        ));
        session.resume();
        assert_eq!(table.numbers(), good);
    }
}
