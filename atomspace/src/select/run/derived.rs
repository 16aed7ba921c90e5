//! Loads the facts of derived relations, and sources that are read only where they have changed.

use std::sync::Arc;
use std::time::Instant;

use relation::{Clause, Relation, Role, Variable, VariableSet};
use smallvec::SmallVec;

use super::Run;
use super::ids::is_atom;
use super::load::{Loader, without_repeats};
use super::log::Origin;
use crate::error::Result;
use crate::select::Cell;
use crate::select::error::{Fault, Span};
use crate::select::rules::{Anchor, Found, Reader, RelationId};
use crate::select::syntax::{AtomIndex, Fact, Group, Source, Term};
use crate::store::Atom;

/// What has changed in one source.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// Links that may be stored facts, or the subjects of an attribute.
    Atoms(&'a [Atom]),
    /// Rows of a derived relation.
    Rows(&'a Found),
}

impl<'a> Run<'a> {
    /// The relation and the members, if a term is a fact of a derived relation.
    pub fn derived<'t>(&self, term: &'t Term) -> Option<(RelationId, &'t [Term])> {
        let reader = self.reader?;
        let (AtomIndex(label), members) = term.as_edge()?;
        let label = &self.atoms[label];
        let relation = reader.program().find(label.atom.name());
        Some((relation.filter(|_| label.has_rules)?, members))
    }

    fn reader(&self) -> &'a Reader<'a> {
        self.reader.expect("only a reader gives derived relations")
    }

    pub(super) fn change_at(&self, span: &Span) -> Option<Change<'a>> {
        let (place, change) = self.change?;
        (place == span.start).then_some(change)
    }

    pub(super) fn has_changed(&self, source: &Source) -> bool {
        source
            .span()
            .is_some_and(|span| self.change_at(span).is_some())
    }

    /// The branch that has the changed source, or else all of them.
    pub(super) fn open_branches<'g>(&self, branches: &'g [Group]) -> &'g [Group] {
        let place = self.change.map(|(place, _)| place);
        let changed = place.and_then(|place| branches.iter().find(|own| own.has_source_at(place)));
        changed.map_or(branches, std::slice::from_ref)
    }

    /// The variables of a fact that can only be atoms.
    pub(super) fn atom_variables(&self, fact: &Fact) -> VariableSet {
        let Some((relation, members)) = self.derived(&fact.term) else {
            return fact.variables();
        };
        let columns = members
            .iter()
            .zip(&self.reader().program()[relation].has_cells);
        let atoms = columns.filter(|(_, has_cells)| !**has_cells);
        atoms
            .filter_map(|(member, _)| member.as_variable())
            .collect()
    }

    /// Refuses a relation whose rules are wrong, or that has another number of members.
    pub(super) fn check_use(&self, relation: RelationId, arity: usize, span: &Span) -> Result<()> {
        let program = self.reader().program();
        program.check(relation)?;
        program[relation]
            .check_arity(arity)
            .map_err(|fault| self.error(span, fault))
    }

    /// The number of a group's matches, if it is one derived fact that all rows match.
    pub(super) fn count_derived(&self, group: &Group) -> Result<Option<u64>> {
        let ([Source::Fact(fact)], [], []) = (&*group.sources, &*group.tests, &*group.stages)
        else {
            return Ok(None);
        };
        match self.derived(&fact.term) {
            Some((relation, members))
                if self.change.is_none()
                    && fact.link.is_none()
                    && members.iter().all(|member| member.as_variable().is_some())
                    && fact.variables().len() == members.len() =>
            {
                self.check_use(relation, members.len(), &fact.span)?;
                self.reader().count(relation)
            }
            _ => Ok(None),
        }
    }

    /// At least the rows that have one of the anchor's atoms, with this run's ids.
    pub(super) fn read_derived(
        &self,
        relation: RelationId,
        anchor: Option<Anchor<'_>>,
        span: &Span,
    ) -> Result<Arc<Relation>> {
        let found = match self.change_at(span) {
            Some(Change::Rows(found)) => found.clone(),
            _ => self.reader().read(relation, anchor)?,
        };
        let has_cells = &self.reader().program()[relation].has_cells;
        if !has_cells.contains(&true) {
            return Ok(found.rows);
        }
        let mut columns = Vec::new();
        for ids in found.rows.columns() {
            columns.push(self.dictionary.adopt(&found.cells, ids, &self.budget)?);
        }
        Ok(Arc::new(Relation::new(columns)))
    }

    /// The ids that a constant matches in a column: its atom's, and perhaps its own as a cell.
    fn ids_of_constant(&self, atom: AtomIndex, has_cells: bool) -> Result<Vec<u32>> {
        let mut ids = Vec::from_iter(self.id_of(atom));
        if has_cells {
            let written = self.written(atom);
            let number = Cell::from(self.atom(atom)).as_number();
            let cell = number.map_or(written.clone(), Cell::Number);
            ids.extend(self.dictionary.encode([cell], &self.budget)?);
        }
        Ok(ids)
    }
}

impl Loader<'_> {
    pub fn load_derived(
        &mut self,
        relation: RelationId,
        members: &[Term],
        link: Option<Variable>,
        span: &Span,
        role: Role,
    ) -> Result<()> {
        let start = Instant::now();
        let run = self.run;
        run.check_use(relation, members.len(), span)?;
        let definition = &run.reader().program()[relation];
        if link.is_some() {
            let name = definition.name.clone();
            let error = run.statement.error(span, Fault::NoLink { name });
            return Err(error
                .with_help("make what you need a member of its head")
                .into());
        }

        let mut given = SmallVec::<[(usize, Vec<u32>); 2]>::new();
        for (column, member) in members.iter().enumerate() {
            match member {
                Term::Atom(atom) => {
                    given.push((
                        column,
                        run.ids_of_constant(*atom, definition.has_cells[column])?,
                    ));
                }
                Term::Link(..) => {
                    let expected = "variables and nodes as the members of a derived fact";
                    return Err(run.error(span, Fault::Syntax { expected }));
                }
                Term::Variable(_) | Term::Any => {}
            }
        }

        let has_changed = run.change_at(span).is_some();
        let can_anchor = |column: usize| !has_changed && definition.is_key(column);
        let mut domain = Vec::new();
        let mut anchor =
            given
                .iter()
                .find(|(column, _)| can_anchor(*column))
                .map(|(column, ids)| Anchor {
                    column: *column,
                    ids,
                    is_selective: true,
                });
        let sizes = (0..members.len())
            .filter(|&column| can_anchor(column))
            .filter_map(|column| {
                let variable = members[column].as_variable()?;
                Some((
                    self.smallest_with(variable)?.0.relation.len(),
                    column,
                    variable,
                ))
            });
        if anchor.is_none()
            && let Some((_, column, variable)) = sizes.min()
            && let Some(smallest) = self.domain(variable)?
        {
            domain.extend(smallest.ids().iter().filter(|id| is_atom(**id)));
            anchor = Some(Anchor {
                column,
                ids: &domain,
                is_selective: smallest.is_selective,
            });
        }

        let mut rows = run.read_derived(relation, anchor, span)?;
        if !given.is_empty() {
            let columns = rows.columns();
            let matches = |row: usize| {
                given
                    .iter()
                    .all(|(column, ids)| ids.contains(&columns[*column][row]))
            };
            rows = Arc::new(rows.filter(matches));
        }
        self.clauses.push(without_repeats(Clause {
            role,
            is_selective: has_changed || anchor.is_some_and(|anchor| anchor.is_selective),
            ..Clause::new(&rows, members.iter().map(Term::as_variable))
        }));
        self.log(span, Origin::Derived, start);
        Ok(())
    }
}
