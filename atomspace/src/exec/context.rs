//! One thread's view while it executes: its session, its current space, and where formulas run.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::memo::Memo;
use super::numeric::Numeric;
use super::query::{Patterns, Prepared};
use super::rewrite::Answers;
use super::term::Term;
use crate::error::{Error, Result};
use crate::formula::{self, Lazy, Placement, Settings, Trace};
use crate::session::{Participant, Session};
use crate::store::{Atom, AtomSpace, Object, read_optimistically};
use crate::types;
use crate::value::Value;

/// Executes atoms for one thread, and behaves toward values as scripts do.
///
/// While it exists, its thread counts as able to end another thread's wait.
pub struct Context {
    participant: Participant,
    space: AtomSpace,
    pub(super) settings: Arc<Settings>,
    pub(super) memo: Memo,
    /// The Lambda calls that led to the present step, tail calls included.
    pub(super) calls: usize,
    /// The queries that are running, outermost first.
    pub(super) searching: Vec<Atom>,
    /// Whether a test of a query or a Filter is being evaluated.
    pub(super) is_in_test: bool,
    pub(super) patterns: Patterns,
    adds_results: bool,
    /// How often `Plus`, `Min` or `Max` has taken a query's results beside other operands.
    pub(super) queries_folded: u64,
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context")
            .field("space", &self.space)
            .finish_non_exhaustive()
    }
}

impl Context {
    /// Joins a session, with `space` as the current space.
    pub fn new(session: &Session, space: AtomSpace) -> Self {
        Self::with_settings(session, space, Settings::of_process())
    }

    pub(super) fn with_settings(
        session: &Session,
        space: AtomSpace,
        settings: Arc<Settings>,
    ) -> Self {
        Self {
            participant: session.enter(),
            space,
            settings,
            memo: Memo::default(),
            calls: 0,
            searching: Vec::new(),
            is_in_test: false,
            patterns: Patterns::default(),
            adds_results: true,
            queries_folded: 0,
        }
    }

    /// A context for another thread, with the same session, space and placement.
    pub fn fork(&self) -> Self {
        let mut fork =
            Self::with_settings(self.session(), self.space.clone(), self.settings.clone());
        fork.adds_results = self.adds_results;
        fork
    }

    /// The session, through which this context can be interrupted.
    #[inline]
    pub fn session(&self) -> &Session {
        self.participant.session()
    }

    /// The space that takes new atoms and values.
    #[inline]
    pub fn space(&self) -> &AtomSpace {
        &self.space
    }

    /// Makes another space the current one, and returns the one that was.
    pub fn set_space(&mut self, space: AtomSpace) -> AtomSpace {
        if space != self.space {
            self.memo.note_change();
        }
        std::mem::replace(&mut self.space, space)
    }

    /// Does `work` with another space as the current one.
    pub(super) fn within<T>(&mut self, space: AtomSpace, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.set_space(space);
        let result = work(self);
        self.set_space(outer);
        result
    }

    /// Says where formulas run from now on, and returns what held before. The default comes from
    /// `ATOMESE_DEVICE`. A device is opened when the first formula needs it.
    pub fn set_placement(&mut self, placement: Placement) -> Placement {
        let settings = Arc::new(self.settings.placed(placement));
        std::mem::replace(&mut self.settings, settings)
            .placement
            .clone()
    }

    /// Where formulas run.
    pub fn placement(&self) -> &Placement {
        &self.settings.placement
    }

    /// Gives this context's placement, fusion and trace to every context that is made from now on.
    #[doc(hidden)]
    pub fn make_formula_settings_default(&self) {
        self.settings.clone().make_default();
    }

    /// With `false`, every operation is a kernel of its own, as with `ATOMESE_FUSION=off`.
    pub fn set_fusion(&mut self, fuses: bool) {
        Arc::make_mut(&mut self.settings).fuses = fuses;
    }

    /// From now on, tells `report` of each kernel when it first runs: where, why, and its source.
    #[doc(hidden)]
    pub fn trace_formulas(&mut self, report: impl Fn(&str) + Send + Sync + 'static) {
        Arc::make_mut(&mut self.settings).trace = Some(Arc::new(Trace::new(report)));
    }

    /// Executes an atom. A result that is an atom is added to the current space.
    pub fn execute(&mut self, atom: &Atom) -> Result<Value> {
        match self.compute(atom)? {
            Value::Atom(result) if result.is_question() => self.keep_result(result.into()),
            result => self.keep(result),
        }
    }

    /// Says whether numbers, types and lists of answers are added to the space. They are at first.
    #[doc(hidden)]
    pub fn set_adds_results(&mut self, adds_results: bool) {
        self.adds_results = adds_results;
    }

    /// Executes an atom as a step of something larger: the result is not added to the space.
    pub fn compute(&mut self, atom: &Atom) -> Result<Value> {
        self.memo.note_change();
        atom.mark_as_run();
        if let Some(numbers) = read_optimistically(|| self.compute_few(atom)) {
            return Ok(numbers);
        }
        let _isolation = only_reads(atom).then(|| self.space.isolate()).transpose()?;
        let term = self.evaluate(atom);
        self.memo.note_change();
        self.settle(term?)
    }

    /// Adds a result that is an atom to the current space, if that takes new atoms.
    pub(super) fn keep(&self, result: Value) -> Result<Value> {
        match &result {
            Value::Atom(atom) if atom.is_a(types::NumberNode) => self.keep_result(result),
            Value::Atom(atom) => or_apart(self.space.add(atom), atom),
            _ => Ok(result),
        }
    }

    /// Likewise, for a number, a type or a list of answers, which a database leaves out.
    pub(super) fn keep_result(&self, result: Value) -> Result<Value> {
        match &result {
            Value::Atom(atom) if self.adds_results => or_apart(self.space.add_result(atom), atom),
            Value::Atom(atom) => atom.revived().map(Value::Atom),
            _ => Ok(result),
        }
    }

    /// Says where the formula `atom` would run, why, and with what source. Only what must be known
    /// for that is computed, and in a scratch frame, so that nothing in the space changes.
    ///
    /// For a query, gives its plan with estimated and actual rows. No rewrite is run.
    pub fn explain(&mut self, atom: &Atom) -> Result<String> {
        atom.mark_as_run();
        if atom
            .atom_type()
            .is_any(&[types::MeetLink, types::QueryLink, types::SatisfactionLink])
        {
            return Prepared::new(self, atom)?.explain(self);
        }
        if atom
            .atom_type()
            .is_any(&[types::JoinLink, types::DualLink, types::FilterLink])
        {
            return Ok(format!(
                "{} has neither a plan nor a kernel\n",
                crate::error::with_article(atom.atom_type())
            ));
        }
        let text = Arc::new(Mutex::new(String::new()));
        let (outer, scratch, written) =
            (self.settings.clone(), self.space.scratch()?, text.clone());
        self.trace_formulas(move |kernel| written.lock().push_str(kernel));
        let formula = match atom.members() {
            [_, _, stored] if atom.is_a(types::SetValueLink) => stored,
            _ => atom,
        };
        let outcome = self.within(scratch, |this| match this.evaluate(formula)? {
            Term::Numeric(Numeric::Graph(graph)) => formula::explain(&graph, &this.settings),
            _ => Ok(()),
        });
        self.settings = outer;
        outcome?;
        let text = std::mem::take(&mut *text.lock());
        Ok(if text.is_empty() {
            "no kernel is needed: there is nothing but Numbers to compute\n".into()
        } else {
            text
        })
    }

    /// Like [`Value::contents`], but an interrupt ends a wait, and a stream runs in this context.
    #[inline]
    pub fn contents<'a>(&mut self, value: &'a Value) -> Result<Cow<'a, Value>> {
        match value {
            Value::Foreign(foreign) => {
                self.memo.note_sample();
                foreign.contents(Some(self)).map(Cow::Owned)
            }
            plain => Ok(Cow::Borrowed(plain)),
        }
    }

    /// Waits until a device has computed a vector, and downloads nothing. Other values need no wait.
    #[doc(hidden)]
    pub fn wait_for(&self, value: &Value) -> Result<()> {
        match (value.downcast_ref::<Lazy>(), value) {
            (Some(lazy), _) => lazy.wait(self.session()),
            (_, Value::Foreign(foreign)) => foreign
                .resident()?
                .map_or(Ok(()), |it| it.wait(Some(self.session()))),
            _ => Ok(()),
        }
    }

    /// The value under `key`, or an [`Object`]'s answer if the key is one of its messages.
    #[inline]
    pub fn value(&mut self, atom: &Atom, key: &Atom) -> Result<Option<Value>> {
        if carries_answers(atom) {
            if atom.same_content(key) {
                Answers::of(atom).map(drop)
            } else {
                Answers::attach_all(atom)
            }?;
        }
        let Some(object) = addressee(atom, key) else {
            return Ok(atom
                .value(key)
                .or_else(|| self.stored_twin(atom)?.value(key)));
        };
        self.session().check_access(atom)?;
        let answer = object.ask(self, atom, key.name());
        self.memo.note_change();
        answer
    }

    /// Like [`Atom::values`], but a query has the containers that scripts expect.
    pub fn values(&mut self, atom: &Atom) -> Result<impl Iterator<Item = (Atom, Value)> + use<>> {
        if carries_answers(atom) {
            Answers::attach_all(atom)?;
        }
        Ok(self.stored_twin(atom).as_ref().unwrap_or(atom).values())
    }

    /// A computed atom belongs to no space, and scripts expect it to have the values of its copy here.
    fn stored_twin(&self, atom: &Atom) -> Option<Atom> {
        if atom.is_stored() {
            None
        } else {
            self.space.find(atom)
        }
    }

    /// Like [`AtomSpace::link`], but a query adds the predicate that marks keys, as scripts expect.
    #[inline]
    pub fn link(
        &mut self,
        ty: types::Type,
        members: &[impl std::borrow::Borrow<Atom>],
    ) -> Result<Atom> {
        let atoms = || members.iter().map(std::borrow::Borrow::borrow);
        if atoms().any(|member| !member.is_stored() && member.holds_a_value()) {
            return self.link_around_values(ty, &Vec::from_iter(atoms()));
        }
        let link = self.space.link(ty, members)?;
        if carries_answers(&link) {
            self.space.key_flag()?;
        }
        Ok(link)
    }

    /// Stores a value, or sends it to an [`Object`] if the key is one of its messages.
    /// Unlike [`AtomSpace::set_value`], this marks the key as scripts expect: see the manual.
    pub fn set_value(&mut self, atom: &Atom, key: &Atom, value: Value) -> Result<Atom> {
        if let Some(object) = addressee(atom, key) {
            self.session().check_access(atom)?;
            object.send(self, atom, key.name(), value)?;
            return Ok(atom.clone());
        }
        let holder = self.space.set_value(atom, key, value)?;
        if !holder.same_content(key) {
            key.mark_as_key()?;
        }
        Ok(holder)
    }
}

impl AtomSpace {
    /// Executes an atom here. A [`Context`] does the same, and can also be interrupted, call
    /// grounded procedures and place formulas.
    pub fn execute(&self, atom: &Atom) -> Result<Value> {
        Context::new(&Session::new(), self.clone()).execute(atom)
    }
}

#[inline]
fn addressee<'a>(atom: &'a Atom, key: &Atom) -> Option<&'a Arc<dyn Object>> {
    let answers = |object: &&Arc<dyn Object>| {
        key.atom_type() == types::PredicateNode && object.messages().contains(&key.name())
    };
    atom.object().filter(answers)
}

/// Whether an expression is of a kind that asks, and must not see a part of a transaction. Loops and
/// waits are not, since another thread's transaction may be what ends them.
#[inline]
fn only_reads(atom: &Atom) -> bool {
    use types::*;
    let ty = atom.atom_type();
    ty.is_any(&[
        NumericInputSig,
        BoolOpLink,
        EqualLink,
        SizeOfLink,
        Column,
        JoinLink,
        DualLink,
    ]) && ty != SleepLink
}

/// The atom that was added; or one outside any space, if that is read-only.
fn or_apart(added: Result<Atom>, atom: &Atom) -> Result<Value> {
    match added {
        Err(Error::ReadOnly { .. }) => atom.revived(),
        added => added,
    }
    .map(Value::Atom)
}

#[inline]
fn carries_answers(atom: &Atom) -> bool {
    matches!(atom.atom_type(), types::MeetLink | types::QueryLink)
}
