//! Runs a client's query, within its time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atomspace::{Atom, AtomSpace, Error, Result, Value, WaitError};

use super::commands::Client;
use super::{STOP_GRACE, request};
use crate::backend::Question;
use crate::operations;

const MAX_ANSWERS: usize = 64;

/// The results of the latest queries that are not in the space, oldest first.
#[derive(Default)]
pub struct Answers(VecDeque<Answer>);

struct Answer {
    space: AtomSpace,
    query: Atom,
    key: Atom,
    result: Value,
}

impl Answer {
    fn is_to(&self, space: &AtomSpace, question: &Question<'_>) -> bool {
        self.space == *space
            && self.query.same_content(question.query)
            && self.key.same_content(question.key)
    }
}

impl Client<'_> {
    /// Runs a query without adding it to the space.
    fn answer_in_passing(&mut self, question: &Question<'_>) -> Result<Value> {
        let space = self.context.space().clone();
        let is_earlier = |answer: &&Answer| !question.is_fresh && answer.is_to(&space, question);
        let earlier = self
            .shared
            .answers
            .lock()
            .0
            .iter()
            .rfind(is_earlier)
            .map(|answer| answer.result.clone());
        if let Some(earlier) = earlier
            && operations::is_current(&mut self.context, &earlier, false)?
        {
            return Ok(earlier);
        }
        self.context.set_adds_results(false);
        let result = self.context.compute(question.query);
        self.context.set_adds_results(true);
        let result = result?;
        let answer = Answer {
            space,
            query: question.query.clone(),
            key: question.key.clone(),
            result: result.clone(),
        };
        let mut answers = self.shared.answers.lock();
        let oldest = (answers.0.len() == MAX_ANSWERS).then(|| answers.0.pop_front());
        answers.0.push_back(answer);
        drop(answers);
        drop(oldest);
        Ok(result)
    }

    /// Answers `(cog-execute-cache! query key [time-key [#t]])`.
    pub(super) fn execute(&mut self, query: &str, key: &str, rest: &[&str]) -> Result<Value> {
        let query = request::content(&mut self.context, query)?;
        let key = request::content(&mut self.context, key)?;
        let time_key = rest
            .first()
            .filter(|it| it.starts_with('('))
            .map(|it| request::content(&mut self.context, it));
        let (time_key, is_fresh) = (time_key.transpose()?, rest.last() == Some(&"#t"));
        let question = Question {
            query: &query,
            key: &key,
            time_key: time_key.as_ref(),
            is_fresh,
        };
        let is_in_passing = query.is_executable() && self.context.space().find(&query).is_none();
        let shared = self.shared;
        let result = shared.pools.run(|| match self.proxy() {
            None if is_in_passing => self.answer_in_passing(&question),
            proxy => {
                let backend = proxy
                    .or_else(|| shared.kept())
                    .unwrap_or_else(|| Arc::new(crate::Null));
                operations::answer(&mut self.context, &*backend, &question)
            }
        });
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
            Error::foreign(format!(
                "the request took longer than the limit of {timeout:?}"
            ))
        })
    }
}
