//! Remembers a node's last small direct calls, so that a loop checks its arguments only once.
//!
//! Making a job costs a fifth of a small launch on a GPU. Running one again costs far less.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::direct::{Given, as_false};
use crate::{Arg, Job, Range};

const MOST_CALLS: usize = 8;

/// A remembered call keeps its arrays alive. Past this size, the kernel's time is what counts.
const LARGEST_ARRAY: usize = 1 << 19;

/// Jobs with the range that they were asked for, the latest first.
#[derive(Default)]
pub struct RecentCalls(Mutex<VecDeque<(Arc<Job>, Range)>>);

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
        let fits = |job: &mut Job| {
            job.kernel().name() == kernel
                && job.kernel().parameters().len() == arguments.len()
                && arguments
                    .clone()
                    .enumerate()
                    .all(|(index, given)| match &given {
                        Given::Arg(argument) => job.accepts(index, argument),
                        Given::False => job.accepts(index, &as_false(job.kernel(), index)),
                        Given::Value(_) => false,
                    })
        };
        self.0.lock().iter_mut().find_map(|(job, asked)| {
            (*asked == range && Arc::get_mut(job).is_some_and(fits)).then(|| Arc::clone(job))
        })
    }

    /// Whether a later call with this argument could be recognised, and is worth it.
    pub fn suits(argument: &Given) -> bool {
        match argument {
            Given::Arg(Arg::Array(array)) => array.root_size() <= LARGEST_ARRAY,
            Given::Arg(Arg::Scalar(_) | Arg::Local(_) | Arg::Null) | Given::False => true,
            Given::Arg(Arg::Output(_) | Arg::Lanes(_)) | Given::Value(_) => false,
        }
    }

    pub fn remember(&self, job: &Arc<Job>, range: Range) {
        let mut calls = self.0.lock();
        calls.truncate(MOST_CALLS - 1);
        calls.push_front((Arc::clone(job), range));
    }
}
