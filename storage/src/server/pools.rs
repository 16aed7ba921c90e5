//! Gives each running request threads of its own, so that a light one never queues behind a heavy one.

use atomspace::{Error, Result};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

#[derive(Default)]
pub struct Pools(Mutex<State>);

#[derive(Default)]
struct State {
    /// The largest last.
    idle: Vec<ThreadPool>,
    made: usize,
}

impl Pools {
    pub fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let pool = self.take()?;
        let result = pool.install(work);
        let mut state = self.0.lock();
        state.idle.push(pool);
        state.idle.sort_by_key(ThreadPool::current_num_threads);
        result
    }

    /// The nth request that runs at one time gets an nth of the cores.
    fn take(&self) -> Result<ThreadPool> {
        let mut state = self.0.lock();
        if let Some(pool) = state.idle.pop() {
            return Ok(pool);
        }
        state.made += 1;
        let threads = rayon::current_num_threads().div_ceil(state.made);
        ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|_| "atomese-request".into())
            .build()
            .map_err(Error::foreign)
    }
}
