//! Random programs, and their naive evaluation.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

/// A node's name, or a number.
pub type Member = String;
pub type Facts = BTreeMap<String, BTreeSet<Vec<Member>>>;
type Binding = BTreeMap<String, Member>;

pub const STORED: [(&str, usize); 4] = [("e", 2), ("f", 2), ("u", 1), ("t", 3)];
/// The model keeps the values under this key as a relation of the same name.
pub const KEY: &str = "w";

/// A term is a variable, `_`, or a node's name.
#[derive(Clone)]
pub struct Literal {
    relation: String,
    terms: Vec<String>,
}

#[derive(Clone)]
enum Clause {
    Fact(Literal),
    Either(Literal, Literal),
    Path(Literal),
    Optional(Literal),
    Not(Literal),
    Differ(String, String),
    AtMost(String, u32),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// The last member counts the matches that have the variable `?k`.
    Count,
    /// The last member is the least sum of the variables `?c` and `?w`.
    Min,
}

pub struct Rule {
    head: Literal,
    kind: Kind,
    body: Vec<Clause>,
}

pub struct Relation {
    pub name: String,
    pub arity: usize,
    pub kind: Kind,
    level: usize,
}

pub struct Program {
    pub relations: Vec<Relation>,
    pub rules: Vec<Rule>,
}

fn is_variable(term: &str) -> bool {
    term.starts_with('?')
}

impl Literal {
    fn new(relation: &str, terms: &[&str]) -> Self {
        Self {
            relation: relation.into(),
            terms: terms.iter().map(|term| term.to_string()).collect(),
        }
    }

    fn members(&self) -> String {
        let written = |term: &String| {
            if term.starts_with('n') {
                format!("{term:?}")
            } else {
                term.clone()
            }
        };
        Vec::from_iter(self.terms.iter().map(written)).join(" ")
    }

    fn text(&self) -> String {
        match &self.terms[..] {
            [node, value] if self.relation == KEY => format!("(value {node} {KEY:?} {value})"),
            _ => format!("({} {})", self.relation, self.members()),
        }
    }

    fn matches<'a>(
        &self,
        rows: impl IntoIterator<Item = &'a Vec<Member>>,
        known: &Binding,
    ) -> BTreeSet<Binding> {
        let extend = |row: &Vec<Member>| {
            let mut new = Vec::<(&String, &Member)>::new();
            for (term, member) in self.terms.iter().zip(row) {
                let earlier = new
                    .iter()
                    .find(|(own, _)| *own == term)
                    .map(|(_, member)| *member);
                match known.get(term).or(earlier) {
                    Some(bound) if bound != member => return None,
                    None if is_variable(term) => new.push((term, member)),
                    None if term != "_" && term != member => return None,
                    _ => {}
                }
            }
            let mut binding = known.clone();
            binding.extend(
                new.into_iter()
                    .map(|(term, member)| (term.clone(), member.clone())),
            );
            Some(binding)
        };
        rows.into_iter().filter_map(extend).collect()
    }

    fn in_facts(&self, facts: &Facts, known: &Binding) -> BTreeSet<Binding> {
        self.matches(facts.get(&self.relation).into_iter().flatten(), known)
    }
}

fn closure(edges: Option<&BTreeSet<Vec<Member>>>) -> BTreeSet<Vec<Member>> {
    let mut pairs = edges.cloned().unwrap_or_default();
    let mut pending = Vec::from_iter(pairs.clone());
    while let Some(pair) = pending.pop() {
        for edge in edges
            .into_iter()
            .flatten()
            .filter(|edge| edge[0] == pair[1])
        {
            let longer = vec![pair[0].clone(), edge[1].clone()];
            pending.extend(pairs.insert(longer.clone()).then_some(longer));
        }
    }
    pairs
}

impl Rule {
    pub fn text(&self) -> String {
        let aggregate = match self.kind {
            Kind::Plain => "",
            Kind::Count => " (count ?k)",
            Kind::Min if self.text_of_body().contains("?c") => " (min (+ ?c ?w))",
            Kind::Min => " (min ?w)",
        };
        let Literal { relation, .. } = &self.head;
        format!(
            "(define-rule ({relation} {}{aggregate}) {})",
            self.head.members(),
            self.text_of_body()
        )
    }

    fn text_of_body(&self) -> String {
        let text = |clause: &Clause| match clause {
            Clause::Fact(fact) => fact.text(),
            Clause::Either(left, right) => format!("(or {} {})", left.text(), right.text()),
            Clause::Path(step) => format!("(path {} {})", step.relation, step.members()),
            Clause::Optional(fact) => format!("(optional {})", fact.text()),
            Clause::Not(fact) => format!("(not {})", fact.text()),
            Clause::Differ(left, right) => format!("(!= {left} {right})"),
            Clause::AtMost(number, most) => format!("(<= {number} {most})"),
        };
        Vec::from_iter(self.body.iter().map(text)).join(" ")
    }

    pub fn relation(&self) -> &str {
        &self.head.relation
    }

    /// Its rows from the facts in `premises`. Negations and paths read `all`.
    pub fn apply(&self, premises: &Facts, all: &Facts) -> BTreeSet<Vec<Member>> {
        let number =
            |binding: &Binding, name: &str| binding.get(name).map_or(0, |own| own.parse().unwrap());
        let mut bindings = BTreeSet::from([Binding::new()]);
        for clause in &self.body {
            let pairs = match clause {
                Clause::Path(step) => closure(all.get(&step.relation)),
                _ => BTreeSet::new(),
            };
            let extend = |known: Binding| match clause {
                Clause::Fact(fact) => fact.in_facts(premises, &known),
                Clause::Either(left, right) => {
                    &left.in_facts(premises, &known) | &right.in_facts(premises, &known)
                }
                Clause::Path(step) => step.matches(&pairs, &known),
                Clause::Optional(fact) if !fact.in_facts(premises, &known).is_empty() => {
                    fact.in_facts(premises, &known)
                }
                Clause::Not(fact) if !fact.in_facts(all, &known).is_empty() => BTreeSet::new(),
                Clause::Differ(left, right) if known[left] == known[right] => BTreeSet::new(),
                Clause::AtMost(name, most) if number(&known, name) > *most => BTreeSet::new(),
                _ => [known].into(),
            };
            bindings = bindings.into_iter().flat_map(extend).collect();
        }

        let mut rows = BTreeSet::new();
        let mut counts = BTreeMap::<_, u32>::new();
        for binding in &bindings {
            let member = |term: &String| binding.get(term).unwrap_or(term).clone();
            let mut row = Vec::from_iter(self.head.terms.iter().map(member));
            if self.kind == Kind::Count {
                *counts.entry(row).or_default() += u32::from(binding.contains_key("?k"));
                continue;
            }
            if self.kind == Kind::Min {
                row.push((number(binding, "?c") + number(binding, "?w")).to_string());
            }
            rows.insert(row);
        }
        rows.extend(
            counts
                .into_iter()
                .map(|(row, count)| [row, vec![count.to_string()]].concat()),
        );
        rows
    }
}

fn keep_least(rows: &mut BTreeSet<Vec<Member>>) {
    let mut least = BTreeMap::<Vec<Member>, u32>::new();
    for mut row in std::mem::take(rows) {
        let value = row.pop().unwrap().parse().unwrap();
        let known = least.entry(row).or_insert(value);
        *known = value.min(*known);
    }
    rows.extend(
        least
            .into_iter()
            .map(|(row, value)| [row, vec![value.to_string()]].concat()),
    );
}

impl Program {
    pub fn evaluate(&self, stored: &Facts) -> Facts {
        let mut facts = stored.clone();
        for level in 0..=self.relations.iter().map(|own| own.level).max().unwrap() {
            loop {
                let mut next = facts.clone();
                for relation in self.relations.iter().filter(|own| own.level == level) {
                    let rows = next.entry(relation.name.clone()).or_default();
                    for rule in self
                        .rules
                        .iter()
                        .filter(|rule| rule.relation() == relation.name)
                    {
                        rows.extend(rule.apply(&facts, &facts));
                    }
                    if relation.kind == Kind::Min {
                        keep_least(rows);
                    }
                }
                if std::mem::replace(&mut facts, next) == facts {
                    break;
                }
            }
        }
        facts
    }

    /// The fewest levels of rules that prove a fact of `all`. The program must have no counts.
    pub fn height(&self, stored: &Facts, all: &Facts, relation: &str, row: &Vec<Member>) -> usize {
        let mut facts = stored.clone();
        let mut height = 0;
        while !facts.get(relation).is_some_and(|rows| rows.contains(row)) {
            let mut next = facts.clone();
            for rule in &self.rules {
                let rows = &rule.apply(&facts, all) & &all[rule.relation()];
                next.entry(rule.relation().into()).or_default().extend(rows);
            }
            facts = next;
            height += 1;
        }
        height
    }

    /// With `is_plain`, it has only joins, negations and inequalities.
    pub fn random(random: &mut Rng, nodes: usize, is_plain: bool) -> Self {
        let mut relations = Vec::new();
        let mut level = 0;
        for index in 0..random.usize(1..6) {
            let kind = match random.u8(..if is_plain { 4 } else { 6 }) {
                4 => Kind::Count,
                5 => Kind::Min,
                _ => Kind::Plain,
            };
            let follows_other = relations
                .last()
                .is_some_and(|last: &Relation| last.kind != Kind::Plain);
            level += usize::from(kind != Kind::Plain || follows_other || random.bool());
            let arities = if nodes > 12 {
                &[1, 2, 2, 2][..]
            } else {
                &[1, 2, 2, 2, 3]
            };
            relations.push(Relation {
                name: format!("d{index}"),
                arity: if kind == Kind::Plain {
                    arities[random.usize(..arities.len())]
                } else {
                    2
                },
                kind,
                level,
            });
        }

        let mut rules = Vec::new();
        for head in &relations {
            for number in 0..random.usize(1..4) + usize::from(head.kind != Kind::Count) {
                let mut generator = Generator {
                    random,
                    relations: &relations,
                    head,
                    nodes,
                    is_plain,
                    may_recur: number > 0 && head.kind == Kind::Plain,
                    bound: Vec::new(),
                };
                rules.push(generator.rule(number));
            }
        }
        Self { relations, rules }
    }
}

struct Generator<'a> {
    random: &'a mut Rng,
    relations: &'a [Relation],
    head: &'a Relation,
    nodes: usize,
    is_plain: bool,
    may_recur: bool,
    bound: Vec<String>,
}

impl Generator<'_> {
    fn known(&mut self) -> String {
        self.random.choice(&self.bound).unwrap().clone()
    }

    fn node(&mut self) -> String {
        format!("n{}", self.random.usize(..self.nodes))
    }

    fn fresh(&mut self) -> String {
        self.bound.push(format!("?x{}", self.bound.len()));
        self.bound.last().unwrap().clone()
    }

    /// A relation of nodes and its arity, of a lower level unless it `may_recur`.
    fn relation(&mut self, may_recur: bool, arity: Option<usize>) -> (String, usize) {
        let end = self.head.level + usize::from(may_recur);
        let derived = self
            .relations
            .iter()
            .filter(|own| own.kind == Kind::Plain && own.level < end);
        let mut choices = Vec::from_iter(STORED.map(|(name, arity)| (name.to_owned(), arity)));
        for own in derived {
            choices.extend(vec![
                (own.name.clone(), own.arity);
                if own.level == self.head.level { 3 } else { 1 }
            ]);
        }
        choices.retain(|(_, own)| arity.is_none_or(|arity| arity == *own));
        self.random.choice(choices).unwrap()
    }

    /// A literal that shares a variable with those before it.
    fn positive(&mut self, may_recur: bool, arity: Option<usize>) -> Literal {
        let (relation, arity) = self.relation(may_recur, arity);
        let shared = self.random.usize(..arity);
        let old = (!self.bound.is_empty()).then(|| self.known());
        let term = |column| match (self.random.u8(..20), &old) {
            (_, Some(old)) if column == shared => old.clone(),
            (_, None) if column == shared => self.fresh(),
            (0, _) => self.node(),
            (1, _) => "_".into(),
            (2..5, _) if !self.bound.is_empty() => self.known(),
            _ => self.fresh(),
        };
        Literal {
            terms: (0..arity).map(term).collect(),
            relation,
        }
    }

    fn join(&mut self) -> Clause {
        match self.random.u8(..if self.is_plain { 8 } else { 10 }) {
            8 => {
                let left = self.positive(self.may_recur, Some(2));
                let mut right = left.clone();
                right.relation = self.relation(self.may_recur, Some(2)).0;
                right.terms.reverse();
                Clause::Either(left, right)
            }
            9 => Clause::Path(self.positive(false, Some(2))),
            _ => Clause::Fact(self.positive(self.may_recur, None)),
        }
    }

    fn add_filters(&mut self, body: &mut Vec<Clause>) {
        if self.random.u8(..4) == 0 {
            let (relation, arity) = self.relation(false, None);
            let term = |_| {
                if self.random.u8(..5) == 0 {
                    "_".into()
                } else {
                    self.known()
                }
            };
            let terms = (0..arity).map(term).collect();
            body.push(Clause::Not(Literal { relation, terms }));
        }
        if self.random.u8(..4) == 0 {
            body.push(Clause::Differ(self.known(), self.known()));
        }
        if !self.is_plain && self.random.u8(..3) == 0 {
            let lower = self
                .relations
                .iter()
                .filter(|own| own.kind != Kind::Plain && own.level < self.head.level);
            let relation = self
                .random
                .choice(Vec::from_iter(lower.map(|own| &*own.name).chain([KEY])))
                .unwrap();
            body.push(Clause::Fact(Literal::new(relation, &[&self.known(), "?v"])));
            body.push(Clause::AtMost("?v".into(), self.random.u32(1..4)));
        }
    }

    fn rule(&mut self, number: usize) -> Rule {
        let Relation {
            name, kind, arity, ..
        } = self.head;
        let mut body = Vec::new();
        if *kind == Kind::Min && number > 0 {
            body.push(Clause::Fact(Literal::new(name, &[&self.fresh(), "?c"])));
        }
        for _ in 0..self
            .random
            .usize(1..if number == 0 || self.nodes > 12 { 3 } else { 4 })
        {
            body.push(self.join());
        }
        self.add_filters(&mut body);

        // Distinct variables, as far as there are any, so that many rules hand one on.
        let mut terms = self.bound.clone();
        self.random.shuffle(&mut terms);
        let arity = arity - usize::from(*kind != Kind::Plain);
        terms.resize_with(arity, || {
            if self.random.bool() {
                self.known()
            } else {
                self.node()
            }
        });
        match kind {
            Kind::Plain => {}
            Kind::Min => body.push(Clause::Fact(Literal::new(KEY, &[&terms[0], "?w"]))),
            Kind::Count => {
                let fact = Literal::new(&self.relation(false, Some(2)).0, &[&self.known(), "?k"]);
                body.push(if self.random.bool() {
                    Clause::Optional(fact)
                } else {
                    Clause::Fact(fact)
                });
            }
        }
        Rule {
            head: Literal {
                relation: name.clone(),
                terms,
            },
            kind: *kind,
            body,
        }
    }
}
