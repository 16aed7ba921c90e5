//! The atoms along one side of a matrix.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use hashbrown::HashTable;

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::formula::Labels;
use crate::hash::widen;
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::{ForeignValue, Value, Vector};

/// A list of atoms that is cheap to clone, and finds an atom's position in constant time.
/// `==` compares the atoms' contents.
#[derive(Clone)]
pub struct Axis(Arc<Shared>);

struct Shared {
    atoms: Vec<Atom>,
    index: OnceLock<Index>,
}

struct Index {
    /// The hash and the first position of each content.
    first: HashTable<(u32, u32)>,
    has_repeats: bool,
}

impl Axis {
    /// The first position of an atom with this content.
    pub fn position(&self, atom: &Atom) -> Option<usize> {
        self.with_hash(atom.content_hash()).find(|&at| self[at].same_content(atom))
    }

    /// The first positions of the contents with this hash.
    pub(super) fn with_hash(&self, hash: u32) -> impl Iterator<Item = usize> {
        let candidates = self.index().first.iter_hash(widen(hash));
        candidates.filter(move |it| it.0 == hash).map(|it| it.1 as usize)
    }

    pub(super) fn has_repeats(&self) -> bool {
        self.index().has_repeats
    }

    pub(super) fn is_indexed(&self) -> bool {
        self.0.index.get().is_some()
    }

    fn index(&self) -> &Index {
        self.0.index.get_or_init(|| {
            let mut first = HashTable::with_capacity(self.len());
            let hashes = Vec::from_iter(self.iter().map(Atom::content_hash));
            for ((atom, hash), at) in self.iter().zip(hashes).zip(0..) {
                let is_same =
                    |it: &(u32, u32)| it.0 == hash && self[it.1 as usize].same_content(atom);
                first.entry(widen(hash), is_same, |it| widen(it.0)).or_insert((hash, at));
            }
            Index { has_repeats: first.len() < self.len(), first }
        })
    }

    /// The position of each atom. The error says that one has no such `place`.
    pub(super) fn positions_of(&self, atoms: &[Atom], place: &str) -> Result<Vector<u32>> {
        let missing =
            |atom: &Atom| Error::foreign(format!("{} is not among the {place}", atom.excerpt()));
        atoms
            .iter()
            .map(|atom| self.position(atom).map(|at| at as u32).ok_or_else(|| missing(atom)))
            .collect()
    }

    pub(super) fn at(&self, positions: impl IntoIterator<Item = u32>) -> Self {
        positions.into_iter().map(|at| self[at as usize].clone()).collect()
    }

    /// `Number`s, for rows that have no atoms.
    pub(super) fn of_numbers(positions: impl IntoIterator<Item = u32>) -> Result<Self> {
        positions.into_iter().map(|at| Atom::number([f64::from(at)])).collect()
    }

    /// Whether the two have the very same atoms, which is quicker to tell than `==`.
    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self[..] == other[..]
    }

    pub(super) fn labels(&self) -> Arc<dyn Labels> {
        self.0.clone()
    }

    pub(super) fn from_labels(labels: Arc<dyn Any + Send + Sync>) -> Option<Self> {
        labels.downcast().ok().map(Self)
    }
}

impl Labels for Shared {
    fn agree_with(&self, other: &dyn Labels) -> bool {
        (other as &dyn Any).downcast_ref::<Self>().is_some_and(|other| {
            let mut pairs = self.atoms.iter().zip(&other.atoms);
            std::ptr::eq(self, other)
                || (self.atoms.len() == other.atoms.len() && pairs.all(|(a, b)| a.same_content(b)))
        })
    }
}

impl PartialEq for Axis {
    fn eq(&self, other: &Self) -> bool {
        self.0.agree_with(&*other.0)
    }
}

impl Deref for Axis {
    type Target = [Atom];

    #[inline]
    fn deref(&self) -> &[Atom] {
        &self.0.atoms
    }
}

impl From<Vec<Atom>> for Axis {
    fn from(atoms: Vec<Atom>) -> Self {
        Self(Arc::new(Shared { atoms, index: OnceLock::new() }))
    }
}

impl FromIterator<Atom> for Axis {
    fn from_iter<I: IntoIterator<Item = Atom>>(atoms: I) -> Self {
        Vec::from_iter(atoms).into()
    }
}

/// As a value it is a `LinkValue`, whose members are made only if it is read.
impl ForeignValue for Axis {
    fn value_type(&self) -> Type {
        types::LinkValue
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        Ok(Value::Link(self.iter().map(Value::from).collect()))
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.len())
    }
}

impl fmt::Debug for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}
