//! Matches one term against one atom, in every way that it can.

use super::search::{Flow, Search, Then};
use super::term::{LinkTerm, Term};
use crate::exec::control::{Binding, substitute};
use crate::exec::evaluate::evaluate_to_value;
use crate::exec::flow::members_of;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

/// What a Glob's members are wrapped in.
#[derive(Clone, Copy)]
enum Run {
    List,
    Unordered,
    Values,
}

impl Search<'_, '_> {
    /// Matches a simple term. What it grounds stays grounded, even if it fails.
    #[inline]
    pub(super) fn fits(&mut self, term: &Term, atom: &Atom) -> bool {
        match term {
            Term::Constant(constant) => self.run.same(&self.run.constants[*constant], atom),
            Term::Variable(variable) => self.ground(*variable, atom),
            _ => self.fits_compound(term, atom),
        }
    }

    fn fits_compound(&mut self, term: &Term, atom: &Atom) -> bool {
        match term {
            Term::Link(link) => {
                let members = atom.members();
                self.may_fit(link, atom)
                    && members.len() == link.members.len()
                    && link
                        .members
                        .iter()
                        .zip(members)
                        .all(|(term, member)| self.fits(term, member))
            }
            Term::Wildcard(restriction) => {
                restriction.admits(atom) && !self.refuses(restriction.names_pattern_parts(), atom)
            }
            Term::Named(variable, term) => self.fits(term, atom) && self.ground(*variable, atom),
            _ => unreachable!("the term is not simple"),
        }
    }

    #[inline]
    fn may_fit(&self, link: &LinkTerm, atom: &Atom) -> bool {
        let is_state_pattern =
            || link.ty == StateLink && atom.is_open() && !self.run.is_filter && !atom.is_closed();
        atom.atom_type() == link.ty && !is_state_pattern()
    }

    #[inline]
    fn ground(&mut self, variable: usize, atom: &Atom) -> bool {
        if let Some(id) = self.bound[variable] {
            return id == atom.id()
                || (!self.run.has_one_copy
                    && self
                        .grounding(variable)
                        .is_some_and(|it| self.run.same(&it, atom)));
        }
        if !self.run.pattern.variables[variable]
            .restriction
            .admits(atom)
            || self.variable_refuses(variable, atom)
        {
            return false;
        }
        match self.run.has_one_copy || self.run.is_filter {
            true => self.bind(variable, atom.id()),
            // A row holds the copy that the space sees, so that equal atoms have equal ids.
            false => match self
                .run
                .space
                .find(atom)
                .or_else(|| (!atom.is_stored() || atom.is_a(AtomSpace)).then(|| atom.clone()))
            {
                Some(seen) => self.bind_and_hold(variable, seen),
                None => return false,
            },
        }
        true
    }

    /// Calls `then` for each way in which the term matches.
    #[inline]
    pub(super) fn each_fit(&mut self, term: &Term, atom: &Atom, then: Then<'_>) -> Flow {
        let may_execute = self.run.pattern.executes_parts && atom.is_a(FunctionLink);
        if !term.is_simple() {
            return deep(|| match term {
                Term::Link(link) if may_execute && link.ty != atom.atom_type() => {
                    self.fit_result(term, atom, then)
                }
                Term::Values(ty, _) if may_execute && !atom.is_a(*ty) => {
                    self.fit_result(term, atom, then)
                }
                _ => self.each_way(term, atom, then),
            });
        }
        let mark = self.mark();
        let fits = self.fits(term, atom);
        let flow = if fits { then(self) } else { Ok(()) };
        self.undo(mark);
        if !fits && may_execute {
            self.fit_result(term, atom, then)
        } else {
            flow
        }
    }

    /// A Filter executes a part that does not fit, and tries its result.
    fn fit_result(&mut self, term: &Term, part: &Atom, then: Then<'_>) -> Flow {
        let result = Atom::from_value(evaluate_to_value(self.context, part)?)?;
        if !term.is_simple() {
            return self.each_way(term, &result, then);
        }
        let mark = self.mark();
        let flow = if self.fits(term, &result) {
            then(self)
        } else {
            Ok(())
        };
        self.undo(mark);
        flow
    }

    fn each_way(&mut self, term: &Term, atom: &Atom, then: Then<'_>) -> Flow {
        self.tick()?;
        match term {
            Term::Link(link)
                if !self.may_fit(link, atom)
                    || (!link.has_glob && link.members.len() != atom.members().len()) =>
            {
                Ok(())
            }
            Term::Link(link) if link.is_unordered => self.permute(
                &link.members,
                atom.members(),
                &mut vec![false; atom.members().len()],
                then,
            ),
            Term::Link(link) => self.sequence(&link.members, atom.members(), Run::List, then),
            Term::Choice(choices) => choices
                .iter()
                .try_for_each(|choice| self.each_fit(choice, atom, then)),
            Term::Glob(glob) => self.take_run(
                *glob,
                std::slice::from_ref(atom),
                if atom.shim_value().is_some() {
                    Run::Values
                } else {
                    Run::List
                },
                then,
            ),
            Term::Named(variable, inner) => self.each_fit(inner, atom, &mut |this| {
                this.each_fit(&Term::Variable(*variable), atom, then)
            }),
            Term::Scope { term, original } => self.each_fit(term, atom, &mut |this| {
                let bindings: Vec<Binding<'_>> = this.bindings(0..this.run.pattern.columns);
                if substitute(original, &bindings)?.same_content(atom) {
                    then(this)
                } else {
                    Ok(())
                }
            }),
            Term::Values(ty, members) => self.fit_values(*ty, members, atom, then),
            _ => unreachable!("the term is simple"),
        }
    }

    fn fit_values(&mut self, ty: Type, terms: &[Term], atom: &Atom, then: Then<'_>) -> Flow {
        let value = atom.shim_value().cloned().unwrap_or_else(|| atom.into());
        if !value.is_a(ty) {
            return Ok(());
        }
        match (members_of(self.context, &value)?, &value, terms) {
            (Some(members), ..) => {
                let atoms = members
                    .iter()
                    .cloned()
                    .map(Atom::from_value)
                    .collect::<Result<Vec<_>, _>>()?;
                self.sequence(
                    terms,
                    &atoms,
                    if ty.is_a(Link) {
                        Run::List
                    } else {
                        Run::Values
                    },
                    then,
                )
            }
            (_, Value::String(texts), [Term::Constant(node)])
                if texts[..] == [self.run.constants[*node].name()] =>
            {
                then(self)
            }
            (_, _, [only]) if !matches!(only, Term::Constant(_)) => self.each_fit(only, atom, then),
            _ => Ok(()),
        }
    }

    /// Matches members in order. A Glob tries its longest run first.
    fn sequence(&mut self, terms: &[Term], atoms: &[Atom], run: Run, then: Then<'_>) -> Flow {
        match (terms, atoms) {
            ([], []) => then(self),
            ([Term::Glob(glob), later @ ..], _) => {
                let (least, most) = self.run.pattern.variables[*glob]
                    .lengths
                    .clone()
                    .into_inner();
                let fixed = later
                    .iter()
                    .filter(|term| !matches!(term, Term::Glob(_)))
                    .count();
                let Some(longest) = atoms.len().checked_sub(fixed) else {
                    return Ok(());
                };
                let shortest = if fixed == later.len() { longest } else { 0 };
                (shortest.max(least)..=longest.min(most))
                    .rev()
                    .try_for_each(|len| {
                        // A run is costly to take, so the member after it is looked at first.
                        if let (Some(Term::Constant(next)), Some(atom)) =
                            (later.first(), atoms.get(len))
                            && !self.run.same(&self.run.constants[*next], atom)
                            && !atom.is_a(FunctionLink)
                        {
                            return Ok(());
                        }
                        self.take_run(*glob, &atoms[..len], run, &mut |this| {
                            deep(|| this.sequence(later, &atoms[len..], run, then))
                        })
                    })
            }
            ([term, later @ ..], [atom, rest @ ..]) => self.each_fit(term, atom, &mut |this| {
                deep(|| this.sequence(later, rest, run, then))
            }),
            _ => Ok(()),
        }
    }

    /// Gives each term a member that no other has. A Glob, which is last, takes the rest.
    fn permute(
        &mut self,
        terms: &[Term],
        atoms: &[Atom],
        taken: &mut Vec<bool>,
        then: Then<'_>,
    ) -> Flow {
        let Some((term, later)) = terms.split_first() else {
            return then(self);
        };
        if let Term::Glob(glob) = term {
            let rest: Vec<Atom> = atoms
                .iter()
                .zip(&*taken)
                .filter(|(_, taken)| !**taken)
                .map(|(atom, _)| atom.clone())
                .collect();
            return self.take_run(*glob, &rest, Run::Unordered, then);
        }
        for (at, atom) in atoms.iter().enumerate() {
            // Equal members lie side by side, and only the first free one is tried.
            if taken[at] || (at > 0 && !taken[at - 1] && atoms[at - 1].same_content(atom)) {
                continue;
            }
            self.tick()?;
            taken[at] = true;
            let flow = self.each_fit(term, atom, &mut |this| {
                deep(|| this.permute(later, atoms, taken, then))
            });
            taken[at] = false;
            flow?;
        }
        Ok(())
    }

    fn take_run(&mut self, glob: usize, atoms: &[Atom], run: Run, then: Then<'_>) -> Flow {
        self.tick()?;
        let variable = &self.run.pattern.variables[glob];
        if !variable.lengths.contains(&atoms.len())
            || !variable.restriction.admits_run(atoms)
            || atoms.iter().any(|atom| self.variable_refuses(glob, atom))
        {
            return Ok(());
        }
        let wrapped = match run {
            Run::List => Atom::unchecked_link(ListLink, atoms),
            Run::Unordered => Atom::unchecked_link(UnorderedLink, atoms),
            Run::Values => Atom::shim(Value::Link(atoms.iter().map(Atom::to_value).collect())),
        }?;
        if let Some(earlier) = self.grounding(glob) {
            let is_same = match (
                earlier.is_a(UnorderedLink) || wrapped.is_a(UnorderedLink),
                earlier.shim_value(),
            ) {
                (true, None) => Atom::unchecked_link(UnorderedLink, earlier.members())?
                    .same_content(&Atom::unchecked_link(UnorderedLink, atoms)?),
                _ => earlier.to_value() == wrapped.to_value(),
            };
            return if is_same { then(self) } else { Ok(()) };
        }
        let mark = self.mark();
        self.bind_and_hold(glob, wrapped);
        let flow = then(self);
        self.undo(mark);
        flow
    }
}
