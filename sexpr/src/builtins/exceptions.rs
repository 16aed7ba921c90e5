//! Raising and catching errors, in Guile's older and newer styles.

use crate::data::Kind;
use crate::vm::{Cause, Handler};
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "throw key argument ...",
        "Leaves for the nearest catch of this key.",
        |_, args| Err(Error::throw(args.symbol(0)?.name(), &args[1..])),
    ),
    Native::new(
        "error message irritant ...",
        "Throws a misc-error.",
        |_, args| {
            let template = if args.is_empty() {
                "?".into()
            } else {
                format!("~A{}", " ~S".repeat(args.len() - 1))
            };
            let arguments = [
                false.into(),
                template.into(),
                Value::list(args.as_slice()),
                false.into(),
            ];
            Err(Error::throw("misc-error", &arguments))
        },
    ),
    Native::new(
        "scm-error key procedure template arguments data",
        "Throws an error with a message to format.",
        |_, args| Err(Error::throw(args.symbol(0)?.name(), &args[1..])),
    ),
    Native::new(
        "catch key thunk handler [observer]",
        "Calls the handler with the key and arguments if the thunk throws. #t takes any key.",
        catch,
    ),
    Native::new(
        "with-throw-handler key thunk observer",
        "Shows a throw to the observer before it unwinds.",
        |vm, args| {
            let handler = Handler::Observe {
                key: args[0].clone(),
                observer: args.procedure(2)?.clone(),
            };
            vm.with_handler(handler, &args[1])?
        },
    ),
    Native::new("%with-handler handler thunk", "", |vm, args| {
        vm.with_handler(Handler::Call(args.procedure(0)?.clone()), &args[1])?
    }),
    Native::new("%guard key thunk choose", "", guard),
    Native::new("raise object", "Raises any object.", |_, args| {
        Err(Error::raise(args[0].clone()))
    }),
    Native::new(
        "raise-continuable object",
        "Raises any object, and returns what the handler does.",
        |vm, args| match vm.handlers.last().cloned() {
            Some(Handler::Call(handler)) => vm.outside_handler(vm.handlers.len() - 1, |vm| {
                vm.call_for_values(&handler, &args)
            }),
            _ => Err(Error::raise(args[0].clone())),
        },
    ),
    Native::new("%thrown? x", "", |_, args| {
        Ok(args[0].of_kind(Kind::Exception).is_some().into())
    }),
    Native::new(
        "exception-kind exception",
        "The key that catch would see.",
        |_, args| {
            let (key, _) = args[0].key_and_arguments();
            Ok(key)
        },
    ),
    Native::new(
        "exception-args exception",
        "The arguments that catch would see.",
        |_, args| {
            let (_, arguments) = args[0].key_and_arguments();
            Ok(arguments)
        },
    ),
    Native::new(
        "make-exception-from-throw key arguments",
        "The exception that such a throw raises.",
        |_, args| {
            Ok(Value::compound(
                Kind::Exception,
                [args.symbol(0)?.into(), Value::list(args.list(1)?)],
            ))
        },
    ),
    Native::new("%describe-exception exception", "", |_, args| {
        Ok(Error::raise(args[0].clone()).to_string().into())
    }),
    Native::new("exit [status]", EXIT_HELP, |_, args| {
        Err(Error::throw("quit", &args))
    }),
    Native::new("quit [status]", EXIT_HELP, |_, args| {
        Err(Error::throw("quit", &args))
    }),
    Native::new(
        "primitive-exit [status]",
        "Ends the script without unwinding.",
        exit_at_once,
    ),
    Native::new(
        "primitive-_exit [status]",
        "Ends the script without unwinding.",
        exit_at_once,
    ),
];

const EXIT_HELP: &str = "Ends the script, by a throw to the key quit.";

fn exit_at_once(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    Err(Cause::Exit(Some(Error::status_of(args.first()))).into())
}

fn catch(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let key = args.expect(0, "a symbol or #t", |key| {
        matches!(key, Value::Symbol(_) | Value::Bool(true)).then_some(key)
    })?;
    let thunk = args.procedure(1)?;
    let handler = args.procedure(2)?;

    let outcome = match args.get(3).filter(|observer| observer.is_true()) {
        None => vm.with_handler(Handler::Catch(key.clone()), thunk)?,
        Some(observer) => {
            let observe = Handler::Observe {
                key: key.clone(),
                observer: observer.clone(),
            };
            vm.under_handler(Handler::Catch(key.clone()), |vm| {
                vm.with_handler(observe, thunk)?
            })?
        }
    };
    outcome.or_else(|error| {
        let (key, arguments) = error.key_and_arguments().unwrap_or_default();
        vm.tail_call(handler, [key].into_iter().chain(arguments.iter()))
    })
}

/// The core of `guard`. The third argument takes a raised object, and returns the thunk of the
/// clause that handles it. If it returns `#f`, the error goes on with its location.
fn guard(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let error = match vm.with_handler(Handler::Catch(args[0].clone()), &args[1])? {
        Ok(result) => return Ok(result),
        Err(error) => error,
    };
    match vm.call(&args[2], &[error.payload().unwrap_or_default()])? {
        Value::Bool(false) => Err(error.detached()),
        clause => vm.tail_call(&clause, []),
    }
}
