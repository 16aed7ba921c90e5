//! Raising and catching errors, in Guile's older and newer styles.

use crate::data::Kind;
use crate::vm::{Cause, Handler};
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "throw key argument ...",
        "Leaves for the nearest catch of this key.",
        |_, a| Err(Error::throw(a.symbol(0)?.name(), &a[1..])),
    ),
    Native::new(
        "error message irritant ...",
        "Throws a misc-error.",
        |_, a| {
            let template = if a.is_empty() {
                "?".into()
            } else {
                format!("~A{}", " ~S".repeat(a.len() - 1))
            };
            let arguments = [
                false.into(),
                template.into(),
                Value::list(a.0),
                false.into(),
            ];
            Err(Error::throw("misc-error", &arguments))
        },
    ),
    Native::new(
        "scm-error key procedure template arguments data",
        "Throws an error with a message to format.",
        |_, a| Err(Error::throw(a.symbol(0)?.name(), &a[1..])),
    ),
    Native::new(
        "catch key thunk handler [observer]",
        "Calls the handler with the key and arguments if the thunk throws. #t takes any key.",
        catch,
    ),
    Native::new(
        "with-throw-handler key thunk observer",
        "Shows a throw to the observer before it unwinds.",
        |vm, a| {
            vm.with_handler(
                Handler::Observe(a[0].clone(), a.procedure(2)?.clone()),
                &a[1],
            )?
        },
    ),
    Native::new("%with-handler handler thunk", "", |vm, a| {
        vm.with_handler(Handler::Call(a.procedure(0)?.clone()), &a[1])?
    }),
    Native::new("%guard key thunk choose", "", guard),
    Native::new("raise object", "Raises any object.", |_, a| {
        Err(Error::raise(a[0].clone()))
    }),
    Native::new(
        "raise-continuable object",
        "Raises any object, and returns what the handler does.",
        |vm, a| match vm.handlers.last().cloned() {
            Some(Handler::Call(handler)) => {
                vm.outside_handler(vm.handlers.len() - 1, |vm| vm.call_for_values(&handler, &a))
            }
            _ => Err(Error::raise(a[0].clone())),
        },
    ),
    Native::new("%thrown? x", "", |_, a| {
        Ok(a[0].of_kind(Kind::Exception).is_some().into())
    }),
    Native::new(
        "exception-kind exception",
        "The key that catch would see.",
        |_, a| Ok(a[0].thrown().0),
    ),
    Native::new(
        "exception-args exception",
        "The arguments that catch would see.",
        |_, a| Ok(a[0].thrown().1),
    ),
    Native::new(
        "make-exception-from-throw key arguments",
        "The exception that such a throw raises.",
        |_, a| {
            Ok(Value::compound(
                Kind::Exception,
                [a.symbol(0)?.into(), Value::list(a.list(1)?)],
            ))
        },
    ),
    Native::new("%describe-exception exception", "", |_, a| {
        Ok(Error::raise(a[0].clone()).to_string().into())
    }),
    Native::new("exit [status]", EXIT_HELP, |_, a| {
        Err(Error::throw("quit", &a))
    }),
    Native::new("quit [status]", EXIT_HELP, |_, a| {
        Err(Error::throw("quit", &a))
    }),
    Native::new(
        "primitive-exit [status]",
        "Ends the script without unwinding.",
        leave,
    ),
    Native::new(
        "primitive-_exit [status]",
        "Ends the script without unwinding.",
        leave,
    ),
];

const EXIT_HELP: &str = "Ends the script, by a throw to the key quit.";

fn leave(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    Err(Cause::Exit(Some(Error::status_of(args.first()))).into())
}

fn catch(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let key = args.expect(0, "a symbol or #t", |it| {
        matches!(it, Value::Symbol(_) | Value::Bool(true)).then_some(it)
    })?;
    let (thunk, handler) = (args.procedure(1)?, args.procedure(2)?);
    let outcome = match args.get(3).filter(|it| it.is_true()) {
        None => vm.with_handler(Handler::Catch(key.clone()), thunk)?,
        Some(observer) => vm.under_handler(Handler::Catch(key.clone()), |vm| {
            vm.with_handler(Handler::Observe(key.clone(), observer.clone()), thunk)?
        })?,
    };
    outcome.or_else(|error| {
        let (key, arguments) = error.key_and_arguments().unwrap_or_default();
        vm.tail_call(handler, [key].into_iter().chain(arguments.iter()))
    })
}

/// `choose` gives the thunk that deals with a raised object, or `#f` to pass it on with its place.
fn guard(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    vm.with_handler(Handler::Catch(args[0].clone()), &args[1])?
        .or_else(
            |error| match vm.call(&args[2], &[error.payload().unwrap_or_default()])? {
                Value::Bool(false) => Err(error.detached()),
                clause => vm.tail_call(&clause, []),
            },
        )
}
