//! The memory of all atoms: 32-byte records in pages that are read without locks.
//!
//! A [`Handle`] is a counted 32-bit id. A record's type, hash and content never change while a
//! handle to it exists, so they can be borrowed from the handle; its slot is reused after the last
//! one is dropped. An [`Id`] is the uncounted form, which incoming sets and columns keep.
//! This is the only `unsafe` code in the crate, and all that it exports is safe to call.

#![allow(unsafe_code)]

mod holders;
mod slots;
mod thin;

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::num::NonZeroU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use parking_lot::lock_api::RawMutex as _;
use smallvec::SmallVec;

pub(super) use holders::Holders;
use thin::Thin;

use super::atom::{Atom, Extra};
use super::patterns::Blanks;
use super::sync::{AtomicU8, AtomicU16, AtomicU32, Mutex, RawMutex};
use crate::error::Result;
use crate::types::Type;

/// The bits of a record's flags that say which field of [`Payload`] is in use.
const SHAPE: u8 = 0b11;
const FEW_MEMBERS: u8 = 0;
const MANY_MEMBERS: u8 = 1;
const NAME: u8 = 2;
const EXTRA: u8 = 3;

/// A fact about an atom.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Flag {
    /// It holds a variable that a scope around it could bind.
    Open = 1 << 2,
    /// It has, or once had, an entry in the columns.
    HasValues = 1 << 3,
    /// It was removed from its space.
    Stale = 1 << 4,
    /// It cannot be extracted.
    Pinned = 1 << 5,
    /// It holds a Sign, a Signature or a Choice, outside any scope.
    Wildcard = 1 << 6,
    /// It was run, or is only a result: see `questions`.
    Question = 1 << 7,
}

/// The bit of a record's type that serves as one more flag.
const MENTIONED: u16 = 1 << 15;
const _: () = assert!(2 * crate::limits::DECLARED_TYPES < MENTIONED as usize);

/// All zeros is a valid free record.
#[repr(C, align(32))]
struct Record {
    /// Zero while the slot is free. Stored last, so that a successful upgrade sees the rest.
    count: AtomicU32,
    hash: AtomicU32,
    /// The id of the space that holds the atom, or zero.
    home: AtomicU32,
    ty: AtomicU16,
    flags: AtomicU8,
    lock: RawMutex,
    /// Written only while `count` is zero.
    payload: UnsafeCell<Payload>,
    /// Guarded by `lock`. It is read without that only as a hint.
    holders: holders::Packed,
}

const _: () = assert!(size_of::<Record>() == 32 && size_of::<Mutex<()>>() == 1);

union Payload {
    /// Those present come first.
    few: ManuallyDrop<[Option<Atom>; 2]>,
    many: ManuallyDrop<Thin<Atom>>,
    /// UTF-8.
    name: ManuallyDrop<Thin<u8>>,
    extra: ManuallyDrop<Box<Extra>>,
}

/// What a new record is to hold.
pub(super) enum Content<'a> {
    Members(&'a [&'a Atom]),
    Name(&'a str),
    Extra(Extra),
}

/// The number of a slot whose page exists. It does not keep the atom alive: once that is gone,
/// what is read through the id is meaningless, though harmless.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[repr(transparent)]
pub(crate) struct Id(NonZeroU32);

impl Id {
    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub(crate) fn ty(self) -> Type {
        Type::from_stored(slots::record(self).ty.load(Relaxed) & !MENTIONED)
    }

    #[inline]
    pub(super) fn home(self) -> Option<Self> {
        NonZeroU32::new(slots::record(self).home.load(Acquire)).map(Self)
    }

    /// A handle to whatever the slot holds now.
    #[inline]
    pub(super) fn upgrade(self) -> Option<Handle> {
        let count = &slots::record(self).count;
        let counted = count.fetch_update(Acquire, Relaxed, |n| (n > 0).then(|| one_more(n)));
        counted.ok().map(|_| Handle(self))
    }
}

/// Asks the processor to load this memory soon. Any address will do.
#[inline]
pub(super) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has the instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch(address.cast(), _MM_HINT_T0);
    }
    let _ = address;
}

#[inline]
fn one_more(count: u32) -> u32 {
    // As with `Arc`, only leaking billions of handles gets here, and wrapping would free the atom.
    if count > 0xf000_0000 {
        std::process::abort();
    }
    count + 1
}

/// One count on a record.
#[derive(PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(super) struct Handle(Id);

impl Handle {
    pub fn new(ty: Type, hash: u32, blanks: Blanks, content: Content<'_>) -> Result<Self> {
        let id = slots::take()?;
        let (shape, payload) = match content {
            Content::Members(members) if members.len() <= 2 => {
                let few = [0, 1].map(|at| members.get(at).map(|&member| member.clone()));
                (
                    FEW_MEMBERS,
                    Payload {
                        few: ManuallyDrop::new(few),
                    },
                )
            }
            Content::Members(members) => {
                let mut many = Thin::with_capacity(members.len());
                members.iter().for_each(|&member| many.push(member.clone()));
                (
                    MANY_MEMBERS,
                    Payload {
                        many: ManuallyDrop::new(many),
                    },
                )
            }
            Content::Name(name) => (
                NAME,
                Payload {
                    name: ManuallyDrop::new(Thin::copy_of(name.as_bytes())),
                },
            ),
            Content::Extra(extra) => (
                EXTRA,
                Payload {
                    extra: ManuallyDrop::new(Box::new(extra)),
                },
            ),
        };
        let record = slots::record(id);
        // SAFETY: the slot is free and ours alone: with a count of zero no handle to it can exist.
        unsafe { record.payload.get().write(payload) };
        record.hash.store(hash, Relaxed);
        record.ty.store(ty.number(), Relaxed);
        let open = if blanks.has_variable {
            Flag::Open as u8
        } else {
            0
        };
        let wildcard = if blanks.has_wildcard {
            Flag::Wildcard as u8
        } else {
            0
        };
        record.flags.store(shape | open | wildcard, Relaxed);
        record.count.store(1, Release);
        Ok(Self(id))
    }

    #[inline]
    pub fn id(&self) -> Id {
        self.0
    }

    #[inline]
    fn record(&self) -> &Record {
        slots::record(self.0)
    }

    #[inline]
    pub fn hash(&self) -> u32 {
        self.record().hash.load(Relaxed)
    }

    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.record().flags.load(SeqCst) & flag as u8 != 0
    }

    #[inline]
    pub fn set(&self, flag: Flag) {
        if !self.has(flag) {
            self.record().flags.fetch_or(flag as u8, SeqCst);
        }
    }

    pub fn clear(&self, flag: Flag) {
        self.record().flags.fetch_and(!(flag as u8), SeqCst);
    }

    #[inline]
    pub fn is_mentioned(&self) -> bool {
        self.record().ty.load(SeqCst) & MENTIONED != 0
    }

    #[inline]
    pub fn set_mentioned(&self, is_mentioned: bool) {
        let bit = if is_mentioned { MENTIONED } else { 0 };
        self.record().ty.store(self.0.ty().number() | bit, Release);
    }

    #[inline]
    pub fn set_home(&self, home: Option<Id>) {
        self.record()
            .home
            .store(home.map_or(0, Id::number), Release);
    }

    #[inline]
    fn payload(&self) -> (u8, &Payload) {
        let record = self.record();
        // SAFETY: this handle keeps the count above zero, so nobody writes the payload.
        (record.flags.load(Relaxed) & SHAPE, unsafe {
            &*record.payload.get()
        })
    }

    #[inline]
    pub fn members(&self) -> Option<&[Atom]> {
        match self.payload() {
            // SAFETY: the shape names the field. `Atom` is a transparent non-zero integer, so a
            // leading run of `Some` has the layout of a slice of atoms.
            (FEW_MEMBERS, payload) => Some(unsafe {
                let len = payload.few.iter().flatten().count();
                std::slice::from_raw_parts(payload.few.as_ptr().cast(), len)
            }),
            // SAFETY: the shape names the field.
            (MANY_MEMBERS, payload) => Some(unsafe { &payload.many }),
            _ => None,
        }
    }

    #[inline]
    pub fn name(&self) -> Option<&str> {
        let (shape, payload) = self.payload();
        // SAFETY: the shape names the field, whose bytes were copied from a `str`.
        (shape == NAME).then(|| unsafe { std::str::from_utf8_unchecked(&payload.name) })
    }

    #[inline]
    pub fn extra(&self) -> Option<&Extra> {
        let (shape, payload) = self.payload();
        // SAFETY: the shape names the field.
        (shape == EXTRA).then(|| unsafe { &**payload.extra })
    }

    /// Runs `visit` on the incoming set, under this atom's lock. No other atom's lock may be
    /// taken meanwhile, and no last handle dropped.
    #[inline]
    pub fn with_holders<T>(&self, visit: impl FnOnce(&mut Holders) -> T) -> T {
        struct Locked<'a>(&'a Record, Holders);
        impl Drop for Locked<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.holders.put(std::mem::take(&mut self.1));
                // SAFETY: the lock was taken below.
                unsafe { self.0.lock.unlock() };
            }
        }
        let record = self.record();
        record.lock.lock();
        // SAFETY: the lock keeps all others from the field.
        visit(&mut Locked(record, unsafe { record.holders.take() }).1)
    }

    #[inline]
    pub fn prefetch_record(&self) {
        prefetch(std::ptr::from_ref(self.record()).cast());
    }

    #[inline]
    pub fn prefetch_name(&self) {
        if let (NAME, payload) = self.payload() {
            // SAFETY: the shape names the field.
            unsafe { payload.name.prefetch() };
        }
    }

    /// Starts to load the incoming set, so that a later `with_holders` need not wait for memory.
    #[inline]
    pub fn prefetch_holders(&self) {
        self.record().holders.prefetch();
    }

    /// Gives up one count, and says whether it was the last.
    #[inline]
    fn release(id: Id) -> bool {
        let was_last = slots::record(id).count.fetch_sub(1, Release) == 1;
        if was_last {
            fence(Acquire);
        }
        was_last
    }

    /// Frees a record whose last count was just released, and the members that only it held.
    #[inline(never)]
    fn free(id: Id) {
        let mut unheld = SmallVec::<[Id; 8]>::from_slice(&[id]);
        while let Some(id) = unheld.pop() {
            let record = slots::record(id);
            let mut release = |member: Atom| {
                let member = ManuallyDrop::new(member).id();
                if Self::release(member) {
                    unheld.push(member);
                }
            };
            // SAFETY: the count is zero, so this thread alone can reach the payload and the
            // holders. The shape names the field, which is moved out exactly once.
            unsafe {
                let payload = record.payload.get().read();
                match record.flags.load(Relaxed) & SHAPE {
                    FEW_MEMBERS => {
                        ManuallyDrop::into_inner(payload.few)
                            .into_iter()
                            .flatten()
                            .for_each(release);
                    }
                    MANY_MEMBERS => {
                        let mut members = ManuallyDrop::into_inner(payload.many);
                        while let Some(member) = members.pop() {
                            release(member);
                        }
                    }
                    NAME => drop(ManuallyDrop::into_inner(payload.name)),
                    _ => {
                        let extra = ManuallyDrop::into_inner(payload.extra);
                        crate::stack::deep(|| extra.dispose(id));
                    }
                }
                drop(record.holders.take());
            }
            record.home.store(0, Relaxed);
            slots::give_back(id);
        }
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Self {
        one_more(self.record().count.fetch_add(1, Relaxed));
        Self(self.0)
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        if Self::release(self.0) {
            Self::free(self.0);
        }
    }
}

// A handle is a plain integer, so the compiler sends it between threads without asking this.
const _: fn() = || {
    fn shared_between_threads<T: Send + Sync>() {}
    shared_between_threads::<Extra>();
};
