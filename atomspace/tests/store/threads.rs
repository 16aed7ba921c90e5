//! Threads that change one space together lose nothing.

use std::collections::HashSet;
use std::thread;

use atomese_atomspace::{Atom, AtomSpace, Error, Value, types::*};

const THREADS: usize = 6;

fn together<T: Send>(work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..THREADS)
            .map(|thread| scope.spawn(move || work(thread)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

fn item(space: &AtomSpace, number: usize) -> Atom {
    space.node(ItemNode, &number.to_string()).unwrap()
}

#[test]
fn inserting_extracting_and_counting_together_loses_nothing() {
    const ROUNDS: usize = 6000;
    const SHARED: usize = 50;
    let space = AtomSpace::new();
    let (hub, count) = (
        space.node(ConceptNode, "hub").unwrap(),
        space.node(PredicateNode, "count").unwrap(),
    );
    together(|thread| {
        for round in 0..ROUNDS {
            let shared = space
                .link(ListLink, &[&hub, &item(&space, round % SHARED)])
                .unwrap();
            space
                .increment(&shared, &count, thread % 2, &[1.0])
                .unwrap();
            let own = space
                .node(ConceptNode, &format!("{thread}-{round}"))
                .unwrap();
            let edge = space.link(EdgeLink, &[&hub, &own, &shared]).unwrap();
            space.set_value(&edge, &count, [round as f64]).unwrap();
            if round % 3 > 0 {
                assert!(space.extract_recursive(&own).unwrap());
            }
        }
    });
    let kept = THREADS * ROUNDS / 3;
    assert_eq!(space.len(), 2 + 2 * SHARED + 2 * kept);
    assert_eq!(space.incoming_count(&hub, Some(EdgeLink)), kept);
    assert_eq!(
        space.incoming(&hub).collect::<HashSet<_>>().len(),
        kept + SHARED
    );
    let each = (THREADS / 2 * ROUNDS / SHARED) as f64;
    assert!(
        space
            .atoms_of_type(ListLink)
            .all(|link| link.value(&count) == Some([each, each].into()))
    );
    for edge in space.atoms_of_type(EdgeLink) {
        let round: f64 = edge.members()[1]
            .name()
            .split_once('-')
            .unwrap()
            .1
            .parse()
            .unwrap();
        assert_eq!(edge.value(&count), Some([round].into()));
    }
}

#[test]
fn a_link_never_outlives_a_member_that_another_thread_extracts() {
    let space = AtomSpace::new();
    together(|thread| {
        for round in 0..8000 {
            let (a, b) = (item(&space, round % 5), item(&space, (round + thread) % 7));
            match thread % 3 {
                0 => drop(space.extract_recursive(&a).unwrap()),
                _ => assert!(matches!(
                    space.link(ListLink, &[a, b]),
                    Ok(_) | Err(Error::Stale { .. })
                )),
            }
        }
    });
    for link in space.atoms_of_type(ListLink) {
        for member in link.members() {
            assert_eq!(space.find(member).as_ref(), Some(member));
            assert!(space.incoming(member).any(|holder| holder == link));
        }
    }
    assert!(
        space
            .atoms()
            .flat_map(|atom| space.incoming(&atom))
            .all(|link| !link.is_stale())
    );
}

#[test]
fn counting_in_a_frame_copies_an_atom_up_once() {
    let parent = AtomSpace::new();
    let count = parent.node(PredicateNode, "count").unwrap();
    let atoms: Vec<Atom> = (0..2000)
        .map(|number| {
            parent
                .set_value(&item(&parent, number), &count, [100.0])
                .unwrap()
        })
        .collect();
    let frame = parent.child().unwrap();
    together(|_| {
        atoms
            .iter()
            .for_each(|atom| drop(frame.increment(atom, &count, 0, &[1.0]).unwrap()))
    });
    for atom in &atoms {
        assert_eq!(atom.value(&count), Some(Value::from([100.0])));
        assert_eq!(
            frame.find(atom).unwrap().value(&count),
            Some([100.0 + THREADS as f64].into())
        );
    }
}

#[test]
fn a_subject_ends_with_one_state() {
    let space = AtomSpace::new();
    let door = space.node(AnchorNode, "door").unwrap();
    together(|thread| {
        (0..2000).for_each(|round| {
            drop(
                space
                    .link(StateLink, &[&door, &item(&space, thread + round % 9)])
                    .unwrap(),
            )
        })
    });
    assert_eq!(space.count(StateLink), 1);
}

#[test]
fn bulk_insertion_gives_each_atom_once_and_in_order() {
    let space = AtomSpace::new();
    let names: Vec<String> = (0..30_000)
        .map(|number| (number % 10_000).to_string())
        .collect();
    let nodes = space.nodes(ItemNode, &names).unwrap();
    assert!(
        nodes
            .iter()
            .map(Atom::name)
            .eq(names.iter().map(String::as_str))
    );
    let rows: Vec<&[Atom]> = nodes.windows(2).collect();
    let links = space.links(ListLink, &rows).unwrap();
    assert!(links.iter().map(Atom::members).eq(rows));
    assert_eq!(
        (space.count(ItemNode), space.count(ListLink)),
        (10_000, 10_000)
    );
}
