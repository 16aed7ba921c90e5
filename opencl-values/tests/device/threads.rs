//! Many threads on one device, and waits that something else must not hold up.

use std::thread;

use atomese_opencl_values::{Array, ElementType, Error, Job, watch_for_interrupts};
use atomspace::{AtomSpace, Context, Formula, Session, Value};

use crate::fixture::{Fixture, long_rounds, longs};

#[test]
fn threads_that_share_arrays_lose_nothing_and_see_no_half_job() {
    let fixture = Fixture::new();
    let add = fixture.kernel("add");
    let total = Array::zeros(ElementType::I64, &[512]).unwrap();
    let one = Array::from(vec![1_i64; 512]);
    let work = || {
        let mine = Array::zeros(ElementType::I64, &[512]).unwrap();
        for round in 1..=1500 {
            add.call([(&total).into(), (&total).into(), (&one).into()])
                .unwrap();
            add.call([(&mine).into(), (&one).into(), (&mine).into()])
                .unwrap();
            if round % 100 == 0 {
                let seen = longs(&total.snapshot());
                assert!(seen[0] >= i64::from(round) && seen.iter().all(|it| *it == seen[0]));
                assert_eq!(longs(&mine), [i64::from(round); 512]);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(work);
        }
    });
    assert_eq!(longs(&total), [6000; 512]);
}

/// Starts a job that takes about a second.
fn long_job(fixture: &Fixture) -> Job {
    let rounds = long_rounds(fixture.device);
    fixture
        .kernel("churn")
        .call([Array::from(vec![1_u64]).into(), rounds.into()])
        .unwrap()
}

#[test]
fn a_read_does_not_queue_behind_an_unrelated_kernel() {
    let fixture = Fixture::new();
    let x = Array::from(vec![1_i64; 64]);
    fixture.add(&x, &x, &x);
    let long = long_job(&fixture);
    assert_eq!(longs(&x), [2; 64]);
    assert!(!long.is_finished());
    long.wait().unwrap();
}

#[test]
fn an_interrupt_ends_the_wait_and_not_the_job() {
    let fixture = Fixture::new();
    let session = Session::new();
    watch_for_interrupts(&session);
    // Brief runs of the same kernel must not make the long one pass for brief.
    for _ in 0..10 {
        let brief = fixture
            .kernel("churn")
            .call([Array::from(vec![1_u64]).into(), 1.into()]);
        brief.unwrap().array(0).unwrap().read::<u64>().unwrap();
    }
    let long = long_job(&fixture);
    session.interrupt();
    assert_eq!(long.wait(), Err(Error::Interrupted));
    assert_eq!(
        long.array(0).unwrap().read::<u64>().unwrap_err(),
        Error::Interrupted
    );
    session.resume();
    assert_ne!(*long.array(0).unwrap().read::<u64>().unwrap(), [1]);
}

#[test]
fn an_interrupt_ends_the_wait_for_a_formula() {
    let fixture = Fixture::new();
    let session = Session::new();
    let mut context = Context::new(&session, AtomSpace::new());
    let mut sum_of = |array: &Array| {
        let halves = array.cast(ElementType::U32).unwrap();
        Formula::from(Value::from(halves))
            .sum()
            .compute(&mut context)
            .unwrap()
    };
    // The build must not take the time that the long job is there for.
    let cell = Array::from(vec![1_u64]);
    cell.move_to(fixture.device).unwrap();
    assert_eq!(sum_of(&cell), Value::from([1.0]));
    let sum = sum_of(long_job(&fixture).array(0).unwrap());
    session.interrupt();
    assert_eq!(sum.to_floats().unwrap_err().to_string(), "interrupted");
    session.resume();
    assert!(sum.to_floats().unwrap()[0] > 1.0);
}

#[test]
fn an_independent_job_overtakes_a_long_one_and_a_dependent_job_waits_for_both() {
    let fixture = Fixture::new();
    let x = Array::from(vec![1_i64]);
    // This has the driver finish compiling the kernel.
    fixture.add(&x, &x, &x);
    fixture.device.evict_all().unwrap();
    let long = long_job(&fixture);
    fixture.add(&x, &x, &x);
    assert_eq!(longs(&x), [4]);
    assert!(!long.is_finished());

    let churned = long.array(0).unwrap().cast(ElementType::I64).unwrap();
    let (zero, copy) = (Array::from(vec![0_i64]), Array::from(vec![5_i64]));
    fixture.add(&zero, &zero, &zero);
    fixture.add(&copy, &churned, &zero);
    let sum = longs(&copy)[0];
    assert!(sum != 1 && sum == longs(&churned)[0]);
}
