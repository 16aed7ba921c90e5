//! Fills in variables. The links that this makes belong to no space.

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::stack::deep;
use crate::store::scope::{Scope, free_variables, quotation_inside};
use crate::store::{Atom, Id};
use crate::types::*;

/// A variable, and what replaces it. A Glob has a link or a LinkValue, whose members are spliced in.
pub type Binding<'a> = (&'a Atom, Atom);

/// Replaces the free, unquoted variables of `term`.
pub fn substitute(term: &Atom, bindings: &[Binding<'_>]) -> Result<Atom> {
    if term.is_link() && term.is_open() {
        Substitution::new(bindings).link(term, 0)
    } else {
        Ok(bound(term, bindings).unwrap_or(term).clone())
    }
}

fn bound<'a>(node: &Atom, bindings: &'a [Binding<'_>]) -> Option<&'a Atom> {
    bindings
        .iter()
        .find(|(variable, _)| variable.same_content(node))
        .map(|(_, value)| value)
}

/// Shows `take` what stands for a node among the members of a link.
pub fn replacement(
    node: &Atom,
    bindings: &[Binding<'_>],
    mut take: impl FnMut(Atom),
) -> Result<()> {
    match bound(node, bindings) {
        Some(run) if node.is_a(GlobNode) && run.is_link() => {
            run.members().iter().cloned().for_each(take)
        }
        Some(run)
            if node.is_a(GlobNode)
                && run.shim_value().is_some_and(|it| it.as_values().is_some()) =>
        {
            for value in run
                .shim_value()
                .and_then(|it| it.as_values())
                .unwrap_or_default()
            {
                take(Atom::from_value(value.clone())?);
            }
        }
        value => take(value.unwrap_or(node).clone()),
    }
    Ok(())
}

/// An argument for each variable. The first Glob takes those that are left over.
pub fn assign<'a>(
    call: &Atom,
    variables: &[&'a Atom],
    arguments: &[Atom],
    ignores_extra: bool,
) -> Result<Vec<Binding<'a>>> {
    let first_glob = variables
        .iter()
        .position(|variable| variable.is_a(GlobNode));
    let left_over =
        (arguments.len() + usize::from(first_glob.is_some())).checked_sub(variables.len());
    let Some(left_over) = left_over
        .filter(|&left| left == 0 || ignores_extra || first_glob.is_some() || variables.is_empty())
    else {
        let got = format!(
            "{} for {} in {}",
            arguments.len(),
            variables.len(),
            call.excerpt()
        );
        return Err(Error::WrongOperand {
            operation: "a call",
            expected: "an argument for each variable",
            got,
        });
    };
    let mut rest = arguments;
    let bind = |(at, &variable): (usize, &&'a Atom)| {
        let taken;
        (taken, rest) = rest.split_at(if first_glob == Some(at) { left_over } else { 1 });
        Ok((
            variable,
            if variable.is_a(GlobNode) {
                Atom::unchecked_link(ListLink, taken)?
            } else {
                taken[0].clone()
            },
        ))
    };
    variables.iter().enumerate().map(bind).collect()
}

type Members = SmallVec<[Atom; 4]>;

struct Substitution<'a> {
    bindings: &'a [Binding<'a>],
    links_seen: usize,
    /// So that a shared subtree is filled in once. Small terms do without.
    done: foldhash::HashMap<(Id, i32), Atom>,
}

impl<'a> Substitution<'a> {
    fn new(bindings: &'a [Binding<'a>]) -> Self {
        Self {
            bindings,
            links_seen: 0,
            done: foldhash::HashMap::default(),
        }
    }

    fn term(&mut self, term: &Atom, quotation: i32, into: &mut Members) -> Result<()> {
        if !term.is_open() || (quotation != 0 && !term.is_link()) {
            into.push(term.clone());
        } else if !term.is_link() {
            replacement(term, self.bindings, |atom| into.push(atom))?;
        } else if let Some(filled) = self.done.get(&(term.id(), quotation)) {
            into.push(filled.clone());
        } else {
            let filled = deep(|| self.link(term, quotation))?;
            self.links_seen += 1;
            if self.links_seen > 16 {
                self.done.insert((term.id(), quotation), filled.clone());
            }
            into.push(filled);
        }
        Ok(())
    }

    fn link(&mut self, link: &Atom, quotation: i32) -> Result<Atom> {
        let (ty, mut members) = (link.atom_type(), Members::new());
        let mut outside = link.members();
        if quotation == 0 && ty.is_a(ScopeLink) {
            outside = Scope::of(link).outside;
            self.scope(
                link,
                &link.members()[..link.members().len() - outside.len()],
                &mut members,
            )?;
        }
        for member in outside {
            match bound(member, self.bindings).filter(|_| ty == FilterLink && quotation == 0) {
                // The input of a Filter is the whole run.
                Some(whole) => members.push(whole.clone()),
                None => self.term(member, quotation_inside(ty, quotation), &mut members)?,
            }
        }
        if members[..] == *link.members() {
            Ok(link.clone())
        } else {
            Atom::unchecked_link(ty, &members)
        }
    }

    /// A scope's own variables are left alone, or renamed if they would capture an argument's.
    fn scope(&self, link: &Atom, inside: &[Atom], into: &mut Members) -> Result<()> {
        let own = Scope::of(link).variables();
        let is_own = |variable: &Atom| own.iter().any(|it| it.same_content(variable));
        let mut bindings: Vec<_> = self
            .bindings
            .iter()
            .filter(|(variable, _)| !is_own(variable))
            .cloned()
            .collect();
        let incoming = free_variables(&bindings.iter().map(|(_, atom)| atom).collect::<Vec<_>>());
        for captor in incoming.iter().filter(|variable| is_own(variable)) {
            bindings.push((
                captor,
                Atom::node(
                    captor.atom_type(),
                    &format!("{}-{:08x}", captor.name(), link.content_hash()),
                )?,
            ));
        }
        let mut inner = Substitution::new(&bindings);
        inside
            .iter()
            .try_for_each(|member| inner.term(member, 0, into))
    }
}
