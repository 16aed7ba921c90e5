//! The dialect of older scripts: truth values, values inside a constructor, and `cog-evaluate!`.

use atomspace::internal::free_variables;
use atomspace::{Atom, TruthValue, types};

use crate::{Args, Error, Foreign, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new("stv mean confidence", "Makes a SimpleTruthValue.", simple),
    Native::new(
        "cog-new-stv mean confidence",
        "Makes a SimpleTruthValue.",
        simple,
    ),
    Native::new(
        "ctv mean confidence count",
        "Makes a CountTruthValue.",
        counted,
    ),
    Native::new(
        "cog-new-ctv mean confidence count",
        "Makes a CountTruthValue.",
        counted,
    ),
    Native::new(
        "cog-tv? object",
        "Whether this is a truth value.",
        |_, args| Ok(truth_in(&args[0]).is_some().into()),
    ),
    Native::new(
        "cog-tv atom",
        "The atom's truth value; by default (stv 1 0).",
        |_, args| Ok(truth_to_scheme(args.atom(0)?.truth_value())),
    ),
    Native::new(
        "cog-set-tv! atom truth",
        "Sets the atom's truth value. Returns the atom that took it.",
        |vm, args| {
            let space = vm.context().space();
            let owner = space.set_value(args.atom(0)?, TruthValue::key(), truth(args, 1)?)?;
            Ok(owner.into())
        },
    ),
    Native::new(
        "cog-inc-count! atom amount",
        "Adds to the count of the atom's truth value, in one atomic step.",
        |vm, args| {
            let space = vm.context().space();
            Ok(space.increment_count(args.atom(0)?, args.float(1)?)?.into())
        },
    ),
    Native::new(
        "cog-mean atom",
        "The mean of the atom's truth value.",
        |_, args| Ok(args.atom(0)?.truth_value().mean().into()),
    ),
    Native::new(
        "cog-confidence atom",
        "The confidence of the atom's truth value.",
        |_, args| Ok(args.atom(0)?.truth_value().confidence().into()),
    ),
    Native::new(
        "cog-count atom",
        "The count of the atom's truth value.",
        |_, args| Ok(args.atom(0)?.truth_value().count().into()),
    ),
    Native::new("cog-tv-mean truth", "A truth value's mean.", |_, args| {
        Ok(truth(args, 0)?.mean().into())
    }),
    Native::new(
        "cog-tv-confidence truth",
        "A truth value's confidence.",
        |_, args| Ok(truth(args, 0)?.confidence().into()),
    ),
    Native::new("cog-tv-count truth", "A truth value's count.", |_, args| {
        Ok(truth(args, 0)?.count().into())
    }),
    Native::new(
        "cog-evaluate! condition",
        "Evaluates a test or a Satisfaction to (stv 1 1) or (stv 0 1). A plain relation gives its own truth value.",
        evaluate,
    ).reader(),
    Native::new(
        "av short-term long-term very-long-term",
        "An attention value, which a constructor accepts and drops.",
        |_, args| {
            for position in 0..args.len() {
                args.float(position)?;
            }
            let entries = Vec::new();
            Ok(Value::foreign(Alist { entries }))
        },
    ),
    Native::new(
        "cog-free-variables atom",
        "The variables in the atom that are neither quoted nor bound.",
        |_, args| Ok(Value::list(free_variables(args.atom(0)?))),
    ),
    Native::new(
        "cog-closed? atom",
        "Whether the atom has no free variable.",
        |_, args| Ok(args.atom(0)?.is_closed().into()),
    ),
    Native::new(
        "alist pair ...",
        "Keys and values, to stand among a constructor's arguments.",
        |_, args| {
            let mut entries = Vec::new();
            for position in 0..args.len() {
                entries.push(args.expect(
                    position,
                    "a pair of a key and a value",
                    key_and_value,
                )?);
            }
            Ok(Value::foreign(Alist { entries }))
        },
    ),
];

fn key_and_value(pair: &Value) -> Option<(Atom, atomspace::Value)> {
    let (key, value) = pair.split()?;
    Some((key.as_live_atom()?.clone(), value.to_atomese()?))
}

/// The result of `alist`: keys and values for a new atom.
struct Alist {
    entries: Vec<(Atom, atomspace::Value)>,
}

impl Foreign for Alist {
    fn describe(&self) -> String {
        format!("#<alist of {} values>", self.entries.len())
    }
}

/// The values that a constructor's argument sets on the new atom, if it is an `alist` or a truth
/// value.
pub(super) fn inline_values(argument: &Value) -> Option<Vec<(Atom, atomspace::Value)>> {
    if let Some(alist) = argument.downcast::<Alist>() {
        return Some(alist.entries.clone());
    }
    let truth = truth_in(argument)?;
    Some(vec![(TruthValue::key().clone(), truth.into())])
}

fn truth_in(value: &Value) -> Option<TruthValue> {
    if let Value::Atomese(value) = value {
        value.downcast_ref().copied()
    } else {
        None
    }
}

fn truth(args: Args<'_>, position: usize) -> Result<TruthValue> {
    args.expect(position, "a truth value", |value| {
        TruthValue::read(&value.to_atomese()?)
    })
}

fn truth_to_scheme(truth: TruthValue) -> Value {
    atomspace::Value::from(truth).into()
}

fn simple(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    Ok(truth_to_scheme(TruthValue::new(
        args.float(0)?,
        args.float(1)?,
    )))
}

fn counted(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    Ok(truth_to_scheme(
        TruthValue::new(args.float(0)?, args.float(1)?).counted(args.float(2)?),
    ))
}

fn evaluate(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let condition = args.atom(0)?;
    let is_plain_relation = condition.atom_type() == types::EvaluationLink
        && condition
            .members()
            .first()
            .is_some_and(|head| head.atom_type() == types::PredicateNode);
    if is_plain_relation || condition.is_a(types::DirectlyEvaluatableLink) {
        return Ok(truth_to_scheme(condition.truth_value()));
    }

    let result = vm.with_callbacks(|context| -> atomspace::Result<_> {
        let value = context.compute(condition)?;
        Ok(context.contents(&value)?.into_owned())
    })?;
    match (&result, TruthValue::read(&result)) {
        (atomspace::Value::Bool(bits), _) => {
            let mean = if bits.first() == Some(&true) {
                1.0
            } else {
                0.0
            };
            Ok(truth_to_scheme(TruthValue::new(mean, 1.0)))
        }
        (_, Some(truth)) => Ok(truth_to_scheme(truth)),
        _ => Err(Error::atomese(format!("{condition:?} is not a condition"))),
    }
}
