//! Runs `Rule`, `Query` and `Bind` atoms until they add nothing more.
//!
//! It is semi-naive: after a first search, a rule looks only for the rows that the last round's new
//! atoms are part of. Where tests, negations or alternatives could hide a row from that, the rule is
//! searched in full again once the new atoms have run out.

use super::searches::rewrite_row;
use super::template::{InnerLinks, Template};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::limits::{MAX_OPEN_ROUNDS, MAX_SATURATED_ATOMS};
use crate::query::{Groundings, Prepared, substitute};
use crate::store::scope::Parts;
use crate::store::{Atom, AtomChange, ByContent, Interest, Subscription, TypeFilter, ValueFilter};
use crate::types::{self, *};

const TASK: &str = "Saturating";

struct Rewriting<'a> {
    link: &'a Atom,
    rewrites: &'a [Atom],
    templates: Vec<Template<'a>>,
    /// The positions of the rewrites that run again for old rows. See [`is_assignment`].
    assignments: Vec<usize>,
    /// The rows that it has been run for.
    done: foldhash::HashSet<Vec<ByContent>>,
}

struct Saturation<'a> {
    rules: Vec<Rewriting<'a>>,
    changes: Subscription,
    /// The atoms that the space may have, and how many it had at first.
    max_len: usize,
    first_len: usize,
    rewrite_count: usize,
}

/// Runs each of `rules` for each of its rows once, until no new row turns up. A rule is a `Rule`, a
/// `Query` or a `Bind`. Returns how many more atoms the space has.
///
/// A rewrite that is a `SetValue` also runs again for its old rows, until no value changes. More than
/// `limit` new atoms are an error, and by default that is ten million. After an error or an interrupt,
/// the space is as it was.
pub fn saturate(context: &mut Context, rules: &[Atom], limit: Option<usize>) -> Result<usize> {
    let space = context.space().clone();
    let rules = rules.iter().map(Rewriting::new).collect::<Result<_>>()?;
    let outcome = space.transaction(|| {
        let first_len = space.len();
        let mut saturation = Saturation {
            rules,
            changes: space.subscribe(Interest::for_cache(
                TypeFilter::ALL,
                ValueFilter::None,
                usize::MAX,
            )),
            max_len: first_len.saturating_add(limit.unwrap_or(MAX_SATURATED_ATOMS)),
            first_len,
            rewrite_count: 0,
        };
        saturation.run(context)?;
        Ok(space.len().saturating_sub(first_len))
    });
    context.session().report_progress(TASK, 0, 0);
    outcome
}

/// Whether a rewrite sets a value to what follows from other values. Running it again is harmless,
/// and is right once those have changed. One that adds to its own value is a count, and runs once.
fn is_assignment(rewrite: &Atom) -> bool {
    let [owner, key, formula] = rewrite.members() else {
        return false;
    };
    let may_read_itself = formula.atom_type().is_any(&[MinLink, MaxLink]);
    let mut parts = vec![formula];
    while let Some(part) = parts.pop() {
        let reads_itself =
            part.is_a(ValueOfLink) && part.members().starts_with(&[owner.clone(), key.clone()]);
        let has_effects = part.atom_type().is_any(&[
            IncrementValueLink,
            ExecutionOutputLink,
            RandomNumberLink,
            TimeLink,
        ]);
        if has_effects || (reads_itself && !may_read_itself) {
            return false;
        }
        parts.extend(part.members());
    }
    rewrite.is_a(SetValueLink)
}

impl<'a> Rewriting<'a> {
    fn new(link: &'a Atom) -> Result<Self> {
        let inner_links = match link.atom_type() {
            types::RuleLink => InnerLinks::Filled,
            ty if ty.is_a(BindLink) => InnerLinks::All,
            ty if ty.is_a(QueryLink) => InnerLinks::None,
            _ => {
                return Err(Error::wrong_operand(
                    "saturating",
                    "a Rule, a Query or a Bind",
                    &link.into(),
                ));
            }
        };
        let rewrites = Parts::of(link)?.rewrites;
        Ok(Self {
            link,
            rewrites,
            templates: rewrites
                .iter()
                .map(|own| Template::new(own, inner_links))
                .collect(),
            assignments: (0..rewrites.len())
                .filter(|&own| is_assignment(&rewrites[own]))
                .collect(),
            done: Default::default(),
        })
    }

    /// Runs the assignments for an old row, and says whether a value has changed.
    fn assign(&self, context: &mut Context, prepared: &Prepared, row: &[Atom]) -> Result<bool> {
        let mut has_changed = false;
        for &index in &self.assignments {
            let filled = substitute(&self.rewrites[index], &prepared.pattern.bindings(row))?;
            let [owner, key] = [0, 1].map(|member| &filled.members()[member]);
            let read = |context: &Context| context.space().find(owner)?.value(key);
            let before = read(context);
            rewrite_row(
                context,
                &prepared.pattern,
                row,
                &self.templates[index..=index],
            )?;
            has_changed |= read(context) != before;
        }
        Ok(has_changed)
    }
}

impl Saturation<'_> {
    fn run(&mut self, context: &mut Context) -> Result<()> {
        let mut last_active = 0;
        // `None` stands for any atom.
        let mut new_atoms: Option<Vec<Atom>> = None;
        for round in 1..=MAX_OPEN_ROUNDS {
            let is_check = new_atoms.as_ref().is_some_and(Vec::is_empty);
            let mut is_active = false;
            for index in 0..self.rules.len() {
                let rule = &self.rules[index];
                context.memo.note_change();
                let prepared = Prepared::new(context, rule.link)?;
                let rows = match &new_atoms {
                    Some(atoms) if !is_check => prepared.new_groundings(context, atoms)?,
                    Some(_)
                        if prepared.is_incremental(context)
                            && rule.templates.iter().all(Template::is_data) =>
                    {
                        continue;
                    }
                    _ => prepared.distinct_groundings(context)?,
                };
                if self.rewrite(context, index, &prepared, &rows, is_check)? {
                    is_active = true;
                    last_active = index;
                }
            }
            if is_check && !is_active {
                return Ok(());
            }

            new_atoms = self.changes.changes().map(|changes| {
                let atoms = changes.atoms.iter().map(AtomChange::atom);
                atoms
                    .filter_map(|atom| context.space().find(atom))
                    .collect()
            });
            let new_len = new_atoms.as_ref().map_or(0, Vec::len);
            let task = format!("{TASK}: round {round}, {new_len} new atoms, in all");
            let total = self.check_len(context, last_active)?;
            context.session().report_progress(&task, total, usize::MAX);
        }
        Err(self.endless(last_active, "rounds", MAX_OPEN_ROUNDS))
    }

    /// Runs a rule for those rows that are new to it, and in a check its assignments for the others.
    /// Says whether that may have changed anything.
    fn rewrite(
        &mut self,
        context: &mut Context,
        index: usize,
        prepared: &Prepared,
        rows: &Groundings,
        is_check: bool,
    ) -> Result<bool> {
        let mut is_active = false;
        for row in rows.iter() {
            context.check_interrupt()?;
            let rule = &mut self.rules[index];
            let key = Vec::from_iter(row.iter().cloned().map(ByContent));
            if rule.done.contains(&key) {
                is_active |= is_check && rule.assign(context, prepared, row)?;
                continue;
            }
            // A row that lacks a value is tried again, since another rule may set that.
            if rewrite_row(context, &prepared.pattern, row, &rule.templates)?.is_some() {
                rule.done.insert(key);
                is_active = true;
                self.rewrite_count += 1;
                if self.rewrite_count.is_multiple_of(1024) {
                    self.check_len(context, index)?;
                }
            }
        }
        Ok(is_active)
    }

    /// How many atoms have been added, unless they are too many.
    fn check_len(&self, context: &Context, rule: usize) -> Result<usize> {
        let len = context.space().len();
        if len > self.max_len {
            return Err(self.endless(rule, "new atoms", self.max_len - self.first_len));
        }
        Ok(len.saturating_sub(self.first_len))
    }

    fn endless(&self, rule: usize, what: &'static str, limit: usize) -> Error {
        Error::Unsaturated {
            rule: self.rules[rule].link.excerpt(),
            what,
            limit,
        }
    }
}
