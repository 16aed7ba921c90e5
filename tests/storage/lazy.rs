//! A database's plain links come back as lazy rows, and changes to those are saved.

use std::path::Path;

use atomese::storage::Database;
use atomese::types::*;
use atomese::{Atom, AtomSpace, LinkRows};
use atomspace::internal::SpaceExt;

use crate::spaces::assert_same;

const NODES: usize = 3000;

fn concept(space: &AtomSpace, number: usize) -> Atom {
    space
        .node(ConceptNode, &(number % NODES).to_string())
        .unwrap()
}

fn edge(space: &AtomSpace, from: usize) -> Atom {
    let list = space.link(
        ListLink,
        &[from, from + 1].map(|number| concept(space, number)),
    );
    let next = space.node(PredicateNode, "next").unwrap();
    space.link(EdgeLink, &[next, list.unwrap()]).unwrap()
}

fn fill(space: &AtomSpace) {
    let columns = |step: usize| {
        let column = |offset: usize| {
            (0..NODES)
                .map(|number| concept(space, number + offset))
                .collect()
        };
        vec![column(0), column(step)]
    };
    let [next, again, key] =
        ["next", "again", "key"].map(|name| space.node(PredicateNode, name).unwrap());
    for rows in [
        LinkRows::labelled(EdgeLink, vec![next], columns(1)),
        LinkRows::labelled(EdgeLink, vec![again], columns(1)),
        LinkRows::new(SimilarityLink, columns(2)),
        LinkRows::new(InheritanceLink, columns(3)).with_numbers(&key, vec![0.5; NODES]),
    ] {
        space.add_rows(rows).unwrap();
    }
    space
        .set_value(&edge(space, 5), &key, edge(space, 6))
        .unwrap();
    space.link(SetLink, &[edge(space, 7)]).unwrap();
}

fn change(space: &AtomSpace) {
    assert!(space.extract(&edge(space, 20)).unwrap());
    assert!(space.extract_recursive(&concept(space, 30)).unwrap());
    space
        .set_value(&edge(space, 40), &concept(space, 0), "set")
        .unwrap();
    edge(space, 20);
    assert!(space.extract(&edge(space, 50)).unwrap());
}

fn commit_after(path: &Path, work: impl FnOnce(&AtomSpace)) {
    let database = Database::open(path).unwrap();
    work(database.space());
    database.commit().unwrap();
}

#[test]
fn rows_are_loaded_lazily_and_their_changes_are_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("db");
    let expected = AtomSpace::new();
    fill(&expected);
    commit_after(path, fill);

    commit_after(path, |space| {
        assert_eq!(space.len(), expected.len());
        assert!(
            space.lazy_row_count() > 3 * NODES - 10,
            "{}",
            space.lazy_row_count()
        );
        change(space);
    });
    change(&expected);
    commit_after(path, |space| assert_same(space, &expected));

    commit_after(path, |space| space.clear().unwrap());
    commit_after(path, |space| assert!(space.is_empty()));
}
