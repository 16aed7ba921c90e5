//! The memory of all atoms: reference-counted 32-byte records, which are read without locks.
//!
//! A [`Handle`] is a strong reference in 32 bits. A record's type, hash and content never change
//! while a handle to it exists, so they can be borrowed from the handle. Its slot is reused after
//! the last handle is dropped. An [`Id`] is the weak form, which incoming sets and columns keep.
//!
//! This folder holds the store's `unsafe` code. All that it exports is safe to call.

#![allow(unsafe_code)]

mod incoming_set;
mod slots;
mod thin_vec;

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::num::NonZeroU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use parking_lot::lock_api::RawMutex as _;
use smallvec::SmallVec;

use self::incoming_set::{IncomingSet, PackedIncomingSet};
use self::thin_vec::ThinVec;
use super::atom::{Atom, Extra};
use super::patterns::PatternFlags;
use super::sync::{AtomicU8, AtomicU16, AtomicU32, Mutex, RawMutex};
use crate::error::Result;
use crate::types::Type;

/// The bits of a record's flags that say which field of [`Payload`] is in use, and their values.
const TAG: u8 = 0b11;
const FEW_MEMBERS: u8 = 0;
const MANY_MEMBERS: u8 = 1;
const NAME: u8 = 2;
const EXTRA: u8 = 3;

/// The other bits of a record's flags.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Flag {
    /// The atom holds a variable that a scope around it could bind.
    HasVariable = 1 << 2,
    /// The atom has, or once had, a value in the columns.
    HasValues = 1 << 3,
    /// The atom was removed from its space.
    Stale = 1 << 4,
    /// A script has used the atom as a key, so it cannot be extracted.
    Pinned = 1 << 5,
    /// The atom holds a Sign, a Signature or a Choice, outside any scope.
    HasWildcard = 1 << 6,
    /// The atom was run, or is only a result. See `questions`.
    Question = 1 << 7,
}

/// More flags, for which only the type's field has room. See `questions`, `lazy` and `patterns`.
const IMPLICIT: u16 = 1 << 15;
const IN_ROWS: u16 = 1 << 14;
const HAS_QUOTED_SCOPE: u16 = 1 << 13;
const TYPE_BITS: u16 = HAS_QUOTED_SCOPE - 1;
const _: () = assert!(2 * crate::limits::MAX_DECLARED_TYPES <= HAS_QUOTED_SCOPE as usize);

/// One atom. All zeros is a valid free record.
#[repr(C, align(32))]
struct Record {
    /// The number of handles, which is zero while the slot is free. A new record stores it last, so
    /// that a successful upgrade sees the other fields.
    count: AtomicU32,
    hash: AtomicU32,
    /// The id of the space that holds the atom, or zero.
    home: AtomicU32,
    ty: AtomicU16,
    flags: AtomicU8,
    lock: RawMutex,
    /// Written only while `count` is zero.
    payload: UnsafeCell<Payload>,
    /// Guarded by `lock`. Only a prefetch reads it without that.
    incoming: PackedIncomingSet,
}

const _: () = assert!(size_of::<Record>() == 32 && size_of::<Mutex<()>>() == 1);

union Payload {
    /// The members that are present come first.
    few: ManuallyDrop<[Option<Atom>; 2]>,
    many: ManuallyDrop<ThinVec<Atom>>,
    /// UTF-8.
    name: ManuallyDrop<ThinVec<u8>>,
    extra: ManuallyDrop<Box<Extra>>,
}

/// What a new record is to hold.
pub(super) enum Content<'a> {
    Members(&'a [&'a Atom]),
    Name(&'a str),
    Extra(Extra),
}

impl Content<'_> {
    /// The payload, after its tag.
    #[inline]
    fn into_payload(self) -> (u8, Payload) {
        match self {
            Self::Members(members) if members.len() <= 2 => {
                let few = [0, 1].map(|index| members.get(index).copied().cloned());
                let few = ManuallyDrop::new(few);
                (FEW_MEMBERS, Payload { few })
            }
            Self::Members(members) => {
                let mut many = ManuallyDrop::new(ThinVec::with_capacity(members.len()));
                for &member in members {
                    many.push(member.clone());
                }
                (MANY_MEMBERS, Payload { many })
            }
            Self::Name(name) => {
                let name = ManuallyDrop::new(ThinVec::from_slice(name.as_bytes(), name.len()));
                (NAME, Payload { name })
            }
            Self::Extra(extra) => {
                let extra = ManuallyDrop::new(Box::new(extra));
                (EXTRA, Payload { extra })
            }
        }
    }
}

/// The number of a slot whose page exists. It does not keep the atom alive. Once the atom is gone,
/// what is read through the id is meaningless, though harmless.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[repr(transparent)]
pub(crate) struct Id(NonZeroU32);

impl Id {
    /// Zero stands for no id.
    #[inline]
    fn new(number: u32) -> Option<Self> {
        NonZeroU32::new(number).map(Self)
    }

    /// The inverse of [`Self::number`], for any number.
    #[inline]
    pub(crate) fn checked(number: u32) -> Option<Self> {
        Self::new(number).filter(|_| slots::exists(number))
    }

    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub(crate) fn ty(self) -> Type {
        Type::from_stored(slots::record(self).ty.load(Relaxed) & TYPE_BITS)
    }

    #[inline]
    pub(super) fn home(self) -> Option<Self> {
        Self::new(slots::record(self).home.load(Acquire))
    }

    #[inline]
    pub(super) fn prefetch_record(self) {
        prefetch(std::ptr::from_ref(slots::record(self)).cast());
    }

    /// A handle to whatever the slot holds now.
    #[inline]
    pub(super) fn upgrade(self) -> Option<Handle> {
        let add_if_alive = |count| (count > 0).then(|| incremented(count));
        let count = &slots::record(self).count;
        count.fetch_update(Acquire, Relaxed, add_if_alive).ok()?;
        Some(Handle { id: self })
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
fn incremented(count: u32) -> u32 {
    // As with `Arc`, only leaking billions of handles gets here, and wrapping would free the atom.
    if count > 0xf000_0000 {
        std::process::abort();
    }
    count + 1
}

/// One count on a record.
#[derive(PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(super) struct Handle {
    id: Id,
}

/// An incoming set that was taken out of its locked record. Dropping it puts it back, and unlocks.
struct LockedIncomingSet<'a> {
    record: &'a Record,
    set: IncomingSet,
}

impl Drop for LockedIncomingSet<'_> {
    #[inline]
    fn drop(&mut self) {
        self.record.incoming.put(std::mem::take(&mut self.set));
        // SAFETY: `with_incoming` took the lock.
        unsafe { self.record.lock.unlock() };
    }
}

impl Handle {
    pub fn new(ty: Type, hash: u32, pattern: PatternFlags, content: Content<'_>) -> Result<Self> {
        let id = slots::allocate()?;
        let (mut flags, payload) = content.into_payload();
        if pattern.has_variable {
            flags |= Flag::HasVariable as u8;
        }
        if pattern.has_wildcard {
            flags |= Flag::HasWildcard as u8;
        }
        let mut type_field = ty.number();
        if pattern.has_quoted_scope {
            type_field |= HAS_QUOTED_SCOPE;
        }

        let record = slots::record(id);
        // SAFETY: the slot is free and ours alone: with a count of zero no handle to it can exist.
        unsafe { record.payload.get().write(payload) };
        record.hash.store(hash, Relaxed);
        record.ty.store(type_field, Relaxed);
        record.flags.store(flags, Relaxed);
        record.count.store(1, Release);
        Ok(Self { id })
    }

    #[inline]
    pub fn id(&self) -> Id {
        self.id
    }

    #[inline]
    fn record(&self) -> &Record {
        slots::record(self.id)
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
    pub fn has_quoted_scope(&self) -> bool {
        self.record().ty.load(Relaxed) & HAS_QUOTED_SCOPE != 0
    }

    #[inline]
    pub fn set(&self, flag: Flag) {
        // Reading first keeps the cache line shared when the flag is set already.
        if !self.has(flag) {
            self.record().flags.fetch_or(flag as u8, SeqCst);
        }
    }

    pub fn clear(&self, flag: Flag) {
        self.record().flags.fetch_and(!(flag as u8), SeqCst);
    }

    #[inline]
    pub fn is_implicit(&self) -> bool {
        self.record().ty.load(SeqCst) & IMPLICIT != 0
    }

    #[inline]
    pub fn set_implicit(&self, is_implicit: bool) {
        self.set_type_flag(IMPLICIT, is_implicit);
    }

    #[inline]
    pub fn is_in_rows(&self) -> bool {
        self.record().ty.load(SeqCst) & IN_ROWS != 0
    }

    #[inline]
    pub fn set_in_rows(&self, is_in_rows: bool) {
        self.set_type_flag(IN_ROWS, is_in_rows);
    }

    #[inline]
    fn set_type_flag(&self, flag: u16, is_set: bool) {
        if is_set {
            self.record().ty.fetch_or(flag, SeqCst);
        } else {
            self.record().ty.fetch_and(!flag, SeqCst);
        }
    }

    #[inline]
    pub fn set_home(&self, home: Option<Id>) {
        let number = home.map_or(0, Id::number);
        self.record().home.store(number, Release);
    }

    /// The payload, after its tag.
    #[inline]
    fn payload(&self) -> (u8, &Payload) {
        let record = self.record();
        // SAFETY: this handle keeps the count above zero, so nobody writes the payload.
        let payload = unsafe { &*record.payload.get() };
        (record.flags.load(Relaxed) & TAG, payload)
    }

    #[inline]
    pub fn members(&self) -> Option<&[Atom]> {
        match self.payload() {
            // SAFETY: the tag names the field. `Atom` is a transparent non-zero integer, so a
            // leading run of `Some` has the layout of a slice of atoms.
            (FEW_MEMBERS, payload) => Some(unsafe {
                let len = payload.few.iter().flatten().count();
                std::slice::from_raw_parts(payload.few.as_ptr().cast(), len)
            }),
            // SAFETY: the tag names the field.
            (MANY_MEMBERS, payload) => Some(unsafe { &payload.many }),
            _ => None,
        }
    }

    #[inline]
    pub fn name(&self) -> Option<&str> {
        match self.payload() {
            // SAFETY: the tag names the field, whose bytes were copied from a `str`.
            (NAME, payload) => Some(unsafe { std::str::from_utf8_unchecked(&payload.name) }),
            _ => None,
        }
    }

    #[inline]
    pub fn extra(&self) -> Option<&Extra> {
        match self.payload() {
            // SAFETY: the tag names the field.
            (EXTRA, payload) => Some(unsafe { &payload.extra }),
            _ => None,
        }
    }

    /// Runs `visit` on the incoming set, under this atom's lock. Meanwhile no other atom's lock may
    /// be taken, and no last handle dropped.
    #[inline]
    pub fn with_incoming<T>(&self, visit: impl FnOnce(&mut IncomingSet) -> T) -> T {
        let record = self.record();
        record.lock.lock();
        // SAFETY: the lock keeps all others from the field.
        let set = unsafe { record.incoming.take() };
        visit(&mut LockedIncomingSet { record, set }.set)
    }

    #[inline]
    pub fn prefetch_name(&self) {
        if let (NAME, payload) = self.payload() {
            // SAFETY: the tag names the field.
            unsafe { payload.name.prefetch() };
        }
    }

    #[inline]
    pub fn prefetch_incoming(&self) {
        self.record().incoming.prefetch();
    }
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

/// Frees a record whose last count was just released, and the members that only it held. It keeps a
/// list of them and does not recurse, so an atom may be of any depth.
#[inline(never)]
fn free(id: Id) {
    let mut dead = SmallVec::<[Id; 8]>::from_slice(&[id]);
    while let Some(id) = dead.pop() {
        let record = slots::record(id);
        let mut release_member = |member: Atom| {
            let member = ManuallyDrop::new(member).id();
            if release(member) {
                dead.push(member);
            }
        };
        // SAFETY: the count is zero, so this thread alone can reach the payload and the incoming
        // set. The tag names the field, which is moved out exactly once.
        unsafe {
            let payload = record.payload.get().read();
            match record.flags.load(Relaxed) & TAG {
                FEW_MEMBERS => {
                    for member in ManuallyDrop::into_inner(payload.few).into_iter().flatten() {
                        release_member(member);
                    }
                }
                MANY_MEMBERS => {
                    let mut members = ManuallyDrop::into_inner(payload.many);
                    while let Some(member) = members.pop() {
                        release_member(member);
                    }
                }
                NAME => drop(ManuallyDrop::into_inner(payload.name)),
                _ => {
                    let extra = ManuallyDrop::into_inner(payload.extra);
                    crate::stack::deep(|| extra.dispose(id));
                }
            }
            drop(record.incoming.take());
        }
        record.home.store(0, Relaxed);
        slots::free(id);
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Self {
        incremented(self.record().count.fetch_add(1, Relaxed));
        Self { id: self.id }
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        if release(self.id) {
            free(self.id);
        }
    }
}

// A handle is a plain integer, so the compiler sends it between threads without checking this.
const _: fn() = || {
    fn shared_between_threads<T: Send + Sync>() {}
    shared_between_threads::<Extra>();
};
