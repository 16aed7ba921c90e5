//! Capture-avoiding substitution of atoms for variables. The links that it makes are in no space.

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::stack::deep;
use crate::store::scope::{Scope, free_variables, locally_quoted_scope, quotation_inside};
use crate::store::{Atom, Id};
use crate::tuning::MIN_MEMOISED_SUBSTITUTIONS;
use crate::types::*;
use crate::value::Value;

/// A variable, and what replaces it.
#[derive(Clone)]
pub(crate) struct Binding<'a> {
    pub variable: &'a Atom,
    /// For a Glob this is a link or a LinkValue, whose members are spliced in.
    pub value: Atom,
}

impl<'a> Binding<'a> {
    #[inline]
    pub fn new(variable: &'a Atom, value: Atom) -> Self {
        Self { variable, value }
    }
}

/// Replaces the free, unquoted variables of `term`.
pub(crate) fn substitute(term: &Atom, bindings: &[Binding<'_>]) -> Result<Atom> {
    if term.is_link() && term.is_open() {
        Substitution::new(bindings).link(term, 0)
    } else {
        Ok(value_of(term, bindings).unwrap_or(term).clone())
    }
}

fn value_of<'a>(node: &Atom, bindings: &'a [Binding<'_>]) -> Option<&'a Atom> {
    let binding = bindings
        .iter()
        .find(|binding| binding.variable.same_content(node))?;
    Some(&binding.value)
}

/// Calls `take` with what replaces a node among a link's members. A Glob gives any number of atoms.
pub(crate) fn for_each_replacement(
    node: &Atom,
    bindings: &[Binding<'_>],
    mut take: impl FnMut(Atom),
) -> Result<()> {
    let Some(value) = value_of(node, bindings) else {
        take(node.clone());
        return Ok(());
    };
    if !node.is_a(GlobNode) {
        take(value.clone());
    } else if let Some(members) = value.shim_value().and_then(Value::as_values) {
        for member in members {
            take(Atom::from_value(member.clone())?);
        }
    } else if value.is_link() {
        for member in value.members() {
            take(member.clone());
        }
    } else {
        take(value.clone());
    }
    Ok(())
}

/// Pairs each variable of a call with its argument. The first Glob takes those that are left over.
pub(crate) fn bind_arguments<'a>(
    call: &Atom,
    variables: &[&'a Atom],
    arguments: &[Atom],
    ignores_extra: bool,
) -> Result<Vec<Binding<'a>>> {
    let first_glob = variables
        .iter()
        .position(|variable| variable.is_a(GlobNode));
    let required = variables.len() - usize::from(first_glob.is_some());
    let allows_extra = ignores_extra || first_glob.is_some() || variables.is_empty();
    if arguments.len() < required || (arguments.len() > required && !allows_extra) {
        return Err(Error::WrongOperand {
            operation: "a call",
            expected: "an argument for each variable",
            got: format!(
                "{} for {} in {}",
                arguments.len(),
                variables.len(),
                call.excerpt()
            ),
        });
    }

    let mut bindings = Vec::with_capacity(variables.len());
    let mut rest = arguments;
    for (position, &variable) in variables.iter().enumerate() {
        let count = if first_glob == Some(position) {
            arguments.len() - required
        } else {
            1
        };
        let (taken, later) = rest.split_at(count);
        rest = later;
        let value = if variable.is_a(GlobNode) {
            Atom::unchecked_link(ListLink, taken)?
        } else {
            taken[0].clone()
        };
        bindings.push(Binding::new(variable, value));
    }
    Ok(bindings)
}

type Members = SmallVec<[Atom; 4]>;

/// One pass over a term. `quotation` counts the Quotes around a part, less the Unquotes.
struct Substitution<'a> {
    bindings: &'a [Binding<'a>],
    links_filled: usize,
    /// The result for each link and depth of quotation, so that a shared subtree is filled in once.
    memo: foldhash::HashMap<(Id, i32), Atom>,
}

impl<'a> Substitution<'a> {
    fn new(bindings: &'a [Binding<'a>]) -> Self {
        Self {
            bindings,
            links_filled: 0,
            memo: foldhash::HashMap::default(),
        }
    }

    /// Appends what replaces one member of a link.
    fn member(&mut self, member: &Atom, quotation: i32, into: &mut Members) -> Result<()> {
        if !member.is_open() || (quotation != 0 && !member.is_link()) {
            into.push(member.clone());
        } else if !member.is_link() {
            for_each_replacement(member, self.bindings, |atom| into.push(atom))?;
        } else if let Some(glob) = unquoted_glob(member, quotation) {
            // Each atom gets an Unquote of its own, so that all are members of the quoted link.
            let mut atoms = Members::new();
            for_each_replacement(glob, self.bindings, |atom| atoms.push(atom))?;
            for atom in atoms {
                into.push(with_members(member, &[atom])?);
            }
        } else if let Some(filled) = self.memo.get(&(member.id(), quotation)) {
            into.push(filled.clone());
        } else {
            let filled = deep(|| self.link(member, quotation))?;
            self.links_filled += 1;
            if self.links_filled > MIN_MEMOISED_SUBSTITUTIONS {
                self.memo.insert((member.id(), quotation), filled.clone());
            }
            into.push(filled);
        }
        Ok(())
    }

    fn link(&mut self, link: &Atom, quotation: i32) -> Result<Atom> {
        let ty = link.atom_type();
        let mut members = Members::new();

        if let Some(scope) = locally_quoted_scope(ty, link.members()) {
            for member in scope.members() {
                self.member(member, quotation, &mut members)?;
            }
            return with_members(link, &[with_members(scope, &members)?]);
        }
        // With no link to be spliced into, a Glob stays one list.
        if let [unquote] = link.members()
            && ty.is_a(QuoteLink)
            && let Some(glob) = unquoted_glob(unquote, quotation + 1)
        {
            let whole = value_of(glob, self.bindings).unwrap_or(glob).clone();
            return with_members(link, &[with_members(unquote, &[whole])?]);
        }

        let mut outside = link.members();
        if quotation == 0 && ty.is_a(ScopeLink) {
            outside = Scope::of(link).outside;
            let inside = &link.members()[..link.members().len() - outside.len()];
            self.scope(link, inside, &mut members)?;
        }

        // A Glob that is the input of a Filter stays one list, and is not spliced in.
        let keeps_globs_whole = ty == FilterLink && quotation == 0;
        for member in outside {
            if keeps_globs_whole && let Some(whole) = value_of(member, self.bindings) {
                members.push(whole.clone());
            } else {
                self.member(member, quotation_inside(ty, quotation), &mut members)?;
            }
        }

        with_members(link, &members)
    }

    /// Fills in the members `inside` a scope. The scope's own variables are left alone, or renamed
    /// if they would capture a variable of a replacement.
    fn scope(&self, link: &Atom, inside: &[Atom], into: &mut Members) -> Result<()> {
        let own = Scope::of(link).variables();
        let mut bindings = self.bindings.to_vec();
        bindings.retain(|binding| !is_among(binding.variable, &own));

        let replacements: Vec<&Atom> = bindings.iter().map(|binding| &binding.value).collect();
        let introduced = free_variables(&replacements);
        for variable in &introduced {
            if is_among(variable, &own) {
                let name = format!("{}-{:08x}", variable.name(), link.content_hash());
                let renamed = Atom::node(variable.atom_type(), &name)?;
                bindings.push(Binding::new(variable, renamed));
            }
        }

        let mut inner = Substitution::new(&bindings);
        for member in inside {
            inner.member(member, 0, into)?;
        }
        Ok(())
    }
}

/// The Glob of an `(Unquote glob)` that ends the quotation around it.
fn unquoted_glob(link: &Atom, quotation: i32) -> Option<&Atom> {
    match link.members() {
        [glob] if quotation == 1 && link.is_a(UnquoteLink) && glob.is_a(GlobNode) => Some(glob),
        _ => None,
    }
}

/// Whether one of `atoms` has the same content as `atom`.
pub(crate) fn is_among(atom: &Atom, atoms: &[Atom]) -> bool {
    atoms.iter().any(|other| other.same_content(atom))
}

/// A link of the same type with other members. If those are the same, it is the link itself, which
/// may be stored and have values.
#[inline]
pub(crate) fn with_members(link: &Atom, members: &[Atom]) -> Result<Atom> {
    if members == link.members() {
        Ok(link.clone())
    } else {
        Atom::unchecked_link(link.atom_type(), members)
    }
}
