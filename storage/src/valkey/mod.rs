//! The back end of `ValkeyStorageNode`: layers in a Valkey or Redis cluster. A layer is cut into
//! shards by the hash of each atom's content. Each shard has these keys, which the cluster places
//! on one server:
//!
//! | Key `atomese:{SPACE:SHARD}:LENGTH:LAYER:`… | Kind | Holds |
//! |---|---|---|
//! | `a` and a type's tag | hash | id → 0 and the name, or 1 and the members' ids |
//! | `h` | sorted set | The incoming index: half a member's id, and the link's id |
//! | `v` | hash | An atom's id and a key's → the value |
//! | `k` | sorted set | The fields of `v`, so that one atom's can be listed |
//!
//! Each shard also has a key `atomese:{SPACE:SHARD}:witness`. Every pipeline checks the witnesses
//! of its shards, which shows that no server has restarted empty.
//!
//! An atom's incoming set is spread over [`SPREAD`] shards, so that a hub does not load one server.
//! Writes arrive in any order. So readers skip an index entry without its record, and a link
//! without its members.

mod ids;
mod layout;
mod read;
mod router;
mod server;
mod topology;
mod write;

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use atomspace::{Result, Session, Type};
use redis::{Cmd, FromRedisValue, Value, cmd};

use self::ids::{AtomId, TypeTag};
use self::router::{Replicas, Router};
use self::topology::{hash_tag, tagged_key};
use crate::address::Address;
use crate::error::{ClusterError, Fault, UrlError, in_store};
use crate::records::bytes::damaged;
use crate::records::{
    AtomTable, Batch, Layers, RecordSet, RecordStore, Removal, ValueVisitor, codec,
};

const FORMAT: u32 = 1;
const SPREAD: u64 = 32;
const WITNESS: &str = "witness";

/// The kinds of key that a shard has besides its records. See the table above.
const INCOMING: &[u8] = b"h";
const VALUES: &[u8] = b"v";
const VALUE_FIELDS: &[u8] = b"k";
/// A writer's mark, which has the number of its last increments.
const WRITER_MARK: &[u8] = b"w";

/// An open space in a cluster.
pub struct Cluster {
    router: Router,
    /// The name of the space, which is in all its keys.
    space: String,
    shards: u64,
    /// Only a space of an earlier release that no writer has opened since lacks them.
    has_witnesses: bool,
    replicas: Replicas,
    types: foldhash::HashMap<TypeTag, Type>,
    /// Pipelines that have not succeeded yet, oldest first.
    queue: VecDeque<Vec<Cmd>>,
    /// A random name for this opening.
    writer: String,
    /// Numbers the pipelines of increments. A server skips a number that it has seen from this
    /// writer, so a repeated pipeline does not count twice.
    increments: u64,
    /// Whether an increment could not be made. The next commit saves the rest, and says so.
    dropped_increment: bool,
    /// The shards that have a mark of this writer.
    marked_shards: BTreeSet<u64>,
}

pub fn open(url: &str, is_read_only: bool) -> Result<RecordStore<Cluster>> {
    let address = Address::parse(url, 6379, &["timeout", "shards", "replicas"])?;
    let uses_tls = url.starts_with("valkeys://") || url.starts_with("rediss://");
    let cluster = Cluster::connect(&address, uses_tls, is_read_only);
    let cluster = cluster.map_err(|error| in_store(&address.shown, error))?;
    RecordStore::new(cluster, address.shown, is_read_only)
}

impl Cluster {
    fn connect(address: &Address, uses_tls: bool, is_read_only: bool) -> Result<Self> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
        if address.path.is_empty() || !address.path.chars().all(is_plain) {
            return Err(UrlError::BadSpaceName.into());
        }
        let shards = address.setting::<std::num::NonZeroU16>("shards", "1 to 65535")?;
        let replicas = match address.setting("replicas", "a count")? {
            Some(count) => Replicas::Exactly(count),
            None => Replicas::OneIfAny,
        };

        let random = || RandomState::new().hash_one(std::process::id());
        let mut cluster = Self {
            router: Router::open(address, uses_tls)?,
            space: address.path.clone(),
            shards: 0,
            has_witnesses: false,
            replicas,
            types: Default::default(),
            queue: VecDeque::new(),
            writer: format!("{:016x}{:016x}", random(), random()),
            increments: 0,
            dropped_increment: false,
            marked_shards: BTreeSet::new(),
        };
        cluster.shards = cluster
            .agree_on_shards(shards.map(u16::from), is_read_only)?
            .into();
        cluster.place_witnesses(is_read_only)?;
        cluster.read_types()?;
        Ok(cluster)
    }

    /// A key that the whole space has one of.
    fn space_key(&self, name: &str) -> String {
        format!("atomese:{{{}}}:{name}", self.space)
    }

    fn key(&self, shard: u64, layer: &str, kind: &[u8]) -> Vec<u8> {
        let prefix = format!(
            "atomese:{{{}:{shard}}}:{}:{layer}:",
            self.space,
            layer.len()
        );
        let mut key = prefix.into_bytes();
        key.extend_from_slice(kind);
        key
    }

    fn atoms_key(&self, shard: u64, layer: &str, tag: TypeTag) -> Vec<u8> {
        let kind = format!("a{:08x}", u32::from_be_bytes(tag));
        self.key(shard, layer, kind.as_bytes())
    }

    fn shard(&self, id: &AtomId) -> u64 {
        u64::from_le_bytes(ids::short(id)) % self.shards
    }

    /// The shard and the entry of the incoming index that say that `link` contains `member`.
    fn incoming_entry(&self, member: &AtomId, link: &AtomId) -> (u64, [u8; 24]) {
        let mut entry = [0; 24];
        entry[..8].copy_from_slice(&ids::short(member));
        entry[8..].copy_from_slice(link);
        let shard = (self.shard(member) + u64::from(link[4]) % SPREAD) % self.shards;
        (shard, entry)
    }

    /// All fields of a hash that the whole space has one of.
    fn fields(&mut self, name: &str) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let all = cmd("HGETALL").arg(self.space_key(name)).clone();
        Ok(self.ask(&[all])?.pop().unwrap_or_default())
    }

    fn read_types(&mut self) -> Result<()> {
        for (tag, definition) in self.fields("types")? {
            let tag = TypeTag::try_from(tag).map_err(|_| damaged())?;
            if let std::collections::hash_map::Entry::Vacant(place) = self.types.entry(tag) {
                place.insert(codec::decode_type(&definition)?);
            }
        }
        Ok(())
    }

    /// Sends the waiting pipelines in order. One that fails stays in the queue, so a later barrier
    /// can still save it. Replicas are awaited for each, since by the time of the barrier a
    /// failover may have lost what only its primary had.
    fn send_queue(&mut self) -> Result<()> {
        while let Some(pipeline) = self.queue.front() {
            let replies = run(
                &mut self.router,
                pipeline,
                self.replicas,
                self.has_witnesses,
            )?;
            self.dropped_increment |= replies.contains(&Value::SimpleString("DROPPED".into()));
            self.queue.pop_front();
        }
        Ok(())
    }

    fn send(&mut self, pipeline: Vec<Cmd>) -> Result<()> {
        self.queue.push_back(pipeline);
        self.send_queue()
    }

    /// Runs commands that read, after all waiting writes.
    fn ask<T: FromRedisValue>(&mut self, commands: &[Cmd]) -> Result<Vec<T>> {
        self.send_queue()?;
        let replies = run(
            &mut self.router,
            commands,
            Replicas::Exactly(0),
            self.has_witnesses,
        )?;
        let parse = |reply| T::from_redis_value(reply).map_err(|_| damaged());
        replies.into_iter().map(parse).collect()
    }
}

/// Runs commands, and after them checks the witness of each shard that they touch.
fn run(
    router: &mut Router,
    commands: &[Cmd],
    replicas: Replicas,
    has_witnesses: bool,
) -> Result<Vec<Value>> {
    let mut checks = Vec::new();
    if has_witnesses {
        let tags: foldhash::HashSet<&[u8]> = commands.iter().map(hash_tag).collect();
        for tag in tags {
            checks.push(cmd("EXISTS").arg(tagged_key(tag, WITNESS)).clone());
        }
    }
    let all: Vec<&Cmd> = commands.iter().chain(&checks).collect();
    let mut replies = router.run(&all, replicas)?;
    if replies.split_off(commands.len()).contains(&Value::Int(0)) {
        return Err(ClusterError::DataLost.into());
    }
    Ok(replies)
}

impl Layers for Cluster {
    type Id = AtomId;

    fn write(&mut self, layer: &str, batch: Batch) -> Result<()> {
        self.write_batch(layer, batch)
    }

    fn find(&mut self, _: &str, table: &AtomTable) -> Result<Vec<Option<AtomId>>> {
        Ok(ids::of(table)?.into_iter().map(Some).collect())
    }

    fn records(
        &mut self,
        layer: &str,
        ids: &[AtomId],
        records: &mut RecordSet<AtomId>,
    ) -> Result<()> {
        self.read_records(layer, ids, records)
    }

    fn list(
        &mut self,
        layer: &str,
        only: Option<Type>,
        records: &mut RecordSet<AtomId>,
    ) -> Result<()> {
        self.list_records(layer, only, records)
    }

    fn incoming(&mut self, layer: &str, ids: &[AtomId], only: Option<Type>) -> Result<Vec<AtomId>> {
        self.read_incoming(layer, ids, only)
    }

    fn values(
        &mut self,
        layer: &str,
        atoms: Option<&[AtomId]>,
        key: Option<AtomId>,
        visit: ValueVisitor<'_, AtomId>,
    ) -> Result<()> {
        self.read_values(layer, atoms, key, visit)
    }

    fn remove(&mut self, layer: &str, removals: &[Removal<'_, AtomId>]) -> Result<()> {
        self.remove_atoms(layer, removals)
    }

    fn clear(&mut self, layer: &str) -> Result<()> {
        self.read_types()?;
        let mut pipeline = Vec::new();
        for shard in 0..self.shards {
            let mut keys = Vec::from(
                [INCOMING, VALUES, VALUE_FIELDS].map(|kind| self.key(shard, layer, kind)),
            );
            keys.extend(
                self.types
                    .keys()
                    .map(|&tag| self.atoms_key(shard, layer, tag)),
            );
            let mut unlink = cmd("EVAL");
            unlink.arg("return redis.call('UNLINK', unpack(KEYS))");
            unlink.arg(keys.len()).arg(keys);
            pipeline.push(unlink);
        }
        self.send(pipeline)
    }

    fn frames(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut frames = Vec::new();
        for (name, bytes) in self.fields("frames")? {
            frames.push((String::from_utf8(name).map_err(|_| damaged())?, bytes));
        }
        Ok(frames)
    }

    fn set_frame(&mut self, name: &str, bytes: Option<&[u8]>) -> Result<()> {
        let mut command = cmd(if bytes.is_some() { "HSETNX" } else { "HDEL" });
        command.arg(self.space_key("frames")).arg(name).arg(bytes);
        self.send(vec![command])
    }

    fn commit(&mut self) -> Result<()> {
        self.send_queue()?;
        if std::mem::take(&mut self.dropped_increment) {
            return Err(Fault::NotAddedTo.into());
        }
        Ok(())
    }

    fn begin(&mut self, is_barrier: bool) {
        self.router.begin(is_barrier);
    }

    fn interrupt_on(&mut self, session: &Session) {
        self.router.interrupt_on(session);
    }

    fn finish(&mut self) {
        let mut unlinks = Vec::new();
        for &shard in &self.marked_shards {
            let mark = self.key(shard, &self.writer, WRITER_MARK);
            unlinks.push(cmd("UNLINK").arg(mark).clone());
        }
        // Marks that stay behind expire by themselves.
        let _ = run(&mut self.router, &unlinks, Replicas::Exactly(0), false);
    }

    fn describe(&mut self) -> Result<String> {
        Ok(format!(
            "format {FORMAT}, {} shards, {} types",
            self.shards,
            self.types.len()
        ))
    }
}
