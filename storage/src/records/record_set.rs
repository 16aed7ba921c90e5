//! A set of records that were read from a layer, and the building of their atoms. Records are
//! grouped by height and type. Each group is one bulk insertion, which uses all cores, and finds
//! its members in the groups before it.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use atomspace::{Atom, AtomSpace, Result, Type, types};

use super::{Layers, codec};
use crate::records::bytes::damaged;

/// What a layer calls an atom.
pub trait Id: Copy + Ord + Hash + Send + Sync {
    /// How many ids may lie between `first` and this one, if they are serial numbers.
    fn distance(self, _first: Self) -> Option<usize> {
        None
    }
}

/// A stored atom.
pub struct Record<I> {
    pub id: I,
    pub ty: Type,
    is_named: bool,
    /// Where its name is in the set's `names`, or its members in `members`.
    body: Range<usize>,
}

pub struct RecordSet<I> {
    pub entries: Vec<Record<I>>,
    names: String,
    members: Vec<I>,
}

impl<I> Default for RecordSet<I> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            names: String::new(),
            members: Vec::new(),
        }
    }
}

/// The height of a record with a missing member. Such records are seen while a cluster is being
/// written to.
const INCOMPLETE: u32 = u32::MAX;

impl<I: Id> RecordSet<I> {
    #[inline]
    pub fn add_node(&mut self, id: I, ty: Type, name: &[u8]) -> Result<()> {
        let start = self.names.len();
        let name = str::from_utf8(name).map_err(|_| damaged())?;
        self.names.push_str(name);
        self.entries.push(Record {
            id,
            ty,
            is_named: true,
            body: start..self.names.len(),
        });
        Ok(())
    }

    #[inline]
    pub fn add_link(
        &mut self,
        id: I,
        ty: Type,
        members: impl Iterator<Item = Result<I>>,
    ) -> Result<()> {
        let start = self.members.len();
        for member in members {
            self.members.push(member?);
        }
        self.entries.push(Record {
            id,
            ty,
            is_named: false,
            body: start..self.members.len(),
        });
        Ok(())
    }

    /// Reads all records of a layer.
    pub fn of_layer(layers: &mut impl Layers<Id = I>, layer: &str) -> Result<Self> {
        let mut records = Self::default();
        layers.list(layer, None, &mut records)?;
        Ok(records.sorted())
    }

    /// Reads the records of these atoms, and of all their members.
    pub fn gather(layers: &mut impl Layers<Id = I>, layer: &str, ids: &[I]) -> Result<Self> {
        let mut records = Self::default();
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        layers.records(layer, &ids, &mut records)?;
        records.complete(layers, layer)
    }

    /// Reads the records of the members that are missing, a level at a time.
    pub fn complete(mut self, layers: &mut impl Layers<Id = I>, layer: &str) -> Result<Self> {
        let mut asked: foldhash::HashSet<I> = self.ids().collect();
        let mut done = 0;
        while done < self.members.len() {
            let mut missing: Vec<I> = self.members[done..]
                .iter()
                .copied()
                .filter(|&id| asked.insert(id))
                .collect();
            done = self.members.len();
            missing.sort_unstable();
            layers.records(layer, &missing, &mut self)?;
        }
        Ok(self.sorted())
    }

    /// Sorts the records by id, which [`Self::position`] and [`Self::build`] need.
    pub fn sorted(mut self) -> Self {
        self.entries.sort_unstable_by_key(|record| record.id);
        self.entries.dedup_by_key(|record| record.id);
        self
    }

    pub fn ids(&self) -> impl Iterator<Item = I> {
        self.entries.iter().map(|record| record.id)
    }

    #[inline]
    pub fn members(&self, record: &Record<I>) -> &[I] {
        if record.is_named {
            &[]
        } else {
            &self.members[record.body.clone()]
        }
    }

    /// The position of a record. Serial ids without gaps need no search.
    #[inline]
    pub fn position(&self, id: I) -> Option<usize> {
        if let Some(guess) = id.distance(self.entries.first()?.id)
            && self
                .entries
                .get(guess)
                .is_some_and(|record| record.id == id)
        {
            return Some(guess);
        }
        self.entries
            .binary_search_by_key(&id, |record| record.id)
            .ok()
    }

    /// The atom with this id, among those that [`Self::build`] has made.
    #[inline]
    pub fn atom_of<'a>(&self, id: I, atoms: &'a [Option<Atom>]) -> Option<&'a Atom> {
        atoms[self.position(id)?].as_ref()
    }

    /// Like [`Self::atom_of`], and finds a record that `space` got as a row.
    pub fn find(&self, id: I, atoms: &[Option<Atom>], space: &AtomSpace) -> Option<Atom> {
        let in_space = |id: I, member: &dyn Fn(I) -> Option<Atom>| {
            let position = self.position(id)?;
            atoms[position].clone().or_else(|| {
                let record = &self.entries[position];
                let members = self.members(record).iter().map(|&id| member(id));
                space.find_link(record.ty, &members.collect::<Option<Vec<Atom>>>()?)
            })
        };
        // A row is at most two links deep.
        in_space(id, &|id| {
            in_space(id, &|id| self.atom_of(id, atoms).cloned())
        })
    }

    /// Makes each record's atom, in `space` or else in none. A record with a missing member gets no
    /// atom. `spaces` finds the atoms that are spaces, by name.
    pub fn build(
        &self,
        space: Option<&AtomSpace>,
        spaces: &dyn Fn(&str) -> Result<AtomSpace>,
    ) -> Result<Vec<Option<Atom>>> {
        self.build_except(&[], space, spaces)
    }

    /// Like [`Self::build`], but the records that `is_left_out` marks get no atom. No other record
    /// may hold them.
    pub fn build_except(
        &self,
        is_left_out: &[bool],
        space: Option<&AtomSpace>,
        spaces: &dyn Fn(&str) -> Result<AtomSpace>,
    ) -> Result<Vec<Option<Atom>>> {
        let position_of = |&member: &I| {
            self.position(member)
                .map_or(u32::MAX, |position| position as u32)
        };
        let member_positions: Vec<u32> = self.members.iter().map(position_of).collect();

        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        for (position, height) in self.heights(&member_positions).into_iter().enumerate() {
            if height != INCOMPLETE && is_left_out.get(position) != Some(&true) {
                let record = &self.entries[position];
                groups
                    .entry((height, record.ty, record.is_named))
                    .or_default()
                    .push(position as u32);
            }
        }

        let mut atoms: Vec<Option<Atom>> = vec![None; self.entries.len()];
        for ((_, ty, is_named), group) in groups {
            let bodies = group
                .iter()
                .map(|&position| self.entries[position as usize].body.clone());
            let made = if is_named {
                let names: Vec<&str> = bodies.map(|body| &self.names[body]).collect();
                make_nodes(space, spaces, ty, &names)?
            } else {
                let positions = bodies.clone().flat_map(|body| &member_positions[body]);
                let members: Vec<&Atom> = positions
                    .filter_map(|&position| atoms[position as usize].as_ref())
                    .collect();
                let mut rest = &members[..];
                let rows: Vec<&[&Atom]> = bodies
                    .filter_map(|body| rest.split_off(..body.len()))
                    .collect();
                make_links(space, ty, &rows)?
            };
            for (&position, atom) in group.iter().zip(made) {
                atoms[position as usize] = Some(atom);
            }
        }
        Ok(atoms)
    }

    /// Makes atoms that belong to no space, for comparing them.
    pub fn build_detached(&self) -> Result<Vec<Option<Atom>>> {
        self.build(None, &|name| AtomSpace::with_parents(Some(name), &[]))
    }

    /// Each record's height: one more than the greatest among its members. It is a depth-first
    /// search with a stack of its own.
    fn heights(&self, member_positions: &[u32]) -> Vec<u32> {
        const UNKNOWN: u32 = 0;
        let members_of = |position: usize| {
            let record: &Record<I> = &self.entries[position];
            if record.is_named {
                &[][..]
            } else {
                &member_positions[record.body.clone()]
            }
        };
        let mut heights = vec![UNKNOWN; self.entries.len()];
        // Each record on the path, its members that are left, and the greatest height among the
        // others.
        let mut path = Vec::new();
        for start in 0..heights.len() {
            if heights[start] == UNKNOWN {
                // A record counts as incomplete while it is on the path, which also settles any
                // cycle.
                heights[start] = INCOMPLETE;
                path.push((start, members_of(start), 0));
            }
            while let Some((position, rest, greatest)) = path.last_mut() {
                let Some(&member) = rest.first() else {
                    heights[*position] = u32::saturating_add(*greatest, 1);
                    path.pop();
                    continue;
                };
                let member = member as usize;
                match heights.get(member).copied().unwrap_or(INCOMPLETE) {
                    UNKNOWN => {
                        heights[member] = INCOMPLETE;
                        path.push((member, members_of(member), 0));
                    }
                    height => {
                        *greatest = height.max(*greatest);
                        *rest = &rest[1..];
                    }
                }
            }
        }
        heights
    }
}

fn make_nodes(
    space: Option<&AtomSpace>,
    spaces: &dyn Fn(&str) -> Result<AtomSpace>,
    ty: Type,
    names: &[&str],
) -> Result<Vec<Atom>> {
    if ty == types::AtomSpace {
        return names
            .iter()
            .map(|name| Ok(spaces(name)?.as_atom().clone()))
            .collect();
    }
    match space {
        Some(space) => space.nodes(ty, names),
        None => names.iter().map(|name| Atom::node(ty, name)).collect(),
    }
}

fn make_links(space: Option<&AtomSpace>, ty: Type, rows: &[&[&Atom]]) -> Result<Vec<Atom>> {
    // Bulk insertion refuses a malformed link, which `codec::link` still loads.
    if let Some(space) = space
        && let Ok(links) = space.links(ty, rows)
    {
        return Ok(links);
    }
    rows.iter().map(|row| codec::link(space, ty, row)).collect()
}
