//! A session's kept listings and matrices follow any changes, and agree with a new session's.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use atomese_atomspace::matrix::{Axis, Matrix, Weights};
use atomese_atomspace::{Atom, AtomSpace, Clause, Context, Query, Session, types::*};
use fastrand::Rng;

fn described(matrix: &Matrix) -> (Vec<Atom>, Vec<f64>) {
    (
        matrix.rows().unwrap().to_vec(),
        matrix.numbers().unwrap().to_floats().unwrap().to_vec(),
    )
}

fn edges() -> Query {
    Query::select([("x", ConceptNode), ("y", ConceptNode)])
        .clause(Clause::link(MemberLink, ["x".into(), "y".into()]))
        .build()
        .unwrap()
}

#[test]
fn a_kept_gather_agrees_with_a_fresh_one() {
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let base = AtomSpace::new();
        let spaces = [base.clone(), base.child().unwrap()];
        let key = base.node(PredicateNode, "key").unwrap();
        let session = Session::new();
        let mut held = Vec::new();
        for step in 0..300 {
            let space = &spaces[usize::from(seed % 2 == 1 && random.bool())];
            let atom = space
                .node(ConceptNode, &random.usize(..40).to_string())
                .unwrap();
            match random.usize(..6) {
                0 => drop(space.extract(&atom).unwrap()),
                1 => drop(space.remove_value(&atom, &key).unwrap()),
                2 => drop(space.increment(&atom, &key, 1, &[1.0]).unwrap()),
                _ => drop(
                    space
                        .set_value(&atom, &key, [f64::from(step), 1.0])
                        .unwrap(),
                ),
            }
            let is_by_type = random.bool();
            let gather = |session: &Session| {
                let context = Context::new(session, space.clone());
                let rows = if is_by_type {
                    Axis::of_type(&context, ConceptNode)
                } else {
                    Axis::with_key(&context, &key)
                };
                Matrix::gather(&context, &rows, &key, is_by_type.then_some(&[-1.0, -2.0])).unwrap()
            };
            if random.usize(..3) == 0 {
                let kept = gather(&session);
                let fresh = described(&gather(&Session::new()));
                assert_eq!(described(&kept), fresh, "seed {seed}, step {step}");
                held.extend(random.bool().then_some((kept, fresh)));
            }
        }
        for (matrix, as_it_was) in held {
            assert_eq!(
                described(&matrix),
                as_it_was,
                "seed {seed}: a matrix is a snapshot"
            );
        }
    }
}

#[test]
fn a_gather_beside_extractions_has_all_that_stays() {
    let space = AtomSpace::new();
    let key = space.node(PredicateNode, "key").unwrap();
    let add = |number: i32| {
        let atom = space.node(ConceptNode, &number.to_string()).unwrap();
        space.set_value(&atom, &key, [f64::from(number)]).unwrap()
    };
    (0..500).for_each(|number| drop(add(number)));
    let is_done = AtomicBool::new(false);
    let gathered: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                Vec::from_iter((-50..0).map(add))
                    .iter()
                    .for_each(|atom| drop(space.extract(atom)));
            }
        });
        let context = Context::new(&Session::new(), space.clone());
        let gathered = (0..500)
            .map(|_| Matrix::gather(&context, &Axis::with_key(&context, &key), &key, None))
            .collect();
        is_done.store(true, Relaxed);
        gathered
    });
    for matrix in gathered {
        let (atoms, numbers) = described(&matrix.unwrap());
        assert!(
            atoms
                .iter()
                .zip(&numbers)
                .all(|(atom, number)| atom.name() == number.to_string())
        );
        assert_eq!(numbers.iter().filter(|&&number| number >= 0.0).count(), 500);
    }
}

#[test]
fn an_atom_that_was_listed_and_has_left_gets_no_row() {
    let space = AtomSpace::new();
    let key = space.node(PredicateNode, "key").unwrap();
    let atoms = space.nodes(ConceptNode, &["a", "b"]).unwrap();
    atoms
        .iter()
        .for_each(|atom| drop(space.set_value(atom, &key, [1.0])));
    let context = Context::new(&Session::new(), space.clone());
    let listed = Axis::of_type(&context, ConceptNode);
    space.extract(&atoms[0]).unwrap();
    assert_eq!(
        described(&Matrix::gather(&context, &listed, &key, None).unwrap()),
        (atoms[1..].to_vec(), vec![1.0])
    );
    assert!(Matrix::gather(&context, &atoms.into(), &key, None).is_err());
}

#[test]
fn a_limit_holds_for_rows_and_for_edges() {
    let space = AtomSpace::new();
    let key = space.node(PredicateNode, "key").unwrap();
    let nodes = space
        .nodes(ConceptNode, &["a", "b", "c", "d", "e"])
        .unwrap();
    for pair in nodes.windows(2) {
        space
            .set_value(&space.link(MemberLink, pair).unwrap(), &key, [3.0])
            .unwrap();
    }
    let mut context = Context::new(&Session::new(), space);
    let query = edges().limit(2);
    assert_eq!(Axis::of_query(&mut context, &query).unwrap().len(), 2);
    for (weights, entry) in [(None, 1.0), (Some(&Weights::under(&key)), 3.0)] {
        assert_eq!(
            described(&Matrix::of_query(&mut context, &query, weights).unwrap()).1,
            [entry; 2]
        );
    }
}

#[test]
fn the_builder_refuses_an_undeclared_name() {
    let builder = Query::select([("x", ConceptNode)])
        .clause(Clause::link(MemberLink, ["x".into(), "pets".into()]));
    assert!(
        builder
            .build()
            .unwrap_err()
            .to_string()
            .contains("`pets`, which `select` does not declare")
    );
}

#[test]
fn a_matrix_iterates_as_atoms_with_their_rows() {
    let space = AtomSpace::new();
    let mut context = Context::new(&Session::new(), space.clone());
    let [a, b, c] = ["a", "b", "c"].map(|name| space.node(ConceptNode, name).unwrap());

    let dense = Matrix::dense(vec![1.0_f32, 2.0, 3.0, 4.0], 2).unwrap();
    assert!(dense.iter().is_err(), "its rows have no atoms");
    let dense = dense.with_rows(vec![b.clone(), a.clone()].into()).unwrap();
    let rows = dense
        .iter()
        .unwrap()
        .map(|(atom, row)| (atom, row.to_vec()));
    assert_eq!(
        Vec::from_iter(rows),
        [(&b, vec![1.0, 2.0]), (&a, vec![3.0, 4.0])]
    );

    for pair in [[&a, &b], [&a, &c], [&b, &c]] {
        space.link(MemberLink, &pair).unwrap();
    }
    let sparse = Matrix::of_query(&mut context, &edges(), None).unwrap();
    let mut entries = Vec::new();
    for (atom, row) in sparse.iter().unwrap() {
        for (column, number) in row.columns().unwrap().iter().zip(row.iter()) {
            entries.push(format!("{} {} {number}", atom.name(), column.name()));
        }
    }
    assert_eq!(entries, ["a b 1", "a c 1", "b c 1"]);
}
