//! Pairs, which are read without a lock until they are first changed.
//!
//! Most pairs are never mutated, so a pair keeps the car and cdr that it was made with as plain
//! fields. The first `set-car!` or `set-cdr!` adds an *overlay*: a locked copy that shadows them.
//! Another thread may still be reading the originals, so they live as long as the pair does.
//!
//! To bound that waste, new pairs start with an overlay and blank originals while many pairs shadow
//! something.

use std::borrow::Cow;
use std::cell::RefCell;
use std::convert::Infallible;
use std::mem::{ManuallyDrop, take};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use triomphe::UniqueArc;

use super::release::release;
use super::{Compound, Kind, Shared, Value, field, move_with};
use crate::tuning::{MAX_FREE_PAIRS, MAX_SHADOWED_PAIRS};

/// How many live pairs shadow an original that owns memory. It is static because pairs belong to no
/// interpreter.
static SHADOWED_PAIRS: AtomicUsize = AtomicUsize::new(0);

/// A Scheme pair.
pub struct Pair {
    pub(super) original: [Value; 2],
    pub(super) overlay: OnceLock<Arc<Compound>>,
}

thread_local! {
/// The thread's free list. Its pairs are blank.
    static FREE_PAIRS: RefCell<Vec<UniqueArc<Pair>>> = const { RefCell::new(Vec::new()) };
}

impl Pair {
    /// Makes a pair. `fill` writes its two blank halves in place.
    #[inline(always)]
    pub(crate) fn build(fill: impl FnOnce(&mut [Value; 2])) -> Shared<Pair> {
        let free = FREE_PAIRS
            .try_with(|free| free.borrow_mut().pop())
            .ok()
            .flatten();
        let mut pair = free.unwrap_or_else(Pair::blank);
        fill(&mut pair.original);
        if SHADOWED_PAIRS.load(Relaxed) > MAX_SHADOWED_PAIRS {
            pair.make_changeable();
        }
        pair.shareable()
    }

    pub(super) fn of(car: Value, cdr: Value) -> Shared<Pair> {
        let mut car = ManuallyDrop::new(car);
        let mut cdr = ManuallyDrop::new(cdr);
        Pair::build(|[first, second]| {
            move_with!(&mut car, |make| first.init_with(make));
            move_with!(&mut cdr, |make| second.init_with(make));
        })
    }

    #[inline(never)]
    fn blank() -> UniqueArc<Pair> {
        UniqueArc::new(Pair {
            original: Default::default(),
            overlay: OnceLock::new(),
        })
    }

    #[cold]
    fn make_changeable(&mut self) {
        *self = Pair::changeable(take(&mut self.original));
    }

    /// Makes a pair that starts with an overlay, because it is expected to change.
    pub(super) fn changeable(halves: [Value; 2]) -> Pair {
        Pair {
            original: Default::default(),
            overlay: Compound::new(Kind::Cell, halves).into(),
        }
    }

    /// Both halves, unless either may have been changed.
    #[inline(always)]
    pub(crate) fn unchanged(&self) -> Option<&[Value; 2]> {
        self.overlay.get().is_none().then_some(&self.original)
    }

    /// The first half.
    #[inline(always)]
    pub fn car(&self) -> Value {
        self.half(field::CAR)
    }

    /// The second half.
    #[inline(always)]
    pub fn cdr(&self) -> Value {
        self.half(field::CDR)
    }

    #[inline(always)]
    pub(crate) fn half(&self, index: usize) -> Value {
        match self.overlay.get() {
            None => self.original[index].copy(),
            Some(overlay) => overlay.field(index),
        }
    }

    /// Calls `look` on the car, without a change to its reference count.
    #[inline(always)]
    pub(crate) fn with_car<T>(&self, look: impl FnOnce(&Value) -> T) -> T {
        match self.overlay.get() {
            None => look(&self.original[field::CAR]),
            Some(overlay) => look(&overlay.field(field::CAR)),
        }
    }

    /// Replaces the half at [`field::CAR`] or [`field::CDR`].
    pub(crate) fn set(&self, index: usize, value: Value) {
        let overlay = self.overlay.get_or_init(|| {
            if self.owns_memory() {
                SHADOWED_PAIRS.fetch_add(1, Relaxed);
            }
            Compound::new(Kind::Cell, self.original.clone())
        });
        overlay.set(index, value);
    }

    fn owns_memory(&self) -> bool {
        !self.original.iter().all(Value::is_immediate)
    }

    /// Drops all but the original cdr.
    #[inline(always)]
    fn dismantle(&mut self) {
        if self.overlay.get().is_some() {
            SHADOWED_PAIRS.fetch_sub(self.owns_memory().into(), Relaxed);
            release(&mut self.overlay.take().map(Value::Compound).unwrap_or_default());
        }
        release(&mut self.original[field::CAR]);
    }

    /// Drops a list in a loop, and puts the pairs that nothing else holds on the free list.
    #[inline]
    pub(super) fn recycle(list: &mut Value) {
        let Value::Pair(mut next) = take(list) else {
            return;
        };
        while let Ok(mut pair) = Shared::try_unique(next) {
            pair.dismantle();
            let rest = take_pair(&mut pair.original[field::CDR]);
            // While the thread ends, the free list may be gone. The pair is then freed.
            let _ = FREE_PAIRS.try_with(|free| {
                let mut free = free.borrow_mut();
                if free.len() < MAX_FREE_PAIRS {
                    free.push(pair);
                }
            });
            let Some(rest) = rest else { return };
            next = rest;
        }
    }
}

/// Leaves nothing in `slot` that needs dropping. Returns what it held, if that is a pair.
#[inline(always)]
fn take_pair(slot: &mut Value) -> Option<Shared<Pair>> {
    if matches!(slot, Value::Pair(_))
        && let Value::Pair(pair) = take(slot)
    {
        return Some(pair);
    }
    release(slot);
    None
}

impl Drop for Pair {
    #[inline]
    fn drop(&mut self) {
        self.dismantle();
        release(&mut self.original[field::CDR]);
    }
}

/// The items of a list. See [`Value::iter`].
pub struct ListIter<'a> {
    rest: Cow<'a, Value>,
    /// Brent's cycle detection: a cycle brings the walk back to the pair with this address.
    checkpoint: usize,
    /// How many mutated pairs were passed. The checkpoint moves on at each power of two.
    changed_pairs: usize,
}

impl<'a> ListIter<'a> {
    pub(super) fn new(list: &'a Value) -> Self {
        ListIter {
            rest: Cow::Borrowed(list),
            checkpoint: 0,
            changed_pairs: 0,
        }
    }

    /// What has not been walked. At the end of a proper list, this is the empty list.
    pub fn rest(&self) -> &Value {
        &self.rest
    }

    /// Visits the remaining items. Those of unchanged pairs are borrowed, not cloned.
    #[inline(always)]
    pub(crate) fn try_for_each_ref<E>(
        &mut self,
        mut visit: impl FnMut(&Value) -> Result<(), E>,
    ) -> Result<(), E> {
        let Cow::Borrowed(mut rest) = self.rest else {
            return self.visit_changed(&mut visit);
        };
        while let Value::Pair(pair) = rest {
            let Some([car, cdr]) = pair.unchanged() else {
                break;
            };
            visit(car)?;
            // The visitor may have mutated this very pair.
            if pair.unchanged().is_none() {
                self.rest = Cow::Owned(pair.cdr());
                return self.visit_changed(&mut visit);
            }
            rest = cdr;
        }
        self.rest = Cow::Borrowed(rest);
        if rest.is_nil() {
            Ok(())
        } else {
            self.visit_changed(&mut visit)
        }
    }

    fn visit_changed<E>(
        &mut self,
        visit: &mut dyn FnMut(&Value) -> Result<(), E>,
    ) -> Result<(), E> {
        self.try_for_each(|item| visit(&item))
    }

    /// As [`ListIter::try_for_each_ref`], for a visitor that cannot fail.
    #[inline(always)]
    pub(crate) fn for_each_ref(&mut self, mut look: impl FnMut(&Value)) {
        let Ok(()) = self.try_for_each_ref::<Infallible>(|item| {
            look(item);
            Ok(())
        });
    }

    /// The next item, borrowed where that is possible.
    #[inline]
    pub(crate) fn next_ref(&mut self) -> Option<Cow<'a, Value>> {
        if let Cow::Borrowed(Value::Pair(pair)) = self.rest
            && pair.overlay.get().is_none()
        {
            self.rest = Cow::Borrowed(&pair.original[field::CDR]);
            return Some(Cow::Borrowed(&pair.original[field::CAR]));
        }
        let Value::Pair(pair) = &*self.rest else {
            return None;
        };
        // Every cycle passes through a changed pair.
        if pair.overlay.get().is_some() {
            let address = Shared::as_ptr(pair) as usize;
            if address == self.checkpoint {
                return None;
            }
            self.changed_pairs += 1;
            if self.changed_pairs.is_power_of_two() {
                self.checkpoint = address;
            }
        }
        let car = pair.car();
        self.rest = Cow::Owned(pair.cdr());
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
        let mut count = 0;
        self.for_each_ref(|_| count += 1);
        count
    }
}
