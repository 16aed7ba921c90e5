//! A database that is opened as a space.

use std::path::Path;
use std::sync::Arc;

use atomspace::{Atom, AtomSpace, Context, Error, Result, Session, types};

use super::backend::{Backend, Mishap};
use super::database::{self, Access, OpenError};
use super::node::Node;
use super::records::Layered;
use super::records::kept::{FIRST_SPACE, Kept};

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
/// A frame is kept once the space lists it: `space.add(frame.as_atom())`.
pub struct Database {
    kept: Kept<database::Database>,
    is_closed: bool,
}

fn load(
    file: Layered<database::Database>,
    path: &Path,
    context: Context,
) -> Result<Kept<database::Database>, OpenError> {
    super::register();
    Kept::load(file, context).map_err(|cause| OpenError::while_loading(path, cause))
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

    /// Opens a database that other readers may share. The space takes queries, but a commit of a change is an error.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::open_with(path.as_ref(), Access::Read)
    }

    /// Opens a database on another back end than a file, such as one that fails on purpose.
    #[doc(hidden)]
    pub fn open_on(disk: Arc<dyn redb::StorageBackend>) -> Result<Self, OpenError> {
        let name = Path::new("the database");
        Self::over(database::open_on(disk, name)?, name)
    }

    fn open_with(path: &Path, access: Access) -> Result<Self, OpenError> {
        Self::over(database::open(path, access)?, path)
    }

    fn over(file: Layered<database::Database>, path: &Path) -> Result<Self, OpenError> {
        let space = AtomSpace::with_parents(Some(FIRST_SPACE), &[]).map_err(OpenError::Loading)?;
        Ok(Self {
            kept: load(file, path, Context::new(&Session::new(), space))?,
            is_closed: false,
        })
    }

    /// The atoms.
    pub fn space(&self) -> &AtomSpace {
        self.kept.space()
    }

    /// Makes the present state durable, at the cost of what has changed. After a failure, the file is as
    /// it was, and a later commit can succeed.
    pub fn commit(&self) -> Result<()> {
        self.kept.commit()
    }

    /// Makes the space what it was at the last commit, which reads the whole database again.
    pub fn roll_back(&self) -> Result<()> {
        self.kept
            .roll_back(&mut Context::new(&Session::new(), self.space().clone()))
    }

    /// Runs [a transaction](AtomSpace::transaction), and commits if it succeeds.
    pub fn transaction<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&AtomSpace) -> Result<T, E>,
    ) -> Result<T, E> {
        let result = self.space().transaction(|| work(self.space()))?;
        self.commit()?;
        Ok(result)
    }

    /// Commits, and lets go of the file.
    pub fn close(mut self) -> Result<()> {
        self.is_closed = true;
        self.kept.close()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if !self.is_closed {
            let _nobody_to_tell = if std::thread::panicking() {
                self.kept.close_after(Mishap::Failure)
            } else {
                self.kept.close()
            };
        }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}

/// Loads a database into the context's space, and returns the open storage node that keeps the space
/// from then on. Each barrier of the node saves all that has changed.
pub fn keep(context: &Context, path: &Path, is_read_only: bool) -> Result<Atom> {
    let access = if is_read_only {
        Access::Read
    } else {
        Access::WriteLazily
    };
    let kept = load(database::open(path, access)?, path, context.fork())?;
    let space = kept.space().clone();
    let atom = Atom::node(
        types::RedbStorageNode,
        &format!("redb://{}", path.display()),
    )?;
    let node = Node::of(&atom)?;
    node.attach(Arc::new(kept), Some(space))?;
    node.set_owner(context.session());
    Ok(atom)
}
