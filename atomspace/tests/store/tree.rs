//! Atoms as plain trees, for models to work on.

use atomese_atomspace::{Atom, Type, types::*};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Node(Type, String),
    Link(Type, Vec<Tree>),
}

impl Tree {
    pub fn link(ty: Type, mut members: Vec<Tree>) -> Tree {
        if ty == SetLink {
            members.sort();
        }
        Tree::Link(ty, members)
    }

    pub fn of(atom: &Atom) -> Tree {
        if atom.is_a(Node) {
            return Tree::Node(atom.atom_type(), atom.name().into());
        }
        Tree::link(
            atom.atom_type(),
            atom.members().iter().map(Tree::of).collect(),
        )
    }

    pub fn atom(&self) -> Atom {
        match self {
            Tree::Node(ty, name) => Atom::node(*ty, name),
            Tree::Link(ty, members) => {
                Atom::link(*ty, &members.iter().map(Tree::atom).collect::<Vec<_>>())
            }
        }
        .unwrap()
    }

    pub fn members(&self) -> &[Tree] {
        if let Tree::Link(_, members) = self {
            members
        } else {
            &[]
        }
    }

    pub fn contains(&self, other: &Tree) -> bool {
        self == other || self.members().iter().any(|member| member.contains(other))
    }
}
