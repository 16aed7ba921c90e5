//! Fills in a rewrite, and executes as much of it as the rewriting link does.

use crate::depth::descend;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::control::conclude;
use crate::exec::evaluate::evaluate;
use crate::exec::flow::atom_in;
use crate::exec::term::Term;
use crate::query::{Binding, for_each_replacement, substitute};
use crate::query::{is_function, is_test};
use crate::stack::deep;
use crate::store::Atom;
use crate::store::scope::quotation_inside;
use crate::types::*;
use crate::value::Value;

/// Which executable links below the top of a rewrite are run.
#[derive(Clone, Copy, PartialEq)]
pub enum Inner {
    None,
    /// Those that held a variable, as in a Filter.
    Changed,
    /// As in the older dialect's Bind.
    All,
}

/// A rewrite, ready to be filled in many times.
pub struct Template<'a> {
    atom: &'a Atom,
    inner: Inner,
    /// Whether substituting is all that there is to do below the top.
    is_plain: bool,
}

impl<'a> Template<'a> {
    pub fn new(atom: &'a Atom, inner: Inner) -> Self {
        let (mut waiting, mut seen, mut is_plain) = (
            Vec::from_iter(atom.members()),
            foldhash::HashSet::default(),
            !atom.is_a(QuoteLink),
        );
        while let Some(part) = waiting.pop().filter(|_| is_plain) {
            is_plain = !part
                .atom_type()
                .is_any(&[QuoteLink, LocalQuoteLink, DeleteLink])
                && (inner == Inner::None || !is_function(part));
            if part.is_link() && seen.insert(part.id()) {
                waiting.extend(part.members());
            }
        }
        Self {
            atom,
            inner,
            is_plain,
        }
    }

    /// The filled-in rewrite, and whether a Quote forbids executing it.
    pub fn fill(&self, context: &mut Context, bindings: &[Binding<'_>]) -> Result<(Atom, bool)> {
        if self.atom.is_a(QuoteLink) {
            return Ok((unquoted(&substitute(self.atom, bindings)?)?, true));
        }
        let is_plain = self.is_plain || !self.atom.is_link();
        Ok((
            if is_plain {
                substitute(self.atom, bindings)
            } else {
                fill_link(context, self.atom, bindings, self.inner)
            }?,
            false,
        ))
    }

    /// Whether it reads this value whatever the variables are. The names are those of a `MissingValue`.
    pub fn always_reads(&self, holder_name: &str, key_name: &str) -> bool {
        let mut waiting = vec![self.atom];
        let mut visited = foldhash::HashSet::default();
        while let Some(part) = waiting.pop() {
            if let [holder, key] = part.members()
                && part.is_a(ValueOfLink)
                && !part.is_open()
                && holder.excerpt() == holder_name
                && key.excerpt() == key_name
            {
                return true;
            }
            if visited.insert(part) {
                waiting.extend(part.members());
            }
        }
        false
    }

    /// Fills it in, executes it, and adds an atom that results to the space. A test at the top is
    /// evaluated by a Filter only.
    pub fn run(&self, context: &mut Context, bindings: &[Binding<'_>]) -> Result<Value> {
        let mark = context.memo.checkpoint();
        let (filled, is_quoted) = self.fill(context, bindings)?;
        let runs = !is_quoted
            && (is_function(&filled) || (self.inner == Inner::Changed && is_condition(&filled)));
        let result = match runs {
            true => {
                run_filled(context, &filled, self.inner).and_then(|term| term.into_value(context))
            }
            false => Ok(filled.to_value()),
        };
        context.memo.rewind(mark);
        context.keep(result?)
    }
}

/// Whether a link outside a pattern is a test, and no statement of fact.
pub fn is_condition(atom: &Atom) -> bool {
    let asks_about_a_set = atom.atom_type().is_any(&[MemberLink, SubsetLink])
        && atom
            .members()
            .get(1)
            .is_some_and(|it| it.is_a(SetLink) || it.is_executable());
    atom.is_a(EvaluatableLink) && (is_test(atom) || asks_about_a_set)
}

/// What a Quote holds, without the Unquotes that end it.
pub fn unquoted(quote: &Atom) -> Result<Atom> {
    fn strip(
        atom: &Atom,
        quotation: i32,
        done: &mut foldhash::HashMap<(Atom, i32), Atom>,
    ) -> Result<Atom> {
        let (ty, members) = (atom.atom_type(), atom.members());
        match (members, done.get(&(atom.clone(), quotation))) {
            ([], _) => return Ok(atom.clone()),
            ([inner], _) if ty == UnquoteLink && quotation == 1 => return Ok(inner.clone()),
            (_, Some(stripped)) => return Ok(stripped.clone()),
            _ => {}
        }
        let stripped: Vec<Atom> = deep(|| {
            members
                .iter()
                .map(|member| strip(member, quotation_inside(ty, quotation), done))
                .collect::<Result<_>>()
        })?;
        let link = if stripped == members {
            atom.clone()
        } else {
            Atom::unchecked_link(ty, &stripped)?
        };
        done.insert((atom.clone(), quotation), link.clone());
        Ok(link)
    }
    let [inner] = crate::exec::term::exactly(quote)?;
    strip(inner, 1, &mut foldhash::HashMap::default())
}

fn run_filled(context: &mut Context, filled: &Atom, inner: Inner) -> Result<Term> {
    if inner == Inner::All {
        conclude(context, filled)
    } else {
        evaluate(context, filled)
    }
}

fn fill_link(
    context: &mut Context,
    link: &Atom,
    bindings: &[Binding<'_>],
    inner: Inner,
) -> Result<Atom> {
    context.check_interrupt()?;
    if link
        .atom_type()
        .is_any(&[ScopeLink, CondLink, DontExecLink, FilterLink])
    {
        return substitute(link, bindings);
    }
    let (mut members, runs_its_members) = (
        Vec::with_capacity(link.members().len()),
        is_function(link) || is_condition(link),
    );
    for member in link.members() {
        if !member.is_link() {
            for_each_replacement(member, bindings, |atom| members.push(atom))?;
        } else if member.is_a(QuoteLink) {
            let filled = substitute(member, bindings)?;
            members.push(if runs_its_members {
                filled
            } else {
                unquoted(&filled)?
            });
        } else {
            let filled = descend(1, || fill_link(context, member, bindings, inner))?;
            members.extend(if runs_its_members {
                Some(filled)
            } else {
                run_inner(context, filled, member, inner)?
            });
        }
    }
    if members == link.members() {
        Ok(link.clone())
    } else {
        Atom::unchecked_link(link.atom_type(), &members)
    }
}

/// What stands in a plain link for one filled-in member. A Delete leaves nothing.
fn run_inner(
    context: &mut Context,
    filled: Atom,
    written: &Atom,
    inner: Inner,
) -> Result<Option<Atom>> {
    if filled.is_a(DeleteLink) && filled.is_closed() {
        let ty = if inner == Inner::All {
            DeleteRecursiveLink
        } else {
            filled.atom_type()
        };
        return evaluate(context, &Atom::unchecked_link(ty, filled.members())?).map(|_| None);
    }
    let runs = filled.is_a(LocalQuoteLink)
        || (is_function(&filled)
            && (inner == Inner::All
                || (inner == Inner::Changed && (filled != *written || filled.holds_a_value()))));
    let result: Option<Term> = runs
        .then(|| run_filled(context, &filled, inner))
        .transpose()?;
    Ok(result
        .map(|term| atom_in(context, term))
        .transpose()?
        .flatten()
        .or(Some(filled)))
}
