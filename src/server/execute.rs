//! Runs a client's query, within its time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use atomspace::{Error, Result, Value, WaitError};

use super::commands::Client;
use super::{STOP_GRACE, request};
use crate::storage::backend::Question;
use crate::storage::operations;

impl Client<'_> {
    /// Answers `(cog-execute-cache! query key [time-key [#t]])`.
    pub(super) fn execute(&mut self, query: &str, key: &str, rest: &[&str]) -> Result<Value> {
        let (query, key) =
            (request::atom(&mut self.context, query)?, request::content(&mut self.context, key)?);
        let time_key = rest
            .first()
            .filter(|it| it.starts_with('('))
            .map(|it| request::content(&mut self.context, it));
        let (time_key, is_fresh) = (time_key.transpose()?, rest.last() == Some(&"#t"));
        let backend = self.proxy().unwrap_or_else(|| Arc::new(crate::storage::Null));
        let question = Question { query: &query, key: &key, time_key: time_key.as_ref(), is_fresh };
        let result = operations::answer(&mut self.context, &*backend, &question);
        // The threads that a request starts are part of it.
        while self.visitor.session.participants() > 1 && !self.visitor.session.is_interrupted() {
            std::thread::sleep(Duration::from_millis(1));
        }
        match result {
            Ok(_) if self.visitor.session.is_interrupted() => Err(WaitError::Interrupted.into()),
            result => result,
        }
    }

    /// Does `work`, which is interrupted if it takes too long. Loading a value can run code too.
    pub(super) fn timed<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (session, timeout) = (&self.visitor.session, self.shared.options.timeout);
        *self.visitor.deadline.lock() = Instant::now().checked_add(timeout);
        let result = work(self);
        *self.visitor.deadline.lock() = None;
        if !session.is_interrupted() {
            return result;
        }
        let deadline = Instant::now() + STOP_GRACE;
        while session.participants() > 1 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        session.resume();
        result.map_err(|_| {
            Error::foreign(format!("the request took longer than the limit of {timeout:?}"))
        })
    }
}
