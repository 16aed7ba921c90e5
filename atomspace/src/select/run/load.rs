//! Makes a relation of each source of a group, with sideways information passing.
//!
//! Sources are loaded from the most selective on. The atoms that a loaded relation has for a
//! variable are its *domain*, and a later source reads only the rows that have one of those.

use std::sync::Arc;
use std::time::Instant;

use relation::{Clause, Relation, Role, Trie, Variable};
use smallvec::SmallVec;

use super::Run;
use super::derived::Change;
use super::log::{Entry, Origin};
use super::rows::Collector;
use crate::catalog::{Access, Anchor, Facts, Shape};
use crate::error::{Error, Result};
use crate::select::error::{Fault, Span};
use crate::select::syntax::{AtomIndex, AtomRole, Group, Source, Term};
use crate::store::Atom;
use crate::tuning::{MAX_FILTERED_ROWS, SEMI_JOIN_RATIO};
use crate::types::{EdgeLink, ListLink};

/// The relations of one group, so far.
pub struct Loader<'a> {
    pub run: &'a Run<'a>,
    pub clauses: Vec<Clause>,
}

/// A superset of what a variable can be.
pub struct Domain {
    trie: Arc<Trie>,
    pub is_selective: bool,
}

impl Domain {
    pub fn ids(&self) -> &[u32] {
        self.trie.keys()
    }
}

/// What a clause asks of one column of its shape.
#[derive(Clone, Copy)]
enum Leaf {
    Variable(Variable),
    Any,
    Given(u32),
}

impl<'a> Loader<'a> {
    /// The positive clause with this variable that has the fewest rows, and its column there.
    pub fn smallest_with(&self, variable: Variable) -> Option<(&Clause, usize)> {
        let positive = self
            .clauses
            .iter()
            .filter(|clause| clause.role == Role::Positive);
        let columns = positive.filter_map(|clause| Some((clause, clause.column_of(variable)?)));
        columns.min_by_key(|(clause, _)| clause.relation.len())
    }

    /// A bound on the size of a variable's domain, if a selection has given it one.
    pub fn selective_size(&self, variable: Variable) -> Option<usize> {
        let (clause, _) = self.smallest_with(variable)?;
        clause.is_selective.then(|| clause.relation.len())
    }

    pub fn domain(&self, variable: Variable) -> Result<Option<Domain>> {
        let Some((clause, column)) = self.smallest_with(variable) else {
            return Ok(None);
        };
        Ok(Some(Domain {
            trie: clause.relation.trie(&[column])?,
            is_selective: clause.is_selective,
        }))
    }

    /// Adds a positive clause. A variable may have several columns, which must then be equal.
    pub fn add(&mut self, relation: Relation, variables: &[Option<Variable>], is_selective: bool) {
        let clause = Clause::new(&Arc::new(relation), variables.iter().copied());
        self.clauses.push(without_repeats(Clause {
            is_selective,
            ..clause
        }));
    }

    /// Notes in the log that the last clause was loaded.
    pub fn log(&self, span: &Span, origin: Origin, start: Instant) {
        let rows = self
            .clauses
            .last()
            .map_or(0, |clause| clause.relation.len());
        self.run.log.lock().push(Entry::Load {
            span: span.clone(),
            origin,
            rows,
            time: start.elapsed(),
        });
    }

    /// Whether the join is already known to have no match.
    pub fn is_empty(&self) -> bool {
        self.clauses
            .iter()
            .any(|clause| clause.role == Role::Positive && clause.relation.is_empty())
    }

    /// What to load first is least. Within a class, the smaller comes first.
    pub fn priority(&self, source: &Source, is_indexed: bool) -> (u8, usize) {
        let atoms = &self.run.statement.atoms;
        if self.run.has_changed(source) {
            return (0, 0);
        }
        let has_constant = match source {
            Source::Atom { .. } | Source::Table(_) => return (0, 0),
            Source::Fact(fact) => fact.term.has_constant(atoms),
            Source::Path(path) => path.ends.iter().any(|end| end.has_constant(atoms)),
            Source::Attribute(_) | Source::Union(_) => false,
        };
        if has_constant {
            return (1, usize::from(matches!(source, Source::Path(_))));
        }
        let sizes = source
            .variables()
            .iter()
            .filter_map(|variable| self.selective_size(variable));
        match (sizes.min(), source) {
            (Some(size), _) => (2, size),
            _ if is_indexed => (3, 0),
            // A derived relation may be read only for the atoms of the others.
            (None, Source::Fact(fact)) => (4, self.run.derived(&fact.term).is_some().into()),
            (None, Source::Union(_)) => (4, 0),
            (None, Source::Attribute(_)) => (5, 0),
            (None, _) => (6, 0),
        }
    }

    pub fn load_atom(&mut self, variable: Variable, atom: AtomIndex) {
        let ids = Vec::from_iter(self.run.id_of(atom));
        self.add(Relation::new(vec![ids]), &[Some(variable)], true);
    }

    /// `link` is the variable of the link itself.
    pub fn load_fact(
        &mut self,
        term: &Term,
        link: Option<Variable>,
        span: &Span,
        role: Role,
    ) -> Result<()> {
        if let Some((relation, members)) = self.run.derived(term) {
            return self.load_derived(relation, members, link, span, role);
        }
        let start = Instant::now();
        let mut leaves = SmallVec::new();
        let Some(shape) = self.shape_of(term, &mut leaves) else {
            let variables = Vec::from_iter(
                (term.variables() | link.into_iter().collect())
                    .iter()
                    .map(Some)
                    .chain([None]),
            );
            let nothing = Arc::new(Relation::new(vec![Vec::new(); variables.len()]));
            self.clauses.push(Clause {
                role,
                ..Clause::new(&nothing, variables)
            });
            return Ok(());
        };
        if link.is_some() || leaves.is_empty() {
            leaves.push(link.map_or(Leaf::Any, Leaf::Variable));
        }

        let given = self.rarest_given(&shape, &leaves);
        let domain = if given.is_none() {
            self.smallest_domain(&leaves)?
        } else {
            None
        };
        let anchor = match (&given, &domain) {
            (Some((column, id)), _) => Some(Anchor {
                column: *column,
                ids: std::slice::from_ref(id),
                wants_links: link.is_some(),
            }),
            (None, Some((column, domain))) => Some(Anchor {
                column: *column,
                ids: domain.ids(),
                wants_links: link.is_some(),
            }),
            (None, None) => None,
        };
        let run = self.run;
        let monitor = run.runtime.monitor();
        let of_links = |links: &[Atom]| Facts::of_links(run.space, &shape, links.into(), monitor);
        let (facts, access) = match run.change_at(span) {
            Some(Change::Atoms(links)) => (Arc::new(of_links(links)?), Access::Lookup),
            _ => run.catalog.facts(run.space, &shape, anchor, monitor)?,
        };
        if facts.len() == 0 && run.change_at(span).is_none() {
            self.check_arity(term, &shape, span)?;
        }
        let all = Arc::clone(facts.relation(link.is_some()));
        run.keep_alive(facts);

        let variables = leaves.iter().map(|leaf| leaf.variable());
        let mut clause = Clause {
            is_selective: access == Access::Lookup,
            ..Clause::new(&all, variables.clone())
        };
        if given.is_some() {
            clause = select_given(clause, &leaves)?;
        } else if let Some(anchor) = anchor
            && access != Access::Lookup
            && anchor.ids.len() <= all.len() / SEMI_JOIN_RATIO
            && let Some(few) =
                all.select_any(anchor.column, anchor.ids, all.len() / SEMI_JOIN_RATIO)?
        {
            clause.relation = Arc::new(few);
            clause.is_selective = true;
        }

        let removed = run.reader.map_or(&[][..], |reader| reader.removed_links());
        if !removed.is_empty() && run.change_at(span).is_none() {
            let facts = of_links(removed)?;
            let mut old = Clause::new(facts.relation(link.is_some()), variables);
            old.is_selective = true;
            clause = union(clause, &select_given(old, &leaves)?);
        }
        self.clauses
            .push(without_repeats(Clause { role, ..clause }));
        self.log(span, Origin::Facts(access), start);
        Ok(())
    }

    /// Refuses a fact if its relation has facts, but none with so many members.
    fn check_arity(&self, term: &Term, shape: &Shape, span: &Span) -> Result<()> {
        let run = self.run;
        let Some((label @ AtomIndex(index), members)) = term.as_edge() else {
            return Ok(());
        };
        if run.statement.atoms[index].role != AtomRole::Relation
            || run.atoms[index].has_rules
            || shape.column_count() != members.len()
            || members
                .iter()
                .any(|member| matches!(member, Term::Link(..)))
        {
            return Ok(());
        }
        let least_arity = |sample_len| {
            let mut sample = Vec::new();
            run.space
                .append_some_incoming(run.atom(label), EdgeLink, sample_len, &mut sample);
            let arities = sample.iter().filter_map(|link| match link.members() {
                [_, list] if list.atom_type() == ListLink && !link.may_be_pattern() => {
                    Some(list.members().len())
                }
                _ => None,
            });
            arities.min()
        };
        let Some(expected) = least_arity(1) else {
            return Ok(());
        };
        let has_any = || {
            Ok::<_, Error>(
                run.catalog
                    .facts(run.space, shape, None, run.runtime.monitor())?
                    .0
                    .len()
                    > 0,
            )
        };
        if expected == members.len() || has_any()? {
            return Ok(());
        }
        let fault = Fault::Arity {
            name: run.atom(label).name().into(),
            // A relation may have several.
            expected: least_arity(100).unwrap_or(expected),
            got: members.len(),
        };
        Err(run.error(span, fault))
    }

    /// The shape of a term. `None` if it names an atom that the space lacks.
    pub fn shape(&self, term: &Term) -> Option<Shape> {
        self.shape_of(term, &mut SmallVec::new())
    }

    /// Like [`Self::shape`], and appends its columns to `leaves`.
    fn shape_of(&self, term: &Term, leaves: &mut SmallVec<[Leaf; 4]>) -> Option<Shape> {
        let leaf = match term {
            Term::Link(ty, members) => {
                let shapes = members.iter().map(|member| self.shape_of(member, leaves));
                return Some(Shape::Link(*ty, shapes.collect::<Option<_>>()?));
            }
            Term::Variable(variable) => Leaf::Variable(*variable),
            Term::Any => Leaf::Any,
            Term::Atom(atom @ AtomIndex(index)) => {
                let id = self.run.id_of(*atom)?;
                if self.run.statement.atoms[*index].is_label() {
                    return Some(Shape::Label(self.run.atom(*atom).clone()));
                }
                Leaf::Given(id)
            }
        };
        leaves.push(leaf);
        Some(Shape::Column)
    }

    /// The given atom with the smallest incoming set, and its column.
    fn rarest_given(&self, shape: &Shape, leaves: &[Leaf]) -> Option<(usize, u32)> {
        let mut given = leaves
            .iter()
            .enumerate()
            .filter_map(|(column, leaf)| match leaf {
                Leaf::Given(id) => Some((column, *id)),
                _ => None,
            });
        if given.clone().count() < 2 {
            return given.next();
        }
        given.min_by_key(|&(column, id)| {
            let atom = Atom::from_number(id)?;
            Some(
                self.run
                    .space
                    .estimate_incoming(&atom, *shape.enclosing(column).last()?),
            )
        })
    }

    fn smallest_domain(&self, leaves: &[Leaf]) -> Result<Option<(usize, Domain)>> {
        let mut best: Option<(usize, usize, Variable)> = None;
        for (column, leaf) in leaves.iter().enumerate() {
            if let Some(variable) = leaf.variable()
                && let Some(size) = self.selective_size(variable)
                && best.is_none_or(|(least, ..)| size < least)
            {
                best = Some((size, column, variable));
            }
        }
        let Some((_, column, variable)) = best else {
            return Ok(None);
        };
        Ok(self.domain(variable)?.map(|domain| (column, domain)))
    }

    /// All rows of a path's step. `None` if the space lacks its relation.
    pub fn edges(&self, step: &Term, span: &Span) -> Result<Option<Arc<Relation>>> {
        if let Some((relation, members)) = self.run.derived(step) {
            self.run.check_use(relation, members.len(), span)?;
            return self.run.read_derived(relation, None, span).map(Some);
        }
        let Some(shape) = self.shape(step) else {
            return Ok(None);
        };
        let run = self.run;
        let (facts, _) = run
            .catalog
            .facts(run.space, &shape, None, run.runtime.monitor())?;
        let edges = Arc::clone(facts.relation(false));
        run.keep_alive(facts);
        Ok(Some(edges))
    }

    /// Solves each branch, with the smallest selective domain as its input.
    pub fn load_union(&mut self, branches: &[Group]) -> Result<()> {
        let variables: Vec<Variable> = branches[0].binds.iter().collect();
        let leaves: Vec<Leaf> = variables.iter().copied().map(Leaf::Variable).collect();
        let mut input = None;
        if let Some((column, domain)) = self.smallest_domain(&leaves)? {
            let ids = Arc::new(Relation::new(vec![domain.ids().to_vec()]));
            input = Some(Clause {
                is_selective: true,
                ..Clause::new(&ids, [variables[column]])
            });
        }

        let mut collector = Collector::new(self.run, &variables);
        for branch in self.run.open_branches(branches) {
            self.run
                .solve(branch, input.clone(), branch.binds, &mut collector)?;
        }
        let relation = Relation::new(collector.into_matches().batch.columns);
        let is_selective = input.is_some() || relation.len() <= MAX_FILTERED_ROWS;
        self.add(
            relation,
            &Vec::from_iter(variables.iter().copied().map(Some)),
            is_selective,
        );
        Ok(())
    }
}

impl Leaf {
    fn variable(self) -> Option<Variable> {
        match self {
            Self::Variable(variable) => Some(variable),
            Self::Any | Self::Given(_) => None,
        }
    }
}

/// Keeps the rows that have the given atoms.
fn select_given(clause: Clause, leaves: &[Leaf]) -> Result<Clause> {
    let mut given = SmallVec::<[usize; 4]>::new();
    let mut ids = SmallVec::<[u32; 4]>::new();
    let mut wanted = SmallVec::<[usize; 4]>::new();
    for (column, leaf) in leaves.iter().enumerate() {
        match *leaf {
            Leaf::Given(id) => {
                given.push(column);
                ids.push(id);
            }
            Leaf::Variable(_) => wanted.push(column),
            Leaf::Any => {}
        }
    }

    let all = &clause.relation;
    if clause.is_selective || all.len() <= MAX_FILTERED_ROWS {
        let columns = all.columns();
        let has_ids = |row: usize| {
            given
                .iter()
                .zip(&ids)
                .all(|(&column, &id)| columns[column][row] == id)
        };
        return Ok(Clause {
            relation: Arc::new(all.filter(has_ids)),
            is_selective: true,
            ..clause
        });
    }
    let relation = Arc::new(all.select(&given, &ids, &wanted)?);
    let mut variables: SmallVec<_> = wanted
        .iter()
        .map(|&column| clause.variables[column])
        .collect();
    variables.resize(relation.columns().len(), None);
    Ok(Clause {
        relation,
        variables,
        is_selective: true,
        ..clause
    })
}

/// The rows of two clauses that have the same variables in the same order.
fn union(clause: Clause, other: &Clause) -> Clause {
    let named = |clause: &Clause| -> Vec<Vec<u32>> {
        let columns = clause.relation.columns().iter().zip(&clause.variables);
        let named = columns.filter(|(_, variable)| variable.is_some());
        // A column of zeros keeps the rows of a clause that has no variable.
        let zeros = vec![0; clause.relation.len()];
        named.map(|(ids, _)| ids.clone()).chain([zeros]).collect()
    };
    if other.relation.is_empty() {
        return clause;
    }
    let variables = clause.variables.iter().copied().filter(Option::is_some);
    let variables: SmallVec<_> = variables.chain([None]).collect();
    Clause {
        relation: Arc::new(Relation::concat(
            variables.len(),
            &[&named(&clause), &named(other)],
        )),
        variables,
        ..clause
    }
}

/// Keeps the rows in which a variable's columns are equal, and leaves it only the first of them.
pub fn without_repeats(mut clause: Clause) -> Clause {
    for column in 1..clause.variables.len() {
        if let Some(variable) = clause.variables[column]
            && let Some(first) = clause.column_of(variable).filter(|first| *first < column)
        {
            let columns = clause.relation.columns();
            let equal = clause
                .relation
                .filter(|row| columns[first][row] == columns[column][row]);
            clause.relation = Arc::new(equal);
            clause.variables[column] = None;
        }
    }
    clause
}
