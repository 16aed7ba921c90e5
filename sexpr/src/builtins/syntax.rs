//! The procedures that a macro's transformer uses on syntax.

use crate::compiler::{Macro, is_same_identifier, name_of};
use crate::{Args, Error, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "identifier? x",
        "Whether x is the syntax of a name. A symbol is one too.",
        |_, args| Ok(name_of(&args[0]).is_some().into()),
    ),
    Native::new(
        "bound-identifier=? a b",
        "Whether a binding of one identifier would capture the other.",
        |_, args| Ok(is_same_identifier(identifier(args, 0)?, identifier(args, 1)?).into()),
    ),
    Native::new(
        "free-identifier=? a b",
        "Whether two identifiers refer to the same binding.",
        |vm, args| {
            Ok(vm
                .have_same_meaning(identifier(args, 0)?, identifier(args, 1)?)
                .into())
        },
    ),
    Native::new(
        "syntax->datum syntax",
        "The plain data, with symbols for identifiers.",
        |vm, args| vm.with_context_of(&false.into(), &args[0]),
    ),
    Native::new(
        "datum->syntax context datum option ...",
        "The datum as if it had been written beside the context, so that it can capture names there.",
        |vm, args| vm.with_context_of(&args[0], &args[1]),
    ),
    Native::new(
        "generate-temporaries list",
        "A new identifier for each item.",
        |vm, args| {
            Ok(Value::list(
                args.list(0)?.iter().map(|_| vm.temporary_identifier()),
            ))
        },
    ),
    Native::new(
        "make-variable-transformer procedure",
        "A transformer that also expands a set! of its name.",
        |_, args| {
            let procedure = args.procedure(0)?.clone();
            Ok(Value::foreign(Macro::Transformer {
                procedure,
                is_variable: true,
            }))
        },
    ),
    Native::new(
        "syntax-violation who message form [subform]",
        "Refuses a use of a macro.",
        violation,
    ),
    Native::new(
        "macro? x",
        "Whether x is what a name of syntax is bound to.",
        |_, args| Ok(args[0].downcast::<Macro>().is_some().into()),
    ),
];

fn identifier(args: Args<'_>, position: usize) -> Result<&Value> {
    args.expect(position, "an identifier", |value| {
        name_of(value).map(|_| value)
    })
}

fn violation(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut message = format!("{} in ", args.string(1)?);
    if args[0].is_true() {
        message = format!("{}: {message}", args[0]);
    }
    if let Some(subform) = args.get(3).filter(|subform| subform.is_true()) {
        message += &format!("{} of ", subform.brief());
    }
    Err(Error::new("syntax-error", message + &args[2].brief()))
}
