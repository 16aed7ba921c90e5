//! Turns batches into pipelines with one command for each key. All of them are safe to repeat.

use std::collections::BTreeMap;

use atomspace::{Error, Result, types};
use redis::{Cmd, cmd};

use super::Cluster;
use super::ids::{self, AtomId, tag_in};
use crate::records::{Batch, Doomed, Graph, KEYS, Start, codec};

/// Atoms or values in one pipeline, and the bytes of values.
const PIPELINE: usize = 1 << 16;
const PIPELINE_BYTES: usize = 32 << 20;
/// What a server takes as one value, unless it is set up otherwise.
const LONGEST_VALUE: usize = 512 << 20;

/// Commands that grow, each found by what it is for.
struct Commands<K>(BTreeMap<K, Cmd>);

impl<K: Ord> Commands<K> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    fn of(&mut self, purpose: K, verb: &str, key: impl FnOnce() -> Vec<u8>) -> &mut Cmd {
        self.0.entry(purpose).or_insert_with(|| {
            let mut command = cmd(verb);
            command.arg(key());
            command
        })
    }
}

impl Cluster {
    pub(super) fn write_batch(&mut self, layer: &str, batch: Batch) -> Result<()> {
        // Each pipeline is lined up whatever became of those before it.
        let mut outcome = Ok(());
        let (atoms, keys) = (ids::of(&batch.graph)?, ids::of(&batch.keys)?);
        let new_types = self.line_up_types(&batch);
        for (layer, graph, ids) in [(KEYS, &batch.keys, &keys), (layer, &batch.graph, &atoms)] {
            for start in (0..ids.len()).step_by(PIPELINE) {
                let pipeline =
                    self.atom_commands(layer, graph, ids, start..ids.len().min(start + PIPELINE));
                self.unsent.push_back(pipeline);
                outcome = outcome.and_then(|()| self.send_unsent());
            }
        }
        let mut cells = batch.cells.into_iter().peekable();
        while cells.peek().is_some() {
            let (mut commands, mut bytes) = (Commands::new(), 0);
            self.increments += 1;
            for _ in 0..PIPELINE {
                let Some(cell) = cells.next_if(|_| bytes < PIPELINE_BYTES) else {
                    break;
                };
                let atom = &atoms[cell.atom as usize];
                let (shard, field) = (self.shard(atom), [*atom, keys[cell.key as usize]].concat());
                let (values, index) = (
                    || self.key(shard, layer, b"v"),
                    || self.key(shard, layer, b"k"),
                );
                match cell.start {
                    Start::Removed => {
                        commands.of((shard, "HDEL"), "HDEL", values).arg(&field);
                        commands.of((shard, "ZREM"), "ZREM", index).arg(&field);
                        continue;
                    }
                    Start::Replaced(value) if value.len() > LONGEST_VALUE => {
                        outcome = outcome.and(Err(Error::Limit {
                            what: "bytes in a value in a cluster",
                            limit: LONGEST_VALUE,
                        }));
                        continue;
                    }
                    Start::Replaced(value) => {
                        bytes += value.len();
                        commands
                            .of((shard, "HSET"), "HSET", values)
                            .arg(&field)
                            .arg(value);
                    }
                    Start::Stored(default) => {
                        let script = commands.0.entry((shard, "EVAL")).or_insert_with(|| {
                            let (mut script, mark) =
                                (cmd("EVAL"), self.key(shard, &self.writer, b"w"));
                            script
                                .arg(include_str!("increment.lua"))
                                .arg(2)
                                .arg(values())
                                .arg(mark)
                                .arg(self.increments);
                            script
                        });
                        let amounts = Vec::from_iter(
                            cell.amounts
                                .iter()
                                .flatten()
                                .flat_map(|it| it.to_le_bytes()),
                        );
                        bytes += amounts.len();
                        script.arg(&field).arg(default).arg(amounts);
                    }
                }
                commands
                    .of((shard, "ZADD"), "ZADD", index)
                    .arg("0")
                    .arg(&field);
            }
            self.marked_shards
                .extend(commands.0.keys().filter(|it| it.1 == "EVAL").map(|it| it.0));
            self.unsent.push_back(commands.0.into_values().collect());
            outcome = outcome.and_then(|()| self.send_unsent());
        }
        outcome?;
        if !new_types.is_empty() {
            self.read_types()?;
        }
        match new_types
            .into_iter()
            .find(|&ty| self.types.get(&ids::tag(ty)) != Some(&ty))
        {
            Some(ty) => Err(Error::foreign(format!(
                "the type {ty} cannot be told from a stored one; rename it"
            ))),
            None => Ok(()),
        }
    }

    /// Returns the types that this opening has not seen in the cluster.
    fn line_up_types(&mut self, batch: &Batch) -> Vec<atomspace::Type> {
        let mut used = [batch.graph.types(), batch.keys.types()].concat();
        used.retain(|&ty| self.types.get(&ids::tag(ty)) != Some(&ty));
        let define = |&ty| {
            cmd("HSETNX")
                .arg(self.single("types"))
                .arg(&ids::tag(ty)[..])
                .arg(codec::encode_type(ty))
                .clone()
        };
        self.unsent.push_back(used.iter().map(define).collect());
        used
    }

    fn atom_commands(
        &self,
        layer: &str,
        graph: &Graph,
        ids: &[AtomId],
        range: std::ops::Range<usize>,
    ) -> Vec<Cmd> {
        let (mut records, mut scopes, mut holdings, mut record) =
            (Commands::new(), Vec::new(), Vec::new(), Vec::new());
        for at in range {
            let (atom, id) = (&graph.atoms[at], &ids[at]);
            let (shard, name) = (self.shard(id), codec::name_of(atom));
            record.clear();
            record.push(u8::from(name.is_none()));
            record.extend_from_slice(name.unwrap_or_default().as_bytes());
            for member in graph
                .members(at)
                .iter()
                .map(|&member| &ids[member as usize])
            {
                record.extend_from_slice(member);
                holdings.extend((layer != KEYS).then(|| self.holding(member, id)));
            }
            let key = || self.atoms_key(shard, layer, tag_in(id));
            if atom.is_a(types::ScopeLink) {
                // The first spelling stays.
                scopes.push(cmd("HSETNX").arg(key()).arg(&id[4..]).arg(&record).clone());
            } else {
                records
                    .of((shard, u32::from_be_bytes(tag_in(id))), "HSET", key)
                    .arg(&id[4..])
                    .arg(&record);
            }
        }
        // A server inserts neighbours faster.
        holdings.sort_unstable();
        let index = holdings.chunk_by(|a, b| a.0 == b.0).map(|alike| {
            let mut command = cmd("ZADD");
            command.arg(self.key(alike[0].0, layer, b"h"));
            alike
                .iter()
                .for_each(|(_, entry)| _ = command.arg("0").arg(&entry[..]));
            command
        });
        records.0.into_values().chain(scopes).chain(index).collect()
    }

    pub(super) fn remove_atoms(
        &mut self,
        layer: &str,
        doomed: &[Doomed<'_, AtomId>],
    ) -> Result<()> {
        for doomed in doomed.chunks(PIPELINE) {
            let (mut records, mut others) = (Commands::new(), Commands::new());
            for (atom, key) in
                self.read_fields(layer, &Vec::from_iter(doomed.iter().map(|it| it.id)))?
            {
                let (shard, field) = (self.shard(&atom), [atom, key].concat());
                others
                    .of((shard, b"v"), "HDEL", || self.key(shard, layer, b"v"))
                    .arg(&field);
                others
                    .of((shard, b"k"), "ZREM", || self.key(shard, layer, b"k"))
                    .arg(&field);
            }
            for Doomed { id, members, .. } in doomed {
                let (shard, tag) = (self.shard(id), tag_in(id));
                records
                    .of((shard, tag), "HDEL", || self.atoms_key(shard, layer, tag))
                    .arg(&id[4..]);
                for (shard, entry) in members.iter().map(|member| self.holding(member, id)) {
                    others
                        .of((shard, b"h"), "ZREM", || self.key(shard, layer, b"h"))
                        .arg(&entry[..]);
                }
            }
            self.send(
                records
                    .0
                    .into_values()
                    .chain(others.0.into_values())
                    .collect(),
            )?;
        }
        Ok(())
    }
}
