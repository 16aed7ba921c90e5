//! Interned names.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use hashbrown::HashMap;
use parking_lot::RwLock;

/// A name that is compared by address. Symbols last as long as the process.
#[derive(Clone, Copy)]
pub struct Symbol(&'static &'static str);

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

    /// A symbol that differs from every other, whatever its name.
    pub(crate) fn uninterned(name: &str) -> Symbol {
        Symbol(Box::leak(Box::new(&*Box::<str>::leak(name.into()))))
    }

    /// The symbol's text.
    #[inline]
    pub fn name(self) -> &'static str {
        self.0
    }
}

impl PartialEq for Symbol {
    #[inline]
    fn eq(&self, other: &Symbol) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Symbol {}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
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
