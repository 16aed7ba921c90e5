//! What the query engine needs from the layer that executes atoms.

use tensor::Runtime;

use super::{Engine, PatternCache};
use crate::error::{Result, WaitError};
use crate::session::Session;
use crate::store::{Atom, AtomSpace};
use crate::value::{Value, Vector};

/// One thread's means to execute atoms for a query. [`Context`](crate::Context) implements it.
pub(crate) trait Executor: Send + Sync {
    /// The space that is searched.
    fn space(&self) -> &AtomSpace;

    /// The session, which can interrupt a search and owns the relation cache.
    fn session(&self) -> &Session;

    /// The runtime that places a join on the CPU or on a device.
    fn runtime(&self) -> Runtime<'_>;

    /// Which engine runs the queries that both can.
    fn engine(&self) -> Engine;

    /// The patterns that were compiled for this executor's earlier queries.
    fn pattern_cache(&mut self) -> &mut PatternCache;

    /// An executor for another thread, with the same session and space.
    fn for_another_thread(&self) -> Box<dyn Executor>;

    /// Evaluates a test whose variables are filled in. What it computes is not added to the space.
    fn evaluate_test(&mut self, test: &Atom) -> Result<bool>;

    /// Evaluates a call of a `GroundedPredicate` that was found in the space.
    fn evaluate_call(&mut self, call: &Atom) -> Result<bool>;

    /// Executes a part of a Filter's input.
    fn execute_part(&mut self, part: &Atom) -> Result<Value>;

    /// The members of a link or of any kind of LinkValue. A stream is sampled for them.
    fn members_of(&mut self, value: &Value) -> Result<Option<Vector<Value>>>;

    /// Fails if the session has been interrupted.
    fn check_interrupt(&self) -> Result<()> {
        if self.session().is_interrupted() {
            return Err(WaitError::Interrupted.into());
        }
        Ok(())
    }
}
