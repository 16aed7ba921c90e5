//! Proofs, and how they are shown.

use std::fmt::{self, Write};

use crate::Context;
use crate::error::Result;
use crate::types::{StringValue, Type};
use crate::value::{ForeignValue, Value};

/// Deeper steps are indented no further, so that a long chain does not take quadratic room.
const MAX_INDENT: usize = 40;

/// Why a fact holds: a tree of rules, down to stored facts. It prints as an outline, and as
/// a [`Value`] it is a `StringValue` of that.
#[derive(Clone, Debug)]
pub struct Proof {
    /// Each comes after its premises.
    pub(super) steps: Vec<Step>,
}

/// One statement of a [`Proof`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// A fact, or another clause that holds, such as a test. It is written as in a `select`.
    pub statement: String,
    /// The text of the rule that derives it. What is stored or tested has none.
    pub rule: Option<String>,
    /// The positions of the steps that it follows from.
    pub premises: Vec<usize>,
}

impl Proof {
    /// Each step after its premises, so the conclusion is last. No statement comes twice.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The rules that it uses, from the conclusion's on.
    fn rules(&self) -> Vec<&str> {
        let mut rules = Vec::new();
        for rule in self
            .steps
            .iter()
            .rev()
            .filter_map(|step| step.rule.as_deref())
        {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }

    /// A picture in Graphviz's DOT language. Arrows lead from premises to what they prove, and stored
    /// facts are shaded.
    pub fn to_dot(&self) -> String {
        let escaped = |text: &str| {
            text.replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        };
        let rules = self.rules();
        let mut dot = String::from("digraph proof {\n  rankdir=BT;\n  node [shape=box];\n");
        for (index, step) in self.steps.iter().enumerate() {
            let statement = escaped(&step.statement);
            let _ = match rules
                .iter()
                .position(|rule| Some(*rule) == step.rule.as_deref())
            {
                Some(rule) => writeln!(
                    dot,
                    "  s{index} [label=\"{statement}\\nby rule {}\"];",
                    rule + 1
                ),
                None => writeln!(dot, "  s{index} [label=\"{statement}\", style=filled];"),
            };
            for premise in &step.premises {
                let _ = writeln!(dot, "  s{premise} -> s{index};");
            }
        }
        let legend = (1..)
            .zip(rules)
            .map(|(number, rule)| format!("rule {number}: {}\\l", escaped(rule)));
        dot + &format!("  label=\"{}\";\n}}\n", String::from_iter(legend))
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules = self.rules();
        let mut is_shown = vec![false; self.steps.len()];
        let mut pending = vec![(self.steps.len() - 1, 0)];
        while let Some((index, depth)) = pending.pop() {
            let step = &self.steps[index];
            let break_before = if depth > 0 { "\n" } else { "" };
            write!(
                f,
                "{break_before}{}{}",
                "  ".repeat(depth.min(MAX_INDENT)),
                step.statement
            )?;
            let is_repeated = std::mem::replace(&mut is_shown[index], true);
            match rules
                .iter()
                .position(|rule| Some(*rule) == step.rule.as_deref())
            {
                Some(_) if is_repeated => write!(f, ", as above")?,
                Some(rule) => write!(f, ", by rule {}", rule + 1)?,
                None => {}
            }
            if !is_repeated {
                pending.extend(
                    step.premises
                        .iter()
                        .rev()
                        .map(|&premise| (premise, depth + 1)),
                );
            }
        }
        for (number, rule) in (1..).zip(rules) {
            write!(f, "\nrule {number}: {rule}")?;
        }
        Ok(())
    }
}

impl ForeignValue for Proof {
    fn value_type(&self) -> Type {
        StringValue
    }

    fn contents(&self, _caller: Option<&mut Context>) -> Result<Value> {
        Ok(self.to_string().as_str().into())
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(fmt::Display::fmt(self, f))
    }
}
