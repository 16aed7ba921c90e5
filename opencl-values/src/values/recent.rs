//! Remembers a node's last small direct calls, so that a loop checks its arguments only once.
//!
//! Making a job costs a fifth of a small launch on a GPU. Running one again costs far less.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::direct::{Given, false_for};
use crate::tuning::{MAX_RECENT_CALL_BYTES, MAX_RECENT_CALLS};
use crate::{Arg, Job, Range};

#[derive(Default)]
pub struct RecentCalls {
    /// The latest is first.
    calls: Mutex<VecDeque<Call>>,
}

struct Call {
    job: Arc<Job>,
    /// The range that was asked for, before its defaults were filled in.
    range: Range,
}

impl RecentCalls {
    /// The job of a call that differs at most in its numbers, with those brought up to date.
    /// A job that anybody else still has is left alone.
    #[inline]
    pub fn find(
        &self,
        kernel: &str,
        arguments: &(impl ExactSizeIterator<Item = Given> + Clone),
        range: Range,
    ) -> Option<Arc<Job>> {
        for call in self.calls.lock().iter_mut() {
            if call.range == range
                && let Some(job) = Arc::get_mut(&mut call.job)
                && job.kernel().name() == kernel
                && accepts_all(job, arguments.clone())
            {
                return Some(Arc::clone(&call.job));
            }
        }
        None
    }

    /// Whether a later call with this argument could be recognised, and is worth it.
    pub fn can_remember(argument: &Given) -> bool {
        match argument {
            Given::Arg(Arg::Array(array)) => array.root_size() <= MAX_RECENT_CALL_BYTES,
            Given::Arg(Arg::Scalar(_) | Arg::Local(_) | Arg::Null) | Given::False => true,
            Given::Arg(Arg::Output(_) | Arg::Lanes(_)) | Given::Value(_) => false,
        }
    }

    pub fn remember(&self, job: &Arc<Job>, range: Range) {
        let mut calls = self.calls.lock();
        calls.truncate(MAX_RECENT_CALLS - 1);
        calls.push_front(Call {
            job: Arc::clone(job),
            range,
        });
    }
}

#[inline]
fn accepts_all(job: &mut Job, arguments: impl ExactSizeIterator<Item = Given>) -> bool {
    if job.kernel().parameters().len() != arguments.len() {
        return false;
    }
    for (index, given) in arguments.enumerate() {
        let is_accepted = match &given {
            Given::Arg(argument) => job.accepts(index, argument),
            Given::False => job.accepts(index, &false_for(job.kernel(), index)),
            Given::Value(_) => false,
        };
        if !is_accepted {
            return false;
        }
    }
    true
}
