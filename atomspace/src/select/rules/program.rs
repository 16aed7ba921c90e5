//! The rules of a space, checked and sorted into strata.
//!
//! A wrong rule spoils only its own stratum. So a question that does not depend on it is answered.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;

use parking_lot::Mutex;
use relation::{Relation, Variable};
use tensor::Monitor;
use tensor::algorithms::tarjan;

use super::maintain::Slot;
use super::monotone;
use super::rule::{Rule, Target, relation_name};
use crate::Session;
use crate::catalog::PerSpace;
use crate::error::Result;
use crate::select::error::{Fault, SelectError};
use crate::select::syntax::{ExprKind, Extremum, Group, ParsedRule, Source, Statement};
use crate::store::{Atom, AtomSpace, Interest, TypeFilter, ValueFilter, ViewSubscription};
use crate::tuning::MAX_CACHED_RULES;
use crate::types::{DerivationLink, PredicateNode, RuleTextNode, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RelationId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StratumId(usize);

#[derive(Default)]
pub struct Program {
    /// By name.
    definitions: Vec<Definition>,
    /// Each comes after those that it reads.
    strata: Vec<Stratum>,
}

/// A derived relation.
pub struct Definition {
    pub name: String,
    /// For each column, whether it may have cells that are no atoms.
    pub has_cells: Vec<bool>,
    /// With one, it keeps only the best row among those that agree in the other columns.
    pub(super) extremum: Option<Extremum>,
    pub(super) stratum: StratumId,
    /// Its place among the relations of its stratum.
    pub(super) position: usize,
}

/// Relations that depend on each other.
#[derive(Default)]
pub(super) struct Stratum {
    pub relations: Vec<RelationId>,
    pub rules: Vec<Rule>,
    /// The relations of other strata that its rules read.
    pub lower: Vec<RelationId>,
    links: Vec<Atom>,
    error: Option<SelectError>,
    /// Its rows, once they have been derived.
    pub slot: Arc<Slot>,
}

/// A session's programs.
#[derive(Default)]
struct Programs {
    by_space: PerSpace<(), Mutex<Option<Loaded>>>,
    parsed: Mutex<foldhash::HashMap<RuleKey, Arc<ParsedRule>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct RuleKey {
    text: Box<str>,
    /// A new type changes what its name means.
    type_count: usize,
}

struct Loaded {
    program: Arc<Program>,
    changes: ViewSubscription,
}

fn is_rule(link: &Atom) -> bool {
    let types = link.members().iter().map(Atom::atom_type);
    types.take(2).eq([PredicateNode, RuleTextNode])
}

/// Whether some rule derives the facts of this predicate.
pub fn has_rules(space: &AtomSpace, predicate: &Atom) -> bool {
    let mut links = Vec::new();
    if predicate.atom_type() == PredicateNode
        && space.estimate_incoming(predicate, DerivationLink) > 0
    {
        space.append_incoming(predicate, DerivationLink, &mut links);
    }
    links
        .iter()
        .any(|link| is_rule(link) && link.members()[0].same_content(predicate))
}

/// By their texts.
pub(super) fn rule_links(space: &AtomSpace) -> Vec<Atom> {
    let mut links = Vec::from_iter(space.atoms_of_type(DerivationLink));
    links.retain(is_rule);
    links.sort_by(|left, right| left.members()[1].name().cmp(right.members()[1].name()));
    links
}

impl Programs {
    fn parse(&self, link: &Atom) -> Result<Arc<ParsedRule>, SelectError> {
        let [predicate, text] = [0, 1].map(|index| link.members()[index].name());
        let key = RuleKey {
            text: text.into(),
            type_count: Type::count(),
        };
        let mut parsed = self.parsed.lock();
        if parsed.len() >= MAX_CACHED_RULES {
            parsed.clear();
        }
        let rule = match parsed.get(&key) {
            Some(known) => Arc::clone(known),
            None => Arc::clone(
                parsed
                    .entry(key)
                    .or_insert(Arc::new(ParsedRule::parse(text)?)),
            ),
        };
        if rule.name != predicate {
            let expected = "the name of the Derivation's predicate";
            let error = rule
                .statement
                .error(&rule.head_span, Fault::Syntax { expected });
            return Err(error.in_rule(text));
        }
        Ok(rule)
    }
}

impl Stratum {
    /// Whether one of its rules reads it twice.
    pub fn is_non_linear(&self) -> bool {
        self.rules.iter().any(|rule| {
            let own = rule
                .derived_uses()
                .filter(|(read, _)| self.relations.contains(read));
            own.count() > 1
        })
    }
}

impl Definition {
    pub fn arity(&self) -> usize {
        self.has_cells.len()
    }

    /// Whether rows can be looked up by a column: it has only atoms, and is no extremum.
    pub fn is_key(&self, column: usize) -> bool {
        self.has_cells.get(column) == Some(&false)
            && self
                .extremum
                .is_none_or(|extremum| extremum.column != column)
    }

    pub fn check_arity(&self, got: usize) -> Result<(), Fault> {
        if got == self.arity() {
            return Ok(());
        }
        Err(Fault::Arity {
            name: self.name.clone(),
            expected: self.arity(),
            got,
        })
    }
}

impl Index<RelationId> for Program {
    type Output = Definition;

    fn index(&self, RelationId(index): RelationId) -> &Definition {
        &self.definitions[index]
    }
}

impl Program {
    /// The program of a space as it is now. A stratum whose rules are the same keeps its rows.
    pub(super) fn of(session: &Session, space: &AtomSpace) -> Arc<Self> {
        let programs = session.extension::<Programs>();
        let entry = programs.by_space.get(space, &());
        let mut loaded = entry.lock();
        let changed = loaded
            .as_ref()
            .and_then(|loaded| loaded.changes.changed_atoms());
        if let (Some(loaded), Some(changed)) = (&*loaded, &changed)
            && changed
                .iter()
                .all(|atom| atom.atom_type() != DerivationLink)
        {
            return Arc::clone(&loaded.program);
        }

        let interest = Interest::for_cache(TypeFilter::only(DerivationLink), ValueFilter::None, 0);
        let changes = space.subscribe_to_view(interest);
        let mut program = Self::new(programs, &rule_links(space));
        let old_strata = loaded.iter().flat_map(|old| &old.program.strata);
        let slots: foldhash::HashMap<_, _> =
            old_strata.map(|old| (&old.links, &old.slot)).collect();
        for stratum in &mut program.strata {
            if let Some(slot) = slots.get(&stratum.links) {
                stratum.slot = Arc::clone(slot);
            }
        }
        let program = Arc::new(program);
        let old = loaded.replace(Loaded {
            program: Arc::clone(&program),
            changes,
        });
        // Dropping atoms can run foreign code, so that waits until the lock is free.
        drop(loaded);
        drop(old);
        program
    }

    /// Refuses a rule that would give the program of a space an error which it does not have yet.
    pub(super) fn check_new_rule(session: &Session, space: &AtomSpace, link: &Atom) -> Result<()> {
        let old = Self::of(session, space);
        let mut links = rule_links(space);
        links.push(link.clone());
        let new = Self::new(session.extension(), &links);
        let is_known = |error: &SelectError| {
            old.errors()
                .any(|known| known.fault == error.fault && known.rule == error.rule)
        };
        match new.errors().find(|error| !is_known(error)) {
            Some(error) => Err(error.clone().into()),
            None => Ok(()),
        }
    }

    fn errors(&self) -> impl Iterator<Item = &SelectError> {
        self.strata
            .iter()
            .filter_map(|stratum| stratum.error.as_ref())
    }

    pub fn find(&self, name: &str) -> Option<RelationId> {
        let found = self
            .definitions
            .binary_search_by(|own| (*own.name).cmp(name));
        found.ok().map(RelationId)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.definitions.iter().map(|definition| &*definition.name)
    }

    /// Fails if a rule of the relation's stratum is wrong.
    pub fn check(&self, relation: RelationId) -> Result<()> {
        match &self.stratum(self[relation].stratum).error {
            Some(error) => Err(error.clone().into()),
            None => Ok(()),
        }
    }

    pub(super) fn stratum(&self, StratumId(index): StratumId) -> &Stratum {
        &self.strata[index]
    }

    fn new(programs: &Programs, links: &[Atom]) -> Self {
        let mut by_name = BTreeMap::<&str, Vec<&Atom>>::new();
        for link in links {
            by_name
                .entry(link.members()[0].name())
                .or_default()
                .push(link);
        }
        let mut program = Self::default();
        for name in by_name.keys() {
            program.definitions.push(Definition {
                name: (*name).into(),
                has_cells: Vec::new(),
                extremum: None,
                stratum: StratumId(0),
                position: 0,
            });
        }

        let mut rules = Vec::new();
        let mut errors = Vec::new();
        for (index, links) in by_name.values().enumerate() {
            let head = RelationId(index);
            for link in links {
                let rule = programs
                    .parse(link)
                    .map(|parsed| Rule::new(parsed, head, |name| program.find(name)));
                match rule.and_then(|rule| program.add_head(rule)) {
                    Ok(rule) => rules.push(rule),
                    Err(error) => errors.push((head, error)),
                }
            }
            match Rule::of_stored(head, &program[head]) {
                Ok(rule) => rules.push(rule),
                Err(error) => errors.push((head, error)),
            }
        }
        program.find_cells(&rules);
        program.stratify(&rules);

        for mut rule in rules {
            if let Err(error) = program.check_rule(&mut rule) {
                errors.push((rule.head, error));
            }
            let own = program[rule.head].stratum;
            let lower = rule.derived_uses().map(|(relation, _)| relation);
            let lower = Vec::from_iter(lower.filter(|&relation| program[relation].stratum != own));
            let stratum = &mut program.strata[own.0];
            stratum.lower.extend(lower);
            stratum.lower.sort_unstable();
            stratum.lower.dedup();
            stratum.rules.push(rule);
        }
        for (definition, links) in program.definitions.iter().zip(by_name.values()) {
            program.strata[definition.stratum.0]
                .links
                .extend(links.iter().copied().cloned());
        }
        for (relation, error) in errors {
            let stratum = program[relation].stratum;
            program.strata[stratum.0].error.get_or_insert(error);
        }
        program
    }

    /// Holds a rule's head to those of its relation so far.
    fn add_head(&mut self, rule: Rule) -> Result<Rule, SelectError> {
        let ParsedRule {
            head,
            head_span,
            extremum,
            ..
        } = &*rule.parsed;
        let definition = &mut self.definitions[rule.head.0];
        if definition.has_cells.is_empty() {
            definition.has_cells = vec![false; head.len()];
        }
        let checked = definition.check_arity(head.len());
        checked.map_err(|fault| rule.error(head_span, fault))?;
        if let Some(own) = *extremum
            && *definition.extremum.get_or_insert(own) != own
        {
            let name = definition.name.clone();
            return Err(rule.error(head_span, Fault::MixedExtrema { name }));
        }
        Ok(rule)
    }

    fn stratify(&mut self, rules: &[Rule]) {
        let mut edges = vec![Vec::new(); 2];
        for rule in rules {
            for (relation, _) in rule.derived_uses() {
                edges[0].push(rule.head.0 as u32);
                edges[1].push(relation.0 as u32);
            }
        }
        let edges = Relation::new(edges)
            .trie(&[0, 1])
            .expect("rules are far fewer than that");
        let components = tarjan(
            self.definitions.len(),
            |node| edges.list(&[node]),
            Monitor::default(),
        )
        .expect("nothing cancels it");
        for (index, component) in components.into_iter().enumerate() {
            let component = component as usize;
            self.strata
                .resize_with(self.strata.len().max(component + 1), Stratum::default);
            let relations = &mut self.strata[component].relations;
            self.definitions[index].stratum = StratumId(component);
            self.definitions[index].position = relations.len();
            relations.push(RelationId(index));
        }
    }

    fn check_rule(&self, rule: &mut Rule) -> Result<(), SelectError> {
        let stratum = self[rule.head].stratum;
        for own in &rule.uses {
            let Target::Derived { relation, arity } = own.target else {
                continue;
            };
            // A relation whose only rules do not parse has no arity.
            if self[relation].arity() > 0 {
                let checked = self[relation].check_arity(arity);
                checked.map_err(|fault| rule.error(&own.span, fault))?;
            }
            if self[relation].stratum != stratum || (own.is_monotone && !rule.has_aggregates()) {
                continue;
            }
            let through = if own.is_monotone {
                "an aggregate other than one `min` or `max`"
            } else {
                "`not`, `optional` or `shortest-path`"
            };
            let name = self[rule.head].name.clone();
            let error = rule.error(&own.span, Fault::Unstratified { name, through });
            return Err(
                error.with_help("a relation must be complete before it is negated or counted")
            );
        }
        rule.factors = monotone::check(self, rule)?;
        Ok(())
    }

    /// Marks the columns that may have cells which are no atoms, until no more are found.
    fn find_cells(&mut self, rules: &[Rule]) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for rule in rules {
                for (column, member) in rule.parsed.head.iter().enumerate() {
                    let statement = rule.statement();
                    let is_atom = match member.kind {
                        ExprKind::Atom(_) => true,
                        ExprKind::Variable(variable) => {
                            self.is_atom(statement, &statement.body, variable, rule.reads_stored)
                        }
                        _ => false,
                    };
                    let has_cells = &mut self.definitions[rule.head.0].has_cells[column];
                    has_changed |= !is_atom && !std::mem::replace(has_cells, true);
                }
            }
        }
    }

    /// Whether a variable is an atom wherever a group binds it.
    fn is_atom(
        &self,
        statement: &Statement,
        group: &Group,
        variable: Variable,
        is_stored: bool,
    ) -> bool {
        let in_all = |branches: &[Group]| {
            let mut binding = branches
                .iter()
                .filter(|branch| branch.may_bind.contains(variable));
            binding.all(|branch| self.is_atom(statement, branch, variable, is_stored))
        };
        if !group.binds.contains(variable) {
            let mut stages = group
                .stages
                .iter()
                .filter(|stage| stage.may_bind().contains(variable));
            return stages.all(|stage| in_all(&stage.branches));
        }
        let mut sources = group
            .sources
            .iter()
            .filter(|source| source.variables().contains(variable));
        sources.any(|source| match source {
            Source::Atom { .. } => true,
            Source::Table(_) => false,
            Source::Attribute(attribute) => attribute.subject == variable,
            Source::Union(branches) => in_all(branches),
            Source::Fact(_) | Source::Path(_) => {
                let term = source.term().expect("both have one");
                let derived = relation_name(statement, term).and_then(|name| self.find(name));
                let has_cells = derived
                    .filter(|_| !is_stored)
                    .map_or(&[][..], |own| &self[own].has_cells);
                match (source, term.as_edge()) {
                    (Source::Path(path), _) => {
                        !has_cells.contains(&true)
                            && path
                                .ends
                                .iter()
                                .any(|end| end.as_variable() == Some(variable))
                    }
                    (_, Some((_, members))) if !has_cells.is_empty() => {
                        let mut columns = members.iter().zip(has_cells);
                        columns.any(|(member, has_cells)| {
                            member.as_variable() == Some(variable) && !has_cells
                        })
                    }
                    _ => true,
                }
            }
        })
    }
}
