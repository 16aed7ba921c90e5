//! The rounds of semi-naive evaluation, over the tables of any back end.
//!
//! In a round, each variant joins the rows that the last round found with all others. Only the
//! lengths of tables come back from a device between two rounds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use tensor::Monitor;

use super::bits::{BitRows, BitShape, Words};
use super::derived::Derived;
use super::domains::Domain;
use super::levels::{Level, Levels};
use super::variant::{Form, Variant, View};
use super::{Outcome, Program, Progress, Work};
use crate::budget::MemoryBudget;
use crate::error::Result;
use crate::plan::Plan;
use crate::relation::Relation;
use crate::trie::Trie;
use crate::tuning::{BYTES_PER_LISTED_ID, MIN_CONDENSED_ROW_BITS, SORT_CHUNK_LEN};

/// What a back end does for a fixed point.
pub trait Tables {
    /// One row or more.
    type Table;
    /// A bit matrix, with the words that were marked since they were last taken.
    type Bits;

    /// Whether tables take the host's memory.
    const IS_HOST: bool;

    /// How many bytes of a bit matrix it clears in the time in which it derives one sorted row.
    fn bytes_cleared_per_row(&self) -> usize;

    /// Whether it has room for matrices of these shapes.
    fn has_room_for(&self, shapes: &[BitShape]) -> bool;

    /// The number of rows.
    fn len(table: &Self::Table) -> usize;

    /// A table of these columns.
    fn upload(&self, columns: &[Vec<u32>]) -> Result<Self::Table>;

    /// The columns of a table.
    fn download(&self, table: Self::Table) -> Result<Vec<Vec<u32>>>;

    /// The rows of one table or more.
    fn concat(&self, parts: Vec<Self::Table>) -> Result<Self::Table>;

    /// The trie of a table's columns in this order. Only this back end need be able to read it.
    fn index(&self, table: &Self::Table, order: &[usize]) -> Result<Trie>;

    /// The output of a plan. Repeats need only be dropped before they fill the memory. Without an
    /// input, the plan gets one row with no columns.
    fn join(&self, plan: &Plan, input: Option<&Self::Table>) -> Result<Vec<Self::Table>>;

    /// A matrix of zeros.
    fn bits(&self, shape: &BitShape) -> Result<Self::Bits>;

    /// Sets the bits of a plan's output. That has the keys, and then one number, or else the two
    /// columns of a packed table.
    fn mark(&self, plan: &Plan, input: &Self::Table, bits: &mut Self::Bits) -> Result<()>;

    /// The bits that have become set since the last call, if any have.
    fn take_marked(&self, bits: &mut Self::Bits) -> Result<Option<Marked<Self::Table>>>;

    /// The plain rows of a packed table.
    fn unpack(&self, packed: &Self::Table, shape: &BitShape) -> Result<Self::Table>;

    /// Makes one word of those that a packed table has for one place. Nothing may be marked.
    fn coalesce(&self, packed: Self::Table, bits: &mut Self::Bits) -> Result<Self::Table>;

    /// All words of a matrix.
    fn words(&self, bits: Self::Bits) -> Words;
}

/// New bits.
pub struct Marked<Table> {
    /// A packed table.
    pub words: Table,
    /// How many there are.
    pub count: u64,
}

/// A program that is ready to run on any back end.
pub struct Rounds<'a> {
    pub(super) program: &'a Program,
    /// For each column of each relation.
    domains: Vec<Vec<Domain>>,
    pub(super) shapes: Vec<BitShape>,
    /// How many of the relations are the caller's. The others come from splitting rules.
    wanted: usize,
    pub(super) monitor: Monitor<'a>,
    pub(super) budget: &'a MemoryBudget,
    on_round: &'a dyn Fn(Progress),
}

pub(super) enum Ending {
    Done(Outcome),
    Stopped,
}

/// Is told how many rows there are so far, and says whether to stop.
type ShouldStop<'a> = &'a mut dyn FnMut(u64) -> Result<bool>;

/// One run on one back end.
struct Run<'a, T: Tables> {
    rounds: &'a Rounds<'a>,
    tables: &'a T,
    /// For each relation, its levels in each form.
    levels: Vec<[Levels<T>; 2]>,
    lens: Vec<u64>,
    work: Work,
    /// What has been charged to the budget for rows.
    charged: usize,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(
        program: &'a Program,
        domains: Vec<Vec<Domain>>,
        wanted: usize,
        monitor: Monitor<'a>,
        budget: &'a MemoryBudget,
        on_round: &'a dyn Fn(Progress),
    ) -> Self {
        let mut shapes = Vec::new();
        for (domains, packed) in domains.iter().zip(program.packed_columns()) {
            let lens = domains.iter().map(|domain| domain.keys().len());
            shapes.push(BitShape::new(lens, packed));
        }
        Self {
            program,
            domains,
            shapes,
            wanted,
            monitor,
            budget,
            on_round,
        }
    }

    /// Cancels it.
    pub fn monitor(&self) -> Monitor<'a> {
        self.monitor
    }

    /// Whether every rule hands the packed column of its only derived literal on.
    pub(super) fn is_decomposable(&self) -> bool {
        let mut rules = self.program.rules.iter();
        rules.all(|rule| rule.derived.len() == 1 && rule.packed_literal(&self.shapes).is_some())
    }

    pub(super) fn variants(&self, has_bits: bool) -> Result<Vec<Variant>> {
        let lens = self.domains.iter().flatten().map(|ids| ids.keys().len());
        let shapes = has_bits.then_some(&self.shapes[..]);
        self.program
            .variants(shapes, lens.max().unwrap_or(0).max(1))
    }

    /// Runs to the fixed point.
    pub fn run<T: Tables>(&self, tables: &T) -> Result<Outcome> {
        match self.run_until(tables, &mut |_| Ok(false))? {
            Ending::Done(outcome) => Ok(outcome),
            Ending::Stopped => unreachable!("nothing has asked for that"),
        }
    }

    pub(super) fn run_until<T: Tables>(
        &self,
        tables: &T,
        should_stop: ShouldStop<'_>,
    ) -> Result<Ending> {
        let origins = self.program.rules.iter().map(|rule| rule.origin + 1);
        let mut run = Run {
            rounds: self,
            tables,
            levels: self.shapes.iter().map(|_| Default::default()).collect(),
            lens: vec![0; self.shapes.len()],
            work: Work {
                times: vec![Duration::ZERO; origins.max().unwrap_or(0)],
                ..Work::default()
            },
            charged: 0,
        };
        let relations = run.on_sorted_rows(should_stop);
        self.budget.refund(run.charged);
        Ok(match relations? {
            Some(relations) => Ending::Done(Outcome {
                relations,
                work: run.work,
            }),
            None => Ending::Stopped,
        })
    }

    pub(super) fn derived_bits(&self, relation: usize, len: u64, rows: BitRows) -> Derived {
        let domains = self.domains[relation].clone();
        Derived::of_bits(len, self.shapes[relation].clone(), domains, rows)
    }
}

impl<T: Tables> Run<'_, T> {
    fn levels(&mut self, view: View) -> &mut Levels<T> {
        &mut self.levels[view.relation][view.form as usize]
    }

    /// Counts memory of the host that rows are about to take.
    fn charge(&mut self, ids: usize) -> Result<()> {
        let bytes = ids * BYTES_PER_LISTED_ID;
        self.charged += bytes;
        self.rounds.budget.charge(bytes)
    }

    /// Notes the end of a round. Says whether there must be another.
    fn end_round(&mut self, new_rows: u64) -> Result<bool> {
        self.rounds.monitor.check()?;
        self.work.rounds += 1;
        (self.rounds.on_round)(Progress {
            round: self.work.rounds,
            new_rows,
        });
        Ok(new_rows > 0)
    }

    /// Calls `join` with the variant's input and its plan, for each choice of a level of each read.
    fn run_variant(
        &mut self,
        variant: &Variant,
        mut join: impl FnMut(&Plan, &T::Table) -> Result<()>,
    ) -> Result<()> {
        if self.levels(variant.input).newest.is_none() {
            return Ok(());
        }
        let start = Instant::now();
        let tables = self.tables;
        let mut choices: Vec<Vec<Arc<Trie>>> = vec![Vec::new()];
        for read in &variant.reads {
            let Levels { older, newest } = self.levels(read.view);
            let mut longer = Vec::new();
            for level in older
                .iter_mut()
                .chain(newest.as_mut().filter(|_| !read.skips_new))
            {
                let mut tries = Vec::new();
                for (order, _) in &read.tries {
                    tries.push(level.trie(tables, order)?);
                }
                longer.extend(choices.iter().map(|choice| [&choice[..], &tries].concat()));
            }
            choices = longer;
        }
        if let Some(input) = &self.levels(variant.input).newest {
            for tries in choices {
                join(&variant.plan_with(&tries), &input.table)?;
            }
        }
        self.work.times[variant.origin] += start.elapsed();
        Ok(())
    }

    /// `None` if it was stopped.
    fn on_sorted_rows(&mut self, should_stop: ShouldStop<'_>) -> Result<Option<Vec<Derived>>> {
        let Self { rounds, tables, .. } = *self;
        let variants = rounds.variants(false)?;
        let mut found: Vec<Vec<T::Table>> = Vec::new();
        for seed in &rounds.program.seeds {
            let table = (!seed.is_empty()).then(|| tables.upload(seed.columns()));
            found.push(Vec::from_iter(table.transpose()?));
        }

        let mut may_have_room = true;
        loop {
            let mut new_rows = 0;
            for (relation, parts) in found.iter_mut().enumerate() {
                new_rows += self.add_rows(relation, std::mem::take(parts))?;
            }
            if !self.end_round(new_rows)? {
                return self.download().map(Some);
            }
            if should_stop(self.lens.iter().sum())? {
                return Ok(None);
            }
            if T::IS_HOST && rounds.is_decomposable() {
                if self.has_long_rows() {
                    return self.condense().map(Some);
                }
            } else if may_have_room && self.is_dense() {
                may_have_room = tables.has_room_for(&rounds.shapes);
                if may_have_room {
                    return self.on_bits(should_stop);
                }
            }
            for variant in &variants {
                self.run_variant(variant, |plan, input| {
                    found[variant.output.relation].extend(tables.join(plan, Some(input))?);
                    Ok(())
                })?;
            }
        }
    }

    /// Makes those of some rows that a relation lacks its newest, and returns their number.
    fn add_rows(&mut self, relation: usize, parts: Vec<T::Table>) -> Result<u64> {
        let arity = self.rounds.domains[relation].len();
        let levels = &mut self.levels[relation][Form::Plain as usize];
        levels.retire(self.tables, Ok)?;
        let new = levels.subtract_from(self.tables, parts, arity)?;
        let len = new.as_ref().map_or(0, T::len);
        levels.newest = new.map(Level::new);

        self.lens[relation] += len as u64;
        Trie::check_size(self.lens[relation] as usize, arity)?;
        if T::IS_HOST {
            self.charge(len * arity)?;
        }
        Ok(len as u64)
    }

    /// Whether the rows so far have cost as much as clearing bit matrices would: the ski-rental rule.
    fn is_dense(&self) -> bool {
        let words = self.rounds.shapes.iter().map(BitShape::word_count);
        let words = words.fold(0, usize::saturating_add);
        let rows: u64 = self.lens.iter().sum();
        let affordable = rows as usize * self.tables.bytes_cleared_per_row() / size_of::<u32>();
        words <= affordable.min(u32::MAX as usize)
    }

    /// Whether the rows of the matrices have so many bits that condensing pays. Below that, sorted rows
    /// are as small, and can be looked up by any column.
    fn has_long_rows(&self) -> bool {
        let counts = self.rounds.shapes.iter().map(BitShape::row_count);
        let count = counts.fold(0, usize::saturating_add);
        let bits: u64 = self.lens.iter().sum();
        count < u32::MAX as usize && bits as usize / MIN_CONDENSED_ROW_BITS >= count
    }

    fn condense(&mut self) -> Result<Vec<Derived>> {
        let start = Instant::now();
        let rounds = self.rounds;
        self.work.has_bits = true;
        self.levels.clear();
        rounds.budget.refund(std::mem::take(&mut self.charged));
        let relations = rounds.condense(rounds.wanted)?;
        let rules = &rounds.program.rules;
        for rule in rules {
            self.work.times[rule.origin] += start.elapsed() / rules.len() as u32;
        }
        Ok(relations)
    }

    fn download(&mut self) -> Result<Vec<Derived>> {
        let mut relations = Vec::new();
        for relation in 0..self.rounds.wanted {
            let domains = &self.rounds.domains[relation];
            let parts = std::mem::take(&mut self.levels[relation][0]).into_tables();
            let mut columns = vec![Vec::new(); domains.len()];
            if !parts.is_empty() {
                if !T::IS_HOST {
                    self.charge(self.lens[relation] as usize * domains.len())?;
                }
                columns = self.tables.download(self.tables.concat(parts)?)?;
            }
            for (numbers, domain) in columns.iter_mut().zip(domains) {
                let ids = domain.keys();
                let numbers = numbers.par_iter_mut().with_min_len(SORT_CHUNK_LEN);
                numbers.for_each(|number| *number = ids[*number as usize]);
            }
            relations.push(Derived::of_rows(Relation::new(columns)));
        }
        Ok(relations)
    }

    /// Goes on with bit matrices. All rows so far count as new once more.
    fn on_bits(&mut self, should_stop: ShouldStop<'_>) -> Result<Option<Vec<Derived>>> {
        let Self { rounds, tables, .. } = *self;
        self.work.has_bits = true;
        let mut matrices = Vec::new();
        for (shape, levels) in rounds.shapes.iter().zip(&mut self.levels) {
            let mut bits = tables.bits(shape)?;
            let copy = Plan {
                output: shape.keys_first(&Vec::from_iter(0..=shape.key_lens.len())),
                ..Plan::default()
            };
            for table in std::mem::take(&mut levels[Form::Plain as usize]).into_tables() {
                tables.mark(&copy, &table, &mut bits)?;
            }
            matrices.push(bits);
        }
        self.lens.fill(0);
        rounds.budget.refund(std::mem::take(&mut self.charged));

        let variants = rounds.variants(true)?;
        loop {
            let mut new_rows = 0;
            for (relation, bits) in matrices.iter_mut().enumerate() {
                new_rows += self.add_marked(relation, bits, &variants)?;
            }
            if !self.end_round(new_rows)? {
                break;
            }
            if should_stop(self.lens.iter().sum())? {
                return Ok(None);
            }
            for variant in &variants {
                let bits = &mut matrices[variant.output.relation];
                self.run_variant(variant, |plan, input| tables.mark(plan, input, bits))?;
            }
        }

        let mut relations = Vec::new();
        for (relation, bits) in matrices.into_iter().enumerate().take(rounds.wanted) {
            let rows = BitRows::Whole(tables.words(bits));
            relations.push(rounds.derived_bits(relation, self.lens[relation], rows));
        }
        Ok(Some(relations))
    }

    /// Makes the marked bits a relation's newest rows, in the forms that variants need. Older rows
    /// are kept only in the forms that are looked up. Returns the number of bits.
    fn add_marked(
        &mut self,
        relation: usize,
        bits: &mut T::Bits,
        variants: &[Variant],
    ) -> Result<u64> {
        let tables = self.tables;
        let shape = &self.rounds.shapes[relation];
        let [plain, packed] = [Form::Plain, Form::Packed].map(|form| View { relation, form });
        let is_read = |view| {
            variants
                .iter()
                .flat_map(|own| &own.reads)
                .any(|read| read.view == view)
        };
        let marked = tables.take_marked(bits)?;

        for view in [plain, packed] {
            if !is_read(view) {
                self.levels(view).newest = None;
            }
            self.levels(view).retire(tables, |table| match view.form {
                Form::Plain => Ok(table),
                Form::Packed => tables.coalesce(table, bits),
            })?;
        }
        let Some(Marked { words, count }) = marked else {
            return Ok(0);
        };

        if is_read(plain) || variants.iter().any(|variant| variant.input == plain) {
            let ids = count as usize * (shape.key_lens.len() + 1);
            if T::IS_HOST && is_read(plain) {
                self.charge(ids)?;
            } else if T::IS_HOST {
                self.rounds.budget.check(ids * size_of::<u32>())?;
            }
            self.levels(plain).newest = Some(Level::new(tables.unpack(&words, shape)?));
        }
        self.levels(packed).newest = Some(Level::new(words));
        self.lens[relation] += count;
        Ok(count)
    }
}
