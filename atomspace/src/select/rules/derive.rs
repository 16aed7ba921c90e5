//! Derives all rows of a stratum from nothing.

use std::sync::Arc;

use relation::Relation;
use relation::fixpoint::{self, Derived};

use super::evaluator::Evaluator;
use super::layered::Layered;
use crate::error::Result;
use crate::select::run::Owners;

impl Evaluator<'_> {
    /// Its tables must be empty.
    pub fn derive(&mut self) -> Result<()> {
        let program = &self.reasoner.program;
        let stratum = self.stratum;
        if stratum
            .relations
            .iter()
            .all(|&own| program[own].extremum.is_none())
        {
            let mut owners = Owners::new();
            if let Some(rules) = self.plain_rules(&mut owners)? {
                return self.derive_on_join_engine(rules, &mut owners);
            }
        }

        // Recursive rules run too. A path of no steps, or a branch of an `or`, may need no derived row.
        for index in 0..stratum.rules.len() {
            self.apply(index, None, None)?;
        }
        self.propagate()?;
        for table in &mut self.tables.relations {
            *table = Arc::new(table.compacted(&self.reasoner.budget)?);
        }
        self.log("derive", "", None);
        Ok(())
    }

    /// `rules` are the recursive ones.
    fn derive_on_join_engine(
        &mut self,
        rules: Vec<fixpoint::Rule>,
        owners: &mut Owners,
    ) -> Result<()> {
        let mut parts: Vec<Vec<Relation>> =
            self.stratum.relations.iter().map(|_| Vec::new()).collect();
        for (index, rule) in self.stratum.rules.iter().enumerate() {
            if !self.is_recursive(rule) {
                let found = self.run(index, None, None)?;
                parts[self.head_position(rule)].push(found.rows);
                owners.extend(found.owners);
            }
        }
        let mut seeds = Vec::new();
        for (parts, table) in parts.into_iter().zip(&self.tables.relations) {
            let columns = Vec::from_iter(parts.iter().map(Relation::columns));
            seeds.push(Arc::new(Relation::concat(table.arity(), &columns)));
        }

        let runtime = &self.reasoner.setting.runtime;
        let mut relations = Vec::new();
        let mut work = fixpoint::Work::default();
        if rules.is_empty() {
            for seed in seeds {
                relations.push(Derived::of_rows(seed.distinct(runtime)?));
            }
        } else {
            let report =
                |round: fixpoint::Progress| self.progress().report(round.round, round.new_rows);
            let outcome =
                fixpoint::Program { seeds, rules }.run(runtime, &self.reasoner.budget, &report)?;
            relations = outcome.relations;
            work = outcome.work;
        }

        for (table, rows) in self.tables.relations.iter_mut().zip(relations) {
            *table = Arc::new(Layered::new(
                rows,
                table.arity(),
                Arc::clone(&self.tables.cells),
            ));
        }
        for ((_, total), time) in self.work.iter_mut().zip(&work.times) {
            *total += *time;
        }
        self.rounds = work.rounds;
        let detail = if work.has_bits { ", as bit sets" } else { "" };
        self.log("derive", detail, work.device.as_deref());
        Ok(())
    }
}
