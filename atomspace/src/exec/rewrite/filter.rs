//! `Filter` and the older `Map`, which match a pattern against their input and never search.
//!
//! The input may be one item or a collection. Each item that matches is replaced by its groundings,
//! or by the rewrites if the pattern is a `Rule`.

use super::answers::row_value;
use super::template::{InnerLinks, Template};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::resolve;
use crate::exec::evaluate::{Rule::Effect, Rules, evaluate_to_value};
use crate::exec::flow::{as_atoms, members_of};
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::query::{Pattern, first_match, is_function, is_test, substitute};
use crate::store::Atom;
use crate::store::scope::{Parts, Restriction, clauses};
use crate::types::{self, *};
use crate::value::Value;

pub(super) const RULES: Rules = &[(FilterLink, Effect(filter)), (MapLink, Effect(filter))];

fn filter(context: &mut Context, link: &Atom) -> Result<Term> {
    let [pattern, input] = exactly(link)?;
    let pattern = resolve(context, pattern)?;
    let filter = Filter::new(link, &pattern)?;

    let mut input = if is_function(input) {
        evaluate_to_value(context, input)?
    } else {
        input.to_value()
    };
    if input.is_a(StringStream) {
        input = match context.contents(&input)?.into_owned() {
            Value::String(lines) if lines.is_empty() => return Ok(Value::Void.into()),
            sample => sample,
        };
    }

    let ty = input.value_type();
    let result = if ty == ListLink || ty == SetLink {
        let results = filter.apply_to_members(context, &input)?;
        link_or_link_value(context, ty, results)?
    } else if input.is_a(LinkValue) {
        filter.apply_to_members(context, &input)?.into()
    } else {
        filter.apply(context, &input)?.unwrap_or(Value::Void)
    };
    Ok(result.into())
}

/// A link of the results if the space can hold that, and else a LinkValue.
fn link_or_link_value(context: &Context, ty: Type, results: Vec<Value>) -> Result<Value> {
    let Some(atoms) = as_atoms(&results) else {
        return Ok(results.into());
    };
    match context.store(Atom::link(ty, &atoms)?.into()) {
        Err(Error::WrongOperand { .. }) => Ok(results.into()),
        stored => stored,
    }
}

/// The first member of a `Filter`, compiled.
enum Filter<'a> {
    /// Lets the items of a type through, as they are.
    ByType(Restriction),
    ByPattern(Box<FilterRule<'a>>),
}

impl<'a> Filter<'a> {
    fn new(link: &Atom, written: &'a Atom) -> Result<Self> {
        let ty = written.atom_type();
        if ty.is_any(&[TypeNode, TypeOutputSig]) && !ty.is_a(LinkSignatureLink) {
            return Restriction::of(written).map(Self::ByType);
        }
        let has_parts = matches!(ty, types::LambdaLink | types::RuleLink)
            || (link.is_a(MapLink) && ty.is_a(ScopeLink));
        let parts = if has_parts {
            Parts::of(written)?
        } else {
            Parts {
                declaration: None,
                anchor: None,
                body: written,
                rewrites: &[],
            }
        };
        Ok(Self::ByPattern(Box::new(FilterRule::new(link, &parts)?)))
    }

    /// What an item becomes, if it passes.
    fn apply(&self, context: &mut Context, item: &Value) -> Result<Option<Value>> {
        context.check_interrupt()?;
        let input = Atom::from_value(item.clone())?;
        match self {
            Self::ByType(restriction) => Ok(restriction.admits(&input).then(|| item.clone())),
            Self::ByPattern(rule) => rule.apply(context, &input),
        }
    }

    fn apply_to_members(&self, context: &mut Context, collection: &Value) -> Result<Vec<Value>> {
        let mut results = Vec::new();
        loop {
            let members = members_of(context, collection)?.unwrap_or_default();
            // A FutureStream whose source has ended gives one VoidValue.
            if collection.is_a(FutureStream) && matches!(members[..], [Value::Void]) {
                return Ok(results);
            }
            for member in &members {
                results.extend(self.apply(context, member)?);
            }
            // An empty result would say that a FlatStream has ended, so read until an item passes.
            if !collection.is_a(FlatStream) || members.is_empty() || !results.is_empty() {
                return Ok(results);
            }
        }
    }
}

/// A pattern, the tests that guard it, and what a match is rewritten to.
struct FilterRule<'a> {
    pattern: Pattern,
    guards: Vec<&'a Atom>,
    /// Without any, the result is the groundings.
    rewrites: Vec<Template<'a>>,
    /// Whether several results of one match make a LinkValue, and not a List.
    gives_values: bool,
}

impl<'a> FilterRule<'a> {
    fn new(link: &Atom, parts: &Parts<'a>) -> Result<Self> {
        let mut clauses = Vec::from_iter(clauses(parts.body));
        clauses.retain(|clause| !clause.is_a(TypedVariableLink));

        // A Member or a Subset can be a pattern or a test. It is the pattern if nothing else is.
        let has_other_pattern = clauses
            .iter()
            .any(|clause| !is_guard(clause) && !is_membership(clause));
        let mut guards = Vec::new();
        let mut terms = Vec::new();
        for clause in clauses {
            let is_guarding = is_guard(clause) || (has_other_pattern && is_membership(clause));
            if parts.body.is_a(AndLink) && is_guarding {
                guards.push(clause);
            } else if clause.atom_type() == PresentLink {
                terms.extend(clause.members());
            } else {
                terms.push(clause);
            }
        }
        let [term] = terms[..] else {
            let expected = "one pattern, besides any tests";
            return Err(wrong_operand(link, expected, &parts.body.into()));
        };

        let rewrites = parts.rewrites.iter();
        Ok(Self {
            pattern: Pattern::for_filter(parts.variables(parts.body)?, term)?,
            guards,
            rewrites: rewrites
                .map(|atom| Template::new(atom, InnerLinks::Filled))
                .collect(),
            gives_values: term.is_a(LinkSignatureLink),
        })
    }

    fn apply(&self, context: &mut Context, input: &Atom) -> Result<Option<Value>> {
        let Some(bindings) = first_match(context, &self.pattern, &self.guards, input)? else {
            return Ok(None);
        };

        let mut results = Vec::new();
        if self.rewrites.is_empty() {
            for variable in self.pattern.columns() {
                results.push(substitute(&variable.node, &bindings)?.to_value());
            }
        }
        for rewrite in &self.rewrites {
            results.push(rewrite.run(context, &bindings)?);
        }

        if results.len() != 1
            && !self.gives_values
            && let Some(atoms) = as_atoms(&results)
        {
            return context
                .store(Atom::link(ListLink, &atoms)?.into())
                .map(Some);
        }
        Ok(Some(row_value(&results)))
    }
}

fn is_guard(clause: &Atom) -> bool {
    is_test(clause) && clause.atom_type() != PresentLink
}

fn is_membership(clause: &Atom) -> bool {
    clause.atom_type().is_any(&[MemberLink, SubsetLink])
}
