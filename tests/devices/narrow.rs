//! Narrow values and matrices as scripts meet them.

use crate::matrices::expect;

#[test]
fn rounding_refusals_and_mixing_with_other_values() {
    expect(&[
        (
            "(cog-value->list (Float16Value 0.1 65504 1e-9 -inf.0))",
            "(0.0999755859375 65504.0 0.0 -inf.0)",
        ),
        (
            "(cog-value->list (Bfloat16Value 0.1 257))",
            "(0.10009765625 256.0)",
        ),
        (
            "(cog-value->list (Scaled8Value 127 -1.4 2.5))",
            "(127.0 -1.0 2.0)",
        ),
        (
            "(Float16Value 65520)",
            "error: f16 cannot hold the number 65520",
        ),
        (
            "(Bfloat16Value 1e39)",
            "error: bf16 cannot hold the number 1.0e39",
        ),
        (
            "(Scaled8Value 1 +nan.0)",
            "error: i8 cannot hold the number +nan.0",
        ),
        (
            "(put! b 1e6 0) (narrow (gather key) 'f16)",
            "error: in the row of (Concept \"b\")",
        ),
        ("(narrow (gather key) 'f8)", "error: f16, bf16 or i8"),
        ("(narrow (sparse-matrix is-a) 'f16)", "error: dense"),
        ("(narrow (gather out) 'f16)", "()"),
        (
            "(scatter! out (narrow (gather key) 'i8)) (cog-type (cog-value a out))",
            "Scaled8Value",
        ),
        (
            "(cog-execute! (Times (Narrow (Gather key) (Item \"bf16\")) (Number 2)))",
            "((a 2.0 0.0) (b 4.0 0.0) (c 0.0 0.0))",
        ),
        (
            "(select-rows (narrow (gather key) 'f16) (list b a))",
            "((b 2.0 0.0) (a 1.0 0.0))",
        ),
        (
            "(matrix-row (narrow (gather key) 'f16) b)",
            "((0 . 2.0) (1 . 0.0))",
        ),
        (
            "(cog-set-value! a out (Float16Value 2048 1)) (cog-inc-value! a out 1 0) (cog-value->list (cog-value a out))",
            "(2049.0 1.0)",
        ),
        (
            "(cog-set-value! a out (Float16Value 1 2)) (cog-value->list (cog-execute! (Plus (FloatValueOf a out) (Number 1))))",
            "(2.0 3.0)",
        ),
        (
            "(cog-set-value! a out (Float16Value 1 2)) (gather out (list a b) 0.1)",
            "((a 1.0 2.0) (b 0.10000000149011612 0.10000000149011612))",
        ),
        (
            "(cog-set-value! a out (Float16Value 1 2)) (cog-set-value! b out (Float16Value 1)) (gather out)",
            "error: (Concept \"b\")",
        ),
        (
            "(list (equal? (Float16Value 1 2) (Float16Value 1 2)) (equal? (Float16Value 1 2) (Float16Value 1 3)))",
            "(#t #f)",
        ),
    ]);
}
