//! Connections, explicit transfers, shared and pinned memory, the budget, and raw handles.

use atomese_opencl_values::{Access, Array, DeviceKind, ElementType, Error, HostArray, Profile};

use crate::fixture::{Fixture, longs};

const LEN: usize = 1 << 15;
const BYTES: usize = 8 * LEN;

#[test]
fn a_connected_array_moves_only_what_is_asked_for() {
    let mut fixture = Fixture::new();
    let x = Array::from(vec![1_i64; 100]);
    assert_eq!(x.upload().unwrap_err(), Error::NotConnected);
    x.download().unwrap().wait().unwrap();
    x.connect(fixture.device, Access::ReadWrite).unwrap();
    assert!(matches!(
        x.connect(fixture.device, Access::ReadOnly),
        Err(Error::AlreadyConnected(_))
    ));
    assert_eq!((x.is_connected(), fixture.traffic()), (true, [0; 3]));

    let part = x.slice(10..20).unwrap();
    let transfer = part.upload().unwrap();
    transfer.wait().unwrap();
    assert_eq!(
        (transfer.is_finished(), fixture.work().uploaded_bytes),
        (true, 80)
    );
    fixture.add(&x, &x, &x);
    part.download().unwrap().wait().unwrap();
    let work = fixture.work();
    assert_eq!([work.uploaded_bytes, work.downloaded_bytes], [720, 80]);
    assert_eq!((longs(&part), fixture.traffic()), (vec![2; 10], [0; 3]));

    fixture.device.evict_all().unwrap();
    assert_eq!(x.device(), Some(fixture.device));
    x.disconnect().unwrap();
    assert_eq!(
        (x.is_connected(), x.device(), longs(&x)),
        (false, None, vec![2; 100])
    );
}

#[test]
fn access_flags_are_checked_before_the_launch() {
    let mut fixture = Fixture::new();
    let [input, output] = [Access::ReadOnly, Access::WriteOnly].map(|access| {
        let array = Array::from(vec![3_i64]);
        array
            .connect(fixture.device, access)
            .map(|()| array)
            .unwrap()
    });
    fixture.add(&output, &input, &input);
    for (array, cause) in [
        (&input, "`global long *out` is connected as read-only"),
        (&output, "write-only"),
    ] {
        let refused = fixture
            .kernel("add")
            .call([array.into(), array.into(), array.into()]);
        assert!(refused.unwrap_err().to_string().contains(cause));
    }
    assert_eq!((longs(&output), fixture.work().launches), (vec![6], 1));
}

#[test]
fn a_cpu_device_works_in_place_unless_somebody_is_reading() {
    let mut fixture = Fixture::new();
    let is_cpu = fixture.device.info().kind == DeviceKind::Cpu;
    for shares in [false, true] {
        fixture.device.set_shares_memory(shares);
        let mut memory = HostArray::<i64>::zeros(LEN).unwrap();
        memory.fill(1);
        let (address, x) = (memory.as_ptr(), Array::from(memory));
        fixture.add(&x, &x, &x);
        let before = x.read::<i64>().unwrap();
        assert_eq!(before.as_ptr().addr() % 4096, 0);
        assert_eq!(
            fixture.work().shared_bytes,
            if shares && is_cpu {
                2 * BYTES as u64
            } else {
                0
            }
        );
        assert!(before.as_ptr() == address || !(shares && is_cpu));
        fixture.add(&x, &x, &x);
        assert_eq!((longs(&x), before.to_vec()), (vec![4; LEN], vec![2; LEN]));
        fixture.work();
    }
}

#[test]
fn large_transfers_arrive_whole_from_ordinary_and_pinned_memory() {
    let fixture = Fixture::new();
    fixture.device.set_shares_memory(false);
    let len = (9 << 18) + 5;
    let numbers = Vec::from_iter((0..len).map(|at| at as i64));
    let x = Array::from(numbers.clone());
    fixture.add(&x, &x, &x);
    let mut pinned = HostArray::<i64>::pinned(fixture.device, len).unwrap();
    x.read_into(&mut pinned).unwrap();
    assert!(
        pinned
            .iter()
            .zip(&numbers)
            .all(|(doubled, number)| *doubled == 2 * number)
    );

    x.write_from(&pinned).unwrap();
    x.slice(3..)
        .unwrap()
        .write_from(&numbers[..len - 3])
        .unwrap();
    assert!(longs(&x) == [&[0, 2, 4], &numbers[..len - 3]].concat());
    fixture.device.set_shares_memory(true);
}

#[test]
fn the_budget_evicts_what_was_used_longest_ago() {
    let mut fixture = Fixture::new();
    let (device, budget) = (fixture.device, fixture.device.memory().budget);
    device.evict_all().unwrap();
    device.set_budget(device.memory().held + 3 * BYTES).unwrap();
    fixture.work();
    let all = [1, 2, 3, 4].map(|number| Array::filled(ElementType::I64, &[LEN], number).unwrap());
    for at in [0, 1, 2, 0, 3] {
        fixture.add(&all[at], &all[at], &all[at]);
    }
    assert_eq!(
        all.each_ref().map(|it| it.device().is_some()),
        [true, false, true, true]
    );
    assert_eq!(fixture.work().evicted_bytes, BYTES as u64);
    assert!(device.memory().peak <= device.memory().budget);
    fixture.add(&all[1], &all[1], &all[2]);
    assert_eq!(all.each_ref().map(|it| longs(it)[LEN - 1]), [4, 10, 6, 8]);

    device.set_budget(2 * BYTES).unwrap();
    let refused = fixture
        .kernel("add")
        .call([&all[0], &all[1], &all[2]].map(Into::into));
    device.set_budget(budget).unwrap();
    assert!(matches!(refused, Err(Error::OverBudget { .. })));
}

#[test]
fn connected_arrays_keep_the_budget_and_move_last() {
    let fixture = Fixture::new();
    let (device, budget) = (fixture.device, fixture.device.memory().budget);
    device.evict_all().unwrap();
    device.set_budget(device.memory().held + 2 * BYTES).unwrap();
    let all = [1, 2, 3, 4].map(|it| Array::filled(ElementType::I64, &[LEN], it).unwrap());
    let mut places = Vec::new();
    for (array, connects) in all.iter().zip([true, false, true, true]) {
        connects.then(|| array.connect(device, Access::ReadWrite).unwrap());
        fixture.add(array, array, array);
        places.push(all.each_ref().map(|it| u8::from(it.device().is_some())));
    }
    fixture.add(&all[0], &all[0], &all[3]);
    let memory = device.memory();
    device.set_budget(budget).unwrap();
    assert_eq!(
        places,
        [[1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 1, 1]]
    );
    assert!(memory.peak <= memory.budget && all[0].is_connected());
    assert_eq!(all.each_ref().map(|it| longs(it)[LEN - 1]), [10, 4, 6, 8]);
}

#[test]
#[allow(unsafe_code, reason = "this is the other OpenCL code")]
fn other_opencl_code_shares_our_memory() {
    let fixture = Fixture::new();
    let x = Array::from(vec![1_i64; 4]);
    fixture.add(&x, &x, &x);
    let (before, view) = (x.snapshot(), x.slice(1..3).unwrap());
    // SAFETY: only the view's 16 bytes are written, on the queue that is given.
    let filled = unsafe {
        fixture.device.with_raw(&[&view], |raw| {
            let ((memory, offset), nine) = (raw.buffers[0], std::ptr::from_ref(&9_i64).cast());
            cl3::command_queue::enqueue_fill_buffer(
                raw.queue,
                memory,
                nine,
                8,
                offset,
                16,
                0,
                std::ptr::null(),
            )
        })
    };
    filled.unwrap().unwrap();
    assert_eq!([longs(&x), longs(&before)], [[2, 9, 9, 2], [2; 4]]);
}

#[test]
fn a_profile_has_each_command_once() {
    let fixture = Fixture::new();
    let x = Array::from(vec![1_i64; 8]);
    Profile::start().unwrap();
    (0..2).for_each(|_| fixture.add(&x, &x, &x));
    longs(&x);
    let profile = Profile::stop().unwrap();
    let mut commands: Vec<_> = profile
        .spans()
        .iter()
        .map(|span| (&*span.name, span.bytes))
        .collect();
    commands.sort_unstable();
    assert_eq!(
        commands,
        [("(download)", 64), ("(upload)", 64), ("add", 0), ("add", 0)]
    );
    assert!(profile.spans().iter().any(|span| !span.duration.is_zero()));

    let mut trace = Vec::new();
    profile.write_chrome_trace(&mut trace).unwrap();
    let trace: serde_json::Value = serde_json::from_slice(&trace).unwrap();
    assert_eq!(
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["ph"] == "X")
            .count(),
        4
    );
}

#[test]
fn threads_read_one_shared_buffer_at_once() {
    let fixture = Fixture::new();
    fixture.device.set_shares_memory(true);
    let x = Array::from(vec![1_i64; LEN]);
    fixture.add(&x, &x, &x);
    let read = |snapshots: Vec<Array>| {
        snapshots
            .iter()
            .for_each(|it| assert_eq!(it.read::<i64>().unwrap()[LEN - 1], 2));
    };
    let count = if fixture.device.shares_memory() {
        3000
    } else {
        10
    };
    let shares = [(); 4].map(|()| Vec::from_iter((0..count).map(|_| x.snapshot())));
    std::thread::scope(|scope| drop(shares.map(|share| scope.spawn(move || read(share)))));
}
