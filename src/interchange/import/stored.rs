//! Imports into a file, a database, a server or a cluster.

use atomspace::{AtomSpace, Context, Result, Session};

use super::{Import, Report};
use crate::storage::Storage;

/// A file up to this size is held in memory whole.
const LARGEST_HELD: u64 = 64 << 20;
/// A larger one is stored so many batches at a time.
const BATCHES_IN_PART: usize = 16;

impl Import {
    /// Adds the file's atoms and values to a store, and makes them durable. A bad record or an
    /// interrupt leaves the store as it was.
    ///
    /// A large file is read twice, to check it and then to store it in parts, so that it need not
    /// fit in memory.
    pub fn store(&self, session: &Session, storage: &Storage) -> Result<Report> {
        let is_large = self.path.metadata().is_ok_and(|it| it.is_file() && it.len() > LARGEST_HELD);
        let mut part = Context::new(session, AtomSpace::new());
        let report = if is_large {
            self.read(session, false, &mut |_| Ok(()))?;
            let mut count = 0;
            self.read(&Session::new(), false, &mut |batch| {
                batch.add_to(&part)?;
                count += 1;
                match count % BATCHES_IN_PART {
                    0 => hand_over(&mut part, |space| storage.store_space(space)),
                    _ => Ok(()),
                }
            })?
        } else {
            self.run(&part)?
        };
        hand_over(&mut part, |space| storage.store_space(space).and_then(|()| storage.barrier()))?;
        Ok(report)
    }
}

/// Stores the context's space, and gives it an empty one.
fn hand_over(part: &mut Context, store: impl FnOnce(&AtomSpace) -> Result<()>) -> Result<()> {
    let space = part.set_space(AtomSpace::new());
    store(&space)?;
    // Freeing the atoms takes a quarter of the time, and nobody need wait for it.
    let _freed_here_instead = std::thread::Builder::new().spawn(move || drop(space));
    Ok(())
}
