//! The older dialect: truth values, values written inside an atom, and `cog-evaluate!`.

use atomspace::{Atom, TruthValue, Value as Atomese, types};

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
        |_, args| Ok(shown(args.atom(0)?.truth_value())),
    ),
    Native::new(
        "cog-set-tv! atom truth",
        "Sets the atom's truth value. Returns the atom that took it.",
        |vm, args| {
            Ok(vm
                .context()
                .space()
                .set_value(args.atom(0)?, TruthValue::key(), truth(args, 1)?)?
                .into())
        },
    ),
    Native::new(
        "cog-inc-count! atom amount",
        "Adds to the count of the atom's truth value, in one atomic step.",
        |vm, args| {
            Ok(vm
                .context()
                .space()
                .increment_count(args.atom(0)?, args.float(1)?)?
                .into())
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
    ),
    Native::new(
        "alist pair ...",
        "Keys and values, to stand among a constructor's arguments.",
        |_, args| {
            let entry = |pair: &Value| {
                pair.split()
                    .and_then(|(key, value)| Some((key.fresh_atom()?.clone(), value.to_atomese()?)))
            };
            let entries =
                (0..args.len()).map(|at| args.expect(at, "a pair of a key and a value", entry));
            Ok(Value::foreign(Alist(entries.collect::<Result<_>>()?)))
        },
    ),
];

struct Alist(Vec<(Atom, Atomese)>);

impl Foreign for Alist {
    fn describe(&self) -> String {
        format!("#<alist of {} values>", self.0.len())
    }
}

/// The values that an argument of a constructor puts on the new atom, if it is of such a kind.
pub(super) fn inline_values(argument: &Value) -> Option<Vec<(Atom, Atomese)>> {
    let truth = || {
        Some(vec![(
            TruthValue::key().clone(),
            truth_in(argument)?.into(),
        )])
    };
    argument
        .downcast::<Alist>()
        .map(|alist| alist.0.clone())
        .or_else(truth)
}

fn truth_in(value: &Value) -> Option<TruthValue> {
    if let Value::Atomese(value) = value {
        value.downcast_ref().copied()
    } else {
        None
    }
}

fn truth(args: Args<'_>, at: usize) -> Result<TruthValue> {
    args.expect(at, "a truth value", |it| {
        TruthValue::read(&it.to_atomese()?)
    })
}

fn shown(truth: TruthValue) -> Value {
    Atomese::from(truth).into()
}

fn simple(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    Ok(shown(TruthValue::new(args.float(0)?, args.float(1)?)))
}

fn counted(_: &mut Vm, args: Args<'_>) -> Result<Value> {
    Ok(shown(
        TruthValue::new(args.float(0)?, args.float(1)?).counted(args.float(2)?),
    ))
}

fn evaluate(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let condition = args.atom(0)?;
    let is_plain_relation = condition.atom_type() == types::EvaluationLink
        && condition
            .members()
            .first()
            .is_some_and(|it| it.atom_type() == types::PredicateNode);
    if is_plain_relation || condition.is_a(types::DirectlyEvaluatableLink) {
        return Ok(shown(condition.truth_value()));
    }
    let result = vm.with_callbacks(|context| {
        context
            .compute(condition)
            .and_then(|it| Ok(context.contents(&it)?.into_owned()))
    })?;
    match (&result, TruthValue::read(&result)) {
        (Atomese::Bool(bits), _) => Ok(shown(TruthValue::new(
            u8::from(bits.first() == Some(&true)).into(),
            1.0,
        ))),
        (_, Some(truth)) => Ok(shown(truth)),
        _ => Err(Error::atomese(format!("{condition:?} is not a condition"))),
    }
}
