//! The type hierarchy.

use atomese_atomspace::{AtomSpace, Error, Type, types::*};

#[test]
fn the_references_types_have_its_parents() {
    let rows = include_str!("types.tsv")
        .lines()
        .filter(|row| !row.starts_with('#'))
        .skip(1);
    let rows: Vec<Vec<&str>> = rows.map(|row| row.split('\t').collect()).collect();
    assert!(rows.len() > 250);
    for row in rows {
        let mut expected: Vec<&str> = row[1]
            .split([' ', ','])
            .filter(|name| !name.is_empty())
            .collect();
        let mut parents: Vec<&str> = row[0]
            .parse::<Type>()
            .unwrap()
            .parents()
            .iter()
            .map(|it| it.name())
            .collect();
        expected.sort_unstable();
        parents.sort_unstable();
        assert_eq!(parents, expected, "parents of {}", row[0]);
    }
}

#[test]
fn a_declared_type_inherits_the_rules_of_its_parents() {
    let friends = Type::declare("FriendsLink", &[UnorderedLink]).unwrap();
    let twins = Type::declare("TwinsLink", &[friends]).unwrap();
    let space = AtomSpace::new();
    let [a, b] = ["a", "b"].map(|name| space.node(ConceptNode, name).unwrap());
    assert_eq!(
        space.link(twins, &[&a, &b]).unwrap(),
        space.link(twins, &[&b, &a]).unwrap()
    );
    assert_eq!(
        (space.atoms_under(friends).len(), space.count(friends)),
        (1, 0)
    );
    assert_eq!(
        Type::declare("FriendsLink", &[UnorderedLink]).unwrap(),
        friends
    );
}

#[test]
fn a_declaration_that_contradicts_is_refused() {
    for (name, parents) in [
        ("ConceptNode", &[Link][..]),
        ("BothNode", &[Node, Link]),
        ("two words", &[Node]),
        ("Orphan", &[]),
    ] {
        assert!(
            matches!(
                Type::declare(name, parents),
                Err(Error::BadDeclaration { .. })
            ),
            "{name}"
        );
    }
}
