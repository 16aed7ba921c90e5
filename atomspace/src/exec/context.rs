//! [`Context`]: the state of one thread while it executes atoms.
//!
//! All of its methods are in this file. They read that state, or are entry points for callers. What
//! a link does is a function of its family's module, which takes the context.

use std::borrow::{Borrow, Cow};
use std::sync::Arc;

use tensor::{Monitor, Options, Placement, Runtime, Trace};

use super::evaluate::{evaluate, evaluate_to_value};
use super::memo::Memo;
use super::rewrite::Answers;

use super::{control, explain, flow, numeric};
use crate::depth::without_executing;
use crate::error::{Error, Result};
use crate::query::{Engine, Executor, PatternCache};
use crate::session::{Participant, Session};
use crate::store::{Atom, AtomSpace, Object, read_optimistically};
use crate::types::{self, Type};
use crate::value::tensor::TensorValue;
use crate::value::{Value, Vector};

/// Executes atoms for one thread, and reads and writes values as scripts do.
///
/// While a context exists, its session counts its thread as one that could end another's wait.
pub struct Context {
    participant: Participant,
    space: AtomSpace,
    /// Where formulas run, and how.
    pub(super) options: Arc<Options>,
    /// Whether vectors of unequal lengths are an error, as in a `Formula`. Scripts pad them.
    pub(super) refuses_unequal_lengths: bool,
    pub(super) memo: Memo,
    pub(super) learning: super::learn::State,
    /// How many Lambda calls led to the present step, tail calls included.
    pub(super) calls: usize,
    /// The queries that are running, outermost first.
    pub(super) running_queries: Vec<Atom>,
    /// Whether a test of a query or a Filter is being evaluated.
    pub(super) is_in_test: bool,
    patterns: PatternCache,
    /// Which engine runs the queries that both can. Only tests change it.
    pub(crate) engine: Engine,
    /// Whether [`Self::store_answer`] adds to the space.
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

// The state.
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
            learning: Default::default(),
            calls: 0,
            running_queries: Vec::new(),
            is_in_test: false,
            patterns: PatternCache::default(),
            engine: Engine::default(),
            adds_results: true,
            queries_folded: 0,
        }
    }

    /// A context for another thread, with the same session, space and placement.
    pub fn fork(&self) -> Self {
        let mut fork = Self::with_options(self.session(), self.space.clone(), self.options.clone());
        fork.adds_results = self.adds_results;
        fork.engine = self.engine;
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
        let earlier = std::mem::replace(&mut self.options, options);
        earlier.placement().clone()
    }

    /// Where formulas run.
    pub fn placement(&self) -> &Placement {
        self.options.placement()
    }

    /// The runtime that computes this context's tensors.
    pub(crate) fn runtime(&self) -> Runtime<'_> {
        Runtime::new(&self.options).with_monitor(self.monitor())
    }

    /// The monitor through which an interrupt ends this context's work on tensors.
    #[inline]
    pub(crate) fn monitor(&self) -> Monitor<'_> {
        Monitor::new(self.session().cancel_token())
    }

    /// Fails if the session has been interrupted.
    #[inline]
    pub(crate) fn check_interrupt(&self) -> Result<()> {
        Executor::check_interrupt(self)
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

    /// Says whether numbers, types and lists of answers are added to the space. They are at first.
    #[doc(hidden)]
    pub fn set_adds_results(&mut self, adds_results: bool) {
        self.adds_results = adds_results;
    }
}

// Execution.
impl Context {
    /// Executes an atom. A result that is an atom is added to the current space.
    pub fn execute(&mut self, atom: &Atom) -> Result<Value> {
        match self.compute(atom)? {
            Value::Atom(result) if result.is_question() => self.store_answer(&result),
            result => self.store(result),
        }
    }

    /// Executes an atom as a step of something larger: the result is not added to the space.
    pub fn compute(&mut self, atom: &Atom) -> Result<Value> {
        self.memo.note_change();
        atom.mark_as_run();
        if let Some(value) = read_optimistically(|| numeric::fold_constants(self, atom)) {
            self.check_interrupt()?;
            return Ok(value);
        }

        let _isolation = if needs_isolation(atom) {
            Some(self.space.isolate()?)
        } else {
            None
        };
        let term = evaluate(self, atom);
        self.memo.note_change();
        term?.into_value(self)
    }

    /// Says where the formula `atom` would run, why, and with what source. Only what must be known
    /// for that is computed, and in a scratch frame, so that nothing in the space changes.
    ///
    /// For a query, gives its plan with estimated and actual rows. No rewrite is run.
    pub fn explain(&mut self, atom: &Atom) -> Result<String> {
        explain::explain(self, atom)
    }

    /// Adds a result to the current space, if it is an atom and the space is not read-only.
    pub(super) fn store(&self, result: Value) -> Result<Value> {
        match &result {
            Value::Atom(atom) if atom.is_a(types::NumberNode) => self.store_answer(atom),
            Value::Atom(atom) => unless_read_only(self.space.add(atom), atom),
            _ => Ok(result),
        }
    }

    /// Like [`Self::store`], for an atom that answers a question and states no fact: a number, a
    /// type or a list of matches. A database leaves those out.
    pub(super) fn store_answer(&self, answer: &Atom) -> Result<Value> {
        if self.adds_results {
            unless_read_only(self.space.add_result(answer), answer)
        } else {
            answer.revived().map(Value::Atom)
        }
    }
}

// Atoms and values, as scripts see them.
impl Context {
    /// Like [`AtomSpace::link`], but a query adds the predicate that marks keys, as scripts expect.
    #[inline]
    pub fn link(&mut self, ty: Type, members: &[impl Borrow<Atom>]) -> Result<Atom> {
        let atoms = members.iter().map(Borrow::borrow);
        if atoms
            .clone()
            .any(|atom| !atom.is_stored() && flow::holds_a_shim(atom))
        {
            return flow::link_around_values(self, ty, &Vec::from_iter(atoms));
        }
        let link = self.space.link(ty, members)?;
        if carries_answers(&link) {
            self.space.key_flag()?;
        }
        Ok(link)
    }

    /// The value under `key`, or an [`Object`]'s answer if the key is one of its messages.
    #[inline]
    pub fn value(&mut self, atom: &Atom, key: &Atom) -> Result<Option<Value>> {
        if carries_answers(atom) {
            if atom.same_content(key) {
                Answers::of(atom)?;
            } else {
                Answers::attach_all(atom)?;
            }
        }
        let Some(object) = object_answering(atom, key) else {
            return Ok(atom
                .value(key)
                .or_else(|| self.stored_copy(atom)?.value(key)));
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
        Ok(self.stored_copy(atom).as_ref().unwrap_or(atom).values())
    }

    /// The space's copy of an atom that is in no space. Scripts expect to see its values.
    fn stored_copy(&self, atom: &Atom) -> Option<Atom> {
        if atom.is_stored() {
            None
        } else {
            self.space.find(atom)
        }
    }

    /// Stores a value, or sends it to an [`Object`] if the key is one of its messages.
    /// Unlike [`AtomSpace::set_value`], this marks the key as scripts expect: see the manual.
    pub fn set_value(&mut self, atom: &Atom, key: &Atom, value: Value) -> Result<Atom> {
        if let Some(object) = object_answering(atom, key) {
            self.session().check_access(atom)?;
            object.send(self, atom, key.name(), value)?;
            return Ok(atom.clone());
        }
        let owner = self.space.set_value(atom, key, value)?;
        if !owner.same_content(key) {
            key.mark_as_key()?;
        }
        Ok(owner)
    }

    /// Like [`AtomSpace::increment`], but the stored vector may also be a Float32Value, or be on a
    /// device, where it then stays.
    #[inline]
    pub fn increment(
        &mut self,
        atom: &Atom,
        key: &Atom,
        start: usize,
        amounts: &[f64],
    ) -> Result<Atom> {
        flow::increment(self, atom, key, start, amounts)
    }

    /// Makes a value that is not an atom. Numeric vectors join all the numbers that they are given.
    /// Collections take each argument as one member. Streams take atoms to execute.
    pub fn make_value(&mut self, ty: Type, arguments: &[Value]) -> Result<Value> {
        flow::make_value(self, ty, arguments)
    }

    /// Like [`Self::make_value`], for a value that comes from a file or a store. That runs no code.
    #[doc(hidden)]
    pub fn restore_value(&mut self, ty: Type, arguments: &[Value]) -> Result<Value> {
        match without_executing(|| self.make_value(ty, arguments)) {
            Some(made) => made,
            None => Err(Error::malformed(ty, "making it would execute code")),
        }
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

    /// How many members a value has. A node has one, and a Number its length. A stream is sampled
    /// and an open container awaited, but nothing is downloaded.
    #[doc(hidden)]
    pub fn count_members(&mut self, value: &Value) -> Result<usize> {
        flow::count_members(self, value)
    }

    /// Waits until a device has computed a vector, and downloads nothing.
    /// Other values need no wait.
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
}

impl Executor for Context {
    fn space(&self) -> &AtomSpace {
        &self.space
    }

    fn session(&self) -> &Session {
        self.participant.session()
    }

    fn runtime(&self) -> Runtime<'_> {
        Context::runtime(self)
    }

    fn engine(&self) -> Engine {
        self.engine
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
        let outcome = control::holds(self, test);
        self.is_in_test = was_in_test;
        self.memo.rewind(checkpoint);
        outcome
    }

    fn evaluate_call(&mut self, call: &Atom) -> Result<bool> {
        control::holds(self, call)
    }

    fn execute_part(&mut self, part: &Atom) -> Result<Value> {
        evaluate_to_value(self, part)
    }

    fn members_of(&mut self, value: &Value) -> Result<Option<Vector<Value>>> {
        flow::members_of(self, value)
    }
}

impl AtomSpace {
    /// Executes an atom here. A [`Context`] does the same, and can also be interrupted, call
    /// grounded procedures and place formulas.
    pub fn execute(&self, atom: &Atom) -> Result<Value> {
        Context::new(&Session::new(), self.clone()).execute(atom)
    }
}

/// The object behind an atom, if `key` is one of its messages.
#[inline]
fn object_answering<'a>(atom: &'a Atom, key: &Atom) -> Option<&'a Arc<dyn Object>> {
    let object = atom.object()?;
    let is_message =
        key.atom_type() == types::PredicateNode && object.messages().contains(&key.name());
    is_message.then_some(object)
}

/// Whether an expression only reads, and so must see another thread's transaction whole or not at
/// all. Loops and waits are not isolated, since such a transaction may be what ends them.
#[inline]
fn needs_isolation(atom: &Atom) -> bool {
    const READERS: &[Type] = &[
        types::NumericInputSig,
        types::BoolOpLink,
        types::EqualLink,
        types::SizeOfLink,
        types::Column,
        types::JoinLink,
        types::DualLink,
    ];
    let ty = atom.atom_type();
    ty.is_any(READERS) && ty != types::SleepLink
}

/// The atom that was `added`. If the space was read-only, it is `atom` outside any space.
fn unless_read_only(added: Result<Atom>, atom: &Atom) -> Result<Value> {
    match added {
        Err(Error::ReadOnly { .. }) => atom.revived().map(Value::Atom),
        added => added.map(Value::Atom),
    }
}

/// Whether an atom is a query that keeps its last results as values on itself.
#[inline]
fn carries_answers(atom: &Atom) -> bool {
    matches!(atom.atom_type(), types::MeetLink | types::QueryLink)
}
