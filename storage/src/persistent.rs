//! [`Database`]: a redb file that is opened as a space in memory, and saved by commits.

use std::path::Path;
use std::sync::Arc;

use atomspace::{Atom, AtomSpace, Context, Error, Result, Session, types};

use super::backend::{Backend, Exit};
use super::database::{self, Access, OpenError};
use super::records::RecordStore;
use super::records::persistent::PersistentSpace;
use crate::database::RedbLayers;
use crate::frames::FIRST_SPACE;
use crate::node::StorageNode;

/// A database file whose atoms are in memory, as a space that any thread may change.
///
/// ```
/// use atomese_storage::Database;
/// use atomspace::types::ConceptNode;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("pets.redb");
/// let database = Database::open(&path)?;
/// database.space().node(ConceptNode, "cat")?;
/// database.commit()?;
///
/// database.space().node(ConceptNode, "typo")?;
/// database.roll_back()?;
/// database.close()?;
///
/// assert_eq!(Database::open_read_only(&path)?.space().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Dropping it commits and closes it, but cannot report a failure. A panic commits nothing.
/// A frame is saved once the space lists it: `space.add(frame.as_atom())`.
pub struct Database {
    persistent: PersistentSpace<RedbLayers>,
    is_closed: bool,
}

fn load(
    file: RecordStore<RedbLayers>,
    path: &Path,
    context: Context,
) -> Result<PersistentSpace<RedbLayers>, OpenError> {
    crate::node::register();
    PersistentSpace::load(file, context).map_err(|cause| OpenError::while_loading(path, cause))
}

impl Database {
    /// Opens a database. If there is none, the first commit that has a change makes it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(path.as_ref(), Access::WriteLazily)
    }

    /// Opens a database that must exist.
    pub fn open_existing(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(path.as_ref(), Access::WriteExisting)
    }

    /// Opens a database that other readers may share. The space takes queries, but a commit of a
    /// change is an error.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(path.as_ref(), Access::Read)
    }

    fn open_with(path: &Path, access: Access) -> Result<Self, OpenError> {
        Self::of_file(database::open(path, access)?, path)
    }

    fn of_file(file: RecordStore<RedbLayers>, path: &Path) -> Result<Self, OpenError> {
        let space = AtomSpace::with_parents(Some(FIRST_SPACE), &[]).map_err(OpenError::Loading)?;
        Ok(Self {
            persistent: load(file, path, Context::new(&Session::new(), space))?,
            is_closed: false,
        })
    }

    /// The space that holds the database's atoms.
    pub fn space(&self) -> &AtomSpace {
        self.persistent.space()
    }

    /// Makes the present state durable, in a time that depends on what has changed. After a
    /// failure, the file is as it was, and a later commit can succeed.
    pub fn commit(&self) -> Result<()> {
        self.persistent.commit()
    }

    /// Makes the space what it was at the last commit, which reads the whole database again.
    pub fn roll_back(&self) -> Result<()> {
        let mut context = Context::new(&Session::new(), self.space().clone());
        self.persistent.roll_back(&mut context)
    }

    /// Runs [a transaction](AtomSpace::transaction), and commits. If either fails, its changes are undone,
    /// unless the error says that all was saved but one value. Inside another, only the outer one commits.
    pub fn transaction<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&AtomSpace) -> Result<T, E>,
    ) -> Result<T, E> {
        self.persistent.transaction(|| work(self.space()))
    }

    /// Commits, and closes the file. Later changes to its space are not saved.
    pub fn close(mut self) -> Result<()> {
        self.is_closed = true;
        self.persistent.close()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if !self.is_closed {
            let exit = if std::thread::panicking() {
                Exit::Failure
            } else {
                Exit::Success
            };
            let _ = self.persistent.close_after(exit);
        }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}

/// Opens a database on something other than a file, such as a disk that fails on purpose.
pub fn open_on_disk(disk: Arc<dyn redb::StorageBackend>) -> Result<Database, OpenError> {
    let name = Path::new("the database");
    Database::of_file(database::open_on(disk, name)?, name)
}

/// Loads a database into the context's space, and returns an open storage node for it. Each barrier
/// of that node saves all that has changed in the space.
pub fn attach_database(context: &Context, path: &Path, is_read_only: bool) -> Result<Atom> {
    let access = if is_read_only {
        Access::Read
    } else {
        Access::WriteLazily
    };
    let persistent = load(database::open(path, access)?, path, context.fork())?;
    let space = persistent.space().clone();

    let atom = Atom::node(
        types::RedbStorageNode,
        &format!("redb://{}", path.display()),
    )?;
    StorageNode::of(&atom)?.attach(context.session(), Arc::new(persistent), Some(space))?;
    Ok(atom)
}
