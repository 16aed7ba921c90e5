//! Put, which substitutes arguments for variables.

use super::instantiate::{Inner, Template, is_condition, is_function};
use super::rule::{declaration_of, declared};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::{Binding, append, assign, spread, substitute};
use crate::exec::evaluate::{Rule::Control, Rules, Step};
use crate::exec::term::{Term, miscounted};
use crate::store::Atom;
use crate::store::scope::{Parts, Scope, Variable, put_function};
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[(PutLink, Control(|context, link, _| context.put(link)))];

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
        let bindings = assign(self.link, &nodes, arguments, false)?;
        let fits = |(variable, (_, value)): (&Variable, &Binding<'_>)| match variable.is_glob() {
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

impl Context {
    fn put(&mut self, link: &Atom) -> Result<Step> {
        let Scope {
            declaration,
            bodies: [written],
            outside: [argument],
            ..
        } = Scope::of(link)
        else {
            return Err(miscounted(link, "a body and its arguments"));
        };
        let mut resolved = self.resolve(written)?;
        if resolved
            .atom_type()
            .is_any(&[PremiseOfLink, ConclusionOfLink])
            && resolved.is_closed()
        {
            resolved = self.atom_for(&resolved)?.into_owned();
        }
        let (variables, body) = put_function(declaration, &resolved)?;
        let argument = self.put_argument(argument, variables.len())?;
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
                .map(|it| self.evaluate_fully(&call(it)?));
            let results = set_of(results.collect::<Result<_>>()?)?;
            self.memo.note_change();
            return Ok(Step::Done(Term::Value(self.keep(results)?)));
        }
        let function = Function {
            link,
            variables,
            body: Template::new(body, Inner::None),
        };
        let result = if argument.is_a(SetLink) {
            self.put_each(&function, argument.members())?
        } else if let Some((declaration, inner)) = open_argument(
            &argument,
            resolved.is_a(LambdaLink),
            function.variables.len(),
        )? {
            let filled = function.apply(self, &inner)?.0;
            Atom::link(
                LambdaLink,
                &Vec::from_iter(declaration.into_iter().chain([filled])),
            )?
            .into()
        } else {
            match function.apply(self, &argument)? {
                (quoted, true) => quoted.into(),
                (test, _)
                    if is_condition(&test)
                        || written.is_a(DefinedPredicateNode)
                            && test.is_executable()
                            && !test.is_a(EvaluatableLink) =>
                {
                    return Ok(Step::Test(test));
                }
                (filled, _) => self.run_put_result(&filled)?,
            }
        };
        self.memo.note_change();
        Ok(Step::Done(Term::Value(self.keep(result)?)))
    }

    /// Executes an argument, or the members of a List of them. A container of several becomes a Set.
    fn put_argument(&mut self, argument: &Atom, variables: usize) -> Result<Atom> {
        if !argument.is_a(ListLink) {
            return self.executed_argument(argument);
        }
        let members = argument.members().iter().map(|member| {
            let member = self.executed_argument(member)?;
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

    fn executed_argument(&mut self, argument: &Atom) -> Result<Atom> {
        if !is_function(argument)
            || (argument.is_open() && !argument.is_closed() && !argument.is_a(QuoteLink))
        {
            return Ok(argument.clone());
        }
        let result = self.evaluate_fully(argument)?;
        if !result.is_a(ContainerValue) {
            return Atom::from_value(result);
        }
        let answers = self.link_value_members(&result)?.unwrap_or_default();
        let set = self.link_of(SetLink, &answers)?;
        match (&answers[..], set.members()) {
            ([_], [only]) => Ok(only.clone()),
            ([value], []) => Atom::from_value(value.clone()),
            _ => Ok(set),
        }
    }

    fn put_each(&mut self, function: &Function<'_>, arguments: &[Atom]) -> Result<Value> {
        let mut results = Vec::new();
        for argument in arguments {
            self.check_interrupt()?;
            let Some(bindings) = function.bindings(argument)? else {
                continue;
            };
            let result = match function.body.fill(self, &bindings)? {
                (quoted, true) => quoted.into(),
                (filled, _) => self.run_put_result(&filled)?,
            };
            // Each is stored before the next is made, as a State must be.
            results
                .extend(Some(self.keep(result)?).filter(|result| !matches!(result, Value::Void)));
        }
        set_of(results)
    }

    fn run_put_result(&mut self, filled: &Atom) -> Result<Value> {
        let runs = |atom: &Atom| {
            is_function(atom) && !atom.atom_type().is_any(&[ValueOfLink, SetValueLink])
        };
        if runs(filled) || is_condition(filled) {
            return self.evaluate_fully(filled);
        }
        if !filled.atom_type().is_any(&[ListLink, SetLink]) {
            return Ok(filled.to_value());
        }
        let members = filled.members().iter().map(|member| {
            if runs(member) {
                self.atom_for(member).map(|it| it.into_owned())
            } else {
                Ok(member.clone())
            }
        });
        Atom::link(filled.atom_type(), &members.collect::<Result<Vec<_>>>()?).map(Value::Atom)
    }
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
            renamed.push((node, fresh));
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
