//! Calls and names: ExecutionOutput, Evaluation, defined procedures and pipes.

use super::conditions::{holds, truth_of};
use super::grounded::call_grounded;
use crate::depth::descend;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{
    LoopGuard, Rule::Control, Rules, Running, Step, evaluate, evaluate_to_value,
    run_with_tail_calls,
};
use crate::exec::flow::atom_in;
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::query::{bind_arguments, substitute};
use crate::store::Atom;
use crate::store::scope::{Scope, free_variables};
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (
        ExecutionOutputLink,
        Control(|context, link, _| execution_output(context, link)),
    ),
    (
        EvaluationLink,
        Control(|context, link, _| evaluation(context, link)),
    ),
    (DefinedProcedureNode, Control(run_name)),
    (DefinedSchemaNode, Control(run_name)),
    (DefinedPredicateNode, Control(run_name)),
    (
        NameNode,
        Control(|context, name, _| {
            Ok(Step::Tail(
                definition(context, PipeLink, name)?.members()[1].clone(),
            ))
        }),
    ),
];

/// From this many calls on, a computed vector is passed as its value. Passing its expression, as
/// the reference does, would make the arguments of a loop grow with every round.
const CALLS_BY_EXPRESSION: usize = 64;

pub fn spread(arguments: &Atom) -> &[Atom] {
    if arguments.is_a(ListLink) {
        arguments.members()
    } else {
        std::slice::from_ref(arguments)
    }
}

fn definition(context: &Context, binder: Type, name: &Atom) -> Result<Atom> {
    let in_its_own_space = || {
        name.space()
            .filter(|_| binder == DefineLink)?
            .binding_link(binder, name)
    };
    let found = context
        .space()
        .binding_link(binder, name)
        .or_else(in_its_own_space);
    found
        .filter(|link| link.members().len() == 2)
        .ok_or_else(|| Error::Undefined {
            name: name.excerpt(),
        })
}

/// What a name stands for, through any other names.
pub(in crate::exec) fn resolve(context: &mut Context, callee: &Atom) -> Result<Atom> {
    let (mut callee, mut rounds) = (callee.clone(), LoopGuard::default());
    while callee.is_a(DefinedProcedureNode) {
        callee = definition(context, DefineLink, &callee)?.members()[1].clone();
        rounds.begin_round(context, &callee)?;
    }
    Ok(callee)
}

fn run_name(context: &mut Context, name: &Atom, running: Option<&Running<'_>>) -> Result<Step> {
    if std::iter::successors(running, |running| running.outer)
        .any(|running| running.name.same_content(name))
    {
        return Ok(Step::Again(name.clone()));
    }
    let definition = definition(context, DefineLink, name)?;
    let home = definition
        .space()
        .unwrap_or_else(|| context.space().clone());
    let (running, mut rounds) = (
        Running {
            name,
            outer: running,
        },
        LoopGuard::default(),
    );
    context.within(home, |this| {
        loop {
            match descend(1, || {
                run_with_tail_calls(this, &definition.members()[1], Some(&running))
            })? {
                Step::Again(again) if again.same_content(name) => rounds.begin_round(this, name)?,
                step => return Ok(step),
            }
        }
    })
}

fn execution_output(context: &mut Context, link: &Atom) -> Result<Step> {
    let [callee, arguments] = exactly(link)?;
    let callee = resolve(context, callee)?;
    if callee.is_a(GroundedProcedureNode) {
        return call_for_value(context, &callee, arguments, |_| true).map(Step::Done);
    }
    let arguments = spread(arguments);
    if callee.is_a(LambdaLink) || callee.atom_type() == RuleLink {
        context.calls += 1;
        let arguments = arguments
            .iter()
            .map(|argument| pass(context, argument))
            .collect::<Result<Vec<_>>>()?;
        let scope = Scope::of(&callee);
        // A Rule's result is its first rewrite.
        let body = scope.bodies.get(usize::from(!callee.is_a(LambdaLink)));
        fill_in(link, &scope.variables(), body, &arguments, true).map(Step::Tail)
    } else if callee.is_a(EvaluatableLink) && !callee.is_closed() {
        apply_predicate(context, &callee, arguments)
    } else if callee.atom_type().is_any(&[FunctionLink, VirtualLink])
        || (arguments.is_empty() && callee.is_link())
    {
        context.calls += 1;
        append(&callee, arguments).map(Step::Tail)
    } else {
        Err(wrong_operand(link, "something to call", &callee.into()))
    }
}

/// What stands for an argument in the body of a Lambda.
fn pass(context: &mut Context, argument: &Atom) -> Result<Atom> {
    if argument.shim_value().is_some() {
        return Ok(argument.clone());
    }
    match evaluate(context, argument)? {
        Term::Value(Value::Link(members)) if matches!(members[..], [Value::Atom(_)]) => {
            atom_in(context, members[0].clone().into())
        }
        term @ (Term::Numeric(_) | Term::Truth(_)) if context.calls > CALLS_BY_EXPRESSION => {
            Atom::from_value(term.into_value(context)?).map(Some)
        }
        term => atom_in(context, term),
    }
    .map(|atom| atom.unwrap_or_else(|| argument.clone()))
}

/// Like `evaluate`, but a fact that a callback concludes stays one, as older rules expect.
pub(in crate::exec) fn conclude(context: &mut Context, rewrite: &Atom) -> Result<Term> {
    match rewrite.members() {
        [callee, arguments]
            if rewrite.is_a(ExecutionOutputLink) && callee.is_a(GroundedProcedureNode) =>
        {
            call_for_value(context, callee, arguments, |result| {
                !result.is_a(EvaluatableLink)
            })
        }
        _ => evaluate(context, rewrite),
    }
}

/// An atom that the procedure returns is executed if it `runs`.
fn call_for_value(
    context: &mut Context,
    procedure: &Atom,
    arguments: &Atom,
    runs: fn(&Atom) -> bool,
) -> Result<Term> {
    let arguments: Vec<Value> = match evaluate_to_value(context, arguments)? {
        Value::Atom(atom) => spread(&atom).iter().map(Atom::to_value).collect(),
        Value::Link(members) => members.to_vec(),
        lone => vec![lone],
    };
    match call_grounded(context, procedure, &arguments)? {
        Value::Atom(result) if runs(&result) => evaluate(context, &result),
        result => Ok(result.into()),
    }
}

fn evaluation(context: &mut Context, link: &Atom) -> Result<Step> {
    match link.members() {
        [] => Err(wrong_arity(link, "a predicate")),
        [predicate, lone] => apply_predicate(context, predicate, spread(lone)),
        [_, list, ..] if list.is_a(ListLink) => {
            Err(wrong_arity(link, "either one List or loose arguments"))
        }
        [predicate, loose @ ..] => apply_predicate(context, predicate, loose),
    }
}

/// Whether a relation holds between values of any kind.
pub(in crate::exec) fn relates(
    context: &mut Context,
    relation: &Atom,
    values: [&Value; 2],
) -> Result<bool> {
    let arguments = [
        Atom::from_value(values[0].clone())?,
        Atom::from_value(values[1].clone())?,
    ];
    let call = Atom::unchecked_link(
        EvaluationLink,
        &[relation, &Atom::unchecked_link(ListLink, &arguments)?],
    )?;
    let mark = context.memo.checkpoint();
    let holds = holds(context, &call);
    context.memo.rewind(mark);
    holds
}

fn apply_predicate(context: &mut Context, named: &Atom, arguments: &[Atom]) -> Result<Step> {
    let predicate = resolve(context, named)?;
    if predicate.is_a(GroundedProcedureNode) {
        let answer = call_grounded(
            context,
            &predicate,
            &arguments.iter().map(Atom::to_value).collect::<Vec<_>>(),
        )?;
        let is_bits = answer
            .value_type()
            .is_any(&[BoolValue, TruthValue])
            .then(|| answer.clone().into());
        let bits = is_bits.ok_or_else(|| {
            Error::wrong_operand(
                "Evaluation",
                "true, false or a BoolValue from its predicate",
                &answer,
            )
        })?;
        return Ok(Step::Done(Term::Truth(truth_of(
            context, &predicate, bits,
        )?)));
    }
    context.calls += 1;
    let is_computed = |argument: &Atom| {
        argument
            .atom_type()
            .is_any(&[ArithmeticLink, NumericFunctionLink])
    };
    let is_deep = context.calls > CALLS_BY_EXPRESSION;
    let passed = arguments.iter().map(|it| {
        if is_deep && is_computed(it) {
            pass(context, it)
        } else {
            Ok(it.clone())
        }
    });
    let arguments = passed.collect::<Result<Vec<_>>>()?;
    let (variables, body) = if predicate.is_a(LambdaLink) {
        (
            Scope::of(&predicate).variables(),
            Scope::of(&predicate).bodies.first(),
        )
    } else if predicate.is_link() && predicate.is_executable() {
        (free_variables(&[&predicate]), Some(&predicate))
    } else {
        return Err(Error::wrong_operand(
            "Evaluation",
            "a predicate that can be evaluated",
            &predicate.into(),
        ));
    };
    if variables.is_empty() && predicate.is_a(VirtualLink) {
        return append(&predicate, &arguments).map(Step::Test);
    }
    fill_in(named, &variables, body, &arguments, false).map(Step::Test)
}

/// A function link with more members.
pub fn append(function: &Atom, arguments: &[Atom]) -> Result<Atom> {
    Atom::unchecked_link(
        function.atom_type(),
        &function
            .members()
            .iter()
            .chain(arguments)
            .collect::<Vec<_>>(),
    )
}

/// The body with an argument for each variable.
fn fill_in(
    call: &Atom,
    variables: &[Atom],
    body: Option<&Atom>,
    arguments: &[Atom],
    ignores_extra: bool,
) -> Result<Atom> {
    let body =
        body.ok_or_else(|| Error::wrong_operand("a call", "a Lambda with a body", &call.into()))?;
    substitute(
        body,
        &bind_arguments(call, &Vec::from_iter(variables), arguments, ignores_extra)?,
    )
}
