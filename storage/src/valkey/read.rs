//! Reads records, incoming sets and values. Large keys are read a page at a time, from all shards
//! at once.

use std::collections::BTreeMap;

use atomspace::{Result, Type};
use redis::{Cmd, cmd};

use super::ids::{self, AtomId, TypeTag, tag_in};
use super::{Cluster, INCOMING, SPREAD, VALUE_FIELDS, VALUES};
use crate::records::bytes::damaged;
use crate::records::{RecordSet, ValueVisitor};
use crate::tuning::cluster::{PAGE_ENTRIES, READ_PIPELINE};

type Bytes = Vec<u8>;

/// A field of a hash to look up, and what it stands for.
struct Lookup<T> {
    key: Bytes,
    field: Bytes,
    item: T,
}

/// A range of a sorted set, with its ends as `ZRANGEBYLEX` takes them.
struct LexRange {
    key: Bytes,
    from: Bytes,
    to: Bytes,
}

impl LexRange {
    fn with_prefix(key: Bytes, prefix: &[u8]) -> Self {
        Self {
            key,
            from: [b"[", prefix].concat(),
            to: [b"[", prefix, &[0xff; 16]].concat(),
        }
    }
}

/// Splits a value's field into the ids of its atom and its key.
fn id_pair(field: &[u8]) -> Result<(AtomId, AtomId)> {
    match field.as_chunks() {
        (&[atom, key], []) => Ok((atom, key)),
        _ => Err(damaged()),
    }
}

impl Cluster {
    fn add_record(
        &mut self,
        records: &mut RecordSet<AtomId>,
        id: AtomId,
        record: &[u8],
    ) -> Result<()> {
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
                records.add_node(id, ty, name)
            }
            [1, members @ ..] => {
                let (members, _) = members.as_chunks();
                records.add_link(id, ty, members.iter().copied().map(Ok))
            }
            _ => Err(damaged()),
        }
    }

    /// Looks up fields with one `HMGET` for each key, and visits those that are there.
    fn look_up<T>(
        &mut self,
        lookups: Vec<Lookup<T>>,
        mut visit: impl FnMut(&mut Self, &T, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut by_key = BTreeMap::<Bytes, (Cmd, Vec<T>)>::new();
        for Lookup { key, field, item } in lookups {
            let (command, items) = by_key
                .entry(key)
                .or_insert_with_key(|key| (cmd("HMGET").arg(key).clone(), Vec::new()));
            command.arg(field);
            items.push(item);
        }
        let (commands, items): (Vec<_>, Vec<_>) = by_key.into_values().unzip();

        let replies: Vec<Vec<Option<Bytes>>> = self.ask(&commands)?;
        for (item, reply) in items.iter().flatten().zip(replies.iter().flatten()) {
            if let Some(bytes) = reply {
                visit(self, item, bytes)?;
            }
        }
        Ok(())
    }

    pub(super) fn read_records(
        &mut self,
        layer: &str,
        ids: &[AtomId],
        records: &mut RecordSet<AtomId>,
    ) -> Result<()> {
        // Many ids share one command.
        for ids in ids.chunks(16 * READ_PIPELINE) {
            let lookup = |id: &AtomId| Lookup {
                key: self.atoms_key(self.shard(id), layer, tag_in(id)),
                field: id[4..].into(),
                item: *id,
            };
            let lookups = ids.iter().map(lookup).collect();
            self.look_up(lookups, |this, &id, record| {
                this.add_record(records, id, record)
            })?;
        }
        Ok(())
    }

    /// Visits each field of these hashes with `HSCAN`, which may give some twice.
    fn scan(
        &mut self,
        keys: Vec<Bytes>,
        mut visit: impl FnMut(&mut Self, &[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        // Each key with its cursor.
        let mut unfinished: Vec<(Bytes, u64)> = keys.into_iter().map(|key| (key, 0)).collect();
        while !unfinished.is_empty() {
            let taken = unfinished.split_off(unfinished.len().saturating_sub(READ_PIPELINE / 16));
            let mut commands = Vec::new();
            for (key, cursor) in &taken {
                let mut command = cmd("HSCAN");
                command
                    .arg(key)
                    .arg(cursor)
                    .arg("COUNT")
                    .arg(PAGE_ENTRIES / 4);
                commands.push(command);
            }

            let pages: Vec<(u64, Vec<Bytes>)> = self.ask(&commands)?;
            for ((key, _), (cursor, page)) in taken.into_iter().zip(pages) {
                let (pairs, _) = page.as_chunks();
                for [field, value] in pairs {
                    visit(self, field, value)?;
                }
                if cursor != 0 {
                    unfinished.push((key, cursor));
                }
            }
        }
        Ok(())
    }

    pub(super) fn list_records(
        &mut self,
        layer: &str,
        only: Option<Type>,
        records: &mut RecordSet<AtomId>,
    ) -> Result<()> {
        self.read_types()?;
        let tags: Vec<TypeTag> = match only {
            Some(ty) => vec![ids::tag(ty)],
            None => self.types.keys().copied().collect(),
        };
        for tag in tags {
            let keys = (0..self.shards)
                .map(|shard| self.atoms_key(shard, layer, tag))
                .collect();
            self.scan(keys, |this, field, record| {
                let id = [&tag, field].concat().try_into().map_err(|_| damaged())?;
                this.add_record(records, id, record)
            })?;
        }
        Ok(())
    }

    /// All entries in these ranges of sorted sets.
    fn read_ranges(&mut self, mut unfinished: Vec<LexRange>) -> Result<Vec<Bytes>> {
        let mut entries = Vec::new();
        while !unfinished.is_empty() {
            let taken = unfinished.split_off(unfinished.len().saturating_sub(READ_PIPELINE));
            let mut commands = Vec::new();
            for LexRange { key, from, to } in &taken {
                let mut command = cmd("ZRANGEBYLEX");
                command.arg(key).arg(from).arg(to);
                command.arg("LIMIT").arg(0).arg(PAGE_ENTRIES);
                commands.push(command);
            }

            let pages: Vec<Vec<Bytes>> = self.ask(&commands)?;
            for (range, page) in taken.into_iter().zip(pages) {
                // After a full page, the range goes on behind that page's last entry.
                if let Some(last) = page.get(PAGE_ENTRIES - 1) {
                    let from = [b"(", &last[..]].concat();
                    unfinished.push(LexRange { from, ..range });
                }
                entries.extend(page);
            }
        }
        Ok(entries)
    }

    /// The index has only half of each member's id, so this may give a few links too many.
    pub(super) fn read_incoming(
        &mut self,
        layer: &str,
        members: &[AtomId],
        only: Option<Type>,
    ) -> Result<Vec<AtomId>> {
        // A link's id starts with its type's tag.
        let tag = only.map(ids::tag);
        let mut links = Vec::new();
        for members in members.chunks(READ_PIPELINE) {
            let mut ranges = Vec::new();
            for member in members {
                let prefix = [&ids::short(member), tag.as_slice().as_flattened()].concat();
                for part in 0..SPREAD.min(self.shards) {
                    let shard = (self.shard(member) + part) % self.shards;
                    ranges.push(LexRange::with_prefix(
                        self.key(shard, layer, INCOMING),
                        &prefix,
                    ));
                }
            }
            for entry in self.read_ranges(ranges)? {
                links.push(*entry.last_chunk().ok_or_else(damaged)?);
            }
        }
        Ok(links)
    }

    /// Each of these atoms with each key that it has a value under.
    pub(super) fn read_fields(
        &mut self,
        layer: &str,
        atoms: &[AtomId],
    ) -> Result<Vec<(AtomId, AtomId)>> {
        let range =
            |atom| LexRange::with_prefix(self.key(self.shard(atom), layer, VALUE_FIELDS), atom);
        let fields = self.read_ranges(atoms.iter().map(range).collect())?;
        fields.iter().map(|field| id_pair(field)).collect()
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
                .map(|shard| self.key(shard, layer, VALUES))
                .collect();
            return self.scan(keys, |_, field, value| {
                let (atom, key) = id_pair(field)?;
                visit(atom, key, value)
            });
        };
        for atoms in atoms.chunks(READ_PIPELINE) {
            let fields = match key {
                Some(key) => atoms.iter().map(|&atom| (atom, key)).collect(),
                None => self.read_fields(layer, atoms)?,
            };
            let lookup = |(atom, key)| Lookup {
                key: self.key(self.shard(&atom), layer, VALUES),
                field: [atom, key].concat(),
                item: (atom, key),
            };
            let lookups = fields.into_iter().map(lookup).collect();
            self.look_up(lookups, |_, &(atom, key), value| visit(atom, key, value))?;
        }
        Ok(())
    }
}
