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
mod checksums;
mod disk;
mod error;
mod file;
mod header;
mod intern;

use std::borrow::Cow;
use std::path::Path;

use atomspace::{Atom, Result, Type};

use self::blocks::{Key, Transaction, halves, key, under};
pub use self::disk::Disk;
pub use self::error::OpenError;
use self::file::Handle;
use super::records::codec::{self, Bytes, damaged};
use super::records::{Batch, Doomed, Graph, Id, KEYS, Layered, Layers, Plan, Start, ValueVisitor};

const EVERYTHING: [std::ops::RangeInclusive<Key>; 1] = [0..=Key::MAX];
const TYPE_NAMES: &str = "type names";
const FRAMES: &str = "frames";

pub struct Database {
    /// It must be dropped before the handle.
    transaction: Option<Transaction>,
    handle: Handle,
    /// All that was accepted since the last commit.
    steps: Vec<Step>,
    /// How many of them the transaction has. A failure undoes them all, and they are applied again.
    applied: usize,
    /// By their stored numbers.
    types: Vec<Type>,
    stored_types: usize,
}

enum Step {
    Write {
        layer: String,
        batch: Box<Batch>,
    },
    Remove {
        layer: String,
        atoms: Vec<(u64, Atom)>,
        holdings: Vec<(u64, Type, u64)>,
    },
    Clear {
        layer: String,
    },
    SetFrame {
        name: String,
        bytes: Option<Vec<u8>>,
    },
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
    over(Handle::open(path, access)?, path, access == Access::Read)
}

pub fn open_on(disk: Disk, name: &Path) -> Result<Layered<Database>, OpenError> {
    over(Handle::open_on(disk, name)?, name, false)
}

fn over(
    mut handle: Handle,
    path: &Path,
    is_read_only: bool,
) -> Result<Layered<Database>, OpenError> {
    let open = || {
        let mut types = Vec::new();
        handle
            .begin_reading()?
            .scan(TYPE_NAMES, EVERYTHING, |_, bytes| {
                codec::decode_type(bytes).map(|ty| types.push(ty))
            })?;
        let database = Database {
            transaction: None,
            handle,
            steps: Vec::new(),
            applied: 0,
            stored_types: types.len(),
            types,
        };
        Layered::new(database, path.display().to_string(), is_read_only)
    };
    open().map_err(|cause| OpenError::while_loading(path, cause))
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
    plan.add_link(
        id,
        ty,
        std::iter::from_fn(|| (!bytes.0.is_empty()).then(|| bytes.number())),
    )
}

impl Database {
    /// A transaction that has all steps so far.
    fn reading(&mut self) -> Result<&Transaction> {
        self.apply_steps()?;
        if self.transaction.is_none() {
            self.transaction = Some(self.handle.begin_reading()?);
        }
        Ok(self.transaction.as_ref().expect("it was just begun"))
    }

    fn apply_steps(&mut self) -> Result<()> {
        if self.applied == self.steps.len() {
            return Ok(());
        }
        let steps = std::mem::take(&mut self.steps);
        let first = std::mem::take(&mut self.applied);
        let mut apply = || {
            if first == 0 {
                self.transaction = None;
                self.transaction = Some(self.handle.begin_writing()?);
            }
            steps[first..].iter().try_for_each(|step| self.apply(step))
        };
        let outcome = apply();
        self.applied = steps.len();
        self.steps = steps;
        outcome.inspect_err(|_| self.start_over())
    }

    fn apply(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Write { layer, batch } => {
                let atoms = self.intern(layer, &batch.graph)?;
                if batch.cells.is_empty() {
                    Ok(())
                } else {
                    self.write_values(layer, batch, &atoms)
                }
            }
            Step::Remove {
                layer,
                atoms,
                holdings,
            } => self.remove_records(layer, atoms, holdings),
            Step::Clear { layer } => {
                let mut kinds =
                    ["atoms", "hashes", "types", "holders", "values", "count"].into_iter();
                kinds.try_for_each(|kind| self.reading()?.clear(&table(kind, layer)))
            }
            Step::SetFrame { name, bytes } => self.write_frame(name, bytes.as_deref()),
        }
    }

    fn accept(&mut self, step: Step) -> Result<()> {
        self.steps.push(step);
        self.apply_steps()
    }

    fn start_over(&mut self) {
        self.transaction = None;
        self.applied = 0;
        self.types.truncate(self.stored_types);
        self.handle.start_over();
    }

    fn remove_records(
        &mut self,
        layer: &str,
        doomed: &[(u64, Atom)],
        holdings: &[(u64, Type, u64)],
    ) -> Result<()> {
        let number = |ty| self.number_of(ty).ok_or_else(damaged);
        let (mut atoms, mut hashes, mut types, mut holders) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (id, atom) in doomed {
            atoms.push(key(0, *id));
            hashes.push(key(atom.content_hash().into(), *id));
            types.push(key(number(atom.atom_type())?, *id));
        }
        for &(member, ty, holder) in holdings {
            holders.push(holder_key(member, number(ty)?, holder));
        }
        let transaction = self.reading()?;
        let values = transaction.keys(
            &table("values", layer),
            doomed.iter().map(|&(id, _)| under(id)),
        )?;
        for (kind, mut keys) in [
            ("atoms", atoms),
            ("hashes", hashes),
            ("types", types),
            ("holders", holders),
            ("values", values),
        ] {
            keys.sort_unstable();
            keys.dedup();
            transaction.merge(
                &table(kind, layer),
                &Vec::from_iter(keys.into_iter().map(|key| (key, None::<&[u8]>))),
            )?;
        }
        Ok(())
    }

    fn write_frame(&mut self, name: &str, bytes: Option<&[u8]>) -> Result<()> {
        let (mut found, mut free, mut record) = (None, 0, Vec::new());
        codec::put_bytes(&mut record, name.as_bytes());
        self.reading()?.scan(FRAMES, EVERYTHING, |key, stored| {
            found = found.or(stored.starts_with(&record).then_some(key));
            free = key.checked_add(1).ok_or_else(damaged)?;
            Ok(())
        })?;
        let record = bytes.map(|bytes| [&record, bytes].concat());
        self.reading()?
            .merge(FRAMES, &[(found.unwrap_or(free), record)])
    }

    fn number_of(&self, ty: Type) -> Option<u64> {
        self.types
            .iter()
            .position(|&known| known == ty)
            .map(|at| at as u64)
    }

    fn write_values(&mut self, layer: &str, batch: &Batch, atoms: &[u64]) -> Result<()> {
        let keys = self.intern(KEYS, &batch.keys)?;
        let mut cells = Vec::from_iter(
            batch
                .cells
                .iter()
                .map(|it| (key(atoms[it.atom as usize], keys[it.key as usize]), it)),
        );
        cells.sort_by_key(|it| it.0);
        let (values, mut stored) = (table("values", layer), foldhash::HashMap::default());
        let added = cells
            .iter()
            .filter(|it| it.1.amounts.is_some())
            .map(|it| it.0..=it.0);
        self.reading()?.scan(&values, added, |key, bytes| {
            stored.insert(key, bytes.to_vec());
            Ok(())
        })?;
        let changes = cells.into_iter().map(|(key, cell)| match &cell.start {
            Start::Stored(default) => {
                let mut bytes = stored.remove(&key).unwrap_or_else(|| default.clone());
                codec::add(&mut bytes, cell.amounts.as_deref().unwrap_or_default());
                (key, Some(Cow::Owned(bytes)))
            }
            Start::Replaced(bytes) => (key, Some(Cow::Borrowed(&bytes[..]))),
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
        self.accept(Step::Write {
            layer: layer.into(),
            batch: batch.into(),
        })
    }

    fn find(&mut self, layer: &str, graph: &Graph) -> Result<Vec<Option<u64>>> {
        self.apply_steps()?;
        Ok(self
            .look_up(layer, graph)?
            .into_iter()
            .map(|id| (id != 0).then_some(id))
            .collect())
    }

    fn records(&mut self, layer: &str, ids: &[u64], plan: &mut Plan<u64>) -> Result<()> {
        self.apply_steps()?;
        let (types, ranges) = (
            self.types.clone(),
            ids.iter().map(|&id| key(0, id)..=key(0, id)),
        );
        self.reading()?
            .scan(&table("atoms", layer), ranges, |id, bytes| {
                add_record(&types, plan, id as u64, bytes)
            })
    }

    fn list(&mut self, layer: &str, only: Option<Type>, plan: &mut Plan<u64>) -> Result<()> {
        self.apply_steps()?;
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
        self.records(
            layer,
            &Vec::from_iter(keys.into_iter().map(|key| key as u64)),
            plan,
        )
    }

    fn holders(&mut self, layer: &str, ids: &[u64], only: Option<Type>) -> Result<Vec<u64>> {
        self.apply_steps()?;
        let (first, last) = match only.map(|ty| self.number_of(ty)) {
            Some(None) => return Ok(Vec::new()),
            Some(Some(ty)) => (ty, ty),
            None => (0, 0xffff),
        };
        let ranges = ids
            .iter()
            .map(|&id| holder_key(id, first, 0)..=holder_key(id, last, u64::MAX));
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
        self.reading()?
            .scan(&table("values", layer), ranges, |key, bytes| {
                visit(halves(key).0, halves(key).1, bytes)
            })
    }

    fn remove(&mut self, layer: &str, doomed: &[Doomed<'_, u64>]) -> Result<()> {
        if doomed.is_empty() {
            return Ok(());
        }
        let atoms = doomed
            .iter()
            .map(|record| (record.id, record.atom.clone()))
            .collect();
        let holdings = doomed.iter().flat_map(|record| {
            record
                .members
                .iter()
                .map(|&member| (member, record.atom.atom_type(), record.id))
        });
        self.accept(Step::Remove {
            layer: layer.into(),
            atoms,
            holdings: holdings.collect(),
        })
    }

    fn clear(&mut self, layer: &str) -> Result<()> {
        self.accept(Step::Clear {
            layer: layer.into(),
        })
    }

    fn frames(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut frames = Vec::new();
        self.reading()?.scan(FRAMES, EVERYTHING, |_, bytes| {
            let mut bytes = Bytes(bytes);
            bytes
                .text()
                .map(|name| frames.push((name.into(), bytes.0.into())))
        })?;
        Ok(frames)
    }

    fn set_frame(&mut self, name: &str, bytes: Option<&[u8]>) -> Result<()> {
        self.accept(Step::SetFrame {
            name: name.into(),
            bytes: bytes.map(Vec::from),
        })
    }

    fn commit(&mut self) -> Result<()> {
        self.apply_steps()?;
        if let Some(Transaction::Write(writing)) = self.transaction.take() {
            self.handle
                .commit(writing)
                .inspect_err(|_| self.start_over())?;
        }
        self.steps = Vec::new();
        self.applied = 0;
        self.stored_types = self.types.len();
        Ok(())
    }

    fn abandon(&mut self) -> Result<()> {
        self.steps = Vec::new();
        self.start_over();
        Ok(())
    }

    fn finish(&mut self) {
        self.transaction = None;
        let _whole_even_so = self.handle.compact();
    }

    fn describe(&mut self) -> Result<String> {
        Ok(format!(
            "format {}, {} types",
            file::FORMAT,
            self.types.len()
        ))
    }
}
