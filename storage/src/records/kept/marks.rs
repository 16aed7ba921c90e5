//! What a kept frame stores besides its atoms and values, so that it comes back exactly as it was.
//!
//! | Layer | Atom | Mark |
//! |---|---|---|
//! | placements | Each that is the frame's own, in a frame with parents | `OWN`, and the frame of each member |
//! | placements | `*-settings-*` | `SETTINGS`, two flags, and the frame that lists this one, if any does |
//! | hidden | Each that the frame hides | `LOWER`; or for one of its own, that atom's placement |

use std::sync::LazyLock;

use atomspace::{Atom, AtomSpace, Result, types};

use crate::records::codec::{self, Bytes};
use crate::records::stage::HIDDEN;
use crate::records::{Graph, Layers, Plan, Start, Store, placement_layer};

/// A `VoidValue`, as any storage node writes it.
pub const LOWER: u8 = 3;
const OWN: u8 = 0xf0;
const SETTINGS: u8 = 0xf1;

static SETTINGS_ATOM: LazyLock<Atom> = LazyLock::new(|| {
    Atom::node(types::PredicateNode, "*-settings-*").expect("there is room for one more atom")
});

#[derive(Clone, PartialEq)]
pub struct Settings {
    pub is_read_only: bool,
    pub is_copy_on_write: bool,
    /// The frame that lists this one.
    pub home: Option<String>,
}

/// Which copy of each member a link holds: the name of its frame.
pub fn placement(member_homes: impl Iterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let mut bytes = vec![OWN];
    member_homes.for_each(|home| codec::put_bytes(&mut bytes, home.as_ref().as_bytes()));
    bytes
}

/// `None` for any other kind of mark.
pub fn member_homes(mark: &[u8]) -> Result<Option<Vec<&str>>> {
    let [OWN, rest @ ..] = mark else {
        return Ok(None);
    };
    let mut rest = Bytes(rest);
    let mut homes = Vec::new();
    while !rest.0.is_empty() {
        homes.push(rest.text()?);
    }
    Ok(Some(homes))
}

impl<L: Layers> Store<L> {
    /// The marked atoms of a layer, in no space, with members before their holders.
    pub(super) fn marks(&mut self, layer: &str, space: &AtomSpace) -> Result<Vec<(Atom, Vec<u8>)>> {
        let mut plan = Plan::default();
        self.layers.list(layer, None, &mut plan)?;
        let plan = plan.sorted();
        let atoms = plan.build(None, &|name| self.space_named(name, space))?;
        let mut marks = Vec::new();
        self.layers.values(layer, None, None, &mut |id, _, bytes| {
            let atom = plan
                .position(id)
                .and_then(|position| atoms[position].clone());
            marks.push((atom.ok_or_else(codec::damaged)?, bytes.into()));
            Ok(())
        })?;
        Ok(marks)
    }

    pub(super) fn stage_mark(
        &mut self,
        layer: &str,
        atom: &Atom,
        mark: Option<Vec<u8>>,
    ) -> Result<()> {
        self.stage_in(
            layer,
            atom,
            Some((&HIDDEN, mark.map_or(Start::Removed, Start::Replaced))),
        )
    }

    pub(super) fn stage_settings(&mut self, frame: &str, settings: &Settings) -> Result<()> {
        let mut bytes = vec![
            SETTINGS,
            settings.is_read_only.into(),
            settings.is_copy_on_write.into(),
        ];
        settings
            .home
            .iter()
            .for_each(|home| codec::put_bytes(&mut bytes, home.as_bytes()));
        self.stage_in(
            &placement_layer(frame),
            &SETTINGS_ATOM,
            Some((&SETTINGS_ATOM, Start::Replaced(bytes))),
        )
    }

    pub(super) fn settings(&mut self, frame: &str) -> Result<Option<Settings>> {
        for (_, bytes) in self.cells(&placement_layer(frame), &SETTINGS_ATOM, None)? {
            if let [SETTINGS, is_read_only, is_copy_on_write, home @ ..] = &bytes[..] {
                return Ok(Some(Settings {
                    is_read_only: *is_read_only == 1,
                    is_copy_on_write: *is_copy_on_write == 1,
                    home: (!home.is_empty())
                        .then(|| Bytes(home).text().map(String::from))
                        .transpose()?,
                }));
            }
        }
        Ok(None)
    }

    /// Removes the records of these atoms and their members that nothing needs any more: those with
    /// no holder in the layer, no value there, and no mark in the layer of `marks`.
    pub(super) fn sweep(&mut self, layer: &str, marks: &str, atoms: &[Atom]) -> Result<()> {
        let mut graph = Graph::default();
        atoms.iter().for_each(|atom| _ = graph.add(atom));
        let has_values = self.have_cells(layer, &graph)?;
        let has_marks = self.have_cells(marks, &graph)?;
        let ids = self.layers.find(layer, &graph)?;
        let mut unused = foldhash::HashSet::default();
        // Holders come after their members.
        for (position, id) in ids.into_iter().enumerate().rev() {
            if let Some(id) = id.filter(|_| !has_values[position] && !has_marks[position])
                && self
                    .layers
                    .holders(layer, &[id], None)?
                    .iter()
                    .all(|holder| unused.contains(holder))
            {
                unused.insert(id);
            }
        }
        self.remove(layer, &Vec::from_iter(unused))
    }

    fn have_cells(&mut self, layer: &str, graph: &Graph) -> Result<Vec<bool>> {
        let ids = self.layers.find(layer, graph)?;
        let mut sorted: Vec<L::Id> = ids.iter().flatten().copied().collect();
        sorted.sort_unstable();
        let mut owners = foldhash::HashSet::default();
        self.layers
            .values(layer, Some(&sorted), None, &mut |id, _, _| {
                owners.insert(id);
                Ok(())
            })?;
        Ok(ids
            .into_iter()
            .map(|id| id.is_some_and(|id| owners.contains(&id)))
            .collect())
    }
}
