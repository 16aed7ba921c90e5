//! Races of two and three threads in the store, under schedules that shuttle picks.
//!
//! `scripts/model-check` runs them. Shuttle's threads share one reserve of slots, so a slot that is
//! freed is the very next to be used.

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::thread::{self, JoinHandle};
use shuttle::{Config, Runner};

use super::{Atom, AtomSpace};
use crate::types::{ItemNode, ListLink, SetLink, StateLink};
use crate::value::Value;

const SEED: u64 = 1;

/// Runs a race under random schedules, and under ones with two and three forced switches.
fn check(race: fn(&AtomSpace)) {
    let count = std::env::var("SCHEDULES").map_or(3000, |count| count.parse().unwrap());
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    // One shard makes all atoms contend, and spares the steps of walking many.
    let run = move || race(&AtomSpace::build(None, &[], 1).unwrap());
    Runner::new(RandomScheduler::new_from_seed(SEED, count), config.clone()).run(run);
    for depth in [3, 4] {
        Runner::new(
            PctScheduler::new_from_seed(SEED, depth, count),
            config.clone(),
        )
        .run(run);
    }
}

fn spawn<S: Clone + Send + 'static, T: Send + 'static>(
    shared: &S,
    work: fn(S) -> T,
) -> JoinHandle<T> {
    let shared = shared.clone();
    thread::spawn(move || work(shared))
}

fn item(space: &AtomSpace, name: &str) -> Atom {
    space.node(ItemNode, name).unwrap()
}

fn key() -> Atom {
    Atom::node(ItemNode, "key").unwrap()
}

/// Links and incoming sets agree, and no link has a member that is gone.
fn assert_whole(space: &AtomSpace) {
    let atoms = Vec::from_iter(space.atoms());
    for atom in &atoms {
        assert!(!atom.is_stale() && atom.members().iter().all(|member| atoms.contains(member)));
        assert_eq!(
            atoms
                .iter()
                .filter(|other| other.same_content(atom))
                .count(),
            1
        );
        let incoming = Vec::from_iter(atoms.iter().filter(|link| link.members().contains(atom)));
        assert_eq!(space.incoming_count(atom, None), incoming.len());
        assert!(space.incoming(atom).all(|link| incoming.contains(&&link)));
    }
}

#[test]
fn threads_that_add_one_atom_get_one_atom() {
    check(|space| {
        let add = |space: AtomSpace| {
            let pair = space
                .link(ListLink, &[item(&space, "a"), item(&space, "b")])
                .unwrap();
            space.link(ListLink, &[item(&space, "a"), pair]).unwrap()
        };
        let [one, other] =
            [spawn(space, add), spawn(space, add)].map(|thread| thread.join().unwrap());
        assert_eq!((one, space.len()), (other, 4));
        assert_whole(space);
    });
}

#[test]
fn a_link_is_added_or_its_member_is_extracted() {
    check(|space| {
        let shared = (space.clone(), [item(space, "a"), item(space, "b")]);
        let linker = spawn(&shared, |(space, members)| {
            space.link(ListLink, &members).is_ok()
        });
        let remover = spawn(&shared, |(space, [_, b])| space.extract(&b).unwrap());
        assert_ne!(linker.join().unwrap(), remover.join().unwrap());
        assert_whole(space);
    });
}

#[test]
fn recursive_extraction_takes_the_links_that_come_meanwhile() {
    check(|space| {
        let list = space.link(ListLink, &[item(space, "a")]).unwrap();
        let shared = (space.clone(), list.members()[0].clone(), list);
        let linker = spawn(&shared, |(space, a, list)| {
            _ = space.link(SetLink, &[a, list])
        });
        let remover = spawn(&shared, |(space, a, _)| {
            space.extract_recursive(&a).unwrap()
        });
        linker.join().unwrap();
        assert!(remover.join().unwrap() && space.is_empty());
    });
}

#[test]
fn a_lookup_never_gives_the_atom_that_took_a_freed_slot() {
    check(|space| {
        let members = [
            item(space, "a"),
            space.link(ListLink, &[item(space, "b")]).unwrap(),
        ];
        space.link(ListLink, &members).unwrap();
        let shared = (space.clone(), members);
        let remover = spawn(&shared, |(space, members)| {
            // The handle that is dropped here is the last.
            space
                .extract(&space.find_link(ListLink, &members).unwrap())
                .unwrap();
            space
                .link(ListLink, &[item(&space, "b"), item(&space, "b")])
                .unwrap();
        });
        let reader = spawn(&shared, |(space, members)| {
            let found = space
                .incoming(&members[0])
                .chain(space.find_link(ListLink, &members));
            let all = Vec::from_iter(found.chain(space.link(ListLink, &members)));
            assert!(all.iter().all(|link| link.members() == members));
        });
        [remover, reader]
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_whole(space);
    });
}

#[test]
fn an_atom_never_names_the_space_that_took_its_own_spaces_slot() {
    check(|space| {
        let frame = AtomSpace::build(Some("home"), std::slice::from_ref(space), 1).unwrap();
        let reader = spawn(&item(&frame, "a"), |atom| {
            atom.space().map(|home| home.name().to_owned())
        });
        drop(frame);
        let _stranger = space.scratch().unwrap();
        assert!(reader.join().unwrap().is_none_or(|name| name == "home"));
    });
}

fn count((space, atom): (AtomSpace, Atom)) -> bool {
    space.increment(&atom, &key(), 0, &[1.0]).is_ok()
}

#[test]
fn increments_add_up() {
    check(|space| {
        let shared = (space.clone(), item(space, "a"));
        assert!(
            [(); 3]
                .map(|()| spawn(&shared, count))
                .into_iter()
                .all(|thread| thread.join().unwrap())
        );
        assert_eq!(shared.1.value(&key()), Some(Value::from([3.0])));
    });
}

#[test]
fn increments_in_a_frame_add_up_on_one_copy() {
    check(|space| {
        let lower = space.set_value(&item(space, "a"), &key(), [10.0]).unwrap();
        let shared = (space.scratch().unwrap(), lower.clone());
        assert!(
            [(); 2]
                .map(|()| spawn(&shared, count))
                .into_iter()
                .all(|thread| thread.join().unwrap())
        );
        let totals = [lower, item(&shared.0, "a")].map(|atom| atom.value(&key()));
        assert_eq!(totals, [Some([10.0].into()), Some([12.0].into())]);
    });
}

#[test]
fn no_value_stays_on_an_extracted_atom() {
    check(|space| {
        let shared = (space.clone(), item(space, "a"));
        let counter = spawn(&shared, count);
        assert!(space.extract(&shared.1).unwrap());
        counter.join().unwrap();
        assert_eq!(shared.1.value(&key()), None);
    });
}

#[test]
fn a_subject_always_has_a_state_and_ends_with_one() {
    check(|space| {
        fn set(space: &AtomSpace, state: &str) {
            space
                .link(StateLink, &[item(space, "a"), item(space, state)])
                .unwrap();
        }
        set(space, "first");
        let setters = [
            spawn(space, |space| set(&space, "second")),
            spawn(space, |space| set(&space, "third")),
        ];
        assert!(space.binding(StateLink, &item(space, "a")).is_some());
        setters
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!(space.count(StateLink), 1);
        assert_whole(space);
    });
}
