//! Memory stays flat while atoms come and go. It is alone in its process, whose size it reads.

use atomese_atomspace::{Atom, AtomSpace, Context, Session, types::*};

fn resident_bytes() -> usize {
    let status =
        std::fs::read_to_string("/proc/self/status").expect("this test reads Linux's /proc");
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap();
    line.split_whitespace()
        .next()
        .unwrap()
        .parse::<usize>()
        .unwrap()
        << 10
}

/// How much the process grows after the first twentieth of the rounds.
fn growth(rounds: usize, mut round: impl FnMut(usize)) -> usize {
    (0..rounds / 20).for_each(&mut round);
    let settled = resident_bytes();
    (rounds / 20..rounds).for_each(round);
    resident_bytes().saturating_sub(settled)
}

#[test]
fn memory_stays_flat() {
    let space = AtomSpace::new();
    let (hub, key) = (
        space.node(ConceptNode, "hub").unwrap(),
        space.node(PredicateNode, "key").unwrap(),
    );
    let mut alive = std::collections::VecDeque::new();
    let ten_million_atoms = growth(5_000_000, |round| {
        let node = space.node(ItemNode, &round.to_string()).unwrap();
        let link = space.link(ListLink, &[&hub, &node]).unwrap();
        if round % 8 == 0 {
            space.set_value(&link, &key, [1.0]).unwrap();
        }
        alive.push_back([link, node]);
        if alive.len() > 1000 {
            assert!(
                alive
                    .pop_front()
                    .unwrap()
                    .iter()
                    .all(|atom| space.extract(atom).unwrap())
            );
        }
    });
    assert!(
        ten_million_atoms < 1 << 20,
        "grew by {ten_million_atoms} bytes"
    );

    // A call makes a filled-in body, and PureExec a frame. Neither may stay.
    let x = space.node(VariableNode, "x").unwrap();
    let square = space
        .link(
            LambdaLink,
            &[&x, &space.link(TimesLink, &[&x, &x]).unwrap()],
        )
        .unwrap();
    let mut context = Context::new(&Session::new(), space.clone());
    let calls = growth(100_000, |round| {
        let call = Atom::link(
            ExecutionOutputLink,
            &[&square, &Atom::number([round as f64]).unwrap()],
        )
        .unwrap();
        let stored = Atom::link(SetValueLink, &[&hub, &key, &call]).unwrap();
        context
            .compute(&Atom::link(PureExecLink, &[stored]).unwrap())
            .unwrap();
    });
    assert!(calls < 1 << 20, "grew by {calls} bytes");
}
