//! The built-in modules as a whole.

use atomese_sexpr::{Interpreter, Value};

/// These end the test, wait, or reach outside the process.
const NOT_CALLED: &str = "sleep usleep system system* chdir mkdir rmdir delete-file rename-file copy-file open-file \
    symlink link chmod truncate-file with-error-to-file module-remove! module-use! module-export-all! \
    open-output-file call-with-output-file with-output-to-file read read-char peek-char warn \
    set-current-module set-current-input-port set-current-output-port set-current-error-port current-input-port \
    current-output-port current-error-port current-warning-port make-mutex make-recursive-mutex";

#[test]
fn no_arguments_make_a_core_procedure_panic() {
    let mut scheme = Interpreter::new();
    let samples = "(list 0 -1 3 (- (expt 2 63)) (expt 10 30) 1/2 -2.5 +nan.0 \"\" \"aé~\" #\\é 'a '() '(1 \"b\") '(1 . 2) (vector 1 2) list #f 1+2i (f64vector 1 2) (make-array 0 2 2) (char-set #\\a))";
    let names = scheme.names();
    let mut random = fastrand::Rng::with_seed(3);
    let (calls, _) = scheme.capture_output(|scheme| {
        let mut calls = 0;
        for name in names
            .iter()
            .filter(|name| !NOT_CALLED.split_whitespace().any(|it| it == *name))
        {
            let Some(procedure) = scheme.vm().lookup(name).ok().filter(Value::is_procedure) else {
                continue;
            };
            let samples = scheme.eval(samples).unwrap().list_items().unwrap();
            for round in 0..200 {
                let arguments: Vec<_> = (0..1 + round % 4)
                    .map(|_| samples[random.usize(..samples.len())].clone())
                    .collect();
                if let Err(error) = scheme.vm().call(&procedure, &arguments) {
                    let message = error.to_string();
                    let evaluates = ["eval", "primitive-eval", "eval-string", "module-ref"]
                        .contains(&name.as_str());
                    assert!(
                        evaluates || !message.starts_with("Unbound variable"),
                        "{name}: {message}"
                    );
                }
                calls += 1;
            }
        }
        calls
    });
    assert!(calls > 50_000);
}

#[test]
fn misspelt_names_get_a_suggestion() {
    for (text, help) in [
        ("(dispaly 1)", "`display`?"),
        ("(define total 1) totl", "`total`?"),
        ("(fold + 0 '())", "(use-modules (srfi srfi-1))"),
        ("(use-modules (ice-9 macth))", "`(ice-9 match)`?"),
        ("(use-modules (opencog)) (eval '(Plus 1 2))", "(Number 1)"),
        ("(lambda (count) cuont)", "`count`?"),
    ] {
        let report = Interpreter::new()
            .eval(&format!("(define it (let () {text})) (it 1)"))
            .unwrap_err()
            .report(false);
        assert!(report.ends_with(help), "{report}");
    }
}

/// A name that is defined, or a module that exists, must leave the list.
#[test]
fn what_is_listed_as_unsupported_says_so() {
    let mut scheme = Interpreter::new();
    let list = include_str!("../../src/library/unsupported.txt");
    let mut count = 0;
    for entry in list.split("\n(").skip(1) {
        let (module, names) = entry.split_once(')').unwrap();
        let mut texts = Vec::new();
        for name in names.split_whitespace() {
            texts.push(format!("(@ ({module}) {name})"));
        }
        if texts.is_empty() {
            texts.push(format!("(use-modules ({module}))"));
        }
        for text in texts {
            let message = scheme.eval(&text).expect_err(&text).to_string();
            assert!(message.ends_with("is not supported"), "{text}: {message}");
            count += 1;
        }
    }
    assert!(count > 1000);
}

/// A library's definition is compiled when it is first used, so bad syntax in it would go unseen.
#[test]
fn every_built_in_name_has_a_value() {
    let mut scheme = Interpreter::new();
    for (module, names) in scheme.built_in_names() {
        for name in names {
            if let Err(error) = scheme.vm().lookup_in_module(&module, &name) {
                panic!("{name} of ({module}): {error}");
            }
        }
    }
}
