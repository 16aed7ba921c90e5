//! What scripts no longer reach is freed, cycles included, and nothing else is.

use std::sync::Arc;

use atomese_sexpr::{Foreign, Interpreter, Value};

struct Token(#[allow(dead_code, reason = "it is only counted")] Arc<()>);

impl Foreign for Token {
    fn describe(&self) -> String {
        "#<token>".into()
    }
}

/// How many of the tokens that the rounds made are still alive.
fn survivors(rounds: usize, set_up: &str, round: &str) -> usize {
    let mut scheme = Interpreter::new();
    let count = Arc::new(());
    let source = Arc::clone(&count);
    scheme.define_native("token", "", move |_, _| {
        Ok(Value::foreign(Token(Arc::clone(&source))))
    });
    scheme
        .eval(&format!(
            "{set_up} (do ((i 0 (+ i 1))) ((= i {rounds})) {round})"
        ))
        .unwrap();
    Arc::strong_count(&count) - 2
}

#[test]
fn cycles_do_not_pile_up() {
    let cycles = [
        "(let ((t (token))) (define (a) (b) t) (define (b) (a)) a)",
        "(let ((t (token)) (f #f)) (set! f (lambda () (list f t))))",
        "(let ((ring (list (token)))) (set-cdr! ring ring))",
        "(let ((v (vector (token) 0))) (vector-set! v 1 v))",
        "(let ((table (make-hash-table))) (hash-set! table (token) table))",
    ];
    for cycle in cycles {
        let left = survivors(20_000, "", cycle);
        assert!(left < 10_000, "{cycle} left {left}");
    }
}

#[test]
fn a_queue_that_is_changed_in_place_frees_what_left_it() {
    let set_up = "(use-modules (ice-9 q)) (define q (make-q)) (enq! q 0)";
    assert!(survivors(60_000, set_up, "(enq! q (token)) (deq! q)") < 20_000);
}

#[test]
fn live_cycles_survive_collections_on_other_threads() {
    let text = "(use-modules (ice-9 threads))
        (define (ring n) (let ((v (vector n #f))) (vector-set! v 1 (list (lambda () v))) v))
        (define (follow v) ((car (vector-ref v 1))))
        (define (work n)
          (do ((i 0 (+ i 1)) (kept (ring n) (follow kept)) (sum 0 (+ sum (vector-ref (follow (ring 1)) 0))))
              ((= i 5000) (+ sum (vector-ref kept 0)))))
        (n-par-map 4 work '(1 2 3 4))";
    assert_eq!(crate::outcome(text), "(5001 5002 5003 5004)");
}
