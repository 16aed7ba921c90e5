//! Bytes move only when they are stale, and memory is reused.

use atomese_opencl_values::{Arg, Array, ElementType, Error, Range, Scalar};

use crate::fixture::{Fixture, longs};

#[test]
fn each_side_gets_the_bytes_once() {
    let mut fixture = Fixture::new();
    let total = Array::zeros(ElementType::I64, &[3]).unwrap();
    let step = Array::from(vec![1_i64, 2, 3]);
    for _ in 0..10 {
        fixture.add(&total, &total, &step);
    }
    total.wait().unwrap();
    let work = fixture.work();
    assert_eq!(
        [
            work.uploads,
            work.uploaded_bytes,
            work.launches,
            work.downloads
        ],
        [1, 24, 10, 0]
    );

    assert_eq!([longs(&total), longs(&total)], [[10, 20, 30]; 2]);
    assert_eq!(longs(&step), [1, 2, 3]);
    assert_eq!(fixture.traffic(), [0, 0, 1]);

    fixture.add(&total, &total, &total);
    assert_eq!(longs(&total), [20, 40, 60]);
    assert_eq!(fixture.traffic(), [0, 1, 1]);
}

#[test]
fn a_job_binds_on_its_first_run_and_sees_later_contents() {
    let mut fixture = Fixture::new();
    let x = Array::from(vec![1_i64, 2]);
    let arguments = [Arg::Output(2), (&x).into(), (&x).into()];
    let job = fixture
        .kernel("add")
        .job(arguments, Range::default())
        .unwrap();
    assert_eq!((x.device(), fixture.traffic()), (None, [0; 3]));
    assert_eq!((job.wait(), job.is_finished()), (Err(Error::NotRun), false));

    job.run().unwrap();
    x.write(vec![10_i64, 20]).unwrap();
    assert_eq!(longs(job.array(0).unwrap()), [2, 4]);
    job.run().unwrap();
    job.wait().unwrap();
    assert!(job.is_finished());
    assert_eq!(longs(job.outputs().next().unwrap()), [20, 40]);
    assert_eq!(fixture.traffic(), [2, 2, 2]);
}

#[test]
fn a_snapshot_keeps_its_moment_without_a_transfer() {
    let mut fixture = Fixture::new();
    let x = Array::from(vec![1_i64]);
    fixture.add(&x, &x, &x);
    let (before, copy) = (x.snapshot(), x.duplicate());
    fixture.add(&x, &x, &x);
    fixture.add(&copy, &copy, &x);
    assert_eq!(fixture.traffic(), [1, 3, 0]);
    assert_eq!([&before, &x, &copy].map(longs), [[2], [4], [6]]);

    assert_eq!(before.write(vec![0_i64]), Err(Error::ReadOnly));
    let refused = fixture
        .kernel("add")
        .call([before.into(), (&x).into(), (&x).into()]);
    assert!(refused.unwrap_err().to_string().contains("a snapshot"));
}

#[test]
fn dropped_buffers_are_reused_while_their_jobs_are_in_flight() {
    let mut fixture = Fixture::new();
    let total = Array::zeros(ElementType::I64, &[5000]).unwrap();
    for round in 1..=300 {
        fixture.add(&total, &total, &Array::from(vec![i64::from(round); 5000]));
    }
    assert_eq!(longs(&total), [45150; 5000]);
    assert!(fixture.work().allocations <= 2);
}

#[test]
fn every_element_type_is_filled_on_the_device() {
    let mut fixture = Fixture::new();
    let mut elements = ElementType::ALL[..10].to_vec();
    elements.retain(|element| *element != ElementType::F64 || fixture.device.info().has_f64);
    let source: String = (elements.iter().map(|element| element.opencl_name()))
        .map(|name| format!("kernel void up_{name}(global {name} *x) {{ x[1] += 1; }}\n"))
        .collect();
    let program =
        atomese_opencl_values::Program::from_source(fixture.device, "up.cl", &source).unwrap();
    for (&element, kernel) in elements.iter().zip(program.kernels()) {
        let x = Array::filled(element, &[3], 100).unwrap();
        kernel
            .job([(&x).into()], Range::default().items(1))
            .unwrap()
            .run()
            .unwrap();
        let numbers: Vec<_> = x.scalars().unwrap().map(Scalar::to_f64).collect();
        assert_eq!(numbers, [100.0, 101.0, 100.0], "{element}");
    }
    assert_eq!(
        fixture.traffic(),
        [0, elements.len() as u64, elements.len() as u64]
    );
}

#[test]
fn empty_arrays_make_a_finished_job_and_no_work() {
    let mut fixture = Fixture::new();
    let empty = Array::from(Vec::<i64>::new());
    let job = fixture
        .kernel("add")
        .call([Arg::Output(0), (&empty).into(), empty.into()])
        .unwrap();
    assert_eq!(job.wait(), Ok(()));
    assert_eq!(longs(job.array(0).unwrap()), [0; 0]);
    assert_eq!(fixture.traffic(), [0; 3]);
}

#[test]
fn sizes_past_any_memory_are_errors() {
    let fixture = Fixture::new();
    let overflowing = Array::zeros(ElementType::F64, &[1 << 40, 1 << 40]);
    assert!(matches!(overflowing, Err(Error::Shape { .. })));
    let huge = Array::zeros(ElementType::F64, &[1 << 55]).unwrap();
    assert!(matches!(
        huge.move_to(fixture.device),
        Err(Error::OutOfMemory { .. })
    ));
    assert!(matches!(huge.read::<f64>(), Err(Error::OutOfMemory { .. })));
}
