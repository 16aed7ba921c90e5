//! Failures that only the driver reports, made by slipping a bad launch past the checks.

use parking_lot::Mutex;

use crate::range::Grid;
use crate::{Array, Device, Error, Job, Kernel, Program, Range};

/// A test that occupies the dispatcher would send the other's launch through the backlog.
static ALONE: Mutex<()> = Mutex::new(());

fn increment() -> Kernel {
    let source = "kernel void increment(global int *out, global const int *x)
                  { out[get_global_id(0)] = x[get_global_id(0)] + 1; }";
    let program = Program::from_source(Device::best().unwrap(), "increment.cl", source).unwrap();
    program.kernel("increment").unwrap().clone()
}

fn job_that_fails(kernel: &Kernel, out: &Array, x: &Array) -> Job {
    let job = kernel
        .job([out.into(), x.into()], Range::default())
        .unwrap();
    Job {
        grid: Grid {
            group: Some((1 << 30).into()),
            ..job.grid
        },
        ..job
    }
}

#[test]
fn a_late_failure_reaches_its_dependents_and_nothing_else() {
    let _alone = ALONE.lock();
    let kernel = increment();
    let [x, lost, derived, spared] = [1, 2, 3, 4].map(|number| Array::from(vec![number; 4]));
    let failing = job_that_fails(&kernel, &lost, &x);

    let busy = kernel.device().state.dispatcher.occupy();
    failing.run().unwrap();
    let dependent = kernel.call([(&derived).into(), (&lost).into()]).unwrap();
    let unrelated = kernel.call([(&spared).into(), (&x).into()]).unwrap();
    drop(busy);

    let failure = failing.wait().unwrap_err();
    assert!(
        failure.to_string().starts_with("kernel `increment` failed"),
        "{failure}"
    );
    assert_eq!(dependent.wait(), Err(failure.clone()));
    assert_eq!(derived.read::<i32>().unwrap_err(), failure);
    assert_eq!(unrelated.wait(), Ok(()));
    assert_eq!(*spared.read::<i32>().unwrap(), [2; 4]);

    lost.write(vec![10; 4]).unwrap();
    kernel.call([(&spared).into(), (&lost).into()]).unwrap();
    assert_eq!(*spared.read::<i32>().unwrap(), [11; 4]);
}

#[test]
fn a_refusal_on_the_callers_thread_loses_nothing() {
    let _alone = ALONE.lock();
    let kernel = increment();
    // The dispatcher's thread may hold the streams at any moment, which makes the failure late.
    let refused = (0..100).find_map(|_| {
        let kept = Array::from(vec![7; 4]);
        job_that_fails(&kernel, &kept, &kept)
            .run()
            .err()
            .map(|error| (error, kept))
    });
    let (error, kept) = refused.unwrap();
    assert!(matches!(error, Error::Failed { .. }));
    kernel.call([(&kept).into(), (&kept).into()]).unwrap();
    assert_eq!(*kept.read::<i32>().unwrap(), [8; 4]);
}
