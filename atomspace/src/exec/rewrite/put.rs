//! `Put`, which substitutes arguments for variables: a beta reduction with no matching.
//!
//! A Set of arguments gives a Set of results. If an argument is a Lambda, the result is a Lambda
//! with that one's variables, so `Put` also composes functions.

use super::rule::{declaration_of, declared_entries};
use super::template::{Filled, InnerLinks, Template, is_condition};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::{append_arguments, arguments_in, resolve};
use crate::exec::evaluate::{Rule::Control, Rules, Running, Step, evaluate_to_value};
use crate::exec::flow::{as_atoms, evaluate_to_atom, link_of, link_value_members};
use crate::exec::term::{Term, wrong_arity};
use crate::query::{Binding, bind_arguments, is_among, is_function, substitute};
use crate::store::Atom;
use crate::store::scope::{Parts, Scope, Variable, put_function};
use crate::types::*;
use crate::value::Value;

pub(super) const RULES: Rules = &[(PutLink, Control(put))];

fn put(context: &mut Context, link: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    let scope = Scope::of(link);
    let ([written], [argument]) = (scope.bodies, scope.outside) else {
        return Err(wrong_arity(link, "a body and its arguments"));
    };
    let mut callee = resolve(context, written)?;
    if callee
        .atom_type()
        .is_any(&[PremiseOfLink, ConclusionOfLink])
        && callee.is_closed()
    {
        callee = evaluate_to_atom(context, &callee)?.into_owned();
    }
    if scope.declaration.is_none() && may_give_a_lambda(&callee) {
        let result = evaluate_to_value(context, &callee)?;
        match &result {
            Value::Atom(function)
                if function
                    .atom_type()
                    .is_any(&[LambdaLink, DefinedProcedureNode]) =>
            {
                callee = resolve(context, &function.revived()?)?;
            }
            // Any other result has no variable for the arguments.
            _ => return finish(context, result),
        }
    }
    let (variables, body) = put_function(scope.declaration, &callee)?;
    let argument = evaluate_arguments(context, argument, variables.len())?;

    // A function link without variables, such as `(Plus 1)`, takes the arguments as more members.
    if variables.is_empty()
        && *body == callee
        && body.atom_type().is_any(&[FunctionLink, VirtualLink])
    {
        return call_with_more_members(context, body, &argument);
    }

    let function = Function {
        link,
        variables,
        body: Template::new(body, InnerLinks::None),
    };
    let result = if argument.is_a(SetLink) {
        function.apply_to_each(context, argument.members())?
    } else if let Some(open) = OpenArgument::of(&argument, &callee, function.variables.len())? {
        let mut members = Vec::from_iter(open.declaration);
        members.push(function.fill(context, &open.substituted)?.atom);
        Atom::link(LambdaLink, &members)?.into()
    } else {
        let filled = function.fill(context, &argument)?;
        if !filled.is_quoted && is_evaluated_as_test(written, &filled.atom) {
            return Ok(Step::Test(filled.atom));
        }
        execute_body(context, filled)?
    };
    finish(context, result)
}

/// Whether a body is a whole call, so that only its result can take the arguments.
fn may_give_a_lambda(body: &Atom) -> bool {
    let is_call =
        body.is_a(PutLink) || (body.is_a(ExecutionOutputLink) && body.members().len() == 2);
    is_call && body.is_closed()
}

fn finish(context: &mut Context, result: Value) -> Result<Step> {
    context.memo.note_change();
    Ok(Step::Done(Term::Value(context.store(result)?)))
}

fn call_with_more_members(context: &mut Context, function: &Atom, argument: &Atom) -> Result<Step> {
    if !argument.is_a(SetLink) {
        return append_arguments(function, arguments_in(argument)).map(Step::Tail);
    }
    let mut results = Vec::new();
    for member in argument.members() {
        let call = append_arguments(function, arguments_in(member))?;
        results.push(evaluate_to_value(context, &call)?);
    }
    finish(context, set_of(results)?)
}

/// Whether a filled-in body must give true or false. `written` is the body as the Put has it.
fn is_evaluated_as_test(written: &Atom, filled: &Atom) -> bool {
    let is_predicate = written.is_a(DefinedPredicateNode);
    is_condition(filled)
        || (is_predicate && filled.is_executable() && !filled.is_a(EvaluatableLink))
}

/// The body of a Put, with its variables.
struct Function<'a> {
    /// The Put, for messages.
    link: &'a Atom,
    variables: Vec<Variable>,
    body: Template<'a>,
}

impl Function<'_> {
    /// A binding for each variable. It is `None` if an argument is not of its variable's type.
    fn bind(&self, argument: &Atom) -> Result<Option<Vec<Binding<'_>>>> {
        let arguments = match &self.variables[..] {
            [only] if !only.is_glob() => std::slice::from_ref(argument),
            _ => arguments_in(argument),
        };
        let nodes: Vec<&Atom> = self
            .variables
            .iter()
            .map(|variable| &variable.node)
            .collect();
        let bindings = bind_arguments(self.link, &nodes, arguments, false)?;

        for (variable, Binding { value, .. }) in self.variables.iter().zip(&bindings) {
            let restriction = &variable.restriction;
            let is_admitted = if variable.is_glob() {
                value
                    .members()
                    .iter()
                    .all(|member| restriction.admits(member))
            } else {
                value.is_a(VariableNode) || restriction.admits(value)
            };
            if !is_admitted {
                return Ok(None);
            }
        }
        Ok(Some(bindings))
    }

    fn fill(&self, context: &mut Context, argument: &Atom) -> Result<Filled> {
        let Some(bindings) = self.bind(argument)? else {
            let expected = "arguments of its variables' types";
            return Err(Error::wrong_operand("Put", expected, &argument.to_value()));
        };
        self.body.fill(context, &bindings)
    }

    /// The Set of the results. Arguments of the wrong type are passed over.
    fn apply_to_each(&self, context: &mut Context, arguments: &[Atom]) -> Result<Value> {
        let mut results = Vec::new();
        for argument in arguments {
            context.check_interrupt()?;
            let Some(bindings) = self.bind(argument)? else {
                continue;
            };
            let filled = self.body.fill(context, &bindings)?;
            let result = execute_body(context, filled)?;
            // Each is stored before the next is made, as a State must be.
            match context.store(result)? {
                Value::Void => {}
                stored => results.push(stored),
            }
        }
        set_of(results)
    }
}

/// Executes a filled-in body, or the members of one that is a List or a Set.
fn execute_body(context: &mut Context, filled: Filled) -> Result<Value> {
    let Filled { atom, is_quoted } = filled;
    if is_quoted {
        return Ok(atom.into());
    }
    if is_run_by_put(&atom) || is_condition(&atom) {
        return evaluate_to_value(context, &atom);
    }
    if !atom.atom_type().is_any(&[ListLink, SetLink]) {
        return Ok(atom.to_value());
    }

    let mut members = atom.members().to_vec();
    for member in &mut members {
        if is_run_by_put(member) {
            *member = evaluate_to_atom(context, member)?.into_owned();
        }
    }
    Atom::link(atom.atom_type(), &members).map(Value::Atom)
}

/// A Put builds the links that read and set values, and runs all other functions.
fn is_run_by_put(atom: &Atom) -> bool {
    is_function(atom) && !atom.atom_type().is_any(&[ValueOfLink, SetValueLink])
}

/// A Set of the results if all are atoms, and else a LinkValue.
fn set_of(results: Vec<Value>) -> Result<Value> {
    match as_atoms(&results) {
        Some(atoms) => Atom::link(SetLink, &atoms).map(Value::Atom),
        None => Ok(results.into()),
    }
}

/// Executes an argument, or each member of a List of them.
fn evaluate_arguments(context: &mut Context, argument: &Atom, variables: usize) -> Result<Atom> {
    if !argument.is_a(ListLink) {
        return evaluate_argument(context, argument);
    }
    let mut members = Vec::with_capacity(argument.members().len());
    for member in argument.members() {
        let member = evaluate_argument(context, member)?;
        // Among several arguments, a Set of one atom stands for that atom.
        members.push(match member.members() {
            [only] if member.is_a(SetLink) && variables != 1 => only.clone(),
            _ => member,
        });
    }
    Atom::unchecked_link(ListLink, &members)
}

/// Executes an argument unless it has free variables. A container becomes a Set, or its only item.
fn evaluate_argument(context: &mut Context, argument: &Atom) -> Result<Atom> {
    if !is_function(argument) || (!argument.is_closed() && !argument.is_a(QuoteLink)) {
        return Ok(argument.clone());
    }
    let result = evaluate_to_value(context, argument)?;
    if !result.is_a(ContainerValue) {
        return Atom::from_value(result);
    }
    let items = link_value_members(context, &result)?.unwrap_or_default();
    let set = link_of(context, SetLink, &items)?;
    match (&items[..], set.members()) {
        ([_], [only]) => Ok(only.clone()),
        ([void], []) => Atom::from_value(void.clone()),
        _ => Ok(set),
    }
}

/// An argument that has variables of its own, and so makes the result a Lambda.
struct OpenArgument {
    /// The declaration of that Lambda.
    declaration: Option<Atom>,
    /// The argument, with the body of each Lambda in place of that Lambda.
    substituted: Atom,
}

impl OpenArgument {
    fn of(argument: &Atom, callee: &Atom, variables: usize) -> Result<Option<Self>> {
        if argument.is_a(LambdaLink) {
            let parts = Parts::of(argument)?;
            return Ok(Some(Self {
                declaration: parts.declaration.cloned(),
                substituted: parts.body.clone(),
            }));
        }
        if !callee.is_a(LambdaLink) {
            return Ok(None);
        }

        let arguments = arguments_in(argument);
        let mut merged = MergedDeclaration::default();
        let mut opened = Vec::new();
        for given in arguments {
            if given.is_a(LambdaLink) && variables >= 2 {
                opened.push(merged.add_lambda(given, arguments)?);
                continue;
            }
            if given.is_a(VariableNode) {
                merged.add_variable(given);
            }
            opened.push(given.clone());
        }
        if merged.entries.is_empty() {
            return Ok(None);
        }

        let substituted = if argument.is_a(ListLink) {
            Atom::unchecked_link(ListLink, &opened)?
        } else {
            argument.clone()
        };
        Ok(Some(Self {
            declaration: Some(declaration_of(&merged.entries)?),
            substituted,
        }))
    }
}

/// The variables of several arguments, in one declaration.
#[derive(Default)]
struct MergedDeclaration {
    nodes: Vec<Atom>,
    /// Each variable as it is declared, perhaps with its type.
    entries: Vec<Atom>,
}

impl MergedDeclaration {
    fn add_variable(&mut self, node: &Atom) {
        if !is_among(node, &self.nodes) {
            self.nodes.push(node.clone());
            self.entries.push(node.clone());
        }
    }

    /// Adds the variables of a Lambda, and returns its body. They are its own, so one that another
    /// of the `arguments` has too gets primes added to its name.
    fn add_lambda(&mut self, lambda: &Atom, arguments: &[Atom]) -> Result<Atom> {
        let own = Scope::of(lambda).variables();
        let mut renaming = Vec::new();
        for node in &own {
            let mut fresh = node.clone();
            while is_among(&fresh, &self.nodes)
                || is_among(&fresh, arguments)
                || (fresh != *node && is_among(&fresh, &own))
            {
                fresh = Atom::node(node.atom_type(), &format!("{}'", fresh.name()))?;
            }
            self.nodes.push(fresh.clone());
            renaming.push(Binding::new(node, fresh));
        }

        for entry in declared_entries(lambda) {
            self.entries.push(match entry.members() {
                [node, ty] => Atom::link(TypedVariableLink, &[&substitute(node, &renaming)?, ty])?,
                _ => substitute(&entry, &renaming)?,
            });
        }
        substitute(Parts::of(lambda)?.body, &renaming)
    }
}
