//! All of a transaction happens or none, and other threads see it whole.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use atomese_atomspace::matrix::{Axis, Matrix};
use atomese_atomspace::{
    Atom, AtomSpace, Clause, Context, Error, Formula, Query, Session, Value, types::*,
};
use fastrand::Rng;

/// The very atoms that each frame sees, with their values and their holders.
fn state(frames: &[AtomSpace]) -> Vec<(Atom, String)> {
    let describe = |space: &AtomSpace, atom: Atom| {
        let mut values =
            Vec::from_iter(atom.values().map(|(key, value)| format!("{key:?} {value}")));
        let mut holders = Vec::from_iter(space.incoming(&atom).map(|link| format!("{link:?}")));
        values.sort();
        holders.sort();
        let text = format!(
            "{values:?} {holders:?} {} {}",
            space.incoming_count(&atom, None),
            space.len()
        );
        (atom, text)
    };
    for space in frames {
        let mut counts = std::collections::BTreeMap::new();
        space
            .atoms()
            .for_each(|atom| *counts.entry(atom.atom_type()).or_insert(0) += 1);
        assert_eq!(Vec::from_iter(space.counts()), Vec::from_iter(counts));
    }
    frames
        .iter()
        .flat_map(|space| space.atoms().map(|atom| describe(space, atom)))
        .collect()
}

fn change(frames: &[AtomSpace], random: &mut Rng, depth: usize) {
    let space = &frames[random.usize(..frames.len())];
    let mut node = || Atom::node(ConceptNode, &random.usize(..8).to_string()).unwrap();
    let [first, second, key] = [node(), node(), node()];
    let list = Atom::link(ListLink, &[&first, &second]).unwrap();
    let choices = [
        first.clone(),
        Atom::link(SetLink, &[&list, &key]).unwrap(),
        list,
    ];
    let atom = &choices[random.usize(..3)];
    let _may_be_refused = match random.usize(..60) {
        0 => space.clear(),
        1..8 => space.extract(atom).map(drop),
        8..16 => space.extract_recursive(atom).map(drop),
        16..24 => space.set_value(atom, &key, [random.f64()]).map(drop),
        24..28 => space.increment(atom, &key, 1, &[1.0]).map(drop),
        28..32 => space.remove_value(atom, &key).map(drop),
        32..36 => space.link(StateLink, &[&first, &second]).map(drop),
        36 => {
            space.set_copy_on_write(random.bool());
            Ok(())
        }
        37..40 => {
            let rows = Matrix::dense(vec![random.f64(); 4], 2)
                .unwrap()
                .with_rows(vec![first, second].into())
                .unwrap();
            rows.scatter(&Context::new(&Session::new(), space.clone()), &key)
                .map(drop)
        }
        40..46 if depth < 3 => {
            let before = state(frames);
            let outcome = space.transaction(|| {
                (0..random.usize(..20)).for_each(|_| change(frames, random, depth + 1));
                if random.bool() {
                    Ok(())
                } else {
                    Err(Error::from("no"))
                }
            });
            if outcome.is_err() {
                let after = state(frames);
                let difference = before.iter().zip(&after).find(|(old, new)| old != new);
                assert_eq!((difference, after.len()), (None, before.len()));
            }
            outcome
        }
        _ => space.add(atom).map(drop),
    };
}

#[test]
fn a_failed_transaction_leaves_every_frame_and_handle_as_it_was() {
    for seed in 0..60 {
        let base = AtomSpace::new();
        let middle = base.child().unwrap();
        let frames = [middle.child().unwrap(), middle, base];
        let mut random = Rng::with_seed(seed);
        (0..150).for_each(|_| change(&frames, &mut random, 0));
    }
}

#[test]
fn a_panic_and_work_on_all_cores_are_taken_back() {
    let space = AtomSpace::new();
    let names = Vec::from_iter((0..20_000).map(|number| number.to_string()));
    let attempt = std::panic::AssertUnwindSafe(|| {
        space.transaction::<(), Error>(|| {
            space.nodes(ConceptNode, &names)?;
            std::panic::resume_unwind(Box::new(()))
        })
    });
    assert!(std::panic::catch_unwind(attempt).is_err());
    assert!(space.is_empty());
}

/// Asks so many times while `write` runs again and again on two other threads.
fn beside<T>(write: impl Fn(&mut Rng) + Sync, times: usize, ask: impl FnMut(usize) -> T) -> Vec<T> {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for seed in 0..2 {
            let (write, is_done) = (&write, &is_done);
            scope.spawn(move || {
                let mut random = Rng::with_seed(seed);
                while !is_done.load(Relaxed) {
                    write(&mut random);
                }
            });
        }
        let answers = (0..times).map(ask).collect();
        is_done.store(true, Relaxed);
        answers
    })
}

#[test]
fn amounts_that_move_never_show_a_wrong_total() {
    let space = AtomSpace::new();
    let [key, visits] = ["balance", "visits"].map(|name| space.node(PredicateNode, name).unwrap());
    let accounts = space.nodes(ConceptNode, &["a", "b", "c"]).unwrap();
    accounts
        .iter()
        .for_each(|account| drop(space.set_value(account, &key, [10.0])));
    let transfer = |random: &mut Rng| {
        let _may_fail = space.transaction(|| {
            for amount in [-1.0, 1.0] {
                let account = &accounts[random.usize(..3)];
                let balance = account.value(&key).unwrap().to_floats()?[0];
                space.set_value(account, &key, [balance + amount])?;
            }
            if random.bool() {
                return Ok(());
            }
            space.increment(&accounts[0], &visits, 0, &[1000.0])?;
            Err(Error::from("no"))
        });
    };
    let [a, b, c] = [0, 1, 2].map(|position| Formula::value_of(&accounts[position], &key));
    let sum = a + b + c;
    let mut context = Context::new(&Session::new(), space.clone());
    let totals = beside(transfer, 1000, |round| {
        space.increment(&accounts[0], &visits, 0, &[1.0]).unwrap();
        let numbers = match round % 2 {
            0 => context.execute(sum.as_atom()),
            _ => Matrix::gather(&context, &Axis::with_key(&context, &key), &key, None)
                .and_then(|matrix| matrix.numbers()),
        };
        numbers.unwrap().to_floats().unwrap().iter().sum::<f64>()
    });
    assert_eq!(totals, [30.0; 1000]);
    assert_eq!(
        accounts[0].value(&visits),
        Some(Value::from([1000.0])),
        "taking a transaction back lost another write"
    );
}

#[test]
fn a_query_finds_exactly_one_state() {
    let space = AtomSpace::new();
    let lamp = space.node(AnchorNode, "lamp").unwrap();
    let set = |random: &mut Rng| {
        space
            .link(
                StateLink,
                &[
                    &lamp,
                    &space.node(ConceptNode, &random.u8(..).to_string()).unwrap(),
                ],
            )
            .unwrap();
    };
    set(&mut Rng::with_seed(0));
    let of_any = Query::select([("x", ConceptNode), ("y", AnchorNode)])
        .clause(Clause::link(StateLink, ["y".into(), "x".into()]));
    let of_lamp = Query::select([("x", ConceptNode)])
        .clause(Clause::link(StateLink, [(&lamp).into(), "x".into()]));
    let queries = [of_any, of_lamp].map(|builder| builder.build().unwrap());
    let mut context = Context::new(&Session::new(), space.clone());
    assert_eq!(
        beside(set, 4000, |round| queries[round % 2]
            .count(&mut context)
            .unwrap()),
        [1; 4000]
    );
}

#[test]
fn the_reader_of_a_long_stream_can_make_transactions() {
    let space = AtomSpace::new();
    let key = space.node(PredicateNode, "seen").unwrap();
    space
        .nodes(
            ConceptNode,
            &Vec::from_iter((0..20_000).map(|number| number.to_string())),
        )
        .unwrap();
    let query = Query::select([("x", ConceptNode)])
        .clause("x".into())
        .build()
        .unwrap();
    for row in query.rows::<(Atom,)>(&mut Context::new(&Session::new(), space.clone())) {
        space
            .transaction(|| space.increment(&key, &key, 0, &[row.map(|_| 1.0)?]))
            .unwrap();
    }
    assert_eq!(key.value(&key), Some(Value::from([20_000.0])));
}
