//! The atoms along one side of a matrix, with a lazily built hash index of their positions.
//!
//! An axis that lists a type or a key also remembers its last few edits. A cached matrix with an
//! earlier version of it can then move its rows, and need not be gathered anew.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use hashbrown::HashTable;
use rayon::prelude::*;
use tensor::{Labels, Vector};

use super::numbering::name_order;
use super::splice::Splice;
use crate::Context;
use crate::error::{MatrixError, Result};
use crate::hash::widen;
use crate::store::Atom;
use crate::tuning::{ATOMS_INDEXED_PER_SEARCH, MAX_AXIS_HISTORY, NUMBERING_CHUNK};
use crate::types::{self, Type};
use crate::value::{ForeignValue, Value};

/// A list of atoms that is cheap to clone, and quick to find an atom's position in.
/// `==` compares the atoms' contents.
#[derive(Clone)]
pub struct Axis {
    shared: Arc<Shared>,
}

struct Shared {
    atoms: Vec<Atom>,
    origin: Origin,
    /// Whether the atoms all differ, and are in `name_order`.
    is_sorted: bool,
    /// The earlier versions, oldest first. Only their addresses are used.
    earlier: Vec<Weak<Shared>>,
    /// The edit that led from each of those to the next.
    splices: Vec<Arc<Splice>>,
    /// How many binary searches there have been. When they have cost as much as an index, it is built.
    searches: AtomicUsize,
    index: OnceLock<Index>,
    /// The atoms as the members of a `LinkValue`.
    values: OnceLock<Vector<Value>>,
}

/// How the atoms were chosen. If one of them has no value, this decides whether that is an error,
/// or whether the atom has left the list.
#[derive(Clone)]
pub(super) enum Origin {
    /// By the user, so each must have a value.
    Given,
    /// By a query. An atom leaves when it is extracted.
    Query,
    /// By their type. An atom leaves when it is extracted.
    Type,
    /// By having this key. An atom also leaves when it loses the key.
    Key(Atom),
}

/// Identifies one version of an axis.
pub(super) struct AxisVersion {
    address: Weak<Shared>,
    /// A listing is not kept alive, so that it can be edited in place.
    _kept_alive: Option<Axis>,
}

struct Index {
    /// The first occurrence of each content.
    entries: HashTable<IndexEntry>,
    has_duplicates: bool,
}

#[derive(Clone, Copy)]
struct IndexEntry {
    hash: u32,
    position: u32,
}

impl Axis {
    /// The first position of an atom with this content.
    pub fn position(&self, atom: &Atom) -> Option<usize> {
        if self.shared.is_sorted && self.shared.index.get().is_none() {
            let searches = self.shared.searches.fetch_add(1, Relaxed);
            if searches < self.len() / ATOMS_INDEXED_PER_SEARCH {
                return self.binary_search_by(|other| name_order(other, atom)).ok();
            }
        }
        let hash = atom.content_hash();
        let entry = self
            .index()
            .entries
            .find(widen(hash), |entry| self.is_entry_of(entry, hash, atom))?;
        Some(entry.position as usize)
    }

    fn is_entry_of(&self, entry: &IndexEntry, hash: u32, atom: &Atom) -> bool {
        entry.hash == hash && self[entry.position as usize].same_content(atom)
    }

    fn index(&self) -> &Index {
        self.shared.index.get_or_init(|| {
            // Reading all hashes first keeps many cache misses under way at once.
            let hashes: Vec<u32> = self.iter().map(Atom::content_hash).collect();
            let mut entries = HashTable::with_capacity(self.len());
            for (position, (atom, hash)) in self.iter().zip(hashes).enumerate() {
                let is_same = |entry: &IndexEntry| self.is_entry_of(entry, hash, atom);
                let slot = entries.entry(widen(hash), is_same, |entry| widen(entry.hash));
                slot.or_insert(IndexEntry {
                    hash,
                    position: position as u32,
                });
            }
            Index {
                has_duplicates: entries.len() < self.len(),
                entries,
            }
        })
    }

    pub(crate) fn has_duplicates(&self) -> bool {
        !self.shared.is_sorted && self.index().has_duplicates
    }

    /// The position of an atom that must be here. `among` names this axis in the error.
    pub(super) fn expect_position(&self, atom: &Atom, among: &'static str) -> Result<u32> {
        match self.position(atom) {
            Some(position) => Ok(position as u32),
            None => Err(MatrixError::UnknownAtom {
                atom: atom.excerpt(),
                among,
            }
            .into()),
        }
    }

    pub(super) fn expect_positions(
        &self,
        atoms: &[Atom],
        among: &'static str,
    ) -> Result<Vector<u32>> {
        atoms
            .iter()
            .map(|atom| self.expect_position(atom, among))
            .collect()
    }

    /// The positions of those atoms that are here.
    pub(super) fn known_positions(&self, atoms: &[Atom]) -> Vec<u32> {
        let atoms = atoms.par_iter().with_min_len(NUMBERING_CHUNK);
        atoms
            .filter_map(|atom| Some(self.position(atom)? as u32))
            .collect()
    }

    /// The atoms at these positions.
    pub(super) fn select(&self, positions: &[u32]) -> Self {
        positions
            .iter()
            .map(|&position| self[position as usize].clone())
            .collect()
    }

    /// `Number`s, for rows that have no atoms.
    pub(super) fn of_numbers(positions: impl IntoIterator<Item = u32>) -> Result<Self> {
        positions
            .into_iter()
            .map(|position| Atom::number([f64::from(position)]))
            .collect()
    }

    /// The atoms must all differ, and be in `name_order`.
    pub(super) fn from_sorted(atoms: Vec<Atom>) -> Self {
        Shared {
            is_sorted: true,
            ..Shared::new(atoms)
        }
        .into_axis()
    }

    /// Says how the atoms of a new axis were chosen.
    pub(super) fn with_origin(mut self, origin: Origin) -> Self {
        Arc::get_mut(&mut self.shared)
            .expect("the axis is new")
            .origin = origin;
        self
    }

    pub(super) fn origin(&self) -> &Origin {
        &self.shared.origin
    }

    /// Brings a sorted axis up to date for the contents of the `changed` atoms. For each of them,
    /// `listed_copy` gives the atom that should be in the axis now, if any.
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
            let search = self.binary_search_by(|other| name_order(other, atom));
            let (Ok(position) | Err(position)) = search;
            let old = search.is_ok().then(|| &self[position]);
            let new = listed_copy(atom);
            if old == new.as_ref() {
                continue;
            }
            if let Some(new) = new {
                splice
                    .inserted
                    .push((position - splice.removed.len()) as u32);
                new_atoms.push(new);
            }
            if old.is_some() {
                splice.removed.push(position as u32);
            }
        }
        if splice.is_empty() {
            self
        } else {
            self.spliced(splice, new_atoms)
        }
    }

    /// Edits a sorted axis. The new atoms must keep it sorted.
    pub(super) fn spliced(self, splice: Splice, new_atoms: Vec<Atom>) -> Self {
        let oldest_kept = usize::from(self.shared.splices.len() == MAX_AXIS_HISTORY);
        let mut earlier = self.shared.earlier[oldest_kept..].to_vec();
        let mut splices = self.shared.splices[oldest_kept..].to_vec();
        earlier.push(Arc::downgrade(&self.shared));

        let origin = self.shared.origin.clone();
        let old_atoms = match Arc::try_unwrap(self.shared) {
            Ok(unique) => unique.atoms,
            Err(shared) => shared.atoms.clone(),
        };
        let atoms = splice.apply(old_atoms, new_atoms);
        splices.push(Arc::new(splice));
        Shared {
            origin,
            is_sorted: true,
            earlier,
            splices,
            ..Shared::new(atoms)
        }
        .into_axis()
    }

    pub(super) fn version(&self) -> AxisVersion {
        let is_listing = matches!(self.shared.origin, Origin::Type | Origin::Key(_));
        AxisVersion {
            address: Arc::downgrade(&self.shared),
            _kept_alive: (!is_listing).then(|| self.clone()),
        }
    }

    /// The edits that lead from an earlier version to this axis, if they are known. There are none
    /// if it had the very same atoms.
    pub(super) fn splices_since(&self, version: &AxisVersion) -> Option<&[Arc<Splice>]> {
        let history = &self.shared.earlier;
        if let Some(index) = history
            .iter()
            .position(|earlier| earlier.ptr_eq(&version.address))
        {
            return Some(&self.shared.splices[index..]);
        }
        let other = version.address.upgrade()?;
        (Arc::ptr_eq(&self.shared, &other) || self[..] == other.atoms[..]).then_some(&[])
    }

    /// The axis as the labels of a tensor.
    pub(crate) fn to_labels(&self) -> Arc<dyn Labels> {
        Arc::clone(&self.shared) as _
    }

    pub(crate) fn from_labels(labels: &Arc<dyn Labels>) -> Option<Self> {
        let shared = (Arc::clone(labels) as Arc<dyn Any + Send + Sync>)
            .downcast()
            .ok()?;
        Some(Self { shared })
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
            searches: AtomicUsize::new(0),
            index: OnceLock::new(),
            values: OnceLock::new(),
        }
    }

    fn into_axis(self) -> Axis {
        Axis {
            shared: Arc::new(self),
        }
    }
}

impl Labels for Shared {
    fn agrees_with(&self, other: &dyn Labels) -> bool {
        let Some(other) = (other as &dyn Any).downcast_ref::<Self>() else {
            return false;
        };
        let mut pairs = self.atoms.iter().zip(&other.atoms);
        std::ptr::eq(self, other)
            || (self.atoms.len() == other.atoms.len() && pairs.all(|(a, b)| a.same_content(b)))
    }
}

impl PartialEq for Axis {
    fn eq(&self, other: &Self) -> bool {
        self.shared.agrees_with(&*other.shared)
    }
}

impl Deref for Axis {
    type Target = [Atom];

    #[inline]
    fn deref(&self) -> &[Atom] {
        &self.shared.atoms
    }
}

impl From<Vec<Atom>> for Axis {
    fn from(atoms: Vec<Atom>) -> Self {
        Shared::new(atoms).into_axis()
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
        let values = self
            .shared
            .values
            .get_or_init(|| self.iter().map(Value::from).collect());
        Ok(Value::Link(values.clone()))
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
