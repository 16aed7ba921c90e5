//! Matches one term against one atom, in every way that it can.
//!
//! A simple term matches in at most one way, and is matched by plain recursion. The others need
//! backtracking: over the lengths of a Glob, the permutations of an unordered link, or the
//! alternatives of a Choice.

use super::search::{Flow, OnSolution, Search};
use crate::error::Result;
use crate::query::compile::{LinkTerm, Term};
use crate::query::ids::VariableId;
use crate::query::substitute;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

/// What the members that a Glob takes are wrapped in, to make its grounding.
#[derive(Clone, Copy)]
enum Wrapper {
    List,
    Unordered,
    LinkValue,
}

impl Search<'_, '_> {
    /// Calls `then` for each way in which the term matches the atom.
    #[inline]
    pub fn match_term(&mut self, term: &Term, atom: &Atom, then: OnSolution<'_>) -> Flow {
        let may_execute = self.run.pattern.executes_parts && atom.is_a(FunctionLink);
        if !term.is_simple() {
            return deep(|| match term {
                Term::Link(link) if may_execute && link.ty != atom.atom_type() => {
                    self.match_result(term, atom, then)
                }
                Term::Values(ty, _) if may_execute && !atom.is_a(*ty) => {
                    self.match_result(term, atom, then)
                }
                _ => self.match_with_backtracking(term, atom, then),
            });
        }

        let point = self.choice_point();
        let is_match = self.matches_simple(term, atom);
        let flow = if is_match { then(self) } else { Ok(()) };
        self.backtrack(point);
        if !is_match && may_execute {
            return self.match_result(term, atom, then);
        }
        flow
    }

    /// Executes a part of a Filter's input that does not match, and tries its result.
    fn match_result(&mut self, term: &Term, part: &Atom, then: OnSolution<'_>) -> Flow {
        let result = Atom::from_value(self.executor.execute_part(part)?)?;
        if !term.is_simple() {
            return self.match_with_backtracking(term, &result, then);
        }

        let point = self.choice_point();
        let is_match = self.matches_simple(term, &result);
        let flow = if is_match { then(self) } else { Ok(()) };
        self.backtrack(point);
        flow
    }

    /// Matches a simple term. The caller must backtrack, even if it fails.
    #[inline]
    fn matches_simple(&mut self, term: &Term, atom: &Atom) -> bool {
        match term {
            Term::Constant(constant) => self.run.are_same(&self.run.constants[*constant], atom),
            Term::Variable(variable) => self.ground(*variable, atom),
            _ => self.matches_compound(term, atom),
        }
    }

    /// The recursive cases of [`Self::matches_simple`], apart so that the others can be inlined.
    fn matches_compound(&mut self, term: &Term, atom: &Atom) -> bool {
        match term {
            Term::Link(link) => {
                let members = atom.members();
                if !self.has_type_of(link, atom) || members.len() != link.members.len() {
                    return false;
                }
                let mut pairs = link.members.iter().zip(members);
                pairs.all(|(term, member)| self.matches_simple(term, member))
            }
            Term::Wildcard(restriction) => {
                restriction.admits(atom)
                    && !self.run.refuses(restriction.names_pattern_parts(), atom)
            }
            Term::Named(variable, term) => {
                self.matches_simple(term, atom) && self.ground(*variable, atom)
            }
            _ => unreachable!("the term is not simple"),
        }
    }

    /// Whether an atom has a link term's type. A State with a free variable counts as no State.
    #[inline]
    fn has_type_of(&self, link: &LinkTerm, atom: &Atom) -> bool {
        if atom.atom_type() != link.ty {
            return false;
        }
        let is_state_pattern =
            link.ty == StateLink && atom.is_open() && !self.run.is_filter && !atom.is_closed();
        !is_state_pattern
    }

    /// Grounds a variable by an atom, or checks that its grounding is that atom.
    #[inline]
    fn ground(&mut self, variable: VariableId, atom: &Atom) -> bool {
        let run = self.run;
        if let Some(id) = self.bound[variable] {
            return id == atom.id()
                || (!run.has_unique_ids
                    && Atom::from_id(id).is_some_and(|earlier| run.are_same(&earlier, atom)));
        }
        if !run.pattern.variables[variable].restriction.admits(atom)
            || run.variable_refuses(variable, atom)
        {
            return false;
        }
        if run.has_unique_ids || run.is_filter {
            self.bind(variable, atom.id());
            return true;
        }

        // A row holds the copy that the space sees, so that equal groundings have equal ids.
        let visible = match run.space.find(atom) {
            Some(copy) => copy,
            None if !atom.is_stored() || atom.is_a(AtomSpace) => atom.clone(),
            None => return false,
        };
        self.bind_owned(variable, visible);
        true
    }

    fn match_with_backtracking(&mut self, term: &Term, atom: &Atom, then: OnSolution<'_>) -> Flow {
        self.tick()?;
        match term {
            Term::Link(link) => self.match_link(link, atom, then),
            Term::Choice(alternatives) => {
                for alternative in alternatives {
                    self.match_term(alternative, atom, then)?;
                }
                Ok(())
            }
            Term::Glob(glob) => {
                let wrapper = match atom.shim_value() {
                    Some(_) => Wrapper::LinkValue,
                    None => Wrapper::List,
                };
                self.match_glob(*glob, std::slice::from_ref(atom), wrapper, then)
            }
            Term::Named(variable, inner) => self.match_term(inner, atom, &mut |search| {
                search.match_term(&Term::Variable(*variable), atom, then)
            }),
            Term::Scope { term, original } => self.match_term(term, atom, &mut |search| {
                let bindings = search.bindings(search.run.pattern.column_ids());
                let is_equivalent = substitute(original, &bindings)?.same_content(atom);
                if is_equivalent { then(search) } else { Ok(()) }
            }),
            Term::Values(ty, members) => self.match_values(*ty, members, atom, then),
            _ => unreachable!("the term is simple"),
        }
    }

    fn match_link(&mut self, link: &LinkTerm, atom: &Atom, then: OnSolution<'_>) -> Flow {
        let members = atom.members();
        if !self.has_type_of(link, atom) || (!link.has_glob && link.members.len() != members.len())
        {
            return Ok(());
        }
        if link.is_unordered {
            let mut is_taken = vec![false; members.len()];
            self.match_in_any_order(&link.members, members, &mut is_taken, then)
        } else {
            self.match_in_order(&link.members, members, Wrapper::List, then)
        }
    }

    /// Matches the members of a value, which comes wrapped in a shim unless it is an atom.
    fn match_values(
        &mut self,
        ty: Type,
        terms: &[Term],
        atom: &Atom,
        then: OnSolution<'_>,
    ) -> Flow {
        let value = atom.to_value();
        if !value.is_a(ty) {
            return Ok(());
        }

        if let Some(members) = self.executor.members_of(&value)? {
            let members = members.iter().cloned().map(Atom::from_value);
            let members: Vec<Atom> = members.collect::<Result<_>>()?;
            let wrapper = if ty.is_a(Link) {
                Wrapper::List
            } else {
                Wrapper::LinkValue
            };
            return self.match_in_order(terms, &members, wrapper, then);
        }

        match (terms, &value) {
            ([Term::Constant(node)], Value::String(texts))
                if texts[..] == [self.run.constants[*node].name()] =>
            {
                then(self)
            }
            ([Term::Constant(_)], _) => Ok(()),
            ([only], _) => self.match_term(only, atom, then),
            _ => Ok(()),
        }
    }

    fn match_in_order(
        &mut self,
        terms: &[Term],
        atoms: &[Atom],
        wrapper: Wrapper,
        then: OnSolution<'_>,
    ) -> Flow {
        match (terms, atoms) {
            ([], []) => then(self),
            ([Term::Glob(glob), later @ ..], _) => {
                self.match_each_length(*glob, later, atoms, wrapper, then)
            }
            ([term, later @ ..], [atom, rest @ ..]) => self.match_term(term, atom, &mut |search| {
                deep(|| search.match_in_order(later, rest, wrapper, then))
            }),
            _ => Ok(()),
        }
    }

    /// Gives a Glob each possible number of the first atoms, longest first, and `later` the rest.
    fn match_each_length(
        &mut self,
        glob: VariableId,
        later: &[Term],
        atoms: &[Atom],
        wrapper: Wrapper,
        then: OnSolution<'_>,
    ) -> Flow {
        let needed_later = later.iter().filter(|term| !term.is_glob()).count();
        let Some(available) = atoms.len().checked_sub(needed_later) else {
            return Ok(());
        };
        let allowed = &self.run.pattern.variables[glob].lengths;
        let longest = available.min(*allowed.end());
        let mut shortest = *allowed.start();
        if needed_later == later.len() {
            // The last Glob must take all that the others leave.
            shortest = shortest.max(available);
        }

        for len in (shortest..=longest).rev() {
            let (taken, rest) = atoms.split_at(len);
            // Wrapping the members is costly, so a constant after the Glob is checked first.
            if let (Some(Term::Constant(constant)), Some(next)) = (later.first(), rest.first())
                && !self.run.are_same(&self.run.constants[*constant], next)
                && !next.is_a(FunctionLink)
            {
                continue;
            }
            self.match_glob(glob, taken, wrapper, &mut |search| {
                deep(|| search.match_in_order(later, rest, wrapper, then))
            })?;
        }
        Ok(())
    }

    /// Gives each term a member that no other has. A Glob comes last, and takes the rest.
    fn match_in_any_order(
        &mut self,
        terms: &[Term],
        atoms: &[Atom],
        is_taken: &mut [bool],
        then: OnSolution<'_>,
    ) -> Flow {
        let Some((term, later)) = terms.split_first() else {
            return then(self);
        };
        if let Term::Glob(glob) = term {
            let mut rest = Vec::new();
            for (atom, &is_taken) in atoms.iter().zip(is_taken.iter()) {
                if !is_taken {
                    rest.push(atom.clone());
                }
            }
            return self.match_glob(*glob, &rest, Wrapper::Unordered, then);
        }

        for (position, atom) in atoms.iter().enumerate() {
            if is_taken[position] {
                continue;
            }
            // Equal members lie side by side, and only the first free one is tried.
            if position > 0 && !is_taken[position - 1] && atoms[position - 1].same_content(atom) {
                continue;
            }
            self.tick()?;
            is_taken[position] = true;
            let flow = self.match_term(term, atom, &mut |search| {
                deep(|| search.match_in_any_order(later, atoms, is_taken, then))
            });
            is_taken[position] = false;
            flow?;
        }
        Ok(())
    }

    /// Matches a Glob against exactly these atoms.
    fn match_glob(
        &mut self,
        glob: VariableId,
        atoms: &[Atom],
        wrapper: Wrapper,
        then: OnSolution<'_>,
    ) -> Flow {
        self.tick()?;
        let run = self.run;
        let variable = &run.pattern.variables[glob];
        if !variable.lengths.contains(&atoms.len())
            || !variable.restriction.admits_run(atoms)
            || atoms.iter().any(|atom| run.variable_refuses(glob, atom))
        {
            return Ok(());
        }

        let wrapped = match wrapper {
            Wrapper::List => Atom::unchecked_link(ListLink, atoms)?,
            Wrapper::Unordered => Atom::unchecked_link(UnorderedLink, atoms)?,
            Wrapper::LinkValue => {
                Atom::shim(Value::Link(atoms.iter().map(Atom::to_value).collect()))?
            }
        };
        if let Some(earlier) = self.grounding(glob) {
            let is_same = is_same_run(&earlier, &wrapped, atoms)?;
            return if is_same { then(self) } else { Ok(()) };
        }

        let point = self.choice_point();
        self.bind_owned(glob, wrapped);
        let flow = then(self);
        self.backtrack(point);
        flow
    }
}

/// Whether a Glob's `earlier` grounding has the same members as `wrapped`, which holds `atoms`.
/// Their order counts only if both have one.
fn is_same_run(earlier: &Atom, wrapped: &Atom, atoms: &[Atom]) -> Result<bool> {
    let is_unordered = earlier.is_a(UnorderedLink) || wrapped.is_a(UnorderedLink);
    if !is_unordered || earlier.shim_value().is_some() {
        return Ok(earlier.to_value() == wrapped.to_value());
    }
    let earlier = Atom::unchecked_link(UnorderedLink, earlier.members())?;
    Ok(earlier.same_content(&Atom::unchecked_link(UnorderedLink, atoms)?))
}
