//! Symbols, and the table that interns them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::RwLock;

/// A name that is compared by address. Symbols last as long as the process.
#[derive(Clone, Copy)]
pub struct Symbol {
    /// The outer reference keeps a symbol to one word, and its address is the symbol's identity.
    name: &'static &'static str,
}

/// The interned symbols. The table is static, so that a symbol is the same in every interpreter.
static SYMBOLS: LazyLock<RwLock<HashMap<&'static str, Symbol>>> = LazyLock::new(RwLock::default);

impl Symbol {
    /// The one symbol with this name.
    pub fn new(name: &str) -> Symbol {
        if let Some(symbol) = SYMBOLS.read().get(name) {
            return *symbol;
        }
        let mut symbols = SYMBOLS.write();
        if let Some(symbol) = symbols.get(name) {
            return *symbol;
        }
        let symbol = Symbol::uninterned(name);
        symbols.insert(symbol.name(), symbol);
        symbol
    }

    /// Scheme's `gensym`: a symbol whose name is `prefix` and a new number.
    pub(crate) fn generate(prefix: &str) -> Symbol {
        // The counter is static because the table of symbols is.
        static NEXT: AtomicU64 = AtomicU64::new(100);
        Symbol::new(&format!("{prefix}{}", NEXT.fetch_add(1, Relaxed)))
    }

    /// A symbol that differs from every other, whatever its name.
    pub(crate) fn uninterned(name: &str) -> Symbol {
        let text: &'static str = Box::leak(name.into());
        Symbol {
            name: Box::leak(Box::new(text)),
        }
    }

    /// The symbol's text.
    #[inline]
    pub fn name(self) -> &'static str {
        self.name
    }
}

impl PartialEq for Symbol {
    #[inline]
    fn eq(&self, other: &Symbol) -> bool {
        std::ptr::eq(self.name, other.name)
    }
}

impl Eq for Symbol {}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.name, state);
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
