//! Turns batches into pipelines that have one command for each key. Every command is idempotent, so
//! a pipeline can be repeated after a failure.

use std::collections::BTreeMap;
use std::ops::Range;

use atomspace::{Error, Result, Type, types};
use redis::{Cmd, cmd};

use super::ids::{self, AtomId, tag_in};
use super::{Cluster, INCOMING, VALUE_FIELDS, VALUES, WRITER_MARK};
use crate::error::ClusterError;
use crate::limits::MAX_CLUSTER_VALUE_BYTES;
use crate::records::{AtomTable, Batch, Cell, Initial, KEYS, Removal, codec};
use crate::tuning::cluster::{WRITE_PIPELINE, WRITE_PIPELINE_BYTES};

/// Commands that are still getting arguments. Each is found by its shard and by a `K` that tells
/// those of one shard apart.
struct Commands<K> {
    commands: BTreeMap<(u64, K), Cmd>,
}

impl<K: Ord> Commands<K> {
    fn new() -> Self {
        Self {
            commands: BTreeMap::new(),
        }
    }

    /// The command for this shard and purpose. A new one starts with `verb` and `key`.
    fn of(
        &mut self,
        shard: u64,
        purpose: K,
        verb: &str,
        key: impl FnOnce() -> Vec<u8>,
    ) -> &mut Cmd {
        self.commands.entry((shard, purpose)).or_insert_with(|| {
            let mut command = cmd(verb);
            command.arg(key());
            command
        })
    }

    fn into_commands(self) -> impl Iterator<Item = Cmd> {
        self.commands.into_values()
    }
}

/// The commands for some cells of a batch.
struct ValuePipeline {
    /// By their verbs.
    commands: Commands<&'static str>,
    /// The bytes of their values.
    bytes: usize,
}

impl Cluster {
    /// Queues the whole batch even after a failure, so that a later barrier can still save it.
    pub(super) fn write_batch(&mut self, layer: &str, batch: Batch) -> Result<()> {
        let atom_ids = ids::of(&batch.table)?;
        let key_ids = ids::of(&batch.keys)?;
        let new_types = self.queue_types(&batch);
        let mut outcome = Ok(());

        for (layer, table, ids) in [
            (KEYS, &batch.keys, &key_ids),
            (layer, &batch.table, &atom_ids),
        ] {
            for start in (0..ids.len()).step_by(WRITE_PIPELINE) {
                let range = start..ids.len().min(start + WRITE_PIPELINE);
                self.queue
                    .push_back(self.record_commands(layer, table, ids, range));
                outcome = outcome.and_then(|()| self.send_queue());
            }
        }

        let mut cells = batch.cells.into_iter();
        while cells.len() > 0 {
            let mut pipeline = ValuePipeline {
                commands: Commands::new(),
                bytes: 0,
            };
            self.increments += 1;
            for cell in cells.by_ref().take(WRITE_PIPELINE) {
                let ids = [atom_ids[cell.atom as usize], key_ids[cell.key as usize]];
                outcome = outcome.and(self.add_cell(&mut pipeline, layer, ids, cell));
                if pipeline.bytes >= WRITE_PIPELINE_BYTES {
                    break;
                }
            }
            self.queue
                .push_back(pipeline.commands.into_commands().collect());
            outcome = outcome.and_then(|()| self.send_queue());
        }
        outcome?;
        self.check_types(&new_types)
    }

    /// Adds the commands for one cell, whose atom and key have these ids.
    fn add_cell(
        &mut self,
        pipeline: &mut ValuePipeline,
        layer: &str,
        ids: [AtomId; 2],
        cell: Cell,
    ) -> Result<()> {
        let shard = self.shard(&ids[0]);
        let field = ids.as_flattened();
        if matches!(cell.initial, Initial::Stored(_)) {
            self.marked_shards.insert(shard);
        }

        let commands = &mut pipeline.commands;
        let values_key = || self.key(shard, layer, VALUES);
        let fields_key = || self.key(shard, layer, VALUE_FIELDS);
        match cell.initial {
            Initial::Removed => {
                commands.of(shard, "HDEL", "HDEL", values_key).arg(field);
                commands.of(shard, "ZREM", "ZREM", fields_key).arg(field);
                return Ok(());
            }
            Initial::Replaced(value) if value.len() > MAX_CLUSTER_VALUE_BYTES => {
                return Err(Error::Limit {
                    what: "bytes in a value in a cluster",
                    limit: MAX_CLUSTER_VALUE_BYTES,
                });
            }
            Initial::Replaced(value) => {
                pipeline.bytes += value.len();
                commands
                    .of(shard, "HSET", "HSET", values_key)
                    .arg(field)
                    .arg(value);
            }
            Initial::Stored(default) => {
                let amounts = cell.amounts.iter().flatten();
                let amounts: Vec<u8> = amounts.flat_map(|amount| amount.to_le_bytes()).collect();
                pipeline.bytes += amounts.len();
                let script = commands.commands.entry((shard, "EVAL"));
                let script = script.or_insert_with(|| self.increment_script(shard, layer));
                script.arg(field).arg(default).arg(amounts);
            }
        }
        commands
            .of(shard, "ZADD", "ZADD", fields_key)
            .arg("0")
            .arg(field);
        Ok(())
    }

    /// The start of the command that adds to values on their server. See `increment.lua`.
    fn increment_script(&self, shard: u64, layer: &str) -> Cmd {
        let mut script = cmd("EVAL");
        script.arg(include_str!("increment.lua")).arg(2);
        script.arg(self.key(shard, layer, VALUES));
        script.arg(self.key(shard, &self.writer, WRITER_MARK));
        script.arg(self.increments);
        script
    }

    /// Queues the definitions of the types that this opening has not seen in the cluster, and
    /// returns those.
    fn queue_types(&mut self, batch: &Batch) -> Vec<Type> {
        let mut new_types = [batch.table.types(), batch.keys.types()].concat();
        new_types.retain(|&ty| !self.has_type(ty));
        let mut pipeline = Vec::new();
        for &ty in &new_types {
            let mut define = cmd("HSETNX");
            define
                .arg(self.space_key("types"))
                .arg(&ids::tag(ty)[..])
                .arg(codec::encode_type(ty));
            pipeline.push(define);
        }
        self.queue.push_back(pipeline);
        new_types
    }

    fn has_type(&self, ty: Type) -> bool {
        self.types.get(&ids::tag(ty)) == Some(&ty)
    }

    /// Fails if another type had the tag of one of these already.
    fn check_types(&mut self, new_types: &[Type]) -> Result<()> {
        if !new_types.is_empty() {
            self.read_types()?;
        }
        match new_types.iter().find(|&&ty| !self.has_type(ty)) {
            Some(&ty) => Err(ClusterError::TypeCollision { ty }.into()),
            None => Ok(()),
        }
    }

    /// The commands that store some atoms of a table, with their entries in the incoming index.
    fn record_commands(
        &self,
        layer: &str,
        table: &AtomTable,
        ids: &[AtomId],
        range: Range<usize>,
    ) -> Vec<Cmd> {
        let mut records = Commands::new();
        let mut scopes = Vec::new();
        let mut incoming = Vec::new();
        let mut record = Vec::new();
        for position in range {
            let atom = &table.atoms[position];
            let id = &ids[position];
            let name = codec::name_of(atom);
            record.clear();
            record.push(u8::from(name.is_none()));
            record.extend_from_slice(name.unwrap_or_default().as_bytes());
            for &member in table.members(position) {
                let member = &ids[member as usize];
                record.extend_from_slice(member);
                if layer != KEYS {
                    incoming.push(self.incoming_entry(member, id));
                }
            }

            let shard = self.shard(id);
            let key = || self.atoms_key(shard, layer, tag_in(id));
            if atom.is_a(types::ScopeLink) {
                // Among alpha-equivalent scopes, the first to be stored stays.
                scopes.push(cmd("HSETNX").arg(key()).arg(&id[4..]).arg(&record).clone());
            } else {
                let tag = u32::from_be_bytes(tag_in(id));
                records
                    .of(shard, tag, "HSET", key)
                    .arg(&id[4..])
                    .arg(&record);
            }
        }

        let mut commands: Vec<Cmd> = records.into_commands().chain(scopes).collect();
        // A server inserts neighbouring entries faster.
        incoming.sort_unstable();
        for run in incoming.chunk_by(|(left, _), (right, _)| left == right) {
            let (shard, _) = run[0];
            let mut command = cmd("ZADD");
            command.arg(self.key(shard, layer, INCOMING));
            for (_, entry) in run {
                command.arg("0").arg(&entry[..]);
            }
            commands.push(command);
        }
        commands
    }

    pub(super) fn remove_atoms(
        &mut self,
        layer: &str,
        removals: &[Removal<'_, AtomId>],
    ) -> Result<()> {
        for removals in removals.chunks(WRITE_PIPELINE) {
            let mut records = Commands::new();
            let mut others = Commands::new();
            let ids: Vec<AtomId> = removals.iter().map(|removal| removal.id).collect();
            let fields = self.read_fields(layer, &ids)?;
            let mut remove = |shard, kind, verb, entry: &[u8]| {
                others
                    .of(shard, kind, verb, || self.key(shard, layer, kind))
                    .arg(entry);
            };

            for (atom, key) in fields {
                let field = [atom, key].concat();
                remove(self.shard(&atom), VALUES, "HDEL", &field);
                remove(self.shard(&atom), VALUE_FIELDS, "ZREM", &field);
            }
            for Removal { id, members, .. } in removals {
                let shard = self.shard(id);
                let tag = tag_in(id);
                records
                    .of(shard, tag, "HDEL", || self.atoms_key(shard, layer, tag))
                    .arg(&id[4..]);
                for member in *members {
                    let (shard, entry) = self.incoming_entry(member, id);
                    remove(shard, INCOMING, "ZREM", &entry);
                }
            }
            self.send(
                records
                    .into_commands()
                    .chain(others.into_commands())
                    .collect(),
            )?;
        }
        Ok(())
    }
}
