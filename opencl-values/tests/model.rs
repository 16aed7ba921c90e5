//! Random writes, views, jobs, reads and evictions from several threads, with injected failures,
//! against a model that is a plain vector.
//!
//! Devices are set up by the environment, so each case runs in a process of its own.

use std::ops::Range as Span;
use std::process::Command;
use std::thread;

use atomese_opencl_values::internal::inject_faults;
use atomese_opencl_values::{
    Access, Arg, Array, Device, ElementType, Error, Kernel, Program, Range, Result, Selector,
};
use fastrand::Rng;
use parking_lot::Mutex;

const SOURCE: &str = "
kernel void mix_in(global uint *x, global const uint *y, uint k)
{ size_t i = get_global_id(0); x[i] = x[i] * 3 + y[i] + k; }
kernel void through_local(global uint *x, global const uint *y, uint k)
{ local uint seen[1]; size_t i = get_global_id(0); seen[0] = y[i];
  barrier(CLK_LOCAL_MEM_FENCE); x[i] = x[i] * 3 + seen[0] + k; }";

const THREADS: u64 = 3;
const STEPS: usize = 900;
/// The longer arrays are shared with a CPU device, and a few of them fill the budget.
const LENGTHS: [usize; 8] = [100, 700, 5000, 20_000, 20_480, 32_768, 40_000, 40_000];
const BUDGET: usize = 400 << 10;

/// An array with what it should hold. The lock only keeps the model in step: jobs run on after
/// it is let go, and other threads evict at any time.
type Subject = Mutex<(Array, Vec<u32>)>;

struct Worker<'a> {
    random: Rng,
    programs: &'a [Program],
    subjects: &'a [Subject],
    /// Snapshots and readings, which must never change.
    kept: Vec<(Array, Vec<u32>)>,
    refusals: usize,
}

fn check(array: &Array, expected: &[u32]) -> Result<()> {
    assert!(
        *array.read::<u32>()? == *expected,
        "{array:?} is stale or lost"
    );
    Ok(())
}

fn is_injected(error: &Error) -> bool {
    error.to_string().contains("injected") || matches!(error, Error::OutOfMemory { .. })
}

impl Worker<'_> {
    fn span(&mut self, len: usize, within: usize) -> Span<usize> {
        let start = self.random.usize(..=within - len);
        let start = if self.random.bool() {
            start / 256 * 256
        } else {
            start
        };
        start..start + len
    }

    fn length(&mut self, most: usize) -> usize {
        if self.random.bool() {
            most
        } else {
            self.random.usize(..=most)
        }
    }

    /// After an error, the model is as it was, and so must the array be.
    fn step(&mut self) -> Result<()> {
        let at = self.random.usize(..self.subjects.len());
        let (array, model) = &mut *self.subjects[at].lock();
        let len = self.length(model.len());
        let span = self.span(len, model.len());
        let (view, part) = (array.slice(span.clone())?, &mut model[span.clone()]);
        let program = &self.programs[self.random.usize(..self.programs.len())];
        let (device, seed) = (program.device(), self.random.u32(..));
        let fresh = || Vec::from_iter((0..len as u32).map(|at| at ^ seed));
        match self.random.usize(..16) {
            0 => view
                .write(fresh())
                .map(|()| part.copy_from_slice(&fresh()))?,
            1 => view
                .write_from(&fresh())
                .map(|()| part.copy_from_slice(&fresh()))?,
            2 => check(&view, part)?,
            3 => {
                let mut seen = vec![0; len];
                view.read_into(&mut seen)?;
                assert!(seen == *part);
            }
            4 => self.kept.push((view.snapshot(), part.to_vec())),
            5 => self.kept.push((view.read::<u32>()?.into(), part.to_vec())),
            6 if seed.is_multiple_of(4) => device.evict_all()?,
            6 => drop(view.download()?),
            7 if array.is_connected() => array.disconnect()?,
            7 if seed.is_multiple_of(2) => array.connect(device, Access::ReadWrite)?,
            8 if array.is_connected() => drop(view.upload()?),
            9 => {
                let from = self.span(len, model.len());
                view.assign(&array.slice(from.clone())?)?;
                model.copy_within(from, span.start);
            }
            10 if seed.is_multiple_of(4) => self.borrow(program, part)?,
            _ => self.job(program, array, model)?,
        }
        if self.kept.len() > 3 {
            let (array, expected) = self.kept.swap_remove(self.random.usize(..4));
            check(&array, &expected)?;
        }
        Ok(())
    }

    /// Runs a job in a borrowed slice, while other threads evict, and reads the array after that.
    fn borrow(&mut self, program: &Program, numbers: &[u32]) -> Result<()> {
        let (mut mine, kernel) = (numbers.to_vec(), &program.kernels()[0]);
        let work = |x: &Array| {
            kernel
                .call([x.into(), x.into(), 1.into()])
                .map(|_| x.clone())
        };
        let array = Array::borrowing(program.device(), &mut mine, work)?;
        assert!(
            mine.iter()
                .zip(numbers)
                .all(|(now, was)| *now == was.wrapping_mul(4).wrapping_add(1))
        );
        let expected = mine.clone();
        mine.fill(0);
        // The copy that the array gets may meet an injected fault, after which it says so.
        check(&array, &expected)
    }

    fn job(&mut self, program: &Program, array: &Array, model: &mut [u32]) -> Result<()> {
        let other = self.subjects[self.random.usize(..self.subjects.len())].try_lock();
        let (source, contents) = other
            .as_deref()
            .map_or((array, model.to_vec()), |it| (&it.0, it.1.clone()));
        let len = self.length(model.len().min(contents.len()));
        let to = self.span(len, model.len());
        let from = if other.is_some() {
            self.span(len, contents.len())
        } else {
            to.clone()
        };
        let (k, uses_local) = (self.random.u32(..), len < 1000 && self.random.bool());
        let kernel: &Kernel = &program.kernels()[usize::from(uses_local)];
        let arguments: [Arg; 3] = [
            array.slice(to.clone())?.into(),
            source.slice(from.clone())?.into(),
            k.into(),
        ];
        let range = Range::default()
            .items(len)
            .group(if len.is_multiple_of(20) && !uses_local {
                20
            } else {
                1
            });
        kernel.job(arguments, range)?.run()?;
        for (x, y) in model[to].iter_mut().zip(&contents[from]) {
            *x = x.wrapping_mul(3).wrapping_add(*y).wrapping_add(k);
        }
        Ok(())
    }
}

fn run_on(devices: &[Device]) {
    let programs: Vec<_> = devices
        .iter()
        .map(|&it| Program::from_source(it, "model.cl", SOURCE).unwrap())
        .collect();
    let subjects = LENGTHS.map(|len| {
        Mutex::new((
            Array::filled(ElementType::U32, &[len], 7).unwrap(),
            vec![7; len],
        ))
    });
    for device in devices {
        device.set_budget(BUDGET).unwrap();
        inject_faults(*device, 7, 23);
    }
    let work = |seed| {
        let mut worker = Worker {
            random: Rng::with_seed(seed),
            programs: &programs,
            subjects: &subjects,
            kept: Vec::new(),
            refusals: 0,
        };
        for _ in 0..STEPS {
            match worker.step() {
                Ok(()) | Err(Error::AlreadyConnected(_)) => {}
                Err(error) if is_injected(&error) => worker.refusals += 1,
                Err(error) => panic!("{error}"),
            }
        }
        assert!(
            (1..STEPS / 4).contains(&worker.refusals),
            "{} refusals",
            worker.refusals
        );
    };
    thread::scope(|scope| (0..THREADS).for_each(|seed| drop(scope.spawn(move || work(seed)))));
    devices
        .iter()
        .for_each(|device| inject_faults(*device, 0, 0));
    for (array, model) in subjects.map(Mutex::into_inner) {
        check(&array, &model).unwrap();
    }
    for device in devices {
        let work = device.counters();
        assert!(work.evictions > 20 && work.launches > 100, "{work:?}");
        assert_eq!(work.shared_bytes > 0, device.shares_memory());
        println!("{}: {work:?}", device.info().name);
    }
}

/// Runs `case` in a new process with these variables, unless this is that process.
fn in_own_process(name: &str, variables: &[(&str, &str)], case: impl FnOnce()) {
    if std::env::var_os("MODEL_CASE").is_some() {
        return case();
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again
        .args(["--exact", name, "--nocapture"])
        .env("MODEL_CASE", name)
        .envs(variables.iter().copied());
    let output = again.output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stdout));
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn on_the_best_device() {
    in_own_process("on_the_best_device", &[], || {
        run_on(&[Device::best().unwrap()])
    });
}

#[test]
fn on_a_cpu_that_copies() {
    in_own_process(
        "on_a_cpu_that_copies",
        &[("ATOMESE_SHARED_MEMORY", "off")],
        || {
            let device = Device::open(&"Portable:".parse().unwrap()).unwrap();
            assert!(!device.shares_memory());
            run_on(&[device]);
        },
    );
}

/// PoCL is made to offer two devices. With a GPU, there are three.
#[test]
fn across_all_devices() {
    in_own_process(
        "across_all_devices",
        &[("POCL_DEVICES", "pthread pthread")],
        || {
            let all = Device::list()
                .unwrap()
                .iter()
                .map(|info| Device::open(&Selector::Index(info.index)).unwrap());
            let devices: Vec<_> = all.collect();
            assert!(devices.len() >= 2);
            devices[0].set_shares_memory(false);
            run_on(&devices);
        },
    );
}
