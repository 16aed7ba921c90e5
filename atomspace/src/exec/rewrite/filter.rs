//! Filter, which matches a pattern against its input and never searches the space.

use super::answers::row_value;
use super::instantiate::{Inner, Template};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::resolve;
use crate::exec::evaluate::{Rule::Effect, Rules, evaluate_to_value};
use crate::exec::flow::members_of;
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::query::is_function;
use crate::query::substitute;
use crate::query::{Pattern, first_match, is_test};
use crate::store::Atom;
use crate::store::scope::{Parts, Restriction, clauses};
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[(FilterLink, Effect(filter)), (MapLink, Effect(filter))];

enum Sieve<'a> {
    /// Lets through what it describes.
    Type(Restriction),
    Pattern {
        pattern: Box<Pattern>,
        tests: Vec<&'a Atom>,
        /// Without any, the result is the groundings.
        rewrites: Vec<Template<'a>>,
        gives_values: bool,
    },
}

impl<'a> Sieve<'a> {
    fn new(link: &Atom, written: &'a Atom) -> Result<Self> {
        if written.atom_type().is_any(&[TypeNode, TypeOutputSig])
            && !written.is_a(LinkSignatureLink)
        {
            return Restriction::of(written).map(Self::Type);
        }
        let bare = Parts {
            declaration: None,
            anchor: None,
            body: written,
            rewrites: &[],
        };
        let is_older_rule = link.is_a(MapLink) && written.is_a(ScopeLink);
        let parts =
            if is_older_rule || matches!(written.atom_type(), self::LambdaLink | self::RuleLink) {
                Parts::of(written)?
            } else {
                bare
            };
        let is_sure_guard = |clause: &Atom| is_test(clause) && clause.atom_type() != PresentLink;
        // These are the pattern only if nothing else is.
        let is_either = |clause: &Atom| clause.atom_type().is_any(&[MemberLink, SubsetLink]);
        let has_plain_pattern = clauses(parts.body)
            .iter()
            .any(|it| !it.is_a(TypedVariableLink) && !is_sure_guard(it) && !is_either(it));
        let is_guard = |clause: &&Atom| {
            parts.body.is_a(AndLink)
                && (is_sure_guard(clause) || has_plain_pattern && is_either(clause))
        };
        let (tests, terms): (Vec<&Atom>, Vec<&Atom>) = clauses(parts.body)
            .iter()
            .filter(|it| !it.is_a(TypedVariableLink))
            .partition(is_guard);
        let terms = Vec::from_iter(terms.into_iter().flat_map(|term| {
            if term.atom_type() == PresentLink {
                term.members()
            } else {
                std::slice::from_ref(term)
            }
        }));
        let [term] = terms[..] else {
            return Err(wrong_operand(
                link,
                "one pattern, besides any tests",
                &parts.body.into(),
            ));
        };
        let pattern = Box::new(Pattern::for_filter(parts.variables(parts.body)?, term)?);
        let rewrites = parts
            .rewrites
            .iter()
            .map(|rewrite| Template::new(rewrite, Inner::Changed))
            .collect();
        Ok(Self::Pattern {
            pattern,
            tests,
            rewrites,
            gives_values: term.is_a(LinkSignatureLink),
        })
    }

    fn apply(&self, context: &mut Context, item: &Value) -> Result<Option<Value>> {
        context.check_interrupt()?;
        let input = Atom::from_value(item.clone())?;
        let (pattern, tests, rewrites, gives_values) = match self {
            Self::Type(restriction) => return Ok(restriction.admits(&input).then(|| item.clone())),
            Self::Pattern {
                pattern,
                tests,
                rewrites,
                gives_values,
            } => (pattern, tests, rewrites, *gives_values),
        };
        let Some(bindings) = first_match(context, pattern, tests, &input)? else {
            return Ok(None);
        };
        let results: Vec<Value> = if rewrites.is_empty() {
            pattern
                .columns()
                .iter()
                .map(|it| substitute(&it.node, &bindings).map(|atom| atom.to_value()))
                .collect::<Result<_>>()?
        } else {
            rewrites
                .iter()
                .map(|rewrite| rewrite.run(context, &bindings))
                .collect::<Result<_>>()?
        };
        match results
            .iter()
            .map(Value::as_atom)
            .collect::<Option<Vec<_>>>()
        {
            Some(atoms) if atoms.len() != 1 && !gives_values => {
                context.keep(Atom::link(ListLink, &atoms)?.into()).map(Some)
            }
            _ => Ok(Some(row_value(&results))),
        }
    }
}

fn filter(context: &mut Context, link: &Atom) -> Result<Term> {
    let [pattern, input] = exactly(link)?;
    let pattern = resolve(context, pattern)?;
    let sieve = Sieve::new(link, &pattern)?;
    let input = if is_function(input) {
        evaluate_to_value(context, input)?
    } else {
        input.to_value()
    };
    let input = match input.is_a(StringStream) {
        true => match context.contents(&input)?.into_owned() {
            Value::String(lines) if lines.is_empty() => return Ok(Value::Void.into()),
            sample => sample,
        },
        false => input,
    };
    let link_type = input
        .as_atom()
        .map(Atom::atom_type)
        .filter(|&ty| ty == ListLink || ty == SetLink);
    if link_type.is_none() && !input.is_a(LinkValue) {
        return Ok(sieve.apply(context, &input)?.unwrap_or(Value::Void).into());
    }
    let mut results = Vec::new();
    loop {
        let members = members_of(context, &input)?.unwrap_or_default();
        // A stream whose source has ended samples nothing but that.
        let has_ended = input.is_a(FutureStream) && matches!(members[..], [Value::Void]);
        for member in members.iter().filter(|_| !has_ended) {
            results.extend(sieve.apply(context, member)?);
        }
        // An empty result means that a stream has ended, so items that do not match are passed over.
        if !input.is_a(FlatStream) || members.is_empty() || !results.is_empty() {
            break;
        }
    }
    match (
        link_type,
        results
            .iter()
            .map(Value::as_atom)
            .collect::<Option<Vec<_>>>(),
    ) {
        (Some(ty), Some(atoms)) => match context.keep(Atom::link(ty, &atoms)?.into()) {
            Err(Error::WrongOperand { .. }) => Ok(results.into()),
            kept => kept.map(Term::Value),
        },
        _ => Ok(results.into()),
    }
}
