//! Matrices as scripts meet them: the stated outcome of each kind of bad input, and the examples.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use atomese::matrix::read_npy;

use crate::script::{atomese, outcome};

const SETTING: &str = r#"
(use-modules (opencog) (atomese matrix))
(define-values (a b c d) (apply values (map Concept '("a" "b" "c" "d"))))
(define-values (x y z) (apply values (map Variable '("x" "y" "z"))))
(define-values (key out weight) (apply values (map Predicate '("key" "out" "weight"))))
(define (put! atom . numbers) (cog-set-value! atom key (apply FloatValue numbers)))
(put! a 1 0) (put! b 2 0) (put! c 0 0)
(define (edge! from to w) (cog-set-value! (Inheritance from to) weight (FloatValue w)))
(edge! a b 1) (edge! a c 2) (edge! b d 3) (edge! c d 4)
(define is-a (Inheritance x y))
(define (plain it)
  (cond ((pair? it) (cons (plain (car it)) (plain (cdr it))))
        ((cog-node? it) (string->symbol (cog-name it)))
        ((cog-atom? it) (plain (cog-outgoing-set it)))
        ((cog-value? it) (plain (matrix->list it)))
        (else it)))
"#;

/// Each case runs in a new space, on the CPU and on the device. It gives its result, or an error with that text.
pub fn expect(cases: &[(&str, &str)]) {
    for (device, (script, expected)) in ["cpu", ":"]
        .iter()
        .flat_map(|it| cases.iter().map(move |case| (it, case)))
    {
        let mut scheme = atomese::interpreter();
        scheme
            .eval(&format!(
                "(use-modules (opencog)) (cog-set-placement! \"{device}\") {SETTING}"
            ))
            .unwrap();
        match (
            scheme.eval(&format!("(plain (let () {script}))")),
            expected.strip_prefix("error: "),
        ) {
            (Ok(result), None) => assert_eq!(result.to_string(), *expected, "{device}: {script}"),
            (Err(error), Some(cause)) => {
                assert!(
                    error.to_string().contains(cause),
                    "{device}: {script}: {error}"
                )
            }
            (other, _) => panic!(
                "{device}: {script} gave {:?}",
                other.map(|it| it.to_string()).map_err(|it| it.to_string())
            ),
        }
    }
}

#[test]
fn gathering() {
    expect(&[
        ("(gather key)", "((a 1.0 0.0) (b 2.0 0.0) (c 0.0 0.0))"),
        (
            "(gather key (list b a b))",
            "((b 2.0 0.0) (a 1.0 0.0) (b 2.0 0.0))",
        ),
        (
            "(gather key (Inheritance x d))",
            "((b 2.0 0.0) (c 0.0 0.0))",
        ),
        (
            "(gather key 'ConceptNode)",
            "error: (Concept \"d\") has no value under the key (Predicate \"key\")",
        ),
        ("(gather key (list d a) 9)", "((d 9.0 9.0) (a 1.0 0.0))"),
        ("(gather key (list d) '(8 9))", "((d 8.0 9.0))"),
        (
            "(gather key (list a d) '(7 8 9))",
            "error: the default has 3 numbers, but the rows have 2",
        ),
        (
            "(put! c 1 2 3) (gather key)",
            "error: (Concept \"c\") has 3 numbers under the key (Predicate \"key\"), but (Concept \"a\") has 2",
        ),
        (
            "(cog-set-value! c key (StringValue \"no\")) (gather key)",
            "error: (Concept \"c\") has (StringValue \"no\") under",
        ),
        (
            "(cog-set-value! a key (Float32Value 1 0)) (put! b 0.1 0) (gather key (list a b))",
            "((a 1.0 0.0) (b 0.1 0.0))",
        ),
        ("(gather out)", "()"),
        ("(put! d) (gather key (list d))", "((d))"),
        ("(gather key \"a\")", "error: expected an atom"),
        (
            "(let ((old (gather key (list a)))) (put! a 5 5) (list old (gather key (list a))))",
            "(((a 1.0 0.0)) ((a 5.0 5.0)))",
        ),
        (
            "(cog-set-value! d key (RandomStream 2)) (equal? (plain (gather key)) (plain (gather key)))",
            "#f",
        ),
    ]);
}

#[test]
fn the_column_links_gather() {
    expect(&[
        (
            "(cog-execute! (FloatColumn (FloatValueOf (Inheritance c d) weight) (ValueOf (Inheritance a b) weight)))",
            "((0 . 4.0) (1 . 1.0))",
        ),
        (
            "(cog-execute! (FloatColumn (Filter (Rule x x (ElementOf (Number 0) (FloatValueOf x key))) (List b a))))",
            "((0 . 2.0) (1 . 1.0))",
        ),
        (
            "(cog-execute! (FloatColumn (Filter (Rule x x (ValueOf x key)) (List b a))))",
            "error: a single number for each member",
        ),
        (
            "(cog-execute! (FloatColumn (Filter (Rule x x (ValueOf x key)) (List d))))",
            "error: has no value",
        ),
        (
            "(cog-value->list (cog-execute! (TransposeColumn (ValueOf b key) (ValueOf a key))))",
            "(((0 . 2.0) (1 . 1.0)) ((0 . 0.0) (1 . 0.0)))",
        ),
    ]);
}

#[test]
fn scattering() {
    expect(&[
        ("(scatter! out (matrix-formula (lambda (m) (Plus m (Number 1))) (gather key))) (gather out)", "((a 2.0 1.0) (b 3.0 1.0) (c 1.0 1.0))"),
        ("(scatter! out (FloatValue 1 2) (list d c)) (gather out)", "((c . 2.0) (d . 1.0))"),
        ("(scatter! out (FloatValue 1 2))", "error: needs numbers whose rows have atoms"),
        ("(scatter! out (FloatValue 1 2) (list a))", "error: a row is needed for each of 1 atoms, but there are 2"),
        (
            "(define m (gather key)) (cog-extract-recursive! b) (scatter! out m) (list (cog-node 'Concept \"b\") (gather out))",
            "(#f ((a 1.0 0.0) (c 0.0 0.0)))",
        ),
        ("(define m (gather key (list b))) (cog-extract-recursive! b) (Concept \"b\") (scatter! out m) (gather out)", "((b 2.0 0.0))"),
        (
            "(cog-push-atomspace) (scatter! key (FloatValue 9) (list a)) (define above (gather key (list a)))
             (cog-pop-atomspace) (list above (gather key (list a)))",
            "(((a . 9.0)) ((a 1.0 0.0)))",
        ),
        ("(cog-atomspace-ro!) (scatter! out (gather key))", "error: read-only"),
        (
            "(scatter! out (matrix-transpose (sparse-matrix is-a #:weight weight)))
             (gather out (list (Inheritance c d) (Inheritance a c)))",
            "(((c d) . 4.0) ((a c) . 2.0))",
        ),
    ]);
}

#[test]
fn sparse_matrices() {
    expect(&[
        ("(sparse-matrix is-a #:weight weight)", "((a b 1.0) (a c 2.0) (b d 3.0) (c d 4.0))"),
        ("(Inheritance z a) (matrix-rows (sparse-matrix is-a))", "(a b c)"),
        ("(sparse-matrix (Meet (VariableList y x) (Present is-a)))", "((b a 1.0) (c a 1.0) (d b 1.0) (d c 1.0))"),
        ("(sparse-matrix (Meet (VariableList x z y) (And is-a (Inheritance y z))))", "((a d 2.0))"),
        ("(scatter! out (sparse-matrix (Meet (VariableList x z y) (And is-a (Inheritance y z)))))", "error: one clause with both"),
        ("(Similarity a b) (Similarity c c) (sparse-matrix (Similarity x y))", "((a b 1.0) (b a 1.0) (c c 1.0))"),
        (
            "(cog-set-value! (List a b c) weight (FloatValue 2)) (cog-set-value! (List a b d) weight (FloatValue 3))
             (sparse-matrix (Meet (List x y z)) #:weight weight)",
            "((a b 5.0))",
        ),
        ("(Inheritance d a) (sparse-matrix is-a #:weight weight)", "error: (Inheritance (Concept \"d\") (Concept \"a\")) has no value"),
        ("(Inheritance d a) (matrix-row (sparse-matrix is-a #:weight weight #:default 7) d)", "((a . 7.0))"),
        ("(cog-set-value! (Member a b) key (FloatValue 1 0 6)) (sparse-matrix (Member x y) #:weight key)", "error: name the position"),
        ("(cog-set-value! (Member a b) key (FloatValue 1 0 6)) (sparse-matrix (Member x y) #:weight key #:position 2)", "((a b 6.0))"),
        ("(cog-push-atomspace) (edge! a b 8) (cog-extract! (Inheritance a c)) (sparse-matrix is-a #:weight weight)", "((a b 8.0) (b d 3.0) (c d 4.0))"),
        ("(sparse-matrix (Inheritance x d))", "error: one with a single variable"),
        ("(sparse-matrix a)", "error: a Meet, or a clause with variables"),
        ("(incidence-matrix (list (List a b a) (List) (List c)))", "(((a b a) a 2.0) ((a b a) b 1.0) ((c) c 1.0))"),
        ("(matrix-product (sparse-matrix is-a) (gather key (list d c b a) 5))", "((a 2.0 0.0) (b 5.0 5.0) (c 5.0 5.0))"),
        ("(matrix-product (sparse-matrix is-a) (gather key))", "error: (Concept \"d\") is not among the rows"),
        ("(matrix-product (gather key) (FloatValue 1 2 3))", "error: cannot be multiplied with a vector of 3"),
        ("(matrix-formula Plus (gather key (list a b)) (gather key (list b a)))", "error: belong to different atoms"),
        (
            "(define m (SparseMatrix is-a weight)) (cog-execute! (Divide m (ByColumn m (AlongAxis (Number 0) (MaxElement m)))))",
            "((a b 1.0) (a c 1.0) (b d 0.75) (c d 1.0))",
        ),
    ]);
}

#[test]
fn searching() {
    expect(&[
        (
            "(nearest (gather key) '(3 0) 99)",
            "((a . 1.0) (b . 1.0) (c . 0.0))",
        ),
        ("(nearest (gather key) '(0 0) 2)", "((a . 0.0) (b . 0.0))"),
        ("(nearest (gather key) a 0)", "()"),
        (
            "(put! a +nan.0 0) (nearest (gather key) '(1 0) 3 #:metric 'dot)",
            "((b . 2.0) (c . 0.0))",
        ),
        ("(nearest (gather key) '(+nan.0 0) 3)", "()"),
        (
            "(nearest (gather key) a 3 #:metric 'euclidean #:among (list d c a))",
            "((c . 1.0))",
        ),
        ("(nearest (gather key) a 3 #:among '())", "()"),
        (
            "(nearest (gather key) (list c a) 1 #:metric 'euclidean)",
            "((c a 1.0) (a b 1.0))",
        ),
        (
            "(nearest (gather key) '(1 2 3) 1)",
            "error: 3 × 2 f64 cannot be searched for a vector of 3",
        ),
        (
            "(nearest (gather key) d 1)",
            "error: (Concept \"d\") is not among the rows",
        ),
        (
            "(nearest (gather key) a -1)",
            "error: a whole number from 0 up",
        ),
        (
            "(nearest (gather key) a 1 #:metric 'manhattan)",
            "error: cosine, dot or euclidean",
        ),
        ("(nearest (sparse-matrix is-a) b 9)", "((c . 1.0))"),
        (
            "(nearest (sparse-matrix is-a) b 9 #:metric 'euclidean)",
            "error: needs a dense matrix",
        ),
    ]);
}

#[test]
fn graphs() {
    expect(&[
        (
            "(define m (sparse-matrix (Member x y)))
             (list m (page-rank m) (components m) (distances m '()) (mutual-information m) (softmax m) (matrix-transpose m)
                   (top (gather out) 3) (nearest (gather out) '(1 2) 3) (pass-messages m (gather key)) (scatter! out m))",
            "(() () () () () () () () () () ())",
        ),
        ("(distances (sparse-matrix is-a) b)", "((a . +inf.0) (b . 0.0) (c . +inf.0) (d . 1.0))"),
                ("(edge! a b -1) (page-rank (sparse-matrix is-a #:weight weight))", "error: finite and not negative"),
        ("(edge! a b +nan.0) (page-rank (sparse-matrix is-a #:weight weight))", "error: finite and not negative"),
        ("(page-rank (sparse-matrix is-a) #:damping 2)", "error: a damping from 0 to 1"),
        ("(page-rank (sparse-matrix is-a) #:restart '())", "error: some weight"),
        ("(page-rank (sparse-matrix is-a) #:restart d #:rounds 1e15 #:tolerance 1e-9)", "((a . 0.0) (b . 0.0) (c . 0.0) (d . 1.0))"),
        ("(page-rank (gather key))", "error: PageRank needs a sparse matrix, but got a dense matrix of 3 × 2 f64"),
    ]);
}

#[test]
fn an_atom_without_edges_is_a_node() {
    expect(&[
        ("(distances (sparse-matrix (Member x y)) a)", "((a . 0.0))"),
        (
            "(distances is-a (list key c))",
            "((a . +inf.0) (b . +inf.0) (c . 0.0) (d . 1.0) (key . 0.0))",
        ),
        ("(top (page-rank is-a #:restart key) 1)", "((key . 1.0))"),
        ("(matrix-row (sparse-matrix is-a) d)", "()"),
        (
            "(select-rows (sparse-matrix is-a) (list d b))",
            "((b d 1.0))",
        ),
        ("(nearest (sparse-matrix is-a) (list d b) 1)", "((b c 1.0))"),
    ]);
}

#[test]
fn a_tolerance_is_reached_or_is_an_error() {
    let hub_rank = |ty: &str, options: &str| {
        format!(
            "(for-each (lambda (link) (cog-set-value! link weight ({ty} 1)))
                       (list (Member a b) (Member b a) (Member a c) (Member c a)))
             (define ranks (page-rank (sparse-matrix (Member x y) #:weight weight) #:damping 0.99 {options}))
             (< (abs (- (assoc-ref (matrix->list ranks) a) (/ (+ 0.99 (/ 0.01 3)) 1.99))) 1e-7)"
        )
    };
    expect(&[
        (&hub_rank("FloatValue", "#:tolerance 1e-8"), "#t"),
        (&hub_rank("Float32Value", "#:tolerance 1e-8"), "#t"),
        (
            &hub_rank("FloatValue", "#:tolerance 1e-8 #:rounds 50"),
            "error: the last of 50 rounds changed",
        ),
    ]);
}

#[test]
fn weights_add_up_over_branches() {
    let with_members = |script: &str| {
        format!(
            "(cog-set-value! (Member a b) weight (FloatValue 10)) (Tag a b)
             (define (weights . body) (matrix-row (sparse-matrix (Meet (VariableList x y) body) #:weight weight) a))
             {script}"
        )
    };
    expect(&[
        (
            &with_members("(weights (Choice is-a (Member x y)))"),
            "((b . 11.0) (c . 2.0))",
        ),
        (
            &with_members("(weights (Or (Present is-a) (Present is-a (Tag x y))))"),
            "((b . 1.0) (c . 2.0))",
        ),
        (
            &with_members("(weights (Or (Present is-a) (And (Present (Member x y)) (Equal y c))))"),
            "((b . 1.0) (c . 2.0))",
        ),
        (
            &with_members("(weights (And (Tag x y) (Member x y)))"),
            "((b . 10.0))",
        ),
        (
            &with_members("(weights (And is-a (Absent (Member x y))))"),
            "((c . 2.0))",
        ),
        (
            &with_members("(weights (SequentialAnd (Present (Member x y)) (Present is-a)))"),
            "((b . 10.0))",
        ),
        (
            &with_members("(weights (And (Member x y) is-a))"),
            "error: weights on both",
        ),
        (
            &with_members(
                "(cog-set-value! (Edge key (List a b)) weight (FloatValue 3))
                 (cog-set-value! (Edge out (List a b)) weight (FloatValue 4))
                 (weights (Edge (Choice key out) (List x y)))",
            ),
            "((b . 7.0))",
        ),
        (
            &with_members(
                "(matrix-row (sparse-matrix (Meet (VariableList x y) (Choice is-a (Member x y)))) a)",
            ),
            "((b . 1.0) (c . 1.0))",
        ),
    ]);
}

#[test]
fn a_scatter_needs_one_number_for_each_link() {
    expect(&[
        (
            "(List a b c) (List a b d) (scatter! out (sparse-matrix (List x y z)))",
            "error: one link for each entry",
        ),
        (
            "(Similarity a b) (scatter! out (sparse-matrix (Similarity x y))) (map cdr (matrix->list (gather out)))",
            "(1.0)",
        ),
        (
            "(Similarity a b) (Similarity a c) (scatter! out (softmax (sparse-matrix (Similarity x y))))",
            "error: one number for each link",
        ),
    ]);
}

#[test]
fn atoms_label_both_axes() {
    let with_similarities = |script: &str| {
        format!(
            "(put! a 1 0) (put! b 1 1) (define rows (Gather key (List a b)))
             (define (flipped m) (SelectRows m (List b a)))
             (define square (MatrixProduct (flipped rows) (Transpose rows)))
             {script}"
        )
    };
    expect(&[
        ("(matrix-columns (matrix-transpose (gather key)))", "(a b c)"),
        ("(matrix-transpose (matrix-transpose (gather key (list b))))", "((b 2.0 0.0))"),
        (
            "(matrix-product (matrix-transpose (gather key (list a b))) (gather key (list b a)))",
            "((0 5.0 0.0) (1 0.0 0.0))",
        ),
        (
            "(matrix-product (matrix-transpose (gather key (list a b))) (gather key (list a c)))",
            "error: (Concept \"c\") is not among the columns",
        ),
        (
            "(matrix-formula Plus (matrix-transpose (gather key (list a b))) (matrix-transpose (gather key (list b a))))",
            "error: belong to different atoms",
        ),
        (&with_similarities("(matrix-row (cog-execute! square) b)"), "((a . 1.0) (b . 2.0))"),
        (&with_similarities("(cog-execute! (AlongAxis (Number 0) (Accumulate square)))"), "((a . 2.0) (b . 3.0))"),
        (
            &with_similarities(
                "(define symmetric (MatrixProduct rows (Transpose rows)))
                 (define (less axis) (cog-execute! (Minus symmetric (AlongAxis (Number axis) (Accumulate symmetric)))))
                 (list (less 0) (less 1))",
            ),
            "(((a -1.0 -2.0) (b -1.0 -1.0)) ((a -1.0 -1.0) (b -2.0 -1.0)))",
        ),
        (
            &with_similarities("(cog-execute! (Nearest square (flipped (AlongAxis (Number 0) (Accumulate square))) (Number 1) (Item \"dot\")))"),
            "((b . 8.0))",
        ),
    ]);
}

#[test]
fn nearness_holds_at_any_magnitude() {
    for (ty, huge, tiny) in [("Float32Value", 1e30, 1e-30), ("FloatValue", 1e200, 1e-200)] {
        let with_rows = |script: &str| {
            format!(
                "(define (put! atom scale) (cog-set-value! atom key ({ty} (* 3 scale) (* 4 scale))))
                 (put! a {huge:e}) (put! b {tiny:e}) (put! c 0) (put! d 1)
                 (define (scores found . units)
                   (map (lambda (row unit) (round (/ (if (list? row) (caddr row) (cdr row)) unit))) (list-head (matrix->list found) (length units)) units))
                 {script}"
            )
        };
        expect(&[
            (&with_rows("(scores (nearest (gather key) '(4 3) 4) 0.01 0.01 0.01 1)"), "(96.0 96.0 96.0 0.0)"),
            (
                &with_rows(&format!("(scores (nearest (gather key) c 3 #:metric 'euclidean) {tiny:e} 1 {huge:e})")),
                "(5.0 5.0 5.0)",
            ),
            (&with_rows("(scores (nearest (gather key) (list d d d d d) 2) 0.01 0.01)"), "(100.0 100.0)"),
            (
                &with_rows(&format!("(scores (nearest (gather key) (list c c c c c) 3 #:metric 'euclidean) {tiny:e} 1 {huge:e})")),
                "(5.0 5.0 5.0)",
            ),
            (
                &with_rows(&format!(
                    "(cog-set-value! (Member a d) weight ({ty} {huge:e})) (cog-set-value! (Member b d) weight ({ty} {tiny:e}))
                     (scores (nearest (sparse-matrix (Member x y) #:weight weight) a 1) 0.01)"
                )),
                "(100.0)",
            ),
        ]);
    }
}

#[test]
fn a_scattered_row_is_an_ordinary_value() {
    let scattered = |script: &str| {
        format!(
            "(for-each (lambda (atom) (apply put! atom (iota 16))) (list a b c))
             (scatter! key (matrix-formula (lambda (m) (Plus m (Number 1))) (gather key)))
             {script}"
        )
    };
    expect(&[
        (
            &scattered("(cog-inc-value! a key 5 0) (map cadr (matrix->list (gather key)))"),
            "(6.0 1.0 1.0)",
        ),
        (
            &scattered(
                "(cog-execute! (IncrementValue b key (Number 0 1))) (cog-value-ref b key 1)",
            ),
            "3.0",
        ),
        (
            &scattered(
                "(cog-push-atomspace) (cog-inc-value! a key 5 0) (cog-value-ref (Concept \"a\") key 0)",
            ),
            "6.0",
        ),
        (
            &scattered("(equal? (cog-value c key) (FloatValue (iota 16 1)))"),
            "#t",
        ),
    ]);
}

#[test]
fn a_long_algorithm_reports_and_can_be_interrupted() {
    let mut scheme = atomese::interpreter();
    scheme.eval(SETTING).unwrap();
    let (session, last) = (scheme.session(), Arc::new(AtomicUsize::new(0)));
    let (seen, interrupter) = (last.clone(), session.clone());
    session.on_progress(move |task, done, total| {
        assert_eq!((task, total), ("PageRank", 1_000_000_000));
        seen.store(done, Relaxed);
        if done == 100 {
            interrupter.interrupt();
        }
    });
    assert!(
        scheme
            .eval("(page-rank (sparse-matrix is-a) #:rounds 1e9)")
            .unwrap_err()
            .is_interrupt()
    );
    assert_eq!(last.load(Relaxed), 1_000_000_000);
}

fn npy(descr: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

#[test]
fn numpy_files() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (bytes, expected) in [
        (
            npy("<f4", "False", "1, 2", &[0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0]),
            "[1, 2] (Float32Value 1 -2)",
        ),
        (
            npy("<f2", "False", "1,", &[0, 0x3e]),
            "[1, 1] (Float32Value 1.5)",
        ),
        (
            npy(">i2", "False", "", &[0xff, 0xfe]),
            "[1, 1] (FloatValue -2)",
        ),
        (
            npy("|u1", "True", "2, 3", &[1, 4, 2, 5, 3, 6]),
            "[2, 3] (FloatValue 1 2 3 4 5 6)",
        ),
        (npy("<f8", "False", "0, 3", &[]), "[0, 3] (FloatValue)"),
        (
            npy("<f8", "False", "99999999999, 999", &[0; 8]),
            "fewer elements than its header says",
        ),
        (
            npy("<f8", "False", "1, 1, 1", &[0; 8]),
            "the shape [1, 1, 1]",
        ),
        (npy("|O", "False", "1,", &[0; 8]), "its elements are \"|O\""),
        (npy("<f8", "False", "x", &[]), "damaged"),
        (b"PK\x03\x04 and more".into(), ".npz archive"),
        (b"1,2\n".into(), "not a .npy file"),
    ] {
        std::fs::write(&file, bytes).unwrap();
        let read = read_npy(&file).and_then(|it| Ok(format!("{:?} {}", it.shape(), it.numbers()?)));
        let read = read.unwrap_or_else(|error| error.to_string());
        assert!(read.contains(expected), "{read}");
    }
}

#[test]
fn the_examples_on_words() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let kind = |of: [&str; 2]| {
        format!(
            "(Edge (Predicate \"hypernym\") (List (Concept \"{}\") (Concept \"{}\")))\n",
            of[0], of[1]
        )
    };
    write(
        "wordnet.scm",
        [["pug", "dog"], ["dog", "pet"], ["toy", "thing"]]
            .map(kind)
            .concat()
            .as_bytes(),
    );
    write(
        "glosses.tsv",
        b"\xef\xbb\xbfpug\tRed ball\r\ndog\tblue ball, blue sky\r\ntoy\tone-two three\r\n",
    );
    write(
        "glosses.npy",
        &npy("|i1", "False", "3, 2", &[3, 4, 0, 1, 1, 0]),
    );
    write("question.npy", &npy("|i1", "False", "2,", &[1, 0]));
    write(
        "old-mac.tsv",
        b"pug\tRed ball\rdog\tblue ball, blue sky\rtoy\tone-two three\r",
    );
    let (folder, glosses) = (
        folder.path().to_str().unwrap(),
        folder.path().join("glosses.tsv"),
    );
    // Among six pairs, the row of "blue" is log2(1.5) for "ball" and log2(3) for "sky".
    for device in ["cpu", ":"] {
        let run = |words: &[&str]| outcome(atomese(&["--device", device]).args(words));
        assert_eq!(
            run(&["examples/semantic-search.scm", folder, "pet"]),
            (Some(0), "pug 0.6\ndog 0.0\n".into(), String::new())
        );
        for glosses in [&glosses, &glosses.with_file_name("old-mac.tsv")] {
            assert_eq!(
                run(&[
                    "examples/similar-words.scm",
                    glosses.to_str().unwrap(),
                    "red"
                ]),
                (Some(0), "blue 0.346241553\n".into(), String::new())
            );
        }
        assert_eq!(
            run(&[
                "examples/similar-words.scm",
                glosses.to_str().unwrap(),
                "sky"
            ])
            .0,
            Some(1)
        );
    }
}

#[test]
fn first_tries() {
    expect(&[
        ("(nearest (gather key) #(1e200 0) 1)", "((a . 1.0))"),
        ("(nearest (gather key) '(1e-200 0) 1)", "((a . 1.0))"),
        (
            "(distances is-a b)",
            "((a . +inf.0) (b . 0.0) (c . +inf.0) (d . 1.0))",
        ),
        ("(matrix-shape (incidence-matrix 'Inheritance))", "(4 4)"),
        (
            "(sparse-matrix (And is-a (Inheritance y z)))",
            "error: a Meet with a VariableList",
        ),
        (
            "(page-rank is-a #:tolerance -1)",
            "error: In procedure page-rank: PageRank needs a tolerance",
        ),
        (
            "(gather \"key\")",
            "error: In procedure gather: expected an atom",
        ),
    ]);
}

#[test]
fn scattered_rows_hold_no_old_matrix_alive() {
    // Each round leaves one more atom with a row of its matrix.
    let script = r#"
        (use-modules (opencog) (opencog opencl) (atomese matrix))
        (define key (Predicate "v"))
        (define atoms (map (lambda (n) (cog-set-value! (Item (number->string n)) key (FloatValue (iota 64)))) (iota 400)))
        (define device (opencl-open "@kernels/vector.cl"))
        (opencl-set-budget! device (* 12 400 64 8))
        (for-each (lambda (n) (scatter! key (matrix-formula (lambda (m) (Plus m (Number 1))) (gather key (list-tail atoms n)))))
                  (iota 40))
        (write (list (assq 'evictions (opencl-counters device)) (cog-value-ref (list-ref atoms 7) key 0)))"#;
    let (_, printed, errors) = outcome(&mut atomese(&["--device", ":", "-c", script]));
    assert_eq!(printed, "((evictions . 0) 8.0)", "{errors}");
}
