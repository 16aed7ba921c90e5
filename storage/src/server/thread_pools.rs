//! Gives each running query a thread pool of its own, so that a light one never queues behind a
//! heavy one.

use atomspace::Result;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Fault;

#[derive(Default)]
pub struct ThreadPools {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The pools that are not in use, with the largest last.
    idle: Vec<ThreadPool>,
    made: usize,
}

impl ThreadPools {
    pub fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let pool = self.take()?;
        let result = pool.install(work);
        let mut state = self.state.lock();
        state.idle.push(pool);
        state.idle.sort_by_key(ThreadPool::current_num_threads);
        result
    }

    /// The largest idle pool, or a new one. The nth pool gets an nth of the cores.
    fn take(&self) -> Result<ThreadPool> {
        let mut state = self.state.lock();
        if let Some(pool) = state.idle.pop() {
            return Ok(pool);
        }
        state.made += 1;
        let threads = rayon::current_num_threads().div_ceil(state.made);
        ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|_| "atomese-request".into())
            .build()
            .map_err(|error| Fault::Other(error.into()).into())
    }
}
