//! The binary with a device, without a driver, and without OpenCL at all.

use std::process::Command;

use crate::script::{atomese, outcome};

#[test]
fn devices_marks_the_default() {
    let marked = |command: &mut Command| {
        let (status, listing, _) = outcome(command);
        assert_eq!(status, Some(0));
        listing
            .lines()
            .filter(|line| line.starts_with('*'))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert!(marked(&mut atomese(&["devices"])).contains(" GiB"));
    assert!(marked(&mut atomese(&["devices", "--device", "0:0"])).starts_with("* 0 "));
    assert!(marked(atomese(&["devices"]).env("ATOMESE_DEVICE", "cpu")).starts_with("* cpu"));
    let both = marked(atomese(&["--device=0", "devices"]).env("ATOMESE_DEVICE", "cpu"));
    assert!(both.starts_with("* 0 "));
}

#[test]
fn a_device_that_is_misnamed_or_missing() {
    for (command, expected, cause) in [
        (
            &mut atomese(&["--device", "fast", "-c", "1"]),
            2,
            "does not name a device",
        ),
        (
            atomese(&["-c", "1"]).env("ATOMESE_DEVICE", "fast"),
            2,
            "ATOMESE_DEVICE",
        ),
        (
            &mut atomese(&["--device", "Nobody:", "devices"]),
            1,
            "no OpenCL device matches",
        ),
        (
            &mut atomese(&["--device", "99", "examples/first-kernel.scm"]),
            1,
            "matches `99`",
        ),
    ] {
        let (status, _, errors) = outcome(command);
        assert!(
            status == Some(expected) && errors.contains(cause),
            "{status:?} {errors}"
        );
    }
}

#[test]
fn without_opencl_only_opening_a_device_fails() {
    let empty = tempfile::tempdir().unwrap();
    let script = r#"(use-modules (opencog) (opencog opencl))
        (display (list (opencl-devices) (cog-value->list (OpenclFloatValue 1 2))))
        (catch #t (lambda () (opencl-open "@kernels/vector.cl")) (lambda _ (display "caught")))
        (opencl-open "@kernels/vector.cl")"#;
    // The loader is looked for by name, and an empty file of that name is found first.
    let hidden = tempfile::tempdir().unwrap();
    std::fs::write(hidden.path().join("libOpenCL.so.1"), "").unwrap();
    for (variable, folder, cause) in [
        ("OCL_ICD_VENDORS", &empty, "no OpenCL platform"),
        ("LD_LIBRARY_PATH", &hidden, "OpenCL is not installed"),
    ] {
        let run = |arguments: &[&str]| {
            outcome(
                atomese(arguments)
                    .env_remove("OCL_ICD_FILENAMES")
                    .env(variable, folder.path()),
            )
        };
        let (status, printed, errors) = run(&["-c", script]);
        assert_eq!((status, &*printed), (Some(1), "(() (1.0 2.0))caught"));
        assert!(errors.contains(cause), "{errors}");

        let (status, printed, errors) = run(&["devices"]);
        assert_eq!(
            (status, &*printed),
            (Some(0), "* cpu  the host, without OpenCL\n")
        );
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn a_script_may_end_with_jobs_in_flight() {
    let script = r#"(use-modules (opencog opencl))
        (define device (opencl-open "@kernels/vector.cl"))
        (define x (opencl-make-vector 'f64 1000000))
        (do ((i 0 (+ i 1))) ((= i 200)) (opencl-call device "add" x x x 1000000))"#;
    assert_eq!(
        outcome(&mut atomese(&["-c", script])),
        (Some(0), String::new(), String::new())
    );
}

#[test]
fn the_first_example() {
    let (status, printed, _) = outcome(&mut atomese(&["examples/first-kernel.scm"]));
    assert_eq!(
        (status, &*printed),
        (Some(0), "(OpenclFloat32Value 10 20 30)\n")
    );
}
