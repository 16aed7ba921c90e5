//! Programs describe their real parameters, and say why they cannot be built.

use atomese_opencl_values::{Arg, Array, BuildOptions, ElementType, Error, Program, Range, Struct};

use crate::fixture::Fixture;

#[test]
fn signatures_come_from_the_compiler() {
    let source = "
        typedef float real;
        typedef real again;
        typedef struct { int a, b; } pair;
        typedef uint2 edge;
        // kernel void commented(global int *x) {}
        kernel __attribute__((vec_type_hint(int))) void odd(global real*out, again gain,
            global float * const fixed, /* a, b */ constant signed char *table,
            global const pair *pairs, global const edge *edges, unsigned long n) {}";
    let fixture = Fixture::new();
    let program = Program::from_source(fixture.device, "odd.cl", source).unwrap();
    let [kernel] = program.kernels() else {
        panic!("{program:?}")
    };
    let facts: Vec<_> = kernel
        .parameters()
        .iter()
        .map(|it| (it.element_type(), it.is_output()))
        .collect();
    let [f32, i8, u32, u64] = [
        ElementType::F32,
        ElementType::I8,
        ElementType::U32,
        ElementType::U64,
    ]
    .map(Some);
    let inputs = [i8, None, u32, u64].map(|element| (element, false));
    assert_eq!(
        facts,
        [&[(f32, true), (f32, false), (f32, true)], &inputs[..]].concat()
    );
    assert_eq!(kernel.parameters()[0].to_string(), "global real *out");

    let unknown = program.kernel("od").unwrap_err().to_string();
    assert_eq!(
        unknown,
        "odd.cl has no kernel `od`\nhelp: did you mean `odd`? Its kernels are `odd`"
    );
}

#[test]
fn a_failed_build_has_the_log_every_time() {
    let mut fixture = Fixture::new();
    for _ in 0..2 {
        let source = "\nkernel void k(global int *x) { x[0] = no_such_name; }";
        let error = Program::from_source(fixture.device, "a \"b\".cl", source).unwrap_err();
        let Error::Build { log, .. } = error else {
            panic!("{error}")
        };
        assert!(
            log.contains("no_such_name") && log.contains("a \"b\".cl:2:"),
            "{log}"
        );
    }
    assert_eq!(fixture.work().builds, 2);
}

#[test]
fn files_as_people_save_them() {
    let fixture = Fixture::new();
    let folder = tempfile::tempdir().unwrap();
    let open = |name, bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        Program::from_file(fixture.device, folder.path().join(name))
    };
    let windows = open(
        "a.cl",
        b"\xef\xbb\xbf// caf\xe9\r\nkernel void k(void) {}\r\n",
    )
    .unwrap();
    assert_eq!(windows.kernels()[0].to_string(), "k()");
    assert_eq!(
        open("none.cl", b"int helper(int x) { return x; }")
            .unwrap()
            .kernels(),
        []
    );
    let mixed = open(
        "m.cl",
        b"kernel void idle() {} kernel void busy(global int *x) { *x = 4; }",
    );
    let [idle, busy] = &mixed.as_ref().unwrap().kernels() else {
        panic!("{mixed:?}")
    };
    assert_eq!(
        [idle, busy].map(ToString::to_string),
        ["idle()", "busy(global int *x)"]
    );
    idle.job([], Range::default().items(1))
        .unwrap()
        .run()
        .unwrap();
    assert_eq!(
        *busy
            .call([Arg::Output(1)])
            .unwrap()
            .array(0)
            .unwrap()
            .read::<i32>()
            .unwrap(),
        [4]
    );
    for (result, cause) in [
        (open("b.cl", b""), "empty"),
        (open("c.cl", b"\xff\xfek\0"), "UTF-16"),
        (open("d.spv", b"kernel void k(void) {}"), "SPIR-V"),
        (open("e.cl", b"\x03\x02\x23\x07\0"), "SPIR-V"),
        (
            Program::from_file(fixture.device, folder.path()),
            "not a plain file",
        ),
        (
            Program::from_file(fixture.device, folder.path().join("gone.cl")),
            "gone.cl",
        ),
    ] {
        assert!(result.unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn the_library_compiles() {
    let fixture = Fixture::new();
    for source in kernels::ALL {
        let program = Program::from_source(fixture.device, source.name, source.text).unwrap();
        assert_eq!(
            program.kernels().len(),
            source.text.matches("\nkernel void").count()
        );
    }
}

#[test]
fn kernels_keep_their_order_and_their_names() {
    let fixture = Fixture::new();
    let names = ["zebra", "mix", "apple", "step", "quince", "dot", "b"];
    let source = names
        .map(|name| format!("kernel void {name}_k(int {name}) {{}}\n"))
        .concat();
    let program = Program::from_source(fixture.device, "order.cl", &source).unwrap();
    let declarations: Vec<_> = program.kernels().iter().map(ToString::to_string).collect();
    assert_eq!(
        declarations,
        names.map(|name| format!("{name}_k(int {name})"))
    );
}

#[test]
fn a_program_is_built_again_only_if_its_text_headers_or_options_differ() {
    let mut fixture = Fixture::new();
    let folder = tempfile::Builder::new()
        .prefix("with \"space")
        .tempdir()
        .unwrap();
    let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write(
        "outer.h",
        "\u{feff}#pragma once\r\n#include \"inner.h\" /* the\r\nrest */ int two() { return 2; }",
    );
    write("inner.h", "#include <outer.h>\n#define BASE 100");
    let source = "#include <outer.h>\n#include \"outer.h\"\n/*\n#include \"outer.h\"\n*/
                  kernel void k(global int *x) { *x = BASE + two() * MORE + FLAG + __LINE__; }";
    let mut result = |flags| {
        let options = BuildOptions::default()
            .include(folder.path())
            .define("MORE", "(5 + 5)")
            .flags(flags);
        let program = Program::from_source_with(fixture.device, "k.cl", source, &options).unwrap();
        let job = program.kernels()[0].call([Arg::Output(1)]).unwrap();
        (
            job.array(0).unwrap().read::<i32>().unwrap()[0],
            fixture.work().builds,
        )
    };
    assert_eq!(
        [result("-D FLAG=0"), result("-D FLAG=0"), result("-DFLAG=1")],
        [(126, 1), (126, 0), (127, 1)]
    );
    write("inner.h", "#define BASE 200");
    assert_eq!(result("-D FLAG=0"), (226, 1));

    let smuggled = BuildOptions::default().define("A", "1\nkernel void k(void) {}");
    assert!(matches!(
        Program::from_source_with(fixture.device, "a.cl", "", &smuggled),
        Err(Error::ProgramFile { .. })
    ));
}

#[test]
fn spirv_runs_where_the_device_takes_it() {
    use ElementType::{F32, I64};
    let fixture = Fixture::new();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/device/kernels.spv");
    let opened = Program::from_file(fixture.device, path);
    if !fixture.device.info().has_spirv {
        assert!(
            opened
                .unwrap_err()
                .to_string()
                .contains("does not take SPIR-V")
        );
        return;
    }
    let program = opened.unwrap();
    let x = Array::from(vec![0.0_f32, 1.0, 2.0]).slice(1..).unwrap();
    let job = program
        .kernel("scale")
        .unwrap()
        .call([Arg::Output(2), x.into(), 10.into()])
        .unwrap();
    assert_eq!(*job.result().unwrap().read::<f32>().unwrap(), [10.0, 20.0]);

    let ball = Struct::default()
        .field(F32, [9, 1, 2])
        .unwrap()
        .field(I64, [7])
        .unwrap();
    let out = Array::from(vec![0_u32; 3]);
    let table = Array::from(vec![0_u8, 0, 0, 200]);
    let arguments = [
        (&out).into(),
        Array::from(ball).into(),
        table.into(),
        Arg::Local(1),
        60_000.into(),
    ];
    let job = program
        .kernel("unpack")
        .unwrap()
        .job(arguments, Range::default().items(1))
        .unwrap();
    job.run().unwrap();
    assert_eq!(*out.read::<u32>().unwrap(), [9, 2, 60_207]);
}
