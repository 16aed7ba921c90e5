//! Formulas over shapes, and over more data than the budget, against plain loops.

use atomese::opencl_values::{Array, ElementType};
use atomese::{AtomSpace, Context, Formula, Placement, Session, Value};

use crate::script::{atomese, expect, outcome};

fn contexts() -> [Context; 2] {
    atomese::opencl_values::register();
    [Placement::Cpu, Placement::Device(":".into())].map(|placement| {
        let mut context = Context::new(&Session::new(), AtomSpace::new());
        context.set_placement(placement);
        context
    })
}

/// Whole numbers, so that sums are exact in any order.
fn random(shape: &[usize], random: &mut fastrand::Rng) -> (Formula, Vec<f64>) {
    let numbers =
        Vec::from_iter((0..shape.iter().product()).map(|_: usize| f64::from(random.i8(..))));
    (
        Value::from(Array::from(numbers.clone()).reshape(shape).unwrap()).into(),
        numbers,
    )
}

fn computed(formula: &Formula, context: &mut Context) -> Vec<f64> {
    formula
        .compute(context)
        .unwrap()
        .to_floats()
        .unwrap()
        .to_vec()
}

#[test]
fn every_way_to_broadcast_three_axes() {
    let (shape, mut rng) = ([3, 5, 7], fastrand::Rng::with_seed(1));
    for context in &mut contexts() {
        for kept in 0..8 {
            let own: [usize; 3] = std::array::from_fn(|axis| {
                if kept >> axis & 1 == 1 {
                    shape[axis]
                } else {
                    1
                }
            });
            let ((a, all), (b, some)) = (
                random(&shape, &mut rng),
                random(&own[usize::from(own[0] == 1)..], &mut rng),
            );
            let other = |at: usize| {
                some[(at / 35 % own[0] * own[1] + at / 7 % 5 % own[1]) * own[2] + at % 7 % own[2]]
            };
            let expected = Vec::from_iter((0..105).map(|at| all[at] - other(at)));
            assert_eq!(computed(&(&a - &b), context), expected, "{own:?}");
        }
    }
}

#[test]
fn sums_and_extremes_along_each_axis() {
    let mut rng = fastrand::Rng::with_seed(2);
    for context in &mut contexts() {
        for shape in [&[3, 5, 7][..], &[70_001, 3], &[2, 70_001], &[300, 1, 130]] {
            let (x, numbers) = random(shape, &mut rng);
            for (axis, &extent) in shape.iter().enumerate() {
                let inner: usize = shape[axis + 1..].iter().product();
                let terms = |at: usize| {
                    Vec::from_iter(
                        (0..extent)
                            .map(|k| numbers[(at / inner * extent + k) * inner + at % inner]),
                    )
                };
                let each = |reduce: fn(Vec<f64>) -> f64| {
                    Vec::from_iter((0..numbers.len() / extent).map(terms).map(reduce))
                };
                let first_least = |terms: Vec<f64>| {
                    (0..terms.len()).min_by_key(|&k| terms[k] as i64).unwrap() as f64
                };
                assert!(
                    computed(&(&x * &x).sum().along(axis as i32), context)
                        == each(|terms| terms.iter().map(|x| x * x).sum()),
                    "{shape:?} {axis}"
                );
                assert!(
                    computed(&x.arg_min().along(axis as i32), context) == each(first_least),
                    "{shape:?} {axis}"
                );
            }
        }
    }
}

#[test]
fn halves_booleans_and_views_are_read_on_the_device() {
    let [_, context] = &mut contexts();
    let device = atomese::opencl_values::Device::best().unwrap();
    let placed = |element, numbers: [i32; 3]| {
        let array = Array::from_scalars(element, numbers.into_iter().map(Into::into)).unwrap();
        array.move_to(device).unwrap();
        Formula::from(Value::from(array.slice(1..).unwrap()))
    };
    let (halves, bits) = (
        placed(ElementType::F16, [1, 2, 3]),
        placed(ElementType::Bool, [0, 1, 0]),
    );
    assert_eq!(
        computed(
            &bits.choose(&halves, placed(ElementType::I16, [7, 8, 9])),
            context
        ),
        [2.0, 9.0]
    );
}

#[test]
fn views_at_any_offset_are_read_in_place() {
    let script = r#"(use-modules (opencog) (opencog exec) (opencog opencl))
        (define all (opencl-vector 'f32 (iota 100003)))
        (opencl-move! all ":")
        (define (part start)
          (cog-set-value! (Anchor "a") (Number start) (opencl-slice all start (+ start 100000)))
          (FloatValueOf (Anchor "a") (Number start)))
        (define (allocated) (assq-ref (opencl-counters) 'allocated-bytes))
        (define before (allocated))
        (display (cog-value->list (cog-execute! (Accumulate (Minus (part 3) (part 1))))))
        (display (cog-value->list (cog-execute! (MaxElement (part 2)))))
        (display (< (- (allocated) before) 100000))"#;
    let (_, printed, errors) = outcome(&mut atomese(&["-c", script]));
    assert_eq!(printed, "(200000.0)(100001.0)#t", "{errors}");
}

#[test]
fn shapes_that_do_not_fit_are_errors_and_results_keep_theirs() {
    let message = |formula| {
        format!(
            "(catch #t (lambda () (cog-execute! {formula})) (lambda all (and (string-contains (object->string all) \"shape\") 'refused)))"
        )
    };
    expect(&[
        (
            "(define m (Reshape (Number 2 -1) (Range (Number 6)))) (opencl-shape (OpenclInt8Value (cog-execute! (Sqrt (Times m m)))))",
            "(2 3)",
        ),
        (
            &message("(Accumulate (Exp (Plus m (Number 1 2))))"),
            "refused",
        ),
        (&message("(AlongAxis (Number 2) (Accumulate m))"), "refused"),
        (&message("(Reshape (Number 4 -1) m)"), "refused"),
    ]);
}

#[test]
fn formulas_stream_through_a_small_budget() {
    let script = r#"(use-modules (opencog) (opencog exec) (opencog opencl))
        (cog-set-value! (Anchor "a") (Predicate "x") (FloatValue (map (lambda (i) (modulo (* i 7919) 100003)) (iota 70000))))
        (define x (FloatValueOf (Anchor "a") (Predicate "x")))
        (define (on device formula) (cog-value->list (cog-execute! (OnDevice (Item device) formula))))
        (for-each
          (lambda (formula)
            (let ((before (assq-ref (opencl-counters) 'launches)))
              (display (and (equal? (on "cpu" formula) (on ":" formula))
                            (> (assq-ref (opencl-counters) 'launches) (+ before 3))))))
          (list (Plus (Times x (Range (Number 70000))) (RandomVector (Number 70000) (Number 1)) (Number 1 2 3))
                (Accumulate (Times x x)) (ArgMax x) (RunningSum x)
                (AlongAxis (Number 1) (Accumulate (Times (Reshape (Number -1 7) x) (Number 1 2 3 4 5 6 7))))))
        (display (<= (assq-ref (opencl-memory ":") 'peak) 131072))
        (display (equal? (on "cpu" (Decimate (BoolLessThan x (Number 9)) x)) (on ":" (Decimate (BoolLessThan x (Number 9)) x))))"#;
    let mut command = atomese(&["-c", script]);
    let (_, printed, errors) = outcome(
        command
            .env("ATOMESE_DEVICE_MEMORY", "128K")
            .env("ATOMESE_SHARED_MEMORY", "off"),
    );
    assert_eq!(printed, "#t".repeat(7), "{errors}");
}
