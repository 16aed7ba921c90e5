//! Attributes: `value`, `name` and `type`.
//!
//! An attribute enters the join as the set of atoms that pass its tests, if it has any, or if
//! nothing else binds its atom. Its result is read afterwards, for the matches alone. Only a result
//! that other clauses share is a column of the join.

use std::ops::Bound;
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use relation::{Relation, Variable};

use super::Run;
use super::load::{Domain, Loader};
use super::log::Origin;
use super::rows::{Column, Rows};
use crate::catalog::is_fact;
use crate::error::Result;
use crate::select::Cell;
use crate::select::cell::Kind;
use crate::select::syntax::{Attribute, Comparison, Expr, Property};
use crate::select::value_index::{ValueRange, Wanted, owners};
use crate::store::Atom;
use crate::store::rows::lone_numbers;
use crate::tuning::FACTS_PER_TASK;
use crate::types::{self, Type};

/// An attribute, with the tests that read nothing but its atom and its result.
pub struct Filter<'a> {
    pub attribute: &'a Attribute,
    pub tests: Vec<&'a Expr>,
    /// Whether its result is a column of the join.
    pub is_joined: bool,
}

/// An atom that a filter did not rule out.
struct Passed {
    atom: Atom,
    cell: Cell,
    /// A test has failed with an error. That counts only if the atom is part of a match.
    is_undecided: bool,
}

impl Run<'_> {
    /// `None` if the attribute is undefined for the atom.
    pub(super) fn read_attribute(&self, property: Property, atom: &Atom) -> Result<Option<Cell>> {
        Ok(match property {
            Property::Value { key } => self.read_value(atom, self.atom(key))?,
            Property::Name => (!atom.is_link()).then(|| atom.name().into()),
            Property::TypeName => Some(atom.atom_type().short_name().into()),
            Property::IsA(ty) => atom.is_a(ty).then_some(Cell::Missing),
        })
    }

    /// The attribute of each row, if all are values of one number.
    pub(super) fn read_numbers(&self, attribute: &Attribute, rows: &Rows) -> Option<Vec<f64>> {
        match (attribute.property, rows.column(attribute.subject)?) {
            (Property::Value { key }, Column::Ids(ids)) => lone_numbers(ids, self.atom(key)),
            _ => None,
        }
    }

    fn read_value(&self, atom: &Atom, key: &Atom) -> Result<Option<Cell>> {
        // Most are one number, which is read without making a vector.
        let lone = |floats: &[f64]| (floats.len() == 1).then(|| Cell::Number(floats[0]));
        if let Some(number) = atom.peek_floats(key, lone) {
            return Ok(Some(number));
        }
        let cell = atom.value(key).map(Cell::of_value).transpose()?;
        Ok(cell.map(|cell| self.as_seen(cell)))
    }

    /// An atom that is a value joins with facts as the copy that the space sees.
    pub(super) fn as_seen(&self, cell: Cell) -> Cell {
        match &cell {
            Cell::Atom(atom) => self.space.find(atom).map_or(cell, Cell::Atom),
            _ => cell,
        }
    }

    /// The range that comparisons with constants give to a variable, if they are numbers or texts.
    pub(super) fn range_of(
        &self,
        variable: Option<Variable>,
        tests: &[&Expr],
    ) -> Option<ValueRange> {
        let mut range: Option<ValueRange> = None;
        for test in tests {
            let (comparison, constant) = match test.as_comparison() {
                Some((comparison, left, right)) if left.as_variable() == variable => {
                    (comparison, right)
                }
                Some((comparison, left, right)) if right.as_variable() == variable => {
                    (comparison.mirrored(), left)
                }
                _ => continue,
            };
            if variable.is_none()
                || comparison == Comparison::NotEqual
                || !constant.variables().is_empty()
            {
                continue;
            }
            let bound = self.eval_constant(constant).ok()?;
            let kind = bound.kind();
            let range = range.get_or_insert(ValueRange {
                kind,
                start: Bound::Unbounded,
                end: Bound::Unbounded,
            });
            if kind != range.kind || !matches!(kind, Kind::Number | Kind::Text) {
                return None;
            }
            match comparison {
                Comparison::Less => range.end = Bound::Excluded(bound),
                Comparison::AtMost => range.end = Bound::Included(bound),
                Comparison::Greater => range.start = Bound::Excluded(bound),
                Comparison::AtLeast => range.start = Bound::Included(bound),
                Comparison::Equal | Comparison::NotEqual => {
                    range.start = Bound::Included(bound.clone());
                    range.end = Bound::Included(bound);
                }
            }
        }
        range
    }
}

impl Filter<'_> {
    /// The range that an index can find. Names have one only for equality.
    pub fn indexed_range(&self, run: &Run<'_>) -> Option<ValueRange> {
        let range = run.range_of(self.attribute.object, &self.tests)?;
        match (self.attribute.property, &range.start) {
            (Property::Value { .. }, _) => Some(range),
            (Property::Name, Bound::Included(Cell::Text(_))) if range.start == range.end => {
                Some(range)
            }
            _ => None,
        }
    }

    /// Those that pass, in parts.
    fn apply_to_all(&self, run: &Run<'_>, atoms: Vec<Atom>) -> Result<Vec<Vec<Passed>>> {
        let apply = |atoms: Vec<Atom>| -> Result<Vec<Passed>> {
            run.runtime.monitor().check()?;
            let mut passed = Vec::new();
            for atom in atoms {
                passed.extend(self.apply(run, atom)?);
            }
            Ok(passed)
        };
        if atoms.len() <= FACTS_PER_TASK {
            return Ok(vec![apply(atoms)?]);
        }
        atoms
            .into_par_iter()
            .chunks(FACTS_PER_TASK)
            .map(apply)
            .collect()
    }

    fn apply(&self, run: &Run<'_>, atom: Atom) -> Result<Option<Passed>> {
        let Some(cell) = run.read_attribute(self.attribute.property, &atom)? else {
            return Ok(None);
        };
        let verdict = self.verdict(run, &cell, &atom);
        if verdict == Some(false) {
            return Ok(None);
        }
        let cell = if self.is_joined { cell } else { Cell::Missing };
        Ok(Some(Passed {
            atom,
            cell,
            is_undecided: verdict.is_none(),
        }))
    }

    /// Whether the tests hold for an atom and its result. `None` if only an error says that they
    /// do not.
    fn verdict(&self, run: &Run<'_>, cell: &Cell, atom: &Atom) -> Option<bool> {
        let scope = |variable| {
            if variable == self.attribute.subject {
                Cell::from(atom)
            } else {
                cell.clone()
            }
        };
        let mut verdict = Some(true);
        for test in &self.tests {
            match run.holds(test, &scope) {
                Ok(true) => {}
                Ok(false) => return Some(false),
                Err(_) => verdict = None,
            }
        }
        verdict
    }
}

impl Loader<'_> {
    /// Says whether the filter's tests are decided, so that matches need not be tested again.
    pub fn load_attribute(&mut self, filter: &Filter<'_>) -> Result<bool> {
        let start = Instant::now();
        let run = self.run;
        let (candidates, origin) = self.candidates(filter)?;
        let is_plain_scan = matches!(origin, Origin::Scan)
            && matches!(filter.attribute.property, Property::Value { .. })
            && filter.tests.is_empty()
            && !filter.is_joined;

        let mut atoms = Vec::new();
        let mut cells = Vec::new();
        let mut is_decided = true;
        if is_plain_scan {
            // The owners of a key all have a value.
            atoms = candidates;
        } else {
            for passed in filter.apply_to_all(run, candidates)?.into_iter().flatten() {
                atoms.push(passed.atom);
                cells.extend(filter.is_joined.then_some(passed.cell));
                is_decided &= !passed.is_undecided;
            }
        }
        let Attribute {
            subject,
            object,
            span,
            ..
        } = filter.attribute;
        let mut columns = vec![atoms.iter().map(|atom| atom.id().number()).collect()];
        let mut variables = vec![Some(*subject)];
        if filter.is_joined {
            columns.push(run.dictionary.encode(cells, &run.budget)?);
            variables.push(*object);
        }
        run.keep_alive(Arc::new(atoms));

        let is_selective = !filter.tests.is_empty() || self.selective_size(*subject).is_some();
        self.add(Relation::new(columns), &variables, is_selective);
        self.log(span, origin, start);
        Ok(is_decided)
    }

    /// The atoms to test: those of an index, of the atom's domain, or of a scan.
    fn candidates(&self, filter: &Filter<'_>) -> Result<(Vec<Atom>, Origin)> {
        let Run {
            space,
            value_indexes,
            ..
        } = *self.run;
        let property = filter.attribute.property;
        let subject = filter.attribute.subject;
        if self.selective_size(subject).is_none()
            && let Some(range) = filter.indexed_range(self.run)
        {
            let atoms = match (property, &range.start) {
                (Property::Value { key }, _) => {
                    value_indexes.candidates(space, self.run.atom(key), Wanted::Range(&range))
                }
                (_, Bound::Included(Cell::Text(name))) => {
                    let node_types = Type::all().filter(|ty| ty.is_a(types::Node));
                    node_types
                        .filter_map(|ty| space.find_node(ty, name))
                        .filter(|node| is_fact(space, node))
                        .collect()
                }
                _ => unreachable!("a name's range is one text"),
            };
            return Ok((atoms, Origin::Index));
        }

        let domain = self.domain(subject)?;
        let is_few = |domain: &Domain| domain.is_selective || domain.ids().len() <= FACTS_PER_TASK;
        if let Property::Value { key } = property
            && !filter.tests.is_empty()
            && !domain.as_ref().is_some_and(is_few)
        {
            let may_pass =
                |cell: &Cell, atom: &Atom| filter.verdict(self.run, cell, atom) != Some(false);
            let wanted = Wanted::Passing(&may_pass);
            let atoms = value_indexes.candidates(space, self.run.atom(key), wanted);
            return Ok((atoms, Origin::Scan));
        }

        if let Some(domain) = domain {
            return Ok((
                domain
                    .ids()
                    .iter()
                    .filter_map(|&id| Atom::from_number(id))
                    .collect(),
                Origin::Domain,
            ));
        }
        let mut atoms = match property {
            Property::Value { key } => {
                return Ok((owners(space, self.run.atom(key)), Origin::Scan));
            }
            Property::Name => Vec::from_iter(space.atoms_under(types::Node)),
            Property::TypeName => Vec::from_iter(space.atoms()),
            Property::IsA(ty) => Vec::from_iter(space.atoms_under(ty)),
        };
        atoms.retain(|atom| is_fact(space, atom));
        Ok((atoms, Origin::Scan))
    }
}
