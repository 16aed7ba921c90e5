//! One space's own tables. They intern its atoms and, being split by type, are its type index.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use smallvec::SmallVec;

use super::arena::{Flag, prefetch};
use super::census::Census;
use super::chain::ChainLink;
use super::changes::{AtomChange, AtomTail, Log};
use super::draft::Probe;
use super::gate::Gate;
use super::sync::{AtomicBool, Mutex, MutexGuard};
use super::table::Table;
use super::{Atom, AtomSpace, Id, columns};
use crate::types::{self, Type};

/// Together these take longer than any ordinary use of a shard.
const SPINS: usize = 100;

pub(super) struct Frame {
    pub name: Box<str>,
    pub parents: Box<[AtomSpace]>,
    /// With several parents: every ancestor once, nearest first. Otherwise empty.
    pub merged_ancestors: Box<[AtomSpace]>,
    pub read_only: AtomicBool,
    pub copy_on_write: AtomicBool,
    /// Whether any atom was ever hidden here. Most spaces skip all checks for that.
    pub hides_atoms: AtomicBool,
    /// Unlike the frame's id, this is never another frame's.
    pub serial: u64,
    /// How many frames lie between this one and a space without parents, by way of first parents.
    pub depth: usize,
    /// That of the first parent.
    pub gate: Arc<Gate>,
    pub chain_link: OnceLock<ChainLink>,
    /// Made when somebody first listens.
    pub log: OnceLock<Arc<Log>>,
    /// Those of the frames above this one, the last used last.
    pub censuses: Mutex<Vec<Census>>,
    /// A power of two of them, at most 256.
    shards: Box<[Padded]>,
    /// Boxed apart from the fields above, which every thread reads.
    next_to_grow: Box<Apart>,
}

#[repr(align(64))]
#[derive(Default)]
struct Apart(AtomicUsize);

#[repr(align(64))]
#[derive(Default)]
struct Padded(Mutex<Shard>);

#[derive(Default)]
pub(super) struct Shard {
    /// Sorted by type. The first few lie beside the lock, and come from another core's cache with it.
    visible: SmallVec<[(Type, Table); 4]>,
    /// Atoms of lower frames that were extracted here, and extracted atoms of this frame that
    /// links of its children still hold. An equal visible atom wins over a hidden one.
    pub hidden: Table,
    /// Present while somebody listens to the change log.
    pub tail: Option<Box<AtomTail>>,
}

impl Shard {
    #[inline]
    pub fn get(&self, probe: &impl Probe) -> Option<&Atom> {
        self.of_type(probe.ty())?.get(probe)
    }

    #[inline]
    pub fn of_type(&self, ty: Type) -> Option<&Table> {
        let at = self.visible.binary_search_by_key(&ty, |(ty, _)| *ty).ok()?;
        Some(&self.visible[at].1)
    }

    #[inline]
    fn note(&mut self, kind: fn(Atom) -> AtomChange, atom: &Atom) {
        if let Some(tail) = &mut self.tail {
            tail.note(kind, atom);
        }
    }

    /// Adds an atom whose content is not yet here.
    #[inline]
    pub fn insert(&mut self, atom: &Atom) {
        self.table(atom.atom_type()).insert(atom.clone());
        self.note(AtomChange::Added, atom);
    }

    /// Removes this very atom, if it is here. The caller keeps a handle to it.
    pub fn remove(&mut self, atom: &Atom) {
        if self.table(atom.atom_type()).remove(atom) {
            self.note(AtomChange::Removed, atom);
        }
    }

    pub fn hide(&mut self, atom: &Atom) {
        self.hidden.insert(atom.clone());
        self.note(AtomChange::Hidden, atom);
    }

    pub fn reveal(&mut self, atom: &Atom) {
        if self.hidden.remove(atom) {
            self.note(AtomChange::Revealed, atom);
        }
    }

    pub fn contains(&self, atom: &Atom) -> bool {
        self.of_type(atom.atom_type())
            .is_some_and(|table| table.contains(atom))
    }

    /// Removes and reveals everything, and returns a shard that has it.
    fn take_all(&mut self) -> Self {
        let taken = Self {
            visible: std::mem::take(&mut self.visible),
            hidden: std::mem::take(&mut self.hidden),
            tail: None,
        };
        if let Some(tail) = &mut self.tail {
            for atom in taken.tables().flat_map(|(_, table)| table.iter()) {
                tail.note(AtomChange::Removed, atom);
            }
            for atom in taken.hidden.iter() {
                tail.note(AtomChange::Revealed, atom);
            }
        }
        taken
    }

    #[inline]
    fn table(&mut self, ty: Type) -> &mut Table {
        let at = self
            .visible
            .binary_search_by_key(&ty, |(ty, _)| *ty)
            .unwrap_or_else(|at| {
                self.visible.insert(at, (ty, Table::default()));
                at
            });
        &mut self.visible[at].1
    }

    pub fn tables(&self) -> impl Iterator<Item = (Type, &Table)> {
        self.visible.iter().map(|(ty, table)| (*ty, table))
    }
}

impl Frame {
    pub fn new(name: &str, parents: &[AtomSpace], merged: Vec<AtomSpace>, shards: usize) -> Self {
        static FRAMES: AtomicU64 = AtomicU64::new(0);
        Self {
            serial: FRAMES.fetch_add(1, Ordering::Relaxed),
            depth: parents.first().map_or(0, |parent| parent.frame().depth + 1),
            gate: parents
                .first()
                .map_or_else(Arc::default, |parent| parent.frame().gate.clone()),
            chain_link: OnceLock::new(),
            log: OnceLock::new(),
            censuses: Mutex::default(),
            name: name.into(),
            parents: parents.into(),
            merged_ancestors: merged.into(),
            read_only: false.into(),
            copy_on_write: (!parents.is_empty()).into(),
            hides_atoms: false.into(),
            next_to_grow: Box::default(),
            shards: (0..shards).map(|_| Padded::default()).collect(),
        }
    }

    #[inline]
    pub fn shard_number(&self, hash: u32) -> usize {
        (hash >> 24) as usize & (self.shards.len() - 1)
    }

    #[inline]
    pub fn shard(&self, hash: u32) -> MutexGuard<'_, Shard> {
        let shard = &self.shards[self.shard_number(hash)];
        for line in (64..size_of::<Padded>()).step_by(64) {
            prefetch(std::ptr::from_ref(shard).cast::<u8>().wrapping_add(line));
        }
        shard.0.try_lock().unwrap_or_else(|| self.wait_for(shard))
    }

    /// A shard that stays locked is most often growing, and then all others are about to. Threads
    /// would queue behind each in turn, so they use the wait to grow those.
    #[cold]
    fn wait_for<'a>(&self, wanted: &'a Padded) -> MutexGuard<'a, Shard> {
        for round in 0..SPINS + self.shards.len() {
            if round < SPINS {
                std::hint::spin_loop();
            } else {
                let next = self.next_to_grow.0.fetch_add(1, Ordering::Relaxed);
                if let Some(mut other) = self.shards[next % self.shards.len()].0.try_lock() {
                    let tables = other.visible.iter_mut().map(|(_, table)| table);
                    tables
                        .filter(|table| table.is_crowded())
                        .for_each(Table::grow);
                }
            }
            if let Some(shard) = wanted.0.try_lock() {
                return shard;
            }
        }
        wanted.0.lock()
    }

    /// Locks each shard in turn.
    pub fn shards(&self) -> impl Iterator<Item = MutexGuard<'_, Shard>> {
        self.shards.iter().map(|shard| shard.0.lock())
    }

    /// Like `shards`, on all cores.
    pub fn each_shard<T: Send>(&self, read: impl Fn(&Shard) -> T + Sync) -> Vec<T> {
        self.shards
            .par_iter()
            .map(|shard| read(&shard.0.lock()))
            .collect()
    }

    #[inline]
    pub fn hides_atoms(&self) -> bool {
        self.hides_atoms.load(Ordering::Relaxed)
    }

    /// Makes every atom of the frame `id` stale, and returns them.
    pub fn empty(&self, id: Id) -> Vec<Atom> {
        let mut removed = Vec::new();
        for mut locked in self.shards() {
            let shard = locked.take_all();
            let tables = shard
                .tables()
                .map(|(_, table)| table)
                .chain([&shard.hidden]);
            for atom in tables
                .flat_map(Table::iter)
                .filter(|atom| atom.home() == Some(id))
            {
                atom.0.with_holders(|_| leave_space(atom));
                leave_members(atom, atom.members(), id);
                removed.push(atom.clone());
            }
            drop(locked);
        }
        removed.iter().for_each(|atom| drop_values(atom, id));
        removed
    }

    /// Lets go of everything, after the last handle to the frame `id` was dropped.
    pub fn dissolve(&self, id: Id) {
        if let Some(log) = self.log.get() {
            log.close();
            for mut shard in self.shards() {
                let _unread = shard.tail.take();
                drop(shard);
            }
        }
        let atom_count = self.empty(id).len();
        if let Some(link) = self.chain_link.get() {
            link.leave();
        }
        for parent in &self.parents {
            parent
                .0
                .0
                .with_holders(|holders| holders.remove(id, types::AtomSpace, true));
        }
        if let Some(parent) = self.parents.last() {
            parent.forget_dropped_frame(self.serial, atom_count);
        }
        columns::remove_all(id, id);
    }
}

/// Marks an atom as removed. The caller holds its lock, so no link can take hold of it meanwhile.
pub(super) fn leave_space(atom: &Atom) {
    // A space goes on working wherever it is listed.
    if atom.frame().is_none() {
        atom.0.set(Flag::Stale);
    }
    atom.0.set_home(None);
}

/// Removes the values of an atom that `frame` has just let go of.
pub(super) fn drop_values(atom: &Atom, frame: Id) {
    if atom.0.has(Flag::HasValues) {
        columns::remove_all(
            atom.id(),
            if atom.frame().is_some() {
                atom.id()
            } else {
                frame
            },
        );
    }
}

/// Enters a link in the incoming sets of its members, unless one of them has just gone stale.
#[inline]
pub(super) fn join_members(link: &Atom, frame: Id) -> Result<(), &Atom> {
    let members = link.members();
    for (at, member) in distinct(members) {
        let joined = member.0.with_holders(|holders| {
            let is_fresh = !member.is_stale();
            if is_fresh {
                holders.insert(link.id(), member.home());
            }
            is_fresh
        });
        if !joined {
            leave_members(link, &members[..at], frame);
            return Err(member);
        }
    }
    Ok(())
}

/// `frame` is the one that the link is leaving.
pub(super) fn leave_members(link: &Atom, members: &[Atom], frame: Id) {
    for (_, member) in distinct(members) {
        member.0.with_holders(|holders| {
            holders.remove(link.id(), link.atom_type(), member.home() != Some(frame))
        });
    }
}

/// The first occurrence of each member, with its position.
#[inline]
pub(super) fn distinct(members: &[Atom]) -> impl Iterator<Item = (usize, &Atom)> {
    let mut seen = (members.len() > 16).then(foldhash::HashSet::default);
    members
        .iter()
        .enumerate()
        .filter(move |&(at, member)| match &mut seen {
            Some(seen) => seen.insert(member.id()),
            None => !members[..at].contains(member),
        })
}
