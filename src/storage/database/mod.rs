//! The back end of `RedbStorageNode`: layers in one crash-safe file.
//!
//! A layer numbers its atoms from 1, members first, and has these sorted maps. Types are numbered too.
//!
//! | Table | Key | Bytes |
//! |---|---|---|
//! | `atoms` | 0, atom | twice the type, plus 1 before a name; the name, or the members |
//! | `hashes` | content hash, atom | |
//! | `types` | type, atom | |
//! | `holders` | member and the holder's type, holder | |
//! | `values` | atom, key | the value |
//! | `count` | 0, the last number that an atom was given | |
//!
//! The file has one map of `type names`, by number, and one of `frames` with their parents.

mod blocks;
mod error;
mod file;
mod intern;

use std::path::Path;

use atomspace::{Error, Result, Type};

use self::blocks::{Key, Transaction, failed, halves, key, under};
pub use self::error::OpenError;
use self::file::Handle;
use super::backend::failure;
use super::records::codec::{self, Bytes, damaged};
use super::records::{Batch, Doomed, Graph, Id, KEYS, Layered, Layers, Plan, Start, ValueVisitor};

const EVERYTHING: [std::ops::RangeInclusive<Key>; 1] = [0..=Key::MAX];
const TYPE_NAMES: &str = "type names";
const FRAMES: &str = "frames";

pub struct Database {
    /// Writes since the last commit. It must be dropped before the handle.
    transaction: Option<Transaction>,
    handle: Handle,
    is_changed: bool,
    /// Why writes that were accepted are lost. No barrier succeeds after that.
    failure: Option<String>,
    /// By their stored numbers.
    types: Vec<Type>,
}

impl Id for u64 {
    #[inline]
    fn distance(self, first: Self) -> Option<usize> {
        self.checked_sub(first)?.try_into().ok()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// A missing file is made at once.
    Write,
    /// A missing file reads as empty, and is made by the first commit.
    WriteLazily,
    WriteExisting,
}

pub fn open(path: &Path, access: Access) -> Result<Layered<Database>, OpenError> {
    open_file(path, access == Access::Read).map_err(OpenError::Loading)
}

fn open_file(path: &Path, is_read_only: bool) -> Result<Layered<Database>> {
    let open = || {
        let handle = Handle::open(path, is_read_only)?;
        let mut database = Database {
            transaction: None,
            handle,
            is_changed: false,
            failure: None,
            types: Vec::new(),
        };
        let mut types = Vec::new();
        database.reading()?.scan(TYPE_NAMES, EVERYTHING, |_, bytes| {
            codec::decode_type(bytes).map(|ty| types.push(ty))
        })?;
        database.types = types;
        Ok(database)
    };
    let opened =
        std::panic::catch_unwind(open).unwrap_or_else(|_| Err(Error::foreign("it is damaged")));
    let database = opened.map_err(|error| failure(path.display(), error))?;
    Layered::new(database, path.display().to_string(), is_read_only)
}

fn table(kind: &str, layer: &str) -> String {
    format!("{kind} {layer}")
}

fn holder_key(member: u64, ty: u64, holder: u64) -> Key {
    key(member << 16 | ty, holder)
}

fn add_record(types: &[Type], plan: &mut Plan<u64>, id: u64, bytes: &[u8]) -> Result<()> {
    let mut bytes = Bytes(bytes);
    let header = bytes.number()?;
    let ty = *types.get(header as usize >> 1).ok_or_else(damaged)?;
    if header & 1 == 1 {
        return plan.add_node(id, ty, bytes.0);
    }
    plan.add_link(id, ty, std::iter::from_fn(|| (!bytes.0.is_empty()).then(|| bytes.number())))
}

impl Database {
    fn reading(&mut self) -> Result<&Transaction> {
        if let Some(cause) = &self.failure {
            return Err(Error::foreign(format!(
                "writes since the last barrier were lost ({cause}); close it and open it again"
            )));
        }
        if self.transaction.is_none() {
            self.transaction = Some(self.handle.begin()?);
        }
        Ok(self.transaction.as_ref().expect("it was just begun"))
    }

    /// If `work` fails, all since the last commit is undone.
    fn changing(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.reading()?;
        self.is_changed = true;
        work(self).inspect_err(|error| {
            self.failure = Some(error.to_string());
            self.transaction = None;
        })
    }

    fn number_of(&self, ty: Type) -> Option<u64> {
        self.types.iter().position(|&known| known == ty).map(|at| at as u64)
    }

    fn write_values(&mut self, layer: &str, batch: Batch, atoms: &[u64]) -> Result<()> {
        let keys = self.intern(KEYS, &batch.keys)?;
        let mut cells = Vec::from_iter(
            batch
                .cells
                .into_iter()
                .map(|it| (key(atoms[it.atom as usize], keys[it.key as usize]), it)),
        );
        cells.sort_by_key(|it| it.0);
        let (values, mut stored) = (table("values", layer), foldhash::HashMap::default());
        let added = cells.iter().filter(|it| it.1.amounts.is_some()).map(|it| it.0..=it.0);
        self.reading()?.scan(&values, added, |key, bytes| {
            stored.insert(key, bytes.to_vec());
            Ok(())
        })?;
        let changes = cells.into_iter().map(|(key, cell)| match cell.start {
            Start::Stored(default) => {
                let mut bytes = stored.remove(&key).unwrap_or(default);
                codec::add(&mut bytes, &cell.amounts.unwrap_or_default());
                (key, Some(bytes))
            }
            Start::Replaced(bytes) => (key, Some(bytes)),
            Start::Removed => (key, None),
        });
        let mut changes: Vec<_> = changes.collect();
        // Two spaces of one name are one record.
        changes.dedup_by_key(|it| it.0);
        self.reading()?.merge(&values, &changes)
    }
}

impl Layers for Database {
    type Id = u64;

    fn write(&mut self, layer: &str, batch: Batch) -> Result<()> {
        self.changing(|this| {
            let atoms = this.intern(layer, &batch.graph)?;
            if batch.cells.is_empty() { Ok(()) } else { this.write_values(layer, batch, &atoms) }
        })
    }

    fn find(&mut self, layer: &str, graph: &Graph) -> Result<Vec<Option<u64>>> {
        Ok(self.look_up(layer, graph)?.into_iter().map(|id| (id != 0).then_some(id)).collect())
    }

    fn records(&mut self, layer: &str, ids: &[u64], plan: &mut Plan<u64>) -> Result<()> {
        let (types, ranges) = (self.types.clone(), ids.iter().map(|&id| key(0, id)..=key(0, id)));
        self.reading()?.scan(&table("atoms", layer), ranges, |id, bytes| {
            add_record(&types, plan, id as u64, bytes)
        })
    }

    fn list(&mut self, layer: &str, only: Option<Type>, plan: &mut Plan<u64>) -> Result<()> {
        let Some(ty) = only else {
            let types = self.types.clone();
            return self.reading()?.scan(
                &table("atoms", layer),
                [key(0, 1)..=key(0, u64::MAX)],
                |id, bytes| add_record(&types, plan, id as u64, bytes),
            );
        };
        let range = self.number_of(ty).map(under);
        let keys = self.reading()?.keys(&table("types", layer), range)?;
        self.records(layer, &Vec::from_iter(keys.into_iter().map(|key| key as u64)), plan)
    }

    fn holders(&mut self, layer: &str, ids: &[u64], only: Option<Type>) -> Result<Vec<u64>> {
        let (first, last) = match only.map(|ty| self.number_of(ty)) {
            Some(None) => return Ok(Vec::new()),
            Some(Some(ty)) => (ty, ty),
            None => (0, 0xffff),
        };
        let ranges =
            ids.iter().map(|&id| holder_key(id, first, 0)..=holder_key(id, last, u64::MAX));
        Ok(self
            .reading()?
            .keys(&table("holders", layer), ranges)?
            .into_iter()
            .map(|key| key as u64)
            .collect())
    }

    fn values(
        &mut self,
        layer: &str,
        atoms: Option<&[u64]>,
        only: Option<u64>,
        visit: ValueVisitor<'_, u64>,
    ) -> Result<()> {
        let range = |&atom: &u64| only.map_or(under(atom), |it| key(atom, it)..=key(atom, it));
        let ranges = atoms
            .unwrap_or_default()
            .iter()
            .map(range)
            .chain(EVERYTHING.into_iter().filter(|_| atoms.is_none()));
        self.reading()?.scan(&table("values", layer), ranges, |key, bytes| {
            visit(halves(key).0, halves(key).1, bytes)
        })
    }

    fn remove(&mut self, layer: &str, doomed: &[Doomed<'_, u64>]) -> Result<()> {
        if doomed.is_empty() {
            return Ok(());
        }
        self.changing(|this| {
            let (mut atoms, mut hashes, mut types, mut holders) =
                (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for &Doomed { id, atom, members } in doomed {
                let ty = this.number_of(atom.atom_type()).ok_or_else(damaged)?;
                atoms.push(key(0, id));
                hashes.push(key(atom.content_hash().into(), id));
                types.push(key(ty, id));
                holders.extend(members.iter().map(|&member| holder_key(member, ty, id)));
            }
            let transaction = this.reading()?;
            let values =
                transaction.keys(&table("values", layer), doomed.iter().map(|it| under(it.id)))?;
            let all = [
                ("atoms", atoms),
                ("hashes", hashes),
                ("types", types),
                ("holders", holders),
                ("values", values),
            ];
            all.into_iter().try_for_each(|(kind, mut keys)| {
                keys.sort_unstable();
                keys.dedup();
                transaction.merge(
                    &table(kind, layer),
                    &Vec::from_iter(keys.into_iter().map(|key| (key, None::<&[u8]>))),
                )
            })
        })
    }

    fn clear(&mut self, layer: &str) -> Result<()> {
        let mut kinds = ["atoms", "hashes", "types", "holders", "values", "count"].into_iter();
        self.changing(|this| kinds.try_for_each(|kind| this.reading()?.clear(&table(kind, layer))))
    }

    fn frames(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut frames = Vec::new();
        self.reading()?.scan(FRAMES, EVERYTHING, |_, bytes| {
            let mut bytes = Bytes(bytes);
            bytes.text().map(|name| frames.push((name.into(), bytes.0.into())))
        })?;
        Ok(frames)
    }

    fn set_frame(&mut self, name: &str, bytes: Option<&[u8]>) -> Result<()> {
        self.changing(|this| {
            let (mut found, mut free, mut record) = (None, 0, Vec::new());
            codec::put_bytes(&mut record, name.as_bytes());
            this.reading()?.scan(FRAMES, EVERYTHING, |key, stored| {
                found = found.or(stored.starts_with(&record).then_some(key));
                free = key.checked_add(1).ok_or_else(damaged)?;
                Ok(())
            })?;
            let record = bytes.map(|bytes| [&record, bytes].concat());
            this.reading()?.merge(FRAMES, &[(found.unwrap_or(free), record)])
        })
    }

    fn commit(&mut self) -> Result<()> {
        if !self.is_changed {
            return Ok(());
        }
        self.changing(|this| match this.transaction.take() {
            Some(Transaction::Write(writing)) => writing.commit().map_err(failed),
            _ => Ok(()),
        })?;
        self.is_changed = false;
        Ok(())
    }

    fn abandon(&mut self) -> Result<()> {
        self.transaction = None;
        self.failure = None;
        self.is_changed = false;
        let mut types = Vec::new();
        self.reading()?.scan(TYPE_NAMES, EVERYTHING, |_, bytes| codec::decode_type(bytes).map(|ty| types.push(ty)))?;
        self.types = types;
        Ok(())
    }

    fn describe(&mut self) -> Result<String> {
        Ok(format!("format {}, {} types", file::FORMAT, self.types.len()))
    }
}
