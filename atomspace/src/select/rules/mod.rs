//! Rules: relations that are derived from others, and follow their changes.
//!
//! `program` reads a space's rules, and sorts their relations into *strata*: the strongly connected
//! components of their dependencies. A `reasoner` answers one question's reads. It finds a stratum's
//! rows in one of three ways:
//!
//! | When | How | Module |
//! |---|---|---|
//! | All rows are needed, and none is known | Semi-naive evaluation, on the join engine's fixed point if it can | `derive`, `plain` |
//! | They are known, and the space has changed | Delete and rederive | `maintain`, `changes` |
//! | Only the rows of some atoms are needed | Magic sets, made as the rules run | `demand` |
//!
//! All three run rules through an `evaluator`, and keep rows as `layered` relations.

mod agenda;
mod changes;
mod demand;
mod derive;
mod evaluator;
mod heights;
mod layered;
mod maintain;
mod monotone;
mod plain;
mod program;
mod proof;
mod prove;
mod reasoner;
mod rule;

use std::sync::Arc;

use relation::Relation;

use self::program::Program;
pub use self::program::{RelationId, has_rules};
pub use self::proof::{Proof, Step};
pub use self::prove::why;
pub use self::reasoner::{Anchor, Found, Reader, Reasoner};
use super::Cell;
use super::error::{Fault, SelectError};
use super::run::{Owners, Setting, is_atom};
use super::syntax::{AtomIndex, AtomRole, Constant, ExprKind, ParsedRule, with_parameters};
use crate::Context;
use crate::error::Result;
use crate::store::{Atom, AtomSpace, LinkRows};
use crate::types::{ConceptNode, DerivationLink, EdgeLink, PredicateNode, RuleTextNode};

/// Adds a rule to the context's space, from the text `(define-rule (RELATION MEMBER ...) CLAUSE ...)`.
/// A parameter is written `,name`. It returns the rule's atom, and extracting that removes the rule.
///
/// A rule that is wrong, by itself or beside the others, is refused and adds nothing.
pub fn define(context: &Context, text: &str, parameters: &[(&str, Cell)]) -> Result<Atom> {
    let text = with_parameters(text, parameters)?;
    let rule = Arc::new(ParsedRule::parse(&text)?);
    let mut members = vec![
        Atom::node(PredicateNode, &rule.name)?,
        Atom::node(RuleTextNode, &text)?,
    ];
    // As members, the head's constants are in the space for as long as the rule is.
    for member in &rule.head {
        let ExprKind::Atom(AtomIndex(index)) = member.kind else {
            continue;
        };
        let name = &rule.statement.atoms[index];
        let ty = match name.role {
            AtomRole::Member => ConceptNode,
            AtomRole::Node(ty) if !name.is_label() => ty,
            _ => continue,
        };
        let constant = match &name.constant {
            Constant::Literal(Cell::Text(name)) => Atom::node(ty, name)?,
            Constant::Literal(cell) if cell.as_number().is_some() => number_node(cell)?,
            _ => continue,
        };
        if !members.iter().any(|known| known.same_content(&constant)) {
            members.push(constant);
        }
    }

    let link = Atom::link(DerivationLink, &members)?;
    Program::check_new_rule(context.session(), context.space(), &link)?;
    context.space().add(&link)
}

/// The rules of a relation, or all rules of the space, by their texts. The second member of each
/// atom is a node whose name is the rule's text.
pub fn list(space: &AtomSpace, relation: Option<&str>) -> Vec<Atom> {
    let mut rules = program::rule_links(space);
    rules.retain(|rule| relation.is_none_or(|name| rule.members()[0].name() == name));
    rules
}

/// Removes the rules of a relation, and returns how many there were.
pub fn remove(space: &AtomSpace, relation: &str) -> Result<usize> {
    let rules = list(space, Some(relation));
    for rule in &rules {
        // The text is in no other link, and takes the rule with it.
        space.extract_recursive(&rule.members()[1])?;
    }
    Ok(rules.len())
}

/// Adds the facts that a relation's rules derive to the space, and returns how many it now has.
/// A member that is a number becomes a `Number`. The rules stay.
pub fn materialize(context: &Context, relation: &str) -> Result<usize> {
    let space = context.space();
    let isolation = space.isolate()?;
    let setting = Setting::of(context);
    let facts = DerivedFacts::read(&setting, relation, &[])?;
    let rows = facts.to_links(space, |cell| {
        let fault = Fault::WrongKind {
            expected: "atoms and numbers as the members of a stored fact",
            got: cell.describe(),
        };
        Err(SelectError::new(relation, &(0..relation.len()), fault).into())
    })?;
    drop(isolation);
    space.add_rows(rows)?;
    Ok(facts.rows.len())
}

fn number_node(cell: &Cell) -> Result<Atom> {
    Atom::number(cell.to_value().to_floats()?)
}

/// Facts of a derived relation, for those who read it outside a `select`.
pub(crate) struct DerivedFacts {
    name: String,
    pub rows: Arc<Relation>,
    found: Found,
    /// Whether some members may be no atoms.
    pub has_cells: bool,
    _owners: Owners,
}

impl DerivedFacts {
    /// At least the facts that have each `given` atom in its column.
    pub fn read(setting: &Setting<'_>, name: &str, given: &[(usize, Atom)]) -> Result<Self> {
        let reasoner = Reasoner::new(setting);
        let reader = reasoner.reader();
        let program = reader.program();
        let Some(relation) = program.find(name) else {
            let fault = Fault::WrongKind {
                expected: "a relation that rules derive",
                got: format!("`{name}`"),
            };
            let error = SelectError::new(name, &(0..0), fault);
            return Err(error.suggesting(name, program.names()).into());
        };
        program.check(relation)?;

        let definition = &program[relation];
        let known = given.iter().find(|(column, _)| definition.is_key(*column));
        let ids = Vec::from_iter(known.map(|(_, atom)| atom.id().number()));
        let anchor = known.map(|&(column, _)| Anchor {
            column,
            ids: &ids,
            is_selective: true,
        });
        let found = reader.read(relation, anchor)?;
        Ok(Self {
            name: name.into(),
            rows: Arc::clone(&found.rows),
            has_cells: definition.has_cells.contains(&true),
            _owners: reasoner.owners(),
            found,
        })
    }

    /// The facts as links, whose new members are added to `space`. `node_of` gives the member for a
    /// cell that is no atom and no number.
    pub fn to_links(
        &self,
        space: &AtomSpace,
        node_of: impl Fn(&Cell) -> Result<Atom>,
    ) -> Result<LinkRows> {
        let mut columns = Vec::new();
        for ids in self.rows.columns() {
            let mut atoms = Vec::with_capacity(ids.len());
            for &id in ids {
                atoms.push(match self.found.cells.decode(id) {
                    Cell::Atom(atom) => atom,
                    cell if cell.as_number().is_some() => number_node(&cell)?,
                    cell => node_of(&cell)?,
                });
            }
            columns.push(atoms);
        }
        for (ids, atoms) in self.rows.columns().iter().zip(&mut columns) {
            for (_, atom) in ids.iter().zip(atoms).filter(|(id, _)| !is_atom(**id)) {
                *atom = space.add(atom)?;
            }
        }
        let label = space.node(PredicateNode, &self.name)?;
        Ok(LinkRows::labelled(EdgeLink, vec![label], columns))
    }
}
