//! Spaces: making them, stacking them, and finding the atom that one of them sees.

use std::borrow::Borrow;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::arena::{Content, Handle};
use super::atom::Extra;
use super::chain::ChainLink;
use super::draft::{LinkDraft, NodeDraft, Probe};
use super::frame::Frame;
use super::patterns::Blanks;
use super::undo::Undo;
use super::{Atom, Id, transaction};
use crate::error::{Error, Result};
use crate::types::{self, Type};

const ROOT_SHARDS: usize = 128;
const CHILD_SHARDS: usize = 32;

/// A set of atoms, each held once. Clones refer to the same space, and any thread may use it.
///
/// A space with parents is a *frame*: it sees its ancestors' atoms live, and by default keeps its
/// own changes to itself. When the last handle to a space is dropped, its atoms go stale.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AtomSpace(pub(super) Atom);

impl Default for AtomSpace {
    fn default() -> Self {
        Self::new()
    }
}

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
        Self::build(
            name,
            parents,
            if parents.is_empty() {
                ROOT_SHARDS
            } else {
                CHILD_SHARDS
            },
        )
    }

    /// A frame for one thread's short use.
    pub(crate) fn scratch(&self) -> Result<Self> {
        Self::build(None, std::slice::from_ref(self), 1)
    }

    pub(super) fn build(name: Option<&str>, parents: &[Self], shards: usize) -> Result<Self> {
        static UNNAMED: AtomicU64 = AtomicU64::new(1);
        // A name that comes back from a file must not be given out again.
        let number = name.and_then(|name| name.strip_prefix("*-space-")?.strip_suffix("-*"));
        if let Some(number) = number.and_then(|number| number.parse::<u32>().ok()) {
            UNNAMED.fetch_max(u64::from(number) + 1, Relaxed);
        }
        let name = name.map_or_else(
            || format!("*-space-{}-*", UNNAMED.fetch_add(1, Relaxed)),
            String::from,
        );
        let mut seen = foldhash::HashSet::default();
        let parents: Vec<Self> = parents
            .iter()
            .filter(|p| seen.insert(p.id()))
            .cloned()
            .collect();
        let frame = Frame::new(&name, &parents, merge_ancestors(&parents), shards);
        let hash = NodeDraft::space(&name).hash();
        let content = Content::Extra(Extra::Space(frame));
        let space = Self(Atom(Handle::new(
            types::AtomSpace,
            hash,
            Blanks::default(),
            content,
        )?));
        for parent in &parents {
            parent
                .0
                .0
                .with_holders(|holders| holders.insert(space.id(), parent.0.home()));
        }
        if let Some(link) = ChainLink::for_child(&space) {
            space.frame().chain_link.get_or_init(|| link);
        }
        Ok(space)
    }

    /// The space as an atom, to be a member of a link or to carry values.
    pub fn as_atom(&self) -> &Atom {
        &self.0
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
        self.frame().read_only.load(Relaxed)
    }

    /// Refuses or allows changes.
    pub fn set_read_only(&self, read_only: bool) {
        self.note_settings();
        self.frame().read_only.store(read_only, Relaxed);
    }

    /// Whether changes to the atoms of a parent stay in this frame. That is how a child starts.
    pub fn is_copy_on_write(&self) -> bool {
        self.frame().copy_on_write.load(Relaxed)
    }

    /// With `false`, values and extractions reach the parent, unless that is read-only.
    pub fn set_copy_on_write(&self, copy_on_write: bool) {
        self.note_settings();
        self.frame().copy_on_write.store(copy_on_write, Relaxed);
    }

    fn note_settings(&self) {
        transaction::note(|| Undo::Settings {
            space: self.clone(),
            is_read_only: self.is_read_only(),
            is_copy_on_write: self.is_copy_on_write(),
        });
    }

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

    #[inline]
    pub(super) fn id(&self) -> Id {
        self.0.id()
    }

    #[inline]
    pub(super) fn frame(&self) -> &Frame {
        self.0.frame().expect("a space is made with a frame")
    }

    /// Whether the atom lives in this very frame, and no search is needed to know it is visible.
    #[inline]
    pub(crate) fn contains_directly(&self, atom: &Atom) -> bool {
        atom.home() == Some(self.id()) && !self.frame().hides_atoms()
    }

    /// This space, then its ancestors, each before its own parents.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &Self> {
        let (mut next, mut merged) = (Some(self), [].iter());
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

    /// Whether the atom's home is this space or one of its ancestors.
    pub(crate) fn lineage_owns(&self, atom: &Atom) -> bool {
        atom.home()
            .is_some_and(|home| self.distance_to(home).is_some())
    }

    #[inline]
    pub(super) fn lookup(&self, probe: &impl Probe) -> Option<Atom> {
        self.nearest(probe).filter(|atom| !self.covers_state(atom))
    }

    /// The first copy in the lineage, unless a frame hides it before that.
    #[inline]
    pub(super) fn nearest(&self, probe: &impl Probe) -> Option<Atom> {
        self.each_frame_with(probe.hash(), |space| {
            let shard = space.frame().shard(probe.hash());
            match shard.get(probe) {
                None if shard.hidden.get(probe).is_none() => ControlFlow::Continue(()),
                found => ControlFlow::Break(found.cloned()),
            }
        })?
    }

    #[inline]
    pub(crate) fn ensure_writable(&self) -> Result<()> {
        if self.is_read_only() {
            Err(Error::ReadOnly {
                space: self.name().into(),
            })
        } else {
            Ok(())
        }
    }
}

/// Keeps the last mention of each ancestor, so that it comes after all of its children.
fn merge_ancestors(parents: &[AtomSpace]) -> Vec<AtomSpace> {
    if parents.len() < 2 {
        return Vec::new();
    }
    let mentions: Vec<&AtomSpace> = parents.iter().flat_map(AtomSpace::lineage).collect();
    let mut seen = foldhash::HashSet::default();
    let mut merged: Vec<_> = mentions
        .into_iter()
        .rev()
        .filter(|s| seen.insert(s.id()))
        .cloned()
        .collect();
    merged.reverse();
    merged
}
