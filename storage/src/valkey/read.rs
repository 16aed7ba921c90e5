//! Reads records, holders and values. Large keys are read a page at a time, from all shards at once.

use std::collections::BTreeMap;

use atomspace::{Result, Type};
use redis::{Cmd, cmd};

use super::ids::{self, AtomId, TypeTag, tag_in};
use super::{Cluster, SPREAD};
use crate::records::codec::damaged;
use crate::records::{Plan, ValueVisitor};

/// Entries in one reply, and commands in one pipeline.
const PAGE: usize = 1024;
const PIPELINE: usize = 4096;

type Bytes = Vec<u8>;

fn id_pair(field: &[u8]) -> Result<(AtomId, AtomId)> {
    match field.as_chunks() {
        (&[atom, key], []) => Ok((atom, key)),
        _ => Err(damaged()),
    }
}

impl Cluster {
    fn add_record(&mut self, plan: &mut Plan<AtomId>, id: AtomId, record: &[u8]) -> Result<()> {
        if !self.types.contains_key(&tag_in(&id)) {
            self.read_types()?;
        }
        let ty = *self.types.get(&tag_in(&id)).ok_or_else(damaged)?;
        match record {
            [0, name @ ..] => {
                // It may name a type that another worker has declared since.
                let is_unknown =
                    || str::from_utf8(name).is_ok_and(|name| Type::named(name).is_none());
                if ty.is_a(atomspace::types::TypeNode) && is_unknown() {
                    self.read_types()?;
                }
                plan.add_node(id, ty, name)
            }
            [1, members @ ..] => {
                plan.add_link(id, ty, members.as_chunks().0.iter().copied().map(Ok))
            }
            _ => Err(damaged()),
        }
    }

    /// Looks up fields in hashes, and visits those that are there.
    fn look_up<T>(
        &mut self,
        wanted: impl Iterator<Item = (Bytes, Bytes, T)>,
        mut visit: impl FnMut(&mut Self, &T, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut by_key = BTreeMap::<Bytes, (Cmd, Vec<T>)>::new();
        for (key, field, item) in wanted {
            let (command, items) = by_key
                .entry(key)
                .or_insert_with_key(|key| (cmd("HMGET").arg(key).clone(), Vec::new()));
            command.arg(field);
            items.push(item);
        }
        let (commands, items): (Vec<_>, Vec<_>) = by_key.into_values().unzip();
        let replies: Vec<Vec<Option<Bytes>>> = self.ask(&commands)?;
        let mut found = items.iter().flatten().zip(replies.iter().flatten());
        found.try_for_each(|(item, reply)| {
            reply
                .as_ref()
                .map_or(Ok(()), |bytes| visit(self, item, bytes))
        })
    }

    pub(super) fn read_records(
        &mut self,
        layer: &str,
        ids: &[AtomId],
        plan: &mut Plan<AtomId>,
    ) -> Result<()> {
        ids.chunks(16 * PIPELINE).try_for_each(|ids| {
            let place = |id: &AtomId| {
                (
                    self.atoms_key(self.shard(id), layer, tag_in(id)),
                    id[4..].into(),
                    *id,
                )
            };
            let wanted = Vec::from_iter(ids.iter().map(place));
            self.look_up(wanted.into_iter(), |this, &id, record| {
                this.add_record(plan, id, record)
            })
        })
    }

    /// Visits each field of these hashes, some perhaps twice.
    fn scan(
        &mut self,
        keys: Vec<Bytes>,
        mut visit: impl FnMut(&mut Self, &[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut open: Vec<(Bytes, u64)> = keys.into_iter().map(|key| (key, 0)).collect();
        while !open.is_empty() {
            let taken = open.split_off(open.len().saturating_sub(PIPELINE / 16));
            let page = |(key, cursor): &(Bytes, u64)| {
                cmd("HSCAN")
                    .arg(key)
                    .arg(cursor)
                    .arg("COUNT")
                    .arg(PAGE / 4)
                    .clone()
            };
            let pages: Vec<(u64, Vec<Bytes>)> =
                self.ask(&Vec::from_iter(taken.iter().map(page)))?;
            for ((key, _), (cursor, page)) in taken.into_iter().zip(pages) {
                page.as_chunks()
                    .0
                    .iter()
                    .try_for_each(|[field, value]| visit(self, field, value))?;
                open.extend((cursor != 0).then_some((key, cursor)));
            }
        }
        Ok(())
    }

    pub(super) fn list_records(
        &mut self,
        layer: &str,
        only: Option<Type>,
        plan: &mut Plan<AtomId>,
    ) -> Result<()> {
        self.read_types()?;
        let tags: Vec<TypeTag> = only.map_or_else(
            || self.types.keys().copied().collect(),
            |ty| vec![ids::tag(ty)],
        );
        tags.into_iter().try_for_each(|tag| {
            let keys = (0..self.shards)
                .map(|shard| self.atoms_key(shard, layer, tag))
                .collect();
            self.scan(keys, |this, field, record| {
                this.add_record(
                    plan,
                    [&tag, field].concat().try_into().map_err(|_| damaged())?,
                    record,
                )
            })
        })
    }

    /// The entries of sorted sets that start with a prefix, given for each key.
    fn starting_with(
        &mut self,
        wanted: impl Iterator<Item = (Bytes, Bytes)>,
    ) -> Result<Vec<Bytes>> {
        let bounds = |(key, prefix): (Bytes, Bytes)| {
            (
                key,
                [b"[", &prefix[..]].concat(),
                [b"[", &prefix[..], &[0xff; 16]].concat(),
            )
        };
        let (mut open, mut entries) = (Vec::from_iter(wanted.map(bounds)), Vec::new());
        while !open.is_empty() {
            let taken = open.split_off(open.len().saturating_sub(PIPELINE));
            let page = |(key, from, to): &(Bytes, Bytes, Bytes)| {
                cmd("ZRANGEBYLEX")
                    .arg(key)
                    .arg(from)
                    .arg(to)
                    .arg("LIMIT")
                    .arg(0)
                    .arg(PAGE)
                    .clone()
            };
            let pages: Vec<Vec<Bytes>> = self.ask(&Vec::from_iter(taken.iter().map(page)))?;
            for ((key, _, to), page) in taken.into_iter().zip(pages) {
                open.extend(
                    page.get(PAGE - 1)
                        .map(|last| (key, [b"(", &last[..]].concat(), to)),
                );
                entries.extend(page);
            }
        }
        Ok(entries)
    }

    pub(super) fn read_holders(
        &mut self,
        layer: &str,
        members: &[AtomId],
        only: Option<Type>,
    ) -> Result<Vec<AtomId>> {
        let (tag, mut holders) = (
            only.map_or(Vec::new(), |ty| ids::tag(ty).into()),
            Vec::new(),
        );
        for members in members.chunks(PIPELINE) {
            let mut wanted = Vec::new();
            for member in members {
                let shards = (0..SPREAD.min(self.shards))
                    .map(|part| (self.shard(member) + part) % self.shards);
                wanted.extend(shards.map(|shard| {
                    (
                        self.key(shard, layer, b"h"),
                        [&ids::short(member)[..], &tag].concat(),
                    )
                }));
            }
            for entry in self.starting_with(wanted.into_iter())? {
                holders.push(*entry.last_chunk().ok_or_else(damaged)?);
            }
        }
        Ok(holders)
    }

    /// Each of these atoms with each of its keys.
    pub(super) fn read_fields(
        &mut self,
        layer: &str,
        atoms: &[AtomId],
    ) -> Result<Vec<(AtomId, AtomId)>> {
        let wanted = Vec::from_iter(
            atoms
                .iter()
                .map(|atom| (self.key(self.shard(atom), layer, b"k"), atom.into())),
        );
        self.starting_with(wanted.into_iter())?
            .iter()
            .map(|field| id_pair(field))
            .collect()
    }

    pub(super) fn read_values(
        &mut self,
        layer: &str,
        atoms: Option<&[AtomId]>,
        key: Option<AtomId>,
        visit: ValueVisitor<'_, AtomId>,
    ) -> Result<()> {
        let Some(atoms) = atoms else {
            let keys = (0..self.shards)
                .map(|shard| self.key(shard, layer, b"v"))
                .collect();
            return self.scan(keys, |_, field, value| {
                id_pair(field).and_then(|(atom, key)| visit(atom, key, value))
            });
        };
        atoms.chunks(PIPELINE).try_for_each(|atoms| {
            let fields = match key {
                Some(key) => atoms.iter().map(|&atom| (atom, key)).collect(),
                None => self.read_fields(layer, atoms)?,
            };
            let place = |(atom, key)| {
                (
                    self.key(self.shard(&atom), layer, b"v"),
                    [atom, key].concat(),
                    (atom, key),
                )
            };
            let wanted = Vec::from_iter(fields.into_iter().map(place));
            self.look_up(wanted.into_iter(), |_, &(atom, key), value| {
                visit(atom, key, value)
            })
        })
    }
}
