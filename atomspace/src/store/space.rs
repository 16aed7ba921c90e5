//! [`AtomSpace`]: making spaces, stacking them, and finding the atom that one of them sees.

use std::borrow::Borrow;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use super::arena::Content;
use super::atom::Extra;
use super::chain::ChainPosition;
use super::draft::{LinkDraft, NodeDraft, Probe};
use super::frame::Frame;
use super::patterns::PatternFlags;
use super::shard::Shard;
use super::sync::MutexGuard;
use super::transaction::{Undo, log_undo};
use super::{Atom, Id};
use crate::error::{Error, Result};
use crate::tuning::{CHILD_SHARDS, ROOT_SHARDS};
use crate::types::{self, Type};

/// A set of atoms, each held once. Clones refer to the same space, and any thread may use it.
///
/// A space with parents is a *frame*: it sees its ancestors' atoms live, and by default keeps its
/// own changes to itself. When the last handle to a space is dropped, its atoms go stale.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AtomSpace {
    pub(super) atom: Atom,
}

impl Default for AtomSpace {
    fn default() -> Self {
        Self::new()
    }
}

/// The name of a new space: the given one, or `*-space-N-*`.
fn name_or_unique(name: Option<&str>) -> String {
    // Any space can list any other under its name, so the numbers are unique in the process.
    static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);

    let Some(name) = name else {
        return format!("*-space-{}-*", NEXT_NUMBER.fetch_add(1, Relaxed));
    };
    // A name that comes back from a file must not be given out again.
    if let Some(rest) = name.strip_prefix("*-space-")
        && let Some(number) = rest.strip_suffix("-*")
        && let Ok(number) = number.parse::<u32>()
    {
        NEXT_NUMBER.fetch_max(u64::from(number) + 1, Relaxed);
    }
    name.into()
}

/// Making spaces, and their settings.
impl AtomSpace {
    /// Makes an empty space.
    ///
    /// # Panics
    /// If the process has no memory left for even one more atom.
    pub fn new() -> Self {
        Self::with_parents(None, &[]).expect("there is room for one more atom")
    }

    /// Makes an empty frame on top of this space.
    pub fn child(&self) -> Result<Self> {
        Self::with_parents(None, std::slice::from_ref(self))
    }

    /// Makes a space over any number of parents; where they disagree, the first wins.
    /// Without a name it gets a unique one.
    pub fn with_parents(name: Option<&str>, parents: &[Self]) -> Result<Self> {
        let shard_count = if parents.is_empty() {
            ROOT_SHARDS
        } else {
            CHILD_SHARDS
        };
        Self::build(name, parents, shard_count)
    }

    /// A frame for one thread's short use. With one shard, it is cheap to make.
    pub(crate) fn scratch(&self) -> Result<Self> {
        Self::build(None, std::slice::from_ref(self), 1)
    }

    pub(super) fn build(name: Option<&str>, parents: &[Self], shard_count: usize) -> Result<Self> {
        let name = name_or_unique(name);
        let mut parents = parents.to_vec();
        let mut seen = foldhash::HashSet::default();
        parents.retain(|parent| seen.insert(parent.id()));

        let hash = NodeDraft::space(&name).hash();
        let content = Content::Extra(Extra::Space(Frame::new(&name, &parents, shard_count)));
        let atom = Atom::allocate(types::AtomSpace, hash, PatternFlags::default(), content)?;
        let space = Self { atom };

        // The incoming set of a space has its children too.
        for Self { atom: parent } in &parents {
            let handle = &parent.handle;
            handle.with_incoming(|children| children.insert(space.id(), parent.home()));
        }
        if let Some(position) = ChainPosition::for_child(&space) {
            space.frame().chain_position.get_or_init(|| position);
        }
        Ok(space)
    }

    /// The space as an atom, to be a member of a link or to carry values.
    pub fn as_atom(&self) -> &Atom {
        &self.atom
    }

    /// The space's name.
    pub fn name(&self) -> &str {
        &self.frame().name
    }

    /// The direct parents.
    pub fn parents(&self) -> &[Self] {
        &self.frame().parents
    }

    /// Whether changes to this space are refused. Its children stay writable.
    pub fn is_read_only(&self) -> bool {
        self.frame().is_read_only.load(Relaxed)
    }

    /// Refuses or allows changes.
    pub fn set_read_only(&self, read_only: bool) {
        self.save_old_settings();
        self.frame().is_read_only.store(read_only, Relaxed);
    }

    /// Whether changes to the atoms of a parent stay in this frame. That is how a child starts.
    pub fn is_copy_on_write(&self) -> bool {
        self.frame().is_copy_on_write.load(Relaxed)
    }

    /// With `false`, values and extractions reach the parent, unless that is read-only.
    pub fn set_copy_on_write(&self, copy_on_write: bool) {
        self.save_old_settings();
        self.frame().is_copy_on_write.store(copy_on_write, Relaxed);
    }

    fn save_old_settings(&self) {
        log_undo(|| Undo::Settings {
            space: self.clone(),
            is_read_only: self.is_read_only(),
            is_copy_on_write: self.is_copy_on_write(),
        });
    }

    #[inline]
    pub(crate) fn ensure_writable(&self) -> Result<()> {
        if self.is_read_only() {
            return Err(Error::ReadOnly {
                space: self.name().into(),
            });
        }
        Ok(())
    }

    /// The space with this id, if somebody keeps it alive.
    pub(super) fn from_id(id: Id) -> Option<Self> {
        let atom = Atom::from_id(id)?;
        atom.is_space().then_some(Self { atom })
    }

    #[inline]
    pub(super) fn id(&self) -> Id {
        self.atom.id()
    }

    /// Unlike the space's id, this number is never reused.
    pub(crate) fn serial(&self) -> u64 {
        self.frame().serial
    }

    #[inline]
    pub(super) fn frame(&self) -> &Frame {
        self.atom.frame().expect("a space is made with a frame")
    }

    /// Locks the shard of this frame in which such an atom would lie. If it is a lazy link, it is made
    /// first.
    #[inline]
    pub(super) fn shard_of(&self, probe: &impl Probe) -> MutexGuard<'_, Shard> {
        let frame = self.frame();
        loop {
            let version = frame.lazy_version();
            if version != 0 {
                self.make_probed(probe);
            }
            let shard = frame.shard_for(probe);
            if frame.lazy_version() == version {
                return shard;
            }
        }
    }
}

/// Finding the atoms that a space sees.
impl AtomSpace {
    /// The atom that this space sees with the content of `atom`, which may belong anywhere.
    #[inline]
    pub fn find(&self, atom: &Atom) -> Option<Atom> {
        if self.contains_directly(atom) {
            Some(atom.clone())
        } else {
            self.lookup(atom)
        }
    }

    /// The node that this space sees with this type and name, or the space listed under that name.
    pub fn find_node(&self, ty: Type, name: &str) -> Option<Atom> {
        if ty == types::AtomSpace {
            return self.lookup(&NodeDraft::space(name));
        }
        self.lookup(&NodeDraft::new(ty, name).ok()?)
    }

    /// The link that this space sees with this type and members.
    pub fn find_link<M: Borrow<Atom>>(&self, ty: Type, members: &[M]) -> Option<Atom> {
        LinkDraft::with(ty, members, |draft| Ok(self.lookup(draft))).ok()?
    }

    /// Like `find_link`, for a link that `Atom::unchecked_link` may have made.
    pub(crate) fn find_unchecked_link<M: Borrow<Atom>>(
        &self,
        ty: Type,
        members: &[M],
    ) -> Option<Atom> {
        LinkDraft::unchecked(ty, members, |draft| Ok(self.lookup(draft))).ok()?
    }

    #[inline]
    pub(super) fn is_home_of(&self, atom: &Atom) -> bool {
        atom.home() == Some(self.id())
    }

    /// Whether the atom lives in this very frame, and is known to be visible without a search.
    #[inline]
    pub(crate) fn contains_directly(&self, atom: &Atom) -> bool {
        self.is_home_of(atom) && !self.frame().has_hidden_atoms()
    }

    /// Whether the space sees exactly the atoms that have it as their home.
    #[inline]
    pub(crate) fn is_flat(&self) -> bool {
        self.parents().is_empty() && !self.frame().has_hidden_atoms()
    }

    /// Whether the atom's home is this space or one of its ancestors.
    pub(crate) fn lineage_owns(&self, atom: &Atom) -> bool {
        self.distance_to_home(atom).is_some()
    }

    /// The position of the atom's home in this space's lineage.
    #[inline]
    pub(super) fn distance_to_home(&self, atom: &Atom) -> Option<usize> {
        self.distance_to(atom.home()?)
    }

    /// Whether this very copy is the one that the space sees.
    #[inline]
    pub(super) fn sees(&self, atom: &Atom) -> bool {
        self.contains_directly(atom)
            || (self.lineage_owns(atom) && self.lookup(atom).as_ref() == Some(atom))
    }

    /// This space, then its ancestors, each before its own parents.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        // Single parents are followed one by one. A frame with several has listed all the rest.
        let mut next = Some(self);
        let mut merged = [].iter();
        std::iter::from_fn(move || {
            let Some(space) = next.take() else {
                return merged.next();
            };
            match space.parents() {
                [only] => next = Some(only),
                _ => merged = space.frame().merged_ancestors.iter(),
            }
            Some(space)
        })
    }

    /// The copy that this space sees.
    #[inline]
    pub(super) fn lookup(&self, probe: &impl Probe) -> Option<Atom> {
        self.nearest_copy(probe)
            .filter(|atom| !self.is_shadowed_state(atom))
    }

    /// The first copy in the lineage, unless a frame hides it before that.
    #[inline]
    pub(super) fn nearest_copy(&self, probe: &impl Probe) -> Option<Atom> {
        self.search_frames(probe.hash(), |space| {
            let shard = space.shard_of(probe);
            match shard.get(probe) {
                Some(copy) => ControlFlow::Break(Some(copy.clone())),
                None if shard.hidden.get(probe).is_some() => ControlFlow::Break(None),
                None => ControlFlow::Continue(()),
            }
        })?
    }

    /// Every copy of `atom`, down to where it is hidden.
    pub(super) fn copies(&self, atom: &Atom) -> SmallVec<[Atom; 2]> {
        let mut copies = SmallVec::new();
        self.for_each_copy(atom, |copy| copies.push(copy.clone()));
        copies
    }

    /// Visits every copy of `atom`, down to where it is hidden. `visit` runs under a shard's lock.
    pub(super) fn for_each_copy(&self, atom: &Atom, mut visit: impl FnMut(&Atom)) {
        self.search_frames(atom.content_hash(), |space| {
            let shard = space.shard_of(atom);
            let hidden = shard.hidden.get(atom);
            // Links above a frame keep hold of its own atom after it hid that.
            let own_hidden = hidden.filter(|hidden| space.is_home_of(hidden));
            if let Some(copy) = shard.get(atom).or(own_hidden) {
                visit(copy);
            }
            match hidden {
                Some(_) => ControlFlow::Break(()),
                None => ControlFlow::Continue(()),
            }
        });
    }
}
