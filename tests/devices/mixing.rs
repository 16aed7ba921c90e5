//! Formulas and hand-written kernels, each with the other's results.

use crate::script::printed;

fn with_kernels(options: &[&str], script: &str) -> String {
    let prelude = r#"
        (define device (opencl-open "@kernels/vector.cl"))
        (define (ramp-on-device len)
          (opencl-result (opencl-call device "ramp" (opencl-output len) 1 1 len)))"#;
    printed(options, &format!("{prelude}{script}"))
}

#[test]
fn results_pass_both_ways_with_no_transfer() {
    let script = r#"
        (define x (stored "x" (ramp-on-device 4)))
        (define (total vector) (numbers (Accumulate (stored "y" vector))))
        (counting (uploads downloaded-bytes)
          (total (opencl-result (opencl-call device "add" (opencl-output 4) (Times x x) x 4))))
        (define short (stored "short" (ramp-on-device 3)))
        (define out (ramp-on-device 3))
        (counting (uploads downloaded-bytes)
          (begin
            (cog-set-value! device (Predicate "*-write-*")
              (Section (Item "add") (ConnectorSeq (stored "out" out) (Times x x) short)))
            (total out)))"#;
    assert_eq!(with_kernels(&[], script), "((40.0) 0 8)\n((20.0) 0 8)\n");
}

#[test]
fn a_result_sees_its_inputs_as_they_were_and_no_kernel_changes_it() {
    let script = r#"
        (define vector (ramp-on-device 3))
        (define x (stored "x" vector))
        (define squares (cog-execute! (Times x x)))
        (opencl-call device "add" vector vector vector 3)
        (define overwritten (opencl-result (opencl-call device "add" squares vector vector 3)))
        (say (map cog-value->list (list squares vector overwritten)))"#;
    for device in ["auto", "cpu"] {
        let expected = "(((1.0 4.0 9.0) (2.0 4.0 6.0) (4.0 8.0 12.0)))\n";
        assert_eq!(with_kernels(&["--device", device], script), expected);
    }
}

#[test]
fn the_cpu_downloads_a_device_vector_once_for_each_change() {
    let script = r#"
        (define vector (ramp-on-device 3))
        (define (run) (counting (downloads) (numbers (Accumulate (stored "x" vector)))))
        (run) (run)
        (opencl-call device "add" vector vector vector 3)
        (run)"#;
    assert_eq!(
        with_kernels(&["--device", "cpu"], script),
        "((6.0) 1)\n((6.0) 0)\n((12.0) 1)\n"
    );
}

#[test]
fn every_element_type_is_read_in_place() {
    let script = r#"
        (define (on-device type)
          (let ((vector (opencl-vector type (iota 9 (if (memq type '(i8 i16 i32 i64)) -9 1)))))
            (cog-set-value! device (Predicate "*-write-*") vector)
            (stored (symbol->string type) vector)))
        (define inputs (map on-device '(f64 f32 i8 i16 i32 i64 u8 u16 u32 u64)))
        (counting (uploads launches downloaded-bytes) (numbers (Accumulate (Plus inputs))))"#;
    // Each of the two 64-bit types also downloads one flag: whether doubles hold its integers.
    assert_eq!(with_kernels(&[], script), "((90.0) 0 3 16)\n");
}

#[test]
fn converting_to_a_device_vector_stays_on_the_device_and_never_wraps() {
    let script = r#"
        (define x (stored "x" (ramp-on-device 300)))
        (define (converted type formula) (cog-execute! (Convert (Type type) formula)))
        (define whole #f)
        (counting (uploads downloaded-bytes) (begin (set! whole (converted 'OpenclInt32Value (Minus x))) (cog-type whole)))
        (say (list-tail (opencl-vector->list whole) 298))
        (say (failure (lambda () (converted 'OpenclInt32Value (Divide x (Number 2))))))
        (say (failure (lambda () (converted 'OpenclInt64Value (Times (Pow x (Number 0)) (Number (expt 2 63)))))))
        (say (failure (lambda () (converted 'OpenclUint32Value (stored "whole" whole)))))
        (counting (launches downloads) (cog-type (converted 'OpenclFloatValue x)))"#;
    let expected = "(OpenclInt32Value 0 4)\n((-299 -300))\n(0.5 is not a value of type i32)\n\
                    (9.223372036854776e18 is not a value of type i64)\n\
                    (-1 is not a value of type u32)\n(OpenclFloatValue 0 0)\n";
    assert_eq!(with_kernels(&[], script), expected);
}
