//! The back end of `ValkeyStorageNode`: layers in a Valkey or Redis cluster.
//!
//! A layer is cut into shards by content. Each shard has these keys, which the cluster places:
//!
//! | Key `atomese:{SPACE:SHARD}:LENGTH:LAYER:`… | Kind | Holds |
//! |---|---|---|
//! | `a` and a type's tag | hash | id → 0 and the name, or 1 and the members' ids |
//! | `h` | sorted set | half a member's id, and the holder's id |
//! | `v` | hash | an atom's id and a key's → the value |
//! | `k` | sorted set | the fields of `v`, so that one atom's can be listed |
//!
//! Each shard also has a key `atomese:{SPACE:SHARD}:witness`, which shows that its server has not lost it.
//!
//! An atom's holders are dealt over [`SPREAD`] shards. Writes arrive in any order, so readers pass
//! over an index entry without its record, and a link without its members.

mod ids;
mod link;
mod read;
mod server;
mod write;

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use atomspace::{Error, Result, Session, Type};
use redis::{Cmd, FromRedisValue, Value, cmd};

use self::ids::{AtomId, TypeTag};
use self::link::{Link, Replicas, hash_tag, tagged_key};
use super::address::Address;
use super::backend::failure;
use super::records::{Batch, Doomed, Graph, Layered, Layers, Plan, ValueVisitor, codec};

const FORMAT: u32 = 1;
const DEFAULT_SHARDS: u16 = 1024;
const SPREAD: u64 = 32;
const WITNESS: &str = "witness";
const LOSS: &str =
    "a server has lost its part of this space; restore it from a copy, or use another space";

pub struct Cluster {
    link: Link,
    space: String,
    shards: u64,
    /// Only a space of an earlier release that no writer has opened since lacks them.
    has_witnesses: bool,
    replicas: Replicas,
    types: foldhash::HashMap<TypeTag, Type>,
    /// Pipelines that have not succeeded yet, oldest first.
    unsent: VecDeque<Vec<Cmd>>,
    /// With the number of each pipeline of increments, this keeps a repeat from counting twice.
    writer: String,
    increments: u64,
    marked_shards: BTreeSet<u64>,
}

pub fn open(url: &str, is_read_only: bool) -> Result<Layered<Cluster>> {
    let address = Address::parse(url, 6379, &["timeout", "shards", "replicas"])?;
    let is_plain = |it: char| it.is_alphanumeric() || "-_.".contains(it);
    if address.path.is_empty() || !address.path.chars().all(is_plain) {
        let expected = "it must end in the name of a space, of letters, digits, `-`, `_` and `.`";
        return Err(failure(&address.shown, expected));
    }
    let shards = address
        .setting::<std::num::NonZeroU16>("shards", "1 to 65535")?
        .map(u16::from);
    let replicas = address
        .setting("replicas", "a count")?
        .map_or(Replicas::OneIfAny, Replicas::Exactly);
    let random = || RandomState::new().hash_one(std::process::id());
    let connect = || {
        let mut cluster = Cluster {
            link: Link::open(
                &address,
                url.starts_with("valkeys://") || url.starts_with("rediss://"),
            )?,
            space: address.path.clone(),
            shards: 0,
            has_witnesses: false,
            replicas,
            types: Default::default(),
            unsent: VecDeque::new(),
            writer: format!("{:016x}{:016x}", random(), random()),
            increments: 0,
            marked_shards: BTreeSet::new(),
        };
        cluster.shards = cluster.agree_on_layout(shards, is_read_only)?.into();
        cluster.place_witnesses(is_read_only)?;
        cluster.read_types().map(|()| cluster)
    };
    let cluster = connect().map_err(|error: Error| failure(&address.shown, error))?;
    Layered::new(cluster, address.shown, is_read_only)
}

impl Cluster {
    /// A key that the whole space has one of.
    fn single(&self, name: &str) -> String {
        format!("atomese:{{{}}}:{name}", self.space)
    }

    fn key(&self, shard: u64, layer: &str, kind: &[u8]) -> Vec<u8> {
        let mut key = format!(
            "atomese:{{{}:{shard}}}:{}:{layer}:",
            self.space,
            layer.len()
        )
        .into_bytes();
        key.extend_from_slice(kind);
        key
    }

    fn atoms_key(&self, shard: u64, layer: &str, tag: TypeTag) -> Vec<u8> {
        self.key(
            shard,
            layer,
            format!("a{:08x}", u32::from_be_bytes(tag)).as_bytes(),
        )
    }

    fn shard(&self, id: &AtomId) -> u64 {
        u64::from_le_bytes(ids::short(id)) % self.shards
    }

    /// Where it is noted that `holder` holds `member`, and the note.
    fn holding(&self, member: &AtomId, holder: &AtomId) -> (u64, [u8; 24]) {
        let mut entry = [0; 24];
        entry[..8].copy_from_slice(&ids::short(member));
        entry[8..].copy_from_slice(holder);
        (
            (self.shard(member) + u64::from(holder[4]) % SPREAD) % self.shards,
            entry,
        )
    }

    /// The first worker to open a space decides its number of shards.
    fn agree_on_layout(&mut self, wanted: Option<u16>, is_read_only: bool) -> Result<u16> {
        let (key, ours) = (
            self.single("layout"),
            format!("{FORMAT} {}", wanted.unwrap_or(DEFAULT_SHARDS)),
        );
        let read = [cmd("GET").arg(&key).clone()];
        let mut stored: Option<String> = self.ask(&read)?.pop().flatten();
        if stored.is_none() {
            let shards = 0..u64::from(wanted.unwrap_or(DEFAULT_SHARDS));
            let looks =
                Vec::from_iter(shards.map(|shard| cmd("EXISTS").arg(self.witness(shard)).clone()));
            let has_remains = self.ask::<bool>(&looks)?.contains(&true);
            if !has_remains && !is_read_only {
                self.send(vec![cmd("SETNX").arg(&key).arg(&ours).clone()])?;
            }
            // Another worker may be making the space just now.
            stored = self.ask(&read)?.pop().flatten();
            if has_remains && stored.is_none() {
                return Err(Error::foreign(LOSS));
            }
        }
        let stored = stored.ok_or_else(|| Error::foreign("there is no such space"))?;
        let mut numbers = stored.split(' ').map(str::parse::<u32>);
        Err(Error::foreign(match (numbers.next(), numbers.next()) {
            (Some(Ok(FORMAT)), Some(Ok(shards @ 1..=0xffff))) => match wanted {
                Some(wanted) if u32::from(wanted) != shards => {
                    format!("the space was made with {shards} shards")
                }
                _ => return Ok(shards as u16),
            },
            (Some(Ok(format)), _) if format > FORMAT => {
                format!(
                    "the space has format {format}, and this release reads format {FORMAT}; use a newer release"
                )
            }
            _ => format!("the key {key} is another program's"),
        }))
    }

    fn witness(&self, shard: u64) -> Vec<u8> {
        tagged_key(format!("{}:{shard}", self.space).as_bytes(), WITNESS)
    }

    /// The space's own witness comes last, and says that all shards have theirs.
    fn place_witnesses(&mut self, is_read_only: bool) -> Result<()> {
        let last = self.single(WITNESS);
        let are_placed = self.ask::<bool>(&[cmd("EXISTS").arg(&last).clone()])? == [true];
        if !are_placed && !is_read_only {
            self.send(
                (0..self.shards)
                    .map(|shard| cmd("SET").arg(self.witness(shard)).arg(1).clone())
                    .collect(),
            )?;
            self.send(vec![cmd("SET").arg(&last).arg(1).clone()])?;
        }
        self.has_witnesses = are_placed || !is_read_only;
        Ok(())
    }

    fn fields(&mut self, name: &str) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let all = cmd("HGETALL").arg(self.single(name)).clone();
        Ok(self.ask(&[all])?.pop().unwrap_or_default())
    }

    fn read_types(&mut self) -> Result<()> {
        for (tag, definition) in self.fields("types")? {
            let tag = TypeTag::try_from(tag).map_err(|_| codec::damaged())?;
            if let std::collections::hash_map::Entry::Vacant(place) = self.types.entry(tag) {
                place.insert(codec::decode_type(&definition)?);
            }
        }
        Ok(())
    }

    /// A pipeline that fails stays in line, so a later barrier can still save it. Replicas are
    /// awaited for each: by the barrier, a failover may have lost what only its primary had.
    fn send_unsent(&mut self) -> Result<()> {
        while let Some(pipeline) = self.unsent.front() {
            run(&mut self.link, pipeline, self.replicas, self.has_witnesses)?;
            self.unsent.pop_front();
        }
        Ok(())
    }

    fn send(&mut self, pipeline: Vec<Cmd>) -> Result<()> {
        self.unsent.push_back(pipeline);
        self.send_unsent()
    }

    fn ask<T: FromRedisValue>(&mut self, commands: &[Cmd]) -> Result<Vec<T>> {
        self.send_unsent()?;
        let replies = run(
            &mut self.link,
            commands,
            Replicas::Exactly(0),
            self.has_witnesses,
        )?;
        replies
            .into_iter()
            .map(|reply| T::from_redis_value(reply).map_err(|_| codec::damaged()))
            .collect()
    }
}

/// Runs commands, and after them looks for the witness of each shard that they touch.
fn run(
    link: &mut Link,
    commands: &[Cmd],
    replicas: Replicas,
    has_witnesses: bool,
) -> Result<Vec<Value>> {
    let tags: foldhash::HashSet<&[u8]> = commands
        .iter()
        .filter(|_| has_witnesses)
        .map(hash_tag)
        .collect();
    let looks = Vec::from_iter(
        tags.into_iter()
            .map(|tag| cmd("EXISTS").arg(tagged_key(tag, WITNESS)).clone()),
    );
    let mut replies = link.run(&Vec::from_iter(commands.iter().chain(&looks)), replicas)?;
    if replies.split_off(commands.len()).contains(&Value::Int(0)) {
        return Err(Error::foreign(LOSS));
    }
    Ok(replies)
}

impl Layers for Cluster {
    type Id = AtomId;

    fn write(&mut self, layer: &str, batch: Batch) -> Result<()> {
        self.write_batch(layer, batch)
    }

    fn find(&mut self, _: &str, graph: &Graph) -> Result<Vec<Option<AtomId>>> {
        Ok(ids::of(graph)?.into_iter().map(Some).collect())
    }

    fn records(&mut self, layer: &str, ids: &[AtomId], plan: &mut Plan<AtomId>) -> Result<()> {
        self.read_records(layer, ids, plan)
    }

    fn list(&mut self, layer: &str, only: Option<Type>, plan: &mut Plan<AtomId>) -> Result<()> {
        self.list_records(layer, only, plan)
    }

    fn holders(&mut self, layer: &str, ids: &[AtomId], only: Option<Type>) -> Result<Vec<AtomId>> {
        self.read_holders(layer, ids, only)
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

    fn remove(&mut self, layer: &str, doomed: &[Doomed<'_, AtomId>]) -> Result<()> {
        self.remove_atoms(layer, doomed)
    }

    fn clear(&mut self, layer: &str) -> Result<()> {
        self.read_types()?;
        let unlink = |shard| {
            let indexes = [b"h", b"v", b"k"].map(|kind| self.key(shard, layer, kind));
            let atoms = Vec::from_iter(
                self.types
                    .keys()
                    .map(|&tag| self.atoms_key(shard, layer, tag)),
            );
            cmd("EVAL")
                .arg("return redis.call('UNLINK', unpack(KEYS))")
                .arg(3 + atoms.len())
                .arg(&indexes)
                .arg(atoms)
                .clone()
        };
        self.send((0..self.shards).map(unlink).collect())
    }

    fn frames(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        let named = |(name, bytes)| {
            Ok((
                String::from_utf8(name).map_err(|_| codec::damaged())?,
                bytes,
            ))
        };
        self.fields("frames")?.into_iter().map(named).collect()
    }

    fn set_frame(&mut self, name: &str, bytes: Option<&[u8]>) -> Result<()> {
        let mut command = cmd(if bytes.is_some() { "HSETNX" } else { "HDEL" });
        command.arg(self.single("frames")).arg(name).arg(bytes);
        self.send(vec![command])
    }

    fn commit(&mut self) -> Result<()> {
        self.send_unsent()
    }

    fn begin(&mut self, is_barrier: bool) {
        self.link.begin(is_barrier);
    }

    fn answer_to(&mut self, session: &Session) {
        self.link.answer_to(session);
    }

    fn finish(&mut self) {
        // Marks that stay behind expire by themselves.
        let unlink = |&shard| {
            cmd("UNLINK")
                .arg(self.key(shard, &self.writer, b"w"))
                .clone()
        };
        let unlinks = Vec::from_iter(self.marked_shards.iter().map(unlink));
        let _ = run(&mut self.link, &unlinks, Replicas::Exactly(0), false);
    }

    fn describe(&mut self) -> Result<String> {
        Ok(format!(
            "format {FORMAT}, {} shards, {} types",
            self.shards,
            self.types.len()
        ))
    }
}
