//! A data clause, compiled for matching.

use crate::error::{Error, Result};
use crate::limits::MAX_PATTERN_TERMS;
use crate::stack::deep;
use crate::store::scope::{Restriction, Scope, Variable};
use crate::store::{Atom, ByContent};
use crate::types::{self, *};

/// Numbers stand for variables and constants of the pattern.
pub enum Term {
    Constant(usize),
    Variable(usize),
    Glob(usize),
    Wildcard(Restriction),
    Link(Box<LinkTerm>),
    Choice(Vec<Term>),
    /// The variable is grounded by whatever the term matches.
    Named(usize, Box<Term>),
    /// Matches like the term, if the match is `original` with its variables filled in.
    Scope {
        term: Box<Term>,
        original: Atom,
    },
    /// A value of this type, with such members; or a string, like this node's name.
    Values(Type, Vec<Term>),
}

pub struct LinkTerm {
    pub ty: Type,
    pub members: Vec<Term>,
    pub is_unordered: bool,
    pub has_glob: bool,
    /// Whether it matches an atom in at most one way, which needs no backtracking.
    pub is_simple: bool,
}

impl Term {
    #[inline]
    pub fn is_simple(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::Wildcard(_) => true,
            Self::Link(link) => link.is_simple,
            Self::Named(_, term) => term.is_simple(),
            _ => false,
        }
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Link(link) => &link.members,
            Self::Choice(terms) | Self::Values(_, terms) => terms,
            Self::Named(_, term) | Self::Scope { term, .. } => std::slice::from_ref(term),
            _ => &[],
        }
    }

    /// Shows `visit` this term and all below it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.parts().iter().for_each(|part| part.walk(visit));
    }

    pub fn variable(&self) -> Option<usize> {
        if let Self::Variable(variable) | Self::Glob(variable) | Self::Named(variable, _) = self {
            Some(*variable)
        } else {
            None
        }
    }

    /// Each variable once, in order of appearance.
    pub fn variables(&self) -> Vec<usize> {
        let mut variables = Vec::new();
        self.walk(&mut |term| {
            variables.extend(term.variable().filter(|it| !variables.contains(it)))
        });
        variables
    }

    /// Those that every match grounds: not the ones that only some alternatives of a Choice have.
    pub fn certain_variables(&self) -> Vec<usize> {
        let mut variables = self.variables();
        variables.retain(|&variable| self.always_grounds(variable));
        variables
    }

    fn always_grounds(&self, variable: usize) -> bool {
        let mut parts = self.parts().iter();
        match self {
            Self::Choice(_) => parts.all(|part| part.always_grounds(variable)),
            _ => {
                self.variable() == Some(variable) || parts.any(|part| part.always_grounds(variable))
            }
        }
    }
}

/// Terms are matched by recursion, within the stack that `deep` keeps free.
const DEEPEST: usize = 64;

/// Numbers the variables and constants of one pattern.
pub struct Compiler {
    /// Those of the query, and then those that scopes in its clauses bind.
    pub variables: Vec<Variable>,
    pub constants: Vec<Atom>,
    /// The variables that are meant to match patterns, and not only facts.
    pub meta_variables: Vec<usize>,
    /// A Filter takes Types as wildcards, and can match values.
    pub is_for_filter: bool,
    numbers: foldhash::HashMap<ByContent, usize>,
    terms: usize,
    depth: usize,
}

impl Compiler {
    pub fn new(variables: Vec<Variable>, constants: Vec<Atom>, is_for_filter: bool) -> Self {
        let numbers = variables
            .iter()
            .map(|variable| ByContent(variable.node.clone()))
            .zip(0..)
            .collect();
        let is_meta = |&number: &usize| variables[number].restriction.names_pattern_parts();
        let meta_variables = (0..variables.len()).filter(is_meta).collect();
        Self {
            variables,
            constants,
            meta_variables,
            is_for_filter,
            numbers,
            terms: 0,
            depth: 0,
        }
    }

    pub fn number_of(&self, node: &Atom) -> Option<usize> {
        node.is_a(VariableNode)
            .then(|| self.numbers.get(&ByContent(node.clone())).copied())?
    }

    /// Counts one more part, and compiles it one level down.
    pub fn nested<T>(&mut self, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.terms += 1;
        if self.terms > MAX_PATTERN_TERMS {
            return Err(Error::Limit {
                what: "terms in a pattern",
                limit: MAX_PATTERN_TERMS,
            });
        }
        deep(|| compile(self))
    }

    pub fn term(&mut self, atom: &Atom) -> Result<Term> {
        self.open_term(atom, false)?
            .map_or_else(|| Ok(self.constant(atom)), Ok)
    }

    fn constant(&mut self, atom: &Atom) -> Term {
        // A template has a shim, which holds a number, for each constant that varies.
        if let (Some(&[number]), false) = (
            atom.shim_value().and_then(|it| it.as_floats()),
            self.is_for_filter,
        ) {
            return Term::Constant(number as usize);
        }
        self.constants.push(atom.clone());
        Term::Constant(self.constants.len() - 1)
    }

    /// `None` if the atom matches nothing but itself.
    fn open_term(&mut self, atom: &Atom, is_quoted: bool) -> Result<Option<Term>> {
        let term = self.nested(|this| this.special_or_link(atom, is_quoted))?;
        if term.as_ref().is_some_and(|_| self.depth > DEEPEST) {
            return Err(Error::Limit {
                what: "links above a variable in a clause",
                limit: DEEPEST,
            });
        }
        Ok(term)
    }

    fn special_or_link(&mut self, atom: &Atom, is_quoted: bool) -> Result<Option<Term>> {
        let is_wildcard = |ty: Type| {
            ty == SignNode
                || ty == SignatureLink
                || (self.is_for_filter && ty.is_any(&[TypeNode, TypeChoice]))
        };
        Ok(Some(match (atom.atom_type(), atom.members(), is_quoted) {
            (types::ValueShimLink, ..)
                if !self.is_for_filter
                    && atom.shim_value().is_some_and(|it| it.as_floats().is_some()) =>
            {
                self.constant(atom)
            }
            (types::QuoteLink, [inner], false) | (types::UnquoteLink, [inner], true) => {
                let term = self.open_term(inner, !is_quoted)?;
                self.meta_variables
                    .extend(term.iter().flat_map(Term::variables));
                term.unwrap_or_else(|| self.constant(inner))
            }
            (types::LocalQuoteLink, [inner], false) if inner.is_link() => {
                let term = self.link(inner, false)?;
                if inner.is_a(ScopeLink) {
                    self.meta_variables
                        .extend(term.iter().flat_map(Term::variables));
                }
                term.unwrap_or_else(|| self.constant(inner))
            }
            (_, _, true) => return self.link(atom, true),
            (types::ChoiceLink, choices, _) => Term::Choice(self.members(choices, false)?.0),
            (ty, ..) if is_wildcard(ty) => Term::Wildcard(Restriction::of(atom)?),
            (types::LinkSignatureLink, [ty, members @ ..], _)
                if self.is_for_filter && ty.named_type().is_some() =>
            {
                Term::Values(
                    ty.named_type().unwrap_or(LinkValue),
                    self.members(members, false)?.0,
                )
            }
            (ty, ..) if ty.is_a(ScopeLink) => return self.scope(atom),
            _ => match self.number_of(atom) {
                Some(variable) if atom.is_a(GlobNode) => Term::Glob(variable),
                Some(variable) => Term::Variable(variable),
                None => return self.link(atom, false),
            },
        }))
    }

    /// The terms, and whether any is more than its constant.
    fn members(&mut self, members: &[Atom], is_quoted: bool) -> Result<(Vec<Term>, bool)> {
        self.depth += 1;
        let open: Result<Vec<_>> = members
            .iter()
            .map(|member| self.open_term(member, is_quoted))
            .collect();
        self.depth -= 1;
        let open = open?;
        let is_open = open.iter().any(Option::is_some);
        Ok((
            open.into_iter()
                .zip(members)
                .map(|(term, member)| term.unwrap_or_else(|| self.constant(member)))
                .collect(),
            is_open,
        ))
    }

    fn link(&mut self, link: &Atom, is_quoted: bool) -> Result<Option<Term>> {
        let (ty, constants) = (link.atom_type(), self.constants.len());
        let (mut members, is_open) = self.members(link.members(), is_quoted)?;
        if !is_open {
            self.constants.truncate(constants);
            return Ok(None);
        }
        let globs = members
            .iter()
            .filter(|member| matches!(member, Term::Glob(_)))
            .count();
        let is_unordered = ty.is_a(UnorderedSig) && (members.len() > 1 || globs > 0);
        if is_unordered && globs > 1 {
            return Err(Error::malformed(
                ty,
                format!(
                    "{} has two Globs, but no order to tell them apart by",
                    link.excerpt()
                ),
            ));
        }
        if is_unordered {
            // The members with the fewest ways to match go first.
            members.sort_by_key(|member| match member {
                Term::Constant(_) => 0,
                Term::Variable(_) | Term::Wildcard(_) => 2,
                Term::Glob(_) => 3,
                _ => 1,
            });
        }
        let is_simple = !is_unordered && !self.is_for_filter && members.iter().all(Term::is_simple);
        Ok(Some(Term::Link(Box::new(LinkTerm {
            ty,
            members,
            is_unordered,
            has_glob: globs > 0,
            is_simple,
        }))))
    }

    /// An equal Lambda may be written with any declaration, or with none.
    fn lambda(&mut self, lambda: &Atom) -> Result<Option<Term>> {
        let (ty, bodies) = (lambda.atom_type(), Scope::of(lambda).bodies);
        let any = Term::Variable(self.variables.len());
        self.meta_variables.push(self.variables.len());
        self.variables
            .push(Variable::untyped(Atom::node(VariableNode, "declaration")?));
        let forms = [Some(any), None].map(|declaration| {
            let members = declaration
                .into_iter()
                .chain(self.members(bodies, false)?.0)
                .collect();
            let link = LinkTerm {
                ty,
                members,
                is_unordered: false,
                has_glob: false,
                is_simple: false,
            };
            Ok(Term::Link(Box::new(link)))
        });
        Ok(Some(Term::Choice(
            forms.into_iter().collect::<Result<_>>()?,
        )))
    }

    /// A scope's own variables match any variable nodes. They hide the query's.
    fn scope(&mut self, scope: &Atom) -> Result<Option<Term>> {
        let free = crate::store::scope::free_variables(&[scope]);
        if free.iter().all(|node| self.number_of(node).is_none()) {
            return Ok(None);
        }
        let outer = self.numbers.clone();
        for node in Scope::of(scope).variables() {
            self.numbers
                .insert(ByContent(node.clone()), self.variables.len());
            self.meta_variables.push(self.variables.len());
            let stand_in = Atom::node(VariableNode, node.name())?;
            self.variables.push(Variable {
                restriction: Restriction::Exactly(node.atom_type()),
                ..Variable::untyped(stand_in)
            });
        }
        let term = if scope.is_a(LambdaLink) {
            self.lambda(scope)
        } else {
            self.link(scope, false)
        };
        self.numbers = outer;
        Ok(term?.map(|term| Term::Scope {
            term: Box::new(term),
            original: scope.clone(),
        }))
    }
}
