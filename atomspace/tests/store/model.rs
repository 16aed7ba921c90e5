//! Random changes to a space and to a frame over it, checked against a map of plain trees.

use std::collections::{BTreeMap, BTreeSet};

use atomese_atomspace::{Atom, AtomSpace, Value, types::*};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::tree::Tree;

#[derive(Clone, Debug)]
enum Change {
    Add(Tree),
    Extract(Tree),
    ExtractRecursive(Tree),
    Set(Tree, u8, Vec<f64>),
    Remove(Tree, u8),
    Increment(Tree, u8, usize),
}

fn tree() -> impl Strategy<Value = Tree> {
    let node = (prop_oneof![Just(ConceptNode), Just(ItemNode)], "[abc]")
        .prop_map(|(ty, name)| Tree::Node(ty, name));
    node.prop_recursive(2, 6, 3, |inner| {
        let ty = prop_oneof![Just(ListLink), Just(SetLink)];
        (ty, prop::collection::vec(inner, 0..4)).prop_map(|(ty, members)| Tree::link(ty, members))
    })
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let numbers = prop::collection::vec((0..9_u8).prop_map(f64::from), 0..4);
    let change = prop_oneof![
        4 => tree().prop_map(Change::Add),
        2 => tree().prop_map(Change::Extract),
        1 => tree().prop_map(Change::ExtractRecursive),
        2 => (tree(), 0..3_u8, numbers).prop_map(|(tree, key, numbers)| Change::Set(tree, key, numbers)),
        1 => (tree(), 0..3_u8).prop_map(|(tree, key)| Change::Remove(tree, key)),
        2 => (tree(), 0..3_u8, 0..3_usize).prop_map(|(tree, key, at)| Change::Increment(tree, key, at)),
    ];
    prop::collection::vec(change, 0..60)
}

#[derive(Clone, Default)]
struct Model(BTreeMap<Tree, BTreeMap<u8, Vec<f64>>>);

fn key(number: u8) -> Atom {
    Atom::node(PredicateNode, &number.to_string()).unwrap()
}

impl Model {
    fn add(&mut self, tree: &Tree) -> &mut BTreeMap<u8, Vec<f64>> {
        tree.members()
            .iter()
            .for_each(|member| _ = self.add(member));
        self.0.entry(tree.clone()).or_default()
    }

    fn holders(&self, tree: &Tree) -> Vec<Tree> {
        self.0
            .keys()
            .filter(|link| link.members().contains(tree))
            .cloned()
            .collect()
    }

    fn apply(&mut self, space: &AtomSpace, change: &Change) {
        match change {
            Change::Add(tree) => {
                self.add(tree);
                assert_eq!(Tree::of(&space.add(&tree.atom()).unwrap()), *tree);
            }
            // A frame may hide what links of its parent hold, so the model has no answer there.
            Change::Extract(tree)
                if !space.parents().is_empty() && !self.holders(tree).is_empty() => {}
            Change::Extract(tree) => {
                let expected = self.holders(tree).is_empty() && self.0.remove(tree).is_some();
                assert_eq!(space.extract(&tree.atom()).unwrap(), expected);
            }
            Change::ExtractRecursive(tree) => {
                assert_eq!(
                    space.extract_recursive(&tree.atom()).unwrap(),
                    self.0.contains_key(tree)
                );
                self.0.retain(|other, _| !other.contains(tree));
            }
            Change::Set(tree, number, numbers) => {
                self.add(tree).insert(*number, numbers.clone());
                space
                    .set_value(&tree.atom(), &key(*number), numbers.clone())
                    .unwrap();
            }
            Change::Remove(tree, number) => {
                self.add(tree).remove(number);
                space.remove_value(&tree.atom(), &key(*number)).unwrap();
            }
            Change::Increment(tree, number, at) => {
                let totals = self.add(tree).entry(*number).or_default();
                totals.resize(totals.len().max(at + 1), 0.0);
                totals[*at] += 1.0;
                space
                    .increment(&tree.atom(), &key(*number), *at, &[1.0])
                    .unwrap();
            }
        }
    }

    fn check(&self, space: &AtomSpace) {
        assert_eq!(
            sorted(space.atoms()),
            Vec::from_iter(self.0.keys().cloned())
        );
        assert_eq!(space.len(), self.0.len());
        let lists = self
            .0
            .keys()
            .filter(|tree| matches!(tree, Tree::Link(ty, _) if *ty == ListLink));
        assert_eq!(space.count(ListLink), lists.count());
        for (tree, values) in &self.0 {
            let atom = space.find(&tree.atom()).unwrap();
            assert_eq!(
                sorted(space.incoming(&atom)),
                self.holders(tree),
                "holders of {tree:?}"
            );
            assert_eq!(space.incoming_count(&atom, None), self.holders(tree).len());
            let keys: BTreeSet<u8> = atom
                .values()
                .map(|(key, _)| key.name().parse().unwrap())
                .collect();
            assert_eq!(keys, values.keys().copied().collect(), "keys of {tree:?}");
            for (number, numbers) in values {
                assert_eq!(
                    atom.value(&key(*number)),
                    Some(Value::from(numbers.clone()))
                );
            }
        }
    }
}

fn sorted(atoms: impl Iterator<Item = Atom>) -> Vec<Tree> {
    let mut trees: Vec<Tree> = atoms.map(|atom| Tree::of(&atom)).collect();
    trees.sort();
    trees
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_space_behaves_as_a_set_of_trees(changes in changes()) {
        let (space, mut model) = (AtomSpace::new(), Model::default());
        for some in changes.chunks(10) {
            some.iter().for_each(|change| model.apply(&space, change));
            model.check(&space);
        }
    }

    #[test]
    fn a_frame_behaves_as_a_copy_of_its_parent(layers in prop::collection::vec(changes(), 2..4)) {
        let mut stack: Vec<(AtomSpace, Model)> = Vec::new();
        for changes in &layers {
            let (space, mut model) = stack.last().map_or_else(Default::default, |(space, model)| (space.child().unwrap(), model.clone()));
            changes.iter().for_each(|change| model.apply(&space, change));
            stack.push((space, model));
            stack.iter().for_each(|(space, model)| model.check(space));
        }
    }
}
