//! Element types, shapes and views, each through a kernel.

use std::sync::{Arc, LazyLock};

use atomese_opencl_values::{
    Arg, Array, Bool, Complex, Device, Element, ElementType, Error, HostArray, Job, Program,
    Ragged, Range, StructType, f16,
};

use crate::fixture::Fixture;

const SOURCE: &str = "
#define AT get_global_id(0)
typedef struct { float mass; int charge; } particle;
struct wide { float a[100]; };
kernel void push(global particle *all, particle by, float3 weights)
{ all[AT].mass += by.mass * weights.z; all[AT].charge -= by.charge; }
kernel void first(global float *out, global const struct wide *x) { out[AT] = x[AT].a[0]; }
kernel void kinds(global half *h, global uchar *bits, global float2 *z, float2 by)
{ vstore_half(2 * vload_half(AT, h), AT, h); bits[AT] = bits[AT] ? 0 : 9; z[AT] = z[AT].yx + by; }
kernel void plus(global int *out, global const int *x, int k) { out[AT] = x[AT] + k; }
kernel void swap_pairs(global int *x)
{ local int seen[2]; seen[get_local_id(0)] = x[AT]; barrier(CLK_LOCAL_MEM_FENCE);
  x[AT] = seen[1 - get_local_id(0)]; }
kernel void quads(global int4 *x) { x[AT] = x[AT].wzyx; }
kernel void row_sums(global int *sums, global const int *x, global const uint *offsets)
{ for (uint i = offsets[AT]; i < offsets[AT + 1]; i++) sums[AT] += x[i]; }
";

static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| Program::from_source(Device::best().unwrap(), "arrays.cl", SOURCE).unwrap());

fn call<const N: usize>(kernel: &str, arguments: [Arg; N]) -> Result<Job, Error> {
    PROGRAM.kernel(kernel)?.call(arguments)
}

fn ints(array: &Array) -> Vec<i32> {
    array.read().unwrap().to_vec()
}

macro_rules! structs {
    ($($rust:ident $name:literal $fields:tt)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        struct $rust $fields;

        impl Element for $rust {
            const TYPE: ElementType = ElementType::Struct(&StructType::of::<Self>($name));
        }
    )*};
}

structs! {
    Particle "particle" (f32, i32)
    Misnamed "point" (f32, i32)
    Narrow "wide" (f32)
}

#[test]
fn structs_and_vectors_pass_by_pointer_and_by_value() {
    let _alone = Fixture::new();
    let all = Array::from(vec![Particle(1.0, 5), Particle(2.0, 6)]);
    let push = |all: Array, by, weights| call("push", [all.into(), by, weights]);
    let (by, weights) = (|| Arg::value(Particle(0.5, 2)), || Arg::lanes([0, 0, 4]));
    push(all.clone(), by(), weights()).unwrap();
    assert_eq!(
        *all.read::<Particle>().unwrap(),
        [Particle(3.0, 3), Particle(4.0, 4)]
    );

    for (refused, cause) in [
        (
            push(vec![Misnamed(1.0, 1)].into(), by(), weights()),
            "got `point`",
        ),
        (
            push(all.clone(), Arg::value(1_u8), weights()),
            "has 8 bytes here",
        ),
        (
            push(all.clone(), by(), Arg::lanes([1, 2])),
            "pass 3 numbers",
        ),
        (
            call(
                "first",
                [Arg::Output(1), Array::from(vec![Narrow(1.0)]).into()],
            ),
            "has 400 bytes here",
        ),
    ] {
        let message = refused.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn halves_booleans_and_complex_numbers() {
    let _alone = Fixture::new();
    let halves = Array::from([1.5, -3.0].map(f16::from_f32).to_vec());
    let bits = Array::from_bools(&[true, false]);
    let z = Array::filled(ElementType::ComplexF32, &[2], Complex::new(1.0, 2.0)).unwrap();
    call(
        "kinds",
        [
            (&halves).into(),
            (&bits).into(),
            (&z).into(),
            Complex::new(10.0, 20.0).into(),
        ],
    )
    .unwrap();
    assert_eq!(
        *halves.read::<f16>().unwrap(),
        [3.0, -6.0].map(f16::from_f32)
    );
    assert!(
        bits.read::<Bool>()
            .unwrap()
            .iter()
            .map(|&bit| bool::from(bit))
            .eq([false, true])
    );
    assert_eq!(
        *z.read::<Complex<f32>>().unwrap(),
        [Complex::new(12.0, 21.0); 2]
    );
    assert!(call("plus", [Arg::Output(2), z.into(), 0.into()]).is_err());
}

#[test]
fn a_half_scalar_needs_a_device_that_has_halves() {
    let fixture = Fixture::new();
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
                  kernel void widen(global float *out, half x) { out[0] = x; }";
    let outcome = Program::from_source(fixture.device, "half.cl", source).and_then(|program| {
        program.kernels()[0]
            .call([Arg::Output(1), 1.5.into()])?
            .array(0)
            .unwrap()
            .read::<f32>()
    });
    match outcome {
        Ok(widened) => assert!(fixture.device.info().has_f16 && *widened == [1.5]),
        Err(error) => {
            assert!(
                !fixture.device.info().has_f16 && error.to_string().contains("half"),
                "{error}"
            )
        }
    }
}

#[test]
fn views_at_any_offset_are_their_parent() {
    let mut fixture = Fixture::new();
    let (all, mut model) = (Array::from_iter(0..4096), Vec::from_iter(0..4096));
    for start in [0, 1, 7, 1024] {
        let (to, from) = (
            all.slice(start..start + 6).unwrap(),
            all.slice(2048..2054).unwrap(),
        );
        call("plus", [(&to).into(), from.into(), start.into()]).unwrap();
        let swap = PROGRAM
            .kernel("swap_pairs")
            .unwrap()
            .job([to.into()], Range::default().group(2));
        swap.unwrap().run().unwrap();
        (0..6).for_each(|at| model[start + (at ^ 1)] = (2048 + at + start) as i32);
    }
    let row = all.reshape(&[4, 2, 512]).unwrap().row(1).unwrap();
    assert_eq!(
        (
            row.shape(),
            &*row.dimensions().unwrap().read::<u32>().unwrap()
        ),
        (&[2, 512][..], &[2, 512][..])
    );
    let start = row.row(0).unwrap().slice(..2).unwrap();
    assert_eq!([ints(&start), ints(&start)], [[3073, 3072]; 2]);
    let work = fixture.work();
    assert_eq!(
        [work.uploads, work.downloads, work.downloaded_bytes],
        [1, 1, 8]
    );

    start.write(vec![-1, -2]).unwrap();
    model[1024..1026].copy_from_slice(&[-1, -2]);
    assert_eq!(fixture.work().uploaded_bytes, 8);
    assert_eq!(ints(&all), model);
}

#[test]
fn impossible_views_are_refused() {
    let mut fixture = Fixture::new();
    let all = Array::from_iter(0..12);
    let bytes = all.cast(ElementType::U8).unwrap();
    let misaligned = bytes.slice(1..5).unwrap().cast(ElementType::I32);
    for view in [
        all.slice(5..13),
        all.slice(13..),
        all.row(12),
        all.row(usize::MAX),
        all.reshape(&[5, 2]),
        misaligned,
    ] {
        assert!(matches!(view, Err(Error::View { .. })), "{view:?}");
    }
    assert!(matches!(
        all.reshape(&[0, usize::MAX, 2]),
        Err(Error::Shape { .. })
    ));
    let part = |start| Arg::from(all.slice(start..start + 4).unwrap());
    let frozen = all.snapshot().slice(..4).unwrap();
    for (refused, cause) in [
        (
            call("plus", [part(0), part(3), 1.into()]),
            "`out`, which it may write, overlaps `x`",
        ),
        (call("quads", [part(1)]), "not aligned"),
        (call("quads", [frozen.into()]), "cannot be written"),
    ] {
        assert!(refused.unwrap_err().to_string().contains(cause), "{cause}");
    }
    assert_eq!(fixture.traffic(), [0; 3]);
}

#[test]
fn ragged_rows_and_strings() {
    let _alone = Fixture::new();
    let rows = Ragged::from_rows([&[1, 2][..], &[], &[3, 4, 5]]).unwrap();
    rows.row(2).unwrap().write(vec![30, 40, 50]).unwrap();
    let arguments = [
        Arg::Output(3),
        rows.elements().into(),
        rows.offsets().into(),
    ];
    let job = PROGRAM
        .kernel("row_sums")
        .unwrap()
        .job(arguments, Range::default().items(3))
        .unwrap();
    job.run().unwrap();
    assert_eq!(ints(job.array(0).unwrap()), [3, 0, 120]);
    assert!(rows.row(3).is_err() && Ragged::new(rows.elements().clone(), vec![0, 9, 5]).is_err());
    assert_eq!(
        Ragged::from_strings(["é", ""]).unwrap().strings().unwrap(),
        ["é", ""]
    );
}

#[test]
fn the_users_own_memory() {
    let fixture = Fixture::new();
    let mut mine = Vec::from_iter(0..50_000);
    let bump = |x: &Array| call("plus", [x.into(), x.into(), 1.into()]).map(|_| x.clone());
    let escaped = Array::borrowing(fixture.device, &mut mine, bump).unwrap();
    bump(&escaped).unwrap().wait().unwrap();
    assert!(mine.iter().copied().eq(1..=50_000));

    let mut aligned = HostArray::<i32>::zeros(50_000).unwrap();
    assert_eq!(aligned.as_ptr().addr() % 4096, 0);
    aligned[9] = 5;
    struct Owner(Arc<HostArray<i32>>);
    impl AsRef<[i32]> for Owner {
        fn as_ref(&self) -> &[i32] {
            &self.0
        }
    }
    let owned = Arc::new(aligned);
    let array = Array::from_owner(Owner(Arc::clone(&owned)));
    assert_eq!(array.read::<i32>().unwrap().as_ptr(), owned.as_ptr());
    assert_eq!((ints(&bump(&array).unwrap())[9], owned[9]), (6, 5));
}

#[test]
fn a_cpu_device_works_in_a_borrowed_slice_and_lets_go_of_it() {
    let mut fixture = Fixture::new();
    let (device, mut mine) = (fixture.device, Vec::from_iter(0..50_005));
    let bump = |x: &Array| call("plus", [x.into(), x.into(), 1.into()]).map(drop);
    for start in 0..5 {
        let part = &mut mine[start..start + 50_000];
        let mut expected = Vec::from_iter(part.iter().map(|number| number + 1));
        fixture.work();
        Array::borrowing(device, part, bump).unwrap();
        let work = fixture.work();
        assert!(*part == expected);
        if device.shares_memory() {
            assert_eq!(
                [work.allocations, work.shared_bytes, work.downloads],
                [1, 200_000, 0]
            );
        }

        let keep = |x: &Array| Ok((x.snapshot(), x.read::<i32>()?, bump(x)?));
        let (snapshot, reading, ()) = Array::borrowing(device, part, keep).unwrap();
        assert!(
            part.iter()
                .zip(&expected)
                .all(|(now, before)| *now == before + 1)
        );
        part.fill(-1);
        assert!(ints(&snapshot) == expected && *reading == expected);

        // The slice need not be aligned for a kernel's vector type.
        expected.fill(-1);
        let quads = |x: &Array| call("quads", [x.into()]).map(drop);
        let model = Array::from(expected);
        quads(&model)
            .and_then(|()| Array::borrowing(device, part, quads))
            .unwrap();
        assert!(ints(&model) == *part);
    }

    let mut escaped = None;
    let failed = Array::borrowing(device, &mut mine, |x| {
        escaped = Some(x.clone());
        x.write_from(&[7; 50_005])
            .and_then(|()| bump(x))
            .and(Err::<(), _>(Error::NotRun))
    });
    mine.fill(0);
    assert_eq!(
        (failed, ints(&escaped.unwrap())),
        (Err(Error::NotRun), vec![8; 50_005])
    );
}

#[test]
fn what_is_read_of_a_whole_array_starts_on_a_page() {
    let _alone = Fixture::new();
    for len in [1, 3, 1500, 100_000] {
        let x = Array::from_iter(0..len);
        let given = x.read::<i32>().unwrap();
        call("plus", [(&x).into(), (&x).into(), 1.into()]).unwrap();
        let computed = x.read::<i32>().unwrap();
        assert_eq!(
            [&given, &computed].map(|it| (it.as_ptr().addr() % 4096, it[0])),
            [(0, 0), (0, 1)]
        );
        assert_eq!(x.read::<i32>().unwrap().as_ptr(), computed.as_ptr());
    }
}

#[cfg(feature = "ndarray")]
#[test]
fn to_and_from_ndarray() {
    let _alone = Fixture::new();
    let matrix = ndarray::arr2(&[[1, 2, 3], [4, 5, 6]]);
    let turned = Array::from(matrix.t());
    call("plus", [(&turned).into(), (&turned).into(), 10.into()]).unwrap();
    assert_eq!(
        ndarray::Array2::<i32>::try_from(&turned).unwrap(),
        &matrix.t() + 10
    );
    assert!(ndarray::Array3::<i32>::try_from(&turned).is_err());
    assert_eq!(
        ints(&matrix.slice_move(ndarray::s![1.., ..]).into()),
        [4, 5, 6]
    );
}
