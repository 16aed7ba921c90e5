//! The back end of `RedbStorageNode`: layers in one crash-safe file.
//!
//! | Module | Job |
//! |---|---|
//! | `schema` | The tables of a layer, and their keys |
//! | `atoms`, `changes` | Finding, adding and removing records and values |
//! | `blocks` | Sorted maps, stored in redb as blocks of many entries |
//! | `file` | Opening, committing, and going on after a failure |
//! | `disk`, `header`, `checksums` | What lies under redb, and checks its pages |

mod atoms;
mod blocks;
mod changes;
mod checksums;
mod disk;
mod error;
mod file;
mod folder;
mod header;
mod schema;

use std::path::Path;

use atomspace::{Result, Type};

use self::blocks::{ALL_KEYS, Transaction, halves, key, with_high};
use self::changes::{Change, RemovedAtom};
pub use self::disk::Disk;
pub use self::error::OpenError;
pub use self::file::Access;
use self::file::DatabaseFile;
pub use self::folder::file_in_folder;
use self::schema::{
    AtomId, FRAMES, TYPE_NAMES, Table, TypeId, atom_key, incoming_key, read_record,
};
use crate::database::schema::value_key;
use crate::error::Fault;
use crate::records::bytes::Reader;
use crate::records::{
    AtomTable, Batch, Layers, RecordSet, RecordStore, Removal, ValueVisitor, codec,
};

/// An open database.
pub struct RedbLayers {
    /// It is declared before the file, since it must be dropped first.
    transaction: Option<Transaction>,
    file: DatabaseFile,
    /// All changes since the last commit. An I/O error undoes the transaction, and they are applied
    /// again to the next.
    changes: Vec<Change>,
    /// How many of the changes the transaction has.
    applied: usize,
    /// The types, by their [`TypeId`].
    types: Vec<Type>,
    /// How many of the types are committed.
    committed_types: usize,
    /// Whether an increment could not be made. The next commit saves the rest, and says so.
    dropped_increment: bool,
}

pub fn open(path: &Path, access: Access) -> Result<RecordStore<RedbLayers>, OpenError> {
    let file = DatabaseFile::open(path, access)?;
    store_of(file, path, access == Access::Read)
        .map_err(|cause| OpenError::while_loading(path, cause))
}

pub fn open_on(disk: Disk, name: &Path) -> Result<RecordStore<RedbLayers>, OpenError> {
    let file = DatabaseFile::open_on(disk, name)?;
    store_of(file, name, false).map_err(|cause| OpenError::while_loading(name, cause))
}

fn store_of(
    mut file: DatabaseFile,
    path: &Path,
    is_read_only: bool,
) -> Result<RecordStore<RedbLayers>> {
    let mut types = Vec::new();
    file.begin_reading()?
        .scan(TYPE_NAMES, ALL_KEYS, |_, bytes| {
            types.push(codec::decode_type(bytes)?);
            Ok(())
        })?;
    let layers = RedbLayers {
        transaction: None,
        file,
        changes: Vec::new(),
        applied: 0,
        dropped_increment: false,
        committed_types: types.len(),
        types,
    };
    RecordStore::new(layers, path.display().to_string(), is_read_only)
}

impl RedbLayers {
    /// A transaction that has all changes so far. It can write if there are any.
    fn transaction(&mut self) -> Result<&Transaction> {
        self.apply_changes()?;
        if self.transaction.is_none() {
            self.transaction = Some(self.file.begin_reading()?);
        }
        Ok(self.transaction.as_ref().expect("it was just begun"))
    }

    fn type_id(&self, ty: Type) -> Option<TypeId> {
        let position = self.types.iter().position(|&known| known == ty)?;
        Some(position as TypeId)
    }
}

impl Layers for RedbLayers {
    type Id = AtomId;

    fn write(&mut self, layer: &str, batch: Batch) -> Result<()> {
        self.accept(Change::Write {
            layer: layer.into(),
            batch: batch.into(),
        })
    }

    fn find(&mut self, layer: &str, table: &AtomTable) -> Result<Vec<Option<AtomId>>> {
        self.apply_changes()?;
        let ids = self.look_up(layer, table)?;
        Ok(ids
            .into_iter()
            .map(|id| (id != AtomId::NONE).then_some(id))
            .collect())
    }

    fn records(
        &mut self,
        layer: &str,
        ids: &[AtomId],
        records: &mut RecordSet<AtomId>,
    ) -> Result<()> {
        self.apply_changes()?;
        let types = self.types.clone();
        let ranges = ids.iter().map(|&id| atom_key(id)..=atom_key(id));
        self.transaction()?
            .scan(&Table::Atoms.of(layer), ranges, |key, bytes| {
                read_record(&types, AtomId::in_key(key), bytes, records)
            })
    }

    fn list(
        &mut self,
        layer: &str,
        only: Option<Type>,
        records: &mut RecordSet<AtomId>,
    ) -> Result<()> {
        self.apply_changes()?;
        let Some(ty) = only else {
            let types = self.types.clone();
            let all = [key(0, 1)..=key(0, u64::MAX)];
            return self
                .transaction()?
                .scan(&Table::Atoms.of(layer), all, |key, bytes| {
                    read_record(&types, AtomId::in_key(key), bytes, records)
                });
        };
        let range = self.type_id(ty).map(with_high);
        let keys = self.transaction()?.keys(&Table::Types.of(layer), range)?;
        let ids: Vec<AtomId> = keys.into_iter().map(AtomId::in_key).collect();
        self.records(layer, &ids, records)
    }

    fn incoming(&mut self, layer: &str, ids: &[AtomId], only: Option<Type>) -> Result<Vec<AtomId>> {
        self.apply_changes()?;
        let types = match only.map(|ty| self.type_id(ty)) {
            Some(Some(ty)) => ty..=ty,
            Some(None) => return Ok(Vec::new()),
            None => 0..=TypeId::from(u16::MAX),
        };
        let ranges = ids.iter().map(|&member| {
            incoming_key(member, *types.start(), AtomId::NONE)
                ..=incoming_key(member, *types.end(), AtomId::MAX)
        });
        let keys = self
            .transaction()?
            .keys(&Table::Incoming.of(layer), ranges)?;
        Ok(keys.into_iter().map(AtomId::in_key).collect())
    }

    fn values(
        &mut self,
        layer: &str,
        atoms: Option<&[AtomId]>,
        only: Option<AtomId>,
        visit: ValueVisitor<'_, AtomId>,
    ) -> Result<()> {
        let table = Table::Values.of(layer);
        let visit = |key, bytes: &[u8]| {
            let (atom, key) = halves(key);
            visit(atom.into(), key.into(), bytes)
        };
        let Some(atoms) = atoms else {
            return self.transaction()?.scan(&table, ALL_KEYS, visit);
        };
        let ranges = atoms.iter().map(|&atom| match only {
            Some(only) => value_key(atom, only)..=value_key(atom, only),
            None => with_high(atom.into()),
        });
        self.transaction()?.scan(&table, ranges, visit)
    }

    fn remove(&mut self, layer: &str, removals: &[Removal<'_, AtomId>]) -> Result<()> {
        if removals.is_empty() {
            return Ok(());
        }
        let mut atoms = Vec::with_capacity(removals.len());
        let mut members = Vec::new();
        for removal in removals {
            members.extend_from_slice(removal.members);
            atoms.push(RemovedAtom {
                id: removal.id,
                ty: removal.atom.atom_type(),
                hash: removal.atom.content_hash(),
                arity: removal.members.len(),
            });
        }
        self.accept(Change::Remove {
            layer: layer.into(),
            atoms,
            members,
        })
    }

    fn clear(&mut self, layer: &str) -> Result<()> {
        self.accept(Change::Clear {
            layer: layer.into(),
        })
    }

    fn frames(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut frames = Vec::new();
        self.transaction()?.scan(FRAMES, ALL_KEYS, |_, bytes| {
            let mut reader = Reader::new(bytes);
            frames.push((reader.text()?.into(), reader.rest.into()));
            Ok(())
        })?;
        Ok(frames)
    }

    fn set_frame(&mut self, name: &str, bytes: Option<&[u8]>) -> Result<()> {
        self.accept(Change::SetFrame {
            name: name.into(),
            bytes: bytes.map(Vec::from),
        })
    }

    fn commit(&mut self) -> Result<()> {
        self.apply_changes()?;
        if let Some(Transaction::Write(writing)) = self.transaction.take()
            && let Err(error) = self.file.commit(writing)
        {
            self.undo_transaction();
            return Err(error);
        }
        self.changes = Vec::new();
        self.applied = 0;
        self.committed_types = self.types.len();
        if std::mem::take(&mut self.dropped_increment) {
            return Err(Fault::NotAddedTo.into());
        }
        Ok(())
    }

    fn abandon(&mut self) -> Result<()> {
        self.changes = Vec::new();
        self.undo_transaction();
        Ok(())
    }

    fn finish(&mut self) {
        self.transaction = None;
        // The file is whole even if compacting it fails.
        let _ = self.file.compact();
    }

    fn describe(&mut self) -> Result<String> {
        Ok(format!(
            "format {}, {} types",
            file::FORMAT,
            self.types.len()
        ))
    }
}
