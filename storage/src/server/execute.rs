//! Runs a client's query, and keeps each request within its time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atomspace::{Atom, AtomSpace, Context, Result, Session, Value, WaitError};

use super::commands::Client;
use super::error::RequestError;
use super::{RunningRequest, arguments};
use crate::backend::QueryRequest;
use crate::node::proxy::Null;
use crate::operations;
use crate::tuning::server::{MAX_CACHED_ANSWERS, STOP_GRACE};

/// The results of the latest queries that are not in the space. Such a query has no atom to cache
/// its result on.
#[derive(Default)]
pub struct AnswerCache {
    /// The oldest first.
    answers: VecDeque<Answer>,
}

struct Answer {
    space: AtomSpace,
    query: Atom,
    key: Atom,
    result: Value,
}

impl AnswerCache {
    fn get(&self, space: &AtomSpace, request: &QueryRequest<'_>) -> Option<Value> {
        let answer = self.answers.iter().rfind(|answer| {
            answer.space == *space
                && answer.query.same_content(request.query)
                && answer.key.same_content(request.key)
        })?;
        Some(answer.result.clone())
    }

    /// Returns the answer that had to make room, so that it can be freed outside the lock.
    fn add(&mut self, answer: Answer) -> Option<Answer> {
        self.answers.push_back(answer);
        if self.answers.len() > MAX_CACHED_ANSWERS {
            self.answers.pop_front()
        } else {
            None
        }
    }
}

/// Waits while threads that a request has started are still running, unless `gives_up` says to
/// stop.
fn await_other_threads(session: &Session, gives_up: impl Fn() -> bool) {
    while session.participants() > 1 && !gives_up() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Client<'_> {
    /// Answers `(cog-execute-cache! query key [time-key [#t]])`.
    pub(super) fn execute(&mut self, query: &str, key: &str, rest: &[&str]) -> Result<Value> {
        let query = arguments::detached_atom(&mut self.context, query)?;
        let key = arguments::detached_atom(&mut self.context, key)?;
        let time_key = match rest.first() {
            Some(text) if text.starts_with('(') => {
                Some(arguments::detached_atom(&mut self.context, text)?)
            }
            _ => None,
        };
        let request = QueryRequest {
            query: &query,
            key: &key,
            time_key: time_key.as_ref(),
            is_fresh: rest.last() == Some(&"#t"),
        };

        let shared = self.shared;
        let result = shared.thread_pools.run(|| self.answer_query(&request));
        let session = self.context.session();
        await_other_threads(session, || session.is_interrupted());
        if result.is_ok() && session.is_interrupted() {
            return Err(WaitError::Interrupted.into());
        }
        result
    }

    fn answer_query(&mut self, request: &QueryRequest<'_>) -> Result<Value> {
        let proxy = self.shared.proxy();
        let query = request.query;
        if proxy.is_none() && query.is_executable() && self.context.space().find(query).is_none() {
            return self.answer_without_adding(request);
        }
        let store = proxy.or_else(|| self.shared.database());
        let store = store.unwrap_or_else(|| Arc::new(Null));
        operations::answer(&mut self.context, &*store, request)
    }

    /// Runs a query, and adds neither it nor its results to the space.
    fn answer_without_adding(&mut self, request: &QueryRequest<'_>) -> Result<Value> {
        let space = self.context.space().clone();
        if !request.is_fresh {
            let cached = self.shared.answers.lock().get(&space, request);
            if let Some(cached) = cached
                && operations::is_current(&mut self.context, &cached, false)?
            {
                return Ok(cached);
            }
        }

        self.context.set_adds_results(false);
        let result = self.context.compute(request.query);
        self.context.set_adds_results(true);
        let result = result?;

        let answer = Answer {
            space,
            query: request.query.clone(),
            key: request.key.clone(),
            result: result.clone(),
        };
        let _evicted = self.shared.answers.lock().add(answer);
        Ok(result)
    }

    /// Does `work`, which the watchdog interrupts if it takes too long. Any request needs this,
    /// since reading a value can run code.
    pub(super) fn with_timeout<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let timeout = self.shared.options.timeout;
        let session = self.context.session().clone();
        *self.handle.running.lock() = Some(RunningRequest {
            session: session.clone(),
            deadline: Instant::now().checked_add(timeout),
        });
        let result = work(self);
        *self.handle.running.lock() = None;
        if !session.is_interrupted() {
            return result;
        }

        // The request's threads stay interrupted. Later requests get a flag of their own.
        let deadline = Instant::now() + STOP_GRACE;
        await_other_threads(&self.handle.session, || Instant::now() > deadline);
        self.context = Context::new(&self.handle.session.for_call(), self.shared.space.clone());
        result.map_err(|_| RequestError::TimedOut(timeout).into())
    }
}
