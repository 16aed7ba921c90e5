//! A plan as text, with the rows that each step was expected to give and did give.

use std::fmt::Write;

use super::plan::{Action, Planner, Step};
use super::prepared::Prepared;
use super::run::Run;
use super::term::Term;
use crate::error::{Result, excerpt};
use crate::exec::Context;

impl Prepared {
    /// Runs the search to count its rows, unless its tests could have effects. No rewrite is run.
    pub fn explain(&self, context: &mut Context) -> Result<String> {
        let mut run = self.run(context);
        run.counts_rows = true;
        let mut planner = Planner::new(&run);
        let steps = planner.plan(&run.pattern.root);
        let parts = run
            .pattern
            .is_harmless()
            .then(|| run.gather(context, &steps, |(), _| Ok(())))
            .transpose()?;
        let mut text = format!("{:>10} {:>10}  step\n", "estimated", "actual");
        for (step, from_the_end) in steps.iter().zip((0..steps.len()).rev()) {
            let actual = parts.as_ref().map_or("not run".into(), |parts| {
                parts
                    .iter()
                    .filter_map(|(_, passed)| passed.get(from_the_end))
                    .sum::<u64>()
                    .to_string()
            });
            let _infallible = writeln!(
                text,
                "{:>10.0} {actual:>10}  {}",
                step.rows.ceil(),
                run.describe(step)
                    .replace('\n', "\n                       ")
            );
        }
        for step in run
            .pattern
            .always
            .iter()
            .flat_map(|(goal, _)| planner.plan(goal))
        {
            let _infallible = writeln!(text, "{:21}  always: {}", "", run.describe(&step));
        }
        Ok(text)
    }
}

impl Run<'_> {
    fn describe(&self, step: &Step<'_>) -> String {
        let inner = |steps: &[Step<'_>]| {
            steps
                .iter()
                .map(|step| {
                    format!(
                        "\n  {}",
                        crate::stack::deep(|| self.describe(step)).replace('\n', "\n  ")
                    )
                })
                .collect::<String>()
        };
        let branches = |branches: &[Vec<Step<'_>>], between| {
            branches
                .iter()
                .map(|branch| inner(branch))
                .collect::<Vec<_>>()
                .join(between)
        };
        let clause = |&number: &usize| {
            format!(
                "{} {}",
                if self.was_listed(number) {
                    "list"
                } else {
                    "climb to"
                },
                excerpt(self.text(&self.pattern.clauses[number].term))
            )
        };
        match &step.action {
            Action::Join(clauses) if clauses.len() == 1 => clause(&clauses[0]),
            Action::Join(clauses) => clauses.iter().fold("intersect".into(), |text, number| {
                text + "\n  " + &clause(number)
            }),
            Action::Test(test) => format!("test {}", self.pattern.tests[*test].atom.excerpt()),
            Action::Alike(terms) => format!(
                "unify {}",
                terms
                    .iter()
                    .map(|term| excerpt(self.text(term)))
                    .collect::<Vec<_>>()
                    .join(" with ")
            ),
            Action::Claim(variable) => {
                format!(
                    "test {}, if it is a call",
                    self.pattern.variables[*variable].node.name()
                )
            }
            Action::Any { branches: all, .. } => format!("either{}", branches(all, "\nor")),
            Action::First(all) => format!("try{}", branches(all, "\nelse")),
            Action::Postpone(_) => "postpone a check".into(),
            Action::Resume(_, steps) => format!("where it was postponed{}", inner(steps)),
            Action::Not(steps) => format!("unless{}", inner(steps)),
        }
    }

    fn text(&self, term: &Term) -> String {
        let link = |name: &str| {
            term.parts().iter().fold(format!("({name}"), |text, part| {
                text + " " + &self.text(part)
            }) + ")"
        };
        match term {
            Term::Constant(constant) => self.constants[*constant].excerpt(),
            Term::Variable(variable) | Term::Glob(variable) => {
                self.pattern.variables[*variable].node.name().into()
            }
            Term::Wildcard(_) => "_".into(),
            Term::Link(inner) => link(inner.ty.short_name()),
            Term::Values(ty, _) => link(ty.name()),
            Term::Choice(_) => link("Choice"),
            Term::Named(variable, inner) => {
                format!(
                    "{} as {}",
                    self.text(inner),
                    self.pattern.variables[*variable].node.name()
                )
            }
            Term::Scope { term, .. } => self.text(term),
        }
    }
}
