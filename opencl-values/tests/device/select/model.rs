//! Random clauses, their text, and a brute-force evaluator that reads the space atom by atom.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use atomspace::types::{ConceptNode, EdgeLink, InheritanceLink, PredicateNode, SimilarityLink};
use atomspace::{Atom, AtomSpace};
use fastrand::Rng;

/// Each with its arity.
pub const RELATIONS: [(&str, usize); 6] = [
    ("r", 2),
    ("s", 2),
    ("one", 1),
    ("three", 3),
    ("Inheritance", 2),
    ("Similarity", 2),
];
pub const KEYS: [&str; 2] = ["k", "m"];

/// A node's name or a number, as a table prints it. What is missing is empty.
pub type Text = String;
pub type Binding = BTreeMap<String, Text>;

/// A term is its text: `?v1`, `_`, `"n3"` or `2`.
#[derive(Clone)]
pub enum Clause {
    Fact(&'static str, Vec<String>),
    Path(&'static str, [String; 2], usize, Option<usize>),
    Value(String, &'static str, String),
    Test(&'static str, String, String),
    Not(Vec<Clause>),
    /// A negated fact about an atom that may be missing, and is then in no fact.
    NoEdge(String),
    Optional(Vec<Clause>),
    Or(Vec<Vec<Clause>>),
}

pub fn joined(items: &[impl fmt::Display]) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(" ")
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fact(relation, terms) => write!(f, "({relation} {})", joined(terms)),
            Self::Path(relation, ends, least, most) => write!(
                f,
                "(path {relation} {} {least} {})",
                joined(ends),
                joined(most.as_slice())
            ),
            Self::Value(atom, key, value) => write!(f, "(value {atom} {key:?} {value})"),
            Self::Test(test, left, right) => write!(f, "({test} {left} {right})"),
            Self::Not(clauses) => write!(f, "(not {})", joined(clauses)),
            Self::NoEdge(atom) => write!(f, "(not (r {atom} _))"),
            Self::Optional(clauses) => write!(f, "(optional {})", joined(clauses)),
            Self::Or(branches) => {
                let branches = Vec::from_iter(
                    branches
                        .iter()
                        .map(|branch| format!("(and {})", joined(branch))),
                );
                write!(f, "(or {})", joined(&branches))
            }
        }
    }
}

/// The variables that a clause may use.
#[derive(Clone, Default)]
pub struct Scope {
    pub atoms: Vec<String>,
    pub numbers: Vec<String>,
    /// Atoms that may be missing.
    pub maybe: Vec<String>,
}

pub struct Generator<'a> {
    pub random: &'a mut Rng,
    pub nodes: usize,
    pub variables: usize,
}

impl Generator<'_> {
    fn fresh(&mut self) -> String {
        self.variables += 1;
        format!("?v{}", self.variables)
    }

    fn pick(&mut self, names: &[String]) -> Option<String> {
        self.random.choice(names).cloned()
    }

    fn node(&mut self) -> String {
        format!("\"n{}\"", self.random.usize(..self.nodes))
    }

    fn atom_term(&mut self, scope: &mut Scope) -> String {
        match (self.random.u8(..12), self.pick(&scope.atoms)) {
            (0, _) => "_".into(),
            (1, _) => self.node(),
            (2..8, Some(known)) => known,
            (_, Some(known)) if self.variables > 5 => known,
            _ => {
                scope.atoms.push(self.fresh());
                scope.atoms[scope.atoms.len() - 1].clone()
            }
        }
    }

    fn fact(&mut self, scope: &mut Scope) -> Clause {
        let (relation, arity) = RELATIONS[self.random.usize(..8) % RELATIONS.len()];
        Clause::Fact(
            relation,
            (0..arity).map(|_| self.atom_term(scope)).collect(),
        )
    }

    fn path(&mut self, scope: &mut Scope) -> Clause {
        let known = self
            .pick(&scope.atoms)
            .filter(|_| self.random.u8(..4) > 0)
            .unwrap_or_else(|| self.node());
        let mut ends = [known, self.atom_term(scope)];
        self.random.shuffle(&mut ends);
        let most = self.random.bool().then(|| self.random.usize(..4));
        Clause::Path(
            ["r", "s", "Inheritance"][self.random.usize(..3)],
            ends,
            self.random.usize(..3),
            most,
        )
    }

    fn value(&mut self, scope: &mut Scope) -> Clause {
        let mut atom = self.atom_term(scope);
        if atom == "_" {
            atom = self.node();
        }
        let value = match (self.random.u8(..6), self.pick(&scope.numbers)) {
            (0, _) => self.random.u8(..4).to_string(),
            (1, Some(known)) => known,
            _ => {
                scope.numbers.push(self.fresh());
                scope.numbers[scope.numbers.len() - 1].clone()
            }
        };
        Clause::Value(atom, KEYS[self.random.usize(..2)], value)
    }

    fn test(&mut self, scope: &Scope) -> Option<Clause> {
        let test = ["=", "!=", "!=", "<", ">="][self.random.usize(..5)];
        if self.random.bool()
            && let Some(left) = self.pick(&scope.numbers)
        {
            let right = self.pick(&scope.numbers).filter(|_| self.random.bool());
            return Some(Clause::Test(
                test,
                left,
                right.unwrap_or_else(|| self.random.u8(..4).to_string()),
            ));
        }
        let atoms = [scope.atoms.clone(), scope.maybe.clone()].concat();
        Some(Clause::Test(test, self.pick(&atoms)?, self.pick(&atoms)?))
    }

    /// A group inside another, and the atoms that it adds to the scope.
    fn inner(&mut self, scope: &Scope, depth: usize) -> (Vec<Clause>, Vec<String>) {
        let mut inner = Scope {
            maybe: Vec::new(),
            ..scope.clone()
        };
        let clauses = if self.random.bool() {
            vec![self.fact(&mut inner)]
        } else {
            self.group(&mut inner, depth + 1)
        };
        (
            clauses,
            [inner.atoms.split_off(scope.atoms.len()), inner.maybe].concat(),
        )
    }

    fn alternatives(&mut self, scope: &mut Scope, depth: usize) -> Clause {
        let (first, new) = self.inner(scope, depth);
        let second = match &first[..] {
            [Clause::Fact(_, terms)] if terms.len() == 2 => {
                vec![Clause::Fact("s", terms.iter().rev().cloned().collect())]
            }
            _ => self.inner(scope, depth).0,
        };
        scope.maybe.extend(new);
        Clause::Or(vec![first, second])
    }

    /// Clauses in an order in which they can be evaluated one by one.
    pub fn group(&mut self, scope: &mut Scope, depth: usize) -> Vec<Clause> {
        let mut clauses = Vec::new();
        for _ in 0..self.random.usize(1..=4 - depth) {
            clauses.push(match self.random.u8(..8) {
                0 => self.path(scope),
                1 | 2 => self.value(scope),
                _ => self.fact(scope),
            });
        }
        if depth < 2 {
            if self.random.u8(..5) == 0 {
                clauses.push(self.alternatives(scope, depth));
            }
            for _ in 0..[0, 0, 0, 1, 1, 2][self.random.usize(..6)] {
                let (mut inner, new) = self.inner(scope, depth);
                if let Some(maybe) = self.pick(&scope.maybe).filter(|_| self.random.bool()) {
                    inner.insert(0, Clause::Fact("one", vec![maybe]));
                }
                scope.maybe.extend(new);
                clauses.push(Clause::Optional(inner));
            }
            if self.random.u8(..3) == 0 {
                clauses.push(
                    match self.pick(&scope.maybe).filter(|_| self.random.bool()) {
                        Some(maybe) => Clause::NoEdge(maybe),
                        None => Clause::Not(self.inner(scope, depth).0),
                    },
                );
            }
        }
        for _ in 0..self.random.usize(..3) {
            clauses.extend(self.test(scope));
        }
        clauses
    }
}

/// What a space sees.
pub struct Graph {
    nodes: BTreeSet<Text>,
    facts: BTreeMap<String, BTreeSet<Vec<Text>>>,
    values: BTreeMap<&'static str, BTreeSet<Vec<Text>>>,
}

impl Graph {
    pub fn of(space: &AtomSpace) -> Self {
        let names =
            |link: &Atom| Vec::from_iter(link.members().iter().map(|node| node.name().to_owned()));
        let mut facts: BTreeMap<String, BTreeSet<_>> = RELATIONS
            .iter()
            .map(|(name, _)| (name.to_string(), BTreeSet::new()))
            .collect();
        let mut add = |relation: &str, row| facts.get_mut(relation).unwrap().insert(row);
        for edge in space.atoms_of_type(EdgeLink) {
            add(edge.members()[0].name(), names(&edge.members()[1]));
        }
        for link in space.atoms_of_type(InheritanceLink) {
            add("Inheritance", names(&link));
        }
        for link in space.atoms_of_type(SimilarityLink) {
            add("Similarity", names(&link));
            add("Similarity", names(&link).into_iter().rev().collect());
        }

        let mut values = BTreeMap::new();
        for name in KEYS {
            let key = space.find_node(PredicateNode, name).unwrap();
            let row = |node: Atom| {
                Some(vec![
                    node.name().into(),
                    node.value(&key)?.to_floats().unwrap()[0].to_string(),
                ])
            };
            values.insert(
                name,
                space.atoms_of_type(ConceptNode).filter_map(row).collect(),
            );
        }
        let nodes = space
            .atoms_of_type(ConceptNode)
            .map(|node| node.name().into())
            .collect();
        Self {
            nodes,
            facts,
            values,
        }
    }

    fn paths(&self, relation: &str, least: usize, most: Option<usize>) -> BTreeSet<Vec<Text>> {
        let mut pairs = BTreeSet::new();
        let mut level: BTreeSet<Vec<Text>> = self
            .nodes
            .iter()
            .map(|node| vec![node.clone(); 2])
            .collect();
        for length in 0..=most.unwrap_or(least + self.nodes.len()) {
            if length >= least {
                pairs.extend(level.iter().cloned());
            }
            let mut next = BTreeSet::new();
            for walk in &level {
                for edge in self.facts[relation]
                    .iter()
                    .filter(|edge| edge[0] == walk[1])
                {
                    next.insert(vec![walk[0].clone(), edge[1].clone()]);
                }
            }
            level = next;
        }
        pairs
    }

    /// The matches of `clauses` that extend each of `bindings`.
    pub fn solve(&self, clauses: &[Clause], mut bindings: Vec<Binding>) -> Vec<Binding> {
        for clause in clauses {
            let paths = match clause {
                Clause::Path(relation, _, least, most) => self.paths(relation, *least, *most),
                _ => BTreeSet::new(),
            };
            let extend = |binding: Binding| self.extend(clause, &paths, binding);
            bindings = bindings.into_iter().flat_map(extend).collect();
        }
        bindings
    }

    fn extend(
        &self,
        clause: &Clause,
        paths: &BTreeSet<Vec<Text>>,
        binding: Binding,
    ) -> BTreeSet<Binding> {
        let inner = |clauses: &[Clause], binding: &Binding| {
            BTreeSet::from_iter(self.solve(clauses, vec![binding.clone()]))
        };
        let unchanged_if = |holds: bool| BTreeSet::from_iter(holds.then(|| binding.clone()));
        match clause {
            Clause::Fact(relation, terms) => unify(&self.facts[*relation], terms, &binding),
            Clause::Path(_, ends, ..) => unify(paths, ends, &binding),
            Clause::Value(atom, key, value) => {
                unify(&self.values[key], &[atom.clone(), value.clone()], &binding)
            }
            Clause::Or(branches) => branches
                .iter()
                .flat_map(|branch| inner(branch, &binding))
                .collect(),
            Clause::Optional(clauses) => Some(inner(clauses, &binding))
                .filter(|found| !found.is_empty())
                .unwrap_or_else(|| unchanged_if(true)),
            Clause::Not(clauses) => unchanged_if(inner(clauses, &binding).is_empty()),
            Clause::NoEdge(atom) => unchanged_if(
                !self.facts["r"]
                    .iter()
                    .any(|edge| binding.get(atom) == Some(&edge[0])),
            ),
            Clause::Test(test, left, right) => {
                let side = |term: &String| {
                    if term.starts_with('?') {
                        binding.get(term).cloned()
                    } else {
                        Some(term.clone())
                    }
                };
                unchanged_if(
                    side(left)
                        .zip(side(right))
                        .is_some_and(|(left, right)| match *test {
                            "=" => left == right,
                            "!=" => left != right,
                            "<" => left < right,
                            _ => left >= right,
                        }),
                )
            }
        }
    }
}

fn unify(rows: &BTreeSet<Vec<Text>>, terms: &[String], binding: &Binding) -> BTreeSet<Binding> {
    let extended = |row: &Vec<Text>| {
        let mut binding = binding.clone();
        let fits = terms
            .iter()
            .zip(row)
            .all(|(term, text)| match term.as_bytes()[0] {
                b'_' => true,
                b'?' => binding.entry(term.clone()).or_insert_with(|| text.clone()) == text,
                _ => term.trim_matches('"') == text,
            });
        fits.then_some(binding)
    };
    rows.iter().filter_map(extended).collect()
}
