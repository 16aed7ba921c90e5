//! Records that have been read and checked, in a compact form from which adding them cannot fail.

use std::ops::Range;

use atomspace::matrix::Matrix;
use atomspace::{Atom, AtomSpace, Context, Result, Type, Value, types};
use foldhash::HashMap;
use rayon::prelude::*;

/// A batch is full at so many records, or bytes.
const MOST_RECORDS: usize = 1 << 16;
const MOST_BYTES: usize = 32 << 20;
/// The records that one thread adds at a time.
const SHARE: usize = 4096;

/// What becomes an atom.
pub enum Term {
    /// A node of the batch's type, by the place of its name in the text.
    Name(Range<usize>),
    /// An atom that is in no space yet.
    Made(Atom),
}

/// A value, with no allocation for a single number.
pub enum Datum {
    Number(f64),
    Other(Value),
}

/// Either every record is a node, or every record is an edge.
pub struct Batch {
    node_type: Type,
    text: String,
    /// One for each node, or two for each edge.
    terms: Vec<Term>,
    /// For each edge, the number of its predicate.
    relations: Vec<u32>,
    /// The names of predicates and keys, with their numbers.
    predicates: HashMap<Box<str>, u32>,
    /// The record, the number of the key, and the value.
    values: Vec<(u32, u32, Datum)>,
    value_bytes: usize,
    /// A key, and a row of some width for each record.
    rows: Option<(String, Value, usize)>,
}

/// How much a batch held.
#[derive(Clone, Copy)]
pub struct Mark([usize; 4]);

impl Batch {
    pub fn new(node_type: Type) -> Self {
        let (text, terms, relations, predicates, values) = Default::default();
        Self { node_type, text, terms, relations, predicates, values, value_bytes: 0, rows: None }
    }

    pub fn len(&self) -> usize {
        if self.relations.is_empty() { self.terms.len() } else { self.relations.len() }
    }

    pub fn is_full(&self) -> bool {
        self.len() >= MOST_RECORDS || self.text.len() + self.value_bytes >= MOST_BYTES
    }

    /// A node that two records give values to.
    pub fn repeated_name(&self) -> Option<&str> {
        let has_values = !self.values.is_empty() || self.rows.is_some();
        if !has_values || !self.relations.is_empty() {
            return None;
        }
        let mut seen = foldhash::HashSet::default();
        let mut names = self.terms.iter().take(MOST_RECORDS).filter_map(|term| self.name_of(term));
        names.find(|name| !seen.insert(*name))
    }

    fn name_of(&self, term: &Term) -> Option<&str> {
        match term {
            Term::Name(at) => Some(&self.text[at.clone()]),
            Term::Made(_) => None,
        }
    }

    pub fn mark(&self) -> Mark {
        Mark([self.text.len(), self.terms.len(), self.relations.len(), self.values.len()])
    }

    pub fn return_to(&mut self, Mark([text, terms, relations, values]): Mark) {
        self.text.truncate(text);
        self.terms.truncate(terms);
        self.relations.truncate(relations);
        self.values.truncate(values);
    }

    /// A record of its own, or the source or the target of an edge.
    #[inline]
    pub fn push_name(&mut self, name: &str) {
        let start = self.text.len();
        self.text.push_str(name);
        self.terms.push(Term::Name(start..self.text.len()));
    }

    pub fn push_atom(&mut self, atom: Atom) {
        self.terms.push(Term::Made(atom));
    }

    /// Makes an edge of the last two terms.
    #[inline]
    pub fn join(&mut self, relation: &str) {
        let number = self.number_of(relation);
        self.relations.push(number);
    }

    /// Puts a value on the last record.
    pub fn attach(&mut self, key: &str, datum: Datum) {
        self.value_bytes += size_of::<(u32, u32, Datum)>()
            + match &datum {
                Datum::Other(Value::Float(numbers)) => size_of_val(&numbers[..]),
                Datum::Other(Value::Float32(numbers)) => size_of_val(&numbers[..]),
                Datum::Other(Value::String(texts)) => texts.iter().map(String::len).sum(),
                _ => 0,
            };
        let entry = (self.len() as u32 - 1, self.number_of(key), datum);
        self.values.push(entry);
    }

    /// Puts a row of `numbers` on each record.
    pub fn attach_rows(&mut self, key: &str, numbers: Value, width: usize) {
        self.rows = Some((key.into(), numbers, width));
    }

    #[inline]
    fn number_of(&mut self, predicate: &str) -> u32 {
        self.predicates.get(predicate).copied().unwrap_or_else(|| {
            let number = self.predicates.len() as u32;
            self.predicates.insert(predicate.into(), number);
            number
        })
    }

    /// Where a later record has the atom and the key of an earlier one, its value stays.
    pub fn add_to(self, context: &Context) -> Result<()> {
        let space = context.space();
        let predicates = self.add_predicates(space)?;
        let predicate = |number: u32| predicates[number as usize].as_ref().expect("it is used");
        let width = if self.relations.is_empty() { 1 } else { 2 };
        let add_share = |(at, terms): (usize, &[Term])| -> Result<Vec<Atom>> {
            let add_term = |term: &Term| match term {
                Term::Name(at) => space.node(self.node_type, &self.text[at.clone()]),
                Term::Made(atom) => space.add(atom),
            };
            let name = |term| self.name_of(term);
            let ends: Vec<Atom> = match terms.iter().map(name).collect::<Option<Vec<_>>>() {
                Some(names) => space.nodes(self.node_type, &names)?,
                None => terms.iter().map(add_term).collect::<Result<_>>()?,
            };
            if width == 1 {
                return Ok(ends);
            }
            let pairs = space.links(types::ListLink, ends.as_chunks::<2>().0)?;
            let relations = self.relations[at * SHARE..].iter().map(|number| predicate(*number));
            let rows: Vec<[&Atom; 2]> = relations.zip(&pairs).map(Into::into).collect();
            space.links(types::EdgeLink, &rows)
        };
        let shares = self.terms.par_chunks(SHARE * width).enumerate().map(add_share);
        let shares: Vec<Vec<Atom>> = shares.collect::<Result<_>>()?;
        if let Some((key, numbers, width)) = self.rows {
            let rows =
                Matrix::dense(numbers, width)?.with_rows(shares.into_iter().flatten().collect())?;
            return rows.hand_over(context, &space.node(types::PredicateNode, &key)?).map(drop);
        }
        self.values.into_iter().try_for_each(|(record, key, datum)| {
            let atom = &shares[record as usize / SHARE][record as usize % SHARE];
            let value = match datum {
                Datum::Number(number) => [number].into(),
                Datum::Other(value) => value,
            };
            space.set_value(atom, predicate(key), value).map(drop)
        })
    }

    /// Those that only a bad record named are left out.
    fn add_predicates(&self, space: &AtomSpace) -> Result<Vec<Option<Atom>>> {
        let mut names = vec![None; self.predicates.len()];
        self.predicates.iter().for_each(|(name, number)| names[*number as usize] = Some(name));
        let mut atoms = vec![None; names.len()];
        for &number in self.relations.iter().chain(self.values.iter().map(|(_, key, _)| key)) {
            if let Some(name) = names[number as usize].take() {
                atoms[number as usize] = Some(space.node(types::PredicateNode, name)?);
            }
        }
        Ok(atoms)
    }
}
