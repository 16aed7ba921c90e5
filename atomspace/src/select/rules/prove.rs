//! Finds a shortest proof, by a breadth-first search backwards from the fact.
//!
//! Deriving keeps no reasons. Each level of the search runs the rules for the facts of the level
//! before, which gives every *application* that derives one of them. Knuth's generalisation of
//! Dijkstra's algorithm then finds the lowest tree among those, and of equally low ones a small one.
//! If non-linear rules give too many applications, the search starts over, guided by `heights`.

#![allow(
    clippy::mutable_key_type,
    reason = "a cell's hash reads nothing that can change"
)]

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use relation::Relation;

use super::heights::Heights;
use super::program::{RelationId, StratumId};
use super::proof::{Proof, Step};
use super::reasoner::{Reader, Reasoner};
use super::rule::{Rule, input_for};
use crate::Context;
use crate::error::{Error, Result};
use crate::select::Cell;
use crate::select::error::Span;
use crate::select::run::{Dictionary, Plans, Run, Setting};
use crate::select::syntax::{
    AtomIndex, Group, ProofClauses, Source, StageKind, Term, fill_in, quoted, term_text,
    with_parameters,
};
use crate::tuning::{BYTES_PER_PROOF_STEP, MAX_UNGUIDED_APPLICATIONS};

/// The goal of the question itself.
const ROOT: usize = 0;
/// The goals of a non-linear stratum that are expanded before their applications are counted.
const GOALS_PER_CHECK: usize = 64;

/// A derived fact.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Fact {
    relation: RelationId,
    members: Vec<Cell>,
}

/// One way through a rule, or through the question.
struct Way<'a> {
    rule: Option<&'a Rule>,
    clauses: ProofClauses,
    plans: Plans,
}

/// A rule with the matches from which it derives a goal. Only an aggregate has several.
struct Application {
    goal: usize,
    way: usize,
    /// For each match, the cells of all variables.
    matches: Vec<Vec<Cell>>,
    premises: Vec<Premise>,
}

enum Premise {
    Goal(usize),
    /// A clause that needs no rule.
    Clause {
        way: usize,
        span: Span,
        /// The number of its match.
        row: usize,
    },
}

/// The application of an aggregate for each group, by the group's members.
type Groups = foldhash::HashMap<Vec<Cell>, usize>;

/// The height of a proof, and then its number of steps.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    height: usize,
    size: u64,
}

struct Search<'a> {
    reader: Reader<'a>,
    /// Those of the question are first.
    ways: Vec<Arc<Way<'a>>>,
    /// The facts to prove, by their numbers. The root has none.
    goals: Vec<Option<Fact>>,
    numbers: foldhash::HashMap<Fact, usize>,
    applications: Vec<Application>,
    /// Set if the search is guided. It has the heights of the non-linear strata that have been met.
    heights: Option<foldhash::HashMap<StratumId, Heights<'a>>>,
}

/// How a search ends.
enum Outcome {
    Proved(Proof),
    NoMatch,
    NeedsGuidance,
}

/// A shortest proof of `(why CLAUSE ...)`, or `None` if the clauses have no match. A clause is usually
/// one fact, as in `(why (ancestor "oak" "plant"))`. A parameter is written `,name`.
///
/// No proof has fewer levels of rules. With variables or `_`, it is such a proof of one of the matches.
pub fn why(context: &Context, text: &str, parameters: &[(&str, Cell)]) -> Result<Option<Proof>> {
    let _isolation = context.space().isolate()?;
    let setting = Setting::of(context);
    let reasoner = Reasoner::new(&setting);
    let filled = with_parameters(text, parameters)?;
    let mut heights = None;
    loop {
        let search = Search {
            reader: reasoner.reader(),
            ways: Vec::new(),
            goals: vec![None],
            numbers: Default::default(),
            applications: Vec::new(),
            heights,
        };
        let outcome = search.run(&filled).map_err(|error| match error {
            Error::Select(error) => error.moved_to(text, &filled).into(),
            other => other,
        });
        match outcome? {
            Outcome::Proved(proof) => return Ok(Some(proof)),
            Outcome::NoMatch => return Ok(None),
            Outcome::NeedsGuidance => heights = Some(Default::default()),
        }
    }
}

impl<'a> Search<'a> {
    fn run(mut self, text: &str) -> Result<Outcome> {
        for way in self.add_ways(None, text)? {
            self.apply(way, &[ROOT], None)?;
        }
        let mut is_expanded = Vec::new();
        let mut examined = 0;
        for level in 1_usize.. {
            is_expanded.resize(self.goals.len(), false);
            let mut frontier = Vec::new();
            for premise in self.applications[examined..]
                .iter()
                .flat_map(|own| &own.premises)
            {
                if let Premise::Goal(goal) = *premise
                    && !std::mem::replace(&mut is_expanded[goal], true)
                {
                    frontier.push(goal);
                }
            }
            examined = self.applications.len();

            // The rules that end a proof are cheap, and may make the others needless.
            self.expand(&frontier, false)?;
            if frontier.is_empty() || level <= 8 || level.is_power_of_two() {
                let best = self.cheapest();
                match best[ROOT] {
                    Some((cost, _)) if frontier.is_empty() || cost.height <= level + 1 => {
                        return Ok(Outcome::Proved(self.to_proof(&best)));
                    }
                    None if frontier.is_empty() => break,
                    _ => {}
                }
            }
            let (guided, others): (Vec<usize>, Vec<usize>) = frontier
                .iter()
                .partition(|&&goal| self.guided_stratum(goal).is_some());
            self.expand(&others, true)?;
            for goals in guided.chunks(GOALS_PER_CHECK) {
                self.expand(goals, true)?;
                if self.heights.is_none() && self.applications.len() > MAX_UNGUIDED_APPLICATIONS {
                    return Ok(Outcome::NeedsGuidance);
                }
            }
            if self.heights.is_some() {
                self.keep_lowest(examined)?;
            }
        }
        Ok(Outcome::NoMatch)
    }

    /// A goal's stratum, if that is non-linear and has heights.
    fn guided_stratum(&self, goal: usize) -> Option<StratumId> {
        let program = self.reader.program();
        let id = program[self.goals[goal].as_ref()?.relation].stratum;
        let stratum = program.stratum(id);
        let has_extremum = stratum
            .relations
            .iter()
            .any(|&own| program[own].extremum.is_some());
        (stratum.is_non_linear() && !has_extremum).then_some(id)
    }

    /// Of the applications from `first` on, keeps only the lowest for each goal that has heights.
    fn keep_lowest(&mut self, first: usize) -> Result<()> {
        let mut by_goal = BTreeMap::<usize, Vec<Application>>::new();
        for application in self.applications.split_off(first) {
            by_goal
                .entry(application.goal)
                .or_default()
                .push(application);
        }
        for (goal, mut applications) in by_goal {
            if let Some(stratum) = self.guided_stratum(goal)
                && let Some(lowest) = self.lowest(stratum, &applications)?
            {
                applications = vec![applications.swap_remove(lowest)];
            }
            self.applications.append(&mut applications);
        }
        Ok(())
    }

    /// The application whose highest premise is lowest. Heights are derived only as far as that needs.
    fn lowest(
        &mut self,
        stratum: StratumId,
        applications: &[Application],
    ) -> Result<Option<usize>> {
        let reasoner = self.reader.reasoner;
        let heights = self.heights.get_or_insert_default().entry(stratum);
        let heights = heights.or_insert_with(|| Heights::new(reasoner, stratum));
        let mut all_premises = Vec::new();
        for application in applications {
            let mut premises = Vec::new();
            for premise in &application.premises {
                if let Premise::Goal(goal) = *premise
                    && let Some(Fact { relation, members }) = &self.goals[goal]
                    && reasoner.program[*relation].stratum == stratum
                {
                    let cells = members.iter().cloned();
                    let row = heights.tables().cells.encode(cells, &reasoner.budget)?;
                    premises.push((reasoner.program[*relation].position, row));
                }
            }
            all_premises.push(premises);
        }
        loop {
            let cost = |premises: &Vec<(usize, Vec<u32>)>| {
                let own = premises
                    .iter()
                    .map(|(position, row)| Some(1 + heights.of(*position, row)?));
                let own: Vec<usize> = own.collect::<Option<_>>()?;
                Some((own.iter().copied().max(), own.iter().sum::<usize>()))
            };
            let costs = all_premises.iter().map(cost).zip(0..);
            let lowest = costs.filter_map(|(cost, index)| Some((cost?, index))).min();
            if lowest.is_some() || !heights.rise()? {
                return Ok(lowest.map(|(_, index)| index));
            }
        }
    }

    /// Returns their numbers.
    fn add_ways(&mut self, rule: Option<&'a Rule>, text: &str) -> Result<std::ops::Range<usize>> {
        let start = self.ways.len();
        for clauses in ProofClauses::parse(text)? {
            let plans = Plans::default();
            self.ways.push(Arc::new(Way {
                rule,
                clauses,
                plans,
            }));
        }
        Ok(start..self.ways.len())
    }

    /// Runs the rules for some goals: those that read derived relations, or else the others.
    fn expand(&mut self, goals: &[usize], reads_derived: bool) -> Result<()> {
        let relation_of = |goal: &usize| self.goals[*goal].as_ref().map(|fact| fact.relation);
        let mut goals = Vec::from_iter(goals.iter().map(|goal| (relation_of(goal), *goal)));
        goals.sort_unstable();
        let program = self.reader.program();
        for alike in goals.chunk_by(|left, right| left.0 == right.0) {
            let Some(relation) = alike[0].0 else { continue };
            let goals = Vec::from_iter(alike.iter().map(|(_, goal)| *goal));
            for rule in &program.stratum(program[relation].stratum).rules {
                if rule.head != relation || rule.derived_uses().next().is_some() != reads_derived {
                    continue;
                }
                let is_own = |way: &usize| {
                    self.ways[*way]
                        .rule
                        .is_some_and(|own| std::ptr::eq(own, rule))
                };
                let mut ways = Vec::from_iter((0..self.ways.len()).filter(is_own));
                if ways.is_empty() {
                    ways.extend(self.add_ways(Some(rule), rule.text())?);
                }
                let mut groups = None;
                if rule.has_aggregates() {
                    groups = Some(self.groups_of(rule, ways[0], &goals)?);
                }
                for way in ways {
                    let applied = self.apply(way, &goals, groups.as_ref());
                    applied.map_err(|error| rule.blame(error))?;
                }
            }
        }
        Ok(())
    }

    /// The atoms of some goals of one relation, in the columns that it can be looked up by.
    fn keys_of(&self, rule: &Rule, goals: &[usize]) -> (Vec<usize>, Arc<Relation>) {
        let definition = &self.reader.program()[rule.head];
        let columns = Vec::from_iter((0..definition.arity()).filter(|&own| definition.is_key(own)));
        let facts = goals.iter().filter_map(|&goal| self.goals[goal].as_ref());
        let ids_in = |&column: &usize| {
            let id = |fact: &Fact| match &fact.members[column] {
                Cell::Atom(atom) => atom.id().number(),
                _ => 0,
            };
            facts.clone().map(id).collect()
        };
        let mut ids = Vec::from_iter(columns.iter().map(ids_in));
        ids.resize_with(ids.len().max(1), Vec::new);
        (columns, Arc::new(Relation::new(ids)))
    }

    /// Finds the applications of one way that derive one of these goals, which ascend.
    fn apply(&mut self, number: usize, goals: &[usize], groups: Option<&Groups>) -> Result<()> {
        let way = Arc::clone(&self.ways[number]);
        let reader = self.reader;
        let ProofClauses { statement, head } = &way.clauses;
        let mut run = Run::new(statement, &way.plans, reader.reasoner.setting, &[])?;
        if way.rule.is_none_or(|rule| !rule.reads_stored) {
            run = run.reading(&reader);
        }
        let mut input = None;
        if let Some(rule) = way.rule {
            let (columns, keys) = self.keys_of(rule, goals);
            input = input_for(statement, head, &columns, &keys);
        }

        run.for_each_match(input, |cells| {
            reader.reasoner.budget.charge(BYTES_PER_PROOF_STEP)?;
            let mut members = Vec::new();
            for member in head.iter().filter(|member| !member.has_aggregate()) {
                members.push(run.eval_with(member, &cells)?);
            }
            let index = match (groups, way.rule) {
                (Some(groups), _) => groups.get(&members).copied(),
                (None, Some(rule)) => {
                    let goal = self.numbers.get(&self.fact(rule.head, members));
                    let goal = goal
                        .copied()
                        .filter(|goal| goals.binary_search(goal).is_ok());
                    goal.map(|goal| self.start_application(goal, number))
                }
                // One match of the question is enough.
                (None, None) => self
                    .applications
                    .is_empty()
                    .then(|| self.start_application(ROOT, number)),
            };
            if let Some(index) = index {
                let mut premises = Vec::new();
                self.find_premises(&run, &statement.body, &cells, &mut premises)?;
                let application = &mut self.applications[index];
                premises.sort_by_key(|(span, _)| span.start);
                for (span, goal) in premises {
                    let clause = Premise::Clause {
                        way: number,
                        span,
                        row: application.matches.len(),
                    };
                    application
                        .premises
                        .push(goal.map_or(clause, Premise::Goal));
                }
                application.matches.push(cells);
            }
            Ok(())
        })
    }

    /// In a computed column, a `Number` is its number.
    fn fact(&self, relation: RelationId, mut members: Vec<Cell>) -> Fact {
        for (member, has_cells) in members
            .iter_mut()
            .zip(&self.reader.program()[relation].has_cells)
        {
            if let (Cell::Atom(_), Some(number), true) = (&*member, member.as_number(), has_cells) {
                *member = Cell::Number(number);
            }
        }
        Fact { relation, members }
    }

    fn start_application(&mut self, goal: usize, way: usize) -> usize {
        self.applications.push(Application {
            goal,
            way,
            matches: Vec::new(),
            premises: Vec::new(),
        });
        self.applications.len() - 1
    }

    /// Starts an application for each goal that a rule with aggregates derives. All ways through the
    /// rule add their matches to those.
    fn groups_of(&mut self, rule: &'a Rule, way: usize, goals: &[usize]) -> Result<Groups> {
        let (columns, keys) = self.keys_of(rule, goals);
        let reader = self.reader;
        let run = reader.run_of(rule)?;
        let cells = Dictionary::default();
        let rows = run.head_rows(rule.input(&columns, &keys), &cells, &[]);
        let rows = rows.map_err(|error| rule.blame(error))?;

        let mut groups = Groups::default();
        for row in 0..rows.len() {
            let members = Vec::from_iter(rows.columns().iter().map(|ids| cells.decode(ids[row])));
            let keys = members
                .iter()
                .zip(&rule.parsed.head)
                .filter(|(_, own)| !own.has_aggregate());
            let keys = Vec::from_iter(keys.map(|(cell, _)| cell.clone()));
            let goal = self.numbers.get(&self.fact(rule.head, members)).copied();
            if let Some(goal) = goal.filter(|goal| goals.binary_search(goal).is_ok()) {
                groups.insert(keys, self.start_application(goal, way));
            }
        }
        Ok(groups)
    }

    /// Appends each clause of a group that holds in a match, with its goal if it is a derived fact.
    fn find_premises(
        &mut self,
        run: &Run<'_>,
        group: &Group,
        cells: &[Cell],
        premises: &mut Vec<(Span, Option<usize>)>,
    ) -> Result<()> {
        for source in &group.sources {
            let derived = match source {
                Source::Fact(fact) => run.derived(&fact.term),
                _ => None,
            };
            let goal =
                derived.and_then(|(relation, members)| self.goal_of(run, relation, members, cells));
            premises.extend(source.span().map(|span| (span.clone(), goal)));
        }
        for test in &group.tests {
            if premises.iter().all(|(span, _)| *span != test.span) {
                premises.push((test.span.clone(), None));
            }
        }
        for stage in &group.stages {
            let branch = &stage.branches[0];
            let is_bound = |variable: relation::Variable| !cells[variable.index()].is_missing();
            if stage.kind == StageKind::Not {
                premises.push((stage.span.clone(), None));
            } else if branch.binds.iter().all(is_bound) && !(branch.binds - group.binds).is_empty()
            {
                self.find_premises(run, branch, cells, premises)?;
            }
        }
        Ok(())
    }

    /// The goal for a derived fact of a match. `None` if one of its members is not known.
    fn goal_of(
        &mut self,
        run: &Run<'_>,
        relation: RelationId,
        terms: &[Term],
        cells: &[Cell],
    ) -> Option<usize> {
        let has_cells = &self.reader.program()[relation].has_cells;
        let mut members = Vec::new();
        for (term, &has_cells) in terms.iter().zip(has_cells) {
            members.push(match term {
                Term::Variable(variable) => cells[variable.index()].clone(),
                Term::Atom(atom) if has_cells => {
                    self.constant_in(run, relation, members.len(), *atom)
                }
                Term::Atom(atom) => run.atom(*atom).into(),
                Term::Any | Term::Link(..) => return None,
            });
        }
        let fact = self.fact(relation, members);
        Some(*self.numbers.entry(fact).or_insert_with_key(|fact| {
            self.goals.push(Some(fact.clone()));
            self.goals.len() - 1
        }))
    }

    /// What a constant has matched in a computed column. A name is a text, unless the column has that node.
    fn constant_in(
        &self,
        run: &Run<'_>,
        relation: RelationId,
        column: usize,
        atom: AtomIndex,
    ) -> Cell {
        let node = run.atom(atom);
        let has_node = || {
            let ids = [node.id().number()];
            let table = self.reader.reasoner.whole(relation).ok()?;
            let rows = table
                .select(column, &ids, &self.reader.reasoner.budget)
                .ok()?;
            Some(!rows.is_empty())
        };
        match run.written(atom) {
            text @ Cell::Text(_) if has_node() != Some(true) => text.clone(),
            _ => node.into(),
        }
    }

    /// For each goal that can be proved so far, the least cost and the application that has it.
    fn cheapest(&self) -> Vec<Option<(Cost, usize)>> {
        let mut users = vec![Vec::new(); self.goals.len()];
        let mut unproved = vec![0; self.applications.len()];
        let mut costs = Vec::with_capacity(self.applications.len());
        let mut ready = BinaryHeap::new();
        for (index, application) in self.applications.iter().enumerate() {
            for premise in &application.premises {
                if let Premise::Goal(goal) = premise {
                    users[*goal].push(index);
                    unproved[index] += 1;
                }
            }
            let is_stored = self.ways[application.way]
                .rule
                .is_some_and(|rule| rule.reads_stored);
            costs.push(Cost {
                height: usize::from(!is_stored),
                size: application.premises.len() as u64,
            });
            if unproved[index] == 0 {
                ready.push(Reverse((costs[index], index)));
            }
        }

        let mut best = vec![None; self.goals.len()];
        while let Some(Reverse((cost, index))) = ready.pop() {
            let goal = self.applications[index].goal;
            if best[goal].is_some() {
                continue;
            }
            best[goal] = Some((cost, index));
            for &user in &users[goal] {
                costs[user].height = costs[user].height.max(cost.height + 1);
                costs[user].size = costs[user].size.saturating_add(cost.size);
                unproved[user] -= 1;
                if unproved[user] == 0 {
                    ready.push(Reverse((costs[user], user)));
                }
            }
        }
        best
    }

    fn to_proof(&self, best: &[Option<(Cost, usize)>]) -> Proof {
        let application_of = |goal: usize| &self.applications[best[goal].expect("it is proved").1];
        let mut used = vec![ROOT];
        let mut is_used = vec![false; best.len()];
        let mut next = 0;
        while let Some(&goal) = used.get(next) {
            next += 1;
            for premise in &application_of(goal).premises {
                if let Premise::Goal(goal) = *premise
                    && !std::mem::replace(&mut is_used[goal], true)
                {
                    used.push(goal);
                }
            }
        }
        used.sort_by_key(|&goal| best[goal]);

        let mut steps: Vec<Step> = Vec::new();
        let mut step_of_goal = vec![0; best.len()];
        let mut step_of_clause = foldhash::HashMap::default();
        for goal in used {
            let application = application_of(goal);
            let way = &self.ways[application.way];
            let mut premises = Vec::new();
            for premise in &application.premises {
                premises.push(match premise {
                    Premise::Goal(goal) => step_of_goal[*goal],
                    Premise::Clause { way, span, row } => {
                        let text = self.ways[*way].clause_text(span, &application.matches[*row]);
                        *step_of_clause.entry(text).or_insert_with_key(|text| {
                            steps.push(Step {
                                statement: text.clone(),
                                rule: None,
                                premises: Vec::new(),
                            });
                            steps.len() - 1
                        })
                    }
                });
            }
            // The matches of an aggregate share many.
            let mut seen = foldhash::HashSet::default();
            premises.retain(|&premise| seen.insert(premise));

            // A stored fact, and a question of one clause, are their one premise.
            let rule = way.rule.filter(|rule| !rule.reads_stored);
            if rule.is_none() && premises.len() == 1 {
                step_of_goal[goal] = premises[0];
                continue;
            }
            step_of_goal[goal] = steps.len();
            steps.push(Step {
                statement: self.goals[goal]
                    .as_ref()
                    .map_or("all of".into(), |fact| self.fact_text(fact)),
                rule: rule.map(|rule| rule.text().into()),
                premises,
            });
        }
        Proof { steps }
    }

    fn fact_text(&self, fact: &Fact) -> String {
        let name = &self.reader.program()[fact.relation].name;
        let is_word = name.starts_with(char::is_lowercase)
            && name
                .chars()
                .all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let head = if is_word { name.clone() } else { quoted(name) };
        let members = fact
            .members
            .iter()
            .map(|member| format!(" {}", term_text(member)));
        format!("({head}{})", String::from_iter(members))
    }
}

impl Way<'_> {
    fn clause_text(&self, span: &Span, cells: &[Cell]) -> String {
        let statement = &self.clauses.statement;
        let cell_of =
            |name: &str| Some(&cells[statement.variables.iter().position(|own| own == name)?]);
        fill_in(&statement.text, span, cell_of)
    }
}
