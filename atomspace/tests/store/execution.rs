//! Executing from Rust: closures, interrupts, and formulas written with operators.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use atomese_atomspace::{
    Atom, AtomSpace, Context, Error, Formula, Placement, Session, ShapeError, Value, WaitError,
    types::*,
};

fn context() -> Context {
    let mut context = Context::new(&Session::new(), AtomSpace::new());
    context.set_placement(Placement::Cpu);
    context
}

fn call(name: &str) -> Atom {
    let procedure = Atom::node(GroundedSchemaNode, name).unwrap();
    Atom::link(
        ExecutionOutputLink,
        &[procedure, Atom::link::<Atom>(ListLink, &[]).unwrap()],
    )
    .unwrap()
}

#[test]
fn a_loop_runs_until_it_is_interrupted() {
    let mut context = context();
    let rounds = Arc::new(AtomicUsize::new(0));
    let counted = rounds.clone();
    context.session().ground("tick", move |context, _| {
        if counted.fetch_add(1, Relaxed) == 300_000 {
            context.session().interrupt();
        }
        Ok([true].into())
    });
    let name = context
        .space()
        .node(DefinedPredicateNode, "forever")
        .unwrap();
    let body = Atom::link(SequentialAndLink, &[call("rust: tick"), name.clone()]).unwrap();
    context.space().link(DefineLink, &[&name, &body]).unwrap();
    assert!(matches!(
        context.execute(&name),
        Err(Error::Stopped(WaitError::Interrupted))
    ));
    assert_eq!(rounds.load(Relaxed), 300_001);
}

#[test]
fn a_closure_is_called_for_each_mention_and_its_error_comes_back() {
    let mut context = context();
    let next = AtomicUsize::new(1);
    context.session().ground("next", move |_, _| {
        Ok(vec![next.fetch_add(1, Relaxed) as f64; 100].into())
    });
    context
        .session()
        .ground("fail", |_, _| Err(Error::foreign(std::fmt::Error)));
    let next = Formula::from(call("rust: next"));
    assert_eq!(
        (&next * 10.0 + &next)
            .at(99.0)
            .compute(&mut context)
            .unwrap(),
        Value::from([12.0])
    );
    assert!(
        matches!(context.execute(&call("rust: fail")), Err(Error::Foreign(inner)) if inner.is::<std::fmt::Error>())
    );
    assert!(matches!(
        context.execute(&call("rust: absent")),
        Err(Error::Undefined { .. })
    ));
    assert!(
        context
            .execute(&call("py: area"))
            .unwrap_err()
            .to_string()
            .contains("`pip install`")
    );
}

#[test]
fn operators_build_the_links_of_atomese() {
    let x = Formula::from(Atom::node(VariableNode, "x").unwrap());
    let formula = (1.0 - &x / 2.0).exp().keep(!x.less_than(0.0));
    let expected = r#"(Decimate (BoolNot (BoolLessThan (Variable "x") (Number "0"))) (Exp (Minus (Number "1") (Divide (Variable "x") (Number "2")))))"#;
    assert_eq!(format!("{:?}", formula.as_atom()), expected);
}

#[test]
fn formulas_compute_and_leave_the_space_as_it_was() {
    let mut context = context();
    let x = Formula::range(100_000) - 50_000.0;
    let cases = [
        (x.abs().sum(), Value::from([2_500_000_000.0])),
        (
            x.greater_than(0.0)
                .choose(&x, 0.0)
                .running_sum()
                .at(vec![50_001.0, 50_004.0]),
            [1.0, 10.0].into(),
        ),
        ((-x.pow(2.0)).arg_max(), [50_000.0].into()),
        (
            x.keep(x.greater_than(-2.0) & x.less_than(2.0))
                .convert(Float32Value)
                / 4.0,
            [-0.25_f32, 0.0, 0.25].into(),
        ),
    ];
    for (formula, expected) in cases {
        assert_eq!(formula.compute(&mut context).unwrap(), expected);
    }
    assert!(context.space().is_empty());
}

#[test]
fn interrupting_one_call_leaves_its_session_running() {
    let session = Session::new();
    session.ground("answer", |_, _| Ok(Value::from([42.0])));
    let run =
        |handle: &Session| Context::new(handle, AtomSpace::new()).execute(&call("rust: answer"));
    let is_interrupted = |result| matches!(result, Err(Error::Stopped(WaitError::Interrupted)));

    let first = session.for_call();
    let second = session.for_call();
    first.interrupt();
    assert!(is_interrupted(run(&first)));
    assert_eq!(run(&second).unwrap(), Value::from([42.0]));
    assert_eq!(run(&session).unwrap(), Value::from([42.0]));

    session.interrupt();
    assert!(is_interrupted(run(&second)));
}

#[test]
fn a_formula_refuses_lengths_that_a_script_would_pad() {
    let mut context = context();
    for len in [3, 30_000] {
        let long = Formula::from(vec![1.0; len]);
        let short = Formula::from(vec![1.0, 2.0]);
        for formula in [&long + &short, &long * &short, long.pow(&short)] {
            let error = formula.sum().compute(&mut context).unwrap_err();
            assert!(
                matches!(error, Error::Shape(ShapeError::Lengths { left, right: 2 }) if left == len),
                "{error}"
            );
            assert!(context.execute(formula.as_atom()).is_ok());
        }
        let broadcast = (&long + vec![2.0]).sum().compute(&mut context).unwrap();
        assert_eq!(broadcast, Value::from([3.0 * len as f64]));
    }
}
