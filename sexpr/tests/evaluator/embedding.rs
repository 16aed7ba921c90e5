//! Native procedures, calls from other threads, and interrupts.

use atomese_sexpr::{Error, Interpreter, Library, Native, Value};

#[test]
fn a_library_is_a_module_with_natives_and_scheme() {
    static NATIVES: &[Native] = &[Native::new("add a [b]", "Adds.", |_, args| {
        Ok((args.int(0)? + args.optional(1, atomese_sexpr::Args::int)?.unwrap_or(1)).into())
    })];
    static TABLES: &[&[Native]] = &[NATIVES];
    let mut scheme = Interpreter::new();
    scheme.add_library(
        Library::new("my tools")
            .natives(TABLES)
            .scheme(&["\n(define (twice x) (add x x))"]),
    );
    assert!(
        scheme
            .eval("(add 1)")
            .unwrap_err()
            .report(false)
            .ends_with("add (use-modules (my tools))")
    );
    assert_eq!(
        scheme
            .eval("(use-modules (my tools)) (list (add 1) (twice 4))")
            .unwrap()
            .to_string(),
        "(2 8)"
    );
    assert_eq!(
        scheme.eval("(define (add . x) 0) (twice 4)").unwrap(),
        8.into()
    );
    assert!(
        scheme
            .eval("(twice 'a)")
            .unwrap_err()
            .to_string()
            .starts_with("In procedure add: Wrong type argument in position 1")
    );
}

#[test]
fn other_threads_call_in_by_name_and_nest() {
    let mut scheme = Interpreter::new();
    scheme.define_native("elsewhere n", "", |vm, args| {
        let remote = vm.remote();
        let context = vm.context().fork();
        std::thread::scope(|scope| {
            scope
                .spawn(|| remote.call(context, "down", &args))
                .join()
                .unwrap()
        })
    });
    let text = "(define (down n) (if (= n 0) (throw 'bottom 7) (+ 1 (elsewhere (- n 1))))) (catch 'bottom (lambda () (down 20)) list)";
    assert_eq!(scheme.eval(text).unwrap().to_string(), "(bottom 7)");
}

#[test]
fn an_error_of_the_store_has_the_references_key_and_two_strings() {
    let mut scheme = Interpreter::new();
    scheme.define_native("fail", "", |_, _| {
        Err(atomspace::Error::foreign("no luck").into())
    });
    assert_eq!(
        format!("{:?}", scheme.eval("(catch #t fail list)").unwrap()),
        r#"(C++-EXCEPTION "fail" "no luck")"#
    );
}

#[test]
fn no_handler_takes_an_interrupt() {
    let mut scheme = Interpreter::new();
    scheme.define_native("press-ctrl-c", "", |vm, _| {
        vm.session().interrupt();
        Ok(Value::Unspecified)
    });
    scheme.eval("(define caught #f) (define (note . all) (set! caught #t)) (define (spin) (press-ctrl-c) (let loop () (loop)))").unwrap();
    for text in [
        "(catch #t spin note note)",
        "(with-exception-handler note spin)",
        "(dynamic-wind noop spin note)",
        "(sort '(1 2) (lambda (a b) (spin)))",
    ] {
        assert!(
            scheme.eval(text).is_err_and(|error| error.is_interrupt()),
            "{text}"
        );
        assert_eq!(scheme.eval("caught").unwrap(), false.into(), "{text}");
    }
}

#[test]
fn output_is_captured_and_exit_does_not_end_the_process() {
    let (result, printed) =
        Interpreter::new().capture_output(|scheme| scheme.eval("(display 'a) (exit 3)"));
    assert_eq!(
        (
            result.err().as_ref().and_then(Error::exit_status),
            &*printed
        ),
        (Some(3), "a")
    );
}

#[test]
fn a_procedure_of_another_interpreter_is_refused() {
    let mut first = Interpreter::new();
    let mut second = Interpreter::new();
    let procedure: Value = first.eval("(lambda () car)").unwrap();
    assert!(
        second
            .vm()
            .call(&procedure, &[])
            .unwrap_err()
            .to_string()
            .contains("another interpreter")
    );
}
