//! What a run did, which [`Table::plan`] shows.

use std::sync::Arc;
use std::time::Duration;

use relation::{Report, StepReport};

use crate::catalog::Access;
use crate::select::error::Span;
use crate::select::syntax::{StageKind, Statement};
use crate::select::table::Row;
use crate::select::{Cell, Table};

const COLUMNS: [&str; 5] = ["step", "estimated", "rows", "ms", "device"];

pub struct RunLog {
    pub(super) statement: Arc<Statement>,
    /// What rules did for it.
    pub(super) rules: Vec<RuleWork>,
    pub(super) entries: Vec<Entry>,
    pub(super) rows: usize,
    pub(super) time: Duration,
}

/// A rule's part in one run, or that of a whole derivation.
pub struct RuleWork {
    pub step: String,
    pub rows: Option<usize>,
    pub time: Duration,
    pub device: Option<String>,
}

pub enum Entry {
    Load {
        span: Span,
        origin: Origin,
        rows: usize,
        time: Duration,
    },
    Join {
        planning: Duration,
        report: Report,
    },
    Stage {
        kind: StageKind,
        /// Where its last join ran, unless on the CPU.
        device: Option<String>,
        rows: usize,
        time: Duration,
    },
}

/// Where a source's rows came from.
#[derive(Clone, Copy)]
pub enum Origin {
    Facts(Access),
    Derived,
    Table,
    Search { sources: usize },
    Index,
    Domain,
    Scan,
}

impl RunLog {
    pub fn empty_table() -> Table {
        Table::new(COLUMNS.map(String::from).into(), Vec::new())
    }

    pub fn to_table(&self) -> Table {
        let mut rows = Vec::new();
        for work in &self.rules {
            let mut row = host_row(work.step.clone(), work.rows, work.time);
            if let Some(device) = &work.device {
                row[COLUMNS.len() - 1] = device.as_str().into();
            }
            rows.push(row);
        }
        for entry in &self.entries {
            match entry {
                Entry::Load {
                    span,
                    origin,
                    rows: count,
                    time,
                } => {
                    let words: Vec<&str> = self.statement.text[span.clone()]
                        .split_whitespace()
                        .collect();
                    rows.push(host_row(
                        format!("{} {}", origin.describe(), words.join(" ")),
                        Some(*count),
                        *time,
                    ));
                }
                Entry::Join { planning, report } => {
                    rows.push(host_row("plan, and build indexes".into(), None, *planning));
                    rows.extend(report.steps.iter().map(|step| self.step_row(step)));
                }
                Entry::Stage {
                    kind,
                    device,
                    rows: count,
                    time,
                } => {
                    let name = match kind {
                        StageKind::Either | StageKind::Required => "join",
                        StageKind::Optional => "outer join",
                        StageKind::Not => "anti join",
                    };
                    let step = format!("{name}, with the steps that feed it");
                    let mut row = host_row(step, Some(*count), *time);
                    if let Some(device) = device {
                        row[COLUMNS.len() - 1] = device.as_str().into();
                    }
                    rows.push(row);
                }
            }
        }
        rows.push(host_row("all".into(), Some(self.rows), self.time));
        Table::new(COLUMNS.map(String::from).into(), rows)
    }

    fn step_row(&self, step: &StepReport) -> Row {
        let verb = if step.is_listed { "bind" } else { "count" };
        let mut text = format!("{verb} {}", self.statement.variables[step.variable.index()]);
        if step.sources > 1 {
            text += &format!(", intersecting {}", step.sources);
        }
        if step.exclusions > 0 {
            text += &format!(", subtracting {}", step.exclusions);
        }
        if step.pieces > 1 {
            text += &format!(", in {} pieces", step.pieces);
        }
        let estimated = Cell::Integer(step.estimated_rows.round() as i64);
        let device = step.device.as_deref().unwrap_or("CPU");
        [
            text.into(),
            estimated,
            Cell::Integer(step.rows as i64),
            milliseconds(step.time),
            device.into(),
        ]
        .into()
    }
}

impl Origin {
    fn describe(self) -> String {
        match self {
            Self::Facts(Access::Resident) => "use resident".into(),
            Self::Facts(Access::Scan) | Self::Scan => "scan".into(),
            Self::Facts(Access::Lookup) | Self::Index => "look up".into(),
            Self::Search { sources } => format!("search from {sources} atoms for"),
            Self::Derived => "read derived".into(),
            Self::Table => "read the table of".into(),
            Self::Domain => "test known atoms for".into(),
        }
    }
}

fn host_row(step: String, rows: Option<usize>, time: Duration) -> Row {
    let rows = rows.map_or(Cell::Missing, |rows| Cell::Integer(rows as i64));
    [
        step.into(),
        Cell::Missing,
        rows,
        milliseconds(time),
        "CPU".into(),
    ]
    .into()
}

fn milliseconds(time: Duration) -> Cell {
    Cell::Number(time.as_micros() as f64 / 1e3)
}
