//! Executing atoms, and saying where formulas run.

use atomspace::{Atom, Placement, types};

use super::arguments::to_scheme;
use crate::{Args, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "cog-execute! atom ...",
        "Executes atoms in order, and returns the last result.",
        trigger,
    )
    .reader(),
    Native::new(
        "cog-explain formula",
        "Prints where a formula would run, why, and its source; or a query's plan.",
        |vm, args| {
            let formula = args.atom(0)?;
            let text = vm.with_callbacks(|context| context.explain(formula))?;
            vm.print(&text).map(Value::from)
        },
    ),
    Native::new(
        "cog-set-placement! device",
        "Says where this thread's formulas run: \"auto\", \"cpu\", \"gpu\" or a device. Returns what held before.",
        |vm, args| {
            let Ok(placement) = args.string(0)?.parse::<Placement>();
            Ok(vm.context().set_placement(placement).to_string().into())
        },
    ),
    Native::new(
        "cog-await value",
        "Waits until a device has computed a vector, downloads nothing, and returns it.",
        |vm, args| {
            vm.context().wait_for(&args.atomese(0)?)?;
            Ok(args[0].clone())
        },
    ),
];

pub(super) static PYTHON: &[Native] = &[Native::new(
    "python-eval text",
    "Runs Python statements, and returns what they printed, or their error. \
     It needs the `atomese` command of the Python package.",
    python_eval,
)];

fn python_eval(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let procedure = Atom::node(types::GroundedSchemaNode, "py: python-eval")?;
    let code = Atom::node(types::ItemNode, &args.string(0)?)?;
    let call = Atom::link(types::ExecutionOutputLink, &[procedure, code])?;
    let outcome = vm.with_callbacks(|context| context.compute(&call))?;

    // The statements may have made another space the current one.
    let Some([printed, atomspace::Value::Atom(space)]) = outcome.as_values() else {
        return Err(args.wrong(0, "Python statements"));
    };
    if let Some(space) = space.to_space() {
        vm.context().set_space(space);
    }
    Ok(printed.as_str().into())
}

/// Executes atoms in order, for `cog-execute!` and `Trigger`. Returns the last result.
pub(super) fn trigger(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let result = match args.first().and_then(Value::as_live_atom) {
        Some(atom) if args.len() == 1 => vm.with_callbacks(|context| context.execute(atom)),
        _ => {
            let members = args.members(0)?;
            let trigger = Atom::link(types::TriggerLink, &members)
                .map_err(|_| args.wrong(0, "an atom to execute"))?;
            vm.with_callbacks(|context| context.execute(&trigger))
        }
    };
    let is_filter = args
        .last()
        .and_then(Value::as_live_atom)
        .is_some_and(|atom| atom.is_a(types::FilterLink));
    match result? {
        // A Filter's single input did not match.
        atomspace::Value::Void if is_filter => Ok(false.into()),
        result => to_scheme(result),
    }
}
