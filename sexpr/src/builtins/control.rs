//! Calls, multiple values, continuations, parameters and the equivalence predicates.
//!
//! Continuations are escape-only: one can leave its `call/cc`, but cannot enter it again.

use crate::data::{Equivalence, Kind};
use crate::id::ContinuationId;
use crate::vm::{Cause, ParameterBinding};
use crate::{Args, Error, Native, NativeClosure, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new("not x", "Whether x is #f.", |_, args| {
        Ok((!args[0].is_true()).into())
    }),
    Native::new(
        "eq? x ...",
        "Whether all are the same object.",
        |_, args| all_same(args, Equivalence::Eqv),
    ),
    Native::new(
        "eqv? x ...",
        "Whether all are the same object or number.",
        |_, args| all_same(args, Equivalence::Eqv),
    ),
    Native::new(
        "equal? x ...",
        "Whether all have the same content.",
        |_, args| all_same(args, Equivalence::Equal),
    ),
    Native::new("boolean? x", "Whether x is #t or #f.", |_, args| {
        Ok(matches!(args[0], Value::Bool(_)).into())
    }),
    Native::new("nil? x", "Whether x is #f or the empty list.", |_, args| {
        Ok((args[0].is_nil() || !args[0].is_true()).into())
    }),
    Native::new(
        "unspecified? x",
        "Whether x is the unspecified value.",
        |_, args| Ok(matches!(args[0], Value::Unspecified).into()),
    ),
    Native::new("procedure? x", "Whether x can be called.", |_, args| {
        Ok(args[0].is_procedure().into())
    }),
    Native::new(
        "procedure-name procedure",
        "Its name as a symbol, or #f.",
        |_, args| {
            Ok(args
                .procedure(0)?
                .procedure_name()
                .map(Value::symbol)
                .into())
        },
    ),
    Native::new(
        "procedure-minimum-arity procedure",
        "The list of how many arguments it needs, how many more it names, and whether it takes any number.",
        arity,
    ),
    Native::new(
        "procedure-documentation procedure",
        "Its help text, or #f.",
        |_, args| match args.procedure(0)?.documentation() {
            Some((_, help)) if !help.is_empty() => Ok(help.into()),
            _ => Ok(false.into()),
        },
    ),
    Native::new(
        "apply procedure first rest ...",
        "Calls with the arguments, the last of which is a list of more.",
        |vm, args| {
            let last = args.len() - 1;
            vm.tail_call(
                &args[0],
                args[1..last].iter().cloned().chain(args.list(last)?),
            )
        },
    ),
    Native::new("values x ...", "Returns several values.", |_, args| {
        Ok(Value::values(&args))
    }),
    Native::new(
        "call-with-values producer consumer",
        "Calls the consumer on the producer's values.",
        |vm, args| {
            let values = vm.call_for_values(&args[0], &[])?;
            vm.tail_call(&args[1], values.into_values())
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
        |vm, args| {
            let converter = args.optional(1, Args::procedure)?;
            let value = match converter {
                Some(converter) => vm.call(converter, &args[..1])?,
                None => args[0].clone(),
            };
            Ok(Value::compound(Kind::Parameter, [value, converter.into()]))
        },
    ),
    Native::new("parameter? x", "Whether x is a parameter.", |_, args| {
        Ok(args[0].of_kind(Kind::Parameter).is_some().into())
    }),
    Native::new("%parameterize parameters values thunk", "", |vm, args| {
        let mut bindings = Vec::new();
        for (parameter, value) in args[0].iter().zip(args[1].iter()) {
            let Some(parameter) = parameter.of_kind(Kind::Parameter) else {
                return Err(Error::wrong_type(bindings.len(), "a parameter", &parameter));
            };
            bindings.push(ParameterBinding {
                parameter: parameter.clone(),
                value: vm.convert(parameter, &value)?,
            });
        }
        vm.parameterize(bindings, |vm| vm.call_for_values(&args[2], &[]))
    }),
    Native::new("%case-lambda clause ...", "", |_, args| {
        Ok(Value::compound(Kind::CaseLambda, args.iter().cloned()))
    }),
];

const ESCAPE_HELP: &str =
    "Calls the receiver with a procedure that returns from this call at once.";

fn arity(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (required, optional, takes_rest) = match args.procedure(0)? {
        Value::Closure(closure) => {
            let parameters = &closure.lambda.parameters;
            (parameters.required, parameters.optional, parameters.rest)
        }
        Value::Native(native) => native.arity.counts(),
        Value::NativeClosure(native) => native.arity.counts(),
        _ => (0, 0, true),
    };
    Ok(Value::list([
        Value::from(required),
        optional.into(),
        takes_rest.into(),
    ]))
}

fn all_same(args: Args<'_>, by: Equivalence) -> Result<Value> {
    Ok(args.windows(2).all(|two| by.holds(&two[0], &two[1])).into())
}

fn call_with_escape(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let id = ContinuationId::fresh();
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
    result.or_else(|error| match error.details.cause {
        Cause::Escape(target, value) if target == id => Ok(value),
        _ => Err(error),
    })
}

fn dynamic_wind(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let before = args.procedure(0)?;
    let thunk = args.procedure(1)?;
    let after = args.procedure(2)?;

    vm.call(before, &[])?;
    let result = vm.call_for_values(thunk, &[]);
    let ends_script = result
        .as_ref()
        .is_err_and(|error| matches!(error.details.cause, Cause::Exit(_) | Cause::Interrupt));
    if !ends_script {
        vm.call(after, &[])?;
    }
    result
}
