//! Shapes, views, the other device values, caches and profiles, as scripts meet them.

use std::fs;

use crate::script::{atomese, expect, outcome};

#[test]
fn booleans_strings_and_rows_go_through_kernels() {
    let open = r#"(define device (opencl-open "values.cl" "
        #define AT get_global_id(0)
        #define EACH for (uint i = offsets[AT]; i < offsets[AT + 1]; i++)
        typedef struct { char tag; float gain; } setting;
        kernel void flip(global uchar *bits) { bits[AT] = !bits[AT]; }
        kernel void capital(global uchar *text, global const uint *offsets)
        { if (offsets[AT] < offsets[AT + 1] && text[offsets[AT]] < 128) text[offsets[AT]] &= ~32; }
        kernel void sums(global int *out, global int *x, global const uint *offsets)
        { EACH x[i] = out[AT] += x[i]; }
        kernel void apply(global float *out, setting s, int2 at) { out[at.y] = s.tag * s.gain + N; }"
        #:options "-D N=100")) 0"#;
    expect(&[
        (open, "0"),
        ("(opencl-result (opencl-call device \"flip\" (OpenclBoolValue #t #f 1)))", "(OpenclBoolValue 0 1 0)"),
        ("(define s (OpenclStringValue \"ab\" \"\" \"é\" \"z\")) (opencl-call device \"capital\" s) s", "(OpenclStringValue \"Ab\" \"\" \"é\" \"Z\")"),
        ("(opencl-vector->list (opencl-offsets s))", "(0 2 2 4 5)"),
        (
            "(define r (OpenclLinkValue (OpenclInt32Value 1 2) (OpenclInt32Value) (OpenclInt32Value 3 4 5)))
             (run \"sums\" (Number 0 0 0) (place r))",
            "(OpenclInt32Value 3 0 12)",
        ),
        ("(map cog-value->list (cog-value->list r))", "((1.0 3.0) () (3.0 7.0 12.0))"),
        (
            "(opencl-result (opencl-call device \"apply\" (opencl-output 2) (opencl-struct '(i8 3) '(f32 0.5)) '(0 1) #:items 1))",
            "(OpenclFloat32Value 0 101.5)",
        ),
        ("(opencl-vector->list (OpenclComplexValue 1 2 3 4))", "((1.0 . 2.0) (3.0 . 4.0))"),
        ("(OpenclFloat16Value 0.5 2049)", "(OpenclFloat16Value 0.5 2048)"),
    ]);
}

#[test]
fn views_and_connections() {
    expect(&[
        (
            "(define m (opencl-make-vector 'i32 '(3 2) 5)) (opencl-connect! m device) (opencl-connected? m)",
            "#t",
        ),
        (
            "(opencl-wait (opencl-upload! m)) (opencl-call device \"bump\" (opencl-row m 1)) m",
            "(OpenclInt32Value 5 5 6 6 5 5)",
        ),
        (
            "(opencl-vector-assign! (opencl-slice m 2) '(8 9)) (opencl-wait (opencl-download! m)) m",
            "(OpenclInt32Value 5 5 6 6 8 9)",
        ),
        (
            "(opencl-disconnect! m) (catch #t (lambda () (opencl-upload! m)) (lambda _ 'refused))",
            "refused",
        ),
        (
            "(opencl-shape (opencl-slice (opencl-reshape m '(2 1 3)) 1))",
            "(1 1 3)",
        ),
    ]);
}

#[test]
fn binaries_come_from_the_disk_unless_they_are_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"(use-modules (opencog opencl))
        (define device (opencl-open "a.cl" "kernel void k(global int *x, short by) { *x = by; }"))
        (display (opencl-vector->list (opencl-result (opencl-call device "k" (opencl-output 1) 4))))
        (display (map (lambda (name) (assq-ref (opencl-counters) name)) '(builds cached-builds)))"#;
    let run = |cache: &std::ffi::OsStr| {
        let (status, printed, errors) =
            outcome(atomese(&["-c", script]).env("ATOMESE_CACHE", cache));
        assert_eq!(status, Some(0), "{printed}{errors}");
        printed
    };
    let (built, cached, here) = ("(4)(1 0)", "(4)(0 1)", folder.path().as_os_str());
    assert_eq!(
        [run(here), run(here), run("off".as_ref())],
        [built, cached, built]
    );

    let entry = folder
        .path()
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut bytes = fs::read(&entry).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&entry, bytes).unwrap();
    // An old entry that takes the cache past its bound goes, and a stranger's file stays.
    let [old, strangers] = ["old.clbin", "notes.txt"].map(|name| {
        let file = fs::File::create(folder.path().join(name)).unwrap();
        file.set_len(300 << 20)
            .and_then(|()| file.set_modified(std::time::UNIX_EPOCH))
            .unwrap();
        folder.path().join(name)
    });
    assert_eq!([run(here), run(here)], [built, cached]);
    assert!(!old.exists() && strangers.exists());
}

#[test]
fn devices_as_json_and_a_profile_of_a_script() {
    let listing: serde_json::Value =
        serde_json::from_str(&outcome(&mut atomese(&["devices", "--json"])).1).unwrap();
    let default = &listing["devices"][listing["default"].as_u64().unwrap() as usize];
    assert!(default["largest_group"].as_u64() > Some(0) && default["extensions"][0].is_string());

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("trace.json");
    let (status, _, table) = outcome(&mut atomese(&[
        "--profile",
        "--trace",
        file.to_str().unwrap(),
        "examples/stencil.scm",
    ]));
    assert!(
        status == Some(0)
            && table
                .lines()
                .any(|row| row.ends_with("diffuse") && row.contains(" 100 ")),
        "{table}"
    );
    let trace: serde_json::Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["name"] == "diffuse")
            .count(),
        100
    );
}

#[test]
fn the_examples() {
    for (script, printed) in [
        (
            "examples/stencil.scm",
            "After 100 steps the centre has 7.979 of 1000.0.\n",
        ),
        (
            "examples/complex-volume.scm",
            "The last row is ((-21.0 . 21.0) (-22.0 . 22.0) (-23.0 . 23.0) (-24.0 . 24.0)).\n",
        ),
    ] {
        assert_eq!(
            outcome(&mut atomese(&[script])),
            (Some(0), printed.into(), String::new())
        );
    }
}

#[test]
fn serde_keeps_an_arrays_shape_and_exact_elements() {
    use atomese::Value;
    use atomese::opencl_values::{Array, ElementType, Scalar};

    let extremes = [
        Array::from(vec![i64::MIN + 1, i64::MAX]),
        Array::from(vec![u64::MAX - 1, 0]),
    ];
    let of_each_type = ElementType::ALL.iter().map(|&element| {
        Array::from_scalars(element, [1_u8, 0, 1, 1].into_iter().map(Scalar::from))
            .unwrap()
            .reshape(&[2, 1, 2])
            .unwrap()
    });
    for array in extremes.into_iter().chain(of_each_type) {
        let text = serde_json::to_string(&Value::from(array.clone())).unwrap();
        let back: Value = serde_json::from_str(&text).unwrap();
        let back = back.downcast_ref::<Array>().unwrap();
        assert_eq!(
            (back.element_type(), back.shape()),
            (array.element_type(), array.shape())
        );
        assert!(
            back.scalars().unwrap().eq(array.scalars().unwrap()),
            "{text}"
        );
    }
}
