//! One thread's view while it executes: its session, its current space, and where formulas run.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;
use tensor::{Monitor, Options, Placement, Runtime, Trace};

use super::control::holds;
use super::memo::Memo;
use super::rewrite::Answers;
use super::term::Term;
use crate::error::WaitError;
use crate::error::{Error, Result};
use crate::exec::evaluate::{evaluate, evaluate_to_value};
use crate::exec::flow::{link_around_values, members_of};
use crate::query::{Executor, PatternCache, Prepared};
use crate::session::{Participant, Session};
use crate::store::{Atom, AtomSpace, Object};
use crate::types;
use crate::value::tensor::TensorValue;
use crate::value::{Value, Vector};

/// Executes atoms for one thread, and behaves toward values as scripts do.
///
/// While it exists, its thread counts as able to end another thread's wait.
pub struct Context {
    participant: Participant,
    space: AtomSpace,
    /// Where formulas run, and how.
    pub(super) options: Arc<Options>,
    /// Whether a `Formula` is being computed, and not a script's atom.
    pub(super) refuses_unequal_lengths: bool,
    pub(super) memo: Memo,
    /// The Lambda calls that led to the present step, tail calls included.
    pub(super) calls: usize,
    /// The queries that are running, outermost first.
    pub(super) searching: Vec<Atom>,
    /// Whether a test of a query or a Filter is being evaluated.
    pub(super) is_in_test: bool,
    pub(super) patterns: PatternCache,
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
        Self::with_options(session, space, Options::of_process())
    }

    pub(super) fn with_options(session: &Session, space: AtomSpace, options: Arc<Options>) -> Self {
        Self {
            participant: session.enter(),
            space,
            options,
            refuses_unequal_lengths: false,
            memo: Memo::default(),
            calls: 0,
            searching: Vec::new(),
            is_in_test: false,
            patterns: PatternCache::default(),
            adds_results: true,
            queries_folded: 0,
        }
    }

    /// A context for another thread, with the same session, space and placement.
    pub fn fork(&self) -> Self {
        let mut fork = Self::with_options(self.session(), self.space.clone(), self.options.clone());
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
        let options = Arc::new(self.options.with_placement(placement));
        std::mem::replace(&mut self.options, options)
            .placement()
            .clone()
    }

    /// Where formulas run.
    pub fn placement(&self) -> &Placement {
        self.options.placement()
    }

    /// What computes this context's tensors.
    pub(crate) fn runtime(&self) -> Runtime<'_> {
        Runtime::new(&self.options).with_monitor(self.monitor())
    }

    /// What lets an interrupt end this context's work on tensors.
    #[inline]
    pub(crate) fn monitor(&self) -> Monitor<'_> {
        Monitor::new(self.session().cancel_token())
    }

    /// Fails if the session has been interrupted.
    #[inline]
    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.session().is_interrupted() {
            Err(WaitError::Interrupted.into())
        } else {
            Ok(())
        }
    }

    /// Gives this context's placement, fusion and trace to every context that is made from now on.
    #[doc(hidden)]
    pub fn make_formula_settings_default(&self) {
        Options::set_for_process(Arc::clone(&self.options));
    }

    /// With `false`, every operation is a kernel of its own, as with `ATOMESE_FUSION=off`.
    pub fn set_fusion(&mut self, fuses: bool) {
        Arc::make_mut(&mut self.options).fuses = fuses;
    }

    /// From now on, tells `report` of each kernel when it first runs: where, why, and its source.
    #[doc(hidden)]
    pub fn trace_formulas(&mut self, report: impl Fn(&str) + Send + Sync + 'static) {
        Arc::make_mut(&mut self.options).trace = Some(Arc::new(Trace::new(report)));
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

        let _isolation = only_reads(atom).then(|| self.space.isolate()).transpose()?;
        let term = evaluate(self, atom);
        self.memo.note_change();
        term?.into_value(self)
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
        let (outer, scratch, written) = (self.options.clone(), self.space.scratch()?, text.clone());
        self.trace_formulas(move |kernel| written.lock().push_str(kernel));
        let formula = match atom.members() {
            [_, _, stored] if atom.is_a(types::SetValueLink) => stored,
            _ => atom,
        };
        let outcome = self.within(scratch, |this| match evaluate(this, formula)? {
            Term::Numeric(tensor) => this.runtime().explain(tensor).map_err(Error::from),

            _ => Ok(()),
        });
        self.options = outer;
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
        let monitor = self.monitor();
        if let Some(tensor) = value.downcast_ref::<TensorValue>() {
            tensor.data(monitor)?.wait(monitor)?;
        } else if let Value::Foreign(foreign) = value
            && let Some(data) = foreign.device_data()?
        {
            data.wait(monitor)?;
        }
        Ok(())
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
            return link_around_values(self, ty, &Vec::from_iter(atoms()));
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

impl Executor for Context {
    fn space(&self) -> &AtomSpace {
        &self.space
    }

    fn session(&self) -> &Session {
        self.participant.session()
    }

    fn pattern_cache(&mut self) -> &mut PatternCache {
        &mut self.patterns
    }

    fn for_another_thread(&self) -> Box<dyn Executor> {
        Box::new(self.fork())
    }

    fn evaluate_test(&mut self, test: &Atom) -> Result<bool> {
        let checkpoint = self.memo.checkpoint();
        let was_in_test = std::mem::replace(&mut self.is_in_test, true);
        let outcome = holds(self, test);
        self.is_in_test = was_in_test;
        self.memo.rewind(checkpoint);
        outcome
    }

    fn evaluate_call(&mut self, call: &Atom) -> Result<bool> {
        holds(self, call)
    }

    fn execute_part(&mut self, part: &Atom) -> Result<Value> {
        evaluate_to_value(self, part)
    }

    fn members_of(&mut self, value: &Value) -> Result<Option<Vector<Value>>> {
        members_of(self, value)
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
