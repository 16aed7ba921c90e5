//! Calls, several values, escapes, parameters and sameness.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::data::{Equivalence, Kind};
use crate::vm::Cause;
use crate::{Args, Error, Native, NativeClosure, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new("not x", "Whether x is #f.", |_, a| {
        Ok((!a[0].is_true()).into())
    }),
    Native::new("eq? x ...", "Whether all are the same object.", |_, a| {
        all_same(a, Equivalence::Eqv)
    }),
    Native::new(
        "eqv? x ...",
        "Whether all are the same object or number.",
        |_, a| all_same(a, Equivalence::Eqv),
    ),
    Native::new(
        "equal? x ...",
        "Whether all have the same content.",
        |_, a| all_same(a, Equivalence::Equal),
    ),
    Native::new("boolean? x", "Whether x is #t or #f.", |_, a| {
        Ok(matches!(a[0], Value::Bool(_)).into())
    }),
    Native::new("nil? x", "Whether x is #f or the empty list.", |_, a| {
        Ok((a[0].is_nil() || !a[0].is_true()).into())
    }),
    Native::new(
        "unspecified? x",
        "Whether x is the unspecified value.",
        |_, a| Ok(matches!(a[0], Value::Unspecified).into()),
    ),
    Native::new("procedure? x", "Whether x can be called.", |_, a| {
        Ok(a[0].is_procedure().into())
    }),
    Native::new(
        "procedure-name procedure",
        "Its name as a symbol, or #f.",
        |_, a| Ok(a.procedure(0)?.procedure_name().map(Value::symbol).into()),
    ),
    Native::new(
        "procedure-documentation procedure",
        "Its help text, or #f.",
        |_, a| {
            Ok(a.procedure(0)?
                .documentation()
                .map(|it| it.1)
                .filter(|help| !help.is_empty())
                .into())
        },
    ),
    Native::new(
        "apply procedure first rest ...",
        "Calls with the arguments, the last of which is a list of more.",
        |vm, a| {
            let last = a.len() - 1;
            vm.tail_call(&a[0], a[1..last].iter().cloned().chain(a.list(last)?))
        },
    ),
    Native::new("values x ...", "Returns several values.", |_, a| {
        Ok(Value::values(&a))
    }),
    Native::new(
        "call-with-values producer consumer",
        "Calls the consumer on the producer's values.",
        |vm, a| {
            let values = vm.call_for_values(&a[0], &[])?;
            vm.tail_call(&a[1], values.into_values())
        },
    ),
    Native::new("call/cc receiver", ESCAPE_HELP, call_with_escape),
    Native::new(
        "call-with-current-continuation receiver",
        ESCAPE_HELP,
        call_with_escape,
    ),
    Native::new(
        "dynamic-wind before thunk after",
        "Calls the three in turn; after runs however thunk is left.",
        dynamic_wind,
    ),
    Native::new(
        "make-parameter value [converter]",
        "Makes a variable for parameterize.",
        |vm, a| {
            let converter = a.optional(1, Args::procedure)?;
            let value = converter.map_or_else(|| Ok(a[0].clone()), |it| vm.call(it, &a[..1]))?;
            Ok(Value::compound(Kind::Parameter, [value, converter.into()]))
        },
    ),
    Native::new("parameter? x", "Whether x is a parameter.", |_, a| {
        Ok(a[0].of_kind(Kind::Parameter).is_some().into())
    }),
    Native::new("%parameterize parameters values thunk", "", |vm, a| {
        let mut bindings = Vec::new();
        for (parameter, value) in a[0].iter().zip(a[1].iter()) {
            let wrong = || Error::wrong_type(bindings.len(), "a parameter", &parameter);
            let parameter = parameter.of_kind(Kind::Parameter).ok_or_else(wrong)?;
            bindings.push((parameter.clone(), vm.convert(parameter, &value)?));
        }
        vm.parameterize(bindings, |vm| vm.call_for_values(&a[2], &[]))
    }),
    Native::new("%case-lambda clause ...", "", |_, a| {
        Ok(Value::compound(Kind::Cases, a.iter().cloned()))
    }),
];

const ESCAPE_HELP: &str =
    "Calls the receiver with a procedure that returns from this call at once.";

fn all_same(args: Args<'_>, by: Equivalence) -> Result<Value> {
    Ok(args.windows(2).all(|two| by.holds(&two[0], &two[1])).into())
}

fn call_with_escape(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let id = NEXT_ID.fetch_add(1, Relaxed);
    let escape = NativeClosure::new("continuation value ...", "", move |vm, values| {
        if vm.escapes.binary_search(&id).is_err() {
            return Err(
                Error::new("misc-error", "the call that made this continuation is over")
                    .with_help("a continuation can only leave its call/cc, in its own thread"),
            );
        }
        Err(Cause::Escape(id, Value::values(&values)).into())
    });
    vm.escapes.push(id);
    let result = vm.call_for_values(&args[0], &[escape.into()]);
    vm.escapes.pop();
    result.or_else(|error| match error.0.cause {
        Cause::Escape(target, value) if target == id => Ok(value),
        _ => Err(error),
    })
}

fn dynamic_wind(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (before, thunk, after) = (args.procedure(0)?, args.procedure(1)?, args.procedure(2)?);
    vm.call(before, &[])?;
    let result = vm.call_for_values(thunk, &[]);
    if !result
        .as_ref()
        .is_err_and(|error| matches!(error.0.cause, Cause::Exit(_) | Cause::Interrupt))
    {
        vm.call(after, &[])?;
    }
    result
}
