//! The marks that a persistent frame stores besides its atoms and values, so that it comes back
//! exactly as it was. A mark is stored as a value, in a layer of its own.
//!
//! | Layer | Atom | Mark |
//! |---|---|---|
//! | placements | Each that is the frame's own, in a frame with parents | `OWN`, and the frame of each member |
//! | placements | `*-settings-*` | `SETTINGS`, two flags, and the frame that lists this one, if any does |
//! | hidden | Each that the frame hides | `LOWER`; or for one of its own, that atom's placement |

use atomspace::{Atom, AtomSpace, Result, types};

use crate::records::bytes::{Reader, damaged, put_bytes};
use crate::records::stage::MARK_KEY;
use crate::records::{AtomTable, Initial, Layers, RecordSet, Store, placement_layer};

/// The encoding of a `VoidValue`, which is what any storage node marks a hidden atom with.
pub const LOWER: u8 = 3;
const OWN: u8 = 0xf0;
const SETTINGS: u8 = 0xf1;

fn settings_atom() -> Result<Atom> {
    Atom::node(types::PredicateNode, "*-settings-*")
}

#[derive(Clone, PartialEq)]
pub struct Settings {
    pub is_read_only: bool,
    pub is_copy_on_write: bool,
    /// The frame that lists this one.
    pub home: Option<String>,
}

/// The mark of a frame's own atom. It has the name of each member's frame, in hash order.
pub fn placement<'a>(member_homes: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let mut bytes = vec![OWN];
    for home in member_homes {
        put_bytes(&mut bytes, home.as_bytes());
    }
    bytes
}

/// Reads what [`placement`] wrote. Returns `None` for any other kind of mark.
pub fn member_homes(mark: &[u8]) -> Result<Option<Vec<&str>>> {
    match mark {
        [OWN, homes @ ..] => Ok(Some(Reader::new(homes).texts()?)),
        _ => Ok(None),
    }
}

impl<L: Layers> Store<L> {
    /// The marked atoms of a layer, in no space, with members before the links that contain them.
    pub(super) fn marks(&mut self, layer: &str, space: &AtomSpace) -> Result<Vec<(Atom, Vec<u8>)>> {
        let records = RecordSet::of_layer(&mut self.layers, layer)?;
        let atoms = records.build(None, &|name| self.space_named(name, space))?;
        let mut marks = Vec::new();
        self.layers.values(layer, None, None, &mut |id, _, bytes| {
            let atom = records.atom_of(id, &atoms).ok_or_else(damaged)?;
            marks.push((atom.clone(), bytes.into()));
            Ok(())
        })?;
        Ok(marks)
    }

    /// Stages an atom's mark, or with `None` its removal.
    pub(super) fn stage_mark(
        &mut self,
        layer: &str,
        atom: &Atom,
        mark: Option<Vec<u8>>,
    ) -> Result<()> {
        let initial = match mark {
            Some(bytes) => Initial::Replaced(bytes),
            None => Initial::Removed,
        };
        self.stage_in(layer, atom, Some((&MARK_KEY, initial)))
    }

    pub(super) fn stage_settings(&mut self, frame: &str, settings: &Settings) -> Result<()> {
        let mut bytes = vec![
            SETTINGS,
            settings.is_read_only.into(),
            settings.is_copy_on_write.into(),
        ];
        if let Some(home) = &settings.home {
            put_bytes(&mut bytes, home.as_bytes());
        }
        let atom = settings_atom()?;
        self.stage_in(
            &placement_layer(frame),
            &atom,
            Some((&atom, Initial::Replaced(bytes))),
        )
    }

    pub(super) fn settings(&mut self, frame: &str) -> Result<Option<Settings>> {
        for (_, bytes) in self.cells(&placement_layer(frame), &settings_atom()?, None)? {
            if let [SETTINGS, is_read_only, is_copy_on_write, home @ ..] = &bytes[..] {
                return Ok(Some(Settings {
                    is_read_only: *is_read_only == 1,
                    is_copy_on_write: *is_copy_on_write == 1,
                    home: Reader::new(home).texts()?.pop().map(String::from),
                }));
            }
        }
        Ok(None)
    }

    /// Collects garbage among these atoms and their members. A record is removed if no link of the
    /// layer contains it, it has no value there, and it has no mark in the layer `marks`.
    pub(super) fn sweep(&mut self, layer: &str, marks: &str, atoms: &[Atom]) -> Result<()> {
        let mut table = AtomTable::default();
        for atom in atoms {
            table.add(atom);
        }
        let has_values = self.have_cells(layer, &table)?;
        let has_marks = self.have_cells(marks, &table)?;
        let ids = self.layers.find(layer, &table)?;

        // Backwards, so that each link is judged before its members.
        let mut unused = foldhash::HashSet::default();
        for (position, id) in ids.into_iter().enumerate().rev() {
            let Some(id) = id else { continue };
            if has_values[position] || has_marks[position] {
                continue;
            }
            let incoming = self.layers.incoming(layer, &[id], None)?;
            if incoming.iter().all(|link| unused.contains(link)) {
                unused.insert(id);
            }
        }
        self.remove(layer, &Vec::from_iter(unused))
    }

    /// For each atom of the table, whether it has any value in the layer.
    fn have_cells(&mut self, layer: &str, table: &AtomTable) -> Result<Vec<bool>> {
        let ids = self.layers.find(layer, table)?;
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
