//! Pairs, which are read without a lock until they are first changed.
//!
//! A pair keeps the car and cdr that it was made with. `set-car!` and `set-cdr!` add an overlay,
//! which is locked. The hidden originals live as long as the pair does, so while many are hidden,
//! new pairs start with an overlay and hide nothing: the waste cannot grow without bound.

use std::borrow::Cow;
use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::release::release;
use super::{Compound, Kind, Value};

/// How many live pairs hide an original that owns memory.
static HIDING: AtomicUsize = AtomicUsize::new(0);
const MAX_HIDING: usize = 1 << 14;

/// A Scheme pair.
pub struct Pair {
    pub(super) original: [Value; 2],
    pub(super) overlay: OnceLock<Arc<Compound>>,
}

impl Pair {
    #[inline]
    pub(super) fn new(car: Value, cdr: Value) -> Pair {
        if HIDING.load(Relaxed) > MAX_HIDING {
            return Pair::changeable(car, cdr);
        }
        Pair { original: [car, cdr], overlay: OnceLock::new() }
    }

    /// A pair that is expected to change.
    #[cold]
    pub(super) fn changeable(car: Value, cdr: Value) -> Pair {
        Pair { original: Default::default(), overlay: Compound::new(Kind::Cell, [car, cdr]).into() }
    }

    /// The first half.
    #[inline(always)]
    pub fn car(&self) -> Value {
        self.half(0)
    }

    /// The second half.
    #[inline(always)]
    pub fn cdr(&self) -> Value {
        self.half(1)
    }

    #[inline(always)]
    fn half(&self, index: usize) -> Value {
        match self.overlay.get() {
            None => self.original[index].copy(),
            Some(overlay) => overlay.field(index),
        }
    }

    /// Looks at the first half without counting a reference to it.
    #[inline(always)]
    pub(crate) fn with_car<T>(&self, look: impl FnOnce(&Value) -> T) -> T {
        match self.overlay.get() {
            None => look(&self.original[0]),
            Some(overlay) => look(&overlay.field(0)),
        }
    }

    /// Replaces the car (0) or the cdr (1).
    pub(crate) fn set(&self, index: usize, value: Value) {
        let overlay = self.overlay.get_or_init(|| {
            if self.owns_memory() {
                HIDING.fetch_add(1, Relaxed);
            }
            Compound::new(Kind::Cell, self.original.clone())
        });
        overlay.set(index, value);
    }

    fn owns_memory(&self) -> bool {
        !self.original.iter().all(Value::is_immediate)
    }

    /// Empties the pair, and returns the cdr for the caller to drop.
    #[inline(always)]
    fn dismantle(&mut self) -> Value {
        if self.overlay.take().is_some() && self.owns_memory() {
            HIDING.fetch_sub(1, Relaxed);
        }
        release(&mut self.original[0]);
        take(&mut self.original[1])
    }
}

impl Drop for Pair {
    #[inline]
    fn drop(&mut self) {
        let mut rest = self.dismantle();
        while let Value::Pair(next) = rest {
            let Some(mut next) = Arc::into_inner(next) else { return };
            rest = next.dismantle();
            // It is empty now.
            std::mem::forget(next);
        }
        release(&mut rest);
    }
}

/// The items of a list. See [`Value::iter`].
pub struct ListIter<'a> {
    rest: Cow<'a, Value>,
    /// Brent's method: a cycle brings the walk back to the pair last noted here.
    noted: usize,
    changed_pairs: usize,
}

impl<'a> ListIter<'a> {
    pub(super) fn new(list: &'a Value) -> Self {
        ListIter { rest: Cow::Borrowed(list), noted: 0, changed_pairs: 0 }
    }

    /// What has not been walked. At the end of a proper list, this is the empty list.
    pub fn rest(&self) -> &Value {
        &self.rest
    }

    /// The next item, borrowed where that is possible.
    #[inline]
    pub(crate) fn next_ref(&mut self) -> Option<Cow<'a, Value>> {
        if let Cow::Borrowed(Value::Pair(pair)) = self.rest
            && pair.overlay.get().is_none()
        {
            self.rest = Cow::Borrowed(&pair.original[1]);
            return Some(Cow::Borrowed(&pair.original[0]));
        }
        let Value::Pair(pair) = &*self.rest else { return None };
        // Every cycle passes through a changed pair.
        if pair.overlay.get().is_some() {
            let address = Arc::as_ptr(pair) as usize;
            if address == self.noted {
                return None;
            }
            self.changed_pairs += 1;
            if self.changed_pairs.is_power_of_two() {
                self.noted = address;
            }
        }
        let (car, cdr) = (pair.car(), pair.cdr());
        self.rest = Cow::Owned(cdr);
        Some(Cow::Owned(car))
    }
}

impl Iterator for ListIter<'_> {
    type Item = Value;

    #[inline]
    fn next(&mut self) -> Option<Value> {
        self.next_ref().map(Cow::into_owned)
    }

    fn count(mut self) -> usize {
        std::iter::from_fn(|| self.next_ref()).count()
    }
}
