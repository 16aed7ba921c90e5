//! Pointers of every kind, null pointers, offsets and results, in kernels as people write them.

use crate::script::{expect, expect_errors};

const WIDE: &str = r#"(define wide (opencl-open "wide.cl" "
  #define AT get_global_id(0)
  typedef float pair[2];
  typedef struct { float x, y; } point;
  typedef struct { int id; short kind; } tag;
  struct hidden;
  kernel void twice(global float4 *v) { v[AT] *= 2; }
  kernel void lengths(global float *out, global const float3 *v) { out[AT] = v[AT].x + v[AT].z; }
  kernel void swap(global pair *p) { p[AT][0] = p[AT][1]; }
  kernel void corners(global uint *out, global const uint (*grid)[2][3]) { out[AT] = grid[AT][1][2]; }
  kernel void flag(global bool *b) { b[AT] = !b[AT]; }
  kernel void flip(global point *p) { p[AT].x = p[AT].y; }
  kernel void ids(global int *out, global const tag *tags) { out[AT] = tags[AT].id; }
  kernel void opaque(global struct hidden *h) {}"))
0"#;

#[test]
fn a_buffer_holds_whole_elements() {
    expect(&[
        (WIDE, "0"),
        (
            r#"(result wide "twice" (opencl-vector 'f32 (iota 8)))"#,
            "(0.0 2.0 4.0 6.0 8.0 10.0 12.0 14.0)",
        ),
        (
            r#"(result wide "lengths" (opencl-output 2) (opencl-vector 'f32 '(1 0 2 0 3 0 4 0)))"#,
            "(3.0 7.0)",
        ),
    ]);
    expect_errors(
        WIDE,
        &[
            (
                r#"(result wide "twice" (opencl-vector 'f32 (iota 6)))"#,
                "6 f32, which ends inside",
            ),
            (
                r#"(result wide "twice" (opencl-vector 'f32 (iota 6)) #:items 2)"#,
                "room of 4 f32",
            ),
            (
                r#"(result wide "twice" (Float32Value 1 2 3))"#,
                "ends inside",
            ),
            (
                r#"(result wide "lengths" (opencl-output 3) (opencl-vector 'f32 (iota 9)))"#,
                "vload3",
            ),
            (
                r#"(result wide "lengths" (opencl-output 3) (opencl-make-vector 'f32 '(4 3)))"#,
                "rows of 3",
            ),
            (
                r#"(result wide "swap" (opencl-vector 'f32 (iota 3)))"#,
                "ends inside",
            ),
            (
                r#"(result wide "ids" (opencl-output 1) (opencl-make-vector 'u8 14))"#,
                "room of 8 u8",
            ),
            (
                r#"(result wide "ids" (opencl-output 1) (opencl-make-vector 'i32 2))"#,
                "a vector of i32",
            ),
        ],
    );
}

#[test]
fn rows_booleans_and_structs_of_one_type_take_typed_vectors() {
    expect(&[
        (WIDE, "0"),
        (
            r#"(result wide "swap" (opencl-vector 'f32 '(1 2 3 4)))"#,
            "(2.0 2.0 4.0 4.0)",
        ),
        (
            r#"(result wide "swap" (opencl-slice (opencl-vector 'f32 '(1 2 3)) 1))"#,
            "(3.0 3.0)",
        ),
        (r#"(result wide "swap" (opencl-output 1))"#, "(0.0 0.0)"),
        (
            r#"(result wide "corners" (opencl-output 2) (opencl-vector 'u32 (iota 12)))"#,
            "(5 11)",
        ),
        (
            r#"(result wide "flag" (opencl-vector 'bool '(#f #t)))"#,
            "(#t #f)",
        ),
        (
            r#"(result wide "flag" (opencl-vector 'u8 '(0 1)))"#,
            "(1 0)",
        ),
        (
            r#"(result wide "flip" (opencl-vector 'f32 '(1 2 3 4)))"#,
            "(2.0 2.0 4.0 4.0)",
        ),
    ]);
}

#[test]
fn atomics_take_typed_vectors() {
    expect(&[(
        r#"(define node (opencl-open "count.cl" "
             typedef atomic_uint counter;
             #define ADD(to) atomic_fetch_add_explicit(to, 1, memory_order_relaxed, memory_scope_device)
             kernel void count(global atomic_int *n, volatile global counter *m) { ADD(n); ADD(m); }"
             #:options "-cl-std=CL3.0"))
           (define job (opencl-call node "count" (opencl-vector 'i32 '(-9)) (opencl-output 1) #:items 5))
           (list (opencl-vector->list (opencl-result job "n")) (opencl-result job))"#,
        "((-4) (OpenclUint32Value 5)\n)",
    )]);
}

const OPTIONAL: &str = r#"(define node (opencl-open "bias.cl" "
  kernel void pick(global int *out, global const int *bias, constant int *more, int flag)
  { out[0] = (bias ? bias[0] : -1) + (more ? more[0] : 0) + flag; }
  kernel void room(global int *out, local int *room) {}
  kernel void ids(global long *out) {
    size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    out[y * get_global_size(0) + x] = 1000 * get_global_id(1) + get_global_id(0);
  }
  kernel void mark(global int *out);
  kernel void mark(global int *out) { /* no get_global_offset */ out[get_global_id(0)] = 1; }
  kernel void remark(global int *out) { out[get_global_id(0) - get_global_offset(0)] = 1; }
  kernel void copy(global int *from, global int *to, global int *twice) { *to = *from; *twice = 2 * *from; }"))
0"#;

#[test]
fn false_is_a_null_pointer_or_zero() {
    expect(&[
        (OPTIONAL, "0"),
        (r#"(result node "pick" (opencl-output 1) #f #f #f)"#, "(-1)"),
        (
            r#"(define out (opencl-make-vector 'i32 1))
               (define five (opencl-vector 'i32 '(5)))
               (map-in-order (lambda (bias) (car (result node "pick" out bias #f #t))) (list five #f #f five))"#,
            "(6 0 0 6)",
        ),
        (
            r#"(result node "pick" (opencl-slice (opencl-make-vector 'i32 2) 1) #f five 0)"#,
            "(4)",
        ),
        (
            r#"(opencl-result (opencl-run (opencl-job node "pick" out #f #f 3)))"#,
            "(OpenclInt32Value 2)",
        ),
    ]);
    expect_errors(
        OPTIONAL,
        &[(
            r#"(result node "room" (opencl-output 1) #f)"#,
            "`local int *room`",
        )],
    );
}

#[test]
fn work_items_start_at_the_offset() {
    expect(&[
        (OPTIONAL, "0"),
        (
            r#"(result node "ids" (opencl-output 2) #:offset 100)"#,
            "(100 101)",
        ),
        (
            r#"(result node "ids" (opencl-output 4) #:items '(2 2) #:offset '(3 7))"#,
            "(7003 7004 8003 8004)",
        ),
        (
            r#"(define out (opencl-slice (opencl-make-vector 'i64 3) 1))
               (map-in-order (lambda (at) (result node "ids" out #:offset at #:group 2)) '(5 0 9))"#,
            "((5 6) (0 1) (9 10))",
        ),
        (
            r#"(result node "mark" (opencl-make-vector 'i32 4) #:offset 2 #:items 2)"#,
            "(0 0 1 1)",
        ),
        (
            r#"(result node "mark" (opencl-make-vector 'i32 2) #:offset 0)"#,
            "(1 1)",
        ),
        (
            r#"(result node "remark" (opencl-make-vector 'i32 2) #:offset 1)"#,
            "(1 1)",
        ),
    ]);
    expect_errors(
        OPTIONAL,
        &[
            (
                r#"(result node "ids" (opencl-output 2) #:offset '(1 1))"#,
                "differ in their axes",
            ),
            (
                r#"(result node "mark" (opencl-slice (opencl-make-vector 'i32 8) 0 4) #:offset 2)"#,
                "would pass the end of its vectors",
            ),
            (
                r#"(result node "ids" (opencl-output 2) #:offset (expt 2 62))"#,
                "more than 2^40",
            ),
            (
                r#"(result node "ids" (opencl-output 2) #:offset -1)"#,
                "a size",
            ),
        ],
    );
}

#[test]
fn the_result_is_the_output_that_was_asked_for() {
    expect(&[
        (OPTIONAL, "0"),
        (
            r#"(define job (opencl-call node "copy" (OpenclInt32Value 4) (OpenclInt32Value 0) (opencl-output 1)))
               (opencl-result job)"#,
            "(OpenclInt32Value 8)",
        ),
        (
            r#"(map (lambda (which) (cog-value-ref (opencl-result job which) 0)) '(0 2 "to"))"#,
            "(4.0 8.0 4.0)",
        ),
        (
            r#"(cog-set-value! node (Predicate "*-close-*") (VoidValue))
               (cog-set-value! node (Predicate "*-options-*") (StringValue "-D OTHER"))
               (cog-set-value! node (Predicate "*-open-*") (Type 'FloatValue))
               (opencl-result (opencl-run job))"#,
            "(OpenclInt32Value 8)",
        ),
    ]);
}
