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

#[test]
fn a_scope_is_one_atom_whether_or_not_its_equal_terms_are_shared() {
    /// Each mention of a term is a new copy, unless `place` interns it.
    fn term(random: &mut fastrand::Rng, depth: u32, place: &dyn Fn(Atom) -> Atom) -> Atom {
        if depth == 0 || random.u8(..4) == 0 {
            return place(Atom::node(VariableNode, &random.u8(..3).to_string()).unwrap());
        }
        let ty = random.choice([SetLink, ListLink]).unwrap();
        let members =
            Vec::from_iter((0..random.usize(1..4)).map(|_| term(random, depth - 1, place)));
        place(Atom::link(ty, &members).unwrap())
    }
    let space = atomese_atomspace::AtomSpace::new();
    for seed in 0..500 {
        let scope = |place: &dyn Fn(Atom) -> Atom| {
            let body = term(&mut fastrand::Rng::with_seed(seed), 3, place);
            Atom::link(LambdaLink, &[body]).unwrap()
        };
        let loose = scope(&|atom| atom);
        let stored = space
            .add(&scope(&|atom| space.add(&atom).unwrap()))
            .unwrap();
        assert_eq!(space.find(&loose), Some(stored), "{loose}");
    }
}
