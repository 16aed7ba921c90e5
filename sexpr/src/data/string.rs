//! Scheme's strings, which are indexed by character and may be mutated.
//!
//! A string keeps its original UTF-8, which is read without a lock. The first `string-set!` adds a
//! locked array of characters, and so does indexing a string that is not ASCII.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use compact_str::CompactString;
use parking_lot::Mutex;

/// A Scheme string.
pub struct Text {
    original: CompactString,
    /// The number of characters, which never changes.
    length: usize,
    /// Made by the first `string-set!`, or by indexing text that is not ASCII.
    characters: OnceLock<Box<Characters>>,
}

struct Characters {
    /// Whether `all` differs from the original text.
    changed: AtomicBool,
    all: Mutex<Vec<char>>,
}

impl Text {
    #[inline]
    pub(super) fn new(original: CompactString) -> Text {
        let length = if original.is_ascii() {
            original.len()
        } else {
            original.chars().count()
        };
        Text {
            original,
            length,
            characters: OnceLock::new(),
        }
    }

    /// The text. It is borrowed unless the script has changed the string in place.
    #[inline]
    pub fn as_str(&self) -> Cow<'_, str> {
        match self.changed() {
            None => Cow::Borrowed(&self.original),
            Some(characters) => Cow::Owned(characters.all.lock().iter().collect()),
        }
    }

    pub(crate) fn length(&self) -> usize {
        self.length
    }

    /// The characters in `range`, which must lie within the string.
    pub(crate) fn slice(&self, range: std::ops::Range<usize>) -> Cow<'_, str> {
        if range.len() == self.length {
            self.as_str()
        } else if self.is_plain_ascii() {
            Cow::Borrowed(&self.original[range])
        } else {
            Cow::Owned(self.characters().all.lock()[range].iter().collect())
        }
    }

    pub(crate) fn get(&self, index: usize) -> Option<char> {
        if self.is_plain_ascii() {
            return self.original.as_bytes().get(index).map(|&byte| byte.into());
        }
        self.characters().all.lock().get(index).copied()
    }

    /// Replaces the character at `index`, which must lie within the string.
    pub(crate) fn set(&self, index: usize, character: char) {
        let characters = self.characters();
        characters.all.lock()[index] = character;
        characters.changed.store(true, Ordering::Release);
    }

    fn is_plain_ascii(&self) -> bool {
        self.length == self.original.len() && self.changed().is_none()
    }

    #[inline]
    fn changed(&self) -> Option<&Characters> {
        let characters = self.characters.get()?;
        characters
            .changed
            .load(Ordering::Acquire)
            .then_some(characters)
    }

    fn characters(&self) -> &Characters {
        self.characters.get_or_init(|| {
            Box::new(Characters {
                changed: false.into(),
                all: Mutex::new(self.original.chars().collect()),
            })
        })
    }
}
