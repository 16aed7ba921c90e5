//! Fills in a rewrite, and executes as much of it as the link that it belongs to does.
//!
//! The top of a rewrite is always executed. The links differ in what they run below the top.

use crate::depth::descend;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::control::evaluate_conclusion;
use crate::exec::evaluate::evaluate;
use crate::exec::flow::{holds_a_shim, into_atom};
use crate::exec::term::{Term, exactly};
use crate::query::{Binding, for_each_replacement, is_function, is_test, substitute, with_members};
use crate::stack::deep;
use crate::store::Atom;
use crate::store::scope::quotation_inside;
use crate::types::*;
use crate::value::Value;

/// Which executable links below the top of a rewrite are run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InnerLinks {
    /// None, as in a `Query` or a `Put`.
    None,
    /// Those that had a variable, as in a `Filter`.
    Filled,
    /// All, as in the older dialect's `Bind`.
    All,
}

/// A rewrite, ready to be filled in many times.
pub(super) struct Template<'a> {
    atom: &'a Atom,
    inner_links: InnerLinks,
    /// Whether substituting is all that there is to do below the top.
    is_plain: bool,
}

/// A rewrite with its variables filled in.
pub(super) struct Filled {
    pub atom: Atom,
    /// Whether it stood in a Quote, and so must not be executed.
    pub is_quoted: bool,
}

impl<'a> Template<'a> {
    pub fn new(atom: &'a Atom, inner_links: InnerLinks) -> Self {
        Self {
            atom,
            inner_links,
            is_plain: is_plain(atom, inner_links),
        }
    }

    /// Fills it in, and runs the links below its top.
    pub fn fill(&self, context: &mut Context, bindings: &[Binding<'_>]) -> Result<Filled> {
        let is_quoted = self.atom.is_a(QuoteLink);
        let atom = if is_quoted {
            unquote(&substitute(self.atom, bindings)?)?
        } else if self.is_plain {
            substitute(self.atom, bindings)?
        } else {
            self.fill_link(context, self.atom, bindings)?
        };
        Ok(Filled { atom, is_quoted })
    }

    /// Fills it in, executes it, and adds a resulting atom to the space. Only a `Filter` evaluates
    /// a condition at the top.
    pub fn run(&self, context: &mut Context, bindings: &[Binding<'_>]) -> Result<Value> {
        let checkpoint = context.memo.checkpoint();
        let Filled { atom, is_quoted } = self.fill(context, bindings)?;
        let runs_conditions = self.inner_links == InnerLinks::Filled;
        let runs = !is_quoted && (is_function(&atom) || (runs_conditions && is_condition(&atom)));
        let result = if runs {
            self.execute(context, &atom)
                .and_then(|term| term.into_value(context))
        } else {
            Ok(atom.to_value())
        };
        context.memo.rewind(checkpoint);
        context.store(result?)
    }

    /// Whether it only builds a link, or gives an atom as it is. Then it runs nothing, unless it is a
    /// variable whose grounding is a function.
    pub fn is_data(&self) -> bool {
        self.is_plain && !is_function(self.atom) && !self.atom.is_a(QuoteLink)
    }

    /// Whether it reads a value whatever its variables are. The excerpts are those of an
    /// [`Error::MissingValue`](crate::Error::MissingValue).
    pub fn always_reads(&self, owner_excerpt: &str, key_excerpt: &str) -> bool {
        let mut waiting = vec![self.atom];
        let mut visited = foldhash::HashSet::default();
        while let Some(part) = waiting.pop() {
            if let [owner, key] = part.members()
                && part.is_a(ValueOfLink)
                && !part.is_open()
                && owner.excerpt() == owner_excerpt
                && key.excerpt() == key_excerpt
            {
                return true;
            }
            if visited.insert(part) {
                waiting.extend(part.members());
            }
        }
        false
    }

    fn execute(&self, context: &mut Context, filled: &Atom) -> Result<Term> {
        match self.inner_links {
            InnerLinks::All => evaluate_conclusion(context, filled),
            _ => evaluate(context, filled),
        }
    }

    /// Fills in a link from the bottom up, and replaces the members that run by their results.
    fn fill_link(
        &self,
        context: &mut Context,
        link: &Atom,
        bindings: &[Binding<'_>],
    ) -> Result<Atom> {
        context.check_interrupt()?;
        // These decide for themselves which of their members run.
        if link
            .atom_type()
            .is_any(&[ScopeLink, CondLink, DontExecLink, FilterLink])
        {
            return substitute(link, bindings);
        }

        let runs_its_members = is_function(link) || is_condition(link);
        let mut members = Vec::with_capacity(link.members().len());
        for member in link.members() {
            if !member.is_link() {
                for_each_replacement(member, bindings, |atom| members.push(atom))?;
                continue;
            }
            let is_quote = member.is_a(QuoteLink);
            let filled = if is_quote {
                substitute(member, bindings)?
            } else {
                descend(1, || self.fill_link(context, member, bindings))?
            };
            if runs_its_members {
                members.push(filled);
            } else if is_quote {
                members.push(unquote(&filled)?);
            } else {
                members.extend(self.run_member(context, filled, member)?);
            }
        }
        with_members(link, &members)
    }

    /// What replaces a filled-in member in a link that is data. A `Delete` leaves nothing.
    fn run_member(
        &self,
        context: &mut Context,
        filled: Atom,
        written: &Atom,
    ) -> Result<Option<Atom>> {
        if filled.is_a(DeleteLink) && filled.is_closed() {
            let ty = match self.inner_links {
                InnerLinks::All => DeleteRecursiveLink,
                _ => filled.atom_type(),
            };
            evaluate(context, &Atom::unchecked_link(ty, filled.members())?)?;
            return Ok(None);
        }

        let runs = match self.inner_links {
            _ if filled.is_a(LocalQuoteLink) => true,
            _ if !is_function(&filled) => false,
            InnerLinks::None => false,
            InnerLinks::Filled => filled != *written || holds_a_shim(&filled),
            InnerLinks::All => true,
        };
        if !runs {
            return Ok(Some(filled));
        }
        // A result that is no atom cannot be a member, so then the expression stays.
        let result = self.execute(context, &filled)?;
        Ok(Some(into_atom(context, result)?.unwrap_or(filled)))
    }
}

/// Whether nothing below the top of a rewrite is to be run or unquoted.
fn is_plain(rewrite: &Atom, inner_links: InnerLinks) -> bool {
    let mut waiting = Vec::from_iter(rewrite.members());
    let mut visited = foldhash::HashSet::default();
    while let Some(part) = waiting.pop() {
        if part
            .atom_type()
            .is_any(&[QuoteLink, LocalQuoteLink, DeleteLink])
            || (inner_links != InnerLinks::None && is_function(part))
        {
            return false;
        }
        if part.is_link() && visited.insert(part.id()) {
            waiting.extend(part.members());
        }
    }
    true
}

/// Whether a link outside a pattern is a test, and no statement of fact.
pub(super) fn is_condition(atom: &Atom) -> bool {
    atom.is_a(EvaluatableLink) && (is_test(atom) || asks_about_a_set(atom))
}

fn asks_about_a_set(atom: &Atom) -> bool {
    let [_, whole, ..] = atom.members() else {
        return false;
    };
    atom.atom_type().is_any(&[MemberLink, SubsetLink])
        && (whole.is_a(SetLink) || whole.is_executable())
}

/// The member of a Quote, without the Unquotes that end that Quote.
pub(in crate::exec) fn unquote(quote: &Atom) -> Result<Atom> {
    let [inner] = exactly(quote)?;
    strip_unquotes(inner, 1, &mut foldhash::HashMap::default())
}

/// `quotation` counts the Quotes around the atom, less the Unquotes.
fn strip_unquotes(
    atom: &Atom,
    quotation: i32,
    memo: &mut foldhash::HashMap<(Atom, i32), Atom>,
) -> Result<Atom> {
    let ty = atom.atom_type();
    match atom.members() {
        [] => return Ok(atom.clone()),
        [inner] if ty == UnquoteLink && quotation == 1 => return Ok(inner.clone()),
        _ => {}
    }
    let key = (atom.clone(), quotation);
    if let Some(known) = memo.get(&key) {
        return Ok(known.clone());
    }

    let inside = quotation_inside(ty, quotation);
    let mut members = Vec::with_capacity(atom.members().len());
    for member in atom.members() {
        members.push(deep(|| strip_unquotes(member, inside, memo))?);
    }
    let stripped = with_members(atom, &members)?;
    memo.insert(key, stripped.clone());
    Ok(stripped)
}
