//! Where automatic placement runs work, beside a fake GPU whose start the tests hold back.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atomese_tensor::backend::{Backend, Build, Inputs, Kernel, Launch, Outputs, Routine};
use atomese_tensor::{
    CancelToken, Data, DeviceProvider, Devices, Error, Metric, Monitor, Options, Placement,
    Reduction, Result, Runtime, Tensor, Workload,
};
use parking_lot::Mutex;

/// Work that outlasts any start, on any number of cores.
const ENDLESS: usize = 1 << 50;
/// Work that is worth starting a GPU for, but that one core does sooner than a GPU starts.
const MODERATE: usize = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Opened,
    BuiltKernel,
    BuiltRoutine,
    BuiltExtension,
    Ran,
}

/// It notes what it is given, and hands the work back to the CPU.
#[derive(Default)]
struct FakeGpu {
    events: Mutex<Vec<Event>>,
    /// The addresses of the vectors that it has a copy of.
    copies: Mutex<Vec<usize>>,
}

impl FakeGpu {
    fn run(&self, inputs: &[Data]) -> Result<Outputs> {
        self.events.lock().push(Event::Ran);
        self.copies.lock().extend(inputs.iter().map(Data::address));
        Err(Error::BeyondDevice("a fake computes nothing".into()))
    }
}

impl Backend for FakeGpu {
    fn name(&self) -> &str {
        "a fake GPU"
    }

    fn has_f64(&self) -> bool {
        true
    }

    fn can_run_routines(&self, _: &[usize]) -> bool {
        true
    }

    fn launch(&self, launch: &Launch<'_>, _: Monitor<'_>) -> Result<Outputs> {
        self.run(launch.inputs)
    }

    fn call(&self, _: &Routine, inputs: Inputs, _: Monitor<'_>) -> Result<Outputs> {
        self.run(&inputs)
    }

    fn build_ahead(&self, build: &Build) {
        self.events.lock().push(match build {
            Build::Kernel(_) => Event::BuiltKernel,
            Build::Routine { .. } => Event::BuiltRoutine,
            Build::Graph(_) | Build::Extension => Event::BuiltExtension,
        });
    }

    fn source(&self, _: &Kernel, _: &[Option<Data>]) -> String {
        String::new()
    }

    fn extension(&self) -> &dyn Any {
        &()
    }
}

#[derive(Default)]
struct Machine {
    gpu: Arc<FakeGpu>,
    lacks_gpu: bool,
    /// A start does not end while this is locked.
    gate: Mutex<()>,
    devices: Devices,
}

impl DeviceProvider for Machine {
    fn open(&self, name: &str) -> Result<Arc<dyn Backend>> {
        drop(self.gate.lock());
        self.gpu.events.lock().push(Event::Opened);
        if self.lacks_gpu {
            return Err(Error::NoBackend { name: name.into() });
        }
        Ok(self.gpu.clone())
    }

    fn holder_of_copy(&self, data: &Data) -> Option<Arc<dyn Backend>> {
        let has_copy = self.gpu.copies.lock().contains(&data.address());
        has_copy.then(|| self.gpu.clone() as _)
    }

    fn guard_exit(&self) {}
}

impl Machine {
    fn boot(self) -> (&'static Self, Options) {
        let machine = &*Box::leak(Box::new(self));
        machine.devices.register(machine);
        let mut options = Options::default();
        options.devices = &machine.devices;
        (machine, options)
    }

    /// What has happened since the last call, once the background thread is idle.
    fn events(&self) -> Vec<Event> {
        self.devices
            .wait_until_idle(Instant::now() + Duration::from_secs(60));
        std::mem::take(&mut self.gpu.events.lock())
    }
}

fn floats(len: usize) -> Data {
    vec![1.0_f32; len].into()
}

fn workload(work: usize, rounds: usize, inputs: &[Data]) -> Workload<'_> {
    Workload {
        name: "test",
        work,
        rounds,
        inputs,
        scratch_bytes: 0,
    }
}

fn is_on_gpu(options: &Options, workload: &Workload<'_>) -> bool {
    !Runtime::new(options)
        .executor_for(workload)
        .unwrap()
        .is_cpu()
}

fn search(options: &Options, matrix: &Data) {
    let matrix = Tensor::from(matrix.clone())
        .reshape(&[matrix.len() / 64, 64])
        .unwrap();
    let query = Tensor::from(floats(64)).reshape(&[1, 64]).unwrap();
    let found = matrix.nearest(query, None, Metric::Dot, 1).unwrap();
    assert_eq!(
        *Runtime::new(options).to_f64s(found.values).unwrap(),
        [64.0]
    );
}

fn sum(options: &Options, numbers: &Data) {
    let total = Tensor::from(numbers.clone()).reduce(Reduction::Sum);
    assert_eq!(
        *Runtime::new(options).to_f64s(total).unwrap(),
        [numbers.len() as f64]
    );
}

/// The runs on the CPU before `work` first reaches a GPU that has been started.
fn runs_before_moving(
    machine: &Machine,
    options: &Options,
    built: Event,
    work: impl Fn(),
) -> usize {
    Runtime::new(options).anticipate(1 << 30);
    let mut events = Vec::new();
    for run in 0..20 {
        work();
        events.extend(machine.events());
        if events.contains(&Event::Ran) {
            assert_eq!(events, [Event::Opened, built, Event::Ran]);
            return run;
        }
    }
    panic!("the work never moved: {events:?}");
}

#[test]
fn small_jobs_never_touch_a_device() {
    let (machine, options) = Machine::default().boot();
    let numbers = floats(1 << 12);
    Runtime::new(&options).anticipate(1 << 20);
    for _ in 0..1000 {
        sum(&options, &numbers);
        search(&options, &numbers);
        assert!(!is_on_gpu(&options, &workload(1 << 19, 1, &[])));
        assert!(!is_on_gpu(&options, &workload(1 << 30, 1 << 20, &[])));
    }
    assert_eq!(machine.events(), []);
}

#[test]
fn a_forced_cpu_starts_no_gpu() {
    let (machine, options) = Machine::default().boot();
    let options = options.with_placement(Placement::Cpu);
    Runtime::new(&options).anticipate(1 << 30);
    assert!(!is_on_gpu(&options, &workload(ENDLESS, 1, &[])));
    assert_eq!(machine.events(), []);
}

#[test]
fn a_repeated_search_moves_once_it_has_cost_an_upload_and_then_stays() {
    let (machine, options) = Machine::default().boot();
    let matrix = floats(1 << 20);
    let runs = runs_before_moving(machine, &options, Event::BuiltRoutine, || {
        search(&options, &matrix)
    });
    assert!((4..=10).contains(&runs), "{runs}");
    for _ in 0..3 {
        search(&options, &matrix);
        assert_eq!(machine.events(), [Event::Ran]);
    }

    // Neither a small job on the same data nor the first search of other data follows it.
    assert!(!is_on_gpu(
        &options,
        &workload(1000, 1, std::slice::from_ref(&matrix))
    ));
    search(&options, &floats(1 << 20));
    assert_eq!(machine.events(), []);
}

#[test]
fn a_repeated_formula_moves_too() {
    let (machine, options) = Machine::default().boot();
    let numbers = floats(1 << 18);
    let runs = runs_before_moving(machine, &options, Event::BuiltKernel, || {
        sum(&options, &numbers)
    });
    assert!((3..=10).contains(&runs), "{runs}");
    sum(&options, &numbers);
    assert_eq!(machine.events(), [Event::Ran]);
}

#[test]
fn work_on_ever_new_data_starts_no_gpu() {
    let (machine, options) = Machine::default().boot();
    for _ in 0..300 {
        assert!(!is_on_gpu(
            &options,
            &workload(1 << 20, 1, &[floats(1 << 20)])
        ));
    }
    assert_eq!(machine.events(), []);
}

#[test]
fn short_jobs_add_up_to_a_start_and_do_not_wait_for_it() {
    let (machine, options) = Machine::default().boot();
    let join = workload(MODERATE / 8, 1, &[]);
    assert!(!is_on_gpu(&options, &join));
    assert_eq!(machine.events(), []);

    let gate = machine.gate.lock();
    for _ in 0..20 {
        assert!(!is_on_gpu(&options, &join));
    }
    drop(gate);
    assert_eq!(machine.events(), [Event::Opened, Event::BuiltExtension]);
    assert!(is_on_gpu(&options, &join));
}

#[test]
fn a_loop_is_judged_whole_and_moves_when_the_gpu_is_ready() {
    let (machine, options) = Machine::default().boot();
    let edges = [floats(1 << 22)];
    // One round would never pay for the upload.
    let rounds = |count: usize| workload(count << 20, count, &edges);
    let gate = machine.gate.lock();
    assert!(!is_on_gpu(&options, &rounds(1 << 20)));
    drop(gate);
    assert_eq!(machine.events(), [Event::Opened, Event::BuiltExtension]);
    assert!(!is_on_gpu(&options, &rounds(2)));
    assert!(is_on_gpu(&options, &rounds(50)));
}

#[test]
fn a_long_job_waits_for_the_start() {
    let (machine, options) = Machine::default().boot();
    assert!(is_on_gpu(&options, &workload(ENDLESS, 1, &[])));
    assert_eq!(machine.events(), [Event::Opened]);
}

#[test]
fn an_interrupt_ends_that_wait() {
    let (machine, options) = Machine::default().boot();
    let _gate = machine.gate.lock();
    let token = CancelToken::default();
    let runtime = Runtime::new(&options).with_monitor(Monitor::new(&token));
    std::thread::scope(|scope| {
        let placed = scope.spawn(|| runtime.executor_for(&workload(ENDLESS, 1, &[])));
        std::thread::sleep(Duration::from_millis(30));
        token.cancel();
        assert!(matches!(placed.join().unwrap(), Err(Error::Cancelled)));
    });
}

#[test]
fn a_missing_gpu_is_looked_for_once() {
    let (machine, options) = Machine {
        lacks_gpu: true,
        ..Machine::default()
    }
    .boot();
    for work in [ENDLESS, MODERATE, ENDLESS] {
        assert!(!is_on_gpu(&options, &workload(work, 1, &[])));
    }
    assert_eq!(machine.events(), [Event::Opened]);
}

#[test]
fn nothing_is_built_after_a_stop() {
    let (machine, options) = Machine::default().boot();
    let gate = machine.gate.lock();
    assert!(!is_on_gpu(&options, &workload(MODERATE, 1, &[])));
    assert!(machine.devices.stop());
    drop(gate);
    assert_eq!(machine.events(), [Event::Opened]);
    assert!(!machine.devices.stop());
}
