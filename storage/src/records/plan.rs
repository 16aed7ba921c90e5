//! Records that were read from a layer, and the making of their atoms on all cores.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;

use atomspace::{Atom, AtomSpace, Result, Type, types};

use super::{Layers, codec};

/// What a layer calls an atom.
pub trait Id: Copy + Ord + Hash + Send + Sync {
    /// How many ids may lie between `first` and this one, if they are serial numbers.
    fn distance(self, _first: Self) -> Option<usize> {
        None
    }
}

pub struct Record<I> {
    pub id: I,
    pub ty: Type,
    is_named: bool,
    /// A part of the plan's names or members.
    body: Range<usize>,
}

pub struct Plan<I> {
    pub records: Vec<Record<I>>,
    names: String,
    members: Vec<I>,
}

impl<I> Default for Plan<I> {
    fn default() -> Self {
        Self {
            records: Vec::new(),
            names: String::new(),
            members: Vec::new(),
        }
    }
}

/// The height of a record with a member that is missing, as one is while a cluster is written to.
const INCOMPLETE: u32 = u32::MAX;

impl<I: Id> Plan<I> {
    #[inline]
    pub fn add_node(&mut self, id: I, ty: Type, name: &[u8]) -> Result<()> {
        let start = self.names.len();
        self.names
            .push_str(str::from_utf8(name).map_err(|_| codec::damaged())?);
        self.records.push(Record {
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
        self.records.push(Record {
            id,
            ty,
            is_named: false,
            body: start..self.members.len(),
        });
        Ok(())
    }

    /// The records of these atoms, and of all their members.
    pub fn gather(layers: &mut impl Layers<Id = I>, layer: &str, ids: &[I]) -> Result<Self> {
        let mut plan = Self::default();
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        layers.records(layer, &ids, &mut plan)?;
        plan.complete(layers, layer)
    }

    /// Adds the members that are missing.
    pub fn complete(mut self, layers: &mut impl Layers<Id = I>, layer: &str) -> Result<Self> {
        let mut asked: foldhash::HashSet<I> = self.ids().collect();
        let mut done = 0;
        while done < self.members.len() {
            let mut missing: Vec<I> = self.members[done..]
                .iter()
                .copied()
                .filter(|&it| asked.insert(it))
                .collect();
            done = self.members.len();
            missing.sort_unstable();
            layers.records(layer, &missing, &mut self)?;
        }
        Ok(self.sorted())
    }

    /// Readies the plan for `position` and `build`.
    pub fn sorted(mut self) -> Self {
        self.records.sort_unstable_by_key(|record| record.id);
        self.records.dedup_by_key(|record| record.id);
        self
    }

    pub fn ids(&self) -> impl Iterator<Item = I> {
        self.records.iter().map(|record| record.id)
    }

    #[inline]
    pub fn members(&self, record: &Record<I>) -> &[I] {
        if record.is_named {
            &[]
        } else {
            &self.members[record.body.clone()]
        }
    }

    #[inline]
    pub fn position(&self, id: I) -> Option<usize> {
        match id.distance(self.records.first()?.id) {
            Some(at) if self.records.get(at).is_some_and(|record| record.id == id) => Some(at),
            _ => self
                .records
                .binary_search_by_key(&id, |record| record.id)
                .ok(),
        }
    }

    /// Makes each record's atom, in `space` or else in none. `spaces` gives those that are spaces.
    pub fn build(
        &self,
        space: Option<&AtomSpace>,
        spaces: &dyn Fn(&str) -> Result<AtomSpace>,
    ) -> Result<Vec<Option<Atom>>> {
        let place = |&member: &I| self.position(member).map_or(u32::MAX, |at| at as u32);
        let places: Vec<u32> = self.members.iter().map(place).collect();
        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        for ((record, height), at) in self.records.iter().zip(self.heights(&places)).zip(0..) {
            if height != INCOMPLETE {
                groups
                    .entry((height, record.ty, record.is_named))
                    .or_default()
                    .push(at);
            }
        }
        let mut atoms: Vec<Option<Atom>> = vec![None; self.records.len()];
        for ((_, ty, is_named), group) in groups {
            let bodies = group
                .iter()
                .map(|&at| self.records[at as usize].body.clone());
            let made = if is_named {
                let names: Vec<&str> = bodies.map(|body| &self.names[body]).collect();
                match space {
                    _ if ty == types::AtomSpace => names
                        .iter()
                        .map(|it| Ok(spaces(it)?.as_atom().clone()))
                        .collect(),
                    Some(space) => space.nodes(ty, &names),
                    None => names.iter().map(|name| Atom::node(ty, name)).collect(),
                }
            } else {
                let members = bodies.clone().flat_map(|body| &places[body]);
                let members: Vec<&Atom> = members
                    .filter_map(|&at| atoms[at as usize].as_ref())
                    .collect();
                let mut rest = &members[..];
                let rows: Vec<&[&Atom]> = bodies
                    .filter_map(|body| rest.split_off(..body.len()))
                    .collect();
                let one_by_one = || rows.iter().map(|row| codec::link(space, ty, row)).collect();
                space
                    .and_then(|space| space.links(ty, &rows).ok())
                    .map_or_else(one_by_one, Ok)
            }?;
            group
                .iter()
                .zip(made)
                .for_each(|(&at, atom)| atoms[at as usize] = Some(atom));
        }
        Ok(atoms)
    }

    /// Atoms that belong to no space, to be compared.
    pub fn build_apart(&self) -> Result<Vec<Option<Atom>>> {
        self.build(None, &|name| AtomSpace::with_parents(Some(name), &[]))
    }

    /// For each record, one more than the greatest height among its members.
    fn heights(&self, places: &[u32]) -> Vec<u32> {
        let (mut heights, mut path) = (vec![0; self.records.len()], Vec::new());
        let members = |at: usize| {
            let record: &Record<I> = &self.records[at];
            places[if record.is_named {
                0..0
            } else {
                record.body.clone()
            }]
            .iter()
        };
        for start in 0..heights.len() {
            if heights[start] == 0 {
                // A record counts as incomplete while it is open, which also settles any cycle.
                heights[start] = INCOMPLETE;
                path.push((start, members(start), 0));
            }
            while let Some((at, rest, greatest)) = path.last_mut() {
                let Some(&member) = rest.as_slice().first() else {
                    heights[*at] = u32::saturating_add(*greatest, 1);
                    path.pop();
                    continue;
                };
                match heights.get(member as usize).copied().unwrap_or(INCOMPLETE) {
                    0 => {
                        heights[member as usize] = INCOMPLETE;
                        path.push((member as usize, members(member as usize), 0));
                    }
                    height => {
                        *greatest = height.max(*greatest);
                        rest.next();
                    }
                }
            }
        }
        heights
    }
}
