//! Compiles atoms into [`Term`]s, and numbers the variables and constants of one pattern.
//!
//! A subtree that can match only itself becomes one constant. The functions here that return
//! `Option<Term>` give `None` for such a subtree, so that the largest one is found.

use super::term::{LinkTerm, Term};
use crate::error::{Error, Result};
use crate::limits::{MAX_PATTERN_TERMS, MAX_TERM_DEPTH};
use crate::query::ids::{ConstantId, IdVec, TableId, VariableId};
use crate::stack::deep;
use crate::store::scope::{Restriction, Scope, Variable, free_variables};
use crate::store::{Atom, ByContent};
use crate::types::{self, *};
use crate::value::Value;

/// What the terms will be matched against.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Atoms,
    /// A Filter's input. Types are wildcards there, and values can be matched.
    FilterInput,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Unquoted,
    Quoted,
}

pub(super) struct TermCompiler {
    pub target: Target,
    pub variables: IdVec<VariableId, Variable>,
    pub constants: IdVec<ConstantId, Atom>,
    /// The variables that are meant to match patterns, and not only facts.
    pub meta_variables: Vec<VariableId>,
    /// The variables that are in scope, by their node.
    in_scope: foldhash::HashMap<ByContent, VariableId>,
    terms_compiled: usize,
    /// How many links lie around the present term.
    depth: usize,
}

/// The compiled members of a link.
struct Members {
    terms: Vec<Term>,
    /// Whether the link can match only itself.
    are_constant: bool,
}

impl TermCompiler {
    /// `parameters` become the first constants. A shim that holds a number refers to one of them.
    pub fn new(variables: Vec<Variable>, parameters: Vec<Atom>, target: Target) -> Self {
        let variables: IdVec<VariableId, Variable> = variables.into();
        let mut in_scope = foldhash::HashMap::default();
        let mut meta_variables = Vec::new();
        for id in variables.ids() {
            in_scope.insert(ByContent(variables[id].node.clone()), id);
            if variables[id].restriction.names_pattern_parts() {
                meta_variables.push(id);
            }
        }
        Self {
            target,
            variables,
            constants: parameters.into(),
            meta_variables,
            in_scope,
            terms_compiled: 0,
            depth: 0,
        }
    }

    /// The variable that an atom stands for, if it is one that is in scope.
    pub fn variable_of(&self, atom: &Atom) -> Option<VariableId> {
        if !atom.is_a(VariableNode) {
            return None;
        }
        self.in_scope.get(&ByContent(atom.clone())).copied()
    }

    /// Adds an untyped variable that is no column of the query.
    pub fn add_hidden_variable(&mut self, name: &str) -> Result<VariableId> {
        let node = Atom::node(VariableNode, name)?;
        Ok(self.variables.push(Variable::untyped(node)))
    }

    /// Counts one more term toward the limit.
    pub fn count_term(&mut self) -> Result<()> {
        self.terms_compiled += 1;
        if self.terms_compiled > MAX_PATTERN_TERMS {
            return Err(Error::Limit {
                what: "terms in a pattern",
                limit: MAX_PATTERN_TERMS,
            });
        }
        Ok(())
    }

    pub fn compile(&mut self, atom: &Atom) -> Result<Term> {
        let term = self.open_term(atom, Quoting::Unquoted)?;
        Ok(self.or_constant(term, atom))
    }

    fn or_constant(&mut self, term: Option<Term>, atom: &Atom) -> Term {
        match term {
            Some(term) => term,
            None => self.constant(atom),
        }
    }

    fn constant(&mut self, atom: &Atom) -> Term {
        Term::Constant(match self.shim_numbers(atom) {
            Some(&[parameter]) => ConstantId::new(parameter as usize),
            _ => self.constants.push(atom.clone()),
        })
    }

    /// The numbers in a shim. In a Filter's pattern they are data, and never a parameter.
    fn shim_numbers<'a>(&self, atom: &'a Atom) -> Option<&'a [f64]> {
        match self.target {
            Target::Atoms => atom.shim_value().and_then(Value::as_floats),
            Target::FilterInput => None,
        }
    }

    fn open_term(&mut self, atom: &Atom, quoting: Quoting) -> Result<Option<Term>> {
        self.count_term()?;
        let term = deep(|| match quoting {
            _ if self.shim_numbers(atom).is_some() => Ok(Some(self.constant(atom))),
            Quoting::Unquoted => self.unquoted_term(atom),
            Quoting::Quoted => match (atom.atom_type(), atom.members()) {
                (types::UnquoteLink, [inner]) => self.requoted(inner, Quoting::Unquoted).map(Some),
                _ => self.link(atom, Quoting::Quoted),
            },
        })?;
        if term.is_some() && self.depth > MAX_TERM_DEPTH {
            return Err(Error::Limit {
                what: "links above a variable in a clause",
                limit: MAX_TERM_DEPTH,
            });
        }
        Ok(term)
    }

    fn unquoted_term(&mut self, atom: &Atom) -> Result<Option<Term>> {
        let term = match (atom.atom_type(), atom.members()) {
            (types::QuoteLink, [inner]) => self.requoted(inner, Quoting::Quoted)?,
            (types::LocalQuoteLink, [inner]) if inner.is_link() => self.locally_quoted(inner)?,
            (types::ChoiceLink, alternatives) => {
                Term::Choice(self.members(alternatives, Quoting::Unquoted)?.terms)
            }
            (ty, _) if self.is_wildcard(ty) => Term::Wildcard(Restriction::of(atom)?),
            (types::LinkSignatureLink, [ty, members @ ..])
                if self.target == Target::FilterInput =>
            {
                let Some(ty) = ty.named_type() else {
                    return self.link(atom, Quoting::Unquoted);
                };
                Term::Values(ty, self.members(members, Quoting::Unquoted)?.terms)
            }
            (ty, _) if ty.is_a(ScopeLink) => return self.scope(atom),
            _ => match self.variable_of(atom) {
                Some(variable) if atom.is_a(GlobNode) => Term::Glob(variable),
                Some(variable) => Term::Variable(variable),
                None => return self.link(atom, Quoting::Unquoted),
            },
        };
        Ok(Some(term))
    }

    fn is_wildcard(&self, ty: Type) -> bool {
        ty == SignNode
            || ty == SignatureLink
            || (self.target == Target::FilterInput && ty.is_any(&[TypeNode, TypeChoice]))
    }

    /// Compiles the member of a Quote or an Unquote. Its variables match patterns on purpose.
    fn requoted(&mut self, inner: &Atom, quoting: Quoting) -> Result<Term> {
        let term = self.open_term(inner, quoting)?;
        let term = self.or_constant(term, inner);
        self.meta_variables.extend(term.variables());
        Ok(term)
    }

    /// Compiles the member of a LocalQuote as a plain link, whatever its type means elsewhere.
    fn locally_quoted(&mut self, link: &Atom) -> Result<Term> {
        let term = self.link(link, Quoting::Unquoted)?;
        let term = self.or_constant(term, link);
        if link.is_a(ScopeLink) {
            self.meta_variables.extend(term.variables());
        }
        Ok(term)
    }

    fn members(&mut self, members: &[Atom], quoting: Quoting) -> Result<Members> {
        self.depth += 1;
        let open_terms: Result<Vec<Option<Term>>> = members
            .iter()
            .map(|member| self.open_term(member, quoting))
            .collect();
        self.depth -= 1;

        let open_terms = open_terms?;
        let are_constant = open_terms.iter().all(Option::is_none);
        let mut terms = Vec::with_capacity(members.len());
        for (term, member) in open_terms.into_iter().zip(members) {
            terms.push(self.or_constant(term, member));
        }
        Ok(Members {
            terms,
            are_constant,
        })
    }

    /// Compiles an atom member by member. A node has none, and so is a constant.
    fn link(&mut self, link: &Atom, quoting: Quoting) -> Result<Option<Term>> {
        let constants_before = self.constants.len();
        let Members {
            terms: mut members,
            are_constant,
        } = self.members(link.members(), quoting)?;
        if are_constant {
            self.constants.truncate(constants_before);
            return Ok(None);
        }

        let ty = link.atom_type();
        let globs = members.iter().filter(|member| member.is_glob()).count();
        let is_unordered = ty.is_a(UnorderedSig) && (members.len() > 1 || globs > 0);
        if is_unordered && globs > 1 {
            let reason = format!(
                "{} has two Globs, but no order to tell them apart by",
                link.excerpt()
            );
            return Err(Error::malformed(ty, reason));
        }
        if is_unordered {
            // The most selective members go first, so that backtracking fails early.
            members.sort_by_key(|member| match member {
                Term::Constant(_) => 0,
                Term::Variable(_) | Term::Wildcard(_) => 2,
                Term::Glob(_) => 3,
                _ => 1,
            });
        }

        let is_simple =
            !is_unordered && self.target == Target::Atoms && members.iter().all(Term::is_simple);
        Ok(Some(Term::Link(Box::new(LinkTerm {
            ty,
            members,
            is_unordered,
            has_glob: globs > 0,
            is_simple,
        }))))
    }

    /// Compiles a scope inside a clause. Its own variables shadow the query's, and match any
    /// variable nodes.
    fn scope(&mut self, scope: &Atom) -> Result<Option<Term>> {
        let free = free_variables(&[scope]);
        if free.iter().all(|node| self.variable_of(node).is_none()) {
            return Ok(None);
        }

        let outer = self.in_scope.clone();
        for node in Scope::of(scope).variables() {
            let variable = self.add_hidden_variable(node.name())?;
            self.variables[variable].restriction = Restriction::Exactly(node.atom_type());
            self.meta_variables.push(variable);
            self.in_scope.insert(ByContent(node), variable);
        }
        let term = if scope.is_a(LambdaLink) {
            self.lambda(scope).map(Some)
        } else {
            self.link(scope, Quoting::Unquoted)
        };
        self.in_scope = outer;

        Ok(term?.map(|term| Term::Scope {
            term: Box::new(term),
            original: scope.clone(),
        }))
    }

    /// Compiles a Lambda. An equal one may be written with any declaration, or with none.
    fn lambda(&mut self, lambda: &Atom) -> Result<Term> {
        let declaration = self.add_hidden_variable("declaration")?;
        self.meta_variables.push(declaration);

        let mut forms = Vec::new();
        for mut members in [vec![Term::Variable(declaration)], Vec::new()] {
            let bodies = self.members(Scope::of(lambda).bodies, Quoting::Unquoted)?;
            members.extend(bodies.terms);
            forms.push(Term::Link(Box::new(LinkTerm {
                ty: lambda.atom_type(),
                members,
                is_unordered: false,
                has_glob: false,
                is_simple: false,
            })));
        }
        Ok(Term::Choice(forms))
    }
}
