//! Random patterns over random graphs, against trying every assignment of the variables.

use std::collections::{BTreeMap, BTreeSet};

use atomese_atomspace::{Atom, AtomSpace, Context, Query, Session, Type, types::*};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::tree::Tree;

/// Each variable's atoms: one, or for the Glob a run.
type Assignment = BTreeMap<Tree, Vec<Tree>>;

fn link_of(member: impl Strategy<Value = Tree> + 'static) -> impl Strategy<Value = Tree> {
    let ty = prop_oneof![2 => Just(ListLink), 1 => Just(SetLink)];
    (ty, prop::collection::vec(member, 1..4)).prop_map(|(ty, members)| Tree::link(ty, members))
}

fn clause(leaf: BoxedStrategy<Tree>) -> impl Strategy<Value = Tree> {
    link_of(prop_oneof![6 => leaf.clone(), 1 => link_of(leaf)])
}

fn constant() -> BoxedStrategy<Tree> {
    "[abc]"
        .prop_map(|name| Tree::Node(if name == "c" { ItemNode } else { ConceptNode }, name))
        .boxed()
}

fn leaf(names: &'static str) -> BoxedStrategy<Tree> {
    prop_oneof![1 => constant(), 4 => names.prop_map(|name| Tree::Node(VariableNode, name))].boxed()
}

#[derive(Clone, Debug)]
struct Pattern {
    present: Vec<Tree>,
    /// It may have the variable `w`, which then stands for any atom.
    absent: Option<Tree>,
    /// The exact type of `x`.
    restriction: Type,
}

fn pattern() -> impl Strategy<Value = Pattern> {
    let parts = (
        prop::collection::vec(clause(leaf("[xyz]")), 1..4),
        prop::option::weighted(0.4, clause(leaf("[xyw]"))),
    );
    let extras = (
        prop_oneof![Just(Atom), Just(ConceptNode), Just(ListLink)],
        prop::option::weighted(0.3, 0..3_usize),
    );
    (parts, extras).prop_map(|((mut present, absent), (restriction, glob))| {
        if let (Tree::Link(_, members), Some(at)) = (&mut present[0], glob) {
            let at = at % members.len();
            members[at] = Tree::Node(GlobNode, "g".into());
        }
        Pattern {
            present,
            absent,
            restriction,
        }
    })
}

fn variables<'a>(clauses: impl IntoIterator<Item = &'a Tree>) -> BTreeSet<Tree> {
    let of = |tree: &Tree| match tree {
        Tree::Node(ty, _) => BTreeSet::from_iter(ty.is_a(VariableNode).then(|| tree.clone())),
        Tree::Link(_, members) => variables(members),
    };
    clauses.into_iter().flat_map(of).collect()
}

fn filled(tree: &Tree, assignment: &Assignment) -> Vec<Tree> {
    match tree {
        Tree::Link(ty, members) => vec![Tree::link(
            *ty,
            members
                .iter()
                .flat_map(|member| filled(member, assignment))
                .collect(),
        )],
        node => assignment
            .get(node)
            .cloned()
            .unwrap_or_else(|| vec![node.clone()]),
    }
}

impl Pattern {
    /// Every extension of `given` to these variables under which all the clauses are in the graph.
    fn solutions(
        &self,
        graph: &BTreeSet<Tree>,
        clauses: &[Tree],
        given: Assignment,
    ) -> Vec<Assignment> {
        let is_there = |clause: &Tree| {
            !variables([clause]).iter().all(|it| given.contains_key(it))
                || graph.contains(&filled(clause, &given)[0])
        };
        if !clauses.iter().all(is_there) {
            return Vec::new();
        }
        let Some(next) = variables(clauses)
            .into_iter()
            .find(|it| !given.contains_key(it))
        else {
            return vec![given];
        };
        let subsets = |link: &Tree| {
            (1..1_u32 << link.members().len())
                .map(|mask| {
                    link.members()
                        .iter()
                        .zip(0..)
                        .filter(|(_, at)| mask >> at & 1 == 1)
                        .map(|(it, _)| it.clone())
                        .collect()
                })
                .collect::<Vec<_>>()
        };
        let in_a_set = matches!(self.present[0], Tree::Link(ty, _) if ty == SetLink);
        let choices: BTreeSet<Vec<Tree>> = match &next {
            Tree::Node(ty, _) if *ty == GlobNode => graph
                .iter()
                .flat_map(subsets)
                .filter(|run: &Vec<Tree>| !in_a_set || run.is_sorted())
                .collect(),
            Tree::Node(_, name) if name == "x" => graph
                .iter()
                .filter(|it| it.atom().is_a(self.restriction))
                .map(|it| vec![it.clone()])
                .collect(),
            _ => graph.iter().map(|it| vec![it.clone()]).collect(),
        };
        let extend = |choice| {
            given
                .clone()
                .into_iter()
                .chain([(next.clone(), choice)])
                .collect()
        };
        choices
            .into_iter()
            .flat_map(|choice| self.solutions(graph, clauses, extend(choice)))
            .collect()
    }

    fn brute_force(&self, graph: &BTreeSet<Tree>) -> BTreeSet<Assignment> {
        let is_unopposed = |row: &Assignment| {
            self.absent.is_none()
                || self
                    .solutions(graph, self.absent.as_slice(), row.clone())
                    .is_empty()
        };
        self.solutions(graph, &self.present, Assignment::new())
            .into_iter()
            .filter(is_unopposed)
            .collect()
    }

    /// The engine's rows, with each variable's name behind `prefix`, and the clauses rotated by `turn`.
    fn engine(&self, space: &AtomSpace, prefix: &str, turn: usize) -> BTreeSet<Assignment> {
        let all = Vec::from_iter(variables(self.present.iter().chain(&self.absent)));
        let rename = |variable: &Tree| {
            if let Tree::Node(ty, name) = variable {
                vec![Tree::Node(*ty, format!("{prefix}{name}"))]
            } else {
                Vec::new()
            }
        };
        let names: Assignment = all
            .iter()
            .map(|variable| (variable.clone(), rename(variable)))
            .collect();
        let typed = |variable: &Tree| {
            let ty = if *variable == Tree::Node(VariableNode, "x".into()) {
                self.restriction
            } else {
                Atom
            };
            Tree::link(
                TypedVariableLink,
                vec![variable.clone(), Tree::Node(TypeNode, ty.name().into())],
            )
        };
        let mut present = self.present.clone();
        present.rotate_left(turn % self.present.len());
        let absent = self
            .absent
            .iter()
            .map(|clause| Tree::link(AbsentLink, vec![clause.clone()]));
        // A sequence fixes the order of the search, and And leaves it to the planner.
        let body = Tree::Link(
            if turn > 0 { SequentialAndLink } else { AndLink },
            present.into_iter().chain(absent).collect(),
        );
        let meet = Tree::link(
            MeetLink,
            vec![
                Tree::link(VariableList, all.iter().map(typed).collect()),
                body,
            ],
        );
        let query = Query::new(&filled(&meet, &names)[0].atom()).unwrap();
        let mut context = Context::new(&Session::new(), space.clone());
        let rows: Vec<Vec<Atom>> = query.collect(&mut context).unwrap();
        assert_eq!(
            [
                query.count(&mut context).unwrap(),
                query.rows::<Vec<Atom>>(&mut context).count()
            ],
            [rows.len(); 2]
        );
        let read = |(variable, atom): (&Tree, &Atom)| {
            let mut run = if variable.atom().is_a(GlobNode) {
                atom.members().iter().map(Tree::of).collect()
            } else {
                vec![Tree::of(atom)]
            };
            if atom.atom_type() == UnorderedLink {
                run.sort();
            }
            (!atom.is_a(VariableNode)).then(|| (variable.clone(), run))
        };
        let different: BTreeSet<Assignment> = rows
            .iter()
            .map(|row| all.iter().zip(row).filter_map(read).collect())
            .collect();
        assert_eq!(different.len(), rows.len());
        different
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_engine_finds_what_brute_force_finds(
        layers in prop::collection::vec(prop::collection::vec(clause(constant()), 8..20), 1..3),
        hidden in prop::option::of(clause(constant())),
        pattern in pattern(),
    ) {
        let mut space = AtomSpace::new();
        for (depth, links) in layers.iter().enumerate() {
            space = if depth == 0 { space } else { space.child().unwrap() };
            for link in links {
                // A value copies the first member up, so that one atom has two copies.
                let link = space.add(&link.atom()).unwrap();
                space.set_value(&link.members()[0], &link, [1.0]).unwrap();
            }
        }
        hidden.iter().for_each(|link| _ = space.extract_recursive(&link.atom()).unwrap());
        let expected = pattern.brute_force(&space.atoms().map(|atom| Tree::of(&atom)).collect());
        for (prefix, turn) in [("$", 0), ("other ", 0), ("$", 1), ("#", 2)] {
            prop_assert_eq!(&pattern.engine(&space, prefix, turn), &expected);
        }
    }
}
