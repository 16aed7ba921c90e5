//! A step of a loop costs what its answer needs, however large the space is. Work is measured in the
//! bytes that the step allocates, since listing anything allocates.

const SETTING: &str = r#"
(use-modules (opencog) (opencog exec) (atomese matrix))
(cog-set-placement! "cpu")
(define (item n) (Concept (number->string n)))
(define-values (hub key x y) (values (Concept "hub") (Predicate "key") (Variable "x") (Variable "y")))
(define (concept variable) (TypedVariable variable (Type 'Concept)))
(define (fill!)
  (do ((n 0 (+ n 1))) ((= n size))
    (Member (cog-set-value! (item n) key (FloatValue (iota 64 n))) hub)))
"#;

/// The bytes that 20 runs of `step` allocate after `setting`, and after a first run. `n` counts the runs.
fn work(size: usize, setting: &str, step: &str) -> u64 {
    let mut scheme = atomese::interpreter();
    scheme
        .eval(&format!(
            "(define size {size}) {SETTING} (fill!) {setting} (define (step n) {step}) (step 20)"
        ))
        .unwrap();
    allocation_counter::measure(|| drop(scheme.eval("(for-each step (iota 20))").unwrap()))
        .bytes_total
}

/// With 8 times the atoms, the work must be less than so many times as much.
fn assert_grows_less_than(factor: u64, setting: &str, step: &str) {
    let [small, large] = [500, 4000].map(|size| work(size, setting, step));
    assert!(
        large < factor * small,
        "{step} allocates {small} bytes, and then {large}"
    );
}

#[test]
fn degrees_and_counts_in_and_after_frames() {
    let ask = "(Member (item (- -1 n)) hub) (cog-incoming-size hub) (cog-count-atoms 'Member) (count-all)";
    assert_grows_less_than(2, "(cog-push-atomspace) (cog-pop-atomspace)", ask);
    assert_grows_less_than(
        2,
        "(cog-push-atomspace)",
        &format!("(cog-extract! (Member (item n) hub)) {ask}"),
    );
    assert_grows_less_than(
        2,
        "",
        &format!("(cog-push-atomspace) {ask} (cog-pop-atomspace)"),
    );
}

#[test]
fn a_chain_of_frames() {
    let chain = "(do ((n 0 (+ n 1))) ((= n size)) (cog-push-atomspace) (item (- -1 n)))";
    assert_grows_less_than(
        2,
        chain,
        "(cog-push-atomspace) (cog-inc-value! (item n) key 1 0)",
    );
}

#[test]
fn the_first_answer() {
    for body in [
        "(Member x hub)",
        "(Present x)",
        "(And (Member x hub) (Absent (Tag x)))",
    ] {
        let step = format!(
            "(cog-execute! (Satisfaction (concept x) {body})) (cog-extract! (Member (item n) hub))"
        );
        assert_grows_less_than(2, "", &step);
    }
}

#[test]
fn a_result_by_its_position() {
    for results in [
        "(Meet (concept x) (Member x hub))",
        "(Query (concept x) (Member x hub) x)",
        "(RowsOf (Gather key))",
    ] {
        assert_grows_less_than(
            2,
            &format!("(define results (cog-execute! {results}))"),
            "(cog-value-ref results n)",
        );
    }
}

#[test]
fn grouping_by_a_key() {
    let setting = "(define items (LinkValue (map item (iota (quotient size 10)))))
                   (define same (Lambda (VariableList x y) (Equal (ValueOf x key) (ValueOf y key))))";
    assert_grows_less_than(12, setting, "(GroupValue same items)");
}

#[test]
fn a_search_after_each_new_atom() {
    let step = "(cog-set-value! (item (- -1 n)) key (FloatValue (iota 64))) (nearest (gather key) (item n) 3)";
    let matrix_bytes = 4000 * 64 * 8;
    assert!(work(4000, "(gather key)", step) < 2 * matrix_bytes);
}

#[test]
fn the_size_of_an_incoming_set() {
    let setting = "(Member x hub) (Meet (concept y) (And (Tag y) (Member (Sign 'Concept) hub)))";
    let step = "(Member (item (- -1 n)) hub)
                (unless (equal? (cog-execute! (SizeOf (IncomingOf hub (Type 'Member))))
                                (FloatValue (- (cog-incoming-size-by-type hub 'Member) 2)))
                  (error \"patterns were counted\"))";
    assert_grows_less_than(2, setting, step);
}

#[test]
fn a_variable_that_equals_a_constant() {
    for test in [
        "(Equal x (item n))",
        "(Or (Equal x (item n)) (Equal x (item 99)))",
    ] {
        let step = format!("(cog-execute! (Meet (concept x) (And (Member x hub) {test})))");
        assert_grows_less_than(2, "", &step);
    }
}

/// Each step pushes a frame, on top of a quarter as many as there are atoms.
fn assert_steady_in_a_chain(step: &str) {
    let step = format!("(cog-push-atomspace) {step}");
    let chain = format!("(do ((n 21 (+ n 1))) ((= n (quotient size 4))) {step})");
    assert_grows_less_than(2, &chain, &step);
}

#[test]
fn degrees_and_counts_in_a_chain_of_frames() {
    for change in [
        "(cog-inc-value! hub key 1 0)",
        "(Member (item (- -1 n)) hub)",
        "(cog-extract! (Member (item n) hub))",
    ] {
        assert_steady_in_a_chain(&format!("{change} (cog-incoming-size hub) (count-all)"));
    }
}

#[test]
fn a_state_in_each_frame_of_a_chain() {
    assert_steady_in_a_chain(
        "(State key (item n))
         (unless (equal? (cog-value->list (cog-execute! (Meet (concept x) (State key x)))) (list (item n)))
           (error \"a covered State was found\"))
         (unless (= (cog-count-atoms 'State) 2) (error \"a covered State was counted\"))",
    );
}
