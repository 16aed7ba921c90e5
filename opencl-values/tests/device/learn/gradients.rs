//! Each operation's gradient, alone and in random compositions, against central differences.

use atomspace::matrix::{Axis, Matrix};
use atomspace::types::*;
use atomspace::{Atom, AtomSpace, Context, Formula, Pairing, Placement, Precision, Query, Type};
use fastrand::Rng;

use super::{context, numbers};
use crate::fixture::Fixture;
use crate::select::device;

/// The size of the matrices, and a graph of their rows.
struct Case {
    height: usize,
    width: usize,
    nodes: Axis,
    graph: Formula,
    seed: u64,
}

/// It takes two matrices of a case, and gives a third.
type Operation = fn(&Case, &Formula, &Formula) -> Formula;

fn link(ty: Type, members: &[&Formula]) -> Formula {
    let members = Vec::from_iter(members.iter().map(|member| member.as_atom()));
    Atom::link(ty, &members).unwrap().into()
}

fn item(name: &str) -> Formula {
    Atom::node(ItemNode, name).unwrap().into()
}

impl Case {
    fn new(seed: u64) -> Self {
        // One width suits loads of four, and the other does not.
        let [height, width] = if seed.is_multiple_of(2) {
            [5, 8]
        } else {
            [7, 6]
        };
        let space = AtomSpace::new();
        let names = Vec::from_iter((0..height).map(|node| node.to_string()));
        let nodes = space.nodes(ConceptNode, &names).unwrap();
        for from in 0..height {
            for to in [from + 1, from * from + 2, 0] {
                space
                    .link(InheritanceLink, &[&nodes[from], &nodes[to % height]])
                    .unwrap();
            }
        }
        let ends = ["a", "b"].map(|name| Atom::node(VariableNode, name).unwrap());
        let pattern = Atom::link(MeetLink, &[Atom::link(InheritanceLink, &ends).unwrap()]).unwrap();
        let mut context = Context::new(&Default::default(), space);
        let graph = Matrix::of_query(&mut context, &Query::new(&pattern).unwrap(), None).unwrap();
        Self {
            height,
            width,
            nodes: nodes.into(),
            graph: (&graph).into(),
            seed,
        }
    }

    /// Any array of as many numbers, or of one row or column, as a matrix without atoms.
    fn shaped(&self, numbers: &Formula) -> Formula {
        numbers.reshape(&[self.height, self.width])
    }

    fn column(&self, numbers: &Formula) -> Formula {
        numbers.reshape(&[self.height, 1])
    }

    fn indices(&self, len: usize, bound: usize) -> Formula {
        let mut random = Rng::with_seed(self.seed);
        Vec::from_iter((0..len).map(|_| random.usize(..bound) as f64)).into()
    }

    /// The graph, with weights that depend on `x`.
    fn weighted(&self, x: &Formula) -> Formula {
        let ends = [ByRowLink, ByColumnLink].map(|ty| link(ty, &[&self.graph, &x.sum().along(1)]));
        (&ends[0] - 0.5 * &ends[1]).sigmoid() * &self.graph
    }

    fn messages(&self, x: &Formula, y: &Formula, combine: &str) -> Formula {
        self.shaped(&link(
            PassMessagesLink,
            &[&self.weighted(y), x, &item(combine)],
        ))
    }

    fn pairs(&self, x: &Formula, y: &Formula, pairing: Pairing) -> Formula {
        let candidates = self.shaped(&self.indices(self.height * self.width, self.height));
        x.pair_scores(&(y + 0.25), pairing, Some(&candidates))
    }
}

const OPERATIONS: &[(&str, Operation)] = &[
    ("arithmetic", |_, x, y| (x - y) * x / (y * y + 1.0) + y),
    ("trigonometry", |_, x, y| x.sin() + y.cos() * x.tanh().tan()),
    ("logarithms", |_, x, y| {
        (x * x + 1.0).ln() + (y * y + 1.0).log2().sqrt() * x.tanh().exp()
    }),
    ("activations", |_, x, y| {
        x.relu() + y.sigmoid() + (x * y).log_sigmoid() + (y - 0.1).abs()
    }),
    ("steps", |_, x, y| {
        x * (y + 0.3).floor() + (x - 0.1).heaviside() * y
    }),
    ("powers", |_, x, y| {
        (x * x + 0.5).pow(y.tanh()) + y.tanh().pow(3.0)
    }),
    ("extremes of two", |_, x, y| {
        link(MinLink, &[x, y]) + 2.0 * link(MaxLink, &[x, &0.1.into()])
    }),
    ("choice", |_, x, y| x.less_than(0.2).choose(y * x, y.sum())),
    ("sums", |case, x, y| {
        x * y.sum().along(0) + case.column(&x.mean().along(1)) * y.mean()
    }),
    ("extremes", |case, x, y| {
        x.max_element() * y + y.min_element().along(0) + case.column(&x.max_element().along(1))
    }),
    ("running sum", |case, x, y| {
        case.shaped(&(x * y).running_sum())
    }),
    ("sort", |case, x, y| {
        let flat = (x + y.sin()).reshape(&[case.height * case.width]);
        case.shaped(&link(SortLink, &[&flat])) * y
    }),
    ("top", |case, x, y| {
        let flat = (x + y.sin()).reshape(&[case.height * case.width]);
        link(TopLink, &[&flat, &2.0.into()]).sin().sum() * x
    }),
    ("elements", |case, x, y| {
        case.shaped(&x.at(case.indices(case.height * case.width, case.width + 3))) * y
    }),
    ("filter", |_, x, y| {
        x * y.keep(x.greater_than(0.1)).sin().sum()
    }),
    ("products", |_, x, y| {
        x.product(y.transpose(), Precision::Full)
            .product(x, Precision::Full)
    }),
    ("transposed products", |_, x, y| {
        let square = x.transpose().product(y, Precision::Full);
        square
            .transpose()
            .product(y.transpose(), Precision::Full)
            .transpose()
    }),
    ("product with a vector", |case, x, y| {
        let image = x.product(y.sum().along(0), Precision::Full);
        case.column(&image) * y.transpose().product(&image, Precision::Full)
    }),
    ("rows", |case, x, y| {
        let indices = case.indices(case.height, case.height);
        x.rows_at(&indices) * (x * y).scatter_add(&indices, case.height)
    }),
    ("rows of atoms", |case, x, y| {
        let reversed: Axis = case.nodes.iter().rev().cloned().collect();
        let [nodes, reversed] =
            [&case.nodes, &reversed].map(|atoms| atomspace::Value::foreign(atoms.clone()).into());
        case.shaped(&link(
            SelectRowsLink,
            &[&link(WithAtomsLink, &[x, &nodes]), &reversed],
        )) * y
    }),
    ("slices", |case, x, y| {
        let columns = Formula::concat(1, &[&y.slice(1, 2..case.width), &x.slice(-1, 1..3)]);
        let corner = x.slice(0, 1..2).slice(1, 3..4).reshape(&[1]);
        Formula::concat(0, &[&columns.slice(0, 1..case.height), &x.slice(0, 2..3)]) * corner
    }),
    ("softmax", |_, x, y| x.softmax() + y.log_softmax()),
    ("cross-entropy", |case, x, y| {
        y * case.column(&x.cross_entropy(case.indices(case.height, case.width)))
    }),
    ("dropout and shuffle", |_, x, y| {
        link(DropoutLink, &[x, &0.4.into(), &1.0.into()]) * link(ShuffleLink, &[y, &2.0.into()])
    }),
    ("sparse product", |case, x, y| {
        case.shaped(&link(MatrixProductLink, &[&case.weighted(y).softmax(), x]))
    }),
    ("sparse extremes", |case, x, y| {
        x * case.column(&case.weighted(y).max_element().along(1))
    }),
    ("mean of messages", |case, x, y| case.messages(x, y, "mean")),
    ("greatest message", |case, x, y| case.messages(x, y, "max")),
    ("dot products of pairs", |case, x, y| {
        case.pairs(x, y, Pairing::Dot)
    }),
    ("distances of pairs", |case, x, y| {
        case.pairs(x, y, Pairing::Manhattan)
    }),
    ("moduli of pairs", |case, x, y| {
        case.pairs(x, y, Pairing::Moduli)
    }),
    ("all pairs", |_, x, y| {
        x.pair_scores(y, Pairing::Squares, None)
            .product(y, Precision::Full)
    }),
    ("few pairs", |case, x, y| {
        let candidates = case.indices(2, case.height);
        x * x
            .slice(0, 0..2)
            .pair_scores(y, Pairing::Squares, Some(&candidates))
            .sum()
    }),
];

/// Holds the gradients that `placement` gives to differences on the CPU, along a random direction.
fn check(placement: &Placement, seed: u64, operations: &[(&str, Operation)]) {
    let case = Case::new(seed);
    let mut random = Rng::with_seed(seed);
    let mut draw =
        || Vec::from_iter((0..case.height * case.width).map(|_| 2.0 * random.f64() - 1.0));
    let points = [draw(), draw()];
    let weights = case.shaped(&draw().into());
    let loss_at = |x: &Formula, y: &Formula| {
        let mut operands = [case.shaped(x), case.shaped(y)];
        for (_, operation) in operations {
            let [older, newer] = &operands;
            operands = [
                newer.clone(),
                operation(&case, older, newer).tanh() + 0.3 * older,
            ];
        }
        (&operands[1] * &weights).sum()
    };

    let [x, y] = points.clone().map(Formula::from);
    let mut placed = context(placement);
    let names = Vec::from_iter(operations.iter().map(|(name, _)| name));
    let gradients = loss_at(&x, &y).gradients(&[&x, &y]).compute(&mut placed);
    let gradients = gradients.unwrap_or_else(|error| panic!("seed {seed}, {names:?}: {error}"));
    for (side, gradient) in gradients.as_values().unwrap().iter().enumerate() {
        const STEP: f64 = 1e-6;
        let direction = draw();
        let [before, after] = [-STEP, STEP].map(|step| {
            let mut moved = points.clone();
            for (number, along) in moved[side].iter_mut().zip(&direction) {
                *number += step * along;
            }
            let [x, y] = moved.map(Formula::from);
            numbers(&mut context(&Placement::Cpu), &loss_at(&x, &y))[0]
        });
        let expected = (after - before) / (2.0 * STEP);
        let gradient = numbers(&mut placed, &gradient.into());
        let found: f64 = gradient
            .iter()
            .zip(&direction)
            .map(|(slope, along)| slope * along)
            .sum();
        assert!(
            (found - expected).abs() < 1e-5 * (1.0 + expected.abs()),
            "seed {seed}, side {side}, {names:?}: {found} and not {expected}"
        );
    }
}

/// Each operation alone, and then so many compositions.
fn check_all(placement: &Placement, compositions: u64) {
    let cores = std::thread::available_parallelism().unwrap().get();
    let check_every = |first: usize| {
        for seed in (first as u64..OPERATIONS.len() as u64 + compositions).step_by(cores) {
            let mut random = Rng::with_seed(seed);
            let operations = match OPERATIONS.get(seed as usize) {
                Some(only) => vec![*only],
                None => Vec::from_iter((0..3).map(|_| *random.choice(OPERATIONS).unwrap())),
            };
            check(placement, seed, &operations);
        }
    };
    // Most of a device's time goes to building kernels.
    std::thread::scope(|scope| {
        for first in 0..cores {
            scope.spawn(move || check_every(first));
        }
    });
}

#[test]
fn on_the_cpu_they_agree_with_finite_differences() {
    check_all(&Placement::Cpu, 400);
}

#[test]
fn on_the_device_they_agree_with_finite_differences() {
    let _fixture = Fixture::new();
    check_all(&device(), 2);
}

#[test]
fn a_gradient_has_a_gradient() {
    let x = Formula::from(vec![1.0, 2.0, -3.0]);
    let slopes = (&x * &x * &x).sum().gradient(&x);
    let mut context = context(&Placement::Cpu);
    assert_eq!(numbers(&mut context, &slopes), [3.0, 12.0, 27.0]);
    assert_eq!(
        numbers(&mut context, &slopes.sum().gradient(&x)),
        [6.0, 12.0, -18.0]
    );
}

#[test]
fn huge_logits_give_finite_losses_and_gradients() {
    let _fixture = Fixture::new();
    for placement in [Placement::Cpu, device()] {
        let mut context = context(&placement);
        let row = [1e4_f32, -1e4, f32::NEG_INFINITY, 1e4];
        let x = Formula::from([row, row].concat());
        let losses = x.reshape(&[2, 4]).cross_entropy(vec![0.0, 1.0]);
        let found = numbers(&mut context, &losses);
        assert!(
            (found[0] - 2_f64.ln()).abs() < 1e-6 && (found[1] - 20000.693).abs() < 0.01,
            "{found:?}"
        );
        let slopes = numbers(&mut context, &losses.sum().gradient(&x));
        for (found, expected) in slopes
            .iter()
            .zip([-0.5, 0.0, 0.0, 0.5, 0.5, -1.0, 0.0, 0.5])
        {
            assert!((found - expected).abs() < 1e-3, "{slopes:?}");
        }
    }
}

/// The products of a gradient share their rounded operands, and a cross-entropy's gradient is rounded as it is made.
#[test]
fn narrow_products_have_nearly_the_gradients_of_full_ones() {
    let _fixture = Fixture::new();
    let mut random = Rng::with_seed(1);
    for placement in [Placement::Cpu, device()] {
        let mut context = context(&placement);
        for [height, inner, width] in [[70, 66, 131], [1, 5, 3], [4, 1, 3], [4, 5, 1]] {
            let mut draw =
                |len| Formula::from(Vec::from_iter((0..len).map(|_| random.f32() - 0.5)));
            let [x, y] = [draw(height * inner), draw(width * inner)];
            let targets = Vec::from_iter((0..height).map(|row| (row * 7 % width) as f64));
            let mut gradients = |precision, is_penalized: bool| {
                let logits = x
                    .reshape(&[height, inner])
                    .product(y.reshape(&[width, inner]).transpose(), precision);
                let mut loss = logits.cross_entropy(targets.clone()).sum();
                if is_penalized {
                    loss = loss + (&logits * &logits).mean();
                }
                [&x, &y]
                    .map(|side| numbers(&mut context, &loss.gradient(side)))
                    .concat()
            };
            for (precision, is_penalized) in [
                (Precision::Bf16, false),
                (Precision::Bf16, true),
                (Precision::F16, false),
            ] {
                let wanted = gradients(Precision::Full, is_penalized);
                for (found, wanted) in gradients(precision, is_penalized).into_iter().zip(wanted) {
                    assert!(
                        (found - wanted).abs() < 0.01,
                        "{found} for {wanted}, in {precision:?}"
                    );
                }
            }
        }
    }
}
