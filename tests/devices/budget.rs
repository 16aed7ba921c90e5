//! No formula and no operation on matrices fails for what a device lacks.

use crate::script::{atomese, printed_by};

/// Prints the results of each operation, on whole numbers, which add up exactly in any order.
const EVERY_OPERATION: &str = r#"
(use-modules (opencog) (opencog exec) (atomese matrix))
(define (whole rows columns)
  (cog-execute! (Reshape (Number rows columns)
    (Floor (Times (Number 9) (RandomVector (Type 'Float32Value) (Number (* rows columns)) (Number rows)))))))
(define (show value)
  (let ((numbers (cog-value->list value)))
    (format #t "~A ~A~%" (length numbers) (apply + (map * numbers (iota (length numbers) 1))))))
(define (placed name value)
  (cog-set-value! (Anchor name) (Predicate "value") value)
  (FloatValueOf (Anchor name) (Predicate "value")))
(define rows (whole 3000 4))
(show (nearest rows (whole 5 4) 3 #:metric 'dot))
(show (nearest rows (whole 2 4) 1500 #:metric 'dot))
(show (matrix-product rows (whole 4 3)))
(show (matrix-transpose rows))
(show (cog-execute! (AlongAxis (Number 0) (Accumulate (placed "rows" rows)))))
(show (cog-execute! (AlongAxis (Number 1) (ArgMax (placed "rows" rows)))))
(show (cog-execute! (Convert (Type 'OpenclFloatValue) (placed "rows" rows))))
(do ((from 0 (+ from 1))) ((= from 900))
  (Inheritance (Item (number->string from)) (Item (number->string (modulo (* from from) 211)))))
(define graph (sparse-matrix (Inheritance (Variable "a") (Variable "b"))))
(show (cog-execute! (AlongAxis (Number 1) (Accumulate (placed "graph" graph)))))
(show (components graph))
"#;

fn printed_with(device: &str, variable: &str, setting: &str) -> String {
    let mut command = atomese(&["--device", device]);
    command.env(variable, setting);
    printed_by(command, EVERY_OPERATION)
}

#[test]
fn every_budget_gives_the_cpus_results() {
    let expected = printed_with("cpu", "ATOMESE_DEVICE_MEMORY", "");
    for budget in ["2", "600", "20K", "50K", "100K", "200K", "400K", "1M"] {
        assert_eq!(
            printed_with(":", "ATOMESE_DEVICE_MEMORY", budget),
            expected,
            "{budget}"
        );
    }
}

/// Other drivers than PoCL keep their own limits.
#[test]
fn small_work_groups_give_the_cpus_results() {
    let expected = printed_with("cpu", "ATOMESE_DEVICE_MEMORY", "");
    for largest in ["8", "32"] {
        assert_eq!(
            printed_with(":", "POCL_MAX_WORK_GROUP_SIZE", largest),
            expected,
            "{largest}"
        );
    }
}

/// Mesa's llvmpipe leaves a work-item's loops after 65,535 rounds.
#[test]
fn long_loops_give_the_cpus_results() {
    let script = r#"
        (use-modules (opencog) (opencog exec) (atomese matrix))
        (define (bits rows columns)
          (cog-execute! (Reshape (Number rows columns)
            (Floor (Times (Number 2) (RandomVector (Type 'Float32Value) (Number (* rows columns)) (Number rows)))))))
        (define wide (bits 2 1200000))
        (display (cog-value->list (matrix-product wide (bits 1200000 2))))
        (display (cog-value->list (nearest wide (bits 1 1200000) 2 #:metric 'dot)))"#;
    let [on_cpu, on_device] =
        ["cpu", ":"].map(|name| printed_by(atomese(&["--device", name]), script));
    assert_eq!(on_device, on_cpu);
}

#[test]
fn a_search_stays_on_a_device_that_has_no_room_for_padded_queries() {
    let script = r#"
        (use-modules (atomese matrix))
        (define (numbers rows)
          (cog-execute! (Reshape (Number rows 4) (RandomVector (Type 'Float32Value) (Number (* rows 4)) (Number 1)))))
        (define found (cog-value->list (nearest (numbers 100000) (numbers 5) 3)))
        (display (list (length found) (< (assq-ref (opencl-counters) 'downloaded-bytes) 1000)))"#;
    let mut command = atomese(&["--device", ":"]);
    command.env("ATOMESE_DEVICE_MEMORY", "16M");
    assert_eq!(printed_by(command, script), "(15 #t)");
}
