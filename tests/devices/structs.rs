//! A kernel finds each field of a struct where its own declaration has it.

use std::fmt::Write;

use crate::script::{expect, expect_errors};

const BALLS: &str = r#"(define node (opencl-open "ball.cl" "
  #define FIELDS float mass; float2 at; long age;
  typedef struct { FIELDS } Ball;
  typedef struct { char tag; float3 p; } Mark;
  kernel void unpack(global float *out, Ball b) { out[0] = b.mass; out[1] = b.at.x; out[2] = b.at.y; out[3] = b.age; }
  kernel void heights(global float *out, constant Mark *m) { out[get_global_id(0)] = m[get_global_id(0)].p.z; }
  kernel void lift(global Mark *m) { m[get_global_id(0)].p.z += m[get_global_id(0)].tag; }"))
(define (unpack . fields) (result node "unpack" (opencl-output 4) (apply opencl-struct fields) #:items 1))
0"#;

#[test]
fn a_vector_field_arrives_however_it_is_spelled() {
    let right = "(9.0 1.0 2.0 7.0)";
    expect(&[
        (BALLS, "0"),
        ("(unpack '(f32 9) '(f32 1 2) '(i64 7))", right),
        ("(unpack '(f32 9) '(f32x2 1 2) '(u64 7))", right),
        ("(unpack '(f32 9 1 2) '(i64 7))", right),
        (
            "(unpack '(f32 9) (opencl-vector 'f32 '(1 2)) '(i64 7))",
            right,
        ),
        ("(unpack '(f32 9) '(complex-f32 (1 . 2)) '(i64 7))", right),
        ("(unpack '(f32 9) '(u8 0 0 0 0) '(f32 1 2) '(i64 7))", right),
        ("(unpack '(f32 9 0 1 2) '(i64 7))", right),
        (
            "(opencl-vector-length (opencl-struct '(i8 1) '(f32x3 1 2 3) '(i8 1)))",
            "48",
        ),
    ]);
}

#[test]
fn fields_that_do_not_fit_are_refused() {
    expect_errors(
        BALLS,
        &[
            (
                "(unpack '(i32 9) '(f32 1 2) '(i64 7))",
                "i32 in field 1, where the struct has f32",
            ),
            (
                "(unpack '(f32 9) '(f32 1 2) '(f64 7))",
                "f64 in field 3, where the struct has i64 or u64",
            ),
            ("(unpack '(i64 7) '(f32 1 2) '(i64 7))", "i64 in field 1"),
            (
                "(unpack '(f32 9) '(i64 7))",
                "2 numbers, where the struct has 4",
            ),
            ("(unpack '(f32x5 1 2 3 4 5))", "lanes, not 5"),
        ],
    );
}

#[test]
fn a_row_of_structs_is_read_and_written_through_a_pointer() {
    expect(&[
        (BALLS, "0"),
        (
            r#"(define marks (opencl-struct (opencl-struct '(i8 1) '(f32 0 0 10)) (opencl-struct '(i8 2) '(f32 0 0 20))))
               (result node "heights" (opencl-output 2) marks)"#,
            "(10.0 20.0)",
        ),
        (
            r#"(opencl-run (opencl-call node "lift" marks))
               (result node "heights" (opencl-output 2) (opencl-vector-copy marks))"#,
            "(12.0 24.0)",
        ),
    ]);
}

#[test]
fn a_union_takes_any_alternative() {
    expect(&[(
        r#"(define node (opencl-open "either.cl" "
             typedef struct { char kind; union { int whole; float real; } as; float2 at; } Either;
             kernel void real(global float *out, Either e) { out[0] = e.as.real + e.at.y; }"))
           (result node "real" (opencl-output 1) (opencl-struct '(i8 1) '(f32 0.5) '(f32 1 2)))"#,
        "(2.5)",
    )]);
}

/// Declares random structs, and lists their numbers.
struct Generator {
    random: fastrand::Rng,
    /// The expression for each number so far.
    numbers: Vec<String>,
}

impl Generator {
    /// The declaration of a struct at `path`, and the `opencl-struct` that counts through its numbers.
    fn declare(&mut self, path: &str, depth: usize) -> (String, String) {
        let types = [
            ("char", "i8"),
            ("ushort", "u16"),
            ("int", "i32"),
            ("float", "f32"),
            ("long", "i64"),
        ];
        let packing = if self.random.u8(..4) == 0 {
            "__attribute__((packed))"
        } else {
            ""
        };
        let mut declaration = format!("struct {packing} {{");
        let mut given = String::from("(opencl-struct");
        for field in 0..self.random.usize(1..5) {
            let path = format!("{path}.f{field}");
            if depth > 0 && self.random.u8(..4) == 0 {
                let (inner, fields) = self.declare(&path, depth - 1);
                write!(declaration, " {inner} f{field};").unwrap();
                write!(given, " {fields}").unwrap();
                continue;
            }
            let (name, element) = types[self.random.usize(..types.len())];
            let count = self.random.usize(2..5);
            let (declared, places): (_, Vec<_>) = match self.random.u8(..4) {
                0 => (
                    format!("{name}{count} f{field}"),
                    (0..count).map(|at| format!(".s{at}")).collect(),
                ),
                1 => (
                    format!("{name} f{field}[{count}]"),
                    (0..count).map(|at| format!("[{at}]")).collect(),
                ),
                2 => (
                    format!("{name} f{field} __attribute__((aligned(16)))"),
                    vec![String::new()],
                ),
                _ => (format!("{name} f{field}"), vec![String::new()]),
            };
            write!(declaration, " {declared};").unwrap();
            write!(given, " '({element}").unwrap();
            for place in places {
                write!(given, " {}", self.numbers.len()).unwrap();
                self.numbers.push(format!("{path}{place}"));
            }
            given.push(')');
        }
        (declaration + " }", given + ")")
    }
}

#[test]
fn random_structs_arrive_whole() {
    let count = std::env::var("ATOMESE_PROGRAMS").map_or(8, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut generator = Generator {
            random: fastrand::Rng::with_seed(seed),
            numbers: Vec::new(),
        };
        let (declaration, given) = generator.declare("s", 2);
        let count = generator.numbers.len();
        let mut copies = String::new();
        for (at, number) in generator.numbers.iter().enumerate() {
            write!(copies, "out[{at}] = {number}; ").unwrap();
        }
        let parameter = if seed % 2 == 0 {
            "S s) {"
        } else {
            "global S *p) { S s = *p;"
        };
        let script = format!(
            r#"(define node (opencl-open "s.cl" "typedef {declaration} S;
                 kernel void copy(global int *out, {parameter} {copies} }}"))
               (equal? (iota {count}) (result node "copy" (opencl-output {count}) {given} #:items 1))"#
        );
        expect(&[(&script, "#t")]);
    }
}
