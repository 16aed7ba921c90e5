//! The atoms along one side of a matrix.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use hashbrown::HashTable;

use super::numbering::name_order;
use super::splice::Splice;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::formula::Labels;
use crate::hash::widen;
use crate::store::Atom;
use crate::types::{self, Type};
use crate::value::{ForeignValue, Value, Vector};

/// How many edits back a kept matrix may be, and still follow its axis.
const MAX_HISTORY: usize = 16;
/// One binary search costs about as much as indexing so many atoms.
const COST_OF_A_SEARCH: usize = 32;

/// A list of atoms that is cheap to clone, and quick to find an atom's position in.
/// `==` compares the atoms' contents.
#[derive(Clone)]
pub struct Axis(Arc<Shared>);

struct Shared {
    atoms: Vec<Atom>,
    origin: Origin,
    /// Whether the atoms all differ, and are in `name_order`.
    is_sorted: bool,
    /// The earlier versions of a listing, oldest first. Only their addresses are used.
    earlier: Vec<Weak<Shared>>,
    /// What led from each of those to the next.
    splices: Vec<Arc<Splice>>,
    binary_searches: AtomicUsize,
    index: OnceLock<Index>,
    members: OnceLock<Vector<Value>>,
}

/// How the atoms were chosen, which says what it means when one has no value.
#[derive(Clone)]
pub(super) enum Origin {
    Given,
    /// By a query. One that has left the space since is no longer meant.
    Found,
    /// Likewise, by a type.
    Listed,
    /// By having this key. One that has lost it since is no longer meant.
    Owners(Atom),
}

/// Remembers an axis. That of a listing is not kept alive, so that it can be edited in place.
pub(super) struct Version {
    address: Weak<Shared>,
    _kept_alive: Option<Axis>,
}

struct Index {
    /// The hash and the first position of each content.
    first: HashTable<(u32, u32)>,
    has_repeats: bool,
}

impl Axis {
    /// The first position of an atom with this content.
    pub fn position(&self, atom: &Atom) -> Option<usize> {
        let is_worth_an_index =
            || self.0.binary_searches.fetch_add(1, Relaxed) >= self.len() / COST_OF_A_SEARCH;
        if self.0.is_sorted && self.0.index.get().is_none() && !is_worth_an_index() {
            return self.binary_search_by(|other| name_order(other, atom)).ok();
        }
        let hash = atom.content_hash();
        let is_same = |&(other_hash, at): &(u32, u32)| {
            other_hash == hash && self[at as usize].same_content(atom)
        };
        self.index()
            .first
            .find(widen(hash), is_same)
            .map(|&(_, at)| at as usize)
    }

    pub(super) fn has_repeats(&self) -> bool {
        !self.0.is_sorted && self.index().has_repeats
    }

    /// The atoms must all differ, and be in `name_order`.
    pub(super) fn sorted(atoms: Vec<Atom>) -> Self {
        Self(Arc::new(Shared {
            is_sorted: true,
            ..Shared::new(atoms)
        }))
    }

    /// Says how the atoms of a new axis were chosen.
    pub(super) fn chosen_as(mut self, origin: Origin) -> Self {
        Arc::get_mut(&mut self.0).expect("the axis is new").origin = origin;
        self
    }

    pub(super) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    /// Brings a sorted axis up to date for the contents of some atoms. `listed_copy` gives the atom
    /// that should be in it, if any.
    pub(super) fn edited(
        self,
        mut changed: Vec<Atom>,
        listed_copy: impl Fn(&Atom) -> Option<Atom>,
    ) -> Self {
        changed.sort_unstable_by(name_order);
        changed.dedup_by(|a, b| a.same_content(b));
        let mut splice = Splice::default();
        let mut new_atoms = Vec::new();
        for atom in &changed {
            let place = self.binary_search_by(|other| name_order(other, atom));
            let copy = listed_copy(atom);
            if place.ok().map(|position| &self[position]) == copy.as_ref() {
                continue;
            }
            let (Ok(position) | Err(position)) = place;
            if let Some(copy) = copy {
                splice
                    .inserted
                    .push((position - splice.removed.len()) as u32);
                new_atoms.push(copy);
            }
            splice.removed.extend(place.map(|position| position as u32));
        }
        if splice.is_empty() {
            return self;
        }
        let forgotten = usize::from(self.0.splices.len() == MAX_HISTORY);
        let mut earlier = self.0.earlier[forgotten..].to_vec();
        let mut splices = self.0.splices[forgotten..].to_vec();
        let origin = self.0.origin.clone();
        earlier.push(Arc::downgrade(&self.0));
        let atoms =
            Arc::try_unwrap(self.0).map_or_else(|shared| shared.atoms.clone(), |own| own.atoms);
        let atoms = splice.apply(atoms, new_atoms);
        splices.push(Arc::new(splice));
        Self(Arc::new(Shared {
            origin,
            is_sorted: true,
            earlier,
            splices,
            ..Shared::new(atoms)
        }))
    }

    pub(super) fn version(&self) -> Version {
        let is_listing = matches!(self.0.origin, Origin::Listed | Origin::Owners(_));
        Version {
            address: Arc::downgrade(&self.0),
            _kept_alive: (!is_listing).then(|| self.clone()),
        }
    }

    /// The edits that lead from another axis to this one: none if it has the very same atoms.
    pub(super) fn splices_since(&self, version: &Version) -> Option<&[Arc<Splice>]> {
        if let Some(age) = self
            .0
            .earlier
            .iter()
            .position(|earlier| earlier.ptr_eq(&version.address))
        {
            return Some(&self.0.splices[age..]);
        }
        let other = version.address.upgrade()?;
        (Arc::ptr_eq(&self.0, &other) || self[..] == other.atoms[..]).then_some(&[])
    }

    fn index(&self) -> &Index {
        self.0.index.get_or_init(|| {
            let mut first = HashTable::with_capacity(self.len());
            let hashes = Vec::from_iter(self.iter().map(Atom::content_hash));
            for ((atom, hash), at) in self.iter().zip(hashes).zip(0..) {
                let is_same =
                    |it: &(u32, u32)| it.0 == hash && self[it.1 as usize].same_content(atom);
                first
                    .entry(widen(hash), is_same, |it| widen(it.0))
                    .or_insert((hash, at));
            }
            Index {
                has_repeats: first.len() < self.len(),
                first,
            }
        })
    }

    /// The position of each atom. The error says that one has no such `place`.
    pub(super) fn positions_of(&self, atoms: &[Atom], place: &str) -> Result<Vector<u32>> {
        let missing =
            |atom: &Atom| Error::foreign(format!("{} is not among the {place}", atom.excerpt()));
        atoms
            .iter()
            .map(|atom| {
                self.position(atom)
                    .map(|at| at as u32)
                    .ok_or_else(|| missing(atom))
            })
            .collect()
    }

    pub(super) fn at(&self, positions: impl IntoIterator<Item = u32>) -> Self {
        positions
            .into_iter()
            .map(|at| self[at as usize].clone())
            .collect()
    }

    /// `Number`s, for rows that have no atoms.
    pub(super) fn of_numbers(positions: impl IntoIterator<Item = u32>) -> Result<Self> {
        positions
            .into_iter()
            .map(|at| Atom::number([f64::from(at)]))
            .collect()
    }

    pub(in crate::exec) fn labels(&self) -> Arc<dyn Labels> {
        self.0.clone()
    }

    pub(in crate::exec) fn from_labels(labels: Arc<dyn Labels>) -> Option<Self> {
        (labels as Arc<dyn Any + Send + Sync>)
            .downcast()
            .ok()
            .map(Self)
    }
}

impl Shared {
    fn new(atoms: Vec<Atom>) -> Self {
        Self {
            atoms,
            origin: Origin::Given,
            is_sorted: false,
            earlier: Vec::new(),
            splices: Vec::new(),
            binary_searches: AtomicUsize::new(0),
            index: OnceLock::new(),
            members: OnceLock::new(),
        }
    }
}

impl Labels for Shared {
    fn agree_with(&self, other: &dyn Labels) -> bool {
        (other as &dyn Any)
            .downcast_ref::<Self>()
            .is_some_and(|other| {
                let mut pairs = self.atoms.iter().zip(&other.atoms);
                std::ptr::eq(self, other)
                    || (self.atoms.len() == other.atoms.len()
                        && pairs.all(|(a, b)| a.same_content(b)))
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
        Self(Arc::new(Shared::new(atoms)))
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
        Ok(Value::Link(
            self.0
                .members
                .get_or_init(|| self.iter().map(Value::from).collect())
                .clone(),
        ))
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
