//! How the runtime finds devices, and how it gets a GPU ready without holding up its caller.
//!
//! Starting a GPU and building its programs takes up to a second. One background thread does both,
//! while the work that is to move there goes on running on the CPU.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::backend::{Backend, Build, Data, Monitor};
use crate::error::{Error, Result};
use crate::tuning::{
    BUILD_TIME, GPU_START_TIME, MAX_REMEMBERED_BUILDS, MIN_WORK_FOR_START, START_POLL_INTERVAL,
};

/// What a crate of devices offers to the runtime.
pub trait DeviceProvider: Sync {
    /// Opens the device that a name picks: `gpu`, or anything else that `--device` takes.
    fn open(&self, name: &str) -> Result<Arc<dyn Backend>>;

    /// The device that has a copy of a vector on the host.
    fn holder_of_copy(&self, data: &Data) -> Option<Arc<dyn Backend>>;

    /// Sees to it that [`Devices::stop`] and [`Devices::wait_until_idle`] are called before the
    /// process ends. It is called on the thread that asks for the GPU, before the GPU is started.
    fn guard_exit(&self);
}

/// The devices of one provider, and the GPU among them that automatic placement uses.
pub struct Devices {
    provider: OnceLock<&'static dyn DeviceProvider>,
    /// The work that ran on the CPU only because no GPU had been started.
    forgone_work: AtomicU64,
    state: Mutex<State>,
    state_changed: Condvar,
}

struct State {
    gpu: Gpu,
    /// What the background thread has yet to build.
    queue: VecDeque<Build>,
    /// What has been queued at some time. All of it is built whenever the thread is idle.
    requested: BTreeSet<BuildKey>,
    /// Whether the background thread runs. It ends when the queue is empty.
    is_busy: bool,
    /// Whether the process is ending.
    is_stopped: bool,
}

enum Gpu {
    NotStarted,
    Starting { since: Instant },
    Open(Arc<dyn Backend>),
    Missing,
}

/// The hash of a kernel, a routine or a whole algorithm. A collision costs only a wait for a build.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BuildKey(u64);

impl BuildKey {
    pub fn of(what: impl Hash) -> Self {
        Self(foldhash::fast::FixedState::default().hash_one(what))
    }
}

/// Whether some work can have the GPU.
pub(super) enum Availability {
    Ready(Arc<dyn Backend>),
    /// The work would be over before the GPU is ready for it.
    Later,
    /// There has been too little work to start a GPU for.
    NotWorthStarting,
    Missing,
}

/// This belongs to the process, because a driver is loaded and a GPU is started once in each.
static DEVICES: Devices = Devices::new();

impl Devices {
    /// Devices that have no provider yet.
    pub const fn new() -> Self {
        Self {
            provider: OnceLock::new(),
            forgone_work: AtomicU64::new(0),
            state: Mutex::new(State {
                gpu: Gpu::NotStarted,
                queue: VecDeque::new(),
                requested: BTreeSet::new(),
                is_busy: false,
                is_stopped: false,
            }),
            state_changed: Condvar::new(),
        }
    }

    /// The devices that [`Options`](super::Options) have by default.
    pub const fn of_process() -> &'static Self {
        &DEVICES
    }

    /// Lets graphs run on a provider's devices. Only the first call has an effect.
    pub fn register(&self, provider: &'static dyn DeviceProvider) {
        self.provider.get_or_init(|| provider);
    }

    /// Lets no further start or build begin. Returns whether one is still under way.
    pub fn stop(&self) -> bool {
        let mut state = self.state.lock();
        state.is_stopped = true;
        state.is_busy
    }

    /// Waits until no start or build is under way, or until the deadline.
    pub fn wait_until_idle(&self, deadline: Instant) {
        self.state_changed.wait_while_until(
            &mut self.state.lock(),
            |state| state.is_busy,
            deadline,
        );
    }

    pub(super) fn open(&self, name: &str) -> Result<Arc<dyn Backend>> {
        match self.provider.get() {
            Some(provider) => provider.open(name),
            None => Err(Error::NoBackend { name: name.into() }),
        }
    }

    /// The device that has the elements, or a copy of them.
    pub(super) fn holder_of(&self, data: &Data) -> Option<Arc<dyn Backend>> {
        match data {
            Data::Device(data) => Some(data.device()),
            on_host => self.provider.get()?.holder_of_copy(on_host),
        }
    }

    pub(super) fn add_forgone_work(&self, work: u64) {
        self.forgone_work.fetch_add(work, Relaxed);
    }

    /// The GPU, for `work` that needs the programs of `key`. The call waits for a start only if
    /// that is expected to end within `patience`, and then for no longer than that.
    pub(super) fn gpu_for(
        &'static self,
        key: BuildKey,
        work: u64,
        patience: Duration,
        monitor: Monitor<'_>,
    ) -> Result<Availability> {
        let mut state = self.state.lock();
        let start_time = match &state.gpu {
            Gpu::Missing => return Ok(Availability::Missing),
            Gpu::NotStarted
                if self.forgone_work.load(Relaxed).saturating_add(work) < MIN_WORK_FOR_START =>
            {
                return Ok(Availability::NotWorthStarting);
            }
            Gpu::NotStarted => GPU_START_TIME,
            // A start that is overdue is guessed to need a quarter of its time again.
            Gpu::Starting { since } => {
                let elapsed = since.elapsed();
                GPU_START_TIME.saturating_sub(elapsed).max(elapsed / 4)
            }
            Gpu::Open(gpu) if !state.is_busy && state.requested.contains(&key) => {
                return Ok(Availability::Ready(Arc::clone(gpu)));
            }
            Gpu::Open(_) => Duration::ZERO,
        };
        if patience < start_time + BUILD_TIME {
            return Ok(Availability::Later);
        }

        self.wake(&mut state);
        let waiting_since = Instant::now();
        loop {
            match &state.gpu {
                Gpu::Open(gpu) => return Ok(Availability::Ready(Arc::clone(gpu))),
                Gpu::Missing => return Ok(Availability::Missing),
                Gpu::Starting { .. } if waiting_since.elapsed() < patience => monitor.check()?,
                Gpu::Starting { .. } | Gpu::NotStarted => return Ok(Availability::Later),
            }
            self.state_changed.wait_for(&mut state, START_POLL_INTERVAL);
        }
    }

    /// Starts the GPU in the background, unless that has been done.
    pub(super) fn start(&'static self) {
        self.wake(&mut self.state.lock());
    }

    /// Starts the GPU in the background, and has it build something unless `key` was seen before.
    /// `build` gives `None` for an algorithm, whose stages each ask for their own programs.
    pub(super) fn build_ahead(&'static self, key: BuildKey, build: impl FnOnce() -> Option<Build>) {
        let mut state = self.state.lock();
        if matches!(state.gpu, Gpu::Missing) || state.is_stopped {
            return;
        }
        if state.requested.len() >= MAX_REMEMBERED_BUILDS {
            state.requested.clear();
        }
        if state.requested.insert(key) {
            state.queue.extend(build());
        }
        self.wake(&mut state);
    }

    /// Spawns the background thread, if it has something to do and is not running.
    fn wake(&'static self, state: &mut State) {
        let is_new = matches!(state.gpu, Gpu::NotStarted);
        if state.is_busy || state.is_stopped || (!is_new && state.queue.is_empty()) {
            return;
        }
        if is_new {
            let Some(provider) = self.provider.get() else {
                state.gpu = Gpu::Missing;
                return;
            };
            provider.guard_exit();
            state.gpu = Gpu::Starting {
                since: Instant::now(),
            };
        }

        let thread = std::thread::Builder::new().name("atomese-gpu-start".into());
        match thread.spawn(|| self.work_in_background()) {
            Ok(_) => state.is_busy = true,
            Err(_) => state.gpu = Gpu::Missing,
        }
    }

    fn work_in_background(&self) {
        let mut state = self.state.lock();
        if matches!(state.gpu, Gpu::Starting { .. }) {
            state.gpu = match MutexGuard::unlocked(&mut state, || self.open("gpu")) {
                Ok(gpu) => Gpu::Open(gpu),
                Err(_) => Gpu::Missing,
            };
            self.state_changed.notify_all();
        }

        while let Some(build) = state.queue.pop_front() {
            if let Gpu::Open(gpu) = &state.gpu
                && !state.is_stopped
            {
                let gpu = Arc::clone(gpu);
                MutexGuard::unlocked(&mut state, move || gpu.build_ahead(&build));
            }
        }
        state.is_busy = false;
        self.state_changed.notify_all();
    }
}

impl Default for Devices {
    fn default() -> Self {
        Self::new()
    }
}
