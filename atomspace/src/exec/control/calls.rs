//! Calls and names: `ExecutionOutput`, `Evaluation`, defined procedures and pipes.
//!
//! A call of a Lambda is a beta reduction: the arguments are substituted into a copy of the body,
//! which is then run as a tail call. There is no environment. As in the reference, an argument that
//! gives no atom is passed by name, and the memo keeps it from being computed twice.

use super::conditions::{holds, truth_of};
use super::grounded::call_grounded;
use crate::depth::descend;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{
    LoopGuard, Rule::Control, Rules, Running, Step, evaluate, evaluate_to_value,
    run_with_tail_calls,
};
use crate::exec::flow::{into_atom, link_value_members};
use crate::exec::rewrite::Answers;
use crate::exec::streams::queue_of;
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::query::{bind_arguments, substitute};
use crate::store::Atom;
use crate::store::scope::{Scope, free_variables};
use crate::tuning::MAX_CALLS_BY_NAME;
use crate::types::*;
use crate::value::{Queue, Value};

pub(super) const RULES: Rules = &[
    (ExecutionOutputLink, Control(execution_output)),
    (EvaluationLink, Control(evaluation)),
    (DefinedProcedureNode, Control(run_defined_name)),
    (DefinedSchemaNode, Control(run_defined_name)),
    (DefinedPredicateNode, Control(run_defined_name)),
    (NameNode, Control(run_pipe)),
];

/// The arguments that one atom stands for: the members of a List, or else the atom itself.
pub(in crate::exec) fn arguments_in(arguments: &Atom) -> &[Atom] {
    if arguments.is_a(ListLink) {
        arguments.members()
    } else {
        std::slice::from_ref(arguments)
    }
}

/// A function link with more members, such as `(Plus 1 2)` from `(Plus 1)`.
pub(in crate::exec) fn append_arguments(function: &Atom, arguments: &[Atom]) -> Result<Atom> {
    let members: Vec<&Atom> = function.members().iter().chain(arguments).collect();
    Atom::unchecked_link(function.atom_type(), &members)
}

/// The `Define` or `Pipe` link of a name. Its second member is what the name stands for.
fn find_definition(context: &Context, binder: Type, name: &Atom) -> Result<Atom> {
    let mut found = context.space().binding_link(binder, name);
    // A defined name from another space brings its definition along.
    if found.is_none()
        && binder == DefineLink
        && let Some(home) = name.space()
    {
        found = home.binding_link(binder, name);
    }
    match found {
        Some(link) if link.members().len() == 2 => Ok(link),
        _ => Err(Error::Undefined {
            name: name.excerpt(),
        }),
    }
}

/// What a defined name stands for, through any other names. Any other atom stands for itself.
pub(in crate::exec) fn resolve(context: &mut Context, callee: &Atom) -> Result<Atom> {
    let mut callee = callee.clone();
    let mut guard = LoopGuard::default();
    while callee.is_a(DefinedProcedureNode) {
        callee = find_definition(context, DefineLink, &callee)?.members()[1].clone();
        guard.begin_round(context, &callee)?;
    }
    Ok(callee)
}

fn run_pipe(context: &mut Context, name: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    let pipe = find_definition(context, PipeLink, name)?;
    Ok(Step::Tail(pipe.members()[1].clone()))
}

/// Runs a definition in the space that has it. If its last step is the name again, it loops.
fn run_defined_name(
    context: &mut Context,
    name: &Atom,
    outer: Option<&Running<'_>>,
) -> Result<Step> {
    let mut enclosing = std::iter::successors(outer, |running| running.outer);
    if enclosing.any(|running| running.name.same_content(name)) {
        return Ok(Step::Again(name.clone()));
    }

    let definition = find_definition(context, DefineLink, name)?;
    let body = &definition.members()[1];
    let home = definition
        .space()
        .unwrap_or_else(|| context.space().clone());
    let running = Running { name, outer };
    let mut guard = LoopGuard::default();
    context.within(home, |context| {
        loop {
            match descend(1, || run_with_tail_calls(context, body, Some(&running)))? {
                Step::Again(again) if again.same_content(name) => {
                    guard.begin_round(context, name)?
                }
                step => return Ok(step),
            }
        }
    })
}

fn execution_output(context: &mut Context, link: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    let [callee, arguments] = exactly(link)?;
    let callee = resolve(context, callee)?;
    if callee.is_a(GroundedProcedureNode) {
        let term = match call_procedure(context, &callee, arguments)? {
            Value::Atom(result) => evaluate(context, &result)?,
            result => result.into(),
        };
        return Ok(Step::Done(term));
    }

    let arguments = arguments_in(arguments);
    if callee.is_a(LambdaLink) || callee.atom_type() == RuleLink {
        call_lambda(context, link, &callee, arguments).map(Step::Tail)
    } else if callee.is_a(EvaluatableLink) && !callee.is_closed() {
        call_predicate(context, &callee, arguments)
    } else if callee.atom_type().is_any(&[FunctionLink, VirtualLink])
        || (arguments.is_empty() && callee.is_link())
    {
        context.calls += 1;
        append_arguments(&callee, arguments).map(Step::Tail)
    } else {
        Err(wrong_operand(link, "something to call", &callee.into()))
    }
}

/// The body of a Lambda, or the first rewrite of a Rule, with the arguments filled in.
fn call_lambda(
    context: &mut Context,
    call: &Atom,
    callee: &Atom,
    arguments: &[Atom],
) -> Result<Atom> {
    context.calls += 1;
    let mut passed = Vec::with_capacity(arguments.len());
    for argument in arguments {
        passed.push(pass_argument(context, argument)?);
    }
    let scope = Scope::of(callee);
    let body = if callee.is_a(LambdaLink) {
        scope.bodies.first()
    } else {
        scope.bodies.get(1)
    };
    fill_in(call, &scope.variables(), body, &passed, true)
}

/// The atom that stands for an argument in the callee's body.
fn pass_argument(context: &mut Context, argument: &Atom) -> Result<Atom> {
    if argument.shim_value().is_some() {
        return Ok(argument.clone());
    }
    let atom = match evaluate(context, argument)? {
        Term::Value(Value::Link(members)) if matches!(members[..], [Value::Atom(_)]) => {
            into_atom(context, members[0].clone().into())?
        }
        Term::Value(container) if container.is_a(ContainerValue) => only_atom(context, container)?,
        term @ (Term::Numeric(_) | Term::Truth(_)) if context.calls > MAX_CALLS_BY_NAME => {
            Some(Atom::from_value(term.into_value(context)?)?)
        }
        term => into_atom(context, term)?,
    };
    Ok(atom.unwrap_or_else(|| argument.clone()))
}

/// The one item of a closed container, such as a query's one answer, if that is an atom.
fn only_atom(context: &mut Context, container: Value) -> Result<Option<Atom>> {
    if queue_of(&container).is_some_and(Queue::is_open) {
        return Ok(None);
    }
    // Equal numbers from several groundings are one answer, but arithmetic must still see them all.
    let items = Answers::as_terms(container);
    if let Value::Foreign(foreign) = &items
        && foreign.known_len().is_some_and(|len| len != 1)
    {
        return Ok(None);
    }
    match link_value_members(context, &items)?.as_deref() {
        Some([Value::Atom(only)]) => only.revived().map(Some),
        _ => Ok(None),
    }
}

/// The body with an argument for each variable.
fn fill_in(
    call: &Atom,
    variables: &[Atom],
    body: Option<&Atom>,
    arguments: &[Atom],
    ignores_extra: bool,
) -> Result<Atom> {
    let Some(body) = body else {
        return Err(Error::wrong_operand(
            "a call",
            "a Lambda with a body",
            &call.into(),
        ));
    };
    let variables = Vec::from_iter(variables);
    substitute(
        body,
        &bind_arguments(call, &variables, arguments, ignores_extra)?,
    )
}

/// Executes the arguments, and calls a grounded procedure with their results.
fn call_procedure(context: &mut Context, procedure: &Atom, arguments: &Atom) -> Result<Value> {
    let arguments: Vec<Value> = match evaluate_to_value(context, arguments)? {
        Value::Atom(atom) => arguments_in(&atom).iter().map(Atom::to_value).collect(),
        Value::Link(members) => members.to_vec(),
        lone => vec![lone],
    };
    call_grounded(context, procedure, &arguments)
}

/// Like [`evaluate`], for the rewrite of a `Bind`. If that calls a procedure which returns a fact,
/// such as an `Evaluation`, the fact is the result and is not evaluated.
pub(in crate::exec) fn evaluate_conclusion(context: &mut Context, rewrite: &Atom) -> Result<Term> {
    if let [callee, arguments] = rewrite.members()
        && rewrite.is_a(ExecutionOutputLink)
        && callee.is_a(GroundedProcedureNode)
    {
        return match call_procedure(context, callee, arguments)? {
            Value::Atom(result) if !result.is_a(EvaluatableLink) => evaluate(context, &result),
            result => Ok(result.into()),
        };
    }
    evaluate(context, rewrite)
}

fn evaluation(context: &mut Context, link: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    match link.members() {
        [] => Err(wrong_arity(link, "a predicate")),
        [predicate, lone] => call_predicate(context, predicate, arguments_in(lone)),
        [_, list, ..] if list.is_a(ListLink) => {
            Err(wrong_arity(link, "either one List or loose arguments"))
        }
        [predicate, loose @ ..] => call_predicate(context, predicate, loose),
    }
}

/// Whether a predicate of two arguments holds between these values.
pub(in crate::exec) fn relates(
    context: &mut Context,
    relation: &Atom,
    left: &Value,
    right: &Value,
) -> Result<bool> {
    let left = Atom::from_value(left.clone())?;
    let right = Atom::from_value(right.clone())?;
    let arguments = Atom::unchecked_link(ListLink, &[left, right])?;
    let call = Atom::unchecked_link(EvaluationLink, &[relation, &arguments])?;

    let checkpoint = context.memo.checkpoint();
    let outcome = holds(context, &call);
    context.memo.rewind(checkpoint);
    outcome
}

fn call_predicate(context: &mut Context, written: &Atom, arguments: &[Atom]) -> Result<Step> {
    let predicate = resolve(context, written)?;
    if predicate.is_a(GroundedProcedureNode) {
        let holds = call_grounded_predicate(context, &predicate, arguments)?;
        return Ok(Step::Done(Term::Truth(holds)));
    }

    // A predicate gets its arguments unexecuted, until the arithmetic in them has grown deep.
    context.calls += 1;
    let is_deep = context.calls > MAX_CALLS_BY_NAME;
    let mut passed = Vec::with_capacity(arguments.len());
    for argument in arguments {
        let ty = argument.atom_type();
        if is_deep && ty.is_any(&[ArithmeticLink, NumericFunctionLink]) {
            passed.push(pass_argument(context, argument)?);
        } else {
            passed.push(argument.clone());
        }
    }

    let test = if predicate.is_a(LambdaLink) {
        let scope = Scope::of(&predicate);
        fill_in(
            written,
            &scope.variables(),
            scope.bodies.first(),
            &passed,
            false,
        )?
    } else if predicate.is_link() && predicate.is_executable() {
        let variables = free_variables(&[&predicate]);
        if variables.is_empty() && predicate.is_a(VirtualLink) {
            append_arguments(&predicate, &passed)?
        } else {
            fill_in(written, &variables, Some(&predicate), &passed, false)?
        }
    } else {
        let expected = "a predicate that can be evaluated";
        return Err(Error::wrong_operand(
            "Evaluation",
            expected,
            &predicate.into(),
        ));
    };
    Ok(Step::Test(test))
}

fn call_grounded_predicate(
    context: &mut Context,
    predicate: &Atom,
    arguments: &[Atom],
) -> Result<bool> {
    let arguments: Vec<Value> = arguments.iter().map(Atom::to_value).collect();
    let answer = call_grounded(context, predicate, &arguments)?;
    if !answer.value_type().is_any(&[BoolValue, TruthValue]) {
        let expected = "true, false or a BoolValue from its predicate";
        return Err(Error::wrong_operand("Evaluation", expected, &answer));
    }
    truth_of(context, predicate, answer.into())
}
