//! Put, which substitutes arguments for variables.

use super::instantiate::{Inner, Template, is_condition};
use super::rule::{declaration_of, declared};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::{append, resolve, spread};
use crate::exec::evaluate::{Rule::Control, Rules, Step, evaluate_to_value};
use crate::exec::flow::{atom_for, link_of, link_value_members};
use crate::exec::term::{Term, wrong_arity};
use crate::query::is_function;
use crate::query::{Binding, bind_arguments, substitute};
use crate::store::Atom;
use crate::store::scope::{Parts, Scope, Variable, put_function};
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[(PutLink, Control(|context, link, _| put(context, link)))];

/// A body with its variables.
struct Function<'a> {
    link: &'a Atom,
    variables: Vec<Variable>,
    body: Template<'a>,
}

impl Function<'_> {
    /// The variables' values, or `None` if a type does not fit.
    fn bindings(&self, argument: &Atom) -> Result<Option<Vec<Binding<'_>>>> {
        let takes_several = self.variables.len() != 1 || self.variables[0].is_glob();
        let arguments = if takes_several {
            spread(argument)
        } else {
            std::slice::from_ref(argument)
        };
        let nodes: Vec<&Atom> = self
            .variables
            .iter()
            .map(|variable| &variable.node)
            .collect();
        let bindings = bind_arguments(self.link, &nodes, arguments, false)?;
        let fits = |(variable, Binding { value, .. }): (&Variable, &Binding<'_>)| match variable
            .is_glob()
        {
            true => value
                .members()
                .iter()
                .all(|member| variable.restriction.admits(member)),
            false => value.is_a(VariableNode) || variable.restriction.admits(value),
        };
        Ok(self
            .variables
            .iter()
            .zip(&bindings)
            .all(fits)
            .then_some(bindings))
    }

    fn apply(&self, context: &mut Context, argument: &Atom) -> Result<(Atom, bool)> {
        let misfit = || {
            Error::wrong_operand(
                "Put",
                "arguments of its variables' types",
                &argument.to_value(),
            )
        };
        self.body
            .fill(context, &self.bindings(argument)?.ok_or_else(misfit)?)
    }
}

fn put(context: &mut Context, link: &Atom) -> Result<Step> {
    let Scope {
        declaration,
        bodies: [written],
        outside: [argument],
        ..
    } = Scope::of(link)
    else {
        return Err(wrong_arity(link, "a body and its arguments"));
    };
    let mut resolved = resolve(context, written)?;
    if resolved
        .atom_type()
        .is_any(&[PremiseOfLink, ConclusionOfLink])
        && resolved.is_closed()
    {
        resolved = atom_for(context, &resolved)?.into_owned();
    }
    let (variables, body) = put_function(declaration, &resolved)?;
    let argument = put_argument(context, argument, variables.len())?;
    if variables.is_empty()
        && body.atom_type().is_any(&[FunctionLink, VirtualLink])
        && *body == resolved
    {
        let call = |given: &Atom| append(body, spread(given));
        if !argument.is_a(SetLink) {
            return call(&argument).map(Step::Tail);
        }
        let results = argument
            .members()
            .iter()
            .map(|it| evaluate_to_value(context, &call(it)?));
        let results = set_of(results.collect::<Result<_>>()?)?;
        context.memo.note_change();
        return Ok(Step::Done(Term::Value(context.keep(results)?)));
    }
    let function = Function {
        link,
        variables,
        body: Template::new(body, Inner::None),
    };
    let result = if argument.is_a(SetLink) {
        put_each(context, &function, argument.members())?
    } else if let Some((declaration, inner)) = open_argument(
        &argument,
        resolved.is_a(LambdaLink),
        function.variables.len(),
    )? {
        let filled = function.apply(context, &inner)?.0;
        Atom::link(
            LambdaLink,
            &Vec::from_iter(declaration.into_iter().chain([filled])),
        )?
        .into()
    } else {
        match function.apply(context, &argument)? {
            (quoted, true) => quoted.into(),
            (test, _)
                if is_condition(&test)
                    || written.is_a(DefinedPredicateNode)
                        && test.is_executable()
                        && !test.is_a(EvaluatableLink) =>
            {
                return Ok(Step::Test(test));
            }
            (filled, _) => run_put_result(context, &filled)?,
        }
    };
    context.memo.note_change();
    Ok(Step::Done(Term::Value(context.keep(result)?)))
}

/// Executes an argument, or the members of a List of them. A container of several becomes a Set.
fn put_argument(context: &mut Context, argument: &Atom, variables: usize) -> Result<Atom> {
    if !argument.is_a(ListLink) {
        return executed_argument(context, argument);
    }
    let members = argument.members().iter().map(|member| {
        let member = executed_argument(context, member)?;
        Ok(
            if let ([only], true) = (member.members(), member.is_a(SetLink) && variables != 1) {
                only.clone()
            } else {
                member
            },
        )
    });
    Atom::unchecked_link(ListLink, &members.collect::<Result<Vec<_>>>()?)
}

fn executed_argument(context: &mut Context, argument: &Atom) -> Result<Atom> {
    if !is_function(argument)
        || (argument.is_open() && !argument.is_closed() && !argument.is_a(QuoteLink))
    {
        return Ok(argument.clone());
    }
    let result = evaluate_to_value(context, argument)?;
    if !result.is_a(ContainerValue) {
        return Atom::from_value(result);
    }
    let answers = link_value_members(context, &result)?.unwrap_or_default();
    let set = link_of(context, SetLink, &answers)?;
    match (&answers[..], set.members()) {
        ([_], [only]) => Ok(only.clone()),
        ([value], []) => Atom::from_value(value.clone()),
        _ => Ok(set),
    }
}

fn put_each(context: &mut Context, function: &Function<'_>, arguments: &[Atom]) -> Result<Value> {
    let mut results = Vec::new();
    for argument in arguments {
        context.check_interrupt()?;
        let Some(bindings) = function.bindings(argument)? else {
            continue;
        };
        let result = match function.body.fill(context, &bindings)? {
            (quoted, true) => quoted.into(),
            (filled, _) => run_put_result(context, &filled)?,
        };
        // Each is stored before the next is made, as a State must be.
        results.extend(Some(context.keep(result)?).filter(|result| !matches!(result, Value::Void)));
    }
    set_of(results)
}

fn run_put_result(context: &mut Context, filled: &Atom) -> Result<Value> {
    let runs =
        |atom: &Atom| is_function(atom) && !atom.atom_type().is_any(&[ValueOfLink, SetValueLink]);
    if runs(filled) || is_condition(filled) {
        return evaluate_to_value(context, filled);
    }
    if !filled.atom_type().is_any(&[ListLink, SetLink]) {
        return Ok(filled.to_value());
    }
    let members = filled.members().iter().map(|member| {
        if runs(member) {
            atom_for(context, member).map(|it| it.into_owned())
        } else {
            Ok(member.clone())
        }
    });
    Atom::link(filled.atom_type(), &members.collect::<Result<Vec<_>>>()?).map(Value::Atom)
}

fn set_of(results: Vec<Value>) -> Result<Value> {
    match results
        .iter()
        .map(Value::as_atom)
        .collect::<Option<Vec<_>>>()
    {
        Some(atoms) => Atom::link(SetLink, &atoms).map(Value::Atom),
        None => Ok(results.into()),
    }
}

/// For an argument that makes the result a Lambda: that one's declaration, and what is substituted.
fn open_argument(
    argument: &Atom,
    is_for_lambda: bool,
    variables: usize,
) -> Result<Option<(Option<Atom>, Atom)>> {
    if argument.is_a(LambdaLink) {
        return Parts::of(argument)
            .map(|parts| Some((parts.declaration.cloned(), parts.body.clone())));
    }
    if !is_for_lambda {
        return Ok(None);
    }
    let (mut entries, mut nodes, mut opened) = (Vec::new(), Vec::<Atom>::new(), Vec::new());
    let is_among = |node: &Atom, nodes: &[Atom]| nodes.iter().any(|it| it.same_content(node));
    for given in spread(argument) {
        if !given.is_a(LambdaLink) || variables < 2 {
            if given.is_a(VariableNode) && !is_among(given, &nodes) {
                nodes.push(given.clone());
                entries.push(given.clone());
            }
            opened.push(given.clone());
            continue;
        }
        // Its variables are its own, so one that another argument has too is renamed.
        let (own, mut renamed) = (Scope::of(given).variables(), Vec::new());
        for node in &own {
            let mut fresh = node.clone();
            while is_among(&fresh, &nodes)
                || is_among(&fresh, spread(argument))
                || (fresh != *node && is_among(&fresh, &own))
            {
                fresh = Atom::node(node.atom_type(), &format!("{}'", fresh.name()))?;
            }
            nodes.push(fresh.clone());
            renamed.push(Binding::new(node, fresh));
        }
        for entry in declared(given) {
            entries.push(match entry.members() {
                [node, restriction] => Atom::link(
                    TypedVariableLink,
                    &[&substitute(node, &renamed)?, restriction],
                )?,
                _ => substitute(&entry, &renamed)?,
            });
        }
        opened.push(substitute(Parts::of(given)?.body, &renamed)?);
    }
    if entries.is_empty() {
        return Ok(None);
    }
    let inner = if argument.is_a(ListLink) {
        Atom::unchecked_link(ListLink, &opened)?
    } else {
        argument.clone()
    };
    Ok(Some((Some(declaration_of(&entries)?), inner)))
}
