//! Arguments and launch sizes reach the kernel as declared, or are refused with their place.

use atomese_opencl_values::{Arg, Array, Program, Range};

use crate::fixture::{Fixture, doubles};

fn refusal<const N: usize>(kernel: &str, arguments: [Arg; N], range: Range) -> String {
    Fixture::new()
        .kernel(kernel)
        .job(arguments, range)
        .unwrap_err()
        .to_string()
}

fn scalars() -> [Arg; 11] {
    let mut arguments = [0, -128, 255, -300, 65535, -70000, 4e9 as i64, 0, 0, 0, 0].map(Arg::from);
    arguments[0] = Arg::Output(10);
    arguments[7] = 9_007_199_254_740_993_i64.into();
    arguments[8] = (u64::MAX - 5).into();
    arguments[9] = 0.25.into();
    arguments[10] = 3.into();
    arguments
}

#[test]
fn scalars_arrive_in_the_declared_type() {
    let job = Fixture::new()
        .kernel("scalars")
        .job(scalars(), Range::default().items(1))
        .unwrap();
    let _alone = Fixture::new();
    job.run().unwrap();
    let expected = [
        -128.0, 255.0, -300.0, 65535.0, -70000.0, 4e9, 993.0, 5.0, 0.25, 3.0,
    ];
    assert_eq!(doubles(job.array(0).unwrap()), expected);
}

#[test]
fn a_scalar_is_never_wrapped_or_cut() {
    for number in [256.0, -1.0, 1.5, f64::NAN, f64::INFINITY] {
        let mut arguments = scalars();
        arguments[2] = number.into();
        let message = refusal("scalars", arguments, Range::default());
        assert!(
            message.contains("takes `uchar b` as argument 3, but got the number"),
            "{message}"
        );
    }
}

#[test]
fn wrong_counts_and_kinds_name_the_parameter() {
    let x = || Arg::from(Array::from(vec![1_i64]));
    let any = Range::default();
    assert_eq!(
        refusal("add", [x(), x()], any),
        "kernel `add` takes 3 arguments, but got 2\n\
         help: it is `add(global long *out, global const long *a, global const long *b)`"
    );
    for (wrong, got) in [
        (Array::from(vec![1_u64]).into(), "a vector of u64"),
        (2.into(), "the number 2"),
        (Arg::Output(1), "a request for an output"),
        (Arg::Local(1), "local memory"),
    ] {
        let message = refusal("add", [x(), wrong, x()], any);
        let expected = format!("`global const long *a` as argument 2, but got {got}");
        assert!(message.contains(&expected), "{message}");
    }
}

#[test]
fn launch_sizes_that_cannot_work_are_refused() {
    let ints = |len| Arg::from(Array::from(vec![0; len]));
    let any = Range::default();
    for (len, local, range, cause) in [
        (7, 4, any, "`out` has 8 elements and `x` has 7"),
        (8, 4, any.group(3), "do not divide"),
        (8, 4, any.group(0), "do not divide"),
        (8, 4, any.group([2, 1]), "do not divide"),
        (8, 4, any.items(1 << 20).group(1 << 20), "too large"),
        (8, 4, any.items([usize::MAX; 2]), "more than 2^40"),
        (8, usize::MAX, any, "bytes of local memory"),
    ] {
        let message = refusal(
            "reverse_groups",
            [ints(8), ints(len), Arg::Local(local)],
            range,
        );
        assert!(message.contains(cause), "{message}");
    }
    assert!(refusal("fours", [Arg::Output(8)], any.group(2)).contains("requires groups of [4"));
}

#[test]
fn groups_local_memory_axes_and_lanes() {
    let fixture = Fixture::new();
    let output = |kernel, arguments: Vec<Arg>, range| {
        let job = fixture.kernel(kernel).job(arguments, range).unwrap();
        job.run().unwrap();
        job.array(0)
            .unwrap()
            .scalars()
            .unwrap()
            .map(|it| it.to_f64() as i32)
            .collect::<Vec<_>>()
    };
    let any = Range::default();
    let reversal = vec![Arg::Output(6), Array::from_iter(0..6).into(), Arg::Local(3)];
    assert_eq!(
        output("reverse_groups", reversal, any.group(3)),
        [2, 1, 0, 5, 4, 3]
    );
    assert_eq!(
        output("grid", vec![Arg::Output(6)], any.items([3, 2])),
        [0, 1, 2, 10, 11, 12]
    );
    assert_eq!(
        output("fours", vec![Arg::Output(8)], any),
        [0, 0, 0, 0, 1, 1, 1, 1]
    );
    let points = Array::from_iter((0..8_u8).map(f32::from));
    assert_eq!(
        output("lanes", vec![Arg::Output(2), points.into()], any),
        [3, 11]
    );
}

#[test]
fn null_pointers_and_offsets() {
    let fixture = Fixture::new();
    let source = "kernel void ids(global const int *bias, global int *out)
                  { out[get_global_id(0) - get_global_offset(0)] = bias ? *bias : get_global_id(0); }";
    let program = Program::from_source(fixture.device, "ids.cl", source).unwrap();
    let kernel = program.kernel("ids").unwrap();
    let job = kernel
        .job([Arg::Null, Arg::Output(2)], Range::default().offset(100))
        .unwrap();
    job.run().unwrap();
    assert_eq!(*job.result().unwrap().read::<i32>().unwrap(), [100, 101]);
}
