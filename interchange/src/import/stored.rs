//! Imports into a file, a database, a server or a cluster.

use atomspace::{AtomSpace, Context, Result, Session};
use storage::Storage;

use super::passes::CheckedFile;
use super::{Import, Report};
use crate::tuning::BATCHES_PER_SAVE;

impl Import {
    /// Adds the file's atoms and values to a store, and makes them durable. A bad record or an
    /// interrupt leaves the store as it was.
    ///
    /// A large file is read again after it has been checked, and stored in parts, so that it need
    /// not fit in memory.
    pub fn store(&self, session: &Session, storage: &Storage) -> Result<Report> {
        let is_large = self.is_large();
        let checked = CheckedFile::new(self, session, is_large)?;
        if self.is_dry_run {
            return Ok(checked.report);
        }
        let mut part = Context::new(session, AtomSpace::new());
        let mut batches = 0;
        let report = checked.for_each_batch(|batch, keys| {
            batch.add_to(&part, keys)?;
            batches += 1;
            if is_large && batches % BATCHES_PER_SAVE == 0 {
                let full = part.set_space(AtomSpace::new());
                storage.store_space(&full)?;
                free_in_background(full);
            }
            Ok(())
        })?;
        let last = part.set_space(AtomSpace::new());
        storage.store_space(&last)?;
        storage.barrier()?;
        free_in_background(last);
        Ok(report)
    }
}

/// Freeing the atoms takes a quarter of an import's time, and nobody need wait for it.
fn free_in_background(space: AtomSpace) {
    // If no thread can start, the space is freed here.
    let _ = std::thread::Builder::new().spawn(move || drop(space));
}
