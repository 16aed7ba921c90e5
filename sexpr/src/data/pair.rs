//! Pairs, which are read without a lock until they are first changed.
//!
//! A pair keeps the car and cdr that it was made with. `set-car!` and `set-cdr!` add an overlay,
//! which is locked. The hidden originals live as long as the pair does, so while many are hidden,
//! new pairs start with an overlay and hide nothing: the waste cannot grow without bound.

use std::borrow::Cow;
use std::cell::RefCell;
use std::convert::Infallible;
use std::mem::{ManuallyDrop, take};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use triomphe::UniqueArc;

use super::release::release;
use super::{Compound, Kind, Shared, Value, move_with};

/// How many live pairs hide an original that owns memory.
static HIDING: AtomicUsize = AtomicUsize::new(0);
const MAX_HIDING: usize = 1 << 14;

/// A Scheme pair.
pub struct Pair {
    pub(super) original: [Value; 2],
    pub(super) overlay: OnceLock<Arc<Compound>>,
}

/// How many freed pairs a thread keeps for its next ones.
const MAX_SPARE: usize = 1 << 14;

thread_local! {
    static SPARE: RefCell<Vec<UniqueArc<Pair>>> = const { RefCell::new(Vec::new()) };
}

impl Pair {
    /// Makes a pair, whose blank halves `fill` writes in place.
    #[inline(always)]
    pub(crate) fn build(fill: impl FnOnce(&mut [Value; 2])) -> Shared<Pair> {
        let spare = SPARE
            .try_with(|spare| spare.borrow_mut().pop())
            .ok()
            .flatten();
        let mut pair = spare.unwrap_or_else(Pair::blank);
        fill(&mut pair.original);
        if HIDING.load(Relaxed) > MAX_HIDING {
            pair.make_changeable();
        }
        pair.shareable()
    }

    pub(super) fn of(car: Value, cdr: Value) -> Shared<Pair> {
        let (mut car, mut cdr) = (ManuallyDrop::new(car), ManuallyDrop::new(cdr));
        Pair::build(|[first, second]| {
            move_with!(&mut car, |make| first.fill(make));
            move_with!(&mut cdr, |make| second.fill(make));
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

    /// A pair that is expected to change.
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
        self.half(0)
    }

    /// The second half.
    #[inline(always)]
    pub fn cdr(&self) -> Value {
        self.half(1)
    }

    #[inline(always)]
    pub(crate) fn half(&self, index: usize) -> Value {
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

    /// Drops all but the original cdr.
    #[inline(always)]
    fn dismantle(&mut self) {
        if self.overlay.get().is_some() {
            HIDING.fetch_sub(self.owns_memory().into(), Relaxed);
            release(&mut self.overlay.take().map(Value::Compound).unwrap_or_default());
        }
        release(&mut self.original[0]);
    }

    /// Drops a list, without recursion, and keeps the pairs that nothing else holds.
    #[inline]
    pub(super) fn recycle(list: &mut Value) {
        let Value::Pair(mut next) = take(list) else {
            return;
        };
        while let Ok(mut pair) = Shared::try_unique(next) {
            pair.dismantle();
            let rest = match &mut pair.original[1] {
                rest @ Value::Pair(_) => {
                    if let Value::Pair(rest) = take(rest) {
                        Some(rest)
                    } else {
                        None
                    }
                }
                other => {
                    release(other);
                    None
                }
            };
            // While the thread ends, the list may be gone: the pair is then freed.
            let _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < MAX_SPARE {
                    spare.push(pair);
                }
            });
            let Some(rest) = rest else { return };
            next = rest;
        }
    }
}

impl Drop for Pair {
    #[inline]
    fn drop(&mut self) {
        self.dismantle();
        release(&mut self.original[1]);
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
        ListIter {
            rest: Cow::Borrowed(list),
            noted: 0,
            changed_pairs: 0,
        }
    }

    /// What has not been walked. At the end of a proper list, this is the empty list.
    pub fn rest(&self) -> &Value {
        &self.rest
    }

    /// Visits the remaining items, without counting references where that is possible.
    #[inline(always)]
    pub(crate) fn visit<E>(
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

    /// As `visit`, for work that cannot fail.
    #[inline(always)]
    pub(crate) fn look(&mut self, mut look: impl FnMut(&Value)) {
        let Ok(()) = self.visit::<Infallible>(|item| {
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
            self.rest = Cow::Borrowed(&pair.original[1]);
            return Some(Cow::Borrowed(&pair.original[0]));
        }
        let Value::Pair(pair) = &*self.rest else {
            return None;
        };
        // Every cycle passes through a changed pair.
        if pair.overlay.get().is_some() {
            let address = Shared::as_ptr(pair) as usize;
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
        let mut count = 0;
        self.look(|_| count += 1);
        count
    }
}
