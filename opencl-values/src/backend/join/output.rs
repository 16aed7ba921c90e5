//! The rows that a plan gives, on their way to the host.
//!
//! If the host needs only groups, rows are gathered here, and are merged by a sort whenever they
//! fill their room. Groups that leave too little of it are sent on, so a group may come in parts.

use relation::plan::Plan;
use relation::{Batch, Demand, Top};

use super::launch::{DeviceBatch, Launcher};
use super::table::Table;
use crate::Result;

/// Takes output rows, and says whether it wants more.
pub type Consume<'a> = dyn FnMut(Batch) -> bool + 'a;

pub struct Output<'a> {
    launcher: &'a Launcher,
    plan: &'a Plan,
    consume: &'a mut Consume<'a>,
    /// Whether equal rows can come, and are to be merged.
    is_grouped: bool,
    /// `None` once a group may be in parts, since its weight is then unknown.
    top: Option<Top>,
    gathered: Vec<Table>,
    /// With so many rows gathered, they are reduced.
    capacity: usize,
}

impl<'a> Output<'a> {
    pub fn new(
        launcher: &'a Launcher,
        plan: &'a Plan,
        demand: Demand,
        capacity: usize,
        consume: &'a mut Consume<'a>,
    ) -> Self {
        Self {
            launcher,
            plan,
            consume,
            is_grouped: demand != Demand::Rows && plan.may_repeat_rows(),
            top: match demand {
                Demand::Top(top) => Some(top),
                Demand::Rows | Demand::Groups => None,
            },
            gathered: Vec::new(),
            capacity,
        }
    }

    /// Takes the last step's rows. Says whether more are wanted.
    pub fn push(&mut self, batch: &DeviceBatch) -> Result<bool> {
        if self.plan.output.is_empty() {
            let count = self.launcher.total(&batch.weights, batch.len)?;
            return Ok((self.consume)(Batch::unit(count)));
        }
        let Some(table) = self.launcher.project(batch, &self.plan.output)? else {
            return Ok(true);
        };
        if !self.is_grouped && self.top.is_none() {
            return self.send(&table);
        }

        self.gathered.push(table);
        if self.gathered.iter().map(|table| table.len).sum::<usize>() < self.capacity {
            return Ok(true);
        }
        let table = self.reduce(false)?;
        if table.len <= self.capacity / 2 {
            self.gathered.push(table);
            return Ok(true);
        }
        if self.is_grouped {
            self.top = None;
        }
        self.send(&table)
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.gathered.is_empty() {
            let table = self.reduce(true)?;
            self.send(&table)?;
        }
        Ok(())
    }

    /// What is needed of the gathered rows.
    fn reduce(&mut self, is_last: bool) -> Result<Table> {
        let mut table = self.launcher.concat(std::mem::take(&mut self.gathered))?;
        if self.is_grouped {
            let is_merged;
            (table, is_merged) = self.launcher.group(table)?;
            if !is_merged {
                self.top = None;
            }
        }
        match self.top {
            Some(top) if is_last || !self.is_grouped => self.launcher.top(table, top),
            _ => Ok(table),
        }
    }

    fn send(&mut self, table: &Table) -> Result<bool> {
        Ok((self.consume)(table.download()?))
    }
}
