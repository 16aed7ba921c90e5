//! Prints a plan, with the rows that each step was expected to give and did give.
//!
//! In the text, a clause that used index lookups reads `look up`, and a hash join reads `scan`. A
//! plan of the join engine also has each step's time and device.

use std::time::Duration;

use relation::StepReport;

use super::compile::Term;
use super::ids::{ClauseId, StepId, TableId, VariableId};
use super::join::{JoinRun, Repeats};
use super::plan::{Action, Plan, Statistics, Step};
use super::prepared::Outcome;
use super::run::Run;
use super::{Executor, Prepared};
use crate::catalog::Access;
use crate::error::{Result, excerpt};
use crate::stack::deep;

/// The width of the two columns of counts, with the spaces after them.
const COUNTS_WIDTH: usize = 23;

const CPU: &str = "CPU";

impl Prepared {
    /// The plan as text. The search is run to count its rows, unless it could have side effects.
    pub fn explain(&self, executor: &mut dyn Executor) -> Result<String> {
        let _isolation = executor.space().isolate()?;
        let search = |run: &mut Run<'_>, plan: &Plan<'_>, executor: &mut dyn Executor| {
            self.explain_search(run, plan, executor)
        };
        match self.match_or_join(executor, Repeats::Unneeded, search)? {
            Outcome::Matched(text) => Ok(text),
            Outcome::Joinable(join) => join.explain(executor),
        }
    }

    fn explain_search(
        &self,
        run: &mut Run<'_>,
        plan: &Plan<'_>,
        executor: &mut dyn Executor,
    ) -> Result<String> {
        run.counts_rows = true;
        let mut chunks = None;
        if self.pattern.is_pure() {
            chunks = Some(run.solve_all(executor, &plan.steps, |(), _| Ok(()))?);
        }

        let mut text = format!("{:>10} {:>10}  step\n", "estimated", "actual");
        for (position, step) in plan.steps.iter().enumerate() {
            let actual = match &chunks {
                Some(chunks) => {
                    let id = StepId::new(position);
                    let counts = chunks.iter().map(|chunk| chunk.row_counts.get(id));
                    counts.sum::<usize>().to_string()
                }
                None => "not run".into(),
            };
            let estimated = step.estimated_rows.ceil();
            let description = indent(&run.describe_step(step), COUNTS_WIDTH);
            text += &format!("{estimated:>10.0} {actual:>10}  {description}\n");
        }
        for step in plan.always.iter().flatten() {
            text += &format!("{:COUNTS_WIDTH$}always: {}\n", "", run.describe_step(step));
        }
        Ok(text)
    }
}

/// One step of a join.
struct Line<'a> {
    estimated: f64,
    actual: u64,
    time: Duration,
    device: &'a str,
    step: String,
}

impl JoinRun<'_> {
    fn explain(&self, executor: &dyn Executor) -> Result<String> {
        let counted = self.rehearse(executor)?;
        let mut lines = self.load_lines();
        for step in &counted.report.steps {
            lines.push(Line {
                estimated: step.estimated_rows.ceil(),
                actual: step.rows,
                time: step.time,
                device: step.device.as_deref().unwrap_or(CPU),
                step: self.describe_step(step),
            });
        }

        let names = lines.iter().map(|line| line.device.len());
        let width = names.fold("device".len(), usize::max);
        let mut text = format!(
            "{:>10} {:>10} {:>9}  {:width$}  step\n",
            "estimated", "actual", "ms", "device"
        );
        for Line {
            estimated,
            actual,
            time,
            device,
            step,
        } in lines
        {
            let milliseconds = time.as_secs_f64() * 1e3;
            text += &format!(
                "{estimated:>10.0} {actual:>10} {milliseconds:>9.3}  {device:width$}  {step}\n"
            );
        }

        // The tests run together, as the last step gives its rows.
        let tests = self
            .tests
            .iter()
            .map(|&test| self.run.pattern.tests[test].atom.excerpt());
        let tests = Vec::from_iter(tests).join(" and ");
        if !tests.is_empty() {
            text += &format!(
                "{:>10} {:>10} {:>9}  {CPU:width$}  test {tests}\n",
                "-", counted.matches, "-"
            );
        }
        Ok(text)
    }

    fn load_lines(&self) -> Vec<Line<'_>> {
        let mut lines = Vec::new();
        for load in &self.loads {
            let method = match load.access {
                Access::Resident => "use resident",
                Access::Scan => "scan",
                Access::Lookup => "look up",
            };
            let term = self
                .run
                .describe_term(&self.run.pattern.clauses[load.clause].term);
            lines.push(Line {
                estimated: self.run.clause_size(load.clause) as f64,
                actual: load.rows as u64,
                time: load.time,
                device: CPU,
                step: format!("{method} {}", excerpt(term)),
            });
        }
        lines
    }

    fn describe_step(&self, step: &StepReport) -> String {
        let verb = if step.is_listed { "bind" } else { "count" };
        let variable = self.run.name_of(VariableId::new(step.variable.index()));
        let mut text = format!("{verb} {variable}");
        if step.sources > 1 {
            text += &format!(", intersecting {}", step.sources);
        }
        if step.exclusions > 0 {
            text += &format!(", subtracting {}", step.exclusions);
        }
        text
    }
}

impl Run<'_> {
    fn describe_step(&self, step: &Step<'_>) -> String {
        match &step.action {
            Action::Join(clauses) if clauses.len() == 1 => self.describe_clause(clauses[0]),
            Action::Join(clauses) => {
                let mut text = String::from("intersect");
                for &clause in clauses {
                    text += &format!("\n  {}", self.describe_clause(clause));
                }
                text
            }
            Action::Test(test) => format!("test {}", self.pattern.tests[*test].atom.excerpt()),
            Action::Unify { constant, term } => format!(
                "unify {} with {}",
                excerpt(self.constants[*constant].excerpt()),
                excerpt(self.describe_term(term))
            ),
            Action::Call(variable) => format!("test {}, if it is a call", self.name_of(*variable)),
            Action::Any { branches, .. } => self.describe_branches("either", "or", branches),
            Action::First(branches) => self.describe_branches("try", "else", branches),
            Action::Postpone(_) => "postpone a check".into(),
            Action::Resume(_, steps) => {
                format!("where it was postponed{}", self.describe_nested(steps))
            }
            Action::Not(steps) => format!("unless{}", self.describe_nested(steps)),
        }
    }

    fn describe_branches(&self, first: &str, later: &str, branches: &[Vec<Step<'_>>]) -> String {
        let branches: Vec<String> = branches
            .iter()
            .map(|branch| self.describe_nested(branch))
            .collect();
        format!("{first}{}", branches.join(&format!("\n{later}")))
    }

    /// Each step on a new, indented line.
    fn describe_nested(&self, steps: &[Step<'_>]) -> String {
        let mut text = String::new();
        for step in steps {
            let description = deep(|| self.describe_step(step));
            text += &format!("\n  {}", indent(&description, 2));
        }
        text
    }

    fn describe_clause(&self, clause: ClauseId) -> String {
        let method = if self.has_table(clause) {
            "scan"
        } else {
            "look up"
        };
        let term = self.describe_term(&self.pattern.clauses[clause].term);
        format!("{method} {}", excerpt(term))
    }

    fn describe_term(&self, term: &Term) -> String {
        let head = match term {
            Term::Constant(constant) => return self.constants[*constant].excerpt(),
            Term::Variable(variable) | Term::Glob(variable) => {
                return self.name_of(*variable).into();
            }
            Term::Wildcard(_) => return "_".into(),
            Term::Named(variable, inner) => {
                return format!(
                    "{} as {}",
                    self.describe_term(inner),
                    self.name_of(*variable)
                );
            }
            Term::Scope { term, .. } => return self.describe_term(term),
            Term::Link(link) => link.ty.short_name(),
            Term::Values(ty, _) => ty.name(),
            Term::Choice(_) => "Choice",
        };
        let mut text = format!("({head}");
        for part in term.parts() {
            text += &format!(" {}", self.describe_term(part));
        }
        text + ")"
    }

    fn name_of(&self, variable: VariableId) -> &str {
        self.pattern.variables[variable].node.name()
    }
}

/// Indents each line after the first.
fn indent(text: &str, spaces: usize) -> String {
    text.replace('\n', &format!("\n{:spaces$}", ""))
}
